"""This tells how far an error in a node's transform moves the vertices below that node."""

import numpy as np

from .arrays import Floats
from .skeleton import Skeleton

# In tolerances. What carries little or nothing still has to turn: a game may hang something on it.
_LEAST_REACH = 20
EMPTY_REACH = 100


def node_stretches(matrices: Floats) -> Floats:
    """Return for each node the most that its (samples, nodes, 4, 4) matrices lengthen a direction, even under shear."""
    axes = np.ascontiguousarray(matrices[..., :3, :3].transpose(2, 3, 1, 0), dtype=np.float32)
    return np.sqrt(np.abs(np.einsum("ijnf,iknf->jknf", axes, axes)).sum(axis=0).max(axis=(0, 2)), dtype=float)


def least_radii(reach: Floats, stretch: Floats, tolerance: float) -> Floats:
    """Return how far each node's vertices lie in its own space, but no less than some tolerances in model space."""
    least = np.where(reach > 0, _LEAST_REACH, EMPTY_REACH) * tolerance / np.where(stretch > 1e-9, stretch, 1)
    return np.maximum(reach, least)


def track_levers(
    skeleton: Skeleton, translation: Floats, scale: Floats, stretch: Floats, radii: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return for each node the most that anything below it moves for a unit of its translation, rotation and scale.

    The nodes' own `translation` and `scale` are (samples, 3, nodes).
    """
    radius = radii.tolist()
    size = np.abs(scale).max(axis=(0, 1)).astype(float)
    offset = np.sqrt(np.einsum("fcn,fcn->fn", translation, translation).max(axis=0), dtype=float)
    for node, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
        if parent >= 0:
            radius[parent] = max(radius[parent], offset[node] + size[node] * radius[node])
    outer = np.where(skeleton.parents < 0, 1, stretch[skeleton.parents])
    return outer, outer * size * radius, outer * radius
