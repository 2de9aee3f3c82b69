import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.core.clip import Clip, Track
from kitbake.core.pose import Pose
from kitbake.core.skeleton import Skeleton

pytestmark = pytest.mark.once
NUMBERS = st.floats(-5, 5)
KEY_TIMES = st.lists(st.floats(0.01, 2), min_size=1, max_size=6).map(np.cumsum)
TIMES = st.lists(st.floats(-1, 14), max_size=8).map(np.array)


@given(KEY_TIMES, st.lists(NUMBERS, min_size=6, max_size=6), TIMES)
def test_linear_and_stepped_keys(keys, values, times):
    values, times = np.array(values[: len(keys)]), np.concatenate([times, keys])
    linear, stepped = (Track("a", "weights", keys, values[:, None], kind) for kind in ("LINEAR", "STEP"))
    np.testing.assert_allclose(linear.sample(times)[:, 0], np.interp(times, keys, values), atol=1e-9)
    assert stepped.sample(times)[:, 0].tolist() == [[values[0], *values[keys <= time]][-1] for time in times]


@given(KEY_TIMES, st.tuples(*[NUMBERS] * 4), TIMES)
def test_a_spline_follows_any_cubic_exactly(keys, coefficients, times):
    cubic = np.polynomial.Polynomial(coefficients)
    values = np.stack([cubic.deriv()(keys), cubic(keys), cubic.deriv()(keys)], axis=1)[..., None]
    found = Track("a", "weights", keys, values, "CUBICSPLINE").sample(times)[:, 0]
    np.testing.assert_allclose(found, cubic(np.clip(times, keys[0], keys[-1])), atol=1e-8)


@pytest.mark.parametrize("interpolation", ["LINEAR", "STEP"])
def test_two_keys_at_one_time_are_a_jump(interpolation):
    track = Track(
        "a", "weights", np.array([0.0, 0, 1, 1, 2, 2]), np.array([[1.0], [2], [2], [4], [4], [8]]), interpolation
    )
    assert track.sample(np.array([-1, 0, 0.5, 1, 1.5, 2, 3]))[:, 0].tolist() == [1, 2, 2, 4, 4, 8, 8]


def test_a_clip_binds_by_name_and_leaves_the_rest():
    tree = Skeleton(("a", "b"), np.array([-1, 0]), Pose.identity(2))
    tracks = (
        Track("b", "translation", np.array([0.0, 2]), np.array([[0, 0, 0], [8, 0, 0]])),
        Track("b", "rotation", np.zeros(1), np.array([[0, 0, 2, 0]])),
        Track("absent", "scale", np.array([3.0]), np.zeros((1, 3))),
        Track("a", "/emissiveFactor", np.zeros(1), np.ones((1, 3))),
    )
    pose = Clip("c", tracks).poses(tree, np.array([0.5]))[0]
    assert pose.translation.tolist() == [[0, 0, 0], [2, 0, 0]] and (pose.scale == 1).all()
    assert pose.rotation.tolist() == [[0, 0, 0, 1], [0, 0, 1, 0]]
    assert (Clip("c", tracks).duration, Clip("c", ()).duration, tree.rest.translation.any()) == (3, 0, False)
