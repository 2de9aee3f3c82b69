"""The output folder or the actor's .blend has moved, so the index's paths lead nowhere."""

import bpy
import pytest

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from support.exports import contents, export_scene
from support.scenes import add_bend, add_rig, add_tube, reset, save
from support.teams import Team, assert_same, baked, codes, export_again, open_file

pytestmark = [pytest.mark.once, pytest.mark.windows]


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.start()
    team.add("wave")
    return team


def move_output(team):
    (team.path / "game").mkdir()
    team.out = team.out.rename(team.path / "game" / "out")
    team.folder = team.out / "rig"


def refusal(team):
    before = contents(team.out)
    (problem,) = export(team.out, Settings()).problems
    assert (problem.code, problem.severity) == ("other-source", "error")
    assert_same(contents(team.out), before)
    return problem


@pytest.mark.parametrize(("mesh", "clips"), [("body", ["bend"]), ("orc", ["bend", "sway"])])
def test_another_file_has_to_ask_before_it_removes_clips(team, mesh, clips):
    move_output(team)
    rig = reset() and add_rig()
    add_tube(mesh, rig)
    for clip in clips:
        add_bend(clip, rig)
    save(team.path / "orc.blend")
    assert "sway" in refusal(team).cause
    export_scene(team.out, replace=True)
    assert team.clips() == dict.fromkeys(clips, "orc.blend")


@pytest.mark.parametrize("add", [False, True])
def test_the_actors_file_goes_on_in_a_moved_folder_and_finds_the_others(team, add):
    move_output(team)
    add_bend("wave", open_file(team.hero))
    wave = (team.folder / "rig.wave.glb").read_bytes()
    assert codes(export_again(team.out, add=add)) == ["clip-from-other-file"]
    assert team.clips() == {"bend": "hero.blend", "sway": "hero.blend", "wave": "wave.blend"}
    assert (team.folder / "rig.wave.glb").read_bytes() == wave
    team.assert_verifies()


def test_in_a_moved_folder_an_added_clip_gives_way_only_to_its_own_file(team):
    move_output(team)
    add_bend("wave", team.animate("nod"))
    assert codes(export_scene(team.out, add=True)) == ["clip-from-other-file"]
    open_file(team.path / "wave.blend")
    assert codes(export_scene(team.out, add=True)) == []
    assert team.clips()["wave"] == "wave.blend"


def test_an_actor_follows_its_file_to_a_new_name_and_keeps_clips_whose_file_is_gone(team):
    (team.path / "wave.blend").unlink()
    rig = open_file(team.hero.rename(team.path / "hero2.blend"))
    clash = add_bend("wave", rig)
    assert "wave" in refusal(team).cause
    bpy.data.actions.remove(clash)
    report = export_again(team.out)
    assert (codes(report), baked(report)) == ([], set())
    assert team.clips() == {"bend": "hero2.blend", "sway": "hero2.blend", "wave": "wave.blend"}


def test_a_renamed_file_drops_a_clip_once_its_glb_is_deleted(team):
    open_file(team.hero.rename(team.path / "hero2.blend"))
    bpy.data.actions.remove(bpy.data.actions["sway"])
    assert "delete rig.sway.glb and export again" in refusal(team).remedy
    (team.folder / "rig.sway.glb").unlink()
    assert codes(export_again(team.out)) == []
    assert team.clips() == {"bend": "hero2.blend", "wave": "wave.blend"}
