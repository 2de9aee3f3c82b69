"""Each kind of motion as FBX, in Autodesk's SDK and Blender's importer, against the scene that was exported."""

import json

import bpy
import numpy as np
import pytest

from support import fbx
from support.deforming import add_grid, add_modifier, add_shape_key
from support.distance import distance_mm
from support.equipment import add_cape
from support.gltf_files import document_of
from support.godot import GODOT
from support.hazards import six_weights
from support.rigs import channel, exported, message
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, curves_of, reset, turn
from support.teams import add_hero, add_stretch
from support.three import play_file, read_index
from support.truth import sample

pytestmark = pytest.mark.once


def assert_plays(folder, clip, objects, actions, frames, importers=(fbx.in_sdk, fbx.in_blender), items=()):
    """The clip starts on frame 1. Blender's importer replaces the open file."""
    render, origin = bpy.context.scene.render, read_index(folder)["origin"]
    expected = sample(objects, frames, actions)
    moments = [fbx.At(clip, (frame - 1) * render.fps_base / render.fps, items) for frame in frames]
    for importer in importers:
        played = importer(folder, moments, folder.parent / "scratch")
        errors = [distance_mm(seen + origin, wanted) for seen, wanted in zip(played, expected, strict=True)]
        assert errors == pytest.approx([0] * len(frames), abs=1), importer.__name__


def add_walker():
    rig = add_rig()
    body = add_tube(rig=rig)
    add_action("walk", rig, {channel("lower", "location"): {1: (0, 0, 0), 11: (0.5, 0.1, 2)}}, assign=True)
    return rig, body


@pytest.mark.parametrize(("engine", "up", "travel"), [("unity", "Y", (50, 0, 200)), ("unreal", "Z", (50, -200, 0))])
def test_one_plain_root_has_the_root_motion_in_centimetres(empty_scene, tmp_path, engine, up, travel):
    rig, body = add_walker()
    exported(tmp_path, engine=engine, root_motion=True)
    assert_plays(tmp_path / "rig", "walk", [body], {rig: "walk"}, [6, 11])
    for name in ("rig.fbx", "rig@walk.fbx"):
        reset()
        (armature,) = (ob for ob in fbx.import_fbx(tmp_path / "rig" / name) if ob.type == "ARMATURE")
        (root,) = (bone for bone in armature.pose.bones if not bone.parent)
        # The importer puts the file's unit and axes on the armature, and keeps the bones as the file has them.
        assert np.array(root.bone.matrix_local) == pytest.approx(np.eye(4), abs=1e-6)
        assert np.array(armature.matrix_world)[:3, "XYZ".index(up)] == pytest.approx((0, 0, 0.01), abs=1e-6)
    bpy.context.scene.frame_set(10)
    assert tuple(root.matrix.translation) == pytest.approx(travel, abs=0.1)


def test_the_stamp_tells_unity_of_loops_events_and_root_motion(empty_scene, tmp_path):
    add_walker()
    action = bpy.data.actions["walk"]
    action.use_frame_range, action.frame_start, action.frame_end, action.use_cyclic = True, 1, 11, True
    action.pose_markers.new('schritt "ä"\\').frame = 4
    exported(tmp_path, engine="unity", root_motion=True)
    # These are the steps of engines/unity/KitbakeImporter.cs.
    data = (tmp_path / "rig/rig@walk.fbx").read_bytes()
    mark = data[:1024].index(b"Kitbake stamp ")
    stamp = json.loads(data[mark + 14 + 32 : mark + int.from_bytes(data[mark - 4 : mark], "little")].decode("ascii"))
    assert stamp["events"] == [{"name": 'schritt "ä"\\', "time": pytest.approx(0.1)}]
    assert (stamp["loop"], stamp["motion_root"]) == (True, "actor_root")


def test_objects_without_a_skin_move_jump_and_hide(empty_scene, tmp_path):
    chest = add_box("chest", (1, 1, 1))
    lid = add_box("lid", (1, 0.8, 0.1), parent=chest, location=(0, 0.1, 0.6))
    gem = add_box("gem", parent=lid, location=(0.2, 0, 0.3))
    gem.scale.x = -1
    add_shape_key(gem, "grow", lambda co: co)
    keys = {"rotation_euler": {1: (0, 0, 0), 9: (0.6, 2.5, 7)}, "location": {1: (0, 0, 1), 5: (0, 2, 1)}}
    for curve in curves_of(add_action("chest.open.lid", lid, keys, assign=True)):
        curve.keyframe_points[0].interpolation = "CONSTANT" if curve.data_path == "location" else "LINEAR"
    add_action("chest.open.gem", gem, {"hide_render": {1: False, 7: True, 9: False}}, assign=True)
    add_action("chest.open.keys", gem.data.shape_keys, {'key_blocks["grow"].value': {1: 0, 9: 1}}, assign=True)
    exported(tmp_path, engine="unreal")
    assert_plays(tmp_path / "chest", "open", [chest, lid, gem], {}, [4, 5, 7, 9])


@pytest.mark.godot
@pytest.mark.skipif(not GODOT.exists(), reason="set KITBAKE_GODOT to Godot 4.6")
def test_steps_and_jumps_stay_sharp_between_frames(empty_scene, tmp_path):
    """The location only steps, and the scale jumps and then grows."""
    box = add_box("box")
    keys = {"location": {1: (0, 0, 0), 3: (0, 0, 1)}, "scale": {1: (1, 1, 1), 3: (2, 2, 2), 5: (3, 3, 3)}}
    for curve in curves_of(add_action("hop", box, keys, interpolation="LINEAR", assign=True)):
        curve.keyframe_points[0].interpolation = "CONSTANT"
    exported(tmp_path, engine="unity")
    assert_plays(tmp_path / "box", "hop", [box], {}, [2.5, 3, 3.5], [fbx.in_godot])


@pytest.mark.parametrize(("fps", "base"), [(25, 1), (30, 1.001), (17, 1)])
def test_any_frame_rate_is_the_files_own(tmp_path, fps, base):
    reset(fps).render.fps_base = base
    rig = add_rig()
    body = add_tube(rig=rig)
    add_bend("bend", rig)
    exported(tmp_path, engine="unity")
    assert_plays(tmp_path / "rig", "bend", [body], {rig: "bend"}, [7], [fbx.in_blender])
    render = bpy.context.scene.render
    assert render.fps / render.fps_base == pytest.approx(fps / base)


def test_keys_between_frames_are_carried_and_reported(empty_scene, tmp_path):
    box = add_box("box")
    keys = {"location": {1: (0, 0, 0), 2.5: (0, 0, 1), 4.5: (0, 0, 0)}}
    action = add_action("hop", box, keys, interpolation="LINEAR", assign=True)
    action.use_frame_range, action.frame_start, action.frame_end = True, 1, 4.5
    report = exported(tmp_path, engine="unity", warnings=["engine-cannot-play", "fbx-cannot-carry"])
    assert "loses the motion between them in: 'hop'" in message(report, "engine-cannot-play")
    assert "a little longer: 'hop'" in message(report, "fbx-cannot-carry")
    for curve in curves_of(action):
        curve.keyframe_points[1].co.x, curve.keyframe_points[2].co.x = 3, 5
    action.frame_end = 5
    exported(tmp_path / "mended", engine="unity")
    reset()
    (seen,) = fbx.in_blender(tmp_path / "box", [fbx.At("hop", 1.5 / 30)])
    assert seen[:, 1].mean() + read_index(tmp_path / "box")["origin"][1] == pytest.approx(1, abs=0.001)


def test_eight_weights(empty_scene, tmp_path):
    body = six_weights()
    exported(tmp_path, engine="unity", weights=8, correctives=0)
    assert_plays(tmp_path / "rig", "pull", [body], {}, [6], [fbx.in_blender])  # FBX2glTF keeps four.


def test_stretch_and_shear_are_carried_and_unreal_is_warned_of_shear(tmp_path):
    hero = add_hero()
    add_stretch("stretch", hero.rig)
    exported(tmp_path / "unreal", engine="unreal", skeleton="used")
    hero.rig.data.bones["top"].inherit_scale = "FULL"
    report = exported(tmp_path / "unreal", engine="unreal", skeleton="used", warnings=["engine-cannot-play"])
    assert "Unreal plays no shear, which these joints have: 'top'" in message(report, "engine-cannot-play")
    exported(tmp_path, engine="unity", skeleton="used")
    objects, items = [hero.body, hero.tunic], ("tunic",)
    assert_plays(tmp_path / "rig", "stretch", objects, {hero.rig: "stretch"}, [6, 11], [fbx.in_sdk], items)


def test_mesh_frames_and_their_pieces_play_in_their_own_file(empty_scene, tmp_path):
    sheet = add_grid(cuts=3)
    add_modifier(sheet, "WAVE", height=0.3, width=0.6)
    add_modifier(sheet, "ARRAY", count=1)
    add_action("grow", sheet, {'modifiers["Array"].count': {1: 1, 5: 2, 8: 2}}, interpolation="CONSTANT", assign=True)
    report = exported(tmp_path, engine="unreal", compact=True, warnings=["engine-cannot-play"])
    assert "mesh frames only on their own file's meshes" in message(report, "engine-cannot-play")
    assert len(document_of(tmp_path / "sheet/sheet.grow.glb")["meshes"]) == 2
    assert_plays(tmp_path / "sheet", "grow", [sheet], {}, [3, 4, 5, 8])


def test_a_baked_item_and_a_skinned_mesh_that_hides(tmp_path):
    hero = add_hero()
    cape = add_cape("cape", hero.rig)
    add_action("rig.bend.body", hero.body, {"hide_render": {1: False, 5: True, 11: True}}, assign=True)
    bpy.data.actions.remove(hero.sway)
    exported(tmp_path, engine="unity", prefer="frames", skeleton="used", warnings=["engine-cannot-play"])
    objects, actions = [hero.body, cape], {hero.rig: "bend"}
    assert_plays(tmp_path / "rig", "bend", objects, actions, [1, 4, 8], [fbx.in_sdk], ("cape",))


def test_unreal_is_warned_of_shape_keys_that_differ_under_one_name(empty_scene, tmp_path):
    rig = add_rig()
    meshes = [add_tube("body", rig), add_tube("coat", rig, radius=0.3)]
    keys = [add_shape_key(mesh, "puff", lambda co: (0.1, 0, 0)) for mesh in meshes]
    add_bend("bend", rig)
    add_action("rig.bend.body", meshes[0].data.shape_keys, {'key_blocks["puff"].value': {1: 0, 11: 1}})
    report = exported(tmp_path, engine="unreal", warnings=["engine-cannot-play"])
    assert "these differ: 'puff'" in message(report, "engine-cannot-play")
    keys[1].name = "billow"
    exported(tmp_path, engine="unreal")


def test_odd_names_stay_text(empty_scene, tmp_path):
    bones = {
        "mixamorig:Hüfte": ((0, 0, 0), (0, 0, 1), None),
        'a::b "骨"\x01': ((0, 0, 1), (0, 0, 2), "mixamorig:Hüfte"),
    }
    rig = add_rig("Kitbake stamp 精灵", bones)
    body = add_tube("Körper", rig)
    rig.pose.bones[0]["Lcl Scaling"] = 5
    add_action("a@b/ç", rig, {rig.pose.bones[1].path_from_id("rotation_quaternion"): {1: turn(0), 6: turn(50)}})
    exported(tmp_path, engine="unity")
    folder = tmp_path / rig.name
    assert read_index(folder)["clips"]["a@b/ç"]["fbx"] == "Kitbake stamp 精灵@a_b_ç.fbx"
    assert_plays(folder, "a@b/ç", [body], {rig: "a@b/ç"}, [6])
    armature = bpy.data.objects["Armature of the model"]
    assert set(bones) < set(armature.pose.bones.keys())
    assert json.loads(armature.pose.bones["mixamorig:Hüfte"]["extras"]) == {"Lcl Scaling": 5}


def add_crate():
    crate = add_box("crate_LOD0", (1, 2, 3))
    add_object("slot.top", parent=crate, location=(0, 0.5, 1.5))
    for name in ("crate_LOD1", "UCX_crate_LOD0", "crate-colonly"):
        add_box(name, parent=crate).hide_render = True
    return crate


def test_a_static_asset_for_unity_has_no_joints_and_hides_its_colliders(empty_scene, tmp_path):
    (expected,) = sample([add_crate()], [1])
    (asset,) = exported(tmp_path, engine="unity").assets
    folder = tmp_path / asset.name
    reset()
    objects = {ob.name: ob for ob in fbx.import_fbx(folder / read_index(folder)["fbx"])}
    assert {ob.type for ob in objects.values()} == {"MESH", "EMPTY"}
    assert {name for name, ob in objects.items() if ob.hide_viewport} == {"UCX_crate_LOD0", "crate-colonly"}
    assert distance_mm(sample([objects["crate_LOD0"]], [1])[0], expected) < 0.01


def test_a_static_asset_for_unreal_has_its_collision_and_sockets(empty_scene, tmp_path):
    add_crate()
    report = exported(tmp_path, engine="unreal", warnings=["engine-cannot-play"])
    assert "lack them: 'crate-colonly', 'crate_LOD1'" in message(report, "engine-cannot-play")
    folder = tmp_path / report.assets[0].name
    (frame,) = play_file(fbx.through_sdk(folder / read_index(folder)["fbx"], tmp_path / "scratch"))
    assert set(frame.meshes) == {"crate_LOD0", "UCX_crate_LOD0"}
    assert frame.nodes["SOCKET_top"][:3, 3] == pytest.approx((0, 1.5, -0.5), abs=1e-5)
