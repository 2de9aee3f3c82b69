"""A game skeleton from a control rig: which bones become joints, and under which."""

import re

from ...scene.samples import ObjectOrBone, RestState, Rig
from .world_transforms import sources_of


def choose_joints(survey: RestState) -> dict[ObjectOrBone, ObjectOrBone]:
    """Each joint and its parent. The parent of a topmost joint is its armature."""
    wanted = _wanted(survey)
    joints: dict[ObjectOrBone, ObjectOrBone] = {}
    for name, rig in survey.rigs.items():
        parents = _parents(rig, {rig.index[a.bone] for a in wanted if a.object == name and a.bone in rig.index})
        for bone, parent in sorted(parents.items()):
            joints[ObjectOrBone(name, rig.bones[bone])] = ObjectOrBone(name, rig.bones[parent] if parent >= 0 else "")
    return joints


def _wanted(survey: RestState) -> set[ObjectOrBone]:
    wanted = set(survey.kept_bones)
    for part in survey.meshes.values():
        wanted |= {carrier.anchor for carrier in sources_of(survey, part).values() if carrier.anchor.bone}
    slots = set(survey.slots.values())
    followed = [
        body.follows for name, body in survey.objects.items() if body.is_exported or ObjectOrBone(name) in slots
    ]
    for anchor in (*filter(None, followed), *slots):
        wanted.add(_holder(survey, anchor) if anchor in slots else anchor)
    # A rig with no mesh of its own is there for its motion.
    for name, rig in survey.rigs.items():
        if all(part.item for part in survey.meshes.values()):
            deforming = [bone for bone, deforms in zip(rig.bones, rig.deforms, strict=True) if deforms]
            wanted |= {
                ObjectOrBone(name, bone)
                for bone in deforming or rig.bones
                if not _is_slot_only(ObjectOrBone(name, bone), slots)
            }
    return wanted


def _is_slot_only(anchor: ObjectOrBone, slots: set[ObjectOrBone]) -> bool:
    return anchor in slots and anchor.bone.lower().startswith("slot.")


def _holder(survey: RestState, slot: ObjectOrBone) -> ObjectOrBone:
    """A bone that is only there to be a slot needs no joint of its own."""
    rig = survey.rigs.get(slot.object)
    if rig is None or not _is_slot_only(slot, {slot}):
        return slot
    parent = rig.parents[rig.index[slot.bone]]
    return ObjectOrBone(slot.object, rig.bones[parent] if parent >= 0 else "")


def _parents(rig: Rig, wanted: set[int]) -> dict[int, int]:
    parents: dict[int, int] = {}
    waiting = sorted(wanted, reverse=True)
    while waiting:
        bone = waiting.pop()
        if bone >= 0 and bone not in parents:
            parents[bone] = _parent(rig, bone, wanted, parents)
            waiting.append(parents[bone])
    return parents


def _parent(rig: Rig, bone: int, wanted: set[int], parents: dict[int, int]) -> int:
    """The nearest ancestor that deforms, or whose `DEF-` twin does."""
    ancestor = rig.parents[bone]
    while ancestor >= 0:
        twin = rig.index.get("DEF-" + re.sub(r"^(ORG|MCH)-", "", rig.bones[ancestor]), ancestor)
        for candidate in (ancestor, twin):
            if (candidate in wanted or rig.deforms[candidate]) and not _leads_to(candidate, bone, parents):
                return candidate
        ancestor = rig.parents[ancestor]
    return -1


def _leads_to(start: int, bone: int, parents: dict[int, int]) -> bool:
    while start >= 0 and start != bone:
        start = parents.get(start, -1)
    return start == bone
