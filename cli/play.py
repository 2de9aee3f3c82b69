"""Show an exported actor in a window, or record it as a PNG or a GIF."""

import argparse
import importlib.util
import math
import re
from typing import TYPE_CHECKING

from ..core.problem import KitbakeError, counted, printable
from .options import path

if TYPE_CHECKING:
    from ..player.preview import Preview

_LONGEST = 600.0  # Seconds.
_SIDES = range(64, 4097)  # Pixels.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the actor, what to show of it, and the options for recording."""
    add = parser.add_argument
    add("actor", type=path, metavar="DIR", help="An actor's folder, or a .glb or .gltf file")
    add("--graph", type=path, metavar="GRAPH.xml", help="Play this animation graph")
    add("--clip", metavar="NAME", help="Start with this clip")
    add("--equip", action="append", metavar="ITEM", help="Wear only the items named; may be repeated")
    add("--bare", action="store_true", help="Wear no items")
    add("--set", action="append", default=[], type=_setting, metavar="NAME=VALUE", help="Set a parameter of the graph")
    add("--skeleton", action="store_true", help="Show the skeleton")
    add("--slots", action="store_true", help="Show the slots")
    add("--slope", action="store_true", help="Walk over slopes and steps, with foot placement")
    add("--angle", type=_number, default=-40.0, metavar="DEGREES", help="The camera's, from the front (default: -40)")
    add("--size", type=_size, metavar="WxH", help="In pixels (default: 1100x700, and 480x480 for a recording)")
    add = parser.add_argument_group("recording").add_argument
    add("--record", type=path, metavar="FILE", help="Write this .png or .gif, and open no window")
    add("--at", type=_seconds, metavar="SECONDS", help="The moment of the PNG, or the GIF's first (default: 0)")
    add("--seconds", type=_seconds, metavar="SECONDS", help="The GIF's length (default: the clip's, or 3 for a graph)")
    add("--trigger", action="append", type=_trigger, metavar="ACTION@SECONDS", help="Trigger an action of the graph")


def run(arguments: argparse.Namespace) -> int:
    """Show the window until it is closed, or write the recording, and return 0."""
    _check(arguments)
    preview = _preview(arguments)
    if arguments.record is None:
        from ..player.window import show_window

        show_window(preview, arguments.size or (1100, 700), arguments.angle)
        return 0
    from ..player.record import record

    size = arguments.size or (480, 480)
    start = arguments.at or 0.0
    triggers = arguments.trigger or []
    frames = record(preview, arguments.record, size, arguments.angle, start, arguments.seconds, triggers)
    print(printable(f"Wrote {arguments.record} ({counted(frames, 'frame')})"))
    return 0


def _check(arguments: argparse.Namespace) -> None:
    """Raise KitbakeError for options that do not go together, or if the player's packages are missing."""
    kind = arguments.record.suffix.lower() if arguments.record else None
    if kind not in (None, ".png", ".gif"):
        raise KitbakeError("bad-option", "--record", f"It is '{arguments.record}'.", "Name a .png or a .gif file.")
    needs = {
        "at": ("--record FILE", kind),
        "seconds": ("--record FILE.gif", kind == ".gif"),
        "trigger": ("--record FILE and --graph GRAPH.xml", kind and arguments.graph),
        "set": ("--graph GRAPH.xml", arguments.graph),
    }
    for option, (other, given) in needs.items():
        if getattr(arguments, option) not in (None, []) and not given:
            raise KitbakeError("bad-option", f"--{option}", "It has no effect here.", f"Use it with {other}.")
    if arguments.bare and arguments.equip:
        raise KitbakeError("bad-option", "--bare", "It contradicts --equip.", "Leave one of them out.")
    if not all(map(importlib.util.find_spec, ("panda3d", "PIL"))):
        from ..exporter.jobs.blender_process import install_remedy

        raise KitbakeError("no-player", "the player", "It needs Panda3D and Pillow.", install_remedy("panda3d pillow"))


def _preview(arguments: argparse.Namespace) -> "Preview":
    from ..player.preview import Preview
    from ..runtime.arguments import unknown

    preview = Preview(arguments.actor, arguments.graph)
    actions = preview.graph.actions if preview.graph else ()
    for _, action in arguments.trigger or []:
        if action not in actions:
            raise unknown("action", action, actions)
    for name, value in arguments.set:
        preview.set_parameter(name, value)
    if arguments.bare or arguments.equip:
        preview.wear(arguments.equip or ())
    preview.choose(arguments.clip)
    preview.show_skeleton |= arguments.skeleton
    preview.show_slots = arguments.slots
    if arguments.slope:
        preview.toggle_slope()
    return preview


def _number(text: str) -> float:
    try:
        if math.isfinite(float(text)):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no number")


def _seconds(text: str) -> float:
    if not 0 <= _number(text) <= _LONGEST:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to {_LONGEST:g} seconds")
    return _number(text)


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not like speed=2.5")
    return name.strip(), _number(value)


def _trigger(text: str) -> tuple[float, str]:
    action, _, time = text.rpartition("@")
    return (_seconds(time), action) if action else (0.0, text)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4}) *x *(\d{1,4})", text.strip(), re.IGNORECASE)
    if not match or not all(int(side) in _SIDES for side in match.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 640x480, with sides of {_SIDES[0]} to {_SIDES[-1]}")
    return int(match[1]), int(match[2])
