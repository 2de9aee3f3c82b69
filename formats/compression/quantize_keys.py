"""Rounds the keys of animations, each track as coarsely as its lever allows, and measures what they add up to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core import quaternion
from ...core.affine import lengths
from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track, is_at_rest
from ...core.levers import least_radii, node_stretches, track_levers
from ...core.skeleton import Skeleton
from ..gltf.read import channel_target
from ..gltf.write import Json
from .filters import grid_step, on_grid, quaternions
from .mesh_levers import batches_of_times, farthest_within
from .unpacked import Accessor

_ROTATION_BITS = range(8, 17)
_SHARES = 0.5 * 0.7 ** np.arange(10)  # Of the allowance, for each single track. The first that holds in sum is taken.
_FOR_MORPHING = 0.2
_RADIANS_A_UNIT = 4  # Of an error in a quaternion, which both turns and scales.
_MOST_ROTATION_STEP = 2.0**-14  # Floats have to stay of unit length.
_EXACT = 1e-7  # What single precision does to a quaternion that was shorts.


@dataclass(frozen=True)
class Reach:
    """The reach says what an animation's nodes move. Both tables go by the nodes' names."""

    radii: Mapping[str, float]  # How far a node's vertices lie, in its own space.
    offsets: Mapping[str, float]  # How far all morph targets of its mesh together may move a vertex, in metres.


class _Form(NamedTuple):
    """A form is one way to store a rotation track."""

    accessor: Accessor
    error: float  # Radians.


def quantize_keys(
    animation: Json, clip: Clip, skeleton: Skeleton, reach: Reach, allowed: float, *, shorts: bool
) -> None:
    """Round an animation, which is `clip`, so that nothing within the reach moves more than `allowed` metres.

    Only with `shorts` may rotations become those. Cubic tracks and those of materials stay as they are.
    """
    channels = [channel for channel in animation["channels"] if channel_target(channel)]
    samplers = {track: channel["sampler"] for track, channel in zip(clip.tracks, channels, strict=True)}
    plain = [track for track in clip.tracks if track.interpolation != "CUBICSPLINE"]
    moves = [track for track in plain if track.path in TRANSFORM_PATHS and not is_at_rest(track, skeleton)]
    forms = _rotation_forms([track for track in moves if track.path == "rotation" and shorts])

    def rounded(errors: Mapping[Track, float]) -> dict[Track, Accessor]:
        """Return each track with no more than its error, in its own unit."""
        return {
            track: _rounded(track, samplers[track]["output"], forms.get(track, ()), error)
            for track, error in errors.items()
        }

    chosen = rounded(dict.fromkeys(moves, 0.0))
    if allowed:
        played = _PlayedClip(clip, skeleton, reach, allowed)
        morphs = [track for track in plain if track.path == "weights" and reach.offsets.get(track.target)]
        for_morphing = _FOR_MORPHING * allowed if any(len(track.times) > 1 for track in morphs) else 0.0
        tries = (rounded({track: share * allowed / played.lever(track) for track in moves}) for share in _SHARES)
        chosen = next((tracks for tracks in tries if played.error_of(tracks) <= allowed - for_morphing), chosen)
        chosen |= rounded({track: for_morphing / played.lever(track) for track in morphs if len(track.times) > 1})
    for track, accessor in chosen.items():
        samplers[track]["output"] = accessor


def _rounded(track: Track, stored: Accessor, forms: Iterable[_Form], error: float) -> Accessor:
    """Return a track in the first of its forms that is close enough, or else as floats on a grid."""
    if track.path != "rotation":
        return on_grid(stored, grid_step(error, stored.values.shape[1]))
    packed = next((form.accessor for form in forms if form.error <= error), None)
    return packed or on_grid(stored, min(grid_step(error / _RADIANS_A_UNIT, 4), _MOST_ROTATION_STEP))


def _rotation_forms(tracks: list[Track]) -> dict[Track, list[_Form]]:
    """Return each track with ever more bits."""
    forms: dict[Track, list[_Form]] = {track: [] for track in tracks}
    if not tracks:
        return forms
    starts = np.cumsum([0, *(len(track.times) for track in tracks)])
    values = np.concatenate([track.values for track in tracks]).astype(float)
    exact = quaternion.normalize(values)
    for bits in _ROTATION_BITS:
        packed = quaternions(exact, bits)
        played = packed.floats()
        played *= np.where(quaternion.dot(played, exact) < 0, -1, 1)
        # A quaternion changes by half the angle that it turns, and one that is off unit length also scales.
        errors = 2 * lengths(played - exact) + 4 * np.abs(lengths(played) - 1) * lengths(exact[:, :3])
        errors[lengths(played - values) < _EXACT] = 0
        for number, error in enumerate(np.maximum.reduceat(errors, starts[:-1]).tolist()):
            forms[tracks[number]].append(_Form(packed.take(slice(*starts[number : number + 2])), error))
    return forms


class _PlayedClip:
    """This knows the levers of a clip's tracks, and measures other keys against its own."""

    def __init__(self, clip: Clip, skeleton: Skeleton, reach: Reach, allowed: float) -> None:
        self._clip, self._skeleton, self._reach = clip, skeleton, reach
        self._batches = batches_of_times(clip, len(skeleton.names))
        extremes = []
        for times in self._batches:
            pose = clip.poses(skeleton, times)
            stretch = node_stretches(skeleton.model_matrices(pose))
            extremes.append([*np.abs(pose.translation).max(axis=0).T, *np.abs(pose.scale).max(axis=0).T, stretch])
        most = np.max(extremes, axis=0)
        radii = np.array([reach.radii.get(name, 0.0) for name in skeleton.names])
        self._radii = least_radii(radii, most[6], allowed)
        levers = track_levers(skeleton, most[None, :3], most[None, 3:6], most[6], self._radii)
        self._levers = dict(zip(TRANSFORM_PATHS, levers, strict=True))

    def lever(self, track: Track) -> float:
        """Return the most metres that a unit of the track moves anything."""
        if track.path == "weights":
            return self._reach.offsets[track.target]
        return max(float(self._levers[track.path][self._skeleton.index[track.target]]), 1e-30)

    def error_of(self, changed: Mapping[Track, Accessor]) -> float:
        """Return the most metres by which the clip differs with these values for its tracks."""
        tracks = (replace(own, values=changed[own].floats()) if own in changed else own for own in self._clip.tracks)
        other, worst = Clip("", tuple(tracks)), 0.0
        for times in self._batches:
            difference = self._matrices(other, times) - self._matrices(self._clip, times)
            worst = max(worst, float(farthest_within(difference, self._radii, np.zeros(3)).max()))
        return worst

    def _matrices(self, clip: Clip, times: Floats) -> Floats:
        """Return the matrices with rotations of unit length, and with shorts as they are, as three.js plays those."""
        skeleton = self._skeleton
        pose = clip.poses(skeleton, times)
        normalized = skeleton.model_matrices(pose)
        for track in clip.tracks:
            if track.path == "rotation" and track.interpolation != "CUBICSPLINE":
                length = np.interp(times, track.times, lengths(track.values))
                pose.rotation[:, skeleton.index[track.target]] *= length[:, None]
        return np.array([normalized, skeleton.model_matrices(pose)])
