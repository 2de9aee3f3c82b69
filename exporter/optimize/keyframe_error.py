"""Measures how far tracks stray when only some of their samples are keys. All errors are distances at the skin."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Bools, Floats, Ints

SHORT = 32767
STRIDES = (2, 3, 4, 6, 8, 12, 16, 32)


@dataclass(frozen=True, eq=False)
class TrackSamples:
    """Track samples hold several tracks of one path side by side, so that numpy measures them together."""

    path: str
    times: Floats  # (samples,)
    values: Floats  # (samples, width, tracks)
    lever: Floats  # (tracks,): how far the skin moves for one unit, or one radian
    scales: Floats | None = None  # (width,), where the columns are separate values and their errors add up

    def only(self, tracks: Ints) -> "TrackSamples":
        """Return the tracks with these numbers."""
        return replace(self, values=self.values.take(tracks, axis=2), lever=self.lever[tracks])

    def errors(self, played: Floats) -> Floats:
        """Return the (samples, tracks) errors of other values. Rotations need unit length and the samples' sign."""
        difference = played - self.values
        if self.scales is not None:
            return np.einsum("fct,c->ft", np.abs(difference), self.scales) * self.lever
        # A quaternion changes by half the angle that it turns.
        errors = _length(difference) * (self.lever * (2 if self.path == "rotation" else 1))
        if self.path == "scale":
            errors[((self.values == 0) & (played != 0)).any(axis=1)] = np.inf  # What is hidden must not show at all.
        return errors

    def held_error(self, held: Floats) -> Floats:
        """Return each track's largest error when `held` plays in place of the samples."""
        return self.errors(held).max(axis=0)

    def rounding_error(self) -> Floats:
        """Return what storing each rotation track as shorts adds. Some players leave those a little off unit length."""
        difference = np.rint(self.values * SHORT) / SHORT - self.values
        stretch = np.abs(np.einsum("fct,fct->ft", difference, self.values)).max(axis=0)
        half_sine = np.sqrt(np.maximum(1 - np.abs(self.values[:, 3]).min(axis=0) ** 2, 0))
        return (2 * _length(difference).max(axis=0) + 4 * stretch * half_sine) * self.lever

    def linear_errors(self, keep: Bools) -> Floats:
        """Return the (samples, tracks) errors of interpolating between the samples to `keep`.

        `keep` is (samples, tracks), or (samples, 1) for keys that all share.
        """
        # Running extremes give each sample the key before it and the key after it.
        index = np.arange(len(keep))[:, None]
        before = np.maximum.accumulate(np.where(keep, index, 0))
        after = np.minimum.accumulate(np.where(keep, index, len(keep) - 1)[::-1])[::-1]
        start = self.times[before]
        t = (self.times[:, None] - start) / np.maximum(self.times[after] - start, 1e-30)
        first = self._at(before)
        step = self._at(after) - first
        played = first + step * t[:, None].astype(step.dtype)
        if self.path != "rotation":
            return self.errors(played)
        # Measured on the straight blend, plus the most that a spherical one differs from it: engines use both.
        played /= np.maximum(_length(played), 1e-12)[:, None]
        chord = _length(step)
        errors = self.errors(played) + 0.046 * chord * chord * chord * self.lever
        errors[chord > 0.5] = np.inf  # Keys stay under 60 degrees apart, so that no turn is cut short.
        return errors

    def _at(self, samples: Ints) -> Floats:
        if samples.shape[1] == 1:
            return self.values[samples[:, 0]]
        return np.take_along_axis(self.values, samples[:, None], axis=0)

    def grid_errors(self, grids: Bools, limit: float) -> Floats:
        """Return the (grids, tracks) errors of ever sparser shared keys. Past `limit` a track is tried no further."""
        table = np.full((len(grids), len(self.lever)), np.inf)
        tracks, remaining = np.arange(len(self.lever)), self
        for row, keep in zip(table, grids, strict=True):
            row[tracks] = remaining.linear_errors(keep[:, None]).max(axis=0)
            within = np.flatnonzero(row[tracks] <= limit)
            if not len(within):
                break
            tracks, remaining = tracks[within], remaining.only(within)
        return table

    def bend(self) -> Floats:
        """Return about the error of leaving out each inner sample alone, as (samples - 2, tracks)."""
        span = np.maximum(self.times[2:] - self.times[:-2], 1e-30)
        t = ((self.times[1:-1] - self.times[:-2]) / span)[:, None, None].astype(self.values.dtype)
        played = self.values[:-2] + (self.values[2:] - self.values[:-2]) * t
        return replace(self, values=self.values[1:-1]).errors(played)

    def own_keys(self, allowed: Floats) -> Bools:
        """Return which samples to keep as (samples, tracks), for each track's `allowed` error.

        Every other key is dropped where it can be, over and over.
        """
        count = len(self.times)
        keep = np.ones((count, len(self.lever)), dtype=bool)
        tracks, remaining = np.arange(len(self.lever)), self
        for _ in range(count.bit_length() + 2):
            kept = keep[:, tracks]
            before = kept.sum(axis=0)
            for parity in (0, 1):
                trial = kept & (np.cumsum(kept, axis=0) % 2 != parity)
                trial[[0, -1]] = True
                # Each stretch between trial keys gets a number. One that fails anywhere keeps its old keys.
                segment = np.cumsum(trial, axis=0) + count * np.arange(len(tracks))
                failed = np.zeros(count * len(tracks) + 1, dtype=bool)
                failed[segment[~(remaining.linear_errors(trial) <= allowed[tracks]) & ~trial]] = True
                kept = trial | (kept & failed[segment])
            keep[:, tracks] = kept
            shrinking = np.flatnonzero((kept.sum(axis=0) < 0.9 * before) & (kept.sum(axis=0) > 2))
            if not len(shrinking):
                break
            tracks, remaining = tracks[shrinking], remaining.only(shrinking)
        return keep


def shared_grids(before_jump: Bools) -> Bools:
    """Return (grids, samples): every second sample, every third and so on, with the ends and both sides of jumps."""
    grids = np.cumsum(~before_jump) - 1
    keep = grids % np.array(STRIDES)[:, None] == 0
    keep |= before_jump | np.roll(before_jump, 1)
    keep[:, [0, -1]] = True
    return keep


def _length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("fct,fct->ft", vectors, vectors))
