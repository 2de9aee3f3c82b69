"""What an object or a bone is attached to, by a constraint or as a child."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from bpy.types import Object, PoseBone

from .text import name_of, text_of

_LIKE_A_PARENT = frozenset({"CHILD_OF", "COPY_TRANSFORMS", "ARMATURE"})
_ATTACHING = _LIKE_A_PARENT | {"COPY_LOCATION"}
# Copy Rotation attaches nothing by itself, but it is the other half of an attachment by Copy Location.
PLACING_TYPES = _ATTACHING | {"COPY_ROTATION"}
SOLVED_TYPES = ("IK", "SPLINE_IK")  # They move a chain of bones, and not only their owner.


class Attachment(NamedTuple):
    """An attachment is one target of a constraint that moves its owner along with that target."""

    constraint: Any
    target: Object
    subtarget: str  # A bone or a vertex group; empty for the object itself.


def attachments(constraints: Iterable[Any]) -> list[Attachment]:
    """Return what the constraints may attach their owner to, the strongest first.

    Muted constraints do not count. Those at influence 0 do, since a clip may key it. Copy Location counts only with a
    bone or a vertex group, since any model may borrow another's place.
    """
    return [found for found in _targets(constraints) if found.subtarget or not _is_location(found)]


def followed(ob: Object, is_animated: Callable[[Any, str], bool]) -> list[Attachment]:
    """Return what the object really moves with, the strongest first.

    `attachments` says what belongs together before any clip is known. This says what an object's node may hang under,
    so it asks more of a constraint, and knows by `is_animated(constraint, property)` what the clips change.
    """
    turning = {(c.target, text_of(c, "subtarget")) for c in ob.constraints if c.type == "COPY_ROTATION" and _is_on(c)}
    found = []
    for attachment in _targets(ob.constraints):
        constraint, target, subtarget = attachment
        if subtarget and constraint.target_space.startswith("LOCAL"):
            continue  # It takes the bone's own channels, and nothing of where the bone's parents have carried it.
        if _is_location(attachment):
            is_held = bool(subtarget) or (target, subtarget) in turning
            if is_held and _is_on(constraint) and _copies_whole_location(constraint):
                found.append(attachment)
        elif constraint.influence or is_animated(constraint, "influence"):
            found.append(attachment)
    return sorted(found, key=lambda attachment: (-attachment.constraint.influence, _is_location(attachment)))


def parent_bone_of(ob: Object) -> str:
    """Return the name of the bone that the object is a child of, or an empty text if its parent is no bone."""
    return text_of(ob, "parent_bone") if ob.parent_type == "BONE" else ""


def links_of(constraint: Any) -> Iterable[Any]:
    """Return what holds the constraint's `target` and `subtarget`: itself, or each entry of an Armature constraint."""
    return constraint.targets if constraint.type == "ARMATURE" else [constraint]


def targets_of(constraint: Any) -> Iterator[tuple[Object, str]]:
    """Yield each object that a constraint reads, with the bone or vertex group if it names one."""
    for link in links_of(constraint):
        for target, part in (("target", "subtarget"), ("pole_target", "pole_subtarget")):
            if ob := getattr(link, target, None):
                yield ob, text_of(link, part) if hasattr(link, part) else ""
    if constraint.space_object and "CUSTOM" in (constraint.owner_space, constraint.target_space):
        yield constraint.space_object, text_of(constraint, "space_subtarget")


def chain_of(owner: PoseBone, constraint: Any) -> list[str]:
    """Return the names of the bones that an IK or Spline IK constraint moves, from tip to root."""
    bones = list(owner.parent_recursive)
    if getattr(constraint, "use_tail", True):
        bones.insert(0, owner)
    return list(map(name_of, bones[: constraint.chain_count or None]))


def _targets(constraints: Iterable[Any]) -> list[Attachment]:
    attaching = (constraint for constraint in constraints if constraint.type in _ATTACHING and not constraint.mute)
    return [
        Attachment(constraint, link.target, text_of(link, "subtarget"))
        for constraint in sorted(attaching, key=lambda constraint: -constraint.influence)
        for link in links_of(constraint)
        if link.target
    ]


def _is_location(attachment: Attachment) -> bool:
    return attachment.constraint.type not in _LIKE_A_PARENT


def _is_on(constraint: Any) -> bool:
    """Tell whether the constraint has more say than what comes before it."""
    return not constraint.mute and constraint.influence > 0.5


def _copies_whole_location(constraint: Any) -> bool:
    return all(getattr(constraint, f"use_{axis}") and not getattr(constraint, f"invert_{axis}") for axis in "xyz")
