"""Warnings of keys that do nothing, in Blender or in the exported files."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress

import bpy
import numpy as np
from bpy.types import ID, Action, Material, NodeSocket, Object, ShaderNodeTree

from ...core.problem import Problem, some
from ..animation.fcurves import LEAST_CHANGE
from ..animation.keyed_channels import ChannelId, KeyedChannels, actions_of, resolve, rest_value
from ..animation.sample_frames import sample_frames
from ..assets import Asset, Take
from ..blender.data_paths import bone_of, member_path, shape_key_of
from ..blender.modifiers import node_trees
from ..blender.text import name_of, sort_key
from ..choices import owner_of
from ..materials.material_values import carried_channels
from .rig_warnings import with_idle_armature

_ROTATIONS = {"rotation_euler": "Euler", "rotation_quaternion": "Quaternion", "rotation_axis_angle": "Axis Angle"}
_MODES = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
_NO_TURN = {"rotation_euler": (0, 0, 0), "rotation_quaternion": (1, 0, 0, 0), "rotation_axis_angle": (0,)}


def key_problems(asset: Asset, keyed: KeyedChannels) -> list[Problem]:
    """Return warnings of keys that do nothing, and of properties that only some clips key. Call it before staging."""
    return [*_idle_key_problems(asset, keyed), *_material_key_problems(asset, keyed), *_unkeyed_problems(asset, keyed)]


def still_clip_problems(asset: Asset, take: Take, keyed: KeyedChannels) -> list[Problem]:
    """Return the warning for a take in which nothing moves, unless its keys hold one pose or have a warning already."""
    frames, _ = sample_frames(take, keyed, between_frames=True)
    if len(frames) < 2:
        return []
    inside: set[tuple[ID, str]] = set()
    anywhere: set[tuple[ID, str]] = set()
    for binding in take.bindings:
        for curves in (keyed.curves(*pair) for pair in actions_of(binding)):
            paths = [(binding.datablock, path) for path, _ in curves.channels]
            changes = curves.changing if binding.nla_tracks else np.ptp(curves.evaluate(frames), axis=0) > LEAST_CHANGE
            inside.update(compress(paths, changes))
            anywhere.update(compress(paths, curves.changing))
    if unexplained := inside.difference(_with_other_warnings(asset, take, keyed)):
        labels = sorted({_label(*pair) for pair in unexplained})
        cause = f"Nothing that is exported moves in it, though its keys change {some(labels, 3)}."
        remedy = "Let those move a mesh, as weights do for a bone, or switch the clip off."
    elif anywhere and not inside and not take.is_between_markers:
        cause = f"Nothing moves in it, because its keys change only outside its frames, {take.start:g} to {take.end:g}."
        remedy = "Correct the action's manual frame range, or the range in the panel."
    else:
        return []
    return [Problem("still-clip", f"{asset.name}.{take.name}", cause, remedy, object=name_of(asset.top))]


def _with_other_warnings(asset: Asset, take: Take, keyed: KeyedChannels) -> Iterator[tuple[ID, str]]:
    """Yield the take's properties of which another warning says why they move nothing."""
    yield from _lost_material_keys(take, keyed, _material_tracks(keyed))
    is_armature_off = bool(with_idle_armature(asset))
    for ob in (binding.datablock for binding in take.bindings if isinstance(binding.datablock, Object)):
        gone, rotations = _idle_keys(ob, keyed.by_take[take.name][ob])
        uv_warps = tuple(member_path("modifiers", modifier) for modifier in ob.modifiers if modifier.type == "UV_WARP")
        for path in keyed.paths_in(take, ob):
            bone = bone_of(path)
            if bone in gone or (bone and is_armature_off) or path in rotations or path.startswith(uv_warps):
                yield ob, path


def _label(datablock: ID, path: str) -> str:
    """Word what a curve keys for a message."""
    if (bone := bone_of(path)) is not None:
        return f"the bone '{bone}'"
    if (shape_key := shape_key_of(path)) is not None:
        return f"the shape key '{shape_key}'"
    found, owner = resolve(datablock, path), name_of(owner_of(datablock)[0])
    if found and isinstance(found.owner, NodeSocket):
        return f"'{name_of(found.owner)}' of the node '{name_of(found.owner.node)}' in '{owner}'"
    return f"{path} of '{owner}'"


def animated_materials(keyed: KeyedChannels) -> list[str]:
    """Return the names of the materials that have keys which tracks can carry."""
    return [name_of(material) for material, carried in _carried_channels(keyed).items() if carried]


def _material_tracks(keyed: KeyedChannels) -> set[tuple[ID, str]]:
    """Return the properties of the keyed materials that tracks can carry."""
    return {channel for own in _carried_channels(keyed).values() for channel in own}


def _carried_channels(keyed: KeyedChannels) -> dict[Material, set[tuple[ID, str]]]:
    """Return for each keyed material the properties that tracks can carry."""
    shading = set(filter(_is_shading, keyed.by_datablock))
    if not shading:
        return {}
    in_slots = {slot.material for ob in keyed.asset.all_objects for slot in ob.material_slots}
    candidates = sorted(filter(None, in_slots), key=sort_key)
    # Only node groups, and materials that modifiers or instances bring, need a search of the whole file.
    if not shading <= {*candidates, *(material.node_tree for material in candidates)}:
        candidates = list(bpy.data.materials)
    materials = [m for m in candidates if shading & {m, *node_trees(m.node_tree)}]
    return {material: carried_channels(material, keyed) for material in materials}


def _is_shading(datablock: ID) -> bool:
    return isinstance(datablock, Material | ShaderNodeTree)


def _lost_material_keys(take: Take, keyed: KeyedChannels, carried: set[tuple[ID, str]]) -> list[tuple[ID, str]]:
    """Return the properties of materials that the take changes and no track carries."""
    changed = [
        (binding.datablock, path)
        for binding in take.bindings
        if _is_shading(binding.datablock)
        for curves in (keyed.curves(*pair) for pair in actions_of(binding))
        for path, _ in compress(curves.channels, curves.changing)
        if not path.startswith("[")  # A custom property shows only through the drivers that read it.
    ]
    return [pair for pair in changed if pair not in carried]


def _material_key_problems(asset: Asset, keyed: KeyedChannels) -> list[Problem]:
    carried = _material_tracks(keyed)
    lost: dict[str, list[str]] = {}
    for take in (take for take in asset.takes if take.enabled):
        for pair in _lost_material_keys(take, keyed, carried):
            lost.setdefault(_label(*pair), []).append(take.name)
    if not lost:
        return []
    cause = f"Some keys in {_clips_in(lost)} are not exported, so the saved value stays: {some([*lost], 3)}."
    remedy = "Key a colour, alpha, metallic, roughness, emission, normal strength or an image's Mapping node instead."
    return [Problem("material-keys", asset.name, cause, remedy, object=name_of(asset.top))]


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
        if bone is not None and not ob.pose:
            continue  # The action is its armature's, and plays here only for the object's own channels.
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
