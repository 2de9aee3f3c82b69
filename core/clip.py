"""Keyed tracks, sampled as glTF specifies."""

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
    target: str  # A node's name, or a material's.
    path: str  # One of TRANSFORM_PATHS, "weights", or a pointer below the material such as "/emissiveFactor".
    times: Floats  # (keys,), seconds, increasing
    values: Floats  # (keys, width); (keys, 3, width) for CUBICSPLINE: in-tangent, value, out-tangent
    interpolation: Interpolation = "LINEAR"
    quantized: bool = False  # A rotation that is stored as normalized shorts.

    @property
    def is_material(self) -> bool:
        return self.path.startswith("/")

    def sample(self, times: Floats) -> Floats:
        """(len(times), width). The first and last keys hold outside their range."""
        before = np.maximum(np.searchsorted(self.times, times, side="right") - 1, 0)
        cubic = self.interpolation == "CUBICSPLINE"
        if self.interpolation == "STEP" or len(self.times) == 1:
            return np.asarray(self.values[before, 1] if cubic else self.values[before], dtype=float)
        before = np.minimum(before, len(self.times) - 2)
        start = self.times[before].astype(float)
        span = (self.times[before + 1] - start)[:, None]
        gone = (times - start)[:, None]
        t = np.where(gone < span, np.clip(gone, 0, span) / np.maximum(span, 1e-30), 1)
        a, b = self.values[before].astype(float), self.values[before + 1].astype(float)
        if cubic:
            ease = t * t * (3 - 2 * t)
            value = (1 - ease) * a[:, 1] + ease * b[:, 1] + span * t * (1 - t) * ((1 - t) * a[:, 2] - t * b[:, 0])
            return quaternion.normalize(value) if self.path == "rotation" else value
        return quaternion.slerp(a, b, t) if self.path == "rotation" else a + (b - a) * t


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    tracks: tuple[Track, ...]

    @property
    def duration(self) -> float:
        return max((float(track.times[-1]) for track in self.tracks), default=0.0)

    def poses(self, skeleton: Skeleton, times: Floats) -> Pose:
        """A pose for each time. Tracks bind by name; nodes without one stay at rest."""
        rest = skeleton.rest
        parts = {path: np.tile(getattr(rest, path).astype(float), (len(times), 1, 1)) for path in TRANSFORM_PATHS}
        for track in self.tracks:
            if track.path in parts and track.target in skeleton.index:
                constant = len(track.times) == 1 and track.values.ndim == 2
                parts[track.path][:, skeleton.index[track.target]] = track.values if constant else track.sample(times)
        return Pose(parts["translation"], quaternion.normalize(parts["rotation"]), parts["scale"])
