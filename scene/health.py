"""Faults in a rig that make Blender itself show something other than the artist meant."""

import graphlib
import math
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object

from ..core.problem import Problem
from .channels import Keyed, resolve, rest_value
from .dependencies import animation_of
from .library import Asset
from .names import name_of, text_of


def listed(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def driver_problems(asset: Asset, needed: list[ID]) -> list[Problem]:
    """Call it after the asset has been evaluated."""
    blocked, broken = [], []
    for datablock in needed:
        animation = animation_of(datablock)
        for curve in animation.drivers if animation else ():
            driver, path = curve.driver, text_of(curve, "data_path")
            needs_python = driver.type == "SCRIPTED" and bool(driver.expression) and not driver.is_simple_expression
            is_blocked = needs_python and bpy.app.autoexec_fail and not _is_harmless(driver)
            if not curve.mute and (is_blocked or not driver.is_valid) and resolve(datablock, path):
                (blocked if is_blocked else broken).append(f"{name_of(datablock)}: {path}")
    problems = []
    if blocked:
        cause = f"Drivers need Python, and auto-run is off, so they do nothing: {listed(blocked)}."
        remedy = "If you trust the file, allow its scripts (--run-scripts on the command line)."
        problems.append(Problem("driver-needs-scripts", asset.name, cause, remedy, object=name_of(asset.top)))
    if broken:
        cause = f"Drivers are broken, so they do nothing: {listed(broken)}."
        problems.append(Problem("driver-broken", asset.name, cause, "Mend or delete them in the Drivers editor."))
    return problems


def _is_harmless(driver: Any) -> bool:
    """Blender runs an expression of maths and its own variables even with auto-run off."""
    try:
        code = compile(driver.expression, "driver", "eval")
    except (SyntaxError, ValueError):
        return True
    known = {*dir(math), *(variable.name for variable in driver.variables), "frame", "min", "max", "abs", "round"}
    return set(code.co_names) <= known | {"int", "float", "bool", "sum", "pow", "clamp", "lerp", "smoothstep"}


def cycle_problems(asset: Asset) -> list[Problem]:
    graph: dict[str, list[str]] = {}
    for ob in asset.all_objects:
        parent = [_label(ob.parent, text_of(ob, "parent_bone") if ob.parent_type == "BONE" else "")] if ob.parent else []
        graph.setdefault(_label(ob), []).extend([*parent, *_targets(ob)])
        for bone in ob.pose.bones if ob.pose else ():
            label = _label(ob, name_of(bone))
            own = [target for target in _targets(bone) if target != label]
            graph.setdefault(label, []).extend([_label(ob, name_of(bone.parent) if bone.parent else ""), *own])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cause = f"These depend on each other, so their pose depends on the frame before: {listed(error.args[1][1:], 6)}."
        remedy = "Remove one of the constraints or parents."
        return [Problem("dependency-cycle", asset.name, cause, remedy, object=name_of(asset.top))]
    return []


def _label(ob: Object, bone: str = "") -> str:
    return f"{name_of(ob)}: {bone}" if bone and ob.type == "ARMATURE" else name_of(ob)


def _targets(owner: Any) -> list[str]:
    found = []
    for constraint in owner.constraints:
        links = constraint.targets if constraint.type == "ARMATURE" else [constraint]
        for link in links if not constraint.mute and constraint.is_valid else ():
            for target, bone in (("target", "subtarget"), ("pole_target", "pole_subtarget")):
                if ob := getattr(link, target, None):
                    found.append(_label(ob, text_of(link, bone) if hasattr(link, bone) else ""))
    return found


def unkeyed_problems(asset: Asset, keyed: Keyed) -> list[Problem]:
    """Properties with no rest value, which one clip changes and another leaves as saved. Call it before staging."""
    takes = [take for take in asset.takes if take.enabled]
    properties: list[str] = []
    lacking: dict[str, None] = {}
    for datablock, channels in keyed.by_datablock.items():
        loose = [path for path in sorted({path for path, _ in channels}) if rest_value(datablock, path) is None]
        in_take = {take.name: keyed.paths_in(take, datablock) for take in takes} if loose else {}
        for path in loose:
            without = [name for name, paths in in_take.items() if path not in paths]
            if without and _is_changed(asset, keyed, datablock, path):
                properties.append(f"{name_of(datablock)}: {path}")
                lacking |= dict.fromkeys(without)
    if not properties:
        return []
    cause = f"Other clips key {listed(properties)}. In {listed(list(lacking))} the saved values are used."
    remedy = "Key them there too, if the saved values are not what you want."
    return [Problem("unkeyed-property", asset.name, cause, remedy, object=name_of(asset.top))]


def _is_changed(asset: Asset, keyed: Keyed, datablock: ID, path: str) -> bool:
    found = resolve(datablock, path)
    if found is None:
        return False
    saved = np.atleast_1d(found.get())
    if saved.dtype.kind not in "fbi":
        return True
    for binding in (b for take in asset.takes for b in take.bindings if b.datablock == datablock):
        if binding.action is None:
            return True
        curves = keyed.curves(binding.action, binding.action_slot)
        for number, (keyed_path, index) in enumerate(curves.channels):
            if keyed_path == path and index < len(saved):
                values = curves.keys.points[curves.keys.starts[number] : curves.keys.starts[number + 1], 1]
                if not np.allclose(values, saved[index], atol=1e-5):
                    return True
    return False
