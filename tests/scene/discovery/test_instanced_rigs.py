"""A rig that is placed as an instance of a collection is an actor like the rig itself."""

import bpy
import pytest

from kitbake.exporter.pipeline import verify
from support.exports import export_scene
from support.panel import library
from support.rigs import constrain, exported
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, reset, save
from support.teams import baked
from support.three import read_index
from support.truth import worst_mm


def gather(name, *objects, in_scene=True):
    collection = bpy.data.collections.new(name)
    if in_scene:
        bpy.context.scene.collection.children.link(collection)
    for ob in objects:
        ob.users_collection[0].objects.unlink(ob)
        collection.objects.link(ob)
    return collection


def place(name, collection, **placement):
    empty = add_object(name, **placement)
    empty.instance_type, empty.instance_collection = "COLLECTION", collection
    return empty


def troll(*, in_scene=True):
    rig = add_rig(location=(1, 0, 0))
    parts = rig, add_tube(rig=rig), add_box("hat", parent=rig, bone="upper")
    add_bend("rig.bend", rig, assign=True)
    add_bend("sway", rig, bone="lower")
    collection = gather("troll", *parts, in_scene=in_scene)
    collection.instance_offset = (1, 0.5, 0)
    return rig, collection


def modes(folder):
    return {name: clip["mode"] for name, clip in read_index(folder)["clips"].items()}


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.5, 0.5, 0.5), (1, 2, -1)])
def test_an_instance_has_the_rigs_bone_clips_where_it_stands(empty_scene, tmp_path, scale):
    rig, collection = troll()
    guard = place("guard", collection, location=(4, 2, 0))
    guard.rotation_euler.z, guard.scale = 1, scale
    own, placed = sorted(exported(tmp_path).assets, key=lambda asset: asset.name != "rig")
    assert modes(tmp_path / "guard") == modes(tmp_path / "rig") == {"bend": "bones", "sway": "bones"}
    for clip, action in (("bend", "rig.bend"), ("sway", "sway")):
        assert worst_mm(tmp_path / "guard", clip, [guard], actions={rig: action}) <= 1
    assert placed.bytes < (1.1 if len(set(scale)) == 1 else 2) * own.bytes
    assert verify(tmp_path).problems == ()


def test_an_edit_of_the_rig_or_of_the_placing_reaches_the_instance(empty_scene, tmp_path):
    rig, collection = troll(in_scene=False)
    guard = place("guard", collection)
    export_scene(tmp_path)
    assert not baked(export_scene(tmp_path))
    collection.instance_offset.z = 1
    export_scene(tmp_path)
    assert worst_mm(tmp_path / "guard", "sway", [guard], actions={rig: "sway"}) <= 1


def test_an_instance_that_moves_carries_the_rig_and_its_equipment(empty_scene, tmp_path):
    rig, collection = troll()
    slot = add_object("slot.hand", parent=rig, bone="upper", location=(0.4, 0, 0))
    for ob in (slot, add_box("club@rig", parent=slot)):
        collection.objects.link(ob)
    guard = place("guard", collection)
    add_action("patrol", guard, {"location": {1: (0, 0, 0), 11: (3, 0, 0)}}, assign=True)
    exported(tmp_path, warnings=["unkeyed-property"])
    index = read_index(tmp_path / "guard")
    assert (index["items"]["club"]["kind"], index["items"]["club"]["slot"]) == ("rigid", "hand")
    collection.objects.unlink(bpy.data.objects["club@rig"])
    assert worst_mm(tmp_path / "guard", "bend", [guard]) <= 1


def test_an_instance_inside_an_instance(empty_scene, tmp_path):
    rig, collection = troll(in_scene=False)
    post = gather("post", place("guard", collection, location=(0, 2, 0)), add_box("hut"), in_scene=False)
    camp = place("camp", post, location=(5, 0, 0))
    camp.rotation_euler.z = 2
    assert [asset.name for asset in exported(tmp_path).assets] == ["camp"]
    assert modes(tmp_path / "camp") == {"bend": "bones", "sway": "bones"}
    assert worst_mm(tmp_path / "camp", "sway", [camp], actions={rig: "sway"}) <= 1


def test_a_linked_collection(empty_scene, tmp_path):
    troll()
    save(tmp_path / "troll.blend")
    reset()
    save(tmp_path / "level.blend")
    with bpy.data.libraries.load(str(tmp_path / "troll.blend"), link=True) as (_, wanted):
        wanted.collections, wanted.actions = ["troll"], ["sway"]
    guard = place("guard", wanted.collections[0], location=(4, 2, 0))
    assert [asset.name for asset in exported(tmp_path / "out").assets] == ["guard"]
    assert modes(tmp_path / "out/guard") == {"bend": "bones", "sway": "bones"}
    assert worst_mm(tmp_path / "out/guard", "bend", [guard]) <= 1
    assert worst_mm(tmp_path / "out/guard", "sway", [guard], actions={"rig": "sway"}) <= 1


def test_two_instances_in_one_asset_still_play_right(empty_scene, tmp_path):
    _, collection = troll(in_scene=False)
    bpy.data.actions.remove(bpy.data.actions["sway"])
    pair = add_object("pair")
    guards = [place(name, collection, parent=pair, location=(x, 0, 0)) for name, x in (("left", -2), ("right", 2))]
    exported(tmp_path)
    assert worst_mm(tmp_path / "pair", "bend", guards) <= 1


def test_only_a_real_tie_to_a_moving_rig_makes_a_clip(empty_scene):
    rig, _ = troll()
    add_rig("template")["made"] = rig
    add_box("switch")["opens"] = rig
    constrain(add_box("eye"), "DAMPED_TRACK", rig, "upper")
    assert {asset.name: len(asset.takes) for asset in library().assets} == {"rig": 2, "switch": 0, "eye": 1}
