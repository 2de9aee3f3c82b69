"""This tells which joints a skinned vertex bends with, and so which layers its correctives belong to."""

import numpy as np

from .arrays import Floats, Ints
from .skeleton import Skeleton


def driving_weights(skeleton: Skeleton, nodes: Ints, weights: Floats) -> Floats:
    """Return how much each of its joints bends a vertex, from its (vertices, influences) `nodes` and skin `weights`.

    The topmost of them only carries the vertex along: it is the others whose turning bends the skin there. So those
    share the whole by their weights, or all do where none is lower than the rest.
    """
    depths = np.zeros(len(skeleton.names), int)
    for depth, level in enumerate(skeleton.levels, 1):
        depths[level] = depth
    own = np.where(weights > 0, depths[nodes], len(depths))
    lower = weights * (own > own.min(axis=1, keepdims=True))
    driving = np.where(lower.any(axis=1, keepdims=True), lower, weights)
    return driving / np.maximum(driving.sum(axis=1, keepdims=True), 1e-30)
