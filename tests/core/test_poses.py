import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.core.affine import determinant, nearest_rotation
from kitbake.core.deform import posed_positions
from kitbake.core.model import Mesh, Primitive, Skin
from kitbake.core.pose import Pose
from kitbake.core.skeleton import Skeleton
from support.rotations import QUATERNIONS, VECTORS, matrix_of

pytestmark = pytest.mark.once
SIZES = st.floats(1e-3, 100) | st.floats(-100, -1e-3)
SCALES = st.tuples(*[SIZES | st.just(0.0)] * 3).map(np.array)
ANY_MATRIX = st.tuples(VECTORS, VECTORS, VECTORS).map(np.array)


def matrix(translation, rotation, scale):
    result = np.eye(4)
    result[:3] = np.column_stack([matrix_of(rotation) @ np.diag(scale), translation])
    return result


@given(VECTORS, QUATERNIONS, SCALES)
def test_a_matrix_scales_then_turns_then_moves(translation, rotation, scale):
    np.testing.assert_allclose(
        Pose(translation, rotation, scale).matrices(), matrix(translation, rotation, scale), atol=1e-9
    )


@given(VECTORS, QUATERNIONS, SCALES)
def test_a_matrix_comes_back_mirrored_or_flat(translation, rotation, scale):
    given_matrix = matrix(translation, rotation, scale)
    pose = Pose.from_matrices(given_matrix[None])
    np.testing.assert_allclose(
        pose.matrices()[0], given_matrix, atol=(1e-9 if scale.all() else 1e-5) * np.abs(scale).max()
    )
    assert np.linalg.norm(pose.rotation) == pytest.approx(1)


def test_a_mirror_takes_no_turn():
    pose = Pose.from_matrices(np.diag([2.0, -3, 4, 1])[None])
    assert (pose.scale.tolist(), pose.rotation.tolist()) == ([[2, -3, 4]], [[0, 0, 0, 1]])


@given(ANY_MATRIX)
def test_any_matrix_gives_a_rotation(axes):
    rotation = nearest_rotation(axes)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(rotation) == pytest.approx(1)
    assert determinant(axes) == pytest.approx(axes[0] @ np.cross(axes[1], axes[2]), abs=1e-9)
    assert np.isfinite(Pose.from_matrices(np.pad(axes, (0, 1))[None]).matrices()).all()


@given(QUATERNIONS, QUATERNIONS)
def test_the_nearest_rotation_drops_a_stretch(rotation, frame):
    stretch = matrix_of(frame) @ np.diag([0.5, 1, 3]) @ matrix_of(frame).T
    np.testing.assert_allclose(nearest_rotation(matrix_of(rotation) @ stretch), matrix_of(rotation), atol=1e-9)


@given(st.lists(st.tuples(st.integers(0, 99), VECTORS, QUATERNIONS, VECTORS), min_size=1, max_size=7))
def test_a_tree_multiplies_down_from_its_roots(nodes):
    parents = [node[0] % (number + 1) - 1 for number, node in enumerate(nodes)]
    pose = Pose(*(np.array([node[part] for node in nodes]) for part in (1, 2, 3)))
    tree = Skeleton(tuple(map(str, range(len(nodes)))), np.array(parents), pose)

    def chain(node):
        return [*chain(parents[node]), node] if node >= 0 else []

    for node, found in enumerate(tree.model_matrices(pose[None])[0]):
        expected = np.linalg.multi_dot([np.eye(4), *(matrix(*nodes[link][1:]) for link in chain(node))])
        np.testing.assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())
        assert tree.below(node).tolist() == [node in chain(other) for other in range(len(nodes))]


def test_morphing_comes_before_skinning_and_the_meshs_own_node_does_not_count():
    quarter = np.array([0, 0, 1, 1]) / 2**0.5
    nodes = np.array([matrix((50, 0, 0), quarter, (3, 3, 3)), matrix((0, 0, 8), quarter, (1, 1, 1)), np.eye(4)])
    skin = Skin(np.array([1, 2]), np.array([matrix((-1, 0, 0), (0, 0, 0, 1), (1, 1, 1)), np.eye(4)]))
    primitive = Primitive(
        np.array([[1.0, 0, 0]]),
        np.zeros((1, 3), int),
        joints=np.array([[0, 1, 0, 0]]),
        weights=np.array([[0.25, 0.75, 0, 0]]),
        target_positions=np.array([[[9.0, 9, 9]], [[8, 0, 0]]]),
    )
    # Morphed to (5, 0, 0). The first joint takes that to (0, 4, 8), and the second leaves it.
    for bound, expected in ((0, [3.75, 1, 2]), (None, [50, 15, 0])):
        found = posed_positions(Mesh("a", 0, (primitive,), bound), (skin,), nodes, np.array([0, 0.5]))
        np.testing.assert_allclose(found, [expected], atol=1e-6)
