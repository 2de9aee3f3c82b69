"""Picks a game skeleton from a control rig: which bones become joints, and under which."""

import re
from itertools import compress

from ...scene.samples import ObjectOrBone, RestState, Rig
from .world_transforms import sources_of


def select_joints(rest: RestState, *, whole_rig: bool) -> dict[ObjectOrBone, ObjectOrBone]:
    """Return each joint with its parent, in the rigs' order. The parent of a topmost joint is its armature.

    With `whole_rig` the actor's are its deforming bones and those marked in the panel, whatever else the file holds.
    """
    wanted = _used_bones(rest)
    if whole_rig:
        wanted = {bone for bone in wanted if rest.objects[bone.object].item} | _moving_bones(rest)
    elif not rest.meshes_of(None):  # A rig with no mesh of its own is there for its motion.
        slots = set(rest.slots.values())
        wanted |= {bone for bone in _moving_bones(rest) if not _is_slot_only(bone, slots)}
    return _with_parents(rest, wanted.union(rest.kept_bones))


def followed_bones(rest: RestState) -> list[ObjectOrBone]:
    """Return the bones that slots and exported objects hang on."""
    slots = set(rest.slots.values())
    followed = (ob.follows for name, ob in rest.objects.items() if ob.is_exported or ObjectOrBone(name) in slots)
    return [
        bone
        for bone in filter(None, followed)
        if bone.object in rest.rigs and bone.bone in rest.rigs[bone.object].index
    ]


def deforming_bones(rest: RestState) -> dict[ObjectOrBone, ObjectOrBone]:
    """Return in the same form every bone that Blender may deform a mesh with, whatever weights were found."""
    bones = (ObjectOrBone(name, bone) for name, rig in rest.rigs.items() for bone in compress(rig.bones, rig.deforms))
    return _with_parents(rest, set(bones))


def _with_parents(rest: RestState, wanted: set[ObjectOrBone]) -> dict[ObjectOrBone, ObjectOrBone]:
    joints: dict[ObjectOrBone, ObjectOrBone] = {}
    for name, rig in rest.rigs.items():
        numbers = {rig.index[bone] for armature, bone in wanted if armature == name and bone in rig.index}
        for bone, parent in sorted(_joint_parents(rig, numbers).items()):
            joints[ObjectOrBone(name, rig.bones[bone])] = ObjectOrBone(name, rig.bones[parent] if parent >= 0 else "")
    return joints


def _used_bones(rest: RestState) -> set[ObjectOrBone]:
    """Return the bones that deform a mesh, or that something hangs on."""
    used = set()
    for mesh in rest.meshes.values():
        used |= {source.target for source in sources_of(rest, mesh).values() if source.target.bone}
    slots = set(rest.slots.values())
    for target in (*followed_bones(rest), *slots):
        holder = rest.parent_of(target) if _is_slot_only(target, slots) else None
        used.add(holder or target)
    return used


def _moving_bones(rest: RestState) -> set[ObjectOrBone]:
    """Return the actor's deforming bones, or all bones of an armature that has none."""
    return {
        ObjectOrBone(name, bone)
        for name, rig in rest.rigs_of(None).items()
        for bone in (compress(rig.bones, rig.deforms) if any(rig.deforms) else rig.bones)
    }


def _is_slot_only(bone: ObjectOrBone, slots: set[ObjectOrBone]) -> bool:
    """Tell whether a bone is only there to be a slot, so that it needs no joint of its own."""
    return bone in slots and bone.bone.lower().startswith("slot.")


def _joint_parents(rig: Rig, wanted: set[int]) -> dict[int, int]:
    """Return the parent of each wanted bone, and of each bone that this makes a joint."""
    parents: dict[int, int] = {}
    waiting = sorted(wanted, reverse=True)
    while waiting:
        bone = waiting.pop()
        if bone >= 0 and bone not in parents:
            parents[bone] = _joint_parent(rig, bone, wanted, parents)
            waiting.append(parents[bone])
    return parents


def _joint_parent(rig: Rig, bone: int, wanted: set[int], parents: dict[int, int]) -> int:
    """Return the nearest ancestor that deforms, or its `DEF-` bone where Rigify has one that does."""
    ancestor = rig.parents[bone]
    while ancestor >= 0:
        def_bone = rig.index.get("DEF-" + re.sub(r"^(ORG|MCH)-", "", rig.bones[ancestor]), ancestor)
        for candidate in (ancestor, def_bone):
            if (candidate in wanted or rig.deforms[candidate]) and not _is_below(candidate, bone, parents):
                return candidate
        ancestor = rig.parents[ancestor]
    return -1


def _is_below(start: int, bone: int, parents: dict[int, int]) -> bool:
    while start >= 0 and start != bone:
        start = parents.get(start, -1)
    return start == bone
