"""Which .blend file an actor or a clip came from."""

import os
from pathlib import Path


class Source:
    """The open file, as the index in `folder` names it."""

    def __init__(self, blend: Path | None, folder: Path) -> None:
        self._blend, self._folder = blend, folder
        self.text = ""
        if blend:
            try:
                self.text = Path(os.path.relpath(blend.resolve(), folder.resolve())).as_posix()
            except ValueError:  # On another drive.
                self.text = blend.resolve().as_posix()

    def is_this(self, source: str) -> bool:
        if source == self.text:
            return True
        return (
            self._blend is not None
            and self.exists(source)
            and self._blend.exists()
            and self.path(source).samefile(self._blend)
        )

    def exists(self, source: str) -> bool:
        return bool(source) and os.path.isfile(self.path(source))  # noqa: PTH113 (it takes any text)

    def path(self, source: str) -> Path:
        return Path(os.path.normpath(self._folder.resolve() / source))
