"""Merges a model, its clips and its items into one file. See docs/merge.md."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.clip import Clip, Track, frame_rate_of
from ...core.problem import KitbakeError, Problem
from ...core.retargeting.retarget import retargeted_clip
from ..file_io import write_files
from ..gltf import meshopt
from ..gltf.container import blamed_on
from ..gltf.read import channel_target
from ..gltf.rest_clip import rest_clip_of
from ..gltf.write import Chunk, Json, Target
from ..index import REST_CLIP, Index
from ..mocap.motion_file import frame_rate
from .bind_tracks import TrackBinder
from .clip_sources import ClipSources
from .compress_merged import compress_merged
from .concatenate import joined, starts_of
from .inputs import PathLike, find_inputs
from .merged_item import MergedItem
from .merged_scene import MergedAnimation, MergedScene, held
from .source_file import MergeSource

TIMELINE = "timeline"
_SWITCHED = "It is a merged file in which clips switch meshes on and off"
_BY_NAME = "Compare the nodes' names, or pass --retarget for another skeleton."
_IN_ONE_GO = "Merge the exported files in one go."


@dataclass(frozen=True)
class MergedClip:
    """This says where a clip lies in the merged file."""

    name: str
    file: str  # Where it came from.
    start: float  # Seconds into its animation: 0, except on a timeline.
    end: float


@dataclass(frozen=True)
class Merged:
    """This says what `merge` put into the file, and what it left out."""

    clips: tuple[MergedClip, ...]  # With those that the model had, but for that of its rest pose.
    items: tuple[str, ...]
    problems: tuple[Problem, ...]  # Warnings.
    files: tuple[Path, ...]  # What was written.


def merge(
    model: PathLike,
    clips: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    equip: str | Iterable[str] = (),
    timeline: bool = False,
    retarget: bool = False,
    compress: bool = False,
) -> Merged:
    """Write `model` with the animations of `clips`, and the items named in `equip`, to the .glb file `output`.

    `model` is a file, or an actor's folder, which brings its clips. Each of `clips` is a file, a folder, or several
    separated by semicolons. With `timeline` the clips lie end to end in one animation, and their ranges are also
    written to NAME.ranges.json. With `retarget` clips of other skeletons are carried over to the model's. With
    `compress` the file uses EXT_meshopt_compression, which needs the library of Blender 5.2 or later. What does not fit
    is left out and comes back in `problems`. Raises KitbakeError, and writes nothing, where a file cannot be read,
    retargeted or compressed.
    """
    sources = ClipSources(retarget=retarget)
    return merge_with(sources, model, clips, output, equip=equip, timeline=timeline, compress=compress)


def merge_with(
    sources: ClipSources,
    model: PathLike,
    clips: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    equip: str | Iterable[str],
    timeline: bool,
    compress: bool,
) -> Merged:
    """Do as `merge` does, with clip files that `sources` opens and retargets."""
    target = Path(output)
    if target.suffix.lower() != ".glb":
        raise KitbakeError("bad-option", str(target), "The merged file is a .glb.", "Give the output that ending.")
    if compress:
        meshopt.require_library(str(target))
    inputs = find_inputs(model, clips, equip, target, retarget=sources.retarget)
    merger = _Merger(MergeSource(inputs.model), inputs.index, inputs.model.parent.joinpath, sources)
    chunks = merger.run(inputs.clips, inputs.items, timeline)
    if compress:
        chunks = compress_merged(chunks, target, merger.exported, inputs.items)
    merger.problems += sources.problems()
    contents = {target: chunks}
    if timeline and merger.clips:
        contents[target.with_suffix(".ranges.json")] = [json.dumps(merger.ranges(), indent=2).encode() + b"\n"]
    write_files(contents, [*inputs.protected, *merger.files_read])
    return Merged(tuple(merger.clips), inputs.items, tuple(merger.problems), tuple(contents))


def merged_actor(index: Index, path_of: Callable[[str], Path]) -> tuple[list[Chunk], list[Problem]]:
    """Return the model and all clips of an export as the pieces of one .glb file, and warnings of what is left out.

    `path_of` finds each file that the index names. The warnings call the files as the index does.
    """
    merger = _Merger(MergeSource(path_of(index.model), path_of), index, path_of, ClipSources())
    names = {path_of(clip.file): clip.file for clip in index.clips.values()}
    chunks = merger.run(names, (), timeline=False)
    problems = []
    for problem in merger.problems:
        cause = f"{names[Path(problem.file)]}: {problem.cause}"
        for path, name in names.items():
            cause = cause.replace(str(path), name)
        problems.append(replace(problem, subject=index.merged or "", cause=cause, file=""))
    return chunks, problems


class _Merger:
    """A merger does one merge, and keeps its clips, its warnings and the files that it read."""

    def __init__(
        self, model: MergeSource, index: Index | None, path_of: Callable[[str], Path], sources: ClipSources
    ) -> None:
        if model.model.extras.get("switches"):
            raise KitbakeError("merged-already", str(model.path), f"{_SWITCHED}, so it takes no more.", _IN_ONE_GO)
        self.model = model
        self.index = index
        self.path_of = path_of
        self.sources = sources
        self.problems: list[Problem] = []
        self.clips: list[MergedClip] = []
        self.items: list[MergedItem] = []
        self.animations: dict[str, MergedAnimation] = {}
        # The name of the animation that is the rest pose and no clip, if there is one.
        self.rest = REST_CLIP if rest_clip_of(model.model) else None
        with blamed_on(model.path):
            self.scene = MergedScene(model)
        self.files_read = [model.path, *model.file.fetched]
        self.exported = [model.path] if model.model.extras.get("role") else []  # The inputs that Kitbake exported.

    def run(self, clips: Iterable[Path], items: Iterable[str], timeline: bool) -> list[Chunk]:
        """Add the clip files and the named items to the model, and return the .glb file in pieces."""
        # Items come first, so that tracks find their shape keys and materials.
        self.items = [MergedItem(self.scene, self.index, name, self.path_of) for name in items] if self.index else []
        for name in self._covered(None):
            self.scene.remove_mesh(self.model.numbers[name])
        with blamed_on(self.model.path):
            self._keep_own_animations()
        for path in clips:
            source = self.sources.open(path)
            self.files_read += [path, *source.file.fetched]
            self.exported += [path] if source.model.extras.get("role") else []
            with blamed_on(path):
                self._add_clips(source)
        meshes = self.scene.model_meshes()
        for name, animation in self.animations.items():
            covered = self._covered(name)
            self.scene.hide((node for mesh, node in meshes.items() if animation.has_frames or mesh in covered), [name])
        for item in self.items:
            self.problems += item.add_clips(self.animations, self.rest)
            self.files_read += item.files_read
        with blamed_on(self.model.path):
            return self._finish(timeline)

    @cached_property
    def fps(self) -> float:
        """Return the timeline's frame rate. Ask once all clips are in."""
        rates = [clip.fps for clip in self.index.clips.values()] if self.index else []
        clips = (Clip(name, tuple(animation.tracks.values())) for name, animation in self.animations.items())
        return max(rates) if rates else frame_rate_of(clips)

    def ranges(self) -> Json:
        """Return where each clip lies on the timeline, in seconds and in frames."""

        def entry(clip: MergedClip) -> Json:
            frames = [round(time * self.fps, 3) for time in (clip.start, clip.end)]
            return {"start": clip.start, "end": clip.end, "frames": frames}

        return {"fps": self.fps, "clips": {clip.name: entry(clip) for clip in self.clips}}

    def _keep_own_animations(self) -> None:
        for clip, entry in zip(self.model.model.clips, self.scene.document.json.get("animations", ()), strict=True):
            tracks: dict[Target, Track] = {}
            for track in clip.tracks:
                if track.is_material:
                    tracks["materials", self.scene.scope.materials[track.target], track.path] = track
                    continue
                node = self.model.numbers[track.target]
                if track.path != "weights" or "mesh" in self.scene.nodes[node]:
                    tracks["nodes", node, track.path] = track
            file = str(self.model.path)
            self.animations[clip.name] = MergedAnimation(clip.name, file, dict(tracks), entry=entry, original=tracks)

    def _add_clips(self, source: MergeSource) -> None:
        file = str(source.path)
        extras = source.model.extras
        if extras.get("role") in ("item", "item-clip", "item-tracks"):
            cause = "It belongs to an item, and is left out."
            self.problems.append(Problem("item-as-clip", file, cause, "Put items in with --equip.", file=file))
            return
        if extras.get("switches"):
            self.problems.append(
                Problem("merged-already", file, f"{_SWITCHED}, and is left out.", _IN_ONE_GO, file=file)
            )
            return
        rest = rest_clip_of(source.model) if extras else None
        if not any(clip.tracks for clip in source.model.clips if clip is not rest):
            cause = f"It has {'no' if source.joints else 'no skeleton and no'} animation, and is left out."
            self.problems.append(Problem("no-animation", file, cause, "Export it with its action.", file=file))
            return
        aliases = self.index.joints if self.index else {}
        match = self.sources.match(source, self.model, aliases)
        fps = frame_rate(source.model) if match else 0.0
        binder = TrackBinder(self.scene, source, aliases, self.scene.scope, is_retargeted=match is not None)
        for original, entry in zip(source.model.clips, source.file.entries("animations"), strict=True):
            name = entry.get("name") or source.path.stem
            if original is rest:
                continue
            if name in self.animations and name != self.rest:
                cause = f"A clip '{name}' came from {self.animations[name].file} already, so this one is left out."
                self.problems.append(Problem("clip-exists", file, cause, "Rename one of the two.", file=file))
                continue
            self._note_other_tracks(entry, name, file)
            clip = retargeted_clip(original.from_first_key(), match, fps) if match else original
            animation = MergedAnimation(name, file, binder.tracks(clip), has_frames=extras.get("mode") == "frames")
            if animation.has_frames:
                self.scene.add_frames(
                    source, animation, self.scene.scope, own_branch=False, without=self._covered(name)
                )
            if animation.tracks:
                if name == self.rest:
                    self._drop_rest_pose()
                self.animations[name] = _padded(animation, clip.duration)
            else:
                cause = f"The clip '{name}' moves nothing that the model has, and is left out."
                self.problems.append(Problem("no-animation", file, cause, _BY_NAME, file=file))
        self.problems += binder.problems()

    def _drop_rest_pose(self) -> None:
        """Take the animation of the rest pose out, for a clip of its name."""
        self.scene.document.json["animations"].remove(self.animations.pop(REST_CLIP).entry)
        self.rest = None

    def _note_other_tracks(self, entry: Json, clip: str, file: str) -> None:
        """Warn of an animation's channels that move no node, shape key or material."""
        if count := sum(channel_target(channel) is None for channel in entry["channels"]):
            cause = f"Tracks that move no node, shape key or material are left out: {count} of '{clip}'."
            remedy = "Keep them in the model's file, and merge without a timeline."
            self.problems.append(Problem("not-in-model", file, cause, remedy, file=file))

    def _covered(self, clip: str | None) -> list[str]:
        """Return the model's mesh nodes that the items hide in an animation, or with None in all."""
        shown = (i for i in self.items if (i.entry.bound is None if clip is None else i.shows_in(clip, self.rest)))
        return [name for item in shown for name in item.entry.hides or () if name in self.model.numbers]

    def _finish(self, timeline: bool) -> list[Chunk]:
        document = self.scene.document
        durations = {name: animation.duration for name, animation in self.animations.items() if name != self.rest}
        self._put_materials_to_rest()
        self.scene.apply_switches(list(self.animations.values()))
        starts = starts_of(list(durations.values()), self.fps) if timeline else [0.0] * len(durations)
        for (name, duration), start in zip(durations.items(), starts, strict=True):
            self.clips.append(MergedClip(name, self.animations[name].file, start, round(start + duration, 7)))
        if timeline and self.clips:
            document.json["animations"] = [self._timeline(starts, list(durations.values()))]
        else:
            for animation in self.animations.values():
                entry = animation.entry or {"name": animation.name}
                if animation.entry is None:
                    document.add("animations", entry)
                changed = {
                    key: track for key, track in animation.tracks.items() if animation.original.get(key) is not track
                }
                document.set_tracks(entry, changed)
        if self.model.model.extras:
            extras = document.json["asset"]["extras"]["kitbake"]
            extras |= {"role": "merged", "switches": self.scene.has_switches}
            if self.scene.unrendered:
                extras["unrendered"] = self.scene.unrendered
            if REST_CLIP in durations:
                extras["rest"] = False
        return document.encode()

    def _put_materials_to_rest(self) -> None:
        """Give the rest pose a track for each material value that a clip animates. A model's own file has none."""
        if self.rest is None:
            return
        tracks = {target: track for each in self.animations.values() for target, track in each.tracks.items()}
        for target, track in tracks.items():
            if target[0] == "materials":
                value = self.scene.rest_value(target, track.values.shape[-1])
                self.animations[self.rest].tracks.setdefault(target, held(track.path, value))

    def _timeline(self, starts: list[float], durations: list[float]) -> Json:
        """Return one animation of all clips. A target rests during the clips that do not move it."""
        animations = [self.animations[clip.name] for clip in self.clips]
        tracks = {}
        examples = {target: track for animation in animations for target, track in animation.tracks.items()}
        for target, example in examples.items():
            rest = held(example.path, self.scene.rest_value(target, example.values.shape[-1]))
            tracks[target] = joined([animation.tracks.get(target, rest) for animation in animations], starts, durations)
        for animation in animations:
            if animation.entry:
                self._note_other_tracks(animation.entry, animation.name, animation.file)
        entry = {"name": TIMELINE, "extras": self.ranges()}
        self.scene.document.set_tracks(entry, tracks)
        return entry


def _padded(animation: MergedAnimation, duration: float) -> MergedAnimation:
    """Hold the first track until `duration` if need be, and return the animation.

    A clip then keeps its length even where the track that reached its end was left out.
    """
    if animation.duration < duration:
        target, track = next(iter(animation.tracks.items()))
        times = np.append(track.times, np.float32(duration))
        values = np.concatenate([track.values, track.values[-1:]])
        if track.interpolation == "CUBICSPLINE":
            values[-2, 2] = values[-1, 0] = 0  # Flat tangents keep the added span still.
        animation.tracks[target] = replace(track, times=times, values=values)
    return animation
