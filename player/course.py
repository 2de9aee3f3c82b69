"""An endless course along Z: up a slope, down steps, up steps and down a slope. It is the same all along X."""

import math
from bisect import bisect_right
from itertools import accumulate, pairwise

import numpy as np

from ..core.arrays import Floats
from ..runtime.ik.ground_probe import Hit
from ..runtime.ik.scalar_math import Vector

# Each piece's run and rise, in heights of the actor.
_STEPS_UP = [(0.0, 0.1), (0.6, 0.0)] * 6
_STEPS_DOWN = [(run, -rise) for run, rise in _STEPS_UP]
HILLS = ((1.2, 0.3), (1.5, 0.0), *_STEPS_DOWN, (1.0, 0.0), *_STEPS_UP, (1.0, 0.0), (3.6, -0.9), (1.5, 0.0), (2.4, 0.6))
LEVEL = ((18.0, 0.0),)


class Course:
    def __init__(self, pieces: tuple[tuple[float, float], ...], size: float) -> None:
        self._along = [0.0, *accumulate(run * size for run, _ in pieces)]
        self._heights = [0.0, *accumulate(rise * size for _, rise in pieces)]
        self.period = self._along[-1]

    def _surface(self, z: float) -> tuple[float, float]:
        """The height, and the rise for each metre."""
        z %= self.period
        end = min(bisect_right(self._along, z), len(self._along) - 1)
        rise = (self._heights[end] - self._heights[end - 1]) / (self._along[end] - self._along[end - 1])
        return self._heights[end - 1] + rise * (z - self._along[end - 1]), rise

    def height(self, z: float) -> float:
        return self._surface(z)[0]

    def raycast(self, origin: Vector, direction: Vector, distance: float) -> Hit | None:
        """For the vertical rays of foot placement."""
        x, y, z = origin
        height, rise = self._surface(z)
        length = math.hypot(1, rise)
        return (
            ((x, height, z), (0.0, 1 / length, -rise / length))
            if 0 <= (height - y) * direction[1] <= distance
            else None
        )

    def quads(self, half_width: float) -> Floats:
        """(N, 4, 3) for five periods round the origin: a causeway whose sides show its outline, on a wide floor."""
        outline = [
            (y, z + lap * self.period) for lap in range(-2, 3) for y, z in zip(self._heights, self._along, strict=True)
        ]
        (_, near), (_, far), wide, side = outline[0], outline[-1], 2.5 * self.period, half_width
        depth = min(self._heights) - 0.2 * (max(self._heights) - min(self._heights))
        quads = [[(-wide, depth, near), (-wide, depth, far), (wide, depth, far), (wide, depth, near)]]
        for a, b in pairwise(outline) if depth else ():
            quads.append([(-side, *a), (-side, *b), (side, *b), (side, *a)])
            quads.append([(side, *a), (side, *b), (side, depth, b[1]), (side, depth, a[1])])
            quads.append([(-side, *b), (-side, *a), (-side, depth, a[1]), (-side, depth, b[1])])
        return np.array(quads)
