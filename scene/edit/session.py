"""An operator edits the stored choices through a session, and finds by name what it is meant for."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import bpy
from bpy.types import ID

from ...core.problem import KitbakeError, some
from ..assets import Asset, AssetRule, Item, Slot, Take
from ..blender.blend_file import open_path
from ..blender.text import full_name, name_of
from ..choices import AssetRecord, Choices, ClipRecord, Pointer
from ..discovery.find_assets import find_library
from ..storage import records
from ..storage.read_choices import current_records
from ..storage.repair import drop_deleted
from . import preview
from .joined_choices import JoinedChoices

Named = TypeVar("Named", Asset, Take, Item, Slot)


class EditSession:
    """A session holds the file's `records`, which an operator changes and saves, and the `library` that they give.

    The records still hold what was deleted, so that `problems` reports it until the artist has seen it. Starting a
    session raises KitbakeError if the records cannot be read. The `rule` is by default the panel's.
    """

    def __init__(self, rule: AssetRule | None = None) -> None:
        self._rule = rule or panel_rule()
        with preview.suspended():
            self.records = current_records()
            self._as_found = records.copy(self.records)
            self.find()
            self._joined = JoinedChoices(self.records, self.library.assets)
            if self._joined.moves:
                self.find()

    def find(self) -> None:
        """Make `library` and `problems` follow from `records`. Earlier assets and takes are then out of date."""
        standing = records.copy(self.records)
        deleted = drop_deleted(standing)
        with preview.suspended():
            self.library = find_library(Choices(tuple(standing)), self._rule)
        self._clip_ids = {record.top.target: [clip.id for clip in record.clips] for record in standing}
        problems = (problem for asset in self.library.assets for problem in asset.problems)
        lost = (problem for problem in problems if problem.code in ("lost-clip", "deleted-target"))
        self.problems = (*deleted, *lost)

    def find_again(self, asset: Asset) -> Asset | None:
        """Call `find`, and return what has become of the asset, or None if it is none any more."""
        self.find()
        return next((each for each in self.library.assets if each.top == asset.top), None)

    def save(self) -> bool:
        """Store the records that choose something, and tell whether they differ from those at the start."""
        for record in self.records:
            bound = record.bound_clip_ids
            record.clips = [clip for clip in record.clips if clip.id in bound or clip.is_added or clip.is_changed]
        self._joined.move_back()
        self.records = [record for record in self.records if not record.is_empty]
        # Even with no change, this notes the names and places by which deleted and renamed things are known.
        records.save(self.records)
        return self.records != self._as_found

    def forget_deleted(self) -> None:
        """Drop the choices whose targets are gone, and save.

        This also finishes the deletion of objects that only our pointers kept alive.
        """
        kept_alive = [ob for ob in bpy.data.objects if ob.users and not ob.users_collection]
        for asset in self.library.assets:
            record = self.record_of(asset)
            used = self.clip_records(asset).values()
            record.clips = [clip for clip in record.clips if any(clip.has_source_of(other) for other in used)]
            for item in record.items:
                item.hides = [part for part in item.hides if part.target in asset.meshes]
        drop_deleted(self.records)
        self.save()
        bpy.data.batch_remove([ob for ob in kept_alive if not ob.users])

    def record_at(self, top: ID) -> AssetRecord:
        """Return the record of the asset with this top object or container, which is added if there is none."""
        if all(record.top.target != top for record in self.records):
            self.records.append(AssetRecord(Pointer(top)))
        return next(record for record in self.records if record.top.target == top)

    def record_of(self, asset: Asset) -> AssetRecord:
        """Return the asset's record, which is added if there is none."""
        return self.record_at(asset.top)

    def clip_records(self, asset: Asset) -> dict[str, ClipRecord]:
        """Return the records of the asset's takes that have one, by the take's name."""
        by_id = {clip.id: clip for clip in self.record_of(asset).clips}
        ids = self._clip_ids.get(asset.top, [])  # In the order that `Take.choice` counts in.
        chosen = {take.name: ids[take.choice] for take in asset.takes if take.choice is not None}
        return {name: by_id[clip_id] for name, clip_id in chosen.items() if clip_id in by_id}

    def clip_records_for(self, asset: Asset, takes: Iterable[Take]) -> list[ClipRecord]:
        """Return a record for each of the takes, and add those that are missing."""
        known = self.clip_records(asset)
        return [known.get(take.name) or self.add_clip(asset, source_of(take)) for take in takes]

    def add_clip(self, asset: Asset, clip: ClipRecord) -> ClipRecord:
        """Add the record to the asset under an id that is not in use, and return it."""
        record = self.record_of(asset)
        clip.id = max((*(other.id for other in record.clips), *record.bound_clip_ids), default=0) + 1
        record.clips.append(clip)
        return clip


def panel_rule() -> AssetRule:
    """Return what makes one asset by the panel's options."""
    options: Any = getattr(bpy.context.scene, "kitbake", None)
    return AssetRule.of(options.assets, open_path(), takes_proxies=options.takes_proxies) if options else AssetRule()


def selected_assets(rule: AssetRule) -> list[str]:
    """Return the names of the assets with a selected object, or raise KitbakeError if there are none.

    Helpers do not count: assets can share a floor.
    """
    selected = set(bpy.context.view_layer.objects.selected)
    names = [asset.name for asset in EditSession(rule).library.assets if selected & asset.exported_objects]
    if not names:
        cause = "No object of an asset is selected."
        remedy = "Select one, or switch Selected Only off."
        raise KitbakeError("nothing-selected", "selection", cause, remedy)
    return names


def source_of(take: Take) -> ClipRecord:
    """Return a record that names what the take is made from, and changes nothing. It has no id yet."""
    if take.nla_track:
        tracks = (b.datablock.animation_data.nla_tracks[n] for b in take.bindings for n in b.nla_tracks)
        return track_source(take.nla_track, tracks)
    return ClipRecord(0, Pointer(take.source) if take.source else None, found_as=take.found_as)


def track_source(name: str, tracks: Iterable[Any]) -> ClipRecord:
    """Return a record, with no id yet, of the clip that the NLA tracks of this name make."""
    first = next((track.strips[0].action for track in tracks if track.strips and track.strips[0].action), None)
    return ClipRecord(0, nla_track=name, first_strip=Pointer(first) if first else None)


def pick(among: Sequence[Named], name: str, kind: str) -> Named:
    """Return the one with this name, or raise KitbakeError, which calls it a `kind` and lists the others."""
    for each in among:
        if each.name == name:
            return each
    remedy = f"Use one of: {some([each.name for each in among])}." if among else f"Add the {kind} first."
    raise KitbakeError("not-found", name, f"There is no such {kind}.", remedy)


def datablock_named(datablocks: Any, name: str, kind: str) -> Any:
    """Return the datablock with this name, or raise KitbakeError. A local one goes before a linked namesake."""
    for naming in (full_name, name_of):
        for datablock in datablocks:
            if naming(datablock) == name:
                return datablock
    raise KitbakeError("not-found", name or kind, f"There is no such {kind}.", "Choose one from the list.")


def check_name(name: str, taken: Iterable[str], kind: str) -> str | None:
    """Return a typed name without the spaces around it, or raise KitbakeError if it is taken.

    An empty one gives None, which leaves the name to the rules.
    """
    name = name.strip()
    if name in taken:
        raise KitbakeError("name-taken", name, f"Another {kind} has this name.", "Choose a different one.")
    return name or None
