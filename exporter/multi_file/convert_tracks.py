"""Makes a clip file's transform tracks for another node tree. Those that still say the right thing stay as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import quaternion
from ...core.affine import determinant, gram, inverse, max_distance
from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track, sample_times
from ...core.model import Mesh, Model
from ..optimize.keyframe_reduction import reduce_poses
from ..skeleton.logical_nodes import NodeKey
from ..skeleton.node_tree import NodeTree, StoredTree

_BUDGET = 0.05  # The share of the tolerance that keying a track anew may cost.
_EQUAL = 2e-6


class TargetActor(NamedTuple):
    """A target actor is the one that files are converted for."""

    tree: NodeTree
    radii: Floats  # How far each logical node's vertices lie.
    tolerance: float  # Metres.
    meshes: Mapping[str, Mesh]  # Those whose weights its clips play, by their nodes' names.


def convert_tracks(
    file: Model, old: StoredTree, target: TargetActor, fps: float, *, follow_rest: bool, donor: Clip | None = None
) -> tuple[tuple[Track, ...], float]:
    """Return tracks for every node of the target's tree, and the distance in metres that the change has cost.

    New nodes move on their parents as in `donor`, which is the same clip on the target's tree, or else stay at rest.
    """
    clip, tree = file.clips[0], target.tree
    earlier: dict[tuple[NodeKey, str], list[Track]] = {}
    for track in (track for track in clip.tracks if track.path in TRANSFORM_PATHS):
        if (node := file.skeleton.index[track.target]) < len(old.logical_of):
            earlier.setdefault((old.logical[old.logical_of[node]].key, track.path), []).append(track)
    keyed = [track for own in earlier.values() for track in own]
    times, before_jump = sample_times([*keyed, *(donor.tracks if donor else ())], clip.duration, fps)
    seconds = times.astype(float)
    played = file.skeleton.model_matrices(clip.poses(file.skeleton, seconds))[:, old.inner]
    donated = tree.skeleton.model_matrices(donor.poses(tree.skeleton, seconds))[:, tree.inner] if donor else None
    rests = old.rest_worlds(file.skeleton)
    if file.extras.get("mode") != "frames":  # Those bring their own vertices.
        rescaling = _mesh_rescaling(rests, old, tree)
        played, rests = played @ rescaling, rests @ rescaling
    worlds = _worlds(played, rests, old, tree, donated, follow_rest=follow_rest)

    pose, matrices = tree.poses(worlds)
    radii = tree.by_node(target.radii)
    tracks = []
    for fresh in reduce_poses(tree.skeleton, times, pose, matrices, radii, _BUDGET * target.tolerance, before_jump):
        node = tree.skeleton.index[fresh.target]
        wanted = getattr(pose, fresh.path)[:, node]
        candidates = earlier.get((tree.logical[tree.logical_of[node]].key, fresh.path), ())
        still_right = next((track for track in candidates if _gives(track, seconds, wanted)), None)
        tracks.append(replace(still_right, target=fresh.target) if still_right else fresh)

    result = tree.skeleton.model_matrices(Clip("", tuple(tracks)).poses(tree.skeleton, seconds))[:, tree.inner]
    points = target.radii[:, None, None] * np.eye(4, 3)  # One on each axis, and the origin.
    return tuple(tracks), float(max_distance(result, worlds, points).max())


def _mesh_rescaling(rests: Floats, old: StoredTree, tree: NodeTree) -> Floats:
    """Return the matrices that give the old nodes of meshes the even scale and the mirror of the new ones.

    Those are in a mesh's vertices unless it has copies, so two trees of the same objects may differ in them.
    """
    rescaling = np.tile(np.eye(4), (len(rests), 1, 1))
    for key in (key for key in old.number if key.kind == "mesh" and key in tree.number):
        was, now = rests[old.number[key]], tree.rest_worlds[tree.number[key]]
        factor = np.cbrt(determinant(now) * determinant(inverse(was)))
        is_even = np.allclose(gram(was) * factor**2, gram(now), rtol=0, atol=1e-4 * gram(now).max())
        if is_even and abs(factor - 1) > 1e-5:
            rescaling[old.number[key]] = np.diag([factor, abs(factor), abs(factor), 1])
    return rescaling


def _worlds(
    played: Floats, rests: Floats, old: StoredTree, tree: NodeTree, donated: Floats | None, *, follow_rest: bool
) -> Floats:
    """Return the new logical nodes' matrices in model space, given the old ones' as `played` and at rest.

    Unlike retargeting, this is for one rig whose rest was edited: it keeps each joint's own motion and any shear.
    """
    shape = (len(played), len(tree.logical), 4, 4)
    # Where each new node was, or would have been, under the old rest pose; and where it is to be.
    before, rests_before, after = np.empty(shape), np.empty(shape[1:]), np.empty(shape)
    before[:, 0] = after[:, 0] = played[:, 0]
    rests_before[0] = rests[0]
    is_moved = [False] * len(tree.logical)
    for number, node in list(enumerate(tree.logical))[1:]:
        parent, was = node.parent, old.number.get(node.key)
        local = inverse(tree.rest_worlds[parent]) @ tree.rest_worlds[number]
        if was is None or (follow_rest and _hangs_elsewhere(old, tree, was, number)):
            moved = local if donated is None else inverse(donated[:, parent]) @ donated[:, number]
            before[:, number] = before[:, parent] @ moved
            rests_before[number] = rests_before[parent] @ local
        else:
            before[:, number] = played[:, was]
            rests_before[number] = rests[was]
        rest_change = local @ inverse(rests_before[number]) @ rests_before[parent]
        is_moved[number] = follow_rest and (is_moved[parent] or not np.allclose(rest_change, np.eye(4), atol=1e-5))
        if is_moved[number]:
            after[:, number] = after[:, parent] @ rest_change @ inverse(before[:, parent]) @ before[:, number]
        else:
            after[:, number] = before[:, number]
    return after


def _hangs_elsewhere(old: StoredTree, tree: NodeTree, was: int, number: int) -> bool:
    """Tell whether a node has another parent, as a slot that was moved to the other hand.

    A bone does not count, since it gets a new parent only as joints come and go.
    """
    node = tree.logical[number]
    return node.kind != "bone" and old.logical[old.logical[was].parent].key != tree.logical[node.parent].key


def _gives(track: Track, seconds: Floats, wanted: Floats) -> bool:
    values = track.sample(seconds)
    if track.path == "rotation":
        values = quaternion.normalize(values)
        values *= np.where((values * wanted).sum(axis=1, keepdims=True) < 0, -1, 1)
    return bool(np.abs(values - wanted).max() <= _EQUAL)
