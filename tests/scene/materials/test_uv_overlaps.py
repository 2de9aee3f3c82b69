import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kitbake.scene.baking.uv_layout import overlapping


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.integers(2, 12))
def test_neighbours_do_not_overlap_and_a_triangle_on_top_does(seed, cuts):
    random = np.random.default_rng(seed)
    steps = np.linspace(0.1, 0.9, cuts + 1)
    points = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    points += random.uniform(-0.15, 0.15, points.shape) / cuts * (seed % 2)  # Every other grid is on round numbers.
    starts = np.array([row * (cuts + 1) + column for row in range(cuts) for column in range(cuts)])[:, None]
    tiles = points[np.concatenate([np.add(starts, (0, 1, cuts + 2)), np.add(starts, (0, cuts + 1, cuts + 2))])]
    assert not overlapping(tiles).any()

    covered = random.integers(len(tiles))
    on_top = (tiles[covered] + tiles[covered].mean(axis=0)) / 2
    assert np.flatnonzero(overlapping(np.concatenate([tiles, [on_top]]))).tolist() == [covered, len(tiles)]
