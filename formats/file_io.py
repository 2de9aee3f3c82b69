"""Reads files up to a limit, decodes text, and writes files so that none is half written and no input is lost."""

import codecs
import contextlib
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..core.problem import KitbakeError

Stamp = tuple[int, int, int]


def read_bounded(path: Path, limit: int, *, if_not_regular: str | None = None) -> bytes | None:
    """Return a file's bytes, or None if it has more than `limit`.

    Raise KitbakeError if it cannot be read. A pipe is read like a file, unless `if_not_regular` gives the remedy with
    which to refuse all but regular files. Those are refused by their size, unread, which suits high limits.
    """
    try:
        if if_not_regular is None:
            with path.open("rb") as stream:
                data = stream.read(limit + 1)
            return data if len(data) <= limit else None
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise KitbakeError("no-file", str(path), "This is no regular file.", if_not_regular)
        return path.read_bytes() if status.st_size <= limit else None
    except OSError as error:
        raise KitbakeError("no-file", str(path), f"It cannot be read: {error.strerror}.", "Check the path.") from None


def decode_text(data: bytes, *declared: str) -> str:
    """Decode UTF-32 or UTF-16 if the first bytes show it, else try UTF-8, the `declared` encodings and Windows-1252.

    It never fails: bytes that do not fit become U+FFFD. A UTF-8 byte order mark stays in the text.
    """
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if 0 in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    for encoding in ("utf-8", *declared):
        with contextlib.suppress(ValueError, LookupError):
            return data.decode(encoding)
    return data.decode("cp1252", "replace")


def same_file(a: Path, b: Path) -> bool:
    """Tell whether two paths lead to one existing file, also through links."""
    try:
        return a.samefile(b)
    except (OSError, ValueError):
        return False


def write_files(contents: Mapping[Path, Iterable[bytes | memoryview]], inputs: Iterable[Path]) -> None:
    """Write each file from its chunks, all in full before the first takes its place.

    Raise KitbakeError if one of them is among `inputs`, is no regular file, or cannot be written.
    """
    inputs = list(inputs)
    for path in contents:
        if any(same_file(path, source) for source in inputs):
            raise KitbakeError("overwrites-input", str(path), "This is one of the inputs.", "Choose another output.")
        if path.exists() and not path.is_file():
            raise KitbakeError("cannot-write", str(path), "This is no regular file.", "Name a file to write.")
    drafts: dict[Path, Path] = {}
    try:
        for path, chunks in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = Path(os.path.realpath(path)).with_name(f".kitbake-{os.urandom(6).hex()}")
            with drafts[path].open("xb") as stream:
                stream.writelines(chunks)
        for path, draft in drafts.items():
            draft.replace(os.path.realpath(path))
    except OSError as error:
        cause = f"It cannot be written: {error.strerror or error}."
        raise KitbakeError("cannot-write", str(path), cause, "Check the folder, or choose another output.") from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def file_stamp(path: Path | str) -> Stamp | None:
    """Return what changes whenever a file or folder is written or replaced, or None where there is none."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
