"""The buttons and sliders that a preview offers, and their keys."""

import math
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from .preview import Preview

_TURN = math.radians(15)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Button:
    text: str
    key: str  # Panda3D's name for it, or empty.
    lit: bool
    press: Callable[[], object] = field(compare=False)


@dataclass(frozen=True)
class Slider:
    text: str
    share: float  # From 0 to 1.
    slide: Callable[[float], object] = field(compare=False)
    marks: tuple[float, ...] = ()


Row = Heading | Button | Slider


def action_keys(actions: Iterable[str]) -> dict[str, str]:
    """Each action's first letter if that is free, else another of its own, else any."""
    keys = dict.fromkeys(actions, "")
    free = list(string.ascii_lowercase)
    for letters_of in (lambda name: name[:1].lower(), str.lower, lambda name: string.ascii_lowercase):
        for action in (action for action in keys if not keys[action]):
            keys[action] = next((letter for letter in letters_of(action) if letter in free), "")
            free = [letter for letter in free if letter != keys[action]]
    return keys


def left_rows(preview: Preview) -> list[Row]:
    rows: list[Row] = [Heading("Play   (up, down)")]
    if preview.graph:
        rows.append(Button("The graph", "tab", preview.clip is None, partial(preview.choose, None)))
    return rows + [
        Button(clip, "", clip == preview.clip, partial(preview.choose, clip)) for clip in preview.actor.clips
    ]


def right_rows(preview: Preview) -> list[Row]:
    graph, actor, rows = preview.graph, preview.actor, list[Row]()
    if graph and graph.actions:
        rows.append(Heading("Actions"))
        rows += [
            Button(name, key, False, partial(preview.trigger, name)) for name, key in action_keys(graph.actions).items()
        ]
    if graph and graph.parameters:
        rows.append(Heading("Parameters"))
        for name, parameter in graph.parameters.items():
            value, change = preview.parameters[name], partial(preview.set_parameter, name)
            rows.append(_slider(f"{name}   {value:g}", value, parameter.minimum, parameter.maximum, 100, change))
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
    if preview.clip is None:
        return None
    entry = preview.actor.clips[preview.clip]
    first, last = entry.frames
    marks = tuple(event.time / entry.duration for event in entry.events if 0 <= event.time <= entry.duration > 0)
    text = f"Frame {preview.frame:.0f}   ({first:g} to {last:g})"
    return _slider(text, preview.frame, first, last, max(round(last - first), 1), preview.scrub, marks)


def key_commands(preview: Preview) -> dict[str, Callable[[], object]]:
    """Those of the buttons, and those that have no button."""
    buttons = (row for row in left_rows(preview) + right_rows(preview) if isinstance(row, Button))
    return {button.key: button.press for button in buttons} | {
        "arrow_up": partial(preview.choose_next, -1),
        "arrow_down": partial(preview.choose_next, 1),
        "arrow_left": partial(preview.step, -1),
        "arrow_right": partial(preview.step, 1),
        "shift-arrow_left": partial(preview.walker.turn, _TURN),
        "shift-arrow_right": partial(preview.walker.turn, -_TURN),
    }


def _slider(
    text: str,
    value: float,
    low: float,
    high: float,
    notches: int,
    change: Callable[[float], object],
    marks: tuple[float, ...] = (),
) -> Slider:
    def slide(share: float) -> None:
        change(low + (high - low) * round(min(max(share, 0.0), 1.0) * notches) / notches)

    return Slider(text, min(max((value - low) / (high - low), 0.0), 1.0) if high > low else 0.0, slide, marks)
