"""One look at the file together with its stored choices, which an operator changes and saves."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import bpy
from bpy.types import Object

from ...core.problem import KitbakeError, some
from ..assets import Asset, Item, Slot, Take
from ..blender.text import name_of
from ..discovery.find_assets import find_library
from ..storage import records as store
from ..storage.read_choices import choices_of, current_records
from ..storage.records import AssetRecord, ClipRecord, full_name, point_at
from ..storage.repair import drop_deleted
from . import preview

Named = TypeVar("Named", Asset, Take, Item, Slot)


class EditSession:
    """`records` still hold what was deleted, so that it is reported until the artist has seen it."""

    def __init__(self) -> None:
        with preview.suspended():
            self.records = current_records()
            self._as_found = store.copy(self.records)
            self.find()

    def find(self) -> None:
        """Makes `library` follow from `records`. Earlier assets and takes are then out of date."""
        standing = store.copy(self.records)
        deleted = drop_deleted(standing)
        with preview.suspended():
            self.library = find_library(choices_of(standing))
        self._clip_ids = {record.top.target: [clip.id for clip in record.clips] for record in standing}
        lost = (problem for asset in self.library.assets for problem in asset.problems if problem.code == "lost-clip")
        self.deleted = (*deleted, *lost)

    def save(self) -> bool:
        """Whether the choices differ from those that the scan began with."""
        for record in self.records:
            bound = {key for item in record.items for key in item.bound or ()}
            record.clips = [clip for clip in record.clips if clip.id in bound or clip.is_added or clip.is_changed]
        self.records = [record for record in self.records if record != AssetRecord(record.top)]
        store.save(self.records)  # It also notes the names and places by which deleted and renamed things are known.
        return self.records != self._as_found

    def forget_deleted(self) -> None:
        """Also finishes the deletion of objects that only our pointers kept alive."""
        kept_alive = [ob for ob in bpy.data.objects if ob.users and not ob.users_collection]
        for asset in self.library.assets:
            record, used = self.record_of(asset), self.clip_records(asset).values()
            record.clips = [clip for clip in record.clips if any(clip.has_source_of(other) for other in used)]
        drop_deleted(self.records)
        self.save()
        bpy.data.batch_remove([ob for ob in kept_alive if not ob.users])

    def record_at(self, top: Object) -> AssetRecord:
        if all(record.top.target != top for record in self.records):
            self.records.append(AssetRecord(point_at(top)))
        return next(record for record in self.records if record.top.target == top)

    def record_of(self, asset: Asset) -> AssetRecord:
        return self.record_at(asset.top)

    def clip_records(self, asset: Asset) -> dict[str, ClipRecord]:
        """By name, for the takes that have one."""
        by_id, ids = {clip.id: clip for clip in self.record_of(asset).clips}, self._clip_ids.get(asset.top, [])
        chosen = {take.name: ids[take.choice] for take in asset.takes if take.choice is not None}
        return {name: by_id[key] for name, key in chosen.items() if key in by_id}

    def clip_records_for(self, asset: Asset, takes: Iterable[Take]) -> list[ClipRecord]:
        """Makes those that are missing."""
        known = self.clip_records(asset)
        return [known.get(take.name) or self.add_clip(asset, source_of(take)) for take in takes]

    def add_clip(self, asset: Asset, clip: ClipRecord) -> ClipRecord:
        record = self.record_of(asset)
        bound = (key for item in record.items for key in item.bound or ())
        clip.id = max((*(other.id for other in record.clips), *bound), default=0) + 1
        record.clips.append(clip)
        return clip


def selected_assets() -> list[str]:
    """The names of those with a selected object. Helpers do not count: assets can share a floor."""
    selected, assets = set(bpy.context.view_layer.objects.selected), EditSession().library.assets
    names = [asset.name for asset in assets if selected & (set(asset.all_objects) - set(asset.helpers))]
    if not names:
        cause, remedy = "No object of an asset is selected.", "Select one, or switch Selected Only off."
        raise KitbakeError("nothing-selected", "selection", cause, remedy)
    return names


def source_of(take: Take) -> ClipRecord:
    """A record that names what the take is made from, and changes nothing."""
    if take.nla_track:
        tracks = (b.datablock.animation_data.nla_tracks[n] for b in take.bindings for n in b.nla_tracks)
        return track_source(take.nla_track, tracks)
    return ClipRecord(0, point_at(take.source) if take.source else None, found_as=take.found_as)


def track_source(name: str, tracks: Iterable[Any]) -> ClipRecord:
    first = next((track.strips[0].action for track in tracks if track.strips and track.strips[0].action), None)
    return ClipRecord(0, nla_track=name, first_strip=point_at(first) if first else None)


def pick(among: Sequence[Named], name: str, kind: str) -> Named:
    for each in among:
        if each.name == name:
            return each
    remedy = f"Use one of: {some([each.name for each in among])}." if among else f"Add the {kind} first."
    raise KitbakeError("not-found", name, f"There is no such {kind}.", remedy)


def datablock_named(datablocks: Any, name: str, kind: str) -> Any:
    """A local one goes before a linked one of the same name."""
    for naming in (full_name, name_of):
        for datablock in datablocks:
            if naming(datablock) == name:
                return datablock
    raise KitbakeError("not-found", name or kind, f"There is no such {kind}.", "Choose one from the list.")


def check_name(name: str, taken: Iterable[str], kind: str) -> str | None:
    """None for an empty one, which leaves the name to the rules."""
    name = name.strip()
    if name in taken:
        raise KitbakeError("name-taken", name, f"Another {kind} has this name.", "Choose a different one.")
    return name or None
