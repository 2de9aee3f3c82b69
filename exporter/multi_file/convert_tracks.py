"""A clip file's transform tracks, for another node tree. Those that still say the right thing are kept as they are."""

from dataclasses import replace

import numpy as np

from ...core import quaternion
from ...core.affine import inverse, max_distance
from ...core.arrays import Bools, Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.model import Model
from ..optimize.keyframe_reduction import reduce_poses
from ..skeleton.node_tree import NodeTree, StoredTree

_BUDGET = 0.05  # The share of the tolerance that keying a track anew may cost.
_JUMP = 1e-4  # Seconds before a step.
_EQUAL = 2e-6


def rekeyed(
    file: Model, old: StoredTree, tree: NodeTree, reach: Floats, tolerance: float, fps: float, follow_rest: bool
) -> tuple[tuple[Track, ...], float]:
    """The tracks, and the distance that the change has cost. `reach` is by link of `tree`."""
    clip, own = file.clips[0], dict[tuple[str, str], list[Track]]()
    for track in (track for track in clip.tracks if track.path in TRANSFORM_PATHS):
        if (node := file.skeleton.index[track.target]) < len(old.link_of):
            own.setdefault((old.links[old.link_of[node]].label, track.path), []).append(track)
    times, before_jump = _samples([track for tracks in own.values() for track in tracks], clip.duration, fps)
    seconds = times.astype(float)
    played = file.skeleton.model_matrices(clip.poses(file.skeleton, seconds))[:, old.inner]
    worlds = _worlds(played, old.rest_worlds(file.skeleton), old, tree, follow_rest)
    pose, matrices = tree.poses(worlds)
    by_node = tree.by_node(reach)
    tracks = []
    for fresh in reduce_poses(tree.skeleton, times, pose, matrices, by_node, _BUDGET * tolerance, before_jump):
        node = tree.skeleton.index[fresh.target]
        earlier = own.get((tree.links[tree.link_of[node]].label, fresh.path), ())
        wanted = getattr(pose, fresh.path)[:, node]
        tracks.append(replace(next((t for t in earlier if _gives(t, seconds, wanted)), fresh), target=fresh.target))
    result = tree.skeleton.model_matrices(Clip("", tuple(tracks)).poses(tree.skeleton, seconds))[:, tree.inner]
    return tuple(tracks), float(max_distance(result, worlds, reach[:, None, None] * np.eye(4, 3)).max())


def _samples(tracks: list[Track], duration: float, fps: float) -> tuple[Floats, Bools]:
    """Every key, every frame and the moment before every step; and which of them lie just before a jump."""
    steps = [track.times[1:] - np.float32(_JUMP) for track in tracks if track.interpolation == "STEP"]
    keys = np.unique(np.concatenate([[0, duration], *(track.times for track in tracks), *steps]).astype(np.float32))
    frames = np.arange(duration * fps) / fps
    is_apart = np.searchsorted(keys, frames - 5 * _JUMP) == np.searchsorted(keys, frames + 5 * _JUMP)
    times = np.union1d(keys, frames[is_apart].astype(np.float32))
    before_jump = np.diff(times, append=np.inf) < 4 * _JUMP
    before_jump[:-1] &= ~before_jump[1:]
    return times, before_jump


def _worlds(played: Floats, rests: Floats, old: StoredTree, tree: NodeTree, follow_rest: bool) -> Floats:
    """From the old links' matrices in model space to the new ones'."""
    shape = (len(played), len(tree.links), 4, 4)
    before, after, rests_before = np.empty(shape), np.empty(shape), np.empty(shape[1:])
    before[:, 0], after[:, 0], rests_before[0] = played[:, 0], played[:, 0], rests[0]
    is_moved = [False] * len(tree.links)
    for number, link in list(enumerate(tree.links))[1:]:
        parent, was = link.parent, old.number.get(link.label)
        local = inverse(tree.rest_worlds[parent]) @ tree.rest_worlds[number]
        if was is None or (follow_rest and _hangs_elsewhere(old, tree, was, number)):
            before[:, number], rests_before[number] = before[:, parent] @ local, rests_before[parent] @ local
        else:
            before[:, number], rests_before[number] = played[:, was], rests[was]
        change = local @ inverse(rests_before[number]) @ rests_before[parent]
        is_moved[number] = follow_rest and (is_moved[parent] or not np.allclose(change, np.eye(4), atol=1e-5))
        after[:, number] = before[:, number]
        if is_moved[number]:
            after[:, number] = after[:, parent] @ change @ inverse(before[:, parent]) @ before[:, number]
    return after


def _hangs_elsewhere(old: StoredTree, tree: NodeTree, was: int, number: int) -> bool:
    """Such as a slot that was moved to the other hand. A bone may get a new parent only as joints come and go."""
    link = tree.links[number]
    return link.kind != "bone" and old.links[old.links[was].parent].label != tree.links[link.parent].label


def _gives(track: Track, seconds: Floats, wanted: Floats) -> bool:
    values = track.sample(seconds)
    if track.path == "rotation":
        values = quaternion.normalize(values)
        values *= np.where((values * wanted).sum(axis=1, keepdims=True) < 0, -1, 1)
    return bool(np.abs(values - wanted).max() <= _EQUAL)
