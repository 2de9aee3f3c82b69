"""The export's own check and `verify`: both tell the truth, and both can fail."""

import json
import shutil
import struct
from dataclasses import replace

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kitbake.exporter import export_clip
from kitbake.exporter.check.covering_frames import covering_samples
from kitbake.exporter.check.hausdorff import hausdorff_distance
from kitbake.exporter.check.measure_error import mesh_distance
from kitbake.exporter.pipeline import verify
from kitbake.scene.read import rest_state
from support.exports import contents, export_scene
from support.rigs import channel, constrain, exported, message
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, curves_of, turn
from support.snapshot import changes, snapshot
from support.three import read_index
from support.truth import errors_mm, worst_mm

BONES = {"lower": ((0, 0, 0), (0, 0, 1), None), "upper": ((0, 0, 1), (0, 0, 1.8), "lower")}


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    keys = {channel("upper", "rotation_quaternion"): {1: turn(0), 14: turn(80), 30: turn(20)}}
    add_action("bend", rig, keys | {channel("lower", "location"): {1: (0, 0, 0), 30: (0.5, 0, 0)}}, assign=True)
    return rig


def nudge(file, accessor_of, metres):
    """Add to the last float of an accessor, in the file's own bytes."""
    data = bytearray(file.read_bytes())
    (length,) = struct.unpack_from("<I", data, 12)
    document = json.loads(data[20 : 20 + length])
    accessor = document["accessors"][accessor_of(document)]
    view = document["bufferViews"][accessor["bufferView"]]
    start = 28 + length + view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
    place = start + view.get("byteStride", 12) * (accessor["count"] - 1) + 8
    struct.pack_into("<f", data, place, struct.unpack_from("<f", data, place)[0] + metres)
    file.write_bytes(data)


def track_of(node):
    def find(document):
        (animation,) = document["animations"]
        target = {"node": [n["name"] for n in document["nodes"]].index(node), "path": "translation"}
        return next(
            animation["samplers"][c["sampler"]]["output"] for c in animation["channels"] if c["target"] == target
        )

    return find


def positions(document):
    return document["meshes"][0]["primitives"][0]["attributes"]["POSITION"]


def only_error(report):
    (problem,) = report.problems
    assert problem.severity == "error"
    return problem


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_both_find_the_error_that_three_js_shows(rig, tmp_path, mode):
    told = exported(tmp_path, mode=mode, tolerance=8).assets[0].clips[0].error_mm
    files, before = contents(tmp_path), snapshot()
    report = verify(tmp_path)
    assert (report.problems, changes(before), contents(tmp_path)) == ((), {}, files)
    truth = worst_mm(tmp_path / "rig", "bend", ["body"])
    assert truth <= 8 and (truth > 1 or mode == "frames")
    assert report.assets[0].clips[0].error_mm == pytest.approx(truth, rel=0.01, abs=0.05)
    assert read_index(tmp_path / "rig")["clips"]["bend"]["error_mm"] == told == pytest.approx(truth, rel=0.25, abs=0.05)


def test_the_check_reads_what_was_written(rig, tmp_path, monkeypatch):
    def damaged(*arguments):
        model = real(*arguments)
        (clip,) = model.clips
        tracks = [
            replace(t, values=t.values + 0.02) if (t.target, t.path) == ("upper", "translation") else t
            for t in clip.tracks
        ]
        return replace(model, clips=(replace(clip, tracks=tuple(tracks)),))

    real = export_clip.bone_clip
    monkeypatch.setattr(export_clip, "bone_clip", damaged)
    report = exported(tmp_path, warnings=["past-tolerance"])
    assert report.assets[0].clips[0].error_mm == pytest.approx(20 * 3**0.5, abs=1)


@pytest.mark.parametrize("dropped", ["weights", "joint"])
def test_the_check_finds_a_bone_that_the_exporter_dropped(empty_scene, tmp_path, monkeypatch, dropped):
    def without_the_ear(evaluated, depsgraph, stack, rig, envelopes):
        found = real(evaluated, depsgraph, stack, rig, envelopes)
        return replace(found, bones=np.where(found.bones == rig.index["ear"], rig.index["upper"], found.bones))

    rig = add_rig(bones=BONES | {"ear": ((0, 0, 1.8), (0, 0, 2.2), "upper")})
    body = add_tube(rig=rig)
    if dropped == "weights":  # The bone stays a joint.
        add_object("slot.ring", parent=rig, bone="ear")
    # The ear moves only while the rest is still, and far less.
    keys = {channel("upper", "rotation_quaternion"): {1: turn(0), 8: turn(90), 16: turn(0)}}
    add_action("twitch", rig, keys | {channel("ear", "rotation_quaternion"): {20: turn(0), 24: turn(6), 28: turn(0)}})
    real = rest_state.read_influences
    monkeypatch.setattr(rest_state, "read_influences", without_the_ear)
    (warning,) = export_scene(tmp_path, correctives=0).problems
    assert (warning.code, warning.object, warning.frame) == ("past-tolerance", "body", 24)
    truth = worst_mm(tmp_path / "rig", "twitch", [body], [24], actions={rig: "twitch"})
    assert read_index(tmp_path / "rig")["clips"]["twitch"]["error_mm"] == pytest.approx(truth, rel=0.01)


@given(arrays(float, st.tuples(st.integers(1, 30), st.integers(0, 20)), elements=st.floats(0, 2)))
def test_the_chosen_samples_show_all_that_moves(departures):
    samples = sorted(covering_samples(departures, [0]))
    assert samples[0] == 0 and len(samples) <= 1 + departures.shape[1]
    assert (3.001 * departures[samples].max(axis=0) + 1e-3 >= departures.max(axis=0)).all()


@pytest.mark.parametrize("dense", [False, True])
def test_both_fail_on_preserve_volume_at_its_worst_frame(rig, tmp_path, dense):
    bpy.data.objects.remove(bpy.data.objects["body"])
    body = add_tube(rig=rig, rings=60 if dense else 9, sides=60)  # Too many vertices to check on every frame.
    body.modifiers[0].use_deform_preserve_volume = True
    (warning,) = export_scene(tmp_path, correctives=0).problems
    errors = errors_mm(tmp_path / "rig", "bend", [body], [5, 14, 25])
    for problem in (warning, only_error(verify(tmp_path))):
        assert (problem.code, problem.subject, problem.object, problem.frame) == (
            "past-tolerance",
            "rig.bend",
            body.name,
            14,
        )
        assert "Preserve Volume" in problem.cause
    assert read_index(tmp_path / "rig")["clips"]["bend"]["error_mm"] >= 0.999 * max(errors) == 0.999 * errors[1]


@pytest.mark.parametrize("path", ["scale", "hide_render"])
def test_the_check_looks_where_the_mesh_shows(rig, tmp_path, path):
    bpy.data.objects.remove(bpy.data.objects["body"])
    body = add_tube(rig=rig, rings=60, sides=60)
    body.modifiers[0].use_deform_preserve_volume = True
    gone, there = ((0, 0, 0), (1, 1, 1)) if path == "scale" else (True, False)
    add_action("show", body, {path: {1: gone, 20: there, 29: gone}}, interpolation="CONSTANT", assign=True)
    (warning,) = export_scene(tmp_path, correctives=0).problems
    assert "Preserve Volume" in warning.cause and 20 <= warning.frame < 29


@pytest.mark.once
@pytest.mark.parametrize(
    ("file", "accessor", "mesh"),
    [
        ("rig.bend.glb", track_of("lower"), None),
        ("rig.bend.glb", track_of("slot_sword"), "sword@rig"),
        ("rig.glb", positions, "body"),
        ("sword@rig.glb", positions, "sword@rig"),
    ],
)
def test_verify_finds_a_damaged_file(rig, tmp_path, file, accessor, mesh):
    add_box("sword@rig", location=(0.3, 0, 0), parent=rig, bone="upper")
    add_bend("sway", rig)
    export_scene(tmp_path)
    nudge(tmp_path / "rig" / file, accessor, 0.03)
    report = verify(tmp_path)
    problem, (bend, sway) = only_error(report), report.assets[0].clips
    assert "a change to the files" in problem.cause and mesh in (None, problem.object)
    assert bend.error_mm == pytest.approx(30, abs=1.5)
    assert (sway.error_mm <= 1) == ("bend" in file)


@pytest.mark.parametrize("kind", ["static", "frames"])
def test_verify_finds_a_damaged_model_that_no_clip_plays(rig, tmp_path, kind):
    if kind == "static":
        bpy.data.actions.remove(bpy.data.actions["bend"])
    export_scene(tmp_path, mode="frames")
    assert verify(tmp_path).problems == ()
    nudge(tmp_path / "rig/rig.glb", positions, 0.03)
    assert "'body' is 30 mm" in only_error(verify(tmp_path)).cause


@pytest.mark.once
@pytest.mark.parametrize("damage", ["gone", "cut short", "the model's", "not a number"])
def test_verify_names_a_clip_that_does_not_play_and_checks_the_others(rig, tmp_path, damage):
    add_bend("sway", rig)
    export_scene(tmp_path)
    file = tmp_path / "rig/rig.bend.glb"
    if damage == "gone":
        file.unlink()
    elif damage == "cut short":
        file.write_bytes(file.read_bytes()[:-40])
    elif damage == "the model's":
        shutil.copy(tmp_path / "rig/rig.glb", file)
    else:
        nudge(file, track_of("lower"), np.nan)
    report = verify(tmp_path)
    assert "rig.bend" in only_error(report).subject
    assert report.assets[0].clips[1].error_mm <= 1


def shorten(rig):
    action = bpy.data.actions["bend"]
    action.use_frame_range, action.frame_start, action.frame_end = True, 1, 20


EDITS = {
    "a key": lambda rig: setattr(curves_of(bpy.data.actions["bend"])[1].keyframe_points[1].co, "y", 0.1),
    "a vertex": lambda rig: setattr(bpy.data.objects["body"].data.vertices[3].co, "x", 1),
    "the topology": lambda rig: bpy.data.objects["body"].modifiers.new("Thicken", "SOLIDIFY"),
    "a constraint": lambda rig: constrain(rig.pose.bones["upper"], "LIMIT_ROTATION", use_limit_x=True),
    "a new mesh": lambda rig: add_box("hat", parent=rig, bone="upper"),
    "a new item": lambda rig: add_box("hat@rig", parent=rig, bone="upper"),
    "a new clip": lambda rig: add_bend("new", rig),
    "the range": shorten,
    "the frame rate": lambda rig: setattr(bpy.context.scene.render, "fps", 24),
}


@pytest.mark.once
@pytest.mark.parametrize("edit", EDITS)
def test_verify_fails_once_the_blend_has_changed(rig, tmp_path, edit):
    export_scene(tmp_path)
    EDITS[edit](rig)
    report = verify(tmp_path)
    assert report.failed and {problem.remedy for problem in report.problems} == {"Export it again."}


def test_an_asset_that_was_only_moved_in_its_library_still_verifies(rig, tmp_path):
    export_scene(tmp_path)
    rig.location = (5, 0, 0)
    assert verify(tmp_path / "rig").problems == ()


def test_a_vertex_that_is_split_on_one_side_only_is_still_measured_against_its_own_counterpart():
    row, slid = (np.array(xs)[:, None] * [1.0, 0, 0] for xs in ([0, 1, 1, 2], [0, 1.75, 1.25]))
    assert mesh_distance(row, slid, in_order=True) == pytest.approx(0.75)  # The nearest vertex is only 0.25 away.


def test_an_error_from_single_precision_is_called_that(rig, tmp_path):
    rig.location = (3e5, 0, 0)
    assert "rounding" in message(export_scene(tmp_path, origin="world"), "past-tolerance")


@pytest.mark.once
@given(seed=st.integers(0, 10**6), counts=st.tuples(*[st.integers(1, 300)] * 2), noise=st.sampled_from([0, 1e-4, 1]))
def test_the_gap_between_clouds_is_that_of_all_pairs(seed, counts, noise):
    chance = np.random.default_rng(seed)
    a = chance.normal(size=(counts[0], 3)).round(1) * chance.integers(0, 2, 3)
    b = np.concatenate([a, a[chance.integers(0, len(a), counts[1])]])
    b += noise * chance.normal(size=b.shape)
    pairs = np.linalg.norm(a[:, None] - b, axis=-1)
    assert hausdorff_distance(a, b) == pytest.approx(max(pairs.min(axis=0).max(), pairs.min(axis=1).max()), abs=1e-7)
