"""What the index says of a clip: its mask, loop, events and extras."""

import bpy
import pytest

from kitbake.exporter.pipeline import describe
from kitbake.exporter.settings import Settings
from support.exports import export_scene
from support.rigs import channel, constrain, drive, exported
from support.scenes import add_action, add_bend, add_box, add_rig, add_tube, turn
from support.teams import add_hero, add_stretch
from support.three import play, read_index

NOD = channel("upper", "rotation_quaternion")


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    return rig


def clips(tmp_path, **settings):
    exported(tmp_path, **settings)
    return read_index(tmp_path / "rig")["clips"]


def test_a_mask_has_what_is_keyed_even_at_rest_and_not_what_only_rides_along(rig, tmp_path):
    add_bend("sway", rig, bone="lower")
    add_action("hold", rig, {NOD: {1: turn(0), 5: turn(0)}})
    add_box("sword@rig", parent=rig, bone="upper")
    assert {name: entry["mask"] for name, entry in clips(tmp_path).items()} == {"sway": ["lower"], "hold": ["upper"]}


def test_a_mask_has_what_constraints_and_drivers_move(empty_scene, tmp_path):
    bones = {name: ((n, 0, 0), (n, 0, 1), None) for n, name in enumerate(("copied", "driven", "posed", "aimed"))}
    rig = add_rig(bones=bones | {"control": ((9, 0, 0), (9, 0, 1), None)})
    for name in bones:
        add_box(f"on {name}", parent=rig, bone=name)
    constrain(rig.pose.bones["copied"], "COPY_ROTATION", rig, "control")
    constrain(rig.pose.bones["aimed"], "DAMPED_TRACK", rig, "control")
    drive(rig.pose.bones["driven"], "location", "x", index=0, rig=rig, bone="control")
    rig.pose.bones["posed"].rotation_quaternion = turn(40)
    add_bend("turn", rig, bone="control")
    assert clips(tmp_path)["turn"]["mask"] == ["copied", "driven"]


def test_a_mask_has_a_mesh_whose_shape_key_a_bone_drives(rig, tmp_path):
    body = bpy.data.objects["body"]
    body.shape_key_add(name="Basis")
    key = body.shape_key_add(name="bulge")
    key.data[0].co.x += 0.2
    drive(key, "value", "x", rig=rig, bone="upper")
    add_bend("bend", rig)
    add_bend("sway", rig, bone="lower")
    masks = {name: set(entry["mask"]) for name, entry in clips(tmp_path).items()}
    assert masks == {"bend": {"upper", "body"}, "sway": {"lower"}}


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_a_clip_loops_by_its_flag_else_if_its_ends_are_equal(rig, tmp_path, mode):
    add_action("there and back", rig, {NOD: {1: turn(10), 6: turn(50), 11: turn(10)}})
    add_action("full turn", rig, {NOD: {frame: turn(90 * frame) for frame in range(5)}})
    add_action("nearly", rig, {NOD: {1: turn(10), 6: turn(50), 11: turn(10.3)}})
    add_action("pose", rig, {NOD: {1: turn(10)}})
    flagged = add_bend("flagged", rig)
    flagged.use_frame_range, flagged.frame_start, flagged.frame_end, flagged.use_cyclic = True, 1, 11, True
    looping = {name for name, entry in clips(tmp_path, mode=mode).items() if entry["loop"]}
    assert looping == {"there and back", "full turn", "flagged"}


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_the_words_of_its_name_decide_with_the_motion_and_the_listing_agrees(rig, tmp_path, mode):
    for name in ("Idle", "Sword_Attack", "Cyclic Punch"):
        action = add_action(name, rig, {NOD: {1: turn(10), 6: turn(50), 11: turn(10)}})
    action.use_frame_range, action.frame_start, action.frame_end, action.use_cyclic = True, 1, 11, True
    for name in ("Walk", "twirl"):  # The frame that would repeat the first is left out.
        add_action(name, rig, {NOD: {frame: turn(30 * frame) for frame in range(12)}}, interpolation="LINEAR")
    add_bend("Run_Stop", rig)
    expected = {
        "Idle": (True, "its name says 'idle', and its ends meet"),
        "Sword_Attack": (False, "its name says 'attack'"),
        "Cyclic Punch": (True, "its action is cyclic"),
        "Walk": (True, "its name says 'walk', and its ends nearly meet"),
        "twirl": (False, "its ends differ"),
        "Run_Stop": (False, "its ends differ"),
    }
    assert {name: (entry["loop"], entry["loop_why"]) for name, entry in clips(tmp_path, mode=mode).items()} == expected
    assert {clip.name: (clip.loop, clip.loop_why) for clip in describe(Settings(mode=mode)).assets[0].clips} == expected


def test_the_listing_sees_a_mesh_whose_ends_differ(rig):
    add_action("there and back", rig, {NOD: {1: turn(10), 6: turn(50), 11: turn(10)}})
    assert describe(Settings()).assets[0].clips[0].loop_why == "its ends meet"
    bpy.data.objects["body"].modifiers.new("Wave", "WAVE")
    assert describe(Settings()).assets[0].clips[0].loop_why == "its ends differ"


def test_the_index_lists_the_nodes_that_are_not_blenders(tmp_path):
    hero = add_hero()
    add_stretch("stretch", hero.rig)
    hero.rig.data.bones["lower"].name = "slot_stretch"
    add_box("badge", parent=add_box("hat", parent=hero.rig, bone="top"))
    export_scene(tmp_path)
    added = read_index(tmp_path / "rig")["added_nodes"]
    assert added == {"rig": "root", "upper_stretch": "leaf", "hat_pivot": "pivot", "slot_hand": "slot"}
    blenders = {*hero.rig.data.bones.keys(), *bpy.data.objects.keys()}
    assert set(play(tmp_path / "rig", None)[0].nodes) - blenders == added.keys() - {"rig"}


def test_markers_of_an_action_are_events_in_seconds(rig, tmp_path):
    action = add_bend("bend", rig, frames=(5, 35))
    for name, frame in (("land", 20), ("lift", 5), ("lift", 35), ("too late", 36)):
        action.pose_markers.new(name).frame = frame
    events = [(event["name"], event["time"]) for event in clips(tmp_path)["bend"]["events"]]
    assert events == [("lift", 0), ("land", 0.5), ("lift", 1)]


def test_custom_properties_are_extras(rig, tmp_path):
    add_bend("bend", rig)["damage"] = {"least": 2, "kinds": [0.5, 1.5]}
    rig["faction"] = "élves"
    add_box("sword@rig", parent=rig, bone="upper")["weight"] = 3
    assert clips(tmp_path)["bend"]["extras"] == {"damage": {"least": 2, "kinds": [0.5, 1.5]}}
    index = read_index(tmp_path / "rig")
    assert (index["extras"], index["items"]["sword"]["extras"]) == ({"faction": "élves"}, {"weight": 3})
