"""One .blend for each animation."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.formats.gltf.read import read_model
from kitbake.scene.animation.linked_data import library_of
from support.distance import distance_mm
from support.exports import contents, export_scene
from support.scenes import add_action, add_bend, add_box, add_rig, add_tube, assign_action, curves_of, reset, save
from support.teams import (
    BONES,
    Team,
    add_hero,
    add_stretch,
    add_texture,
    add_wave,
    assert_same,
    baked,
    codes,
    edit_bones,
    export_again,
    open_file,
)
from support.three import play, play_file, read_index
from support.truth import sample, worst_mm

once = pytest.mark.once
WITH_AND_WITHOUT = pytest.mark.parametrize("meshes", [True, False], ids=["meshes", "rig alone"])


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@WITH_AND_WITHOUT
def test_a_linked_rigs_clip_joins_the_actor(team, meshes):
    team.start()
    before = contents(team.folder)
    report = team.add("wave", meshes=meshes)
    assert (codes(report), baked(report)) == ([], {"wave"})
    assert team.clips() == {"bend": "hero.blend", "sway": "hero.blend", "wave": "wave.blend"}
    assert {name for name, data in contents(team.folder).items() if before.get(name) != data} == {
        "rig.kit.json",
        "rig.wave.glb",
    }
    assert not baked(export_again(team.out, add=True))
    team.assert_plays()
    team.assert_verifies()
    both = contents(team.out)
    report = team.edit_hero(lambda rig: None)
    assert (codes(report), baked(report)) == ([], set())
    assert_same(contents(team.out), both)


@once
def test_actions_linked_into_the_actors_file_follow_their_library(team):
    team.start()
    team.animate("wave", link=False)

    def link_action(rig):
        with bpy.data.libraries.load(str(team.path / "wave.blend"), link=True) as (_, wanted):
            wanted.actions = ["wave"]
        assign_action(rig, wanted.actions[0])

    assert codes(team.edit_hero(link_action)) == []
    open_file(team.path / "wave.blend")
    curves_of(bpy.data.actions["wave"])[1].keyframe_points[1].co.y = 0.7
    save(team.path / "wave.blend")
    assert baked(team.edit_hero(lambda rig: None)) == {"wave"}
    team.assert_plays()


@WITH_AND_WITHOUT
@pytest.mark.parametrize("stretcher", ["guest", pytest.param("actor", marks=once)])
def test_a_clip_that_changes_the_tree_converts_the_others(team, meshes, stretcher):
    team.start()
    team.add("wave", meshes=meshes)
    plain = read_index(team.folder)
    if stretcher == "guest":
        assert codes(team.add("stretch", add_stretch, meshes=meshes)) == []
    else:
        assert codes(team.edit_hero(lambda rig: add_stretch("stretch", rig), only=("rig.stretch",))) == []
    index = read_index(team.folder)
    assert index["tree"] != plain["tree"]
    assert index["added_nodes"] == plain["added_nodes"] | {"upper_stretch": "leaf"}
    assert index["clips"]["wave"]["error_mm"] <= plain["clips"]["wave"]["error_mm"] + 0.01
    assert set(plain["clips"]["wave"]["mask"]) <= set(index["clips"]["wave"]["mask"])
    team.assert_plays()
    team.assert_verifies()
    assert codes(team.edit_hero(lambda rig: None)) == []
    assert codes(team.add("nod", meshes=meshes)) == []
    team.assert_plays([("body", None)])


@once
def test_conversion_keeps_jumps_vanishing_bones_and_root_motion(team):
    def animate(hero):
        turns = {1: (1, 0, 0, 0), 4: (0.7, 0.7, 0, 0), 7: (0.7, 0, 0, 0.7)}
        keys = {f'pose.bones["{bone}"].rotation_quaternion': turns for bone in ("upper", "top")}
        add_action("jump", hero.rig, keys, interpolation="CONSTANT")
        add_action("shrink", hero.rig, {'pose.bones["upper"].scale': {1: (1, 1, 1), 4: (0, 0, 0), 7: (2, 2, 2)}})
        add_action("run", hero.rig, {'pose.bones["lower"].location': {1: (0, 0, 0), 7: (1, 0, 2)}})

    team.start(animate, root_motion=True)
    plain = read_index(team.folder)
    team.add("stretch", add_stretch, meshes=False)
    assert read_index(team.folder)["tree"] != plain["tree"]
    team.assert_plays()
    assert worst_mm(team.folder, "jump", ["body"], [3.5, 3.9, 4.1, 6.5], actions={"rig": "jump"}) <= 1
    assert np.allclose(play(team.folder, "run", [0.2])[0].nodes["rig"][:3, 3], (1, 0, 2), atol=1e-3)


@once
def test_mesh_frames_shared_textures_and_the_merged_file_are_converted_too(team):
    def dress(hero):
        add_texture(hero.body, hero.tunic)
        hero.tunic.modifiers.new("wave", "WAVE").height = 0.1

    team.start(dress, shared_textures=True, merged=True, compact=True)
    textures = read_index(team.folder)["textures"]
    assert codes(team.add("stretch", add_stretch)) == []
    index = read_index(team.folder)
    assert (index["textures"], sorted(index["items"]["tunic"]["clips"])) == (textures, ["bend", "stretch", "sway"])
    assert read_model(team.folder / "rig.glb").textures[0].uri == textures[0]
    merged = team.folder / index["merged"]
    (frame,) = play_file(merged, merged, [10 / 30], animation="stretch")
    assert distance_mm(frame.vertices, sample(["body"], [11])[0]) <= 1
    team.assert_plays()
    team.assert_verifies()


@once
@pytest.mark.parametrize("actors", ["auto", "frames"])
def test_a_clip_of_mesh_frames_can_be_added(team, actors):
    team.start(mode=actors)
    team.animate("stretch", add_stretch)
    assert codes(export_scene(team.out, add=True, mode="frames" if actors == "auto" else "auto")) == []
    assert read_index(team.folder)["clips"]["stretch"]["mode"] == "frames"
    team.assert_plays()
    team.assert_verifies()
    assert codes(team.edit_hero(lambda rig: None, mode=actors)) == []
    team.assert_plays()


@once
def test_a_static_asset_becomes_an_actor(team):
    team.start(lambda hero: [bpy.data.actions.remove(action) for action in (hero.bend, hero.sway)])
    team.add("wave", meshes=False)
    assert [clip.name for clip in read_model(team.folder / "rig.glb").clips] == ["RESET"]
    team.assert_plays()


@once
@WITH_AND_WITHOUT
def test_the_actors_file_takes_over_from_one_that_came_first(team, meshes):
    add_hero()
    save(team.hero)
    team.add("stretch", add_stretch, meshes=meshes)
    open_file(team.hero)
    assert codes(export_scene(team.out, add=True)) == []
    team.assert_plays()
    assert team.clips() == {"bend": "hero.blend", "sway": "hero.blend", "stretch": "stretch.blend"}
    assert read_index(team.folder)["source"].endswith("hero.blend")
    open_file(team.path / "stretch.blend")
    assert codes(export_scene(team.out, add=True)) == []
    assert codes(team.edit_hero(lambda rig: None)) == []
    team.assert_plays()


@once
def test_a_prop_on_a_linked_rig_does_not_take_the_actor_over(team):
    team.start(lambda hero: bpy.data.batch_remove([hero.body, hero.tunic, hero.sword]))
    add_box("prop", parent=team.animate("wave"))
    assert codes(export_scene(team.out, add=True)) == ["not-added"]
    assert read_index(team.folder)["source"].endswith("hero.blend")


@once
@pytest.mark.parametrize(
    ("bones", "scale", "words"),
    [
        ({name: BONES[name] for name in ("lower", "upper")}, 1, "lacks the bones top"),
        (BONES | {"tail": ((0, 0, 0), (0, 1, 0), "lower")}, 1, "deforming bones tail"),
        (BONES | {"top": ((0, 0, 1.402), (0, 0, 2), "upper")}, 1, "rest pose differs in top."),
        (BONES | {"lower": ((0.1, 0, 0), (0, 0, 0.7), None)}, 1, "rest pose differs in lower."),
        (BONES, 2, "another scale"),
    ],
)
def test_another_rig_is_refused(team, bones, scale, words):
    team.start()
    before = contents(team.out)
    reset()
    rig = add_rig(bones=bones)
    rig.scale *= scale
    add_bend("wave", rig)
    save(team.path / "wave.blend")
    (problem,) = export(team.out, Settings(add=True)).problems
    assert (problem.code, problem.severity) == ("other-rig", "error")
    assert words in problem.cause
    assert_same(contents(team.out), before)


@once
def test_a_copy_of_the_rig_may_stand_elsewhere_and_have_more_controls(team):
    team.start(lambda hero: setattr(hero.rig, "location", (5, 1, 0)))
    reset()
    rig = add_rig(bones=BONES | {"control": ((0, 0, 0), (0, 1, 0), None)}, location=(-2, 0, 0))
    rig.data.bones["control"].use_deform = False
    add_box("reference", parent=rig)
    add_wave("wave", rig)
    save(team.path / "wave.blend")
    assert codes(export_scene(team.out, add=True)) == ["not-added"]
    team.assert_plays()
    team.assert_verifies()


@once
def test_a_guest_that_moves_the_object_keeps_the_actors_origin(team):
    team.start(lambda hero: setattr(hero.rig, "location", (5, 1, 0)))
    team.add("slide", lambda name, rig: add_action(name, rig, {"location": {1: (5, 1, 0), 9: (6, 3, 0)}}))
    team.assert_plays()
    team.assert_verifies()


@once
def test_each_file_answers_for_its_own_clips(team):
    team.start()
    team.add("nod")
    team.add("wave")
    bpy.data.actions["wave"].name = "salute"
    add_bend("nod", bpy.data.objects["rig"])
    assert codes(export_again(team.out, add=True)) == ["clip-from-other-file"]
    assert team.clips() == {"bend": "hero.blend", "nod": "nod.blend", "salute": "wave.blend", "sway": "hero.blend"}
    report = team.edit_hero(lambda rig: setattr(bpy.data.actions["sway"], "name", "nod"))
    assert codes(report) == ["clip-from-other-file"]
    assert {path.name for path in team.folder.glob("rig.*.glb")} == {"rig.bend.glb", "rig.nod.glb", "rig.salute.glb"}
    open_file((team.path / "nod.blend").rename(team.path / "moved.blend"))
    assert codes(export_scene(team.out, add=True)) == []
    assert team.clips()["nod"] == "moved.blend"


def test_another_files_actor_is_replaced_only_when_asked(team):
    team.start()
    team.add("wave")
    before = contents(team.out)
    add_bend("other", add_tube(rig=reset() and add_rig()).parent)
    save(team.path / "other.blend")
    assert codes(export(team.out, Settings(force=True))) == ["other-source"]
    assert_same(contents(team.out), before)
    export_scene(team.out, replace=True)
    assert set(contents(team.folder)) == {"rig.kit.json", "rig.glb", "rig.other.glb"}


def move_top(rig):
    edit_bones(rig, lambda bones: setattr(bones["top"], "head", (0.1, 0, 1.3)))


def move_slot(rig):
    bpy.data.objects["slot.hand"].parent_bone = "upper"


def widen_tunic(rig):
    bpy.data.meshes["tunic@rig"].vertices[0].co.x += 0.01


def add_shape_key(rig):
    body = bpy.data.objects["body"]
    body.data.shape_keys.key_blocks["smile"].name = "grin"
    body.shape_key_add(name="wide").value = 0


@once
@pytest.mark.parametrize(("edit", "is_outdated"), [(move_top, True), (move_slot, False), (add_shape_key, False)])
def test_added_clips_follow_a_change_to_the_actor(team, edit, is_outdated):
    team.start()
    team.add("wave")
    assert codes(team.edit_hero(edit)) == ["outdated-clip"] * is_outdated
    team.assert_plays()
    assert codes(team.edit_hero(lambda rig: None)) == ["outdated-clip"] * is_outdated
    open_file(team.path / "wave.blend")
    export_again(team.out, add=True)
    assert codes(team.edit_hero(lambda rig: None)) == []


@once
@pytest.mark.parametrize(
    ("mode", "edit", "settings", "words"),
    [
        ("auto", lambda rig: None, {"tolerance": 0.01}, "wider tolerance"),
        ("auto", lambda rig: setattr(bpy.data.objects["sword@rig"], "scale", (1, 1, 40)), {}, "smaller mesh"),
        (
            "frames",
            widen_tunic,
            {},
            "mesh frames",
        ),
    ],
)
def test_an_added_clip_that_is_no_longer_good_enough_is_named(team, mode, edit, settings, words):
    team.start(mode=mode)
    team.add("wave")
    (problem,) = team.edit_hero(edit, mode=mode, **settings).problems
    assert (problem.code, problem.subject) == ("outdated-clip", "rig.wave")
    assert words in problem.cause
    assert "wave.blend" in problem.remedy


@once
def test_an_added_file_that_is_damaged_or_gone_is_named(team):
    team.start()
    team.add("wave")
    (team.folder / "rig.wave.glb").write_bytes(b"damaged")
    assert codes(team.edit_hero(lambda rig: add_bend("nod", rig))) == ["outdated-clip"]
    before = contents(team.out)
    add_stretch("stretch", bpy.data.objects["rig"])
    assert codes(export(team.out, Settings())) == ["cannot-convert"]
    assert_same(contents(team.out), before)
    open_file(team.path / "wave.blend")
    assert baked(export_again(team.out, add=True)) == {"wave"}
    (team.folder / "rig.wave.glb").unlink()
    assert codes(team.edit_hero(lambda rig: None)) == ["clip-file-gone"]
    assert "wave" not in team.clips()


@once
@pytest.mark.parametrize("name", ["rig.glb", "sword@rig.glb", "rig.bend.glb"])
def test_nothing_is_added_to_an_actor_that_lacks_a_file(team, name):
    team.start()
    team.animate("wave")
    (team.folder / name).unlink()
    before = contents(team.out)
    assert codes(export(team.out, Settings(add=True))) == ["altered-actor"]
    assert_same(contents(team.out), before)


@once
def test_a_rig_alone_is_told_what_it_cannot_move(team):
    def complicate(hero):
        hero.tunic.modifiers.new("wave", "WAVE")
        hero.smile.driver_add("value").driver.expression = "frame / 11"

    team.start(complicate)
    report = team.add("wave", meshes=False)
    assert codes(report) == ["part-not-linked"] * 2
    assert ["'body'" in p.cause or "'tunic'" in p.cause for p in report.problems] == [True, True]
    assert export_again(team.out, add=True).problems == report.problems


@once
def test_the_actors_file_makes_room_for_a_clip_that_throws_the_sword(team):
    team.start()
    team.animate("wave")
    sword = bpy.data.objects["sword@rig"]
    add_action("rig.wave.sword", sword, {"location": {1: (0, 0, 0), 29: (1, 0, 0)}}, assign=True)
    save(team.path / "wave.blend")
    assert "clip-does-not-fit" in codes(export_scene(team.out, add=True))
    team.edit_hero(lambda rig: None)
    open_file(team.path / "wave.blend")
    assert "clip-does-not-fit" not in codes(export_scene(team.out, add=True))
    assert worst_mm(team.folder, "wave", ["sword@rig"], item="sword") <= 1


def test_a_library_on_a_server_is_not_taken_to_lie_beside_the_file(team):
    team.start()
    rig = team.animate("wave")
    bpy.data.libraries[0].filepath = r"\\server\share\hero.blend"
    assert library_of(rig).as_posix() == "//server/share/hero.blend"
