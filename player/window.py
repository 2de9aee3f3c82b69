"""This runs the player's window: keys and mouse go in, and a picture comes out."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from panda3d import core as p3d

from ..core.problem import printable
from .controls import Button, Slider, key_commands
from .display import open_display
from .hud import Hud
from .layout import PANEL, Box, Text, WindowLayout, labels
from .preview import Preview
from .view import View

_FRAME_SECONDS = 1 / 60
_RESTING_SECONDS = 0.1  # For a frame, while it is paused and left alone.
_LONGEST_STEP = 0.1  # A slow reload is no reason for the actor to leap.
_POLL_SECONDS = 0.25
_DEGREES_A_PIXEL = 0.4


def show_window(preview: Preview, size: tuple[int, int], angle: float) -> None:
    """Show a preview in a window of `size` pixels until it is closed, from `angle` degrees round its front.

    Raise KitbakeError if no window can be opened.
    """
    base = open_display(size, window=True)
    try:
        _Window(base, preview, angle).run()
    finally:
        base.destroy()


class _Window:
    def __init__(self, base: Any, preview: Preview, angle: float) -> None:
        self._base = base
        self._preview = preview
        self._view = View(base, preview, angle)
        self._hud = Hud(base)
        self._layout = WindowLayout()
        self._boxes: list[Box] = []
        self._open = True
        self._title = ""
        self._pointer = (0, 0)
        self._touched = time.monotonic()  # When a key or button was last pressed.
        self._drag: Callable[[int, int], object] | None = None
        base.userExit = self._close
        keys = base.buttonThrowers[0].node()
        keys.set_button_down_event("button")
        keys.set_button_up_event("release")
        keys.set_button_repeat_event("repeat")
        keys.set_modifier_buttons(_only_shift())
        base.accept("button", self._press)
        base.accept("release", self._release)
        base.accept("repeat", lambda key: self._press(key) if "arrow" in key else None)

    def run(self) -> None:
        preview = self._preview
        last = polled = time.monotonic()
        while self._open:
            now = time.monotonic()
            dt = min(now - last, _LONGEST_STEP)
            last = now
            if now - polled > _POLL_SECONDS:
                polled = now
                preview.reload_if_changed()
            self._follow_pointer()
            preview.attempt(partial(preview.advance, dt))
            preview.attempt(partial(self._view.show, dt))
            self._show_text()
            self._base.taskMgr.step()
            resting = preview.paused and not self._drag and now - self._touched > _POLL_SECONDS
            frame_seconds = _RESTING_SECONDS if resting else _FRAME_SECONDS
            time.sleep(max(frame_seconds - (time.monotonic() - now), 0))

    def _close(self) -> None:
        self._open = False

    def _show_text(self) -> None:
        preview, size = self._preview, self._base.win.get_size()
        self._boxes = self._layout.boxes(preview, *size)
        self._hud.show([*labels(self._view.slot_labels(), *size), *self._boxes])
        paused = ""
        if preview.paused:
            paused = " (paused)" if preview.clip is None else f" (frame {preview.frame:g})"
        title = printable(f"{preview.actor.name}: {preview.caption}{paused} - Kitbake")
        if title != self._title:
            self._title = title
            self._base.win.request_properties(p3d.WindowProperties(title=title))

    def _follow_pointer(self) -> None:
        pointer = self._base.win.get_pointer(0)
        x, y = self._pointer
        self._pointer = (round(pointer.x), round(pointer.y))
        if self._drag and (x, y) != self._pointer:
            self._drag(self._pointer[0] - x, self._pointer[1] - y)

    def _press(self, key: str) -> None:
        self._touched = time.monotonic()
        self._follow_pointer()
        orbit, layout = self._view.orbit, self._layout
        under = next((box for box in self._boxes if box.holds(*self._pointer) and _is_solid(box)), None)
        if key == "mouse1":
            self._click(under)
        elif key in ("mouse2", "mouse3", "shift-mouse1"):
            step = 2.6 / self._base.win.get_y_size()
            self._drag = lambda x, y: orbit.pan(-x * step, y * step)
        elif key in ("wheel_up", "wheel_down"):
            notches = 1 if key == "wheel_up" else -1
            if under and under.width == PANEL:
                layout.scroll(under, -3 * notches)
            else:
                orbit.approach(notches)
        elif key == "f1":
            layout.shows_panels = not layout.shows_panels
        else:
            commands = key_commands(self._preview) | {"escape": self._close, "home": orbit.reset}
            # Some keyboards need Shift for digits.
            if command := commands.get(key) or commands.get(key.removeprefix("shift-")):
                self._preview.attempt(command)

    def _click(self, box: Box | None) -> None:
        if box is None:
            self._drag = lambda x, y: self._view.orbit.turn(-x * _DEGREES_A_PIXEL, y * _DEGREES_A_PIXEL)
        elif isinstance(box.content, Button):
            self._preview.attempt(box.content.press)
        elif isinstance(slider := box.content, Slider):
            self._drag = lambda x, y: self._preview.attempt(
                partial(slider.slide, (self._pointer[0] - box.x) / box.width)
            )
            self._drag(0, 0)

    def _release(self, key: str) -> None:
        if "mouse" in key:
            self._follow_pointer()
            self._drag = None


def _is_solid(box: Box) -> bool:
    """Tell whether a box takes the mouse, which loose text leaves to the camera."""
    return not isinstance(box.content, Text) or box.width == PANEL


def _only_shift() -> Any:
    buttons = p3d.ModifierButtons()
    buttons.add_button(p3d.KeyboardButton.shift())
    return buttons
