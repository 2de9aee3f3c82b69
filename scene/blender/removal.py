"""Removes temporary datablocks. Blender searches the whole file for their users, at the same cost for one or many."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import bpy
from bpy.types import ID, Image

_WAITING = ".kitbake discarded"
_SEARCHED_FOR_EACH = 30  # Objects and materials. One more datablock may wait for each so many in the file.
_MOST_WAITING = 200  # Each scene among them slows every change down.


class _Batch(NamedTuple):
    waiting: list[ID]
    size: int


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextmanager
def batched_removal() -> Iterator[None]:
    """Let discarded datablocks wait for others within the block, so that each costs as much in a file of any size."""
    size = (len(bpy.data.objects) + len(bpy.data.materials)) // _SEARCHED_FOR_EACH
    batch = _Batch([], min(size, _MOST_WAITING))
    token = _batch.set(batch)
    try:
        yield
    finally:
        _batch.reset(token)
        _remove(batch.waiting)


def discard(datablock: ID) -> None:
    """Remove a datablock that nothing of the user's points to, at the latest when `batched_removal` ends."""
    waiting, size = _batch.get() or _Batch([], 0)
    waiting.append(datablock)
    if len(waiting) > size or isinstance(datablock, Image):  # An image can take hundreds of megabytes.
        _remove(waiting)
        return
    # The next one must get the same name as without the wait, because a bake's fingerprint includes names.
    for named in filter(None, (datablock, getattr(datablock, "shape_keys", None))):
        named.name = _WAITING


def _remove(waiting: list[ID]) -> None:
    if waiting:
        bpy.data.batch_remove(waiting)
        waiting.clear()
