"""How a bake behaves: what it leaves alone, when it runs, how large it is, and what is said where none can."""

import bpy
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kitbake.exporter.pipeline import describe, export, verify
from kitbake.exporter.settings import Settings
from kitbake.formats.gltf.read import read_model
from kitbake.scene.baking.stand_ins import roundings
from support import scenes
from support.exports import contents, export_scene
from support.shader_nodes import Nodes, add_uv_map, codes, key, new_group, pixel, pixels
from support.snapshot import changes, snapshot
from support.teams import link_rig
from support.three import validate

pytestmark = pytest.mark.usefixtures("empty_scene")


def mottled(name="paint"):
    """A material whose colour is noise from inside a group."""
    nodes, (group, _, way_out) = Nodes(name), new_group([], ["Color"])
    group.feed(way_out, {0: group.add("TexNoise").outputs["Color"]})
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("Group", node_tree=group.tree)})
    return nodes


def add_actor(nodes):
    rig = scenes.add_rig()
    nodes.on(scenes.add_tube(rig=rig))
    return scenes.add_bend("bend", rig)


def bakes_in(folder, **settings):
    said = []
    report = export(folder, Settings(**{"bake_size": 32, **settings}), progress=lambda _, doing: said.append(doing))
    assert not report.problems
    return [doing for doing in said if "baking" in doing]


def color_size(nodes, **settings):
    material, textures, _ = nodes.export(**settings)
    return pixels(textures, material["pbrMetallicRoughness"]["baseColorTexture"]).shape[1::-1]


@pytest.mark.windows
@pytest.mark.parametrize("mode", ["OBJECT", "EDIT", "WEIGHT_PAINT"])
def test_the_scene_stays_as_it_was(tmp_path, mode):
    nodes = mottled()
    nodes.feed(nodes.bsdf, {"Metallic": nodes.image(), "Normal": nodes.add("Bump", {"Height": nodes.add("TexWave")})})
    add_actor(nodes)
    key(nodes.bsdf.inputs["Alpha"], {1: 1, 5: 0})
    body = bpy.context.view_layer.objects.active = bpy.data.objects["body"]
    body.select_set(True)
    bpy.context.scene.frame_set(3, subframe=0.5)
    bpy.ops.object.mode_set(mode=mode)
    before = snapshot()
    assert len(export_scene(tmp_path, bake_size=32).assets[0].clips) == 2
    assert len(read_model(tmp_path / "rig/rig.glb").textures) == 3
    assert changes(before) == {} and not body.data.uv_layers


def test_a_cancelled_bake_loses_nothing(tmp_path):
    add_actor(mottled())
    bakes_in(tmp_path)
    files, before = contents(tmp_path), snapshot()

    def cancel(_, doing):
        if "baking" in doing:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(tmp_path, Settings(bake_size=64), progress=cancel)
    assert contents(tmp_path) == files and changes(before) == {}


@pytest.mark.parametrize("shared", [False, True])
def test_a_bake_is_repeated_only_for_a_change_in_its_inputs(tmp_path, shared):
    nodes = mottled()
    action = add_actor(nodes)
    nodes.on(scenes.add_box("hat@rig", parent=bpy.data.objects["rig"], bone="upper"))
    out, body = tmp_path / "out", bpy.data.objects["body"]
    assert bakes_in(out, shared_textures=shared) == ["rig.paint, baking baseColor"] * 2

    scenes.curves_of(action)[0].keyframe_points[-1].co.y += 0.1
    body.vertex_groups[0].add([0], 0.7, "REPLACE")
    nodes.bsdf.inputs["Roughness"].default_value = 0.1
    bpy.ops.wm.open_mainfile(filepath=str(scenes.save(tmp_path / "hero.blend")))
    assert bakes_in(out, shared_textures=shared) == []
    assert len(bakes_in(tmp_path / "afresh", shared_textures=shared)) == 2
    assert {name: data for name, data in contents(out).items() if ".json" not in name}.items() <= contents(
        tmp_path / "afresh"
    ).items()

    bpy.data.objects["body"].data.vertices[0].co.x += 0.1
    assert len(bakes_in(out, shared_textures=shared)) == 1
    bpy.data.node_groups["group"].nodes["Noise Texture"].inputs["Scale"].default_value = 2
    assert len(bakes_in(out, shared_textures=shared)) == 2
    assert len(bakes_in(out, shared_textures=shared, force=True)) == 2
    (out / "rig/rig.glb").write_bytes(b"damaged")
    assert len(bakes_in(out, shared_textures=shared)) == 1


def test_the_noise_in_bevelled_uvs_is_no_change(tmp_path):
    bpy.ops.mesh.primitive_monkey_add()
    monkey = mottled().on(bpy.context.object)
    monkey.modifiers.new("bevel", "BEVEL")
    monkey.modifiers.new("smooth", "SUBSURF")
    warp = monkey.modifiers.new("warp", "UV_WARP")
    assert len(bakes_in(tmp_path)) == 1
    monkey["note"] = "changed"
    assert bakes_in(tmp_path) == []
    warp.offset = (0.002, 0)
    assert len(bakes_in(tmp_path)) == 1


@given(st.floats(-1e4, 1e4), st.floats(-0.49, 0.49))
@example(893.519, -0.03)
def test_noise_that_crosses_a_rounding_boundary_finds_the_earlier_sums(earlier, noise):
    stored = (round(earlier), round(-earlier))
    assert roundings(np.array([earlier, -earlier]))[0] == stored
    assert stored in roundings(np.array([earlier + noise, noise - earlier]))
    assert stored not in roundings(np.array([earlier + 2, -earlier]))


def test_listing_and_verifying_bake_nothing(tmp_path, monkeypatch):
    nodes = mottled()
    nodes.feed(nodes.bsdf, {"Normal": nodes.add("Bump", {"Height": nodes.add("TexWave")})})
    add_actor(nodes)
    export_scene(tmp_path, bake_size=32, mode="frames")
    validate(tmp_path)
    monkeypatch.delattr("kitbake.scene.baking.cycles_bake.Bake.pixels")
    assert describe(Settings()).problems == ()
    report = verify(tmp_path)
    assert report.problems == () and report.assets[0].clips[0].error_mm < 1


def test_copies_of_an_object_share_a_bake(tmp_path):
    first = mottled().on(scenes.add_box("first"))
    scenes.add_object("second", first.data, location=(1, 0, 0), parent=first).rotation_euler = (1, 2, 3)
    assert len(bakes_in(tmp_path)) == 1
    assert len(read_model(tmp_path / "first/first.glb").materials) == 1


def test_exact_inputs_and_usable_uvs_stay_as_they_are():
    nodes = mottled()
    image = nodes.noise_image()
    nodes.feed(nodes.bsdf, {"Emission Color": image, "Emission Strength": 1})
    sheet = nodes.sheet()
    material, textures, _ = nodes.export(bake_size=16)
    assert textures[material["emissiveTexture"]["index"]].data == image.image.packed_file.data
    assert len(nodes.model.meshes[0].primitives[0].uvs) == 1

    add_uv_map(sheet, "UVMap", lambda uvs: np.abs(uvs - 0.5))
    material, _, _ = nodes.export(bake_size=16)
    own, layout = nodes.model.meshes[0].primitives[0].uvs
    assert "texCoord" not in material["emissiveTexture"] and own[:, 0].max() == 0.5
    assert material["pbrMetallicRoughness"]["baseColorTexture"]["texCoord"] == 1
    assert 0 < layout.min() < 0.2 and 0.8 < layout.max() < 1


def test_margins_surround_the_islands_and_nothing_is_black():
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("TexChecker", {1: (1, 0, 0, 1), 2: (0, 0, 1, 1), "Scale": 2})})
    add_uv_map(nodes.sheet(), "UVMap", lambda uvs: uvs / 2)
    material, textures, _ = nodes.export(bake_size=64)
    rows = pixels(textures, material["pbrMetallicRoughness"]["baseColorTexture"])[::-1, :, :3].tolist()
    assert rows[4][32:35] == [rows[4][31]] * 3 and rows[4][31] in ([255, 0, 0], [0, 0, 255])
    assert rows[60][60] == pytest.approx([188, 0, 188], abs=5)


def test_the_size_follows_the_mesh_and_the_images():
    nodes = mottled()
    sheet = nodes.sheet(size=0.1)
    assert color_size(nodes) == (256, 256)
    assert color_size(nodes, scale="5") == (512, 512)
    assert color_size(nodes, scale="5", max_texture=100) == color_size(nodes, bake_size=100) == (100, 100)
    image = nodes.image(np.ones((4, 300, 4)))
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("MixRGB", {1: image, 2: nodes.add("TexNoise")})})
    assert color_size(nodes) == (512, 512)
    sheet.data.transform(np.diag([0.1, 0.1, 0.1, 1]))
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("RGBCurve", {1: nodes.noise_image()})})
    assert color_size(nodes) == (4, 4)


def test_without_baking_the_nodes_are_named_and_the_remedy_works():
    nodes = Nodes()
    normals = nodes.add("NormalMap", {"Color": nodes.image((0.2, 0.2, 1, 1), space="Non-Color")})
    bump = nodes.add("Bump", {"Height": nodes.add("TexWave"), "Normal": normals})
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("TexNoise"), "Normal": bump, "Alpha": nodes.add("TexChecker")})
    material, textures, (problem,) = nodes.export(bake="off")
    assert "'Noise Texture' in its Base Color" in problem.cause and "'Bump'" in problem.cause
    assert material["pbrMetallicRoughness"]["baseColorFactor"] == [0.5, 0.5, 0.5, 1] and len(textures) == 1
    assert pixel(textures, material["normalTexture"]) == (51, 51, 255, 255)
    assert nodes.export(bake_size=16, **dict([problem.setting]))[2] == []


@pytest.mark.parametrize(
    ("kind", "output"),
    [("Fresnel", 0), ("ShaderToRGB", 0), ("LightPath", 1), ("TexCoord", "Window"), ("NewGeometry", "Backfacing")],
)
def test_what_depends_on_the_view_or_the_light_is_named(kind, output):
    nodes = Nodes()
    culprit = nodes.add(kind, name="culprit")
    share = nodes.add("Math", {0: culprit.outputs[output], 1: 0}, operation="MULTIPLY")
    pattern = nodes.add("MixRGB", {0: share, 1: nodes.add("TexNoise")})
    nodes.feed(nodes.bsdf, {"Base Color": pattern})
    material, _, (problem,) = nodes.export(bake_size=8)
    assert (problem.code, problem.subject) == ("material-nodes", "paint") and "'culprit'" in problem.cause
    assert "baseColorTexture" in material["pbrMetallicRoughness"]


def test_shaders_that_gltf_lacks_are_named():
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {"Subsurface Weight": 0.5, "IOR": nodes.add("TexNoise")})
    nodes.surface(nodes.add("MixShader", {1: nodes.bsdf, 2: nodes.add("BsdfToon", name="cel")}))
    nodes.feed(nodes.output, {"Volume": nodes.add("VolumeScatter", name="fog")})
    (problem,) = nodes.export()[2]
    assert all(words in problem.cause for words in ("subsurface", "'cel'", "'fog'", "'Noise Texture' in its IOR"))


def test_a_bake_that_fails_costs_one_material(monkeypatch):
    bad, good = mottled("bad"), mottled("good")
    bad.material["poison"] = 1
    bad.feed(bad.bsdf, {"Metallic": bad.image((1, 1, 1, 1))})
    good.on(bad.sheet()).data.polygons[0].material_index = 1

    def enable_cycles(_):
        if any(material.get("poison") for material in bpy.data.materials if material != bad.material):
            raise RuntimeError("Error: the object '.kitbake bake' is poisoned")

    monkeypatch.setattr("kitbake.scene.baking.cycles_bake._enable_cycles", enable_cycles)
    before = snapshot()
    material, _, (problem,) = bad.export(bake_size=8)
    assert (problem.code, problem.subject) == ("material-failed", "bad") and "'Noise Texture'" in problem.cause
    assert "kitbake" not in str(problem) and "Error" not in str(problem)
    assert {"baseColorFactor", "metallicRoughnessTexture"} <= material["pbrMetallicRoughness"].keys()
    assert "baseColorTexture" in bad.model.materials[1]["pbrMetallicRoughness"] and changes(before) == {}


def test_with_cycles_disabled_and_no_window():
    import addon_utils

    nodes = mottled()
    nodes.on(scenes.add_box("box"))
    addon_utils.disable("cycles", default_set=True)
    try:
        with bpy.context.temp_override(window=None):
            _, textures, problems = nodes.export(bake_size=8)
        assert len(textures) == 1 and not problems
        assert addon_utils.check("cycles") == (False, False)
    finally:
        addon_utils.enable("cycles", default_set=True)


def test_another_files_clips_and_items_keep_to_the_bakes(tmp_path):
    add_actor(mottled())
    collection = bpy.data.collections.new("hero")
    bpy.context.scene.collection.children.link(collection)
    for ob in bpy.data.objects:
        bpy.context.scene.collection.objects.unlink(ob)
        collection.objects.link(ob)
    hero, out = scenes.save(tmp_path / "hero.blend"), tmp_path / "out"
    assert len(bakes_in(out)) == 1
    rig = link_rig(hero, tmp_path / "more.blend")
    assert len(bakes_in(tmp_path / "linked")) == 1
    own, linked = (read_model(folder / "rig/rig.glb").textures[0].data for folder in (out, tmp_path / "linked"))
    assert own == linked

    mottled("felt").on(scenes.add_box("hat@rig", parent=rig, bone="upper"))
    scenes.add_bend("nod", rig)
    scenes.save(tmp_path / "more.blend")
    assert bakes_in(out, add=True, mode="frames", bake_size=64) == ["rig.felt, baking baseColor"]
    bpy.data.materials["felt"].node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 0.1
    assert bakes_in(out, add=True, mode="frames") == []
    model, frames = (read_model(out / f"rig/{name}.glb").meshes[0].primitives[0] for name in ("rig", "rig.nod"))
    assert np.array_equal(np.unique(model.uvs[0], axis=0), np.unique(frames.uvs[0], axis=0))


def test_faces_that_come_later_than_the_bake_are_named(tmp_path):
    box = mottled().on(scenes.add_box("box"))
    array = box.modifiers.new("array", "ARRAY")
    for frame, array.count in ((3, 2), (1, 1)):
        array.keyframe_insert("count", frame=frame)
    problems = export_scene(tmp_path, bake_size=16).problems
    assert codes(problems) == ["material-nodes"] and problems[0].subject == "box"
    validate(tmp_path)
