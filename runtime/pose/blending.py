"""This mixes and adds packed poses.

A packed pose is (actors, 10, nodes) in float32: four rows of rotation, three of translation and three of scale. One
numpy call then covers every joint of every actor.
"""

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats
from ...core.pose import Pose

ROTATION, TRANSLATION, SCALE = slice(0, 4), slice(4, 7), slice(7, 10)
LINEAR = slice(4, 10)
ROWS = {"rotation": ROTATION, "translation": TRANSLATION, "scale": SCALE}

_NEARLY_ONE = np.array(0.9999999, dtype=np.float32)
_IDENTITY = quaternion.IDENTITY.astype(np.float32)[None, :, None]
_CONJUGATE = np.array([-1, -1, -1, 1], dtype=np.float32)[:, None]
# (4, 16): a product of two quaternions is linear in the 16 products of their components.
_PRODUCT = quaternion.multiply(np.eye(4)[:, None], np.eye(4)[None]).reshape(16, 4).T.astype(np.float32)


def pack(pose: Pose) -> Floats:
    """Return a single pose as the packed pose of one actor."""
    return np.concatenate([pose.rotation.T, pose.translation.T, pose.scale.T], dtype=np.float32)[None]


def unpack(packed: Floats) -> Pose:
    """Return the first actor's pose, as a copy in float64."""
    rows = packed[0].T.astype(float, order="C")
    return Pose(rows[:, TRANSLATION], rows[:, ROTATION], rows[:, SCALE])


def mix(a: Floats, b: Floats, weights: Floats) -> Floats:
    """Go from `a` to `b`, with rotations along the shorter arc. `weights` broadcasts against (actors, 1, nodes)."""
    result = np.empty_like(a)
    linear = np.subtract(b[:, LINEAR], a[:, LINEAR], out=result[:, LINEAR])
    linear *= weights
    linear += a[:, LINEAR]
    _slerp(a[:, ROTATION], b[:, ROTATION], weights, out=result[:, ROTATION])
    return result


def add(base: Floats, pose: Floats, reference: Floats, weights: Floats) -> Floats:
    """Return `base`, changed in each joint's own axes as `pose` differs from `reference`, by `weights`."""
    result = base + (pose - reference) * weights
    difference = _multiply(reference[:, ROTATION] * _CONJUGATE, pose[:, ROTATION])
    result[:, ROTATION] = _multiply(base[:, ROTATION], _slerp(_IDENTITY, difference, weights))
    scale = reference[:, SCALE]
    ratio = np.divide(pose[:, SCALE], scale, out=np.ones_like(scale), where=np.abs(scale) > 1e-9)
    result[:, SCALE] = base[:, SCALE] * (1 + (ratio - 1) * weights)
    return result


def _slerp(a: Floats, b: Floats, weights: Floats, out: Floats | None = None) -> Floats:
    cosine = np.einsum("aqn,aqn->an", a, b)[:, None]
    angle = np.arccos(np.minimum(np.abs(cosine), _NEARLY_ONE))
    turned = angle * weights
    sine = np.sin(angle)
    result = np.multiply(b, np.sin(turned) / np.copysign(sine, cosine), out=out)
    result += a * (np.sin(angle - turned) / sine)
    return result


def _multiply(a: Floats, b: Floats) -> Floats:
    return _PRODUCT @ (a[:, :, None] * b[:, None]).reshape(len(a), 16, -1)
