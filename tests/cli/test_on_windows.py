"""The command from start to end, with nothing but Python and Blender, so that it also runs under Wine."""

import json
import os
import sys

import pytest

from kitbake.cli.progress import ProgressBar
from kitbake.exporter.jobs.blender_log import BlenderLog, capture_output
from kitbake.runtime import Actor
from support.commands import CRASH, RIG_FILES, codes, contents, kitbake, save_rig
from support.distance import distance_mm
from support.truth import sample

pytestmark = [pytest.mark.once, pytest.mark.windows]


def export(*words, status=0):
    result = kitbake("export", *words, "--json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)["files"]


def assert_bends_as_the_open_file(folder):
    actor = Actor.load(folder)
    actor.play_action("bend")
    actor.set_action_frame(8)
    assert distance_mm(actor.vertices(), sample(["body"], [8], {"rig": "bend"})[0]) <= 1


def test_an_export_and_the_next_ones(tmp_path):
    blend, out = save_rig(tmp_path / "my art" / "héros.blend"), tmp_path / "my game"

    def is_baked():
        return export(blend, "-o", out)[0]["assets"][0]["clips"][0]["baked"]

    assert is_baked()
    assert json.loads((out / "rig/rig.kit.json").read_bytes())["source"] == "../../my art/héros.blend"
    before = contents(out)
    assert (set(before), is_baked()) == (RIG_FILES, False)
    save_rig(blend, degrees=20)
    if os.name == "nt":
        with (out / "rig/rig.bend.glb").open("rb"):
            (problem,) = export(blend, "-o", out, status=1)[0]["problems"]
        assert (problem["code"], problem["subject"]) == ("cannot-write", str(out / "rig/rig.bend.glb"))
        assert contents(out) == before
    assert is_baked()
    assert_bends_as_the_open_file(out / "rig")


def test_a_scene_for_godot_that_git_gave_other_line_ends_is_not_taken_for_edited(tmp_path):
    blend, out = save_rig(tmp_path / "héros.blend"), tmp_path / "my game"
    export(blend, "-o", out, "--engine", "godot")
    before = contents(out)
    for path in (out / "rig" / name for name in ("rig.tscn", "rig.gd", "rig.bend.tres")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert codes(export(blend, "-o", out, "--engine", "godot")[0]) == []
    assert contents(out) == before


def test_a_batch_with_a_file_that_crashes(tmp_path):
    save_rig(tmp_path / "lib/a.blend")
    save_rig(tmp_path / "lib/crash.blend", script=CRASH)
    save_rig(tmp_path / "lib/deep/b.blend", degrees=20)
    files = export(tmp_path / "lib", "-o", tmp_path / "out", "-j", 2, "--run-scripts", status=1)
    assert [codes(report) for report in files] == [[], ["blender-crashed"], []]
    assert set(contents(tmp_path / "out")) == {f"{stem}/{name}" for stem in ("a", "deep/b") for name in RIG_FILES}
    assert_bends_as_the_open_file(tmp_path / "out/deep/b/rig")


def test_the_bar_keeps_the_consoles_width_while_blenders_output_is_captured(capfd, monkeypatch):
    real_size = os.get_terminal_size
    standard = sys.stderr.fileno()
    monkeypatch.setattr(os, "get_terminal_size", lambda n: os.terminal_size((40, 9)) if n == standard else real_size(n))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.delenv("TERM", raising=False)
    bar = ProgressBar()
    with capture_output(BlenderLog()) as bar.stream:
        bar._due = 0
        bar(0.5, "baking a clip with a long name")
    assert capfd.readouterr().err == "[##########          ]  50% baking a cl"
