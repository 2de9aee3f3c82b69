"""Finds the logical nodes whose matrices translation, rotation and scale cannot hold."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.affine import compose, gram, is_singular, lengths, select
from ...core.arrays import Floats
from ..traits import Trait, TraitKind
from .decompose import local_poses
from .logical_nodes import LogicalNode

# The share of the tolerance that one node's ignored shear may take. Blender's IK solver leaves about half as much.
_SLACK = 0.1


def node_traits(nodes: Sequence[LogicalNode], worlds: Floats, spans: Floats, tolerance: float) -> Iterator[Trait]:
    """Yield which nodes are scaled unevenly, skewed, or sheared against their parent, by more than may be ignored.

    `worlds` is (samples, nodes, 4, 4) in model space, and `tolerance` is in metres. `spans` is how far anything that
    hangs on each node lies from it, in its own space.
    """
    # Under an even scale the axes' dot products are equal on the diagonal, and 0 off it.
    products = gram(worlds)
    squares = np.einsum("...ii->...i", products)
    noise = 3e-6 * np.sqrt(squares.max(axis=(0, 2)))
    slack = np.maximum(_SLACK * tolerance / spans, noise)
    size = np.sqrt(np.maximum(squares.max(axis=-1), 1e-30))
    skew = _off_diagonal(products) / size
    uneven = np.maximum(np.ptp(squares, axis=-1) / (2 * size), skew)
    scaled = (uneven.max(axis=0) > slack) | is_singular(worlds).any(axis=0)
    if not scaled.any():
        return

    # Only at or under an uneven scale can a local transform lose something, so only those are tried.
    parents = np.array([node.parent for node in nodes])
    doubtful = np.flatnonzero((scaled | scaled[parents]) & (parents >= 0))
    above, own = select(worlds, parents[doubtful]), select(worlds, doubtful)
    lost = (compose(above, local_poses(above, own, None).matrices()) - own)[..., :3, :]
    shears = np.abs(lost[..., :3]).max(axis=(0, 2, 3)) > slack[doubtful]
    shears |= lengths(lost[..., 3]).max(axis=0) > _SLACK * tolerance

    found = {
        TraitKind.SCALED: np.flatnonzero(scaled),
        TraitKind.SKEWED: np.flatnonzero(scaled & (skew.max(axis=0) > slack)),
        TraitKind.SHEARS: doubtful[shears],
    }
    for kind, numbers in found.items():
        yield from (Trait(kind, str(nodes[number].key)) for number in numbers.tolist())


def _off_diagonal(products: Floats) -> Floats:
    return np.maximum(np.maximum(np.abs(products[..., 0, 1]), np.abs(products[..., 0, 2])), np.abs(products[..., 1, 2]))
