"""This holds the node tree that all files of an actor share."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import quaternion
from .affine import compose, inverse, select
from .arrays import Bools, Floats, Ints
from .pose import Pose

_LEAF = re.compile(r"(.*)_(stretch|shear)(_\d+)?", re.DOTALL)
_MANY_POSES = 16  # For more than these, `compose` is faster than numpy's matrix product.


def _rotation_terms() -> Floats:
    """Return the (9, 16) matrix that turns the 16 products of a unit quaternion's components into its 3x3 matrix."""
    units = np.eye(4)
    axes = units[:3]
    # A column of the rotation matrix is q * axis * conjugate(q), which is linear in each q.
    left = quaternion.multiply(units[:, None, None], axes[None, None])
    turned = quaternion.multiply(left, quaternion.conjugate(units)[None, :, None])
    return turned[..., :3].swapaxes(-1, -2).reshape(16, 9).T.copy()


_ROTATION_TERMS = _rotation_terms()


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A skeleton is a tree of joints, slots and mesh nodes alike.

    Names are unique, and a parent comes before its children.
    """

    names: tuple[str, ...]
    parents: Ints  # -1 for a root
    rest: Pose

    @staticmethod
    def resting_at(names: tuple[str, ...], parents: Ints, matrices: Floats) -> "Skeleton":
        """Return the skeleton whose nodes rest at these (nodes, 4, 4) matrices in model space."""
        unposed = Skeleton(names, parents, Pose.identity(len(names)))
        return Skeleton(names, parents, unposed.local_poses(matrices[None])[0])

    @cached_property
    def index(self) -> dict[str, int]:
        """Map each node's name to its number."""
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def levels(self) -> tuple[Ints, ...]:
        """Return the nodes at each depth below the roots, from the top down."""
        depths: list[int] = []
        levels: dict[int, list[int]] = {}
        for node, parent in enumerate(self.parents.tolist()):
            depths.append(0 if parent < 0 else depths[parent] + 1)
            levels.setdefault(depths[-1], []).append(node)
        return tuple(np.array(levels[depth]) for depth in range(1, len(levels)))

    def model_matrices(self, pose: Pose) -> Floats:
        """Return the (..., nodes, 4, 4) matrices in model space of a pose, which may have leading axes."""
        matrices = pose.matrices()
        if matrices.ndim == 4 and len(matrices) > _MANY_POSES:
            for level in self.levels:
                matrices[:, level] = compose(select(matrices, self.parents[level]), select(matrices, level))
            return matrices
        matrices = np.ascontiguousarray(matrices)
        for level in self.levels:
            matrices[..., level, :, :] = matrices[..., self.parents[level], :, :] @ matrices[..., level, :, :]
        return matrices

    def local_poses(self, matrices: Floats) -> Pose:
        """Return the poses that give (poses, nodes, 4, 4) matrices in model space, as far as those have no shear."""
        above = select(matrices, self.parents)
        above[:, self.parents < 0] = np.eye(4)
        pose = Pose.from_matrices(compose(inverse(above), matrices))
        return Pose(pose.translation, quaternion.continuous(pose.rotation), pose.scale)

    def single_model_matrices(self, pose: Pose) -> Floats:
        """Return the (nodes, 4, 4) matrices in model space of a single pose, in the fewest numpy calls.

        Its rotations must have unit length. The result rounds differently from that of `model_matrices`.
        """
        result = self._identities.copy()
        rotation = pose.rotation.T.copy()
        products = (rotation[:, None] * rotation).reshape(16, -1)
        np.multiply((_ROTATION_TERMS @ products).reshape(3, 3, -1), pose.scale.T, out=result[:3, :3, :-1])
        result[:3, 3, :-1] = pose.translation.T
        # Each round doubles how many ancestors a matrix includes.
        for ancestors in self._ancestors:
            result = np.einsum("ikn,kjn->ijn", result.take(ancestors, axis=2), result)
        return result.transpose(2, 0, 1)[:-1].copy()

    @cached_property
    def _identities(self) -> Floats:
        """Return (4, 4, nodes + 1) identities. The extra one stands above the roots."""
        return np.tile(np.eye(4)[..., None], len(self.names) + 1)

    @cached_property
    def _ancestors(self) -> list[Ints]:
        """Return each node's ancestor 1, 2, 4 and so on levels up, or the extra identity where it has none."""
        top = len(self.names)
        rounds = []
        above = np.append(np.where(self.parents < 0, top, self.parents), top)
        while (above != top).any():
            rounds.append(above)
            above = above[above]
        return rounds

    def nearest_above(self, nodes: Container[int]) -> list[int]:
        """Return for each node the nearest of its ancestors that is among `nodes`, or -1."""
        above: list[int] = []
        for parent in self.parents.tolist():
            above.append(parent if parent < 0 or parent in nodes else above[parent])
        return above

    def named_leaves(self) -> list[int]:
        """Return the nodes that are called as their parent's leaf, which tells them where no index lists them."""
        named = ((node, match[1]) for node, name in enumerate(self.names) if (match := _LEAF.fullmatch(name)))
        at_parent = ((node, stem) for node, stem in named if not self.rest.translation[node].any())
        return [node for node, stem in at_parent if node and self.names[self.parents[node]].startswith(stem)]

    def below(self, node: int) -> Bools:
        """Tell for each node whether it is `node` or one of its descendants."""
        inside = np.zeros(len(self.names), dtype=bool)
        inside[node] = True
        for level in self.levels:
            inside[level] |= inside[self.parents[level]]
        return inside


def extended(skeleton: Skeleton, names: list[str], parents: Ints, rest: Pose) -> Skeleton:
    """Return the skeleton with further nodes after its own."""
    if not names:
        return skeleton
    all_parents = np.concatenate([skeleton.parents, parents])
    return Skeleton((*skeleton.names, *names), all_parents, Pose.joined([skeleton.rest, rest]))
