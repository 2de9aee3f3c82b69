"""Saying what is not exported: actions that ended up nowhere, and objects that are no asset."""

from collections.abc import Iterable

import bpy
from bpy.types import Action, Object

from ..core.problem import Problem
from .actions import Actions, Layer
from .find_links import Links
from .find_roles import NO_GEOMETRY, NO_SCENE, WIDGET
from .library import Asset
from .names import name_of

_MOST_NAMES = 20


def leftover_actions(
    assets: Iterable[Asset], actions: Actions, claimed: set[Action]
) -> tuple[list[Action], list[Problem]]:
    """One problem for each cause, however many actions it has."""
    bound = {binding.action for asset in assets for take in asset.takes for binding in take.bindings}
    used = bound | claimed
    left = [action for action in actions.layers if action not in used and not action.is_library_indirect]
    in_constraints = _constraint_actions() if left else set()
    by_cause: dict[str, list[Action]] = {}
    for action in left:
        if action not in in_constraints:
            by_cause.setdefault(_cause(actions.layers[action]), []).append(action)
    problems = []
    for cause, found in by_cause.items():
        subject = _listed(map(name_of, found))
        if cause:
            remedy = "If it is meant for an asset, bind it in the Kitbake panel or name it ASSET.CLIP."
            problems.append(Problem("unplaced-action", subject, f"No asset gets this animation: {cause}.", remedy))
        elif bpy.data.version < (2, 50, 0):
            cause = "This Blender reads no keys from a file saved before 2.50, so there is no clip."
            problems.append(Problem("empty-action", subject, cause, "Open and save the file in Blender 4.5 first."))
        else:
            cause = "An action with no keys, or only muted ones, makes no clip."
            problems.append(Problem("empty-action", subject, cause, "Key it, or delete it."))
    return [action for action in left if actions.layers[action] and action not in in_constraints], problems


def _cause(layers: list[Layer]) -> str:
    if not layers:
        return ""
    if users := [user for layer in layers for user in layer.users]:
        return f"it is used by '{name_of(users[0])}', which is part of no asset"
    if any(layer.bones for layer in layers):
        return "no armature has most of the bones that it keys"
    if any(layer.shape_keys for layer in layers):
        return "no mesh has most of the shape keys that it keys"
    return "nothing uses it, and its channels do not tell whose it is"


def _constraint_actions() -> set[Action]:
    owners = (owner for ob in bpy.data.objects for owner in (ob, *(ob.pose.bones if ob.pose else ())))
    return {constraint.action for owner in owners for constraint in owner.constraints if constraint.type == "ACTION"}


def leftover_objects(
    assets: Iterable[Asset], links: Links, unfit: dict[Object, str]
) -> tuple[list[tuple[str, str]], list[Problem]]:
    exported: set[Object] = set()
    served: dict[Object, str] = {}
    for asset in assets:
        exported.update(set(asset.all_objects) - set(asset.helpers))
        served |= dict.fromkeys(asset.helpers, asset.name)
    skipped, lost = [], []
    for ob in links.objects:
        reason = unfit.get(ob, NO_GEOMETRY)
        if ob in exported or (ob.library and ob not in links.scene):
            continue
        if ob in served and (reason in (NO_GEOMETRY, NO_SCENE) or not links.has_geometry(ob)) and reason != WIDGET:
            reason = f"it is a helper of '{served[ob]}'"
        if reason == NO_SCENE and (links.has_geometry(ob) or ob.type == "ARMATURE"):
            lost.append(name_of(ob))
        skipped.append((name_of(ob), reason))
    if not lost:
        return skipped, []
    cause, remedy = "What is in no scene is not exported.", "If you want it, link it to a scene's collection."
    return skipped, [Problem("not-in-scene", _listed(lost), cause, remedy)]


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every[:_MOST_NAMES]) + (
        f" and {len(every) - _MOST_NAMES} more" if len(every) > _MOST_NAMES else ""
    )
