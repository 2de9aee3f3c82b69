"""An actor's folder as the last export left it, how far it can be trusted, and the commit that follows it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...core.problem import Problem
from ...formats.index import Index, encode_index
from ...formats.merging.merge import merged_actor
from ...formats.records import to_json
from ..output.actor_folder import ActorFolder
from .build_record import BuildRecord, RecordedClip, record_of
from .source_file import SourceFile


@dataclass(frozen=True)
class Exported:
    index: Index
    notes: BuildRecord
    clips: tuple[str, ...]  # Those that this export answers for.
    baked: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()  # Apart from those in the clips' notes.


class PreviousExport:
    """With `ignore`, or in a new folder, it is an actor with nothing in it."""

    def __init__(self, folder: ActorFolder, source: SourceFile, *, ignore: bool = False) -> None:
        self.folder, self._source = folder, source
        self.index = (None if ignore else folder.previous) or Index(name="", model="")
        self.notes = record_of(self.index)
        unsealed = folder.previous_bytes.replace(f'"seal": "{self.notes.seal}"'.encode(), b'"seal": ""')
        self.is_unedited = self.notes.seal == _seal(unsealed)

    def source_of(self, clip: str) -> str:
        source = self.index.clips[clip].source
        return self.index.source if source is None else source

    def is_from_here(self, clip: str) -> bool:
        return self._source.is_this(self.source_of(clip))

    def gives_way(self, clip: str) -> bool:
        """To a clip of its name from another file: its own file has moved or is gone, or only linked the action."""
        return bool(self.notes.of(clip).linked) or not self._source.exists(self.source_of(clip))

    def is_intact(self, files: Iterable[str]) -> bool:
        return all(self.notes.files.get(name, "") == self.folder.digest(name) for name in files)

    def is_whole(self, clip: str) -> bool:
        return clip in self.index.clips and self.is_intact(self.index.files_of(clip))

    def is_present(self, clip: str) -> bool:
        return all(self.folder.path_of(name).is_file() for name in self.index.files_of(clip))

    def noted(self, clip: str) -> RecordedClip:
        """For a clip that stays. Its entry may be what was edited, and must not pass for baked under a new seal."""
        notes = self.notes.of(clip)
        return RecordedClip(notes if self.is_unedited else replace(notes, inputs=""), self.notes.facts_of(clip))

    def commit(self, index_name: str, index: Index, notes: BuildRecord) -> tuple[Index, BuildRecord]:
        folder = self.folder
        if index.merged:
            folder.stage(index.merged, merged_actor(index, folder.path_of))
        # A file that stays keeps the hash that it was written with, so that damage to it is still seen.
        files = {name: folder.staged_digest(name) or self.notes.files.get(name, "") for name in sorted(index.files())}
        notes = replace(notes, files=files, seal="")
        notes = replace(notes, seal=_seal(encode_index(replace(index, build=to_json(notes)))))
        index = replace(index, build=to_json(notes))
        folder.commit(index_name, index)
        return index, notes


def _seal(index: bytes) -> str:
    return hashlib.sha256(index).hexdigest()[:24]
