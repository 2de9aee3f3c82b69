"""The files that a .blend refers to, such as images, caches and libraries."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from ...core.problem import KitbakeError


def file_at(path: str, owner: Any) -> Path:
    """Return the file that a path stands for, where `owner` is the struct that holds it."""
    # Slashes are turned last, or a path on a server would start with //, which means beside the .blend.
    return Path(bpy.path.abspath(path, library=owner.id_data.library).replace("\\", "/"))


def tile_paths(image: Any) -> list[str]:
    """Return the path of each of an image's UDIM tiles, or its one path if it has none."""
    paths = []
    for number in [tile.number for tile in image.tiles] if image.source == "TILED" else [1001]:
        tile = f"u{(number - 1001) % 10 + 1}_v{(number - 1001) // 10 + 1}"
        paths.append(image.filepath_raw.replace("<UDIM>", str(number)).replace("<UVTILE>", tile))
    return paths


def is_present(file: Path) -> bool:
    """Tell whether the file exists. Raise OSError if the system does not say."""
    try:
        return file.is_file()
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            return False
        raise


def require_access(file: Path) -> None:
    """Raise KitbakeError if the file exists but cannot be opened."""
    with reading(file):
        if is_present(file):
            file.open("rb").close()


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Raise an OSError in the block as KitbakeError, so that no export goes on without the file."""
    try:
        yield
    except OSError as error:
        cause = f"The .blend uses this file, which cannot be read just now: {error.strerror}."
        remedy = "Check that you may read it, and that no program holds it."
        raise KitbakeError("cannot-read", str(file), cause, remedy) from None
