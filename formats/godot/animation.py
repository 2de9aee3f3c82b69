"""Turns a clip's tracks into Godot's, key for key. Godot's own importer would sample them anew."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.model import Mesh, Model
from ..index import ClipEntry
from .imported import blend_shapes
from .text import Raw, floats, made, string_name

_TYPES = {"translation": "position_3d", "rotation": "rotation_3d", "scale": "scale_3d", "weights": "blend_shape"}
_STILL = 2e-7  # The rounding of a key, against its rest value.
_LEAST_LENGTH = 0.001


@dataclass(frozen=True, eq=False)
class Targets:
    """This says where the nodes of one model are in our scene, as paths for tracks."""

    model: Model
    bones: Mapping[int, str]  # By node. Tracks of other nodes are left out.
    meshes: Mapping[Mesh, str]


@dataclass(frozen=True, eq=False)
class Channel:
    """A channel is one of Godot's tracks: a bone's position, rotation or scale, or one blend shape."""

    path: str
    track: Track  # A blend shape's has one column.
    rest: Floats

    def at_rest(self) -> "Channel":
        """Return the channel with its rest value as the only key."""
        return replace(self, track=replace(self.track, times=np.zeros(1), values=self.rest[None]))


def channels(clip: Clip, targets: Targets) -> Iterator[Channel]:
    """Yield the channels that the clip takes away from rest. A deterministic mixer puts all others at rest."""
    tracks = {(track.target, track.path): track for track in clip.tracks}
    skeleton = targets.model.skeleton
    for node, path in targets.bones.items():
        name, rests = skeleton.names[node], [getattr(skeleton.rest, kind)[node] for kind in TRANSFORM_PATHS]
        # All three or none, since Godot may split the rest pose of a mirrored bone in another way.
        of_bone = [
            Channel(path, tracks.get((name, kind)) or Track(name, kind, np.zeros(1), rest[None]), rest)
            for kind, rest in zip(TRANSFORM_PATHS, rests, strict=True)
        ]
        if any(map(_moves, of_bone)):
            yield from of_bone
    for mesh, path in targets.meshes.items():
        track, shapes = tracks.get((skeleton.names[mesh.node], "weights")), blend_shapes(mesh)
        if track and track.values.shape[1] == len(shapes):
            rest = np.array(mesh.weights or np.zeros(len(shapes)))
            of_mesh = (Channel(f"{path}:{shape}", _column(track, n), rest[n : n + 1]) for n, shape in enumerate(shapes))
            yield from filter(_moves, of_mesh)


def _moves(channel: Channel) -> bool:
    return bool(np.abs(channel.track.values - channel.rest).max() > _STILL)


def _column(track: Track, number: int) -> Track:
    """Return one target's weights, without the keys that equal both neighbours. Mesh frames have few others."""
    values = track.values[:, number]
    changes = np.diff(values, prepend=np.nan, append=values[-1]) != 0
    needed = changes[:-1] | changes[1:]
    return replace(track, times=track.times[needed], values=values[needed, None])


def keyed(channel: Channel) -> dict[str, Any]:
    """Return the properties of a channel's track."""
    track = channel.track
    values = quaternion.normalize(track.values.astype(float)) if track.path == "rotation" else track.values
    rows = np.column_stack([track.times, np.ones(len(values)), values])  # A transition of 1 is no easing.
    return _track(_TYPES[track.path], channel.path, floats("PackedFloat32Array", rows), track.interpolation == "STEP")


def event_track(clip: str, entry: ClipEntry) -> dict[str, Any]:
    """Return the properties of the track that hands a clip's events to the script. A time can have one key only."""
    names: dict[float, list[str]] = {}
    for event in sorted(entry.events, key=lambda event: event.time):
        names.setdefault(event.time, []).append(event.name)
    calls = [{"method": string_name("_on_events"), "args": [together, clip]} for together in names.values()]
    return _track("method", ".", _keys(list(names), calls))


def clock_track(animation: str, seconds: float, weight: float = 1.0) -> dict[str, Any]:
    """Return the properties of the track from which the script learns a clip's weight and time in any blend.

    Its value is (1, time), so a mixer gives (weight, weight * time).
    """
    times = [0.0, seconds] if seconds else [0.0]
    values = [made("Vector2", weight, time) for time in times]
    return _track("value", f".:_clocks:{animation}", _keys(times, values) | {"update": 0})


def _keys(times: Sequence[float], values: Sequence[Any]) -> dict[str, Any]:
    return {
        "times": made("PackedFloat32Array", *times),
        "transitions": made("PackedFloat32Array", *[1] * len(times)),
        "values": values,
    }


def _track(kind: str, path: str, keys: Raw | Mapping[str, Any], is_step: bool = False) -> dict[str, Any]:
    # Without `loop_wrap` a track's last key holds, as in glTF.
    return {"type": kind, "path": made("NodePath", path), "interp": int(not is_step), "loop_wrap": False, "keys": keys}


def animation(name: str, seconds: float, tracks: Iterable[Mapping[str, Any]], *, loops: bool = False) -> dict[str, Any]:
    """Return the properties of an Animation."""
    properties = {"resource_name": name, "length": max(seconds, _LEAST_LENGTH), "loop_mode": int(loops)}
    for number, track in enumerate(tracks):
        properties |= {f"tracks/{number}/{key}": value for key, value in track.items()}
    return properties
