"""Bending a chain of bones so that its end reaches a point.

The chain keeps its animated shape: every bend opens or closes by one factor until the end is as far away as the target,
and then the whole swings onto it. So the result has no memory and does not jitter, a hock and a knee share the work,
and twist bones stay in line.
"""

import math
from collections.abc import Callable
from itertools import pairwise

from . import scalar_math as t
from .pose_editor import Move, Posing
from .scalar_math import Rotation, Vector

_STRAIGHT = 1e-4  # Radians. A chain that bends less has no side of its own to bend to.
_CLOSE = 1e-7  # Of the chain's length.
_MAX_STEPS = 64


class Chain:
    """Bones laid end to end from `points[0]`, and how far each has been turned."""

    def __init__(self, points: list[Vector]) -> None:
        self.start = points[0]
        self.bones = [t.subtract(b, a) for a, b in pairwise(points)]
        self.turns = [t.NO_TURN] * len(self.bones)
        self.lengths = [math.hypot(*bone) for bone in self.bones]
        self.length = sum(self.lengths)

    def points(self) -> list[Vector]:
        points = [self.start]
        for bone in self.bones:
            points.append(t.add(points[-1], bone))
        return points

    def span(self) -> Vector:
        return t.subtract(self.points()[-1], self.start)

    def moves(self, nodes: list[int], end_turn: Rotation | None = None) -> list[Move]:
        """A node at the chain's end turns with the last bone, unless `end_turn` says otherwise."""
        return list(zip(nodes, [*self.turns, end_turn or self.turns[-1]], self.points(), strict=False))

    def side(self) -> Vector:
        """Where the first bend points, as a knee does; zero for a straight chain."""
        axis = t.unit(self.span())
        for bone, length in zip(self.bones, self.lengths, strict=True):
            offset = t.across(bone, axis)
            if math.hypot(*offset) > _STRAIGHT * length + t.TINY:
                return t.unit(offset)
        return t.ZERO

    def turn(self, turn: Rotation, first: int = 0) -> None:
        for bone in range(first, len(self.bones)):
            self._turn_bone(bone, turn)

    def _turn_bone(self, bone: int, turn: Rotation) -> None:
        self.bones[bone] = t.rotate(turn, self.bones[bone])
        self.turns[bone] = turn if self.turns[bone] is t.NO_TURN else t.multiply(turn, self.turns[bone])

    def reach(self, target: Vector, hint: Vector, pole: Vector | None = None, pull: float = 1.0) -> None:
        """A straight chain bends towards `hint`. `pull` is how much of the turn to the pole is made."""
        if self.length < t.TINY:
            return
        wanted = t.subtract(target, self.start)
        if pole is None and len(self.bones) == 2 and self._reach_by_knee(wanted):
            return
        side = self.side()
        if side == t.ZERO:
            side = self._bow(hint)
        self._fold(math.hypot(*wanted))
        swing = t.between(self.span(), wanted)
        self.turn(swing)
        if len(self.bones) > 2 and math.hypot(*wanted) < self.length:
            self._curl(target)
        if pole is not None:
            axis = t.unit(wanted, t.unit(self.span(), t.UP))
            self.turn(t.about(axis, pull * t.angle_about(axis, t.rotate(swing, side), t.subtract(pole, self.start))))

    def _reach_by_knee(self, wanted: Vector) -> bool:
        """The usual case, in closed form: a triangle that is not flat, before or after."""
        (upper, lower), (a, b), distance = self.bones, self.lengths, math.hypot(*wanted)
        hinge = t.cross(upper, lower)
        sine, cosine = math.hypot(*hinge), t.dot(upper, lower)  # Both times a * b.
        if sine <= _STRAIGHT * a * b + t.TINY or not abs(a - b) + t.TINY < distance < a + b:
            return False
        hinge, bend = t.scaled(hinge, 1 / sine), math.acos(max(-1, min((distance**2 - a * a - b * b) / (2 * a * b), 1)))
        at_hip = math.atan2(sine, a * a + cosine) - math.atan2(b * math.sin(bend), a + b * math.cos(bend))
        swing = t.between(t.add(upper, lower), wanted)
        at_knee = at_hip + bend - math.atan2(sine, cosine)
        self._turn_bone(0, t.multiply(swing, t.about(hinge, at_hip)))
        self._turn_bone(1, t.multiply(swing, t.about(hinge, at_knee)))
        return True

    def _bow(self, hint: Vector) -> Vector:
        """Give a straight chain the slightest arc, for folding to work on."""
        axis = t.unit(self.span(), t.unit(self.bones[self.lengths.index(max(self.lengths))]))
        side = t.unit(t.across(hint, axis), t.perpendicular(axis))
        hinge, passed = t.cross(axis, side), 0.0
        for bone, length in enumerate(self.lengths):
            self._turn_bone(bone, t.about(hinge, 100 * _STRAIGHT * (1 - (2 * passed + length) / self.length)))
            passed += length
        return side

    def _fold(self, distance: float) -> None:
        """Scale each bone's angle from the line between the ends, so that they come `distance` apart."""
        axis = t.unit(self.span(), t.unit(self.bones[0], t.UP))
        hinges = [t.cross(axis, bone) for bone in self.bones]
        angles = [math.atan2(math.hypot(*h), t.dot(axis, bone)) for h, bone in zip(hinges, self.bones, strict=True)]
        hinges = [t.unit(hinge, t.perpendicular(axis)) for hinge in hinges]
        if max(angles) < t.TINY:
            return

        def excess(factor: float) -> float:
            along, aside = 0.0, t.ZERO
            for length, angle, hinge in zip(self.lengths, angles, hinges, strict=True):
                along += length * math.cos(factor * angle)
                aside = t.add(aside, hinge, length * math.sin(factor * angle))
            return math.hypot(along, *aside) - distance

        if distance >= self.length:
            factor = 0.0
        elif len(angles) == 2 and min(self.lengths) > t.TINY:
            a, b = self.lengths
            factor = math.acos(max(-1.0, min(1.0, (distance**2 - a * a - b * b) / (2 * a * b)))) / sum(angles)
        else:
            factor = _first_zero(excess, 0.25 / max(angles), _CLOSE * self.length)
        for bone, (hinge, angle) in enumerate(zip(hinges, angles, strict=True)):
            self._turn_bone(bone, t.about(hinge, (factor - 1) * angle))

    def _curl(self, target: Vector) -> None:
        """For a target nearer than folding gets: drag the joints to it and back to the start, until both hold."""
        points = self.points()
        if math.dist(points[-1], target) <= 10 * _CLOSE * self.length:
            return
        for _ in range(_MAX_STEPS):
            for anchor, lengths in ((target, self.lengths[::-1]), (self.start, self.lengths)):
                dragged = [anchor]
                for point, length in zip(points[-2::-1], lengths, strict=True):
                    dragged.append(t.add(dragged[-1], t.unit(t.subtract(point, dragged[-1]), t.UP), length))
                points = dragged
            if math.dist(points[-1], target) <= _CLOSE * self.length:
                break
        for bone, (a, b) in enumerate(pairwise(points)):
            self._turn_bone(bone, t.between(self.bones[bone], t.subtract(b, a)))


def rest_side(rest: Posing, nodes: list[int], tip: float) -> Vector:
    """Where a chain bends at rest, else forwards; in its first joint's own space."""
    return t.direction_into(rest.frame(nodes[0]), t.unit(Chain(rest.points(nodes, tip)).side(), t.FORWARD))


def _first_zero(function: Callable[[float], float], step: float, tolerance: float) -> float:
    """Where a function that falls from above zero at 0 first reaches zero, or else where it stops falling."""
    low, above = 0.0, function(0.0)
    for _ in range(_MAX_STEPS):
        high = low + step
        below = function(high)
        if below <= 0:
            break
        if below >= above:
            return low
        low, above = high, below
    else:
        return low
    for _ in range(_MAX_STEPS):  # False position; halving the end that stays keeps it quick.
        if abs(below) <= tolerance:
            break
        guess = high - below * (high - low) / (below - above)
        value = function(guess)
        low, above = (high, below) if value * below < 0 else (low, above / 2)
        high, below = guess, value
    return high
