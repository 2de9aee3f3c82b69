"""Where Blender itself shows things, and how far an export is from that. Shares no code with the exporter."""

import math
import re
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np

from .distance import distance_mm
from .scenes import assign_action, curves_of
from .three import play, read_index

TO_GLTF = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)

_POSED = re.compile(r'(pose\.bones\[".*"\])\.(location|rotation_\w+|scale)|(key_blocks\[".*"\])\.(value)')


@contextmanager
def playing(actions):
    """Play `actions` alone, and put everything back afterwards.

    `actions` maps a datablock, or an object's name, to an action, its name, None, or a pair (action, slot's name).
    Bone channels and shape keys that any action keys start from rest.
    """
    scene = bpy.context.scene
    with ExitStack() as undo:
        undo.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        for owner, chosen in actions.items():
            action, action_slot = chosen if isinstance(chosen, tuple) else (chosen, None)
            action = bpy.data.actions[action] if isinstance(action, str) else action
            _play(undo, _object(owner), action, action_slot)
        yield


def evaluated(objects):
    """The vertices that these objects show now, instances included: (N, 3), world space, glTF's axes."""
    wanted = {shown for shown in map(_object, objects) if not _keyed_away(shown)}
    clouds = [np.empty((0, 3))]
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        owner = instance.parent if instance.is_instance else instance.object
        # The surface of a curve or text comes as a mesh instance of its own.
        if owner.original in wanted and instance.object.type == "MESH":
            mesh, matrix = instance.object.data, np.array(instance.matrix_world)
            points, used = np.empty(3 * len(mesh.vertices), np.float32), np.empty(len(mesh.loops), np.int32)
            mesh.vertices.foreach_get("co", points)
            mesh.loops.foreach_get("vertex_index", used)
            clouds.append((points.reshape(-1, 3)[np.unique(used)] @ matrix[:3, :3].T + matrix[:3, 3]) @ TO_GLTF.T)
    return np.concatenate(clouds)


def step(frames):
    """Go to each of `frames` in turn. A simulation starts afresh at the first, and runs through those between."""
    scene, frames = bpy.context.scene, list(frames)
    modifiers = [modifier for owner in scene.objects for modifier in owner.modifiers]
    caches = [m.point_cache for m in modifiers if m.type in ("CLOTH", "SOFT_BODY") and not m.point_cache.is_baked]
    with ExitStack() as undo:
        for cache in caches:
            _change(undo, cache, "frame_end", math.ceil(frames[-1]) + 1)
            _change(undo, cache, "frame_start", math.floor(frames[0]))
        reached = math.floor(frames[0])
        for frame in frames:
            for between in range(reached, math.floor(frame)) if caches else ():
                scene.frame_set(between)
            reached = math.floor(frame) + 1
            scene.frame_set(math.floor(frame), subframe=frame % 1)
            yield frame


def sample(objects, frames, actions=None):
    """`evaluated(objects)` on each frame, with `actions` playing; without them, of the scene as it stands."""
    with playing(actions or {}), ExitStack() as undo:
        for shown in map(_object, objects):
            if shown.hide_viewport and not _is_keyed(shown, "hide_viewport"):
                _change(undo, shown, "hide_viewport", False)
        return [evaluated(objects) for _ in step(frames)]


def errors_mm(folder, clip, objects, frames=None, *, actions=None, item=None, start=None):
    """For each frame, the distance between `objects` in Blender and the clip (or its `item`) in three.js.

    `start` is the frame at time 0. It and `frames` default to the clip's range in the index.
    """
    index, render = read_index(folder), bpy.context.scene.render
    first, last = index["clips"][clip]["frames"]
    start = first if start is None else start
    frames = list(np.arange(first, last + 1e-6) if frames is None else frames)
    played = play(folder, clip, [(frame - start) * render.fps_base / render.fps for frame in frames], item)
    expected = sample(objects, frames, actions)
    assert any(map(len, expected)), f"Blender shows nothing of {objects} to compare with"
    return [distance_mm(a.vertices + index["origin"], b) for a, b in zip(played, expected, strict=True)]


def worst_mm(folder, clip, objects, frames=None, **options):
    """The largest of `errors_mm`: `worst_mm(out / "rig", "bend", [body], actions={rig: "bend"}) <= 1`."""
    return max(errors_mm(folder, clip, objects, frames, **options))


def _object(given):
    return bpy.data.objects[given] if isinstance(given, str) else given


def _change(undo, holder, name, value):
    saved = getattr(holder, name)
    undo.callback(
        setattr, holder, name, tuple(saved) if hasattr(saved, "__len__") and not isinstance(saved, str) else saved
    )
    setattr(holder, name, value)


def _play(undo, owner, action, action_slot):
    if not owner.animation_data:
        owner.animation_data_create()
        undo.callback(owner.animation_data_clear)
    animation = owner.animation_data
    for curve in (curve for other in bpy.data.actions for curve in curves_of(other)):
        if channel := _channel(owner, curve):
            _rest(undo, *channel, curve)
    if getattr(animation, "action_slot", None):
        undo.callback(setattr, animation, "action_slot", animation.action_slot)
    undo.callback(setattr, animation, "action", animation.action)
    assign_action(owner, action, action_slot)
    for name, value in (("use_nla", False), ("action_influence", 1), ("action_blend_type", "REPLACE")):
        _change(undo, animation, name, value)
    if isinstance(getattr(owner, "data", None), bpy.types.Armature):
        _change(undo, owner.data, "pose_position", "POSE")


def _channel(owner, curve):
    """The struct and the property that a curve would animate on `owner`, if it has them."""
    path, _, name = curve.data_path.rpartition(".")
    try:
        holder = owner.path_resolve(path) if path else owner
    except ValueError:
        return None
    return (holder, name) if name in holder.bl_rna.properties else None


def _rest(undo, holder, name, curve):
    value, described = getattr(holder, name), holder.bl_rna.properties[name]
    if _POSED.fullmatch(curve.data_path):
        if described.is_array:
            value = list(value)
            value[curve.array_index] = described.default_array[curve.array_index]
        else:
            value = 0.0
    # Other values stay, but come back once the action has written over them.
    _change(undo, holder, name, value)


def _is_keyed(owner, path):
    action = owner.animation_data and owner.animation_data.action
    return bool(action) and any(curve.data_path == path for curve in curves_of(action))


def _keyed_away(shown):
    return shown.hide_render and _is_keyed(shown, "hide_render")
