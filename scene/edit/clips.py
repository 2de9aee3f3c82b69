"""Changes to an asset's clips."""

import math
from typing import Any

from bpy.types import ID, Action

from ...core.problem import KitbakeError
from ..assets import Asset, Take
from ..blender import versions
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from ..storage.records import BindingRecord, ClipRecord, owner_of, point_at
from ..storage.repair import bound_datablock, nla_tracks
from .session import EditSession, check_name, source_of, track_source


def change(scan: EditSession, asset: Asset, take: Take, **values: Any) -> str:
    """`values` are fields of a ClipRecord, or `start` and `end`. Returns the clip's name."""
    if "name" in values:
        values["name"] = check_name(values["name"], (other.name for other in asset.takes if other is not take), "clip")
    if "start" in values or "end" in values:
        # As on Blender's timeline, one end pushes the other along.
        start = values.pop("start") if "start" in values else min(take.start, values["end"])
        values["frames"] = _range(take.name, start, values.pop("end", max(take.end, start)))
    record = _record(scan, asset, take)
    vars(record).update(values)
    return _name_now(scan, asset, record) if {"name", "frames"} & set(values) else take.name


def reset(scan: EditSession, asset: Asset, take: Take) -> None:
    """A clip that was added in the panel is removed."""
    clips, record = scan.record_of(asset).clips, _record(scan, asset, take)
    clips.remove(record)
    if not record.is_added:
        clips.append(record.unchanged())  # Items may be bound to it.


def add_action(scan: EditSession, asset: Asset, action: Action, name: str) -> str:
    return _add(scan, asset, ClipRecord(0, point_at(action)), name, name_of(action))


def add_track(scan: EditSession, asset: Asset, track: str, name: str) -> str:
    return _add(scan, asset, track_source(track, (t for t in nla_tracks() if name_of(t) == track)), name, track)


def add_range(scan: EditSession, asset: Asset, whole: Take | None, name: str, start: float, end: float) -> str:
    """With no take, of what is on the scene's timeline now."""
    assigned = (animation.action for animation in map(animation_of, asset.objects) if animation and animation.action)
    if whole is None:
        record = _action_or_scene(next(assigned, None))
    elif whole.found_as.startswith("markers:"):  # A further range of the timeline that the markers cut.
        actions = (binding.action for binding in whole.bindings if binding.action)
        record = _action_or_scene(next((action for action in actions if name_of(action) == whole.action), None))
    else:
        record = source_of(whole)
    record.is_cut, record.frames = True, _range(name or asset.name, start, end)
    return _add(scan, asset, record, name, name or asset.name)


def bind(scan: EditSession, asset: Asset, take: Take, datablock: ID, action: Action, action_slot: str) -> None:
    """It takes the place of what the clip played on that datablock."""
    handles = [slot.handle for slot in versions.action_slots(action) if slot.name_display == action_slot]
    if action_slot and not handles:
        cause = f"The action '{name_of(action)}' has no such slot."
        raise KitbakeError("not-found", action_slot, cause, "Choose one from the list, or leave it empty.")
    owner, part = owner_of(datablock)
    unbind(scan, asset, take, datablock)
    binding = BindingRecord(point_at(owner), point_at(action), part, next(iter(handles), None))
    _record(scan, asset, take).bindings.append(binding)


def unbind(scan: EditSession, asset: Asset, take: Take, datablock: ID) -> None:
    if record := scan.clip_records(asset).get(take.name):
        record.bindings = [binding for binding in record.bindings if bound_datablock(binding) != datablock]


def _action_or_scene(action: Action | None) -> ClipRecord:
    return ClipRecord(0, point_at(action)) if action else ClipRecord(0, found_as="scene")


def _record(scan: EditSession, asset: Asset, take: Take) -> ClipRecord:
    return scan.clip_records_for(asset, [take])[0]


def _range(subject: str, start: float, end: float) -> list[float]:
    if not (math.isfinite(start) and math.isfinite(end) and start <= end):
        raise KitbakeError("bad-range", subject, f"It would run from frame {start:g} to {end:g}.", "Swap the two.")
    return [start, end]


def _add(scan: EditSession, asset: Asset, record: ClipRecord, name: str, subject: str) -> str:
    chosen = scan.clip_records(asset)
    twins = [take for take in asset.takes if source_of(take).has_source_of(record)]
    uncut = [take for take in twins if take.name not in chosen or not chosen[take.name].is_cut]
    if twins and not record.is_cut:
        cause, remedy = f"It is already the clip '{twins[0].name}'.", "Change that clip, or add a frame range of it."
        raise KitbakeError("cannot-choose", subject, cause, remedy)
    record.name = check_name(name, (take.name for take in asset.takes if take not in uncut), "clip")
    record.is_added = True
    if found := _name_now(scan, asset, scan.add_clip(asset, record)):
        return found
    if record.nla_track:
        cause, remedy = f"'{asset.name}' has no NLA track of this name with a strip on it.", "Choose another track."
    else:
        cause, remedy = f"It keys nothing that '{asset.name}' has.", "Click its own actor in the Assets list first."
    raise KitbakeError("cannot-choose", subject, cause, remedy)


def _name_now(scan: EditSession, asset: Asset, record: ClipRecord) -> str:
    """Empty if the rules make no clip of the record."""
    scan.find()
    clips = (scan.clip_records(now) for now in scan.library.assets if now.top == asset.top)
    return next((name for name, found in next(clips, {}).items() if found is record), "")
