"""Which properties takes key, and what each holds in a take that does not key it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bpy.types import ID, Action, Key

from ..assets import Asset, Binding, Take
from ..blender import versions
from ..blender.data_paths import after_bone, after_shape_key, last_step, resolves
from ..blender.dependencies import animation_of
from ..blender.text import text_of
from ..blender.undo_log import put, value_of
from .fcurves import Curves, read_curves

ChannelId = tuple[str, int]  # A data path and an index.

_REST = {
    ".location": (0.0, 0.0, 0.0),
    ".rotation_euler": (0.0, 0.0, 0.0),
    ".rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    ".rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    ".scale": (1.0, 1.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Property:
    """This is an RNA property or a custom one, with all of its components."""

    datablock: ID
    owner: Any  # The datablock, or a struct or a group of custom properties inside it.
    name: str
    is_custom: bool

    def get(self) -> Any:
        """Return a copy of the value, as a tuple where it is an array."""
        value = self.owner[self.name] if self.is_custom else value_of(self.owner, self.name)
        return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str | set) else value

    def put(self, value: Any) -> None:
        """Set the value, unless it is equal already or the property is read-only in local data."""
        if self.get() == value:
            return
        if self.is_custom:
            self.owner[self.name] = value
            self.datablock.update_tag()
        elif not self.owner.is_property_readonly(self.name) or self.datablock.library:
            put(self.owner, self.name, value)


def resolve(datablock: ID, path: str) -> Property | None:
    """Return the whole property that a data path names, or None if it names none that keys can change."""
    step = last_step(path)
    if step is None or step.is_indexed or not resolves(datablock, path):
        return None
    owner: Any = datablock.path_resolve(step.owner_path) if step.owner_path else datablock
    if step.is_custom:
        value = owner[step.name]
        is_number = isinstance(value, int | float) or hasattr(value, "typecode")  # An array of numbers has that.
    else:
        described = owner.bl_rna.properties.get(step.name) if hasattr(owner, "bl_rna") else None
        is_number = described is not None and described.type in ("BOOLEAN", "INT", "FLOAT", "ENUM")
    return Property(datablock, owner, step.name, step.is_custom) if is_number else None


def rest_value(datablock: ID, path: str) -> tuple[float, ...] | None:
    """Return the rest value of a bone channel or a shape key. All else has none, and gives None."""
    if isinstance(datablock, Key):
        return (0.0,) if after_shape_key(path) == ".value" else None
    return _REST.get(after_bone(path))


def strips_of(binding: Binding) -> Iterator[Any]:
    """Yield the unmuted action strips of the binding's NLA tracks, those inside meta strips too."""
    animation = animation_of(binding.datablock)
    strips = [strip for number in binding.nla_tracks for strip in animation.nla_tracks[number].strips]
    for strip in strips:
        if not strip.mute:
            strips += strip.strips
            if strip.action:
                yield strip


def actions_of(binding: Binding) -> list[tuple[Action, str | None]]:
    """Return each action that the binding plays, directly or in the NLA, with its slot's identifier."""
    direct = [(binding.action, binding.action_slot)] if binding.action else []
    return direct + [(strip.action, versions.assigned_slot(strip)) for strip in strips_of(binding)]


def live_paths(datablock: ID) -> set[str]:
    """Return the data paths that the datablock's own action, NLA and drivers animate, as it is set up now."""
    animation = animation_of(datablock)
    if animation is None:
        return set()
    all_tracks = tuple(range(len(animation.nla_tracks)))
    everything = Binding(datablock, animation.action, versions.assigned_slot(animation), all_tracks)
    curves = [curve for action, slot in actions_of(everything) for curve in versions.fcurves(action, slot)]
    return {text_of(curve, "data_path") for curve in curves} | driven_paths(datablock)


def driven_paths(datablock: ID) -> set[str]:
    """Return the data paths of the datablock's unmuted drivers."""
    animation = animation_of(datablock)
    return {text_of(curve, "data_path") for curve in animation.drivers if not curve.mute} if animation else set()


class KeyedChannels:
    """This knows what the takes of one asset key.

    `by_take` has the channels of each datablock by the take's name, and `by_datablock` those of all takes together.
    """

    _KEPT_KEYS = 1_500_000  # Some 40 MB. Past it, actions are read again when needed.

    def __init__(self, asset: Asset) -> None:
        self.asset = asset
        self._curves: dict[tuple[Action, str | None], Curves] = {}
        self._room = self._KEPT_KEYS
        # Most takes key the same channels, so equal sets are kept once.
        shared: dict[frozenset[ChannelId], frozenset[ChannelId]] = {}
        self.by_take: dict[str, dict[ID, frozenset[ChannelId]]] = {}
        self.by_datablock: dict[ID, set[ChannelId]] = {datablock: set() for datablock in asset.silenced}
        for take in asset.takes:
            self.by_take[take.name] = {}
            for binding in take.bindings:
                channels = frozenset(c for pair in actions_of(binding) for c in self.curves(*pair).channels)
                self.by_take[take.name][binding.datablock] = shared.setdefault(channels, channels)
                self.by_datablock.setdefault(binding.datablock, set()).update(channels)
        self._paths: dict[ID, set[str]] = {}

    def curves(self, action: Action, action_slot: str | None) -> Curves:
        """Return the curves of an action slot. They are kept for the next call while there is room."""
        curves = self._curves.get((action, action_slot))
        if curves is None:
            curves = read_curves(action, action_slot)
            self._room -= sum(len(curve.keyframe_points) + 8 for curve in curves.fcurves)
            if self._room > 0:
                self._curves[action, action_slot] = curves
        return curves

    def paths(self, datablock: ID | None) -> set[str]:
        """Return the data paths that may change in some take: by its keys, by drivers, or by animation of no take."""
        if datablock is None:
            return set()
        if datablock not in self._paths:
            channels = self.by_datablock.get(datablock)
            keyed = live_paths(datablock) if channels is None else {path for path, _ in channels}
            self._paths[datablock] = keyed | driven_paths(datablock)
        return self._paths[datablock]

    def paths_in(self, take: Take, datablock: ID) -> set[str]:
        """Return the data paths that one take keys on the datablock."""
        return {path for path, _ in self.by_take[take.name].get(datablock, ())}

    def sent_to_rest(self) -> dict[ID, set[ChannelId]]:
        """Return the keyed channels that each take starts at rest, so that their saved values do not matter."""
        resting = {}
        for datablock, channels in self.by_datablock.items():
            paths = {path for path in {path for path, _ in channels} if rest_value(datablock, path) is not None}
            resting[datablock] = {channel for channel in channels if channel[0] in paths}
        return resting

    def starting_values(self) -> list[tuple[Property, Any]]:
        """Return each keyed property with its value before a take plays. Call it before the scene is changed.

        That is the rest value for a keyed channel that has one, and the saved value for all others.
        """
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
