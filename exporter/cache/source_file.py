"""Which .blend file an actor or a clip came from."""

import os
from pathlib import Path


class SourceFile:
    """The open file, as the index in `folder` names it. One that was never saved has the empty name."""

    def __init__(self, blend: Path | None, folder: Path) -> None:
        self._blend, self._folder = blend, folder.resolve()
        self.text = self.text_for(blend)

    def text_for(self, blend: Path | None) -> str:
        if blend is None:
            return ""
        try:
            return Path(os.path.relpath(blend.resolve(), self._folder)).as_posix()
        except ValueError:  # On another drive.
            return blend.resolve().as_posix()

    def is_this(self, source: str) -> bool:
        return self.are_one(source, self.text)

    def are_one(self, first: str, second: str) -> bool:
        """Also where letter case or a link tells the names apart."""
        if first == second:
            return True
        return self.exists(first) and self.exists(second) and self.path(first).samefile(self.path(second))

    def exists(self, source: str) -> bool:
        return bool(source) and os.path.isfile(self.path(source))  # noqa: PTH113 (it takes any text)

    def path(self, source: str) -> Path:
        return Path(os.path.normpath(self._folder / source))


def named(source: str) -> str:
    """For people."""
    return source.rpartition("/")[2] or "an unsaved file"
