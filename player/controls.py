"""This lists the buttons and sliders that a preview offers, and their keys."""

import math
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from .preview import Preview

_TURN = math.radians(15)


@dataclass(frozen=True)
class Heading:
    """A heading names the rows below it in a panel."""

    text: str


@dataclass(frozen=True)
class Button:
    """A button calls `press` on a click or on its key, and is `lit` while what it stands for is on."""

    text: str
    key: str  # Panda3D's name for it, or empty.
    lit: bool
    press: Callable[[], object] = field(compare=False)


@dataclass(frozen=True)
class Slider:
    """A slider shows a share from 0 to 1, and calls `slide` with a new one. Its `marks` are shares too."""

    text: str
    share: float  # From 0 to 1.
    slide: Callable[[float], object] = field(compare=False)
    marks: tuple[float, ...] = ()


Row = Heading | Button | Slider


def action_keys(actions: Iterable[str]) -> dict[str, str]:
    """Give each action a key: its first letter if that is free, else another of its own, else any, else ""."""
    keys = dict.fromkeys(actions, "")
    free = list(string.ascii_lowercase)
    for letters_of in (lambda name: name[:1].lower(), str.lower, lambda name: string.ascii_lowercase):
        for action in (action for action in keys if not keys[action]):
            keys[action] = next((letter for letter in letters_of(action) if letter in free), "")
            free = [letter for letter in free if letter != keys[action]]
    return keys


def left_rows(preview: Preview) -> list[Row]:
    """Return the rows of the left panel, which choose the graph or a clip."""
    rows: list[Row] = [Heading("Play   (up, down)")]
    if preview.graph:
        rows.append(Button("The graph", "tab", preview.clip is None, partial(preview.choose, None)))
    return rows + [
        Button(clip, "", clip == preview.clip, partial(preview.choose, clip)) for clip in preview.actor.clips
    ]


def right_rows(preview: Preview) -> list[Row]:
    """Return the rows of the right panel: actions, parameters, equipment and what to show."""
    graph, actor = preview.graph, preview.actor
    rows: list[Row] = []
    if graph and graph.actions:
        rows.append(Heading("Actions"))
        rows += [
            Button(name, key, False, partial(preview.trigger, name)) for name, key in action_keys(graph.actions).items()
        ]
    if graph and graph.parameters:
        rows.append(Heading("Parameters"))
        for name, parameter in graph.parameters.items():
            value = preview.parameters[name]
            scale = _Scale(parameter.minimum, parameter.maximum, notches=100)
            rows.append(scale.slider(f"{name}   {value:g}", value, partial(preview.set_parameter, name)))
    if actor.items:
        rows.append(Heading("Equipment"))
        for number, item in enumerate(actor.items, 1):
            key = str(number % 10) if number <= 10 else ""
            rows.append(Button(item, key, item in actor.equipped, partial(preview.toggle_item, item)))
    return [
        *rows,
        Heading("Show"),
        Button("Skeleton", "f2", preview.show_skeleton, preview.toggle_skeleton),
        Button("Slots", "f3", preview.show_slots, preview.toggle_slots),
        Button("Slope and steps", "f4", preview.slope, preview.toggle_slope),
        Button("Pause", "space", preview.paused, preview.toggle_pause),
    ]


def timeline(preview: Preview) -> Slider | None:
    """Return the slider that scrubs the chosen clip, marked with its events, or None if no clip is chosen."""
    if preview.clip is None:
        return None
    entry = preview.actor.clips[preview.clip]
    first, last = entry.frames
    marks = tuple(event.time / entry.duration for event in entry.events if 0 <= event.time <= entry.duration > 0)
    text = f"Frame {preview.frame:.0f}   ({first:g} to {last:g})"
    scale = _Scale(first, last, notches=max(round(last - first), 1))
    return scale.slider(text, preview.frame, preview.scrub, marks)


def key_commands(preview: Preview) -> dict[str, Callable[[], object]]:
    """Return the commands by Panda3D's names for keys: those of the buttons, and those that have no button."""
    buttons = (row for row in left_rows(preview) + right_rows(preview) if isinstance(row, Button))
    return {button.key: button.press for button in buttons} | {
        "arrow_up": partial(preview.choose_next, -1),
        "arrow_down": partial(preview.choose_next, 1),
        "arrow_left": partial(preview.step, -1),
        "arrow_right": partial(preview.step, 1),
        "shift-arrow_left": partial(preview.walker.turn, _TURN),
        "shift-arrow_right": partial(preview.walker.turn, -_TURN),
    }


@dataclass(frozen=True)
class _Scale:
    """A scale maps a slider's shares to values from `low` to `high`, in so many even steps."""

    low: float
    high: float
    notches: int

    def slider(
        self, text: str, value: float, change: Callable[[float], object], marks: tuple[float, ...] = ()
    ) -> Slider:
        span = self.high - self.low

        def slide(share: float) -> None:
            change(self.low + span * round(_clamped(share) * self.notches) / self.notches)

        return Slider(text, _clamped((value - self.low) / span) if span > 0 else 0.0, slide, marks)


def _clamped(share: float) -> float:
    return min(max(share, 0.0), 1.0)
