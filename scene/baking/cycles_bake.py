"""Bakes values of a material on stand-ins in a scene of their own, so that the artist's data stays as it is."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object, Scene
from mathutils import Matrix

from ...core.affine import lengths
from ...core.arrays import Bools, Floats
from ..blender import mesh_arrays
from ..blender.temporary_data import TEMPORARY, evaluate, temporary_scene, working_on
from ..blender.undo_log import UndoLog
from ..fingerprint.fingerprint import datablock_fingerprint
from ..shading.image_files import file_bytes, is_plain_file, not_loaded
from ..shading.node_dependencies import GENERATED, NORMAL, OBJECT, PLACE
from ..shading.pbr_inputs import MaterialInputs
from ..shading.shader_values import ShaderValue
from .material_copy import MaterialCopy
from .mesh_surface import MeshSurface

_NAME = f"{TEMPORARY} bake"
_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


class BakeError(Exception):
    """Cycles has refused to bake, through no fault of the machine."""


@dataclass(frozen=True, eq=False)
class Canvas:
    """A canvas says what the pixels of a bake stand for.

    With `uvs`, that is the mesh's faces whose `corners` are marked. Else it is the unit square of the UV map `uv_map`
    or, with None for that, of the coordinates that all images share.
    """

    size: tuple[int, int]
    uv_map: str | None = None
    uvs: Floats | None = None
    corners: Bools | None = None


@dataclass(frozen=True, eq=False)
class Bake:
    """A bake is ready to run. Its `fingerprint` is the same wherever the pixels would be, or None if that is unknown."""

    fingerprint: str | None
    _copy: MaterialCopy
    _object: Object
    _scene: Scene
    _values: Sequence[ShaderValue]
    _size: tuple[int, int]
    _is_normal: bool

    def pixels(self, number: int) -> Floats:
        """Return one of the values as linear (height, width, 3), from the bottom row up, or raise `BakeError`.

        A normal is in tangent space, from 0 to 1. Far from any face the pixels have the mean of the others.
        """
        width, height = self._size
        for step in self._values[number].all_steps:
            image = step.source.node.image if step.kind == "TEX_IMAGE" else None
            if image and is_plain_file(image) and file_bytes(image) is None:
                raise not_loaded(image)  # Blender still shows it, but Cycles reads the file.
        with UndoLog() as undo_log:
            image = bpy.data.images.new(_NAME, width, height, alpha=True, float_buffer=True, is_data=True)
            undo_log.temporary(image).generated_color = (0, 0, 0, 0)
            self._copy.show(number, image)
            self._run(undo_log, margin=max(4, width // 128))
            pixels = np.empty((height, width, 4), np.float32)
            image.pixels.foreach_get(pixels.ravel())
        values, is_baked = np.nan_to_num(pixels[..., :3], posinf=0, neginf=0), pixels[..., 3] > 0
        if is_baked.any() and not is_baked.all():
            values[~is_baked] = values[is_baked].mean(axis=0, dtype=float)
        return values

    def _run(self, undo_log: UndoLog, margin: int) -> None:
        scene: Any = self._scene
        try:
            _enable_cycles(undo_log)
            scene.render.engine = "CYCLES"
            # One sample lies in the pixel's centre, and nothing is left to chance.
            scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.device = 1, False, "CPU"
            with working_on(self._object, scene), redirect_stdout(io.StringIO()):
                kind: Any = "NORMAL" if self._is_normal else "EMIT"
                bpy.ops.object.bake(type=kind, margin=margin, margin_type="EXTEND", use_clear=False)
        except (RuntimeError, TypeError) as error:  # The second is for a Blender that was built without Cycles.
            raise MemoryError if "memory" in str(error).lower() else BakeError from None


@contextmanager
def prepared_bake(
    material: Material,
    inputs: MaterialInputs,
    values: Sequence[ShaderValue],
    surface: MeshSurface,
    canvas: Canvas,
    *,
    is_normal: bool = False,
) -> Iterator[Bake]:
    """Give a bake of these values of a material's `inputs`, until the end of the block. `is_normal` is for all."""
    steps = [step for value in values for step in value.all_steps]
    with UndoLog() as undo_log:
        copy = MaterialCopy(undo_log, material)
        for value in values:
            copy.add_shader(value, is_normal=is_normal)
        stand_ins: dict[Any, Any] = dict(inputs.stand_ins)
        if canvas.uvs is None:
            mesh, uvs = _square(undo_log, surface, canvas.uv_map), _SQUARE
        else:
            mesh, uvs = _copy_of_mesh(undo_log, surface), np.where(canvas.corners[:, None], canvas.uvs, -1)
            for step in (step for step in steps if OBJECT in step.dependencies and not step.parts):
                at_corners = np.broadcast_to(surface.at_corners(step.source), (len(uvs), 3))  # type: ignore[arg-type]
                stand_ins[step.source] = mesh_arrays.add_attribute(mesh, "kitbake", at_corners)
        target = mesh_arrays.add_attribute(mesh, "kitbake", uvs)
        mesh.uv_layers.active = mesh.uv_layers[target]
        if canvas.uvs is None and canvas.uv_map is None:
            for step in (
                step for value in values for step in value.leaves if step.kind == "TEX_IMAGE" and step.dependencies
            ):
                copy.place_image(step.source, target)
        copy.replace_outputs(stand_ins)
        copy.remove_unused()
        mesh.materials.append(copy.material)

        ob = undo_log.temporary(bpy.data.objects.new(_NAME, mesh))
        ob.matrix_basis = _matrix_for(surface, values, canvas, is_normal)
        if any(GENERATED in value.dependencies for value in values):
            _set_generated(ob, surface.generated())
        if not any(step.kind == "ATTRIBUTE" for step in steps):
            ob.vertex_groups.clear()  # So that painting weights is no reason to bake again.
        scene = temporary_scene(undo_log, surface.depsgraph.scene)
        evaluate(scene, surface.depsgraph.scene.frame_current)
        fingerprint = datablock_fingerprint(ob, scene)
        fingerprint = fingerprint and f"{fingerprint} {canvas.size} {is_normal}"
        yield Bake(fingerprint, copy, ob, scene, values, canvas.size, is_normal)


def _matrix_for(surface: MeshSurface, values: Sequence[ShaderValue], canvas: Canvas, is_normal: bool) -> Matrix:
    """Return only as much of the object's matrix as shows in the values, so that copies of an object share a bake."""
    dependencies = frozenset().union(*(value.dependencies for value in values))
    if PLACE in dependencies or (NORMAL in dependencies and not is_normal):
        return Matrix(surface.matrix.tolist())
    scale = (1, 1, 1) if canvas.uvs is None else np.float32([f"{s:.4g}" for s in lengths(surface.matrix[:3, :3].T)])
    return Matrix.Diagonal((*scale, 1))


def _square(undo_log: UndoLog, surface: MeshSurface, uv_map: str | None) -> Mesh:
    mesh = mesh_arrays.temporary_mesh(undo_log, np.pad(_SQUARE, ((0, 0), (0, 1))), np.arange(4), np.array([4]))
    mesh.name = _NAME
    for name in dict.fromkeys([surface.uv_name(""), uv_map] if uv_map is not None else []):
        mesh_arrays.add_attribute(mesh, name or "UVMap", _SQUARE)
    if uv_map is not None:
        mesh.uv_layers[0].active_render = True
    return mesh


def _copy_of_mesh(undo_log: UndoLog, surface: MeshSurface) -> Mesh:
    mesh = undo_log.temporary(bpy.data.meshes.new_from_object(surface.evaluated))
    mesh.name = _NAME
    mesh.animation_data_clear()
    mesh.materials.clear()
    if not surface.uv_names:  # Else the layout would become the UV map that renders.
        name = mesh_arrays.add_attribute(mesh, "UVMap", np.zeros((len(mesh.loops), 2)))
        mesh.uv_layers[name].active_render = True
    return mesh


def _set_generated(ob: Any, generated: Floats) -> None:
    """Give an object these Generated coordinates. Blender takes them from the mesh before its shape keys move it."""
    mesh, positions = ob.data, mesh_arrays.positions_of(ob.data)
    mesh.vertices.foreach_set("co", generated.astype(np.float32).ravel())
    mesh.use_auto_texspace, mesh.texco_mesh = False, None
    mesh.texspace_location = mesh.texspace_size = (0.5, 0.5, 0.5)
    ob.shape_key_add()
    key = ob.shape_key_add()
    key.data.foreach_set("co", positions.ravel())
    ob.show_only_shape_key, ob.active_shape_key_index, key.id_data.name = True, 1, _NAME


def _enable_cycles(undo_log: UndoLog) -> None:
    import addon_utils  # It can be found only once bpy has been imported.

    state: Any = addon_utils.check("cycles")
    if not state[1]:
        undo_log.remember(bpy.context.preferences, "is_dirty")
        addon_utils.enable("cycles", default_set=True)  # It cannot register without an entry in the preferences.
        undo_log.on_restore(lambda: addon_utils.disable("cycles", default_set=not state[0]))
