"""The keys of many F-curves, read in bulk.

This is the one place that reads Blender's memory directly. `foreach_get` makes a call for each point, which on motion
capture takes longer than all the rest of an export, so each curve's array of keys is copied with `memmove` instead.
Nothing is ever written there.

Every read is guarded by `_memory_is_as_expected`. Where that fails, as it would in a Blender that lays keys out in
another way, they are read through the API, with the same result.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import FCurve

from ...core.arrays import Bools, Floats, Ints

CONSTANT, LINEAR, BEZIER = 0, 1, 2  # Blender's numbers for interpolations; higher ones are easings.

_POINTS = ("handle_left", "co", "handle_right")
# Blender's BezTriple, as .blend files have stored it since 2.71.
_RECORD = np.dtype(
    {
        "names": [*_POINTS, "interpolation"],
        "formats": ["V8", "V8", "V8", "u1"],
        "offsets": [0, 12, 24, 48],
        "itemsize": 72,
    }
)


@dataclass(frozen=True, eq=False)
class Keyframes:
    """Keyframes hold the keys of several curves, one curve's after another's. `starts` says where each begins."""

    starts: Ints  # (curves + 1,)
    left: Floats  # (keys, 2): frame and value of the handle
    points: Floats
    right: Floats
    interpolation: Ints  # (keys,), of the segment that the key begins

    @property
    def arrays(self) -> tuple[Floats, ...]:
        """Return all of the fields, to hash or to compare them."""
        return self.starts, self.left, self.points, self.right, self.interpolation

    @cached_property
    def curve(self) -> Ints:
        """Return the number of each key's curve, as (keys,)."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def begins_segment(self) -> Bools:
        """Return whether the next key is on the same curve, as (keys - 1,)."""
        return np.diff(self.curve) == 0

    def curves_with(self, keys: Bools) -> Bools:
        """Return for each curve whether the mask `keys` picks any of its keys."""
        found = np.zeros(len(self.starts) - 1, dtype=bool)
        found[np.searchsorted(self.starts, np.flatnonzero(keys), side="right") - 1] = True
        return found


def read_keys(fcurves: Sequence[FCurve]) -> Keyframes:
    """Return the curves' keys, copied from Blender's memory once the longest curve has shown that to be safe."""
    collections = [curve.keyframe_points for curve in fcurves]
    longest = max(collections, key=len, default=())
    if len(longest) > 1 and _memory_is_as_expected(longest):
        return _copied_from_memory(collections)
    return _fetched_by_api(collections)


def _memory_is_as_expected(keys: Any) -> bool:
    """Tell whether one curve's keys lie in memory as `_RECORD` says. It needs two keys or more.

    Their spacing is checked first, by addresses alone, so that no copy reads past the array's end. Then a copy has to
    equal what the API gives, byte for byte.
    """
    if keys[-1].as_pointer() - keys[0].as_pointer() != (len(keys) - 1) * _RECORD.itemsize:
        return False
    pairs = zip(_copied_from_memory([keys]).arrays, _fetched_by_api([keys]).arrays, strict=True)
    return all(copied.tobytes() == fetched.tobytes() for copied, fetched in pairs)


def _starts(collections: Sequence[Any]) -> Ints:
    return np.cumsum([0, *map(len, collections)], dtype=np.int64)


def _copied_from_memory(collections: Sequence[Any]) -> Keyframes:
    """Copy the keys straight from Blender's memory. That is safe only where they are `_RECORD.itemsize` apart."""
    starts = _starts(collections)
    records = np.empty(starts[-1], dtype=_RECORD)
    addresses = (records.ctypes.data + starts * _RECORD.itemsize).tolist()
    for keys, first, last in zip(collections, addresses, addresses[1:], strict=False):
        if last > first:
            ctypes.memmove(first, keys[0].as_pointer(), last - first)
    left, points, right = (records[name].copy().view(np.float32).reshape(-1, 2) for name in _POINTS)
    return Keyframes(starts, left, points, right, records["interpolation"].copy())


def _fetched_by_api(collections: Sequence[Any]) -> Keyframes:
    starts = _starts(collections)
    points = np.empty((3, starts[-1], 2), dtype=np.float32)
    interpolation = np.empty(starts[-1], dtype=np.uint8)
    for keys, first, last in zip(collections, starts.tolist(), starts[1:].tolist(), strict=False):
        if last > first:
            for name, array in zip(_POINTS, points, strict=True):
                keys.foreach_get(name, array[first:last].ravel())
            keys.foreach_get("interpolation", interpolation[first:last])
    return Keyframes(starts, points[0], points[1], points[2], interpolation)
