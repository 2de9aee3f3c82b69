"""Picks a game skeleton from a control rig: which bones become joints, and under which."""

import re
from itertools import compress

from ...scene.samples import ObjectOrBone, RestState, Rig
from .world_transforms import sources_of


def select_joints(rest: RestState) -> dict[ObjectOrBone, ObjectOrBone]:
    """Return each joint with its parent, in the rigs' order. The parent of a topmost joint is its armature."""
    return _with_parents(rest, _wanted_bones(rest))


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


def _wanted_bones(rest: RestState) -> set[ObjectOrBone]:
    """Return the bones that are marked in the panel, that deform a mesh, or that something hangs on."""
    wanted = set(rest.kept_bones)
    for mesh in rest.meshes.values():
        wanted |= {source.target for source in sources_of(rest, mesh).values() if source.target.bone}
    slots = set(rest.slots.values())
    followed = [ob.follows for name, ob in rest.objects.items() if ob.is_exported or ObjectOrBone(name) in slots]
    for target in (*filter(None, followed), *slots):
        holder = rest.parent_of(target) if _is_slot_only(target, slots) else None
        wanted.add(holder or target)
    if not rest.meshes_of(None):  # A rig with no mesh of its own is there for its motion.
        for name, rig in rest.rigs.items():
            deforming = [bone for bone, deforms in zip(rig.bones, rig.deforms, strict=True) if deforms]
            bones = (ObjectOrBone(name, bone) for bone in deforming or rig.bones)
            wanted.update(bone for bone in bones if not _is_slot_only(bone, slots))
    return wanted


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
