"""Faults in a rig that make Blender itself show something other than the artist meant."""

from collections.abc import Sequence
from functools import cache

import bpy
import numpy as np
from bpy.types import ID, Action, Object

from ...core.problem import Problem, some
from ..animation.keyed_channels import ChannelId, KeyedChannels, actions_of, live_paths, resolve, rest_value
from ..assets import Asset
from ..blender.data_paths import bone_of
from ..blender.dependencies import animation_of
from ..blender.drivers import is_refused
from ..blender.text import name_of, text_of
from .dependency_cycles import find_cycle

_ROTATIONS = {"rotation_euler": "Euler", "rotation_quaternion": "Quaternion", "rotation_axis_angle": "Axis Angle"}
_MODES = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
_NO_TURN = {"rotation_euler": (0, 0, 0), "rotation_quaternion": (1, 0, 0, 0), "rotation_axis_angle": (0,)}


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
    meshes = (*asset.meshes, *(mesh for item in asset.items for mesh in item.meshes))
    if asset.takes and (idle := [name_of(mesh) for mesh in meshes if _has_idle_armature(mesh)]):
        cause = f"The Armature modifier is off in viewports or has no object, so bones do not bend {some(idle, 3)}."
        remedy = "Switch it on and choose its armature, or remove it."
        problems.append(Problem("armature-off", asset.name, cause, remedy, object=idle[0]))
    return problems


def _has_idle_armature(ob: Object) -> bool:
    modifiers = [modifier for modifier in ob.modifiers if modifier.type == "ARMATURE"]
    if not modifiers or any(modifier.show_viewport and modifier.object for modifier in modifiers):
        return False
    is_keyed = any(path.endswith("].show_viewport") for path in live_paths(ob))
    return bool(ob.vertex_groups) and ob.parent_type not in ("ARMATURE", "BONE") and not is_keyed


def key_problems(asset: Asset, keyed: KeyedChannels) -> list[Problem]:
    """Return warnings of keys that do nothing, and of properties that only some clips key. Call it before staging."""
    return [*_idle_key_problems(asset, keyed), *_unkeyed_problems(asset, keyed)]


def _idle_key_problems(asset: Asset, keyed: KeyedChannels) -> list[Problem]:
    gone: dict[str, list[str]] = {}
    unused: dict[str, list[str]] = {}
    idle_in = cache(_idle_keys)  # Most takes of an asset key the same channels.
    for take in (take for take in asset.takes if take.enabled):
        for binding in (binding for binding in take.bindings if isinstance(binding.datablock, Object)):
            bones, rotations = idle_in(binding.datablock, keyed.by_take[take.name][binding.datablock])
            for bone in bones:
                gone.setdefault(f"'{bone}'", []).append(take.name)
            for path, label in rotations.items():
                if _departs(keyed, actions_of(binding), path, _NO_TURN[path.rpartition(".")[2]]):
                    unused.setdefault(label, []).append(take.name)
    problems = []
    top = name_of(asset.top)
    if gone:
        cause = f"Some keys in {_clips_in(gone)} do nothing, because the armature has no bone {some([*gone], 6)}."
        remedy = "If a bone was renamed, rename its channels; else delete them."
        problems.append(Problem("missing-bones", asset.name, cause, remedy, object=top))
    if unused:
        cause = f"Some keys in {_clips_in(unused)} do nothing, in Blender too: {some([*unused], 3)}."
        remedy = "Set the rotation mode that the keys were made in, or key it again."
        problems.append(Problem("rotation-mode", asset.name, cause, remedy, object=top))
    return problems


def _clips_in(found: dict[str, list[str]]) -> str:
    return some(list(dict.fromkeys(clip for clips in found.values() for clip in clips)), 3)


def _idle_keys(ob: Object, channels: frozenset[ChannelId]) -> tuple[list[str], dict[str, str]]:
    """Return the bones that are keyed and gone and, by path, rotations that are keyed only in a mode not in use."""
    paths = {path for path, _ in channels}
    bones = {name_of(bone): bone for bone in ob.pose.bones} if ob.pose else {}
    gone: dict[str, None] = {}
    rotations = {}
    for path in sorted(paths):
        bone = bone_of(path)
        name = path.rpartition(".")[2]
        if bone is not None and bone not in bones:
            gone[bone] = None
        elif name in _ROTATIONS and (bone is not None or name == path):
            owner = ob if bone is None else bones[bone]
            stem = path.removesuffix(name)
            used = _MODES.get(owner.rotation_mode, "rotation_euler")
            if paths.isdisjoint((stem + used, stem + "rotation_mode")):
                rotations[path] = f"'{name_of(owner)}' has {_ROTATIONS[name]} keys but is set to {_ROTATIONS[used]}"
    return list(gone), rotations


def _unkeyed_problems(asset: Asset, keyed: KeyedChannels) -> list[Problem]:
    """Return a warning of properties with no rest value, which one clip changes and another leaves as saved."""
    takes = [take for take in asset.takes if take.enabled]
    properties: list[str] = []
    lacking: dict[str, None] = {}
    for datablock, channels in keyed.by_datablock.items():
        loose = [path for path in sorted({path for path, _ in channels}) if rest_value(datablock, path) is None]
        in_take = {take.name: keyed.paths_in(take, datablock) for take in takes} if loose else {}
        for path in loose:
            without = [name for name, paths in in_take.items() if path not in paths]
            if without and _is_changed(asset, keyed, datablock, path):
                properties.append(f"{path} of '{name_of(datablock)}'")
                lacking |= dict.fromkeys(without)
    if not properties:
        return []
    cause = f"Some clips key {some(properties, 3)}. The saved values are used in the others: {some([*lacking], 3)}."
    remedy = "Add keys there too, if the saved values are not what you want."
    return [Problem("unkeyed-property", asset.name, cause, remedy, object=name_of(asset.top))]


def _is_changed(asset: Asset, keyed: KeyedChannels, datablock: ID, path: str) -> bool:
    found = resolve(datablock, path)
    if found is None:
        return False
    saved = np.atleast_1d(found.get())
    if saved.dtype.kind not in "fbi":
        return True
    bindings = (binding for take in asset.takes for binding in take.bindings if binding.datablock == datablock)
    return any(_departs(keyed, actions_of(binding), path, saved.tolist()) for binding in bindings)


def _departs(keyed: KeyedChannels, actions: list[tuple[Action, str | None]], path: str, usual: Sequence[float]) -> bool:
    """Tell whether any key of a property has another value than `usual`."""
    for curves in (keyed.curves(*pair) for pair in actions):
        for number, (keyed_path, index) in enumerate(curves.channels):
            if keyed_path == path and index < len(usual):
                values = curves.keys.points[curves.keys.starts[number] : curves.keys.starts[number + 1], 1]
                if not np.allclose(values, usual[index], atol=1e-5):
                    return True
    return False
