"""The glTF nodes that all files of an actor share, as they are planned and as the index stores them.

A node holds only translation, rotation and scale, so what Blender shears takes extra leaves. A *split* logical node has
an unscaled *outer* node, and an *inner* one with its scale: children that inherit scale in full hang under the inner
node, the *detached* ones under the outer. One that is skewed in model space has a third node between the two, since any
stretch is a turn, a scale, and the turn back.

Where the skeleton is fixed, a joint is *evened* in place of being split: it keeps an even scale, and correctives do the
rest.
"""

import hashlib
from collections.abc import Container, Iterable, Sequence
from itertools import groupby

import numpy as np

from ...core import quaternion
from ...core.affine import inverse, select
from ...core.arrays import Bools, Floats, Ints
from ...core.model import Model, Skin
from ...core.pose import Pose
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton
from ..traits import Trait, TraitKind
from .decompose import local_poses, made_continuous, polar_decomposition
from .logical_nodes import LogicalNode, NodeKey
from .node_names import NodeNames

StoredNode = tuple[str, str, int, int, float]  # Key, name, parent, number of glTF nodes, reach.
_ROLES = {"root": "root", "slot": "slot", "own": "joint"}


class _Numbering:
    """This relates logical nodes to glTF nodes. Those of one logical node follow each other, from outer to inner."""

    def __init__(self, logical: Sequence[LogicalNode], counts: Ints) -> None:
        self.logical = tuple(logical)
        self.number = {node.key: number for number, node in enumerate(logical)}
        self.inner: Ints = np.cumsum(counts) - 1  # The glTF node that has each logical node's whole transform.
        self.outer: Ints = self.inner - counts + 1
        self.logical_of: Ints = np.repeat(np.arange(len(counts)), counts)

    def node(self, key: NodeKey) -> int:
        """Return the glTF node that has a logical node's whole transform."""
        return int(self.inner[self.number[key]])


class NodeTree(_Numbering):
    """A node tree gives each logical node as many glTF nodes as the `traits` of all takes ask for.

    `rest_worlds` has the logical nodes' matrices at rest in model space, and `rest_matrices` the glTF nodes'. `shared`
    is the tree without the items' own nodes, which are the last. With `is_fixed` no shared joint is split.
    """

    def __init__(
        self, logical: Sequence[LogicalNode], rest_worlds: Floats, traits: Container[Trait], *, is_fixed: bool = False
    ) -> None:
        counts, detached = _splits(logical, traits)
        self.evened = _even_joints(logical, traits, counts, detached) if is_fixed else []
        count = sum(not node.item for node in logical)
        is_all_shared = count == len(logical)
        self.shared: NodeTree = (
            self if is_all_shared else NodeTree(logical[:count], rest_worlds[:count], traits, is_fixed=is_fixed)
        )
        super().__init__(logical, counts)
        self.rest_worlds = rest_worlds
        self._stretched = np.flatnonzero(counts == 2)
        self._skewed = np.flatnonzero(counts == 3)
        self._parents = np.arange(len(self.logical_of)) - 1
        for number, node in enumerate(logical[1:], 1):
            self._parents[self.outer[number]] = (self.outer if detached[number] else self.inner)[node.parent]

        self._rest: Pose | None = None
        pose, matrices = self.poses(rest_worlds[None])
        self._rest = pose[0].without_noise()
        self.rest_matrices = matrices[0]
        self.skeleton = Skeleton(self._names(), self._parents, self._rest)
        self.digest = _digest(self.skeleton)

    def name(self, key: NodeKey) -> str:
        """Return the name of the glTF node that has a logical node's whole transform."""
        return self.skeleton.names[self.node(key)]

    def slots(self, item: str | None = None) -> dict[str, str]:
        """Return the name of the glTF node of each shared slot, or of each of an item's own, by the slot's name."""
        slots = (node for node in self.logical if node.kind == "slot" and node.item == item)
        return {node.name.removeprefix("slot_"): self.name(node.key) for node in slots}

    def added_nodes(self) -> dict[str, str]:
        """Return the role of each glTF node that is no bone and no object of Blender's, by its name."""
        meshes = {node.key.subject for node in self.logical if node.kind == "mesh"}
        added: dict[str, str] = {}
        for node, outer, inner in zip(self.logical, self.outer.tolist(), self.inner.tolist(), strict=True):
            role = _ROLES.get(node.kind, "pivot" if node.kind == "object" and node.key.subject in meshes else "")
            roles = [role, *["leaf"] * (inner - outer)]
            if node.kind in ("mesh", "slot") and inner > outer:  # Its name is on its last node.
                roles[0], roles[-1] = "pivot", role
            added |= {self.skeleton.names[outer + n]: role for n, role in enumerate(roles) if role}
        return added

    @property
    def is_joint(self) -> Bools:
        """Mark the glTF nodes of bones, and of the joints that serve one mesh."""
        return np.array([node.kind in ("bone", "own") for node in self.logical])[self.logical_of]

    def skins(self) -> tuple[Skin, ...]:
        """Return the one skin, if there are joints."""
        return skins_for(self.is_joint, self.skeleton.parents, self.rest_matrices)

    def by_node(self, values: Floats) -> Floats:
        """Spread one value for each logical node over the glTF nodes: the inner one gets it, and the others 0."""
        spread = np.zeros(len(self.logical_of))
        spread[self.inner] = values
        return spread

    def adopt(self, skeleton: Skeleton, digest: str) -> None:
        """Take on the very numbers of files that have this tree already."""
        self.skeleton = skeleton
        self.digest = digest

    def stored(self, reach: Floats) -> tuple[StoredNode, ...]:
        """Return the logical nodes as the index keeps them, each with its `reach`."""
        counts = (self.inner - self.outer + 1).tolist()
        rows = zip(self.logical, counts, reach[: len(counts)].tolist(), strict=True)
        return tuple((str(node.key), node.name, node.parent, count, float(f"{far:.4g}")) for node, count, far in rows)

    def poses(self, worlds: Floats) -> tuple[Pose, Floats]:
        """Return every glTF node's local transform and its matrix in model space, on each sample.

        `worlds` has the logical nodes' matrices, as (samples, logical nodes, 4, 4) in model space.
        """
        if self.evened:
            worlds = worlds.copy()
            turn, _, scale = polar_decomposition(worlds[:, self.evened, :3, :3])
            # A bone that stretches keeps two of its three scales.
            worlds[:, self.evened, :3, :3] = turn * np.median(scale, axis=-1)[..., None, None]
        matrices = worlds if len(self.logical_of) == len(self.logical) else select(worlds, self.logical_of)
        leaves: list[tuple[Ints, Floats, Floats]] = []  # Nodes, with their rotation and scale.
        if len(self._stretched):
            outer, inner = self.outer[self._stretched], self.inner[self._stretched]
            at_rest = self._rest[inner] if self._rest else None
            own = made_continuous(Pose.from_matrices(select(worlds, self._stretched)), at_rest)
            matrices[:, outer, :3, :3] = quaternion.to_matrix(own.rotation)
            leaves.append((inner, quaternion.IDENTITY, own.scale))
        if len(self._skewed):
            outer, inner = self.outer[self._skewed], self.inner[self._skewed]
            turn, along, scale = polar_decomposition(worlds[:, self._skewed, :3, :3])
            matrices[:, outer, :3, :3] = turn
            matrices[:, outer + 1, :3, :3] = turn @ along * scale[..., None, :]
            into_stretch = quaternion.from_matrix(along)
            leaves.append((outer + 1, into_stretch, scale))
            leaves.append((inner, quaternion.conjugate(into_stretch), np.ones(3)))

        above = select(matrices, self._parents)
        above[:, 0] = np.eye(4)
        pose = made_continuous(local_poses(above, matrices, self._rest), self._rest)
        for nodes, rotation, scale in leaves:
            pose.translation[:, nodes] = 0
            pose.rotation[:, nodes] = rotation
            pose.scale[:, nodes] = scale
        return Pose(pose.translation, quaternion.continuous(pose.rotation), pose.scale), matrices

    def _names(self) -> tuple[str, ...]:
        """Name the glTF nodes. An item's own give way to the shared ones, and do not depend on other items."""
        if self.shared is self:
            return self._claimed(range(len(self.logical)), NodeNames())
        shared = self.shared.skeleton.names
        taken, names = NodeNames(shared), list(shared)
        own = range(len(self.shared.logical), len(self.logical))
        for _, numbers in groupby(own, key=lambda number: self.logical[number].item):
            names += self._claimed(numbers, taken.copy())
        return tuple(names)

    def _claimed(self, numbers: Iterable[int], names: NodeNames) -> tuple[str, ...]:
        """Name these logical nodes' glTF nodes. Bones choose first, then meshes and slots, and extra nodes last."""
        wanted: list[tuple[int, int, str]] = []  # Rank, glTF node and name.
        for number in numbers:
            node, outer = self.logical[number], int(self.outer[number])
            rank = {"bone": 0, "mesh": 1, "slot": 1}.get(node.kind, 2)
            extra = int(self.inner[number]) - outer
            if node.kind in ("mesh", "slot"):
                suffixes = (*("_pivot", "_shear")[:extra], "")
            else:
                suffixes = ("", *("_shear", "_stretch")[2 - extra :])
            wanted += [(3 if suffix else rank, outer + n, node.name + suffix) for n, suffix in enumerate(suffixes)]
        wanted.sort()
        claimed = names.claim_all([name for *_, name in wanted])
        by_node = {node: name for (_, node, _), name in zip(wanted, claimed, strict=True)}
        return tuple(by_node[node] for node in sorted(by_node))


class StoredTree(_Numbering):
    """A stored tree is a node tree as the index keeps it. Its rest pose is in the files."""

    def __init__(self, stored: Sequence[StoredNode], digest: str) -> None:
        logical = [LogicalNode(NodeKey.parse(key), name, parent) for key, name, parent, _, _ in stored]
        super().__init__(logical, np.array([count for _, _, _, count, _ in stored], int))
        self.digest = digest
        self.reach: Floats = np.array([reach for *_, reach in stored], float)

    def rest_worlds(self, skeleton: Skeleton) -> Floats:
        """Return the logical nodes' matrices at rest in model space, from the skeleton of a file with this tree."""
        return skeleton.model_matrices(skeleton.rest)[self.inner]

    def nodes_in(self, tree: NodeTree) -> dict[int, int]:
        """Map the inner node of each logical node to that of the same one in `tree`, where it has it."""
        return {self.node(key): tree.node(key) for key in self.number if key in tree.number}

    def require(self, file: Model, name: str, *, with_clip: bool = False) -> None:
        """Raise KitbakeError unless the file was written on this tree, and with `with_clip` holds an animation."""
        fits = file.extras.get("tree") == self.digest and 0 < len(self.logical_of) <= len(file.skeleton.names)
        if not fits or (with_clip and not file.clips):
            raise KitbakeError("cannot-convert", name, "It does not match the index.", "Export it again.")


def skins_for(is_joint: Bools, parents: Ints, rest_matrices: Floats) -> tuple[Skin, ...]:
    """Return a file's one skin, if it has joints. It holds all that lies above them too, as Godot needs."""
    used = is_joint.copy()
    for node in range(len(used) - 1, 0, -1):
        used[parents[node]] |= used[node]
    joints = np.flatnonzero(used)
    return (Skin(joints, inverse(rest_matrices[joints])),) if len(joints) else ()


def _splits(logical: Sequence[LogicalNode], traits: Container[Trait]) -> tuple[Ints, list[bool]]:
    """Return how many glTF nodes each logical node needs, and whether it is detached from its parent's scale."""
    counts = np.ones(len(logical), int)
    detached = [False] * len(logical)
    with_detached_child = set()
    for number, node in reversed(list(enumerate(logical))):
        scaled = Trait(TraitKind.SCALED, str(node.key)) in traits
        skewed = Trait(TraitKind.SKEWED, str(node.key)) in traits
        shears = Trait(TraitKind.SHEARS, str(node.key)) in traits
        is_split = scaled and (number in with_detached_child or (shears and skewed))
        if is_split:
            counts[number] = 3 if skewed else 2
        # An item's own node must not change the shared tree.
        if (shears or is_split) and node.item == logical[node.parent].item:
            detached[number] = True
            with_detached_child.add(node.parent)
    return counts, detached


def _even_joints(
    logical: Sequence[LogicalNode], traits: Container[Trait], counts: Ints, detached: list[bool]
) -> list[int]:
    """Return the shared joints that have to do without their leaves, and change the other arguments to match."""
    evened: set[int] = set()
    for number, node in enumerate(logical):
        # It can no longer inherit its skew.
        if node.parent in evened and Trait(TraitKind.SKEWED, str(node.key)) in traits:
            counts[number], detached[number] = 3, True
        if node.kind == "bone" and not node.item and counts[number] > 1:
            counts[number] = 1
            evened.add(number)
    return sorted(evened)


def _digest(skeleton: Skeleton) -> str:
    rest = skeleton.rest
    values = np.round(np.concatenate([rest.translation, rest.rotation, rest.scale], axis=1), 6) + 0.0  # No -0.
    text = ascii((skeleton.names, skeleton.parents.tolist())).encode()
    return hashlib.sha256(text + values.tobytes()).hexdigest()[:16]
