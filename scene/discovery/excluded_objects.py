"""Which objects are no asset and no part of one, and why."""

import re
from typing import Any

import numpy as np
from bpy.types import Object, Scene

from ..blender.dependencies import animation_of
from ..blender.text import name_of
from .object_graph import Links, armatures_of, bone_carriers_of, carriers_of, has_material, is_wire

NO_SCENE = "it is in no scene"
NOT_RENDERED = "it is disabled in renders"
NO_GEOMETRY = "it has no geometry"
WIDGET = "it is a bone widget"

_EXPORTED_TYPES = {"MESH", "CURVE", "FONT", "SURFACE", "META", "EMPTY", "ARMATURE"}
_FLOOR_NAME = re.compile(r"(plane|floor|ground|grid|shadow|backdrop)([ _.-]?(plane|catcher))?[ _.\d-]*", re.IGNORECASE)
_SLOT_NAME = re.compile(r"slot\.([^@].*)", re.IGNORECASE | re.DOTALL)


def slot_name(ob: Object) -> str:
    """What follows `slot.` in an empty's name."""
    return slot_name_in(name_of(ob)) if ob.type == "EMPTY" else ""


def slot_name_in(name: str) -> str:
    match = _SLOT_NAME.fullmatch(name)
    return match[1] if match else ""


def unfit_objects(links: Links, forced: set[Object], keyed: set[Object], actor_names: set[str]) -> dict[Object, str]:
    """`keyed` have visibility keys; `actor_names` are those that actions and items speak of."""
    unfit = {}
    shown = [ob for ob in links.scene if ob in links.rendered or ob in keyed or ob in forced]
    rigs = _rigs_of(shown)
    wanted = {*shown, *rigs}
    for ob in links.objects:
        if ob not in forced and (reason := _reason(ob, links, wanted)):
            unfit[ob] = reason
    spared = forced | {ob for ob in links.scene if name_of(ob) in actor_names}
    unfit |= _serving(links, unfit, spared)
    return unfit | _floors(links, unfit, spared, rigs)


def _rigs_of(shown: list[Object]) -> set[Object]:
    """An armature is never drawn, so it does not matter whether it is hidden."""
    above, found = set(), list(shown)
    for ob in found:
        holders = (ob.parent, *armatures_of(ob), *carriers_of(ob), *bone_carriers_of(ob))
        new = [holder for holder in holders if holder and holder not in above]
        above.update(new)
        found += new
    return {ob for ob in above if ob.type == "ARMATURE"}


def _reason(ob: Object, links: Links, wanted: set[Object]) -> str:
    if ob in links.widgets and not armatures_of(ob):
        return WIDGET
    if ob not in links.scene and ob not in wanted:
        return NO_SCENE
    if ob.type not in _EXPORTED_TYPES:
        return f"it is a {ob.type.lower().replace('_', ' ')} object"
    if ob in links.tools:
        return f"it is {links.tools[ob]}"
    if ob not in wanted and not slot_name(ob) and (ob.type != "EMPTY" or not ob.parent or links.has_geometry(ob)):
        return NOT_RENDERED
    heads_a_family = not ob.parent and ob in links.children and ob not in links.targets
    if ob.type not in ("EMPTY", "ARMATURE") and not links.has_geometry(ob) and not heads_a_family:
        return NO_GEOMETRY
    return "it is a shadow catcher" if ob.is_shadow_catcher and ob.type == "MESH" else ""


def _serving(links: Links, unfit: dict[Object, str], spared: set[Object]) -> dict[Object, str]:
    """Geometry that a constraint or modifier of something else points at, and that nobody dressed up to be seen."""
    fit = [ob for ob in links.objects if ob not in unfit]
    carriers = {carrier for ob in fit for carrier in carriers_of(ob)}
    plain = {ob for ob in fit if ob not in spared and ob not in carriers and _looks_like_a_tool(ob, links)}
    targets = {target for ob in fit for target in links.used_by.get(ob, ())}
    users = [ob for ob in fit if ob not in plain or ob not in targets]
    serving = {}
    for user in users:
        for target in links.used_by.get(user, ()):
            if target in plain and target not in serving and not links.is_above(target, user):
                serving[target] = f"it only serves a constraint or modifier of '{name_of(user)}'"
                users.append(target)
    return serving


def _looks_like_a_tool(ob: Object, links: Links) -> bool:
    is_bare = not (has_material(ob) or ob.parent or armatures_of(ob) or carriers_of(ob))
    return links.has_geometry(ob) and (is_wire(ob) or is_bare)


def _floors(links: Links, unfit: dict[Object, str], spared: set[Object], rigs: set[Object]) -> dict[Object, str]:
    """Bare level planes under a character's feet, still called what Blender or a hurried artist called them."""
    standing: dict[Scene | None, list[Object]] = {}
    for rig in rigs:
        standing.setdefault(links.scene.get(rig), []).append(rig)
    places = {scene: np.array([rig.matrix_world.translation for rig in found]) for scene, found in standing.items()}
    floors = {}
    for ob, scene in links.scene.items():
        is_named = ob.type == "MESH" and ob not in unfit and ob not in spared and _FLOOR_NAME.fullmatch(name_of(ob))
        is_bare = is_named and not (ob.parent or ob.constraints or _is_animated(ob))
        if is_bare and scene in places and _is_level_under(ob, places[scene]):
            floors[ob] = "it is a floor under a character"
    return floors


def _is_level_under(ob: Object, places: Any) -> bool:
    corners = np.array(ob.bound_box) @ np.array(ob.matrix_basis)[:3, :3].T + np.array(ob.location)
    low, high = corners.min(0), corners.max(0)
    margin = (high - low).max() / 100
    is_over = (low - margin <= places).all(1) & (places <= high + margin)[:, :2].all(1)
    return bool(high[2] - low[2] <= margin and is_over.any())


def _is_animated(ob: Object) -> bool:
    is_modified = any(modifier.type not in ("COLLISION", "SUBSURF") for modifier in ob.modifiers)
    return bool(animation_of(ob) or ob.data.shape_keys or is_modified)
