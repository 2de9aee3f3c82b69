"""The maths of correctives, on offsets whose answer is known."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kitbake.exporter.fit.components import Residual, project
from kitbake.exporter.fit.mesh_samples import unskinned

seeds = st.integers(0, 2**32 - 1)


def mixes(random, rank, vertices=60, samples=25):
    targets, weights = random.normal(size=(rank, vertices, 3)), random.normal(size=(samples, rank))
    return targets.astype(np.float32), weights, np.einsum("kvi,sk->vis", targets, weights).astype(np.float32)


@given(seeds, st.integers(1, 6))
def test_components_add_up_to_the_offsets_and_tell_their_true_error(seed, rank):
    random = np.random.default_rng(seed)
    *_, offsets = mixes(random, rank)
    offsets[:20] *= 1e-4  # These are within the goal from the start.
    residual, played, count = Residual(offsets.copy(), np.arange(60), 0.01), np.zeros_like(offsets), 0
    while residual.error:
        component = residual.take_component()
        assert np.abs(component.weights).max() == 1 and component.vertices.min() >= 20
        played[component.vertices] += component.offsets[..., None] * component.weights
        count += 1
    errors = np.linalg.norm(played - offsets, axis=1).max(axis=0)
    assert errors.max() <= 0.0101 and count <= rank + 1
    assert np.abs(residual.errors() - errors).max() < 1e-4


@given(seeds, st.integers(1, 6))
def test_projection_finds_the_weights_that_made_the_offsets(seed, rank):
    targets, weights, offsets = mixes(np.random.default_rng(seed), rank)
    assert np.abs(project(offsets, targets, 0.01) - weights).max() < 1e-3
    assert np.abs(offsets).max() < 1e-3


def test_projection_gives_up_a_little_of_many_vertices_for_one_that_misses():
    offsets = np.zeros((100, 3, 1), np.float32)
    offsets[0, 0] = 1
    # Plain least squares would leave 0.99 of it. The best is half.
    project(offsets, np.tile(np.float32([1, 0, 0]), (1, 100, 1)), 0.6)
    assert 0.5 <= np.abs(offsets).max() <= 0.6


@given(seeds)
def test_unskinning_undoes_any_matrix(seed):
    random = np.random.default_rng(seed)
    axes, vectors = random.normal(size=(3, 3, 9)), random.normal(size=(3, 9))
    directions, volumes = unskinned(axes, np.einsum("ijn,jn->in", axes, vectors))
    assert np.allclose(directions, vectors * volumes) and np.allclose(volumes, np.abs(np.linalg.det(axes.T)))
