import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.core import quaternion
from support.rotations import ANGLES, AXES, QUATERNIONS, VECTORS, matrix_of, rodrigues

pytestmark = pytest.mark.once


def assert_close(found, expected, room=1e-9):
    np.testing.assert_allclose(found, expected, atol=room)


@given(AXES, ANGLES, VECTORS)
def test_a_turn_about_an_axis(axis, angle, vector):
    q, expected = quaternion.from_axis_angle(axis, angle), rodrigues(axis, angle)
    assert_close(quaternion.to_matrix(q), expected)
    assert_close(quaternion.rotate(q, vector), expected @ vector)
    assert_close(quaternion.to_matrix(quaternion.conjugate(q)), expected.T)


def test_turns_are_right_handed():
    assert_close(quaternion.rotate(np.array([0, 0, 1, 1]) / 2**0.5, np.array([1, 0, 0])), [0, 1, 0])


@given(QUATERNIONS, QUATERNIONS)
def test_products_follow_matrices(a, b):
    assert_close(matrix_of(quaternion.multiply(a, b)), matrix_of(a) @ matrix_of(b))


@given(AXES, ANGLES)
def test_from_a_matrix_half_turns_included(axis, angle):
    q = quaternion.from_matrix(rodrigues(axis, angle))
    assert_close(matrix_of(q), rodrigues(axis, angle))
    assert q[3] >= 0 and np.linalg.norm(q) == pytest.approx(1)


@given(QUATERNIONS, AXES, st.floats(0, 3.1) | st.sampled_from([0, 1e-9, 1e-5]), st.floats(0, 1), st.booleans())
def test_slerp_turns_evenly_the_short_way(start, axis, angle, t, flipped):
    end = quaternion.multiply(start, quaternion.from_axis_angle(axis, angle)) * (-1 if flipped else 1)
    assert_close(matrix_of(quaternion.slerp(start, end, t)), matrix_of(start) @ rodrigues(axis, angle * t), 1e-7)


@given(st.lists(QUATERNIONS, min_size=1, max_size=8))
def test_continuous_changes_only_signs(rows):
    result = quaternion.continuous(np.array(rows))
    assert_close(np.abs((result * rows).sum(axis=1)), 1)
    assert ((result[1:] * result[:-1]).sum(axis=1) >= -1e-12).all() and (result[0] == rows[0]).all()


def test_no_length_is_no_turn():
    rows = np.array([[0, 0, 0, 0], [1e-200, 0, 0, 0], [0, 3, 0, 4]])
    assert quaternion.normalize(rows).tolist() == [[0, 0, 0, 1], [0, 0, 0, 1], [0, 0.6, 0, 0.8]]


def test_leading_axes_broadcast():
    chance = np.random.default_rng(0)
    a, b = (quaternion.normalize(chance.normal(size=shape)) for shape in ((2, 1, 4), (3, 4)))
    for function in (quaternion.multiply, lambda a, b: quaternion.slerp(a, b, 0.3)):
        assert_close(function(a, b), [[function(one[0], other) for other in b] for one in a])
    assert quaternion.from_matrix(quaternion.to_matrix(np.empty((0, 4)))).shape == (0, 4)
