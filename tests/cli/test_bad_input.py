"""What is refused before any Blender starts."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import kitbake
from kitbake.cli import main
from kitbake.exporter.settings import Settings

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.blend").write_bytes(b"BLENDER-v402")
    Path("empty.blend").touch()
    Path("lfs.blend").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("notes.txt").write_text("notes")
    Path("folder").mkdir()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--frobnicate", "--frobnicate"),
        ("--mode fast", "'fast'"),
        ("--weights 5", "--weights"),
        ("--tolerance 0", "--tolerance: 0.0 is out of range"),
        ("--tolerance nan", "out of range"),
        ("--pre-roll -1", "--pre-roll"),
        ("--add --replace", "contradicts"),
        ("--jobs 0", "--jobs"),
        ("--timeout nan", "--timeout"),
        ("--jobs 2 --scheduler inproc://none", "--jobs"),
        ("--output=", "empty"),
    ],
)
def test_bad_usage_exits_with_2(words, said, capsys):
    assert main(["export", "a.blend", "-o", "out", *words.split()]) == 2
    assert said in capsys.readouterr().err.splitlines()[-1]
    assert not Path("out").exists()


@pytest.mark.parametrize("words", [[], ["bake"], ["a.blend"], ["export", "a.blend"], ["verify"]])
def test_missing_arguments_exit_with_2(words, capsys):
    assert main(words) == 2
    assert "usage: kitbake" in capsys.readouterr().err


def test_the_version_is_the_projects(capsys):
    assert main(["--version"]) == 0
    project = tomllib.loads(Path(kitbake.__file__).with_name("pyproject.toml").read_text())["project"]
    assert capsys.readouterr().out == f"kitbake {project['version']}\n"


def test_the_manual_names_every_option_of_export(capsys):
    main(["export", "--help"])
    manual = Path(kitbake.__file__).with_name("docs").joinpath("command-line.md").read_text(encoding="utf-8")
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--output"}
    assert options - set(re.findall(r"--[a-z-]+", manual)) == set()


def test_every_setting_is_an_option(capsys):
    assert main(["export", "--help"]) == 0
    words = capsys.readouterr().out.split()
    assert all("--" + option.name.replace("_", "-") in words for option in dataclasses.fields(Settings))


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        ("gone.blend", "no-file", "no such file"),
        ("notes.txt/a.blend", "no-file", "no such file"),
        ("x" * 300, "no-file", "cannot be read"),
        ("folder", "no-file", "no .blend file"),
        ("notes.txt", "not-blend", "not a .blend file"),
        ("empty.blend", "not-blend", "empty"),
        ("lfs.blend", "not-blend", "git lfs pull"),
    ],
)
def test_a_bad_file_is_named_and_exits_with_1(name, code, said, capsys):
    assert main(["export", name, "-o", "out", "--json"]) == 1
    out, err = capsys.readouterr()
    document = json.loads(out)
    assert (document["ok"], document["files"][0]["problems"][0]["code"]) == (False, code)
    assert err.startswith(f"error: {name}: ")
    assert said in err
    assert not Path("out").exists()


def test_a_name_cannot_steer_the_terminal(capsys):
    assert main(["list", "a\x1b[2J\n.blend", "gone.blend"]) == 1
    assert "\x1b" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("program", ["nowhere", "notes.txt", sys.executable])
def test_a_program_that_is_not_blender_is_reported_once(program, capsys):
    Path("b.blend").write_bytes(b"BLENDER-v402")
    assert main(["export", "a.blend", "b.blend", "-o", "out", "--blender", program]) == 1
    assert capsys.readouterr().err.count("[no-blender]") == 1


def export_with_bare_python(*words):
    """Without site-packages it has neither bpy nor Dask."""
    command = [sys.executable, "-I", "-S", Path(kitbake.__file__).with_name("batch.py"), "a.blend", "-o", "out", *words]
    environment = os.environ | {"PATH": str(Path("folder").absolute())}
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)


@pytest.mark.skipif(os.name == "nt", reason="this system has no POSIX shell")
def test_without_the_module_the_blender_on_the_path_is_tried():
    Path("folder/blender").write_text("#!/bin/sh\necho Error: out of order\n")
    Path("folder/blender").chmod(0o755)
    assert "blender: Blender did not start: Error: out of order." in export_with_bare_python().stderr


@pytest.mark.parametrize(("words", "said"), [([], "--blender PATH"), (["--scheduler", "inproc://none"], "dask")])
def test_a_missing_extra_is_named(words, said):
    result = export_with_bare_python(*words)
    assert result.returncode == 1
    assert said in result.stderr
    assert "Traceback" not in result.stderr
