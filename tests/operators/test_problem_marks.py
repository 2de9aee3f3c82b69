"""A click on a miss marks the vertices that three.js plays farther from Blender's than the tolerance."""

import shutil
from dataclasses import replace

import bpy
import numpy as np
import pytest

from kitbake.exporter.report import Report
from kitbake.operators import state
from kitbake.scene.edit import preview
from kitbake.ui.problems_panel import marks_text, two_lines
from support.commands import contents
from support.deforming import add_cloth, add_grid, add_material, add_modifier
from support.scenes import add_action, add_tube, save, turn
from support.snapshot import changes, snapshot
from support.three import play, read_index
from support.truth import TO_GLTF, evaluated

ops = bpy.ops.kitbake


def preserve_volume(ob):
    ob.modifiers["Armature"].use_deform_preserve_volume = True
    return ob


@pytest.fixture
def body(rig, tmp_path):
    options = bpy.context.scene.kitbake
    options.directory, options.correctives = str(tmp_path / "out"), 0
    return preserve_volume(bpy.data.objects["body"])


def export_and_click():
    ops.export()
    (index,) = [n for n, problem in enumerate(state.now.results.problems) if problem.code == "past-tolerance"]
    ops.show_problem(index=index)
    return state.now.shown.problem


def nearest(points, others):
    return np.linalg.norm(points[:, None] - others, axis=2).min(axis=1)


def assert_marked(expected):
    """`expected` is in glTF's axes."""
    marks = state.marks_in_view() @ TO_GLTF.T
    assert len(marks) == len(expected) > 0
    assert nearest(expected, marks).max() < 1e-5 * np.abs(expected).max()


def missed_in_threejs(folder, problem, objects, *, item=None, scale=1.0, travel=(0, 0, 0)):
    """Those of the vertices that Blender shows now which have no played vertex within the tolerance."""
    index, shown = read_index(folder), evaluated(objects)
    clip = problem.subject.removeprefix("rig.")
    (played,) = play(folder, clip, [(problem.frame - index["clips"][clip]["frames"][0]) / 30], item)
    misses = nearest((shown - travel) * scale, played.vertices + index["origin"]) > index["tolerance_mm"] / 1000
    assert not misses.all()
    return shown[misses]


def test_the_marks_of_a_whole_file_are_where_blender_shows_them(rig, body, tmp_path):
    rig.location = (3, -2, 1)
    add_tube("post")
    save(tmp_path / "rig.blend")
    bpy.context.scene.kitbake.assets = "file"
    problem = export_and_click()
    assert_marked(missed_in_threejs(tmp_path / "out/rig", problem, [body]))


@pytest.mark.parametrize("case", ["plain", "subdivided", "scaled", "compact"])
def test_the_marks_are_the_vertices_that_miss(rig, body, tmp_path, case):
    options = bpy.context.scene.kitbake
    rig.location, rig.rotation_euler.z = (3, -2, 1), 0.7
    if case == "subdivided":
        add_modifier(body, "SUBSURF", levels=1, render_levels=1)
        body.modifiers.move(1, 0)
    scale = 0.5 if case == "scaled" else 1.0
    options.scale, options.compact = str(scale), case == "compact"
    problem = export_and_click()
    assert preview.previewed() == ("rig", problem.subject.removeprefix("rig."))
    assert_marked(missed_in_threejs(tmp_path / "out/rig", problem, [body], scale=scale))


@pytest.mark.parametrize("in_place", [False, True])
def test_the_marks_travel_with_the_actor(rig, body, tmp_path, in_place):
    bpy.data.batch_remove(list(bpy.data.actions))
    keys = {'pose.bones["lower"].location': {1: (0, 0, 0), 11: (2, 0, 0)}}
    add_action("walk", rig, keys | {'pose.bones["upper"].rotation_quaternion': {1: turn(0), 11: turn(60)}})
    bpy.context.scene.kitbake.root_motion, bpy.context.scene.kitbake.in_place = True, in_place
    problem = export_and_click()
    assert problem.frame == 11
    assert_marked(missed_in_threejs(tmp_path / "out/rig", problem, [body], travel=(2 * in_place, 0, 0)))


def test_an_item_is_marked_with_the_body_that_misses_for_the_same_cause(rig, body, tmp_path):
    tunic = preserve_volume(add_tube("tunic@rig", rig, radius=0.3))
    problem = export_and_click()
    assert problem.object == "tunic@rig"
    of_tunic = missed_in_threejs(tmp_path / "out/rig", problem, [tunic], item="tunic")
    assert_marked(np.concatenate([of_tunic, missed_in_threejs(tmp_path / "out/rig", problem, [body])]))


def test_cloth_is_marked_where_it_has_fallen_and_keeps_its_bake(rig, body):
    body.modifiers["Armature"].use_deform_preserve_volume = False
    bpy.data.actions.remove(bpy.data.actions["lean"])
    sheet = add_grid(parent=rig)
    cache = add_cloth(sheet).point_cache
    cache.frame_end = 11
    with bpy.context.temp_override(point_cache=cache):
        bpy.ops.ptcache.bake(bake=True)
    bpy.context.scene.kitbake.mode = "bones"
    export_and_click()
    assert cache.is_baked
    assert_marked(evaluated([sheet])[7:])  # All but the pinned row.


def test_the_marks_show_on_their_frame_until_things_are_put_back(body, tmp_path):
    bpy.context.view_layer.objects.active = body
    body.select_set(True)
    bpy.data.objects["rig"].select_set(False)
    before = snapshot()
    problem = export_and_click()
    count = len(state.marks_in_view())
    assert marks_text(state.now.shown) == f"{count} vertices miss on frame 11."
    bpy.context.scene.frame_set(3)
    assert state.marks_in_view() is None
    ops.show_problem(index=0)
    assert (bpy.context.scene.frame_current, len(state.marks_in_view())) == (problem.frame, count)
    ops.end_preview()
    assert (state.now.shown, changes(before)) == (None, {})


def test_undo_takes_the_marks_away(body):
    ops.export()
    bpy.context.scene.frame_set(11)
    bpy.ops.ed.undo_push()
    ops.show_problem("EXEC_DEFAULT", True, index=0)
    assert len(state.marks_in_view())
    bpy.ops.ed.undo()
    assert state.marks_in_view() is None


def test_the_marks_reach_neither_the_file_nor_an_export(body, tmp_path):
    names = {block.name for block in bpy.data.user_map()}
    export_and_click()
    earlier = contents(tmp_path / "out")
    bpy.ops.export_scene.kitbake(directory=str(tmp_path / "out"), correctives=0, force=True)
    assert contents(tmp_path / "out") == earlier
    ops.show_problem(index=0)
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "a.blend")))
    assert {block.name for block in bpy.data.user_map()} <= names
    assert (preview.previewed(), state.marks_in_view()) == (None, None)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda folder: shutil.rmtree(folder), "folder is gone"),
        (lambda folder: (folder / "rig.kit.json").write_text("{"), "no valid index"),
        (lambda folder: shutil.copy(folder / "rig.lean.glb", folder / "rig.bend.glb"), "files have changed"),
        (lambda _: add_modifier(bpy.data.objects["body"], "SUBSURF"), "other vertices"),
        (lambda _: bpy.data.objects["body"].vertex_groups["upper"].add([0], 1, "REPLACE"), "actor has changed"),
        (lambda _: ops.set_clip(clip="bend", enabled=False), "switched off"),
    ],
)
def test_without_marks_the_click_still_previews_and_says_why(body, tmp_path, change, words):
    ops.export()
    change(tmp_path / "out/rig")
    ops.show_problem(index=0)
    assert (preview.previewed(), bpy.context.scene.frame_current, state.marks_in_view()) == (("rig", "bend"), 11, None)
    assert words in marks_text(state.now.shown)


def test_an_edit_that_leaves_the_miss_as_it_is_keeps_the_marks(body, tmp_path):
    ops.export()
    add_material("skin", body)
    ops.show_problem(index=0)
    assert_marked(missed_in_threejs(tmp_path / "out/rig", state.now.shown.problem, [body]))


def test_a_renamed_clip_has_no_marks(body):
    ops.export()
    ops.set_clip(clip="bend", name="bow")
    ops.show_problem(index=0)
    assert "renamed or gone" in marks_text(state.now.shown)


def test_a_miss_of_something_that_is_no_mesh_marks_nothing(body):
    problem = export_and_click()
    state.note_exported(Report("", problems=(replace(problem, object="rig"),)))
    ops.show_problem(index=0)
    assert state.marks_in_view().shape == (0, 3)


def test_a_mesh_that_is_built_anew_has_no_marks(body):
    add_modifier(body, "REMESH", voxel_size=0.1)
    bpy.context.scene.kitbake.mode = "bones"
    export_and_click()
    assert "other vertices" in marks_text(state.now.shown)


def test_the_two_lines_of_a_miss_give_its_distance_place_and_cause(body):
    problem = export_and_click()
    error_mm = state.now.results.clips["rig", "bend"].error_mm
    assert two_lines(problem) == (f"{error_mm:.3g} mm: body in bend", "Preserve Volume.")
