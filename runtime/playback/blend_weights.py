"""This works out how much each input of a blend node counts, given the parameters."""

from bisect import bisect_right
from collections.abc import Callable, Mapping

import numpy as np

from ...core.blend_nodes import Additive, Blend1D, Blend2D, Lerp, Masked

Weights = list[tuple[str, float]]
Weigher = Callable[[Mapping[str, float]], Weights]


def weigher(node: Lerp | Additive | Masked | Blend1D | Blend2D) -> Weigher:
    """Return a function from the parameters to the node's inputs with their weights.

    Inputs that do not show may be left out. The base of an additive or masked node always has weight 1.
    """
    if isinstance(node, Blend1D):
        return _along_line(node)
    if isinstance(node, Blend2D):
        return _in_plane(node)

    def weigh(parameters: Mapping[str, float]) -> Weights:
        weight = min(max(parameters[node.weight], 0.0), 1.0) if isinstance(node.weight, str) else node.weight
        if isinstance(node, Lerp):
            return [(node.a, 1 - weight), (node.b, weight)]
        return [(node.base, 1.0), (node.overlay, weight)]

    return weigh


def _along_line(node: Blend1D) -> Weigher:
    names = sorted(node.points, key=node.points.__getitem__)
    places = [node.points[name] for name in names]

    def weigh(parameters: Mapping[str, float]) -> Weights:
        value = parameters[node.parameter]
        after = bisect_right(places, value)
        if after in (0, len(names)):
            return [(names[max(after - 1, 0)], 1.0)]
        fraction = (value - places[after - 1]) / (places[after] - places[after - 1])
        return [(names[after - 1], 1 - fraction), (names[after], fraction)]

    return weigh


def _in_plane(node: Blend2D) -> Weigher:
    """Weigh by gradient bands: an input fades out towards each other one, and the lowest fade is its weight."""
    names = list(node.points)
    points = np.array(list(node.points.values()), dtype=float)
    # The fade of i towards j is offsets[i, j] - towards[i, j] @ place: 1 at i's own place, and 0 at j's.
    towards = points[None] - points[:, None]
    towards /= np.square(towards).sum(axis=-1, keepdims=True).clip(1e-200)
    offsets = 1 + np.einsum("ijk,ik->ij", towards, points)

    def weigh(parameters: Mapping[str, float]) -> Weights:
        place = [min(max(parameters[name], -1e12), 1e12) for name in (node.x, node.y)]
        bands = (offsets - towards @ place).min(axis=1).tolist()
        found = [(name, band) for name, band in zip(names, bands, strict=True) if band > 1e-9] or [(names[0], 1.0)]
        total = sum(band for _, band in found)
        return [(name, band / total) for name, band in found]

    return weigh
