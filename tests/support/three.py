"""Khronos's validator and stock three.js, in one Node process that lasts as long as this one. Needs no Blender."""

import functools
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
NODE_MODULES = HERE / "node_modules"
GLTFPACK = ("node", str(NODE_MODULES / "gltfpack" / "cli.js"))


@dataclass(frozen=True)
class Mesh:
    """All primitives of one node, in the file's order and in model space."""

    vertices: np.ndarray
    normals: np.ndarray | None  # With `normals=True`.
    triangles: np.ndarray  # Counter-clockwise from the side that three.js draws as the front.
    materials: tuple[str, ...]
    weights: tuple[float, ...]  # Of the morph targets.

    @property
    def hidden(self):
        """Scaled to 0, by its node or its joints."""
        return bool(np.ptp(self.vertices, axis=0).max() < 1e-7)


@dataclass(frozen=True)
class Frame:
    meshes: dict[str, Mesh]  # By the node's name in the file.
    nodes: dict[str, np.ndarray]  # 4x4, model space, column vectors.
    warnings: tuple[str, ...]  # What three.js printed, such as tracks that it could not bind.

    @property
    def vertices(self):
        """Those of all meshes that show."""
        return np.concatenate([np.empty((0, 3)), *(mesh.vertices for mesh in self.meshes.values() if not mesh.hidden)])


def validator_messages(path):
    """Each has a `code`, a `message`, mostly a `pointer`, and a `severity` from 0, an error, to 3, a hint."""
    report, _, _ = _ask("validate", path=path)
    return report["issues"]["messages"]


def validate(path):
    """Fail on any error in a .glb file, or in the .glb files under a folder."""
    files = sorted(Path(path).rglob("*.glb")) if Path(path).is_dir() else [path]
    assert files, f"{path} holds no .glb file"
    for file in files:
        errors = [message for message in validator_messages(file) if message["severity"] == 0]
        assert not errors, f"{file} is not valid: {errors[:5]}"


def play_file(model, clip=None, times=(0,), *, animation=None, rider=None, tracks=None, normals=False):
    """A `Frame` for each time, of the file `model` playing an animation of the file `clip`, by default its first.

    With `rider`, a (file, node name), the meshes are those of that file as a child of that node, and the nodes
    include its own. The file `tracks` plays in step, on the rider or else on the model.
    """
    rider = rider and {"file": rider[0], "node": rider[1]}
    times = [float(time) for time in times]
    result, blocks, warnings = _ask(
        "play", model=model, clip=clip, animation=animation, times=times, rider=rider, tracks=tracks, normals=normals
    )
    frames = []
    for frame in result["frames"]:
        parts = {}
        for fixed, moving in zip(result["primitives"], frame["primitives"], strict=True):
            parts.setdefault(fixed["node"], []).append(fixed | moving)
        matrices = np.frombuffer(blocks[frame["matrices"]]).reshape(-1, 4, 4).transpose(0, 2, 1)
        meshes = {node: _join(primitives, blocks) for node, primitives in parts.items()}
        frames.append(Frame(meshes, dict(zip(result["nodes"], matrices, strict=True)), tuple(warnings)))
    return frames


def read_index(folder):
    (path,) = Path(folder).glob("*.kit.json")
    return json.loads(path.read_bytes())


def play(folder, clip, times=(0,), item=None, *, normals=False):
    """An exported actor, or one of its items, as docs/format.md says to play it. The clip None is the rest pose."""
    folder, index = Path(folder), read_index(folder)
    entry = index["clips"][clip] if clip is not None else None
    clip_file = entry and folder / entry["file"]
    model = clip_file if entry and entry["mode"] == "frames" else folder / index["model"]
    rider = tracks = None
    if item is not None:
        worn = index["items"][item]
        if entry and clip not in worn.get("bound", [clip]):
            return [Frame({}, {}, ()) for _ in times]
        if clip in worn.get("tracks", {}):
            tracks = folder / worn["tracks"][clip]
        if worn["kind"] == "rigid":
            rider = (folder / worn["file"], index["slots"][worn["slot"]]["node"])
        elif clip in worn.get("clips", {}):
            model = clip_file = folder / worn["clips"][clip]
            tracks = None
        else:
            follows_joints = not entry or (worn["kind"] == "skinned" and (entry["mode"] == "bones" or "source" in worn))
            assert follows_joints, f"{item} has no file for {clip}"
            model = folder / worn["file"]
    return play_file(model, clip_file, times, rider=rider, tracks=tracks, normals=normals)


def _join(primitives, blocks):
    def rows(key):
        return [np.frombuffer(blocks[primitive[key]]).reshape(-1, 3) for primitive in primitives]

    positions, triangles, first = rows("positions"), [], 0
    for primitive, points in zip(primitives, positions, strict=True):
        corners = np.frombuffer(blocks[primitive["triangles"]], np.uint32).reshape(-1, 3).astype(int) + first
        triangles.append(corners[:, ::-1] if primitive["mirrored"] else corners)
        first += len(points)
    has_normals = all(primitive["normals"] is not None for primitive in primitives)
    return Mesh(
        np.concatenate(positions),
        np.concatenate(rows("normals")) if has_normals else None,
        np.concatenate(triangles),
        tuple(primitive["material"] for primitive in primitives),
        tuple(primitives[0]["weights"]),
    )


@functools.cache
def _server():
    node = shutil.which("node")
    if not node or not NODE_MODULES.is_dir():
        raise RuntimeError(f"These tests need Node.js, and `npm ci` run in {HERE}.")
    # It ends when its input closes, so it cannot outlive this process.
    return subprocess.Popen([node, HERE / "server.mjs"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _ask(command, **request):
    server = _server()
    line = json.dumps({"command": command, **request}, default=lambda path: str(Path(path).resolve()))
    server.stdin.write(line.encode() + b"\n")
    server.stdin.flush()
    if not (line := server.stdout.readline()):
        _server.cache_clear()
        raise RuntimeError(f"Node ended with status {server.wait()}.")
    answer = json.loads(line)
    blocks = [server.stdout.read(size) for size in answer["sizes"]]
    assert "error" not in answer, answer["error"]
    return answer["result"], blocks, answer["warnings"]
