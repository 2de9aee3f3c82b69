"""Estimates from the joints alone on which samples a mesh is most likely to be off. Evaluating meshes is slow."""

import numpy as np

from ...core.affine import determinant, inverse, lengths
from ...core.arrays import Floats
from ...scene.samples import RestMesh, TakeSamples
from ..bake.model_builder import ModelBuilder
from ..bake.pose_take import PosedTake
from ..skeleton.node_tree import NodeTree


def most_bent(tree: NodeTree, posed: PosedTake) -> tuple[Floats, list[int]]:
    """Return how far each sample is from rest as a whole, and samples worth a look.

    The first of those is the farthest as a whole. In the others single joints are at their farthest.
    """
    pose, rest = posed.pose, tree.skeleton.rest
    turned = 1 - np.abs(np.einsum("fnc,nc->fn", pose.rotation, rest.rotation))
    bends = 1e-3 + turned + np.abs(pose.scale - rest.scale).sum(axis=-1) / 10
    if np.abs(pose.scale).min() < 0.5:  # What has shrunk counts less, since it shows no error.
        bends *= np.minimum(np.abs(determinant(posed.matrices) / determinant(tree.rest_matrices)), 1)
    morphs = sum(np.abs(weights).sum(axis=1) for weights in posed.motion.shape_keys.values())
    whole = bends.sum(axis=1) + morphs / 10
    by_joint = bends.argmax(axis=0)[np.argsort(-bends.max(axis=0), kind="stable")]
    return whole, list(dict.fromkeys([int(whole.argmax()), *by_joint.tolist()]))


def most_mixed(mesh: RestMesh, motion: TakeSamples) -> int | None:
    """Return the sample on which a modifier sees the most unusual mix of shape keys, if it sees any.

    Each shape key was read alone and at 1, so a modifier may make something else of any other mix.
    """
    if not (mesh.shape_keys and mesh.has_other_modifiers):
        return None
    weights = motion.shape_keys[mesh.name]
    # How far each key is from both 0 and 1, plus the products of all pairs of keys.
    mixed = (np.abs(weights * (1 - weights)) - weights**2).sum(axis=1) + np.abs(weights).sum(axis=1) ** 2
    return int(mixed.argmax()) if mixed.max() > 1e-3 else None


def lost_weight_errors(builder: ModelBuilder, posed: PosedTake, mesh: RestMesh) -> Floats:
    """Return for each sample how far, in metres, the weights that were dropped would have moved a vertex.

    A mesh that has lost none gives a single 0.
    """
    lost = builder.bindings[mesh.name].lost if mesh.name in builder.bindings else None
    if lost is None:
        return np.zeros(1)
    plan = builder.plan
    keys = plan.sources.skinning[mesh.name]
    nodes = np.array([*map(plan.tree.node, keys.values())])
    to_model = plan.sources.to_model @ plan.rest.objects[mesh.name].matrix
    points = np.pad(mesh.geometry.positions[lost.vertices], ((0, 0), (0, 1)), constant_values=1) @ to_model.T
    skinning = posed.matrices[:, nodes, :3] @ inverse(plan.tree.rest_matrices[nodes])
    # Skinning is linear in the weights, so one product over joints and coordinates gives every offset.
    weighted = (lost.changes[:, list(keys), None] * points[:, None]).reshape(len(points), -1)
    offsets = skinning.swapaxes(1, 2).reshape(len(skinning), 3, -1) @ weighted.T
    return lengths(offsets.swapaxes(1, 2)).max(axis=1)
