"""Saves the open file, unsaved work included, where another Blender can export it."""

import shutil
from pathlib import Path

import bpy

from ...core.problem import KitbakeError, Problem
from ..blender.dependencies import animation_of, users_by_datablock
from ..blender.drivers import needs_scripts
from ..blender.temporary_data import evaluate, temporary_object, temporary_scene
from ..blender.text import name_of
from ..blender.undo_log import UndoLog
from . import preview


def save_copy(folder: Path) -> Path:
    """Save a copy in `folder` and return its path, or raise `KitbakeError`.

    The copy has the file's own name, after which Blender names the folder of its simulation caches.
    """
    original = Path(bpy.data.filepath or "untitled.blend")
    copy = folder / original.name
    caches = original.with_name(f"blendcache_{original.stem}")
    try:
        with preview.suspended(), UndoLog() as undo_log:
            undo_log.set(bpy.data, "use_autopack", False)  # It fails on a missing image.
            undo_log.remember(bpy.context.preferences, "is_dirty")
            undo_log.set(bpy.context.preferences.filepaths, "file_preview_type", "NONE")  # No thumbnail is left behind.
            for action in bpy.data.actions:
                if not action.users:  # Blender would leave it out.
                    undo_log.set(action, "use_fake_user", True)
            bpy.ops.wm.save_as_mainfile(
                filepath=str(copy), copy=True, relative_remap=True, compress=False, check_existing=False
            )
        # No path leads to these, so none is remapped. They are copied, so that the export cannot harm them.
        for cache in caches.glob("*.bphys") if bpy.data.filepath else ():
            (folder / caches.name).mkdir(exist_ok=True)
            shutil.copyfile(cache, folder / caches.name / cache.name)
    except (OSError, RuntimeError) as error:
        cause = f"A temporary copy of the file cannot be saved: {str(error).strip().rstrip('.')}."
        raise KitbakeError("no-copy", str(folder), cause, "Make room in the folder for temporary files.") from None
    return copy


def left_out() -> list[Problem]:
    """Return warnings of what the window shows and a copy cannot hold, which is unsaved paint."""
    cause = "Its changes are not saved, so the export has the image without them."
    remedy = "Save or pack the image."
    painted = (image for image in bpy.data.images if image.is_dirty and image.users)
    return [Problem("unsaved-image", name_of(image), cause, remedy) for image in painted]


def runs_scripts() -> bool:
    """Tell whether a driver needs scripts and the artist has allowed them. Only then may the copy run any."""
    animations = filter(None, map(animation_of, users_by_datablock()))
    drivers = (curve.driver for animation in animations for curve in animation.drivers if not curve.mute)
    if bpy.app.autoexec_fail or not any(map(needs_scripts, drivers)):
        return False
    with UndoLog() as undo_log:  # Blender does not tell, so see whether it runs one.
        scene = temporary_scene(undo_log)
        probe = temporary_object(undo_log)
        scene.collection.objects.link(probe)
        probe.driver_add("location", 0).driver.expression = "len(bpy.app.version)"
        return probe.evaluated_get(evaluate(scene, 1)).location.x > 0
