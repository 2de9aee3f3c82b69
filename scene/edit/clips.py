"""These edits change an asset's clips. They raise KitbakeError for what cannot be chosen.

Those that add a clip return its name. If they are given an empty name, the rules name the clip.
"""

import math
from collections.abc import Iterable
from typing import Any

from bpy.types import ID, Action

from ...core.problem import KitbakeError
from ..assets import FOUND_AS_SCENE, Asset, Take
from ..blender import versions
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from ..choices import BindingRecord, ClipRecord, Pointer, owner_of
from ..storage.repair import nla_tracks
from .session import EditSession, check_name, source_of, track_source
from .track_names import names_from_tracks


def change(session: EditSession, asset: Asset, take: Take, **values: Any) -> str:
    """Set `start`, `end` or fields of the clip's record, and return the name that the clip then has."""
    if "name" in values:
        values["name"] = check_name(values["name"], (other.name for other in asset.takes if other is not take), "clip")
    if "start" in values or "end" in values:
        # As on Blender's timeline, one end pushes the other along.
        start = values.pop("start") if "start" in values else min(take.start, values["end"])
        end = values.pop("end", max(take.end, start))
        values["frames"] = _range(take.name, start, end)
    record = _record(session, asset, take)
    vars(record).update(values)
    return _name_now(session, asset, record) if {"name", "frames"} & set(values) else take.name


def reset(session: EditSession, asset: Asset, take: Take) -> None:
    """Leave the clip to the rules, or remove it if it was added in the panel."""
    record = _record(session, asset, take)
    clips = session.record_of(asset).clips
    clips.remove(record)
    if not record.is_added:
        clips.append(record.unchanged())  # Items may be bound to it.


def add_action(session: EditSession, asset: Asset, action: Action, name: str) -> str:
    """Add a clip that plays the action."""
    return _add(session, asset, ClipRecord(0, Pointer(action)), name, name_of(action))


def add_actions(session: EditSession, asset: Asset, actions: Iterable[Action]) -> list[str]:
    """Add a clip for each action, and return their names. Other assets keep their clips of these actions."""
    added = []
    for action in dict.fromkeys(actions):
        record = ClipRecord(0, Pointer(action), is_added=True, is_shared=True)
        _check_new(_takes_from(asset, record), name_of(action))
        added.append(session.add_clip(asset, record))
    names = _names_now(session, asset)
    for record in added:
        if record.id not in names:
            raise _nothing_to_play(asset, record, name_of(record.source_action))
    return [names[record.id] for record in added]


def add_track(session: EditSession, asset: Asset, track: str, name: str) -> str:
    """Add a clip that plays the asset's NLA tracks called `track`."""
    tracks = (each for each in nla_tracks() if name_of(each) == track)
    return _add(session, asset, track_source(track, tracks), name, track)


def add_range(session: EditSession, asset: Asset, whole: Take | None, name: str, start: float, end: float) -> str:
    """Add a clip of some frames of `whole`, or with None of what is on the scene's timeline now."""
    if whole is None:
        animations = filter(None, map(animation_of, asset.objects))
        assigned = (animation.action for animation in animations if animation.action)
        record = _action_or_scene(next(assigned, None))
    elif whole.is_between_markers:  # A further range of the timeline that the markers cut.
        actions = (binding.action for binding in whole.bindings if binding.action)
        record = _action_or_scene(next((action for action in actions if name_of(action) == whole.action), None))
    else:
        record = source_of(whole)
    record.is_cut = True
    record.frames = _range(name or asset.name, start, end)
    return _add(session, asset, record, name, name or asset.name)


def name_after_tracks(session: EditSession, asset: Asset) -> dict[str, str]:
    """Give clips the names that `names_from_tracks` finds, and return those."""
    names = names_from_tracks(session, asset)
    takes = [take for take in asset.takes if take.name in names]
    for take, record in zip(takes, session.clip_records_for(asset, takes), strict=True):
        record.name = names[take.name]
    return names


def bind(
    session: EditSession, asset: Asset, take: Take, datablock: ID, action: Action, action_slot: str, *, keep_clips: bool
) -> None:
    """Play the action on the datablock in this clip, in place of what the clip played on it.

    `action_slot` is the slot's shown name. If it is empty, the slot that fits is used. With `keep_clips` the action
    stays in the other clips that play it now.
    """
    handles = [slot.handle for slot in versions.action_slots(action) if slot.name_display == action_slot]
    if action_slot and not handles:
        cause = f"The action '{name_of(action)}' has no such slot."
        raise KitbakeError("not-found", action_slot, cause, "Choose one from the list, or leave it empty.")
    owner, part = owner_of(datablock)
    unbind(session, asset, take, datablock)
    others = (other for each in session.library.assets for other in each.takes if other is not take)
    is_shared = keep_clips and any(binding.action == action for other in others for binding in other.bindings)
    binding = BindingRecord(Pointer(owner), Pointer(action), part, next(iter(handles), None), is_shared)
    _record(session, asset, take).bindings.append(binding)


def unbind(session: EditSession, asset: Asset, take: Take, datablock: ID) -> None:
    """Remove what was bound to the datablock in the panel. What the rules bind to it stays."""
    if record := session.clip_records(asset).get(take.name):
        record.bindings = [binding for binding in record.bindings if binding.datablock != datablock]


def _action_or_scene(action: Action | None) -> ClipRecord:
    return ClipRecord(0, Pointer(action)) if action else ClipRecord(0, found_as=FOUND_AS_SCENE)


def _record(session: EditSession, asset: Asset, take: Take) -> ClipRecord:
    return session.clip_records_for(asset, [take])[0]


def _range(subject: str, start: float, end: float) -> list[float]:
    if not (math.isfinite(start) and math.isfinite(end) and start <= end):
        raise KitbakeError("bad-range", subject, f"It would run from frame {start:g} to {end:g}.", "Swap the two.")
    return [start, end]


def _add(session: EditSession, asset: Asset, record: ClipRecord, name: str, subject: str) -> str:
    """Add the record and return its clip's name. `subject` is what an error speaks of."""
    chosen = session.clip_records(asset)
    same_source = _takes_from(asset, record)
    uncut = [take for take in same_source if take.name not in chosen or not chosen[take.name].is_cut]
    if not record.is_cut:
        _check_new(same_source, subject)
    record.name = check_name(name, (take.name for take in asset.takes if take not in uncut), "clip")
    record.is_added = True
    if found := _name_now(session, asset, session.add_clip(asset, record)):
        return found
    raise _nothing_to_play(asset, record, subject)


def _takes_from(asset: Asset, record: ClipRecord) -> list[Take]:
    """Return the asset's takes that are made from the record's source."""
    return [take for take in asset.takes if source_of(take).has_source_of(record)]


def _check_new(same_source: list[Take], subject: str) -> None:
    if same_source:
        cause = f"It is already the clip '{same_source[0].name}'."
        raise KitbakeError("cannot-choose", subject, cause, "Change that clip, or add a frame range of it.")


def _nothing_to_play(asset: Asset, record: ClipRecord, subject: str) -> KitbakeError:
    if record.nla_track:
        cause = f"'{asset.name}' has no NLA track of this name with a strip on it."
        remedy = "Choose another track."
    else:
        cause = f"It keys nothing that '{asset.name}' has."
        remedy = "Click its own actor in the Assets list first."
    return KitbakeError("cannot-choose", subject, cause, remedy)


def _name_now(session: EditSession, asset: Asset, record: ClipRecord) -> str:
    """Return the name of the record's clip after an edit, or an empty string if the rules make no clip of it."""
    return _names_now(session, asset).get(record.id, "")


def _names_now(session: EditSession, asset: Asset) -> dict[int, str]:
    """Return the names that the asset's clips have after an edit, by the ids of their records."""
    now = session.find_again(asset)
    clips = session.clip_records(now) if now else {}
    return {record.id: name for name, record in clips.items()}
