"""What is read from Blender, as plain data. Matrices are 4x4 in Blender's world space unless a field says otherwise."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..core.arrays import Bools, Floats, Ints
from ..core.model import Texture
from ..core.problem import Problem


class Anchor(NamedTuple):
    """An object, or one of its bones. Objects go by a name that is unique in their asset."""

    object: str
    bone: str = ""


@dataclass(frozen=True, eq=False)
class Surface:
    """An evaluated mesh, in its object's space."""

    positions: Floats  # (vertices, 3)
    normals: Floats  # (corners, 3)
    corner_vertices: Ints
    corner_creases: Ints  # The corner's face where its normal may part from its neighbours', else -1.
    triangles: Ints  # (triangles, 3), corners
    triangle_materials: Ints  # Into the survey's materials, -1 for none.
    uvs: tuple[Floats, ...]  # (corners, 2) each
    colors: dict[int, Floats]  # (corners, 4), by the material that shows them
    topology: bytes


@dataclass(frozen=True, eq=False)
class Shape:
    """A mesh on one frame."""

    matrix: Floats
    positions: Floats
    normals: Floats | None = None
    new_surface: Surface | None = None  # Set where the topology differs from the frame before, or from the model's.


@dataclass(frozen=True, eq=False)
class Influences:
    """Every weight above 0, normalised for each vertex. Bone -1 stands for staying with the mesh object."""

    vertices: Ints
    bones: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class ShapeKey:
    name: str
    value: float
    positions: Floats  # Offsets.
    normals: Floats  # Offsets, by corner.


@dataclass(frozen=True, eq=False)
class Part:
    """An object with geometry, at rest."""

    name: str
    item: str | None
    surface: Surface
    armature: str | None = None
    influences: Influences | None = None
    shape_keys: tuple[ShapeKey, ...] = ()
    suspect: str = ""  # What may deform it beyond bones and shape keys.
    surely_deforms: bool = False
    is_simulated: bool = False
    hazards: tuple[str, ...] = ()  # What plain skinning cannot copy.
    creases_by_angle: bool = False  # Any edge may turn sharp as it bends.
    visibility: str = ""  # The property whose keys hide it.


@dataclass(frozen=True, eq=False)
class Rig:
    bones: tuple[str, ...]  # Parents first.
    parents: tuple[int, ...]
    deforms: tuple[bool, ...]
    rest: Floats  # (bones, 4, 4), in the armature's space
    lengths: Floats

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.bones)}


@dataclass(frozen=True, eq=False)
class Body:
    """Any object of the asset."""

    rest: Floats  # Never singular.
    follows: Anchor | None  # Its parent, or what a constraint attaches it to.
    item: str | None
    is_exported: bool  # False for slots and helpers.


@dataclass(frozen=True, eq=False)
class Survey:
    """An asset with no animation."""

    top: str
    bodies: dict[str, Body]
    rigs: dict[str, Rig]
    parts: dict[str, Part]
    slots: dict[str, Anchor]
    item_tops: dict[str, str]
    kept_bones: tuple[Anchor, ...]
    standing: Floats  # (3,): the top object's saved location on the axes that no take keys
    fps: float
    materials: tuple[dict[str, Any], ...]
    textures: tuple[Texture, ...]
    problems: tuple[Problem, ...]


@dataclass(frozen=True, eq=False)
class Motion:
    """One take, on each of `frames`."""

    frames: Floats
    before_jump: Bools  # Taken a hair before the next frame, where something jumps.
    objects: dict[str, Floats]  # (frames, 4, 4)
    bones: dict[Anchor, Floats]  # (frames, 4, 4), in the armature's space
    shape_keys: dict[str, Floats] = field(default_factory=dict)  # (frames, keys), by part
    visible: dict[str, Bools] = field(default_factory=dict)
    materials: dict[tuple[int, str], Floats] = field(default_factory=dict)  # By material and pointer.
    keyed: frozenset[Anchor] = frozenset()  # What the take's own curves name.
