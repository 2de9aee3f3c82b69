"""Takes the items of other files out of an index and puts them back, so that few steps need to know them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ...formats.index import Index, ItemEntry
from ...formats.records import to_json
from .build_record import BuildRecord, ItemBuildRecord


class AddedItem(NamedTuple):
    """An added item is one that another file than the actor's has exported."""

    entry: ItemEntry
    record: ItemBuildRecord

    @property
    def source(self) -> str:
        """Return its .blend, as the index names it."""
        return self.entry.source or ""


def split_off_items(index: Index, record: BuildRecord) -> tuple[Index, BuildRecord, dict[str, AddedItem]]:
    """Return the index and its record without the added items, and those."""
    added = {
        name: AddedItem(entry, (record.items or {}).get(name) or ItemBuildRecord())
        for name, entry in index.items.items()
        if entry.source is not None
    }
    own = {name: entry for name, entry in index.items.items() if name not in added}
    return replace(index, items=own), replace(record, items=None), added


def with_added_items(index: Index, added: Mapping[str, AddedItem]) -> Index:
    """Return a sealed index with the added items, and their records in its `build`."""
    if not added:
        return index
    entries = index.items | {name: item.entry for name, item in added.items()}
    records = {name: to_json(added[name].record) for name in sorted(added)}
    return replace(index, items=dict(sorted(entries.items())), build={**(index.build or {}), "items": records})


def for_clips_of(item: AddedItem, index: Index) -> AddedItem:
    """Return the item without the files of clips that the index no longer has."""

    def kept(files: dict[str, str] | None) -> dict[str, str] | None:
        return {clip: file for clip, file in (files or {}).items() if clip in index.clips} or None

    return item._replace(entry=replace(item.entry, clips=kept(item.entry.clips), tracks=kept(item.entry.tracks)))
