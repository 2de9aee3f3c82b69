"""Node trees with more paths, or longer ones, than anything could follow one by one."""

import bpy
import pytest

from kitbake.scene.materials import simplify_nodes
from kitbake.scene.materials.export_materials import export_materials
from kitbake.scene.materials.gltf_addon import MaterialUse
from support.exports import export_scene
from support.gltf_files import document_of
from support.scenes import add_box
from support.shader_nodes import Nodes, pixel

pytestmark = [pytest.mark.usefixtures("empty_scene"), pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def doubled(nodes, output, kind="MixRGB", sides=(1, 2), **properties):
    """Thirty nodes, of which each takes the one before twice."""
    for _ in range(30):
        output = nodes.add(kind, dict.fromkeys(sides, output), **properties)
    return output


def nested(innermost, depth=14):
    """A group that runs the group `innermost` 2^depth times in a row."""
    group = innermost
    for _ in range(depth):
        inner = group
        group, way_in, way_out = new_group()
        first, second = (group.nodes.new("ShaderNodeGroup") for _ in range(2))
        first.node_tree = second.node_tree = inner
        for a, b in ((way_in, first), (first, second), (second, way_out)):
            group.links.new(a.outputs[0], b.inputs[0])
    return group


def new_group():
    group = bpy.data.node_groups.new("step", "ShaderNodeTree")
    for side in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Color", in_out=side, socket_type="NodeSocketColor")
    return group, group.nodes.new("NodeGroupInput"), group.nodes.new("NodeGroupOutput")


def warnings_of(nodes):
    return [problem.cause for problem in export_materials([MaterialUse(nodes.material)]).problems]


def test_an_image_mixed_with_itself_is_that_image(tmp_path):
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {"Base Color": doubled(nodes, nodes.image((0, 1, 0, 1)))})
    material, textures, _ = nodes.export()
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == (0, 255, 0, 255)
    add_box("box").data.materials.append(nodes.material)
    assert not export_scene(tmp_path).problems
    assert document_of(tmp_path / "box" / "box.glb")["materials"] == [material]


def test_what_is_lost_is_named_and_the_other_inputs_stay():
    nodes = Nodes()
    screened = doubled(nodes, nodes.image(), blend_type="SCREEN")
    green = nodes.add("SeparateColor", {0: doubled(nodes, nodes.image((0, 1, 0, 1)))}).outputs["Green"]
    normal = nodes.add("NormalMap", {"Color": doubled(nodes, nodes.image((0, 0, 1, 1))), "Strength": 0.5})
    inputs = {"Base Color": screened, "Coat Weight": screened, "Metallic": green, "Normal": normal, "IOR": 1.25}
    nodes.feed(nodes.bsdf, inputs | {"Emission Color": nodes.image((0, 1, 1, 1)), "Emission Strength": 1})
    material, textures, _ = nodes.export()
    assert pixel(textures, material["pbrMetallicRoughness"]["metallicRoughnessTexture"])[2] == 255
    assert pixel(textures, material["emissiveTexture"]) == (0, 255, 255, 255)
    assert (pixel(textures, material["normalTexture"]), material["normalTexture"]["scale"]) == ((0, 0, 255, 255), 0.5)
    assert warnings_of(nodes) == [
        f"It will look different, because glTF cannot hold the node '{screened.name}' in its colour, "
        "or all the nodes in its 'Coat Weight'."
    ]


def test_plain_values_are_worked_out():
    nodes = Nodes()
    least = nodes.add("Math", {0: 0.75 / 2**30, 1: 0})
    nodes.feed(nodes.bsdf, {"Roughness": doubled(nodes, least, "Math", (0, 1))})
    material, _, codes = nodes.export()
    assert (material["pbrMetallicRoughness"]["roughnessFactor"], codes) == (0.75, [])


def test_a_shader_mixed_with_itself():
    nodes = Nodes()
    nodes.surface(doubled(nodes, nodes.add("Emission", {"Color": (1, 0.5, 0, 1)}), "MixShader"))
    material, _, codes = nodes.export()
    assert (material["emissiveFactor"], codes) == ([1, 0.5, 0], [])


@pytest.mark.parametrize("kind", ["NodeReroute", "Math"])
def test_a_long_chain(kind):
    nodes = Nodes()
    last = nodes.image((1, 1, 1, 0.2)).outputs["Alpha"]
    for _ in range(120):
        last = nodes.add(kind, {0: last, 1: 1}, operation="MULTIPLY") if kind == "Math" else nodes.add(kind, {0: last})
    nodes.feed(nodes.bsdf, {"Alpha": last})
    material, textures, codes = nodes.export()
    assert (pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"])[3], codes) == (51, [])


@pytest.mark.parametrize("inverts", [False, True])
def test_nested_groups(monkeypatch, inverts):
    monkeypatch.setattr("kitbake.scene.materials.shader_values.MAX_VISITS", 500)  # To give up sooner.
    group, last, way_out = new_group()
    if inverts:
        way_in, last = last, group.nodes.new("ShaderNodeInvert")
        group.links.new(way_in.outputs[0], last.inputs["Color"])
    group.links.new(last.outputs[0], way_out.inputs[0])
    nodes = Nodes()
    used = nodes.add("Group", {0: nodes.image()}, node_tree=nested(group))
    nodes.feed(nodes.bsdf, {"Base Color": used, "Metallic": nodes.image()})
    material, _, codes = nodes.export()
    assert "metallicRoughnessTexture" in material["pbrMetallicRoughness"]
    assert ("baseColorTexture" in material["pbrMetallicRoughness"], codes) == (
        not inverts,
        ["material-nodes"] * inverts,
    )


@pytest.mark.parametrize("surface", ["lit", "faded", "glowing", "unlit"])
def test_a_simplified_material_is_what_the_addon_makes_of_the_whole(surface):
    nodes = Nodes()
    mapping = nodes.add("Mapping", {0: nodes.add("UVMap", uv_map="second"), "Scale": (2, 3, 1)})
    color = nodes.feed(nodes.image((1, 0, 0, 0.2)), {0: mapping})
    color.interpolation = "Closest"
    packed = nodes.add("SeparateColor", {0: nodes.image((0, 1, 0.2, 1))})
    nodes.feed(nodes.bsdf, {"Base Color": color, "Roughness": packed.outputs[1], "Coat Weight": 0.5})
    settings = bpy.data.node_groups.new("glTF Material Output", "ShaderNodeTree")
    settings.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")
    nodes.add("Group", {0: packed.outputs[0]}, node_tree=settings)
    if surface == "glowing":
        nodes.surface(nodes.add("AddShader", {0: nodes.bsdf, 1: nodes.add("Emission", {0: nodes.image()})}))
    elif surface != "lit":
        shown = color if surface == "unlit" else nodes.bsdf
        nodes.surface(nodes.add("MixShader", {0: color.outputs[1], 1: nodes.add("BsdfTransparent"), 2: shown}))
    whole = nodes.export(("first", "second"))
    doubled(nodes, nodes.add("RGB"))
    assert simplify_nodes.is_too_large(nodes.tree)
    material, textures, codes = nodes.export(("first", "second"))
    assert (material, codes) == (whole[0], whole[2])
    assert [(each.data, each.sampler) for each in textures] == [(each.data, each.sampler) for each in whole[1]]
