"""Fits Blender's weights into the four or eight that an engine plays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Ints
from ...scene.samples import Influences, RestMesh

_WATCHED_VERTICES = 128


@dataclass(frozen=True, eq=False)
class LostWeights:
    """Lost weights name the vertices that lost most to the limit, so that the check knows where to look."""

    vertices: Ints
    changes: Floats  # (vertices, bones): each weight as written, less Blender's. The last column is bone -1's.


@dataclass(frozen=True, eq=False)
class SkinBinding:
    """A skin binding gives each of Blender's vertices its bones, numbered as in `Influences`, and their weights."""

    bones: Ints  # (vertices, 4 or 8), the heaviest first
    weights: Floats  # Each row sums to 1.
    lost: LostWeights | None = None  # None where every weight has fitted.

    def of(self, vertices: Ints | slice) -> "SkinBinding":
        """Return the binding of some of the vertices."""
        return SkinBinding(self.bones[vertices], self.weights[vertices])


def bind_skins(meshes: Iterable[RestMesh], most_weights: int) -> dict[str, SkinBinding]:
    """Return the binding of each skinned mesh by its name. A vertex keeps its `most_weights` heaviest bones."""
    bindings = {}
    for mesh in meshes:
        if mesh.influences is not None:
            bones, weights = heaviest(mesh.influences, len(mesh.geometry.positions), most_weights)
            bindings[mesh.name] = SkinBinding(bones, weights, _lost_weights(mesh.influences, bones, weights))
    return bindings


def unskinned_binding(vertices: int) -> SkinBinding:
    """Return the binding of a mesh with no skin, all of which stays with its object."""
    return SkinBinding(np.full((vertices, 1), -1), np.ones((vertices, 1), np.float32))


def heaviest(influences: Influences, vertices: int, most: int) -> tuple[Ints, Floats]:
    """Return the bones and the weights of a binding in which each vertex keeps its `most` heaviest, 4 or 8."""
    # Weights lie between 0 and 1, so this one key sorts by vertex, and then from heavy to light.
    order = np.argsort(influences.vertices * 2.0 - influences.weights, kind="stable")
    owners = influences.vertices[order]
    counts = np.bincount(owners, minlength=vertices)
    firsts = np.cumsum(counts) - counts
    ranks = np.arange(len(owners)) - firsts[owners]

    width = most if counts.max() > 4 else 4
    kept = ranks < width
    bones = np.full((vertices, width), -1)
    weights = np.zeros((vertices, width))
    bones[owners[kept], ranks[kept]] = influences.bones[order[kept]]
    weights[owners[kept], ranks[kept]] = influences.weights[order[kept]]
    return bones, normalized(weights)


def normalized(weights: Floats) -> Floats:
    """Return rows of weights, each with its heaviest first, so that they sum to 1 in single precision."""
    single = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    single[:, 0] = 1 - single[:, 1:].sum(axis=1, dtype=float)  # The heaviest takes up what rounding has left.
    return single


def _lost_weights(influences: Influences, bones: Ints, weights: Floats) -> LostWeights | None:
    crowded = np.bincount(influences.vertices, minlength=len(bones)) > bones.shape[1]
    if not crowded.any():
        return None
    largest = np.zeros(len(bones))
    np.maximum.at(largest, influences.vertices, influences.weights)
    gained = weights[:, 0] / largest * crowded  # What is left grows by as much as was lost.
    watched = np.sort(np.argsort(-gained, kind="stable")[:_WATCHED_VERTICES])

    changes = np.zeros((len(watched), influences.bones.max() + 2))
    np.add.at(changes, (np.arange(len(watched))[:, None], bones[watched]), weights[watched])
    own = np.isin(influences.vertices, watched)
    changes[np.searchsorted(watched, influences.vertices[own]), influences.bones[own]] -= influences.weights[own]
    return LostWeights(watched, changes)
