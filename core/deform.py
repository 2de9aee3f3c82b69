"""This morphs and skins meshes as glTF specifies, for measuring them.

The index stores errors that are measured with `posed_positions`, so its rounding must not change. The runtime's
mesh/deform.py is about twice as fast on a mesh that is posed again and again, but rounds differently.
"""

import numpy as np

from .affine import transformed
from .arrays import Floats
from .model import Mesh, Model, Primitive, Skin

_MOST_MEASURED = 20_000_000  # Vertices. Nodes that share a mesh let a small file have any number.


def _morphed(base: Floats, targets: Floats | None, weights: Floats) -> Floats:
    if targets is None:
        return base
    active = np.flatnonzero(weights[: len(targets)])
    chosen = targets if len(active) == len(targets) else targets[active]  # Correctives are too large to copy.
    return base + np.tensordot(weights[active], chosen, axes=1) if len(active) else base


def skinning_matrices(skin: Skin, node_matrices: Floats) -> Floats:
    """Return the (..., joints, 4, 4) matrices that take a skin's vertices from rest to their posed places."""
    return node_matrices[..., skin.joints, :, :] @ skin.inverse_binds


def posed_positions(mesh: Mesh, skins: tuple[Skin, ...], node_matrices: Floats, weights: Floats) -> Floats:
    """Return a mesh's (vertices, 3) positions in model space, one primitive after another.

    `node_matrices` are (nodes, 4, 4) in model space, and `weights` are those of the mesh's shape keys.
    """
    skinning = None if mesh.skin is None else skinning_matrices(skins[mesh.skin], node_matrices)
    parts = [np.empty((0, 3))]
    for primitive in mesh.primitives:
        points = _morphed(primitive.positions, primitive.target_positions, weights)
        if skinning is None or primitive.joints is None:
            parts.append(transformed(node_matrices[mesh.node], points))
        else:
            parts.append(_skinned(primitive, skinning, points))
    return np.concatenate(parts)


def bounds_at_rest(model: Model) -> Floats | None:
    """Return the lowest and the highest corner at rest, in model space, or None if nothing shows or too much does.

    Meshes at scale 0 are hidden, and do not count.
    """
    if sum(len(primitive.positions) for mesh in model.meshes for primitive in mesh.primitives) > _MOST_MEASURED:
        return None
    matrices = model.skeleton.model_matrices(model.skeleton.rest)
    corners = []
    for mesh in model.meshes:
        points = posed_positions(mesh, model.skins, matrices, np.array(mesh.weights))
        if len(points) and np.isfinite(points).all() and np.ptp(points, axis=0).any():
            corners += [points.min(axis=0), points.max(axis=0)]
    return np.array([np.min(corners, axis=0), np.max(corners, axis=0)]) if corners else None


def size_at_rest(model: Model) -> float:
    """Return the longest side of `bounds_at_rest`, or 1 metre where there are none."""
    box = bounds_at_rest(model)
    return 1.0 if box is None else float(np.ptp(box, axis=0).max())


def _skinned(primitive: Primitive, skinning: Floats, points: Floats) -> Floats:
    assert primitive.joints is not None and primitive.weights is not None
    # With the vertices along the last axis, numpy's inner loops are long.
    rows = skinning[:, :3].reshape(-1, 12).T.astype(np.float32, order="C")
    mixed = np.zeros((12, len(points)), np.float32)
    for joints, weights in zip(primitive.joints.T, primitive.weights.T.copy(), strict=True):
        if weights.any():
            share = rows.take(joints, axis=1, mode="wrap")  # The reader has checked their range.
            share *= weights
            mixed += share
    matrices = mixed.reshape(3, 4, -1)
    return (np.einsum("ijv,jv->iv", matrices[:, :3], np.ascontiguousarray(points.T)) + matrices[:, 3]).T
