"""Brings stored choices up to date with the file: follows what was renamed, and drops what was deleted."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import bpy
from bpy.types import ID, Bone, Object

from ...core.problem import Problem
from ..assets import Asset
from ..blender.text import name_of
from .records import AssetRecord, BindingRecord, ClipRecord, Place, Pointer, part_of, point_at


def place_of(target: Object, bone: str = "") -> Place:
    place = Place(point_at(target), bone)
    _follow_bone(place)
    return place


def bound_datablock(binding: BindingRecord) -> Any:
    return part_of(binding.owner.target, binding.part)


def nla_tracks() -> Iterator[Any]:
    for kind in (bpy.data.objects, bpy.data.shape_keys, bpy.data.armatures):
        for holder in kind:
            yield from holder.animation_data.nla_tracks if holder.animation_data else ()


def follow_renames(records: list[AssetRecord]) -> None:
    for record in records:
        item_slots = (item.slot for item in record.items if item.slot)
        for place in (*record.kept_bones, *(slot.place for slot in record.slots), *item_slots):
            _follow_bone(place)
        for clip in record.clips:
            _follow_track(clip)


def may_have_moved(record: AssetRecord) -> bool:
    holds_work = bool(record.clips or record.items or record.slots or record.kept_bones)
    return holds_work and not record.enabled and bool(getattr(record.top.target, "parent", None))


def follow_parents(records: list[AssetRecord], assets: Iterable[Asset]) -> None:
    """An actor that is put under an empty becomes a part of that asset, and takes its clips and equipment along."""
    top_of: dict[ID | None, Object] = {ob: asset.top for asset in assets for ob in asset.objects if ob != asset.top}
    for moved in [record for record in records if may_have_moved(record) and record.top.target in top_of]:
        top = top_of[moved.top.target]
        heir = next((record for record in records if record.top.target == top), None)
        if heir is None:
            moved.top = point_at(top)
            continue
        shift = max((clip.id for clip in heir.clips), default=0)
        for clip in moved.clips:
            clip.id += shift
        for item in moved.items:
            item.bound = item.bound and [key + shift for key in item.bound]
        for name in ("clips", "items", "slots", "kept_bones"):
            getattr(heir, name).extend(getattr(moved, name))
        records.remove(moved)


def drop_deleted(records: list[AssetRecord]) -> list[Problem]:
    sweep = _Sweep(records)
    records[:] = [record for record in records if sweep.keeps_asset(record)]
    return list(dict.fromkeys(sweep.problems))


def _bones(place: Place) -> list[Bone]:
    return list(getattr(getattr(place.object.target, "data", None), "bones", ()))


def _rest(bone: Bone) -> list[float]:
    return [*bone.head_local[:], *bone.tail_local[:]]


def _follow_bone(place: Place) -> None:
    bones = _bones(place) if place.bone else []
    found = [i for i, bone in enumerate(bones) if name_of(bone) == place.bone]
    if not found and len(place.rest) == 6:
        found = [i for i, bone in enumerate(bones) if math.dist(_rest(bone), place.rest) <= 1e-4 * bone.length]
    if len(found) > 1:  # Control rigs stack bones in one place.
        found = [i for i in found if i == place.position]
    if found:
        place.position = found[0]
        place.bone, place.rest = name_of(bones[found[0]]), _rest(bones[found[0]])


def _follow_track(clip: ClipRecord) -> None:
    if not (clip.nla_track and clip.first_strip and clip.first_strip.target):
        return
    tracks = list(nla_tracks())
    if all(name_of(track) != clip.nla_track for track in tracks):
        names = {name_of(t) for t in tracks if t.strips and t.strips[0].action == clip.first_strip.target}
        if len(names) == 1:
            clip.nla_track = names.pop()


class _Sweep:
    """Each `keeps_` method drops what is gone inside a record, and says whether the record itself still stands."""

    def __init__(self, records: list[AssetRecord]) -> None:
        self.problems: list[Problem] = []
        self._top = ""
        self._our_uses: Counter[ID | None] = Counter()
        for record in records:
            copies = max(1, len(getattr(record.top.target, "users_scene", ())))
            for binding in (binding for clip in record.clips for binding in clip.bindings):
                self._our_uses[binding.owner.target] += copies

    def keeps_asset(self, record: AssetRecord) -> bool:
        self._top = ""
        if not self._exists(record.top, "asset"):
            return False
        self._top = name_of(record.top.target)
        record.clips = [clip for clip in record.clips if self._keeps_clip(clip)]
        record.slots = [slot for slot in record.slots if self._keeps_place(slot.place, "slot")]
        record.kept_bones = [place for place in record.kept_bones if self._keeps_place(place, "joint")]
        record.items = [item for item in record.items if self._exists(item.object, "item")]
        for item in record.items:
            if item.slot and not self._keeps_place(item.slot, "slot"):
                item.slot = None
        return True

    def _keeps_clip(self, clip: ClipRecord) -> bool:
        if clip.action and not self._exists(clip.action, "action"):
            return False
        clip.bindings = [binding for binding in clip.bindings if self._keeps_binding(binding)]
        return True

    def _keeps_binding(self, binding: BindingRecord) -> bool:
        if not (self._exists(binding.owner, "bound target") and self._exists(binding.action, "bound action")):
            return False
        if bound_datablock(binding) is None:
            self._report(f"bound {binding.part.replace('_', ' ')} of", name_of(binding.owner.target))
            return False
        return True

    def _keeps_place(self, place: Place, role: str) -> bool:
        if not self._exists(place.object, role):
            return False
        if place.bone and place.bone not in map(name_of, _bones(place)):
            self._report(f"{role} bone", place.bone)
            return False
        return True

    def _exists(self, pointer: Pointer, role: str) -> bool:
        """Our own pointer keeps a deleted object, mesh or material alive, so being there is not enough."""
        target = pointer.target
        if isinstance(target, Object):
            exists = bool(target.users_collection)
        else:
            exists = target is not None and target.users > self._our_uses[target]
        if not exists:
            self._report(role, name_of(target) if target else pointer.name)
        return exists

    def _report(self, role: str, name: str) -> None:
        cause = f"The {role} '{name}', chosen in the Kitbake panel, has been deleted."
        remedy = "Choose another, or click Forget Deleted in the panel."
        self.problems.append(Problem("deleted-target", self._top or name, cause, remedy, object=self._top))
