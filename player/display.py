"""This starts Panda3D, with a window or without."""

import os
import sys
from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import loadPrcFileData

from ..core.problem import KitbakeError

_COMMON = """
audio-library-name null
notify-level fatal
default-directnotify-level error
print-pipe-types false
model-cache-dir
textures-power-2 none
window-title Kitbake
"""
_WINDOW = "load-display pandagl\nframebuffer-multisample true\nmultisamples 4"
_OFFSCREEN = "load-display p3headlessgl"
_HIDDEN_WINDOW = "aux-display pandagl"  # Where there is no EGL.


def open_display(size: tuple[int, int], *, window: bool) -> Any:
    """Return Panda3D's `ShowBase` for a picture of `size` pixels. Raise KitbakeError if OpenGL cannot start.

    A process has one at a time: call its `destroy` before opening another.
    """
    # Without DISPLAY, Panda3D would try the machine's first screen, which may be someone else's.
    has_desktop = sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))
    if window and not has_desktop:
        raise _refusal(window)
    displays = [_WINDOW if window else _OFFSCREEN]
    if has_desktop and not window:
        displays.append(_HIDDEN_WINDOW)
    loadPrcFileData("", "\n".join([_COMMON, f"win-size {size[0]} {size[1]}", *displays]))
    base = ShowBase(windowType="none")
    base.windowType = "onscreen" if window else "offscreen"
    opened = _has_pipe(base) and base.openDefaultWindow(requireWindow=False, startDirect=False)
    if not opened or not base.win.getGsg().getSupportsGlsl():
        base.destroy()
        raise _refusal(window)
    base.disableMouse()
    return base


def _refusal(window: bool) -> KitbakeError:
    if window:
        cause, remedy = "No window with OpenGL 2.1 could be opened.", "Run it on a desktop, or add --record FILE.png."
    else:
        cause = "OpenGL 2.1 could not be started."
        remedy = "Install a driver. On Debian and Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri"
    return KitbakeError("no-display", "the player", cause, remedy)


def _has_pipe(base: Any) -> bool:
    try:
        base.makeDefaultPipe(printPipeTypes=False)
    except Exception:  # Panda3D raises nothing more exact.
        return False
    return True
