"""Opening a .blend file, and facts about the one that is open."""

import contextlib
from pathlib import Path
from typing import Any

import bpy

from ...core.problem import KitbakeError, Problem
from ...formats.blend_header import check_blend, saved_version
from .external_files import file_at, require_access


def open_blend(path: Path, *, run_scripts: bool = False) -> None:
    """Replace the open file, or raise `KitbakeError`. Its scripts and Python drivers run only when asked to."""
    check_blend(path)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), load_ui=False, use_scripts=run_scripts)
    except RuntimeError as error:
        version = saved_version(path)
        if version and version > bpy.app.version[:2]:
            running = _dotted(bpy.app.version)
            cause = f"It was saved by Blender {_dotted(version)}, and Blender {running} cannot open it."
            raise KitbakeError("newer-blend", str(path), cause, _newer_blender_remedy(version)) from None
        # Blender's reason follows the last mention of the path, unless it does not know the format at all.
        said = " ".join(str(error).rpartition(path.name)[2].split()).lstrip("'\":, ").removeprefix("Error: ")
        cause = f"Blender cannot open it: {said.rstrip('. ') or 'the format is not known'}."
        raise KitbakeError("bad-blend", str(path), cause, "Try its backup (.blend1), or an earlier copy.") from None
    for library in bpy.data.libraries:
        if library.is_missing:  # So Blender also calls one that it may not read.
            require_access(file_at(library.filepath, library))


def open_path() -> Path | None:
    """Return the open file's path, or None for a file that was never saved."""
    return Path(bpy.data.filepath) if bpy.data.filepath else None


def is_open(path: Path) -> bool:
    """Tell whether this path is that of the open file, without following links."""
    return bool(bpy.data.filepath) and Path(bpy.data.filepath) == path.absolute()


def version_problems() -> tuple[Problem, ...]:
    """Return a warning if the open file may have lost something because another Blender saved it."""
    file = bpy.data.filepath
    saved, running = tuple(bpy.data.version)[:2], bpy.app.version[:2]
    if saved > running:
        cause = f"It was saved by Blender {_dotted(saved)}, and Blender {_dotted(running)} may miss some of it."
        return (Problem("newer-blend", file, cause, _newer_blender_remedy(saved)),)
    if saved < (2, 50) and running >= (5, 0):
        cause = f"It was saved by Blender {_dotted(saved)}, whose animation Blender {_dotted(running)} does not read."
        return (Problem("old-blend", file, cause, "Open and save it once in Blender 4.5."),)
    return ()


def _dotted(version: Any) -> str:
    return f"{version[0]}.{version[1]}"


def _newer_blender_remedy(version: Any) -> str:
    return f"Export with Blender {_dotted(version)} or later: name it with --blender, or install that bpy."


def files_used() -> tuple[str, ...]:
    """Return the absolute paths of the libraries, images and caches that the open file reads.

    The result is empty if one of them is not UTF-8.
    """
    with contextlib.suppress(UnicodeError):
        return tuple(sorted(set(bpy.utils.blend_paths(absolute=True))))
    return ()


def window_context() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which there is a window, if the file has one.

    Operators need a window, which a `blender -c` command lacks, as does a script that has opened a file.
    """
    windows = [window for manager in bpy.data.window_managers for window in manager.windows]
    if bpy.context.window is None and windows:
        return bpy.context.temp_override(window=windows[0])
    return contextlib.nullcontext()
