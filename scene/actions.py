"""What the file's actions key, and who uses them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import bpy
from bpy.types import ID, Action, FCurve, Key, Object

from . import versions
from .curves import takes_effect
from .dependencies import animation_of
from .find_links import sort_key
from .names import name_of, text_of

_NAMED = re.compile(r'(pose\.bones|key_blocks)\["((?:[^"\\]|\\.)*)"\]')
_ANIMATED_KINDS = (
    *("objects", "shape_keys", "meshes", "curves", "lattices", "armatures", "metaballs", "materials", "node_groups"),
    *("textures", "particles", "cache_files", "cameras", "lights", "worlds", "scenes"),
)
VISIBILITY = frozenset({"hide_render", "hide_viewport"})


@dataclass(eq=False)
class Layer:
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

    def fit(self, datablock: ID) -> float:
        """The share of its bones, else its shape keys, else its properties, that the datablock has."""
        if not self.suits(datablock):
            return 0
        if keyed := self.bones or self.shape_keys:
            is_right_kind = isinstance(datablock, Object if self.bones else Key)
            return len(keyed & posable_names(datablock)) / len(keyed) if is_right_kind else 0
        return sum(_resolves(datablock, path) for path in self.paths) / len(self.paths)


class Actions:
    def __init__(self) -> None:
        self.layers = {action: list(_layers(action)) for action in sorted(bpy.data.actions, key=sort_key)}
        self.assigned: dict[ID, Action] = {}
        self.driven_visible: set[ID] = set()
        for datablock in _animated():
            animation: Any = animation_of(datablock)
            action, action_slot = versions.own_action(animation)
            if self.layers.get(action):
                self.assigned[datablock] = action
                self._note_use(datablock, action, action_slot)
            for track in animation.nla_tracks:
                for strip in action_strips(track.strips):
                    self._note_use(datablock, strip.action, versions.assigned_slot(strip))
            if isinstance(datablock, Object) and any(animation.drivers.find(path) for path in VISIBILITY):
                self.driven_visible.add(datablock)

    def _note_use(self, datablock: ID, action: Action, action_slot: str | None) -> None:
        layers = self.layers.get(action, [])
        if action_slot is None and len(layers) == 1 and layers[0].suits(datablock):
            action_slot = layers[0].action_slot  # Blender leaves the slot open when its name is not the datablock's.
        for layer in layers:
            if layer.action_slot == action_slot and datablock not in layer.users:
                layer.users.append(datablock)

    def with_visibility_keys(self, objects: Iterable[Object]) -> set[Object]:
        """By their own animation, or by an action that names them."""
        keyed = [layer for layers in self.layers.values() for layer in layers if layer.paths & VISIBILITY]
        users = {user for layer in keyed for user in layer.users} | self.driven_visible
        names = {layer.name.casefold() for layer in keyed if not layer.users}
        for words in (name_of(layer.action).casefold().split(".") for layer in keyed):
            names.update(".".join(words[at:]) for at in range(2, len(words)))
            names.update([words[0]] if len(words) == 2 else [])
        return {ob for ob in objects if ob in users or (names and name_of(ob).casefold().partition("@")[0] in names)}


def posable_names(datablock: Any) -> set[str]:
    """An armature object's bones, or shape keys."""
    is_rig = isinstance(datablock, Object) and datablock.type == "ARMATURE"
    named = datablock.data.bones if is_rig else getattr(datablock, "key_blocks", ())
    return set(map(name_of, named))


def action_strips(strips: Iterable[Any]) -> Iterator[Any]:
    for strip in strips:
        if strip.action:
            yield strip
        yield from action_strips(strip.strips)


def frame_range(action: Action) -> tuple[float, float]:
    first, last = (action.frame_start, action.frame_end) if action.use_frame_range else action.curve_frame_range
    return first, max(first, last)


def _layers(action: Action) -> Iterator[Layer]:
    for action_slot, name, id_type in versions.slots_of(action):
        curves = versions.fcurves(action, action_slot)
        if any(map(takes_effect, curves)):
            yield Layer(action, action_slot, name, id_type, _paths(curves))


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
