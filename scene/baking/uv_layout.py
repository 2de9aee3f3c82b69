"""Finds UVs on which no two faces share a pixel: the mesh's own if they will do, and else new ones."""

from collections.abc import Callable
from dataclasses import dataclass

import bpy
import numpy as np

from ...core.affine import triangle_areas
from ...core.arrays import Bools, Floats, Ints
from ..blender import mesh_arrays
from ..blender.temporary_data import temporary_object, temporary_scene, working_on
from ..blender.undo_log import UndoLog
from .cycles_bake import BakeError
from .mesh_surface import MeshSurface

_GRID = 1024  # Pixels a side, on which overlaps are looked for.
_MOST_SPOILT = 0.002  # The share of a surface that may overlap, or be squeezed to nothing.
_LEAST_COVERAGE = 0.01
_OWN_COVERAGE = 0.5  # About what Smart UV Project reaches.
_CROWDED_COVERAGE = 0.15
_MARGIN = 2  # Pixels around each new island.
_LEAST_FOR_MARGINS = 64  # Pixels a side. In a smaller image they would take all the room.
_ATTEMPTS = 4

SizeFor = Callable[[float], int]  # It gives an image's side in pixels from that of the surface that it would hold.


@dataclass(frozen=True, eq=False)
class UvLayout:
    """A UV layout says where in an image each corner of a mesh is baked to."""

    uvs: Floats  # (corners, 2)
    uv_map: str | None  # The mesh's UV map that has them, if one does.
    extent: float  # The side, in Blender's units, of a square that needs as large an image.


def find_layout(surface: MeshSurface, corners: Bools, size_for: SizeFor) -> UvLayout:
    """Return a layout for the faces whose corners are marked. It says nothing of the others."""
    mesh, triangles = surface.mesh, surface.triangles_at(corners)
    positions = mesh_arrays.positions_of(mesh) * surface.scale
    vertices = mesh_arrays.corner_vertices_of(mesh)
    areas = triangle_areas(positions[vertices[triangles]])
    for name in surface.uv_names:
        uvs = mesh_arrays.uvs_of(mesh, name)
        # UDIM tiles, and UVs that run on past the image, fit once they are scaled down.
        low, high = np.floor(uvs[corners].min(axis=0) + 1e-4), np.ceil(uvs[corners].max(axis=0) - 1e-4)
        tiles = np.maximum(high - low, 1)
        fitted = (uvs - low) / tiles
        uv_areas = triangle_areas(fitted[triangles])
        coverage = uv_areas.sum()
        is_usable = coverage >= _LEAST_COVERAGE and tiles.max() <= 4 * tiles.min()
        if is_usable and _spoilt_share(fitted[triangles], uv_areas, areas) <= _MOST_SPOILT:
            return UvLayout(fitted, name if np.array_equal(fitted, uvs) else None, np.sqrt(areas.sum() / coverage))

    return _own_layout(positions, vertices, mesh_arrays.corner_faces_of(mesh), triangles, size_for)


def _own_layout(positions: Floats, vertices: Ints, faces: Ints, triangles: Ints, size_for: SizeFor) -> UvLayout:
    """Return new UVs for the faces that have these triangles. `vertices` and `faces` are those of all corners."""
    areas, corners = triangle_areas(positions[vertices[triangles]]), np.unique(triangles)
    sizes = np.unique(faces[corners], return_counts=True)[1]
    extent = float(np.sqrt(areas.sum() / _OWN_COVERAGE))
    margin = _MARGIN / max(size_for(extent), _LEAST_FOR_MARGINS)
    uvs = np.zeros((len(vertices), 2), np.float32)
    for _ in range(_ATTEMPTS):
        uvs[corners] = _projected(positions, vertices[corners], sizes, margin)
        overlaps = overlapping(uvs[triangles])
        if areas[overlaps].sum() > _MOST_SPOILT * areas.sum():
            # An island that winds, as a screw does, lies on itself. So those faces become islands of their own.
            is_loose = np.isin(faces, faces[triangles[overlaps, 0]])
            loose_vertices = len(positions) + np.arange(len(vertices))
            positions = np.concatenate([positions, positions[vertices]])
            vertices = np.where(is_loose, loose_vertices, vertices)
        elif triangle_areas(uvs[triangles]).sum() < _CROWDED_COVERAGE:
            # The margins of so many islands leave no room. This asks for an image of twice the size.
            extent, margin = extent * 4, margin / 2
        else:
            break
    return UvLayout(uvs, None, extent)


def _projected(positions: Floats, corner_vertices: Ints, face_sizes: Ints, margin: float) -> Floats:
    """Return the UVs that Smart UV Project gives these faces, with a margin that is a share of the image."""
    # Its thresholds are absolute, and would drop the faces of a tiny mesh.
    positions = (positions - positions.min(axis=0)) * 10 / max(np.ptp(positions, axis=0).max(), 1e-12)
    with UndoLog() as undo_log:
        mesh = mesh_arrays.temporary_mesh(undo_log, positions, corner_vertices, face_sizes)
        ob = temporary_object(undo_log, mesh)
        with working_on(ob, temporary_scene(undo_log)):
            bpy.ops.object.mode_set(mode="EDIT")
            try:
                with bpy.context.temp_override(edit_object=ob):
                    bpy.ops.mesh.select_all(action="SELECT")
                    bpy.ops.uv.smart_project(angle_limit=1.1, margin_method="FRACTION", island_margin=margin)
            except RuntimeError:
                raise BakeError from None
            finally:
                bpy.ops.object.mode_set(mode="OBJECT")
        return mesh_arrays.uvs_of(mesh, mesh.uv_layers[0].name)


def _spoilt_share(triangles: Floats, uv_areas: Floats, areas: Floats) -> float:
    """Return the share of a surface whose (count, 3, 2) UVs overlap, or have under a hundredth of their due area."""
    if uv_areas.sum() > 1.01:  # They must overlap, and finding out where would take long.
        return 1.0
    is_squeezed = uv_areas * areas.sum() < 0.01 * areas * uv_areas.sum()
    return float(areas[is_squeezed | overlapping(triangles)].sum() / max(areas.sum(), 1e-30))


def overlapping(triangles: Floats) -> Bools:
    """Mark those of (count, 3, 2) UV triangles that share the centre of a pixel with another."""
    # The odd offset keeps the centres off edges, which artists snap to round numbers.
    points = np.clip(triangles.astype(float), 0, 1) * _GRID - (0.4871, 0.5137)
    first_rows = np.ceil(points[..., 1].min(axis=1)).astype(int)
    heights = np.maximum(np.ceil(points[..., 1].max(axis=1)).astype(int) - first_rows, 0)

    # Each triangle is cut into one span for each row of pixels. Two of its edges cross that row, at the span's ends.
    owners = np.repeat(np.arange(len(points)), heights)
    rows = first_rows[owners] + np.arange(len(owners)) - np.repeat(np.cumsum(heights) - heights, heights)
    starts, ends = points[owners], np.roll(points, -1, axis=1)[owners]
    crosses = (starts[..., 1] <= rows[:, None]) != (ends[..., 1] <= rows[:, None])
    along = (rows[:, None] - starts[..., 1]) / np.where(crosses, ends[..., 1] - starts[..., 1], 1)
    columns = np.ceil(starts[..., 0] + along * (ends[..., 0] - starts[..., 0])).astype(int)
    left = rows * (_GRID + 1) + np.where(crosses, columns, _GRID).min(axis=1)
    right = rows * (_GRID + 1) + np.where(crosses, columns, 0).max(axis=1)

    # A running sum of where spans begin and end counts the triangles on each pixel, and another the shared pixels.
    pixels = _GRID * (_GRID + 1)
    counts = np.cumsum(np.bincount(left, minlength=pixels) - np.bincount(right, minlength=pixels))
    shared_before = np.concatenate([[0], np.cumsum(counts > 1)])
    return np.bincount(owners, shared_before[right] > shared_before[left], len(points)) > 0
