"""Pairs the vertices of a written mesh with those of the same mesh as it is laid out now.

Subdivision gives UVs that differ in their last bit from run to run. So a vertex may have more or fewer copies than it
had, in another order. Copies are neighbours, and lie in one place.
"""

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats, Ints

_FOR_ANOTHER_ROW = 0.02  # How much nearer a normal has to be, for each row that its copy is farther off.


def matching_rows(
    written: tuple[Floats, Floats], now: tuple[Floats, Floats], slack: float, step: float = 0
) -> Ints | None:
    """Return a row of `written` for each of `now`, or None unless they lie within `slack` of each other.

    Both are positions and normals. The written positions may be rounded to a grid of this `step`.
    """
    (old_places, old_normals), (places, normals) = written, now
    if step:  # Neighbours may have come to lie in one place.
        places = np.rint(places.astype(np.float32) / step) * step
    old_starts, starts = _runs(old_places, slack), _runs(places, slack)
    if len(old_starts) != len(starts):
        return None
    counts = np.diff(starts)
    first, old_counts = old_starts[:-1].repeat(counts), np.diff(old_starts).repeat(counts)
    rank = np.arange(len(places)) - starts[:-1].repeat(counts)
    rows, least = first.copy(), np.full(len(places), np.inf)
    for copy in range(old_counts.max()):
        own = np.flatnonzero(copy < old_counts)
        costs = lengths(old_normals[first[own] + copy] - normals[own]) + _FOR_ANOTHER_ROW * np.abs(rank[own] - copy)
        is_better = costs < least[own]
        rows[own[is_better]], least[own[is_better]] = first[own[is_better]] + copy, costs[is_better]
    return rows if lengths(old_places[rows] - places).max() <= slack + 2 * step else None


def _runs(places: Floats, slack: float) -> Ints:
    """Return where each run of copies starts, and where the last one ends."""
    return np.concatenate([[0], 1 + np.flatnonzero(lengths(np.diff(places, axis=0)) > slack), [len(places)]])
