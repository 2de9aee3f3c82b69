import json

import numpy as np
import pytest

from kitbake.cli import main
from support.gltf_files import edit, exported_puppet, rich_model, write_model
from support.htr_files import write_htr
from support.puppet import add_items_with_tracks
from support.three import play_file

pytestmark = pytest.mark.once


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the status, the lines of stdout with single spaces, and stderr."""
    exported_puppet(tmp_path / "puppet")
    monkeypatch.chdir(tmp_path)

    def command(*words):
        status, (out, err) = main(["inspect", *words]), capsys.readouterr()
        return status, json.loads(out) if "--json" in words else [" ".join(x.split()) for x in out.splitlines()], err

    return command


@pytest.mark.parametrize("path", ["puppet", "puppet/puppet.kit.json"])
def test_an_actor(run, path):
    status, lines, err = run(path)
    assert (status, err) == (0, "")
    assert lines[0].startswith("puppet/puppet.kit.json: the actor 'puppet', 23 files")
    mesh = "body 3 vertices 1 triangle skinned, 2 morph targets (smile, tall)"
    assert {"Joints (3): leg, hips, arm_R_1", mesh} < set(lines)
    for start in ("run bones 1..6 at 10 fps 0.50 s loop", "melt frames", "sword rigid, on hand", "Slots (1): hand"):
        assert any(line.startswith(start) for line in lines)


def test_items_with_files_of_their_own(run, tmp_path):
    add_items_with_tracks(tmp_path / "puppet")
    status, lines, _ = run("puppet")
    notes = {line.split()[0]: line.partition("B ")[2] for line in lines}
    assert (status, notes["bow"]) == (0, "tracks for walk, strike; slots: nock")
    assert notes["robe"] == "tracks for walk, melt; hides body, gone; from robe.blend"
    (tmp_path / "puppet/bow.walk.glb").unlink()
    assert run("puppet")[0] == 1


def test_a_gltf_file(run, tmp_path):
    path = write_model(tmp_path / "a.glb", rich_model())
    status, summary, _ = run("a.glb", "--json")
    points = play_file(path)[0].vertices
    np.testing.assert_allclose(summary["bounds"], [points.min(axis=0), points.max(axis=0)], atol=1e-5)
    assert (status, summary["bytes"], summary["materials"]) == (0, path.stat().st_size, ["painted", "plain"])
    body = summary["meshes"][0]
    assert (body["vertices"], body["triangles"], body["shape_keys"]) == (10, 6, ["smile", "blink"])
    assert [(clip["name"], clip["tracks"]) for clip in summary["animations"]] == [("move", 23)]


def test_a_folder_shows_all_that_it_holds(run, tmp_path):
    write_htr(tmp_path / "kick.HTR")
    (tmp_path / "bad.glb").write_bytes(b"")
    status, lines, err = run(".")
    assert status == 1 and "bad.glb: This is no valid glTF 2.0: it is empty" in err
    assert lines[1:3] == ["Frames (3): 1..3 at 10 fps, 0.20 s", "Segments (4): hips, thigh, shin, foot"]
    assert [entry["kind"] for entry in run(".", "--json")[1]["contents"]] == ["htr", "actor"]


def test_missing_and_stale_files_of_an_actor(run, tmp_path):
    (tmp_path / "puppet/walk.glb").unlink()
    edit(tmp_path / "puppet/run.glb", lambda document: document["asset"]["extras"]["kitbake"].update(tree="two"))
    status, lines, err = run("puppet")
    assert status == 1 and any("walk.glb UNREADABLE" in line for line in lines)
    assert [line.split()[-1] for line in err.splitlines()] == ["[no-file]", "[other-tree]"]


def test_names_stay_text(run, tmp_path):
    edit(tmp_path / "puppet/puppet.glb", lambda document: document["materials"][0].update(name="a\n\x1b[2J\ud800"))
    assert r"Materials (1): a\n\x1b[2J\ud800" in run("puppet/puppet.glb")[1]


@pytest.mark.parametrize(
    ("path", "words"), [("absent", "cannot be read"), ("empty", "holds no exported"), ("a.blend", "kitbake list")]
)
def test_what_cannot_be_shown(run, tmp_path, path, words):
    (tmp_path / "empty").mkdir()
    status, lines, err = run(path)
    assert (status, lines) == (1, []) and words in err
    assert run(path, "--json")[1]["kind"] == "unreadable"
