"""What a `frames` clip stores: pieces, kept frames, transforms, quantized meshes, and how large it may get."""

import bpy
import numpy as np
import pytest

from kitbake.exporter import export_clip
from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from support.deforming import Nodes, add_grid, add_material, add_modifier, add_shape_key, assert_plays, exported
from support.distance import distance_mm
from support.exports import contents, export_scene
from support.gltf_files import document_of
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, turn
from support.three import play
from support.truth import TO_GLTF, sample, worst_mm

pytestmark = [pytest.mark.once, pytest.mark.usefixtures("empty_scene")]


def targets(file):
    return {mesh["name"]: len(mesh["primitives"][0].get("targets", ())) for mesh in document_of(file)["meshes"]}


def add_sea(last, cuts=4, **settings):
    sea, bpy.context.scene.frame_end = add_grid("sea", cuts), last
    add_modifier(sea, "WAVE", **{"height": 0.2, "width": 0.4, "speed": 0.13} | settings)
    return sea


def build(owner):
    add_modifier(owner, "BUILD", frame_start=2, frame_duration=5)


def unbuild(owner):
    add_modifier(owner, "BUILD", frame_start=2, frame_duration=5, use_reverse=True)


def boolean(owner):
    cutter = add_box("cutter", (0.3, 0.3, 0.3), location=(0.5, 0.03, 0.9))
    add_modifier(owner, "BOOLEAN", object=cutter)
    add_action("cut", cutter, {"location": {1: (0.5, 0.03, 0.9), 8: (0.1, 0.03, 0.7)}}, assign=True)


def remesh(owner):
    add_modifier(owner, "REMESH", mode="BLOCKS", octree_depth=3, use_remove_disconnected=False)


@pytest.mark.parametrize("change", [build, unbuild, boolean, remesh])
@pytest.mark.parametrize("compact", [False, True])
def test_topology_that_changes(tmp_path, change, compact):
    rig = add_rig()
    body = add_tube(rig=rig, rings=5, sides=6)
    add_bend("bend", rig, frames=(1, 8), assign=True)
    change(body)
    actor, index = exported(tmp_path, "rig", compact=compact)
    assert index["mode"] == "frames"
    assert len(targets(actor / "rig.bend.glb")) > 1
    assert_plays(actor, "bend", [body])
    for frame in play(actor, "bend", np.arange(15) / 60):
        assert sum(not mesh.hidden for mesh in frame.meshes.values()) <= 1
    assert not verify(tmp_path).problems


def add_picture(shader):
    image = shader.id_data.nodes.new("ShaderNodeTexImage")
    image.image = bpy.data.images.new("grain", 4, 4)
    shader.id_data.links.new(image.outputs[0], shader.inputs["Base Color"])


def test_a_material_that_only_later_frames_show_comes_with_its_texture(tmp_path, empty_scene):
    sheet, empty_scene.frame_end = add_grid(cuts=2), 8
    add_material("cold", sheet)
    hot, shader = add_material("hot")
    add_picture(shader)
    nodes = Nodes(sheet)
    is_late = nodes.add("ShaderNodeMath", nodes.seconds(), 0.15)
    is_late.operation = "GREATER_THAN"
    nodes.finish(nodes.add("GeometryNodeSetMaterial", nodes.inputs[0], is_late.outputs[0], hot))
    actor, _ = exported(tmp_path, "sheet")
    frames = play(actor, "Scene", [3 / 30, 4 / 30])
    assert [[m.materials for m in f.meshes.values() if not m.hidden] for f in frames] == [[("cold",)], [("hot",)]]
    assert [image["name"] for image in document_of(actor / "sheet.Scene.glb")["images"]] == ["grain"]


def test_a_cutters_material_lines_the_hole(tmp_path):
    wall = add_box("wall", (0.5, 1, 2))
    add_material("plaster", wall)
    boolean(wall)
    add_material("brick", wall.modifiers[0].object)
    wall.modifiers[0].material_mode = "TRANSFER"
    actor, _ = exported(tmp_path, "wall")
    (last,) = play(actor, "cut", [7 / 30])
    assert [set(mesh.materials) for mesh in last.meshes.values() if not mesh.hidden] == [{"plaster", "brick"}]


def test_a_mesh_that_only_one_clip_builds(tmp_path):
    rig = add_rig()
    body, spark = add_tube(rig=rig), add_box("spark@rig", parent=rig, bone="upper")
    add_modifier(spark, "BUILD", frame_start=20, frame_duration=4)
    add_bend("a", rig, frames=(1, 5))
    add_bend("b", rig, frames=(18, 26))
    actor, _ = exported(tmp_path, "rig")
    assert not len(play(actor, "a", [0.1], "spark")[0].vertices)
    assert_plays(actor, "b", [spark], actions={rig: "b"}, item="spark")
    assert worst_mm(actor, "b", [body], actions={rig: "b"}) <= 1


def test_a_mesh_that_no_model_frame_shows(tmp_path, empty_scene):
    spray, empty_scene.frame_end = add_grid("spray", 1), 6
    add_picture(add_material("water", spray)[1])
    nodes = Nodes(spray)
    start, end = nodes.add("GeometryNodeSimulationInput"), nodes.add("GeometryNodeSimulationOutput")
    start.pair_with_output(end)
    joined = nodes.add("GeometryNodeJoinGeometry", nodes.inputs[0])
    nodes.tree.links.new(
        nodes.add("GeometryNodeTransform", start.outputs["Geometry"], Translation=(0, 0, 0.2)).outputs[0],
        joined.inputs[0],
    )
    nodes.tree.links.new(joined.outputs[0], end.inputs["Geometry"])
    is_young = nodes.add(
        "ShaderNodeMath",
        nodes.add("ShaderNodeSeparateXYZ", nodes.add("GeometryNodeInputPosition").outputs[0]).outputs[2],
        0.3,
    )
    is_young.operation = "LESS_THAN"
    nodes.finish(nodes.add("GeometryNodeDeleteGeometry", end.outputs["Geometry"], is_young.outputs[0]))
    actor, _ = exported(tmp_path, "spray")
    assert worst_mm(actor, "Scene", [spray]) <= 1
    assert [image["name"] for image in document_of(actor / "spray.Scene.glb")["images"]] == ["grain"]


@pytest.mark.parametrize("option", ["root_motion", "in_place"])
def test_a_baked_item_travels_with_its_actor(tmp_path, option):
    rig = add_rig()
    add_tube(rig=rig)
    banner = add_grid("banner@rig", 3, parent=rig, bone="upper")
    add_modifier(banner, "WAVE", height=0.1)
    add_action("walk", rig, {'pose.bones["lower"].location': {1: (0, 0, 0), 6: (2, 0, 0)}}, assign=True)
    actor, _ = exported(tmp_path, "rig", **{option: True})
    (last,) = play(actor, "walk", [5 / 30], "banner")
    assert distance_mm(last.vertices + np.array([2 * (option == "in_place"), 0, 0]), sample([banner], [6])[0]) <= 1


def test_more_than_256_frames(tmp_path):
    sea = add_sea(300, cuts=2)
    actor, _ = exported(tmp_path, "sea")
    counts = list(targets(actor / "sea.Scene.glb").values())
    assert len(counts) == 2 and max(counts) == 256
    assert worst_mm(actor, "Scene", [sea]) <= 1
    halves = play(actor, "Scene", np.arange(2 * 250, 2 * 299 + 1) / 60)
    for before, between, after in zip(halves[::2], halves[1::2], halves[2::2], strict=False):
        assert distance_mm(between.vertices, (before.vertices + after.vertices) / 2) <= 1


def test_frames_that_interpolation_restores_are_dropped(tmp_path):
    sheet = add_grid()
    add_shape_key(sheet, "shear", lambda co: (co.y, 0, 0))
    keys = {'key_blocks["shear"].value': {1: 0, 20: 1, 40: 1, 60: 0.5}}
    add_action("move", sheet.data.shape_keys, keys, interpolation="LINEAR", assign=True)
    actor, _ = exported(tmp_path, "sheet", mode="frames")
    assert targets(actor / "sheet.move.glb") == {"sheet_mesh": 4}
    assert worst_mm(actor, "move", [sheet]) <= 1


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.5, 0.5, 0.5), (-1, 1, 1), (1, 2, 0.5)])
@pytest.mark.parametrize("root_motion", [False, True])
def test_what_stands_still_or_moves_as_one_has_no_targets(tmp_path, scale, root_motion):
    rig = add_rig(location=(3, 1, 0))
    rig.scale = scale
    body, hat, base = add_tube(rig=rig), add_box("hat", parent=rig, bone="upper"), add_box("base", parent=rig)
    helmet = add_box("helmet", parent=rig, location=(0, 0, 1.5))
    helmet.vertex_groups.new(name="upper").add(range(8), 1, "REPLACE")
    add_modifier(helmet, "ARMATURE", object=rig)
    keys = {'pose.bones["upper"].rotation_quaternion': {1: turn(0), 6: turn(70)}}
    add_action("go", rig, keys | {"location": {1: (3, 1, 0), 6: (4, 1, 0)}}, assign=True)
    actor, _ = exported(tmp_path, "rig", mode="frames", root_motion=root_motion)
    morphing = {name for name, count in targets(actor / "rig.go.glb").items() if count}
    assert morphing == {"body_mesh"} | ({"helmet_mesh"} if scale == (1, 2, 0.5) else set())
    assert_plays(actor, "go", [body, hat, base, helmet])


def test_constant_keys_snap_between_frames(tmp_path):
    rig = add_rig()
    body = add_tube(rig=rig)
    keys = {'pose.bones["upper"].rotation_quaternion': {1: turn(0), 4: turn(60), 7: turn(-20)}}
    add_action("snap", rig, keys, interpolation="CONSTANT", assign=True)
    actor, _ = exported(tmp_path, "rig", mode="frames")
    assert worst_mm(actor, "snap", [body], np.arange(1, 7.1, 0.25)) <= 1


def test_a_clip_has_the_models_vertex_order_and_poses_its_slots(tmp_path):
    rig = add_rig()
    add_tube(rig=rig)
    slot = add_object("slot.top", parent=rig, bone="upper")
    add_bend("bend", rig, assign=True)
    actor, index = exported(tmp_path, "rig", mode="frames")
    first, last = play(actor, "bend", [0, 10 / 30])
    np.testing.assert_allclose(first.vertices, play(actor, None)[0].vertices, atol=1e-5)
    bpy.context.scene.frame_set(11)
    place = last.nodes[index["slots"]["top"]["node"]][:3, 3]
    np.testing.assert_allclose(place, TO_GLTF @ slot.matrix_world.translation, atol=1e-3)


def test_a_pose_and_a_mesh_that_shrinks_to_nothing(tmp_path):
    sea = add_sea(8)
    add_action("sea.pose", sea, {"location": {3: (0, 0, 1)}})
    add_action("sea.vanish", sea, {"scale": {1: (1, 1, 1), 5: (0, 0, 0), 8: (1, 1, 1)}})
    actor, _ = exported(tmp_path, "sea", ["unkeyed-property"])
    assert_plays(actor, "pose", [sea], actions={sea: "sea.pose"})
    assert worst_mm(actor, "vanish", [sea], [1, 2, 3, 4, 6, 7, 8], actions={sea: "sea.vanish"}) <= 1
    assert np.abs(play(actor, "vanish", [4 / 30])[0].meshes["sea"].vertices).max() < 1e-4


@pytest.mark.parametrize(("size", "share"), [(0.05, 0.9), (1, 0.65), (12, 0.9)])
def test_compact_is_smaller_and_keeps_the_promise(tmp_path, size, share):
    sea = add_sea(12, cuts=12, height=0.6)
    sea.scale = (size,) * 3
    plain, _ = exported(tmp_path / "plain", "sea")
    small, index = exported(tmp_path / "small", "sea", compact=True)
    assert "extensionsRequired" not in document_of(plain / "sea.Scene.glb")
    assert document_of(small / "sea.Scene.glb")["extensionsRequired"] == ["KHR_mesh_quantization"]
    assert (small / "sea.Scene.glb").stat().st_size < share * (plain / "sea.Scene.glb").stat().st_size
    assert worst_mm(small, "Scene", [sea]) <= index["tolerance_mm"]
    assert_plays(small, "Scene", [sea], [1, 6, 12])


def test_the_same_scene_gives_the_same_bytes(tmp_path):
    build(add_sea(8))
    export_scene(tmp_path / "a")
    export_scene(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_large_clip_is_reported_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(export_clip, "_LARGE_BYTES", 1000)
    add_sea(8)
    report = export_scene(tmp_path)
    assert [(problem.code, problem.subject) for problem in report.problems] == [("large-clip", "sea.Scene")]
    assert "Compact" in report.problems[0].remedy
    assert report.assets[0].clips[0].bytes == (tmp_path / "sea" / "sea.Scene.glb").stat().st_size


def test_a_clip_past_four_gigabytes_is_refused_before_it_is_baked(tmp_path):
    add_modifier(add_sea(3000, cuts=8), "SUBSURF", levels=5)
    said = []
    report = export(tmp_path, Settings(), progress=lambda _, text: said.append(text))
    assert [(problem.code, problem.subject) for problem in report.problems] == [("too-large", "sea.Scene")]
    assert "Cut the clip" in report.problems[0].remedy
    assert not any(", frame " in text for text in said)
    assert contents(tmp_path) == {}
