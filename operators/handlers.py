"""These handlers run when a file is opened or saved, and on undo."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ..scene.blender import blend_file
from ..scene.edit import preview
from . import state

_RETRY = 0.3  # Seconds.
_while_saving = ExitStack()


def stop() -> None:
    """End the running export and the timers, and forget what the panel shows."""
    state.reset()
    if bpy.app.timers.is_registered(_export_when_free):
        bpy.app.timers.unregister(_export_when_free)


def _before_load(*_: Any) -> None:
    stop()


def _after_undo(*_: Any) -> None:
    state.now.is_stale = True


def _before_save(*_: Any) -> None:
    _while_saving.enter_context(preview.suspended())


def _after_failed_save(*_: Any) -> None:
    _while_saving.close()


def _after_save(path: str, *_: Any) -> None:
    _while_saving.close()
    if not (path and path == bpy.data.filepath and any(map(_exports_on_save, bpy.data.scenes))):
        return  # Nor for a copy, such as the one that an export makes.
    if bpy.app.background:
        _export("EXEC_DEFAULT")
    elif not bpy.app.timers.is_registered(_export_when_free):
        bpy.app.timers.register(_export_when_free)


def _exports_on_save(scene: Any) -> bool:
    return not scene.library and scene.is_property_set("kitbake") and scene.kitbake.export_on_save


def _export_when_free() -> float | None:
    """Export as a timer, which asks to be called again while another export runs."""
    if state.now.job:
        return _RETRY
    _export("INVOKE_DEFAULT")
    return None


def _export(how: str) -> None:
    """Export the first scene that is set to export on save. `how` is the operator's execution context."""
    scene = next(filter(_exports_on_save, (bpy.context.scene, *bpy.data.scenes)), None)
    if scene is None:
        return
    with blend_file.window_context(), bpy.context.temp_override(scene=scene):
        try:
            bpy.ops.kitbake.export(how)
        except RuntimeError as error:  # The save has worked, so it must not look as if it had failed.
            state.now.results.summary = str(error).strip()
            state.redraw()


_lists = bpy.app.handlers
HANDLERS: Any = (
    (_lists.load_pre, persistent(_before_load)),
    (_lists.undo_post, persistent(_after_undo)),
    (_lists.redo_post, persistent(_after_undo)),
    (_lists.save_pre, persistent(_before_save)),
    (_lists.save_post, persistent(_after_save)),
    (_lists.save_post_fail, persistent(_after_failed_save)),
)
