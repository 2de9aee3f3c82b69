"""What a bone takes from its parent's pose, under Blender's Inherit Rotation, Inherit Scale and Local Location."""

from typing import Any, NamedTuple

import numpy as np

from ...core.affine import compose, determinant
from ...core.arrays import Floats

_SCALE_MODES = ("FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY")
_THIN = 1e-2  # Axes that enclose less of their box than this leave the result to Blender's rounding.


class Inheritance(NamedTuple):
    """This holds a bone's Inherit Rotation, Inherit Scale and Local Location settings."""

    rotation: bool
    scale: str
    local_location: bool

    @staticmethod
    def of(bone: Any) -> "Inheritance":
        """Return the settings of a `Bone`. A root has nothing to inherit, so it counts as inheriting all."""
        if bone.parent is None:
            return Inheritance(True, "FULL", bone.use_local_location)
        return Inheritance(bone.use_inherit_rotation, bone.inherit_scale, bone.use_local_location)


def posed_child(
    inheritance: Inheritance, parent: Floats, parent_rest: Floats, offset: Floats, local: Floats
) -> Floats | None:
    """Return a bone's posed matrices, (..., 4, 4), or None where the parent is too flat to be sure.

    The result, `parent` and `parent_rest` are in the armature's space. `offset` is the bone's rest matrix in its
    parent's space, and `local` the matrix of its own channels.
    """
    joint = compose(parent, offset)
    posed = compose(joint, local)
    if not inheritance.local_location:
        posed[..., :3, 3:] = joint[..., :3, 3:] + parent[..., :3, :3] @ local[..., :3, 3:]
    if inheritance.rotation and inheritance.scale == "FULL":
        return posed
    axes = parent[..., :3, :3]
    size = _lengths(axes)
    volume = np.abs(determinant(axes))[..., None, None]
    box = size.prod(axis=-1, keepdims=True)
    if inheritance.scale not in _SCALE_MODES or size.min() < 1e-6 or (volume < _THIN * box).any():
        return None
    # Sheared axes enclose less than their lengths say. These lengths would give square axes the same volume.
    unsheared_size = size * np.cbrt(volume / box)
    aligned: Floats | float = 1.0  # The parent's scale, which Aligned applies along the child's own axes.
    if not inheritance.rotation:
        axes = parent_rest[..., :3, :3] * {"FULL": size, "FIX_SHEAR": unsheared_size}.get(inheritance.scale, 1.0)
        aligned = unsheared_size
    elif inheritance.scale == "NONE_LEGACY":
        axes = axes / size
    elif inheritance.scale != "FIX_SHEAR":
        axes = _unsheared(axes)
        aligned = _lengths(axes)
        axes = axes / aligned
    if inheritance.scale == "AVERAGE":
        axes = axes * np.cbrt(volume)
    axes = axes @ offset[..., :3, :3]
    if inheritance.scale == "FIX_SHEAR":
        axes = _unsheared(axes)
    posed[..., :3, :3] = axes @ local[..., :3, :3] * (aligned if inheritance.scale == "ALIGNED" else 1.0)
    return posed


def _lengths(axes: Floats) -> Floats:
    """Return the length of each column, as (..., 1, columns)."""
    return np.sqrt((axes * axes).sum(axis=-2, keepdims=True))


def _unsheared(axes: Floats) -> Floats:
    """Return the axes made square as Blender does it, with their volume kept.

    Y stays. X and Z turn square to it, then equally far to be square to each other.
    """
    y = axes[..., 1:2]
    sides = axes[..., ::2]
    sides = sides - y * (sides * y).sum(axis=-2, keepdims=True) / _lengths(y) ** 2
    lengths = _lengths(sides)
    x, z = np.split(sides / lengths, 2, axis=-1)
    cosine = (x * z).sum(axis=-2, keepdims=True)
    # The two bisectors of X and Z are square to each other, and so are their sum and their difference.
    middle, across = (x + z) / _lengths(x + z), (x - z) / _lengths(x - z)
    square = np.concatenate([middle + across, middle - across], axis=-1) * lengths * ((1 - cosine**2) / 4) ** 0.25
    sides = np.where(np.abs(cosine) > 1e-4, square, sides)  # Blender lets so little shear pass.
    return np.concatenate([sides[..., :1], y, sides[..., 1:]], axis=-1)
