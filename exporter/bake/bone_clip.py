"""Bakes a clip of tracks alone, and the tracks that an item has for it."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.affine import lengths, max_stretch
from ...core.arrays import Floats
from ...core.clip import Clip, Track, is_at_rest
from ...core.model import Mesh, Model
from ...core.pose import Pose
from ...core.skeleton import Skeleton, extended
from ...formats.index import FORMAT
from ...scene.samples import TakeSamples
from ..mesh.primitives import stand_in
from ..optimize.keyframe_reduction import reduce_poses, reduce_values
from ..plan.joint_reach import JointReach
from ..skeleton.file_trees import FileTree, own_tree
from .model_builder import ModelBuilder, shown_materials
from .pose_take import PosedTake

_MATERIAL_TOLERANCE = 0.002  # Half a step of an 8-bit colour.
_FOR_MORPHING = 0.2  # The share of the budget for shape keys and correctives, where they move.


class CorrectiveWeights(NamedTuple):
    """These play one mesh's correctives in a clip."""

    values: Floats  # (samples, correctives)
    levers: Floats  # The most metres that each corrective moves the skin, at a weight of 1.
    radii: Floats  # How much farther from each glTF node they may put a vertex.


def bone_clip(
    builder: ModelBuilder,
    name: str,
    posed: PosedTake,
    budget: float,
    correctives: Mapping[str, CorrectiveWeights],
    reach: JointReach,
) -> Model:
    """Return the clip's file. `budget` is the distance, in metres, that dropping and rounding keys may cost.

    The correctives of a mesh that is not in `correctives` stay at 0.
    """
    shared = builder.trees[None]
    tracks = _tracks(builder, None, shared, posed, budget, correctives, reach)
    clip = Clip(name, (*tracks, *material_tracks(builder, posed)))
    skeleton, meshes = with_stand_ins(shared.skeleton, builder.stand_ins(None), is_skinned=bool(shared.skins))
    model = Model(skeleton, meshes, shared.skins, clips=(clip,), extras=builder.extras("clip", mode="bones"))
    return builder.finish(model, textured=False)


def item_tracks(
    builder: ModelBuilder,
    name: str,
    item: str,
    posed: PosedTake,
    budget: float,
    correctives: Mapping[str, CorrectiveWeights],
) -> Model | None:
    """Return the file of an item's own tracks in a clip, or None if they would leave it as it rests."""
    own, stand_ins = own_tree(builder.plan.tree, item), builder.stand_ins(item)
    tracks = _tracks(builder, item, own, posed, budget, correctives, builder.plan.reach)
    values = material_tracks(builder, posed, shown_materials(builder.meshes_of(item)))
    moves = (not is_at_rest(track, own.skeleton) for track in tracks if track.path != "weights")
    morphs = (_morphed(builder, mesh, posed.motion, correctives.get(mesh)) for mesh in builder.morphing(item))
    if not (values or any(moves) or max(morphs, default=0) > _FOR_MORPHING * budget):
        return None
    skeleton, meshes = with_stand_ins(own.skeleton, stand_ins, is_skinned=False)
    extras = {"format": FORMAT, "role": "item-tracks"}
    return builder.finish(
        Model(skeleton, meshes, clips=(Clip(name, (*tracks, *values)),), extras=extras), textured=False
    )


def with_stand_ins(
    skeleton: Skeleton, meshes: Mapping[str, Mesh], *, is_skinned: bool
) -> tuple[Skeleton, tuple[Mesh, ...]]:
    """Return the skeleton with a node for each name in `meshes`, and those meshes' stand-ins on it."""
    new = [name for name in meshes if name not in skeleton.index]
    skeleton = extended(skeleton, new, np.zeros(len(new), int), Pose.identity(len(new)))
    placed = (
        replace(stand_in(mesh, is_skinned=is_skinned), node=skeleton.index[name]) for name, mesh in meshes.items()
    )
    return skeleton, tuple(placed)


def material_tracks(builder: ModelBuilder, posed: PosedTake, only: Container[int] | None = None) -> list[Track]:
    """Return a track for each animated value of the materials with `only` these numbers, or of all.

    There are none if the settings turn them off.
    """
    if builder.settings.material_tracks == "off":
        return []
    times, before_jump = posed.key_times, posed.motion.before_jump
    tracks = []
    for (number, pointer), values in builder.animated_materials(posed.motion).items():
        if only is None or number in only:
            name, levers = builder.materials[number]["name"], np.ones(values.shape[1])
            tracks.append(reduce_values(name, pointer, times, values, levers, _MATERIAL_TOLERANCE, before_jump))
    return tracks


def _tracks(
    builder: ModelBuilder,
    item: str | None,
    tree: FileTree,
    posed: PosedTake,
    budget: float,
    correctives: Mapping[str, CorrectiveWeights],
    reach: JointReach,
) -> list[Track]:
    """Return the transforms of the tree's nodes, and the weights that go with the item, or with None the actor."""
    times, motion = posed.key_times, posed.motion
    for_morphing, spent = _FOR_MORPHING * budget, 0.0
    weight_tracks = []
    for mesh in builder.morphing(item):
        weights, levers = _weights_and_levers(builder, mesh, motion, correctives.get(mesh))
        node = builder.node_names[mesh]
        weight_tracks.append(reduce_values(node, "weights", times, weights, levers, for_morphing, motion.before_jump))
        if np.ptp(weights, axis=0).any():
            spent = for_morphing
    radii = builder.plan.tree.by_node(reach.radii)
    radii += np.max([np.zeros_like(radii), *(own.radii for own in correctives.values())], axis=0)
    nodes = slice(tree.nodes[0], tree.nodes[-1] + 1)  # They follow each other, so nothing has to be copied.
    pose, matrices = posed.pose[:, nodes], posed.matrices[:, nodes]
    left, shorts = budget - spent, builder.settings.rotations == "short"
    shorts &= item is not None or not builder.settings.compress  # Compression rounds a clip's keys by itself.
    moves = reduce_poses(tree.skeleton, times, pose, matrices, radii[nodes], left, motion.before_jump, shorts=shorts)
    # A skinned mesh goes by its joints alone, and its node never moves.
    skinned = {builder.node_names[mesh] for mesh in builder.bindings if builder.plan.rest.meshes[mesh].item is None}
    return [*(track for track in moves if track.target not in skinned), *weight_tracks]


def _morphed(builder: ModelBuilder, mesh: str, motion: TakeSamples, correctives: CorrectiveWeights | None) -> float:
    """Return the most metres by which a take's weights may move a mesh from how it is saved."""
    weights, levers = _weights_and_levers(builder, mesh, motion, correctives)
    return float((np.abs(weights - builder.meshes[mesh].weights) * levers).sum(axis=1).max())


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
