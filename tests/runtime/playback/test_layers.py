"""How layers, masks and fades combine."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.runtime import Actor, Below, Pose
from support.exports import export_scene
from support.puppet import GLOW, LEAF, degrees, near, x
from support.scenes import add_bend, add_rig, add_tube
from support.three import read_index

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("options", "leg", "spine", "arm"),
    [
        ({}, 0.5, 5, 15),
        ({"weight": 0.25}, 0.5, 1.25, 4.5),
        ({"blend_mode": "replace"}, 0, 5, 15),
        ({"blend_mode": "add"}, 0.5, 0, 6),
        ({"blend_mode": "add", "weight": 0.5}, 0.5, 0, 3.5),
        ({"blend_mode": "add", "reference": "idle"}, 0.5, 5, 17),
        ({"mask": ["spine", "leg"]}, 0, 5, 1),
        ({"mask": Below("arm.R")}, 0.5, 0, 15),
        ({"mask": Below("spine")}, 0.5, 5, 15),
    ],
)
def test_a_strike_over_a_walk(actor, options, leg, spine, arm):
    actor.play_action("strike", layer=2, **options)
    actor.play_action("walk")
    actor.update(0.5)
    assert [x(actor, joint) for joint in ("leg", "spine", "arm.R")] == near([leg, spine, arm])


def test_the_lowest_layer_poses_every_joint(actor):
    actor.play_action("walk", layer=3, mask=["leg"])
    actor.update(0.5)
    assert x(actor, "arm.R") == near(1)


@pytest.mark.parametrize(("mask", "scale"), [(None, 2), (["arm.R"], 2), (["spine"], 1)])
def test_a_joints_leaf_comes_along(actor, mask, scale):
    actor.play_action("walk")
    actor.play_action("strike", layer=1, mask=mask)
    assert actor.pose().scale[actor.skeleton.index[LEAF], 1] == scale


def test_rotations_blend_by_angle(actor):
    actor.play_action("bend", weight=0.25)
    actor.update(1)
    assert degrees(actor, "spine") == pytest.approx(22.5, abs=1e-4)


def test_add_turns_in_the_joints_own_axes_and_multiplies_scale(actor):
    actor.play_action("bend")
    actor.play_action("twist", layer=1, blend_mode="add")
    actor.update(1)  # A quarter turn about z, then one about the joint's y; 6 / 2 times the size.
    assert actor.joint_matrix("spine")[:3, :3] == near(3 * np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]]))


def test_a_pose_clip_is_added_against_rest_and_any_pose_can_be_the_reference(actor):
    actor.play_action("strike")
    actor.play_action("pose", layer=1, blend_mode="add")
    actor.play_action("strike", layer=2, blend_mode="add", reference=actor.skeleton.rest)
    assert x(actor, "spine") == near(5 + 7 + 5)


def test_blendin_starts_from_the_pose_at_that_moment(actor):
    actor.play_action("walk")
    actor.update(0.5)
    actor.play_action("idle", blendin=4)
    assert x(actor, "leg") == near(0.5)
    actor.update(0.1)
    assert x(actor, "leg") == near(0.75 * 0.5 + 0.25 * -1)
    actor.update(0.3)
    assert x(actor, "leg") == near(-1)


def test_an_upper_layer_fades_in_and_out_over_the_moving_one(actor):
    actor.play_action("walk")
    actor.play_action("strike", layer=1, blendin=4)
    actor.update(0.2)
    assert (x(actor, "leg"), x(actor, "arm.R")) == near((0.2, (0.4 + 12) / 2))
    actor.update(0.2)
    actor.stop_action(1, blendout=4)
    actor.update(0.2)
    assert (x(actor, "leg"), x(actor, "arm.R")) == near((0.6, (1.2 + 14) / 2))
    actor.update(0.2)
    assert x(actor, "arm.R") == near(1.6)


_CALLS = st.tuples(
    st.sampled_from(["walk", "strike", "bend", "twist", "blink", None]),
    st.sampled_from(["blend", "replace", "add"]),
    st.sampled_from([0.3, 1]),
    st.integers(0, 2),
)


@given(st.lists(_CALLS, max_size=40))
def test_no_interruption_pops(puppet, calls):
    actor = Actor.load(puppet)
    actor.play_action("idle")
    for clip, mode, weight, layer in calls:
        actor.update(0.03)
        before, glow = actor.vertices(), actor.material_values()["skin"][GLOW]
        if clip is None:
            actor.stop_action(max(layer, 1), blendout=20)
        else:
            actor.play_action(clip, layer=layer, blendin=20, blend_mode=mode, weight=weight)
        assert actor.vertices() == pytest.approx(before, rel=1e-4, abs=1e-4)
        assert actor.material_values()["skin"][GLOW] == near(glow)


def test_endless_interruptions_leave_other_joints_playing(actor):
    actor.play_action("walk", play_mode="loop")
    for number in range(1234):
        actor.play_action(("strike", "bend")[number % 2], layer=1, blendin=50)
        actor.update(0.01)
    assert x(actor, "leg") == near(0.34)


def test_shape_keys_and_materials_that_a_clip_leaves_alone_show_through(actor):
    assert actor.shape_keys()["body"] == near([0, 0.25])
    assert actor.material_values()["skin"]["/pbrMetallicRoughness/baseColorFactor"] == near([1, 1, 1, 1])
    actor.play_action("smile")
    actor.play_action("blink", layer=1, weight=0.5)
    actor.play_action("strike", layer=2, mask=["leg"])
    actor.update(0.5)
    assert actor.shape_keys()["body"] == near([0.5, 0.625])
    assert actor.material_values()["skin"][GLOW] == near([0.6, 0.25, 0])
    assert actor.vertices()[1] == near([1, 1.625, 0.5])
    actor.play_action("walk", layer=2, blend_mode="replace")
    assert actor.shape_keys()["body"] == near([0, 0.25])


def test_shape_keys_add(actor):
    actor.play_action("smile")
    actor.play_action("smile", layer=1, blend_mode="add", weight=0.5)
    actor.update(0.4)
    assert actor.shape_keys()["body"] == near([0.6, 0.25])


class Lift:
    """Raises the hips by their own height, for each second that has passed."""

    seconds = 0

    def advance(self, dt):
        self.seconds += dt

    def apply(self, actor, pose):
        translation = pose.translation.copy()
        translation[1, 1] += self.seconds * actor.joint_matrix("hips")[1, 3]
        return Pose(translation, pose.rotation, pose.scale)


def test_modifiers_run_in_order_and_everything_shows_their_result(actor):
    actor.modifiers += [Lift(), Lift()]
    actor.update(1)
    assert (actor.joint_matrix("hips")[1, 3], actor.slot_matrix("hand")[1, 3]) == near((4, 5))
    assert actor.vertices()[1, 1] == near(4.25)
    actor.modifiers.pop()
    assert actor.joint_matrix("hips")[1, 3] == near(2)


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_bone_that_is_called_like_a_leaf_is_not_in_its_parents_mask(empty_scene, tmp_path, is_listed):
    bone = "arm_stretch" if is_listed else "arm_stretch.l"
    rig = add_rig(bones={"arm": ((0, 0, 0), (0, 0, 1), None), bone: ((0, 0, 0), (0, 0, 2), "arm")})
    add_tube(rig=rig)
    add_bend("elbow", rig, 60, bone=bone)
    add_bend("shoulder", rig, 10, bone="arm")
    export_scene(tmp_path)
    if not is_listed:  # As in the indexes of earlier versions.
        index = read_index(tmp_path / "rig")
        del index["added_nodes"]
        (tmp_path / "rig/rig.kit.json").write_text(json.dumps(index))
    actor = Actor.load(tmp_path / "rig")
    actor.play_action("elbow")
    actor.play_action("shoulder", layer=1)
    actor.update(1)
    assert abs(actor.pose().rotation[actor.joint_index(bone), 3]) == pytest.approx(np.cos(np.radians(30)), abs=1e-3)
