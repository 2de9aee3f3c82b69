"""Bakes values of a material on stand-ins in a scene of their own, so that the artist's data stays as it is."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, Material, Object, Scene

from ...core.arrays import Bools, Floats
from ..blender.image_files import is_gone, is_plain_file, not_loaded, pixels_of
from ..blender.mesh_arrays import add_attribute
from ..blender.temporary_data import evaluate, temporary_scene, working_on
from ..blender.undo_log import UndoLog
from ..shading.node_dependencies import OBJECT
from ..shading.pbr_inputs import MaterialInputs
from ..shading.shader_values import ShaderValue
from . import stand_ins
from .material_copy import MaterialCopy
from .mesh_surface import MeshSurface

_TRACING_NODES = ("AMBIENT_OCCLUSION", "BEVEL")  # They need several samples. For all others one in the centre does.
_NOISY_SAMPLES = 4 * 1024**2  # For a whole image, which takes about ten seconds on two cores.


class BakeError(Exception):
    """Blender has refused to unwrap or to bake, through no fault of the machine."""


@dataclass(frozen=True, eq=False)
class PaintedFaces:
    """Painted faces are those of a mesh that show one material. Their `corners` are marked."""

    material: Material
    inputs: MaterialInputs
    surface: MeshSurface
    corners: Bools


@dataclass(frozen=True, eq=False)
class Canvas:
    """A canvas says what the pixels of a bake stand for.

    With `uvs`, that is the painted faces. Else it is the unit square of `uv_map` or, with None for that, of the
    coordinates that all images share.
    """

    size: tuple[int, int]
    uv_map: str | None = None
    uvs: Floats | None = None  # (corners, 2)


@dataclass(frozen=True, eq=False)
class Bake:
    """A bake is ready to run. One that has the first of its `fingerprints` among its own gives the same pixels."""

    values: Sequence[ShaderValue]
    size: tuple[int, int]
    is_normal: bool
    fingerprints: Sequence[str]
    _copy: MaterialCopy
    _object: Object
    _scene: Scene

    def pixels(self, number: int) -> Floats:
        """Return one of the values as linear (height, width, 3), from the bottom row up, or raise `BakeError`.

        A normal is in tangent space, from 0 to 1. Far from any face the pixels have the mean of the others.
        """
        (width, height), value = self.size, self.values[number]
        for gone in filter(is_gone, (step.source.node.image for step in value.images)):
            raise not_loaded(gone)  # Blender still shows it, but Cycles reads the file.
        is_noisy = any(step.kind in _TRACING_NODES for step in value.all_steps)
        samples = int(np.clip(_NOISY_SAMPLES // (width * height), 1, 16)) if is_noisy else 1
        with UndoLog() as undo_log:
            image = bpy.data.images.new(stand_ins.NAME, width, height, alpha=True, float_buffer=True, is_data=True)
            undo_log.temporary(image).generated_color = (0, 0, 0, 0)
            self._copy.show(number, image)
            self._run(undo_log, samples=samples)
            pixels = pixels_of(image)
        values, is_baked = np.nan_to_num(pixels[..., :3], posinf=0, neginf=0), pixels[..., 3] > 0
        if is_baked.any() and not is_baked.all():
            values[~is_baked] = values[is_baked].mean(axis=0, dtype=float)
        return values

    def _run(self, undo_log: UndoLog, samples: int) -> None:
        scene: Any = self._scene
        kind: Any = "NORMAL" if self.is_normal else "EMIT"
        # Without a window Cycles frees every image that has a file, and in Blender 4 even one that was painted on.
        for image in (image for image in bpy.data.images if image.is_dirty and is_plain_file(image)):
            undo_log.on_restore(_put_back, image, pixels_of(image))
        try:
            _enable_cycles(undo_log)
            scene.render.engine = "CYCLES"
            scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.device = samples, False, "CPU"
            with working_on(self._object, scene), redirect_stdout(io.StringIO()):
                bpy.ops.object.bake(
                    type=kind, margin=max(4, self.size[0] // 128), margin_type="EXTEND", use_clear=False
                )
        except (RuntimeError, TypeError) as error:  # The second is for a Blender that was built without Cycles.
            raise MemoryError if "memory" in str(error).lower() else BakeError from None


@contextmanager
def prepared_bake(
    faces: PaintedFaces, values: Sequence[ShaderValue], canvas: Canvas, *, is_normal: bool = False
) -> Iterator[Bake]:
    """Give a bake of these values of the material's inputs, until the end of the block. `is_normal` is for all."""
    surface = faces.surface
    with UndoLog() as undo_log:
        copy = MaterialCopy(undo_log, faces.material)
        for value in values:
            copy.add_shader(value, is_normal=is_normal)
        replaced: dict[Any, Any] = dict(faces.inputs.stand_ins)
        if canvas.uvs is None:
            ob, uvs = stand_ins.square(undo_log, canvas.uv_map), stand_ins.SQUARE
        else:
            ob = stand_ins.copy_of_mesh(undo_log, surface, values, is_normal=is_normal)
            uvs = np.where(faces.corners[:, None], canvas.uvs, -1)  # The others stay, for the normals' sake.
            # The stand-in is another object, and has no instances. So it gets as attributes what those have.
            for step in dict.fromkeys(step for value in values for step in value.all_steps):
                if OBJECT in step.dependencies and not step.parts:
                    at_corners = np.zeros((len(uvs), 3)) + surface.at_corners(step.source)
                    replaced[step.source] = add_attribute(ob.data, "kitbake", at_corners)
        target = add_attribute(ob.data, "kitbake", uvs)
        ob.data.uv_layers.active = ob.data.uv_layers[target]
        if canvas.uvs is None and canvas.uv_map is None:
            for leaf in (leaf for value in values for leaf in value.leaves if leaf.dependencies):
                copy.place_image(leaf.source, target)
        for image in (image for value in values for image in value.images):
            copy.use_painted_pixels(image.source)
        copy.replace_outputs(replaced)
        copy.remove_unused()
        ob.data.materials.append(copy.material)

        scene = temporary_scene(undo_log, surface.depsgraph.scene)
        evaluate(scene, surface.depsgraph.scene.frame_current)
        hashes = stand_ins.fingerprints(ob, scene, None if canvas.uvs is None else surface)
        yield Bake(values, canvas.size, is_normal, [f"{each} {canvas.size}" for each in hashes], copy, ob, scene)


def _put_back(image: Image, pixels: Floats) -> None:
    if not image.is_dirty:
        image.scale(pixels.shape[1], pixels.shape[0])
        image.pixels.foreach_set(pixels.ravel())


def _enable_cycles(undo_log: UndoLog) -> None:
    import addon_utils  # It can be found only once bpy has been imported.

    state: Any = addon_utils.check("cycles")
    is_listed, is_loaded = state
    if not is_loaded:
        undo_log.remember(bpy.context.preferences, "is_dirty")
        addon_utils.enable("cycles", default_set=True)  # It cannot register without an entry in the preferences.
        undo_log.on_restore(lambda: addon_utils.disable("cycles", default_set=not is_listed))
