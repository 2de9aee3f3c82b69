"""This shows the artist where a problem is."""

import math
from typing import Any

import bpy

from ...core.problem import Problem
from ..assets import Asset, Library, Take
from ..blender.text import name_of
from . import preview


def subject_of(problem: Problem, library: Library) -> tuple[Asset | None, Take | None]:
    """Return the asset and the take that a problem is about, as far as they are known.

    A subject is `asset.clip`, `asset`, or something of which only the problem's object tells.
    """
    owners = [asset for asset in library.assets if problem.object in map(name_of, asset.all_objects)]
    for asset in (*owners, *library.assets):
        clips = {f"{asset.name}.{take.name}": take for take in asset.takes}
        if problem.subject in (asset.name, *clips):
            return asset, clips.get(problem.subject)
    return next(iter(owners), None), None


def show(problem: Problem, asset: Asset | None, take: Take | None, context: Any) -> bool:
    """Go to the problem's frame and select its object. Return False if it names one that cannot be selected."""
    if problem.frame is not None:
        if asset and take:
            preview.show(asset, take, context.scene)  # The frame means nothing under another action.
        context.scene.frame_set(math.floor(problem.frame), subframe=problem.frame % 1)
    name = problem.object or (name_of(asset.top) if asset else "")
    objects = context.view_layer.objects
    target = next((ob for ob in objects if name_of(ob) == name), None)
    if target is None:
        return not name
    if context.mode != "OBJECT" and target != objects.active:
        bpy.ops.object.mode_set(mode="OBJECT")
    for ob in list(objects.selected):
        ob.select_set(False)
    target.hide_set(False)
    target.select_set(True)
    objects.active = target
    return bool(target.select_get())
