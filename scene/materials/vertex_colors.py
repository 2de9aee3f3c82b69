"""Vertex colours, which carry what a material takes from colour layers, other attributes and instances."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.affine import triangle_areas
from ...core.arrays import Bools, Floats
from ..baking.mesh_surface import MeshSurface, attribute_read_by
from ..blender import mesh_arrays
from ..shading.shader_values import ShaderValue

_MOST_MISS = 0.04  # Of a colour, on nine tenths of a surface.
_POINTS = np.array([[2, 2, 2], [4, 1, 1], [1, 4, 1], [1, 1, 4], [3, 3, 0], [0, 3, 3], [3, 0, 3]]) / 6  # In a triangle.


@dataclass(frozen=True)
class Tint:
    """A tint is what vertex colours multiply a material's colour and alpha by."""

    color: ShaderValue
    alpha: ShaderValue | None  # None where the material is opaque.

    def at_corners(self, surface: MeshSurface) -> Floats:
        """Return the colours of a mesh as (corners, 4)."""
        colors = np.ones((len(surface.mesh.loops), 4), np.float32)
        colors[:, :3] = _at_corners(self.color, surface)
        if self.alpha:
            colors[:, 3] = _at_corners(self.alpha, surface)[..., 0]
        elif self.color.is_leaf:  # A lone layer's alpha does no harm, and a game may read it.
            layer = attribute_read_by(self.color.source, surface.mesh)
            colors[:, 3] = layer[:, 3] if layer is not None and layer.shape[1] == 4 else 1
        return colors


def _at_corners(value: ShaderValue, surface: MeshSurface) -> Floats:
    return value.evaluate(leaf=lambda leaf: 0 if (found := surface.at_corners(leaf.source)) is None else found)


def fits_vertex_colors(value: ShaderValue, surface: MeshSurface, corners: Bools) -> bool:
    """Tell whether colours on the marked corners show the value, also between them."""
    if not value.is_known or any(leaf.kind in ("", "UVMAP", "TEX_COORD") for leaf in value.leaves):
        return False
    if not corners.any():
        return True
    found: dict[ShaderValue, Any] = {leaf: surface.at_corners(leaf.source) for leaf in value.leaves}
    if any(values is None for values in found.values()):
        return False
    triangles = surface.triangles_at(corners)
    triangles = triangles[:: len(triangles) // 20_000 + 1]
    on_corners = {leaf: np.broadcast_to(values, (len(corners), 3))[triangles] for leaf, values in found.items()}

    def inside(values: Floats) -> Floats:
        return np.einsum("pc,tcx->tpx", _POINTS, values)

    wanted = value.evaluate(leaf=lambda leaf: inside(on_corners[leaf]))
    shown = inside(np.clip(value.evaluate(leaf=on_corners.__getitem__), 0, 1))
    missed = (np.abs(shown - wanted).max(axis=2) > _MOST_MISS).mean(axis=1)
    vertices = mesh_arrays.corner_vertices_of(surface.mesh)[triangles]
    areas = triangle_areas(mesh_arrays.positions_of(surface.mesh)[vertices])
    return bool((missed * areas).sum() <= 0.1 * areas.sum())
