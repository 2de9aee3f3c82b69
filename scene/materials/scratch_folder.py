"""The temporary folder through which materials and images pass."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.problem import KitbakeError
from ..blender.undo_log import UndoLog
from .image_files import is_whole_image


class ScratchFolder:
    """A scratch folder notes whether Blender cut an image short in it, as it does in silence on a full disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.had_short_image = False

    @contextmanager
    def image_folder(self) -> Iterator[str]:
        """Yield a new folder to save images in. At the end they are checked, and deleted unless they are held."""
        with TemporaryDirectory(dir=self.path, ignore_cleanup_errors=True) as folder:
            try:
                yield folder
            finally:
                self.had_short_image |= not all(is_whole_image(file.read_bytes()) for file in Path(folder).iterdir())

    @contextmanager
    def for_addon(self) -> Iterator[None]:
        """Make the glTF add-on save its images in `image_folder` during the block.

        It has no option for that. Its own folders fail the material if a virus scanner holds the image.
        """
        with UndoLog() as undo_log:
            undo_log.set(tempfile, "TemporaryDirectory", self.image_folder)
            yield


@contextmanager
def scratch_folder() -> Iterator[ScratchFolder]:
    """Yield a new scratch folder. An OSError in the block is raised as KitbakeError."""
    try:
        with TemporaryDirectory(prefix="kitbake-", ignore_cleanup_errors=True) as folder:
            yield ScratchFolder(Path(folder))
    except OSError as error:
        cause = f"Materials cannot pass through this temporary folder: {error.strerror}."
        raise KitbakeError(
            "cannot-write", tempfile.tempdir or "TMPDIR", cause, "Free some space, or set TMPDIR."
        ) from None
