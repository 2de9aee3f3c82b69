"""This carries a clip over to a skeleton whose bones have other names, axes or lengths."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from . import quaternion
from .arrays import Floats
from .clip import TRANSFORM_PATHS, Clip, Track
from .pose import Pose
from .skeleton import Skeleton


def retarget(clip: Clip, source: Skeleton, target: Skeleton, bone_map: Mapping[str, str]) -> Clip:
    """Return a clip in which each joint of `target` departs from rest, in model space, as its match in `source` does.

    `bone_map` maps names of `source` to names of `target`; a name that its skeleton lacks raises KeyError. Translations
    are scaled to the target's size. Transform tracks of nodes outside the map are dropped, and tracks of shape keys and
    materials stay as they are.
    """
    pair = _SkeletonPair(source, target, bone_map)
    tracks = []
    for track in clip.tracks:
        if track.path not in TRANSFORM_PATHS:
            tracks.append(track)
        elif track.target in bone_map:
            values = pair.convert(track, source.index[track.target])
            tracks.append(replace(track, target=bone_map[track.target], values=values))
    return Clip(clip.name, tuple(tracks))


def needs_retargeting(source: Skeleton, target: Skeleton, bone_map: Mapping[str, str]) -> bool:
    """Tell whether the two rest poses look more alike in model space than in their joints' own axes."""
    return _SkeletonPair(source, target, bone_map).differs_in_axes()


class _Rest:
    """This holds a skeleton at rest in model space. The last entry, -1, stands above the roots."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.local = skeleton.rest
        self.parents = skeleton.parents
        self.matrices = np.concatenate([skeleton.model_matrices(skeleton.rest), np.eye(4)[None]])
        self.turns = Pose.from_matrices(self.matrices).rotation

    def offsets(self, nodes: list[int], above: list[int]) -> Floats:
        return self.matrices[nodes, :3, 3] - self.matrices[above, :3, 3]


class _SkeletonPair:
    """This compares the matched nodes of two skeletons at rest."""

    def __init__(self, source: Skeleton, target: Skeleton, bone_map: Mapping[str, str]) -> None:
        self._source = _Rest(source)
        self._target = _Rest(target)
        self._matches = matches = {source.index[old]: target.index[new] for old, new in bone_map.items()}
        self._above = {-1: -1}  # The nearest ancestor that has a match.
        for node, parent in enumerate(source.parents.tolist()):
            self._above[node] = parent if parent in matches else self._above[parent]
        above = [self._above[node] for node in matches]
        self._source_bones = self._source.offsets(list(matches), above)
        self._target_bones = self._target.offsets(list(matches.values()), [matches.get(node, -1) for node in above])
        # The topmost joints' offsets tell where a skeleton stands, and not how large it is.
        inner = np.array(above, dtype=int) >= 0
        source_length = np.linalg.norm(self._source_bones[inner], axis=1).sum()
        target_length = np.linalg.norm(self._target_bones[inner], axis=1).sum()
        self._size_ratio = target_length / source_length if min(target_length, source_length) > 1e-9 else 1.0

    def differs_in_axes(self) -> bool:
        in_model_space = _unlikeness(self._source_bones * self._size_ratio, self._target_bones)
        in_own_axes = _unlikeness(
            self._source.local.translation[list(self._matches)],
            self._target.local.translation[list(self._matches.values())],
        )
        return in_model_space + 0.01 < in_own_axes

    def convert(self, track: Track, old: int) -> Floats:
        """Return the values that the match of the source's node `old` gets for that node's transform track."""
        source, target = self._source, self._target
        new = self._matches[old]
        old_parent, new_parent = source.parents[old], target.parents[new]
        axes = quaternion.multiply(quaternion.conjugate(source.turns[old]), target.turns[new])
        if track.path == "rotation":
            parent_axes = quaternion.multiply(quaternion.conjugate(target.turns[new_parent]), source.turns[old_parent])
            return quaternion.multiply(quaternion.multiply(parent_axes, track.values), axes)
        if track.path == "scale":
            rest = source.local.scale[old]
            ratios = track.values / np.where(rest == 0, 1, rest)
            # The squared cosines between the axes share each old axis's scale out among the new ones.
            return ratios @ np.square(quaternion.to_matrix(axes)) * target.local.scale[new]
        resize = np.diag([self._size_ratio] * 3 + [1])
        into_parent = np.linalg.pinv(target.matrices[new_parent]) @ resize @ source.matrices[old_parent]
        # The topmost joint goes where the clip has it. The others keep their own lengths.
        if self._above[old] < 0:
            shift = into_parent[:3, 3]
        else:
            shift = target.local.translation[new] - into_parent[:3, :3] @ source.local.translation[old]
        values = track.values @ into_parent[:3, :3].T
        places = values[:, 1] if track.interpolation == "CUBICSPLINE" else values  # Tangents are not shifted.
        places += shift
        return values


def _unlikeness(a: Floats, b: Floats) -> float:
    """Return how much two lists of vectors differ, as a sum of 0 to 1 for each pair."""
    lengths = np.linalg.norm(a, axis=1) + np.linalg.norm(b, axis=1)
    return float((np.linalg.norm(a - b, axis=1) / (lengths + 0.01 * lengths.max(initial=1e-9))).sum())
