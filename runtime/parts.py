"""The geometry of a body or an item, posed on the CPU: skinned, morphed, or from mesh frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import deform
from ..core.arrays import Floats, Ints
from ..core.model import Mesh, Model, Primitive, Texture
from ..core.pose import determinant
from ..core.problem import KitbakeError
from ..core.skeleton import Skeleton
from .blend import pack, unpack
from .clips import BoundClip, ChannelKey, material_value, transform_tracks
from .matrices import Hierarchy
from .recipe import Share, Value
from .sampler import Sampler, sample


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles of one material, as they are posed now."""

    mesh: str  # The name of the mesh's node.
    primitive: Primitive  # Unposed, with triangles, UVs and colours. The same object while the topology is the same.
    positions: Floats  # (vertices, 3), float32, model space
    normals: Floats | None
    mirrored: bool  # The triangles now wind the other way.
    material: Mapping[str, Any] | None  # As in glTF, before animation; a texture's "index" is into `textures`.
    textures: tuple[Texture, ...]


@dataclass(frozen=True, eq=False)
class _Posed:
    primitives: tuple[Primitive, ...]
    positions: list[Floats]
    normals: list[Floats | None]
    mirrored: bool


class MeshFrames:
    """A `frames` file, which places and deforms the meshes of `model` by its own tracks."""

    def __init__(self, file: Model, model: Model) -> None:
        skeleton, clip = file.skeleton, file.clips[0]
        self._rest = skeleton.rest
        self._sampler = Sampler(pack(skeleton.rest), transform_tracks(clip, skeleton.index.get))
        self._hierarchy = Hierarchy(skeleton)
        self._weights = {skeleton.index[track.target]: track for track in clip.tracks if track.path == "weights"}
        originals = {model.skeleton.names[mesh.node]: mesh for mesh in model.meshes}
        self._meshes: list[tuple[str, bool, Mesh, tuple[Primitive, ...]]] = []
        known = [mesh.primitives for mesh in model.meshes]
        for mesh in file.meshes:
            parent = skeleton.parents[mesh.node]
            piece = parent >= 0 and skeleton.names[mesh.node] not in model.skeleton.index
            name = skeleton.names[parent if piece else mesh.node]
            own = tuple(_with_material_of(model, file, primitive) for primitive in mesh.primitives)
            like = [originals[name].primitives] if name in originals else []
            known.append(next((other for other in [*like, known[-1]] if _same_topology(other, own)), own) if known else own)
            self._meshes.append((name, piece, mesh, known[-1]))

    def posed(self, time: float, in_place: bool, with_normals: bool) -> dict[str, _Posed]:
        pose = unpack(sample([self._sampler], [time]))
        if in_place:
            pose.translation[0], pose.rotation[0] = self._rest.translation[0], self._rest.rotation[0]
        matrices, moment = self._hierarchy.matrices(pose), np.array([time], dtype=np.float32).astype(float)
        result = {}
        for name, piece, mesh, primitives in self._meshes:
            if not piece or pose.scale[mesh.node].any():
                track = self._weights.get(mesh.node)
                weights = track.sample(moment)[0] if track else np.array(mesh.weights)
                posed = _pose_mesh(mesh, matrices[mesh.node], None, weights, with_normals)
                result[name] = replace(posed, primitives=primitives)
        return result


def _with_material_of(model: Model, file: Model, primitive: Primitive) -> Primitive:
    name = None if primitive.material is None else file.materials[primitive.material].get("name")
    numbers = (number for number, material in enumerate(model.materials) if material.get("name") == name)
    return replace(primitive, material=None if name is None else next(numbers, None))


def _same_topology(a: Sequence[Primitive], b: Sequence[Primitive]) -> bool:
    return a is b or (
        len(a) == len(b)
        and all(
            len(p.positions) == len(q.positions) and p.material == q.material and np.array_equal(p.triangles, q.triangles)
            for p, q in zip(a, b, strict=True)
        )
    )


class Part:
    """The body, or one item."""

    def __init__(
        self, model: Model, actor: Skeleton | None, frames: Callable[[BoundClip], MeshFrames | None]
    ) -> None:
        """`actor` is the skeleton whose nodes the model shares; None for a rigid item."""
        self.model, self.frames = model, frames
        self.rigid = actor is None
        self.names = [model.skeleton.names[mesh.node] for mesh in model.meshes]
        self._at_rest = model.skeleton.model_matrices(model.skeleton.rest) if actor is None else None
        self._nodes: Ints | None = None
        if actor is not None and actor.names != model.skeleton.names:
            missing = [name for name in model.skeleton.names if name not in actor.index]
            if missing:
                cause = f"The item has this node, and the actor lacks it and {len(missing) - 1} more."
                raise KitbakeError("other-tree", missing[0], cause, "Export the actor again.")
            self._nodes = np.array([actor.index[name] for name in model.skeleton.names], dtype=int)

    def matrices(self, actor: Floats, slot: int) -> Floats:
        """The matrices of the part's own nodes, from those of the actor's."""
        if self._at_rest is not None:
            return actor[slot] @ self._at_rest
        return actor if self._nodes is None else actor[self._nodes]

    def shape_keys(self, channels: Mapping[ChannelKey, Value]) -> dict[str, Floats]:
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            count = max((len(p.target_positions) for p in mesh.primitives if p.target_positions is not None), default=0)
            if count:
                saved = np.array(mesh.weights) if len(mesh.weights) == count else np.zeros(count)
                value = channels.get((name, "weights"))
                fits = value is not None and np.size(value.offset) == count
                result[name] = (value.offset + value.saved * saved if value and fits else saved).astype(np.float32)
        return result

    def material_values(self, channels: Mapping[ChannelKey, Value]) -> dict[str, dict[str, Floats]]:
        result = {}
        for material in self.model.materials:
            name = material.get("name", "")
            values = {pointer: material_value(material, pointer, width) for pointer, width in _FACTORS.items()}
            for (target, pointer), value in channels.items():
                if target == name and pointer != "weights":
                    values[pointer] = value.offset + value.saved * material_value(material, pointer, np.size(value.offset))
            result[name] = {pointer: value.astype(np.float32) for pointer, value in values.items()}
        return result

    def surfaces(
        self,
        shares: Sequence[Share],
        live: Callable[[], tuple[Floats, dict[str, Floats]]],
        in_place: bool,
        with_normals: bool,
    ) -> list[Surface]:
        """`live` gives node matrices and shape keys, for the share of the blend that has no mesh frames."""
        framed = [(frames, share) for share in shares if share.whole > 0 and (frames := self.frames(share.clip))]
        versions = [(share.whole, frames.posed(share.time, in_place, with_normals)) for frames, share in framed]
        remainder = 1 - sum(weight for weight, _ in versions)
        if remainder > 1e-6:
            versions.append((remainder, self._posed(*live(), with_normals)))
        surfaces = []
        heaviest = max(versions, key=lambda version: version[0])[1]
        for name in dict.fromkeys([*(name for name in self.names if name in heaviest), *heaviest]):
            posed = _cross_fade(heaviest[name], [(weight, meshes[name]) for weight, meshes in versions if name in meshes])
            for primitive, positions, normals in zip(posed.primitives, posed.positions, posed.normals, strict=True):
                material = None if primitive.material is None else self.model.materials[primitive.material]
                unit = None if normals is None else _unit(normals)
                surfaces.append(Surface(name, primitive, positions, unit, posed.mirrored, material, self.model.textures))
        return surfaces

    def _posed(self, matrices: Floats, shape_keys: dict[str, Floats], with_normals: bool) -> dict[str, _Posed]:
        skinning = [deform.skinning_matrices(skin, matrices) for skin in self.model.skins]
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            skin = None if mesh.skin is None else skinning[mesh.skin]
            result[name] = _pose_mesh(mesh, matrices[mesh.node], skin, shape_keys.get(name, np.zeros(0)), with_normals)
        return result


_FACTORS = {
    "/pbrMetallicRoughness/baseColorFactor": 4,
    "/pbrMetallicRoughness/metallicFactor": 1,
    "/pbrMetallicRoughness/roughnessFactor": 1,
    "/emissiveFactor": 3,
}


def _pose_mesh(mesh: Mesh, matrix: Floats, skinning: Floats | None, weights: Floats, with_normals: bool) -> _Posed:
    weights = weights.astype(np.float32)
    positions, normals = [], []
    for primitive in mesh.primitives:
        matrices = matrix if skinning is None or primitive.joints is None else skinning
        points = deform.morphed(primitive.positions, primitive.target_positions, weights)
        positions.append(_moved(primitive, matrices, points))
        if with_normals and primitive.normals is not None:
            directions = deform.morphed(primitive.normals, primitive.target_normals, weights)
            normals.append(_moved(primitive, _for_normals(matrices), directions))
        else:
            normals.append(None)
    mirrored = np.sign(determinant(matrix if skinning is None else skinning)).sum() < 0
    return _Posed(mesh.primitives, positions, normals, bool(mirrored))


def _moved(primitive: Primitive, matrices: Floats, points: Floats) -> Floats:
    points = points.astype(np.float32, copy=False)
    if matrices.ndim == 2:
        return deform.transformed(matrices.astype(np.float32), points)
    mixed = deform.vertex_matrices(primitive, matrices)
    return np.einsum("vij,vj->vi", mixed[:, :, :3], points) + mixed[:, :, 3]


def _for_normals(matrices: Floats) -> Floats:
    """The inverse transpose up to a positive factor, which stays finite at scale 0."""
    rows = matrices[..., :3, :3]
    cofactors = np.cross(rows[..., [1, 2, 0], :], rows[..., [2, 0, 1], :])
    size = np.sqrt(np.square(cofactors).sum(axis=(-1, -2))).clip(1e-30)
    result = np.zeros_like(matrices)
    result[..., :3, :3] = cofactors / np.copysign(size, determinant(rows))[..., None, None]
    return result


def _unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.einsum("vi,vi->v", vectors, vectors)).clip(1e-20)[:, None]


def _cross_fade(heaviest: _Posed, versions: list[tuple[float, _Posed]]) -> _Posed:
    """Versions with another topology than the heaviest cannot be mixed with it, and are left out."""
    alike = [(weight, posed) for weight, posed in versions if _same_topology(posed.primitives, heaviest.primitives)]
    if len(alike) == 1:
        return heaviest
    total = sum(weight for weight, _ in alike)

    def mean(arrays: Sequence[Floats | None], convert: Callable[[Floats], Floats]) -> Any:
        terms = [convert(array) * (w / total) for (w, _), array in zip(alike, arrays, strict=True) if array is not None]
        return sum(terms) if terms else None

    positions = [mean(arrays, np.asarray) for arrays in zip(*(posed.positions for _, posed in alike), strict=True)]
    normals = [mean(arrays, _unit) for arrays in zip(*(posed.normals for _, posed in alike), strict=True)]
    return replace(heaviest, positions=positions, normals=normals)
