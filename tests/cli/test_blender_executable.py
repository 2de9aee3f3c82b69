"""batch.py and --blender, with Blender itself."""

import json
import os
import shutil
import subprocess

import pytest

from support.commands import RIG_FILES, contents, kitbake, save_rig
from support.truth import worst_mm
from support.window import BLENDER, ROOT

pytestmark = [pytest.mark.once, pytest.mark.skipif(not BLENDER.exists(), reason="set KITBAKE_BLENDER to Blender")]


def blender(*words):
    environment = {name: value for name, value in os.environ.items() if name != "OCIO"}  # Which bpy 5 has set.
    command = [BLENDER, "-b", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=ROOT, env=environment)


@pytest.fixture(scope="module")
def blend(tmp_path_factory):
    """Saved by the executable, which may be older than the bpy module."""
    path = tmp_path_factory.mktemp("executable") / "a.blend"
    script = f"import sys, pathlib; sys.path.append({str(ROOT / 'tests')!r}); from support.commands import save_rig"
    result = blender("--python-expr", f"{script}; save_rig(pathlib.Path({str(path)!r}))")
    assert path.exists(), result.stdout + result.stderr
    return path


def test_batch_py_exports_from_a_folder_of_any_name(blend, tmp_path):
    copy = tmp_path / "kitbake-0.1 (copy)"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "tests", "docs", "out", "build", "node_modules"))
    result = blender("--quiet", blend, "--python", copy / "batch.py", "--", "-o", tmp_path / "out", "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["files"][0]["assets"][0]["clips"][0]["name"] == "bend"
    assert set(contents(tmp_path / "out")) == RIG_FILES
    save_rig(tmp_path / "same.blend")
    assert worst_mm(tmp_path / "out/rig", "bend", ["body"], actions={"rig": "bend"}) <= 1


@pytest.mark.parametrize(("words", "status"), [(["--only", "orc"], 1), (["--frobnicate"], 2)])
def test_batch_py_passes_on_the_exit_status(blend, tmp_path, words, status):
    result = blender(blend, "--python", ROOT / "batch.py", "--", "-o", tmp_path / "out", *words)
    assert result.returncode == status
    assert words[-1] in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("mode", "code", "words"),
    [
        ("--factory-startup", "offline", "Allow Online Access"),
        ("--offline-mode", "offline", "--online-mode in place of --offline-mode"),
        ("--online-mode", "no-cluster", "outside Blender"),
    ],
)
def test_inside_blender_a_cluster_needs_online_access_and_dask(blend, tmp_path, mode, code, words):
    no_dask = ["--python-expr", "import sys; sys.modules['distributed'] = None"]
    options = ["-o", tmp_path / "out", "--scheduler", "tcp://127.0.0.1:0"]
    result = blender(mode, blend, *no_dask, "--python", ROOT / "batch.py", "--", *options)
    assert (result.returncode, f"[{code}]" in result.stderr, words in result.stderr) == (1, True, True), result.stderr


def test_inside_blender_the_player_says_where_it_runs(tmp_path):
    script = (
        "import runpy, sys; sys.modules['panda3d'] = None;"
        f"package = runpy.run_path({str(ROOT / 'batch.py')!r})['_package']();"
        f"__import__(package + '.cli').cli.console(['play', {str(tmp_path)!r}])"
    )
    result = blender("--python-expr", script)
    assert (result.returncode, "outside Blender" in result.stderr) == (1, True), result.stderr


def test_the_command_uses_the_executable(blend, tmp_path):
    second = shutil.copy(blend, tmp_path / "b.blend")
    result = kitbake("export", blend, second, "-o", tmp_path / "out", "--blender", BLENDER, "-j", 1, "--json", cwd=ROOT)
    assert (result.returncode, json.loads(result.stdout)["ok"]) == (0, True), result.stderr
    assert set(contents(tmp_path / "out")) == {f"{stem}/{name}" for stem in "ab" for name in RIG_FILES}
