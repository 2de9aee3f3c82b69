"""This says which actions the panel offers for an asset."""

from bpy.types import ID, Action

from ..animation.action_index import ActionIndex, SlotCurves
from ..assets import Asset
from .binding_targets import animatable

_LEAST_FIT = 0.5  # Of the keyed bones, shape keys or properties.


def for_binding(asset: Asset) -> list[Action]:
    """Return the actions of which some part of the asset has at least half of what they key."""
    actions = ActionIndex()
    parts = _parts_of(asset)
    slots_of = actions.action_slots
    return [action for action in slots_of if any(_fits(actions, curves, parts) for curves in slots_of[action])]


def for_new_clips(asset: Asset) -> list[Action]:
    """Return the actions that fit the asset and are none of its clips yet.

    A door's or a camera's action fits every object, so a rigged actor is not offered what only such strangers play.
    """
    actions = ActionIndex()
    parts = _parts_of(asset)
    has_bones = any(ob.type == "ARMATURE" for ob in asset.objects)
    sources = {take.source for take in asset.takes}

    def is_offered(curves: SlotCurves) -> bool:
        is_strangers = curves.users and parts.isdisjoint(curves.users) and not (curves.bones or curves.shape_keys)
        return _fits(actions, curves, parts) and not (has_bones and is_strangers)

    slots_of = actions.action_slots
    return [action for action in slots_of if action not in sources and any(map(is_offered, slots_of[action]))]


def _parts_of(asset: Asset) -> set[ID]:
    return {datablock for ob in asset.all_objects for datablock in animatable(ob)}


def _fits(actions: ActionIndex, curves: SlotCurves, parts: set[ID]) -> bool:
    return any(actions.fit(curves, datablock) >= _LEAST_FIT for datablock in parts)
