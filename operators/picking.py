"""This finds the object or bone that an operator is meant for: the one that it names, else the active one."""

from collections.abc import Sequence
from typing import Any

import bpy
from bpy.types import Object

from ..core.problem import KitbakeError
from ..scene.assets import Asset
from ..scene.blender.text import name_of
from ..scene.edit.session import datablock_named
from . import state


def why_no_object(context: Any) -> str:
    """Give a reason if the panel is shown and nothing is selected."""
    return "Select an object first" if state.is_shown() and not context.selected_objects else ""


def why_no_bone(context: Any) -> str:
    """Give a reason if the panel is shown and no bone is active."""
    return "Select a bone in Pose Mode first" if state.is_shown() and not active_bone(context) else ""


def active_bone(context: Any) -> str:
    """Return the name of the active armature's active bone, or an empty string."""
    active = context.view_layer.objects.active
    bone = active.data.bones.active if active and active.type == "ARMATURE" else None
    return name_of(bone) if bone else ""


def object_in(context: Any, name: str, first: Sequence[Object] = ()) -> Object:
    """Return the named object, else the active one, or raise KitbakeError. `first` go before their namesakes."""
    if name in map(name_of, first):
        return datablock_named(first, name, "object")
    found = datablock_named(bpy.data.objects, name, "object") if name else context.view_layer.objects.active
    if found is None:
        raise KitbakeError("nothing-active", "object", "None is active.", "Select one, or name one.")
    return found


def bone_in(context: Any, asset: Asset, name: str) -> tuple[Object, str]:
    """Return the armature and name of the asset's named bone, else of its active one, or raise KitbakeError."""
    active = context.view_layer.objects.active
    armatures = sorted((ob for ob in asset.objects if ob.type == "ARMATURE"), key=lambda ob: ob != active)
    if not name and active in armatures:
        name = active_bone(context)
    if not name:
        remedy = "Choose one, or select it in Pose Mode."
        raise KitbakeError("nothing-active", asset.name, "None of its bones is active.", remedy)
    for armature in armatures:
        if name in map(name_of, armature.data.bones):
            return armature, name
    raise KitbakeError("not-found", name, f"'{asset.name}' has no such bone.", "Check the name.")
