"""This binds a clip to an actor's nodes, ready to play."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.model import Model
from ...formats.gltf.materials import material_value
from ...formats.index import ClipEntry
from .correctives import Correctives, for_correctives
from .root_motion import RootPath
from .sampling import Sampler

# A mesh's node and "weights", or a material's name and a pointer below it.
ChannelKey = tuple[str, str]


@dataclass(frozen=True)
class Event:
    """An event is a marker of a clip that playing has crossed."""

    name: str
    time: float  # Seconds into the clip.
    clip: str


@dataclass(frozen=True, eq=False)
class Channel:
    """A channel is a track of shape-key weights or of a material value."""

    track: Track
    animated: Floats  # 1 for each component that the clip does something with; only those pass a mask.
    correctives: Correctives | None = None  # Its last components, if the mesh has any.


@dataclass(frozen=True, eq=False)
class BoundClip:
    """A bound clip holds all that is needed to play a clip on one actor's nodes."""

    name: str
    entry: ClipEntry
    sampler: Sampler
    mask: Floats | None  # None is every node.
    channels: Mapping[ChannelKey, Channel]
    events: tuple[Event, ...]
    root_path: RootPath | None

    def time_of(self, frame: float) -> float:
        """Return the seconds into the clip of Blender's frame number."""
        return (frame - self.entry.frames[0]) / self.entry.fps

    def frame_of(self, time: float) -> float:
        """Return Blender's frame number at so many seconds into the clip."""
        return round(self.entry.frames[0] + time * self.entry.fps, 9)


def transform_tracks(clip: Clip, find: Callable[[str], int | None]) -> dict[tuple[int, str], Track]:
    """Return a clip's transform tracks by node and path, without those for whose target `find` gives None."""
    tracks = ((find(track.target), track) for track in clip.tracks if track.path in TRANSFORM_PATHS)
    return {(node, track.path): track for node, track in tracks if node is not None}


def bind_channels(
    clip: Clip, models: tuple[Model, ...], correctives: Mapping[str, Correctives], with_weights: bool
) -> dict[ChannelKey, Channel]:
    """Return a clip's material tracks and, if asked for, its shape-key tracks, with what each really animates.

    The first of `models` to hold a track's target says what its value is when nothing animates it, and the last is the
    clip's own file. `correctives` are the actor's, by their mesh's node.
    """
    channels = {}
    target_names = {models[-1].skeleton.names[mesh.node]: mesh.target_names for mesh in models[-1].meshes}
    for track in clip.tracks:
        if track.is_material or (with_weights and track.path == "weights"):
            own = None if track.is_material else correctives.get(track.target)
            if own:
                track = for_correctives(track, target_names.get(track.target, ()), own.names)
            values = track.values[:, 1] if track.values.ndim == 3 else track.values
            changed = np.abs(values[0] - _saved_value(track, models)) > 1e-6
            if not track.is_material:
                changed &= values[0] != 0  # A clip that does not key a shape key holds it at 0.
            animated = changed | (np.ptp(values, axis=0) > 1e-6)
            if track.is_material:
                animated = np.full(len(animated), animated.any())  # A colour passes a mask as a whole.
            channels[track.target, track.path] = Channel(track, animated.astype(float), own)
    return channels


def _saved_value(track: Track, models: tuple[Model, ...]) -> Floats:
    width = track.values.shape[-1]
    for model in models:
        if track.is_material:
            for material in model.materials:
                if material.get("name") == track.target:
                    return material_value(material, track.path, width)
        else:
            for mesh in model.meshes:
                if model.skeleton.names[mesh.node] == track.target and len(mesh.weights) == width:
                    return np.array(mesh.weights)
    return np.zeros(width)


def root_path(entry: ClipEntry, tracks: Mapping[tuple[int, str], Track], rest_rotation: Floats) -> RootPath | None:
    """Return the way that the root takes through a clip, or None if it goes nowhere."""
    motion = entry.root_motion
    if motion and motion.in_place and entry.duration > 0:
        return RootPath(np.array([0, entry.duration]), np.array([(0, 0, 0), motion.travel]), np.array([0, motion.turn]))
    moves, turns = (tracks.get((0, path)) for path in ("translation", "rotation"))
    keys = [track.times for track in (moves, turns) if track and (track.values != track.values[0]).any()]
    if not keys:
        return None
    # The even times follow cubic tracks, and keep a step within its frame.
    even = np.linspace(0, entry.duration, min(round(entry.duration * entry.fps), 100_000) + 1)
    times = np.unique(np.concatenate([even, *keys]))
    positions = moves.sample(times) if moves else np.zeros((len(times), 3))
    headings = np.zeros(len(times))
    if turns:
        turned = quaternion.multiply(turns.sample(times), quaternion.conjugate(rest_rotation))
        # The heading is the part of the turn that is about Y.
        headings = np.unwrap(2 * np.arctan2(turned[:, 1], turned[:, 3]))
    return RootPath(times, positions, headings)
