"""Where one F-curve jumps for a reason other than its keys' interpolation: rounding and modifiers."""

import math
from typing import Any

import numpy as np
from bpy.types import FCurve

from ...core.arrays import Floats

_MOST_PER_FRAME = 4  # Steps or cycles that come faster than this are seen as motion.


def of_rounding(curve: FCurve, points: Floats, start: float, end: float) -> Floats:
    """Return the frames from `start` to `end` on which a curve of whole numbers changes its value.

    Blender holds booleans and enums until the next key, and rounds integers. `points` has each key's frame and value.
    """
    frames, values = points.T
    moving = np.flatnonzero(np.diff(values))
    if not len(moving) or (values != np.rint(values)).any():
        return np.empty(0)
    # A curve that is not rounded would hardly be whole at three irrational points of a segment.
    probes = frames[moving[0]] + np.sqrt([0.02, 0.15, 0.5]) * (frames[moving[0] + 1] - frames[moving[0]])
    if not all(curve.evaluate(frame).is_integer() for frame in probes.tolist()):
        return np.empty(0)
    first, last = max(start, frames[0]), min(end, frames[-1])
    grid = np.unique(np.concatenate([np.arange(math.ceil(first), last), [first, last], frames]))
    grid = grid[(grid >= first) & (grid <= last)].tolist()
    levels = [curve.evaluate(frame) for frame in grid]
    if not all(level.is_integer() for level in levels):
        return np.empty(0)
    return np.array([_change(curve, grid[n], grid[n + 1]) for n in np.flatnonzero(np.diff(levels))])


def _change(curve: FCurve, low: float, high: float) -> float:
    """Return the first frame after `low` from which the curve has the value that it has at `high`."""
    goal = curve.evaluate(high)
    while high - low > _gap(high):
        middle = (low + high) / 2
        if curve.evaluate(middle) == goal:
            high = middle
        else:
            low = middle
    return high


def _gap(frame: Any) -> Any:
    """Return a short time that is still longer than Blender's snapping to keys and its rounding of frames."""
    return np.maximum(2.0**-11, np.abs(frame) * 2.0**-22)


def through_modifiers(curve: FCurve, points: Floats, jumps: Floats, start: float, end: float) -> Floats:
    """Return the frames on which the curve jumps with its modifiers applied, given the `jumps` of its keys."""
    modifiers: list[Any] = [modifier for modifier in curve.modifiers if not modifier.mute and modifier.is_valid]
    if not modifiers:
        return jumps
    found = [jumps]
    for modifier in modifiers:
        if modifier.type == "CYCLES" and len(points) > 1:
            found.append(repeats(modifier, points, jumps, start, end))
        elif modifier.type == "STEPPED":
            found.append(_multiples(modifier.frame_offset, modifier.frame_step, start, end))
            found.append(np.array([modifier.frame_start, modifier.frame_end]))
        if modifier.use_restricted_range:
            found.append(np.array([modifier.frame_start, modifier.frame_end]))
    candidates = np.unique(np.concatenate(found))
    return _confirmed(curve, candidates[(candidates >= start) & (candidates <= end)])


def _multiples(origin: float, period: float, start: float, end: float) -> Floats:
    if period * _MOST_PER_FRAME < 1:
        return np.empty(0)
    return origin + period * np.arange(math.floor((start - origin) / period), math.ceil((end - origin) / period) + 1)


def repeats(modifier: Any, points: Floats, frames: Floats, start: float, end: float) -> Floats:
    """Return a Cycles modifier's seams, and each frame on which it repeats one of `frames`, around `start` to `end`."""
    first, last = points[0, 0], points[-1, 0]
    seams = _multiples(first, last - first, start, end)
    offsets = [frames - first]
    if "MIRROR" in (modifier.mode_before, modifier.mode_after):
        offsets.append(last - frames)
    return (seams[:, None] + np.concatenate([[0], *offsets])).ravel()


def _confirmed(curve: FCurve, candidates: Floats) -> Floats:
    """Return the candidates at which the value does jump, a moment later where the old one holds on the frame."""
    # Five samples around each give four changes. A jump is an inner one that dwarfs both outer ones.
    frames = candidates[:, None] + _gap(candidates)[:, None] * np.arange(-2, 3)
    values = np.array([curve.evaluate(frame) for frame in frames.ravel().tolist()]).reshape(-1, 5)
    change = np.abs(np.diff(values, axis=1))
    smooth = 8 * np.maximum(change[:, 0], change[:, 3]) + 1e-6 * np.maximum(np.abs(values[:, 2]), 1)
    return np.concatenate([frames[change[:, 1] > smooth, 2], frames[change[:, 2] > smooth, 3]])
