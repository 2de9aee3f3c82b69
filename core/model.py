"""These records hold the contents of one glTF file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .arrays import Floats, Ints
from .clip import Clip
from .skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Primitive:
    """A primitive holds triangles of one material, in their node's space; if skinned, in model space at rest."""

    positions: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3)
    normals: Floats | None = None
    uvs: tuple[Floats, ...] = ()  # (vertices, 2) each, v downwards
    colors: tuple[Floats, ...] = ()  # (vertices, 4) each, linear
    joints: Ints | None = None  # (vertices, 4 or 8), into the skin's joints
    weights: Floats | None = None
    target_positions: Floats | None = None  # (targets, vertices, 3), offsets
    target_normals: Floats | None = None
    material: int | None = None  # Into the model's materials.
    tangents: Floats | None = None  # (vertices, 4), with the bitangent's sign last
    target_tangents: Floats | None = None  # (targets, vertices, 3), offsets
    attributes: dict[str, Floats] = field(default_factory=dict)  # (vertices, 1 to 4), by names such as _WIND


@dataclass(frozen=True, eq=False)
class Skin:
    """A skin lists the joints that deform a mesh, each with the matrix from model space at rest into its own."""

    joints: Ints  # Node numbers.
    inverse_binds: Floats  # (joints, 4, 4), for column vectors


@dataclass(frozen=True, eq=False)
class Mesh:
    """A mesh puts primitives on a node. Its morph targets are Blender's shape keys, or mesh frames."""

    name: str
    node: int
    primitives: Sequence[Primitive]  # A tuple, or `Instances`.
    skin: int | None = None  # Into the model's skins.
    target_names: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()  # One for each target, where no track sets them.
    quantized: bool = False  # Store as KHR_mesh_quantization, wherever values lie within -1 to 1.
    sparse: bool = False  # Store only the vertices that a target moves, wherever that is smaller.
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Texture:
    """A texture is an encoded image, or a reference to one, with glTF's sampler settings."""

    name: str
    mime_type: str
    data: bytes = b""
    uri: str = ""  # A file beside the model, in place of `data`; not percent-encoded.
    sampler: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Model:
    """A model is all that one glTF file holds."""

    skeleton: Skeleton
    meshes: tuple[Mesh, ...] = ()
    skins: tuple[Skin, ...] = ()
    materials: tuple[dict[str, Any], ...] = ()  # As in glTF; a texture's "index" is into `textures`.
    textures: tuple[Texture, ...] = ()
    clips: tuple[Clip, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)  # The file's asset.extras.kitbake.
    node_extras: dict[str, dict[str, Any]] = field(default_factory=dict)  # By the nodes' names.

    @property
    def unrendered(self) -> tuple[str, ...]:
        """Return the nodes' names of the colliders and levels of detail that Blender does not render."""
        names = self.extras.get("unrendered")
        return tuple(name for name in names if isinstance(name, str)) if isinstance(names, list) else ()
