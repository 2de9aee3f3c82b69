"""This says what is not exported: actions that ended up nowhere, and objects that are no asset."""

from collections.abc import Iterable

import bpy
from bpy.types import Action, Object

from ...core.problem import Problem, some
from ..animation.action_index import ActionIndex
from ..assets import Asset
from ..blender import versions
from ..blender.text import name_of
from .excluded_objects import NO_GEOMETRY, NO_SCENE, WIDGET
from .object_graph import ObjectGraph

_MOST_NAMES = 20


def unused_actions(
    assets: Iterable[Asset], actions: ActionIndex, matched: set[Action], skipped: dict[Object, str]
) -> tuple[list[Action], list[Problem]]:
    """Return the actions with keys that no asset got, and one problem for each cause, however many actions it has.

    Actions without keys are only reported. Those that Action constraints play, or that are linked indirectly, are not.
    """
    bound = {binding.action for asset in assets for take in asset.takes for binding in take.bindings}
    used = bound | matched
    left = [action for action in actions.action_slots if action not in used and not action.is_library_indirect]
    in_constraints = _constraint_actions() if left else set()
    left = [action for action in left if action not in in_constraints]
    by_cause: dict[tuple[str, str], list[Action]] = {}
    for action in left:
        by_cause.setdefault(_cause(action, actions, skipped), []).append(action)
    problems = []
    for (cause, remedy), found in by_cause.items():
        subject = _listed(map(name_of, found))
        if action_slots := [curves for action in found for curves in actions.action_slots[action]]:
            names = dict.fromkeys(f"'{name_of(user)}'" for curves in action_slots for user in curves.users)
            users = some(list(names), 3)
            cause = f"No asset gets this animation: {cause}." + (f" It is used by {users}." if users else "")
            problems.append(Problem("unplaced-action", subject, cause, remedy))
        else:
            problems.append(Problem("empty-action", subject, cause, remedy))
    return [action for action in left if actions.action_slots[action]], problems


def _cause(action: Action, actions: ActionIndex, skipped: dict[Object, str]) -> tuple[str, str]:
    """Return why no asset got the action, and the remedy."""
    action_slots = actions.action_slots[action]
    if action.is_missing:
        return "The file that it is linked from is missing or no longer has it.", "Relocate the library."
    if not action_slots and bpy.data.version < (2, 50, 0) and not any(map(versions.fcurves, bpy.data.actions)):
        return "This Blender reads no keys from a file saved before 2.50.", "Open and save it in Blender 4.5 first."
    if not action_slots:
        return "An action with no keys, or only muted ones, makes no clip.", "Key it, or delete it."
    bind = "If it is meant for an asset, bind it in the Kitbake panel or name it ASSET.CLIP."
    if users := [user for curves in action_slots for user in curves.users if actions.fit(curves, user)]:
        reason = skipped.get(users[0], "") if isinstance(users[0], Object) else ""
        remedy = "If you want it, link its object to a scene." if reason == NO_SCENE else bind
        return "what it moves " + (reason or "is part of none"), remedy
    for ob, reason in skipped.items():
        if any(curves.bones and actions.fit(curves, ob) > 0.5 for curves in action_slots):
            return f"'{name_of(ob)}', which has its bones, {reason}", "If you want it, make that an asset in the panel."
    if any(curves.bones for curves in action_slots):
        return "no armature has most of the bones that it keys", bind
    if any(curves.shape_keys for curves in action_slots):
        return "no mesh has most of the shape keys that it keys", bind
    return "its channels do not tell whose it is", bind


def _constraint_actions() -> set[Action]:
    owners = (owner for ob in bpy.data.objects for owner in (ob, *(ob.pose.bones if ob.pose else ())))
    return {constraint.action for owner in owners for constraint in owner.constraints if constraint.type == "ACTION"}


def unused_objects(
    assets: Iterable[Asset], graph: ObjectGraph, excluded: dict[Object, str]
) -> tuple[dict[Object, str], list[Problem]]:
    """Return the objects that are not exported, each with the reason, and a problem for models that are in no scene."""
    exported: set[Object] = set()
    served: dict[Object, str] = {}
    for asset in assets:
        exported.update(asset.exported_objects)
        served |= dict.fromkeys(asset.helpers, asset.name)
    skipped: dict[Object, str] = {}
    lost = []
    for ob in graph.objects:
        reason = excluded.get(ob, NO_GEOMETRY)
        if ob in exported or (ob.library and ob not in graph.scene):
            continue
        is_bare = ob.type in ("EMPTY", "LATTICE", "ARMATURE") and reason != WIDGET
        if ob in served and (is_bare or reason in (NO_GEOMETRY, NO_SCENE)):
            reason = f"is a helper of '{served[ob]}'"
        if reason == NO_SCENE and (graph.has_geometry(ob) or ob.type == "ARMATURE"):
            lost.append(name_of(ob))
        skipped[ob] = reason
    if not lost:
        return skipped, []
    cause = "What is in no scene is not exported."
    remedy = "If you want it, link it to a scene's collection."
    return skipped, [Problem("not-in-scene", _listed(lost), cause, remedy)]


def _listed(names: Iterable[str]) -> str:
    return some(list(names), _MOST_NAMES)
