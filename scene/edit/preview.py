"""A preview puts a take on the artist's own timeline, and later puts things back.

What to put back is a custom property of the scene, not an UndoLog: undo then moves it in step with the scene.
"""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.types import ID, Object, Scene
from mathutils import Matrix

from ...core.problem import KitbakeError
from ..animation.keyed_channels import KeyedChannels, live_paths, resolve
from ..assets import Asset, Take
from ..blender import versions
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from ..blender.undo_log import UndoLog, put
from ..choices import owner_of, part_of
from ..staging.stage import apply_take
from ..storage.records import local_scenes

KEY = "kitbake_preview"
# Blender keeps the start at or before the end, so the end comes before it and again after.
_TIMELINE = ("use_preview_range", "frame_preview_end", "frame_preview_start", "frame_preview_end")
_MIXING = ("use_nla", "action_influence", "action_blend_type", "action_extrapolation", "last_slot_identifier")

_Snapshot = dict[str, Any]  # What can be put back, as a custom property holds it.


def previewed() -> tuple[str, str] | None:
    """Return the names of the asset and the clip that are being previewed, or None."""
    scene = _scene()
    return (scene[KEY]["asset"], scene[KEY]["clip"]) if scene else None


def show(asset: Asset, take: Take, scene: Scene) -> None:
    """Set the take up in the scene in place of any other preview, and go to its first frame.

    `asset` must have been found with no preview in the way. Raises KitbakeError if only an export can play the take.
    """
    for binding in take.bindings:
        if binding.action and not versions.can_play(binding.datablock, binding.action, binding.action_slot):
            cause = f"Blender keeps the action '{name_of(binding.action)}' for another type of data than it keys."
            raise KitbakeError("unfit-binding", take.name, cause, "Export the clip, and look at it with kitbake play.")
    put_back()
    before = _capture(scene, _affected_paths(asset))
    scene[KEY] = {"asset": asset.name, "clip": take.name, **before}
    apply_take(asset, take, UndoLog())
    first, last = math.floor(take.start), math.ceil(take.end)
    _set_timeline(scene, (True, last, first, last), (first, 0.0))


def rename_asset(old: str, new: str) -> None:
    """Keep a preview of this asset known as its own after it has got another name."""
    if (scene := _scene()) and scene[KEY]["asset"] == old:
        scene[KEY]["asset"] = new


def put_back() -> None:
    """End the preview, if there is one, and restore the actions, the pose and the timeline."""
    while scene := _scene():
        snapshot = scene[KEY].to_dict()
        versions.remove_custom_property(scene, KEY)
        _restore(scene, snapshot)


@contextmanager
def suspended() -> Iterator[None]:
    """Take the preview away for a while, so that finding, exporting and saving see the scene as it is without it."""
    scene = _scene()
    if scene is None:
        yield
        return
    before = scene[KEY].to_dict()
    shown = _capture(scene, {datablock: json.loads(entry["values"]) for datablock, entry in _datablocks(before)})
    put_back()
    try:
        yield
    finally:
        scene[KEY] = before
        _restore(scene, shown)


def _scene() -> Scene | None:
    """Return the scene that holds a preview."""
    return next((scene for scene in local_scenes() if KEY in scene), None)


def _affected_paths(asset: Asset) -> dict[ID, list[str]]:
    """Return the paths of the properties that setting a take up or playing it may change, by datablock."""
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
    """Yield the paths that Blender writes to when it next evaluates a constraint whose inverse is yet to be set."""
    for owner in (ob, *(ob.pose.bones if ob.pose else ())):
        for constraint in owner.constraints:
            if getattr(constraint, "set_inverse_pending", False):
                yield from (constraint.path_from_id(name) for name in ("inverse_matrix", "set_inverse_pending"))


def _capture(scene: Scene, paths: dict[ID, Any]) -> _Snapshot:
    return {
        "timeline": json.dumps([getattr(scene, name) for name in _TIMELINE]),
        "frame": json.dumps([scene.frame_current, scene.frame_subframe]),
        "datablocks": [_capture_datablock(datablock, its_paths) for datablock, its_paths in paths.items()],
    }


def _capture_datablock(datablock: ID, paths: Iterable[str]) -> _Snapshot:
    owner, part = owner_of(datablock)
    snapshot: _Snapshot = {"owner": owner, "part": part, "values": _values(datablock, paths)}
    if animation := animation_of(datablock):
        snapshot["tweaking"] = animation.use_tweak_mode
        tracks = (f'nla_tracks["{bpy.utils.escape_identifier(name_of(track))}"]' for track in animation.nla_tracks)
        switches = [*_MIXING, *(f"{track}.{name}" for track in tracks for name in ("mute", "is_solo"))]
        with UndoLog() as undo_log:
            undo_log.set(animation, "use_tweak_mode", False)  # It hides the real action.
            snapshot["action"] = animation.action
            snapshot["action_slot"] = versions.assigned_slot(animation) or ""
            snapshot["switches"] = _values(datablock, (f"animation_data.{path}" for path in switches))
    return snapshot


def _values(datablock: ID, paths: Iterable[str]) -> str:
    """Return, as JSON, the present value at each of the paths that resolves."""
    found = {path: resolve(datablock, path) for path in paths}
    return json.dumps({path: value.get() for path, value in found.items() if value}, default=list)


def _datablocks(snapshot: _Snapshot) -> list[tuple[ID, _Snapshot]]:
    """Return the snapshot's datablocks that still exist, each with its entry."""
    pairs = ((part_of(entry.get("owner"), entry["part"]), entry) for entry in snapshot["datablocks"])
    return [(datablock, entry) for datablock, entry in pairs if datablock is not None]


def _restore(scene: Scene, snapshot: _Snapshot) -> None:
    datablocks = _datablocks(snapshot)
    for datablock, entry in datablocks:
        _restore_animation(datablock, entry)
    # This plays the actions once, which has to happen before hand-posed values are put back.
    _set_timeline(scene, json.loads(snapshot["timeline"]), json.loads(snapshot["frame"]))
    for datablock, entry in datablocks:
        _put_values(datablock, entry["values"])
    bpy.context.view_layer.update()


def _restore_animation(datablock: ID, entry: _Snapshot) -> None:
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
        animation.action = None
        animation.use_nla = True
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
