"""A clip of tracks alone."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from ...core.affine import lengths, max_stretch
from ...core.clip import Clip, Track
from ...core.model import Model
from ..mesh.primitives import stand_in
from ..optimize.keyframe_reduction import reduce_poses, reduce_values
from .model_builder import ModelBuilder
from .pose_take import PosedTake

_MATERIAL_TOLERANCE = 0.002  # Half a step of an 8-bit colour.
_FOR_SHAPE_KEYS = 0.2  # Their share of the budget, where they move.


def bone_clip(models: ModelBuilder, name: str, posed: PosedTake, budget: float) -> Model:
    """`budget` is the distance, in metres, that dropping and rounding keys may cost."""
    plan, motion, times = models.plan, posed.motion, posed.key_times
    tree, names = plan.tree, plan.tree.skeleton.names
    stand_ins, tracks, for_shape_keys = [], [], 0.0
    for part, weights in motion.shape_keys.items():
        mesh = models.meshes[part]
        if f"mesh:{part}" not in tree.number or not mesh.primitives:
            continue
        size = max_stretch(motion.objects[part])
        scales = np.array([size * lengths(key.positions).max() for key in plan.survey.meshes[part].shape_keys])
        allowed = _FOR_SHAPE_KEYS * budget
        tracks.append(reduce_values(names[mesh.node], "weights", times, weights, scales, allowed, motion.before_jump))
        stand_ins.append(replace(mesh, primitives=tuple(map(stand_in, mesh.primitives)), quantized=False))
        for_shape_keys = allowed if np.ptp(weights, axis=0).any() else for_shape_keys
    reach = tree.by_node(plan.loads.reach)
    moves = reduce_poses(
        tree.skeleton, times, posed.pose, posed.matrices, reach, budget - for_shape_keys, motion.before_jump
    )
    clip = Clip(name, (*moves, *tracks, *material_tracks(models, posed, range(len(models.materials)))))
    model = Model(
        tree.skeleton, tuple(stand_ins), models.skins, clips=(clip,), extras=models.mark("clip", mode="bones")
    )
    return models.file(model, textured=False)


def material_tracks(models: ModelBuilder, posed: PosedTake, numbers: Container[int | None]) -> list[Track]:
    return [
        reduce_values(
            models.materials[number]["name"],
            pointer,
            posed.key_times,
            values,
            np.ones(values.shape[1]),
            _MATERIAL_TOLERANCE,
            posed.motion.before_jump,
        )
        for (number, pointer), values in models.animated_materials(posed.motion).items()
        if number in numbers
    ]
