"""When things happen: ranges, frame rates, jumps, turns and the NLA."""

import math

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.formats.gltf.read import read_model
from support.exports import export_scene
from support.rigs import add_strip, channel, constrain, drive, exported, message
from support.scenes import add_action, add_bend, add_box, add_rig, add_tube, curves_of, turn
from support.three import read_index
from support.truth import worst_mm

LIFT = channel("upper", "location")


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    return rig


def clips(tmp_path):
    return read_index(tmp_path / "rig")["clips"]


def tracks(tmp_path, clip):
    return read_model(tmp_path / "rig" / clips(tmp_path)[clip]["file"]).clips[0].tracks


@pytest.mark.parametrize(("first", "last"), [(5, 25), (-5, 10), (1.5, 10.25), (-3.75, -0.5), (90_000, 90_010)])
def test_a_clip_starts_at_0_and_nothing_is_cut(rig, tmp_path, first, last):
    add_bend("bend", rig, frames=(first, last))
    exported(tmp_path)
    entry = clips(tmp_path)["bend"]
    assert entry["frames"] == [first, last]
    assert entry["duration"] == pytest.approx((last - first) / 30)
    assert min(track.times[0] for track in tracks(tmp_path, "bend")) == 0
    assert max(track.times[-1] for track in tracks(tmp_path, "bend")) == pytest.approx((last - first) / 30)
    frames = [first, *range(math.ceil(first), math.ceil(last)), last]
    assert worst_mm(tmp_path / "rig", "bend", ["body"], frames, start=first, actions={rig: "bend"}) <= 1


def test_a_manual_range_wins_over_the_keys(rig, tmp_path):
    action = add_bend("bend", rig, frames=(1, 21))
    action.use_frame_range, action.frame_start, action.frame_end = True, 6, 30
    exported(tmp_path)
    assert clips(tmp_path)["bend"]["frames"] == [6, 30]
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={rig: "bend"}) <= 1


def test_time_is_frames_times_base_over_fps(rig, tmp_path):
    bpy.context.scene.render.fps_base = 1.001
    add_bend("bend", rig, 170, frames=(0, 300))
    exported(tmp_path)
    assert clips(tmp_path)["bend"]["duration"] == pytest.approx(10.01)
    assert max(track.times[-1] for track in tracks(tmp_path, "bend")) == pytest.approx(10.01)
    assert worst_mm(tmp_path / "rig", "bend", ["body"], range(0, 301, 50), actions={rig: "bend"}) <= 1


AROUND_THE_JUMP = [1, 5.5, 11, 11.5, 11.9, 12, 12.1, 15.5, 20]
STEPS = {1: (0, 0, 0), 12: (0.9, 0, 0), 20: (0, 0.5, 0)}


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_constant_keys_hold_and_snap(rig, tmp_path, mode):
    add_action("step", rig, {LIFT: STEPS}, interpolation="CONSTANT")
    exported(tmp_path, mode=mode)
    assert worst_mm(tmp_path / "rig", "step", ["body"], AROUND_THE_JUMP, actions={rig: "step"}) <= 1


def test_a_constant_key_on_a_control_snaps_what_it_moves_amid_smooth_motion(empty_scene, tmp_path):
    bones = {"lower": ((0, 0, 0), (0, 0, 1), None), "upper": ((0, 0, 1), (0, 0, 2), "lower")}
    rig = add_rig(bones=bones | {"control": ((3, 0, 0), (3, 0, 1), None)})
    rig.data.bones["control"].use_deform = False
    add_tube(rig=rig)
    constrain(rig.pose.bones["upper"], "COPY_LOCATION", rig, "control", use_offset=True)
    keys = {channel("control", "location"): {1: (0, 0, 0), 11.6: (0.9, 0, 0)}, LIFT: {1: (0, 0, 0), 20: (0, 1, 0)}}
    for curve in curves_of(add_action("step", rig, keys, interpolation="LINEAR")):
        curve.keyframe_points[0].interpolation = "CONSTANT" if "control" in curve.data_path else "LINEAR"
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "step", ["body"], AROUND_THE_JUMP, actions={rig: "step"}) <= 1


@pytest.mark.parametrize("name", ["ball", "ball@rig"])
@pytest.mark.parametrize("switch", ["influence", "enabled"])
def test_a_child_of_switches_hands_between_two_frames(rig, tmp_path, name, switch):
    ball = add_box(name, location=(0.5, 0, 0))
    for bone in ("lower", "upper"):
        constrain(ball, "CHILD_OF", rig, bone, name=bone, set_inverse_pending=False)
    add_action("rig.pass", rig, {LIFT: {1: (0, 0, 0), 20: (1, 0, 0)}}, interpolation="LINEAR", assign=True)
    on, off = (1.0, 0.0) if switch == "influence" else (True, False)
    keys = {f'constraints["lower"].{switch}': {1: on, 12: off}, f'constraints["upper"].{switch}': {1: off, 12: on}}
    add_action("rig.pass.ball", ball, keys, interpolation="CONSTANT", assign=True)
    exported(tmp_path)
    shown = {"objects": [ball], "item": "ball"} if "@" in name else {"objects": [ball, "body"]}
    assert worst_mm(tmp_path / "rig", "pass", frames=AROUND_THE_JUMP, **shown) <= 1


@pytest.mark.parametrize(("start", "jump"), [(0, 5.001), (0, 4.999), (0.3, 0.31), (90_000, 90_005)])
def test_a_jump_next_to_a_frame_leaves_that_frame_right(rig, tmp_path, start, jump):
    action = add_action("step", rig, {LIFT: {start: (0, 0, 0), start + 5: (1, 0, 0), start + 9: (0, 1, 0)}})
    for curve in curves_of(action):
        curve.keyframe_points[0].interpolation, curve.keyframe_points[1].interpolation = "CONSTANT", "LINEAR"
        curve.keyframe_points[1].co.x = jump
    exported(tmp_path)
    frames = [start, *np.arange(int(start) + 0.5, start + 9, 0.5)]
    assert worst_mm(tmp_path / "rig", "step", ["body"], frames, actions={rig: "step"}) <= 1


SHAKE = {1 + 0.4 * n: (0.3 * (-1) ** n + 0.01 * n, 0, 0) for n in range(12)}


@pytest.mark.parametrize("mode", ["bones", "frames"])
@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER", "CONSTANT"])
def test_keys_between_frames_are_followed(rig, tmp_path, interpolation, mode):
    add_action("shake", rig, {LIFT: SHAKE}, interpolation=interpolation)
    exported(tmp_path, mode=mode)
    assert worst_mm(tmp_path / "rig", "shake", ["body"], SHAKE, actions={rig: "shake"}) <= 1


def test_keys_that_a_strip_or_a_cycle_puts_between_frames_are_followed(rig, tmp_path):
    zigzag = {frame: (0.3 * (-1) ** frame, 0, 0) for frame in range(1, 8)}
    add_strip(rig, add_action("zigzag", rig, {LIFT: zigzag}, interpolation="LINEAR"), track="fast", scale=0.3, repeat=2)
    buzz = add_action("buzz", rig, {LIFT: {0: (0, 0, 0), 0.35: (0.4, 0, 0), 0.7: (0, 0, 0)}}, interpolation="LINEAR")
    curves_of(buzz)[0].modifiers.new("CYCLES")
    buzz.use_frame_range, buzz.frame_start, buzz.frame_end = True, 0, 7
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "fast", ["body"], 1 + 0.3 * np.arange(6)) <= 1
    assert worst_mm(tmp_path / "rig", "buzz", ["body"], 0.35 * np.arange(20), actions={rig: "buzz"}) <= 1


def test_a_stepped_modifier_holds_between_its_steps(rig, tmp_path):
    for curve in curves_of(add_action("step", rig, {LIFT: {0: (0, 0, 0), 12: (1, 0, 0)}})):
        curve.modifiers.new("STEPPED").frame_step = 3
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "step", ["body"], np.arange(0, 12.1, 0.5), actions={rig: "step"}) <= 1


@pytest.mark.parametrize("degrees", [200, 360, 720])
def test_a_long_turn_goes_the_whole_way_round(empty_scene, tmp_path, degrees):
    rig = add_rig()
    arm = add_box("arm", location=(0.5, 0, 0), parent=rig, bone="upper")
    rig.pose.bones["upper"].rotation_mode = "XYZ"
    keys = {channel("upper", "rotation_euler"): {0: (0, 0, 0), 24: (0, math.radians(degrees), 0)}}
    add_action("spin", rig, keys, interpolation="LINEAR")
    exported(tmp_path)
    (track,) = (track for track in tracks(tmp_path, "spin") if (track.target, track.path) == ("upper", "rotation"))
    assert (np.einsum("kc,kc->k", track.values[1:], track.values[:-1]) > 0).all()
    assert worst_mm(tmp_path / "rig", "spin", [arm], np.arange(0, 24.1, 0.5), actions={rig: "spin"}) <= 1


def test_one_frame_is_a_pose_and_no_keys_are_a_warning(rig, tmp_path):
    add_action("pose", rig, {channel("upper", "rotation_quaternion"): {7: turn(50)}})
    bpy.data.actions.new("nothing").use_fake_user = True
    assert "nothing" in message(exported(tmp_path, warnings=["empty-action"]), "empty-action")
    assert {name: entry["duration"] for name, entry in clips(tmp_path).items()} == {"pose": 0}
    assert worst_mm(tmp_path / "rig", "pose", ["body"], actions={rig: "pose"}) <= 1


def test_a_clip_that_holds_still_keeps_its_length(rig, tmp_path):
    add_action("wait", rig, {LIFT: {1: (0.2, 0, 0), 31: (0.2, 0, 0)}})
    exported(tmp_path)
    assert max(track.times[-1] for track in tracks(tmp_path, "wait")) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "last"),
    [({"repeat": 3}, 31), ({"scale": 2.5}, 26), ({"repeat": 2.5, "scale": 0.5, "use_reverse": True}, 13.5)],
)
def test_a_strip_plays_with_its_repeats_and_scale(rig, tmp_path, settings, last):
    action = add_action("lift", rig, {LIFT: {1: (0, 0, 0), 11: (0, 1, 0)}}, interpolation="LINEAR")
    add_strip(rig, action, track="again", **settings)
    exported(tmp_path)
    assert clips(tmp_path)["again"]["frames"] == [1, last]
    assert worst_mm(tmp_path / "rig", "again", ["body"], np.arange(1, last + 0.1, 0.5)) <= 1


def test_strips_blend_through_a_transition_and_fade_in(rig, tmp_path):
    add_strip(rig, add_bend("bend", rig), track="both", blend_in=4)
    add_strip(rig, add_bend("sway", rig, 40, bone="lower", axis=(0, 0, 1)), 18, track="both", blend_out=5)
    exported(tmp_path)
    assert clips(tmp_path)["both"]["frames"] == [1, 28]
    assert worst_mm(tmp_path / "rig", "both", ["body"]) <= 1


@pytest.mark.parametrize("then", [6, 9])
def test_one_strip_snaps_to_the_next(rig, tmp_path, then):
    for name, start, keys in (("up", 1, {1: (0, 0, 0), 6: (0, 1, 0)}), ("aside", then, {1: (1, 0, 0), 6: (2, 0, 0)})):
        add_strip(rig, add_action(name, rig, {LIFT: keys}, interpolation="LINEAR"), start, track="both")
    rig.animation_data.nla_tracks["both"].strips[0].extrapolation = "NOTHING"
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "both", ["body"], np.arange(1, then + 5.1, 0.5)) <= 1


def test_markers_cut_one_timeline_into_clips(rig, tmp_path):
    add_action("all", rig, {LIFT: {0: (0, 0, 0), 10: (1, 0, 0), 30: (0, 1, 0)}}, assign=True)
    for name, frame in {"Out_START": 0, "Out_END": 10, "Back_START": 11, "Back_END": 30}.items():
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    exported(tmp_path)
    assert {name: entry["frames"] for name, entry in clips(tmp_path).items()} == {"Out": [0, 10], "Back": [11, 30]}
    assert max(worst_mm(tmp_path / "rig", clip, ["body"]) for clip in ("Out", "Back")) <= 1


def test_drivers_alone_make_one_clip_over_the_scenes_range(rig, tmp_path):
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 3, 20
    drive(rig.pose.bones["upper"], "location", "sin(frame / 3)", index=0)
    exported(tmp_path)
    assert clips(tmp_path)["Scene"]["frames"] == [3, 20]
    assert worst_mm(tmp_path / "rig", "Scene", ["body"]) <= 1


def test_a_driver_may_read_the_scenes_own_animation(rig, tmp_path):
    scene = bpy.context.scene
    scene["lift"] = 0.0
    add_action("weather", scene, {'["lift"]': {1: 0.0, 11: 1.0}}, assign=True)
    variable = drive(rig.pose.bones["lower"], "location", "lift", index=1).variables.new()
    variable.name, variable.targets[0].id_type = "lift", "SCENE"
    variable.targets[0].id, variable.targets[0].data_path = scene, '["lift"]'
    add_bend("bend", rig)
    scene.frame_set(3)
    export_scene(tmp_path)
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={rig: "bend"}) <= 1


def test_a_stray_key_far_away_is_refused_by_name(rig, tmp_path):
    add_bend("bend", rig, frames=(1, 500_000))
    (problem,) = export(tmp_path, Settings()).problems
    assert (problem.code, problem.severity) == ("too-long", "error")
    assert "bend" in problem.subject and not list(tmp_path.rglob("*.glb"))
