"""Turns Blender's faces and corners into glTF's triangles and vertices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.affine import determinant, lengths, transformed, turned_normals
from ...core.arrays import Bools, Floats, Ints
from ...core.instances import Instances
from ...core.model import Mesh, Primitive
from ...scene.samples import MeshData, RestMesh
from .mesh_fit import MeshFit
from .tangents import BoundTangents, bind_tangents

_MIX = np.uint64(0x9E3779B97F4A7C15)  # The golden ratio, as multiplicative hashes use it.
_NORMAL_STEPS = 2000  # Normals that differ by less than one part in this many share a vertex.
_KEY_NOISE, _ALL_KEYS_NOISE = 0.001, 0.02  # The shares of the tolerance that one shape key may lose, and all together.


@dataclass(frozen=True, eq=False)
class VertexLayout:
    """A vertex layout cuts a mesh into one primitive for each material, with a vertex for each distinct corner."""

    materials: tuple[int, ...]  # By primitive, as are the next five.
    triangles: tuple[Ints, ...]
    uvs: tuple[tuple[Floats, ...], ...]
    colors: tuple[tuple[Floats, ...], ...]
    attributes: tuple[dict[str, Floats], ...]
    tangents: tuple[BoundTangents | None, ...]
    starts: tuple[int, ...]  # Where each primitive's vertices begin, and where the last one's end.
    corners: Ints  # Blender's corner for each vertex.
    vertices: Ints  # Blender's vertex for each vertex.
    has_lost_layout: bool = False  # As the mesh's data.

    @cached_property
    def spans(self) -> list[slice]:
        """Return each primitive's range among the vertices."""
        return [slice(*self.starts[n : n + 2]) for n in range(len(self.materials))]

    @cached_property
    def distinct(self) -> Bools:
        """Mark one vertex of each primitive for each of Blender's. The others differ from it only in shading."""
        first = np.diff(self.vertices, prepend=-1) != 0
        first[list(self.starts[:-1])] = True
        return first

    def without_copies(self, mesh: Mesh) -> Mesh:
        """Return the mesh with only its `distinct` vertices and no triangles, which is quicker to measure."""
        if isinstance(mesh.primitives, Instances):  # Each mesh that they show has a layout of its own.
            return mesh
        primitives = []
        for primitive, span in zip(mesh.primitives, self.spans, strict=True):
            kept: dict[str, Any] = {}
            for name in ("positions", "joints", "weights", "target_positions"):
                if (values := getattr(primitive, name)) is not None:
                    values = values.compress(self.distinct[span], axis=-2)
                    kept[name] = np.asfortranarray(values) if values.ndim == 2 else values  # Skinning reads columns.
            primitives.append(Primitive(triangles=np.empty((0, 3), int), **kept))
        return replace(mesh, primitives=tuple(primitives))

    def primitives(
        self, positions: Floats, normals: Floats, mirrored: bool, **by_vertex: Floats
    ) -> tuple[Primitive, ...]:
        """Cut arrays with a row for each vertex into primitives, whose triangles are reversed if `mirrored`.

        `by_vertex` are further fields of a primitive, with the vertices on their last axis but one.
        """
        primitives = []
        for number, (span, bound) in enumerate(zip(self.spans, self.tangents, strict=True)):
            more: dict[str, Any] = {name: values[..., span, :] for name, values in by_vertex.items()}
            if not bound:
                more.pop("target_tangents", None)
            else:
                signs = -bound.signs if mirrored else bound.signs
                more["tangents"] = np.column_stack([bound.on(positions[span], normals[span]), signs]).astype(np.float32)
            primitive = Primitive(
                positions[span],
                self.triangles[number][:, ::-1] if mirrored else self.triangles[number],
                normals[span],
                self.uvs[number],
                self.colors[number],
                material=self.materials[number] if self.materials[number] >= 0 else None,
                attributes=self.attributes[number],
                **more,
            )
            primitives.append(primitive)
        return tuple(primitives)

    def tangents_on(self, positions: Floats, normals: Floats) -> Floats:
        """Return (vertices, 3) tangents for a shape, which are 0 in the primitives that have none."""
        tangents = np.zeros_like(positions)
        for span, bound in zip(self.spans, self.tangents, strict=True):
            if bound:
                tangents[span] = bound.on(positions[span], normals[span])
        return tangents


def lay_out(
    geometry: MeshData, *, deforms: bool, splits_all: bool = False, most_vertices: int | None = None
) -> VertexLayout:
    """Give corners one vertex where they agree in position, normal, UVs, colours and all else that they have.

    In a mesh that `deforms`, faces that only happen to be level with each other get vertices of their own. With
    `splits_all` every corner does, for a mesh in which any edge may turn sharp. A material that needs more than
    `most_vertices` gets several primitives.
    """
    count = len(geometry.corner_vertices)
    columns = [_in_steps(geometry.normals), *geometry.uvs, *geometry.attributes.values()]
    shading = _hashed(np.zeros(count, np.uint64), columns)
    if deforms:
        creases = np.arange(count) if splits_all else geometry.corner_creases
        shading = _hashed(shading, [creases.astype(np.int32)[:, None]])

    present = np.unique(geometry.triangle_materials).tolist()
    waiting = [(material, geometry.triangles[geometry.triangle_materials == material]) for material in present]
    materials, corners, triangles, uvs, colors, tangents = [], [], [], [], [], []
    while waiting:
        material, faces = waiting.pop(0)
        used = faces.ravel()
        shown, own_tangents = geometry.colors.get(material, ()), geometry.tangents.get(material)
        own = [values[used] for values in (*shown, *geometry.material_uvs.get(material, ()))]
        own += [] if own_tangents is None else [_in_steps(own_tangents[used])]
        # Blender's vertex goes above the hash, so that one sort finds the distinct corners and keeps copies together.
        keys = _hashed(shading[used], own) >> np.uint64(28)
        keys |= geometry.corner_vertices[used].astype(np.uint64) << np.uint64(36)
        _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
        if most_vertices and len(first) > most_vertices:
            waiting[:0] = [(material, half) for half in np.array_split(faces, 2)]
            continue
        kept = used[first]
        materials.append(material)
        corners.append(kept)
        triangles.append(numbers.reshape(-1, 3).astype(np.uint32))
        uvs.append(tuple(_with_v_downwards(uv[kept]) for uv in geometry.material_uvs.get(material, geometry.uvs)))
        colors.append(tuple(values[kept] for values in shown))
        tangents.append(None if own_tangents is None else _bound(own_tangents, geometry, kept, triangles[-1]))

    all_corners = np.concatenate([np.empty(0, np.int32), *corners])
    return VertexLayout(
        materials=tuple(materials),
        triangles=tuple(triangles),
        uvs=tuple(uvs),
        colors=tuple(colors),
        attributes=tuple({name: values[kept] for name, values in geometry.attributes.items()} for kept in corners),
        tangents=tuple(tangents),
        starts=tuple(np.cumsum([0, *map(len, corners)]).tolist()),
        corners=all_corners,
        vertices=geometry.corner_vertices[all_corners],
        has_lost_layout=geometry.has_lost_layout,
    )


def _bound(tangents: Floats, geometry: MeshData, corners: Ints, triangles: Ints) -> BoundTangents:
    positions = geometry.positions[geometry.corner_vertices[corners]]
    return bind_tangents(tangents[corners], positions, geometry.normals[corners], triangles)


def _in_steps(directions: Floats) -> Ints:
    return np.rint(np.nan_to_num(directions) * _NORMAL_STEPS).astype(np.int32)


def _with_v_downwards(uvs: Floats) -> Floats:
    return uvs * np.array([1, -1], np.float32) + np.array([0, 1], np.float32)


def _hashed(keys: Ints, tables: Sequence[Floats]) -> Ints:
    """Mix each row of the 32-bit tables into its key. Sorting one key is far quicker than sorting rows."""
    for table in tables:
        for column in (table + 0).view(np.uint32).T:  # Adding 0 makes -0 and 0 alike.
            keys = (keys ^ column) * _MIX
            keys ^= keys >> np.uint64(29)
    return keys * _MIX


def rest_primitives(
    mesh: RestMesh,
    layout: VertexLayout,
    matrix: Floats,
    skin: tuple[Ints, Floats] | None = None,
    fit: MeshFit | None = None,
    tolerance: float = 0.0,
) -> tuple[Primitive, ...]:
    """Return the mesh with its shape keys, taken from its object's space through `matrix`, and then its correctives.

    `skin` has the joints and the weights of each of Blender's vertices. Offsets that are next to nothing beside the
    `tolerance`, which is in the object's space, become 0. Such noise would keep a target from being sparse.
    """
    own_normals = mesh.geometry.normals[layout.corners]
    normals = turned_normals(matrix, own_normals)
    targets = []
    more = {}
    if skin:
        more["joints"], more["weights"] = (values[layout.vertices] for values in skin)
    for key in mesh.shape_keys:
        noise = tolerance * min(_KEY_NOISE, _ALL_KEYS_NOISE / len(mesh.shape_keys))
        offsets = _without(noise, key.positions)[layout.vertices] @ matrix[:3, :3].T.astype(np.float32)
        turns = _without(1 / _NORMAL_STEPS, key.normals[layout.corners])
        targets.append((offsets, turned_normals(matrix, own_normals + turns) - normals))
    if fit:
        targets += zip(fit.positions[:, layout.vertices], fit.normals, strict=True)
    if targets:
        more["target_positions"], more["target_normals"] = map(np.array, zip(*targets, strict=True))
    positions = transformed(matrix, mesh.geometry.positions[layout.vertices]).astype(np.float32)
    return layout.primitives(positions, normals, bool(determinant(matrix) < 0), **more)


def _without(noise: float, offsets: Floats) -> Floats:
    return np.where(lengths(offsets)[:, None] > noise, offsets, np.float32(0))


def stand_in(mesh: Mesh, *, is_skinned: bool) -> Mesh:
    """Return the mesh with each primitive as one triangle with no area, and with the same number of targets.

    A clip file holds these, because a weights track needs a mesh on its node. `is_skinned` tells whether that file
    has a skin.
    """
    skin = mesh.skin if is_skinned else None
    primitives = tuple(_empty_triangle(primitive, has_joints=skin is not None) for primitive in mesh.primitives)
    return replace(mesh, primitives=primitives, skin=skin, quantized=False, sparse=True, extras={})


def _empty_triangle(primitive: Primitive, *, has_joints: bool) -> Primitive:
    bare = Primitive(np.zeros((3, 3), np.float32), np.array([[0, 1, 2]]))
    if primitive.target_positions is not None:
        bare = replace(bare, target_positions=np.zeros((len(primitive.target_positions), 3, 3), np.float32))
    if has_joints:
        bare = replace(bare, joints=np.zeros((3, 4), int), weights=np.tile(np.array([1, 0, 0, 0], np.float32), (3, 1)))
    return bare
