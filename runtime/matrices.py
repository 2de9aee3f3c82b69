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
        self._rows = np.zeros((10, nodes, size), dtype=np.float32)
        self._matrices = np.zeros((4, 4, nodes, size), dtype=np.float32)
        self._matrices[3, 3] = 1
        self._result = np.empty((nodes, 4, 4, size), dtype=np.float32)

    def put(self, first: int, packed: Floats) -> None:
        self._rows[:, self._places, first : first + len(packed)] = packed.transpose(1, 2, 0)

    def _multiply(self) -> Floats:
        """(4, 4, nodes, size), in the order of depth."""
        result = self._matrices
        _write_axes(self._rows[ROTATION], self._rows[SCALE], result)
        result[:3, 3] = self._rows[TRANSLATION]
        for level, parents in self._levels:
            product = np.einsum("ikna,kjna->ijna", result[:3].take(parents, axis=2), result[:, :, level])
            result[:3, :, level] = product
        return result

    def matrices(self) -> Floats:
        """(nodes, 4, 4, size)."""
        return self._multiply().transpose(2, 0, 1, 3)[self._places]

    def skinning_matrices(self, skin: Skin) -> Floats:
        """(joints, 4, 4, size), until the next call."""
        binds, joints = skin.inverse_binds.transpose(0, 2, 1).astype(np.float32, order="C"), len(skin.joints)
        matrices = self._multiply().transpose(2, 0, 1, 3)[self._places[skin.joints]]
        return np.matmul(binds[:, None], matrices, out=self._result[:joints] if joints <= len(self._result) else None)


def _write_axes(rotation: Floats, scale: Floats, out: Floats) -> None:
    """Fill the first three columns of `out`. In each array the components come first."""
    w = rotation[3]
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        a, b, c, twice = rotation[i], rotation[j], rotation[k], 2 * scale[i]
        np.multiply(0.5 - b * b - c * c, twice, out=out[i, i])
        np.multiply(a * b + c * w, twice, out=out[j, i])
        np.multiply(a * c - b * w, twice, out=out[k, i])
