"""Reads what the first bytes of a .blend file say, without Blender."""

import contextlib
import gzip
import importlib
import re
import stat
from pathlib import Path

from ..core.problem import KitbakeError

_GZIP, _ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_HEADER = re.compile(rb"BLENDER(?:[-_][vV](\d)|\d\d-\d\d[vV](\d\d))(\d\d)")


def check_blend(path: Path) -> None:
    """Raise KitbakeError for what is missing, is unreadable or plainly is no .blend file."""
    try:
        head = b""
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            with path.open("rb") as stream:
                head = stream.read(64)
    except (FileNotFoundError, NotADirectoryError):
        raise KitbakeError("no-file", str(path), "There is no such file.", "Check the path.") from None
    except OSError as error:
        raise KitbakeError("no-file", str(path), f"It cannot be read: {error.strerror}.", "Check the path.") from None
    if head.startswith(b"version https://git-lfs"):
        raise KitbakeError("not-blend", str(path), "It is only a Git LFS pointer.", "Run `git lfs pull`.")
    if not head.startswith((b"BLENDER", _GZIP, _ZSTANDARD)):
        what = "not a .blend file" if head else "empty"
        if stat.S_ISDIR(mode):
            what = "a folder"
        raise KitbakeError("not-blend", str(path), f"It is {what}.", "Name a file that Blender saved.")


def saved_version(path: Path) -> tuple[int, int] | None:
    """Return the major and minor version of the Blender that saved the file, or None if that cannot be told."""
    with contextlib.suppress(Exception), path.open("rb") as stream:  # Each decompressor has errors of its own.
        head = stream.read(32)
        stream.seek(0)
        if head.startswith(_GZIP):
            head = gzip.GzipFile(fileobj=stream).read(32)
        elif head.startswith(_ZSTANDARD):
            # Blender brings this module along.
            head = importlib.import_module("zstandard").ZstdDecompressor().stream_reader(stream).read(32)
        if found := _HEADER.match(head):
            return int(found[1] or found[2]), int(found[3])
    return None
