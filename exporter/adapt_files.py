"""The step before the commit gives all of an actor's files the form that its settings and its engine ask for.

That covers the files which this export has not baked: those that stay, and those that were converted.
"""

from dataclasses import replace

from ..core.clip import Track
from ..core.model import Model
from ..formats.compression.prune import moved_targets, needed_tracks
from ..formats.gltf.container import GltfFile
from ..formats.gltf.read import decode_model, read_model
from ..formats.index import Index
from .bake.model_builder import rest_tracks
from .cache.previous_export import PreviousExport
from .engines import engine_named
from .output.write_files import precision_for, write_glb
from .raylib_files import with_nodes_as_joints, with_plain_keys
from .settings import Settings


def adapt_files(previous: PreviousExport, index: Index, settings: Settings) -> None:
    """Stage anew each of the actor's files that has to change. `index` lists the items of other files too."""
    folder, plays_only_joints = previous.folder, engine_named(settings.engine).plays_only_joints
    before = previous.record.stored_settings() if previous.index.model else settings
    loses_tracks = (before.material_tracks, settings.material_tracks) == ("on", "off")
    if not (plays_only_joints or settings.rotations == "float" or loses_tracks or settings.compress or before.compress):
        return
    needs_joints = _needing_joints(index) if plays_only_joints else set()
    shared_nodes = len(read_model(folder.path_of(index.model)).skeleton.names) if needs_joints else 0
    durations = _durations(previous, index)
    bone_clips = [clip.file for clip in index.clips.values() if clip.mode == "bones" and clip.file in durations]
    # Clips of a fixed skeleton also play on other actors, whose clips may move other nodes.
    prunes = settings.compress and settings.skeleton == "used"
    moved = moved_targets(read_model(folder.path_of(name)) for name in bone_clips) if prunes else None
    for name, duration in durations.items():
        opened = GltfFile(folder.path_of(name))
        file = decode_model(opened)
        is_prunable = name in bone_clips and (settings.compress or opened.is_compressed)
        adapted = _with_tracks_as_set(_with_tracks_for(file, moved) if is_prunable else file, settings, duration)
        if name in needs_joints:
            adapted = with_nodes_as_joints(adapted, shared_nodes if "tree" in file.extras else len(file.skeleton.names))
        if adapted is not file or opened.is_compressed != settings.compress:
            write_glb(folder, name, adapted, precision_for(settings))


def _durations(previous: PreviousExport, index: Index) -> dict[str, float]:
    """Return the seconds of the clip that each file is for, or 0. Altered files, and another actor's, are left out."""
    durations = dict.fromkeys((index.model, *(item.file for item in index.items.values())), 0.0)
    for clip, entry in index.clips.items():
        if clip not in previous.misfits or previous.folder.staged_digest(entry.file):
            durations |= dict.fromkeys(index.files_of(clip), entry.duration)
    sound = (name for name in durations if previous.folder.staged_digest(name) or previous.is_intact([name]))
    return {name: durations[name] for name in sound}


def _needing_joints(index: Index) -> set[str]:
    """Return the files whose nodes some clip moves. Mesh frames are past helping."""
    names = {index.model, *(entry.file for entry in index.clips.values() if entry.mode == "bones")}
    for item in index.items.values():
        if item.kind == "skinned":
            names.add(item.file)
        elif item.kind == "rigid" and item.tracks:
            names.update(item.files())
    return names if index.clips else set()


def _with_tracks_for(file: Model, moved: set[tuple[str, str]] | None) -> Model:
    """Return a clip's file with just the tracks that are `moved`, or with None all, or the very same one if it has."""
    (clip,) = file.clips
    own = {(track.target, track.path): track for track in clip.tracks}
    # Rotations stay, or most new clips would change the files of all others. So they tell which nodes have tracks.
    turns = {key for key in own if key[1] == "rotation"}
    at_rest = {(t.target, t.path): t for t in rest_tracks(file.skeleton, ()) if (t.target, "rotation") in turns}
    whole = replace(clip, tracks=tuple((at_rest | own).values()))
    needed = whole.tracks if moved is None else needed_tracks(whole, moved | turns)
    return file if set(needed) == set(clip.tracks) else replace(file, clips=(replace(clip, tracks=needed),))


def _with_tracks_as_set(file: Model, settings: Settings, duration: float) -> Model:
    """Return the file with only such tracks as the settings allow, or the very same one if it has no others."""

    def adapted(track: Track) -> Track:
        if track.quantized and settings.rotations == "float":
            track = replace(track, quantized=False)
        return with_plain_keys(track, duration) if engine_named(settings.engine).plays_only_joints else track

    clips = []
    for clip in file.clips:
        kept = (track for track in clip.tracks if settings.material_tracks == "on" or not track.is_material)
        tracks = tuple(map(adapted, kept))
        clips.append(clip if tracks == clip.tracks else replace(clip, tracks=tracks))
    return file if tuple(clips) == file.clips else replace(file, clips=tuple(clips))
