"""The temporary objects that Cycles bakes on.

Each has only as much of the artist's object as shows in the bake. So copies of an object share a bake, and moving one
is no reason to bake again.
"""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core.arrays import Floats
from ..blender import mesh_arrays
from ..blender.temporary_data import TEMPORARY
from ..blender.undo_log import UndoLog
from ..shading.node_dependencies import GENERATED, NORMAL, PLACE
from ..shading.shader_values import ShaderValue
from .mesh_surface import MeshSurface

NAME = f"{TEMPORARY} bake"  # Names are part of a fingerprint, so no other temporary data may have this one.
SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def square(undo_log: UndoLog, uv_map: str | None) -> Any:
    """Return an object with one face, which fills the unit square of a UV map of this name, if one is given."""
    mesh = mesh_arrays.temporary_mesh(undo_log, np.pad(SQUARE, ((0, 0), (0, 1))), np.arange(4), np.array([4]))
    mesh.name = NAME
    if uv_map is not None:
        mesh.uv_layers[mesh_arrays.add_attribute(mesh, uv_map, SQUARE)].active_render = True
    return undo_log.temporary(bpy.data.objects.new(NAME, mesh))


def copy_of_mesh(undo_log: UndoLog, surface: MeshSurface, values: Sequence[ShaderValue], *, is_normal: bool) -> Any:
    """Return an object without materials on which the values are what they are on the mesh."""
    mesh = undo_log.temporary(surface.mesh.copy())
    mesh.name = NAME
    mesh.animation_data_clear()
    mesh.materials.clear()
    if not surface.uv_names:  # Else the layout would become the UV map that renders.
        mesh.uv_layers[mesh_arrays.add_attribute(mesh, "UVMap", np.zeros((len(mesh.loops), 2)))].active_render = True
    ob = undo_log.temporary(bpy.data.objects.new(NAME, mesh))
    ob.shape_key_clear()
    dependencies = frozenset().union(*(value.dependencies for value in values))
    if PLACE in dependencies or (NORMAL in dependencies and not is_normal):
        ob.matrix_basis = Matrix(surface.matrix.tolist())
    else:
        ob.scale = surface.scale
    if GENERATED in dependencies:
        _set_generated(ob, surface.generated())
    if not any(kind == "attribute" for kind, _ in dependencies):
        ob.vertex_groups.clear()
    return ob


def _set_generated(ob: Any, generated: Floats) -> None:
    """Give an object these Generated coordinates. Blender takes them from the mesh before its shape keys move it."""
    mesh, positions = ob.data, mesh_arrays.positions_of(ob.data)
    mesh.vertices.foreach_set("co", generated.astype(np.float32).ravel())
    mesh.use_auto_texspace, mesh.texco_mesh = False, None
    mesh.texspace_location = mesh.texspace_size = (0.5, 0.5, 0.5)
    ob.shape_key_add()
    key = ob.shape_key_add()
    key.data.foreach_set("co", positions.ravel())
    ob.show_only_shape_key, ob.active_shape_key_index, key.id_data.name = True, 1, NAME
