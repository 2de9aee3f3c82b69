"""Packed poses to matrices in model space."""

import numpy as np

from ..core import quaternion
from ..core.arrays import Floats, Ints
from ..core.model import Skin
from ..core.pose import Pose
from ..core.skeleton import Skeleton
from .blend import ROTATION, SCALE, TRANSLATION


def _rotation_terms() -> Floats:
    """(9, 16): a rotation matrix is linear in the 16 products of a unit quaternion's components."""
    units, axes = np.eye(4), np.eye(4)[:3]
    left = quaternion.multiply(units[:, None, None], axes[None, None])
    turned = quaternion.multiply(left, quaternion.conjugate(units)[None, :, None])
    return turned[..., :3].swapaxes(-1, -2).reshape(16, 9).T.copy()


_TERMS = _rotation_terms()
# Of the 16 products only 10 differ.
_FIRST, _SECOND = np.triu_indices(4)
_SHORT_TERMS = (_TERMS[:, 4 * _FIRST + _SECOND] + _TERMS[:, 4 * _SECOND + _FIRST] * (_FIRST != _SECOND)).astype(
    np.float32
)


class Hierarchy:
    """Multiplies local transforms down a skeleton, in the fewest numpy calls."""

    def __init__(self, skeleton: Skeleton) -> None:
        count = len(skeleton.names)
        # Each round doubles how many ancestors a matrix includes. An extra identity stands above the roots.
        self._rounds: list[Ints] = []
        above = np.append(np.where(skeleton.parents < 0, count, skeleton.parents), count)
        while (above != count).any():
            self._rounds.append(above)
            above = above[above]
        self._identities = np.tile(np.eye(4)[..., None], count + 1)

    def matrices(self, pose: Pose) -> Floats:
        """(nodes, 4, 4)."""
        result, rotation = self._identities.copy(), pose.rotation.T.copy()
        products = (rotation[:, None] * rotation).reshape(16, -1)
        np.multiply((_TERMS @ products).reshape(3, 3, -1), pose.scale.T, out=result[:3, :3, :-1])
        result[:3, 3, :-1] = pose.translation.T
        for above in self._rounds:
            result = np.einsum("ikn,kjn->ijn", result.take(above, axis=2), result)
        return result.transpose(2, 0, 1)[:-1].copy()


class Batch:
    """The same for `size` poses at once, with the least work.

    With the actors along the last axis, numpy's inner loops are long. The arrays are used again and again, because
    fresh ones of this size cost more in page faults than the arithmetic does.
    """

    def __init__(self, skeleton: Skeleton, size: int) -> None:
        nodes = len(skeleton.names)
        self.skeleton, self.size = skeleton, size
        # Nodes are kept in the order of their depth, which makes each level a slice.
        order = np.concatenate([np.flatnonzero(skeleton.parents < 0), *skeleton.levels])
        self._places = np.argsort(order)
        self._levels = [
            (slice(self._places[level[0]], self._places[level[-1]] + 1), self._places[skeleton.parents[level]])
            for level in skeleton.levels
        ]
        self._rows = np.zeros((nodes, 10, size), dtype=np.float32)
        self._products = np.empty((nodes, 10, size), dtype=np.float32)
        self._result = np.empty((nodes, 4, 4, size), dtype=np.float32)
        self._rotations = np.empty((nodes, 9, size), dtype=np.float32)
        self._matrices = np.zeros((nodes, 4, 4, size), dtype=np.float32)
        self._matrices[:, 3, 3] = 1

    def put(self, first: int, packed: Floats) -> None:
        self._rows[self._places, :, first : first + len(packed)] = packed.T

    def _multiply(self) -> Floats:
        rows, result, rotation = self._rows, self._matrices, self._rows[:, ROTATION]
        for axis, first in enumerate((0, 4, 7, 9)):
            np.multiply(rotation[:, axis, None], rotation[:, axis:], out=self._products[:, first : first + 4 - axis])
        np.matmul(_SHORT_TERMS, self._products, out=self._rotations)
        np.multiply(self._rotations.reshape(-1, 3, 3, self.size), rows[:, None, SCALE], out=result[:, :3, :3])
        result[:, :3, 3] = rows[:, TRANSLATION]
        for level, parents in self._levels:
            above = result[parents, :3]
            result[level, :3] = np.einsum("nika,nkja->nija", above, result[level])
        return result

    def matrices(self) -> Floats:
        """(nodes, 4, 4, size), until the next call."""
        return self._multiply().take(self._places, axis=0, out=self._result, mode="clip")

    def skinning_matrices(self, skin: Skin) -> Floats:
        """(joints, 4, 4, size), until the next call."""
        binds, joints = skin.inverse_binds.transpose(0, 2, 1).astype(np.float32, order="C"), len(skin.joints)
        matrices = self._multiply().take(self._places[skin.joints], axis=0)
        return np.matmul(binds[:, None], matrices, out=self._result[:joints] if joints <= len(self._rows) else None)
