"""This keeps time within one clip, for layers, blend trees and graphs alike."""

import math
from typing import Literal

from ..pose.blend_expression import Sample
from ..pose.bound_clip import BoundClip, Event
from ..pose.root_motion import STILL, Travel, follow

PlayMode = Literal["play", "loop", "ping_pong"]

# One update reports the events and travel of at most this many laps.
MAX_LAPS = 10_000
# Steps that add up to a marker's time or the clip's end reach it, whatever their rounding.
SLACK = 1e-6


class Playhead:
    """A playhead moves from `start` to `end`, in seconds of the clip, and backwards if `end` is the earlier.

    `distance` is how far it has come, laps included.
    """

    def __init__(self, clip: BoundClip, mode: PlayMode, start: float = 0.0, end: float | None = None) -> None:
        self.clip = clip
        self.mode = mode
        self.start = start
        self.end = clip.entry.duration if end is None else end
        self.length = abs(self.end - start)
        self.distance = 0.0
        self._direction = math.copysign(1.0, self.end - start)
        self._period = 0.0  # The distance after which it repeats, if it does.
        if mode != "play" and self.length >= SLACK:
            self._period = self.length if mode == "loop" else 2 * self.length
        self._lap = self._period if mode == "loop" else 0.0  # The same, if it jumps back to its start.
        self._fired_to = -SLACK  # Events up to this distance are past.
        self._marks = self._find_marks()
        self._now = Sample(clip, self._time())

    def _find_marks(self) -> list[tuple[float, Event]]:
        """Return the events of one period in order, each with its distance from the start."""
        marks = []
        for event in self.clip.events:
            offset = (event.time - self.start) * self._direction
            if -SLACK <= offset <= self.length + SLACK:
                marks.append((min(max(offset, 0.0), self.length), event))
                if self.mode == "ping_pong" and SLACK < offset < self.length - SLACK:
                    marks.append((2 * self.length - offset, event))
        return sorted(marks, key=lambda mark: mark[0])

    @property
    def finished(self) -> bool:
        """Tell whether it plays only once, and has reached its end."""
        return self.mode == "play" and self._fired_to >= self.length

    @property
    def time(self) -> float:
        """Return its place in the clip, in seconds."""
        return self._now.time

    def _time(self) -> float:
        along = self.distance
        if self._period:
            along = (along + 1e-9) % self._period - 1e-9
            if along > self.length:
                along = self._period - along
        elif along > self.length - SLACK:
            return self.end
        return self.start + along * self._direction

    def expression(self) -> Sample:
        """Return the clip at this time. It is always the same object, which moves with the playhead."""
        return self._now

    def jump(self, distance: float) -> None:
        """Move to a distance from the start, without crossing any event."""
        self.distance = distance
        self._fired_to = distance + SLACK
        self._now.time = self._time()

    def seek(self, time: float) -> None:
        """Jump to a time of the clip, clamped to the range. A ping-pong keeps its direction."""
        along = min(max((time - self.start) * self._direction, 0.0), self.length)
        returning = self.mode == "ping_pong" and self._period and self.distance % self._period > self.length
        if self.mode == "loop" and self._period:
            along = min(along, self.length - 2e-9)  # The last frame, not the next lap's first.
        self.jump(self._period - along if returning else along)

    def advance(self, step: float, events: list[Event] | None) -> Travel:
        """Advance by `step` seconds, add the events crossed to `events` unless it is None, and return the travel."""
        now = self._now
        start = now.time
        before = self.distance
        fired_to = self._fired_to
        self.distance = distance = before + step
        self._fired_to = distance + SLACK
        if self._lap:  # As `_time`, for the usual case: a crowd spends much of its time here.
            now.time = self.start + ((distance + 1e-9) % self._lap - 1e-9) * self._direction
        else:
            now.time = self._time()
        if self._marks and events is not None:
            self._collect(fired_to, events)
        path = self.clip.root_path
        if path is None:
            return STILL
        laps = int((distance + 1e-9) // self._lap - (before + 1e-9) // self._lap) if self._lap else 0
        if not laps:
            return path.between(start, self.time)
        travel = path.between(start, self.end)
        lap = path.between(self.start, self.end)
        for _ in range(min(laps, MAX_LAPS) - 1):
            travel = follow(travel, lap)
        return follow(travel, path.between(self.start, self.time))

    def _collect(self, after: float, events: list[Event]) -> None:
        """Add the events that lie beyond the distance `after`, up to where the playhead is."""
        period, until = self._period, self._fired_to
        last = int(until // period) if period else 0
        first = max(int(after // period) - 1, last - MAX_LAPS, 0) if period else 0
        for lap in range(first, last + 1):
            events.extend(event for offset, event in self._marks if after < lap * period + offset <= until)
