"""This notices that a file, or the files of a folder, have changed."""

from pathlib import Path

from ..formats.file_io import Stamp, file_stamp


class FileWatcher:
    """A watcher is polled for changes to one file, or to a folder's files other than the hidden ones."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reported = self._seen = self._stamps()

    def poll(self) -> bool:
        """Return True once for each change, at the first call that finds nothing more written since the last."""
        last = self._seen
        self._seen = self._stamps()
        if self._seen != last or self._seen == self._reported:
            return False
        self._reported = self._seen
        return True

    def _stamps(self) -> dict[str, Stamp]:
        try:
            if self._path.is_dir():
                files = [file for file in self._path.iterdir() if not file.name.startswith(".")]
            else:
                files = [self._path]
        except OSError:
            return {}
        return {file.name: stamp for file in files if (stamp := file_stamp(file))}
