"""Exporting again goes on from the model's fit, and evaluates only the clips that have changed."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.cache.match_rows import matching_rows
from kitbake.exporter.fit.shape_recorder import ShapeRecorder
from kitbake.exporter.pipeline import verify
from support.exports import contents, export_scene
from support.git import merge_branches
from support.hazards import add_tumble, add_twister, preserve_volume
from support.rigs import exported, message
from support.scenes import add_bend, add_rig, add_tube, assign_action, curves_of, save
from support.teams import Team, baked, codes, open_file
from support.three import read_index
from support.truth import worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")


@pytest.fixture
def played(monkeypatch):
    """The clips whose meshes the fit has Blender evaluate."""
    clips, real = set(), ShapeRecorder.play
    monkeypatch.setattr(ShapeRecorder, "play", lambda self, clip, *rest: clips.add(clip) or real(self, clip, *rest))
    return clips


def assert_all_hold(out):
    for clip in read_index(out / "rig")["clips"]:
        assert worst_mm(out / "rig", clip, ["body"], actions={"rig": clip}) <= 1, clip


def redo(name, rig, degrees, **options):
    bpy.data.actions.remove(bpy.data.actions[name])
    add_bend(name, rig, degrees, **options)


def model(out):
    return (out / "rig/rig.glb").read_bytes()


def names(out):
    return read_index(out / "rig")["correctives"]["body"]


def test_an_unchanged_actor_is_not_played(tmp_path, played):
    add_twister()
    exported(tmp_path)
    before = contents(tmp_path)
    played.clear()
    report = exported(tmp_path)
    assert (played, baked(report), contents(tmp_path)) == (set(), set(), before)
    assert report.assets[0].correctives == len(names(tmp_path))


@pytest.mark.parametrize("compact", [False, True])
def test_a_small_edit_leaves_the_model_as_it_is(tmp_path, played, compact):
    rig, _ = add_twister()
    add_bend("turn", rig, 50, axis=(0, 1, 0))
    exported(tmp_path, compact=compact)
    before = model(tmp_path)
    redo("turn", rig, 70, axis=(0, 1, 0))
    played.clear()
    assert baked(exported(tmp_path, compact=compact)) == played == {"turn"}
    assert model(tmp_path) == before
    assert_all_hold(tmp_path)


def test_new_motion_adds_correctives_and_the_other_clips_are_padded(tmp_path, played):
    rig, _ = add_twister()
    exported(tmp_path, merged=True)
    before = names(tmp_path)
    add_bend("bend", rig, 80)
    played.clear()
    assert baked(exported(tmp_path, merged=True)) == played == {"bend"}
    assert names(tmp_path)[: len(before)] == before != names(tmp_path)
    assert_all_hold(tmp_path)
    assert verify(tmp_path).problems == () and not baked(exported(tmp_path, merged=True))


def test_an_edit_brings_the_first_correctives(tmp_path, played):
    rig = add_rig()
    preserve_volume(rig, add_tube(rig=rig))
    add_bend("nod", rig, 3), add_bend("bend", rig, 4)
    exported(tmp_path)
    redo("bend", rig, 80)
    played.clear()
    assert baked(exported(tmp_path)) == played == {"bend"}
    assert_all_hold(tmp_path)


def test_force_gives_the_bytes_of_a_fresh_export(tmp_path):
    rig, _ = add_twister()
    exported(tmp_path / "a")
    add_bend("bend", rig, 80)
    exported(tmp_path / "a"), exported(tmp_path / "a", force=True), exported(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_spent_memory_forces_a_new_fit(tmp_path):
    rig, _ = add_twister()
    add_bend("bend", rig, 80)
    enough = 1.01 * exported(tmp_path / "trial").assets[0].corrective_bytes / 1e6
    exported(tmp_path, correctives=enough)
    redo("bend", rig, 80, axis=(0, 0, 1))
    assert baked(exported(tmp_path, correctives=enough)) == {"bend", "twist"}
    assert_all_hold(tmp_path)


def test_skinning_that_now_collapses_forces_a_new_fit(tmp_path):
    rig, _ = add_twister()
    exported(tmp_path)
    add_bend("wring", rig, 180, axis=(0, 1, 0))
    exported(tmp_path)
    assert_all_hold(tmp_path)


def test_a_damaged_model_is_fitted_anew(tmp_path):
    add_bend("bend", add_twister()[0], 80)
    exported(tmp_path)
    before = contents(tmp_path)
    (tmp_path / "rig/rig.glb").write_bytes(b"glTF")
    exported(tmp_path)
    assert contents(tmp_path) == before


def test_only_leaves_the_model_and_warns_of_what_is_left(tmp_path):
    rig, _ = add_twister()
    exported(tmp_path)
    before = contents(tmp_path)
    add_bend("turn", rig, 100, axis=(0, 1, 0)), add_bend("bend", rig, 80)
    exported(tmp_path, only=("rig.turn",))
    report = exported(tmp_path, only=("rig.bend",), warnings=["past-tolerance"])
    assert "--only" in message(report, "past-tolerance")
    assert all(contents(tmp_path)[name] == data for name, data in before.items() if name.endswith(".glb"))
    left = worst_mm(tmp_path / "rig", "bend", ["body"], actions={rig: "bend"})
    assert report.assets[0].clips[0].error_mm == pytest.approx(left, rel=0.05)
    assert baked(exported(tmp_path)) == {"bend"}
    assert_all_hold(tmp_path)


@pytest.mark.parametrize("edit", ["vertex", "weight"])
def test_only_bakes_all_clips_for_a_mesh_that_has_changed(tmp_path, edit):
    rig, body = add_twister()
    add_bend("bend", rig, 80)
    exported(tmp_path)
    if edit == "vertex":
        body.data.vertices[100].co.x += 0.1
    else:
        body.vertex_groups["upper"].add([100], 0.1, "REPLACE")
    assert baked(exported(tmp_path, only=("rig.bend",))) == {"bend", "twist"}
    assert_all_hold(tmp_path)


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.start(lambda hero: (preserve_volume(hero.rig, hero.body), add_tumble("tumble", hero.rig, 0)))
    return team


def nod(name, rig):
    return add_bend(name, rig, 45)


def curl(name, rig):
    return add_bend(name, rig, 80, bone="top")


@pytest.mark.parametrize("turned", [False, True])
def test_an_added_clip_plays_the_actors_correctives(team, turned):
    before = model(team.out)
    rig = team.animate("nod", nod)
    rig.location.x, rig.rotation_euler.z = 3, 1.0 * turned
    assert codes(export_scene(team.out, add=True)) == [] and model(team.out) == before
    assert verify(team.out).problems == ()
    if not turned:
        team.assert_plays()


def test_add_warns_of_what_is_left_and_its_remedy_works(team):
    before = model(team.out)
    report = team.add("curl", curl)
    assert "--add" in message(report, "past-tolerance") and model(team.out) == before
    rig = open_file(team.hero)
    with bpy.data.libraries.load(str(team.path / "curl.blend"), link=True) as (_, wanted):
        wanted.actions = ["curl"]
    assign_action(rig, wanted.actions[0])
    save(team.hero)
    assert codes(export_scene(team.out)) == []
    assert worst_mm(team.folder, "curl", ["body"]) <= 1


def test_a_file_without_the_mesh_says_that_it_has_no_correctives(team):
    report = team.add("nod", nod, meshes=False)
    assert "without correctives" in message(report, "part-not-linked")
    rig = open_file(team.hero)
    assert 1 < worst_mm(team.folder, "nod", ["body"], actions={rig: nod("nod", rig)}) < 30


def test_an_added_clip_outlives_further_correctives_and_is_outdated_by_a_new_fit(team):
    team.add("nod", nod)
    curl("curl", open_file(team.hero))
    save(team.hero)
    assert codes(export_scene(team.out)) == []
    team.assert_plays()
    open_file(team.hero)
    assert "fitted anew" in message(export_scene(team.out, force=True), "outdated-clip")
    open_file(team.path / "nod.blend")
    assert codes(export_scene(team.out, add=True)) == []
    team.assert_plays()


def test_a_clip_that_git_merges_beside_further_correctives_is_named(team):
    def add_correctives():
        rig = open_file(team.hero)
        for curve in curves_of(bpy.data.actions["bend"]):
            curve.keyframe_points[-1].co.y *= -np.sign(curve.array_index - 0.5)
        add_tumble("sway2", rig, 5)
        save(team.hero)
        export_scene(team.out)

    before = names(team.out)
    merge_branches(team.path, add_correctives, lambda: team.add("nod", nod))
    open_file(team.hero)
    assert "outdated-clip" in codes(export_scene(team.out)) and names(team.out) != before


def test_copies_of_a_vertex_are_matched_by_their_normals():
    x, y, z = np.eye(3)
    written = np.array([x, x, y, z, z]), np.array([x, y, x, z, z])
    now = np.array([x, x, y, y, z]), np.array([y, x, x, x, z])
    assert matching_rows(written, now, 1e-5).tolist() == [1, 0, 2, 2, 3]
    assert matching_rows(written, (now[0] + 1e-3, now[1]), 1e-5) is None
    assert matching_rows(written, (now[0][:4], now[1][:4]), 1e-5) is None
