"""Tells whether a take ends as it begins, and how far it has travelled by then."""

from collections.abc import Iterable

import numpy as np

from ...core.affine import inverse, is_singular, max_distance, transformed
from ...core.arrays import Floats
from ..optimize.frame_reduction import is_close
from ..plan.plan import Plan
from .mesh_recorder import MeshRecording
from .pose_take import PosedTake


def has_equal_ends(plan: Plan, posed: PosedTake, recordings: Iterable[MeshRecording], *, blends_seam: bool) -> bool:
    """Tell whether the model is the same on the first sample and the last, as seen from the root.

    Items have no say: a cape that has not settled does not stop a walk from looping. Nor has a simulation whose seam
    is going to be blended.
    """
    deciding = (r for r in recordings if not r.mesh.item and not (r.mesh.is_simulated and blends_seam))
    return _has_equal_poses(plan, posed) and all(_has_equal_meshes(r, posed, plan.tolerance) for r in deciding)


def loop_travel(plan: Plan, posed: PosedTake) -> Floats:
    """Return what takes a loop's first frame to its last in Blender's world: the median move of its nodes."""
    nodes = plan.tree.inner[[number for number, source in enumerate(plan.sources.all) if source.transform]]
    if not len(nodes):
        return np.eye(4)
    first, last = (inverse(posed.to_model[end]) @ posed.matrices[end, nodes] for end in (0, -1))
    moves = (last @ inverse(first))[~is_singular(first) & ~is_singular(last)]
    by_size = np.argsort(np.abs(moves - np.eye(4)).sum(axis=(1, 2)))
    return moves[by_size[len(moves) // 2]] if len(moves) else np.eye(4)


def _has_equal_poses(plan: Plan, posed: PosedTake) -> bool:
    if len(posed.seconds) < 2:
        return False
    ends = posed.matrices[[0, -1]]
    first, last = (inverse(ends[:, :1]) @ ends)[:, plan.tree.inner]
    # The points on its axes show a turn about the line that a thin node's own vertices lie on.
    points = np.concatenate([plan.reach.points, plan.reach.radii[:, None, None] * np.eye(3)], axis=1)
    tracks = (*posed.motion.shape_keys.values(), *posed.motion.materials.values())
    has_equal_values = all(np.allclose(values[0], values[-1], atol=2e-3) for values in tracks)
    return has_equal_values and max_distance(first, last, points).max() <= plan.tolerance


def _has_equal_meshes(recording: MeshRecording, posed: PosedTake, tolerance: float) -> bool:
    if recording.frames[0].layout is not recording.frames[-1].layout:
        return False
    ends = []
    for end in (0, -1):
        into_root = inverse(posed.matrices[end, 0]) @ posed.to_model[end] @ recording.frames[end].matrix
        positions = transformed(into_root, recording.read(end % len(recording.frames))[0])
        ends.append(np.stack([positions, np.zeros_like(positions)]))  # Normals are not compared.
    return is_close(ends[0], ends[1], tolerance)
