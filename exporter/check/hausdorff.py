"""Measures how far apart two meshes are when their vertices do not pair up."""

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats, Ints

_BITS = 16
_NEIGHBOURS = 4
_POINTS_AT_ONCE = 32


def hausdorff_distance(a: Floats, b: Floats) -> float:
    """Return the farthest that a point of either set is from the nearest of the other. Neither may be empty."""
    corner = np.minimum(a.min(axis=0), b.min(axis=0))
    a, b = a.astype(float) - corner, b.astype(float) - corner
    size = max(a.max(), b.max())
    if not 0 < size < np.inf:
        return float(size)
    places_a, places_b = _along_curve(a / size), _along_curve(b / size)
    return max(_farthest(a, places_a, b, places_b), _farthest(b, places_b, a, places_a))


def _along_curve(points: Floats) -> Ints:
    """Return places on a Z-order curve. The odd factor keeps a plane of symmetry off the curve's seams."""
    cells = (points * 0.737 * 2**_BITS).astype(np.int64)
    # The three coordinates' bits are interleaved.
    return sum(((cells >> bit & 1) << 3 * bit for bit in range(_BITS)), np.zeros_like(cells)) @ [1, 2, 4]


def _farthest(points: Floats, places: Ints, others: Floats, other_places: Ints) -> float:
    """Return the largest distance of a point from the others.

    Neighbours on the curve bound each point's distance, so only those that could be the farthest are searched for.
    """
    order = np.argsort(other_places)
    others = others[order]
    found = np.searchsorted(other_places[order], places)
    near = (others.take(found + step, axis=0, mode="clip") for step in range(-_NEIGHBOURS, _NEIGHBOURS))
    bounds: Floats = np.min([lengths(points - neighbours) for neighbours in near], axis=0)
    ranked = np.argsort(-bounds)
    blocks = _Blocks(others)
    farthest = 0.0
    for start in range(0, len(ranked), _POINTS_AT_ONCE):
        if bounds[ranked[start]] <= farthest:
            break
        farthest = max(farthest, blocks.farthest(points[ranked[start : start + _POINTS_AT_ONCE]], farthest))
    return farthest


class _Blocks:
    """This cuts points that are in the curve's order into blocks, with a ball around each."""

    def __init__(self, points: Floats) -> None:
        size = int(len(points) ** 0.5 / 8) + 1
        self._points = np.pad(points, ((0, -len(points) % size), (0, 0)), mode="edge").reshape(-1, size, 3)
        self._centres = self._points.mean(axis=1)
        self._radii = lengths(self._points - self._centres[:, None]).max(axis=1)
        self._squares = lengths(self._centres) ** 2

    def farthest(self, points: Floats, known: float) -> float:
        """Return the largest distance of a point from the blocks' points, if that is more than `known`."""
        # The block with the nearest centre gives a first answer. Only balls that reach nearer can better it.
        squares = self._squares - 2 * points @ self._centres.T + lengths(points)[:, None] ** 2
        best = lengths(points[:, None] - self._points[squares.argmin(axis=1)]).min(axis=1)
        open_rows = np.flatnonzero(best > known)
        rows, blocks = np.nonzero(squares[open_rows] <= (best[open_rows, None] + self._radii) ** 2)
        rows = open_rows[rows]
        np.minimum.at(best, rows, lengths(points[rows, None] - self._points[blocks]).min(axis=1))
        return float(best.max())
