"""Many affine matrices at once: (..., 4, 4), for column vectors.

Results are in Fortran order. Each component then lies together in memory, and numpy works on it several times faster.
"""

import numpy as np

from .arrays import Floats, Ints


def blank(shape: tuple[int, ...]) -> Floats:
    """Matrices of which only the last row is set."""
    matrices = np.empty((*shape, 4, 4), order="F")
    matrices[..., 3, :] = (0, 0, 0, 1)
    return matrices


def compose(outer: Floats, inner: Floats) -> Floats:
    """`outer @ inner`"""
    result = blank(np.broadcast_shapes(outer.shape[:-2], inner.shape[:-2]))
    np.einsum("...ik,...kj->...ij", outer[..., :3, :3], inner[..., :3, :], out=result[..., :3, :])
    result[..., :3, 3] += outer[..., :3, 3]
    return result


def select(values: Floats, nodes: Ints) -> Floats:
    """`values[:, nodes]`"""
    return values.T.take(nodes, axis=-2).T
