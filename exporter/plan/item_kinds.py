"""Decides each item's kind and slot from how it moves."""

from dataclasses import dataclass

import numpy as np

from ...core.names import unique_name
from ...core.problem import Problem
from ...formats.index import ItemKind
from ..skeleton.world_transforms import TransformSource, sources_of
from ..traits import Trait, TraitKind, off_slot
from .motion_traits import TraitFinder
from .sampled_asset import ItemInfo, SampledAsset

_ON_THE_SPOT = 10  # Tolerances between an item's origin and a slot that it was snapped to.


@dataclass(frozen=True)
class ItemPlan:
    """An item plan says how an item is written."""

    info: ItemInfo
    kind: ItemKind
    why: str
    meshes: tuple[str, ...]
    slot: str | None = None  # Only a rigid item has one.
    owns_slot: bool = False  # The slot is made for it.


def likely_slots(asset: SampledAsset) -> dict[str, list[str]]:
    """Return the items that may be rigid, each with the slots that it may sit on, the likeliest first."""
    rest = asset.rest
    places = {name: TransformSource(target).at_rest(rest)[:3, 3] for name, target in rest.slots.items()}
    found = {}
    for item in asset.items:
        meshes = rest.meshes_of(item.name)
        if meshes and all(len(sources_of(rest, mesh)) == 1 for mesh in meshes):
            top = rest.objects[rest.item_tops[item.name]]
            followed = [name for name, target in rest.slots.items() if target == top.follows]
            distances = {name: np.linalg.norm(place - top.matrix[:3, 3]) for name, place in places.items()}
            near = [name for name, distance in distances.items() if distance < _ON_THE_SPOT * asset.tolerance]
            found[item.name] = [item.slot] if item.slot else list(dict.fromkeys([*followed, *near]))
    return found


def plan_items(
    asset: SampledAsset, traits: TraitFinder, slots_for: dict[str, list[str]], *, all_frames: bool
) -> tuple[dict[str, ItemPlan], list[Problem]]:
    """Return the plan of each item that has a mesh, and warnings of those that leave their chosen slot.

    `slots_for` is what `likely_slots` gave, and `all_frames` whether the actor has no clip but mesh frames.
    """
    plans: dict[str, ItemPlan] = {}
    problems = []
    slots = set(asset.rest.slots)
    for item in asset.items:
        meshes = asset.rest.meshes_of(item.name)
        if not meshes:
            continue
        names = tuple(mesh.name for mesh in meshes)
        kind, why = _kind(asset, traits, item, may_be_rigid=item.name in slots_for, all_frames=all_frames)
        if kind != "rigid":
            plans[item.name] = ItemPlan(item, kind, why, names)
            continue
        fitting = [slot for slot in slots_for[item.name] if off_slot(item.name, slot) not in traits.found]
        # Hiding an item shrinks its slot, which must not hide what else sits there.
        owns_slot = not fitting or any(mesh.visibility for mesh in meshes)
        slot = unique_name(item.name, slots) if owns_slot else fitting[0]
        slots.add(slot)
        plans[item.name] = ItemPlan(item, kind, why, names, slot, owns_slot)
        if item.slot and not fitting:
            cause = f"It does not move with its slot '{item.slot}', so it has a slot of its own, '{slot}'."
            remedy = "Snap it to the slot in the Equipment panel, or clear its slot."
            top = asset.rest.item_tops[item.name]
            problems.append(Problem("item-off-slot", f"{item.name}@{asset.name}", cause, remedy, object=top))
    return plans, problems


def _kind(
    asset: SampledAsset, traits: TraitFinder, item: ItemInfo, *, may_be_rigid: bool, all_frames: bool
) -> tuple[ItemKind, str]:
    """Return the item's kind, and the reason for people to read."""
    meshes = asset.rest.meshes_of(item.name)
    clips = [clip for clip in traits.clips if item.is_in(clip)]
    if item.mode == "frames" and clips:
        return "baked", "its mode is set to frames"
    if item.mode != "bones" and (why := traits.why_frames(meshes, clips)):
        return "baked", why
    why_fitted = traits.why_correctives(meshes, clips)
    if may_be_rigid and not why_fitted and Trait(TraitKind.BENDS, item.name) not in traits.found:
        return "rigid", "it moves as one piece"
    if not (why_fitted or item.mode == "bones" or any(mesh.armature for mesh in meshes)):
        return "baked", "it has motion of its own"
    if all_frames:
        return "baked", "all of the actor's clips are mesh frames"
    return "skinned", why_fitted or "the actor's armature deforms it"
