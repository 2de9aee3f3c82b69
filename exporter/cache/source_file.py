"""Tells which .blend file an actor or a clip came from."""

import contextlib
import os
from pathlib import Path

from ...formats.index import Index


class SourceFile:
    """A source file is the open file, seen from an actor's folder.

    An index names a .blend by its path from that folder, with slashes. One that was never saved has the empty name.
    """

    def __init__(self, blend: Path | None, folder: Path) -> None:
        self.folder = folder
        self._real_folder = folder.resolve()
        self.text = self.text_for(blend)

    def text_for(self, blend: Path | None) -> str:
        """Return the name that the index gives a .blend."""
        if blend is None:
            return ""
        try:
            return Path(os.path.relpath(blend.resolve(), self._real_folder)).as_posix()
        except ValueError:  # On another drive.
            return blend.resolve().as_posix()

    def is_this(self, source: str) -> bool:
        """Tell whether a name in the index means the open file."""
        return self.are_one(source, self.text)

    def added_items(self, index: Index) -> list[str]:
        """Return the names of the items that the open file has added to an actor."""
        return [name for name, item in index.items.items() if item.source is not None and self.is_this(item.source)]

    def are_one(self, first: str, second: str) -> bool:
        """Tell whether two names mean one file, also where letter case or a link tells them apart."""
        if first == second:
            return True
        return self.exists(first) and self.exists(second) and self.path(first).samefile(self.path(second))

    def exists(self, source: str) -> bool:
        """Tell whether a name in the index leads to a file."""
        return bool(source) and os.path.isfile(self.path(source))  # noqa: PTH113 (it takes any text)

    def is_gone(self, source: str, actors: str) -> bool:
        """Tell whether a file that has added to an actor no longer exists. `actors` names the actor's own."""
        # Once the folder has moved, no file is found. That does not show that any is gone.
        can_tell = self.exists(actors) or short_name(source) == short_name(self.text)
        return can_tell and not self.exists(source)

    def beside(self, source: str, actors: str) -> str:
        """Return the name of a file that is no longer found, if it has moved along with the actor's.

        `actors` is the old name of the open file. Any other `source` is returned as it is.
        """
        if source and actors and self.text and not self.exists(source):
            with contextlib.suppress(ValueError):  # They were on two drives.
                way = os.path.relpath(self.path(source), self.path(actors).parent)
                if self.exists(moved := self.text_for(self.path(self.text).parent / way)):
                    return moved
        return source

    def path(self, source: str) -> Path:
        """Return the absolute path that a name in the index leads to."""
        return Path(os.path.normpath(self._real_folder / source))


def short_name(source: str) -> str:
    """Return what a message calls the .blend of this name in an index."""
    return source.rpartition("/")[2] or "an unsaved file"
