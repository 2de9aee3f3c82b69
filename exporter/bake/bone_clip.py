"""Bakes a clip of tracks alone."""

from collections.abc import Container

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


def bone_clip(builder: ModelBuilder, name: str, posed: PosedTake, budget: float) -> Model:
    """Return the clip's file. `budget` is the distance, in metres, that dropping and rounding keys may cost."""
    plan, tree, motion = builder.plan, builder.plan.tree, posed.motion
    times = posed.key_times
    on_tree = builder.meshes_on_tree()
    morphing = {mesh: on_tree[mesh] for mesh in motion.shape_keys if mesh in on_tree and on_tree[mesh].primitives}
    for_shape_keys = _FOR_SHAPE_KEYS * budget
    weight_tracks = []
    for mesh_name, mesh in morphing.items():
        scale = max_stretch(motion.objects[mesh_name])
        levers = np.array([scale * lengths(key.positions).max() for key in plan.rest.meshes[mesh_name].shape_keys])
        node, weights = tree.skeleton.names[mesh.node], motion.shape_keys[mesh_name]
        weight_tracks.append(reduce_values(node, "weights", times, weights, levers, for_shape_keys, motion.before_jump))
    if any(np.ptp(motion.shape_keys[mesh], axis=0).any() for mesh in morphing):
        budget -= for_shape_keys

    radii = tree.by_node(plan.reach.radii)
    moves = reduce_poses(tree.skeleton, times, posed.pose, posed.matrices, radii, budget, motion.before_jump)
    clip = Clip(name, (*moves, *weight_tracks, *material_tracks(builder, posed)))
    stand_ins = tuple(map(stand_in, morphing.values()))
    model = Model(tree.skeleton, stand_ins, builder.skins, clips=(clip,), extras=builder.extras("clip", mode="bones"))
    return builder.finish(model, textured=False)


def material_tracks(builder: ModelBuilder, posed: PosedTake, only: Container[int] | None = None) -> list[Track]:
    """Return a track for each animated value of the materials with `only` these numbers, or of all."""
    times, before_jump = posed.key_times, posed.motion.before_jump
    tracks = []
    for (number, pointer), values in builder.animated_materials(posed.motion).items():
        if only is None or number in only:
            name, levers = builder.materials[number]["name"], np.ones(values.shape[1])
            tracks.append(reduce_values(name, pointer, times, values, levers, _MATERIAL_TOLERANCE, before_jump))
    return tracks
