"""Packed poses to matrices in model space."""

import numpy as np

from ..core import quaternion
from ..core.arrays import Floats, Ints
from ..core.model import Skin
from ..core.pose import Pose
from ..core.skeleton import Skeleton
from .blend import ROTATION, SCALE, TRANSLATION


def _rotation_terms() -> Floats:
    """(16, 9): a rotation matrix is linear in the 16 products of a unit quaternion's components."""
    units, axes = np.eye(4), np.eye(4)[:3]
    left = quaternion.multiply(units[:, None, None], axes[None, None])
    turned = quaternion.multiply(left, quaternion.conjugate(units)[None, :, None])
    return turned[..., :3].swapaxes(-1, -2).reshape(16, 9)


_TERMS = _rotation_terms()
_TERMS_BY_ROW = np.ascontiguousarray(_TERMS.T, dtype=np.float32)


class Hierarchy:
    """Multiplies local transforms down a skeleton: in the fewest calls for one pose, with the least work for many."""

    def __init__(self, skeleton: Skeleton) -> None:
        count = len(skeleton.names)
        self._levels = [(level, skeleton.parents[level]) for level in skeleton.levels]
        # Each round doubles how many ancestors a matrix includes. An extra identity stands above the roots.
        self._rounds: list[Ints] = []
        above = np.append(np.where(skeleton.parents < 0, count, skeleton.parents), count)
        while (above != count).any():
            self._rounds.append(above)
            above = above[above]
        self._identities = np.tile(np.eye(4), (count + 1, 1, 1))

    def matrices(self, pose: Pose) -> Floats:
        """(nodes, 4, 4)."""
        result, rotation = self._identities.copy(), pose.rotation
        products = (rotation[:, :, None] * rotation[:, None]).reshape(-1, 16)
        np.multiply((products @ _TERMS).reshape(-1, 3, 3), pose.scale[:, None], out=result[:-1, :3, :3])
        result[:-1, :3, 3] = pose.translation
        for above in self._rounds:
            result = result.take(above, axis=0) @ result
        return result[:-1]

    def many(self, packed: Floats) -> Floats:
        """(nodes, 3, 4, actors): the matrices' upper rows. With the actors last, numpy's inner loops are long."""
        rows = np.ascontiguousarray(packed.transpose(2, 1, 0))
        nodes, _, actors = rows.shape
        rotation = rows[:, ROTATION]
        products = (rotation[:, :, None] * rotation[:, None]).reshape(nodes, 16, actors)
        result = np.empty((nodes, 3, 4, actors), dtype=np.float32)
        np.multiply((_TERMS_BY_ROW @ products).reshape(nodes, 3, 3, actors), rows[:, None, SCALE], out=result[:, :, :3])
        result[:, :, 3] = rows[:, TRANSLATION]
        for level, parents in self._levels:
            above = result.take(parents, axis=0)
            placed = np.einsum("nika,nkja->nija", above[:, :, :3], result.take(level, axis=0))
            placed[:, :, 3] += above[:, :, 3]
            result[level] = placed
        return result


def skin_many(skin: Skin, rows: Floats) -> Floats:
    """Skinning matrices from the result of `Hierarchy.many`, in the same layout."""
    return skin.inverse_binds.transpose(0, 2, 1).astype(np.float32, order="C")[:, None] @ rows.take(skin.joints, axis=0)
