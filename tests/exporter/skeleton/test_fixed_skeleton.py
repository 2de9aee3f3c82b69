"""`--skeleton rig`: the joints depend on the armature alone."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model
from support.distance import distance_mm
from support.equipment import Outfitter, add_blade, add_outfit, changed, glb_files
from support.exports import export_scene
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, reset
from support.teams import BONES, add_stretch, add_wave, codes
from support.three import play, play_file, read_index, validate
from support.truth import sample, worst_mm

CONTROLS = {"tail": ((0, 2, 0), (0, 3, 0), "lower"), "control": ((1, 0, 1), (1, 0, 2), "upper")}


def character(name="rig"):
    rig = add_rig(name, BONES | CONTROLS)
    rig.data.bones["control"].use_deform = False
    rig.data.bones["top"].inherit_scale = "NONE"
    add_bend(f"{name}.bend", rig)
    return rig


def stretched(rig, body):
    add_stretch("rig.act", rig)
    return {rig: "rig.act"}


def hidden(rig, body):
    add_wave("rig.act", rig)
    add_action("rig.act.body", body, {"hide_render": {1: False, 9: True, 14: False}})
    return {rig: "rig.act", body: "rig.act.body"}


def sliding(rig, body):
    add_bend("rig.act", rig)
    add_action("rig.act.body", body, {"location": {1: (0, 0, 0), 11: (0.2, 0, 0.1)}})
    return {rig: "rig.act", body: "rig.act.body"}


def unweighted(rig, body):
    for group in body.vertex_groups:
        group.remove(range(8))
    add_wave("rig.act", rig)
    return {rig: "rig.act"}


def under_an_empty(rig, body):
    rig.name = "armature"
    rig.parent = add_object("rig", location=(0, 0, 0.5))
    rig.scale = (1, 1.5, 1)
    add_wave("rig.act", rig)
    return {rig: "rig.act"}


def on_a_control(rig, body):
    add_box("lamp", parent=rig, bone="control")
    add_bend("rig.act", rig, bone="control")
    return {rig: "rig.act"}


def joints_of(folder):
    model = read_model(folder / read_index(folder)["model"])
    names, parents = model.skeleton.names, model.skeleton.parents
    return [(names[joint], names[parents[joint]] if joint else None) for joint in model.skins[0].joints]


@pytest.mark.parametrize("motion", [stretched, hidden, sliding, unweighted, under_an_empty, on_a_control])
def test_the_joints_are_the_deforming_bones_and_correctives_do_the_rest(empty_scene, tmp_path, motion):
    rig = character()
    actions = motion(rig, add_tube(rig=rig))
    assert set(codes(export_scene(tmp_path, skeleton="rig"))) <= {"unkeyed-property"}
    folder = tmp_path / "rig"
    validate(folder)
    tree = [("lower", "actor_root"), ("upper", "lower"), ("top", "upper"), ("tail", "lower")]
    assert joints_of(folder) == [("actor_root", None), *tree]
    meshes, gone = [ob for ob in bpy.data.objects if ob.type == "MESH"], range(9, 14) if motion is hidden else ()
    assert worst_mm(folder, "act", meshes, [n for n in range(1, 12) if n not in gone], actions=actions) <= 1
    for frame in play(folder, "act", [(n - 1) / 30 for n in gone]):
        assert np.ptp(frame.vertices, axis=0).max() < 0.002
    assert verify(tmp_path).problems == ()


def test_without_correctives_the_warning_names_the_option(empty_scene, tmp_path):
    rig = character()
    actions = stretched(rig, add_tube(rig=rig))
    (problem,) = export_scene(tmp_path, skeleton="rig", correctives=0).problems
    assert "--skeleton rig" in problem.cause and "--skeleton used" in problem.remedy
    assert codes(export_scene(tmp_path, skeleton="used", correctives=0)) == []
    assert worst_mm(tmp_path / "rig", "act", ["body"], actions=actions) <= 1


def test_one_characters_clip_plays_another_in_three_js(tmp_path):
    reset()
    knight = character("knight")
    add_tube("armour", knight, height=0.6)
    add_action("knight.go", knight, {'pose.bones["lower"].location': {1: (0, 0, 0), 11: (1, 0, 0.5)}})
    add_wave("knight.wave", knight)
    export_scene(tmp_path, skeleton="rig", root_motion=True)
    thief = character("thief")
    body = add_tube("cloak", thief, radius=0.3)
    export_scene(tmp_path, skeleton="rig", only=("thief",))
    assert joints_of(tmp_path / "knight") == joints_of(tmp_path / "thief")
    for clip in ("go", "wave"):
        (played,) = play_file(tmp_path / "thief/thief.glb", tmp_path / f"knight/knight.{clip}.glb", [7 / 30])
        (expected,) = sample([body], [8], {thief: f"knight.{clip}"})
        assert distance_mm(played.vertices, expected) <= 1


def test_a_stretching_clip_and_items_are_added_without_a_new_node(tmp_path):
    team = Outfitter(tmp_path)
    team.start(lambda hero: add_stretch("grow", hero.rig), skeleton="rig")
    before = glb_files(team.folder)
    assert codes(team.add("again", add_stretch)) == []

    def build(rig):
        add_outfit("mail", rig)
        add_blade("axe", parent=bpy.data.objects["slot.hand"])

    assert codes(team.add_items("armour", build)) == ["item-without-clips"]  # It lacks `again`.
    assert changed(team.folder, before) == []
    assert max(team.worst("armour", item, clips=["bend", "grow"]) for item in ("mail", "axe")) <= 1
