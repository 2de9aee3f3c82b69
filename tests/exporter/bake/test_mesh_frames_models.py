"""A model's corners, and a `frames` clip's, carry what Blender's do: normals, UVs, colours and materials."""

import bpy
import numpy as np
import pytest

from support.deforming import (
    Nodes,
    accessor_of,
    add_grid,
    add_material,
    add_modifier,
    add_shape_key,
    assert_plays,
    exported,
)
from support.gltf_files import document_of
from support.scenes import add_action, add_box, add_mesh
from support.three import play
from support.truth import TO_GLTF, worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")


def add_slide(owner):
    add_action("slide", owner, {"location": {1: (0, 0, 0), 3: (1, 0, 0)}}, assign=True)


def written_corners(file, attribute):
    """By material, the sorted rows of each corner's place and value."""
    document, found = document_of(file), {}
    for primitive in document["meshes"][0]["primitives"]:
        columns = [accessor_of(file, primitive["attributes"][name]) for name in ("POSITION", attribute)]
        name = document["materials"][primitive["material"]]["name"] if "material" in primitive else None
        found[name] = np.hstack(columns)[accessor_of(file, primitive["indices"])[:, 0]]
    return found


def assert_corners(file, attribute, owner, value):
    """`value` takes the evaluated mesh and a corner's number."""
    mesh, expected = owner.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, {}
    for triangle in mesh.loop_triangles:
        material = mesh.materials[triangle.material_index] if mesh.materials else None
        for corner, vertex in zip(triangle.loops, triangle.vertices, strict=True):
            row = [*TO_GLTF @ mesh.vertices[vertex].co, *value(mesh, corner)]
            expected.setdefault(material and material.name, []).append(row)
    written = written_corners(file, attribute)
    assert written.keys() == expected.keys()
    for name, rows in written.items():
        np.testing.assert_allclose(rows, np.array(expected[name])[:, : rows.shape[1]], atol=0.004)


def uv(layer):
    return lambda mesh, corner: np.array(mesh.uv_layers[layer].uv[corner].vector) * (1, -1) + (0, 1)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("through_nodes", [False, True])
def test_uvs_colours_and_materials(tmp_path, compact, through_nodes):
    sheet, random = add_grid(cuts=3), np.random.default_rng(0)
    sheet.data.uv_layers.new(name="seams").uv.foreach_set("vector", random.uniform(-2, 2, 72))
    sheet.data.uv_layers["seams"].active_render = True
    sheet.data.color_attributes.new("unused", "FLOAT_COLOR", "POINT")
    sheet.data.color_attributes.new("paint", "BYTE_COLOR", "CORNER").data.foreach_set("color", random.random(144))
    for name in ("red", "blue"):
        material, shader = add_material(name, sheet)
        paint = material.node_tree.nodes.new("ShaderNodeVertexColor")
        paint.layer_name = "paint"
        material.node_tree.links.new(paint.outputs[0], shader.inputs["Base Color"])
    add_material("on no face", sheet)
    sheet.data.polygons.foreach_set("material_index", [0, 1, 1] * 3)
    if through_nodes:
        nodes = Nodes(sheet)
        nodes.finish(nodes.add("GeometryNodeTransform", nodes.inputs[0], Scale=(1, 2, 1)))
    add_slide(sheet)
    actor, _ = exported(tmp_path, "sheet", mode="frames", compact=compact)
    for file in (actor / "sheet.glb", actor / "sheet.slide.glb"):
        assert_corners(file, "TEXCOORD_0", sheet, uv("seams"))
        assert_corners(file, "TEXCOORD_1", sheet, uv("UVMap"))
        assert_corners(file, "COLOR_0", sheet, lambda mesh, corner: mesh.color_attributes["paint"].data[corner].color)


def test_painted_points_without_a_material(tmp_path):
    box = add_box("box")
    colors = np.random.default_rng(0).random((8, 4))
    box.data.color_attributes.new("paint", "FLOAT_COLOR", "POINT").data.foreach_set("color", colors.ravel())
    box.data.color_attributes.render_color_index = 0
    actor, _ = exported(tmp_path, "box")
    assert_corners(actor / "box.glb", "COLOR_0", box, lambda mesh, corner: colors[mesh.loops[corner].vertex_index])


def test_colours_brighter_than_white_stay_valid(tmp_path):
    box = add_box("box")
    box.data.color_attributes.new("paint", "FLOAT_COLOR", "POINT").data.foreach_set("color", [3, -1, 0.5, 1] * 8)
    actor, _ = exported(tmp_path, "box")
    assert_corners(actor / "box.glb", "COLOR_0", box, lambda *_: (1, 0, 0.5, 1))


@pytest.mark.parametrize("shading", ["flat", "smooth", "sharp edges", "custom"])
@pytest.mark.parametrize("scale", [(1, 1, 1), (-1, 2, 0.5)])
def test_normals(tmp_path, shading, scale):
    box = add_box("box")
    box.scale = scale
    if shading != "flat":
        box.data.shade_smooth()
    if shading == "sharp edges":
        box.data.edges.foreach_set("use_edge_sharp", [True, True, False] * 4)
    if shading == "custom":
        box.data.normals_split_custom_set_from_vertices([(v.co + v.co.yzx / 2).normalized() for v in box.data.vertices])
    add_slide(box)
    actor, _ = exported(tmp_path, "box")
    assert_plays(actor, "slide", [box])
    mesh = play(actor, None)[0].meshes["box"]
    a, b, c = mesh.vertices[mesh.triangles].swapaxes(0, 1)
    assert (np.einsum("ti,ti->t", np.cross(b - a, c - a), a) > 0).all()


def test_loose_points_flat_faces_and_an_n_gon(tmp_path):
    outline = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (1, 0.5, 0), (0, 2, 0)]
    scrap = add_mesh("scrap", [*outline, (3, 0, 0), (4, 0, 0), (9, 9, 9)], [(0, 1, 2, 3, 4), (1, 5, 6)])
    scrap.data.materials.append(None)
    actor, _ = exported(tmp_path, "scrap")
    mesh = play(actor, None)[0].meshes["scrap"]
    a, b, c = mesh.vertices[mesh.triangles].swapaxes(0, 1)
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(2.5)
    assert mesh.vertices.max() == 4


@pytest.mark.parametrize("compact", [False, True])
def test_shape_keys_with_a_saved_value_a_mask_and_another_basis(tmp_path, compact):
    sheet = add_grid(cuts=2)
    add_material("a", sheet)
    add_material("b", sheet)
    sheet.data.polygons[0].material_index = 1
    lift, fold = (add_shape_key(sheet, n, lambda co, n=n: (0, 0, len(n) * co.x**2 / 9)) for n in ("lift", "folding"))
    wide = add_shape_key(sheet, "wide", lambda co: (3 * co.x, 0, 0))
    sheet.vertex_groups.new(name="half").add([0, 1, 2], 0.5, "REPLACE")
    lift.value, fold.relative_key, fold.slider_min, wide.vertex_group = 0.4, lift, -1, "half"
    add_modifier(sheet, "SUBSURF")
    keys = {'key_blocks["folding"].value': {1: -1, 5: 1}, 'key_blocks["wide"].value': {1: 0, 5: 0.3}}
    add_action("move", sheet.data.shape_keys, keys, assign=True)
    actor, _ = exported(tmp_path, "sheet", compact=compact)
    (mesh,) = document_of(actor / "sheet.glb")["meshes"]
    assert (mesh["extras"]["targetNames"], mesh["weights"][0]) == (["lift", "folding", "wide"], pytest.approx(0.4))
    assert worst_mm(actor, "move", [sheet]) <= 1
