"""Shading and materials as FBX, against the scene that was exported."""

import bpy
import numpy as np
import pytest
from io_scene_fbx import parse_fbx

from kitbake.formats.gltf.read import read_model
from support import fbx, godot
from support.deforming import add_modifier, add_shape_key
from support.exports import export_scene
from support.looks import TOLERANCE, VIEWS, box_of_scene, render_inputs
from support.rigs import exported, message
from support.scenes import add_action, reset
from support.shader_nodes import Nodes, add_uv_map, key, paint
from support.three import read_index

pytestmark = pytest.mark.once


def smooth_noise(nodes, seed, **more):
    return nodes.noise_image(seed, interpolation="Linear", **more)


def test_textures_values_and_normals_look_as_in_blender(empty_scene, tmp_path):
    """The textures lie on a second UV map, and are turned, scaled and moved. A second material has plain values."""
    nodes, plain = Nodes(), Nodes("plain")
    sheet = plain.on(nodes.sheet())
    sheet.data.polygons[0].material_index = 1
    sheet.rotation_euler = (0.4, 0.2, 0)
    add_uv_map(sheet, "other", lambda uvs: uvs[:, ::-1] * 0.8)
    placed = {0: nodes.add("UVMap", uv_map="other"), 1: (0.2, 0.1, 0), 2: (0, 0, 0.5), 3: (1.5, 0.7, 1)}
    color, glow = smooth_noise(nodes, 1), smooth_noise(nodes, 2)
    mapping = nodes.add("Mapping", placed)
    for image in (color, glow):
        nodes.feed(image, {0: mapping})
    nodes.feed(nodes.bsdf, {"Base Color": color, "Emission Color": glow})
    nodes.feed(nodes.bsdf, {"Emission Strength": 2})
    plain.feed(plain.bsdf, {"Base Color": (0.1, 0.5, 0.9, 1), "Metallic": 0.7, "Roughness": 0.2, "Alpha": 0.6})
    bumpy = Nodes("bumpy")
    normals = smooth_noise(bumpy, 3, low=(0.3, 0.3, 0.8, 1), high=(0.7, 0.7, 1, 1), space="Non-Color")
    bumpy.feed(bumpy.bsdf, {"Normal": bumpy.add("NormalMap", {"Color": normals})})
    bumpy.sheet("bumps", size=1.5, parent=sheet, location=(2, 0, 0))
    exported(tmp_path, engine="unreal", origin="world")

    box = box_of_scene()
    wanted = render_inputs(box, tmp_path, VIEWS)
    reset()
    fbx.import_fbx(tmp_path / "sheet/sheet.fbx")
    for view, found in render_inputs(box, tmp_path, VIEWS).items():
        covered = wanted[view][..., 3] > 0.5
        assert covered.sum() > 100
        assert (np.abs(found - wanted[view])[covered].max(axis=1) <= TOLERANCE / 2).mean() > 0.97, view


def test_the_sdk_reads_tangents_colours_uv_sets_and_textures(empty_scene, tmp_path):
    nodes = Nodes()
    sheet = nodes.sheet(cuts=1)
    add_uv_map(sheet, "UVMap", lambda uvs: uvs * (-1, 1))  # U runs along -X.
    add_uv_map(sheet, "light", lambda uvs: uvs / 4)
    colors = paint(sheet, "wear", "POINT")
    normals = nodes.image((0.5, 0.6, 1, 1), "normals", space="Non-Color")
    nodes.feed(nodes.bsdf, {"Normal": nodes.add("NormalMap", {"Color": normals})})
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("VertexColor", layer_name="wear")})
    exported(tmp_path, engine="unreal")
    converted = fbx.through_sdk(tmp_path / "sheet/sheet.fbx", tmp_path / "scratch")
    model = read_model(converted)
    ((primitive,),) = (mesh.primitives for mesh in model.meshes)
    order = np.lexsort(primitive.positions.T[:2])  # As the sheet's own vertices. The converter turns only its node.
    assert primitive.tangents[:, :3] == pytest.approx(np.tile([-1, 0, 0], (4, 1)), abs=1e-4)
    assert primitive.colors[0][order, :3] == pytest.approx(colors[:, :3], abs=0.001)
    assert primitive.uvs[1][order] == pytest.approx(np.array([[0, 1], [-0.25, 1], [0, 0.75], [-0.25, 0.75]]))
    (image,) = read_index(tmp_path / "sheet")["engine_files"]
    used = model.textures[model.materials[0]["normalTexture"]["index"]]
    assert used.data == (tmp_path / "sheet" / image).read_bytes()


@pytest.mark.godot
@pytest.mark.skipif(not godot.GODOT.exists(), reason="set KITBAKE_GODOT to Godot 4.6")
def test_godot_reads_mirrored_tangents_and_the_normals_of_shape_keys(empty_scene, tmp_path):
    """FBX2glTF drops these."""
    nodes = Nodes()
    sheet = nodes.sheet(cuts=1)
    add_uv_map(sheet, "UVMap", lambda uvs: uvs * (-1, 1))
    normals = nodes.image((0.5, 0.6, 1, 1), "normals", space="Non-Color")
    nodes.feed(nodes.bsdf, {"Normal": nodes.add("NormalMap", {"Color": normals})})
    add_shape_key(sheet, "tilt", lambda co: (0, 0, co.x))
    export_scene(tmp_path, engine="unity")
    body = """
    var scene = imported.call("sheet.fbx")
    var mesh = scene.find_child("sheet").mesh
    var normal = mesh.surface_get_blend_shape_arrays(0)[0][Mesh.ARRAY_NORMAL][0]
    results = [Array(mesh.surface_get_arrays(0)[Mesh.ARRAY_TANGENT].slice(0, 4)), [normal.x, normal.y, normal.z]]
    scene.free()
"""
    tangent, tilted = fbx.run_in_godot(tmp_path / "sheet", tmp_path / "scratch", body, fps=30)
    assert tangent == pytest.approx([-1, 0, 0, -1], abs=0.001)
    assert tilted == pytest.approx([-(0.5**0.5), 0.5**0.5, 0], abs=0.001)


def test_a_texture_gives_alpha_only_where_the_material_has_it(empty_scene, tmp_path):
    glass, wall = Nodes("glass"), Nodes("wall")
    wall.on(glass.sheet()).data.polygons[0].material_index = 1
    color = glass.image((1, 0, 0, 0.4))
    glass.feed(glass.bsdf, {"Base Color": color, "Alpha": color.outputs[1]})
    wall.feed(wall.bsdf, {"Base Color": wall.image((0, 1, 0, 1), "green")})
    exported(tmp_path, engine="unity")
    root, _ = parse_fbx.parse(str(tmp_path / "sheet/sheet.fbx"))
    objects, connections = (next(e.elems for e in root.elems if e.id == name) for name in (b"Objects", b"Connections"))
    names = {element.props[0]: element.props[1].partition(b"\0")[0] for element in objects}
    # Unity makes a material transparent that has a texture there.
    assert [names[link.props[2]] for link in connections if link.props[-1] == b"TransparentColor"] == [b"glass"]


def test_shape_keys_keep_their_names_and_values(empty_scene, tmp_path):
    sheet = Nodes().sheet(cuts=1)
    add_shape_key(sheet, "tilt", lambda co: (0, 0, co.x)).value = 0.25
    add_shape_key(sheet, "still", lambda co: (0, 0, 0))
    exported(tmp_path, engine="unity")
    reset()
    (mesh,) = (ob.data for ob in fbx.import_fbx(tmp_path / "sheet/sheet.fbx") if ob.type == "MESH")
    assert {key.name: key.value for key in mesh.shape_keys.key_blocks[1:]} == {"tilt": 0.25, "still": 0}


def test_mesh_frames_have_the_models_textures(empty_scene, tmp_path):
    nodes = Nodes()
    sheet = nodes.sheet()
    nodes.feed(nodes.bsdf, {"Base Color": nodes.image((1, 0, 0, 1), "red")})
    add_modifier(sheet, "WAVE")
    add_action("wave", sheet, {"location": {1: (0, 0, 0), 4: (0, 0, 1)}}, assign=True)
    export_scene(tmp_path, engine="unity", mode="frames")
    reset()
    fbx.import_fbx(tmp_path / "sheet/sheet@wave.fbx")
    assert {tuple(image.pixels[:4]) for image in bpy.data.images} == {(1, 0, 0, 1)}


def test_what_fbx_has_no_place_for_is_named(empty_scene, tmp_path):
    nodes = Nodes()
    sheet = nodes.sheet()
    image = nodes.noise_image(1, low=0.1, extension="MIRROR")
    tinted = nodes.add("VectorMath", {0: image, 1: (1, 0.5, 0.2)}, operation="MULTIPLY")
    inputs = {"Base Color": tinted, "Alpha": nodes.add("Math", {0: image.outputs[1]}, operation="ROUND")}
    nodes.feed(nodes.bsdf, inputs | {"Roughness": nodes.noise_image(2, space="Non-Color"), "Coat Weight": 1})
    key(nodes.bsdf.inputs["Emission Strength"], {1: 0, 5: 1})
    paint(sheet, "wind", "POINT", "FLOAT")
    settings = {"engine": "unity", "material_tracks": "on", "attribute": ("wind",)}
    first, again = (export_scene(tmp_path, **settings).problems for _ in range(2))
    assert first == again
    assert {problem.code for problem in first} == {"fbx-cannot-carry"}
    texture, material, attribute, track = (problem.cause for problem in first)
    assert (tmp_path / "sheet" / texture.partition("metallicRoughness of 'paint' (")[2].removesuffix(").")).is_file()
    parts = ("tint on the texture", "alpha cutoff", "mirrored repeat", "Closest interpolation", "clearcoat")
    assert [part for part in parts if f"{part} of 'paint'" not in material] == []
    assert "_WIND" in attribute
    assert "no tracks of these materials: 'paint'" in track


def test_textures_that_lie_differently_are_baked_alike_or_named(empty_scene, tmp_path):
    nodes = Nodes()
    nodes.sheet()
    glow = nodes.feed(nodes.image(name="glow"), {0: nodes.add("Mapping", {0: nodes.add("UVMap"), 3: (2, 2, 1)})})
    nodes.feed(nodes.bsdf, {"Base Color": smooth_noise(nodes, 1), "Emission Color": glow, "Emission Strength": 1})
    assert "unlike those of: 'paint'" in message(export_scene(tmp_path, engine="unity", bake="off"), "fbx-cannot-carry")
    exported(tmp_path, engine="unity", bake_size=16)
