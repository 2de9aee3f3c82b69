"""Leaves out the tracks that change nothing."""

from collections.abc import Container, Iterable

from ...core.clip import Clip, Track, is_at_rest
from ...core.model import Model
from ..gltf.read import channel_target
from ..gltf.write import Json


def prune_tracks(document: Json, model: Model) -> None:
    """Take the transforms that all animations leave at rest out of them. `model` is the same file."""
    moved = moved_targets([model])
    for animation, clip in zip(document.get("animations", ()), model.clips, strict=True):
        needed = set(needed_tracks(clip, moved))
        tracks = iter(clip.tracks)
        animation["channels"] = [
            own for own in animation["channels"] if not channel_target(own) or next(tracks) in needed
        ]


def moved_targets(files: Iterable[Model]) -> set[tuple[str, str]]:
    """Return the target and the path of every track but those of transforms at rest."""
    tracks = ((file, track) for file in files for clip in file.clips for track in clip.tracks)
    return {(track.target, track.path) for file, track in tracks if not is_at_rest(track, file.skeleton)}


def needed_tracks(clip: Clip, moved: Container[tuple[str, str]]) -> tuple[Track, ...]:
    """Return the tracks whose targets any clip moves, since some engines would keep that clip's pose.

    One that reaches the clip's end is always among them.
    """
    needed = [track for track in clip.tracks if (track.target, track.path) in moved]
    if clip.tracks and not (needed and Clip("", tuple(needed)).duration == clip.duration):
        needed.insert(0, max(clip.tracks, key=lambda track: track.times[-1]))
    return tuple(needed)
