"""Reads the artist's choices from the open file. Needs no add-on to be enabled, and changes nothing."""

from collections.abc import Iterable
from typing import Any

from ...core.problem import KitbakeError, Problem
from ..assets import Binding
from ..blender import versions
from ..choices import AssetChoice, Choices, ClipChoice, ItemChoice, SlotChoice
from ..discovery.find_assets import find_library
from . import records as store
from .repair import bound_datablock, drop_deleted, follow_parents, follow_renames, may_have_moved


def read_choices() -> Choices:
    try:
        records = current_records()
    except KitbakeError as error:
        return Choices(problems=(error.problem,))
    problems = drop_deleted(records)
    return choices_of(records, problems)


def current_records() -> list[store.AssetRecord]:
    """Brought up to date with what was renamed or given a parent. What was deleted is still in them."""
    records = store.load()
    follow_renames(records)
    if any(map(may_have_moved, records)):
        standing = store.copy(records)
        drop_deleted(standing)
        follow_parents(records, find_library(choices_of(standing)).assets)
    return records


def choices_of(records: list[store.AssetRecord], problems: Iterable[Problem] = ()) -> Choices:
    """Of records whose targets all exist. Clips keep their order."""
    return Choices(tuple(map(_asset, records)), tuple(problems))


def _asset(record: store.AssetRecord) -> AssetChoice:
    clips = {clip.id: _clip(clip) for clip in record.clips}
    return AssetChoice(
        top=_target(record.top),
        enabled=record.enabled,
        mode=record.mode,
        clips=tuple(clips.values()),
        items=tuple(_item(item, record, clips) for item in record.items),
        slots=tuple(_slot(slot.place, record) for slot in record.slots),
        kept_bones=tuple((_target(place.object), place.bone) for place in record.kept_bones),
    )


def _target(pointer: store.Pointer | None) -> Any:
    return pointer.target if pointer else None


def _clip(record: store.ClipRecord) -> ClipChoice:
    return ClipChoice(
        action=_target(record.action),
        nla_track=record.nla_track,
        found_as=record.found_as,
        is_cut=record.is_cut,
        name=record.name,
        enabled=record.enabled,
        frames=(record.frames[0], record.frames[-1]) if record.frames else None,
        loop=record.loop,
        mode=record.mode,
        root_motion=record.root_motion,
        bindings=tuple(map(_binding, record.bindings)),
    )


def _binding(record: store.BindingRecord) -> Binding:
    action = _target(record.action)
    chosen = (slot.identifier for slot in versions.action_slots(action) if slot.handle == record.action_slot)
    return Binding(bound_datablock(record), action, next(chosen, None))


def _item(record: store.ItemRecord, asset: store.AssetRecord, clips: dict[int, ClipChoice]) -> ItemChoice:
    return ItemChoice(
        object=_target(record.object),
        name=record.name,
        slot=_slot(record.slot, asset) if record.slot else None,
        bound=None if record.bound is None else tuple(clips[key] for key in record.bound if key in clips),
        mode=record.mode,
    )


def _slot(place: store.Place, asset: store.AssetRecord) -> SlotChoice:
    name = next((slot.name for slot in asset.slots if slot.place == place), None)
    return SlotChoice(_target(place.object), place.bone, name)
