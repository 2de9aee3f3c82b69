"""How far apart two clouds of points are, whatever their order and however often a point is repeated."""

import itertools
import math

import numpy as np

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_CELL_KEY = np.array([1, 1 << 20, 1 << 40])
_PAIRS_AT_ONCE = 2_000_000


def distance_mm(a, b):
    """The farthest that a point of either cloud is from the other. Infinite if only one is empty, or not finite."""
    a, b = (np.asarray(points, float).reshape(-1, 3) for points in (a, b))
    if not len(a) and not len(b):
        return 0.0
    if not (len(a) and len(b) and np.isfinite(a).all() and np.isfinite(b).all()):
        return math.inf
    return 1000 * float(max(nearest(a, b).max(), nearest(b, a).max()))


def nearest(points, cloud):
    """For each point its distance to the cloud, searched in ever coarser grids."""
    both = np.concatenate([points, cloud])
    points, cloud = points - both.min(axis=0), cloud - both.min(axis=0)
    reach = max(np.ptp(both, axis=0).max(), 1e-9) / 1000
    found = np.full(len(points), np.inf)
    while len(left := np.flatnonzero(found > reach / 4)):
        found[left] = _within(points[left], cloud, reach)
        reach *= 4
    return found


def _within(points, cloud, reach):
    # In cells twice the reach wide, all that is within reach of a point lies in the eight cells nearest to it.
    keys = np.floor(cloud / (2 * reach)).astype(np.int64) @ _CELL_KEY
    order = np.argsort(keys)
    keys, cloud = keys[order], cloud[order]
    cells = (np.floor(points / (2 * reach) - 0.5).astype(np.int64) @ _CELL_KEY)[:, None] + _CORNERS @ _CELL_KEY
    starts = np.searchsorted(keys, cells.ravel())
    counts = np.searchsorted(keys, cells.ravel(), "right") - starts
    best = np.full(len(points), np.inf)
    filled = np.flatnonzero(counts)
    for part in np.array_split(filled, 1 + counts.sum() // _PAIRS_AT_ONCE):
        owners = np.repeat(part // 8, counts[part])
        others = np.arange(len(owners)) + np.repeat(starts[part] - np.cumsum(counts[part]) + counts[part], counts[part])
        np.minimum.at(best, owners, np.linalg.norm(points[owners] - cloud[others], axis=1))
    return best


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
