"""An actor's scene in a real Godot: its player, its script, and scenes that are hard for Godot's importer."""

import math

import bpy
import numpy as np
import pytest

from support import godot
from support.deforming import add_material, add_modifier, add_shape_key
from support.distance import distance_mm
from support.equipment import add_blade, add_bow, add_cape, add_outfit
from support.exports import export_scene
from support.rigs import channel
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, curves_of, reset, turn
from support.three import read_index
from support.truth import sample

pytestmark = godot.needs_godot

ODD = 'a"b\\c]\n[node x=é:%/,'


def armed():
    rig = add_rig()
    add_tube(rig=rig)
    add_object("slot.belt", parent=rig, bone="lower", location=(0.3, 0, 0))
    add_blade("sword", parent=rig, bone="upper")
    add_bow("bow", parent=rig, bone="upper")
    add_outfit("coat", rig)
    for name, frame in (("start", 1), ("left", 4), ("dust", 4), (ODD, 8)):
        (bpy.data.actions.get("walk") or add_bend("walk", rig)).pose_markers.new(name).frame = frame
    bpy.data.actions["walk"].use_cyclic = True
    add_bend("bend", rig, 30).pose_markers.new("end").frame = 11


def travelling():
    """Two metres along Blender's -Y, and a quarter turn, in a second."""
    rig = add_rig(bones={"hips": ((0, 0, 1), (0, 0.2, 1), None)})
    add_tube(rig=rig)
    keys = {"location": {0: (0, 0, 0), 30: (0, -2, 0)}, "rotation_quaternion": {0: turn(0), 30: turn(90, (0, 0, 1))}}
    add_action("dash", rig, {channel("hips", name): values for name, values in keys.items()}, interpolation="LINEAR")
    return {"root_motion": True}


def crate():
    box = add_box("crate", (1, 1, 1))
    add_box("lid-col", (1, 1, 0.1), parent=box, location=(0, 0, 0.6))
    for name in ("crate-convcolonly", "UCX_crate_01", "crate_LOD1"):
        add_box(name, (3, 3, 3), parent=box).hide_render = True


def oddly_named():
    """Names that Godot rewrites, numbers, or takes for something else."""
    names = ("Skeleton3D", "rig_body", "a:b/c.d")
    rig = add_rig(bones={name: ((0, 0, z), (0, 0, z + 1), names[z - 1] if z else None) for z, name in enumerate(names)})
    body = add_tube(rig=rig, height=3)
    key = add_shape_key(body, 'wide: "very"', lambda place: (place[0], 0, 0))
    add_shape_key(body, "tall", lambda place: (0, 0, 0.1 * place[2])).value = 0.5
    add_box("front_wheel", parent=rig, bone=names[1], location=(0.5, 0, 0))
    add_box("hair_col", parent=rig, bone=names[2]).scale = (-1, 2, 1)
    add_blade("sword.001", parent=rig, bone=names[2])
    keys = {channel(name, "rotation_quaternion"): {1: turn(0), 11: turn(30)} for name in names}
    add_action(ODD, rig, keys, assign=True)
    add_action("widen", key.id_data, {key.path_from_id("value"): {1: 0, 11: 1}}, assign=True)


def in_pieces():
    rig = add_rig()
    body = add_tube(rig=rig, rings=5, sides=6)
    add_bend("bend", rig, assign=True)
    add_modifier(body, "BUILD", frame_start=-4, frame_duration=15)
    add_material("skin", body)[1].inputs["Base Color"].default_value = (1, 0, 0, 1)
    add_cape("cape", rig)


def blinking():
    """It has jumps, and a part that is hidden for a while."""
    rig = add_rig()
    add_tube(rig=rig)
    keys = {channel("upper", "rotation_quaternion"): {1: turn(0), 4: turn(50), 6: turn(-20), 11: turn(10)}}
    action = add_action("jerk", rig, keys, assign=True)
    for curve in curves_of(action):
        curve.keyframe_points[1].interpolation = "CONSTANT"
    flash = add_box("flash", parent=rig, bone="upper")
    add_action("flash", flash, {"hide_render": {1: True, 4: False, 8: True}}, assign=True)


AGAINST_BLENDER = (oddly_named, in_pieces, blinking)
FRAMES = range(1, 12)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A project with a folder for each scene above, and Blender's vertices of those that are compared."""
    project, truth = godot.new_project(tmp_path_factory.mktemp("project")), {}
    for build in (armed, travelling, crate, *AGAINST_BLENDER):
        reset()
        export_scene(project / build.__name__, engine="godot", **build() or {})
        if build in AGAINST_BLENDER:
            truth[build.__name__] = sample([ob for ob in bpy.data.objects if ob.type == "MESH"], FRAMES)
    godot.import_all(project)
    return project, truth


@pytest.fixture
def project(exported):
    return exported[0]


@pytest.mark.parametrize("name", [build.__name__ for build in AGAINST_BLENDER])
def test_every_frame_is_as_in_blender(exported, name):
    project, truth = exported
    index = read_index(project / name / "rig")
    clip = next(iter(index["clips"])).translate(str.maketrans("/:,[", "____"))
    moment = {"scene": f"{name}/rig/rig.tscn", "items": list(index["items"]), "clip": clip}
    seen = godot.shown(project, [moment | {"seconds": (frame - 1) / 30} for frame in FRAMES])
    assert max(map(distance_mm, seen, truth[name])) <= 1


def test_clips_loop_as_the_index_says_and_fire_each_marker_once_a_lap(project):
    body = """
        var actor = spawn("armed/rig/rig.tscn")
        var player = actor.get_node("AnimationPlayer")
        results.append(player.get_animation_list())
        for clip in ["walk", "bend"]:
            var events = []
            var note = func(event, of): events.append([event, of])
            actor.clip_event.connect(note)
            player.play(clip)
            for step in 39:
                player.advance(1.0 / 60)
            results.append_array([events, player.is_playing()])
            actor.clip_event.disconnect(note)
    """
    names, walked, still_walks, bent, still_bends = godot.run(project, body)
    assert names == ["RESET", "bend", "walk"]
    assert sorted(walked) == sorted([name, "walk"] for name in ("start", "left", "dust", ODD) * 2)
    assert (still_walks, bent, still_bends) == (True, [["end", "bend"]], False)


def test_a_games_own_tree_plays_the_clips_and_fires_their_events(project):
    body = """
        var actor = spawn("armed/rig/rig.tscn")
        var at_rest = await vertices(actor)
        var tree = AnimationTree.new()
        tree.tree_root = AnimationNodeAnimation.new()
        tree.tree_root.animation = "bend"
        tree.callback_mode_process = AnimationMixer.ANIMATION_CALLBACK_MODE_PROCESS_MANUAL
        root.add_child(tree)
        tree.anim_player = tree.get_path_to(actor.get_node("AnimationPlayer"))
        actor.clip_event.connect(func(event, _clip): results.append(event))
        for step in 30:
            tree.advance(1.0 / 60)
        results.append(await vertices(actor) != at_rest)
    """
    assert godot.run(project, body) == ["end", True]


def test_items_go_on_and_off_and_to_other_slots(project):
    body = """
        var actor = spawn("armed/rig/rig.tscn")
        var other = spawn("armed/rig/rig.tscn")
        var bare = await vertices(actor)
        results.append([actor.equip("sword"), actor.equip("coat"), actor.equip("coat"), actor.equipped, other.equipped])
        results.append([actor.unequip("sword"), actor.unequip("sword"), actor.unequip("coat")])
        results.append([await vertices(actor) == bare, await vertices(other) == bare])
        for slot in ["belt", "bow/nock", ""]:
            actor.equip("sword", slot)
            var holder = actor.get_node("%sword_item").get_parent()
            results.append([holder.get_class(), holder.bone_name])
        results.append([actor.equip("axe"), actor.equip("coat", "belt"), actor.equip("bow", "nock")])
        results[-1].append(actor.trigger("go"))
    """
    errors = ["has no item 'axe'.*coat", "'coat' cannot go to", "'bow' cannot go to", "has no graph"]
    on, off, bare, *holders, refused = godot.run(project, body, errors=errors)
    assert (on, off, bare) == ([True, True, True, ["sword", "coat"], []], [True, False, True], [True, True])
    index = read_index(project / "armed" / "rig")
    slots = [
        index["slots"]["belt"],
        index["items"]["bow"]["slots"]["nock"],
        index["slots"][index["items"]["sword"]["slot"]],
    ]
    assert holders == [["BoneAttachment3D", slot["node"]] for slot in slots]
    assert refused == [False] * 4


def test_an_actor_can_be_dressed_before_it_enters_the_tree(project):
    body = """
        var early = load("res://armed/rig/rig.tscn").instantiate()
        var late = spawn("armed/rig/rig.tscn")
        for actor in [early, late]:
            actor.equip("bow", "belt")
            actor.equip("sword", "bow/nock")
        root.add_child(early)
        await process_frame
        results.append_array([await vertices(early), await vertices(late), early.unequip("sword")])
    """
    early, late, was_on = godot.run(project, body)
    assert distance_mm(godot.points(early), godot.points(late)) < 0.01
    assert was_on


def test_root_motion_comes_from_the_player_and_the_body_stays(project):
    body = """
        var actor = spawn("travelling/rig/rig.tscn")
        var player = actor.get_node("AnimationPlayer")
        results.append(await vertices(actor))
        player.play("dash")
        for step in 31:
            player.advance(1.0 / 30 if step else 0.0)
            actor.quaternion *= player.get_root_motion_rotation()
            actor.position += actor.quaternion * player.get_root_motion_position()
        results.append_array([await vertices(actor), actor.position.x, actor.position.z, actor.rotation.y])
    """
    before, after, *moved = godot.run(project, body)
    assert distance_mm(godot.points(before), godot.points(after)) < 1
    assert moved == pytest.approx([0, 2, math.pi / 2], abs=1e-3)


def test_colliders_are_bodies_and_only_what_blender_renders_shows(project):
    body = """
        var crate = spawn("crate/crate/crate.tscn")
        results.append(await vertices(crate))
        var colliders = crate.find_children("*", "CollisionShape3D", true, false)
        results.append(colliders.map(func(node): return node.shape.get_class()))
        await physics_frame
        var ray = PhysicsRayQueryParameters3D.create(Vector3(9, 0, 0), Vector3.ZERO)
        results.append(crate.get_world_3d().direct_space_state.intersect_ray(ray).position.x)
    """
    seen, shapes, hit = godot.run(project, body)
    assert np.abs(godot.points(seen)).max(axis=0) == pytest.approx([0.5, 0.65, 0.5], abs=1e-4)
    assert sorted(shapes) == ["ConcavePolygonShape3D", "ConvexPolygonShape3D"]
    assert hit == pytest.approx(1.5, abs=0.05)


def test_mesh_frames_take_the_models_materials(project):
    body = """
        var actor = spawn("in_pieces/rig/rig.tscn")
        play(actor, "bend", 0.2)
        var meshes = actor.find_children("body*", "MeshInstance3D", true, false)
        results.append(meshes.size())
        results.append(meshes.all(func(mesh): return mesh.get_active_material(0) == meshes[0].get_active_material(0)))
    """
    count, is_shared = godot.run(project, body)
    assert count > 2
    assert is_shared
