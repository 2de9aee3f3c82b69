"""Writing single files so that none is ever half written, and no input is lost."""

import contextlib
import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..core.problem import KitbakeError

Stamp = tuple[int, int, int]


def same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except (OSError, ValueError):
        return False


def write_files(contents: Mapping[Path, Iterable[bytes | memoryview]], inputs: Iterable[Path]) -> None:
    """All are written in full before the first takes its place."""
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
            drafts[path] = Path(os.path.realpath(path)).with_name(f".kitbake-{secrets.token_hex(6)}")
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
