"""An action plays on what its channels fit, whatever holds it."""

import bpy
import pytest

from support.deforming import add_material, add_shape_key, travel_mm
from support.gltf_files import document_of
from support.panel import library, played, takes
from support.rigs import add_strip, channel, exported, message
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, assign_action, curves_of, turn
from support.three import read_index
from support.truth import worst_mm

OTHER_BONES = {"lower": ((0, 0, 0), (0, 0, 1), None)} | dict.fromkeys(("tail", "fin"), ((0, 0, 1), (0, 0, 2), "lower"))


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    return rig


def stash(owner, action):
    add_strip(owner, action, track=f"[Action Stash].{len(bpy.data.actions):03}").mute = True


def made_on(owner, name, path, values):
    """An action that Blender has tied to the type of `owner`, with a curve that `owner` has nothing for."""
    owner["key"] = 0.0
    action = add_action(name, owner, {'["key"]': values}, assign=True)
    curves_of(action)[0].data_path = path
    del owner["key"]
    return action


@pytest.mark.parametrize("hold", [stash, assign_action, lambda ob, action: add_strip(ob, action, track="go", repeat=2)])
@pytest.mark.parametrize("holder", ["body", "hat", "stand"])
def test_bones_keyed_on_another_part_move_the_rig(rig, tmp_path, hold, holder):
    add_box("hat", parent=rig, bone="upper")
    add_object("stand", parent=rig)
    hold(bpy.data.objects[holder], add_bend("run", rig))
    exported(tmp_path)
    assert {name: played(take) for name, take in takes().items()} == {"run": {"rig": "run"}}
    assert worst_mm(tmp_path / "rig", "run", ["body", "hat"], actions={rig: "run"}) <= 1


@pytest.mark.parametrize("assigned_to_both", [False, True])
def test_the_objects_own_channels_play_on_the_mesh_only_where_blender_shows_that(rig, tmp_path, assigned_to_both):
    body = bpy.data.objects["body"]
    keys = {
        channel("upper", "rotation_quaternion"): {1: turn(0), 9: turn(50)},
        "location": {1: (0, 0, 0), 9: (1, 0, 0)},
    }
    assign_action(body, add_action("run", rig, keys, assign=assigned_to_both))
    exported(tmp_path)
    actions = {rig: "run", body: "run" if assigned_to_both else None}
    assert worst_mm(tmp_path / "rig", "run", [body], actions=actions) <= 1


def test_a_prop_or_another_rig_passes_an_action_on(rig):
    fish = add_rig("fish", OTHER_BONES)
    add_tube("scales", fish)
    stash(add_box("crate"), add_bend("bend", rig))
    stash(rig, add_bend("flick", fish, bone="tail"))
    swim = {channel(bone, "location"): {1: (0, 0, 0), 5: (0, 1, 0)} for bone in OTHER_BONES}
    stash(rig, add_action("swim", fish, swim))  # It moves the one bone that the two share, on both.
    found = {asset.name: sorted(take.name for take in asset.takes) for asset in library().assets}
    assert found == {"crate": [], "fish": ["flick", "swim"], "rig": ["bend", "swim"]}


def test_bones_that_no_armature_has_make_no_frozen_clip(empty_scene, tmp_path):
    made_on(add_box("crate"), "run", channel("gone", "location"), {1: 0.0, 9: 1.0})
    assert "no armature has" in message(exported(tmp_path, warnings=["unplaced-action"]), "unplaced-action")
    assert read_index(tmp_path / "crate")["clips"] == {}


@pytest.mark.parametrize("holder", ["mesh data", "armature data", "shape keys"])
def test_bones_keyed_on_another_type_of_data(rig, tmp_path, holder):
    body = bpy.data.objects["body"]
    add_shape_key(body, "unused", lambda _: (0, 0, 0.1))
    owner = {"mesh data": body.data, "armature data": rig.data, "shape keys": body.data.shape_keys}[holder]
    made_on(owner, "slide", channel("upper", "location"), {1: 0.0, 9: 0.5})
    add_box("hat", parent=rig, bone="upper")  # With this, Blender has to play the action.
    exported(tmp_path)
    add_action("truth", rig, {channel("upper", "location"): {1: (0, 0, 0), 9: (0.5, 0, 0)}})
    assert worst_mm(tmp_path / "rig", "slide", [body, "hat"], actions={rig: "truth"}) <= 1


@pytest.mark.parametrize("holder", ["body", "rig"])
def test_shape_keys_keyed_on_an_object(rig, tmp_path, holder):
    add_shape_key(bpy.data.objects["body"], "smile", lambda _: (0, 0, 0.25))
    made_on(bpy.data.objects[holder], "grin", 'key_blocks["smile"].value', {1: 0.0, 9: 1.0})
    exported(tmp_path)
    assert travel_mm(tmp_path / "rig", "grin") == pytest.approx(250, abs=1)


def test_a_material_keyed_on_an_object_is_that_objects(rig, tmp_path):
    add_material("skin", bpy.data.objects["body"])
    hat = add_box("hat", parent=rig)
    _, shader = add_material("felt", hat)
    made_on(hat, "shine", shader.inputs["Metallic"].path_from_id("default_value"), {1: 0.0, 9: 1.0})
    exported(tmp_path)
    assert [material["name"] for material in document_of(tmp_path / "rig/rig.shine.glb")["materials"]] == ["felt"]


def test_keys_on_what_is_no_number_do_nothing(rig, tmp_path):
    bone = rig.pose.bones["upper"]
    bone["list"], bone["text"], bone["group"], bone["link"] = [{"a": 1}], "leg", {"inner": 0.5}, rig
    add_action("spare", rig, {channel("lower", "location"): {1: (0, 0, 0), 5: (0, 0, 0)}})
    paths = [f'["{name}"]' for name in ("list", "text", "group", "link")] + ['["group"]["inner"]', ".name"]
    keys = {channel(name, "scale"): {1: (1, 1, 1), 5: (2, 2, 2)} for name in ("lower", "upper")}
    bend = add_action("bend", rig, keys | {channel("upper", "rotation_quaternion"): {1: turn(0), 5: turn(50)}})
    for curve, path in zip(curves_of(bend), paths, strict=False):
        curve.data_path, curve.array_index = f'pose.bones["upper"]{path}', 0
    exported(tmp_path, warnings=["unkeyed-property"])  # Of the number inside the group.
    assert (bone["text"], bone["group"]["inner"], bone["list"][0]["a"]) == ("leg", 0.5, 1)
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={rig: "bend"}) <= 1


def test_editing_a_misplaced_action_bakes_only_its_clip(rig, tmp_path):
    add_bend("walk", rig)
    assign_action(bpy.data.objects["body"], run := add_bend("run", rig))
    exported(tmp_path)
    curves_of(run)[0].keyframe_points[-1].co.y -= 0.2
    assert [clip.name for clip in exported(tmp_path).assets[0].clips if clip.baked] == ["run"]
