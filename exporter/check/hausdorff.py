"""How far apart two meshes are when their vertices do not pair up."""

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats, Ints

_BITS = 16
_NEIGHBOURS = 4
_POINTS_AT_ONCE = 32


def hausdorff_distance(a: Floats, b: Floats) -> float:
    """The farthest that a point of either is from the nearest of the other. Neither may be empty."""
    corner = np.minimum(a.min(axis=0), b.min(axis=0))
    a, b = a.astype(float) - corner, b.astype(float) - corner
    size = max(a.max(), b.max())
    if not 0 < size < np.inf:
        return float(size)
    places_a, places_b = _along_curve(a / size), _along_curve(b / size)
    return max(_farthest(a, places_a, b, places_b), _farthest(b, places_b, a, places_a))


def _along_curve(points: Floats) -> Ints:
    """Places on a Z-order curve. The odd factor keeps a plane of symmetry off the curve's seams."""
    cells = (points * 0.737 * 2**_BITS).astype(np.int64)
    return sum(((cells >> bit & 1) << 3 * bit for bit in range(_BITS)), np.zeros_like(cells)) @ [1, 2, 4]


def _farthest(points: Floats, places: Ints, cloud: Floats, cloud_places: Ints) -> float:
    """Neighbours on the curve bound each point's distance. Only those that could be the farthest are searched for."""
    order = np.argsort(cloud_places)
    cloud, found = cloud[order], np.searchsorted(cloud_places[order], places)
    near = (cloud.take(found + step, axis=0, mode="clip") for step in range(-_NEIGHBOURS, _NEIGHBOURS))
    bounds: Floats = np.min([lengths(points - others) for others in near], axis=0)
    ranked, blocks = np.argsort(-bounds), _Blocks(cloud)
    farthest = 0.0
    for start in range(0, len(ranked), _POINTS_AT_ONCE):
        if bounds[ranked[start]] <= farthest:
            break
        farthest = max(farthest, blocks.farthest(points[ranked[start : start + _POINTS_AT_ONCE]], farthest))
    return farthest


class _Blocks:
    """A cloud in the curve's order, cut into blocks with a ball around each."""

    def __init__(self, cloud: Floats) -> None:
        size = int(len(cloud) ** 0.5 / 8) + 1
        self._points = np.pad(cloud, ((0, -len(cloud) % size), (0, 0)), mode="edge").reshape(-1, size, 3)
        self._centres = self._points.mean(axis=1)
        self._radii = lengths(self._points - self._centres[:, None]).max(axis=1)
        self._squares = lengths(self._centres) ** 2

    def farthest(self, points: Floats, known: float) -> float:
        """The largest distance of a point from the cloud, if that is more than `known`."""
        squares = self._squares - 2 * points @ self._centres.T + lengths(points)[:, None] ** 2
        best = lengths(points[:, None] - self._points[squares.argmin(axis=1)]).min(axis=1)
        open_rows = np.flatnonzero(best > known)
        rows, blocks = np.nonzero(squares[open_rows] <= (best[open_rows, None] + self._radii) ** 2)
        rows = open_rows[rows]
        np.minimum.at(best, rows, lengths(points[rows, None] - self._points[blocks]).min(axis=1))
        return float(best.max())
