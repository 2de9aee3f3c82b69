"""These rules say which objects are no asset and no part of one, and why."""

import re

import numpy as np
from bpy.types import Object, Scene

from ...core.arrays import Floats
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from .object_graph import ObjectGraph, armatures_of, attach_targets_of, bone_attach_targets_of, has_material, is_wire

# A reason lacks its subject, which differs from message to message.
NO_SCENE = "is in no scene"
NOT_RENDERED = "is disabled in renders"
NOT_RENDERED_COLLECTION = "is in a collection that is disabled in renders"
NO_GEOMETRY = "has no geometry"
SERVING = "only serves a constraint or modifier of"  # The name of that object follows.
WIDGET = "is a bone widget"

_EXPORTED_TYPES = {"MESH", "CURVE", "FONT", "SURFACE", "META", "EMPTY", "ARMATURE"}
_FLOOR_NAME = re.compile(r"(plane|floor|ground|grid|shadow|backdrop)([ _.-]?(plane|catcher))?[ _.\d-]*", re.IGNORECASE)
_SLOT_NAME = re.compile(r"slot\.([^@].*)", re.IGNORECASE | re.DOTALL)


def slot_name(ob: Object) -> str:
    """Return what follows `slot.` in an empty's name, or an empty string for any other object."""
    return slot_name_in(name_of(ob)) if ob.type == "EMPTY" else ""


def slot_name_in(name: str) -> str:
    """Return what follows `slot.` in the name, in any letter case, or an empty string if it names no slot."""
    match = _SLOT_NAME.fullmatch(name)
    return match[1] if match else ""


def excluded_objects(
    graph: ObjectGraph, forced: set[Object], keyed: set[Object], actor_names: set[str]
) -> dict[Object, str]:
    """Return the objects that are left out, each with the reason.

    `forced` were made assets in the panel, and `keyed` have visibility keys. `actor_names` are the names that actions,
    items and choices speak of: such an object is never taken for a tool or a floor.
    """
    excluded = {}
    shown = [ob for ob in graph.scene if ob in graph.rendered or ob in keyed or ob in forced]
    rigs = _rigs_of(shown)
    wanted = {*shown, *rigs}
    for ob in graph.objects:
        if ob not in forced and (reason := _reason(ob, graph, wanted)):
            excluded[ob] = reason
    spared = forced | {ob for ob in graph.scene if name_of(ob) in actor_names}
    excluded |= _serving_objects(graph, excluded, spared)
    return excluded | _floors(graph, excluded, spared, rigs)


def _rigs_of(shown: list[Object]) -> set[Object]:
    """Return the armatures that move these objects. An armature is never drawn, so it may well be hidden."""
    above = set()
    found = list(shown)
    for ob in found:
        holders = (ob.parent, *armatures_of(ob), *attach_targets_of(ob), *bone_attach_targets_of(ob))
        new = [holder for holder in holders if holder and holder not in above]
        above.update(new)
        found += new
    return {ob for ob in above if ob.type == "ARMATURE"}


def _reason(ob: Object, graph: ObjectGraph, wanted: set[Object]) -> str:
    """Return why the object is left out, or an empty string. `wanted` are those that show, and their armatures."""
    if ob in graph.widgets and not armatures_of(ob):
        return WIDGET
    if ob not in graph.scene and ob not in wanted:
        return NO_SCENE
    if ob.type not in _EXPORTED_TYPES:
        return f"is a {ob.type.lower().replace('_', ' ')} object"
    if ob in graph.tools:
        return f"is {graph.tools[ob]}"
    if ob not in wanted and not slot_name(ob):
        is_inner_empty = ob.type == "EMPTY" and ob.parent and not graph.has_geometry(ob)
        if not is_inner_empty:
            return NOT_RENDERED if ob.hide_render else NOT_RENDERED_COLLECTION
    is_top_parent = not ob.parent and ob in graph.children and ob not in graph.targets
    if ob.type not in ("EMPTY", "ARMATURE") and not graph.has_geometry(ob) and not is_top_parent:
        return NO_GEOMETRY
    return "is a shadow catcher" if ob.is_shadow_catcher and ob.type == "MESH" else ""


def _serving_objects(graph: ObjectGraph, excluded: dict[Object, str], spared: set[Object]) -> dict[Object, str]:
    """Find geometry that another object's constraint or modifier points at, and that is not made to be seen."""
    kept = [ob for ob in graph.objects if ob not in excluded]
    attach_targets = {target for ob in kept for target in attach_targets_of(ob)}
    plain = {ob for ob in kept if ob not in spared and ob not in attach_targets and _looks_like_a_tool(ob, graph)}
    targets = {target for ob in kept for target in graph.used_by.get(ob, ())}
    users = [ob for ob in kept if ob not in plain or ob not in targets]
    serving = {}
    for user in users:
        for target in graph.used_by.get(user, ()):
            if target in plain and target not in serving and not graph.is_above(target, user):
                serving[target] = f"{SERVING} '{name_of(user)}'"
                users.append(target)
    return serving


def _looks_like_a_tool(ob: Object, graph: ObjectGraph) -> bool:
    is_bare = not (has_material(ob) or ob.parent or armatures_of(ob) or attach_targets_of(ob))
    return graph.has_geometry(ob) and (is_wire(ob) or is_bare)


def _floors(
    graph: ObjectGraph, excluded: dict[Object, str], spared: set[Object], rigs: set[Object]
) -> dict[Object, str]:
    """Find bare level planes under a character's feet, still called what Blender or a hurried artist called them."""
    standing: dict[Scene | None, list[Object]] = {}
    for rig in rigs:
        standing.setdefault(graph.scene.get(rig), []).append(rig)
    places = {scene: np.array([rig.matrix_world.translation for rig in found]) for scene, found in standing.items()}
    floors = {}
    for ob, scene in graph.scene.items():
        is_candidate = ob.type == "MESH" and ob not in excluded and ob not in spared
        is_named = is_candidate and _FLOOR_NAME.fullmatch(name_of(ob))
        is_bare = is_named and not (ob.parent or ob.constraints or _is_animated(ob))
        if is_bare and scene in places and _is_level_under(ob, places[scene]):
            floors[ob] = "is a floor under a character"
    return floors


def _is_level_under(ob: Object, places: Floats) -> bool:
    """Tell whether an object without a parent is flat, and lies under one of the (count, 3) places in world space."""
    corners = np.array(ob.bound_box) @ np.array(ob.matrix_basis)[:3, :3].T + np.array(ob.location)
    low, high = corners.min(0), corners.max(0)
    margin = (high - low).max() / 100
    # A place is over the box if it is inside it in X and Y, and not below it in Z.
    is_over = (low - margin <= places).all(1) & (places <= high + margin)[:, :2].all(1)
    return bool(high[2] - low[2] <= margin and is_over.any())


def _is_animated(ob: Object) -> bool:
    is_modified = any(modifier.type not in ("COLLISION", "SUBSURF") for modifier in ob.modifiers)
    return bool(animation_of(ob) or ob.data.shape_keys or is_modified)
