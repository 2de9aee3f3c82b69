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

_SHORTEST_STEP = 0.25  # Frames.
_WATCHED_VERTICES = 400
# A joint that is farther than this from the way between two frames is taking a turn that nobody has seen or meant:
# a quaternion changes its sign there, an Euler angle wraps around, or a limb's IK flips.
_WILDEST_TURN = np.radians(30)


def refined(
    plan: Plan, clip: str, motion: TakeSamples, meshes: Sequence[SkinnedMesh], recorder: ShapeRecorder
) -> TakeSamples:
    """Return the take with further samples, on which the meshes are recorded. None of those may be simulated."""
    posed, tried = pose_take(plan, motion), np.empty(0)
    while True:
        frames = motion.frames
        parts = [MeshSamples.of(mesh, recorder.shapes(clip, mesh.rest), posed) for mesh in meshes]
        is_off = (_errors_halfway(plan, posed, parts) > plan.tolerance) & ~motion.before_jump[:-1]
        halfway = (frames[:-1] + frames[1:])[is_off & (np.diff(frames) >= 2 * _SHORTEST_STEP)] / 2
        halfway = np.setdiff1d(halfway, tried)
        if not len(halfway):
            return motion
        tried = np.union1d(tried, halfway)
        motion = motion.with_samples(recorder.play(clip, [mesh.rest for mesh in meshes], halfway))
        if any(recorder.shapes(clip, mesh.rest).is_rebuilt for mesh in meshes):
            return motion
        posed = pose_take(plan, motion)
        added = np.searchsorted(motion.frames, halfway)
        cosines = np.abs(quaternion.dot(_from_neighbours(posed, added).rotation, posed.pose.rotation[added]))
        if len(wild := added[cosines.min(axis=(1, 2)) < np.cos(_WILDEST_TURN / 2)]):
            motion = motion.at(np.delete(np.arange(len(motion.frames)), wild))
            posed = pose_take(plan, motion)


def _errors_halfway(plan: Plan, posed: PosedTake, parts: Sequence[MeshSamples]) -> Floats:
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
        of_meshes = np.max([_offset_errors(part, inner, _shares(posed, inner)) for part in parts], axis=0)
        curvatures[inner] = (of_joints + of_meshes) / (steps[inner - 1] * steps[inner])
    # Where neither end has two neighbours, nothing is known, so Blender has to be asked.
    return np.nan_to_num(np.fmax(curvatures[:-1], curvatures[1:]) * steps**2 / 4, nan=np.inf)


def _offset_errors(samples: MeshSamples, inner: Ints, shares: Floats) -> Floats:
    mesh = samples.mesh
    offsets = samples.offsets(mesh.binding, mesh.used[:: len(mesh.used) // _WATCHED_VERTICES + 1]).values.T
    played = offsets[inner - 1] + (offsets[inner + 1] - offsets[inner - 1]) * shares[:, None, None]
    return lengths((played - offsets[inner]).swapaxes(1, 2)).max(axis=1)


def _shares(posed: PosedTake, inner: Ints) -> Floats:
    """Return how far each of these samples is on the way from the one before it to the one after it."""
    frames = posed.motion.frames
    return (frames[inner] - frames[inner - 1]) / (frames[inner + 1] - frames[inner - 1])


def _from_neighbours(posed: PosedTake, inner: Ints) -> Pose:
    before, after, shares = posed.pose[inner - 1], posed.pose[inner + 1], _shares(posed, inner)[:, None, None]
    return Pose(
        before.translation + (after.translation - before.translation) * shares,
        quaternion.slerp(before.rotation, after.rotation, shares),
        before.scale + (after.scale - before.scale) * shares,
    )
