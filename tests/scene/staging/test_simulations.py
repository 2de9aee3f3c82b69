"""A simulation runs afresh for each clip, and the artist's caches stay as they were."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from support.deforming import Nodes, add_cloth, add_grid, add_modifier, assert_plays, exported, travel_mm
from support.distance import distance_mm
from support.exports import contents, export_scene
from support.scenes import (
    add_action,
    add_bend,
    add_box,
    add_object,
    add_rig,
    add_tube,
    curves_of,
    reset,
    save,
    skin,
    turn,
)
from support.snapshot import changes, snapshot
from support.three import play
from support.truth import sample, worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")

FRAMES = range(1, 9)
TIMES = [(frame - 1) / 30 for frame in FRAMES]


def add_swings(flag):
    for name, x in (("left", -0.5), ("right", 0.5)):
        add_action(f"{flag.name}.{name}", flag, {"location": {1: (0, 0, 0), 8: (x, 0, 0)}}, assign=True)


def add_flag():
    flag = add_grid("flag")
    add_cloth(flag)
    add_swings(flag)
    return flag


def add_caped_rig():
    rig = add_rig()
    add_tube(rig=rig)
    cape = add_grid("cape@rig", 4, 0.8, parent=rig, location=(0, 0.7, 1.8))
    cape.vertex_groups.new(name="upper").add(range(25), 1, "REPLACE")
    add_modifier(cape, "ARMATURE", object=rig)
    add_cloth(cape)
    return rig, cape


def assert_shows(folder, clip, expected):
    for frame, cloud in zip(play(folder, clip, TIMES), expected, strict=True):
        assert distance_mm(frame.vertices, cloud) <= 1


def test_a_body_stays_on_bones_while_its_cape_takes_frames(tmp_path):
    rig, cape = add_caped_rig()
    add_modifier(bpy.data.objects["body"], "COLLISION")
    add_bend("bow", rig, 50, frames=(1, 8))
    add_bend("lean", rig, -50, frames=(1, 8))
    before = snapshot()
    actor, index = exported(tmp_path, "rig")
    assert changes(before) == {}
    assert (index["mode"], index["items"]["cape"]["kind"]) == ("bones", "baked")
    assert "Cloth" in index["items"]["cape"]["why"]
    for clip in ("bow", "lean"):
        assert_plays(actor, clip, [cape], actions={rig: clip}, item="cape")
    assert not verify(tmp_path).problems


@pytest.mark.parametrize("frames", [(-6, 2), (0, 6), (300, 306)])
def test_cloth_runs_outside_its_caches_range(tmp_path, frames):
    flag = add_grid("flag")
    add_cloth(flag)
    add_action("swing", flag, {"location": {1: (0, 0, 0), 1 + frames[1] - frames[0]: (0.5, 0, 0)}}, assign=True)
    expected = sample([flag], range(1, 2 + frames[1] - frames[0]))
    bpy.data.actions.remove(bpy.data.actions["swing"])
    add_action("swing", flag, {"location": {frames[0]: (0, 0, 0), frames[1]: (0.5, 0, 0)}}, assign=True)
    cache = flag.modifiers["Cloth"].point_cache
    cache.frame_end = 4
    actor, _ = exported(tmp_path, "flag", origin="world")
    assert (cache.frame_start, cache.frame_end) == (1, 4)
    played = play(actor, "swing", np.arange(len(expected)) / 30)
    assert max(distance_mm(a.vertices, b) for a, b in zip(played, expected, strict=True)) <= 1


def test_soft_body(tmp_path):
    jelly = add_grid("jelly", 3)
    add_modifier(jelly, "SOFT_BODY")
    add_swings(jelly)
    actor, index = exported(tmp_path, "jelly")
    assert index["mode"] == "frames"
    for clip in ("left", "right"):
        assert_plays(actor, clip, [jelly], actions={jelly: f"jelly.{clip}"})


def test_colliders_and_wind_act_as_they_do_in_the_scene(tmp_path, empty_scene):
    flag = add_flag()
    alone = sample([flag], FRAMES)
    add_modifier(add_box("table", (0.5, 0.5, 0.1), location=(0, 0.4, -0.12)), "COLLISION")
    bpy.ops.object.effector_add(type="WIND", rotation=(0, 1, 0))
    bpy.context.object.field.strength = 300
    spare, put_away = add_box("spare", (3, 3, 0.1), location=(0, 0, -0.15)), bpy.data.collections.new("put away")
    add_modifier(spare, "COLLISION")
    empty_scene.collection.objects.unlink(spare)
    empty_scene.collection.children.link(put_away)
    put_away.objects.link(spare)
    put_away.hide_viewport = True
    actor, _ = exported(tmp_path, "flag")
    assert distance_mm(sample([flag], FRAMES)[-1], alone[-1]) > 20
    assert_plays(actor, "right", [flag])


def test_an_actor_that_is_put_away_keeps_its_collider(tmp_path, empty_scene):
    flag, table = add_flag(), add_box("table", (0.5, 0.5, 0.1), location=(0, 0.4, -0.12))
    add_modifier(table, "COLLISION")
    expected, shelf = sample([flag], FRAMES), bpy.data.collections.new("shelf")
    empty_scene.collection.children.link(shelf)
    for stored in (flag, table):
        empty_scene.collection.objects.unlink(stored)
        shelf.objects.link(stored)
    bpy.context.view_layer.layer_collection.children["shelf"].exclude = True
    assert_shows(exported(tmp_path, "flag")[0], "right", expected)


def test_a_collider_has_its_own_motion_in_each_clip(tmp_path):
    flag, ball = add_flag(), add_box("ball", (0.4, 0.4, 0.1), location=(0, 0.3, -0.15))
    add_modifier(ball, "COLLISION")
    for clip, z in (("left", 0.1), ("right", -1)):
        add_action(f"flag.{clip}.ball", ball, {"location": {1: (0, 0.3, -0.15), 8: (0, 0.3, z)}})
    actor, _ = exported(tmp_path, "flag")
    for clip in ("left", "right"):
        assert_plays(actor, clip, [flag], actions={flag: f"flag.{clip}", ball: f"flag.{clip}.ball"})


def test_a_mesh_that_follows_a_hidden_cloth(tmp_path):
    proxy, flag = add_grid("proxy", 3, 1.3), add_grid("flag")
    add_cloth(proxy)
    proxy.parent, proxy.hide_render = flag, True
    follow = add_modifier(flag, "SURFACE_DEFORM", target=proxy)
    with bpy.context.temp_override(object=flag):
        bpy.ops.object.surfacedeform_bind(modifier=follow.name)
    add_swings(flag)
    actor, _ = exported(tmp_path, "flag")
    assert travel_mm(actor, "left") > 100
    assert_plays(actor, "left", [flag], actions={flag: "flag.left"})


def test_a_button_rides_on_cloth(tmp_path):
    flag = add_flag()
    button = add_box("button", (0.1, 0.1, 0.1), parent=flag)
    button.parent_type, button.parent_vertices = "VERTEX_3", (40, 41, 48)
    actor, _ = exported(tmp_path, "flag")
    assert_plays(actor, "left", [flag, button], actions={flag: "flag.left"})


def add_falling_crate():
    bpy.context.scene.frame_end = 8
    crate, ground = add_box("crate", location=(0, 0, 0.35)), add_box("ground", (3, 3, 0.1))
    crate.rotation_euler = (0.5, 0.3, 0)
    for body, kind in ((crate, "ACTIVE"), (ground, "PASSIVE")):
        bpy.context.view_layer.objects.active = body
        bpy.ops.rigidbody.object_add(type=kind)
    return crate


def bake_rigid_bodies(scene):
    scene.rigidbody_world.point_cache.frame_end = 8
    with bpy.context.temp_override(point_cache=scene.rigidbody_world.point_cache):
        bpy.ops.ptcache.bake(bake=True)


@pytest.mark.parametrize("is_baked", [False, True])
def test_rigid_bodies(tmp_path, empty_scene, is_baked):
    crate = add_falling_crate()
    if is_baked:
        bake_rigid_bodies(empty_scene)
    expected = sample([crate], FRAMES)
    empty_scene.frame_set(1)
    before = snapshot()
    actor, index = exported(tmp_path, "crate", origin="world")
    assert changes(before) == {}
    assert index["mode"] == "bones"
    assert distance_mm(expected[0], expected[-1]) > 50
    assert_shows(actor, "Scene", expected)
    assert distance_mm(sample([crate], FRAMES)[-1], expected[-1]) < 0.01


def test_rigid_bodies_fall_afresh_in_each_clip_unless_they_are_baked(tmp_path, empty_scene):
    crate, cart = add_falling_crate(), add_object("cart")
    crate.parent = bpy.data.objects["ground"].parent = cart
    expected = sample([crate, "ground"], FRAMES)
    for name, first in (("early", -20), ("late", 400), ("usual", 1)):
        add_action(f"cart.{name}", cart, {"location": {first: (0, 0, 0), first + 7: (0, 0, 0)}})
    actor, _ = exported(tmp_path, "cart")
    for clip in ("early", "late", "usual"):
        assert_shows(actor, clip, expected)
    bake_rigid_bodies(empty_scene)
    assert [problem.code for problem in export(tmp_path, Settings()).problems] == ["baked-simulation"]
    assert empty_scene.rigidbody_world.point_cache.is_baked


def test_the_scenes_own_cloth_runs_as_before(tmp_path):
    expected = sample([add_flag()], FRAMES)
    reset()
    flag = add_flag()
    export_scene(tmp_path)
    assert max(map(distance_mm, sample([flag], FRAMES), expected)) < 0.01


@pytest.mark.parametrize("on_disk", [False, True])
def test_baked_cloth_is_neither_replayed_nor_lost(tmp_path, on_disk):
    flag = add_flag()
    left = sample([flag], FRAMES, {flag: "flag.left"})
    save(tmp_path / "flag.blend")
    cache = flag.modifiers["Cloth"].point_cache
    cache.frame_end, cache.use_disk_cache = 8, on_disk
    with bpy.context.temp_override(point_cache=cache):
        bpy.ops.ptcache.bake(bake=True)
    baked, files = sample([flag], FRAMES), contents(tmp_path)
    actor, _ = exported(tmp_path / "out", "flag")
    assert_shows(actor, "left", left)
    assert {name: data for name, data in contents(tmp_path).items() if not name.startswith("out/")} == files
    assert flag.modifiers["Cloth"].point_cache.is_baked
    assert distance_mm(sample([flag], [6])[0], baked[5]) < 0.01


def add_drift():
    """Each frame moves the mesh by an input and by where its object is, so that every clip leaves its own trail."""
    smoke = add_grid("smoke", 2)
    nodes = Nodes(smoke)
    socket = nodes.tree.interface.new_socket("Rise", socket_type="NodeSocketFloat")
    for kind in ("Vector", "Color", "Bool", "Int", "String", "Rotation", "Object", "Material"):
        nodes.tree.interface.new_socket(kind, socket_type=f"NodeSocket{kind}")
    start, end = nodes.add("GeometryNodeSimulationInput"), nodes.add("GeometryNodeSimulationOutput")
    start.pair_with_output(end)
    nodes.tree.links.new(nodes.inputs[0], start.inputs["Geometry"])
    place = nodes.add("GeometryNodeObjectInfo", nodes.add("GeometryNodeSelfObject").outputs[0]).outputs["Location"]
    offset = nodes.add("ShaderNodeVectorMath", place, nodes.inputs["Rise"]).outputs[0]
    moved = nodes.add("GeometryNodeSetPosition", start.outputs["Geometry"], Offset=offset)
    nodes.tree.links.new(moved.outputs[0], end.inputs["Geometry"])
    modifier = nodes.finish(end)
    inputs = f".properties.inputs.{socket.identifier}.value" if hasattr(modifier, "properties") else ""
    path = 'modifiers["Nodes"]' + (inputs or f'["{socket.identifier}"]')
    for name, x in (("left", -0.1), ("right", 0.1)):
        add_action(
            f"smoke.{name}", smoke, {"location": {1: (0, 0, 0), 8: (x, 0, 0)}, path: {1: 0.01, 8: 0.05}}, assign=True
        )
    return smoke


def test_a_simulation_zone(tmp_path):
    smoke = add_drift()
    expected = {clip: sample([smoke], FRAMES, {smoke: f"smoke.{clip}"}) for clip in ("left", "right")}
    before = snapshot()
    actor, _ = exported(tmp_path, "smoke")
    assert changes(before) == {}
    for clip, clouds in expected.items():
        assert distance_mm(clouds[0], clouds[-1]) > 200
        assert_shows(actor, clip, clouds)


@pytest.mark.parametrize("target", ["DISK", "PACKED"])
def test_a_baked_simulation_zone_is_neither_replayed_nor_lost(tmp_path, empty_scene, target):
    smoke, empty_scene.frame_end = add_drift(), 8
    modifier = smoke.modifiers["Nodes"]
    if hasattr(modifier, "bake_target"):
        modifier.bake_target = target
    elif target == "PACKED":
        pytest.skip("this Blender bakes only to disk")
    left = sample([smoke], FRAMES, {smoke: "smoke.left"})
    save(tmp_path / "smoke.blend")
    modifier.bake_directory = "//bake"
    bake = {"session_uid": smoke.session_uid, "modifier_name": "Nodes", "bake_id": modifier.bakes[0].bake_id}
    bpy.context.view_layer.objects.active = smoke
    bpy.ops.object.geometry_node_bake_single(**bake)
    baked, files = sample([smoke], FRAMES), contents(tmp_path)
    assert distance_mm(sample([smoke], FRAMES, {smoke: "smoke.left"})[-1], left[-1]) > 100
    actor, _ = exported(tmp_path / "out", "smoke")
    assert_shows(actor, "left", left)
    assert {name: data for name, data in contents(tmp_path).items() if not name.startswith("out/")} == files
    assert distance_mm(sample([smoke], [6])[0], baked[5]) < 0.01


@pytest.mark.parametrize("override", [False, True])
@pytest.mark.parametrize("add", [add_flag, add_drift])
def test_a_simulation_from_a_library(tmp_path, add, override):
    name = add().name
    expected = {clip: sample([name], FRAMES, {name: f"{name}.{clip}"}) for clip in ("left", "right")}
    if add is add_flag:
        expected["late"] = expected["right"]
        add_action("flag.late", bpy.data.objects[name], {"location": {301: (0, 0, 0), 308: (0.5, 0, 0)}})
    save(tmp_path / "library.blend")
    scene = reset()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.objects, wanted.actions = [name], [f"{name}.{clip}" for clip in expected]
    scene.collection.objects.link(wanted.objects[0])
    if override:
        wanted.objects[0].override_create(remap_local_usages=True)
    for clip, action in zip(expected, wanted.actions, strict=True):
        action.copy().name = f"{name}.own_{clip}"
    export_scene(tmp_path / "out")
    for clip, clouds in expected.items():
        assert_shows(tmp_path / "out" / name, f"own_{clip}", clouds)


def test_a_simulation_zone_keeps_its_place_and_its_inputs(tmp_path):
    smoke = add_drift()
    add_modifier(smoke, "SIMPLE_DEFORM")
    add_modifier(smoke, "SUBSURF", use_pin_to_last=True)
    for curve in curves_of(bpy.data.actions["smoke.left"]):
        curve.mute = "modifiers" in curve.data_path
    bpy.context.scene.frame_set(8)
    expected = sample([smoke], FRAMES, {smoke: "smoke.left"})
    before = snapshot()
    actor, _ = exported(tmp_path, "smoke", ["unkeyed-property"])
    assert changes(before) == {}
    assert_shows(actor, "left", expected)


def test_waves_from_a_brush(tmp_path, empty_scene):
    pond, stone, empty_scene.frame_end = add_grid("pond", 8), add_box("stone"), 8
    for owner, kind in ((pond, "CANVAS"), (stone, "BRUSH")):
        add_modifier(owner, "DYNAMIC_PAINT", ui_type=kind)
        with bpy.context.temp_override(object=owner):
            bpy.ops.dpaint.type_toggle(type=kind)
    pond.modifiers[0].canvas_settings.canvas_surfaces[0].surface_type = "WAVE"
    expected = sample([pond], FRAMES)
    actor, _ = exported(tmp_path, "pond")
    assert distance_mm(expected[0], expected[-1]) > 20
    assert_shows(actor, "Scene", expected)


def test_particles_that_explode_a_mesh(tmp_path, empty_scene):
    vase, empty_scene.frame_end = add_grid("vase", 2, smooth=False), 8
    settings = add_modifier(vase, "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_end = 4, 3
    add_modifier(vase, "EXPLODE")
    sample([vase], FRAMES)  # On its first run, Blender shows a particle that is being born out of place.
    expected = sample([vase], FRAMES)
    actor, _ = exported(tmp_path, "vase")
    assert distance_mm(expected[0], expected[-1]) > 20
    assert_shows(actor, "Scene", expected)


def test_pre_roll_lets_cloth_settle(tmp_path):
    flag = add_flag()
    actor, _ = exported(tmp_path, "flag", pre_roll=6)
    assert not verify(tmp_path).problems
    bpy.data.actions.remove(bpy.data.actions["flag.left"])
    add_action("later", flag, {"location": {7: (0, 0, 0), 14: (-0.5, 0, 0)}}, assign=True)
    expected = sample([flag], range(1, 15))
    assert distance_mm(expected[0], expected[6]) > 100
    assert_shows(actor, "left", expected[6:])


@pytest.mark.parametrize(("stride", "root_motion"), [(0, False), (1, True), (1, False)])
def test_a_blended_seam_closes_the_loop(tmp_path, stride, root_motion):
    rig, cape = add_caped_rig()
    sway = {'pose.bones["upper"].rotation_quaternion': {1: turn(0), 6: turn(30), 12: turn(0)}}
    walk = add_action("walk", rig, sway | {'pose.bones["lower"].location': {1: (0, 0, 0), 12: (stride, 0, 0)}})
    walk.use_frame_range, walk.frame_start, walk.frame_end, walk.use_cyclic = True, 1, 12, True
    actor, _ = exported(tmp_path, "rig", blend_seam=4, root_motion=root_motion)
    first, last = play(actor, "walk", [0, 11 / 30], "cape")
    assert distance_mm(first.vertices + np.array([stride, 0, 0]), last.vertices) <= 1
    assert worst_mm(actor, "walk", [cape], range(1, 9), actions={rig: "walk"}, item="cape") <= 1
    assert worst_mm(actor, "walk", [cape], actions={rig: "walk"}, item="cape") > 50
    assert not verify(tmp_path).problems


def test_a_clip_that_does_not_loop_keeps_its_end(tmp_path):
    flag = add_flag()
    actor, index = exported(tmp_path, "flag", blend_seam=4)
    assert not index["clips"]["right"]["loop"]
    assert_plays(actor, "right", [flag])


def test_cloth_on_a_pinned_skin_with_subdivision(tmp_path):
    rig = add_rig()
    skirt = add_tube("skirt", rings=4, sides=6)
    skin(skirt, rig)
    skirt.vertex_groups.new(name="pin").add(range(18, 24), 1, "REPLACE")
    add_modifier(skirt, "CLOTH").settings.vertex_group_mass = "pin"
    add_modifier(skirt, "SUBSURF")
    add_modifier(skirt, "SOLIDIFY")
    add_object("slot.belt", parent=rig, bone="upper")
    add_bend("bend", rig, frames=(1, 6), assign=True)
    actor, _ = exported(tmp_path, "rig")
    assert_plays(actor, "bend", [skirt])


def test_a_fall_through_frame_0_is_warned_of(tmp_path, empty_scene):
    crate, cart = add_falling_crate(), add_object("cart")
    crate.parent = bpy.data.objects["ground"].parent = cart
    for name, first in (("across", -3), ("from", 0), ("usual", 1)):
        add_action(f"cart.{name}", cart, {"location": {first: (0, 0, 0), first + 7: (0, 0, 0)}})
    problems = export(tmp_path, Settings()).problems
    assert [problem.subject for problem in problems if problem.code == "fall-through-zero"] == ["cart.across"]
