"""This bends a chain of bones so that its end reaches a point.

The chain keeps its animated shape: every bend opens or closes by one factor until the end is as far away as the target,
and then the whole swings onto it. So the result has no memory and does not jitter, a hock and a knee share the work,
and twist bones stay in line.
"""

import math
from collections.abc import Callable
from itertools import pairwise

from .pose_editor import Move, PoseEditor
from .scalar_math import (
    FORWARD,
    NO_TURN,
    TINY,
    UP,
    ZERO,
    Rotation,
    Vector,
    about,
    across,
    add,
    angle_about,
    between,
    cross,
    direction_into,
    dot,
    multiply,
    perpendicular,
    rotate,
    scaled,
    subtract,
    unit,
)

_STRAIGHT = 1e-4  # Radians. A chain that bends less has no side of its own to bend to.
_CLOSE = 1e-7  # Of the chain's length.
_MAX_STEPS = 64


class Chain:
    """A chain lays bones end to end from `points[0]`, and keeps how far each has been turned."""

    def __init__(self, points: list[Vector]) -> None:
        self.start = points[0]
        self.bones = [subtract(b, a) for a, b in pairwise(points)]
        self.turns = [NO_TURN] * len(self.bones)
        self.lengths = [math.hypot(*bone) for bone in self.bones]
        self.length = sum(self.lengths)

    def points(self) -> list[Vector]:
        """Return the start, and the end of each bone, as they lie now."""
        points = [self.start]
        for bone in self.bones:
            points.append(add(points[-1], bone))
        return points

    def span(self) -> Vector:
        """Return the vector from the chain's start to its end."""
        return subtract(self.points()[-1], self.start)

    def moves(self, nodes: list[int], end_turn: Rotation | None = None) -> list[Move]:
        """Return the moves that put these nodes on the chain's points.

        A node at the chain's end turns with the last bone, unless `end_turn` says otherwise.
        """
        return list(zip(nodes, [*self.turns, end_turn or self.turns[-1]], self.points(), strict=False))

    def side(self) -> Vector:
        """Return the unit direction in which the first bend points, as a knee does, or zero for a straight chain."""
        axis = unit(self.span())
        for bone, length in zip(self.bones, self.lengths, strict=True):
            offset = across(bone, axis)
            if math.hypot(*offset) > _STRAIGHT * length + TINY:
                return unit(offset)
        return ZERO

    def turn(self, turn: Rotation, first: int = 0) -> None:
        """Turn the bones from number `first` on, in one piece."""
        for bone in range(first, len(self.bones)):
            self._turn_bone(bone, turn)

    def _turn_bone(self, bone: int, turn: Rotation) -> None:
        self.bones[bone] = rotate(turn, self.bones[bone])
        self.turns[bone] = turn if self.turns[bone] is NO_TURN else multiply(turn, self.turns[bone])

    def reach(self, target: Vector, hint: Vector, pole: Vector | None = None, pull: float = 1.0) -> None:
        """Bend and swing the chain so that its end comes as near to `target` as it can.

        A straight chain bends towards the direction `hint`. `pull` is how much of the turn to the point `pole` is made.
        """
        if self.length < TINY:
            return
        wanted = subtract(target, self.start)
        if pole is None and len(self.bones) == 2 and self._reach_by_knee(wanted):
            return
        side = self.side()
        if side == ZERO:
            side = self._bow(hint)
        self._fold(math.hypot(*wanted))
        swing = between(self.span(), wanted)
        self.turn(swing)
        if len(self.bones) > 2 and math.hypot(*wanted) < self.length:
            self._curl(target)
        if pole is not None:
            axis = unit(wanted, unit(self.span(), UP))
            to_pole = angle_about(axis, rotate(swing, side), subtract(pole, self.start))
            self.turn(about(axis, pull * to_pole))

    def _reach_by_knee(self, wanted: Vector) -> bool:
        """Solve the usual case in closed form, or return False if the triangle is flat before or after."""
        upper, lower = self.bones
        a, b = self.lengths
        distance = math.hypot(*wanted)
        hinge = cross(upper, lower)
        sine, cosine = math.hypot(*hinge), dot(upper, lower)  # Both times a * b.
        if sine <= _STRAIGHT * a * b + TINY or not abs(a - b) + TINY < distance < a + b:
            return False
        hinge = scaled(hinge, 1 / sine)
        # The law of cosines gives the angle between the bones that spans the distance.
        bend = math.acos(max(-1, min((distance**2 - a * a - b * b) / (2 * a * b), 1)))
        at_hip = math.atan2(sine, a * a + cosine) - math.atan2(b * math.sin(bend), a + b * math.cos(bend))
        swing = between(add(upper, lower), wanted)
        at_knee = at_hip + bend - math.atan2(sine, cosine)
        self._turn_bone(0, multiply(swing, about(hinge, at_hip)))
        self._turn_bone(1, multiply(swing, about(hinge, at_knee)))
        return True

    def _bow(self, hint: Vector) -> Vector:
        """Give a straight chain the slightest arc, for folding to work on, and return the side that it bends to."""
        axis = unit(self.span(), unit(self.bones[self.lengths.index(max(self.lengths))]))
        side = unit(across(hint, axis), perpendicular(axis))
        hinge = cross(axis, side)
        passed = 0.0
        for bone, length in enumerate(self.lengths):
            self._turn_bone(bone, about(hinge, 100 * _STRAIGHT * (1 - (2 * passed + length) / self.length)))
            passed += length
        return side

    def _fold(self, distance: float) -> None:
        """Scale each bone's angle from the line between the ends, so that they come `distance` apart."""
        axis = unit(self.span(), unit(self.bones[0], UP))
        hinges = [cross(axis, bone) for bone in self.bones]
        angles = [math.atan2(math.hypot(*h), dot(axis, bone)) for h, bone in zip(hinges, self.bones, strict=True)]
        hinges = [unit(hinge, perpendicular(axis)) for hinge in hinges]
        if max(angles) < TINY:
            return

        def excess(factor: float) -> float:
            along, aside = 0.0, ZERO
            for length, angle, hinge in zip(self.lengths, angles, hinges, strict=True):
                along += length * math.cos(factor * angle)
                aside = add(aside, hinge, length * math.sin(factor * angle))
            return math.hypot(along, *aside) - distance

        if distance >= self.length:
            factor = 0.0
        elif len(angles) == 2 and min(self.lengths) > TINY:
            a, b = self.lengths
            factor = math.acos(max(-1.0, min(1.0, (distance**2 - a * a - b * b) / (2 * a * b)))) / sum(angles)
        else:
            factor = _first_zero(excess, 0.25 / max(angles), _CLOSE * self.length)
        for bone, (hinge, angle) in enumerate(zip(hinges, angles, strict=True)):
            self._turn_bone(bone, about(hinge, (factor - 1) * angle))

    def _curl(self, target: Vector) -> None:
        """Reach a target nearer than folding gets: drag the joints to it and back to the start, until both hold."""
        points = self.points()
        if math.dist(points[-1], target) <= 10 * _CLOSE * self.length:
            return
        for _ in range(_MAX_STEPS):
            for anchor, lengths in ((target, self.lengths[::-1]), (self.start, self.lengths)):
                dragged = [anchor]
                for point, length in zip(points[-2::-1], lengths, strict=True):
                    dragged.append(add(dragged[-1], unit(subtract(point, dragged[-1]), UP), length))
                points = dragged
            if math.dist(points[-1], target) <= _CLOSE * self.length:
                break
        for bone, (a, b) in enumerate(pairwise(points)):
            self._turn_bone(bone, between(self.bones[bone], subtract(b, a)))


def rest_side(rest: PoseEditor, nodes: list[int], tip: float) -> Vector:
    """Return where a chain bends at rest, or else forwards, in its first joint's own space."""
    return direction_into(rest.frame(nodes[0]), unit(Chain(rest.points(nodes, tip)).side(), FORWARD))


def _first_zero(function: Callable[[float], float], step: float, tolerance: float) -> float:
    """Return where a function that falls from above zero at 0 first reaches zero, or else where it stops falling."""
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
