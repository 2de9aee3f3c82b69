"""Noticing that a file, or the files of a folder, have changed."""

import contextlib
from pathlib import Path


class Changes:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._known = self._seen = self._stamps()

    def settled(self) -> bool:
        """True once for each change, at the first call that finds nothing more written since the last."""
        last, self._seen = self._seen, self._stamps()
        if self._seen != last or self._seen == self._known:
            return False
        self._known = self._seen
        return True

    def _stamps(self) -> dict[str, tuple[int, int, int]]:
        stamps = {}
        with contextlib.suppress(OSError):
            files = self._path.iterdir() if self._path.is_dir() else [self._path]
            for file in (file for file in files if file == self._path or not file.name.startswith(".")):
                with contextlib.suppress(OSError):
                    status = file.stat()
                    stamps[file.name] = status.st_mtime_ns, status.st_size, status.st_ino
        return stamps
