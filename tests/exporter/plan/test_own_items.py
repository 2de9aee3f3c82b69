"""Items of the actor's own file: what they leave alone, and what a rigged one keeps."""

import bpy
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model
from support.equipment import (
    Outfitter,
    add_blade,
    add_bow,
    add_cape,
    add_outfit,
    add_twisting_outfit,
    changed,
    glb_files,
)
from support.exports import export_scene
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, curves_of, turn
from support.teams import add_texture, baked, codes, export_again
from support.three import play, read_index, validate
from support.truth import evaluated, playing, worst_mm

BOW = {"bend": {"bow@rig": "rig.bend.bow"}}


@pytest.fixture
def team(tmp_path):
    return Outfitter(tmp_path)


def with_slider(rig):
    outfit = add_outfit("new", rig)
    outfit.shape_key_add(name="Basis")
    outfit.shape_key_add(name="fat").data[9].co.x += 0.1
    return outfit


def with_buckle(rig):
    buckle = add_box("buckle", parent=rig, bone="upper")
    buckle.modifiers.new("Armature", "ARMATURE")  # With no armature it does nothing.
    outfit = add_outfit("new", rig)
    buckle.parent, buckle.parent_type = outfit, "OBJECT"
    buckle.modifiers[0].object = rig
    buckle.vertex_groups.new(name="upper").add(range(8), 1, "REPLACE")


NEW_ITEMS = {
    "outfit": lambda rig: add_outfit("new", rig, 0.4),
    "textured outfit": lambda rig: add_texture(add_outfit("new", rig)),
    "outfit with a slider": with_slider,
    "outfit in two parts": with_buckle,
    "weapon": lambda rig: add_blade("new", 2.5, parent=bpy.data.objects["slot.hand"]),
    "cloth": lambda rig: add_cape("new", rig),
}


@pytest.mark.parametrize("build", NEW_ITEMS.values(), ids=NEW_ITEMS)
def test_a_new_item_rewrites_nothing_else(team, build):
    team.start()
    team.add("wave")
    before = glb_files(team.folder)
    assert codes(team.edit_hero(build)) == ["outdated-clip"] * (build is NEW_ITEMS["cloth"])
    assert changed(team.folder, before) == []
    objects = ["new@rig", *(child.name for child in bpy.data.objects["new@rig"].children)]
    assert team.worst("hero", "new", objects) <= 1
    assert "new@rig" not in read_model(team.folder / "rig.glb").skeleton.names


@pytest.mark.parametrize("kind", ["outfit", "weapon"])
def test_a_new_item_leaves_a_fit_alone_that_has_grown_over_several_exports(team, kind):
    team.start(lambda hero: setattr(hero.body.modifiers["Armature"], "use_deform_preserve_volume", True))
    add_bend("twist", bpy.data.objects["rig"], 140, axis=(0, 1, 0.2))
    assert baked(export_scene(team.out)) == {"twist"}
    before = glb_files(team.folder)
    NEW_ITEMS[kind](bpy.data.objects["rig"])
    assert codes(export_scene(team.out)) == []
    assert changed(team.folder, before) == []
    assert worst_mm(team.folder, "twist", ["new@rig"], actions={"rig": "twist"}, item="new") <= 1


def test_a_weapon_on_a_slot_bone_changes_no_bit_of_clips_that_are_computed_from_their_curves(empty_scene, tmp_path):
    bones = {"lower": ((0, 0, 0), (0, 0.1, 1), None), "upper": ((0, 0.1, 1), (0.1, 0, 2), "lower")}
    rig = add_rig(bones=bones)
    add_tube(rig=rig)
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    slot = rig.data.edit_bones.new("slot.hand")
    slot.head, slot.tail, slot.parent = (0.3, 0, 1.7), (0.4, 0.1, 1.8), rig.data.edit_bones["upper"]
    bpy.ops.object.mode_set(mode="OBJECT")
    keys = {frame: turn(frame * 7, (1, frame / 9, 0.3)) for frame in (1, 8, 20)}
    add_action("twist", rig, {f'pose.bones["{bone}"].rotation_quaternion': keys for bone in bones})
    export_scene(tmp_path / "out")
    before = glb_files(tmp_path / "out/rig")
    add_blade("sword", parent=rig, bone="slot.hand")
    export_again(tmp_path / "out")
    assert changed(tmp_path / "out/rig", before) == []
    assert worst_mm(tmp_path / "out/rig", "twist", ["sword@rig"], actions={rig: "twist"}, item="sword") <= 1


def test_an_item_too_long_for_the_keys_gets_finer_ones(team):
    def edit(hero):
        turns = {frame: turn(frame**2 / 3000, (1, frame / 90, 0)) for frame in range(1, 120, 4)}
        add_action("lean", hero.rig, {'pose.bones["top"].rotation_quaternion': turns})

    team.start(edit)
    before = glb_files(team.folder)
    assert codes(team.edit_hero(lambda rig: add_blade("lance", 60, parent=bpy.data.objects["slot.hand"]))) == []
    assert "rig.lean.glb" in changed(team.folder, before) and "rig.glb" not in changed(team.folder, before)
    assert team.worst("hero", "lance", clips=["lean"]) <= 1


def test_an_added_clip_that_moves_an_items_shape_key_gives_all_clips_its_track(team):
    team.start(lambda hero: hero.collection.objects.link(with_slider(hero.rig)))
    assert not play(team.folder, "bend")[0].warnings

    def puff(name, rig):
        keys = bpy.data.objects["new@rig"].data.shape_keys
        add_action(f"rig.{name}.new", keys, {'key_blocks["fat"].value': {1: 0, 11: 1}})
        return add_bend(name, rig)

    assert codes(team.add("puff", puff, link=False)) == ["clip-from-other-file"]
    keys = bpy.data.objects["new@rig"].data.shape_keys
    actions = {"rig": "puff", keys: "rig.puff.new"}
    assert worst_mm(team.folder, "puff", ["new@rig"], actions=actions, item="new") <= 1
    for clip in ("bend", "sway"):
        tracks = read_model(team.folder / f"rig.{clip}.glb").clips[0].tracks
        assert ("new@rig", "weights") in {(track.target, track.path) for track in tracks}


def test_an_outfit_with_correctives_keeps_its_tracks_in_the_actors_clips(team):
    team.start(lambda hero: add_twisting_outfit("plate", hero.rig))
    assert "tracks" not in team.items()["plate"] and list(read_index(team.folder)["correctives"]) == ["plate@rig"]
    assert team.worst("hero", "plate") <= 1


@pytest.mark.parametrize("skeleton", ["used", "rig"])
@pytest.mark.parametrize("place", ["slot", "bone"])
def test_a_rigged_item_is_rigid_with_its_own_joints_and_tracks(team, place, skeleton):
    def edit(hero):
        bow, _, _ = add_bow(
            "bow", **({"parent": hero.slot} if place == "slot" else {"parent": hero.rig, "bone": "upper"})
        )
        bow.scale = (0.8, 0.8, 0.8)

    assert codes(team.start(edit, prefer="bones", skeleton=skeleton)) == []
    item, index = team.items()["bow"], read_index(team.folder)
    assert (item["kind"], item["slot"], list(item["tracks"])) == (
        "rigid",
        "hand" if place == "slot" else "bow",
        ["bend"],
    )
    assert "nock" not in index["slots"] and "limb" not in read_model(team.folder / "rig.glb").skeleton.names
    assert team.worst("hero", "bow", ["bow_wood"], actions=BOW) <= 1
    assert verify(team.out).problems == ()

    with playing({"rig": "bend", "bow@rig": "rig.bend.bow"}):
        bpy.context.scene.frame_set(6)
        x, y, z = bpy.data.objects["slot.nock"].matrix_world.translation
        assert len(evaluated(["bow_wood"]))
    nock = play(team.folder, "bend", [5 / 30], "bow")[0].nodes[item["slots"]["nock"]["node"]]
    assert nock[:3, 3] == pytest.approx((x, z, -y), abs=0.001)


def test_by_default_a_rigged_item_has_mesh_frames_and_its_slot_is_the_actors(team):
    team.start(lambda hero: add_bow("bow", parent=hero.slot))
    item = team.items()["bow"]
    assert (item["kind"], "tracks" in item, "nock" in read_index(team.folder)["slots"]) == ("baked", False, True)
    assert team.worst("hero", "bow", ["bow_wood"], actions=BOW) <= 1


def test_a_new_rigged_item_leaves_the_other_files_alone_and_an_edit_bakes_one_clip(team):
    team.start(prefer="bones")
    before = glb_files(team.folder)
    team.edit_hero(lambda rig: add_bow("bow", parent=bpy.data.objects["slot.hand"]), prefer="bones")
    assert changed(team.folder, before) == []

    def edit(rig):
        curves_of(bpy.data.actions["rig.bend.bow"])[1].keyframe_points[1].co.y = 0.5

    before = glb_files(team.folder)
    assert baked(team.edit_hero(edit, prefer="bones")) == {"bend"}
    assert changed(team.folder, before) == ["bow@rig.bend.glb"]
    assert team.worst("hero", "bow", ["bow_wood"], actions=BOW) <= 1


def test_a_rigged_item_has_correctives_of_its_own_that_grow_with_its_clips(team):
    def edit(hero):
        bow, mesh, _ = add_bow("bow", parent=hero.slot)
        mesh.modifiers["Armature"].use_deform_preserve_volume = True
        add_bend("rig.sway.bow", bow, 20, bone="limb")

    assert codes(team.start(edit, prefer="bones")) == []
    first = team.items()["bow"]["correctives"]["bow_wood"]

    def twist(rig):
        bpy.data.actions.remove(bpy.data.actions["rig.sway.bow"])
        add_bend("rig.sway.bow", bpy.data.objects["bow@rig"], 150, bone="limb", axis=(0, 1, 0.5))

    twist(bpy.data.objects["rig"])
    assert baked(report := export_scene(team.out, prefer="bones")) == {"sway"} and codes(report) == []
    names = team.items()["bow"]["correctives"]["bow_wood"]
    assert len(names) > len(first) and names[: len(first)] == first
    validate(team.folder)
    for clip in ("bend", "sway"):
        actions = {"rig": clip, "bow@rig": f"rig.{clip}.bow"}
        assert worst_mm(team.folder, clip, ["bow_wood"], actions=actions, item="bow") <= 1


def test_an_added_clip_brings_the_tracks_of_the_actors_rigged_item(team):
    def edit(hero):
        for ob in (*(made := add_bow("bow", parent=hero.slot))[:2], bpy.data.objects["slot.nock"]):
            hero.collection.objects.link(ob)
        assert made

    team.start(edit, prefer="bones")

    def shoot(name, rig):
        add_bend(f"rig.{name}.bow", bpy.data.objects["bow@rig"], -30, bone="limb")
        return add_bend(name, rig, 20)

    assert codes(team.add("shoot", shoot)) == []
    assert set(team.items()["bow"]["tracks"]) == {"bend", "shoot"}
    team.edit_hero(lambda rig: None, prefer="bones")
    assert team.worst("shoot", "bow", ["bow_wood"], ["shoot"], {"shoot": {"bow@rig": "rig.shoot.bow"}}) <= 1


def test_each_weapon_has_its_own_muzzle(team):
    def edit(hero):
        for name in ("rifle", "pistol"):
            add_object("slot.muzzle", parent=add_blade(name, parent=hero.slot), location=(0, 0, 0.5))

    team.start(edit, prefer="bones")
    assert [list(team.items()[name]["slots"]) for name in ("rifle", "pistol")] == [["muzzle"]] * 2
    assert list(read_index(team.folder)["slots"]) == ["hand"] and "tracks" not in team.items()["rifle"]
    assert team.worst("hero", "pistol") <= 1


def test_a_rigged_item_has_its_tracks_in_mesh_frame_clips_too(team):
    team.start(lambda hero: add_bow("bow", parent=hero.slot), prefer="bones", mode="frames")
    assert team.items()["bow"]["kind"] == "rigid"
    assert team.worst("hero", "bow", ["bow_wood"], actions=BOW) <= 1
