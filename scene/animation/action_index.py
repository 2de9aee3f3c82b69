"""What the file's actions key, and who uses them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import bpy
from bpy.types import ID, Action, FCurve, Key, Object

from ..blender import versions
from ..blender.custom_properties import extras_of
from ..blender.data_paths import bone_of, resolves, shape_key_of
from ..blender.dependencies import animation_of
from ..blender.text import name_of, sort_key, text_of
from .fcurves import takes_effect

_ANIMATED_KINDS = (
    *("objects", "shape_keys", "meshes", "curves", "lattices", "armatures", "metaballs", "materials", "node_groups"),
    *("hair_curves", "textures", "particles", "cache_files", "cameras", "lights", "worlds", "scenes"),
)
VISIBILITY = frozenset({"hide_render", "hide_viewport"})


@dataclass(eq=False)
class SlotCurves:
    """These are the curves that one datablock would play: an action slot, or a whole action before Blender 4.4."""

    action: Action
    action_slot: str | None
    name: str  # The action slot's, as shown.
    id_type: str  # Of the datablocks that it may be for; empty for any.
    paths: frozenset[str]
    users: list[ID] = field(default_factory=list)  # By assignment or in the NLA.

    @cached_property
    def bones(self) -> frozenset[str]:
        """Return the names of the bones that the curves key."""
        return _names_in(self.paths, bone_of)

    @cached_property
    def shape_keys(self) -> frozenset[str]:
        """Return the names of the shape keys that the curves key."""
        return _names_in(self.paths, shape_key_of)

    def suits(self, datablock: ID) -> bool:
        """Tell whether the datablock is of a type that these curves can be for."""
        if self.bones or self.shape_keys:
            return isinstance(datablock, Object if self.bones else Key)
        return self.id_type in ("", datablock.id_type)


@dataclass(frozen=True)
class ActionSummary:
    """A summary holds what an action brings to each take that it is in. Markers are pairs of frame and name."""

    start: float
    end: float
    markers: frozenset[tuple[float, str]]
    extras: dict[str, Any]


class ActionIndex:
    """This takes one look at all of the file's actions.

    `action_slots` has each action's slots in which some curve takes effect, and `assigned` each datablock's own action.
    """

    def __init__(self) -> None:
        self.action_slots = {
            action: list(_slots_with_curves(action)) for action in sorted(bpy.data.actions, key=sort_key)
        }
        self._by_slot = {
            (action, each.action_slot): each for action, slots in self.action_slots.items() for each in slots
        }
        self._summaries: dict[Action, ActionSummary] = {}
        self._posable: dict[ID, frozenset[str]] = {}
        self._fits: dict[tuple[frozenset[str], ID], float] = {}
        self.assigned: dict[ID, Action] = {}
        self._driven_visible: set[ID] = set()
        for datablock in _animated():
            animation: Any = animation_of(datablock)
            action, action_slot = versions.own_action(animation)
            uses = [self._curves_played(action, action_slot)]
            if action and uses[0]:
                self.assigned[datablock] = action
            for strip in (strip for track in animation.nla_tracks for strip in action_strips(track.strips)):
                uses.append(self._curves_played(strip.action, versions.assigned_slot(strip)))
            for slot_curves in dict.fromkeys(filter(None, uses)):
                slot_curves.users.append(datablock)
            if isinstance(datablock, Object) and animation.drivers.find("hide_render"):
                self._driven_visible.add(datablock)
        for slot_curves in self._by_slot.values():
            # A slot takes the type of whatever it was first put on, be that ever so wrong for its channels.
            if slot_curves.users and not any(self.fit(slot_curves, user) for user in slot_curves.users):
                slot_curves.id_type = ""

    def _curves_played(self, action: Any, action_slot: str | None) -> SlotCurves | None:
        slots = self.action_slots.get(action, [])
        if action_slot is None and len(slots) == 1:
            return slots[0]  # Blender leaves the slot open when its name is not the datablock's.
        return self._by_slot.get((action, action_slot))

    def summary(self, action: Action) -> ActionSummary:
        """Return the action's frame range, markers and extras."""
        if action not in self._summaries:
            markers = frozenset((float(marker.frame), name_of(marker)) for marker in action.pose_markers)
            self._summaries[action] = ActionSummary(*frame_range(action), markers, extras_of(action))
        return self._summaries[action]

    def posable_names(self, datablock: Any) -> frozenset[str]:
        """Return the names of an armature object's bones, or of shape keys. Other datablocks have none."""
        if datablock not in self._posable:
            is_rig = isinstance(datablock, Object) and datablock.type == "ARMATURE"
            named = datablock.data.bones if is_rig else getattr(datablock, "key_blocks", ())
            self._posable[datablock] = frozenset(map(name_of, named))
        return self._posable[datablock]

    def fit(self, slot_curves: SlotCurves, datablock: ID) -> float:
        """Return the fraction of the keyed bones, else shape keys, else properties, that the datablock has."""
        if not slot_curves.suits(datablock):
            return 0
        if keyed := slot_curves.bones or slot_curves.shape_keys:
            return len(keyed & self.posable_names(datablock)) / len(keyed)
        key = slot_curves.paths, datablock
        if key not in self._fits:
            self._fits[key] = sum(resolves(datablock, path) for path in slot_curves.paths) / len(slot_curves.paths)
        return self._fits[key]

    def with_visibility_keys(self, objects: Iterable[Object]) -> set[Object]:
        """Return the objects whose visibility their own animation changes, or an unused action that names them."""
        keyed = [slot_curves for slot_curves in self._by_slot.values() if slot_curves.paths & VISIBILITY]
        found = {user for slot_curves in keyed for user in slot_curves.users} | self._driven_visible
        if unused := [slot_curves for slot_curves in keyed if not slot_curves.users]:
            found.update(_named_by(unused, objects))
        return {ob for ob in found if isinstance(ob, Object)}


def _named_by(slots: list[SlotCurves], objects: Iterable[Object]) -> list[Object]:
    """Return the objects that these slots are named for, or their actions as `actor.clip` or `actor.clip.helper`."""
    names = {ob: name_of(ob).casefold() for ob in objects}
    spoken = {slot_curves.name.casefold() for slot_curves in slots}
    for slot_curves in slots:
        words = name_of(slot_curves.action).casefold().split(".")
        if len(words) == 2:
            spoken.add(words[0])
        for helper in (".".join(words[at:]) for at in range(2, len(words))):
            starting = [name for name in names.values() if name.startswith(helper)]
            spoken.add(starting[0] if len(starting) == 1 else helper)
    spoken.discard("")
    return [ob for ob, name in names.items() if name in spoken or name.rpartition("@")[0] in spoken]


def action_strips(strips: Iterable[Any]) -> Iterator[Any]:
    """Yield the NLA strips that play an action, muted ones and those inside meta strips too."""
    for strip in strips:
        if strip.action:
            yield strip
        yield from action_strips(strip.strips)


def frame_range(action: Action) -> tuple[float, float]:
    """Return the action's manual frame range if it has one, and else that of its keys."""
    first, last = (action.frame_start, action.frame_end) if action.use_frame_range else action.curve_frame_range[:]
    return first, max(first, last)


def _slots_with_curves(action: Action) -> Iterator[SlotCurves]:
    slots = versions.slots_of(action)
    by_slot = _curves_by_slot(action) if len(slots) > 1 else {slot[0]: versions.fcurves(action) for slot in slots}
    for action_slot, name, id_type in slots:
        curves = by_slot.get(action_slot, [])
        if any(map(takes_effect, curves)):
            yield SlotCurves(action, action_slot, name, id_type, _paths(curves))


def _curves_by_slot(action: Any) -> dict[str | None, list[FCurve]]:
    """Return each slot's curves in one pass, since an imported scene has one action with a slot for every object."""
    bags = (bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags)
    return {text_of(bag.slot, "identifier"): list(bag.fcurves) for bag in bags if bag.slot}


def _paths(curves: list[FCurve]) -> frozenset[str]:
    try:
        return frozenset([curve.data_path for curve in curves])
    except UnicodeDecodeError:
        return frozenset(text_of(curve, "data_path") for curve in curves)


@lru_cache(maxsize=32)  # The actions of one rig mostly key the same channels.
def _names_in(paths: frozenset[str], name_in: Callable[[str], str | None]) -> frozenset[str]:
    return frozenset(name for name in map(name_in, paths) if name is not None)


def _animated() -> Iterator[ID]:
    for kind in _ANIMATED_KINDS:
        for datablock in getattr(bpy.data, kind):
            for holder in (datablock, embedded_tree(datablock)):
                if holder is not None and animation_of(holder):
                    yield holder


def embedded_tree(datablock: ID) -> ID | None:
    """Return the node tree that a material, world or light owns, or None."""
    return getattr(datablock, "node_tree", None) if datablock.id_type in ("MATERIAL", "WORLD", "LIGHT") else None
