"""This holds the local transforms of a tree's nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import affine, quaternion
from .affine import determinant, nearest_rotation
from .arrays import Floats

_FLAT = 1e-9


@dataclass(frozen=True, eq=False)
class Pose:
    """A pose holds each node's transform relative to its parent, in the order of a skeleton's nodes.

    Rotations are unit quaternions as x y z w. Leading axes, if any, are frames or actors. Indexing a pose indexes its
    three arrays alike.
    """

    translation: Floats  # (..., nodes, 3), metres
    rotation: Floats  # (..., nodes, 4)
    scale: Floats  # (..., nodes, 3)

    @staticmethod
    def identity(count: int) -> "Pose":
        """Return a pose of `count` nodes that are not moved, turned or scaled."""
        return Pose(np.zeros((count, 3)), np.tile(quaternion.IDENTITY, (count, 1)), np.ones((count, 3)))

    @staticmethod
    def joined(poses: Sequence["Pose"]) -> "Pose":
        """Return a pose with the nodes of all these, one after another. They have no leading axes."""
        return Pose(
            np.concatenate([pose.translation for pose in poses]),
            np.concatenate([pose.rotation for pose in poses]),
            np.concatenate([pose.scale for pose in poses]),
        )

    @staticmethod
    def from_matrices(matrices: Floats) -> "Pose":
        """Split (..., nodes, 4, 4) matrices, for column vectors, into a pose.

        Shear is dropped, a mirror becomes a negative scale, and axes of no length still give a rotation.
        """
        axes = np.asarray(matrices[..., :3, :3], dtype=float)
        scale = np.sqrt(np.einsum("...ij,...ij->...j", axes, axes))
        unit = axes / np.maximum(scale, _FLAT)[..., None, :]
        flat = (scale < _FLAT).any(axis=-1)
        if flat.any():
            unit[flat] = nearest_rotation(unit[flat] + 1e-6 * np.eye(3))
        mirrored = determinant(unit) < 0
        if mirrored.any():
            # Flipping the axis that points most nearly backwards leaves the smallest rotation.
            backwards = np.einsum("nii->ni", unit[mirrored]).argmin(axis=-1)
            signs = np.where(np.eye(3, dtype=bool)[backwards], -1.0, 1.0)
            unit[mirrored] *= signs[:, None, :]
            scale[mirrored] *= signs
        return Pose(np.array(matrices[..., :3, 3], dtype=float), quaternion.from_matrix(unit), scale)

    def matrices(self) -> Floats:
        """Return each node's matrix relative to its parent: (..., nodes, 4, 4), for column vectors."""
        result = affine.blank(self.translation.shape[:-1])
        np.multiply(quaternion.to_matrix(self.rotation), self.scale[..., None, :], out=result[..., :3, :3])
        result[..., :3, 3] = self.translation
        return result

    def without_noise(self) -> "Pose":
        """Return the pose without the noise of single precision, so that a scale of 1 is written as none."""
        translation = np.where(np.abs(self.translation) < 1e-8, 0, self.translation)
        rotation = quaternion.normalize(np.where(np.abs(self.rotation) < 2e-7, 0, self.rotation))
        return Pose(translation, rotation, np.where(np.abs(self.scale - 1) < 3e-6, 1, self.scale))

    def copy(self) -> "Pose":
        """Return a pose with arrays of its own, which may be changed."""
        return Pose(np.copy(self.translation), np.copy(self.rotation), np.copy(self.scale))

    def __getitem__(self, index: Any) -> "Pose":
        return Pose(self.translation[index], self.rotation[index], self.scale[index])
