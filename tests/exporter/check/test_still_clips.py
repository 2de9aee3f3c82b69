"""Keys that move nothing in the files get a true warning, and a pose gets none."""

import bpy
import pytest

from support.deforming import add_material, add_modifier, add_shape_key
from support.exports import export_scene
from support.gltf_files import document_of
from support.rigs import channel, exported, message, weigh
from support.scenes import add_action, add_bend, add_rig, add_tube, curves_of, turn

BONES = {name: ((0, 0, z), (0, 0, z + 1), None) for z, name in enumerate(("lower", "upper"))}


@pytest.fixture
def rig(empty_scene):
    rig = add_rig(bones=BONES)
    weigh(add_tube(), rig, {"lower": 1}).parent = rig
    return rig


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_a_bone_that_moves_no_mesh_until_it_is_weighted(rig, tmp_path, mode):
    add_bend("wag", rig)
    for _ in range(2):  # The second export bakes nothing.
        text = message(exported(tmp_path, warnings=["still-clip"], mode=mode), "still-clip")
        assert "rig.wag" in text and "the bone 'upper'" in text
    weigh(bpy.data.objects["body"], rig, {"upper": {0: 1}})
    exported(tmp_path, mode=mode)


def test_a_missing_bone_does_not_hide_the_true_cause(rig, tmp_path):
    keys = {channel(bone, "location"): {1: (0, 0, 0), 9: (1, 1, 1)} for bone in BONES}
    for curve in curves_of(add_action("wag", rig, keys, assign=True))[:3]:
        curve.data_path = channel("gone", "location")
    text = message(exported(tmp_path, warnings=["missing-bones", "still-clip"]), "still-clip")
    assert "'upper'" in text and "gone" not in text


def test_a_muted_shape_key_and_a_modifier_that_is_off(rig, tmp_path):
    body = bpy.data.objects["body"]
    add_shape_key(body, "smile", lambda _: (0, 0, 1)).mute = True
    add_action("rig.grin", body.data.shape_keys, {'key_blocks["smile"].value': {1: 0, 9: 1}})
    add_modifier(body, "DISPLACE", show_viewport=False)
    add_action("rig.swell.body", body, {'modifiers["Displace"].strength': {1: 0, 9: 1}})
    causes = {p.subject: p.cause for p in export_scene(tmp_path).problems if p.code == "still-clip"}
    assert "the shape key 'smile'" in causes["rig.grin"] and "Displace" in causes["rig.swell"]


def test_a_range_that_misses_the_keys(rig, tmp_path):
    action = add_bend("bend", rig, bone="lower")
    action.use_frame_range, action.frame_start, action.frame_end = True, 20, 30
    assert "outside its frames, 20 to 30" in message(exported(tmp_path, warnings=["still-clip"]), "still-clip")


def test_a_held_pose_and_travel_that_is_taken_out_are_no_fault(rig, tmp_path):
    add_action("hold", rig, {channel("lower", "rotation_quaternion"): {1: turn(20), 9: turn(20)}})
    add_action("slide", rig, {channel("lower", "location"): {1: (0, 0, 0), 9: (1, 0, 0)}})
    exported(tmp_path, in_place=True)


@pytest.mark.parametrize("also_bends", [False, True])
def test_keys_on_a_material_input_that_has_no_track(rig, tmp_path, also_bends):
    material, shader = add_material("paint", bpy.data.objects["body"])
    keys = {shader.inputs["IOR"].path_from_id("default_value"): {1: 1.5, 9: 2}}
    add_action("shine", material.node_tree, keys, assign=True)
    if also_bends:
        add_bend("bend", rig, bone="lower", assign=True)
    text = message(exported(tmp_path, warnings=["material-keys"]), "material-keys")
    assert "'IOR' of the node 'Principled BSDF' in 'paint'" in text


def test_keys_inside_a_node_group_are_a_track(rig, tmp_path):
    material, shader = add_material("paint", bpy.data.objects["body"])
    group = bpy.data.node_groups.new("wear", "ShaderNodeTree")
    group.interface.new_socket("Value", in_out="OUTPUT", socket_type="NodeSocketFloat")
    value = group.nodes.new("ShaderNodeValue").outputs[0]
    group.links.new(value, group.nodes.new("NodeGroupOutput").inputs[0])
    node = material.node_tree.nodes.new("ShaderNodeGroup")
    node.node_tree = group
    material.node_tree.links.new(node.outputs[0], shader.inputs["Roughness"])
    add_action("wear", group, {value.path_from_id("default_value"): {1: 0.1, 9: 0.9}}, assign=True)
    exported(tmp_path)
    assert "roughnessFactor" in str(document_of(tmp_path / "rig/rig.wear.glb")["animations"])
