"""The part of a node tree that one file holds."""

from typing import NamedTuple

import numpy as np

from ...core.affine import inverse
from ...core.arrays import Ints
from ...core.model import Skin
from ...core.skeleton import Skeleton, extended
from .node_tree import NodeTree, skins_for


class FileTree(NamedTuple):
    """A file tree has a file's nodes and skin."""

    nodes: Ints  # The number of each in the whole tree, rising.
    skeleton: Skeleton
    skins: tuple[Skin, ...]

    def number(self, node: int) -> int:
        """Return the file's number for a node of the whole tree."""
        return int(np.searchsorted(self.nodes, node))


def shared_tree(tree: NodeTree) -> FileTree:
    """Return the tree of the model and of the clips."""
    shared = tree.shared
    return FileTree(np.arange(len(shared.logical_of)), shared.skeleton, shared.skins())


def own_tree(tree: NodeTree, item: str) -> FileTree:
    """Return an item's own nodes, cut from the shared ones. Its skin is bound in the space of the first."""
    nodes = _nodes_of(tree, item)
    above = tree.skeleton.parents[nodes]
    parents = np.where(above < nodes[0], -1, above - nodes[0])
    skeleton = Skeleton(tuple(tree.skeleton.names[node] for node in nodes), parents, tree.skeleton.rest[nodes])
    rest_matrices = inverse(tree.rest_matrices[nodes[0]]) @ tree.rest_matrices[nodes]
    return FileTree(nodes, skeleton, skins_for(tree.is_joint[nodes], parents, rest_matrices))


def extended_tree(tree: NodeTree, item: str) -> FileTree:
    """Return the shared tree with an item's own nodes after it."""
    own, shared = _nodes_of(tree, item), tree.shared.skeleton
    nodes = np.concatenate([np.arange(len(shared.names)), own])
    names = [tree.skeleton.names[node] for node in own]
    skeleton = extended(shared, names, np.searchsorted(nodes, tree.skeleton.parents[own]), tree.skeleton.rest[own])
    return FileTree(nodes, skeleton, skins_for(tree.is_joint[nodes], skeleton.parents, tree.rest_matrices[nodes]))


def _nodes_of(tree: NodeTree, item: str) -> Ints:
    return np.flatnonzero(np.array([node.item == item for node in tree.logical])[tree.logical_of])
