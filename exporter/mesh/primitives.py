"""Blender's faces and corners as glTF's triangles and vertices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.affine import determinant, transformed, turned_normals
from ...core.arrays import Bools, Floats, Ints
from ...core.model import Mesh, Primitive
from ...scene.samples import Influences, MeshData, RestMesh

_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Layout:
    """A surface cut up by material, with a vertex for each distinct corner."""

    materials: tuple[int, ...]
    triangles: tuple[Ints, ...]
    uvs: tuple[tuple[Floats, ...], ...]
    colors: tuple[tuple[Floats, ...], ...]
    starts: tuple[int, ...]  # Where each primitive's vertices begin, and where the last one's end.
    corners: Ints  # Blender's corner for each vertex.
    vertices: Ints  # Blender's vertex for each vertex.

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*self.starts[n : n + 2]) for n in range(len(self.materials))]

    @cached_property
    def distinct(self) -> Bools:
        """One vertex of each primitive for each of Blender's. The others are its copies, apart from their shading."""
        first = np.diff(self.vertices, prepend=-1) != 0
        first[list(self.starts[:-1])] = True
        return first

    def without_copies(self, mesh: Mesh) -> Mesh:
        """For measuring: nothing is left to draw."""
        primitives = []
        for primitive, span in zip(mesh.primitives, self.spans, strict=True):
            found = {name: getattr(primitive, name) for name in ("positions", "joints", "weights", "target_positions")}
            kept = {name: values[..., self.distinct[span], :] for name, values in found.items() if values is not None}
            columns: dict[str, Any] = {
                name: np.asfortranarray(values) if values.ndim == 2 else values for name, values in kept.items()
            }
            primitives.append(Primitive(triangles=np.empty((0, 3), int), **columns))
        return replace(mesh, primitives=tuple(primitives))

    def primitives(
        self, positions: Floats, normals: Floats, mirrored: bool, **by_vertex: Floats
    ) -> tuple[Primitive, ...]:
        """`by_vertex` are further fields of a primitive, with the vertices on their last axis but one."""
        return tuple(
            Primitive(
                positions[span],
                triangles[:, ::-1] if mirrored else triangles,
                normals[span],
                uvs,
                colors,
                material=material if material >= 0 else None,
                **{name: values[..., span, :] for name, values in by_vertex.items()},
            )
            for span, triangles, uvs, colors, material in zip(
                self.spans, self.triangles, self.uvs, self.colors, self.materials, strict=True
            )
        )


def lay_out(surface: MeshData, deforms: bool) -> Layout:
    """In a mesh that `deforms`, faces that only happen to be level with each other get vertices of their own."""
    columns = [np.rint(np.nan_to_num(surface.normals) * 2000).astype(np.int32), *surface.uvs]
    shared = _hashed(np.zeros(len(surface.corner_vertices), np.uint64), columns)
    if deforms:
        shared = _hashed(shared, [surface.corner_creases.astype(np.int32)[:, None]])
    materials = np.unique(surface.triangle_materials).tolist()
    corners, triangles, uvs, colors = [], [], [], []
    for material in materials:
        used = surface.triangles[surface.triangle_materials == material].ravel()
        shown = [surface.colors[material]] if material in surface.colors else []
        keys = _hashed(shared[used], [values[used] for values in shown]) >> np.uint64(28)
        keys |= surface.corner_vertices[used].astype(np.uint64) << np.uint64(36)
        _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
        corners.append(used[first])
        triangles.append(numbers.reshape(-1, 3).astype(np.uint32))
        uvs.append(
            tuple(uv[corners[-1]] * np.array([1, -1], np.float32) + np.array([0, 1], np.float32) for uv in surface.uvs)
        )
        colors.append(tuple(values[corners[-1]] for values in shown))
    joined = np.concatenate([np.empty(0, np.int32), *corners])
    starts = tuple(np.cumsum([0, *map(len, corners)]).tolist())
    return Layout(
        tuple(materials), tuple(triangles), tuple(uvs), tuple(colors), starts, joined, surface.corner_vertices[joined]
    )


def _hashed(keys: Ints, tables: Sequence[Floats]) -> Ints:
    for table in tables:
        for column in (table + 0).view(np.uint32).T:
            keys = (keys ^ column) * _MIX
            keys ^= keys >> np.uint64(29)
    return keys * _MIX


def rest_primitives(
    part: RestMesh, layout: Layout, matrix: Floats, skin: tuple[Ints, Floats] | None
) -> tuple[Primitive, ...]:
    """The mesh with its shape keys, taken through `matrix`. `skin` has joints and weights by Blender's vertex."""
    surface = part.geometry
    own_normals = surface.normals[layout.corners]
    normals = turned_normals(matrix, own_normals)
    more = {"joints": skin[0][layout.vertices], "weights": skin[1][layout.vertices]} if skin else {}
    if part.shape_keys:
        axes = matrix[:3, :3].T.astype(np.float32)
        more["target_positions"] = np.array([key.positions[layout.vertices] @ axes for key in part.shape_keys])
        turned = (turned_normals(matrix, own_normals + key.normals[layout.corners]) for key in part.shape_keys)
        more["target_normals"] = np.array([key_normals - normals for key_normals in turned])
    positions = transformed(matrix, surface.positions[layout.vertices]).astype(np.float32)
    return layout.primitives(positions, normals, bool(determinant(matrix) < 0), **more)


def heaviest(influences: Influences, vertices: int, most: int) -> tuple[Ints, Floats]:
    """Each vertex's heaviest bones and their weights, which sum to 1: (vertices, 4 or 8) each."""
    order = np.argsort(influences.vertices * 2.0 - influences.weights, kind="stable")
    owners = influences.vertices[order]
    counts = np.bincount(owners, minlength=vertices)
    ranks = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    width = most if counts.max() > 4 else 4
    kept = ranks < width
    bones, weights = np.full((vertices, width), -1), np.zeros((vertices, width))
    bones[owners[kept], ranks[kept]] = influences.bones[order[kept]]
    weights[owners[kept], ranks[kept]] = influences.weights[order[kept]]
    single = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    single[:, 0] = 1 - single[:, 1:].sum(axis=1, dtype=float)
    return bones, single


def stand_in(primitive: Primitive) -> Primitive:
    """One triangle with no area, and the same targets."""
    nothing = np.zeros((3, 3), np.float32)
    bare = Primitive(nothing, np.array([[0, 1, 2]]))
    if primitive.target_positions is not None:
        bare = replace(bare, target_positions=np.zeros((len(primitive.target_positions), 3, 3), np.float32))
    if primitive.joints is not None:
        bare = replace(bare, joints=np.zeros((3, 4), int), weights=np.tile(np.array([1, 0, 0, 0], np.float32), (3, 1)))
    return bare
