"""Finds the least that restores a recorded mesh: one transform, or some of its frames."""

from collections.abc import Callable

import numpy as np

from ...core.affine import nearest_rotation
from ...core.arrays import Floats

ReadFrame = Callable[[int], Floats]  # A frame's positions and normals: (2, vertices, 3).

_NORMAL_TOLERANCE = 0.035  # Two degrees.


def is_close(a: Floats, b: Floats, tolerance: float) -> bool:
    """Tell whether two frames agree: all positions within `tolerance`, and all normals within two degrees."""
    difference = a - b
    positions, normals = np.einsum("kvi,kvi->kv", difference, difference).max(axis=1, initial=0)
    return bool(positions <= tolerance**2 and normals <= _NORMAL_TOLERANCE**2)


def kept_frames(read: ReadFrame, times: Floats, first: int, last: int, tolerance: float) -> list[int]:
    """Return the frames from `first` to `last` between which the others can be interpolated.

    That is only the first if the mesh stands still. `tolerance` is in the frames' own space.
    """
    if all(is_close(read(first), read(number), tolerance) for number in range(last, first, -1)):
        return [first]

    def bridges(start: int, end: int) -> bool:
        before = read(start)
        change = read(end) - before
        shares = (times - times[start]) / (times[end] - times[start])
        # The middle is the likeliest to be off, so it is tried first.
        inside = sorted(range(start + 1, end), key=lambda number: abs(2 * number - start - end))
        return all(is_close(before + change * np.float32(shares[n]), read(n), tolerance) for n in inside)

    kept = [first]
    while (start := kept[-1]) < last:
        good, bad = start + 1, last + 1
        while good + 1 < bad:
            # Doubling and then halving keeps a long calm stretch from costing its length squared.
            end = min(2 * good - start, last) if bad > last else (good + bad) // 2
            good, bad = (end, bad) if bridges(start, end) else (good, end)
        kept.append(good)
    return kept


def rigid_motion(read: ReadFrame, count: int, tolerance: float) -> Floats | None:
    """Return the (count, 4, 4) matrices that take the first frame to each, or None unless it moves as one piece."""
    first = read(0).astype(float)
    centre = first[0].mean(axis=0)
    first[0] -= centre
    matrices = np.tile(np.eye(4), (count, 1, 1))
    for number in (count // 2, *range(1, count)):  # The middle first, to fail early.
        frame = read(number).astype(float)
        moved_centre = frame[0].mean(axis=0)
        frame[0] -= moved_centre
        # The Kabsch method gives the turn that fits best.
        turn = nearest_rotation(frame[0].T @ first[0])
        if not is_close(first @ turn.T, frame, tolerance):
            return None
        matrices[number, :3, :3] = turn
        matrices[number, :3, 3] = moved_centre - turn @ centre
    return matrices
