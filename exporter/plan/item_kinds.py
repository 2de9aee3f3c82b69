"""Decides each item's kind and slot from how it moves."""

from dataclasses import dataclass, replace

from ...core.names import unique_name
from ...core.problem import Problem
from ...formats.index import ItemKind
from ..settings import Settings
from ..traits import Trait, TraitKind, off_slot
from .item_slots import likely_slots
from .motion_traits import TraitFinder
from .sampled_asset import ItemInfo, SampledAsset


@dataclass(frozen=True)
class ItemPlan:
    """An item plan says how an item is written."""

    info: ItemInfo
    kind: ItemKind
    why: str
    meshes: tuple[str, ...]
    has_tracks: bool = False  # All its nodes, slots too, are in its own file, and files of its own move them.
    slot: str | None = None  # Only a rigid item has one.
    owns_slot: bool = False  # The slot is made for it.

    @property
    def is_one_piece(self) -> bool:
        """Tell whether it is rigid with nothing to move, so that its meshes need no nodes in the tree."""
        return self.kind == "rigid" and not self.has_tracks


def plan_items(
    asset: SampledAsset, traits: TraitFinder, slots_for: dict[str, list[str]], settings: Settings, *, all_frames: bool
) -> tuple[dict[str, ItemPlan], list[Problem]]:
    """Return the plan of each item that has a mesh, and warnings of those that leave their chosen slot.

    `slots_for` is what `one_piece_slots` gave, and `all_frames` whether the actor has no clip but mesh frames.
    """
    rest = asset.rest
    plans = {
        item.name: _kind(asset, traits, item, slots_for.get(item.name), settings, all_frames=all_frames)
        for item in asset.items
        if rest.meshes_of(item.name)
    }
    owners = {slot: plans.get(rest.objects[target.object].item or "") for slot, target in rest.slots.items()}
    shared = {slot for slot, owner in owners.items() if not (owner and owner.has_tracks)}
    taken, problems = set(rest.slots), []
    for name, plan in plans.items():
        if plan.kind != "rigid":
            continue
        likely = likely_slots(asset, plan.info) if plan.has_tracks else _fitting(name, slots_for[name], traits)
        fitting = [slot for slot in likely if slot in shared]
        # Hiding an item shrinks its slot, which must not hide what else sits there.
        owns_slot = not fitting or (plan.is_one_piece and any(mesh.visibility for mesh in rest.meshes_of(name)))
        slot = unique_name(name, taken) if owns_slot else fitting[0]
        taken.add(slot)
        plans[name] = replace(plan, slot=slot, owns_slot=owns_slot)
        if plan.info.slot and not fitting:
            cause = f"It does not move with its slot '{plan.info.slot}', so it has a slot of its own, '{slot}'."
            remedy = "Snap it to the slot in the Equipment panel, or clear its slot."
            problems.append(
                Problem("item-off-slot", f"{name}@{asset.name}", cause, remedy, object=rest.item_tops[name])
            )
    return plans, problems


def _fitting(item: str, slots: list[str], traits: TraitFinder) -> list[str]:
    return [slot for slot in slots if off_slot(item, slot) not in traits.found]


def _kind(
    asset: SampledAsset,
    traits: TraitFinder,
    item: ItemInfo,
    slots: list[str] | None,
    settings: Settings,
    *,
    all_frames: bool,
) -> ItemPlan:
    """Return the item's plan, as yet without a slot. It has `slots` to sit on if it may move as one piece."""
    rest, is_added = asset.rest, asset.actor_nodes is not None
    meshes = rest.meshes_of(item.name)
    clips = [clip for clip in traits.clips if item.is_in(clip)]

    def planned(kind: ItemKind, why: str, *, has_tracks: bool = False) -> ItemPlan:
        return ItemPlan(item, kind, why, tuple(mesh.name for mesh in meshes), has_tracks)

    if item.mode == "frames" and clips:
        return planned("baked", "its mode is set to frames")
    if item.mode != "bones" and (why := traits.why_frames(meshes, clips)):
        return planned("baked", why)
    if rest.rigs_of(item.name):
        return planned("rigid", "it has an armature of its own", has_tracks=True)

    why_fitted = traits.why_correctives(meshes, clips)
    is_skinned = any(mesh.armature for mesh in meshes)
    is_one_piece = slots is not None and not why_fitted and Trait(TraitKind.BENDS, item.name) not in traits.found
    needs_slot = any(mesh.visibility for mesh in meshes) or not _fitting(item.name, slots or [], traits)
    if settings.prefer == "bones" and not (is_skinned or why_fitted):
        if not is_one_piece:
            return planned("rigid", "its parts move by tracks of its own", has_tracks=True)
        # The actor's clips cannot hide or move a slot for an item that they do not know.
        has_tracks = (is_added and needs_slot) or any(_is_empty_of(item, name, asset) for name in rest.objects)
        return planned("rigid", "it moves as one piece", has_tracks=has_tracks)
    # A helmet that is weighted to the head needs no slot if it keeps its skin, and then fits every actor of the rig.
    keeps_skin = is_skinned and needs_slot and (is_added or settings.skeleton == "rig")
    if is_one_piece and not keeps_skin:
        return planned("rigid", "it moves as one piece")
    if not (why_fitted or item.mode == "bones" or is_skinned):
        return planned("baked", "it has motion of its own")
    if all_frames:
        return planned("baked", "all of the actor's clips are mesh frames")
    return planned("skinned", why_fitted or "the actor's armature deforms it", has_tracks=is_added)


def _is_empty_of(item: ItemInfo, name: str, asset: SampledAsset) -> bool:
    rest = asset.rest
    return rest.objects[name].item == item.name and name not in rest.meshes and name != rest.item_tops[item.name]
