"""Bakes a clip of tracks alone."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np

from ...core.affine import lengths, max_stretch
from ...core.arrays import Floats
from ...core.clip import Clip, Track
from ...core.model import Model
from ...scene.samples import TakeSamples
from ..mesh.primitives import stand_in
from ..optimize.keyframe_reduction import reduce_poses, reduce_values
from .model_builder import ModelBuilder
from .pose_take import PosedTake

_MATERIAL_TOLERANCE = 0.002  # Half a step of an 8-bit colour.
_FOR_MORPHING = 0.2  # The share of the budget for shape keys and correctives, where they move.


class CorrectiveWeights(NamedTuple):
    """These play one mesh's correctives in a clip."""

    values: Floats  # (samples, correctives)
    levers: Floats  # The most metres that each corrective moves the skin, at a weight of 1.
    radii: Floats  # How much farther from each glTF node they may put a vertex.


def bone_clip(
    builder: ModelBuilder, name: str, posed: PosedTake, budget: float, correctives: Mapping[str, CorrectiveWeights]
) -> Model:
    """Return the clip's file. `budget` is the distance, in metres, that dropping and rounding keys may cost.

    The correctives of a mesh that is not in `correctives` stay at 0.
    """
    plan, tree, motion = builder.plan, builder.plan.tree, posed.motion
    times = posed.key_times
    morphing = {name: mesh for name, mesh in builder.meshes_on_tree().items() if mesh.weights and mesh.primitives}
    for_morphing, spent = _FOR_MORPHING * budget, 0.0
    weight_tracks = []
    for mesh_name, mesh in morphing.items():
        weights, levers = _weights_and_levers(builder, mesh_name, motion, correctives.get(mesh_name))
        node = tree.skeleton.names[mesh.node]
        weight_tracks.append(reduce_values(node, "weights", times, weights, levers, for_morphing, motion.before_jump))
        if np.ptp(weights, axis=0).any():
            spent = for_morphing

    radii = tree.by_node(plan.reach.radii)
    radii += np.max([np.zeros_like(radii), *(own.radii for own in correctives.values())], axis=0)
    moves = reduce_poses(tree.skeleton, times, posed.pose, posed.matrices, radii, budget - spent, motion.before_jump)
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


def _weights_and_levers(
    builder: ModelBuilder, mesh: str, motion: TakeSamples, correctives: CorrectiveWeights | None
) -> tuple[Floats, Floats]:
    """Return the (samples, targets) weights of a mesh's morph targets, and how far each moves the skin."""
    keys = builder.plan.rest.meshes[mesh].shape_keys
    count = len(builder.meshes[mesh].weights)
    weights, levers = np.zeros((len(motion.frames), count), np.float32), np.zeros(count)
    if keys:
        weights[:, : len(keys)] = motion.shape_keys[mesh]
        scale = max_stretch(motion.objects[mesh])
        levers[: len(keys)] = [scale * lengths(key.positions).max() for key in keys]
    if correctives:
        weights[:, len(keys) :], levers[len(keys) :] = correctives.values, correctives.levers
    return weights, levers
