"""Add > From Motion Files. Blender's evaluation of the deforming bones is held against its own import of the motion."""

import math
import shutil

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from kitbake.operators import state
from support.captured_step import add_human, bone_matrices, misses, write_files
from support.exports import export_scene
from support.panel import played, ranges, takes
from support.rigify import open_rigify
from support.rigs import channel, constrain, drive
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, curves_of, save, turn
from support.snapshot import changes, snapshot
from support.truth import sample, worst_mm

MOST_DEGREES = 10
MOST_SLIDE = 0.005  # In leg lengths.
QUATERNIUS = ["UpperArm", "LowerArm", "UpperLeg", "LowerLeg", "Foot"]


@pytest.fixture(scope="module")
def motion(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("motion"))


@pytest.fixture
def human(motion, addon):
    return add_human()


def add(*paths, asset="human"):
    """Returns the codes of the warnings."""
    files = [{"name": path.name} for path in paths]
    assert bpy.ops.kitbake.add_motion_clips(asset=asset, directory=str(paths[0].parent), files=files) == {"FINISHED"}
    return [problem.code for problem in state.now.motions[asset].problems]


def assert_follows(motion, rig, actions="human.step", **spelling):
    degrees, slide = misses(motion, rig, actions if isinstance(actions, dict) else {rig: actions}, **spelling)
    assert degrees < MOST_DEGREES
    assert slide < MOST_SLIDE


def keyed_bones(action="human.step"):
    return {curve.data_path.split('"')[1] for curve in curves_of(bpy.data.actions[action])}


def connect(rig):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.use_connect = bool(bone.parent) and bone.head == bone.parent.tail
    bpy.ops.object.mode_set(mode="OBJECT")


def without_actions(changed):
    return {key: values for key, values in changed.items() if not key.startswith(("actions", "Action ", "keys of "))}


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"])
def test_an_fk_rig_follows_in_any_rotation_mode_also_between_keys(motion, human, mode):
    bpy.context.scene.render.fps = 40
    for bone in human.pose.bones:
        bone.rotation_mode = mode
    assert add(motion.glb) == []
    assert_follows(motion, human)
    assert {bone.rotation_mode for bone in human.pose.bones} == {mode}


def test_connected_bones_follow_on_an_armature_that_is_moved_turned_and_scaled(motion, human):
    connect(human)
    assert human.data.bones["hips"].use_connect
    human.matrix_world = Matrix.Translation((3, -2, 1)) @ Matrix.Rotation(2, 4, "Z") @ Matrix.Scale(0.01, 4)
    assert add(motion.glb) == []
    assert_follows(motion, human)


@pytest.mark.parametrize("scale", [(-1, 1, 1), (1, 1, 1.3)])
def test_a_mirror_or_an_uneven_scale_acts_on_the_action_as_on_any_other(motion, addon, scale):
    rig = add_ik_legs(-math.pi / 2)
    rig.scale = scale
    assert add(motion.glb) == []
    rig.scale = (1, 1, 1)
    assert_follows(motion, rig)


def test_bones_follow_that_do_not_inherit_or_that_a_constraint_parents(motion, addon):
    rig = add_human(more={"upper_arm.L": ((0.18, 0, 1.38), (0.38, 0.02, 1.2), None)})
    child_of = constrain(rig.pose.bones["upper_arm.L"], "CHILD_OF", rig, "chest")
    child_of.inverse_matrix = rig.data.bones["chest"].matrix_local.inverted()
    rig.data.bones["upper_arm.R"].use_inherit_rotation = False
    rig.data.bones["hips"].use_local_location = False
    assert add(motion.glb) == []
    assert_follows(motion, rig)


def test_each_file_becomes_an_action_of_its_length_and_nothing_else_changes(motion, human):
    bpy.context.scene.render.fps = 24
    add_bend("step", human, bone="head", assign=True)
    before = snapshot()
    assert add(motion.bvh, motion.glb) == []
    assert without_actions(changes(before)) == {}
    assert ranges("human") == {"step": (1, 11), "capture": (1, pytest.approx(20.2)), "step_2": (1, pytest.approx(20.2))}
    assert state.active_clip().name == "capture"
    for name in ("human.capture", "human.step_2"):
        assert bpy.data.actions[name].use_fake_user
        assert [slot.identifier for slot in getattr(bpy.data.actions[name], "slots", ())] in ([], ["OBhuman"])
        assert_follows(motion, human, name)


def test_one_undo_takes_the_actions_back_and_keeps_the_map_in_view(motion, human):
    bpy.ops.ed.undo_push()
    files = [{"name": motion.glb.name}]
    bpy.ops.kitbake.add_motion_clips("EXEC_DEFAULT", True, directory=str(motion.glb.parent), files=files)
    assert len(bpy.data.actions) == 1
    bpy.ops.ed.undo()
    state.refresh()
    assert (len(bpy.data.actions), state.active_motions().pairs["LeftLeg"]) == (0, "shin.L")


def test_a_preview_goes_on_and_the_new_clip_previews(motion, human):
    add_bend("nod", human, bone="head")
    bpy.ops.kitbake.preview(asset="human", clip="nod")
    add(motion.glb)
    assert human.animation_data.action.name == "nod"
    bpy.ops.kitbake.preview(asset="human", clip="step")
    assert_follows(motion, human, {})
    bpy.ops.kitbake.end_preview()
    assert human.animation_data.action is None


def test_the_pose_stays_where_a_driver_needs_the_artists_own_scene(motion, human):
    drive(bpy.data.objects["body"], "location", "0", index=0)
    variable = bpy.data.objects["body"].animation_data.drivers[0].driver.variables.new()
    variable.type = "CONTEXT_PROP"
    variable.targets[0].data_path = "frame_current"
    before = snapshot()
    add(motion.glb)
    assert without_actions(changes(before)) == {}


def test_the_action_holds_what_only_other_clips_key(motion, addon):
    rig = add_human(more={"tail": ((0, 0.1, 0.9), (0, 0.4, 0.9), "hips")})
    add_bend("wag", rig, bone="tail", assign=True)
    bpy.context.scene.frame_set(11)
    add(motion.glb)
    rig.animation_data.action = bpy.data.actions["human.step"]
    bpy.context.scene.frame_set(5)
    assert rig.pose.bones["tail"].rotation_quaternion[:] == (1, 0, 0, 0)


def test_a_pose_that_other_clips_lose_is_reported_and_keying_it_there_keeps_it(motion, human):
    human.pose.bones["spine"].rotation_quaternion = turn(40)
    add_bend("nod", human, bone="head", assign=True)
    before = sample(["body"], [1])
    assert add(motion.glb) == ["unkeyed-pose"]
    assert "'spine'" in state.now.motions["human"].problems[0].cause
    bpy.ops.kitbake.preview(clip="nod")
    assert not np.allclose(sample(["body"], [1]), before, atol=0.01)
    bpy.ops.kitbake.end_preview()
    human.pose.bones["spine"].keyframe_insert("rotation_quaternion", frame=1)
    bpy.ops.kitbake.preview(clip="nod")
    np.testing.assert_allclose(sample(["body"], [1]), before, atol=1e-5)


def add_ik_legs(pole_angle, locks=()):
    """Straight legs, whose IK targets hang on the controls `sole.L` and `sole.R` by way of a heel."""
    more = {}
    for side, x in (("L", 0.1), ("R", -0.1)):
        more[f"thigh.{side}"] = (x, 0, 0.88), (x, 0, 0.48), "hips"
        more[f"shin.{side}"] = (x, 0, 0.48), (x, 0, 0.08), f"thigh.{side}"
        more[f"sole.{side}"] = (x, 0.05, 0), (x, -0.2, 0), "root"
        more[f"roll.{side}"] = (x, -0.15, 0), (x, 0, 0.08), f"sole.{side}"
        more[f"target.{side}"] = (x, 0, 0.08), (x, -0.15, 0), f"roll.{side}"
        more[f"pole.{side}"] = (x, -0.6, 0.48), (x, -0.7, 0.48), f"sole.{side}"
    rig = add_human(more=more)
    in_pose_space = {"owner_space": "POSE", "target_space": "POSE"}
    for side in "LR":
        for name in ("sole", "roll", "target", "pole"):
            rig.data.bones[f"{name}.{side}"].use_deform = False
        shin = rig.pose.bones[f"shin.{side}"]
        pole = {"pole_target": rig, "pole_subtarget": f"pole.{side}", "pole_angle": pole_angle}
        constrain(shin, "IK", rig, f"target.{side}", chain_count=2, **pole)
        constrain(rig.pose.bones[f"foot.{side}"], "COPY_ROTATION", rig, f"target.{side}", **in_pose_space)
        for axis in locks:
            setattr(shin, f"lock_ik_{axis}", True)
    return rig


@pytest.mark.parametrize(("pole_angle", "locks"), [(-math.pi / 2, "yz"), (0.7, "")])
def test_ik_legs_follow_by_their_controls_and_poles(motion, addon, pole_angle, locks):
    rig = add_ik_legs(pole_angle, locks)
    assert add(motion.glb) == []
    assert_follows(motion, rig)
    sole, foot = bone_matrices(rig, ["sole.R", "foot.R"], [25], {rig: "human.step"})[0]
    assert np.linalg.norm(sole[:3, 3] - foot[:3, 3]) == pytest.approx(math.hypot(0.05, 0.08), abs=1e-3)


def test_a_rig_that_copies_another_is_keyed_on_that_one(motion, human):
    controls = add_human("controls")
    bpy.data.objects.remove(controls.children[0])
    for bone in human.pose.bones:
        constrain(bone, "COPY_TRANSFORMS", controls, bone.name)
    controls.parent = human
    assert add(motion.glb) == []
    assert played(takes("human")["step"]) == {"controls": "human.step.controls"}
    assert_follows(motion, human, {controls: "human.step.controls"})


def test_a_head_follows_by_the_empty_that_it_looks_at(motion, human):
    add(motion.glb)
    free = bone_matrices(human, ["head"], [25], {human: "human.step"})
    aim = add_object("aim", location=(0, 0, 3))
    constrain(human.pose.bones["head"], "DAMPED_TRACK", aim)
    assert add(motion.glb) == []
    aimed = bone_matrices(human, ["head"], [25], {human: "human.step_2", aim: "human.step_2.aim"})
    np.testing.assert_allclose(aimed, free, atol=1e-3)


def test_a_bone_that_cannot_follow_is_named_with_its_angle(motion, human):
    limits = {f"use_limit_{axis}": True for axis in "xyz"}
    limit = constrain(human.pose.bones["forearm.L"], "LIMIT_ROTATION", owner_space="LOCAL", **limits)
    assert add(motion.glb) == ["rig-cannot-follow"]
    degrees, _ = misses(motion, human, {human: "human.step"})
    assert degrees > 60
    assert f"'forearm.L' by {degrees:.0f} degrees" in state.now.motions["human"].problems[0].cause
    limit.mute = True
    assert add(motion.glb) == []


def test_hips_that_cannot_travel_are_reported(motion, human):
    constrain(human.pose.bones["hips"], "LIMIT_LOCATION", use_min_z=True, min_z=0.9)
    assert add(motion.glb) == ["rig-cannot-follow"]


def test_the_elf_follows_by_its_empties_also_under_a_long_name(motion, elf_blend, addon, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    assert add(motion.glb, shutil.copy(motion.glb, motion.glb.with_stem("\u00e9" * 60)), asset="elven") == []
    actions = {"elven": "elven.step", "leftFoot": "elven.step.leftFoot", "rightFoot": "elven.step.rightFoot"}
    assert played(takes("elven")["step"]) == actions
    assert [len(take.bindings) for take in takes("elven").values()] == [3] * 6
    assert_follows(motion, bpy.data.objects["elven"], actions)
    export_scene(tmp_path, only=["elven.step"])
    assert worst_mm(tmp_path / "elven", "step", ["body"], actions=actions) <= 1


@pytest.mark.parametrize(("file", "name"), [("KnightCharacter", "HumanArmature"), ("Clara", "CharacterArmature")])
def test_other_peoples_ik_rigs_follow(motion, real_files, addon, file, name):
    bpy.ops.wm.open_mainfile(filepath=str(real_files / f"{file}.blend"))
    assert add(motion.glb, asset=name) == []
    assert_follows(motion, bpy.data.objects[name], f"{name}.step", words=QUATERNIUS)


def test_rigifys_controls_are_keyed_for_ik_and_fk_and_its_other_clips_stay(motion, addon, tmp_path):
    rig = open_rigify("basic_human", tmp_path / "rigify.blend")
    hands = [add_box(f"glove.{side}", parent=rig, bone=f"DEF-hand.{side}") for side in "LR"]
    add_action("reach", rig, {channel("hand_ik.L", "location"): {1: (0, 0, 0), 5: (-0.2, -0.2, 0.2)}})
    reach = sample(hands, [5], {rig: "reach"})

    assert add(motion.glb, asset="rig") == []
    bones = keyed_bones("rig.step")
    assert {"torso", "neck", "head", "foot_ik.L", "shin_fk.L"} <= bones
    assert not [bone for bone in bones if bone.startswith(("DEF-", "ORG-", "MCH-")) or "_parent" in bone]
    np.testing.assert_allclose(sample(hands, [5], {rig: "reach"}), reach, atol=1e-5)
    assert not export_scene(tmp_path).problems
    for clip, action in (("reach", "reach"), ("step", "rig.step")):
        assert worst_mm(tmp_path / "rig", clip, hands, actions={rig: action}) <= 1

    for ik_fk, has_pole in ((0.0, False), (0.0, True), (1.0, False)):
        for switches in (bone for bone in rig.pose.bones if "IK_FK" in bone):
            switches["IK_FK"], switches["pole_vector"] = ik_fk, has_pole
        rig.update_tag()
        assert_follows(motion, rig, "rig.step", name="DEF-{limb}.{side}")


def test_a_bad_file_leaves_all_as_it_was(motion, human, tmp_path):
    good, bad = shutil.copy(motion.glb, tmp_path / "a.glb"), tmp_path / "b.glb"
    bad.write_text("no motion")
    before = snapshot()
    with pytest.raises(RuntimeError, match=r"b\.glb"):
        add(good, bad)
    with pytest.raises(RuntimeError, match="None is picked"):
        bpy.ops.kitbake.add_motion_clips(asset="human")
    assert changes(before) == {}


def test_a_refused_skeleton_takes_back_the_files_before_it(motion, addon, tmp_path):
    snake = add_rig("snake")
    add_bend("coil", snake, assign=True)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "b.glb"))
    add_human()
    before = snapshot()
    with pytest.raises(RuntimeError, match=r"b\.glb: Its skeleton"):
        add(shutil.copy(motion.glb, tmp_path / "a.glb"), tmp_path / "b.glb")
    assert changes(before) == {}


def test_an_asset_without_bones_is_refused(motion, addon):
    add_box("crate")
    with pytest.raises(RuntimeError, match="It has no bones"):
        add(motion.glb, asset="crate")


def test_a_refused_match_can_be_mapped_by_hand(motion, addon):
    rig = add_rig()
    add_tube(rig=rig)
    with pytest.raises(RuntimeError, match="Unmatched in the motion: Hips"):
        add(motion.glb, asset="rig")
    assert "Spine1" in state.lists().source_bones
    bpy.ops.kitbake.map_bone(source="Spine", bone="lower")
    bpy.ops.kitbake.map_bone(source="Head", bone="upper")
    bpy.ops.kitbake.add_motion_clips_again()
    assert keyed_bones("rig.step") == {"lower", "upper"}
    assert state.active_motions().problems == []


def test_the_file_remembers_corrections_and_follows_a_renamed_bone(motion, human, tmp_path):
    add(motion.glb)
    assert state.active_motions().pairs["Head"] == "head"
    bpy.ops.kitbake.map_bone(source="Neck", bone="head")
    bpy.ops.kitbake.map_bone(source="Spine1", bone="head")  # It takes the bone from Neck.
    bpy.ops.kitbake.map_bone(source="LeftHand", bone="")
    bpy.ops.kitbake.map_bone(source="RightHand", bone="")
    bpy.ops.kitbake.unmap_bone(source="RightHand")
    with pytest.raises(RuntimeError, match="no such deforming bone"):
        bpy.ops.kitbake.map_bone(source="Head", bone="horn")
    human.data.bones["head"].name = "head.top"
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "a.blend")))
    state.refresh()
    assert state.active_asset().bone_map == {"Spine1": "head.top", "LeftHand": ""}
    assert bpy.context.scene["kitbake_choices"]["version"] == 1

    add(motion.glb)
    assert [state.active_motions().pairs[hand] for hand in ("LeftHand", "RightHand")] == ["", "hand.R"]
    rig = bpy.data.objects["human"]
    chest, head = bone_matrices(rig, ["chest", "head.top"], [25], {rig: "human.step"})[0, :, :3, :3]
    (corrected,) = bone_matrices(rig, ["head.top"], [25], {rig: "human.step_2"})[0, :, :3, :3]
    np.testing.assert_allclose(corrected, chest, atol=1e-3)
    assert not np.allclose(head, chest, atol=0.1)


def test_a_correction_to_a_deleted_bone_is_reported_and_does_not_stop_the_next_file(motion, addon):
    rig = add_human(more={"hat": ((0, 0, 1.7), (0, 0, 1.9), "head")})
    bpy.ops.kitbake.map_bone(asset="human", source="Head", bone="hat")
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.remove(rig.data.edit_bones["hat"])
    bpy.ops.object.mode_set(mode="OBJECT")
    add(motion.glb)
    assert "head" in keyed_bones()
    assert [problem.code for problem in state.now.overview.problems] == ["deleted-target"]
