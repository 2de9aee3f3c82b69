import bpy
import numpy as np
import pytest

import kitbake
from kitbake.core.problem import Problem
from kitbake.exporter.report import Report
from kitbake.operators import state
from kitbake.scene.edit import preview
from support.panel import add_aim, ranges, select, takes
from support.scenes import add_action, curves_of, save, turn
from support.snapshot import changes, snapshot

ops = bpy.ops.kitbake


@pytest.fixture
def posed(rig):
    """With a take of two actions, a live NLA, a subframe and a bone posed by hand."""
    add_aim(rig).animation_data_clear()
    ops.bind(clip="lean", action="reach", target="aim")
    rig.animation_data.nla_tracks.new().strips.new("bend", 30, bpy.data.actions["bend"])
    rig.animation_data.action_influence = 0.5
    bpy.context.scene.frame_set(7, subframe=0.25)
    rig.pose.bones["lower"].rotation_quaternion = turn(10)
    return rig


def timeline():
    scene = bpy.context.scene
    return scene.use_preview_range and (scene.frame_preview_start, scene.frame_preview_end)


def test_a_whole_take_goes_on_the_timeline_and_things_are_put_back(posed):
    before = snapshot()
    ops.preview(clip="lean")
    assert timeline() == (1, 25)
    bpy.context.scene.frame_set(25)
    assert np.allclose(posed.pose.bones["lower"].rotation_quaternion, turn(30, (0, 0, 1)), atol=1e-6)
    assert tuple(bpy.data.objects["aim"].location) == (2, 0, 2)
    ops.preview(clip="bend")
    assert (timeline(), tuple(bpy.data.objects["aim"].location)) == ((1, 11), (0, 0, 3))
    ops.end_preview()
    assert changes(before) == {}


def test_an_edit_of_the_previewed_clip_shows_at_once(posed):
    ops.preview(clip="lean")
    ops.set_clip(clip="lean", name="sway", end=12)
    assert (timeline(), preview.previewed()) == ((1, 12), ("rig", "sway"))
    assert state.active_asset().clips[0].rule == "assigned"


def test_a_preview_is_not_saved_and_goes_on_afterwards(posed, tmp_path):
    ops.preview(clip="lean")
    bpy.context.scene.frame_set(9)
    save(tmp_path / "a.blend")
    assert (posed.animation_data.action.name, timeline(), bpy.context.scene.frame_current) == ("lean", (1, 25), 9)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert (preview.previewed(), timeline(), takes()["bend"].rule) == (None, False, "assigned")


def test_an_action_made_during_a_preview_is_not_lost(posed, tmp_path):
    ops.preview(clip="bend")
    aim = bpy.data.objects["aim"]
    aim.keyframe_insert("location", frame=3)
    aim.animation_data.action.name = "new work"
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "a.blend")))
    assert "new work" in bpy.data.actions


def test_putting_back_works_after_undo_and_when_the_addon_is_disabled(posed):
    before = snapshot()
    bpy.ops.ed.undo_push()
    ops.preview("EXEC_DEFAULT", True, clip="lean")
    ops.end_preview("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    assert preview.previewed() == ("rig", "lean")
    kitbake.unregister()
    assert changes(before) == {}
    assert ranges()["lean"] == (1, 25)


def test_a_click_on_a_problem_selects_its_object_on_its_frame_of_its_clip(rig):
    body = bpy.data.objects["body"]
    body.hide_set(True)
    select(rig)
    bpy.ops.object.mode_set(mode="POSE")
    off = Problem("test", "rig.lean", "It is off.", "Fix it.", object="body", frame=17.5)
    state.note_exported(Report("", problems=(Problem("test", "x", "Gone.", "Fix it.", object="gone"), off)))
    ops.show_problem(index=1)
    assert (bpy.context.view_layer.objects.active, list(bpy.context.view_layer.objects.selected)) == (body, [body])
    assert (bpy.context.scene.frame_float, rig.animation_data.action.name) == (17.5, "lean")
    assert state.active_clip().name == "lean"
    assert ops.show_problem(index=0) == {"FINISHED"}


def test_an_action_that_blender_keeps_for_another_type_is_refused(rig):
    mesh = bpy.data.objects["body"].data
    mesh["key"] = 0.0
    action = add_action("odd", mesh, {'["key"]': {1: 0.0, 9: 1.0}}, assign=True)
    curves_of(action)[0].data_path = 'pose.bones["upper"].location'
    before = snapshot()
    with pytest.raises(RuntimeError, match="another type of data"):
        ops.preview(clip="odd")
    assert changes(before) == {}
