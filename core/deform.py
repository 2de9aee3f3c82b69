"""Morphing and skinning on the CPU, as glTF specifies them."""

import numpy as np

from .affine import transformed
from .arrays import Floats
from .model import Mesh, Primitive, Skin


def morphed(base: Floats, targets: Floats | None, weights: Floats) -> Floats:
    if targets is None:
        return base
    active = np.flatnonzero(weights[: len(targets)])
    return base + np.tensordot(weights[active], targets[active], axes=1) if len(active) else base


def skinning_matrices(skin: Skin, node_matrices: Floats) -> Floats:
    return node_matrices[..., skin.joints, :, :] @ skin.inverse_binds


def vertex_matrices(primitive: Primitive, skinning: Floats) -> Floats:
    """(vertices, 3, 4): each vertex's weighted mix of the skinning matrices."""
    assert primitive.joints is not None and primitive.weights is not None
    rows = np.ascontiguousarray(skinning[:, :3], dtype=np.float32).reshape(-1, 12)
    mixed = primitive.weights[:, None, :].astype(np.float32, copy=False) @ rows.take(primitive.joints, axis=0)
    return mixed.reshape(-1, 3, 4)


def posed_positions(mesh: Mesh, skins: tuple[Skin, ...], node_matrices: Floats, weights: Floats) -> Floats:
    """(vertices, 3) in model space, one primitive after another."""
    skinning = None if mesh.skin is None else skinning_matrices(skins[mesh.skin], node_matrices)
    parts = [np.empty((0, 3))]
    for primitive in mesh.primitives:
        points = morphed(primitive.positions, primitive.target_positions, weights)
        if skinning is None or primitive.joints is None:
            parts.append(transformed(node_matrices[mesh.node], points))
        else:
            parts.append(_skinned(primitive, skinning, points))
    return np.concatenate(parts)


def _skinned(primitive: Primitive, skinning: Floats, points: Floats) -> Floats:
    assert primitive.joints is not None and primitive.weights is not None
    rows, mixed = skinning[:, :3].reshape(-1, 12).T.astype(np.float32), np.zeros((12, len(points)), np.float32)
    for joints, weights in zip(primitive.joints.T, primitive.weights.T, strict=True):
        if weights.any():
            share = rows.take(joints, axis=1)
            share *= weights
            mixed += share
    matrices = mixed.reshape(3, 4, -1)
    return (np.einsum("ijv,jv->iv", matrices[:, :3], np.ascontiguousarray(points.T)) + matrices[:, 3]).T
