"""An actor's folder as the last export left it, how far it can be trusted, and the commit that follows it."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

from ...formats.index import Index, encode_index
from ...formats.records import to_json
from ..output.actor_folder import ActorFolder
from .build_record import BuildRecord, RecordedClip, record_of
from .source_file import SourceFile


class PreviousExport:
    """A previous export is what an actor's folder holds. With `ignore`, or in a new folder, that is nothing."""

    def __init__(self, folder: ActorFolder, source: SourceFile, *, ignore: bool = False) -> None:
        self.folder = folder
        self.source = source  # The open file.
        self.index = (None if ignore else folder.previous) or Index(name="", model="")
        self.record = record_of(self.index)
        unsealed = folder.previous_bytes.replace(f'"seal": "{self.record.seal}"'.encode(), b'"seal": ""')
        self.is_unedited = self.record.seal == _seal(unsealed)

    def source_of(self, clip: str) -> str:
        """Return the .blend that a clip came from, as the index names it."""
        source = self.index.clips[clip].source
        return self.index.source if source is None else source

    def is_from_here(self, clip: str) -> bool:
        """Tell whether a clip came from the open file."""
        return self.source.is_this(self.source_of(clip))

    def gives_way(self, clip: str) -> bool:
        """Tell whether another file's clip of this name may replace it: its file is gone, or only linked the action."""
        return bool(self.record.of(clip).linked) or not self.source.exists(self.source_of(clip))

    def is_intact(self, files: Iterable[str]) -> bool:
        """Tell whether the files are as they were written."""
        return all(self.record.files.get(name, "") == self.folder.digest(name) for name in files)

    def is_whole(self, clip: str) -> bool:
        """Tell whether the index has the clip, and all its files are as they were written."""
        return clip in self.index.clips and self.is_intact(self.index.files_of(clip))

    def is_present(self, clip: str) -> bool:
        """Tell whether all of a clip's files exist, altered or not."""
        return all(self.folder.path_of(name).is_file() for name in self.index.files_of(clip))

    def recorded(self, clip: str) -> RecordedClip:
        """Return what to record of a clip that stays.

        Its entry may be what was edited, and must not pass for baked under a new seal.
        """
        record = self.record.of(clip)
        return RecordedClip(record if self.is_unedited else replace(record, inputs=""), self.record.traits_of(clip))

    def commit(self, index_name: str, index: Index, record: BuildRecord) -> tuple[Index, BuildRecord]:
        """Put the staged files and the index in place, and return the index and its record as they were written."""
        folder = self.folder
        # A file that stays keeps the hash that it was written with, so that damage to it is still seen.
        files = {name: folder.staged_digest(name) or self.record.files.get(name, "") for name in sorted(index.files())}
        record = replace(record, files=files, seal="")
        record = replace(record, seal=_seal(encode_index(replace(index, build=to_json(record)))))
        index = replace(index, build=to_json(record))
        folder.commit(index_name, index)
        return index, record


def _seal(index: bytes) -> str:
    return hashlib.sha256(index).hexdigest()[:24]
