"""This tells which joint a skinned vertex bends with, and so which layer its correctives belong to."""

import numpy as np

from .arrays import Floats, Ints
from .skeleton import Skeleton


def driving_joints(skeleton: Skeleton, nodes: Ints, weights: Floats) -> Ints:
    """Return a node for each vertex, from its (vertices, influences) `nodes` and `weights`.

    The topmost of a vertex's joints only carries it along: it is the others whose turning bends the skin there. So this
    is the heaviest of those, or the heaviest of all where none is lower than the rest.
    """
    depths = np.zeros(len(skeleton.names), int)
    for depth, level in enumerate(skeleton.levels, 1):
        depths[level] = depth
    own = np.where(weights > 0, depths[nodes], len(depths))
    is_lower = (weights > 0) & (own > own.min(axis=1, keepdims=True))
    return nodes[np.arange(len(nodes)), (weights + is_lower).argmax(axis=1)]
