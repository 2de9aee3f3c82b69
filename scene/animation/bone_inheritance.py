"""What a bone takes from its parent's pose, under Blender's Inherit Rotation, Inherit Scale and Local Location."""

from typing import Any, NamedTuple

import numpy as np

from ...core.affine import compose, determinant
from ...core.arrays import Floats

_SCALE_MODES = ("FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY")
_THIN = 1e-2  # Axes that enclose less of their box than this leave the result to Blender's rounding.


class Inheritance(NamedTuple):
    rotation: bool
    scale: str
    local_location: bool

    @staticmethod
    def of(bone: Any) -> "Inheritance":
        if bone.parent is None:
            return Inheritance(True, "FULL", bone.use_local_location)
        return Inheritance(bone.use_inherit_rotation, bone.inherit_scale, bone.use_local_location)


def posed_child(
    inheritance: Inheritance, parent: Floats, parent_rest: Floats, offset: Floats, local: Floats
) -> Floats | None:
    """(..., 4, 4) in the armature's space, from the rest `offset` in the parent and the bone's own channels.

    None where the parent is too flat to be sure.
    """
    joint = compose(parent, offset)
    posed = compose(joint, local)
    if not inheritance.local_location:
        posed[..., :3, 3:] = joint[..., :3, 3:] + parent[..., :3, :3] @ local[..., :3, 3:]
    if inheritance.rotation and inheritance.scale == "FULL":
        return posed
    axes = parent[..., :3, :3]
    size, volume = _lengths(axes), np.abs(determinant(axes))[..., None, None]
    box = size.prod(axis=-1, keepdims=True)
    if inheritance.scale not in _SCALE_MODES or size.min() < 1e-6 or (volume < _THIN * box).any():
        return None
    unsheared_size = size * np.cbrt(volume / box)
    aligned: Floats | float = 1.0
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
    """(..., 1, columns)"""
    return np.sqrt((axes * axes).sum(axis=-2, keepdims=True))


def _unsheared(axes: Floats) -> Floats:
    """Y stays. X and Z turn square to it, then equally far to be square to each other. The volume is kept."""
    y = axes[..., 1:2]
    sides = axes[..., ::2]
    sides = sides - y * (sides * y).sum(axis=-2, keepdims=True) / _lengths(y) ** 2
    lengths = _lengths(sides)
    x, z = np.split(sides / lengths, 2, axis=-1)
    cosine = (x * z).sum(axis=-2, keepdims=True)
    middle, across = (x + z) / _lengths(x + z), (x - z) / _lengths(x - z)
    square = np.concatenate([middle + across, middle - across], axis=-1) * lengths * ((1 - cosine**2) / 4) ** 0.25
    sides = np.where(np.abs(cosine) > 1e-4, square, sides)  # Blender lets so little shear pass.
    return np.concatenate([sides[..., :1], y, sides[..., 1:]], axis=-1)
