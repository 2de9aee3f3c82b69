"""The vertices that miss are drawn over the 3D View. Nothing is added to the file for that."""

from typing import Any

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..operators import state

# From 4.5 on, only a shader that is made for points gives them a size on every graphics backend.
_SHADER = "POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5) else "UNIFORM_COLOR"
# Each size in pixels with its colour. The dark rim keeps a mark visible on any material.
_LAYERS = ((7, (0.0, 0.0, 0.0, 1.0)), (5, (1.0, 0.1, 0.6, 1.0)))


def draw() -> None:
    """Draw the marks that belong to the present frame, also those behind a surface."""
    points = state.marks_in_view()
    if points is None or not len(points):
        return
    shader: Any = gpu.shader.from_builtin(_SHADER)
    batch = batch_for_shader(shader, "POINTS", {"pos": np.ascontiguousarray(points, np.float32)})
    gpu.state.depth_test_set("NONE")
    for size, color in _LAYERS:
        gpu.state.point_size_set(size * (bpy.context.preferences.system.ui_scale or 1.0))
        shader.uniform_float("color", color)
        batch.draw(shader)
    gpu.state.point_size_set(1)
