import math

import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix, Vector
from PIL import Image

from kitbake.formats.gltf.materials import BASE_COLOR, EMISSION_STRENGTH, prepare_for_tracks
from kitbake.scene.materials import gltf_addon
from kitbake.scene.materials.animated_values import animatable_values
from kitbake.scene.materials.export_materials import color_attribute, export_materials
from kitbake.scene.materials.gltf_addon import MaterialUse
from support import scenes
from support.shader_nodes import Nodes, pixel
from support.snapshot import changes, snapshot

pytestmark = [pytest.mark.usefixtures("empty_scene"), pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def key(socket, values):
    for frame, value in values.items():
        socket.default_value = value
        socket.keyframe_insert("default_value", frame=frame)


def test_values():
    nodes = Nodes()
    values = {"Base Color": (0.1, 0.2, 0.3, 1), "Alpha": 0.5, "Metallic": 0.25, "Roughness": 0.75, "Coat Weight": 0.5}
    nodes.feed(nodes.bsdf, values | {"Emission Color": (0.5, 0.25, 0, 1), "Emission Strength": 8})
    material, textures, codes = nodes.export()
    assert material["pbrMetallicRoughness"] == {
        "baseColorFactor": [0.1, 0.2, 0.3, 0.5],
        "metallicFactor": 0.25,
        "roughnessFactor": 0.75,
    }
    assert (material["name"], material["alphaMode"], material["emissiveFactor"]) == ("paint", "BLEND", [1, 0.5, 0])
    assert material["extensions"]["KHR_materials_emissive_strength"] == {"emissiveStrength": 4}
    assert material["extensions"]["KHR_materials_clearcoat"]["clearcoatFactor"] == 0.5
    assert not textures and not codes


def test_textures_and_their_uv_maps():
    nodes = Nodes()
    color, glow = nodes.image((1, 0, 0, 1)), nodes.image((0, 1, 1, 1))
    nodes.feed(glow, {0: nodes.add("UVMap", uv_map="second")})
    normal = nodes.add("NormalMap", {"Color": nodes.image((0, 0, 1, 1)), "Strength": 0.5})
    inputs = {"Base Color": color, "Metallic": nodes.image((1, 1, 1, 1)), "Roughness": nodes.image((0, 0, 0, 1))}
    nodes.feed(nodes.bsdf, inputs | {"Normal": normal, "Emission Color": glow, "Emission Strength": 1})
    material, textures, codes = nodes.export(("first", "second"))
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == (255, 0, 0, 255)
    assert pixel(textures, material["pbrMetallicRoughness"]["metallicRoughnessTexture"])[1:3] == (0, 255)
    assert pixel(textures, material["normalTexture"]) == (0, 0, 255, 255)
    assert pixel(textures, material["emissiveTexture"]) == (0, 255, 255, 255)
    assert (material["emissiveTexture"]["texCoord"], material["normalTexture"]["scale"], codes) == (1, 0.5, [])
    assert nodes.export(("first", "second"))[0] == material
    assert [texture.data for texture in nodes.export()[1]] == [texture.data for texture in textures]


def test_materials_share_a_texture():
    first, second = Nodes("a"), Nodes("b")
    image = first.image()
    first.feed(first.bsdf, {"Base Color": image})
    second.feed(second.bsdf, {"Base Color": second.add("TexImage", image=image.image)})
    assert len(export_materials([MaterialUse(first.material), MaterialUse(second.material)]).textures) == 1


def test_webp_becomes_png(tmp_path):
    Image.new("RGB", (2, 2), (0, 255, 0)).save(tmp_path / "a.webp", lossless=True)
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {0: nodes.add("TexImage", image=bpy.data.images.load(str(tmp_path / "a.webp")))})
    _, (texture,), _ = nodes.export()
    assert texture.mime_type == "image/png" and texture.data.startswith(b"\x89PNG")
    assert pixel([texture], {"index": 0}) == (0, 255, 0, 255)


def test_colour_without_a_shader():
    nodes = Nodes()
    nodes.tree.nodes.clear()
    nodes.material.diffuse_color = (0.5, 0.25, 0, 1)
    material, _, codes = nodes.export()
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0.5, 0.25, 0, 1]
    assert material["pbrMetallicRoughness"]["metallicFactor"] == 0 and not codes


@pytest.mark.parametrize("name", ["robot", "Rifle", "bird"])
def test_old_files_keep_their_colours(real_files, name):
    bpy.ops.wm.open_mainfile(filepath=str(real_files / f"{name}.blend"))
    exported = export_materials([MaterialUse(material) for material in bpy.data.materials])
    for material, result in zip(bpy.data.materials, exported.materials, strict=True):
        shown = material.node_tree.nodes["Diffuse BSDF"].inputs[0].default_value if name == "Rifle" else None
        assert result["pbrMetallicRoughness"]["baseColorFactor"] == pytest.approx(
            list(shown or material.diffuse_color), abs=1e-6
        )


def test_diffuse_shader_mixed_with_transparent():
    nodes = Nodes()
    image = nodes.image((0, 0, 1, 0.2))
    sides = {1: nodes.add("BsdfTransparent"), 2: nodes.add("BsdfDiffuse", {0: image})}
    nodes.surface(nodes.add("MixShader", {0: image.outputs["Alpha"], **sides}))
    material, textures, codes = nodes.export()
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == (0, 0, 255, 51)
    assert (material["alphaMode"], material["pbrMetallicRoughness"]["metallicFactor"], codes) == ("BLEND", 0, [])


def test_alpha_through_the_colour_of_a_transparent_shader():
    nodes = Nodes()
    image = nodes.image((0, 0, 1, 0.2))
    clear = nodes.add("BsdfTransparent", {0: nodes.add("Invert", {1: image.outputs["Alpha"]})})
    nodes.surface(nodes.add("MixShader", {1: nodes.feed(nodes.bsdf, {0: image}), 2: clear}))
    material, textures, _ = nodes.export()
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == (0, 0, 255, 51)
    assert material["alphaMode"] == "BLEND" and "baseColorFactor" not in material["pbrMetallicRoughness"]


def test_unlit():
    nodes = Nodes()
    rgb = nodes.add("RGB")
    key(rgb.outputs[0], {1: (0, 0.5, 1, 1), 5: (1, 0, 0, 1)})
    nodes.surface(rgb)
    assert nodes.read(1) == {BASE_COLOR: (0, 0.5, 1, 1)}
    material, _, _ = nodes.export()
    assert "KHR_materials_unlit" in material["extensions"]
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0, 0.5, 1, 1]


def test_alpha_clip():
    nodes = Nodes()
    below = nodes.add("Math", {0: nodes.image((1, 1, 1, 0.2)).outputs["Alpha"]}, operation="LESS_THAN")
    key(below.inputs[1], {1: 0.25, 5: 0.75})
    nodes.feed(nodes.bsdf, {"Alpha": nodes.add("Math", {0: 1, 1: below}, operation="SUBTRACT")})
    assert [nodes.read(frame)["/alphaCutoff"] for frame in (5, 1)] == [(0.75,), (0.25,)]
    material, _, codes = nodes.export()
    assert (material["alphaMode"], material["alphaCutoff"], codes) == ("MASK", 0.25, [])


def test_missing_image_leaves_the_plain_values():
    nodes = Nodes()
    image = bpy.data.images.new("gone", 2, 2)
    image.source, image.filepath = "FILE", "//textures/gone.png"
    node = nodes.add("TexImage", image=image)
    nodes.feed(nodes.bsdf, {"Base Color": (0, 1, 0, 1), "Emission Color": (0, 0, 0, 1), "Emission Strength": 1})
    nodes.feed(nodes.bsdf, {"Base Color": node, "Emission Color": node, "Alpha": node.outputs["Alpha"]})
    exported = export_materials([MaterialUse(nodes.material)])
    (material,), (problem,) = exported.materials, exported.problems
    assert problem.code == "missing-image" and "textures/gone.png" in problem.cause
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0, 1, 0, 1]
    assert not exported.textures and not {"emissiveFactor", "alphaMode"} & set(material)


def test_nodes_that_gltf_lacks_are_named():
    nodes = Nodes()
    bump = nodes.add("Bump", {"Height": nodes.image()})
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("TexNoise"), "Normal": bump})
    exported = export_materials([MaterialUse(nodes.material)])
    (problem,) = exported.problems
    assert "'Noise Texture' in its colour" in problem.cause and "'Bump'" in problem.cause
    assert "normalTexture" not in exported.materials[0]


def test_colour_attribute():
    nodes = Nodes()
    assert color_attribute(nodes.material) is None
    attribute = nodes.add("VertexColor")
    tinted = nodes.add("MixRGB", {0: 1, 1: nodes.image(), 2: attribute}, blend_type="MULTIPLY")
    nodes.feed(nodes.bsdf, {0: nodes.add("NodeReroute", {0: tinted})})
    assert color_attribute(nodes.material) == ""
    attribute.layer_name = "dirt"
    assert color_attribute(nodes.material) == "dirt"
    tinted.mute = True
    assert color_attribute(nodes.material) is None


def test_a_failure_costs_one_material(monkeypatch):
    good, bad = Nodes("good"), Nodes("bad")
    for nodes in (good, bad):
        nodes.feed(nodes.bsdf, {"Base Color": nodes.image(), "Metallic": 0.5})
    bad.material["poison"] = 1

    class Choking:
        def __init__(self):
            if any(m.get("poison") and m.name.startswith("Kitbake") for m in bpy.data.materials):
                raise ValueError("poisoned")

    # The way in which other add-ons take part in the glTF export.
    monkeypatch.setattr("io_scene_gltf2.glTF2ExportUserExtension", Choking, raising=False)
    before = snapshot()
    exported = export_materials([MaterialUse(bad.material), MaterialUse(good.material)])
    assert [(p.code, p.subject, "poisoned" in p.cause) for p in exported.problems] == [("material-failed", "bad", True)]
    assert exported.materials[0]["pbrMetallicRoughness"] == {"metallicFactor": 0.5, "roughnessFactor": 0.5}
    assert "baseColorTexture" in exported.materials[1]["pbrMetallicRoughness"]
    assert changes(before) == {}


@pytest.mark.parametrize("mode", ["OBJECT", "EDIT"])
def test_nothing_changes_and_nothing_is_printed(capfd, mode):
    nodes, box = Nodes(), scenes.add_box("box")
    nodes.feed(nodes.bsdf, {"Base Color": nodes.image(), "Metallic": nodes.image((0, 1, 0, 1))})
    key(nodes.bsdf.inputs["Alpha"], {1: 1, 5: 0})
    box.keyframe_insert("location", frame=1)
    bpy.context.scene.frame_set(3, subframe=0.5)
    box.location.x = 5
    bpy.context.view_layer.objects.active = box
    box.select_set(True)
    bpy.ops.object.mode_set(mode=mode)
    before, users = snapshot(), [block.users for block in (*bpy.data.actions, *bpy.data.images)]
    capfd.readouterr()
    assert nodes.export()[1]
    assert capfd.readouterr() == ("", "")
    assert changes(before) == {} and box.location.x == 5
    if bpy.app.version >= (4, 5):  # In 4.2 any copy of a material is counted twice.
        assert [block.users for block in (*bpy.data.actions, *bpy.data.images)] == users


def test_with_the_addon_disabled_and_no_window():
    import addon_utils

    nodes = Nodes()
    nodes.feed(nodes.bsdf, {"Base Color": nodes.image()})
    addon_utils.disable(gltf_addon._ADDON, default_set=True)
    try:
        with bpy.context.temp_override(window=None):
            _, textures, codes = nodes.export()
        assert len(textures) == 1 and not codes
        assert addon_utils.check(gltf_addon._ADDON) == (False, False)
    finally:
        addon_utils.enable(gltf_addon._ADDON, default_set=True)


def test_keyed_and_driven_values():
    nodes = Nodes()
    key(nodes.bsdf.inputs["Base Color"], {1: (1, 0, 0, 1), 11: (0, 0, 1, 1)})
    key(nodes.bsdf.inputs["Alpha"], {1: 1, 11: 0})
    key(nodes.bsdf.inputs["Emission Strength"], {1: 0, 11: 10})
    nodes.feed(nodes.bsdf, {"Emission Color": (1, 0.5, 0, 1)})
    nodes.bsdf.inputs["Roughness"].driver_add("default_value").driver.expression = "frame / 10"
    values = nodes.read(6)
    assert values[BASE_COLOR] == pytest.approx((0.5, 0, 0.5, 0.5))
    assert values["/pbrMetallicRoughness/roughnessFactor"] == pytest.approx((0.6,))
    assert np.multiply(values["/emissiveFactor"], values[EMISSION_STRENGTH]) == pytest.approx((5, 2.5, 0))
    assert nodes.read(11)["/pbrMetallicRoughness/roughnessFactor"] == (1,)
    channels = {channel for value in animatable_values(nodes.material) for channel in value.channels}
    assert {(nodes.tree, curve.data_path) for curve in scenes.curves_of(nodes.tree.animation_data.action)} <= channels


def test_a_value_through_a_group_and_a_mix():
    nodes = Nodes()
    group = bpy.data.node_groups.new("flash", "ShaderNodeTree")
    group.interface.new_socket("Amount", socket_type="NodeSocketFloat")
    group.interface.new_socket("Color", in_out="OUTPUT", socket_type="NodeSocketColor")
    way_in, mix, way_out = map(group.nodes.new, ("NodeGroupInput", "ShaderNodeMix", "NodeGroupOutput"))
    mix.data_type = "RGBA"
    mix.inputs[6].default_value, mix.inputs[7].default_value = (0, 0, 1, 1), (1, 0, 0, 1)
    group.links.new(way_in.outputs[0], mix.inputs[0])
    group.links.new(mix.outputs[2], way_out.inputs[0])
    used = nodes.add("Group", node_tree=group)
    key(used.inputs[0], {1: 0.25, 5: 1})
    nodes.feed(nodes.bsdf, {0: used})
    assert [nodes.read(frame)[BASE_COLOR] for frame in (5, 1)] == [(1, 0, 0, 1), (0.25, 0, 0.75, 1)]
    material, _, codes = nodes.export()
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0.25, 0, 0.75, 1] and not codes


def test_texture_transform_finds_the_same_texel():
    nodes = Nodes()
    inputs = {0: nodes.add("TexCoord").outputs["UV"], "Rotation": (0, 0, 0.5), "Scale": (2, 3, 1)}
    mapping = nodes.add("Mapping", inputs)
    key(mapping.inputs["Location"], {1: (0, 0, 0), 5: (0.25, 0.5, 0)})
    nodes.feed(nodes.bsdf, {0: nodes.feed(nodes.image(), {0: mapping})})
    values = nodes.read(5)
    prefix = "/pbrMetallicRoughness/baseColorTexture/extensions/KHR_texture_transform/"
    offset, (angle,), scale = (values[prefix + name] for name in ("offset", "rotation", "scale"))
    in_blender = Matrix.LocRotScale((0.25, 0.5, 0), Euler((0, 0, 0.5)), (2, 3, 1)) @ Vector((0.3, 0.1, 0))
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    assert turn @ np.multiply(scale, (0.3, 0.9)) + offset == pytest.approx((in_blender.x, 1 - in_blender.y), abs=1e-6)
    written = nodes.export()[0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"]["KHR_texture_transform"]
    assert written["offset"] == pytest.approx(offset, abs=1e-6)


def test_prepare_for_tracks():
    plain = {"name": "a"}
    tracks = {BASE_COLOR: np.array([[1, 1, 1, 1], [1, 1, 1, 0]]), EMISSION_STRENGTH: np.ones((2, 1))}
    assert prepare_for_tracks(plain, tracks) == {
        "name": "a",
        "alphaMode": "BLEND",
        "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 1]},
        "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 1}},
    }
    assert plain == {"name": "a"}
    assert prepare_for_tracks({"alphaMode": "MASK"}, tracks)["alphaMode"] == "MASK"
    assert "alphaMode" not in prepare_for_tracks(plain, {BASE_COLOR: np.ones((2, 4))})
