"""This changes a few nodes of a pose in model space, without computing the rest of the tree."""

import math
from collections.abc import Iterable

import numpy as np

from ...core.pose import Pose
from ...core.skeleton import Skeleton
from .scalar_math import (
    MODEL_SPACE,
    NO_TURN,
    Frame,
    Rotation,
    Vector,
    add,
    child_frame,
    direction_from,
    directions_into,
    inverse,
    multiply,
    subtract,
    unit,
)

Move = tuple[int, Rotation, Vector]  # A node, its turn from where it is, and its new position.

_HIDDEN = 1e-24  # The determinant of a node that was scaled away.


class PoseEditor:
    """An editor moves nodes in a copy of a pose, which is its `pose`.

    Frames and moves are in model space, unless `space` places the whole tree, for work in a game's world.
    """

    def __init__(self, skeleton: Skeleton, pose: Pose, space: Frame = MODEL_SPACE) -> None:
        # One row a node, because each read or write of an array costs more than the arithmetic does.
        self._rows = rows = np.concatenate([pose.translation, pose.rotation, pose.scale], axis=1, dtype=float)
        self.pose = Pose(rows[:, :3], rows[:, 3:7], pose.scale)
        self._parents: list[int] = skeleton.parents.tolist()
        self._frames: dict[int, Frame] = {-1: space}

    def frame(self, node: int) -> Frame:
        """Return a node's axes and origin. Only its ancestors are computed, and each once."""
        frames = self._frames
        if node in frames:
            return frames[node]
        missing = [node]
        while (node := self._parents[node]) not in frames:
            missing.append(node)
        frame = frames[node]
        for node in missing[::-1]:
            frame = frames[node] = child_frame(frame, self._rows[node].tolist())
        return frame

    def position(self, node: int) -> Vector:
        """Return a node's origin."""
        return self.frame(node)[3]

    def points(self, nodes: list[int], tip: float = 0.0) -> list[Vector]:
        """Return the nodes' positions and, with `tip`, also the point that many metres along the last one's bone."""
        points = [self.frame(node)[3] for node in nodes]
        return [*points, add(points[-1], unit(self.frame(nodes[-1])[1]), tip)] if tip else points

    def move(self, moves: Iterable[Move]) -> None:
        """Put each node where its move says, whether or not it hangs under another that moves. Children follow."""
        turns: dict[int, Rotation] = {}
        for node, turn, position in sorted(moves):
            ancestor = parent = self._parents[node]
            while ancestor >= 0 and ancestor not in turns:
                ancestor = self._parents[ancestor]
            inherited = turns.get(ancestor, NO_TURN)
            turns[node] = turn
            own = turn if inherited == NO_TURN else multiply(turn, inverse(inherited))
            self._set(node, self.frame(parent), own, position)

    def _set(self, node: int, parent: Frame, turn: Rotation, position: Vector) -> None:
        adjugate, determinant = directions_into(parent)
        if abs(determinant) < _HIDDEN:
            return
        # The adjugate flips an axis of rotation under a mirrored parent, as it must.
        i, j, k, w = turn
        x, y, z = direction_from(adjugate, (i, j, k))
        size = math.hypot(i, j, k) / (math.hypot(x, y, z) or 1.0)
        row = self._rows[node]
        rotation = multiply((x * size, y * size, z * size, w), row.tolist()[3:7])
        x, y, z = direction_from(adjugate, subtract(position, parent[3]))
        row[:7] = x / determinant, y / determinant, z / determinant, *rotation
        if self._frames.pop(node, None):
            # A frame is stored after its parent's, so one pass finds every descendant.
            for known in list(self._frames):
                if known >= 0 and self._parents[known] not in self._frames:
                    del self._frames[known]
