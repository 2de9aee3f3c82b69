"""Cuts a mesh into its limbs. Each gets correctives of its own, so that a layer can play one without the others."""

import numpy as np

from ...core.arrays import Ints
from ...core.driving_joints import driving_weights
from ..mesh.skin_weights import SkinBinding
from .mesh_samples import SkinnedMesh

_LEAST_SHARE = 0.05  # Of the vertices, for a branch to count as a limb.


def regions_of(mesh: SkinnedMesh, binding: SkinBinding) -> Ints:
    """Return for each vertex the node at which its limb begins, which is where the skeleton forks."""
    parents = mesh.skeleton.parents
    nodes = mesh.nodes[mesh.columns[binding.bones]]
    drivers = nodes[np.arange(len(nodes)), driving_weights(mesh.skeleton, nodes, binding.weights).argmax(axis=1)]
    sizes = np.bincount(drivers, minlength=len(parents)) / len(drivers)  # With all that is below each node.
    for level in reversed(mesh.skeleton.levels):
        np.add.at(sizes, parents[level], sizes[level])
    is_large = (sizes >= _LEAST_SHARE) & (parents >= 0)
    is_limb = is_large & (np.bincount(parents[is_large], minlength=len(parents))[parents] > 1)
    starts = np.arange(len(parents))
    for level in mesh.skeleton.levels:
        starts[level] = np.where(is_limb[level], level, starts[parents[level]])
    return starts[drivers]
