"""This offers inverse kinematics as modifiers of an actor's pose. Points are in model space. See docs/ik.md."""

import math
from collections.abc import Sequence

from ...core.pose import Pose
from ...core.problem import KitbakeError
from ..actor import Actor
from ..arguments import number
from .chain import Chain, rest_side
from .checked_attribute import CheckedAttribute, Point, flag, point, point_or_none, within
from .pose_editor import PoseEditor
from .scalar_math import (
    FORWARD,
    NO_TURN,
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
    direction_from,
    direction_into,
    dot,
    multiply,
    part_of,
    rotate,
    subtract,
    unit,
)


def chain_nodes(actor: Actor, joints: Sequence[str], least: int) -> list[int]:
    """Return the joints' nodes. Raise KitbakeError unless they are `least` or more, each once, from the body out."""
    joints = [joints] if isinstance(joints, str) else list(joints)
    nodes = [actor.joint_index(name) for name in joints]
    if len(nodes) < least or len(set(nodes)) < len(nodes):
        raise KitbakeError("bad-argument", "joints", f"They are {joints!r}.", f"Name {least} or more, each once.")
    for position, node in enumerate(nodes):
        if actor.skeleton.below(node)[nodes[:position]].any():
            cause = f"'{joints[position]}' comes after a joint that hangs under it."
            raise KitbakeError("bad-argument", "joints", cause, "Name them from the body outwards.")
    return nodes


class ChainIK:
    """This modifier bends `joints`, named from the body outwards, so that the last one reaches `target`.

    Add it to `actor.modifiers`. Points are in model space: Y up, metres. Bones keep their lengths, so a target out of
    reach gets a straight chain that points at it. With `tip`, the point that many metres along the last joint's bone
    reaches the target instead.

    These can be changed at any time. A `target` of None turns it off. `weight`, from 0 to 1, is how far the end goes
    towards the target. The first bend faces the point `pole`, or with None stays on its animated side. The last joint
    turns with the bone before it, unless `keep_rotation` keeps its animated rotation in model space.

    It raises KitbakeError for joints that are unknown, repeated, out of order or too few, and for a value out of range.
    """

    target = CheckedAttribute(point_or_none)
    pole = CheckedAttribute(point_or_none)
    weight = CheckedAttribute(within(0, 1))
    keep_rotation = CheckedAttribute(flag)

    def __init__(
        self,
        actor: Actor,
        joints: Sequence[str],
        target: Point | None = None,
        *,
        pole: Point | None = None,
        weight: float = 1.0,
        tip: float = 0.0,
        keep_rotation: bool = False,
    ) -> None:
        self._actor = actor
        self._tip = number("tip", tip, 0)
        self._nodes = chain_nodes(actor, joints, 1 if tip else 2)
        self._hint = rest_side(PoseEditor(actor.skeleton, actor.skeleton.rest), self._nodes, self._tip)
        self.target = target
        self.pole = pole
        self.weight = weight
        self.keep_rotation = keep_rotation

    def advance(self, dt: float) -> None:
        """Do nothing, since the result does not depend on time."""

    def apply(self, actor: Actor, pose: Pose) -> Pose:
        """Return a copy of the pose with the chain bent, or the pose itself while the solver is off."""
        weight = self.weight
        if self.target is None or not weight:
            return pose
        editor = PoseEditor(actor.skeleton, pose)
        chain = Chain(editor.points(self._nodes, self._tip))
        wanted = subtract(self.target, chain.start)
        animated = chain.span()
        # The end goes part of the way round the first joint, which keeps every bone's length at every weight.
        direction = rotate(part_of(between(animated, wanted), weight), unit(animated, unit(wanted)))
        distance = (1 - weight) * math.hypot(*animated) + weight * min(math.hypot(*wanted), chain.length)
        hint = direction_from(editor.frame(self._nodes[0]), self._hint)
        chain.reach(add(chain.start, direction, distance), hint, self.pole, weight)
        editor.move(chain.moves(self._nodes, NO_TURN if self.keep_rotation else None))
        return editor.pose


class TwoBoneIK(ChainIK):
    """This modifier bends an arm or a leg, so that the joint `end` reaches `target` and `middle` points at `pole`.

    It is a `ChainIK` of three joints, with the same settings and errors. Points are in model space.
    """

    def __init__(
        self,
        actor: Actor,
        upper: str,
        middle: str,
        end: str,
        target: Point | None = None,
        *,
        pole: Point | None = None,
        weight: float = 1.0,
        keep_rotation: bool = False,
    ) -> None:
        super().__init__(actor, (upper, middle, end), target, pole=pole, weight=weight, keep_rotation=keep_rotation)


class LookAt:
    """This modifier turns the last of `joints` to face `target`, without rolling it. Those before share the turn.

    Add it to `actor.modifiers`. `forward` is where the face points at rest, in model space: by default +Z, which is
    Blender's -Y.

    These can be changed at any time. `target` is a point in model space, and None turns it off. `weight` goes from 0 to
    1. It turns sideways, and nods, by `limit` radians at most.

    It raises KitbakeError for joints that are unknown, repeated or not named from the body outwards, for a `forward` of
    no length, and for a value out of range.
    """

    target = CheckedAttribute(point_or_none)
    weight = CheckedAttribute(within(0, 1))
    limit = CheckedAttribute(within(0))

    def __init__(
        self,
        actor: Actor,
        joints: str | Sequence[str],
        target: Point | None = None,
        *,
        weight: float = 1.0,
        limit: float = math.pi / 2,
        forward: Point = FORWARD,
    ) -> None:
        self._actor = actor
        self._nodes = chain_nodes(actor, joints, 1)
        ahead = unit(point("forward", forward))
        if ahead == ZERO:
            raise KitbakeError("bad-argument", "forward", "It has no length.", "Give a direction, such as (0, 0, 1).")
        head = PoseEditor(actor.skeleton, actor.skeleton.rest).frame(self._nodes[-1])
        self._forward = direction_into(head, ahead)
        self._up = direction_into(head, unit(across(UP, ahead), FORWARD))
        self.target = target
        self.weight = weight
        self.limit = limit

    def advance(self, dt: float) -> None:
        """Do nothing, since the result does not depend on time."""

    def apply(self, actor: Actor, pose: Pose) -> Pose:
        """Return a copy of the pose with the joints turned, or the pose itself while the solver is off."""
        if self.target is None or not self.weight:
            return pose
        editor = PoseEditor(actor.skeleton, pose)
        head = editor.frame(self._nodes[-1])
        count = len(self._nodes)
        forward, up = (unit(direction_from(head, axis)) for axis in (self._forward, self._up))
        chain = Chain(editor.points(self._nodes))
        turn = self._facing(forward, up, subtract(self.target, head[3]))
        for bone in range(count - 1):
            chain.turn(part_of(turn, 1 / count), bone)
        # The neck has moved the head, so aim again from where it is now.
        head_turn = self._facing(forward, up, subtract(self.target, chain.points()[-1]))
        editor.move(chain.moves(self._nodes, head_turn))
        return editor.pose

    def _facing(self, forward: Vector, up: Vector, wanted: Vector) -> Rotation:
        """Return a nod and then a turn about `up`, so that the head does not roll."""
        if not any(up):
            return NO_TURN
        wanted = unit(wanted, forward)
        sideways = self._limited(angle_about(up, forward, wanted))
        nod = self._limited(math.atan2(dot(wanted, up), math.hypot(*across(wanted, up))))
        return multiply(about(up, sideways), about(unit(cross(forward, up)), nod))

    def _limited(self, angle: float) -> float:
        return self.weight * max(-self.limit, min(angle, self.limit))
