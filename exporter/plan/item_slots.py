"""Finds where a rigid item hangs, and the slots that it may sit on."""

import re

import numpy as np

from ...core.affine import FROM_GLTF, unscaling
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestState
from ..skeleton.world_transforms import TransformSource, sources_of
from .sampled_asset import ItemInfo, SampledAsset

_ON_THE_SPOT = 10  # Tolerances between an item's origin and a slot that it was snapped to.


def slot_offset(asset: SampledAsset, name: str) -> Floats:
    """Return the matrix from what a slot follows to its node, which rests at scale 1."""
    if name in asset.slot_offsets:
        return asset.slot_offsets[name]
    return unscaling(TransformSource(asset.rest.slots[name]).at_rest(asset.rest)) @ FROM_GLTF


def slot_at_rest(asset: SampledAsset, name: str) -> Floats:
    """Return the matrix of a slot's node in Blender's world."""
    return TransformSource(asset.rest.slots[name]).at_rest(asset.rest) @ slot_offset(asset, name)


def own_slot_name(name: str, item: str) -> str:
    """Return what an item calls a slot of its own. Blender numbers the muzzles of a file, but each weapon has one."""
    return re.sub(r"\.\d{3}$", "", name).removesuffix(f"@{item}") or name


def topmost(rest: RestState, item: str) -> str:
    """Return the object by which an item hangs on its actor: the highest above its armature, or else its top."""
    name = next(iter(rest.rigs_of(item)), rest.item_tops[item])
    for _ in rest.objects:  # Constraints can tie objects in a ring.
        follows = rest.objects[name].follows
        if not follows or rest.objects[follows.object].item != item:
            break
        name = follows.object
    return name


def carrier(rest: RestState, start: ObjectOrBone) -> ObjectOrBone:
    """Return the nearest of the actor's bones at or above `start`, or else its main object."""
    rigs, seen = rest.rigs_of(None), set()
    target: ObjectOrBone | None = start
    while target and target not in seen:
        if target.object in rigs and target.bone in rigs[target.object].index:
            return target
        seen.add(target)
        target = rest.parent_of(target)
    return ObjectOrBone(rest.main_object)


def item_carrier(rest: RestState, item: str) -> ObjectOrBone:
    """Return the `carrier` of what moves a rigid item's first mesh."""
    source = next(iter(sources_of(rest, rest.meshes_of(item)[0]).values()))
    return carrier(rest, source.target)


def one_piece_slots(asset: SampledAsset) -> dict[str, list[str]]:
    """Return the items that may move as one piece, each with its `likely_slots`."""
    rest, found = asset.rest, {}
    for item in asset.items:
        meshes = rest.meshes_of(item.name)
        if meshes and not rest.rigs_of(item.name) and all(len(sources_of(rest, mesh)) == 1 for mesh in meshes):
            found[item.name] = likely_slots(asset, item)
    return found


def likely_slots(asset: SampledAsset, item: ItemInfo) -> list[str]:
    """Return the slots that an item may sit on, the likeliest first."""
    if item.slot in asset.rest.slots:
        return [item.slot]
    rest = asset.rest
    name = topmost(rest, item.name)
    top = rest.objects[name]
    slots = {slot: target for slot, target in rest.slots.items() if rest.objects[target.object].item != item.name}
    distances = {slot: np.linalg.norm(slot_at_rest(asset, slot)[:3, 3] - top.matrix[:3, 3]) for slot in slots}
    followed = [slot for slot, target in slots.items() if target == top.follows]
    likely = [slot for slot in slots if distances[slot] < _ON_THE_SPOT * asset.tolerance]
    if asset.actor_nodes:  # A new slot would change all of the actor's files, so any on the same bone is better.
        bone = item_carrier(rest, item.name)
        likely += sorted((slot for slot in slots if carrier(rest, slots[slot]) == bone), key=distances.__getitem__)
        followed = [slot for slot in followed if not slots[slot].bone]
    return list(dict.fromkeys([*followed, *likely]))
