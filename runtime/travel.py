"""How far the root moves."""

import math
from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from ..core.arrays import Floats

# Metres along x, y and z in the root's own axes where the move began, and radians about Y.
Travel = tuple[float, float, float, float]
STILL: Travel = (0.0, 0.0, 0.0, 0.0)


class RootPath:
    """The root's place and heading through a clip. Plain floats, which for one node are faster than numpy."""

    def __init__(self, times: Floats, positions: Floats, headings: Floats) -> None:
        self._times: list[float] = times.tolist()
        self._points: list[list[float]] = np.column_stack([positions, headings]).tolist()

    def between(self, start: float, end: float) -> Travel:
        (x, y, z, heading), (to_x, to_y, to_z, to_heading) = self._at(start), self._at(end)
        return follow((0.0, 0.0, 0.0, -heading), (to_x - x, to_y - y, to_z - z, to_heading))

    def _at(self, time: float) -> list[float]:
        after = bisect_right(self._times, time)
        if after in (0, len(self._times)):
            return self._points[max(after - 1, 0)]
        fraction = (time - self._times[after - 1]) / (self._times[after] - self._times[after - 1])
        return [a + (b - a) * fraction for a, b in zip(self._points[after - 1], self._points[after], strict=True)]


def follow(first: Travel, second: Travel) -> Travel:
    """One move after another."""
    x, y, z, turn = first
    cosine, sine = math.cos(turn), math.sin(turn)
    ahead_x, ahead_y, ahead_z, more = second
    return x + cosine * ahead_x + sine * ahead_z, y + ahead_y, z - sine * ahead_x + cosine * ahead_z, turn + more


def weighted(parts: Iterable[tuple[Travel, float]]) -> Travel:
    total = STILL
    for part, weight in parts:
        if part is not STILL and weight:
            x, y, z, turn = total
            total = x + part[0] * weight, y + part[1] * weight, z + part[2] * weight, turn + part[3] * weight
    return total
