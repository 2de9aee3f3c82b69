"""Packed poses to matrices in model space."""

import numpy as np

from ...core.arrays import Floats
from ...core.model import Skin
from ...core.skeleton import Skeleton
from .blending import ROTATION, SCALE, TRANSLATION


class PoseBatch:
    """The same for `size` poses at once, with the least work.

    With the actors along the last axis, numpy's inner loops are long. The arrays are used again and again, because
    fresh ones of this size cost more in page faults than the arithmetic does.
    """

    def __init__(self, skeleton: Skeleton, size: int) -> None:
        nodes = len(skeleton.names)
        self.skeleton, self.size = skeleton, size
        self._rows = np.zeros((10, nodes, size), dtype=np.float32)
        self._matrices = np.zeros((4, 4, nodes, size), dtype=np.float32)
        self._matrices[3, 3] = 1
        self._result = np.empty((nodes, 4, 4, size), dtype=np.float32)

    def put(self, packed: Floats) -> None:
        self._rows[..., : len(packed)] = packed.transpose(1, 2, 0)

    def matrices(self) -> Floats:
        """(nodes, 4, 4, size), until the next call."""
        result, parents = self._matrices, self.skeleton.parents
        _write_axes(self._rows[ROTATION], self._rows[SCALE], result)
        result[:3, 3] = self._rows[TRANSLATION]
        for level in self.skeleton.levels:
            above, own = result[:3].take(parents[level], axis=2), result.take(level, axis=2)
            product = np.einsum("ikn,kjn->ijn", above.reshape(3, 4, -1), own.reshape(4, 4, -1))
            result[:3, :, level] = product.reshape(above.shape)
        return result.transpose(2, 0, 1, 3)

    def skinning_matrices(self, skin: Skin) -> Floats:
        """(joints, 4, 4, size), until the next call."""
        binds, joints = skin.inverse_binds.astype(np.float32), len(skin.joints)
        if len(self._result) != joints:
            self._result = np.empty((joints, 4, 4, self.size), dtype=np.float32)
        np.matmul(binds.swapaxes(1, 2).copy()[:, None], self.matrices()[skin.joints, :3], out=self._result[:, :3])
        self._result[:, 3] = binds[:, 3, :, None]
        return self._result


def _write_axes(rotation: Floats, scale: Floats, out: Floats) -> None:
    """Fill the first three columns of `out`. In each array the components come first."""
    w = rotation[3]
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        a, b, c, twice = rotation[i], rotation[j], rotation[k], 2 * scale[i]
        np.multiply(0.5 - b * b - c * c, twice, out=out[i, i])
        np.multiply(a * b + c * w, twice, out=out[j, i])
        np.multiply(a * c - b * w, twice, out=out[k, i])
