"""Equipment of every kind, worn in three.js as the format's page says."""

import bpy
import pytest
from mathutils import Matrix

from kitbake.exporter.pipeline import verify
from kitbake.scene.choices import AssetRecord, ClipRecord, ItemRecord, PlaceRecord, Pointer
from kitbake.scene.storage import records
from support.deforming import add_grid, add_modifier, add_shape_key, assert_plays, exported
from support.distance import distance_mm
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, skin, turn
from support.snapshot import changes, snapshot
from support.three import play
from support.truth import evaluated, worst_mm

pytestmark = pytest.mark.once

HANDS = {
    "lower": ((0, 0, 0), (0, 0, 1), None),
    "upper": ((0, 0, 1), (0, 0, 2), "lower"),
    "other": ((0, 0, 1), (1, 0, 1), "lower"),
}


@pytest.fixture
def rig(empty_scene):
    rig = add_rig(bones=HANDS, location=(2, 0, 0))
    add_tube(rig=rig)
    add_bend("rig.bow", rig, 60, frames=(1, 7))
    add_bend("rig.lean", rig, -40, axis=(0, 0, 1), frames=(1, 7))
    return rig


def assert_worn(actor, rig, item, objects, **more):
    """`more` has, by clip, the actions of other datablocks."""
    for clip in ("bow", "lean"):
        resting = {owner: None for actions in more.values() for owner in actions}
        assert_plays(actor, clip, objects, actions={rig: f"rig.{clip}"} | resting | more.get(clip, {}), item=item)
    assert not verify(actor).problems


def weigh(owner, rig, bone):
    owner.vertex_groups.new(name=bone).add(range(len(owner.data.vertices)), 1, "REPLACE")
    add_modifier(owner, "ARMATURE", object=rig)


def child_of(owner, rig, bone):
    constraint = owner.constraints.new("CHILD_OF")
    constraint.name, constraint.target, constraint.subtarget = bone, rig, bone
    constraint.inverse_matrix, constraint.set_inverse_pending = Matrix(), False
    return constraint


def kinds(index):
    return {name: item["kind"] for name, item in index["items"].items()}


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_each_way_of_holding_makes_a_rigid_item(tmp_path, rig, mode):
    held = {
        "parented": add_box("parented@rig", parent=rig, bone="upper", location=(0.2, 0, 0)),
        "constrained": add_box("constrained@rig"),
        "weighted": add_box("weighted@rig", parent=rig, location=(0, 0.5, 1.5)),
        "slotted": add_box("slotted@rig", parent=add_object("slot.hand", parent=rig, bone="upper")),
    }
    held["parented"].scale, held["slotted"].scale = (1, -2, 0.5), (3, 3, 3)
    child_of(held["constrained"], rig, "upper")
    weigh(held["weighted"], rig, "upper")
    actor, index = exported(tmp_path, "rig", mode=mode)
    assert kinds(index) == dict.fromkeys(held, "rigid")
    assert index["items"]["slotted"]["slot"] == "hand"
    assert not list(actor.glob("*@rig.*.glb"))
    for name, item in held.items():
        assert_worn(actor, rig, name, [item])


def test_several_items_on_one_slot_though_spare_ones_are_hidden(tmp_path, rig):
    slot = add_object("slot.hand", parent=rig, bone="upper")
    sword, axe = add_box("sword@rig", (0.1, 0.1, 1), parent=slot), add_box("axe@rig", parent=slot, location=(0, 0, 0.2))
    axe.hide_viewport = axe.hide_render = True
    actor, index = exported(tmp_path, "rig")
    assert list(index["slots"]) == ["hand"] == list({item["slot"] for item in index["items"].values()})
    axe.hide_viewport = False
    assert_worn(actor, rig, "sword", [sword])
    assert_worn(actor, rig, "axe", [axe])


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_an_item_that_changes_hands(tmp_path, rig, mode):
    torch = add_box("torch@rig")
    child_of(torch, rig, "upper")
    child_of(torch, rig, "other").influence = 0
    keys = {'constraints["upper"].influence': {1: 1, 4: 0}, 'constraints["other"].influence': {1: 0, 4: 1}}
    for clip, chosen in (("bow", keys), ("lean", {path: {1: values[1]} for path, values in keys.items()})):
        add_action(f"rig.{clip}.torch", torch, chosen, interpolation="CONSTANT")
    actor, index = exported(tmp_path, "rig", mode=mode)
    assert kinds(index) == {"torch": "rigid"}
    assert_worn(actor, rig, "torch", [torch], bow={torch: "rig.bow.torch"})
    actions = {rig: "rig.bow", torch: "rig.bow.torch"}
    assert worst_mm(actor, "bow", [torch], [3.99, 4], actions=actions, item="torch") <= 1


def test_a_bow_whose_string_is_drawn_in_one_clip(tmp_path, rig):
    bow = add_grid("longbow@rig", 2, parent=rig, bone="upper")
    add_shape_key(bow, "drawn", lambda co: (0, 0, 0.3 * (co.x == 0)))
    keys = bow.data.shape_keys
    add_action("rig.bow.longbow", keys, {'key_blocks["drawn"].value': {1: 0, 7: 1}})
    actor, index = exported(tmp_path, "rig")
    assert (index["mode"], kinds(index)) == ("bones", {"longbow": "baked"})
    assert_worn(actor, rig, "longbow", [bow], bow={keys: "rig.bow.longbow"})


def test_an_item_of_several_objects(tmp_path, rig):
    handle = add_object("mace@rig", parent=rig, bone="upper")
    shaft = add_box("shaft", (0.05, 0.05, 1), parent=handle)
    head = add_box("head", parent=shaft, location=(0, 0, 0.5))
    head.rotation_euler, handle.scale = (0.4, 0, 0.3), (1, 1, 1.5)
    actor, index = exported(tmp_path, "rig")
    assert kinds(index) == {"mace": "rigid"}
    assert_worn(actor, rig, "mace", [shaft, head])


def test_an_item_whose_parts_move_apart(tmp_path, rig):
    gun = add_box("gun@rig", parent=rig, bone="upper")
    drum = add_box("drum", parent=gun, location=(0, 0, 0.3))
    add_action("rig.bow.drum", drum, {"rotation_euler": {1: (0, 0, 0), 7: (0, 0, 2)}})
    actor, index = exported(tmp_path, "rig", ["unkeyed-property"])
    assert kinds(index) == {"gun": "baked"}
    assert_worn(actor, rig, "gun", [gun, drum], bow={drum: "rig.bow.drum"})


@pytest.mark.parametrize("moves", [False, True])
def test_an_item_with_its_own_armature(tmp_path, rig, moves):
    whip = add_rig("whip@rig", {"a": ((0, 0, 0), (0, 0, 0.5), None), "b": ((0, 0, 0.5), (0, 0, 1), "a")})
    whip.parent, whip.parent_type, whip.parent_bone = rig, "BONE", "upper"
    lash = add_tube("lash", whip, radius=0.05, height=1, rings=5, sides=4)
    if moves:
        add_bend("rig.bow.whip", whip, 80, bone="b", frames=(1, 7))
    actor, index = exported(tmp_path, "rig")
    assert (index["mode"], kinds(index)) == ("bones", {"whip": "baked" if moves else "rigid"})
    assert_worn(actor, rig, "whip", [lash], bow={whip: "rig.bow.whip" if moves else None})


def test_armour_with_a_skinned_and_a_parented_part_and_a_shape_key(tmp_path, rig):
    mail = add_tube("mail@rig", rig, radius=0.25)
    add_shape_key(mail, "breathe", lambda co: (0.2 * co.x, 0, 0))
    badge = add_box("badge", parent=mail)
    child_of(badge, rig, "upper")
    add_action("rig.bow.mail", mail.data.shape_keys, {'key_blocks["breathe"].value': {1: 0, 7: 1}})
    actor, index = exported(tmp_path, "rig")
    assert kinds(index) == {"mail": "skinned"}
    for clip, action in (("bow", "rig.bow.mail"), ("lean", None)):
        actions = {rig: f"rig.{clip}", mail.data.shape_keys: action}
        assert worst_mm(actor, clip, [mail, badge], actions=actions, item="mail") <= 1


def choose(top, **choices):
    records.save([*records.load(), AssetRecord(Pointer(top), **choices)])


def clip_record(number, action, **choices):
    return ClipRecord(number, Pointer(bpy.data.actions[action]), **choices)


def test_a_skinned_item_has_files_for_the_clips_that_are_frames(tmp_path, rig):
    tunic = add_tube("tunic@rig", rig, radius=0.25)
    choose(rig, clips=[clip_record(0, "rig.bow", mode="frames")])
    actor, index = exported(tmp_path, "rig")
    assert (kinds(index), list(index["items"]["tunic"]["clips"])) == ({"tunic": "skinned"}, ["bow"])
    assert_plays(actor, "bow", [tunic], actions={rig: "rig.bow"}, item="tunic")
    assert worst_mm(actor, "lean", [tunic], actions={rig: "rig.lean"}, item="tunic") <= 1
    assert kinds(exported(tmp_path, "rig", mode="frames")[1]) == {"tunic": "baked"}


def test_an_item_bound_to_only_some_clips(tmp_path, rig):
    banner = add_grid("banner", parent=rig, bone="upper")
    add_modifier(banner, "WAVE", height=0.1, speed=0.1)
    choose(rig, clips=[clip_record(0, "rig.bow")], items=[ItemRecord(Pointer(banner), bound=[0])])
    actor, index = exported(tmp_path, "rig")
    assert index["items"]["banner"]["bound"] == ["bow"] == list(index["items"]["banner"]["clips"])
    assert_plays(actor, "bow", [banner], actions={rig: "rig.bow"}, item="banner")
    assert play(actor, "lean", item="banner")[0].meshes == {}


def test_one_item_bound_to_several_actors(tmp_path, rig):
    orc = add_rig("orc", {"arm": ((0, 0, 0), (0, 0, 1), None)}, location=(-3, 0, 0))
    skin(add_tube("hide", height=1), orc)
    bpy.data.objects["hide"].parent = orc
    add_action("orc.swing", orc, {'pose.bones["arm"].rotation_quaternion': {1: turn(0), 7: turn(80)}})
    own, other = (
        add_object("slot.hand@rig", parent=rig, bone="upper"),
        add_object("slot.hand@orc", parent=orc, bone="arm"),
    )
    sword = add_box("sword", (0.1, 0.2, 1), parent=own, location=(0, 0, 0.4))
    choose(rig, items=[ItemRecord(Pointer(sword))])
    choose(orc, items=[ItemRecord(Pointer(sword), slot=PlaceRecord(Pointer(other)))])
    actor, index = exported(tmp_path, "orc")
    assert (kinds(index), index["items"]["sword"]["slot"]) == ({"sword": "rigid"}, "hand")
    assert_worn(tmp_path / "rig", rig, "sword", [sword])
    assert not verify(tmp_path).problems
    sword.parent = other
    assert_plays(actor, "swing", [sword], actions={orc: "orc.swing"}, item="sword")


def test_items_of_one_actor_find_their_places_on_its_twin(tmp_path, rig):
    twin = add_rig("twin", HANDS, location=(-3, 1, 0))
    add_tube("hide", twin)
    add_bend("twin.duck", twin, 80, frames=(1, 7))
    tunic, hat = add_tube("tunic", rig, radius=0.3), add_box("hat", parent=rig, bone="upper", location=(0.1, 0.2, 0))
    for wearer in (rig, twin):
        choose(wearer, items=[ItemRecord(Pointer(item)) for item in (tunic, hat)])
    before = snapshot()
    actor, index = exported(tmp_path, "twin")
    assert changes(before) == {}
    assert kinds(index) == {"tunic": "skinned", "hat": "rigid"}
    assert_worn(tmp_path / "rig", rig, "hat", [hat])
    hat.parent = tunic.parent = tunic.modifiers[0].object = twin
    hat.parent_type, hat.parent_bone = "BONE", "upper"
    for item in (hat, tunic):
        assert worst_mm(actor, "duck", [item], actions={twin: "twin.duck"}, item=item.name) <= 1


def test_the_items_of_an_asset_without_clips(tmp_path, empty_scene):
    statue = add_rig("statue")
    add_tube(rig=statue)
    add_tube("robe@statue", statue, radius=0.3)
    flag = add_grid("flag@statue", parent=statue, bone="upper")
    add_modifier(flag, "SIMPLE_DEFORM")
    actor, index = exported(tmp_path, "statue")
    assert (index["clips"], kinds(index)) == ({}, {"robe": "skinned", "flag": "rigid"})
    assert distance_mm(play(actor, None, item="flag")[0].vertices, evaluated([flag])) <= 1
