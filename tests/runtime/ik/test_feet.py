import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.runtime import FootPlacement, KitbakeError
from support.limbs import figure, in_world, lengths, limb, places, raycast_of
from support.puppet import near, track

pytestmark = pytest.mark.once

TWO = [(0.1, 0), (-0.1, 0)]
FOUR = [(x, z) for z in (0.5, -0.5) for x in (0.1, -0.1)]
SIX = [*FOUR, (0.4, 0), (-0.4, 0)]


def creature(folder, hips, **options):
    """A leg at each (x, z): the hip at 0.9, bones of 0.5, the ankle at 0.1, a sole from 0.05 behind to 0.15 ahead."""
    joints, flesh = {"trunk": ("root", (0, 1, 0))}, {"trunk": [(0, 1.5, 0)]}
    for n, (x, z) in enumerate(hips):
        joints |= {f"hip{n}": ("trunk", (x, 0.9, z)), f"knee{n}": (f"hip{n}", (x, 0.5, z + 0.3))}
        joints[f"foot{n}"] = (f"knee{n}", (x, 0.1, z))
        flesh |= {f"foot{n}": [(x, 0, z - 0.05), (x, 0, z + 0.15)]}
    return figure(folder, joints, flesh=flesh, **options)


def stand(actor, height, **options):
    feet = FootPlacement(actor, raycast_of(height), **options)
    actor.modifiers.append(feet)
    return feet


def gaps(actor, feet, height):
    """How far each heel and toe is above the ground."""
    return np.array([y - height(x, z) for x, y, z in in_world(actor.vertices()[1:], feet)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("feet")


@pytest.mark.parametrize("hips", [TWO, FOUR, SIX])
def test_legs_are_found_by_their_shape(folder, hips):
    legs = stand(creature(folder, hips), lambda x, z: 0).legs
    assert legs == tuple((f"hip{n}", f"knee{n}", f"foot{n}") for n in range(len(hips)))


def short_legs(folder, foot_parent):
    """Knees below a quarter of the height, and boots that follow the shins down to the floor."""
    joints, flesh = {"trunk": ("root", (0, 1, 0))}, {"trunk": [(0, 3, 0)]}
    for n, x in enumerate((0.1, -0.1)):
        joints |= {f"hip{n}": ("trunk", (x, 0.9, 0)), f"knee{n}": (f"hip{n}", (x, 0.5, 0.1))}
        flesh[f"knee{n}"] = [(x, 0, 0.1)]
        if foot_parent:
            joints[f"foot{n}"] = (foot_parent.format(n), (x, 0.02, 0.1))
            flesh[f"foot{n}"] = [(x, 0, 0.3)]
    return figure(folder, joints, flesh=flesh, pointing_down=("knee0", "knee1"))


@pytest.mark.parametrize("foot_parent", ["knee{}", "root", None])
def test_short_legs_whose_feet_are_children_or_controls_or_missing(folder, foot_parent):
    actor = short_legs(folder, foot_parent)
    feet = stand(actor, lambda x, z: 0.1 * (x > 0))
    bones = ("hip", "knee", "foot") if foot_parent else ("hip", "knee")
    assert feet.legs == tuple(tuple(f"{bone}{n}" for bone in bones) for n in range(2))
    assert gaps(actor, feet, lambda x, z: 0.1 * (x > 0)) == pytest.approx(0, abs=0.003)


def test_level_ground_changes_nothing(folder):
    actor = creature(folder, FOUR)
    animated = actor.node_matrices()
    stand(actor, lambda x, z: 0)
    assert actor.node_matrices() == near(animated)


@pytest.mark.parametrize("from_behind", [False, True])
@pytest.mark.parametrize("height", [0.3, -0.3])
def test_ground_above_and_below_the_feet_is_found(folder, height, from_behind):
    actor = creature(folder, TWO)
    animated = actor.vertices()
    actor.modifiers.append(FootPlacement(actor, raycast_of(lambda x, z: height, from_behind=from_behind)))
    assert actor.vertices() - animated == near(np.tile([0, height, 0], (5, 1)))


def test_a_foot_does_not_climb_onto_a_low_ceiling(folder):
    floor, deck = raycast_of(lambda x, z: -0.1), raycast_of(lambda x, z: 0.55)

    def raycast(origin, direction, distance):
        if direction[1] > 0:
            return (origin[0], 0.5, origin[2]), (0, -1, 0)
        return deck(origin, direction, distance) or floor(origin, direction, distance)

    actor = creature(folder, TWO)
    actor.modifiers.append(FootPlacement(actor, raycast))
    assert actor.vertices()[1:, 1] == near(-0.1)


@pytest.mark.parametrize("hit", [None, ((0, math.nan, 0), (0, 1, 0)), ((0, -50, 0), (0, 1, 0))])
def test_with_no_ground_in_reach_the_clip_plays_as_it_is(folder, hit):
    actor = creature(folder, TWO)
    animated = actor.vertices()
    actor.modifiers.append(FootPlacement(actor, lambda *ray: hit))
    assert actor.vertices() == near(animated)


def test_one_foot_on_a_kerb(folder):
    actor = creature(folder, TWO)
    stand(actor, lambda x, z: 0.2 if x > 0 else 0)
    assert places(actor, "foot0", "foot1") == near(np.array([(0.1, 0.3, 0), (-0.1, 0.1, 0)]))
    assert places(actor, "hip0", "hip1")[:, 1] == near(1)
    assert places(actor, "knee0")[0] == near(np.array([0.1, 0.65, math.sqrt(0.5**2 - 0.35**2)]))


def test_the_body_crouches_for_a_foot_far_below(folder):
    actor = creature(folder, TWO)
    stand(actor, lambda x, z: 0 if x > 0 else -0.6)
    assert places(actor, "foot0", "foot1")[:, 1] == near([0.1, -0.5])
    assert lengths(places(actor, "hip1", "knee1", "foot1")) == near(0.5)
    assert 0.9 < lengths(places(actor, "hip1", "foot1"))[0] < 0.98


def test_a_lifted_foot_keeps_its_lift(folder):
    actor = creature(folder, TWO, tracks=[track("foot0", "translation", [0], [(0, -0.25, -0.3)])])
    actor.play_action("move")
    feet = stand(actor, lambda x, z: 0.25 + x)
    assert gaps(actor, feet, lambda x, z: 0.25 + x) == near([0.15 * math.sqrt(2)] * 2 + [0, 0])


@given(st.sampled_from([TWO, FOUR, SIX]), st.floats(-0.5, 0.5), st.floats(-0.5, 0.5), st.floats(-7, 7))
def test_soles_lie_on_any_slope_wherever_the_actor_stands(folder, hips, rise_x, rise_z, heading):
    def height(x, z):
        return 3 + rise_x * x + rise_z * z

    actor = creature(folder, hips)
    feet = stand(actor, height)
    feet.position, feet.heading = (10, height(10, -20), -20), heading
    assert gaps(actor, feet, height) == near(0)
    for leg in feet.legs:
        assert lengths(places(actor, *leg)) == near(0.5)


@pytest.mark.parametrize(("hips", "tilt", "rise"), [(FOUR, None, 0.4), (FOUR, 0.5, 0.2), (TWO, None, 0), (TWO, 1, 0.4)])
def test_four_legs_tilt_with_the_slope_and_two_stay_upright(folder, hips, tilt, rise):
    actor = creature(folder, hips)
    stand(actor, lambda x, z: 0.4 * z, tilt=tilt)
    assert actor.joint_matrix("trunk")[:3, 2] == near(np.array([0, rise, 1]) / math.hypot(rise, 1))


def test_a_tilted_body_stands_square_to_the_slope_at_its_animated_height(folder):
    actor = creature(folder, FOUR)
    stand(actor, lambda x, z: 0.5 * z)
    assert places(actor, *(f"hip{n}" for n in range(4))).mean(axis=0) == near(np.array([0, 0.72, -0.36]))


def test_a_sole_across_an_edge_rests_level_on_the_higher_step(folder):
    actor = creature(folder, TWO)
    stand(actor, lambda x, z: 0.15 if z > 0.1 else 0)
    assert actor.vertices()[1:, 1] == near(0.15)


@pytest.mark.parametrize("rate", [30, 144])
def test_the_body_eases_at_the_same_pace_at_any_frame_rate(folder, rate):
    floor = [0]
    actor = creature(folder, TWO)
    stand(actor, lambda x, z: floor[0], smoothing=0.25)
    actor.pose()
    floor[0] = 0.2
    for step in range(1, rate + 1):
        actor.update(1 / rate)
        time = 8 * step / rate
        assert places(actor, "trunk")[0, 1] == near(1.2 - 0.2 * (1 + time) * math.exp(-time))
        assert actor.vertices()[1:, 1] == near(0.2)


def test_the_body_does_not_jump_when_the_game_snaps_the_actor_up_a_step(folder):
    actor = creature(folder, TWO)
    feet = stand(actor, lambda x, z: 0)
    actor.pose()
    actor.update(1 / 60)
    feet.position = (0, 0.2, 0)
    assert in_world(places(actor, "trunk"), feet)[0, 1] == near(1)


@pytest.mark.parametrize("far", [True, False])
def test_a_teleport_or_a_reset_takes_up_the_ground_at_once(folder, far):
    actor = creature(folder, TWO)
    feet = stand(actor, lambda x, z: 0.3 * (z > 0.5))
    actor.pose()
    feet.position = (0, 0, 100 if far else 1)
    if not far:
        feet.reset()
    assert places(actor, "trunk")[0, 1] == near(1.3)


@pytest.mark.parametrize("weight", [0, 0.5])
def test_a_weight_fades_it_out(folder, weight):
    actor = creature(folder, TWO)
    stand(actor, lambda x, z: 0.2, weight=weight)
    assert actor.vertices()[1:, 1] == near(0.2 * weight)


def test_one_named_leg_without_a_mesh(folder):
    actor = limb(folder, [(0, 0.9, 0), (0, 0.5, 0.3), (0, 0.1, 0)])
    stand(actor, lambda x, z: 0.2, legs=[["j0", "j1", "j2"]])
    assert places(actor, "j2")[0] == near(np.array([0, 0.3, 0]))


@given(
    st.lists(st.floats(-5, 5) | st.none(), min_size=3, max_size=3),
    st.sampled_from([0, 1e-12, 0.01, 1e6]),
    st.booleans(),
)
def test_wild_ground_and_legs_of_no_length_stay_finite(folder, heights, dt, collapsed):
    def raycast(origin, direction, distance):
        y = heights[int(origin[2] * 20) % 3]
        return None if y is None else ((origin[0], y, origin[2]), (y, 0, 0))

    actor = limb(folder, [(0, 0, 0)] * 3) if collapsed else creature(folder, FOUR)
    feet = FootPlacement(actor, raycast, [["j0", "j1", "j2"]] if collapsed else None, reach=10)
    actor.modifiers.append(feet)
    for step in range(4):
        feet.position = (0, 0, 0.07 * step)
        actor.update(dt)
        assert np.isfinite(actor.node_matrices()).all()


def test_mistakes_are_explained(folder):
    with pytest.raises(KitbakeError, match="Name each leg's joints"):
        stand(limb(folder, [(0, 0, 0), (0, 1, 0)]), lambda x, z: 0)
    actor = creature(folder, TWO)
    with pytest.raises(KitbakeError, match="3 or more"):
        stand(actor, lambda x, z: 0, legs=[["hip0", "foot0"]])
    with pytest.raises(KitbakeError, match="a list of joints for each leg"):
        stand(actor, lambda x, z: 0, legs=["foot0", "foot1"])
    actor.modifiers.append(FootPlacement(actor, lambda *ray: 0.5))
    with pytest.raises(KitbakeError, match=r"Return \(point, normal\) or None"):
        actor.pose()
