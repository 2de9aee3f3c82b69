"""What the file's actions key, and who uses them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import bpy
from bpy.types import ID, Action, FCurve, Key, Object

from ..blender import versions
from ..blender.custom_properties import extras_of
from ..blender.dependencies import animation_of
from ..blender.text import name_of, sort_key, text_of
from .fcurves import takes_effect

_NAMED = re.compile(r'(pose\.bones|key_blocks)\["((?:[^"\\]|\\.)*)"\]')
_ANIMATED_KINDS = (
    *("objects", "shape_keys", "meshes", "curves", "lattices", "armatures", "metaballs", "materials", "node_groups"),
    *("hair_curves", "textures", "particles", "cache_files", "cameras", "lights", "worlds", "scenes"),
)
VISIBILITY = frozenset({"hide_render", "hide_viewport"})


@dataclass(eq=False)
class SlotCurves:
    """The curves that one datablock would play: an action slot, or a whole action before Blender 4.4."""

    action: Action
    action_slot: str | None
    name: str  # The action slot's, as shown.
    id_type: str  # Of the datablocks that can play it; empty for any.
    paths: frozenset[str]
    users: list[ID] = field(default_factory=list)  # By assignment or in the NLA.

    @cached_property
    def bones(self) -> frozenset[str]:
        return _names_in(self.paths, "pose.bones")

    @cached_property
    def shape_keys(self) -> frozenset[str]:
        return _names_in(self.paths, "key_blocks")

    def suits(self, datablock: ID) -> bool:
        return self.id_type in ("", datablock.id_type)


@dataclass(frozen=True)
class ActionSummary:
    """What an action brings to each take that it is in."""

    start: float
    end: float
    markers: frozenset[tuple[float, str]]
    extras: dict[str, Any]


class ActionIndex:
    def __init__(self) -> None:
        self.layers = {action: list(_layers(action)) for action in sorted(bpy.data.actions, key=sort_key)}
        self._by_slot = {(action, layer.action_slot): layer for action, found in self.layers.items() for layer in found}
        self._facts: dict[Action, ActionSummary] = {}
        self._posable: dict[ID, frozenset[str]] = {}
        self._fits: dict[tuple[frozenset[str], ID], float] = {}
        self.assigned: dict[ID, Action] = {}
        self._driven_visible: set[ID] = set()
        for datablock in _animated():
            animation: Any = animation_of(datablock)
            action, action_slot = versions.own_action(animation)
            uses = [self._layer_for(datablock, action, action_slot)]
            if action and uses[0]:
                self.assigned[datablock] = action
            for strip in (strip for track in animation.nla_tracks for strip in action_strips(track.strips)):
                uses.append(self._layer_for(datablock, strip.action, versions.assigned_slot(strip)))
            for layer in dict.fromkeys(filter(None, uses)):
                layer.users.append(datablock)
            if isinstance(datablock, Object) and animation.drivers.find("hide_render"):
                self._driven_visible.add(datablock)

    def _layer_for(self, datablock: ID, action: Any, action_slot: str | None) -> SlotCurves | None:
        layers = self.layers.get(action, [])
        if action_slot is None and len(layers) == 1 and layers[0].suits(datablock):
            return layers[0]  # Blender leaves the slot open when its name is not the datablock's.
        return self._by_slot.get((action, action_slot))

    def facts(self, action: Action) -> ActionSummary:
        if action not in self._facts:
            markers = frozenset((float(marker.frame), name_of(marker)) for marker in action.pose_markers)
            self._facts[action] = ActionSummary(*frame_range(action), markers, extras_of(action))
        return self._facts[action]

    def posable_names(self, datablock: Any) -> frozenset[str]:
        """An armature object's bones, or shape keys."""
        if datablock not in self._posable:
            is_rig = isinstance(datablock, Object) and datablock.type == "ARMATURE"
            named = datablock.data.bones if is_rig else getattr(datablock, "key_blocks", ())
            self._posable[datablock] = frozenset(map(name_of, named))
        return self._posable[datablock]

    def fit(self, layer: SlotCurves, datablock: ID) -> float:
        """The share of the layer's bones, else its shape keys, else its properties, that the datablock has."""
        if not layer.suits(datablock):
            return 0
        if keyed := layer.bones or layer.shape_keys:
            is_right_kind = isinstance(datablock, Object if layer.bones else Key)
            return len(keyed & self.posable_names(datablock)) / len(keyed) if is_right_kind else 0
        key = layer.paths, datablock
        if key not in self._fits:
            self._fits[key] = sum(_resolves(datablock, path) for path in layer.paths) / len(layer.paths)
        return self._fits[key]

    def with_visibility_keys(self, objects: Iterable[Object]) -> set[Object]:
        """By their own animation, or by an action that nothing uses and that names them."""
        keyed = [layer for layer in self._by_slot.values() if layer.paths & VISIBILITY]
        found = {user for layer in keyed for user in layer.users} | self._driven_visible
        unused = [layer for layer in keyed if not layer.users]
        names = {ob: name_of(ob).casefold() for ob in objects} if unused else {}
        spoken = {layer.name.casefold() for layer in unused}
        for words in (name_of(layer.action).casefold().split(".") for layer in unused):
            spoken.update(words[:1] if len(words) == 2 else ())
            for helper in (".".join(words[at:]) for at in range(2, len(words))):
                starting = [name for name in names.values() if name.startswith(helper)]
                spoken.update(starting if len(starting) == 1 else [helper])
        spoken.discard("")
        found.update(ob for ob, name in names.items() if name in spoken or name.rpartition("@")[0] in spoken)
        return {ob for ob in found if isinstance(ob, Object)}


def action_strips(strips: Iterable[Any]) -> Iterator[Any]:
    for strip in strips:
        if strip.action:
            yield strip
        yield from action_strips(strip.strips)


def frame_range(action: Action) -> tuple[float, float]:
    first, last = (action.frame_start, action.frame_end) if action.use_frame_range else action.curve_frame_range[:]
    return first, max(first, last)


def _layers(action: Action) -> Iterator[SlotCurves]:
    slots = versions.slots_of(action)
    by_slot = _curves_by_slot(action) if len(slots) > 1 else {slot[0]: versions.fcurves(action) for slot in slots}
    for action_slot, name, id_type in slots:
        curves = by_slot.get(action_slot, [])
        if any(map(takes_effect, curves)):
            yield SlotCurves(action, action_slot, name, id_type, _paths(curves))


def _curves_by_slot(action: Any) -> dict[str | None, list[FCurve]]:
    """In one pass: an imported scene has one action with a slot for every object."""
    bags = (bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags)
    return {text_of(bag.slot, "identifier"): list(bag.fcurves) for bag in bags if bag.slot}


def _paths(curves: list[FCurve]) -> frozenset[str]:
    try:
        return frozenset([curve.data_path for curve in curves])
    except UnicodeDecodeError:
        return frozenset(text_of(curve, "data_path") for curve in curves)


@lru_cache(maxsize=32)  # The actions of one rig mostly key the same channels.
def _names_in(paths: frozenset[str], collection: str) -> frozenset[str]:
    matches = filter(None, map(_NAMED.match, paths))
    return frozenset(re.sub(r'\\(["\\])', r"\1", match[2]) for match in matches if match[1] == collection)


def _resolves(datablock: ID, path: str) -> bool:
    try:
        datablock.path_resolve(path, False)
    except ValueError:
        return False
    return True


def _animated() -> Iterator[ID]:
    for kind in _ANIMATED_KINDS:
        for datablock in getattr(bpy.data, kind):
            for holder in (datablock, embedded_tree(datablock)):
                if holder is not None and animation_of(holder):
                    yield holder


def embedded_tree(datablock: ID) -> ID | None:
    return getattr(datablock, "node_tree", None) if datablock.id_type in ("MATERIAL", "WORLD", "LIGHT") else None
