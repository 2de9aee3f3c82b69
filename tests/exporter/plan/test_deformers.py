"""Whatever deforms a mesh in Blender plays in three.js, and `auto` takes mesh frames only for that."""

import struct

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import describe, verify
from kitbake.exporter.settings import Settings
from support.deforming import (
    Nodes,
    add_grid,
    add_material,
    add_modifier,
    add_shape_key,
    assert_plays,
    exported,
    travel_mm,
)
from support.exports import export_scene
from support.gltf_files import document_of
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube
from support.snapshot import changes, snapshot
from support.three import play
from support.truth import worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")


def key(owner, path, first, last):
    add_action("move", owner, {path: {1: first, 8: last}}, assign=True)


def bind(owner, modifier, operator):
    with bpy.context.temp_override(object=owner):
        operator(modifier=modifier.name)
    bpy.context.view_layer.update()


def add_lattice(name="cage", **placement):
    cage = add_object(name, bpy.data.lattices.new(name), **placement)
    cage.data.points_u = 3
    cage.data.points[1].co_deform.z += 0.6
    return cage


def add_curve(name, bevel=0.0):
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions, curve.bevel_depth, curve.resolution_u, curve.bevel_resolution = "3D", bevel, 4, 1
    spline = curve.splines.new("NURBS")
    spline.points.add(3)
    spline.points.foreach_set("co", [-1, 0, 0, 1, 0, 0, 0.5, 1, 1, 0.4, -0.3, 1, 2, 0, 0, 1])
    spline.use_endpoint_u = True
    return add_object(name, curve)


def lattice(sheet):
    key(add_modifier(sheet, "LATTICE", object=add_lattice()).object, "location", (-0.5, 0, 0), (0.5, 0, 0))


def lattice_keys(sheet):
    cage = add_modifier(sheet, "LATTICE", object=add_lattice()).object
    cage.shape_key_add()
    cage.shape_key_add(name="up").data[0].co.z += 1
    key(cage.data.shape_keys, 'key_blocks["up"].value', 0, 1)


def wave(sheet):
    add_modifier(sheet, "WAVE", height=0.2, width=0.5, speed=0.1)


def displace(sheet):
    texture, mover = bpy.data.textures.new("clouds", "CLOUDS"), add_object("mover")
    add_modifier(sheet, "DISPLACE", texture=texture, strength=0.2, texture_coords="OBJECT", texture_coords_object=mover)
    key(mover, "location", (0, 0, 0), (0.5, 0, 0))


def keyed_texture(sheet):
    key(add_modifier(sheet, "DISPLACE", texture=bpy.data.textures.new("c", "CLOUDS")).texture, "noise_scale", 0.5, 1)


def hook(sheet):
    modifier = add_modifier(sheet, "HOOK", object=add_object("hook"))
    modifier.vertex_indices_set([0, 1, 7])
    key(modifier.object, "location", (0, 0, 0), (0, 0, 0.3))


def curve(sheet):
    add_modifier(sheet, "CURVE", object=add_curve("path"))
    key(sheet, "location", (0, 0, 0), (1, 0, 0))


def shrinkwrap(sheet):
    rock = add_box("rock", (0.5, 0.5, 0.5))
    add_modifier(sheet, "SHRINKWRAP", target=rock, wrap_method="PROJECT")
    key(rock, "location", (-0.3, 0, 0), (0.3, 0, 0))


def mesh_deform(sheet):
    cage = add_box("cage", (2, 2, 1))
    add_shape_key(cage, "lean", lambda co: (0, 0, co.x * co.y))
    sheet.data.vertices[0].co.z = 0.2  # Blender binds no flat mesh.
    bind(sheet, add_modifier(sheet, "MESH_DEFORM", object=cage, precision=3), bpy.ops.object.meshdeform_bind)
    key(cage.data.shape_keys, 'key_blocks["lean"].value', 0, 1)


def surface_deform(sheet):
    cage = add_grid("cage", 3, 1.5)
    cage.hide_render = True
    add_shape_key(cage, "lean", lambda co: (0, 0, co.x * co.y))
    bind(sheet, add_modifier(sheet, "SURFACE_DEFORM", target=cage), bpy.ops.object.surfacedeform_bind)
    key(cage.data.shape_keys, 'key_blocks["lean"].value', 0, 1)


def keyed_setting(sheet):
    add_modifier(sheet, "SIMPLE_DEFORM")
    key(sheet, 'modifiers["Simple_Deform"].angle', 0, 2)


def driven_setting(sheet):
    add_modifier(sheet, "SIMPLE_DEFORM").driver_add("angle").driver.expression = "frame / 4"


def keyed_switch(sheet):
    add_modifier(sheet, "SIMPLE_DEFORM", show_viewport=False)
    key(sheet, 'modifiers["Simple_Deform"].show_viewport', False, True)


def ocean(sheet):
    add_modifier(sheet, "OCEAN", geometry_mode="DISPLACE", viewport_resolution=3, spatial_size=3, wave_scale=0.3)
    key(sheet, 'modifiers["Ocean"].time', 0, 1)


def nodes_on_the_clock(sheet):
    nodes = Nodes(sheet)
    nodes.finish(nodes.add("GeometryNodeTransform", nodes.inputs[0], Scale=nodes.seconds()))


def keyed_node(sheet):
    nodes = Nodes(sheet)
    transform = nodes.add("GeometryNodeTransform", nodes.inputs[0])
    nodes.finish(transform)
    key(nodes.tree, transform.inputs["Scale"].path_from_id("default_value"), (1, 1, 1), (2, 1, 1))


def node_instances(sheet):
    nodes = Nodes(sheet)
    cube = nodes.add("GeometryNodeMeshCube", (0.05, 0.1, 0.15)).outputs[0]
    nodes.finish(nodes.add("GeometryNodeInstanceOnPoints", nodes.inputs[0], Instance=cube, Rotation=nodes.seconds()))


def absolute_keys(sheet):
    add_shape_key(sheet, "up", lambda co: (0, 0, co.x**2))
    sheet.data.shape_keys.use_relative = False
    key(sheet.data.shape_keys, "eval_time", 0, 10)


DEFORMERS = [
    *(lattice, lattice_keys, wave, displace, keyed_texture, hook, curve, shrinkwrap, mesh_deform),
    *(surface_deform, keyed_setting, driven_setting, keyed_switch, ocean, nodes_on_the_clock, keyed_node),
    *(node_instances, absolute_keys),
]


def assert_takes_frames(folder, owner):
    bpy.context.scene.frame_end = 8
    before = snapshot()
    actor, index = exported(folder, owner.name)
    assert changes(before) == {}
    ((clip, entry),) = index["clips"].items()
    assert (entry["mode"], entry["frames"]) == ("frames", [1, 8])
    assert index["why"].startswith(f"'{owner.name}' is deformed by")
    assert travel_mm(actor, clip) > 20
    assert_plays(actor, clip, [owner])


@pytest.mark.parametrize("deform", DEFORMERS)
def test_deformer(tmp_path, deform):
    sheet = add_grid()
    deform(sheet)
    assert_takes_frames(tmp_path, sheet)


def test_a_curve_that_grows(tmp_path):
    vine = add_curve("vine", 0.1)
    key(vine.data, "bevel_factor_end", 0.2, 1)
    assert_takes_frames(tmp_path, vine)


def test_a_curve_on_a_hook(tmp_path):
    rope = add_curve("rope", 0.1)
    hook(rope)
    assert_takes_frames(tmp_path, rope)


def test_a_curve_with_shape_keys(tmp_path):
    rope = add_curve("rope", 0.1)
    rope.shape_key_add()
    rope.shape_key_add(name="up").data[0].co.z += 1
    key(rope.data.shape_keys, 'key_blocks["up"].value', 0, 1)
    assert_takes_frames(tmp_path, rope)


def test_text(tmp_path):
    sign = add_object("sign", bpy.data.curves.new("sign", "FONT"))
    sign.data.body, sign.data.resolution_u = "Hi", 2
    key(sign.data, "extrude", 0.01, 0.3)
    add_material("paint", sign)
    assert_takes_frames(tmp_path, sign)
    assert play(tmp_path / "sign", "move")[0].meshes["sign"].materials == ("paint",)


def test_metaballs_that_melt_into_each_other(tmp_path):
    blob, drop = (add_object(name, bpy.data.metaballs.new(name)) for name in ("blob", "blob.001"))
    for ball in (blob, drop):
        ball.data.elements.new().radius, ball.data.resolution = 1, 0.4
    key(drop, "location", (2, 0, 0), (0.5, 0, 0))
    assert_takes_frames(tmp_path, blob)


def test_a_mesh_cache(tmp_path):
    sheet = add_grid()
    points = np.array([vertex.co for vertex in sheet.data.vertices])
    frames = np.array([points + np.outer(points[:, 0] ** 2, (0, 0, n / 10)) for n in range(10)], "<f4")
    header = struct.pack("<12siiffi", b"POINTCACHE2", 1, len(points), 0, 1, len(frames))
    (tmp_path / "sheet.pc2").write_bytes(header + frames.tobytes())
    add_modifier(sheet, "MESH_CACHE", cache_format="PC2", filepath=str(tmp_path / "sheet.pc2"))
    assert_takes_frames(tmp_path / "out", sheet)


@pytest.mark.skipif(not bpy.app.build_options.alembic, reason="this Blender has no Alembic")
def test_an_alembic_cache(tmp_path):
    sheet = add_grid()
    wave(sheet)
    bpy.ops.wm.alembic_export(filepath=str(tmp_path / "sheet.abc"), start=1, end=8)
    bpy.data.objects.remove(sheet)
    bpy.ops.wm.alembic_import(filepath=str(tmp_path / "sheet.abc"))
    assert_takes_frames(tmp_path / "out", bpy.data.objects["sheet"])


def test_an_instanced_collection_that_moves_inside(tmp_path):
    parts, wheel = bpy.data.collections.new("parts"), add_box("wheel", location=(1, 0, 0))
    for part in (wheel, add_box("frame")):
        bpy.context.scene.collection.objects.unlink(part)
        parts.objects.link(part)
    key(wheel, "rotation_euler", (0, 0, 0), (1, 0, 0))
    cart = add_object("cart")
    cart.instance_type, cart.instance_collection = "COLLECTION", parts
    assert_takes_frames(tmp_path, cart)


@pytest.fixture
def body():
    rig = add_rig()
    add_bend("bend", rig, 100, assign=True)
    tube = add_tube(rig=rig)
    tube.data.shade_smooth()
    return tube


def smooth_by_angle(owner):
    """What Blender makes of an old file's Auto Smooth."""
    nodes = Nodes(owner, "Auto Smooth")
    angle = nodes.add("GeometryNodeInputMeshEdgeAngle").outputs[0]
    is_level = nodes.add("ShaderNodeMath", angle, 0.9)
    is_level.operation = "LESS_THAN"
    edges = nodes.add("GeometryNodeSetShadeSmooth", nodes.inputs[0], True, is_level.outputs[0])
    edges.domain = "EDGE"
    nodes.finish(edges)


def test_corrective_smooth(tmp_path, body):
    add_modifier(body, "CORRECTIVE_SMOOTH")
    actor, index = exported(tmp_path, "rig")
    assert (index["mode"], index["why"]) == ("frames", "'body' is deformed by the modifier 'Corrective_Smooth'")
    assert describe(Settings()).assets[0].why == index["why"]
    assert_plays(actor, "bend", [body])


def test_weights_that_change_over_time(tmp_path, body):
    add_modifier(body, "VERTEX_WEIGHT_MIX", vertex_group_a="upper", mix_set="ALL", default_weight_b=1)
    first(body)
    body.modifiers[0].driver_add("mask_constant").driver.expression = "frame / 11"
    actor, index = exported(tmp_path, "rig")
    assert index["mode"] == "frames"
    assert_plays(actor, "bend", [body])


@pytest.mark.parametrize("before_armature", [False, True])
def test_instances_on_a_skinned_mesh(tmp_path, body, before_armature):
    nodes = Nodes(body)
    studs = nodes.add("GeometryNodeMeshCube", (0.03, 0.03, 0.03)).outputs[0]
    joined = nodes.add("GeometryNodeJoinGeometry", nodes.inputs[0])
    nodes.tree.links.new(
        nodes.add("GeometryNodeInstanceOnPoints", nodes.inputs[0], Instance=studs).outputs[0], joined.inputs[0]
    )
    nodes.finish(joined)
    if before_armature:
        first(body)
    actor, _ = exported(tmp_path, "rig")
    assert worst_mm(actor, "bend", [body]) <= 1


def test_a_mesh_on_a_cage_that_the_armature_bends(tmp_path, body):
    cage = add_lattice(parent=body.parent, location=(0, 0, 1.5))
    cage.vertex_groups.new(name="upper").add(range(6, 12), 1, "REPLACE")
    add_modifier(cage, "ARMATURE", object=body.parent)
    eye = add_box("eye", parent=body.parent, location=(0, 0, 1.5))
    add_modifier(eye, "LATTICE", object=cage)
    actor, index = exported(tmp_path, "rig")
    assert index["why"] == "'eye' is deformed by the modifier 'Lattice'"
    assert_plays(actor, "bend", [body, eye])


def first(owner):
    owner.modifiers.move(len(owner.modifiers) - 1, 0)


HARMLESS = {
    "auto smooth": smooth_by_angle,
    "triangulate": lambda body: add_modifier(body, "TRIANGULATE", quad_method="BEAUTY"),
    "edge split": lambda body: add_modifier(body, "EDGE_SPLIT", split_angle=0.9),
    "weighted normals": lambda body: add_modifier(body, "WEIGHTED_NORMAL"),
    "a wave that is off": lambda body: add_modifier(body, "WAVE", show_viewport=False),
    "a still lattice": lambda body: (add_modifier(body, "LATTICE", object=add_lattice()), first(body)),
    "a still displacement": lambda body: (add_modifier(body, "DISPLACE", strength=0.1), first(body)),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_no_reason_for_frames(tmp_path, body, name):
    HARMLESS[name](body)
    actor, index = exported(tmp_path, "rig")
    assert index["mode"] == "bones"
    assert worst_mm(actor, "bend", [body]) <= 1
    assert not verify(tmp_path).problems


@pytest.mark.parametrize("name", ["auto smooth", "triangulate", "edge split", "weighted normals"])
def test_normals_that_a_modifier_sets_on_each_frame(tmp_path, body, name):
    HARMLESS[name](body)
    actor, _ = exported(tmp_path, "rig", mode="frames")
    assert_plays(actor, "bend", [body])
    assert not verify(tmp_path).problems


@pytest.mark.parametrize("extra", ["driver", "hair"])
def test_subdivision_stays_on_bones_whatever_comes_with_it(tmp_path, body, extra):
    subdivision = add_modifier(body, "SUBSURF")
    if extra == "driver":
        subdivision.driver_add("levels").driver.expression = "1"
    else:
        add_modifier(body, "PARTICLE_SYSTEM").particle_system.settings.type = "HAIR"
    report = export_scene(tmp_path, correctives=0)
    assert report.assets[0].mode == "bones"
    assert any("'Subsurf' after the armature" in problem.cause for problem in report.problems)


def test_bones_mode_says_what_it_loses(tmp_path, body):
    wave(body)
    report = export_scene(tmp_path, mode="bones", correctives=0)
    (problem,) = report.problems
    assert "Wave" in problem.cause and "frames" in problem.remedy
    assert report.assets[0].clips[0].error_mm == pytest.approx(worst_mm(tmp_path / "rig", "bend", [body]), rel=0.3)


def test_shape_keys_under_mirror_and_subdivision_stay_morph_targets(tmp_path):
    sheet = add_grid(cuts=2)
    for vertex in sheet.data.vertices:
        vertex.co.x += 0.6
    add_shape_key(sheet, "up", lambda co: (0, 0, 0.1 * co.x**2))
    add_modifier(sheet, "MIRROR")
    add_modifier(sheet, "SUBSURF")
    key(sheet.data.shape_keys, 'key_blocks["up"].value', 0, 1)
    actor, index = exported(tmp_path, "sheet")
    assert index["mode"] == "bones"
    assert document_of(actor / "sheet.glb")["meshes"][0]["extras"]["targetNames"] == ["up"]
    assert_plays(actor, "move", [sheet])


def test_a_shape_key_that_opens_a_mirror_seam_takes_frames(tmp_path):
    sheet = add_grid(cuts=2)
    for vertex in sheet.data.vertices:
        vertex.co.x += 0.6
    add_shape_key(sheet, "apart", lambda co: (0.2, 0, 0))
    add_modifier(sheet, "MIRROR")
    key(sheet.data.shape_keys, 'key_blocks["apart"].value', 0, 1)
    report = export_scene(tmp_path)
    assert [problem.code for problem in report.problems] == ["shape-key-topology"]
    assert report.assets[0].mode == "frames"
    assert_plays(tmp_path / "sheet", "move", [sheet])


def test_nodes_keep_a_material_that_is_linked_to_the_object(tmp_path):
    sheet = add_grid()
    add_material("plain", sheet)
    sheet.material_slots[0].link = "OBJECT"
    sheet.material_slots[0].material = add_material("red")[0]
    keyed_node(sheet)
    actor, _ = exported(tmp_path, "sheet")
    assert play(actor, "move")[0].meshes["sheet"].materials == ("red",)


def particles(sheet):
    settings = add_modifier(sheet, "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.render_type, settings.instance_object = "HAIR", 5, "OBJECT", add_box("leaf")


def on_vertices(sheet):
    sheet.instance_type = "VERTS"
    add_box("leaf", parent=sheet)


def scrolling_uvs(sheet):
    add_modifier(sheet, "UV_WARP")
    key(sheet, 'modifiers["Uv_Warp"].offset', (0, 0), (1, 0))


def lost_cache(sheet):
    add_modifier(sheet, "MESH_CACHE", filepath="//gone.mdd")


@pytest.mark.parametrize(
    ("change", "code"),
    [(particles, "left-out"), (on_vertices, "left-out"), (scrolling_uvs, "left-out"), (lost_cache, "missing-cache")],
)
def test_what_cannot_be_played_is_reported(tmp_path, change, code):
    change(add_grid())
    assert [(problem.code, problem.object) for problem in export_scene(tmp_path).problems] == [(code, "sheet")]
