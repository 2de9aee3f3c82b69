"""This holds keyed tracks, and samples them as glTF specifies."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from . import quaternion
from .arrays import Floats
from .pose import Pose
from .skeleton import Skeleton

Interpolation = Literal["LINEAR", "STEP", "CUBICSPLINE"]
TRANSFORM_PATHS = ("translation", "rotation", "scale")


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
