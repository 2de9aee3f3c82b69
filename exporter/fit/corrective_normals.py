"""Finds how new correctives have to turn the normals, for the skinned ones to be Blender's."""

import numpy as np

from ...core.affine import lengths, turned_normals
from ...core.arrays import Floats, Ints
from ..mesh.mesh_fit import MeshFit
from ..mesh.primitives import VertexLayout, rest_primitives
from .mesh_samples import MeshSamples, unskinned

_WORK = 1_000_000  # Vertices times samples to learn from, if that is more than these samples:
_LEAST_SAMPLES = 48
_AT_ONCE = 32  # Samples.
_DAMPING = 0.02  # A corrective that these samples hardly show gets no large offsets from them.
_NEGLIGIBLE = 0.02  # About a degree.


def corrective_normals(
    samples: MeshSamples, layout: VertexLayout, earlier: MeshFit, weights: Floats, regions: Ints, owners: Ints
) -> Floats:
    """Return the (new correctives, laid-out vertices, 3) offsets of the normals, by least squares.

    `weights` are (samples, correctives), first for those of the `earlier` fit and then for the new ones. `regions` has
    each vertex's region, and `owners` each new corrective's.
    """
    known = len(earlier.names)
    chosen = _chosen(samples, weights[:, known:], max(_WORK // len(layout.vertices), _LEAST_SAMPLES))
    samples, weights = samples.at(chosen), weights[chosen]
    primitives = rest_primitives(samples.mesh.rest, layout, samples.mesh.into_node, None, earlier)
    at_rest = np.concatenate([np.asarray(primitive.normals) for primitive in primitives]).T
    morphs = [p.target_normals for p in primitives if p.target_normals is not None]
    targets = np.concatenate(morphs, axis=1).transpose(2, 0, 1) if morphs else np.zeros((3, 0, at_rest.shape[1]))
    morphing = np.concatenate([samples.key_weights, weights[:, :known]], axis=1)

    sums = np.zeros((3, len(owners), len(layout.vertices)), np.float32)
    for numbers in np.split(np.arange(len(samples)), range(_AT_ONCE, len(samples), _AT_ONCE)):
        part = samples.at(numbers)
        truth = _true_normals(part, layout.corners)
        for block in part.blocks(earlier.binding, layout.vertices):
            rows, span = numbers[block.samples], block.vertices
            wanted = unskinned(block.axes, truth[:, block.samples, span])[0]
            played = at_rest[:, None, span] + morphing[rows] @ targets[..., span]
            sums[..., span] += weights[rows, known:].T @ (_unit(wanted) - _unit(played))

    normals = np.zeros((len(owners), len(layout.vertices), 3), np.float32)
    for region in np.unique(owners):
        own, inside = np.flatnonzero(owners == region), np.flatnonzero(regions[layout.vertices] == region)
        columns = weights[:, known + own]
        solver = np.linalg.inv(columns.T @ columns + _DAMPING * np.eye(len(own)))
        normals[np.ix_(own, inside)] = (solver @ sums[:, own][..., inside]).transpose(1, 2, 0)
    normals[lengths(normals) < _NEGLIGIBLE] = 0
    return normals


def _chosen(samples: MeshSamples, weights: Floats, most: int) -> Ints:
    """Return samples that have normals: where each corrective is at its strongest, and others evenly spread."""
    found = np.flatnonzero([shapes.has_normals(frame) for shapes, frame in samples.sources])
    return found[np.union1d(samples.at(found).spread(most), np.abs(weights[found]).argmax(axis=0))]


def _true_normals(samples: MeshSamples, corners: Ints) -> Floats:
    """Return Blender's normals as (3, samples, corners) in model space."""
    found = np.empty((3, len(samples), len(corners)), np.float32)
    for number, (shapes, frame) in enumerate(samples.sources):
        matrix = np.vstack([samples.to_model[number] @ shapes.shape(frame).matrix, [0, 0, 0, 1]])
        found[:, number] = turned_normals(matrix, shapes.normals(frame).take(corners, axis=0).astype(np.float32)).T
    return found


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt(np.square(vectors).sum(axis=0)), 1e-20)
