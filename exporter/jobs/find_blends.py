"""Finds the .blend files that a command names, and the folder that each is exported to."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.problem import Problem
from ..output.file_names import FileNames


@dataclass(frozen=True)
class BlendFile:
    """This is one file to work on, or with a `problem` a place where none was found."""

    path: Path
    folder: Path  # Relative to the output folder.
    problem: Problem | None = None  # Why nothing was found here.


class BlendFinder:
    """A finder can be asked again as files come and go, and each file keeps the folder that it was given."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._names: dict[tuple[Path, str], FileNames] = defaultdict(FileNames)
        self._given: dict[tuple[Path, str, str], Path] = {}

    def find(self) -> list[BlendFile]:
        """Return the files that the arguments name now, each once. A file that is named alone gets no folder."""
        found: dict[str, BlendFile] = {}
        for argument in self._arguments:
            for entry in _expand(argument):
                found.setdefault(os.path.realpath(entry.path), entry)
        if len(self._arguments) == 1 and [entry.path for entry in found.values()] == [Path(self._arguments[0])]:
            return list(found.values())
        # Sorted, so that clashing stems are numbered alike in whatever order they were typed.
        folders = {real: self._folder_of(real, found[real]) for real in sorted(found)}
        return [BlendFile(entry.path, folders[real], entry.problem) for real, entry in found.items()]

    def _folder_of(self, real: str, entry: BlendFile) -> Path:
        parent = Path()
        for part in entry.folder.parts:
            parent = self._claim(parent, "folder", part, part)
        return self._claim(parent, "file", real, entry.path.stem)

    def _claim(self, parent: Path, kind: str, owner: str, name: str) -> Path:
        """`hero.blend` and the folder `hero` may share a name, as one holds actors and the other files' folders."""
        if (parent, kind, owner) not in self._given:
            self._given[parent, kind, owner] = parent / self._names[parent, kind].claim(name, "")
        return self._given[parent, kind, owner]


def _expand(argument: str) -> Iterator[BlendFile]:
    # Windows' shells leave patterns to the program.
    matches = [] if os.path.lexists(argument) else sorted(glob.glob(argument, recursive=True))  # noqa: PTH207
    for path in map(Path, matches or [argument]):
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise.
            yield BlendFile(path, Path())
        elif inside := list(_walk(path)):
            yield from inside
        else:
            cause, remedy = "This folder holds no .blend file.", "Check the path."
            yield BlendFile(path, Path(), Problem("no-file", str(path), cause, remedy, "error"))


def _walk(top: Path) -> Iterator[BlendFile]:
    """Yield the files below `top`, without backups, hidden files and hidden folders. Each folder is visited once."""
    errors: list[OSError] = []
    seen = {os.path.realpath(top)}
    for place, folders, files in os.walk(top, onerror=errors.append, followlinks=True):
        here = Path(place)
        for name in sorted(files):
            if name.lower().endswith(".blend") and not name.startswith("."):
                yield BlendFile(here / name, here.relative_to(top))
        fresh = []
        for name in sorted(folders):
            if not name.startswith(".") and (real := os.path.realpath(here / name)) not in seen:
                seen.add(real)
                fresh.append(name)
        folders[:] = fresh
    for error in errors:
        cause = f"This folder cannot be read: {error.strerror}."
        problem = Problem("no-file", error.filename, cause, "Check its permissions.", "error")
        yield BlendFile(Path(error.filename), Path(), problem)
