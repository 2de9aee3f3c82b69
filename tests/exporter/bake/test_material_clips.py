"""Animated material values, by value; textures in models, items and clips."""

from urllib.parse import unquote

import bpy
import numpy as np
import pytest

from kitbake.formats import merge
from kitbake.formats.gltf.read import read_model
from kitbake.runtime import Actor
from support.deforming import accessor_of, add_grid, add_material, add_modifier, exported
from support.gltf_files import document_of
from support.scenes import add_action, add_bend, add_box, add_rig, add_tube
from support.three import play
from support.truth import playing, step

BASE_COLOR = "pbrMetallicRoughness/baseColorFactor"


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_tube(rig=rig).data.uv_layers.new()
    add_bend("rig.cast", rig, frames=(1, 9))
    add_bend("rig.idle", rig, 5, frames=(1, 9))
    return rig


def path_of(socket):
    return socket.path_from_id("default_value")


def tracks_of(file):
    """(material, pointer) -> its values on frames 1 to 9."""
    document, found = document_of(file), {}
    (animation,) = document["animations"]
    for channel in (channel for channel in animation["channels"] if channel["target"]["path"] == "pointer"):
        _, _, number, pointer = channel["target"]["extensions"]["KHR_animation_pointer"]["pointer"].split("/", 3)
        sampler = animation["samplers"][channel["sampler"]]
        times, values = accessor_of(file, sampler["input"])[:, 0], accessor_of(file, sampler["output"])
        wanted = np.arange(9) / 30
        if sampler.get("interpolation") == "STEP":
            wanted = times[np.searchsorted(times, wanted, "right") - 1]
        values = np.stack([np.interp(wanted, times, column) for column in values.T], axis=1)
        found[document["materials"][int(number)]["name"], pointer] = values
    assert "KHR_animation_pointer" not in document.get("extensionsRequired", ())
    return found


def add_texture(shader, name, target="Base Color"):
    tree = shader.id_data
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.get(name) or bpy.data.images.new(name, 4, 4, alpha=True)
    node.image.generated_color = (len(name) / 20, 0.5, 0.5, 0.5)
    output = node.outputs["Alpha" if target == "Alpha" else "Color"]
    if target == "Normal":
        normal_map = tree.nodes.new("ShaderNodeNormalMap")
        tree.links.new(output, normal_map.inputs["Color"])
        output = normal_map.outputs[0]
    tree.links.new(output, shader.inputs[target])
    return node


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_every_value_is_a_track_and_other_clips_set_it_back(tmp_path, rig, mode):
    skin, shader = add_material("skin", bpy.data.objects["body"])
    ends = {
        "Base Color": ((0.1, 0.2, 0.3, 1), (1, 0, 0.5, 1)),
        "Alpha": (1, 0.2),
        "Metallic": (0, 1),
        "Roughness": (0.5, 0.1),
        "Emission Color": ((0, 0, 0, 1), (1, 0.5, 0, 1)),
        "Emission Strength": (0, 4),
    }
    add_action("rig.cast.skin", skin.node_tree, {path_of(shader.inputs[n]): {1: a, 9: b} for n, (a, b) in ends.items()})
    exported(tmp_path, "rig", ["unkeyed-property"], mode=mode)
    for clip, action in (("cast", "rig.cast.skin"), ("idle", None)):
        with playing({skin.node_tree: action}):
            rows = [{name: np.array(shader.inputs[name].default_value) for name in ends} for _ in step(range(1, 10))]
        blender = {name: np.array([row[name] for row in rows]).reshape(9, -1) for name in ends}
        tracks = {pointer: values for (_, pointer), values in tracks_of(tmp_path / "rig" / f"rig.{clip}.glb").items()}
        glow = tracks["emissiveFactor"] * tracks["extensions/KHR_materials_emissive_strength/emissiveStrength"]
        for played, expected in (
            (tracks[BASE_COLOR], np.hstack([blender["Base Color"][:, :3], blender["Alpha"]])),
            (tracks["pbrMetallicRoughness/metallicFactor"], blender["Metallic"]),
            (tracks["pbrMetallicRoughness/roughnessFactor"], blender["Roughness"]),
            (glow / 4, blender["Emission Color"][:, :3] * blender["Emission Strength"] / 4),
        ):
            np.testing.assert_allclose(played, expected, atol=0.004)
    assert document_of(tmp_path / "rig" / "rig.glb")["materials"][0]["alphaMode"] == "BLEND"


def test_the_model_has_no_material_track_and_holds_the_values_at_rest(tmp_path, rig):
    skin, shader = add_material("skin", bpy.data.objects["body"])
    add_box("gem@rig", parent=rig, bone="upper").data.materials.append(skin)
    shader.inputs["Roughness"].default_value = 0.25
    add_action("rig.cast.skin", skin.node_tree, {path_of(shader.inputs["Roughness"]): {1: 0.5, 9: 1}})
    driver = shader.inputs["Metallic"].driver_add("default_value").driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id, target.data_path = rig, 'pose.bones["upper"].rotation_quaternion[1]'
    rig.pose.bones["upper"].rotation_quaternion = (0.8, 0.6, 0, 0)
    bpy.context.view_layer.update()
    assert shader.inputs["Metallic"].default_value == pytest.approx(0.6)
    folder, _ = exported(tmp_path, "rig", ["unkeyed-property"], merged=True)
    for file in ("rig.glb", "gem@rig.glb"):
        assert b"KHR_animation_pointer" not in (folder / file).read_bytes()

    at_rest = {"/pbrMetallicRoughness/roughnessFactor": [0.25], "/pbrMetallicRoughness/metallicFactor": [0]}
    actor = Actor.load(folder)
    assert {pointer: actor.material_values()["skin"][pointer].tolist() for pointer in at_rest} == at_rest
    merge(folder, [], tmp_path / "all.glb", equip="gem")
    for file in (folder / "rig.merged.glb", tmp_path / "all.glb"):
        (reset,) = (clip for clip in read_model(file).clips if clip.name == "RESET")
        assert {track.path: track.values[0].tolist() for track in reset.tracks if track.is_material} == at_rest


def test_a_material_alone_makes_a_clip(tmp_path, empty_scene):
    glass, shader = add_material("glass", add_box("lamp"))
    keys = {path_of(shader.inputs["Roughness"]): {1: 0, 5: 1, 9: 0.5}}
    add_action("flicker", glass.node_tree, keys, interpolation="CONSTANT", assign=True)
    actor, _ = exported(tmp_path, "lamp")
    (values,) = tracks_of(actor / "lamp.flicker.glb").values()
    np.testing.assert_allclose(values[:, 0], [0, 0, 0, 0, 1, 1, 1, 1, 0.5], atol=0.002)


@pytest.mark.parametrize("is_baked", [False, True])
def test_a_bone_drives_an_items_material(tmp_path, rig, is_baked):
    blade = add_grid("blade@rig", 2, parent=rig, bone="upper")
    add_modifier(blade, "WAVE", show_viewport=is_baked)
    driver = add_material("steel", blade)[1].inputs["Metallic"].driver_add("default_value").driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id, target.data_path = rig, 'pose.bones["upper"].rotation_quaternion[1]'
    actor, _ = exported(tmp_path, "rig")
    for file in ("rig.cast.glb", *["blade@rig.cast.glb"] * is_baked):
        values = tracks_of(actor / file)["steel", "pbrMetallicRoughness/metallicFactor"]
        np.testing.assert_allclose(values[[0, 4, 8], 0], [0, 0.25, 0.5], atol=0.002)


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_a_scrolling_texture(tmp_path, empty_scene, mode):
    water, shader = add_material("water", add_grid("river"))
    tree, image = water.node_tree, add_texture(shader, "ripples")
    mapping = tree.nodes.new("ShaderNodeMapping")
    tree.links.new(tree.nodes.new("ShaderNodeTexCoord").outputs["UV"], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], image.inputs[0])
    keys = {path_of(mapping.inputs["Location"]): {1: (0, 0, 0), 9: (1, 0.5, 0)}}
    add_action("flow", tree, keys, interpolation="LINEAR", assign=True)
    actor, _ = exported(tmp_path, "river", mode=mode)
    offset = "pbrMetallicRoughness/baseColorTexture/extensions/KHR_texture_transform/offset"
    np.testing.assert_allclose(tracks_of(actor / "river.flow.glb")["water", offset][-1], [1, -0.5], atol=0.002)


def test_textures_are_in_the_model_and_not_in_its_clips(tmp_path, rig):
    _, shader = add_material("skin", bpy.data.objects["body"])
    shader.inputs["Emission Strength"].default_value = 1
    for target in ("Base Color", "Metallic", "Roughness", "Normal", "Emission Color"):
        add_texture(shader, target, target)
    add_texture(shader, "Base Color", "Alpha")
    actor, _ = exported(tmp_path, "rig", mode="frames")
    (material,) = document_of(actor / "rig.glb")["materials"]
    assert {"normalTexture", "emissiveTexture"} < material.keys() and material["alphaMode"] == "BLEND"
    assert {"baseColorTexture", "metallicRoughnessTexture"} <= material["pbrMetallicRoughness"].keys()
    assert "images" not in document_of(actor / "rig.cast.glb")
    assert play(actor, "cast")[0].meshes["body"].materials == ("skin",)


def test_a_shared_texture_is_stored_once(tmp_path, rig):
    for name, image in (("sword", "iron ore #1"), ("shield", "iron ore #1"), ("ring", "gold")):
        add_texture(add_material(name, add_grid(f"{name}@rig", 1, parent=rig, bone="upper"))[1], image)
    actor, index = exported(tmp_path, "rig", shared_textures=True)
    (file,) = index["textures"]
    assert (actor / file).read_bytes().startswith(b"\x89PNG")
    images = {name: document_of(actor / item["file"])["images"][0] for name, item in index["items"].items()}
    assert unquote(images["sword"]["uri"]) == unquote(images["shield"]["uri"]) == file
    assert "bufferView" in images["ring"]
    actor, index = exported(tmp_path, "rig")
    assert "textures" not in index and not (actor / file).exists()
