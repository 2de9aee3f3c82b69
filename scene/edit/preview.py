"""Puts a take on the artist's own timeline, and puts things back.

What to put back is a custom property of the scene, not a Journal: undo then moves it in step with the scene.
"""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.types import ID, Object, Scene
from mathutils import Matrix

from ..animation.keyed_channels import KeyedChannels, live_paths, resolve
from ..assets import Asset, Take
from ..blender import versions
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from ..blender.undo_log import UndoLog, put
from ..staging.stage import apply_take
from ..storage import records as store

KEY = "kitbake_preview"
# Blender keeps the start at or before the end, so the end comes before it and again after.
_TIMELINE = ("use_preview_range", "frame_preview_end", "frame_preview_start", "frame_preview_end")
_MIXING = ("use_nla", "action_influence", "action_blend_type", "action_extrapolation", "last_slot_identifier")

State = dict[str, Any]


def previewed() -> tuple[str, str] | None:
    """The names of the asset and the clip."""
    scene = _scene()
    return (scene[KEY]["asset"], scene[KEY]["clip"]) if scene else None


def show(asset: Asset, take: Take, scene: Scene) -> None:
    """`asset` must have been found with no preview in the way."""
    put_back()
    before = _capture(scene, _at_stake(asset))
    scene[KEY] = {"asset": asset.name, "clip": take.name, **before}
    apply_take(asset, take, UndoLog())
    first, last = math.floor(take.start), math.ceil(take.end)
    _set_timeline(scene, (True, last, first, last), (first, 0.0))


def put_back() -> None:
    while scene := _scene():
        state = scene[KEY].to_dict()
        versions.remove_custom_property(scene, KEY)
        _restore(scene, state)


@contextmanager
def suspended() -> Iterator[None]:
    """The scene as it is without the preview, for finding, exporting and saving."""
    scene = _scene()
    if scene is None:
        yield
        return
    record = scene[KEY].to_dict()
    shown = _capture(scene, {datablock: json.loads(state["values"]) for datablock, state in _datablocks(record)})
    put_back()
    try:
        yield
    finally:
        scene[KEY] = record
        _restore(scene, shown)


def _scene() -> Scene | None:
    return next((scene for scene in store.local_scenes() if KEY in scene), None)


def _at_stake(asset: Asset) -> dict[ID, list[str]]:
    """The properties that setting a take up or playing it may change."""
    paths = {
        datablock: sorted({path for path, _ in channels} | live_paths(datablock))
        for datablock, channels in KeyedChannels(asset).by_datablock.items()
    }
    for ob in asset.all_objects:
        paths.setdefault(ob, []).extend(("show_only_shape_key", *_pending_inverses(ob)))
        if ob.type == "ARMATURE" and ob.data:
            paths.setdefault(ob.data, []).append("pose_position")
    return paths


def _pending_inverses(ob: Object) -> Iterator[str]:
    for owner in (ob, *(ob.pose.bones if ob.pose else ())):
        for constraint in owner.constraints:
            if getattr(constraint, "set_inverse_pending", False):
                yield from (constraint.path_from_id(name) for name in ("inverse_matrix", "set_inverse_pending"))


def _capture(scene: Scene, paths: dict[ID, Any]) -> State:
    used = scene.use_preview_range
    return {
        "timeline": json.dumps([used, scene.frame_preview_end, scene.frame_preview_start, scene.frame_preview_end]),
        "frame": json.dumps([scene.frame_current, scene.frame_subframe]),
        "datablocks": [_capture_datablock(datablock, its_paths) for datablock, its_paths in paths.items()],
    }


def _capture_datablock(datablock: ID, paths: Iterable[str]) -> State:
    owner, part = store.owner_of(datablock)
    state: State = {"owner": owner, "part": part, "values": _values(datablock, paths)}
    if animation := animation_of(datablock):
        state["tweaking"] = animation.use_tweak_mode
        tracks = (f'nla_tracks["{bpy.utils.escape_identifier(name_of(track))}"]' for track in animation.nla_tracks)
        switches = [*_MIXING, *(f"{track}.{name}" for track in tracks for name in ("mute", "is_solo"))]
        with UndoLog() as journal:
            journal.set(animation, "use_tweak_mode", False)  # It hides the real action.
            state["action"], state["action_slot"] = animation.action, versions.assigned_slot(animation) or ""
            state["switches"] = _values(datablock, (f"animation_data.{path}" for path in switches))
    return state


def _values(datablock: ID, paths: Iterable[str]) -> str:
    found = {path: resolve(datablock, path) for path in paths}
    return json.dumps({path: value.get() for path, value in found.items() if value}, default=list)


def _datablocks(state: State) -> list[tuple[ID, State]]:
    pairs = ((store.part_of(entry.get("owner"), entry["part"]), entry) for entry in state["datablocks"])
    return [pair for pair in pairs if pair[0] is not None]


def _restore(scene: Scene, state: State) -> None:
    datablocks = _datablocks(state)
    for datablock, entry in datablocks:
        _restore_animation(datablock, entry)
    # This plays the actions once, which has to happen before hand-posed values are put back.
    _set_timeline(scene, json.loads(state["timeline"]), json.loads(state["frame"]))
    for datablock, entry in datablocks:
        _put_values(datablock, entry["values"])
    bpy.context.view_layer.update()


def _restore_animation(datablock: ID, entry: State) -> None:
    animation = animation_of(datablock)
    if animation:
        put(animation, "use_tweak_mode", False)
        leaving = animation.action
        if leaving and leaving != entry.get("action") and leaving.users == 1 and not leaving.library:
            leaving.use_fake_user = True  # Made during the preview, it would be lost at the next save.
    if "switches" in entry:
        animation = animation or datablock.animation_data_create()
        versions.assign_action(animation, entry.get("action"), entry["action_slot"] or None)
        _put_values(datablock, entry["switches"])
        put(animation, "use_tweak_mode", bool(entry["tweaking"]))
    elif animation and (animation.drivers or animation.nla_tracks):  # Added during the preview.
        animation.action, animation.use_nla = None, True
    elif animation:
        datablock.animation_data_clear()


def _put_values(datablock: ID, values: str) -> None:
    for path, value in json.loads(values).items():
        if isinstance(value, list):
            value = Matrix(value) if value and isinstance(value[0], list) else tuple(value)
        if found := resolve(datablock, path):
            found.put(value)


def _set_timeline(scene: Scene, preview_range: Iterable[Any], frame: Any) -> None:
    for name, value in zip(_TIMELINE, preview_range, strict=True):
        put(scene, name, value)
    scene.frame_set(frame[0], subframe=frame[1])
