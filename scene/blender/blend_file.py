"""Opening a .blend file."""

import contextlib
from pathlib import Path
from typing import Any

import bpy

from ...core.problem import KitbakeError, Problem
from ...formats.blend_header import check_blend, saved_version


def open_blend(path: Path, *, run_scripts: bool = False) -> None:
    """Replace the open file. Its scripts and Python drivers run only when asked to."""
    check_blend(path)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), load_ui=False, use_scripts=run_scripts)
    except RuntimeError as error:
        version = saved_version(path)
        if version and version > bpy.app.version[:2]:
            cause = f"It was saved by Blender {_text(version)}, and Blender {_text(bpy.app.version)} cannot open it."
            raise KitbakeError("newer-blend", str(path), cause, _use(version)) from None
        # Blender's reason follows the last mention of the path, unless it does not know the format at all.
        said = " ".join(str(error).rpartition(path.name)[2].split()).lstrip("'\":, ").removeprefix("Error: ")
        cause = f"Blender cannot open it: {said.rstrip('. ') or 'the format is not known'}."
        raise KitbakeError("bad-blend", str(path), cause, "Try its backup (.blend1), or an earlier copy.") from None


def open_path() -> Path | None:
    """None for a file that was never saved."""
    return Path(bpy.data.filepath) if bpy.data.filepath else None


def is_open(path: Path) -> bool:
    return bool(bpy.data.filepath) and Path(bpy.data.filepath) == path.absolute()


def version_problems() -> tuple[Problem, ...]:
    """What the open file may have lost because another Blender saved it."""
    saved, running, file = tuple(bpy.data.version)[:2], bpy.app.version[:2], bpy.data.filepath
    if saved > running:
        cause = f"It was saved by Blender {_text(saved)}, and Blender {_text(running)} may miss some of it."
        return (Problem("newer-blend", file, cause, _use(saved)),)
    if saved < (2, 50) and running >= (5, 0):
        cause = f"It was saved by Blender {_text(saved)}, whose animation Blender {_text(running)} does not read."
        return (Problem("old-blend", file, cause, "Open and save it once in Blender 4.5."),)
    return ()


def _text(version: Any) -> str:
    return f"{version[0]}.{version[1]}"


def _use(version: Any) -> str:
    return f"Export with Blender {_text(version)} or later: name it with --blender, or install that bpy."


def files_used() -> tuple[str, ...]:
    """The libraries, images and caches that the open file reads."""
    with contextlib.suppress(UnicodeError):
        return tuple(sorted(set(bpy.utils.blend_paths(absolute=True))))
    return ()


def window_context() -> contextlib.AbstractContextManager[Any]:
    """Operators need a window, which a `blender -c` command lacks, as does a script that has opened a file."""
    windows = [window for manager in bpy.data.window_managers for window in manager.windows]
    if bpy.context.window is None and windows:
        return bpy.context.temp_override(window=windows[0])
    return contextlib.nullcontext()
