"""Measures how far an error in a mesh's stored numbers moves its vertices in model space."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.affine import inverse, lengths, max_stretch, transformed
from ...core.arrays import Floats, Ints
from ...core.clip import Clip, sample_times
from ...core.deform import skinning_matrices
from ...core.model import Mesh, Model, Primitive

_USUAL_WEIGHT = 2  # Of a morph target. Correctives pass 1 in clips that they were not fitted to.
_SAMPLES_A_SECOND = 30
_MOST_SECONDS = 600  # Of a longer clip, fewer times between its keys are looked at.
_MATRICES_AT_ONCE = 200_000


class Levers(NamedTuple):
    """Levers are the most metres that a vertex moves for an error of 1 in each kind of number."""

    positions: float
    offsets: float  # In all morph targets at once.
    weights: float  # Passed from a vertex's heaviest joint to another.


class MeshLevers:
    """This measures the levers of one mesh under any poses. `rest` has the matrices of the model's nodes at rest."""

    def __init__(self, model: Model, mesh: Mesh, rest: Floats) -> None:
        self._name = model.skeleton.names[mesh.node]
        self._mesh = mesh
        self._skin = None if mesh.skin is None else model.skins[mesh.skin]
        skinned = [own for own in mesh.primitives if self._skin and own.joints is not None]
        self._is_all_skinned = len(skinned) == len(mesh.primitives)
        self._pairs, self._centres, self._radii = _joint_pairs(skinned)
        self.at_rest = self._for_any_turn(rest)

    def under(self, matrices: Floats, clip: Clip) -> Levers:
        """Return the levers in a clip, given its (samples, nodes, 4, 4) matrices. They are no less than `at_rest`."""
        return largest(self.at_rest, self._measure(matrices, clip))

    def _measure(self, matrices: Floats, clip: Clip) -> Levers:
        stretch, spread = 0.0 if self._is_all_skinned else max_stretch(matrices[:, self._mesh.node]), 0.0
        if self._skin and len(self._pairs):
            skinning = skinning_matrices(self._skin, matrices)
            stretch = max(stretch, max_stretch(skinning[:, np.unique(self._pairs)]))
            apart = skinning[:, self._pairs[:, 0]] - skinning[:, self._pairs[:, 1]]
            spread = float(farthest_within(apart, self._radii, self._centres).max())
        keyed = (track.values for track in clip.tracks if track.path == "weights" and track.target == self._name)
        # A game or another file may set all shape keys and correctives at once. Mesh frames have no names.
        sums = (np.abs(values).sum(axis=-1).max() for values in (np.array(self._mesh.weights), *keyed))
        return Levers(stretch, stretch * float(max(_USUAL_WEIGHT * len(self._mesh.target_names), *sums)), spread)

    def _for_any_turn(self, rest: Floats) -> Levers:
        """Return the levers at rest, with room for joints that turn. A model's file does not have its clips."""
        levers = self._measure(rest[None], Clip("", ()))
        blended = self._pairs[:, 0] != self._pairs[:, 1]
        if not (self._skin and blended.any()):
            return levers
        pivots = inverse(self._skin.inverse_binds)[self._pairs[blended], :3, 3]
        arms = lengths(pivots - self._centres[blended, None]).max(axis=1) + self._radii[blended]
        return levers._replace(weights=max(levers.weights, 2 * levers.positions * float(arms.max())))


def mesh_levers(model: Model) -> dict[str, MeshLevers]:
    """Return what measures each mesh, by the name of its node."""
    skeleton = model.skeleton
    rest = skeleton.model_matrices(skeleton.rest)
    return {skeleton.names[mesh.node]: MeshLevers(model, mesh, rest) for mesh in model.meshes}


def levers_by_node(model: Model) -> dict[str, Levers]:
    """Return the levers of each mesh in all of the file's own clips, by the name of its node."""
    skeleton = model.skeleton
    meshes = mesh_levers(model)
    found = {name: mesh.at_rest for name, mesh in meshes.items()}
    for clip in model.clips if meshes else ():
        for times in batches_of_times(clip, len(skeleton.names)):
            matrices = skeleton.model_matrices(clip.poses(skeleton, times))
            found = {name: largest(found[name], mesh.under(matrices, clip)) for name, mesh in meshes.items()}
    return found


def largest(a: Levers, b: Levers) -> Levers:
    """Return the larger of each kind."""
    return Levers(*map(max, a, b))


def farthest_within(matrices: Floats, radii: Floats, centres: Floats) -> Floats:
    """Return for (..., count, 4, 4) matrices a bound on how far from 0 each puts a point of its ball."""
    axes = matrices[..., :3, :3]
    stretch = np.sqrt(np.abs(np.einsum("...ki,...kj->...ij", axes, axes)).sum(axis=-1).max(axis=-1))
    return lengths(np.einsum("...ij,...j->...i", axes, centres) + matrices[..., :3, 3]) + stretch * radii


def batches_of_times(clip: Clip, nodes: int) -> list[Floats]:
    """Return the seconds of a clip's keys and of frames between them, in batches whose matrices fit in memory."""
    rate = _SAMPLES_A_SECOND * min(1, _MOST_SECONDS / max(clip.duration, 1))
    times = sample_times(clip.tracks, clip.duration, rate)[0].astype(float)
    return np.array_split(times, min(len(times) * nodes // _MATRICES_AT_ONCE + 1, len(times)))


def node_radii(model: Model) -> Floats:
    """Return how far from each node, in its own space, the vertices that it moves lie, with their morph targets."""
    radii = np.zeros(len(model.skeleton.names))
    for mesh in model.meshes:
        for primitive in mesh.primitives:
            morphing = float(_target_lengths(primitive).max(initial=0))
            if mesh.skin is None or primitive.joints is None:
                radii[mesh.node] = max(radii[mesh.node], lengths(primitive.positions).max() + morphing)
                continue
            skin = model.skins[mesh.skin]
            for joint, vertices in _by_joint(primitive):
                into_joint, node = skin.inverse_binds[joint], skin.joints[joint]
                reach = lengths(transformed(into_joint, primitive.positions[vertices])).max()
                radii[node] = max(radii[node], reach + morphing * max_stretch(into_joint))
    return radii


def morph_reach(mesh: Mesh) -> float:
    """Return how far all morph targets together may move a vertex, in the mesh's own space."""
    return max((float(_target_lengths(primitive).sum()) for primitive in mesh.primitives), default=0.0)


def _target_lengths(primitive: Primitive) -> Floats:
    """Return the longest offset of each morph target."""
    targets = () if primitive.target_positions is None else primitive.target_positions
    return np.array([lengths(offsets).max() for offsets in targets])


def _by_joint(primitive: Primitive) -> Iterator[tuple[int, Ints]]:
    """Yield each joint of the skin that has weights, with their vertices."""
    assert primitive.joints is not None and primitive.weights is not None
    vertices, columns = np.nonzero(primitive.weights)
    joints = primitive.joints[vertices, columns]
    order = np.argsort(joints, kind="stable")
    used, starts = np.unique(joints[order], return_index=True)
    return zip(used.tolist(), np.split(vertices[order], starts[1:]), strict=False)


def _joint_pairs(skinned: list[Primitive]) -> tuple[Ints, Floats, Floats]:
    """Return each pair of a vertex's heaviest joint and any of its joints, and a ball around the pair's vertices."""
    keys, points = [np.empty(0, np.int64)], [np.empty((0, 3))]
    for primitive in skinned:
        assert primitive.joints is not None and primitive.weights is not None
        vertices, columns = np.nonzero(primitive.weights)
        heaviest = primitive.joints[vertices, primitive.weights.argmax(axis=1)[vertices]]
        keys.append(heaviest.astype(np.int64) << 16 | primitive.joints[vertices, columns])
        points.append(primitive.positions[vertices])
    pairs, numbers, counts = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    places = np.concatenate(points)
    centres = np.column_stack([np.bincount(numbers, axis) for axis in places.T]) / counts[:, None]
    radii = np.zeros(len(pairs))
    np.maximum.at(radii, numbers, lengths(places - centres[numbers]))
    return np.column_stack([pairs >> 16, pairs & 0xFFFF]), centres, radii
