"""kitbake-three against the Python runtime, on seeded random calls. KITBAKE_SEEDS=500 runs that many for each actor."""

import os
from pathlib import Path

import bpy
import pytest

from kitbake.runtime import Actor
from support import puppet
from support.deforming import add_material, add_shape_key
from support.equipment import add_blade, add_bow, add_cape, add_twisting_outfit
from support.exports import export_file, export_scene
from support.hazards import preserve_volume
from support.random_runs import compare_runs
from support.rigs import channel
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, turn
from support.teams import BONES, add_stretch
from support.three import read_index

pytestmark = pytest.mark.once

RELEASED = Path(__file__).resolve().parents[1] / "release" / "635e9f0" / "out" / "rig"
ELF = {"bones": ["hips", "spine", "chest", "upper_arm.R", "thigh.L"], "places": ["back", "hand_l", "head"]}


def assert_agree(folder, seeds, scratch, **choices):
    seeds = int(os.environ.get("KITBAKE_SEEDS", seeds))
    events, worst = compare_runs(folder, range(seeds), scratch / "runs", **choices)
    print(f"{seeds} runs, {events} events, at most {worst:.4f} mm apart")
    assert events > 0
    assert worst <= 0.1


def test_the_puppet_with_every_kind_of_clip_and_item(tmp_path):
    folder = puppet.add_items_with_tracks(puppet.build(tmp_path / "puppet"))
    places = ["hand", "nock", "bow/nock", "cord", "leg", "nowhere"]
    bones = ["hips", "leg", "spine", "arm.R"]
    assert_agree(folder, 10, tmp_path, bones=bones, places=places, shape_keys=["smile", "tall", "none"])


def test_the_elf_for_the_web_whose_cape_has_correctives(elf_blend, tmp_path):
    folder = export_file(elf_blend, tmp_path, engine="web") / "elven"
    assert read_index(folder)["correctives"]
    assert_agree(folder, 3, tmp_path, **ELF, meshes_every=6)


@pytest.mark.parametrize(("export", "seeds"), [("elf_export", 2), ("elf_frames_export", 1)])
def test_the_elf_with_mesh_frames(request, export, seeds, tmp_path):
    assert_agree(request.getfixturevalue(export), seeds, tmp_path, **ELF, meshes_every=6)


def test_a_released_folder_whose_index_names_no_leaves(tmp_path):
    assert "added_nodes" not in read_index(RELEASED)
    assert_agree(RELEASED, 3, tmp_path, bones=[*BONES], places=["hand", "top"], meshes_every=3)


def add_knight():
    """A rig with root motion, stretch, correctives, a shape key, material tracks, colliders and all kinds of item."""
    rig = add_rig(bones=BONES)
    rig.data.bones["top"].inherit_scale = "NONE"
    body = add_tube(rig=rig)
    preserve_volume(rig, body)
    add_box("UCX_body_01", parent=rig, bone="upper").hide_render = True
    add_object("slot.belt", parent=rig, bone="lower", location=(0.3, 0, 0))
    add_box("UCX_sword", parent=add_blade("sword", parent=rig, bone="top")).hide_render = True
    add_bow("bow", parent=rig, bone="upper")
    plate = add_twisting_outfit("plate", rig)
    add_cape("cape", rig)
    add_bend("bend", rig).pose_markers.new("bent").frame = 6
    add_stretch("stretch", rig)
    keys = {"location": {1: (0, 0, 0), 11: (0.3, 0, 0.5)}, "rotation_quaternion": {1: turn(0), 11: turn(40, (0, 1, 0))}}
    dash = add_action("dash", rig, {channel("lower", name): values for name, values in keys.items()})
    dash.pose_markers.new("step").frame = 1
    for mesh, name in ((body, "body"), (plate, "plate")):
        add_shape_key(mesh, "wide", lambda place: (0.3 * place[0], 0, 0))
        add_action(f"rig.bend.{name}", mesh.data.shape_keys, {'key_blocks["wide"].value': {1: 0, 11: 1}})
    material, _ = add_material("steel", body, plate, bpy.data.objects["sword@rig"])
    socket = 'nodes["Principled BSDF"].inputs[{}].default_value'.format
    keys = {socket(0): {1: (1, 0, 0, 1), 11: (0, 0.5, 1, 1)}, socket(2): {1: 0.1, 11: 0.9}}
    add_action("rig.dash.steel", material.node_tree, keys)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_export_with_root_motion_material_tracks_and_colliders(empty_scene, tmp_path, in_place):
    add_knight()
    export_scene(tmp_path, engine="web", root_motion=True, in_place=in_place, compact=in_place)
    index, actor = read_index(tmp_path / "rig"), Actor.load(tmp_path / "rig")
    assert index["clips"]["dash"]["root_motion"]["turn"]
    assert index["items"]["bow"]["tracks"]
    assert [*actor.hidden_parts] == ["UCX_body_01"]
    choices = {"bones": [*BONES], "places": ["belt", "nock", "top"], "shape_keys": ["wide"]}
    assert_agree(tmp_path / "rig", 3, tmp_path, **choices, meshes_every=2)
