"""What plain skinning cannot copy plays within the tolerance all the same, in stock three.js."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.fit import fit_meshes
from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model
from support.commands import kitbake
from support.deforming import add_material, add_modifier, add_shape_key, worst_degrees
from support.distance import distance_mm
from support.exports import contents, export_file, export_scene
from support.gltf_files import document_of
from support.hazards import HAZARDS, add_tumble, add_twister, envelopes, preserve_volume
from support.rigs import channel, drive, exported, weigh
from support.scenes import add_action, add_bend, add_box, add_rig, add_tube, save, turn
from support.three import play, play_file, read_index
from support.truth import errors_mm, sample, worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")


def assert_holds(out, clip, body, rig="rig", **options):
    assert read_index(out / "rig")["clips"][clip]["mode"] == "bones"
    assert worst_mm(out / "rig", clip, [body], actions={rig: clip}, **options) <= 1


@pytest.mark.parametrize("cause", HAZARDS)
def test_each_hazard_holds_as_bones(tmp_path, cause):
    rig = add_rig()
    body = add_tube(rig=rig)
    HAZARDS[cause](rig, body)
    add_bend("bend", rig, 80, axis=(1, 0.5, 0))
    add_tumble("tumble", rig, 0)
    exported(tmp_path)
    for clip in ("bend", "tumble"):
        assert_holds(tmp_path, clip, body)
    assert verify(tmp_path).problems == ()


@pytest.mark.parametrize("kind", ["EDGE_SPLIT", "TRIANGULATE"])
def test_a_modifier_that_cuts_the_bent_faces_anew_does_not_stop_the_fit(tmp_path, kind):
    rig, body = add_twister()
    add_modifier(body, kind, **({"split_angle": 0.6} if kind == "EDGE_SPLIT" else {"quad_method": "BEAUTY"}))
    add_tumble("tumble", rig, 0)
    exported(tmp_path)
    for clip in ("twist", "tumble"):
        assert_holds(tmp_path, clip, body)


def test_better_weights_come_before_correctives(tmp_path):
    rig = add_rig(bones={f"b{n}": ((min(n, 3), 0, 0), (n, 1, 0), "b3" if n == 4 else None) for n in range(5)})
    body = weigh(add_box("body", parent=rig), rig, {"b0": 0.25, "b1": 0.25, "b2": 0.2, "b3": 0.2, "b4": 0.1})
    add_action("pull", rig, {channel("b3", "location"): {1: (0, 0, 0), 6: (0.5, 0, 0)}})
    exported(tmp_path)
    assert_holds(tmp_path, "pull", body)
    assert "correctives" not in read_index(tmp_path / "rig")  # It is enough that b3 takes its child's weight on.


def test_weights_that_would_suit_the_clips_alone_are_refused(tmp_path):
    rig = add_rig(bones={f"b{n}": ((n, 0, 0), (n, 1, 0), None) for n in range(5)})
    body = weigh(add_box("body", parent=rig), rig, {"b0": 0.24, "b1": 0.24, "b2": 0.24, "b3": 0.24, "b4": 0.04})
    add_action("pull", rig, {channel("b4", "location"): {1: (0, 0, 0), 6: (0.5, 0, 0)}})
    exported(tmp_path)
    assert_holds(tmp_path, "pull", body)
    model = read_model(tmp_path / "rig/rig.glb")
    joints = model.skins[0].joints[model.meshes[0].primitives[0].joints]
    assert {model.skeleton.names[node] for node in joints.ravel()} == {"b0", "b1", "b2", "b3"}


@pytest.mark.parametrize("multiplies", [False, True])
def test_envelopes_become_weights_and_need_no_correctives(tmp_path, multiplies):
    rig = add_rig(location=(1, 2, 3))
    body = add_tube(rig=rig)
    body.location.x = 0.05
    if not multiplies:
        envelopes(rig, body)
        weigh(body, rig, {"lower": {70: 0.3}})  # A vertex in a group ignores envelopes.
    for number, bone in enumerate(rig.data.bones):
        bone.use_envelope_multiply, bone.envelope_weight, bone.envelope_distance = multiplies, 0.5 + number, 0.3
        bone.head_radius, bone.tail_radius = 0.16, 0.03
    add_tumble("tumble", rig, 0)
    exported(tmp_path)
    assert "correctives" not in read_index(tmp_path / "rig")
    assert_holds(tmp_path, "tumble", body)


def test_a_mesh_that_holds_is_left_exactly_as_it_is(tmp_path):
    rig = add_rig()
    preserve_volume(rig, add_tube(rig=rig))
    add_bend("nod", rig, 5)
    add_bend("sway", rig, 90, bone="lower")
    exported(tmp_path / "on")
    exported(tmp_path / "off", correctives=0)
    on, off = ({n: data for n, data in contents(tmp_path / out).items() if n.endswith(".glb")} for out in ("on", "off"))
    assert on == off


def test_it_is_left_so_beside_one_that_is_fitted(tmp_path):
    rig, _ = add_twister()
    add_tube("plain", rig, radius=0.3)
    exported(tmp_path / "on")
    exported(tmp_path / "off", correctives=0, warnings=["past-tolerance"])
    on, off = (read_model(tmp_path / out / "rig/rig.glb").meshes[1].primitives[0] for out in ("on", "off"))
    assert on.target_positions is None
    assert all(np.array_equal(getattr(on, name), getattr(off, name)) for name in ("positions", "joints", "weights"))


def test_correctives_follow_the_shape_keys_and_the_index_names_them(tmp_path):
    rig, body = add_twister(rings=40)
    add_material("skin", body), add_material("cloth", body)
    body.data.polygons.foreach_set("material_index", [n % 2 for n in range(len(body.data.polygons))])
    add_shape_key(body, "fat", lambda place: (place.x, place.y, 0))
    drive(body.data.shape_keys.key_blocks["fat"], "value", "x / 2", rig=rig, bone="upper", kind="ROT_Y")
    add_action("still", rig, {channel("lower", "location"): {1: (0, 0, 0), 5: (1, 0, 0)}})
    (asset,) = exported(tmp_path).assets
    index, document = read_index(tmp_path / "rig"), document_of(tmp_path / "rig/rig.glb")
    (mesh,), names = document["meshes"], index["correctives"]["body"]
    assert mesh["extras"]["targetNames"] == ["fat", *names]
    vertices = sum(document["accessors"][part["attributes"]["POSITION"]]["count"] for part in mesh["primitives"])
    assert index["corrective_bytes"] == asset.corrective_bytes == vertices * len(names) * 24
    assert asset.correctives == len(names) > 0
    assert "sparse" in document["accessors"][mesh["primitives"][0]["targets"][-1]["POSITION"]]
    for clip in index["clips"].values():
        (weights,) = (t for t in read_model(tmp_path / "rig" / clip["file"]).clips[0].tracks if t.path == "weights")
        assert weights.values.shape[1] == 1 + len(names)
    assert verify(tmp_path).problems == ()
    assert worst_mm(tmp_path / "rig", "twist", [body]) <= 1


@pytest.mark.parametrize("smooth", [True, False])
def test_normals_are_corrected(tmp_path, smooth):
    rig = add_rig()
    body = add_tube(rig=rig, rings=17, sides=12)
    body.data.polygons.foreach_set("use_smooth", [smooth] * len(body.data.polygons))
    add_shape_key(body, "unused", lambda place: (0, 0, 0.1))
    bulge = add_modifier(body, "CAST", factor=0)
    action = add_action("swell", body, {f'modifiers["{bulge.name}"].factor': {1: 0.0, 11: 0.6}}, assign=True)
    exported(tmp_path, mode="bones")
    # The bones stand still, so without corrected normals those would be off by all that they turn.
    still, swollen = (
        frame.meshes["body"].normals for frame in play(tmp_path / "rig", action.name, [0, 1], normals=True)
    )
    assert np.degrees(np.arccos((still * swollen).sum(axis=1).min())) > 25
    assert worst_degrees(tmp_path / "rig", action.name, [body]) < 6


def test_half_a_turn_needs_no_huge_offsets(tmp_path):
    rig, body = add_twister()
    add_bend("wring", rig, 180, axis=(0, 1, 0))
    exported(tmp_path)
    assert_holds(tmp_path, "wring", body)
    # The tube's radius is 0.2 m.
    assert np.abs(read_model(tmp_path / "rig/rig.glb").meshes[0].primitives[0].target_positions).max() < 0.8


def mirrored(rig, body):
    rig.scale = (-1.5, 1.5, 1.5)


def uneven(rig, body):
    rig.scale, rig.rotation_euler, body.scale = (1, 2, 0.5), (0.3, 0.2, 1), (1.2, 1, 1)


def stretching(rig, body):
    keys = {channel("upper", "scale"): {1: (1, 1, 1), 6: (3, 2, 3), 11: (0, 0, 0)}}
    add_action("twist.scale", rig, keys | {channel("upper", "rotation_quaternion"): {1: turn(0), 11: turn(70)}})


def hiding(rig, body):
    drive(body, "hide_render", "3.5 < frame < 7.5")


def stepping(rig, body):
    keys = {channel("upper", "rotation_quaternion"): {1: turn(0), 3.5: turn(90, (0, 1, 0)), 7: turn(50)}}
    add_action("step", rig, keys, interpolation="CONSTANT")


def posing(rig, body):
    add_action("pose", rig, {channel("upper", "rotation_quaternion"): {1: turn(80)}})


def with_loose_parts(rig, body):
    body.data.vertices.add(3)
    body.vertex_groups["lower"].remove(range(12))


@pytest.mark.parametrize("change", [mirrored, uneven, stretching, hiding, stepping, posing, with_loose_parts])
def test_awkward_rigs_hold(tmp_path, change):
    change(*add_twister())
    exported(tmp_path)
    assert read_index(tmp_path / "rig")["correctives"]
    assert verify(tmp_path).problems == ()


@pytest.mark.parametrize(
    "settings", [{"compact": True}, {"in_place": True}, {"scale": "0.1"}, {"weights": 8}, {"tolerance": 0.1}]
)
def test_other_options_go_with_them(tmp_path, settings):
    rig, _ = add_twister()
    add_action("go", rig, {channel("lower", "location"): {1: (0, 0, 0), 11: (3, 0, 0)}} | twisting(11))
    exported(tmp_path, **settings)
    assert read_index(tmp_path / "rig")["correctives"]
    assert verify(tmp_path).problems == ()


def twisting(last, degrees=120):
    return {channel("upper", "rotation_quaternion"): {1: turn(0), last: turn(degrees, (0, 1, 0))}}


def test_the_merged_file_has_them(tmp_path):
    _, body = add_twister()
    exported(tmp_path, merged=True)
    merged = tmp_path / "rig/rig.merged.glb"
    (played,) = play_file(merged, merged, [10 / 30], animation="twist")
    assert distance_mm(played.vertices, sample([body], [11])[0]) <= 1


def test_a_skinned_item_gets_its_own(tmp_path):
    rig, body = add_twister()
    tunic = add_tube("tunic@rig", rig, radius=0.3)
    preserve_volume(rig, tunic)
    exported(tmp_path)
    assert len(read_index(tmp_path / "rig")["correctives"]) == 2
    assert_holds(tmp_path, "twist", body)
    assert_holds(tmp_path, "twist", tunic, item="tunic")


def test_a_clip_of_mesh_frames_goes_with_them(tmp_path, addon):
    rig, body = add_twister()
    add_bend("bend", rig)
    bpy.ops.kitbake.set_clip(asset="rig", clip="bend", mode="frames")
    exported(tmp_path)
    assert_holds(tmp_path, "twist", body)
    assert worst_mm(tmp_path / "rig", "bend", [body], actions={rig: "bend"}) <= 1


def test_between_frames_a_fast_clip_stays_close(tmp_path):
    rig, body = add_twister()
    add_action("snap", rig, twisting(7, 150))
    exported(tmp_path)
    errors = errors_mm(tmp_path / "rig", "snap", [body], np.arange(1, 7, 0.125), actions={rig: "snap"})
    assert max(errors) < 1.6


def test_a_quaternion_that_changes_its_sign_brings_no_wild_keys(tmp_path):
    rig, _ = add_twister()
    turns = {frame: np.array(turn(10 * frame)) * (1 if frame < 4 else -1) for frame in range(1, 8)}
    turns[7] = turn(20)  # This makes it look between the frames.
    add_action("flip", rig, {channel("upper", "rotation_quaternion"): turns}, interpolation="LINEAR")
    exported(tmp_path)
    tips = [frame.vertices[-1] for frame in play(tmp_path / "rig", "flip", np.linspace(0, 5 / 30, 41))]
    assert np.linalg.norm(np.diff(tips, axis=0), axis=1).max() < 0.05  # An eighth of 10 degrees, a metre out.


def test_samples_that_do_not_fit_in_memory_at_once_hold_as_well(tmp_path, monkeypatch):
    rig, body = add_twister()
    for seed in range(3):
        add_tumble(f"tumble{seed}", rig, seed)
    at_once = exported(tmp_path / "whole").assets[0].correctives
    monkeypatch.setattr(fit_meshes, "_BATCH_BYTES", 100_000)
    assert exported(tmp_path).assets[0].correctives <= 1.5 * at_once
    for seed in range(3):
        assert_holds(tmp_path, f"tumble{seed}", body)


def test_fresh_exports_have_the_same_bytes(tmp_path):
    rig, _ = add_twister()
    add_tumble("tumble", rig, 0)
    for name in "ab":
        export_scene(tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.once
def test_so_has_the_command_whose_numpy_runs_on_one_core(tmp_path):
    rig, _ = add_twister(rings=60, sides=60)
    add_tumble("tumble", rig, 0, frames=60)
    blend = save(tmp_path / "rig.blend")
    export_file(blend, tmp_path / "a")
    assert kitbake("export", blend, "-o", tmp_path / "b").returncode == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
