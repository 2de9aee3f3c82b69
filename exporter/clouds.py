"""How far apart two meshes are when their vertices do not pair up."""

import numpy as np

from ..core.arrays import Floats, Ints
from .space import lengths

_BITS = 16
_NEIGHBOURS = 4
_PAIRS_AT_ONCE = 1_000_000


def cloud_gap(a: Floats, b: Floats) -> float:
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
    ranked, squares = np.argsort(-bounds), lengths(cloud) ** 2
    farthest, batch = 0.0, max(min(_PAIRS_AT_ONCE // len(cloud), 64), 1)
    for start in range(0, len(ranked), batch):
        if bounds[ranked[start]] <= farthest:
            break
        chosen = points[ranked[start : start + batch]]
        nearest = (squares - 2 * chosen @ cloud.T).argmin(axis=1)
        farthest = max(farthest, float(lengths(chosen - cloud[nearest]).max()))
    return farthest
