"""Samples a take between its frames, where interpolating its joints and correctives would stray from Blender."""

from collections.abc import Sequence

import numpy as np

from ...core import quaternion
from ...core.affine import lengths, max_distance
from ...core.arrays import Floats, Ints
from ...core.pose import Pose
from ...scene.samples import TakeSamples
from ..bake.pose_take import PosedTake, pose_take
from ..plan.plan import Plan
from .mesh_samples import MeshSamples, SkinnedMesh
from .shape_recorder import ShapeRecorder

# Between samples a clip stays within about the tolerance. Large meshes take long to evaluate, and get more room.
_VERTICES_FOR_A_TOLERANCE = 6000
_MOST_TOLERANCES = 3
_HALVINGS = 2
_SHORTEST_STRETCH = 0.25  # Frames.
_WATCHED_VERTICES = 400
# A joint that is farther than this from the way between two frames is taking a turn that nobody has seen or meant:
# a quaternion changes its sign there, an Euler angle wraps around, or a limb's IK flips.
_WILDEST_TURN = np.radians(30)


def refined(
    plan: Plan, clip: str, motion: TakeSamples, meshes: Sequence[SkinnedMesh], recorder: ShapeRecorder
) -> TakeSamples:
    """Return the take with further samples, on which the meshes are recorded. None of those may be simulated."""
    vertices = sum(len(mesh.points) for mesh in meshes)
    close = plan.tolerance * np.clip(vertices / _VERTICES_FOR_A_TOLERANCE, 1, _MOST_TOLERANCES)
    posed = pose_take(plan, motion)
    offsets = _some_offsets(clip, posed, meshes, recorder)
    is_open = ~motion.before_jump[:-1]  # Whether the stretch after each sample may be halved.
    for _ in range(_HALVINGS):
        frames = motion.frames
        is_off = is_open & (np.diff(frames) > _SHORTEST_STRETCH) & (_errors_halfway(plan, posed, offsets) > close)
        if not is_off.any():
            break
        halfway = (frames[:-1] + frames[1:])[is_off] / 2
        motion = motion.with_samples(recorder.play(clip, [mesh.rest for mesh in meshes], halfway))
        if any(recorder.shapes(clip, mesh.rest).is_rebuilt for mesh in meshes):
            break
        posed, added = pose_take(plan, motion), np.searchsorted(motion.frames, halfway)
        offsets = np.insert(
            offsets, np.flatnonzero(is_off) + 1, _some_offsets(clip, posed.at(added), meshes, recorder), axis=0
        )

        cosines = np.abs(quaternion.dot(_from_neighbours(posed, added).rotation, posed.pose.rotation[added]))
        if len(wild := added[cosines.min(axis=(1, 2)) < np.cos(_WILDEST_TURN / 2)]):
            motion = motion.at(np.delete(np.arange(len(motion.frames)), wild))
            posed, offsets = pose_take(plan, motion), np.delete(offsets, wild, axis=0)
        is_new = np.isin(motion.frames, halfway)
        is_open = is_new[:-1] | is_new[1:]
    return motion


def _errors_halfway(plan: Plan, posed: PosedTake, offsets: Floats) -> Floats:
    """Estimate the metres by which a player is off halfway between each sample and the next.

    Each sample is interpolated from its two neighbours. How far that is off tells how much the motion curves there.
    """
    steps, before_jump = np.diff(posed.motion.frames), posed.motion.before_jump
    inner = 1 + np.flatnonzero(~before_jump[:-2] & ~before_jump[1:-1])
    curvatures = np.full(len(before_jump), np.nan)
    if len(inner):
        tree = plan.tree
        played = tree.skeleton.model_matrices(_from_neighbours(posed, inner))[:, tree.inner]
        of_joints = max_distance(played, posed.matrices[inner][:, tree.inner], plan.reach.points).max(axis=1)
        mixed = offsets[inner - 1] + (offsets[inner + 1] - offsets[inner - 1]) * _shares(posed, inner)
        of_meshes = lengths(mixed - offsets[inner]).max(axis=1)
        curvatures[inner] = np.hypot(of_joints, of_meshes) / (steps[inner - 1] * steps[inner])
    # Where neither end has two neighbours, nothing is known, so Blender has to be asked.
    means = (np.fmax(curvatures[:-1], curvatures[1:]) + np.fmin(curvatures[:-1], curvatures[1:])) / 2
    return np.nan_to_num(means * steps**2 / 4, nan=np.inf)


def _some_offsets(clip: str, posed: PosedTake, meshes: Sequence[SkinnedMesh], recorder: ShapeRecorder) -> Floats:
    """Return what correctives would have to add to some vertices of each mesh, as (samples, vertices, 3)."""
    found = []
    for mesh in meshes:
        samples = MeshSamples.of(mesh, recorder.shapes(clip, mesh.rest), posed)
        found.append(samples.offsets(mesh.binding, mesh.used[:: len(mesh.used) // _WATCHED_VERTICES + 1]).values)
    return np.concatenate(found).transpose(2, 0, 1)


def _shares(posed: PosedTake, inner: Ints) -> Floats:
    """Return how far each of these samples is on the way from the one before it to the one after it."""
    frames = posed.motion.frames
    return ((frames[inner] - frames[inner - 1]) / (frames[inner + 1] - frames[inner - 1]))[:, None, None]


def _from_neighbours(posed: PosedTake, inner: Ints) -> Pose:
    before, after, shares = posed.pose[inner - 1], posed.pose[inner + 1], _shares(posed, inner)
    return Pose(
        before.translation + (after.translation - before.translation) * shares,
        quaternion.slerp(before.rotation, after.rotation, shares),
        before.scale + (after.scale - before.scale) * shares,
    )
