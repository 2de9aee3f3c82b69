"""Starting Panda3D, with a window or without."""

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
_OFFSCREEN = "load-display p3headlessgl\naux-display pandagl"


def open_display(size: tuple[int, int], *, window: bool) -> Any:
    """Panda3D's `ShowBase`. A process has one at a time: call its `destroy` before opening another."""
    loadPrcFileData("", f"{_COMMON}win-size {size[0]} {size[1]}\n{_WINDOW if window else _OFFSCREEN}")
    base = ShowBase(windowType="none")
    base.windowType = "onscreen" if window else "offscreen"
    opened = base.openDefaultWindow(requireWindow=False, startDirect=False) if _has_pipe(base) else False
    if not opened or not base.win.getGsg().getSupportsGlsl():
        base.destroy()
        if window:
            cause, remedy = (
                "No window with OpenGL 2.1 could be opened.",
                "Run it on a desktop, or add --record FILE.png.",
            )
        else:
            cause = "OpenGL 2.1 could not be started."
            remedy = "Install a driver. On Debian and Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri"
        raise KitbakeError("no-display", "the player", cause, remedy)
    base.disableMouse()
    return base


def _has_pipe(base: Any) -> bool:
    try:
        base.makeDefaultPipe(printPipeTypes=False)
    except Exception:  # Panda3D raises nothing more exact.
        return False
    return True
