"""This holds keyed tracks, and samples them as glTF specifies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from . import quaternion
from .arrays import Bools, Floats
from .pose import Pose
from .skeleton import Skeleton

Interpolation = Literal["LINEAR", "STEP", "CUBICSPLINE"]
TRANSFORM_PATHS = ("translation", "rotation", "scale")
_FRAME_RATES = (30, 24, 25, 60, 50, 48, 120, 100, 30000 / 1001, 24000 / 1001, 60000 / 1001)
_NO_CHANGE = 1e-6
_JUMP = 1e-4  # Seconds before a step.


@dataclass(frozen=True, eq=False)
class Track:
    """A track keys one property of a node or a material over time."""

    target: str  # A node's name, or a material's.
    path: str  # One of TRANSFORM_PATHS, "weights", or a pointer below the material such as "/emissiveFactor".
    times: Floats  # (keys,), seconds, increasing
    values: Floats  # (keys, width); (keys, 3, width) for CUBICSPLINE: in-tangent, value, out-tangent
    interpolation: Interpolation = "LINEAR"
    quantized: bool = False  # A rotation that is stored as normalized shorts.

    @property
    def is_material(self) -> bool:
        """Tell whether the track animates a material, and not a node."""
        return self.path.startswith("/")

    def sample(self, times: Floats) -> Floats:
        """Return (len(times), width) values at times in seconds. The first and last keys hold outside their range."""
        return _sample(self.times, self.values[..., None, :], self.interpolation, self.path == "rotation", times)[:, 0]


@dataclass(frozen=True, eq=False)
class Clip:
    """A clip is a named set of tracks that play together."""

    name: str
    tracks: tuple[Track, ...]

    @property
    def duration(self) -> float:
        """Return the time of the last key in seconds, or 0 without tracks."""
        return max((float(track.times[-1]) for track in self.tracks), default=0.0)

    def from_first_key(self) -> "Clip":
        """Return the clip without the wait before its first key, which many tools leave by starting at frame 1."""
        moving = [track for track in self.tracks if len(track.times) > 1] or self.tracks
        start = min((track.times[0] for track in moving), default=0)
        if not start:
            return self
        return Clip(self.name, tuple(replace(own, times=np.maximum(own.times - start, 0)) for own in self.tracks))

    def poses(self, skeleton: Skeleton, times: Floats) -> Pose:
        """Return a pose for each time in seconds. Tracks bind by name, and nodes without one stay at rest."""
        parts = {}
        for path in TRANSFORM_PATHS:
            # Built transposed, so that it is in the Fortran order on which core/affine.py is fast.
            at_rest = getattr(skeleton.rest, path).T[..., None].astype(float)
            parts[path] = np.repeat(at_rest, len(times), 2).T
        bound = {
            (track.path, skeleton.index[track.target]): track
            for track in self.tracks
            if track.path in parts and track.target in skeleton.index
        }
        # Tracks with the same keys are sampled as one.
        groups: dict[tuple[str, Interpolation, bytes], dict[int, Track]] = {}
        for (path, node), track in bound.items():
            groups.setdefault((path, track.interpolation, track.times.tobytes()), {})[node] = track
        for (path, interpolation, _), tracks in groups.items():
            keys = next(iter(tracks.values())).times
            values = np.array([track.values for track in tracks.values()])
            sampled = _sample(keys, np.moveaxis(values, 0, -2), interpolation, path == "rotation", times)
            parts[path][:, list(tracks)] = sampled
        return Pose(parts["translation"], quaternion.normalize(parts["rotation"]), parts["scale"])


def is_at_rest(track: Track, skeleton: Skeleton) -> bool:
    """Tell whether all keys of a transform's track are its node's value at rest, as far as single precision tells."""
    if track.path not in TRANSFORM_PATHS or track.interpolation == "CUBICSPLINE":
        return False
    rest = getattr(skeleton.rest, track.path)[skeleton.index[track.target]]
    return bool(np.abs(track.values - rest).max() <= 2e-7 * np.abs(rest).max() + 1e-9)


def keyed_tracks(names: Sequence[str], times: Floats, poses: Pose) -> Iterator[Track]:
    """Yield the transform tracks of (times, nodes) poses, with a key at every time, or one where nothing changes.

    The first track always spans the times.
    """
    for number, name in enumerate(names):
        for path in TRANSFORM_PATHS:
            values = getattr(poses, path)[:, number].astype(np.float32)
            is_first = number == 0 and path == "translation"
            count = len(times) if is_first or np.abs(values - values[0]).max() > _NO_CHANGE else 1
            yield Track(name, path, times[:count], values[:count])


def frame_rate_of(clips: Iterable[Clip]) -> float:
    """Return the first usual frame rate that has every key on a frame, or else 30. glTF states none."""
    times = np.unique(np.concatenate([[0.0], *(track.times for clip in clips for track in clip.tracks)]))
    fitting = (fps for fps in _FRAME_RATES if np.abs(times * fps - np.rint(times * fps)).max() < 5e-3)
    return float(next(fitting, _FRAME_RATES[0]))


def sample_times(tracks: Sequence[Track], duration: float, fps: float) -> tuple[Floats, Bools]:
    """Return every key, every frame and the moment before every step, and which of them lie just before a jump."""
    steps = [track.times[1:] - np.float32(_JUMP) for track in tracks if track.interpolation == "STEP"]
    keys = np.unique(np.concatenate([[0, duration], *(track.times for track in tracks), *steps]).astype(np.float32))
    frames = np.arange(duration * fps) / fps
    # A frame that has a key close by would be taken for one side of a jump.
    is_apart = np.searchsorted(keys, frames - 5 * _JUMP) == np.searchsorted(keys, frames + 5 * _JUMP)
    times = np.union1d(keys, frames[is_apart].astype(np.float32))
    before_jump = np.diff(times, append=np.inf) < 4 * _JUMP
    before_jump[:-1] &= ~before_jump[1:]
    return times, before_jump


def _sample(keys: Floats, values: Floats, interpolation: Interpolation, is_rotation: bool, times: Floats) -> Floats:
    """Return (len(times), tracks, width) values. `values` are a track's, with an axis of tracks before the last."""
    before = np.maximum(np.searchsorted(keys, times, side="right") - 1, 0)
    cubic = interpolation == "CUBICSPLINE"
    if interpolation == "STEP" or len(keys) == 1:
        return np.asarray(values[before, 1] if cubic else values[before], dtype=float)
    before = np.minimum(before, len(keys) - 2)
    start = keys[before].astype(float)
    span = (keys[before + 1] - start)[:, None, None]
    gone = (times - start)[:, None, None]
    # Of two keys at one time, the later one wins.
    t = np.where(gone < span, np.clip(gone, 0, span) / np.maximum(span, 1e-30), 1)
    a, b = values[before].astype(float), values[before + 1].astype(float)
    if cubic:
        # The cubic Hermite spline, from a's value and out-tangent to b's in-tangent and value.
        ease = t * t * (3 - 2 * t)
        value = (1 - ease) * a[:, 1] + ease * b[:, 1] + span * t * (1 - t) * ((1 - t) * a[:, 2] - t * b[:, 0])
        return quaternion.normalize(value) if is_rotation else value
    return quaternion.slerp(a, b, t) if is_rotation else a + (b - a) * t
