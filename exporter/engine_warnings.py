"""Tells what the engine will not show of an export, and hints at options that suit it."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.model import Model
from ..core.names import CORRECTIVE
from ..core.problem import KitbakeError, Problem, some
from ..formats.gltf.read import read_model
from ..formats.index import Index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.diagnostics.key_warnings import animated_materials
from .cache.build_record import BuildRecord
from .engines import PLAIN, engine_named
from .settings import Settings
from .skeleton.logical_nodes import NodeKey
from .traits import TraitKind

_MOST_JOINTS = 256  # raylib holds a vertex's joints as bytes.


def godot_project_hints(directory: Path, settings: Settings) -> Iterator[str]:
    """Yield a hint if the folder lies in a Godot project, and the settings are for another engine."""
    folders = (directory.resolve(), *directory.resolve().parents)
    if settings.engine != "godot" and any(os.path.isfile(folder / "project.godot") for folder in folders):  # noqa: PTH113 (it may be locked)
        yield "The folder is in a Godot project. Export with --engine godot to get scenes that play there as they are."


def option_hints(keyed: KeyedChannels, given: Settings, used: Settings) -> Iterator[str]:
    """Yield what the options leave out of an asset. With --add, those that are `used` may not be the `given` ones."""
    engine = engine_named(used.engine)
    yield from (text for (name, value), text in engine.cautions.items() if getattr(used, name) == value)
    if used.material_tracks == "off" and (materials := animated_materials(keyed)):
        names = some([f"'{name}'" for name in materials], 3)
        yield f"Material tracks are off, so these animated materials stay still: {names}. Change them in the game."
    defaults = {**engine_named(given.engine).defaults, "engine": PLAIN, "compress": False}
    for name in ("engine", "rotations", "material_tracks", "compress"):
        if (value := getattr(given, name)) not in (defaults[name], getattr(used, name)):
            option = f"--{name.replace('_', '-')} {value}".removesuffix(" True")
            yield f"What is added follows its actor, so {option} has no effect. Export the actor's own file with it."


def unplayable_problems(folder: Path, index: Index, record: BuildRecord) -> Iterator[Problem]:
    """Warn of what an exported actor holds that its engine loads and does not play."""
    engine = engine_named(index.engine)
    if not engine.plays_only_joints:
        return
    try:
        found = [*_mesh_frames(index), *_morph_targets(folder, index), *_joints(folder, index, record)]
    except KitbakeError:
        return  # A damaged file has a warning of its own.
    for cause, remedy in found:
        yield Problem("engine-cannot-play", index.name, f"{engine.label} {cause}.", remedy)


def _mesh_frames(index: Index) -> Iterator[tuple[str, str]]:
    clips = [f"the clip '{name}'" for name, clip in index.clips.items() if clip.mode == "frames"]
    items = [f"the item '{name}'" for name, item in index.items.items() if item.kind == "baked"]
    if clips or items:
        remedy = "Set its mode to Bones in the panel, and move it with bones alone."
        yield f"plays no mesh frames, which these are: {some([*clips, *items], 3)}", remedy


def _morph_targets(folder: Path, index: Index) -> Iterator[tuple[str, str]]:
    files = [index.model, *(clip.file for clip in index.clips.values() if clip.mode == "bones")]
    files += (name for item in index.items.values() for name in (item.file, *(item.tracks or {}).values()))
    targets = sorted({pair for name in files for pair in _targets_in_use(read_model(folder / name))})
    if keys := [f"'{target}' of '{mesh}'" for mesh, target in targets if not CORRECTIVE.fullmatch(target)]:
        yield f"plays no shape keys, so these stay at 0: {some(keys, 3)}", "Apply them, or move the mesh with bones."
    if meshes := sorted({f"'{mesh}'" for mesh, target in targets if CORRECTIVE.fullmatch(target)}):
        cause = f"plays no correctives, so these meshes may miss the tolerance there: {some(meshes, 3)}"
        yield cause, "Export with --correctives 0 to learn how far they miss, and what to change in Blender."


def _targets_in_use(file: Model) -> Iterator[tuple[str, str]]:
    """Yield the node and the name of each morph target that has a weight at rest, or on some key."""
    tracks = {track.target: track for clip in file.clips for track in clip.tracks if track.path == "weights"}
    for mesh in file.meshes:
        node = file.skeleton.names[mesh.node]
        weights = tracks[node].values if node in tracks else np.array([mesh.weights])
        yield from ((node, name) for name, used in zip(mesh.target_names, weights.any(axis=0), strict=False) if used)


def _joints(folder: Path, index: Index, record: BuildRecord) -> Iterator[tuple[str, str]]:
    if not index.clips:
        return
    nodes = len(read_model(folder / index.model).skeleton.names)
    if nodes > _MOST_JOINTS:
        cause = f"holds {_MOST_JOINTS} joints, and its bones, meshes and slots take {nodes}"
        yield cause, "Use fewer bones, or join meshes."
    skewed = sorted(trait.subject for trait in record.traits() if trait.kind == TraitKind.SKEWED)
    if skewed:
        names = some([f"'{NodeKey.parse(key).subject}'" for key in skewed], 3)
        remedy = "Scale their parents evenly, or set their Inherit Scale to None."
        yield f"plays no shear, which an uneven scale above them gives to: {names}", remedy
    for name, item in index.items.items():
        skins = read_model(folder / item.file).skins if item.kind == "skinned" else ()
        if skins and len(skins[0].joints) > nodes:
            cause = f"plays a clip only on a skin of as many joints, and the item '{name}' has further ones"
            yield cause, "Weight it to the actor's bones alone, and take its visibility keys away."
