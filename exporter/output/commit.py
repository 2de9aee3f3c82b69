"""Moves staged files into an actor's folder, all of them or none.

The files to replace or remove are copied first. Writing a plan then decides the commit, and renaming the plan takes it
back. So after a killed export, whoever locks the folder sees from the plan's name which way to go on.
"""

import contextlib
import errno
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.problem import KitbakeError
from ...formats.records import from_json, to_json
from .file_names import name_key

STAGING = ".kitbake-staging"
_PLAN = ".plan"
_UNDO = ".undo"
_COPIES = ".old"
_IS_WINDOWS = os.name == "nt"


@dataclass(frozen=True)
class _CommitPlan:
    """A commit plan names the files to put in place, to remove and to keep."""

    place: tuple[str, ...]  # The index is last.
    remove: tuple[str, ...]
    keep: tuple[str, ...]
    new: tuple[str, ...] = ()  # Those of `place` that replace no file.


def commit_files(folder: Path, place: Sequence[str], remove: Sequence[str], keep: Sequence[str]) -> None:
    """Put staged files in place, in their order, and then remove others. `keep` names all that the folder is to hold.

    Raise KitbakeError, with the file at fault, if that fails. The folder is then as it was.
    """
    staging = folder / STAGING
    old = [name for name in (*place, *remove) if (folder / name).exists()]
    plan = _CommitPlan(tuple(place), tuple(remove), tuple(keep), tuple(name for name in place if name not in old))
    for name in old:
        with writing(folder / name):
            _copy_old(folder / name, staging / _COPIES / name)
    with writing(folder):
        draft = staging / f"{_PLAN}-draft"
        draft.write_text(json.dumps(to_json(plan)), encoding="ascii")
        draft.replace(staging / _PLAN)
    finish_commit(folder)


def finish_commit(folder: Path) -> None:
    """Carry out a commit that was decided, or else take it back and raise KitbakeError. Remove the staging folder.

    It is safe to repeat from any point.
    """
    staging = folder / STAGING
    if not os.path.lexists(staging):
        return
    with writing(folder):
        if staging.is_symlink() or not staging.is_dir():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(staging))
        try:
            _carry_out(folder, _read_plan(staging / _PLAN))
        except KitbakeError:
            (staging / _PLAN).replace(staging / _UNDO)
            _clear_staging(folder)
            raise
        (staging / _PLAN).unlink(missing_ok=True)
        _clear_staging(folder)


def is_plain(name: str) -> bool:
    """Tell whether a name can be that of a file in an actor's folder."""
    return name not in ("", ".", "..", _PLAN, _UNDO, _COPIES) and not any(c in name for c in "/\\:\0")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError into a KitbakeError about this path."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause, remedy = "The disk is full.", "Free some space, or export to another disk."
        elif error.errno in (errno.EEXIST, errno.ENOTDIR):
            path = Path(error.filename or path)
            path = next((p for p in (path, *path.parents) if os.path.lexists(p)), path)
            cause, remedy = "A file is in the way of the folder.", "Move it away, or export to another folder."
        else:
            cause = f"It cannot be written: {(error.strerror or str(error)).rstrip('.')}."
            remedy = "Close it in any program that holds it open, check that you may write there, and export again."
        raise KitbakeError("cannot-write", str(path), cause, remedy) from None


def _copy_old(path: Path, copy: Path) -> None:
    """Copy a file with its time, so that an engine does not import it again if it is put back."""
    if _IS_WINDOWS:
        _patiently(path.replace, path)  # This fails for a file that is held open, before any other has changed.
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(path, copy)
    status = path.stat()
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _carry_out(folder: Path, plan: _CommitPlan) -> None:
    for name in plan.place:
        if (staged := folder / STAGING / name).exists():
            with writing(folder / name):
                _patiently(staged.replace, folder / name)
    kept = {name_key(name): folder / name for name in plan.keep}
    for name in plan.remove:
        old, twin = folder / name, kept.get(name_key(name))
        with writing(old), contextlib.suppress(FileNotFoundError):
            if twin and twin.exists() and twin.samefile(old):
                _patiently(old.replace, twin)  # Only the letter case changed, on a system that ignores it.
            else:
                _patiently(old.unlink)


def _clear_staging(folder: Path) -> None:
    """Put back the old files of a commit that was taken back, if there is one, and remove the staging folder."""
    staging = folder / STAGING
    plan = _read_plan(staging / _UNDO)
    # In this order, the index never names a file that is missing.
    gone = [name for name in plan.remove if not (folder / name).exists()]
    replaced = [name for name in plan.place if name not in plan.new and not (staging / name).exists()]
    for name in (*gone, *replaced):
        if (copy := staging / _COPIES / name).exists():
            with writing(folder / name):
                _patiently(copy.replace, folder / name)
    for name in plan.new:
        with writing(folder / name), contextlib.suppress(FileNotFoundError):
            _patiently((folder / name).unlink)
    (staging / _UNDO).unlink(missing_ok=True)
    shutil.rmtree(staging, ignore_errors=True)  # Without a plan, what a virus scanner still holds there does no harm.


def _read_plan(path: Path) -> _CommitPlan:
    with contextlib.suppress(FileNotFoundError, ValueError):
        plan = from_json(_CommitPlan, json.loads(path.read_bytes()))
        if all(map(is_plain, (*plan.place, *plan.remove, *plan.keep, *plan.new))):
            return plan
    return _CommitPlan((), (), ())


def _patiently(change: Callable[..., object], *paths: Path) -> None:
    """Rename or remove a file. Windows refuses while an engine or a virus scanner reads it, so try for two seconds."""
    for _ in range(40 if _IS_WINDOWS else 0):
        with contextlib.suppress(PermissionError):
            change(*paths)
            return
        time.sleep(0.05)
    change(*paths)
