"""Which properties takes key, and what each holds in a take that does not key it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import ID, Action, Key

from ..assets import Asset, Binding, Take
from ..blender import versions
from ..blender.dependencies import animation_of
from ..blender.text import text_of
from ..blender.undo_log import put, value_of
from .fcurves import Curves, read_curves

Channel = tuple[str, int]  # A data path and an index.

_QUOTED = r'\["((?:[^"\\]|\\.)*)"\]'
_BONE_PATH = re.compile(rf"pose\.bones{_QUOTED}(.*)", re.DOTALL)
_SHAPE_KEY_PATH = re.compile(rf"key_blocks{_QUOTED}\.value")
_LAST_STEP = re.compile(rf"(?:(.*)\.)?(\w+)|(.*){_QUOTED}", re.DOTALL)
_REST = {
    ".location": (0.0, 0.0, 0.0),
    ".rotation_euler": (0.0, 0.0, 0.0),
    ".rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    ".rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    ".scale": (1.0, 1.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Property:
    """An RNA property or a custom one, whole."""

    owner: Any
    name: str
    is_custom: bool

    def get(self) -> Any:
        value = self.owner[self.name] if self.is_custom else value_of(self.owner, self.name)
        return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str | set) else value

    def put(self, value: Any) -> None:
        if self.get() == value:
            return
        if self.is_custom:
            self.owner[self.name] = value
            self.owner.id_data.update_tag()
        elif not self.owner.is_property_readonly(self.name) or self.owner.id_data.library:
            put(self.owner, self.name, value)


def resolve(datablock: ID, path: str) -> Property | None:
    match = _LAST_STEP.fullmatch(path)
    if match is None:
        return None
    try:
        datablock.path_resolve(path)
        owner_path = match[1] or match[3]
        owner = datablock.path_resolve(owner_path) if owner_path else datablock
    except ValueError:
        return None
    if match[2]:
        return Property(owner, match[2], False)
    return Property(owner, bpy.utils.unescape_identifier(match[4]), True)


def bone_of(path: str) -> str | None:
    match = _BONE_PATH.fullmatch(path)
    return bpy.utils.unescape_identifier(match[1]) if match else None


def rest_value(datablock: ID, path: str) -> tuple[float, ...] | None:
    """For bone channels and shape keys; all else has no rest value."""
    if isinstance(datablock, Key):
        return (0.0,) if _SHAPE_KEY_PATH.fullmatch(path) else None
    match = _BONE_PATH.fullmatch(path)
    return _REST.get(match[2]) if match else None


def strips_of(binding: Binding) -> Iterator[Any]:
    """The action strips of the binding's NLA tracks, those inside meta strips too."""
    animation = animation_of(binding.datablock)
    strips = [strip for number in binding.nla_tracks for strip in animation.nla_tracks[number].strips]
    for strip in strips:
        if not strip.mute:
            strips += strip.strips
            if strip.action:
                yield strip


def actions_of(binding: Binding) -> list[tuple[Action, str | None]]:
    direct = [(binding.action, binding.action_slot)] if binding.action else []
    return direct + [(strip.action, versions.assigned_slot(strip)) for strip in strips_of(binding)]


def live_paths(datablock: ID) -> set[str]:
    """What the datablock's own action, NLA and drivers animate, as it is set up now."""
    animation = animation_of(datablock)
    if animation is None:
        return set()
    everything = Binding(datablock, animation.action, versions.assigned_slot(animation), _all_tracks(animation))
    curves = [curve for action, slot in actions_of(everything) for curve in versions.fcurves(action, slot)]
    return {text_of(curve, "data_path") for curve in curves} | driven_paths(datablock)


def driven_paths(datablock: ID) -> set[str]:
    animation = animation_of(datablock)
    return {text_of(curve, "data_path") for curve in animation.drivers if not curve.mute} if animation else set()


def _all_tracks(animation: Any) -> tuple[int, ...]:
    return tuple(range(len(animation.nla_tracks)))


class KeyedChannels:
    """What the takes of one asset key."""

    _KEPT_KEYS = 1_500_000  # Some 40 MB. Past it, actions are read again when needed.

    def __init__(self, asset: Asset) -> None:
        self.asset_name = asset.name
        self._curves: dict[tuple[Action, str | None], Curves] = {}
        self._room = self._KEPT_KEYS
        shared: dict[frozenset[Channel], frozenset[Channel]] = {}
        self.by_take: dict[str, dict[ID, frozenset[Channel]]] = {}
        self.by_datablock: dict[ID, set[Channel]] = {}
        for take in asset.takes:
            self.by_take[take.name] = {}
            for binding in take.bindings:
                channels = frozenset(c for pair in actions_of(binding) for c in self.curves(*pair).channels)
                self.by_take[take.name][binding.datablock] = shared.setdefault(channels, channels)
                self.by_datablock.setdefault(binding.datablock, set()).update(channels)
        self._paths: dict[ID, set[str]] = {}

    def curves(self, action: Action, action_slot: str | None) -> Curves:
        curves = self._curves.get((action, action_slot))
        if curves is None:
            curves = read_curves(action, action_slot)
            self._room -= sum(len(curve.keyframe_points) + 8 for curve in curves.fcurves)
            if self._room > 0:
                self._curves[action, action_slot] = curves
        return curves

    def paths(self, datablock: ID | None) -> set[str]:
        """All that may change on a datablock in some take: by its keys, by drivers, or by animation of no take."""
        if datablock is None:
            return set()
        if datablock not in self._paths:
            channels = self.by_datablock.get(datablock)
            keyed = live_paths(datablock) if channels is None else {path for path, _ in channels}
            self._paths[datablock] = keyed | driven_paths(datablock)
        return self._paths[datablock]

    def paths_in(self, take: Take, datablock: ID) -> set[str]:
        return {path for path, _ in self.by_take[take.name].get(datablock, ())}

    def sent_to_rest(self) -> dict[ID, set[Channel]]:
        resting = {}
        for datablock, channels in self.by_datablock.items():
            paths = {path for path in {path for path, _ in channels} if rest_value(datablock, path) is not None}
            resting[datablock] = {channel for channel in channels if channel[0] in paths}
        return resting

    def starting_values(self) -> list[tuple[Property, Any]]:
        """The value of each keyed property before a take plays. Call it before the scene is changed."""
        values = []
        for datablock, channels in self.by_datablock.items():
            for path in sorted({path for path, _ in channels}):
                found, rest = resolve(datablock, path), rest_value(datablock, path)
                if found is None:
                    continue
                value = found.get()
                if rest is not None and isinstance(value, tuple):
                    value = tuple(rest[i] if (path, i) in channels else saved for i, saved in enumerate(value))
                elif rest is not None:
                    value = rest[0]
                values.append((found, value))
        return values
