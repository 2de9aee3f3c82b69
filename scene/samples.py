"""What is read from Blender, as plain data that needs no `bpy`.

Everything here is in Blender's conventions: Z up, scene units and frame numbers. Matrices are 4x4, for column vectors,
and in world space unless a field says otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.model import Texture
from ..core.problem import Problem

Mode = Literal["auto", "bones", "frames"]  # How motion is to be stored, as an artist chooses it.


class ObjectOrBone(NamedTuple):
    """This names an object, or one of its bones. Objects go by a name that is unique in their asset."""

    object: str
    bone: str = ""


class Deformer(Enum):
    """These may deform a mesh beyond bones and shape keys. Each value words it for a message."""

    MODIFIER = "the modifier '{}'"
    INSTANCED_COLLECTION = "its instanced collection"
    PARENT = "its parent"
    ABSOLUTE_SHAPE_KEYS = "its absolute shape keys"
    KEYED_DATA = "the keys on its data"
    CURVE_OBJECT = "its bevel or taper object"
    METABALLS = "its other metaballs"
    NON_MESH_SHAPE_KEYS = "its shape keys"
    TOPOLOGY_SHAPE_KEY = "shape key '{}', which changes its vertex count"


class SkinningLimit(Enum):
    """Linear blend skinning cannot copy these ways to deform a mesh. Each value words it for a message."""

    PRESERVE_VOLUME = "Preserve Volume"
    ENVELOPES = "bone envelopes"
    BENDY_BONES = "bendy bones ({})"
    LATER_MODIFIER = "the modifier '{}' after the armature"


Kind = TypeVar("Kind", bound=Enum)


@dataclass(frozen=True)
class Cause(Generic[Kind]):
    """A cause has a kind, and names what is to blame where the kind asks for that. `str` words it for a message."""

    kind: Kind
    subject: str = ""

    def __str__(self) -> str:
        return self.kind.value.format(self.subject)


@dataclass(frozen=True, eq=False)
class MeshData:
    """Mesh data is one evaluated mesh, in its object's space."""

    positions: Floats  # (vertices, 3)
    normals: Floats  # (corners, 3)
    corner_vertices: Ints
    corner_creases: Ints  # The corner's face where its normal may part from its neighbours', else -1.
    triangles: Ints  # (triangles, 3), corners
    triangle_materials: Ints  # Into the rest state's materials, -1 for none.
    uvs: tuple[Floats, ...]  # (corners, 2) each
    colors: dict[int, tuple[Floats, ...]]  # (corners, 4) each, by material. The first tints it.
    topology: bytes  # A hash of the faces and their materials.
    material_uvs: dict[int, tuple[Floats, ...]] = field(default_factory=dict)  # For those that need others than `uvs`.
    tangents: dict[int, Floats] = field(default_factory=dict)  # (corners, 4), for the materials that need them
    attributes: dict[str, Floats] = field(default_factory=dict)  # (corners, width), by their names in glTF
    has_lost_layout: bool = False  # A texture was baked for other faces than these.


class EncodedTexture(NamedTuple):
    """An encoded texture is a PNG or a JPEG file, whose pixels have been divided by `gain`."""

    data: bytes
    gain: float = 1.0


EarlierBake = Callable[[str], EncodedTexture | None]  # It gives the texture that an export has baked with some key.


@dataclass(frozen=True)
class MaterialOptions:
    """Material options say how textures are made. Sizes are pixels a side, with 0 for no choice."""

    bakes: bool = True
    bake_size: int = 0
    max_size: int = 0
    metres: float = 1.0  # In one Blender unit.
    has_one_uv_set: bool = False  # The engine looks all of a material's textures up at the same UVs.
    earlier_bake: EarlierBake = lambda _: None


@dataclass(frozen=True, eq=False)
class MeshFrame:
    """A mesh frame holds an object's matrix on one frame, and its positions and corner normals in its own space."""

    matrix: Floats
    positions: Floats
    normals: Floats | None = None
    new_geometry: MeshData | None = None  # Set where the topology differs from the frame before, or from the model's.


@dataclass(frozen=True, eq=False)
class Influences:
    """Influences list every weight above 0 as three parallel arrays, normalised for each vertex.

    Bones go by their number in the rig, and bone -1 stands for staying with the mesh object.
    """

    vertices: Ints
    bones: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class ShapeKey:
    """A shape key has a saved value, and offsets in the object's space as they come out of the modifiers at 1."""

    name: str
    value: float
    positions: Floats  # (vertices, 3)
    normals: Floats  # (corners, 3)


class InstancedMesh(NamedTuple):
    """An instanced mesh has those fields of mesh data that making its instances real would change."""

    positions: Floats
    normals: Floats
    corner_vertices: Ints
    triangles: Ints
    uvs: tuple[Floats, ...]
    tangents: dict[int, Floats]  # Without those that follow UVs of our own.


@dataclass(frozen=True, eq=False)
class RestInstances:
    """These are what an object's geometry is made of. Any mesh of its own is among them."""

    meshes: tuple[InstancedMesh, ...]
    shown: Ints  # The mesh of each instance.
    matrices: Floats  # (instances, 4, 4), in the object's space


@dataclass(frozen=True, eq=False)
class RestMesh:
    """A rest mesh holds an object's geometry at rest, and what its settings tell of how it may deform."""

    name: str
    item: str | None  # None for a mesh of the model itself.
    geometry: MeshData
    armature: str | None = None
    influences: Influences | None = None
    shape_keys: tuple[ShapeKey, ...] = ()
    extra_deformer: Cause[Deformer] | None = None  # Only playing a take shows whether it does deform the mesh.
    surely_deforms: bool = False  # It has a simulation of its own, so there is no need to look.
    is_simulated: bool = False  # It depends on a simulation, so it exists only on whole frames.
    skinning_limits: tuple[Cause[SkinningLimit], ...] = ()
    has_other_modifiers: bool = False  # Other than Armature modifiers.
    mixes_weights: str = ""  # A modifier that may give a vertex more weights than the artist has painted on any.
    has_driven_shape_keys: bool = False
    creases_by_angle: bool = False  # Any edge may turn sharp as it bends.
    visibility: str = ""  # The property whose keys hide it.
    extras: dict[str, Any] = field(default_factory=dict)  # The custom properties of its data.
    instances: RestInstances | None = None  # `geometry` has them too, made real.
    is_proxy: bool = False  # It is named as a collider or a level of detail.


ReadMesh = Callable[[RestMesh, bool], MeshFrame]  # It reads a mesh on the current frame, with or without normals.
OnFrame = Callable[[float, ReadMesh], None]  # It is called on each frame that is played, with Blender's number for it.


@dataclass(frozen=True, eq=False)
class Rig:
    """A rig holds an armature's bones at rest, parents first."""

    bones: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for a root.
    deforms: tuple[bool, ...]
    rest: Floats  # (bones, 4, 4), in the armature's space
    lengths: Floats

    @cached_property
    def index(self) -> dict[str, int]:
        """Return each bone's number by its name."""
        return {name: number for number, name in enumerate(self.bones)}


@dataclass(frozen=True, eq=False)
class RestObject:
    """A rest object says where any object of the asset is at rest, and what it hangs on."""

    matrix: Floats  # Never singular.
    follows: ObjectOrBone | None = None  # Its parent, or what a constraint attaches it to.
    item: str | None = None
    is_exported: bool = True  # False for slots, helpers and instancers.
    keyed_location: tuple[bool, ...] = (False, False, False)  # For each axis, whether some take keys it.


@dataclass(frozen=True, eq=False)
class RestState:
    """The rest state is an asset with no animation. Its tables go by the objects' names."""

    top: str
    objects: dict[str, RestObject]
    rigs: dict[str, Rig]
    meshes: dict[str, RestMesh]
    standing: Floats  # (3,): the top object's saved location on the axes that no take keys
    fps: float
    slots: dict[str, ObjectOrBone] = field(default_factory=dict)
    item_tops: dict[str, str] = field(default_factory=dict)  # Each item's top object.
    kept_bones: tuple[ObjectOrBone, ...] = ()
    materials: tuple[dict[str, Any], ...] = ()  # As in glTF.
    textures: tuple[Texture, ...] = ()
    baked: dict[str, EncodedTexture] = field(default_factory=dict)  # By their keys for an `EarlierBake`.
    extras: dict[ObjectOrBone, dict[str, Any]] = field(default_factory=dict)  # Of the bones and meshes that have any.
    has_rigid_bodies: bool = False
    problems: tuple[Problem, ...] = ()

    @property
    def main_object(self) -> str:
        """Return the name of the actor's first armature, or of the top object where it has none."""
        return next(iter(self.rigs_of(None)), self.top)

    def rigs_of(self, item: str | None) -> dict[str, Rig]:
        """Return the armatures of an item, or with None those of the actor itself."""
        return {name: rig for name, rig in self.rigs.items() if self.objects[name].item == item}

    def parent_of(self, child: ObjectOrBone) -> ObjectOrBone | None:
        """Return what an object follows, or a bone's parent. A root bone's parent is its armature."""
        if not child.bone:
            return self.objects[child.object].follows
        rig = self.rigs.get(child.object)
        parent = rig.parents[rig.index[child.bone]] if rig and child.bone in rig.index else -1
        return ObjectOrBone(child.object, rig.bones[parent] if rig and parent >= 0 else "")

    def meshes_of(self, item: str | None) -> list[RestMesh]:
        """Return the meshes of an item, or with None those of the model itself."""
        return [mesh for mesh in self.meshes.values() if mesh.item == item]


@dataclass(frozen=True, eq=False)
class TakeSamples:
    """Take samples hold all that one take does, apart from its meshes' vertices, on each of `frames`."""

    frames: Floats
    before_jump: Bools  # Taken a hair before the next frame, where something jumps.
    objects: dict[str, Floats]  # (frames, 4, 4)
    bones: dict[ObjectOrBone, Floats]  # (frames, 4, 4), in the armature's space
    shape_keys: dict[str, Floats] = field(default_factory=dict)  # (frames, keys), by mesh
    visible: dict[str, Bools] = field(default_factory=dict)  # By mesh, for those that keys can hide.
    materials: dict[tuple[int, str], Floats] = field(default_factory=dict)  # By material and pointer.
    keyed: frozenset[ObjectOrBone] = frozenset()  # What the take's own curves name.

    def at(self, samples: Ints) -> "TakeSamples":
        """Return the samples with these numbers."""
        tables: dict[str, Any] = {
            name: {key: values[samples] for key, values in getattr(self, name).items()} for name in _TABLES
        }
        return replace(self, frames=self.frames[samples], before_jump=self.before_jump[samples], **tables)

    def with_samples(self, between: "TakeSamples") -> "TakeSamples":
        """Return these samples and those that lie `between` them, in order. Nothing is hidden or shown on those."""
        earlier = self.at(np.searchsorted(self.frames, between.frames) - 1)
        between = replace(between, visible=earlier.visible)
        tables: dict[str, Any] = {
            name: {key: np.concatenate([own, getattr(between, name)[key]]) for key, own in getattr(self, name).items()}
            for name in _TABLES
        }
        frames = np.concatenate([self.frames, between.frames])
        before_jump = np.concatenate([self.before_jump, between.before_jump])
        return replace(self, frames=frames, before_jump=before_jump, **tables).at(np.argsort(frames))


_TABLES = ("objects", "bones", "shape_keys", "visible", "materials")
