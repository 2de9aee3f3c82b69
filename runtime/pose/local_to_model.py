"""This turns the packed poses of a crowd into matrices in model space."""

import numpy as np

from ...core.arrays import Floats
from ...core.model import Skin
from ...core.skeleton import Skeleton
from .blending import ROTATION, SCALE, TRANSLATION


class PoseBatch:
    """A batch multiplies `size` poses down a skeleton at once, with the least work.

    With the actors along the last axis, numpy's inner loops are long. The arrays are used again and again, because
    fresh ones of this size cost more in page faults than the arithmetic does.
    """

    def __init__(self, skeleton: Skeleton, size: int) -> None:
        nodes = len(skeleton.names)
        self.skeleton = skeleton
        self.size = size
        self._rows = np.zeros((10, nodes, size), dtype=np.float32)
        self._matrices = np.zeros((4, 4, nodes, size), dtype=np.float32)
        self._matrices[3, 3] = 1
        self._result = np.empty((nodes, 4, 4, size), dtype=np.float32)

    def put(self, packed: Floats) -> None:
        """Take in the packed poses of up to `size` actors. The other places keep what they held."""
        self._rows[..., : len(packed)] = packed.transpose(1, 2, 0)

    def matrices(self) -> Floats:
        """Return the (nodes, 4, 4, size) matrices in model space, which hold until the next call."""
        result, parents = self._matrices, self.skeleton.parents
        _write_axes(self._rows[ROTATION], self._rows[SCALE], result)
        result[:3, 3] = self._rows[TRANSLATION]
        for level in self.skeleton.levels:
            above = result[:3].take(parents[level], axis=2)
            own = result.take(level, axis=2)
            product = np.einsum("ikn,kjn->ijn", above.reshape(3, 4, -1), own.reshape(4, 4, -1))
            result[:3, :, level] = product.reshape(above.shape)
        return result.transpose(2, 0, 1, 3)

    def skinning_matrices(self, skin: Skin) -> Floats:
        """Return a skin's (joints, 4, 4, size) skinning matrices, which hold until the next call."""
        binds = skin.inverse_binds.astype(np.float32)
        joints = len(skin.joints)
        if len(self._result) != joints:
            self._result = np.empty((joints, 4, 4, self.size), dtype=np.float32)
        # Row by row, matrix @ bind is the transposed bind times that row of all actors.
        np.matmul(binds.swapaxes(1, 2).copy()[:, None], self.matrices()[skin.joints, :3], out=self._result[:, :3])
        self._result[:, 3] = binds[:, 3, :, None]
        return self._result


def _write_axes(rotation: Floats, scale: Floats, out: Floats) -> None:
    """Fill the first three columns of `out`. In each array the components come first."""
    w = rotation[3]
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        a, b, c = rotation[i], rotation[j], rotation[k]
        twice = 2 * scale[i]
        np.multiply(0.5 - b * b - c * c, twice, out=out[i, i])
        np.multiply(a * b + c * w, twice, out=out[j, i])
        np.multiply(a * c - b * w, twice, out=out[k, i])
