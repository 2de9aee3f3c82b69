"""A node tree as the index's notes keep it. Its rest pose is in the files."""

from collections.abc import Container, Sequence

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.model import Model
from ..core.problem import KitbakeError
from ..core.skeleton import Skeleton
from .notes import StoredLink
from .space import inverse, lengths, stretch
from .tree import Link, Tree


class StoredTree:
    def __init__(self, stored: Sequence[StoredLink], digest: str) -> None:
        self.digest = digest
        self.links = tuple(Link(*link[:3]) for link in stored)
        self.number = {link.label: number for number, link in enumerate(self.links)}
        self.reach: Floats = np.array([link[4] for link in stored], float)
        counts = np.array([link[3] for link in stored], int)
        self.inner: Ints = np.cumsum(counts) - 1
        self.link_of: Ints = np.repeat(np.arange(len(counts)), counts)

    def rest_worlds(self, skeleton: Skeleton) -> Floats:
        return skeleton.model_matrices(skeleton.rest)[self.inner]

    def nodes_in(self, tree: Tree) -> dict[int, int]:
        """From the node of each link to that of the same link in `tree`."""
        pairs = zip(self.links, self.inner.tolist(), strict=True)
        return {node: tree.node(link.label) for link, node in pairs if link.label in tree.number}

    def require(self, file: Model, name: str, *, with_clip: bool = False) -> None:
        fits = file.extras.get("tree") == self.digest and 0 < len(self.link_of) <= len(file.skeleton.names)
        if not fits or (with_clip and not file.clips):
            raise KitbakeError("cannot-convert", name, "It does not match the index.", "Export it again.")


def stored_links(tree: Tree, reach: Floats) -> tuple[StoredLink, ...]:
    counts = (tree.inner - tree.outer + 1).tolist()
    rows = zip(tree.links, counts, reach.tolist(), strict=True)
    return tuple((link.label, link.name, link.parent, count, float(f"{far:.4g}")) for link, count, far in rows)


def reach_on(labels: Container[str], links: Sequence[Link], rests: Floats, reach: Floats) -> dict[str, float]:
    """The reach of the links among `labels`, once each of the others has passed its own on to its parent."""
    reach = reach.copy()
    for number, link in reversed(list(enumerate(links))):
        if link.label not in labels and link.parent >= 0 and reach[number]:
            local = inverse(rests[link.parent]) @ rests[number]
            reach[link.parent] = max(reach[link.parent], lengths(local[:3, 3]) + stretch(local) * reach[number])
    return {link.label: far for link, far in zip(links, reach.tolist(), strict=True) if link.label in labels}
