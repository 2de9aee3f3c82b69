"""Each item's kind and slot, from how it moves."""

from dataclasses import dataclass

import numpy as np

from ...core.names import unique_name
from ...core.problem import Problem
from ...formats.index import ItemKind
from ...scene.assets import Item
from ...scene.samples import ObjectOrBone, RestState
from ..skeleton.world_transforms import TransformSource, sources_of
from .motion_traits import MotionTraits
from .sampled_asset import SampledAsset

_ON_THE_SPOT = 10  # Tolerances between an item's origin and a slot that it was snapped to.


@dataclass(frozen=True)
class ItemPlan:
    name: str
    kind: ItemKind
    why: str
    parts: tuple[str, ...]
    bound: tuple[str, ...] | None
    slot: str | None = None
    owns_slot: bool = False

    def is_in(self, clip: str) -> bool:
        return self.bound is None or clip in self.bound


def likely_slots(footage: SampledAsset) -> dict[str, list[str]]:
    """For each item that may be rigid, the slots that it may sit on, the likeliest first."""
    survey, found = footage.survey, {}
    for item in footage.asset.items:
        parts = survey.meshes_of(item.name)
        if parts and all(len(sources_of(survey, part)) == 1 for part in parts):
            top = survey.objects[survey.item_tops[item.name]]
            followed = [name for name, anchor in survey.slots.items() if anchor == top.follows]
            near = [
                name
                for name, anchor in survey.slots.items()
                if np.linalg.norm(TransformSource(anchor).at_rest(survey)[:3, 3] - top.matrix[:3, 3])
                < _ON_THE_SPOT * footage.tolerance
            ]
            found[item.name] = list(dict.fromkeys([item.slot] if item.slot else [*followed, *near]))
    return found


def plan_items(
    footage: SampledAsset,
    facts: MotionTraits,
    slots_for: dict[str, list[str]],
    all_frames: bool,
    problems: list[Problem],
) -> dict[str, ItemPlan]:
    plans: dict[str, ItemPlan] = {}
    slots = set(footage.survey.slots)
    for item in footage.asset.items:
        parts = footage.survey.meshes_of(item.name)
        if not parts:
            continue
        kind, why = _kind(footage, facts, item, item.name in slots_for, all_frames)
        slot, owns_slot = None, False
        if kind == "rigid":
            fitting = [name for name in slots_for[item.name] if f"off:{item.name}:{name}" not in facts]
            owns_slot = not fitting or any(part.visibility for part in parts)
            slot = unique_name(item.name, slots) if owns_slot else fitting[0]
            slots.add(slot)
            if item.slot and not fitting:
                cause = f"It does not move with its slot '{item.slot}', so it has a slot of its own, '{slot}'."
                remedy = "Snap it to the slot in the Equipment panel, or clear its slot."
                top = footage.survey.item_tops[item.name]
                problems.append(
                    Problem("item-off-slot", f"{item.name}@{footage.asset.name}", cause, remedy, object=top)
                )
        plans[item.name] = ItemPlan(item.name, kind, why, tuple(p.name for p in parts), item.bound, slot, owns_slot)
    return plans


def _kind(
    footage: SampledAsset, facts: MotionTraits, item: Item, may_be_rigid: bool, all_frames: bool
) -> tuple[ItemKind, str]:
    parts = footage.survey.meshes_of(item.name)
    clips = [clip for clip in facts.of if item.bound is None or clip in item.bound]
    if item.mode == "frames" and clips:
        return "baked", "its mode is set to frames"
    for part in parts if item.mode != "bones" else ():
        if facts.deforms(footage, part, clips):
            return "baked", f"'{part.name}' is deformed by {part.extra_deformer}"
    if may_be_rigid and f"bends:{item.name}" not in facts:
        return "rigid", "it moves as one piece"
    if not any(part.armature for part in parts) and item.mode != "bones":
        return "baked", "it has motion of its own"
    if all_frames:
        return "baked", "all of the actor's clips are mesh frames"
    return "skinned", "the actor's armature deforms it"


def followed_by(survey: RestState, item: ItemPlan, carrier: TransformSource) -> ObjectOrBone:
    """What a slot of the item's own hangs under."""
    return carrier.anchor if carrier.anchor.bone else ObjectOrBone(survey.item_tops[item.name])
