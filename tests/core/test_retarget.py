"""A clip carried over to a skeleton with other names, axes and lengths, against worked values."""

import numpy as np
import pytest

from kitbake.core.clip import Clip
from kitbake.core.retarget import needs_retargeting, retarget
from support.puppet import near, skeleton, track, turn

pytestmark = pytest.mark.once
BONE_MAP = {"Pelvis": "hips", "Back": "spine", "Head": "head"}
TARGET = skeleton(["hips", "spine", "head"], [-1, 0, 1], [1, 0.5, 0.25])


@pytest.fixture
def source():
    """Twice the target's size and upright too, but with its bones along their own x."""
    tree = skeleton(["Pelvis", "Back", "Head", "Hat"], [-1, 0, 1, 2], [2, 0, 0, 0])
    tree.rest.rotation[0] = 0, 0, 0.5**0.5, 0.5**0.5
    tree.rest.translation[1:, 0] = 1, 0.5, 0.1
    return tree


def head_after_a_second(source, *tracks):
    clip = retarget(Clip("bow", tracks), source, TARGET, BONE_MAP)
    return TARGET.model_matrices(clip.poses(TARGET, np.array([1.0])))[0, 2, :3, 3]


def test_a_joint_turns_about_the_same_axis_of_model_space(source):
    # The source's own y is model space's -x.
    assert head_after_a_second(source, turn("Back", 0, 90, axis=1)) == near([0, 1.5, -0.25])


def test_travel_is_scaled_to_the_targets_size(source):
    stride = track("Pelvis", "translation", [0, 1], [[0, 2, 0], [6, 2, 0]])
    assert head_after_a_second(source, stride) == near([3, 1.75, 0])


def test_a_stretch_stays_along_the_bone(source):
    assert head_after_a_second(source, track("Back", "scale", [0], [[3, 1, 1]])) == near([0, 2.25, 0])


def test_unmapped_joints_are_dropped_and_other_channels_kept(source):
    smile = track("face", "weights", [0], [[1]])
    clip = retarget(Clip("bow", (turn("Hat", 0, 90), turn("Head", 0, 90), smile)), source, TARGET, BONE_MAP)
    assert (clip.name, [each.target for each in clip.tracks]) == ("bow", ["head", "face"])
    assert clip.tracks[1] is smile


def test_only_other_axes_need_retargeting(source):
    assert needs_retargeting(source, TARGET, BONE_MAP)
    assert not needs_retargeting(skeleton(list(BONE_MAP), [-1, 0, 1], [1, 0.5, 0.25]), TARGET, BONE_MAP)
