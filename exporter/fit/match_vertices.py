"""Finds the model's vertices in a frame whose faces Edge Split or Triangulate has cut another way."""

import numpy as np

from ...core.affine import triangle_areas
from ...core.arrays import Floats, Ints
from ...scene.samples import MeshData, MeshFrame


def as_at_rest(frame: MeshFrame, rest: MeshData) -> MeshFrame | None:
    """Return the frame with the vertices and corners of `rest`, or None if it is a different mesh."""
    now = frame.new_geometry
    if now is None:
        return frame
    if now.normals.shape != rest.normals.shape or not np.array_equal(now.triangle_materials, rest.triangle_materials):
        return None

    # Splitting edges leaves each corner where it was in the list.
    at_corners, positions = now.positions[now.corner_vertices], np.zeros_like(rest.positions)
    positions[rest.corner_vertices] = at_corners
    if np.array_equal(positions[rest.corner_vertices], at_corners):
        return MeshFrame(frame.matrix, positions, frame.normals)

    # Other diagonals leave each vertex where it was. If vertices were renumbered, the faces would be huge at rest.
    before, after = rest.corner_vertices[rest.triangles], now.corner_vertices[now.triangles]
    differs = (before != after).any(axis=1)
    if now.positions.shape != positions.shape or _area(rest, after[differs]) > 2 * _area(rest, before[differs]):
        return None
    by_vertex = np.zeros_like(positions)
    by_vertex[now.corner_vertices] = now.normals
    is_same = (now.corner_vertices == rest.corner_vertices)[:, None]
    normals: Floats = np.where(is_same, now.normals, by_vertex[rest.corner_vertices])
    return MeshFrame(frame.matrix, now.positions, None if frame.normals is None else normals)


def _area(mesh: MeshData, triangles: Ints) -> float:
    return float(triangle_areas(mesh.positions[triangles]).sum())
