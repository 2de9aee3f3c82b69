import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from kitbake.runtime import ChainIK, KitbakeError, LookAt, TwoBoneIK
from support.limbs import figure, lengths, limb, places
from support.puppet import near, track

pytestmark = pytest.mark.once

ARM = ("j0", "j1", "j2")
BENT = [(0, 0, 0), (3, 0, 0), (3, 4, 0)]  # Bones of 3 and 4, with ends 5 apart.
HIND = [(0, 0.62, 0), (0, 0.41, 0.1), (0, 0.22, -0.08), (0, 0.05, -0.05)]

points = st.tuples(*[st.integers(-20, 20).map(lambda n: n / 10)] * 3)


def bend(actor, modifier):
    actor.modifiers.append(modifier)
    return modifier


def names(joints):
    return [f"j{number}" for number in range(len(joints))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ik")


@pytest.mark.parametrize(
    ("pole", "elbow"),
    [((0, 9, 0), (1.8, 2.4, 0)), ((7, -1, 0), (1.8, -2.4, 0)), ((0, 0, 1), (1.8, 0, 2.4)), (None, (1.8, -2.4, 0))],
)
def test_the_elbow_faces_the_pole_or_keeps_its_side(folder, pole, elbow):
    actor = limb(folder, BENT)
    bend(actor, TwoBoneIK(actor, *ARM, (5, 0, 0), pole=pole))
    assert places(actor, *ARM) == near(np.array([(0, 0, 0), elbow, (5, 0, 0)]))


def test_a_straight_leg_bends_forwards(folder):
    actor = limb(folder, [(0, 10, 0), (0, 5, 0), (0, 0, 0)])
    bend(actor, TwoBoneIK(actor, *ARM, (0, 4, 0)))
    assert places(actor, "j1", "j2") == near(np.array([(0, 7, 4), (0, 4, 0)]))


@pytest.mark.parametrize(("target", "end"), [((0, 0, 100), (0, 0, 7)), ((0, 0.5, 0), (0, 1, 0))])
def test_the_end_gets_as_near_as_it_can(folder, target, end):
    actor = limb(folder, BENT)
    bend(actor, TwoBoneIK(actor, *ARM, target))
    assert places(actor, "j2")[0] == near(np.array(end))
    assert lengths(places(actor, *ARM)) == near([3, 4])


@pytest.mark.parametrize(("weight", "degrees", "distance"), [(0, 0, 5), (0.5, 45, 5.5), (1, 90, 6)])
def test_a_weight_takes_the_end_part_of_the_way(folder, weight, degrees, distance):
    actor = limb(folder, [(0, 0, 0), (1.8, 0, 2.4), (5, 0, 0)])
    bend(actor, TwoBoneIK(actor, *ARM, (0, 6, 0), weight=weight))
    angle = math.radians(degrees)
    assert places(actor, "j2")[0] == near(distance * np.array([math.cos(angle), math.sin(angle), 0]))
    assert lengths(places(actor, *ARM)) == near([3, 4])


def test_a_changed_setting_shows_without_an_update(folder):
    actor = limb(folder, BENT)
    reach = bend(actor, TwoBoneIK(actor, *ARM))
    assert places(actor, "j2")[0] == near(np.array(BENT[2]))
    reach.target = np.array([0, 0, 6])
    assert places(actor, "j2")[0] == near(np.array([0, 0, 6]))
    reach.weight = 0
    assert places(actor, "j2")[0] == near(np.array(BENT[2]))


@pytest.mark.parametrize(("keep_rotation", "finger"), [(True, (5, 1, 0)), (False, (5.8, 0.6, 0))])
def test_children_follow_the_end(folder, keep_rotation, finger):
    actor = limb(folder, [*BENT, (3, 5, 0)])
    bend(actor, TwoBoneIK(actor, *ARM, (5, 0, 0), keep_rotation=keep_rotation))
    assert places(actor, "j3")[0] == near(np.array(finger))


def test_twist_bones_between_the_named_ones_stay_in_line(folder):
    actor = limb(folder, [(0, 0, 0), (1.5, 0, 0), (3, 0, 0), (3, 2, 0), (3, 4, 0)])
    bend(actor, TwoBoneIK(actor, "j0", "j2", "j4", (5, 0, 0)))
    assert places(actor, "j1", "j3") == near(np.array([(0.9, -1.2, 0), (3.4, -1.2, 0)]))


def test_a_foot_that_hangs_under_the_root_comes_along(folder):
    actor = figure(folder, {"j0": ("root", BENT[0]), "j1": ("j0", BENT[1]), "j2": ("root", BENT[2])})
    bend(actor, TwoBoneIK(actor, *ARM, (5, 0, 0)))
    assert places(actor, "j1", "j2") == near(np.array([(1.8, -2.4, 0), (5, 0, 0)]))


def test_a_tip_stands_in_for_a_missing_joint(folder):
    actor = limb(folder, BENT[:2])  # A bone runs along its Y.
    bend(actor, ChainIK(actor, ARM[:2], (5, 0, 0), tip=4))
    assert actor.joint_matrix("j1") @ [0, 4, 0, 1] == near(np.array([5, 0, 0, 1]))


@pytest.mark.parametrize("scale", [(0.01, 0.01, 0.01), (-1, 1, 1), (-2, -2, -2)])
def test_scaled_and_mirrored_rigs(folder, scale):
    actor = limb(folder, BENT, root_scale=scale)
    bend(actor, TwoBoneIK(actor, *ARM, (5, 0, 0), pole=(0, 0, 1)))
    assert places(actor, "j1", "j2") == near(np.array([(1.8, 0, 2.4), (5, 0, 0)]))
    assert actor.pose().translation == pytest.approx(actor.skeleton.rest.translation, abs=1e-3)


def test_it_works_on_the_animated_pose(folder):
    actor = limb(folder, BENT, tracks=[track("j0", "translation", [0, 1], [(0, 0, 0), (0, 0, 2)])])
    bend(actor, TwoBoneIK(actor, *ARM, (5, 0, 1)))
    actor.play_action("move")
    actor.update(0.5)
    assert places(actor, *ARM) == near(np.array([(0, 0, 1), (1.8, -2.4, 1), (5, 0, 1)]))


def test_a_hind_leg_keeps_its_zigzag(folder):
    actor = limb(folder, HIND)
    bend(actor, ChainIK(actor, names(HIND), (0, 0.2, -0.05)))
    hip, knee, hock, paw = places(actor, *names(HIND))
    assert paw == near(np.array([0, 0.2, -0.05]))
    assert knee[2] > HIND[1][2] and hock[2] < HIND[2][2] and hip[1] > knee[1] > hock[1] > paw[1]


def test_a_tail_follows_a_moving_target_without_a_jump(folder):
    tail = [(0, -0.01 * n * n, -0.2 * n) for n in range(8)]
    actor = limb(folder, tail)
    reach, shapes = bend(actor, ChainIK(actor, names(tail))), []
    for share in np.linspace(0, 1, 200):
        reach.target = np.array([math.sin(2 * share), -0.3, -math.cos(2 * share)]) * (1.4 - share)
        shapes.append(places(actor, *names(tail)))
        assert shapes[-1][-1] == near(reach.target)
    assert np.linalg.norm(np.diff(shapes, axis=0), axis=2).max() < 0.04


@given(st.lists(points, min_size=2, max_size=7), points, st.none() | points, st.sampled_from([0.3, 1]))
def test_any_chain_stays_finite_and_keeps_its_lengths(folder, joints, target, pole, weight):
    actor = limb(folder, joints)
    bend(actor, ChainIK(actor, names(joints), target, pole=pole, weight=weight))
    posed = places(actor, *names(joints))
    assert posed[0] == near(np.array(joints[0]))
    assert lengths(posed) == near(lengths(joints))
    assert np.linalg.norm(actor.pose().rotation, axis=1) == near(1)


@given(st.lists(points, min_size=3, max_size=7), points, st.floats(0.02, 0.98))
def test_any_chain_reaches_what_is_in_reach(folder, joints, direction, share):
    bones = lengths(joints)
    assume(any(direction) and bones.sum())
    nearest = max(2 * bones.max() - bones.sum(), 0)
    distance = nearest + share * (bones.sum() - nearest)
    target = joints[0] + distance * np.array(direction) / np.linalg.norm(direction)
    actor = limb(folder, joints)
    bend(actor, ChainIK(actor, names(joints), target))
    assert places(actor, names(joints)[-1])[0] == pytest.approx(target, abs=1e-4)


@pytest.mark.parametrize(
    "joints", [[(1, 1, 1)] * 3, [(0, 0, 0), (0, 0, 0), (0, 2, 0)], [(0, 0, 0), (0, 2, 0), (0, 0, 0)]]
)
@pytest.mark.parametrize("target", [(0, 0, 0), (1, 1, 1), (0, -1e300, 0)])
def test_degenerate_limbs_and_targets(folder, joints, target):
    actor = limb(folder, joints)
    actor.modifiers += [TwoBoneIK(actor, *ARM, target, pole=target), LookAt(actor, ARM, target)]
    assert lengths(places(actor, *ARM)) == near(lengths(joints))


def test_a_limb_scaled_away_stays_finite(folder):
    actor = limb(folder, BENT, tracks=[track("j0", "scale", [0], [(0, 0, 0)])])
    actor.modifiers += [TwoBoneIK(actor, *ARM, (1, 2, 3)), LookAt(actor, ARM, (1, 2, 3))]
    actor.play_action("move")
    assert places(actor, *ARM) == near(0)


@given(points)
def test_a_head_faces_its_target_and_does_not_roll(folder, target):
    assume(math.hypot(target[0], target[2]) > 0)
    actor = limb(folder, [(0, 0, 0)])
    bend(actor, LookAt(actor, "j0", target, limit=math.pi))
    head = actor.joint_matrix("j0")
    assert head[:3, 2] == near(np.array(target) / np.linalg.norm(target))
    assert head[1, 0] == near(0) and head[1, 1] > 0


@pytest.mark.parametrize(("options", "degrees"), [({}, 90), ({"limit": math.pi / 6}, 30), ({"weight": 0.5}, 45)])
def test_a_look_has_a_limit_and_a_weight(folder, options, degrees):
    actor = limb(folder, [(0, 0, 0)])
    bend(actor, LookAt(actor, "j0", (1, 0, -1), **options))
    angle = math.radians(degrees)
    assert actor.joint_matrix("j0")[:3, 2] == near(np.array([math.sin(angle), 0, math.cos(angle)]))


def test_a_head_at_its_limit_does_not_flip_upwards_for_a_target_behind(folder):
    actor = limb(folder, [(0, 0, 0)])
    bend(actor, LookAt(actor, "j0", (0.01, 0.1, -1)))
    assert actor.joint_matrix("j0")[0, 2] > 0.99


def test_the_neck_shares_the_turn(folder):
    actor = limb(folder, [(0, 0, 0), (0, 1, 0), (0, 2, 0)])
    bend(actor, LookAt(actor, ARM, (5, 2, 0)))
    assert [math.degrees(math.asin(min(actor.joint_matrix(j)[0, 2], 1))) for j in ARM] == pytest.approx(
        [30, 60, 90], 1e-3
    )


def test_a_creature_may_face_another_way(folder):
    actor = limb(folder, [(0, 0, 0)])
    bend(actor, LookAt(actor, "j0", (0, 0, 3), forward=(1, 0, 0)))
    assert actor.joint_matrix("j0")[:3, 0] == near(np.array([0, 0, 1]))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda actor: TwoBoneIK(actor, "j0", "j1", "j22"), "Did you mean 'j2'"),
        (lambda actor: TwoBoneIK(actor, "j2", "j1", "j0"), "from the body outwards"),
        (lambda actor: TwoBoneIK(actor, "j0", "j1", "j1"), "each once"),
        (lambda actor: ChainIK(actor, "j0"), "2 or more"),
        (lambda actor: ChainIK(actor, ARM, (1, 2)), "three numbers"),
        (lambda actor: ChainIK(actor, ARM, (1, 2, math.nan)), "finite"),
        (lambda actor: ChainIK(actor, ARM, weight=2), "from 0 to 1"),
        (lambda actor: LookAt(actor, "j0", forward=(0, 0, 0)), "no length"),
        (lambda actor: setattr(LookAt(actor, "j0"), "target", "north"), "three numbers"),
    ],
)
def test_a_bad_argument_is_named_where_it_is_given(folder, make, words):
    with pytest.raises(KitbakeError, match=words):
        make(limb(folder, BENT))
