"""This plays clips that were made on a level floor on the game's ground. See docs/ik.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...core.pose import Pose
from ...core.problem import KitbakeError
from ..actor import Actor
from ..arguments import number
from .chain import Chain, rest_side
from .checked_attribute import CheckedAttribute, point, within
from .find_legs import Anatomy, Leg
from .ground_probe import Plane, Raycast, fit, probe, support
from .pose_editor import Move, PoseEditor
from .scalar_math import (
    NO_TURN,
    TINY,
    UP,
    ZERO,
    Frame,
    Rotation,
    Vector,
    add,
    direction_from,
    direction_into,
    point_from,
    rotate,
    scaled,
    subtract,
    unit,
)
from .solvers import chain_nodes

_FOOT_TIME = 0.05  # Seconds in which a foot in the air takes up a change of ground.
_LOOK_AHEAD = 0.15  # Seconds. A moving foot prepares for a step that it will reach within this time.
_SLACK = 4.0  # How far from its animated path a foot may pass, in multiples of its lift.
_COMFORT = 0.97  # The body starts to crouch when a leg is this near to straight.
_STRAIGHTEST = 0.99  # A knee that locks snaps visibly.
_CROUCH_TIME = 1.2  # Seconds that a crouch is held: longer than a stride, so that the body does not dip at each.
_FORGETTING = 0.02  # Leg lengths a second, by which the longest stride fades.
_TELEPORT = 4.0  # Leg lengths between two updates.


class _Spring:
    """This spring is critically damped, and solved exactly, so that any step of time is stable."""

    def __init__(self, value: Vector = ZERO) -> None:
        self.value, self.speed = value, ZERO

    def follow(self, goal: Vector, dt: float, lag: float) -> Vector:
        if dt >= 50 * lag:
            self.value, self.speed = goal, ZERO
        elif dt > 0:
            rate = 2.0 / lag
            decay = math.exp(-rate * dt)
            braking = rate * dt
            x, y, z = subtract(self.value, goal)
            u, v, w = self.speed
            i, j, k = u + x * rate, v + y * rate, w + z * rate  # The pull.
            self.value = add(goal, (x + i * dt, y + j * dt, z + k * dt), decay)
            self.speed = (u - i * braking) * decay, (v - j * braking) * decay, (w - k * braking) * decay
        return self.value


class _Leg:
    """This holds a leg's measures at rest, and what is remembered of it from one pose to the next."""

    def __init__(self, leg: Leg, rest: PoseEditor, anatomy: Anatomy, floor: float) -> None:
        self.nodes, self.tip = leg
        self.hint = rest_side(rest, leg.nodes, leg.tip)
        self.length = max(Chain(rest.points(leg.nodes, leg.tip)).length, TINY)
        foot = rest.frame(leg.nodes[-1])
        sole = anatomy.sole(leg, floor)
        self.sole = [direction_into(foot, tuple((end - foot[3]).tolist())) for end in sole]
        self.size = math.dist(*sole)
        self.ground: Plane | None = None  # Under the foot at the last update.
        self.offset = _Spring()  # The height and rises by which the foot is off that ground, easing over an edge.
        self.velocity = ZERO
        self.longest = 0.0  # From hip to ankle, in the last strides as animated.


@dataclass(slots=True)
class _FootGoal:
    """This says where one foot is to go in the present pose, in the game's world."""

    leg: _Leg
    chain: Chain  # As animated.
    footing: Plane  # Under the foot, or the lower step that it is about to reach.
    tilt: Rotation  # Of the ground under the foot, eased.
    target: Vector
    lift: float  # Of the animated sole above the clip's floor.
    descent: float  # How much lower than its path the foot is about to go.
    span: float  # From hip to ankle, as animated.

    def limit(self, share: float) -> float:
        """Return that share of the leg's length, or more if the clip itself stretches it more."""
        return max(share * self.chain.length, self.span)


class FootPlacement:
    """This modifier puts each foot on the ground that `raycast` finds, and carries the body over them.

    Add it to `actor.modifiers`. On every frame, set `position` to the actor's place in the game's world, in metres with
    Y up, and `heading` to its turn about Y in radians.

    `raycast(origin, direction, distance)` works in that world. It returns the nearest hit as a point and its outward
    normal, or None, for which the clip's own floor stands in.

    These can be changed at any time. `weight` goes from 0, which is off, to 1. `tilt`, from 0 to 1, is how much of the
    slope the body takes: by default 1, or 0 for two legs. `smoothing` is the seconds by which the body lags behind a
    change of ground. `reach` is how many metres above and below `position` to look for ground: by default 3/4 of a leg.

    These are fixed when it is made. `legs` names each leg's joints from hip to foot; by default they are found from the
    model's shape. `floor` is the height in model space that the clips stand on. `tip` is the length of the last bone,
    for named legs that have no foot joint.

    It raises KitbakeError if no legs are found, and for an unknown joint or a value out of range.
    """

    position = CheckedAttribute(point)
    heading = CheckedAttribute(number)  # Radians about Y.
    weight = CheckedAttribute(within(0, 1))
    tilt = CheckedAttribute(within(0, 1))
    smoothing = CheckedAttribute(within(0))
    reach = CheckedAttribute(within(0))

    def __init__(
        self,
        actor: Actor,
        raycast: Raycast,
        legs: Sequence[Sequence[str]] | None = None,
        *,
        weight: float = 1.0,
        tilt: float | None = None,
        smoothing: float = 0.15,
        reach: float | None = None,
        floor: float = 0.0,
        tip: float = 0.0,
    ) -> None:
        skeleton = actor.skeleton
        anatomy = Anatomy(actor.model(), actor._files.joints.leaves)
        least = 2 if number("tip", tip, 0) else 3
        if legs is not None and any(isinstance(leg, str) for leg in legs):
            raise KitbakeError("bad-argument", "legs", f"They are {legs!r}.", "Give a list of joints for each leg.")
        chains = anatomy.legs() if legs is None else [Leg(chain_nodes(actor, leg, least), tip) for leg in legs]
        if not chains:
            remedy = "Name each leg's joints from hip to foot, such as thigh.L, shin.L, foot.L."
            raise KitbakeError("no-legs", actor.name, "No legs with a hip and a knee were found.", remedy)
        self._actor = actor
        self._floor = number("floor", floor)
        rest = PoseEditor(skeleton, skeleton.rest)
        self._legs = [_Leg(leg, rest, anatomy, floor) for leg in chains]
        self._length = sum(leg.length for leg in self._legs) / len(chains)
        self._roots: list[int] = np.flatnonzero(skeleton.parents < 0).tolist()
        self.legs = tuple(tuple(skeleton.names[node] for node in leg.nodes) for leg in chains)
        self.raycast = raycast
        self.position = ZERO
        self.heading = 0.0
        self.weight = weight
        self.tilt = float(len(chains) > 2) if tilt is None else tilt
        self.smoothing = smoothing
        self.reach = 0.75 * self._length if reach is None else reach
        self._forget()

    def reset(self) -> None:
        """Take up the ground at once, as after a teleport. One of over about four leg lengths is noticed anyway."""
        self._forget()
        self._actor.refresh()

    def _forget(self) -> None:
        self._elapsed = 0.0
        self._body: Plane | None = None
        self._carriage, self._crouch = _Spring(), _Spring()
        self._deepest = self._held = 0.0
        for leg in self._legs:
            leg.ground, leg.velocity = None, ZERO

    def advance(self, dt: float) -> None:
        """Count `dt` seconds towards the smoothing of the next pose."""
        self._elapsed += abs(dt)

    def apply(self, actor: Actor, pose: Pose) -> Pose:
        """Return the pose fitted to the ground. Raise KitbakeError if `raycast` returns neither a hit nor None."""
        if not self.weight:
            self._forget()
            return pose
        place, heading = self.position, self.heading
        sine, cosine = math.sin(heading), math.cos(heading)
        world: Frame = ((cosine, 0.0, -sine), UP, (sine, 0.0, cosine), place)
        editor = PoseEditor(actor.skeleton, pose, world)
        level = place[1] + self._floor  # Of the clips' floor, in the world.
        chains = [Chain(editor.points(leg.nodes, leg.tip)) for leg in self._legs]
        x, y, z = scaled(reduce(add, [chain.start for chain in chains]), 1 / len(chains))
        if self._body and math.dist((x, level, z), self._body.point()) > _TELEPORT * self._length + self.reach:
            self._forget()
        dt = self._elapsed if self._body else math.inf  # The first pose takes up the ground at once.
        self._elapsed = 0.0
        goals = [self._foot_goal(leg, chain, editor, level, dt) for leg, chain in zip(self._legs, chains, strict=True)]
        moves = self._carry(goals, editor, (x, y, z), level, dt)
        editor.move(moves)
        return editor.pose

    def _probe(self, x: float, z: float, level: float) -> Plane:
        """Return the ground at a place, scaled by `weight`. Where there is none, the clip's own floor stands in."""
        slope = self._body.height(x, z) - self._body.y if self._body else 0.0
        found = probe(self.raycast, x, z, level + slope, self.reach)
        if found is None:
            return Plane(x, level, z)
        share = self.weight
        if share == 1.0 and found.x == x and found.z == z:
            return found
        return Plane(x, level + (found.y - level) * share, z, found.rise_x * share, found.rise_z * share)

    def _foot_goal(self, leg: _Leg, chain: Chain, editor: PoseEditor, level: float, dt: float) -> _FootGoal:
        """Lay the floor under the animated foot onto the ground, so that the foot keeps its lift and its roll."""
        foot = editor.frame(leg.nodes[-1])
        ankle = chain.points()[-1] if leg.tip else foot[3]
        heel, toe = point_from(foot, leg.sole[0]), point_from(foot, leg.sole[1])
        x, z = (heel[0] + toe[0]) / 2, (heel[2] + toe[2]) / 2
        ground = support(self._probe(heel[0], heel[2], level), self._probe(toe[0], toe[2], level)).at(x, z)
        lift = max(min(heel[1], toe[1]) - level, 0.0)
        change = self._look_ahead(leg, ground, lift, level, dt)
        path = self._ease(leg, ground, lift, max(change, 0.0), dt)
        tilt = path.tilt()
        target = add(path.point(), rotate(tilt, subtract(ankle, (x, level, z))))
        footing = Plane(x, ground.y + min(change, 0.0), z, ground.rise_x, ground.rise_z)
        descent = max(path.y - ground.y - change, 0.0)
        return _FootGoal(leg, chain, footing, tilt, target, lift, descent, math.dist(ankle, chain.start))

    def _look_ahead(self, leg: _Leg, ground: Plane, lift: float, level: float, dt: float) -> float:
        """Return the height of the step up or down that a lifted foot is about to cross."""
        if leg.ground is None:
            return 0.0
        if dt > 0:
            leg.velocity = ((ground.x - leg.ground.x) / dt, 0.0, (ground.z - leg.ground.z) / dt)
        if lift <= 1e-3 * leg.length:
            return 0.0
        lead = min(math.hypot(*leg.velocity) * _LOOK_AHEAD + leg.size / 2, leg.length / 2)
        x, _, z = add(ground.point(), unit(leg.velocity), lead)
        return self._probe(x, z, level).y - ground.height(x, z)

    def _ease(self, leg: _Leg, ground: Plane, lift: float, clearance: float, dt: float) -> Plane:
        """Smooth only a lifted foot, and only its departure from the last plane, so that a slope has no lag."""
        last = leg.ground
        leg.ground = ground
        if last is None:
            leg.offset = _Spring()
            return ground
        x, y, z, rise_x, rise_z = ground.x, ground.y, ground.z, ground.rise_x, ground.rise_z
        leg.offset.value = add(leg.offset.value, (last.height(x, z) - y, last.rise_x - rise_x, last.rise_z - rise_z))
        height, tip_x, tip_z = leg.offset.follow((clearance, 0.0, 0.0), dt, _FOOT_TIME)
        height = max(-lift, min(height, _SLACK * lift))
        share = min(1.0, (lift + height) / (math.hypot(tip_x, tip_z) * leg.size / 2 + TINY), 20 * lift / leg.length)
        leg.offset.value = height, tip_x * share, tip_z * share
        return Plane(x, y + height, z, rise_x + tip_x * share, rise_z + tip_z * share)

    def _carry(self, goals: list[_FootGoal], editor: PoseEditor, middle: Vector, level: float, dt: float) -> list[Move]:
        """Lift and tilt the whole actor, then bend each leg to its target."""
        x, _, z = middle
        ground = fit([goal.footing for goal in goals], 0.4 * self._length).at(x, z)
        if self._body:
            self._carriage.value = self._body.height(x, z), self._body.rise_x, self._body.rise_z
        y, rise_x, rise_z = self._carriage.follow((ground.y, ground.rise_x, ground.rise_z), dt, self.smoothing)
        self._body = Plane(x, y, z, rise_x, rise_z)
        rise_x, rise_z = rise_x * self.tilt, rise_z * self.tilt
        height = middle[1] - level
        turn = Plane(x, y, z, rise_x, rise_z).tilt()
        upright = turn == NO_TURN
        # The body leans with its tilt, so the legs meet a slope as they met the floor. Its height stays as animated.
        lean = height / (1 + rise_x * rise_x + rise_z * rise_z)
        x, z = x - lean * rise_x, z - lean * rise_z
        centre = x, self._body.height(x, z) + height, z

        def carried(point: Vector) -> Vector:
            offset = subtract(point, middle)
            return add(centre, offset if upright else rotate(turn, offset))

        hips = [carried(goal.chain.start) for goal in goals]
        crouch = self._crouch_for(goals, hips, dt)
        moves = [(root, turn, add(carried(editor.position(root)), UP, -crouch)) for root in self._roots]
        for goal, hip in zip(goals, hips, strict=True):
            chain, nodes = goal.chain, goal.leg.nodes
            chain.start = add(hip, UP, -crouch)
            if not upright:
                chain.turn(turn)
            wanted = subtract(goal.target, chain.start)
            target = add(chain.start, unit(wanted), min(math.hypot(*wanted), goal.limit(_STRAIGHTEST)))
            chain.reach(target, rotate(turn, direction_from(editor.frame(nodes[0]), goal.leg.hint)))
            moves += chain.moves(nodes, goal.tilt)
        return moves

    def _crouch_for(self, goals: list[_FootGoal], hips: list[Vector], dt: float) -> float:
        """Return how far to lower the body.

        It eases down before a leg runs out of length, and goes at once as far as a planted foot needs.
        """
        wanted = needed = soon = 0.0
        for goal, hip in zip(goals, hips, strict=True):
            x, y, z = subtract(hip, goal.target)
            aside = x * x + z * z
            comfortable = y - math.sqrt(max(goal.limit(_COMFORT) ** 2 - aside, 0.0))
            # What the ground adds to the leg's span now, it will also add at the far end of the stride.
            leg = goal.leg
            leg.longest = max(goal.span, leg.longest - _FORGETTING * leg.length * dt)
            coming = math.hypot(x, y, z) - goal.span - max(_COMFORT * goal.chain.length - leg.longest, 0.0)
            wanted = max(wanted, comfortable, coming)
            soon = max(soon, comfortable + goal.descent)
            needed = max(needed, y - math.sqrt(max(goal.limit(_STRAIGHTEST) ** 2 - aside, 0.0)) - _SLACK * goal.lift)
        self._held = 0.0 if wanted > 0.8 * self._deepest else self._held + dt
        self._deepest = wanted if self._held > _CROUCH_TIME else max(self._deepest, wanted)
        crouch = max(self._crouch.follow((max(self._deepest, soon), 0.0, 0.0), dt, self.smoothing)[0], needed)
        self._crouch.value = crouch, 0.0, 0.0
        return crouch
