"""Describes what a file or a folder holds, as data for JSON. Every file is read in full, so that damage shows."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.clip import Clip
from ..core.deform import bounds_at_rest
from ..core.instances import with_instance_nodes
from ..core.model import Mesh, Model
from ..core.problem import KitbakeError, Problem
from .fbx.stamp import read_stamp
from .gltf.container import GltfFile, blamed_on, is_gltf
from .gltf.read import decode_model
from .gltf.write import Json
from .index import is_index, read_index
from .mocap.readers import is_motion_file, read_motion
from .records import to_json


def summary_of(path: Path, problems: list[Problem]) -> Json:
    """Describe a folder, an index, a motion file or a glTF file. The key "kind" says which it is.

    Raise KitbakeError where `path` itself cannot be read. Faults in the files that it holds go to `problems`.
    """
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on long names)
        return _folder(path, problems)
    if path.name.lower().endswith(".json"):
        return _actor(path, problems)
    if is_motion_file(path):
        return _motion(path, problems)
    if path.suffix.lower().startswith(".blend"):
        raise KitbakeError("bad-gltf", str(path), "This is Blender's file, not an export.", "Use `kitbake list` on it.")
    return _gltf(path, problems)


def _folder(path: Path, problems: list[Problem]) -> Json:
    found = list(_files_in(path))
    if not found:
        cause = "It holds no exported actor, and no glTF or HTR file."
        raise KitbakeError("no-index", str(path), cause, "Name a folder that `kitbake export` wrote.")
    if len(found) == 1 and found[0].parent == path and is_index(found[0]):
        return _actor(found[0], problems)
    contents = []
    for file in found:
        try:
            contents.append(summary_of(file, problems))
        except KitbakeError as error:
            problems.append(error.problem)
    return {"kind": "folder", "path": str(path), "contents": contents}


def _files_in(top: Path) -> Iterator[Path]:
    """Yield the files to describe, at any depth. An index stands for all files of its folder."""
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        indexes = [file for file in files if is_index(file)]
        yield from indexes or (file for file in files if is_gltf(file) or is_motion_file(file))


def _actor(path: Path, problems: list[Problem]) -> Json:
    index = read_index(path)
    files: dict[str, Json] = {}
    for name in dict.fromkeys(index.files()):
        file = path.parent / name
        try:
            files[name] = _image(file) if name in (index.textures or ()) else _gltf(file, problems)
        except KitbakeError as error:
            problems.append(error.problem)
            continue
        if index.tree and files[name].get("kitbake", {}).get("tree", index.tree) not in (index.tree, None, ""):
            cause = "It is from another export than the actor's index."
            problems.append(Problem("other-tree", str(file), cause, "Export the actor again.", "error"))
    for name in index.fbx_files():
        if read_stamp(file := path.parent / name):
            files[name] = {"kind": "fbx", "path": str(file), "bytes": file.stat().st_size}
        else:
            cause = "It is gone, or has changed since the export."
            problems.append(Problem("fbx-outdated", str(file), cause, "Export the actor again.", "error"))
    described = {key: value for key, value in to_json(index).items() if key != "build"}
    size = path.stat().st_size + sum(file["bytes"] for file in files.values())
    return {"kind": "actor", "path": str(path), "bytes": size, **described, "files": files}


def _image(path: Path) -> Json:
    try:
        return {"kind": "image", "path": str(path), "bytes": path.stat().st_size}
    except OSError as error:
        raise KitbakeError("no-file", str(path), f"It cannot be read: {error.strerror}.", "Check the path.") from None


def _motion(path: Path, problems: list[Problem]) -> Json:
    motion, warnings = read_motion(path)
    problems += warnings
    names = motion.skeleton.names
    capture = motion.capture
    parents = [names[parent] if parent >= 0 else None for parent in motion.skeleton.parents]
    return {
        "kind": "htr",
        "path": str(path),
        "bytes": path.stat().st_size,
        "frames": [capture.first_frame, capture.first_frame + motion.frame_count - 1],
        "fps": capture.fps,
        "duration": (motion.frame_count - 1) / capture.fps,
        "segments": dict(zip(names, parents, strict=True)),
    }


def _gltf(path: Path, problems: list[Problem]) -> Json:
    file = GltfFile(path)
    model = with_instance_nodes(decode_model(file))
    joints = dict.fromkeys(joint for skin in model.skins for joint in skin.joints.tolist())
    for uri in dict.fromkeys(texture.uri for texture in model.textures if texture.uri):
        if not os.path.isfile(path.parent / uri):  # noqa: PTH113
            problems.append(Problem("missing-image", str(path), f"Its image '{uri}' is missing.", "Put it beside it."))
    with blamed_on(path):
        return {
            "kind": "gltf",
            "path": str(path),
            "bytes": path.stat().st_size + sum(map(len, file.fetched.values())),
            "generator": str(file.document["asset"].get("generator", "")),
            "kitbake": model.extras,
            "nodes": list(model.skeleton.names),
            "joints": [model.skeleton.names[joint] for joint in joints],
            "bounds": _bounds(model),
            "meshes": [_mesh(mesh, model) for mesh in model.meshes],
            "materials": [material["name"] for material in model.materials],
            "textures": [{"name": texture.name, "type": texture.mime_type} for texture in model.textures],
            "animations": [_animation(clip) for clip in model.clips],
            "extensions": [str(name) for name in file.document.get("extensionsUsed", ())],
        }


def _bounds(model: Model) -> list[list[float]] | None:
    box = bounds_at_rest(model)
    return None if box is None else (np.round(box, 6) + 0.0).tolist()  # No minus zero.


def _mesh(mesh: Mesh, model: Model) -> Json:
    materials = (model.materials[p.material]["name"] for p in mesh.primitives if p.material is not None)
    return {
        "name": mesh.name,
        "node": model.skeleton.names[mesh.node],
        "vertices": sum(len(primitive.positions) for primitive in mesh.primitives),
        "triangles": sum(len(primitive.triangles) for primitive in mesh.primitives),
        "skinned": mesh.skin is not None,
        "morph_targets": len(mesh.weights),
        "shape_keys": list(mesh.target_names),
        "materials": list(dict.fromkeys(materials)),
    }


def _animation(clip: Clip) -> Json:
    keys = sum(len(track.times) for track in clip.tracks)
    return {"name": clip.name, "duration": round(clip.duration, 6), "tracks": len(clip.tracks), "keys": keys}
