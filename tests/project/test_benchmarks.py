"""The benchmarks start, and their scenes are what the manual says. Nothing here is timed."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import bpy
import pytest

from support.scenes import curves_of

pytestmark = pytest.mark.once

ROOT = Path(__file__).resolve().parents[2]
BENCHMARKS = ROOT / "benchmarks"
MANUAL = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
SCRIPTS = sorted(path.name for path in BENCHMARKS.glob("*.py") if path.name != "harness.py")


@pytest.fixture
def workloads(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("workloads")


@pytest.fixture
def harness(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARKS)
    module = importlib.import_module("harness")
    monkeypatch.setattr(module, "KEPT_SCENES", tmp_path / "kept")
    return module


def run(script, *words):
    return subprocess.run([sys.executable, BENCHMARKS / script, *words], capture_output=True, text=True, timeout=120)


def documented_scenes():
    """The bones, vertices, clips and frames of each scene in the manual's table."""
    section = MANUAL.partition("## Scenes")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (\w+) \|((?: [\d,]+ \|){4})", section, re.MULTILINE)
    return {name: [int(cell) for cell in cells.replace(",", "").split("|")[:4]] for name, cells in rows}


def test_the_manual_lists_every_scene(workloads):
    assert set(documented_scenes()) == set(workloads.BUILDERS)


@pytest.mark.parametrize(
    ("name", "mesh", "constraints", "keys_a_curve"),
    [("hero", "hero_body", 10, 11), ("mocap", "dancer_body", 0, 120), ("flag", "flag", 0, 5)],
)
def test_a_scene_has_the_counts_in_the_manual(workloads, name, mesh, constraints, keys_a_curve):
    bones, vertices, clips, frames = documented_scenes()[name]
    workloads.build(name)
    posed = [bone for rig in bpy.data.objects if rig.pose for bone in rig.pose.bones]
    assert len(posed) == bones
    assert sum(len(bone.constraints) for bone in posed) == constraints
    assert len(bpy.data.objects[mesh].data.vertices) == vertices
    assert [tuple(action.frame_range) for action in bpy.data.actions] == [(1, frames)] * clips
    assert {len(curve.keyframe_points) for action in bpy.data.actions for curve in curves_of(action)} == {keys_a_curve}


def test_a_scene_is_built_once_and_kept(harness, tmp_path):
    blend = harness.scene_file("flag")
    assert blend.is_relative_to(tmp_path / "kept")
    with bpy.data.libraries.load(str(blend)) as (held, _):
        assert list(held.actions) == ["flag.swing"]
    blend.write_bytes(b"kept")
    assert harness.scene_file("flag").read_bytes() == b"kept"


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_imports_and_parses_its_arguments(script):
    done = run(script, "--help")
    assert done.returncode == 0, done.stderr
    assert f"usage: {script}" in done.stdout


def test_real_files_says_that_it_needs_some():
    done = run("real_files.py")
    assert done.returncode == 1
    assert "other people's .blend files" in done.stderr
