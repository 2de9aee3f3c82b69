"""Tangents that follow a mesh through any change of its shape."""

from typing import NamedTuple

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats, Ints


class BoundTangents(NamedTuple):
    """These hold each vertex's tangent as a sum of two edges of one of its triangles, and of its normal."""

    neighbours: Ints  # (vertices, 2): the other ends of the edges
    weights: Floats  # (vertices, 2)
    signs: Floats  # (vertices,), of the bitangents

    def on(self, positions: Floats, normals: Floats) -> Floats:
        """Return (vertices, 3) tangents of unit length for these positions and unit normals, in their space."""
        edges = positions[self.neighbours] - positions[:, None]
        tangents = np.einsum("ve,vex->vx", self.weights, edges)
        tangents -= normals * np.einsum("vx,vx->v", tangents, normals)[:, None]
        # A face with no area has none, and glTF wants one even so.
        is_lost = ~(lengths(tangents) > 1e-6)
        tangents[is_lost] = np.cross(normals[is_lost], np.eye(3)[np.abs(normals[is_lost]).argmin(axis=1)])
        return tangents / np.maximum(lengths(tangents), 1e-12)[:, None]


def bind_tangents(tangents: Floats, positions: Floats, normals: Floats, triangles: Ints) -> BoundTangents:
    """Bind (vertices, 4) tangents to a mesh, so that `on` gives them back for this shape."""
    triples = np.concatenate([np.roll(triangles, -first, axis=1) for first in range(3)]).astype(int)
    first, second = (positions[triples[:, end]] - positions[triples[:, 0]] for end in (1, 2))
    volumes = np.einsum("cx,cx->c", np.cross(first, second), normals[triples[:, 0]])
    # The largest of a vertex's triangles is written last, and is the least upset by rounding.
    order = np.argsort(np.abs(volumes), kind="stable")
    chosen = np.zeros(len(positions), int)
    chosen[triples[order, 0]] = order
    # Cramer's rule. The normal's own share is not needed, since `on` takes that out again.
    duals = np.stack([np.cross(second[chosen], normals), np.cross(normals, first[chosen])], axis=1)
    divisors = np.where(np.abs(volumes[chosen]) > 1e-30, volumes[chosen], np.inf)
    weights = np.einsum("vex,vx->ve", duals, tangents[:, :3]) / divisors[:, None]
    return BoundTangents(triples[chosen, 1:], weights, np.where(tangents[:, 3] < 0, -1, 1))
