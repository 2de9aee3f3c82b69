"""Tells which files have been saved since they were last exported."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from ...formats.file_io import Stamp, file_stamp
from .find_blends import BlendFile

POLL_SECONDS = 0.25

Stamps = dict[str, Stamp | None]


class Watcher:
    """A file is due when it is new, or when it or a library or image that it uses has changed and come to rest."""

    def __init__(self, find: Callable[[], list[BlendFile]]) -> None:
        self._find = find
        self._exported: dict[Path, Stamps] = {}

    def note_start(self, path: Path) -> None:
        """Note the state of a file before its export, so that a save during that is not missed."""
        self._exported[path] = _stamps(self._exported.get(path, [str(path)]))

    def note_used(self, path: Path, files: Iterable[str]) -> None:
        """Watch these `files` as well for the .blend at `path`."""
        self._exported[path] = _stamps(files) | self._exported[path]

    def wait(self) -> list[BlendFile]:
        """Wait until some files are due, and return them."""
        earlier: dict[Path, Stamps] = {}
        while True:
            # Blender moves the old file aside as it saves, so a missing one is no change.
            present = [entry for entry in self._find() if not entry.problem and file_stamp(entry.path)]
            now = {entry.path: _stamps(self._exported.get(entry.path, [str(entry.path)])) for entry in present}
            changed = [entry for entry in present if now[entry.path] != self._exported.get(entry.path)]
            if due := [entry for entry in changed if now[entry.path] == earlier.get(entry.path)]:
                return due
            earlier = now
            time.sleep(POLL_SECONDS)


def _stamps(files: Iterable[str]) -> Stamps:
    return {file: file_stamp(file) for file in files}
