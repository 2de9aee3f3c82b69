"""Changes a file so that raylib plays it as other loaders do. It plays the same in those afterwards.

raylib moves nothing but the joints of a file's skin, and takes a clip for a model only if both have as many joints.
"""

from dataclasses import replace

import numpy as np

from ..core.affine import inverse
from ..core.clip import TRANSFORM_PATHS, Track
from ..core.model import Model, Skin
from .multi_file.convert_files import with_joints

_MOMENT = np.float32(1e-4)  # Seconds.


def with_nodes_as_joints(file: Model, count: int) -> Model:
    """Return the file with its first `count` nodes among the joints, or the very same one if they are."""
    before = file.skins[0] if file.skins else Skin(np.empty(0, int), np.empty((0, 4, 4)))
    joints = np.union1d(np.arange(count), before.joints)
    if len(joints) == len(before.joints):
        return file
    places = np.searchsorted(joints, before.joints)
    inverse_binds = inverse(file.skeleton.model_matrices(file.skeleton.rest)[joints])
    inverse_binds[places] = before.inverse_binds
    meshes = tuple(mesh if mesh.skin is None else with_joints(mesh, places) for mesh in file.meshes)
    return replace(file, meshes=meshes, skins=(Skin(joints, inverse_binds),))


def with_plain_keys(track: Track, duration: float) -> Track:
    """Return a track with keys that raylib reads right in a clip of these seconds, or the very same one if it has."""
    if track.path not in TRANSFORM_PATHS or len(track.times) == 1:
        return track
    return _past_the_end(_linear(track), duration)


def _linear(track: Track) -> Track:
    """Hold each step until a moment before the next. raylib 6.0 has one interpolation for all tracks of a joint."""
    if track.interpolation != "STEP":
        return track
    holds = track.times[1:] - np.minimum(_MOMENT, np.diff(track.times) / 2)
    times, values = np.sort(np.concatenate([track.times, holds])), np.repeat(track.values, 2, axis=0)[:-1]
    return replace(track, times=times, values=values, interpolation="LINEAR")


def _past_the_end(track: Track, duration: float) -> Track:
    """Hold the last value until a moment after the clip's end, or rounding can cost raylib the last frame."""
    end = np.float32(duration) + _MOMENT
    if track.times[-1] >= end:
        return track
    return replace(track, times=np.append(track.times, end), values=np.concatenate([track.values, track.values[-1:]]))
