"""This makes the ground that an actor walks on in the player."""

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
# Up a slope, down steps, up steps and down a slope.
HILLS = ((1.2, 0.3), (1.5, 0.0), *_STEPS_DOWN, (1.0, 0.0), *_STEPS_UP, (1.0, 0.0), (3.6, -0.9), (1.5, 0.0), (2.4, 0.6))
LEVEL = ((18.0, 0.0),)


class Course:
    """A course repeats its pieces along Z without end, and is the same all along X.

    Each piece is a run and a rise, in multiples of `size` metres.
    """

    def __init__(self, pieces: tuple[tuple[float, float], ...], size: float) -> None:
        self._along = [0.0, *accumulate(run * size for run, _ in pieces)]
        self._heights = [0.0, *accumulate(rise * size for _, rise in pieces)]
        self.period = self._along[-1]

    def _surface(self, z: float) -> tuple[float, float]:
        """Return the height at `z`, and the rise for each metre."""
        z %= self.period
        end = min(bisect_right(self._along, z), len(self._along) - 1)
        rise = (self._heights[end] - self._heights[end - 1]) / (self._along[end] - self._along[end - 1])
        return self._heights[end - 1] + rise * (z - self._along[end - 1]), rise

    def height(self, z: float) -> float:
        """Return the ground's y at `z`, in metres."""
        return self._surface(z)[0]

    def raycast(self, origin: Vector, direction: Vector, distance: float) -> Hit | None:
        """Return the point and normal that a vertical ray of foot placement hits, or None."""
        x, y, z = origin
        height, rise = self._surface(z)
        if not 0 <= (height - y) * direction[1] <= distance:
            return None
        length = math.hypot(1, rise)
        return (x, height, z), (0.0, 1 / length, -rise / length)

    def quads(self, half_width: float) -> Floats:
        """Return (N, 4, 3) corners for five periods round the origin.

        They make a causeway whose sides show its outline, on a wide floor.
        """
        outline = [
            (y, z + lap * self.period) for lap in range(-2, 3) for y, z in zip(self._heights, self._along, strict=True)
        ]
        near, far = outline[0][1], outline[-1][1]
        wide = 2.5 * self.period
        side = half_width
        depth = min(self._heights) - 0.2 * (max(self._heights) - min(self._heights))
        quads = [[(-wide, depth, near), (-wide, depth, far), (wide, depth, far), (wide, depth, near)]]
        for a, b in pairwise(outline) if depth else ():
            quads.append([(-side, *a), (-side, *b), (side, *b), (side, *a)])
            quads.append([(side, *a), (side, *b), (side, depth, b[1]), (side, depth, a[1])])
            quads.append([(-side, *b), (-side, *a), (-side, depth, a[1]), (-side, depth, b[1])])
        return np.array(quads)
