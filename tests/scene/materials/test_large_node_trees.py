"""Node trees with more paths, or longer ones, than anything could follow one by one."""

import pytest

from support.shader_nodes import Nodes, new_group, pixel

pytestmark = pytest.mark.usefixtures("empty_scene")


def doubled(nodes, output, kind="MixRGB", sides=(1, 2), **properties):
    """Thirty nodes, of which each takes the one before twice."""
    for _ in range(30):
        output = nodes.add(kind, dict.fromkeys(sides, output), **properties)
    return output


def nested(innermost, depth=14):
    """A group that runs the group `innermost` 2^depth times in a row."""
    tree = innermost
    for _ in range(depth):
        group, way_in, way_out = new_group(["Color"], ["Color"])
        first = group.add("Group", {0: way_in}, node_tree=tree)
        group.feed(way_out, {0: group.add("Group", {0: first}, node_tree=tree)})
        tree = group.tree
    return tree


def test_an_image_mixed_with_itself_is_that_image():
    nodes = Nodes()
    image = nodes.image((0, 1, 0, 1))
    nodes.feed(nodes.bsdf, {"Base Color": doubled(nodes, image)})
    _, (texture,), problems = nodes.export(bake="off")
    assert texture.data == image.image.packed_file.data and not problems


@pytest.mark.parametrize(("blend", "wanted"), [("SCREEN", (0, 255, 255, 255)), ("MULTIPLY", (0, 255, 0, 255))])
def test_an_image_blended_with_itself_is_baked(blend, wanted):
    nodes = Nodes()
    image = nodes.image((0, 1, 0.5, 1), interpolation="Closest")
    nodes.feed(nodes.bsdf, {"Base Color": doubled(nodes, image, blend_type=blend)})
    material, textures, problems = nodes.export()
    assert pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"]) == wanted and not problems


def test_plain_values_are_worked_out():
    nodes = Nodes()
    least = nodes.add("Math", {0: 0.75 / 2**30, 1: 0})
    nodes.feed(nodes.bsdf, {"Roughness": doubled(nodes, least, "Math", (0, 1))})
    material, _, problems = nodes.export()
    assert (material["pbrMetallicRoughness"]["roughnessFactor"], problems) == (0.75, [])


def test_a_shader_mixed_with_itself():
    nodes = Nodes()
    nodes.surface(doubled(nodes, nodes.add("Emission", {"Color": (1, 0.5, 0, 1)}), "MixShader"))
    material, _, problems = nodes.export()
    assert (material["emissiveFactor"], problems) == ([1, 0.5, 0], [])


@pytest.mark.parametrize("kind", ["NodeReroute", "Math"])
def test_a_long_chain(kind):
    nodes = Nodes()
    last = nodes.image((1, 1, 1, 0.2)).outputs["Alpha"]
    for _ in range(120):
        last = nodes.add(kind, {0: last, 1: 1}, operation="MULTIPLY") if kind == "Math" else nodes.add(kind, {0: last})
    nodes.feed(nodes.bsdf, {"Alpha": last})
    material, textures, problems = nodes.export()
    assert (pixel(textures, material["pbrMetallicRoughness"]["baseColorTexture"])[3], problems) == (51, [])


@pytest.mark.parametrize("inverts", [False, True])
def test_nested_groups(monkeypatch, inverts):
    monkeypatch.setattr("kitbake.scene.shading.value_reader.MAX_VISITS", 500)  # To give up sooner.
    group, way_in, way_out = new_group(["Color"], ["Color"])
    group.feed(way_out, {0: group.add("Invert", {1: way_in}) if inverts else way_in})
    nodes, other = Nodes(), Nodes("other")
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("Group", {0: nodes.image()}, node_tree=nested(group.tree))})
    other.feed(other.bsdf, {"Base Color": other.image()})
    other.on(nodes.sheet()).data.polygons[0].material_index = 1
    *_, problems = nodes.export()
    textured = ["baseColorTexture" in material["pbrMetallicRoughness"] for material in nodes.model.materials]
    assert textured == [not inverts, True]
    assert [(problem.code, problem.subject) for problem in problems] == [("material-failed", "paint")] * inverts
