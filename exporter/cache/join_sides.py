"""Makes one index of the two sides of a conflict that git has marked. The files in the folder decide between them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...core.problem import KitbakeError, Problem
from ...formats.index import Index
from ..output.actor_folder import ActorFolder
from ..output.file_names import name_key
from ..output.index_builder import with_clips_of, with_only_clips
from .added_items import AddedItem, split_off_items, with_added_items
from .build_record import BuildRecord, record_of
from .source_file import short_name


@dataclass(frozen=True)
class _Side:
    index: Index
    record: BuildRecord
    added: dict[str, AddedItem]


def join_sides(folder: ActorFolder) -> tuple[Index, BuildRecord, dict[str, AddedItem], list[Problem]]:
    """Return an index with the clips of both sides, its record, the added items of both, and warnings that tell of it.

    Raise KitbakeError if the sides are two actors, or give one file to two clips.
    """
    sides = [_Side(*split_off_items(index, record_of(index))) for index in folder.sides]
    ours, theirs = folder.sides
    if (ours.name, ours.source) != (theirs.name, theirs.source):
        raise _irreconcilable(folder, f"one has the actor from {ours.source}, and one from {theirs.source}")

    def matches(side: _Side, files: Iterable[str]) -> int:
        return sum(side.record.files.get(name, "") == folder.digest(name) for name in files)

    actor = max(sides, key=lambda side: matches(side, with_only_clips(side.index, ()).files()))
    index, records, files = with_only_clips(actor.index, ()), {}, dict(actor.record.files)
    problems = []
    for clip in sorted({*ours.clips, *theirs.clips}):
        holders = [side for side in sides if clip in side.index.clips]
        side = max(holders, key=lambda side: (matches(side, side.index.files_of(clip)), clip in side.record.clips))
        entry = side.index.clips[clip]
        if len(holders) == 1 and not folder.path_of(entry.file).is_file():
            continue  # The other side has removed it.
        index = with_clips_of(index, side.index, [clip])
        records[clip] = side.record.of(clip)
        files |= {name: side.record.files.get(name, "") for name in side.index.files_of(clip)}
        for other in {holder.index.clips[clip].source for holder in holders} - {entry.source}:
            kept, left_out = short_name(entry.source or ""), short_name(other or "")
            cause = f"The folder has a clip of this name from {kept}, so that of {left_out} is left out."
            remedy = f"Rename one of the two, and export {left_out} again."
            problems.append(Problem("clip-from-other-file", f"{index.name}.{clip}", cause, remedy))
    added = {}
    for name in sorted({name for side in sides for name in side.added} - index.items.keys()):
        holders = [side for side in sides if name in side.added]
        item = max(holders, key=lambda side: matches(side, side.added[name].entry.files())).added[name]
        if folder.path_of(item.entry.file).is_file():
            added[name], files = item, files | item.record.files
    names = with_added_items(index, added).files()
    if len(set(map(name_key, names))) < len(names):
        raise _irreconcilable(folder, "they give one file name to two clips or items")
    cause = "It had git's conflict markers. It now lists the clips and items of both sides."
    problems.append(Problem("index-recovered", folder.previous_name, cause, "Use git add on the folder, and commit."))
    return index, replace(actor.record, clips=records, files=files), added, problems


def _irreconcilable(folder: ActorFolder, why: str) -> KitbakeError:
    cause = f"It has git's conflict markers, and its sides cannot be joined: {why}."
    remedy = (
        "Take one side's files, with git checkout --ours or --theirs on the folder, and export again. Or start anew: "
        "export the actor's .blend with --replace, and the others with --add."
    )
    return KitbakeError("index-lost", str(folder.path / folder.previous_name), cause, remedy)
