"""Changing a few nodes of a pose in model space, without computing the rest of the tree."""

import math
from collections.abc import Iterable

from ..core.pose import Pose
from ..core.skeleton import Skeleton
from . import tuples as t
from .tuples import Frame, Rotation, Vector

Move = tuple[int, Rotation, Vector]  # A node, its turn from where it is, and its new position.

_HIDDEN = 1e-24  # The determinant of a node that was scaled away.


class Posing:
    """Works on a copy of the pose. `space` places the whole tree, for work in a game's world."""

    def __init__(self, skeleton: Skeleton, pose: Pose, space: Frame = t.MODEL_SPACE) -> None:
        self.pose = Pose(pose.translation.astype(float), pose.rotation.astype(float), pose.scale)
        self._parent = skeleton.parents.item
        self._frames: dict[int, Frame] = {-1: space}

    def frame(self, node: int) -> Frame:
        frames, pose = self._frames, self.pose
        missing = []
        while node not in frames:
            missing.append(node)
            node = self._parent(node)
        frame = frames[node]
        for node in reversed(missing):
            local = pose.translation[node].tolist(), pose.rotation[node].tolist(), pose.scale[node].tolist()
            frame = frames[node] = t.child_frame(frame, *local)
        return frame

    def position(self, node: int) -> Vector:
        return self.frame(node)[3]

    def points(self, nodes: list[int], tip: float = 0.0) -> list[Vector]:
        """The nodes' positions; with `tip`, also the point that many metres along the last one's bone."""
        points = [self.position(node) for node in nodes]
        return [*points, t.add(points[-1], t.unit(self.frame(nodes[-1])[1]), tip)] if tip else points

    def move(self, moves: Iterable[Move]) -> None:
        """Each node ends as its move says, whether or not it hangs under another that moves. Children follow."""
        turns: dict[int, Rotation] = {}
        for node, turn, position in sorted(moves):
            ancestor = parent = self._parent(node)
            while ancestor >= 0 and ancestor not in turns:
                ancestor = self._parent(ancestor)
            inherited = turns.get(ancestor, t.NO_TURN)
            turns[node] = turn
            self._set(node, self.frame(parent), t.multiply(turn, t.inverse(inherited)), position)

    def _set(self, node: int, parent: Frame, turn: Rotation, position: Vector) -> None:
        adjugate, determinant = t.directions_into(parent)
        if abs(determinant) < _HIDDEN:
            return
        # The adjugate flips an axis of rotation under a mirrored parent, as it must.
        axis = t.direction_from(adjugate, turn[:3])
        axis = t.scaled(axis, math.hypot(*turn[:3]) / (math.hypot(*axis) or 1.0))
        self.pose.rotation[node] = t.multiply((*axis, turn[3]), self.pose.rotation[node].tolist())
        offset = t.direction_from(adjugate, t.subtract(position, parent[3]))
        self.pose.translation[node] = t.scaled(offset, 1 / determinant)
        if self._frames.pop(node, None):
            # A frame is stored after its parent's, so one pass finds every descendant.
            for known in list(self._frames):
                if known >= 0 and self._parent(known) not in self._frames:
                    del self._frames[known]
