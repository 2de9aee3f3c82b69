"""Each remedy is followed: the button is pressed, and the next export has no warning."""

from dataclasses import replace

import bpy
import pytest

from kitbake.core.problem import Problem
from kitbake.exporter.report import Report
from kitbake.operators import state
from kitbake.operators.remedies import remedy_for
from support.panel import asset, items, takes
from support.scenes import add_tube
from support.three import read_index

ops = bpy.ops.kitbake


@pytest.fixture
def options(rig, tmp_path):
    options = bpy.context.scene.kitbake
    options.directory, options.correctives = str(tmp_path), 0
    return options


def preserve_volume(name):
    bpy.data.objects[name].modifiers["Armature"].use_deform_preserve_volume = True


def miss_with(setting):
    """Export, and give the one warning this remedy."""
    ops.export()
    (problem,) = state.now.results.problems
    state.note_exported(Report("", problems=(replace(problem, setting=setting),)))


def follow():
    """Press the first problem's button, and export again. Returns the button's label."""
    state.refresh()
    (problem,), scene = state.now.results.problems, bpy.context.scene
    remedy = remedy_for(problem)
    assert not remedy.is_applied(scene)
    ops.apply_remedy(index=0)
    assert remedy_for(problem).is_applied(scene)
    ops.export()
    assert state.now.results.problems == ()
    return remedy.label


def test_a_unit_scale_is_applied(rig, options, tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.5
    rig.location.x = 4
    ops.export()
    assert follow() == "Set Scale to Scene"
    assert read_index(tmp_path / "rig")["origin"] == [2, 0, 0]


def test_the_tolerance_is_raised(options):
    preserve_volume("body")
    miss_with(("tolerance", "90.1"))
    assert follow() == "Set Tolerance to 90.1 mm"


def test_frames_are_chosen_for_the_asset_over_its_own_mode(options):
    preserve_volume("body")
    ops.set_asset(asset="rig", mode="bones")
    miss_with(("mode", "frames"))
    assert follow() == "Set rig to Frames"
    assert (options.mode, asset().mode, takes()["bend"].mode) == ("auto", "frames", None)


def test_frames_are_chosen_for_a_clip_with_a_mode_of_its_own(options):
    preserve_volume("body")
    ops.set_clip(clip="bend", mode="bones")
    miss_with(("mode", "frames"))
    assert follow() == "Set rig and bend to Frames"


def test_frames_are_chosen_for_an_item_alone(rig, options):
    preserve_volume(add_tube("tunic@rig", rig, radius=0.3).name)
    miss_with(("mode", "frames"))
    assert follow() == "Set tunic to Frames"
    assert (asset().mode, items()["tunic"].mode, state.now.results.modes["rig"][0]) == (None, "frames", "bones")


@pytest.mark.parametrize(
    ("setting", "label", "read", "before", "after"),
    [
        (("weights", "8"), "Set Weights to 8", lambda: bpy.context.scene.kitbake.weights, "4", "8"),
        (("correctives", "64"), "Set Correctives to 64 MB", lambda: bpy.context.scene.kitbake.correctives, 0, 64),
        (("mode", "frames"), "Set rig to Frames", lambda: asset().mode, None, "frames"),
    ],
)
def test_a_remedy_is_one_step_of_undo(options, setting, label, read, before, after):
    problem = Problem("past-tolerance", "rig.bend", "It is off.", "Set it.", object="body", setting=setting)
    state.note_exported(Report("", problems=(problem,)))
    bpy.ops.ed.undo_push()
    ops.apply_remedy("EXEC_DEFAULT", True, index=0)
    assert (remedy_for(problem).label, read()) == (label, after)
    bpy.ops.ed.undo()
    assert read() == before


@pytest.mark.parametrize(("subject", "setting"), [("rig.bend", None), ("rig.gone", ("mode", "frames"))])
def test_a_problem_that_no_setting_mends_is_refused(options, subject, setting):
    state.note_exported(Report("", problems=(Problem("test", subject, "It is off.", "Fix it.", setting=setting),)))
    with pytest.raises(RuntimeError, match="No setting"):
        ops.apply_remedy(index=0)


def test_correctives_are_allowed_and_the_panel_says_what_they_cost(options, tmp_path):
    preserve_volume("body")
    ops.export()
    assert follow() == "Set Correctives to 32 MB"
    count = len(read_index(tmp_path / "rig")["correctives"]["body"])
    assert f"{count} corrective" in state.now.results.summary
