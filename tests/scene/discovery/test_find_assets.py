"""Which objects are assets, parts, helpers, items and slots."""

import bpy
import pytest

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.scene.blender.custom_properties import DEEPEST, MOST_VALUES
from kitbake.scene.choices import Choices
from kitbake.scene.discovery.find_assets import find_library
from support.scenes import add_action, add_bend, add_box, add_mesh, add_object, add_rig, add_tube

pytestmark = pytest.mark.usefixtures("empty_scene")
APPEAR = {"hide_render": {1: True, 5: False}}


@pytest.fixture
def rig(empty_scene):
    made = add_rig("elven")
    add_tube("body", made, rings=2)
    return made


def plane(name, **placement):
    return add_mesh(name, [(-2, -2, 0), (2, -2, 0), (2, 2, 0), (-2, 2, 0)], [(0, 1, 2, 3)], **placement)


def dressed(ob):
    ob.data.materials.append(bpy.data.materials.new("paint"))
    return ob


def child_of(owner, target, bone="", kind="CHILD_OF"):
    constraint = owner.constraints.new(kind)
    constraint.target, constraint.subtarget = target, bone


def library():
    return find_library(Choices())


def names(objects):
    return sorted(ob.name for ob in objects)


def meshes():
    return {asset.name: names(asset.meshes) for asset in library().assets}


def items():
    return {item.name: names(item.meshes) for asset in library().assets for item in asset.items}


def test_an_empty_file_has_nothing():
    assert (library().assets, library().problems) == ((), ())


def test_an_asset_is_its_children_what_it_deforms_and_what_is_attached(rig):
    add_box("feather", parent=add_box("hat", parent=rig, bone="upper"))
    add_tube("loose", rig).parent = None
    child_of(add_box("torch"), rig, "upper")
    add_box("crate")
    assert meshes() == {"crate": ["crate"], "elven": ["body", "feather", "hat", "loose", "torch"]}
    order = [ob.name for ob in library().assets[1].objects]
    assert order.index("elven") < order.index("hat") < order.index("feather")


def test_a_second_armature_is_attached_by_its_root_bone(rig):
    eyes = add_rig("eyes")
    add_tube("eyeballs", eyes)
    child_of(eyes.pose.bones["lower"], rig, "upper")
    assert meshes() == {"elven": ["body", "eyeballs"]}


def test_one_control_bone_held_by_a_prop_does_not_attach_the_character():
    bone = ((0, 0, 0), (0, 0, 1))
    rig = add_rig("elven", {"hips": (*bone, None), "arm": (*bone, "hips"), "hand_ik": (*bone, None)})
    add_tube("body", rig)
    child_of(rig.pose.bones["hand_ik"], dressed(add_box("lever")))
    assert meshes() == {"elven": ["body"], "lever": ["lever"]}


def test_a_control_rig_is_a_helper_whose_actions_are_the_assets(rig):
    controls = add_rig("controls")
    for bone in rig.pose.bones:
        child_of(bone, controls, bone.name, "COPY_TRANSFORMS")
    for action_slot in getattr(add_bend("Wave", controls), "slots", ()):
        action_slot.name_display = "gone"
    (asset,) = library().assets
    assert (asset.name, asset.helpers) == ("elven", (controls,))
    assert [binding.datablock for binding in asset.takes[0].bindings] == [controls]


@pytest.mark.parametrize("name", ["a", "z"])
def test_a_mesh_above_its_own_armature_names_the_asset(name):
    rig = add_rig()
    mesh = add_tube(name, rig)
    mesh.parent, rig.parent = None, mesh
    assert meshes() == {name: [name]}


def test_objects_attached_to_each_other_are_one_asset():
    one, two = add_box("one"), add_box("two")
    child_of(one, two)
    child_of(two, one)
    assert list(meshes().values()) == [["one", "two"]]


def test_a_mesh_without_faces_heads_its_children():
    top = add_mesh("cart", [(0, 0, 0)], [])
    add_box("wheel", parent=top)
    add_box("axle", parent=top)
    assert meshes() == {"cart": ["axle", "wheel"]}


def test_what_is_no_asset_says_why_and_its_children_may_be(rig):
    rig.pose.bones["upper"].custom_shape = add_box("widget")
    add_box("gun", parent=add_object("camera", bpy.data.cameras.new("camera")))
    add_object("sun", bpy.data.lights.new("sun", "SUN"))
    add_box("draft").hide_render = True
    child_of(rig.pose.bones["upper"], dressed(plane("stage", location=(9, 9, 9))), kind="FLOOR")
    bpy.data.objects["body"].modifiers.new("Cut", "BOOLEAN").object = dressed(add_box("hole", parent=rig))
    bpy.data.objects["body"].modifiers.new("Wrap", "SHRINKWRAP").target = add_box("form")
    assert meshes() == {"elven": ["body"], "gun": ["gun"]}
    assert dict(library().skipped) == {
        "camera": "it is a camera object",
        "draft": "it is disabled in renders",
        "form": "it only serves a constraint or modifier of 'body'",
        "hole": "it is a cutter",
        "stage": "it is the floor of a constraint",
        "sun": "it is a light object",
        "widget": "it is a bone widget",
    }
    assert library().problems == ()


def test_a_model_that_others_refer_to_is_still_a_model(rig):
    add_box("eye").modifiers.new("Mirror", "MIRROR").mirror_object = add_box("head")
    add_box("cog").constraints.new("COPY_ROTATION").target = add_box("wheel")
    add_box("moss").modifiers.new("Wrap", "SHRINKWRAP").target = dressed(add_box("rock"))
    add_box("armour", parent=rig).modifiers.new("Fit", "BOOLEAN").object = dressed(bpy.data.objects["body"])
    assert list(meshes()) == ["cog", "elven", "eye", "head", "moss", "rock", "wheel"]
    assert meshes()["elven"] == ["armour", "body"]


def test_only_a_plain_floor_under_a_character_is_left_out(rig):
    plane("Plane")
    plane("Plane.001", location=(9, 0, 0))
    plane("Plane.002", location=(0, 0, 3))
    plane("carpet")
    add_box("floor")
    assert list(meshes()) == ["Plane.001", "Plane.002", "carpet", "elven", "floor"]


@pytest.mark.parametrize("switch", ["hide_viewport", "exclude", "hide_render"])
def test_of_a_collections_switches_only_that_for_renders_counts(empty_scene, switch):
    collection, crate = bpy.data.collections.new("props"), add_box("crate")
    empty_scene.collection.children.link(collection)
    empty_scene.collection.objects.unlink(crate)
    collection.objects.link(crate)
    layer = bpy.context.view_layer.layer_collection.children[0]
    setattr(layer if switch == "exclude" else collection, switch, True)
    assert list(meshes()) == ([] if switch == "hide_render" else ["crate"])


def test_a_hidden_armature_still_heads_its_asset(rig):
    rig.hide_render = rig.hide_viewport = True
    assert meshes() == {"elven": ["body"]}


def test_other_scenes_count_and_no_scene_is_reported(empty_scene):
    other = bpy.data.scenes.new("other")
    for ob in (add_box("far"), add_box("lost")):
        empty_scene.collection.objects.unlink(ob)
    other.collection.objects.link(bpy.data.objects["far"])
    assert [(asset.name, asset.scene) for asset in library().assets] == [("far", other)]
    assert [(p.code, p.subject) for p in library().problems] == [("not-in-scene", "lost")]


def test_text_thick_curves_and_instances_have_geometry(empty_scene):
    add_object("sign", bpy.data.curves.new("sign", "FONT"))
    for name, depth in (("pipe", 0.1), ("path", 0)):
        curve = add_object(name, bpy.data.curves.new(name, "CURVE")).data
        curve.splines.new("POLY").points.add(1)
        curve.bevel_depth = depth
    copy, tree = add_object("copy"), add_box("tree")
    copy.instance_type, copy.instance_collection = "COLLECTION", bpy.data.collections.new("trees")
    copy.instance_collection.objects.link(tree)
    empty_scene.collection.objects.unlink(tree)
    assert (list(meshes()), library().problems) == (["copy", "pipe", "sign"], ())


@pytest.mark.parametrize("action", ["assigned", "elven.shoot.arrow_tip", "elven.shoot.arrow"])
def test_a_hidden_object_with_visibility_keys_is_exported(rig, action):
    arrow = add_box("arrow_tip", parent=rig)
    for action_slot in getattr(add_action(action, arrow, APPEAR, assign=action == "assigned"), "slots", ()):
        action_slot.name_display = "gone"
    arrow.hide_render = True
    assert meshes() == {"elven": ["arrow_tip", "body"]}
    assert [binding.datablock for binding in library().assets[0].takes[0].bindings] == [arrow]


def test_items_are_apart_from_the_model_even_when_hidden(rig):
    add_box("sword@elven", parent=rig, bone="upper").hide_render = True
    add_tube("tunic@elven", rig)
    add_box("spare@elven")
    quiver = add_object("quiver@elven", parent=rig)
    add_box("strap", parent=quiver)
    add_box("arrow@elven", parent=add_box("tube", parent=quiver))
    assert meshes() == {"elven": ["body"]}
    assert items() == {
        "arrow": ["arrow@elven"],
        "quiver": ["strap", "tube"],
        "spare": ["spare@elven"],
        "sword": ["sword@elven"],
        "tunic": ["tunic@elven"],
    }
    assert library().skipped == ()


def test_names_that_only_look_like_items(rig):
    add_box("@elven")
    add_box("me@example.org")
    add_box("sword@elven", parent=add_object("hand@elven", parent=rig))
    assert (list(meshes()), items()) == (["@elven", "elven", "me@example.org"], {"sword": ["sword@elven"]})
    assert library().problems == library().assets[1].problems == ()


@pytest.mark.parametrize("name", ["sword@Elven", "sword@elven.001", "sword@body"])
def test_a_near_miss_is_reported_with_the_right_name(rig, name):
    add_box(name, parent=rig)
    (problem,) = library().problems
    assert (problem.code, problem.object) == ("unknown-actor", name)
    assert "'sword@elven'" in problem.remedy


def test_an_item_keeps_its_own_armature(rig):
    bow_rig = add_rig("bow rig", parent=rig, bone="upper")
    bow = add_tube("bow@elven", bow_rig)
    (asset,) = library().assets
    assert (names(asset.objects), asset.items[0].objects) == (["body", "elven"], (bow_rig, bow))


def test_slots_are_empties_and_bones():
    rig = add_rig("elven", {"slot.back": ((0, 0, 0), (0, 0, 1), None)})
    add_tube("body", rig)
    hand = add_object("slot.hand@elven", parent=rig, bone="slot.back")
    add_box("sword@elven", parent=hand)
    add_box("glove", parent=hand)
    loose, hip = add_object("slot.pet@elven"), add_object("slot.hip", parent=rig)
    (asset,) = library().assets
    assert [(slot.name, slot.object, slot.bone) for slot in asset.slots] == [
        ("back", rig, "slot.back"),
        ("hand", hand, ""),
        ("hip", hip, ""),
        ("pet", loose, ""),
    ]
    assert (items(), meshes()) == ({"sword": ["sword@elven"]}, {"elven": ["body", "glove"]})


def test_a_slot_of_nobody_is_reported(rig):
    add_object("slot.hand")
    assert [(p.code, p.object) for p in library().problems] == [("stray-slot", "slot.hand")]


def test_custom_properties_become_json_values(rig):
    deep = 1
    for _ in range(DEEPEST + 2):
        deep = {"in": deep}
    kept = {"health": 3, "name": "Ælf", "boss": True, "tint": [0.5, 1.0], "loot": {"gold": [1, 2]}}
    dropped = {"_private": 1, "rig_id": "x", "raw": b"\xff", "deep": deep, "long": [0] * (MOST_VALUES + 1)}
    for key, value in (kept | dropped | {"friend": bpy.data.objects["body"], "odd": float("nan")}).items():
        rig[key] = value
    assert library().assets[0].extras == kept | {"friend": "body", "odd": None}


def test_a_skeleton_that_only_its_own_targets_follow_keeps_its_clips():
    rig = add_rig("elven")
    child_of(add_object("pole"), rig, "lower")
    add_bend("Wave", rig)
    assert [(asset.name, len(asset.takes)) for asset in library().assets] == [("elven", 1)]


def test_a_file_whose_only_collection_does_not_render_is_told_so(empty_scene, tmp_path):
    rig = add_rig()
    add_bend("bend", rig)
    collection = bpy.data.collections.new("all")
    empty_scene.collection.children.link(collection)
    for ob in (rig, add_tube(rig=rig)):
        empty_scene.collection.objects.unlink(ob)
        collection.objects.link(ob)
    collection.hide_render = True
    problems = export(tmp_path, Settings()).problems
    assert [problem.code for problem in problems] == ["unplaced-action", "nothing-to-export"]
    assert all("'rig'" in p.cause and "collection that is disabled in renders" in p.cause for p in problems)
