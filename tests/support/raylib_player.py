"""Plays exported files in raylib, as docs/engines.md says to. It needs a display, and runs as a process of its own.

It reads a JSON list of [folder, earlier clip, clip, seconds, items], and prints for each the vertices by part.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyray as rl

FRAMES_A_SECOND = 60  # raylib samples every clip at this rate.


def posed(file, clips, frame):
    """The model in a file after it has played each of the clips' files."""
    model = rl.load_model(str(file))
    for clip in clips:
        animation = rl.load_model_animations(str(clip), rl.ffi.new("int *"))[0]
        assert rl.is_model_animation_valid(model, animation), f"{clip} does not fit {file}"
        rl.update_model_animation(model, animation, min(frame, animation.keyframeCount - 1))
    return model


def vertices_of(model, is_posed):
    clouds = []
    for mesh in (model.meshes[number] for number in range(model.meshCount)):
        source = mesh.animVertices if is_posed and mesh.boneWeights else mesh.vertices
        points = np.frombuffer(rl.ffi.buffer(source, 12 * mesh.vertexCount), np.float32).reshape(-1, 3)
        corners = np.frombuffer(rl.ffi.buffer(mesh.indices, 6 * mesh.triangleCount), np.uint16)
        if np.ptp(points, axis=0).any():  # What is hidden has shrunk to a point.
            clouds.append(points[np.unique(corners)])
    return np.concatenate(clouds)


def on_slot(points, body, node):
    bones = body.skeleton.bones
    names = [rl.ffi.string(bones[number].name).decode() for number in range(body.skeleton.boneCount)]
    place = body.currentPose[names.index(node)]
    axes = (rl.vector3_rotate_by_quaternion(axis, place.rotation) for axis in np.eye(3).tolist())
    return (points * xyz(place.scale)) @ np.array([xyz(axis) for axis in axes]) + xyz(place.translation)


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def play(folder, earlier, clip, seconds, items):
    (path,) = Path(folder).glob("*.kit.json")
    index, frame = json.loads(path.read_bytes()), seconds * FRAMES_A_SECOND
    clips = [Path(folder, index["clips"][name]["file"]) for name in (earlier, clip)]
    body = posed(Path(folder, index["model"]), clips, frame)
    parts = {"": vertices_of(body, True)}
    for name in items:
        item = index["items"][name]
        if item["kind"] == "rigid":
            own = [Path(folder, item["tracks"][clip])] if clip in item.get("tracks", ()) else []
            points = vertices_of(posed(Path(folder, item["file"]), own, frame), bool(own))
            parts[name] = on_slot(points, body, index["slots"][item["slot"]]["node"])
        else:
            parts[name] = vertices_of(posed(Path(folder, item["file"]), clips, frame), True)
    return {name: points.tolist() for name, points in parts.items()}


if __name__ == "__main__":
    rl.set_trace_log_level(rl.LOG_ERROR)
    rl.init_window(64, 64, "")
    print(json.dumps([play(*request) for request in json.load(sys.stdin)]))
