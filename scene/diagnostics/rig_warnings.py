"""Faults in a rig that make Blender itself show something other than the artist meant."""

import bpy
from bpy.types import ID, Object

from ...core.problem import Problem, some
from ..animation.keyed_channels import live_paths, resolve
from ..assets import Asset
from ..blender.dependencies import animation_of
from ..blender.drivers import is_refused
from ..blender.text import name_of, text_of
from .dependency_cycles import find_cycle


def driver_problems(asset: Asset, needed: list[ID]) -> list[Problem]:
    """Return warnings of drivers on `needed` that do nothing. Call it after the asset has been evaluated."""
    blocked: list[str] = []
    broken: list[str] = []
    for datablock in needed:
        animation = animation_of(datablock)
        for curve in animation.drivers if animation else ():
            path = text_of(curve, "data_path")
            is_blocked = bpy.app.autoexec_fail and is_refused(curve.driver)
            if not curve.mute and (is_blocked or not curve.driver.is_valid) and resolve(datablock, path):
                (blocked if is_blocked else broken).append(f"{name_of(datablock)}: {path}")
    problems = []
    if blocked:
        cause = f"Drivers need Python, and auto-run is off, so they do nothing: {some(blocked, 3)}."
        remedy = "If you trust the file, allow its scripts (--run-scripts on the command line)."
        problems.append(Problem("driver-needs-scripts", asset.name, cause, remedy, object=name_of(asset.top)))
    if broken:
        cause = f"Drivers are broken, so they do nothing: {some(broken, 3)}."
        problems.append(Problem("driver-broken", asset.name, cause, "Mend or delete them in the Drivers editor."))
    return problems


def library_problems() -> list[Problem]:
    """Return a warning for each library whose linked data is missing.

    These are for the whole file, since what is missing cannot tell whose part it was. Lost actions have their own
    warning.
    """
    data = bpy.data
    if not data.libraries:
        return []
    lost: dict[str, list[str]] = {}
    kinds = (data.collections, data.objects, data.armatures, data.meshes, data.curves, data.materials, data.node_groups)
    for datablock in (d for kind in kinds for d in kind if d.is_missing and d.library):
        lost.setdefault(text_of(datablock.library, "filepath"), []).append(f"'{name_of(datablock)}'")
    remedy = "Relocate the library in the Outliner's Blender File view."
    return [
        Problem("missing-library", path, f"It is missing or has changed, so the export lacks {some(names, 3)}.", remedy)
        for path, names in lost.items()
    ]


def setup_problems(asset: Asset) -> list[Problem]:
    """Return warnings of a dependency cycle, and of Armature modifiers that do nothing."""
    problems = []
    if ring := find_cycle(asset.all_objects):
        cause = f"These depend on each other, so their pose may lag a frame or jitter: {some(ring, 6)}."
        remedy = "Remove one of the constraints, drivers or parents."
        problems.append(Problem("dependency-cycle", asset.name, cause, remedy, object=name_of(asset.top)))
    if asset.takes and (idle := with_idle_armature(asset)):
        cause = f"The Armature modifier is off in viewports or has no object, so bones do not bend {some(idle, 3)}."
        remedy = "Switch it on and choose its armature, or remove it."
        problems.append(Problem("armature-off", asset.name, cause, remedy, object=idle[0]))
    return problems


def with_idle_armature(asset: Asset) -> list[str]:
    """Return the names of the asset's meshes whose Armature modifier does nothing."""
    meshes = (*asset.meshes, *(mesh for item in asset.items for mesh in item.meshes))
    return [name_of(mesh) for mesh in meshes if _has_idle_armature(mesh)]


def _has_idle_armature(ob: Object) -> bool:
    modifiers = [modifier for modifier in ob.modifiers if modifier.type == "ARMATURE"]
    if not modifiers or any(modifier.show_viewport and modifier.object for modifier in modifiers):
        return False
    is_keyed = any(path.endswith("].show_viewport") for path in live_paths(ob))
    return bool(ob.vertex_groups) and ob.parent_type not in ("ARMATURE", "BONE") and not is_keyed
