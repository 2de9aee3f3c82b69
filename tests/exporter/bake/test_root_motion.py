"""Ground travel and turning move from the hips to the root."""

import math

import numpy as np
import pytest

from kitbake.exporter.pipeline import verify
from support.distance import distance_mm
from support.rigs import channel, exported, weigh
from support.scenes import add_action, add_box, add_rig, turn
from support.three import play, read_index
from support.truth import sample, worst_mm

# Bones that point along Y have Blender's own axes.
BONES = {
    name: ((x, 0, z), (x, 0.2, z), parent)
    for name, x, z, parent in (
        ("base", 0, 0, None),
        ("centre", 0, 1, "base"),
        *((f"thigh{side}", side, 0.9, "centre") for side in (-0.2, 0.2)),
        *((f"foot{side}", side, 0.1, f"thigh{side}") for side in (-0.2, 0.2)),
        ("chest", 0, 1.5, "centre"),
    )
}
TIMES = np.arange(31) / 30


@pytest.fixture
def rig(empty_scene):
    rig = add_rig(bones=BONES)
    weights = dict(zip(list(BONES)[1:], ({0: 1, 6: 1, 7: 1}, {1: 1}, {2: 1}, {3: 1}, {4: 1}, {5: 1}), strict=True))
    weigh(add_box("body", (0.5, 0.3, 2), location=(0, 0, 1), parent=rig), rig, weights)
    return rig


def walk(rig, mover="centre", degrees=0):
    """Two metres along Blender's -Y in a second, with a bob of the hips."""
    path = (lambda name: name) if mover == "rig" else lambda name: channel(mover, name)
    (rig if mover == "rig" else rig.pose.bones[mover]).rotation_mode = "XYZ"
    keys = {
        channel("centre", "location"): {0: (0, 0, 0), 15: (0, 0, 0.1), 30: (0, 0, 0)},
        path("location"): {0: (0, 0, 0), 15: (0, -1, 0.1 * (mover == "centre")), 30: (0, -2, 0)},
        path("rotation_euler"): {0: (0, 0, 0), 30: (0, 0, math.radians(degrees))},
    }
    add_action("walk", rig, keys, interpolation="LINEAR", assign=True)


def entry(tmp_path, clip="walk"):
    return read_index(tmp_path / "rig")["clips"][clip]


@pytest.mark.parametrize("mode", ["bones", "frames"])
@pytest.mark.parametrize("mover", ["centre", "base", "rig"])
def test_the_root_travels_and_the_pose_is_unchanged(rig, tmp_path, mover, mode):
    walk(rig, mover)
    sword = add_box("sword@rig", parent=rig, bone="chest")
    exported(tmp_path, root_motion=True, mode=mode)
    motion = entry(tmp_path)["root_motion"]
    assert [*motion["travel"], motion["turn"], motion["speed"]] == pytest.approx([0, 0, 2, 0, 2], abs=1e-4)
    assert entry(tmp_path)["loop"]
    played = play(tmp_path / "rig", "walk", TIMES)
    assert np.array([frame.nodes["rig"][:3, 3] for frame in played]) == pytest.approx(
        TIMES[:, None] * [0, 0, 2], abs=1e-3
    )
    assert played[15].nodes["centre"][:3, 3] == pytest.approx([0, 1.1, 1], abs=1e-3)
    assert worst_mm(tmp_path / "rig", "walk", ["body"]) <= 1
    hips = np.linalg.inv(played[-1].nodes["base"]) @ played[-1].nodes["centre"]
    assert hips[:3, 3] == pytest.approx([0, 0, 1], abs=1e-3)
    assert worst_mm(tmp_path / "rig", "walk", [sword], item="sword") <= 1
    assert verify(tmp_path).problems == ()


@pytest.mark.once
@pytest.mark.parametrize("degrees", [90, -270, 400])
def test_the_root_turns_with_the_hips(rig, tmp_path, degrees):
    walk(rig, degrees=degrees)
    exported(tmp_path, root_motion=True)
    angle = math.radians(degrees)
    assert entry(tmp_path)["root_motion"]["turn"] == pytest.approx(angle, abs=1e-4)
    (last,) = play(tmp_path / "rig", "walk", [1])
    assert last.nodes["rig"][:3, 2] == pytest.approx([math.sin(angle), 0, math.cos(angle)], abs=2e-3)
    assert worst_mm(tmp_path / "rig", "walk", ["body"]) <= 1


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_in_place_the_root_stays_and_the_index_has_the_travel(rig, tmp_path, mode):
    walk(rig, degrees=90)
    exported(tmp_path, in_place=True, mode=mode)
    motion = entry(tmp_path)["root_motion"]
    assert motion["in_place"] and motion["travel"] == pytest.approx([0, 0, 2], abs=1e-4)
    (standing,) = sample(["body"], [0])
    for time, frame in zip(TIMES, play(tmp_path / "rig", "walk", TIMES), strict=True):
        assert frame.nodes["rig"] == pytest.approx(np.eye(4), abs=1e-6)
        assert distance_mm(frame.vertices, standing + np.array([0, 0.1 - abs(time - 0.5) / 5, 0])) <= 1
    assert verify(tmp_path).problems == ()


def test_without_the_option_the_root_stays(rig, tmp_path):
    walk(rig)
    exported(tmp_path)
    assert "root_motion" not in entry(tmp_path) and not entry(tmp_path)["loop"]
    assert play(tmp_path / "rig", "walk", [1])[0].nodes["rig"] == pytest.approx(np.eye(4))


def test_a_root_bone_that_travels_keeps_the_sway_of_the_hips_out_of_the_root(rig, tmp_path):
    keys = {channel("centre", "location"): {0: (0, 0, 0), 15: (0.1, 0, 0), 30: (0, 0, 0)}}
    add_action("walk", rig, keys | {channel("base", "location"): {0: (0, 0, 0), 30: (0, -2, 0)}}, assign=True)
    exported(tmp_path, root_motion=True)
    assert play(tmp_path / "rig", "walk", [0.5])[0].nodes["rig"][:3, 3] == pytest.approx([0, 0, 1], abs=1e-3)


def test_a_somersault_is_no_turn(rig, tmp_path):
    keys = {channel("centre", "rotation_quaternion"): {frame: turn(12 * frame) for frame in range(31)}}
    add_action("roll", rig, keys | {channel("centre", "location"): {0: (0, 0, 0), 30: (0, -2, 0)}}, assign=True)
    exported(tmp_path, root_motion=True)
    for frame in play(tmp_path / "rig", "roll", TIMES):
        assert frame.nodes["rig"][:3, :3] == pytest.approx(np.eye(3), abs=1e-3)
    assert worst_mm(tmp_path / "rig", "roll", ["body"]) <= 1


def test_travel_is_in_metres_on_a_scaled_and_turned_rig(rig, tmp_path):
    walk(rig)
    rig.scale, rig.rotation_euler, rig.location = (-3, 3, 3), (0, 0, math.pi / 2), (7, 8, 0)
    exported(tmp_path, root_motion=True)
    assert entry(tmp_path)["root_motion"]["travel"] == pytest.approx([6, 0, 0], abs=1e-4)
    assert worst_mm(tmp_path / "rig", "walk", ["body"]) <= 1


def test_a_pose_has_no_speed(rig, tmp_path):
    add_action("pose", rig, {channel("centre", "location"): {1: (1, 0, 0)}}, assign=True)
    exported(tmp_path, root_motion=True)
    assert entry(tmp_path, "pose")["root_motion"]["speed"] == 0
    assert worst_mm(tmp_path / "rig", "pose", ["body"]) <= 1


def test_an_object_without_bones_travels_too(empty_scene, tmp_path):
    cart = add_box("rig", (1, 2, 1))
    add_action("walk", cart, {"location": {0: (0, 0, 0), 30: (3, 0, 1)}}, assign=True)
    exported(tmp_path, root_motion=True)
    assert entry(tmp_path)["root_motion"]["travel"] == pytest.approx([3, 0, 0])
    assert worst_mm(tmp_path / "rig", "walk", [cart]) <= 1


def test_hips_that_travel_under_a_root_bone_that_only_sways(rig, tmp_path):
    keys = {channel("base", "location"): {0: (0, 0, 0), 15: (0.02, 0, 0), 30: (0, 0, 0)}}
    add_action("walk", rig, keys | {channel("centre", "location"): {0: (0, 0, 0), 30: (0, -2, 0)}}, assign=True)
    exported(tmp_path, root_motion=True)
    assert entry(tmp_path)["root_motion"]["travel"] == pytest.approx([0, 0, 2], abs=1e-4)


def chain(*names, heights=(0, 1, 1.5)):
    return {n: ((0, 0, z), (0, 0.2, z), above) for n, z, above in zip(names, heights, (None, *names), strict=False)}


IK_FEET = {
    f"{part}{side}": ((side, y, 0), (side, y + 0.1, 0), parent)
    for side in (-0.2, 0.2)
    for part, y, parent in (("control", 0, "base"), ("toe", 0.1, f"control{side}"))
}


@pytest.mark.parametrize(
    ("bones", "hips"),
    [
        (chain("ship_root", "body", "head"), "body"),
        (chain("root", "whip", "mixamorig:Hips", heights=(0, 0.5, 1)), "mixamorig:Hips"),
        (chain("HipsRoot", "Bip01 Pelvis", "head"), "Bip01 Pelvis"),
        (BONES | IK_FEET, "centre"),
    ],
)
def test_hips_are_found_by_whole_words_and_by_shape(empty_scene, tmp_path, bones, hips):
    rig = add_rig(bones=bones)
    for bone in bones:
        add_box(f"on {bone}", parent=rig, bone=bone)
    add_action("walk", rig, {channel(hips, "location"): {0: (0, 0, 0), 30: (0, -2, 0)}})
    exported(tmp_path, root_motion=True)
    assert entry(tmp_path)["root_motion"]["travel"] == pytest.approx([0, 0, 2], abs=1e-4)
