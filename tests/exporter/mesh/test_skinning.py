"""Weights and shape keys: exact where glTF can be, measured and named where it cannot."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model
from support.deforming import add_shape_key
from support.hazards import HAZARDS, six_weights
from support.rigs import channel, drive, exported, message, weigh
from support.scenes import add_action, add_bend, add_box, add_mesh, add_rig, add_tube, turn
from support.three import play, read_index
from support.truth import errors_mm, worst_mm


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_bend("bend", rig, 80, axis=(1, 0.5, 0), assign=True)
    return rig


@pytest.mark.parametrize("cause", HAZARDS)
def test_what_joints_cannot_copy_is_measured_and_named_and_exact_as_frames(rig, tmp_path, cause):
    body = add_tube(rig=rig)
    HAZARDS[cause](rig, body)
    report = exported(tmp_path / "bones", mode="bones", correctives=0, warnings=["past-tolerance"])
    assert all(word in message(report, "past-tolerance") for word in (cause, "'body'", "frames mode"))
    # Nearest points are no farther apart than a vertex and its own counterpart.
    nearest, told = worst_mm(tmp_path / "bones/rig", "bend", [body]), report.assets[0].clips[0].error_mm
    assert 1 < nearest <= told * 1.001
    assert told == pytest.approx(nearest, rel=0.05) or cause == "envelopes"
    exported(tmp_path / "frames", mode="frames")
    assert worst_mm(tmp_path / "frames/rig", "bend", [body]) <= 1


def test_a_bendy_bone_that_stays_straight_is_no_fault(rig, tmp_path):
    add_tube(rig=rig)
    rig.data.bones["lower"].bbone_segments = 4
    exported(tmp_path)


@pytest.mark.parametrize("kind", ["EDGE_SPLIT", "TRIANGULATE"])
def test_a_modifier_that_only_recuts_the_bent_mesh_is_no_fault(rig, tmp_path, kind):
    body = add_tube(rig=rig, sides=16)
    modifier = body.modifiers.new("Cut", kind)
    if kind == "EDGE_SPLIT":
        modifier.split_angle = 0.45
    exported(tmp_path)
    assert read_index(tmp_path / "rig")["clips"]["bend"]["mode"] == "bones"
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1
    assert verify(tmp_path).problems == ()


def test_of_six_weights_the_top_four_are_kept_and_the_error_told(empty_scene, tmp_path):
    body = six_weights()
    report = exported(tmp_path, correctives=0, warnings=["past-tolerance"])
    (problem,) = report.problems
    assert "more than 4 weights" in problem.cause and "8 weights" in problem.remedy
    assert (problem.object, problem.frame) == ("body", 6)
    (primitive,) = read_model(tmp_path / "rig/rig.glb").meshes[0].primitives
    assert np.sort(primitive.weights[0]) == pytest.approx(np.array([3, 4, 5, 6]) / 18, abs=1e-4)
    # The lost bone has 1/21 of the weight, and moves 210 mm.
    assert report.assets[0].clips[0].error_mm == pytest.approx(10, abs=0.01)
    assert worst_mm(tmp_path / "rig", "pull", [body]) == pytest.approx(10, abs=0.01)


def test_eight_weights_keep_all_six(empty_scene, tmp_path):
    six_weights()
    exported(tmp_path, weights=8)
    (primitive,) = read_model(tmp_path / "rig/rig.glb").meshes[0].primitives
    assert np.sort(primitive.weights[0]) == pytest.approx(np.array([0, 0, 1, 2, 3, 4, 5, 6]) / 21, abs=1e-4)


@pytest.mark.parametrize(
    "weights",
    [
        {"lower": 0.1, "upper": 0.2},
        {"lower": 1.0, "upper": 1.0},
        {"upper": {0: 1.0, 1: 0.0, 2: 0.00005}},
        {"upper": 0.5, "no bone": 0.5},
        {"no bone": 1.0},
    ],
    ids=["under 1", "over 1", "unweighted", "other groups", "no bone at all"],
)
def test_weights_count_as_in_blender(rig, tmp_path, weights):
    body = weigh(add_box("body", location=(0.2, 0, 1.5), parent=rig), rig, weights)
    add_action("walk", rig, {"location": {1: (0, 0, 0), 5: (1, 0, 0)}, channel("lower", "scale"): {1: (2, 2, 2)}})
    exported(tmp_path, warnings=["unkeyed-property", *([] if "upper" in weights else ["still-clip"])])
    assert max(worst_mm(tmp_path / "rig", clip, [body], actions={rig: clip}) for clip in ("bend", "walk")) <= 1


def test_a_bone_that_does_not_deform_moves_nothing(rig, tmp_path):
    body = add_tube(rig=rig)
    rig.data.bones["upper"].use_deform = False
    exported(tmp_path, warnings=["still-clip"])
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1


@pytest.mark.parametrize("inverted", [False, True])
def test_the_modifiers_own_vertex_group_fades_the_skinning(rig, tmp_path, inverted):
    body = weigh(add_tube(rig=rig), rig, {"fade": {vertex: vertex / 72 for vertex in range(72)}})
    body.modifiers[0].vertex_group, body.modifiers[0].invert_vertex_group = "fade", inverted
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1


@pytest.mark.parametrize("way", ["no child", "armature parent", "bone child"])
def test_any_way_to_tie_a_skinned_mesh_to_its_rig(rig, tmp_path, way):
    body = add_tube(rig=rig)
    if way == "no child":
        body.parent = None
    elif way == "armature parent":
        body.modifiers.clear()
        body.parent_type = "ARMATURE"
    else:
        body.parent_type, body.parent_bone = "BONE", "upper"
    add_action("walk", rig, {"location": {1: (0, 0, 0), 5: (1, 0, 0)}, channel("upper", "scale"): {1: (2, 2, 2)}})
    exported(tmp_path, warnings=["unkeyed-property"])
    assert max(worst_mm(tmp_path / "rig", clip, [body], actions={rig: clip}) for clip in ("bend", "walk")) <= 1


def test_a_bone_drives_a_masked_shape_key(rig, tmp_path):
    body = weigh(add_tube(rig=rig), rig, {"biceps": {vertex: vertex / 40 for vertex in range(20, 40)}})
    key = add_shape_key(body, "bulge", lambda _: (0.3, 0, 0))
    key.vertex_group = "biceps"
    drive(key, "value", "x", rig=rig, bone="upper")
    exported(tmp_path)
    first, last = play(tmp_path / "rig", "bend", [0, 1 / 3])
    assert (first.meshes["body"].weights, last.meshes["body"].weights) == ((0,), (1,))
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1


def test_keys_that_are_relative_muted_pinned_or_out_of_range(rig, tmp_path):
    body = add_tube(rig=rig)
    wide = add_shape_key(body, "wide", lambda _: (0.2, 0, 0.1))
    wider = add_shape_key(body, "wider", lambda _: (0.5, 0, 0.1))
    mute = add_shape_key(body, "mute", lambda _: (1, 0, 0.1))
    wider.relative_key, wide.slider_min, wide.slider_max, mute.mute, mute.value = wide, -1, 2, True, 1
    keys = {'key_blocks["wide"].value': {1: -1.0, 11: 2.0}, 'key_blocks["wider"].value': {1: 0.0, 11: 1.0}}
    add_action("face", body.data.shape_keys, keys, assign=True)
    body.show_only_shape_key = True
    exported(tmp_path)
    body.show_only_shape_key = False
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1


def test_a_modifier_that_makes_something_else_of_half_a_shape_key_is_found(empty_scene, tmp_path):
    sheet = add_mesh("sheet", [(x, y, 0) for x in (0, 2) for y in (0, 2)], [(0, 2, 3, 1)])
    key = add_shape_key(sheet, "up", lambda _: (0, 0, 0))
    for point in key.data:
        point.co = (0, point.co.y, point.co.x)
    sheet.modifiers.new("Solidify", "SOLIDIFY").thickness = 0.1
    add_action("lift", sheet.data.shape_keys, {'key_blocks["up"].value': {1: 0.0, 11: 1.0}}, assign=True)
    report = exported(tmp_path, mode="bones", correctives=0, warnings=["past-tolerance"])
    # Halfway between two directions at a right angle, the thickness falls short by 1 - cos(45 degrees).
    assert report.assets[0].clips[0].error_mm == pytest.approx(29.29, abs=0.5)


def test_two_meshes_with_one_fault_give_one_warning_that_names_every_clip(rig, tmp_path):
    meshes = [add_tube(name, rig, radius=radius) for name, radius in (("thin", 0.1), ("thick", 0.3))]
    for mesh in meshes:
        mesh.modifiers[0].use_deform_preserve_volume = True
    clips = [add_bend(f"bend{n}", rig, 30 + 3 * n).name for n in range(12)]
    add_action("still", rig, {channel("lower", "rotation_quaternion"): {1: turn(0), 5: turn(30)}})
    report = exported(tmp_path, correctives=0, warnings=["past-tolerance"])
    text = message(report, "past-tolerance")
    assert all(name in text for name in ("'thin'", "'thick'", *clips)) and "still" not in text
    errors = errors_mm(tmp_path / "rig", "bend", meshes[1:])
    assert (report.problems[0].subject, report.problems[0].frame) == ("rig.bend", 1 + np.argmax(errors))


def test_two_vertex_groups_of_one_name_both_deform(empty_scene, tmp_path):
    rig = add_rig()
    body = add_tube(rig=rig)
    body.vertex_groups.new(name="uppeR").add(range(0, 40, 3), 0.7, "REPLACE")
    add_bend("bend", rig, assign=True)
    file = tmp_path / "twins.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(file), compress=False)
    file.write_bytes(file.read_bytes().replace(b"uppeR", b"upper"))  # Blender lets no script do this.
    bpy.ops.wm.open_mainfile(filepath=str(file))
    assert bpy.data.objects["body"].vertex_groups.keys() == ["lower", "upper", "upper"]
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "bend", ["body"]) <= 1
