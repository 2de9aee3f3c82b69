"""A clip from a skeleton with the same joint names, whose bones have other axes or lengths."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from . import quaternion
from .arrays import Floats
from .clip import Track
from .pose import Pose
from .skeleton import Skeleton


class _Rest:
    """A skeleton at rest in model space. The last entry, -1, stands above the roots."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.local, self.parents = skeleton.rest, skeleton.parents
        self.matrices = np.concatenate([skeleton.model_matrices(skeleton.rest), np.eye(4)[None]])
        self.turns = Pose.from_matrices(self.matrices).rotation

    def offsets(self, nodes: list[int], above: list[int]) -> Floats:
        return self.matrices[nodes, :3, 3] - self.matrices[above, :3, 3]


class Retargeting:
    def __init__(self, source: Skeleton, target: Skeleton, matches: Mapping[int, int]) -> None:
        """`matches` maps nodes of `source` to those of `target`."""
        self._source, self._target, self._index, self._matches = _Rest(source), _Rest(target), source.index, matches
        self._above = {-1: -1}  # The nearest ancestor that has a match.
        for node, parent in enumerate(source.parents.tolist()):
            self._above[node] = parent if parent in matches else self._above[parent]
        self._nodes, above = list(matches), [self._above[node] for node in matches]
        self._theirs = self._source.offsets(self._nodes, above)
        self._ours = self._target.offsets(list(matches.values()), [matches.get(node, -1) for node in above])
        bones = np.array(above, dtype=int) >= 0
        lengths = [np.linalg.norm(offsets[bones], axis=1).sum() for offsets in (self._ours, self._theirs)]
        self._size = lengths[0] / lengths[1] if min(lengths) > 1e-9 else 1.0

    def is_needed(self) -> bool:
        """Whether the rest poses look more alike in model space than in their joints' own axes."""
        local = (
            self._source.local.translation[self._nodes],
            self._target.local.translation[list(self._matches.values())],
        )
        return _unlikeness(self._theirs * self._size, self._ours) + 0.01 < _unlikeness(*local)

    def track(self, track: Track) -> Track:
        """The joint departs from its own rest pose, in model space, as the track's does from its."""
        source, target = self._source, self._target
        theirs = self._index[track.target]
        ours = self._matches[theirs]
        their_parent, our_parent = source.parents[theirs], target.parents[ours]
        axes = quaternion.multiply(quaternion.conjugate(source.turns[theirs]), target.turns[ours])
        if track.path == "rotation":
            parents = quaternion.multiply(quaternion.conjugate(target.turns[our_parent]), source.turns[their_parent])
            return replace(track, values=quaternion.multiply(quaternion.multiply(parents, track.values), axes))
        if track.path == "scale":
            rest = source.local.scale[theirs]
            ratios = track.values / np.where(rest == 0, 1, rest)
            return replace(track, values=ratios @ np.square(quaternion.to_matrix(axes)) * target.local.scale[ours])
        size = np.diag([self._size] * 3 + [1])
        into = np.linalg.pinv(target.matrices[our_parent]) @ size @ source.matrices[their_parent]
        # The topmost joint goes where the file has it. The others keep their own lengths.
        own = target.local.translation[ours] - into[:3, :3] @ source.local.translation[theirs]
        values = track.values @ into[:3, :3].T
        places = values[:, 1] if track.interpolation == "CUBICSPLINE" else values
        places += into[:3, 3] if self._above[theirs] < 0 else own
        return replace(track, values=values)


def _unlikeness(a: Floats, b: Floats) -> float:
    """From 0 to 1 for each pair of vectors."""
    lengths = np.linalg.norm(a, axis=1) + np.linalg.norm(b, axis=1)
    return float((np.linalg.norm(a - b, axis=1) / (lengths + 0.01 * lengths.max(initial=1e-9))).sum())
