"""The node tree. A node holds only translation, rotation and scale, so what Blender shears takes extra leaves.

A *split* link has an unscaled node, and a leaf with its scale: children that inherit scale in full hang under the leaf,
the *detached* ones under the unscaled node. A link that is sheared in model space has two leaves, since any stretch
is a turn, a scale, and the turn back.
"""

import hashlib
import itertools
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core import quaternion
from ...core.affine import (
    compose,
    determinant,
    gram,
    inverse,
    is_singular,
    lengths,
    max_stretch,
    nearest_rotation,
    select,
)
from ...core.arrays import Bools, Floats, Ints
from ...core.model import Model
from ...core.pose import Pose
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton
from .node_names import NodeNames

StoredNode = tuple[str, str, int, int, float]  # Label, name, parent, number of nodes, reach.

ROOT = "root:"
SHAPE_KINDS = ("scaled", "skewed", "shears")
# The share of the tolerance that one node's ignored shear may take. Blender's IK solver leaves about half as much.
_SLACK = 0.1
_SIGNED = (
    np.eye(3)[list(o)] * s for o in itertools.permutations(range(3)) for s in itertools.product((1, -1), repeat=3)
)
_AXIS_SWAPS = np.array([swap for swap in _SIGNED if np.linalg.det(swap) > 0])


@dataclass(frozen=True)
class LogicalNode:
    label: str  # `kind:subject`, the same from one export to the next.
    name: str  # What its node would like to be called.
    parent: int

    @property
    def kind(self) -> str:
        return self.label.partition(":")[0]


def shape_facts(links: Sequence[LogicalNode], worlds: Floats, spans: Floats, tolerance: float) -> Iterator[str]:
    """`spans` is how far anything that hangs on each link lies from it, in its own space."""
    products = gram(worlds)
    squares = np.einsum("...ii->...i", products)
    slack = np.maximum(_SLACK * tolerance / spans, 3e-6 * np.sqrt(squares.max(axis=(0, 2))))
    size = np.sqrt(np.maximum(squares.max(axis=-1), 1e-30))
    skew = _off_diagonal(products) / size
    uneven = np.maximum(np.ptp(squares, axis=-1) / (2 * size), skew)
    scaled = (uneven.max(axis=0) > slack) | is_singular(worlds).any(axis=0)
    if not scaled.any():
        return
    parents = np.array([link.parent for link in links])
    doubtful = np.flatnonzero((scaled | scaled[parents]) & (parents >= 0))
    above, own = select(worlds, parents[doubtful]), select(worlds, doubtful)
    difference = (compose(above, _locals(above, own, None).matrices()) - own)[..., :3, :]
    missed = np.abs(difference[..., :3]).max(axis=(0, 2, 3)) > slack[doubtful]
    missed |= lengths(difference[..., 3]).max(axis=0) > _SLACK * tolerance
    skewed = np.flatnonzero(scaled & (skew.max(axis=0) > slack))
    for kind, numbers in zip(SHAPE_KINDS, (np.flatnonzero(scaled), skewed, doubtful[missed]), strict=True):
        yield from (f"{kind}:{links[number].label}" for number in numbers.tolist())


def _off_diagonal(products: Floats) -> Floats:
    return np.maximum(np.maximum(np.abs(products[..., 0, 1]), np.abs(products[..., 0, 2])), np.abs(products[..., 1, 2]))


class NodeTree:
    def __init__(self, links: Sequence[LogicalNode], rest: Floats, facts: Container[str]) -> None:
        self.links = tuple(links)
        self.rest_worlds = rest
        self.number = {link.label: number for number, link in enumerate(links)}
        scaled, skewed, shears = ([f"{kind}:{link.label}" in facts for link in links] for kind in SHAPE_KINDS)
        split, detached, holds_detached = ([False] * len(links) for _ in range(3))
        for number, link in reversed(list(enumerate(links))):
            split[number] = scaled[number] and (holds_detached[number] or (shears[number] and skewed[number]))
            detached[number] = shears[number] or split[number]
            holds_detached[link.parent] |= detached[number] and link.parent >= 0
        counts = np.array([1 + cut + (cut and skew) for cut, skew in zip(split, skewed, strict=True)])
        self.inner: Ints = np.cumsum(counts) - 1  # The node that has each link's whole transform.
        self.outer: Ints = self.inner - counts + 1
        self.link_of: Ints = np.repeat(np.arange(len(links)), counts)
        self._stretched, self._skewed = np.flatnonzero(counts == 2), np.flatnonzero(counts == 3)
        self._parents = np.arange(len(self.link_of)) - 1
        for number, link in enumerate(links[1:], 1):
            self._parents[self.outer[number]] = (self.outer if detached[number] else self.inner)[link.parent]
        self._rest: Pose | None = None
        pose, matrices = self.poses(rest[None])
        self._rest, self.rest_matrices = _tidied(pose[0]), matrices[0]
        self.skeleton = Skeleton(self._names(), self._parents, self._rest)
        self.digest = _digest(self.skeleton)

    def node(self, label: str) -> int:
        return int(self.inner[self.number[label]])

    def name(self, label: str) -> str:
        return self.skeleton.names[self.node(label)]

    def by_node(self, values: Floats) -> Floats:
        """Each link's value on the node that has its whole transform, and 0 on the others."""
        spread = np.zeros(len(self.link_of))
        spread[self.inner] = values
        return spread

    def adopt(self, skeleton: Skeleton, digest: str) -> None:
        """Take on the very numbers of files that have this tree already."""
        self.skeleton, self.digest = skeleton, digest

    def poses(self, worlds: Floats) -> tuple[Pose, Floats]:
        """From the links' matrices in model space: every node's local transform, and its matrix in model space."""
        matrices = worlds if len(self.link_of) == len(self.links) else select(worlds, self.link_of)
        leaves: list[tuple[Ints, Floats, Floats]] = []
        if len(self._stretched):
            at_rest = self._rest[self.inner[self._stretched]] if self._rest else None
            own = _steadied(Pose.from_matrices(select(worlds, self._stretched)), at_rest)
            matrices[:, self.outer[self._stretched], :3, :3] = quaternion.to_matrix(own.rotation)
            leaves.append((self.inner[self._stretched], quaternion.IDENTITY, own.scale))
        if len(self._skewed):
            turn, axes, scale = _polar(worlds[:, self._skewed, :3, :3])
            matrices[:, self.outer[self._skewed], :3, :3] = turn
            matrices[:, self.outer[self._skewed] + 1, :3, :3] = turn @ axes * scale[..., None, :]
            there = quaternion.from_matrix(axes)
            leaves.append((self.outer[self._skewed] + 1, there, scale))
            leaves.append((self.inner[self._skewed], quaternion.conjugate(there), np.ones(3)))
        above = select(matrices, self._parents)
        above[:, 0] = np.eye(4)
        pose = _steadied(_locals(above, matrices, self._rest), self._rest)
        for nodes, rotation, scale in leaves:
            pose.translation[:, nodes], pose.rotation[:, nodes], pose.scale[:, nodes] = 0, rotation, scale
        return Pose(pose.translation, quaternion.continuous(pose.rotation), pose.scale), matrices

    def _names(self) -> tuple[str, ...]:
        """Bones are first to choose, then meshes, slots and the other links; extra nodes are last."""
        wanted: list[tuple[int, int, str]] = []
        for link, outer, inner in zip(self.links, self.outer.tolist(), self.inner.tolist(), strict=True):
            rank = {"bone": 0, "mesh": 1, "slot": 1}.get(link.kind, 2)
            if link.kind in ("mesh", "slot"):
                suffixes = (*("_pivot", "_shear")[: inner - outer], "")
            else:
                suffixes = ("", *("_shear", "_stretch")[2 - (inner - outer) :])
            wanted += [(3 if s else rank, outer + n, link.name + s) for n, s in enumerate(suffixes)]
        wanted.sort()
        names = NodeNames().claim_all([name for *_, name in wanted])
        return tuple(name for _, name in sorted(zip((node for _, node, _ in wanted), names, strict=True)))


def _digest(skeleton: Skeleton) -> str:
    rest = skeleton.rest
    values = np.round(np.concatenate([rest.translation, rest.rotation, rest.scale], axis=1), 6) + 0.0
    text = ascii((skeleton.names, skeleton.parents.tolist())).encode()
    return hashlib.sha256(text + values.tobytes()).hexdigest()[:16]


def _locals(above: Floats, own: Floats, rest: Pose | None) -> Pose:
    """Under a parent with no volume any local transform would do, so the nearest one in time is held."""
    local = compose(inverse(above), own)
    flat = is_singular(above)
    for node in np.flatnonzero(flat.any(axis=0)):
        if not flat[:, node].all():
            local[:, node] = local[nearest_valid(~flat[:, node]), node]
        else:
            local[:, node] = rest[node].matrices() if rest else np.eye(4)
    return Pose.from_matrices(local)


def _steadied(pose: Pose, rest: Pose | None) -> Pose:
    """The same matrices, split so that they blend: a matrix does not tell which axis is mirrored, nor, with scale 0,
    how it is turned."""
    for node in np.flatnonzero((pose.scale < 0).any(axis=(0, 2))):
        _hold_mirror(pose.rotation[:, node], pose.scale[:, node], rest.scale[node] if rest else None)
    gone = np.abs(pose.scale).max(axis=-1) < 1e-9
    for node in np.flatnonzero(gone.any(axis=0) & ~gone.all(axis=0)):
        pose.rotation[:, node] = pose.rotation[nearest_valid(~gone[:, node]), node]
    return pose


def _hold_mirror(rotation: Floats, scale: Floats, rest: Floats | None) -> None:
    """Each run of mirrored frames keeps one axis: that of the rest pose, else the one that turns least into it."""
    mirrored = np.flatnonzero((scale < 0).any(axis=-1))
    for run in np.split(mirrored, np.flatnonzero(np.diff(mirrored) > 1) + 1):
        # By frame, and by the axis that is to be negative.
        signs = np.where(scale[run] < 0, -1, 1)[:, None] * (1 - 2 * np.eye(3))
        turned = quaternion.from_matrix(quaternion.to_matrix(rotation[run])[:, None] * signs[..., None, :])
        if rest is not None and (rest < 0).sum() == 1:
            axis = rest.argmin()
        else:
            solid = np.flatnonzero(scale[: run[0]].min(axis=-1) > 1e-9)
            axis = np.abs(turned[0] @ rotation[solid[-1] if len(solid) else run[0]]).argmax()
        rotation[run], scale[run] = turned[:, axis], scale[run] * signs[:, axis]


def _polar(axes: Floats) -> tuple[Floats, Floats, Floats]:
    """`axes = turn @ along @ diag(scale) @ along.T`, with `along` changing as little as it can from frame to frame."""
    # A mirror goes into all three scales. Which single one would take it could change from frame to frame.
    turn = nearest_rotation(np.where(determinant(axes) < 0, -1, 1)[..., None, None] * axes)
    max_stretch = turn.swapaxes(-1, -2) @ axes
    # Where two directions stretch alike, the nudge picks the same pair on every frame.
    nudge = np.abs(max_stretch).max(axis=(-1, -2), keepdims=True) * np.diag([0, 4e-6, 8e-6])
    _, along = np.linalg.eigh(max_stretch + nudge)
    along[..., 2] *= np.sign(determinant(along))[..., None]
    previous = np.broadcast_to(np.eye(3), along.shape[1:])
    swaps = _AXIS_SWAPS.reshape(-1, 9).T
    for frame in along:
        frame[:] = frame @ _AXIS_SWAPS[((frame.swapaxes(-1, -2) @ previous).reshape(-1, 9) @ swaps).argmax(axis=-1)]
        previous = frame
    return turn, along, np.einsum("...ji,...ji->...i", along, max_stretch @ along)


def _tidied(pose: Pose) -> Pose:
    """Without the noise of single precision, so that a scale of 1 is written as none."""
    translation = np.where(np.abs(pose.translation) < 1e-8, 0, pose.translation)
    rotation = quaternion.normalize(np.where(np.abs(pose.rotation) < 2e-7, 0, pose.rotation))
    return Pose(translation, rotation, np.where(np.abs(pose.scale - 1) < 3e-6, 1, pose.scale))


class StoredTree:
    def __init__(self, stored: Sequence[StoredNode], digest: str) -> None:
        self.digest = digest
        self.links = tuple(LogicalNode(*link[:3]) for link in stored)
        self.number = {link.label: number for number, link in enumerate(self.links)}
        self.reach: Floats = np.array([link[4] for link in stored], float)
        counts = np.array([link[3] for link in stored], int)
        self.inner: Ints = np.cumsum(counts) - 1
        self.link_of: Ints = np.repeat(np.arange(len(counts)), counts)

    def rest_worlds(self, skeleton: Skeleton) -> Floats:
        return skeleton.model_matrices(skeleton.rest)[self.inner]

    def nodes_in(self, tree: NodeTree) -> dict[int, int]:
        """From the node of each link to that of the same link in `tree`."""
        pairs = zip(self.links, self.inner.tolist(), strict=True)
        return {node: tree.node(link.label) for link, node in pairs if link.label in tree.number}

    def require(self, file: Model, name: str, *, with_clip: bool = False) -> None:
        fits = file.extras.get("tree") == self.digest and 0 < len(self.link_of) <= len(file.skeleton.names)
        if not fits or (with_clip and not file.clips):
            raise KitbakeError("cannot-convert", name, "It does not match the index.", "Export it again.")


def stored_nodes(tree: NodeTree, reach: Floats) -> tuple[StoredNode, ...]:
    counts = (tree.inner - tree.outer + 1).tolist()
    rows = zip(tree.links, counts, reach.tolist(), strict=True)
    return tuple((link.label, link.name, link.parent, count, float(f"{far:.4g}")) for link, count, far in rows)


def reach_on(labels: Container[str], links: Sequence[LogicalNode], rests: Floats, reach: Floats) -> dict[str, float]:
    """The reach of the links among `labels`, once each of the others has passed its own on to its parent."""
    reach = reach.copy()
    for number, link in reversed(list(enumerate(links))):
        if link.label not in labels and link.parent >= 0 and reach[number]:
            local = inverse(rests[link.parent]) @ rests[number]
            reach[link.parent] = max(reach[link.parent], lengths(local[:3, 3]) + max_stretch(local) * reach[number])
    return {link.label: far for link, far in zip(links, reach.tolist(), strict=True) if link.label in labels}


def nearest_valid(valid: Bools) -> Ints:
    """For each place, the nearest one that is valid. At least one has to be."""
    found = np.flatnonzero(valid)
    return found[np.searchsorted((found[1:] + found[:-1]) / 2, np.arange(len(valid)))]
