import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.scene.animation import keyframes
from kitbake.scene.animation.fcurves import read_curves
from support.random_curves import add_random_action
from support.scenes import add_action, add_object, curves_of


@pytest.fixture
def box(empty_scene):
    return add_object("box")


def slide(box, keys, interpolation="BEZIER"):
    action = add_action(
        "slide", box, {"location": {f: (x, 0, 0) for f, x in keys.items()}}, interpolation=interpolation
    )
    return action, curves_of(action)[0]


@given(st.integers(0, 10**6), st.sampled_from([0, -40, 5000]))
def test_values_are_blenders(seed, shift):
    box = add_object("box")
    box["custom"] = 0.5
    action = add_random_action(box, ["location", "scale", "rotation_euler", '["custom"]'], seed)
    for curve in curves_of(action):
        for key in curve.keyframe_points:
            key.co.x, key.handle_left.x, key.handle_right.x = (
                point.x + shift for point in (key.co, key.handle_left, key.handle_right)
            )
    frames = shift + np.concatenate([np.arange(-5, 45, 0.25), np.arange(20) - 5e-5, np.arange(20) - 1e-3])
    live = [curve for curve in curves_of(action) if not curve.mute]
    curves = read_curves(action, None)
    assert curves.channels == tuple((curve.data_path, curve.array_index) for curve in live)
    truth = [[curve.evaluate(frame) for curve in live] for frame in frames]
    np.testing.assert_allclose(curves.evaluate(frames), truth, atol=2e-3 if shift > 1000 else 3e-5)
    bpy.data.batch_remove([box, action])


def test_keys_are_the_same_when_blenders_memory_is_laid_out_otherwise(box, monkeypatch):
    action = add_random_action(box, ["location", "scale"], 3)
    assert keyframes._memory_is_as_expected(max((curve.keyframe_points for curve in curves_of(action)), key=len))
    digest = read_curves(action, None).digest
    for offsets, size in (([12, 0, 24, 48], 72), ([0, 12, 24, 48], 80)):
        record = {
            "names": keyframes._RECORD.names,
            "formats": ["V8"] * 3 + ["u1"],
            "offsets": offsets,
            "itemsize": size,
        }
        monkeypatch.setattr(keyframes, "_RECORD", np.dtype(record))
        assert read_curves(action, None).digest == digest


def test_curves_without_effect_are_left_out(box):
    action = add_action("a", box, {"location": {1: (1, 2, 3)}}, assign=True)
    box.keyframe_insert("scale")
    curves = curves_of(action)
    holder = action.layers[0].strips[0].channelbags[0] if bpy.app.version >= (4, 4) else action
    group = holder.groups.new("muted")
    for curve in curves[3:]:
        curve.group = group
    curves[0].mute = group.mute = True
    curves[1].keyframe_points.clear()
    assert read_curves(action, None).channels == (("location", 2),)


def test_an_empty_action(empty_scene):
    curves = read_curves(bpy.data.actions.new("empty"), None)
    assert curves.evaluate([1, 2]).shape == (2, 0)
    assert curves.jumps().tolist() == []
    assert curves.digest


def test_baked_samples(box):
    action, curve = slide(box, {1: 0, 9: 8}, "LINEAR")
    curve.convert_to_samples(1, 10)
    assert read_curves(action, None).evaluate([1, 3.5])[:, 0].tolist() == [0, 2.5]


@pytest.mark.parametrize(("interpolation", "expected"), [("CONSTANT", [4, 9.5]), ("BEZIER", []), ("LINEAR", [])])
def test_jumps_follow_constant_keys(box, interpolation, expected):
    action, _ = slide(box, {1: 0, 4: 1, 6: 1, 9.5: 3}, interpolation)
    assert read_curves(action, None).jumps().tolist() == expected
    assert read_curves(action, None).jumps(4, 20).tolist() == expected[1:]


def test_booleans_jump_whatever_their_interpolation(box):
    action = add_action("blink", box, {"hide_render": {1: False, 5: True, 8: False}}, interpolation="BEZIER")
    assert read_curves(action, None).jumps().tolist() == [5, 8]


def test_integers_jump_halfway(box):
    action = add_action("count", box, {"pass_index": {1: 0, 11: 2}}, interpolation="LINEAR")
    jumps = read_curves(action, None).jumps()
    np.testing.assert_allclose(jumps, [3.5, 8.5], atol=1e-3)
    assert [curves_of(action)[0].evaluate(frame) for frame in jumps] == [1, 2]


def test_a_custom_float_with_whole_values_does_not_jump(box):
    box["blend"] = 0.0
    action = add_action("blend", box, {'["blend"]': {1: 0.0, 2: 100.0, 11: 1.0}}, interpolation="LINEAR")
    assert read_curves(action, None).jumps().tolist() == []


def test_a_stepped_modifier_jumps_while_the_curve_moves(box):
    action, curve = slide(box, {0: 0, 9: 9}, "LINEAR")
    curve.modifiers.new("STEPPED").frame_step = 3
    assert read_curves(action, None).jumps(0, 30).tolist() == [3, 6, 9]


@pytest.mark.parametrize(
    ("last", "mode", "expected"),
    [(1, "REPEAT", [11, 21]), (0, "REPEAT", []), (1, "REPEAT_OFFSET", []), (1, "MIRROR", [])],
)
def test_cycles_jump_where_their_ends_differ(box, last, mode, expected):
    action, curve = slide(box, {1: 0, 5: 3, 11: last}, "LINEAR")
    curve.modifiers.new("CYCLES").mode_after = mode
    jumps = read_curves(action, None).jumps(2, 25)
    np.testing.assert_allclose(jumps, expected, atol=1e-3)
    assert all(curve.evaluate(frame) < 0.01 for frame in jumps)


def test_cycles_repeat_jumps(box):
    action, curve = slide(box, {0: 0, 4: 1, 7: 0, 10: 0}, "CONSTANT")
    curve.modifiers.new("CYCLES")
    assert read_curves(action, None).jumps(-10, 15).tolist() == [-6, -3, 4, 7, 14]


EDITS = {
    "value": lambda curve: setattr(curve.keyframe_points[1].co, "y", 1.00001),
    "frame": lambda curve: setattr(curve.keyframe_points[1].co, "x", 5.5),
    "left handle": lambda curve: setattr(curve.keyframe_points[1].handle_left, "y", 4),
    "right handle": lambda curve: setattr(curve.keyframe_points[0].handle_right, "y", 4),
    "interpolation": lambda curve: setattr(curve.keyframe_points[0], "interpolation", "LINEAR"),
    "easing": lambda curve: setattr(curve.keyframe_points[1], "easing", "EASE_IN_OUT"),
    "overshoot": lambda curve: setattr(curve.keyframe_points[1], "back", 3),
    "extrapolation": lambda curve: setattr(curve, "extrapolation", "LINEAR"),
    "mute": lambda curve: setattr(curve, "mute", True),
    "path": lambda curve: setattr(curve, "data_path", "scale"),
    "modifier": lambda curve: curve.modifiers.new("NOISE"),
    "modifier setting": lambda curve: setattr(curve.modifiers[0].control_points[0], "max", 7),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_digest_follows_edits_and_not_selection(box, edit):
    action, curve = slide(box, {1: 0, 5: 1, 9: 0})
    curve.keyframe_points[1].interpolation = "BACK"
    curve.modifiers.new("ENVELOPE").control_points.add(2)
    digest = read_curves(action, None).digest
    curve.select = curve.keyframe_points[0].select_control_point = curve.modifiers[0].show_expanded = False
    assert read_curves(action, None).digest == digest
    EDITS[edit](curve)
    assert read_curves(action, None).digest != digest
