"""The values, alpha modes and extensions of materials, and what clips animate of them."""

import contextlib
import io
import math

import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix, Vector

from kitbake.formats.gltf.materials import BASE_COLOR, EMISSION_STRENGTH, prepare_for_tracks, value_at
from kitbake.formats.gltf.read import read_model
from support.exports import export_file
from support.gltf_files import document_of
from support.shader_nodes import Nodes, codes, key, new_group, pixel

pytestmark = pytest.mark.usefixtures("empty_scene")

TRANSFORM = "/pbrMetallicRoughness/baseColorTexture/extensions/KHR_texture_transform"


def test_values():
    nodes = Nodes()
    values = {"Base Color": (0.1, 0.2, 0.3, 1), "Alpha": 0.5, "Metallic": 0.25, "Roughness": 0.75, "Coat Weight": 0.5}
    nodes.feed(nodes.bsdf, values | {"Emission Color": (0.5, 0.25, 0, 1), "Emission Strength": 8})
    material, textures, problems = nodes.export()
    assert material["pbrMetallicRoughness"] == {
        "baseColorFactor": [0.1, 0.2, 0.3, 0.5],
        "metallicFactor": 0.25,
        "roughnessFactor": 0.75,
    }
    assert (material["name"], material["alphaMode"], material["emissiveFactor"]) == ("paint", "BLEND", [1, 0.5, 0])
    assert material["extensions"]["KHR_materials_emissive_strength"] == {"emissiveStrength": 4}
    assert material["extensions"]["KHR_materials_clearcoat"]["clearcoatFactor"] == 0.5
    assert not textures and not problems


def test_extensions_are_as_blenders_gltf_addon_writes_them(tmp_path):
    nodes = Nodes()
    values = {"Transmission Weight": 0.5, "IOR": 1.25, "Specular IOR Level": 0.75, "Specular Tint": (1, 0.5, 0.25, 1)}
    values |= {"Coat Weight": 0.5, "Coat Roughness": 0.25, "Anisotropic": 0.5, "Anisotropic Rotation": 0.125}
    nodes.feed(nodes.bsdf, values | {"Sheen Weight": 1, "Sheen Tint": (0.5, 0.25, 1, 1), "Sheen Roughness": 0.75})
    nodes.feed(nodes.output, {"Volume": nodes.add("VolumeAbsorption", {"Color": (0.5, 1, 0.25, 1), "Density": 4})})
    settings = bpy.data.node_groups.new("glTF Material Output", "ShaderNodeTree")
    for name in ("Occlusion", "Thickness"):
        settings.interface.new_socket(name, socket_type="NodeSocketFloat")
    packed = nodes.add("SeparateColor", {0: nodes.image((0.2, 1, 1, 1), space="Non-Color")})
    nodes.add("Group", {"Occlusion": packed, "Thickness": 0.5}, node_tree=settings)
    material, textures, problems = nodes.export()
    with contextlib.redirect_stdout(io.StringIO()):
        bpy.ops.export_scene.gltf(filepath=str(tmp_path / "stock.glb"))
    (stock,) = document_of(tmp_path / "stock.glb")["materials"]
    assert len(stock["extensions"]) == 7 and material["extensions"].keys() == stock["extensions"].keys()
    for name, extension in stock["extensions"].items():
        assert material["extensions"][name] == {key: pytest.approx(value) for key, value in extension.items()}
    assert pixel(textures, material["occlusionTexture"])[0] == 51 and not problems


def test_colour_without_a_shader():
    nodes = Nodes()
    nodes.tree.nodes.clear()
    nodes.material.diffuse_color = (0.5, 0.25, 0, 1)
    material, _, problems = nodes.export()
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0.5, 0.25, 0, 1]
    assert material["pbrMetallicRoughness"]["metallicFactor"] == 0 and not problems


@pytest.mark.parametrize("name", ["Rifle", "bird"])
def test_old_files_keep_their_colours(real_files, tmp_path, name):
    export_file(real_files / f"{name}.blend", tmp_path, correctives=0)
    models = (read_model(index.with_suffix("").with_suffix(".glb")) for index in tmp_path.glob("*/*.kit.json"))
    exported = [material for model in models for material in model.materials]
    assert exported
    for result in exported:
        material = bpy.data.materials[result["name"]]
        shown = material.node_tree.nodes["Diffuse BSDF"].inputs[0].default_value if name == "Rifle" else None
        wanted = list(shown or material.diffuse_color)
        assert result["pbrMetallicRoughness"]["baseColorFactor"] == pytest.approx(wanted, abs=1e-6)


def test_diffuse_shader_mixed_with_transparent():
    nodes = Nodes()
    image = nodes.image((0, 0, 1, 0.2))
    sides = {1: nodes.add("BsdfTransparent"), 2: nodes.add("BsdfDiffuse", {0: image})}
    nodes.surface(nodes.add("MixShader", {0: image.outputs["Alpha"], **sides}))
    material, textures, problems = nodes.export()
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == (0, 0, 255, 51)
    assert (material["alphaMode"], material["pbrMetallicRoughness"]["metallicFactor"], problems) == ("BLEND", 0, [])


def test_alpha_through_the_colour_of_a_transparent_shader():
    nodes = Nodes()
    image = nodes.image((0, 0, 1, 0.2))
    clear = nodes.add("BsdfTransparent", {0: nodes.add("Invert", {1: image.outputs["Alpha"]})})
    nodes.surface(nodes.add("MixShader", {0: 0.5, 1: nodes.feed(nodes.bsdf, {0: image}), 2: clear}))
    material, textures, _ = nodes.export()
    # Half of it is the opaque shader, and the other half lets four fifths through.
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == (0, 0, 255, 153)
    assert material["alphaMode"] == "BLEND" and "baseColorFactor" not in material["pbrMetallicRoughness"]


@pytest.mark.parametrize("for_the_camera", [False, True])
def test_unlit(for_the_camera):
    nodes = Nodes()
    shown = rgb = nodes.add("RGB")
    key(rgb.outputs[0], {5: (1, 0, 0, 1), 1: (0, 0.5, 1, 1)})
    if for_the_camera:
        sides = {1: nodes.add("BsdfTransparent"), 2: nodes.add("Emission", {0: rgb})}
        shown = nodes.add("MixShader", {0: nodes.add("LightPath"), **sides})
    nodes.surface(shown)
    material, _, problems = nodes.export()
    assert "KHR_materials_unlit" in material["extensions"] and not problems
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0, 0.5, 1, 1]
    assert nodes.track(BASE_COLOR)[-1].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("is_baked", [False, True])
def test_alpha_clip_with_a_keyed_cutoff(is_baked):
    nodes = Nodes()
    alpha = nodes.add("TexNoise") if is_baked else nodes.image((1, 1, 1, 0.2)).outputs["Alpha"]
    below = nodes.add("Math", {0: alpha}, operation="LESS_THAN")
    key(below.inputs[1], {5: 0.75, 1: 0.25})
    nodes.feed(nodes.bsdf, {"Alpha": nodes.add("Math", {0: 1, 1: below}, operation="SUBTRACT")})
    material, textures, problems = nodes.export(bake_size=16)
    assert (material["alphaMode"], material["alphaCutoff"], problems) == ("MASK", 0.25, [])
    assert 0 < pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"])[3] < 255
    assert nodes.track("/alphaCutoff", bake_size=16)[[0, -1], 0].tolist() == [0.25, 0.75]


def test_missing_image_leaves_the_plain_values():
    nodes = Nodes()
    image = bpy.data.images.new("gone", 2, 2)
    image.source, image.filepath = "FILE", "//textures/gone.png"
    node = nodes.add("TexImage", image=image)
    nodes.feed(nodes.bsdf, {"Base Color": (0, 1, 0, 1), "Emission Color": (0, 0, 0, 1), "Emission Strength": 1})
    nodes.feed(nodes.bsdf, {"Base Color": node, "Emission Color": node, "Alpha": node.outputs["Alpha"]})
    material, textures, (problem,) = nodes.export()
    assert problem.code == "missing-image" and "textures/gone.png" in problem.cause
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0, 1, 0, 1]
    assert not textures and not {"emissiveFactor", "alphaMode"} & set(material)

    # Nor does a bake show Blender's magenta.
    mix = nodes.add("MixRGB", {0: nodes.add("TexNoise"), 1: (0, 0, 0, 1), 2: (0, 0, 0, 1)})
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("RGBCurve", {1: nodes.feed(mix, {1: (0, 1, 0, 1), 2: node})})})
    material, textures, problems = nodes.export(bake_size=8)
    red, green, blue, _ = pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"])
    assert (red, blue, codes(problems)) == (0, 0, ["missing-image"]) and green > 100


def test_a_link_from_a_muted_node_counts_as_none():
    nodes = Nodes()
    muted = nodes.add("Invert", {1: (0, 0, 1, 1)}, mute=True)
    nodes.feed(nodes.feed(nodes.bsdf, {0: (0, 1, 0, 1)}), {0: nodes.add("NodeReroute", {0: muted})})
    assert nodes.export()[0]["pbrMetallicRoughness"]["baseColorFactor"] == [0, 1, 0, 1]


def test_keyed_and_driven_values():
    nodes = Nodes()
    key(nodes.bsdf.inputs["Base Color"], {1: (1, 0, 0, 1), 11: (0, 0, 1, 1)})
    key(nodes.bsdf.inputs["Alpha"], {1: 1, 11: 0})
    key(nodes.bsdf.inputs["Emission Strength"], {1: 0, 11: 10})
    nodes.feed(nodes.bsdf, {"Emission Color": (1, 0.5, 0, 1)})
    nodes.bsdf.inputs["Roughness"].driver_add("default_value").driver.expression = "frame / 10"
    assert nodes.track(BASE_COLOR)[[0, -1]].tolist() == [[1, 0, 0, 1], [0, 0, 1, 0]]
    assert nodes.track("/pbrMetallicRoughness/roughnessFactor")[[0, -1], 0] == pytest.approx([0.1, 1])
    assert nodes.track("/emissiveFactor")[-1] * nodes.track(EMISSION_STRENGTH)[-1] == pytest.approx([10, 5, 0])


def test_a_value_through_a_group_and_a_mix():
    nodes, (group, way_in, way_out) = Nodes(), new_group(["Float"], ["Color"])
    group.feed(way_out, {0: group.add("Mix", {0: way_in, 1: (0, 0, 1, 1), 2: (1, 0, 0, 1)}, data_type="RGBA")})
    used = nodes.add("Group", node_tree=group.tree)
    key(used.inputs[0], {5: 1, 1: 0.25})
    nodes.feed(nodes.bsdf, {0: used})
    assert nodes.track(BASE_COLOR)[[0, -1]].tolist() == [[0.25, 0, 0.75, 1], [1, 0, 0, 1]]


@pytest.mark.parametrize("is_baked", [False, True])
def test_a_keyed_texture_transform_finds_the_same_texel(is_baked):
    nodes = Nodes()
    mapping = nodes.add("Mapping", {0: nodes.add("TexCoord").outputs["UV"], "Scale": (2, 3, 1)})
    key(mapping.inputs["Location"], {1: (0, 0, 0), 5: (0.25, 0.5, 0)})
    key(mapping.inputs["Rotation"], {1: (0, 0, 0), 5: (0, 0, 4)})
    image = nodes.feed(nodes.noise_image(), {0: mapping})
    nodes.feed(nodes.bsdf, {0: nodes.add("RGBCurve", {1: image}) if is_baked else image})
    offset, (angle,), scale = (nodes.track(f"{TRANSFORM}/{name}")[-1] for name in ("offset", "rotation", "scale"))
    in_blender = Matrix.LocRotScale((0.25, 0.5, 0), Euler((0, 0, 4)), (2, 3, 1)) @ Vector((0.3, 0.1, 0))
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    assert turn @ np.multiply(scale, (0.3, 0.9)) + offset == pytest.approx((in_blender.x, 1 - in_blender.y), abs=1e-5)
    assert angle == pytest.approx(4)  # Not a turn less, or it would spin back between two keys.
    material, _, problems = nodes.export()
    assert value_at(material, f"{TRANSFORM}/scale") == pytest.approx([2, 3]) and not problems


def test_a_keyed_factor_of_a_baked_input_keeps_its_track():
    nodes = Nodes()
    bright = nodes.add("TexChecker", {"Color1": (4, 2, 0, 1), "Color2": (0, 0, 0, 1)})
    key(nodes.feed(nodes.bsdf, {"Emission Color": bright}).inputs["Emission Strength"], {1: 0, 5: 3})
    assert not nodes.export(bake_size=16)[2]
    assert nodes.track(EMISSION_STRENGTH, bake_size=16)[-1] == pytest.approx([12])


def test_objects_that_differ_only_once_a_keyed_factor_rises_get_a_material_each():
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {"Emission Color": nodes.add("ObjectInfo").outputs["Color"]})
    key(nodes.bsdf.inputs["Emission Strength"], {5: 1, 1: 0})
    first = nodes.sheet()
    first.color, nodes.sheet("second", parent=first).color = (1, 0, 0, 1), (0, 0, 1, 1)
    nodes.export()
    assert len(nodes.model.materials) == 2


def test_animation_that_a_bake_freezes_is_named():
    nodes = Nodes()
    noise = nodes.add("TexNoise")
    key(noise.inputs["Scale"], {1: 1, 5: 3})
    noise.inputs["Distortion"].driver_add("default_value").driver.expression = "frame"
    nodes.feed(nodes.bsdf, {0: nodes.add("MixRGB", {1: noise, 2: nodes.add("ObjectInfo").outputs["Color"]})})
    sheet = nodes.sheet()
    sheet.keyframe_insert("color", frame=1)
    causes = {problem.code: problem.cause for problem in nodes.export(bake_size=16)[2]}
    assert "Noise Texture" in causes["material-keys"]
    assert "'Distortion' on the node 'Noise Texture'" in causes["material-nodes"]
    assert "'Object Info' reads from 'sheet'" in causes["material-nodes"]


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
