"""This binds a clip to an actor's nodes, ready to play."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.model import Mesh, Model
from ...core.names import CORRECTIVE
from ...core.skeleton import Skeleton
from ...formats.gltf.materials import material_value
from ...formats.index import ClipEntry
from .correctives import Correctives
from .root_motion import RootPath
from .sampling import Sampler

# A mesh's node and "weights", or a material's name and a pointer below it.
ChannelKey = tuple[str, str]

_AT_REST = 1e-4  # Rotations are rounded to shorts.


@dataclass(frozen=True)
class Event:
    """An event is a marker of a clip that playing has crossed."""

    name: str
    time: float  # Seconds into the clip.
    clip: str
    item: str | None = None  # The worn actor whose clip it is.


@dataclass(frozen=True, eq=False)
class Channel:
    """A channel is a track of shape-key weights or of a material value."""

    track: Track  # 0 for the shape keys that it does not animate.
    saved: Floats | float  # 1 for each shape key that it leaves as the model has it.
    animated: Floats  # 1 for each component that the clip does something with; only those pass a mask.
    free: Floats  # 1 for each of the others.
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


def stays_at_rest(track: Track, skeleton: Skeleton) -> bool:
    """Tell whether a transform track holds its node where `skeleton` has it at rest."""
    rest = getattr(skeleton.rest, track.path)[skeleton.index[track.target]]
    signs = (1, -1) if track.path == "rotation" else (1,)
    return any(np.abs(_key_values(track) - sign * rest).max() < _AT_REST for sign in signs)


def bind_channels(
    clip: Clip, model: Model, file: Model, correctives: Mapping[str, Correctives]
) -> dict[ChannelKey, Channel]:
    """Return the material and shape-key tracks of a clip of `file`, with what each really animates in `model`.

    `correctives` are by their mesh's node, which may be that of an item.
    """
    ours, theirs = ({each.skeleton.names[mesh.node]: mesh for mesh in each.meshes} for each in (model, file))
    # What a clip of Kitbake does not animate, it holds as its own model has it, which may be another character.
    saved_in = (theirs, ours) if file.extras.get("role") == "clip" else (ours, theirs)
    channels = {}
    for track in clip.tracks:
        if track.is_material:
            channels[track.target, track.path] = _material_channel(track, (model, file))
        elif track.path == "weights":
            own = correctives.get(track.target)
            channel = _weights_channel(track, [meshes[track.target] for meshes in saved_in if track.target in meshes])
            channel = _matched(channel, theirs.get(track.target), ours.get(track.target), own)
            channels[track.target, track.path] = replace(channel, correctives=own)
    return channels


def _key_values(track: Track) -> Floats:
    return track.values[:, 1] if track.values.ndim == 3 else track.values


def _material_channel(track: Track, models: tuple[Model, ...]) -> Channel:
    """Bind a material's track. The first of `models` to have the material says what its value is at rest."""
    values = _key_values(track)
    width = values.shape[-1]
    found = (material for model in models for material in model.materials if material.get("name") == track.target)
    saved = next((material_value(material, track.path, width) for material in found), 0.0)
    animated = np.full(width, float(np.abs(values - saved).max() > 1e-6))  # A colour passes a mask as a whole.
    return Channel(track, 0.0, animated, 1 - animated)


def _weights_channel(track: Track, meshes: list[Mesh]) -> Channel:
    """Bind a track of morph weights. The first of `meshes` that fits it says what they are at rest."""
    values = _key_values(track)
    saved = next((np.array(mesh.weights) for mesh in meshes if len(mesh.weights) == values.shape[-1]), 0.0)
    moves = np.ptp(values, axis=0) > 1e-6
    if track.values.ndim == 3:
        moves |= track.values[:, ::2].any(axis=(0, 1))  # Its tangents.
    as_saved = ~moves & (np.abs(values[0] - saved) <= 1e-6)
    # A clip that does not key a shape key may also hold it at 0.
    animated = moves | (~as_saved & (values[0] != 0))
    return Channel(replace(track, values=track.values * animated), 1.0 * as_saved, 1.0 * animated, 1.0 - animated)


def _matched(channel: Channel, theirs: Mesh | None, ours: Mesh | None, correctives: Correctives | None) -> Channel:
    """Return a channel for the morph targets of `theirs` as one for those of `ours`, by name where both have names.

    Targets that it lacks stay as they are saved. Of an item's mesh, only the `correctives` are known here.
    """
    given = theirs.target_names if theirs else ()
    wanted = ours.target_names if ours else given
    if ours is None and correctives:
        wanted = (*(name for name in given if not CORRECTIVE.fullmatch(name)), *correctives.names)
    if given == wanted or not wanted or len(given) != len(channel.animated):
        return channel
    columns = [given.index(name) if name in given else -1 for name in wanted]

    def taken(values: Floats | float, lacking: float) -> Floats:
        return np.where(np.less(columns, 0), lacking, np.take(values, columns, axis=-1))

    track = replace(channel.track, values=taken(channel.track.values, 0))
    return Channel(track, taken(channel.saved, 1), taken(channel.animated, 0), taken(channel.free, 1))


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
