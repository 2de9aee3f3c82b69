"""Saying what is not exported: actions that ended up nowhere, and objects that are no asset."""

from collections.abc import Iterable

import bpy
from bpy.types import Action, Object

from ...core.problem import Problem, some
from ..animation.action_index import ActionIndex, SlotCurves
from ..assets import Asset
from ..blender import versions
from ..blender.text import name_of
from .excluded_objects import NO_GEOMETRY, NO_SCENE, WIDGET
from .object_graph import Links

_MOST_NAMES = 20


def leftover_actions(
    assets: Iterable[Asset], actions: ActionIndex, claimed: set[Action], skipped: dict[Object, str]
) -> tuple[list[Action], list[Problem]]:
    """One problem for each cause, however many actions it has."""
    bound = {binding.action for asset in assets for take in asset.takes for binding in take.bindings}
    used = bound | claimed
    left = [action for action in actions.layers if action not in used and not action.is_library_indirect]
    in_constraints = _constraint_actions() if left else set()
    left = [action for action in left if action not in in_constraints]
    by_cause: dict[tuple[str, str], list[Action]] = {}
    for action in left:
        by_cause.setdefault(_cause(action, actions.layers[action], skipped), []).append(action)
    problems = []
    for (cause, remedy), found in by_cause.items():
        subject = _listed(map(name_of, found))
        if layers := [layer for action in found for layer in actions.layers[action]]:
            users = some(list(dict.fromkeys(f"'{name_of(user)}'" for layer in layers for user in layer.users)), 3)
            cause = f"No asset gets this animation: {cause}." + (f" It is used by {users}." if users else "")
            problems.append(Problem("unplaced-action", subject, cause, remedy))
        else:
            problems.append(Problem("empty-action", subject, cause, remedy))
    return [action for action in left if actions.layers[action]], problems


def _cause(action: Action, layers: list[SlotCurves], skipped: dict[Object, str]) -> tuple[str, str]:
    """With its remedy."""
    if action.is_missing:
        return "The file that it is linked from is missing or no longer has it.", "Relocate the library."
    if not layers and bpy.data.version < (2, 50, 0) and not any(map(versions.fcurves, bpy.data.actions)):
        return "This Blender reads no keys from a file saved before 2.50.", "Open and save it in Blender 4.5 first."
    if not layers:
        return "An action with no keys, or only muted ones, makes no clip.", "Key it, or delete it."
    bind = "If it is meant for an asset, bind it in the Kitbake panel or name it ASSET.CLIP."
    if users := [user for layer in layers for user in layer.users]:
        reason = skipped.get(users[0], "") if isinstance(users[0], Object) else ""
        remedy = "If you want it, link its object to a scene." if reason == NO_SCENE else bind
        return "what it moves " + (reason.removeprefix("it ") or "is part of none"), remedy
    if any(layer.bones for layer in layers):
        return "no armature has most of the bones that it keys", bind
    if any(layer.shape_keys for layer in layers):
        return "no mesh has most of the shape keys that it keys", bind
    return "nothing uses it, and its channels do not tell whose it is", bind


def _constraint_actions() -> set[Action]:
    owners = (owner for ob in bpy.data.objects for owner in (ob, *(ob.pose.bones if ob.pose else ())))
    return {constraint.action for owner in owners for constraint in owner.constraints if constraint.type == "ACTION"}


def leftover_objects(
    assets: Iterable[Asset], links: Links, unfit: dict[Object, str]
) -> tuple[dict[Object, str], list[Problem]]:
    exported: set[Object] = set()
    served: dict[Object, str] = {}
    for asset in assets:
        exported.update(set(asset.all_objects) - set(asset.helpers))
        served |= dict.fromkeys(asset.helpers, asset.name)
    skipped: dict[Object, str] = {}
    lost = []
    for ob in links.objects:
        reason = unfit.get(ob, NO_GEOMETRY)
        if ob in exported or (ob.library and ob not in links.scene):
            continue
        is_bare = ob.type in ("EMPTY", "LATTICE", "ARMATURE") and reason != WIDGET
        if ob in served and (is_bare or reason in (NO_GEOMETRY, NO_SCENE)):
            reason = f"it is a helper of '{served[ob]}'"
        if reason == NO_SCENE and (links.has_geometry(ob) or ob.type == "ARMATURE"):
            lost.append(name_of(ob))
        skipped[ob] = reason
    if not lost:
        return skipped, []
    cause, remedy = "What is in no scene is not exported.", "If you want it, link it to a scene's collection."
    return skipped, [Problem("not-in-scene", _listed(lost), cause, remedy)]


def _listed(names: Iterable[str]) -> str:
    return some(list(names), _MOST_NAMES)
