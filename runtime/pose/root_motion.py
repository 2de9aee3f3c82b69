"""This works out how far the root moves."""

import math
from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from ...core.arrays import Floats
from ...core.pose import Pose
from ...core.skeleton import Skeleton

# Metres along x, y and z in the root's own axes where the move began, and radians about Y.
Travel = tuple[float, float, float, float]
STILL: Travel = (0.0, 0.0, 0.0, 0.0)


class RootPath:
    """A path holds the root's place and heading through a clip, as floats, which for one node beat numpy."""

    def __init__(self, times: Floats, positions: Floats, headings: Floats) -> None:
        self._times: list[float] = times.tolist()
        # A span is a time, the place and heading then, and their rates. The first and the last stand still.
        points = np.column_stack([times, positions, headings]).astype(float)
        seconds = np.diff(points[:, :1], axis=0).clip(1e-30)
        rates = np.pad(np.diff(points[:, 1:], axis=0) / seconds, ((1, 1), (0, 0)))
        starts = np.concatenate([points[:1], points])
        self._spans: list[list[float]] = np.hstack([starts, rates]).tolist()

    def between(self, start: float, end: float) -> Travel:
        """Return the root's travel from one time of the clip to another, in seconds."""
        x, y, z, heading = self._at(start)
        to_x, to_y, to_z, to_heading = self._at(end)
        if not heading:
            return to_x - x, to_y - y, to_z - z, to_heading
        return follow((0.0, 0.0, 0.0, -heading), (to_x - x, to_y - y, to_z - z, to_heading))

    def _at(self, time: float) -> Travel:
        start, x, y, z, heading, speed_x, speed_y, speed_z, turning = self._spans[bisect_right(self._times, time)]
        time -= start
        return x + speed_x * time, y + speed_y * time, z + speed_z * time, heading + turning * time


def put_root_at_rest(pose: Pose, skeleton: Skeleton) -> None:
    """Overwrite the translation and rotation of the pose's root with those that it has at rest."""
    pose.translation[0] = skeleton.rest.translation[0]
    pose.rotation[0] = skeleton.rest.rotation[0]


def follow(first: Travel, second: Travel) -> Travel:
    """Return the travel of one move after another."""
    x, y, z, turn = first
    cosine, sine = math.cos(turn), math.sin(turn)
    ahead_x, ahead_y, ahead_z, more = second
    return x + cosine * ahead_x + sine * ahead_z, y + ahead_y, z - sine * ahead_x + cosine * ahead_z, turn + more


def weighted(parts: Iterable[tuple[Travel, float]]) -> Travel:
    """Return the sum of the travels, each times its weight."""
    total = STILL
    for part, weight in parts:
        if part is not STILL and weight:
            x, y, z, turn = total
            total = x + part[0] * weight, y + part[1] * weight, z + part[2] * weight, turn + part[3] * weight
    return total
