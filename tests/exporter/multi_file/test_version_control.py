"""An actor's folder that two people export to and merge with git, and one whose index is lost."""

import shutil
from pathlib import Path

import bpy
import pytest

from kitbake.cli import main
from kitbake.core.problem import KitbakeError
from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from kitbake.formats.gltf.read import read_model
from kitbake.runtime import Actor
from support.exports import contents, export_scene
from support.git import git, merge_branches
from support.scenes import add_action, curves_of, save
from support.teams import Team, add_stretch, assert_same, baked, codes, edit_bones, export_again, open_file
from support.three import read_index

pytestmark = pytest.mark.once
INDEX = "rig.kit.json"
BODY = [("body", None)]
RELEASE = Path(__file__).parents[2] / "release" / "635e9f0"


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def add_again(team, name):
    open_file(team.path / f"{name}.blend")
    return export_again(team.out, add=True)


def export_hero(team, **settings):
    open_file(team.hero)
    return export_again(team.out, **settings)


def refusal(team, blend, **settings):
    before = contents(team.out)
    open_file(team.path / blend)
    (problem,) = export(team.out, Settings(**settings)).problems
    assert (problem.code, problem.severity) == ("index-lost", "error")
    assert_same(contents(team.out), before)
    return problem


def test_two_added_clips_merge_and_stay_trusted_until_one_is_edited(team):
    team.start(lambda hero: hero.tunic.modifiers.new("wave", "WAVE"))
    assert merge_branches(team.path, lambda: team.add("hit1"), lambda: team.add("hit2")) == []
    merged = contents(team.out)
    assert set(team.clips()) == set(read_index(team.folder)["items"]["tunic"]["clips"]) >= {"hit1", "hit2"}
    for report in (export_hero(team), add_again(team, "hit1"), add_again(team, "hit2")):
        assert (codes(report), baked(report)) == ([], set())
    assert_same(contents(team.out), merged)
    team.assert_plays()

    index = team.folder / INDEX
    index.write_text(index.read_text().replace('"action": "hit1"', '"action": "mine"'))
    assert not baked(export_hero(team)) | baked(add_again(team, "hit2"))
    assert baked(add_again(team, "hit1")) == {"hit1"}
    assert_same(contents(team.out), merged)


def test_a_clip_with_a_new_trait_merges_with_a_change_to_the_actors_mesh(team):
    def swell(name, rig):
        return add_action(name, rig, {'pose.bones["top"].scale': {1: (1, 1, 1), 11: (1, 1.5, 1)}})

    def widen(rig):
        bpy.data.meshes["body"].vertices[0].co.x += 0.01
        curves_of(bpy.data.actions["sway"])[3].keyframe_points[1].co.y = 0.4

    team.start()
    assert merge_branches(team.path, lambda: team.add("swell", swell), lambda: team.edit_hero(widen)) == []
    assert read_index(team.folder)["build"]["clips"]["swell"]["traits"]
    report = export_hero(team)
    assert (codes(report), baked(report)) == ([], set())
    team.assert_plays(BODY)


@pytest.mark.parametrize("change", ["a clip with further nodes", "the rest pose"])
def test_a_clip_that_was_added_while_the_actor_changed_is_named_until_it_is_added_again(team, change):
    def move_top(rig):
        edit_bones(rig, lambda bones: setattr(bones["top"], "head", (0.1, 0, 1.3)))

    team.start()
    theirs = (lambda: team.edit_hero(move_top)) if "rest" in change else (lambda: team.add("stretch", add_stretch))
    assert merge_branches(team.path, lambda: team.add("wave"), theirs) == []
    for report in (export_hero(team), export_hero(team), team.add("nod")):
        assert [(problem.code, problem.subject) for problem in report.problems] == [("outdated-clip", "rig.wave")]
    assert baked(add_again(team, "wave")) == {"wave"}
    assert codes(export_hero(team)) == []
    team.assert_plays(BODY)


@pytest.mark.parametrize(("style", "end", "blend"), [("merge", "\n", "hero"), ("zdiff3", "\r\n", "nod")])
def test_an_export_recovers_both_sides_of_a_conflict(team, capfd, style, end, blend):
    team.start(merged=True)
    team.add("gone")

    def theirs():
        (team.folder / "rig.gone.glb").unlink()
        export_hero(team, merged=True)
        team.add("don")

    assert merge_branches(team.path, lambda: team.add("nod"), theirs, style) == [INDEX, "rig.merged.glb"]
    index = team.folder / INDEX
    index.write_text(index.read_text(), newline=end)
    open_file(team.path / f"{blend}.blend")
    assert "conflict markers" in verify(team.out).problems[0].cause
    with pytest.raises(KitbakeError, match="conflict markers"):
        Actor.load(team.folder)
    assert main(["inspect", str(team.folder)]) == 1
    assert "conflict markers" in capfd.readouterr().err

    report = export_again(team.out, merged=True, add=blend != "hero")
    assert (codes(report), baked(report) - {blend}) == (["index-recovered"], set())
    assert set(team.clips()) == {"bend", "sway", "nod", "don"}
    assert {clip.name for clip in read_model(team.folder / "rig.merged.glb").clips} >= set(team.clips())
    assert codes(export_hero(team, merged=True)) == []
    team.assert_plays(BODY)


def test_of_one_clip_that_both_changed_the_file_that_was_chosen_stays(team):
    def wave_until(frame):
        keys = {'pose.bones["top"].location': {1: (0, 0, 0), frame: (1, 0, 0)}}
        team.add("wave", lambda name, rig: add_action(name, rig, keys))

    team.start()
    team.add("wave")
    assert INDEX in merge_branches(team.path, lambda: wave_until(5), lambda: wave_until(9))
    git(team.path, "checkout", "--theirs", "wave.blend", "out/rig/rig.wave.glb")
    assert codes(export_hero(team)) == ["index-recovered"]
    assert read_index(team.folder)["clips"]["wave"]["frames"] == [1, 9]
    team.assert_plays(BODY)


def test_a_conflict_in_an_index_of_the_first_release_is_recovered(team):
    shutil.copytree(RELEASE, team.path, dirs_exist_ok=True)
    index = team.folder / INDEX
    text = index.read_text()

    def rename(name):
        for path in team.folder.glob("*.wave.glb"):
            path.rename(path.with_name(path.name.replace("wave", name)))
        index.write_text(text.replace('"wave"', f'"{name}"').replace(".wave.", f".{name}."))

    merge_branches(team.path, lambda: rename("hail"), lambda: rename("greet"), "diff3")
    open_file(team.hero)
    assert set(codes(export_scene(team.out))) == {"index-recovered"}
    assert {"hail", "greet"} <= set(read_index(team.folder)["items"]["cape"]["clips"]) == set(team.clips())
    assert "wave" not in team.clips()


@pytest.mark.parametrize("remedy", ["take a side", "replace"])
def test_sides_that_are_two_actors_are_refused(team, remedy):
    def replace_from(name):
        open_file(team.hero)
        save(team.path / f"{name}.blend")
        export_scene(team.out, replace=True)

    team.start()
    assert merge_branches(team.path, lambda: replace_from("orc"), lambda: replace_from("elf")) == [INDEX]
    assert "git checkout --ours" in refusal(team, "orc.blend").remedy
    if remedy == "take a side":
        git(team.path, "checkout", "--ours", "out/rig")
    assert codes(export_scene(team.out, replace=remedy == "replace")) == []
    assert team.clips() == {"bend": "orc.blend", "sway": "orc.blend"}


@pytest.mark.windows
@pytest.mark.parametrize("length", [0, 700], ids=["empty", "cut short"])
def test_an_unreadable_index_is_replaced_only_where_no_clip_drops_out(team, length):
    index = team.folder / INDEX
    team.start()
    team.animate("wave")
    index.write_bytes(index.read_bytes()[:length])
    refusal(team, "wave.blend", add=True)
    assert "bend" in refusal(team, "hero.blend", only=("rig.sway",)).cause
    assert codes(export_hero(team)) == ["index-rebuilt"]

    add_again(team, "wave")
    whole = contents(team.out)
    index.write_bytes(index.read_bytes()[:length])
    assert refusal(team, "hero.blend", force=True).cause.endswith("these clips: wave.")
    index.write_bytes(whole[f"rig/{INDEX}"].replace(b"\n", b"\r\n"))  # As git restores it on Windows.
    report = export_hero(team)
    assert (codes(report), baked(report)) == ([], set())

    index.write_bytes(index.read_bytes()[:length])
    assert codes(export_scene(team.out, replace=True)) == []
    add_again(team, "wave")
    assert_same(contents(team.out), whole)


def test_the_clips_that_a_deleted_index_listed_are_named(team):
    team.start()
    team.add("wave")
    whole = contents(team.out)
    (team.folder / INDEX).unlink()
    (problem,) = export_hero(team).problems
    assert (problem.code, problem.cause.endswith("clips: wave.")) == ("index-rebuilt", True)
    add_again(team, "wave")
    assert_same(contents(team.out), whole)
