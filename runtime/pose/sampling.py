"""This makes one table of a clip's transform tracks, so that a whole pose is sampled in a few numpy calls.

The table has a row for each span between the key times of all tracks together. Within a span every track is a line, an
arc or a cubic, so sampling is exact, steps and jumps included.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats, Ints
from ...core.clip import Track
from .blending import LINEAR, ROTATION, ROWS

# A long clip is tabled a page at a time, and only so many pages are kept.
PAGE_BYTES = 4 << 20
MAX_PAGES = 16
_SPAN_BYTES = 256  # Of Python's own objects.
_CACHED_NODES = 1500  # The rows of so many stay in the processor's cache while they are rearranged.

# Key times are float32. A time that rounds to a key counts as that key, or a step would come a frame late.
_ROUNDING = 1 - 6.1e-8
_THIRDS = np.linspace(0, 1, 4)
_CUBIC_FIT = np.linalg.inv(np.vander(_THIRDS, increasing=True))


@dataclass(frozen=True, eq=False)
class _Cubics:
    cells: Ints  # Of a packed pose: those that cubic tracks set.
    coefficients: Floats  # (4, cells)

    def apply(self, pose: Floats, fraction: float) -> None:
        pose.flat[self.cells] = fraction ** np.arange(4) @ self.coefficients
        pose[ROTATION] = quaternion.normalize(pose[ROTATION].T).T


@dataclass(slots=True, eq=False)
class _Span:
    # (21, nodes) in float32: the packed pose at the start, its change, and each rotation's angle.
    row: bytes  # Many of these are joined faster than arrays are.
    start: float
    rate: float  # One over its seconds.
    cubics: _Cubics | None


class Sampler:
    """A sampler gives one clip's packed pose at any time. Outside the clip, its first or last pose holds."""

    def __init__(self, rest: Floats, tracks: Mapping[tuple[int, str], Track]) -> None:
        """Take a packed rest pose, and tracks by node and path."""
        self._constant = rest[0].astype(float)
        self._moving: list[tuple[int, Track]] = []
        self._cubic: list[tuple[int, Track]] = []
        for (node, path), track in tracks.items():
            cubic = track.interpolation == "CUBICSPLINE"
            self._constant[ROWS[path], node] = track.values[0, 1] if cubic else track.values[0]
            if len(track.times) > 1 and (cubic or (track.values != track.values[0]).any()):
                (self._cubic if cubic else self._moving).append((node, track))
        cells = np.arange(self._constant.size).reshape(self._constant.shape)
        self._cubic_cells: Ints = np.array([c for node, t in self._cubic for c in cells[ROWS[t.path], node]], dtype=int)
        times = np.unique(np.concatenate([[0.0], *(track.times for _, track in self._moving + self._cubic)]))
        self._times = np.append(times, times[-1] + 1)
        self._edges: list[float] = (times[1:] * _ROUNDING).tolist()
        self._spans: list[_Span | None] = [None] * len(times)
        # A span has 21 float32 for each node, and 4 for each cubic cell.
        span_bytes = _SPAN_BYTES + 84 * rest.shape[-1] + 16 * len(self._cubic_cells)
        self._page_spans = max(1, PAGE_BYTES // span_bytes)
        self._pages: list[int] = []  # The first span of each, oldest first.

    def pose(self, time: float) -> Floats:
        """Return the packed pose at a time in seconds, as `sample` does for many but in fewer numpy calls."""
        number = bisect_right(self._edges, time)
        span = self._spans[number] or self._load(number)
        rows = np.frombuffer(span.row, np.float32).reshape(21, -1).copy()
        fraction = min(max((time - span.start) * span.rate, 0.0), 1.0)
        pose = _along(rows, np.float32(fraction))
        if span.cubics:
            span.cubics.apply(pose, fraction)
        return pose[None]

    def _load(self, span: int) -> _Span:
        """Table the page that holds `span`, and return that span."""
        first = span - span % self._page_spans
        self._pages.append(first)
        if len(self._pages) > MAX_PAGES:
            oldest = self._pages.pop(0)
            for number in range(oldest, min(oldest + self._page_spans, len(self._spans))):
                self._spans[number] = None
        times = self._times[first : first + self._page_spans + 1]
        rates = 1 / np.diff(times).clip(1e-30)
        cubics = [_Cubics(self._cubic_cells, c) for c in self._cubics(times)] if self._cubic else [None] * len(rates)
        rows = map(np.ndarray.tobytes, self._rows(times))
        page = list(map(_Span, rows, times.tolist(), rates.tolist(), cubics))
        self._spans[first : first + len(page)] = page
        return page[span - first]

    def _rows(self, times: Floats) -> Floats:
        """Return the (spans, 21, nodes) rows of the spans between these times."""
        start = np.tile(self._constant, (len(times) - 1, 1, 1))
        end = start.copy()
        for node, track in self._moving:
            values = track.sample(times)
            start[:, ROWS[track.path], node] = values[:-1]
            # A span ends just before the next key's value takes over. Two keys at one time are a jump too.
            jumps = track.interpolation == "STEP" or (track.times[1:] == track.times[:-1]).any()
            end[:, ROWS[track.path], node] = track.sample(np.nextafter(times[1:], -np.inf)) if jumps else values[1:]
        change = end - start
        # An arc is cos(angle) times its start plus sin(angle) times a unit quaternion at right angles to that.
        a, b = (quaternion.normalize(pose[:, ROTATION].swapaxes(1, 2)) for pose in (start, end))
        cosine = quaternion.dot(a, b)
        across = np.copysign(1.0, cosine) * (b - cosine * a)
        sine = np.sqrt(quaternion.dot(across, across))
        start[:, ROTATION] = a.swapaxes(1, 2)
        change[:, ROTATION] = (across / sine.clip(1e-12)).swapaxes(1, 2)
        angles = np.arctan2(sine, np.abs(cosine)).swapaxes(1, 2)
        return np.concatenate([start, change, angles], axis=1, dtype=np.float32)

    def _cubics(self, times: Floats) -> Floats:
        """Return the (spans, 4, cells) coefficients of the cubic tracks, fitted through four samples in each span."""
        probes = (times[:-1, None] + np.diff(times)[:, None] * _THIRDS).ravel()
        # Under another path a rotation is not normalized, and so stays a polynomial.
        values = np.concatenate([replace(track, path="").sample(probes) for _, track in self._cubic], axis=1)
        return (_CUBIC_FIT @ values.reshape(len(times) - 1, 4, -1)).astype(np.float32)


def sample(samplers: Sequence[Sampler], times: Sequence[float]) -> Floats:
    """Return a packed pose for each sampler, at its time in seconds."""
    if len(samplers) == 1:
        return samplers[0].pose(times[0])
    # A crowd spends much of its time in this loop, so it makes no call of our own.
    found: list[bytes] = []
    unclipped, cubic_rows = [], []
    for sampler, time in zip(samplers, times, strict=True):
        number = bisect_right(sampler._edges, time)
        span = sampler._spans[number] or sampler._load(number)
        if span.cubics:
            cubic_rows.append((len(found), span.cubics))
        found.append(span.row)
        unclipped.append((time - span.start) * span.rate)
    fractions = np.minimum(np.maximum(np.array(unclipped, dtype=float), 0.0), 1.0)
    # With each row of all actors together in memory, numpy's inner loops are long, here and in blending.
    nodes = samplers[0]._constant.shape[-1]
    rows = np.empty((21, len(found), nodes), dtype=np.float32)
    step = _CACHED_NODES // nodes + 1
    for first in range(0, len(found), step):
        some = np.frombuffer(b"".join(found[first : first + step]), np.float32)
        rows[:, first : first + step] = some.reshape(-1, 21, nodes).swapaxes(0, 1)
    poses = _along(rows, fractions.astype(np.float32).repeat(nodes).reshape(-1, nodes)).swapaxes(0, 1)
    for number, cubics in cubic_rows:
        cubics.apply(poses[number], fractions[number])
    return poses


def _along(rows: Floats, fraction: Floats | np.float32) -> Floats:
    """Return the pose at `fraction` of a span, worked out within `rows`, which are overwritten."""
    rotation, linear = rows[ROTATION], rows[LINEAR]
    across = rows[10:14]
    scaled = rows[14:]  # The change of translation and scale, and the angle.
    scaled *= fraction
    linear += scaled[:6]
    angles = scaled[6]
    rotation *= np.cos(angles)
    across *= np.sin(angles)
    rotation += across
    return rows[:10]
