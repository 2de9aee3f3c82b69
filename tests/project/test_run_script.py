import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
OTHER_BLENDER, OTHER_PYTHON = ("5.2", "3.13") if sys.version_info[:2] == (3, 11) else ("4.5", "3.11")


pytestmark = pytest.mark.once


def run_script(home, *arguments):
    bare = {**os.environ, "PATH": str(home), "PYENV_ROOT": str(home)}
    return subprocess.run(
        [sys.executable, ROOT / "tools" / "run.py", *arguments], env=bare, capture_output=True, text=True
    )


def run_pytest(folder, source, *arguments, **variables):
    """Run one file of tests under our conftest.py."""
    (folder / "conftest.py").write_bytes((ROOT / "tests" / "conftest.py").read_bytes())
    (folder / "test_one.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **variables}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


def test_it_prefers_the_python_at_hand(tmp_path):
    assert run_script(tmp_path, "python").stdout.strip() == sys.executable


def test_it_names_the_python_that_a_blender_needs(tmp_path):
    done = run_script(tmp_path, "test", "--blender", OTHER_BLENDER)
    assert done.returncode == 1
    assert f"needs Python {OTHER_PYTHON} for Blender {OTHER_BLENDER}" in done.stderr


@pytest.mark.parametrize(
    ("workers", "check", "status", "summary"), [("1", True, 0, "1 passed"), ("0", False, 1, "1 failed")]
)
def test_pytest_ends_with_its_own_status_after_bpy(tmp_path, workers, check, status, summary):
    done = run_pytest(tmp_path, f"import bpy\ndef test_one(): assert {check}\n", "-n", workers)
    assert (done.returncode, summary in done.stdout) == (status, True)


@pytest.mark.parametrize(
    ("line", "is_allowed"),
    [
        ("def test_one(): pytest.skip('this Blender has no slots')", True),
        ("def test_one(real_files): pass", False),
        ("@pytest.mark.skipif(True, reason='install Graphviz')\ndef test_one(): pass", False),
        ("pytest.importorskip('no_such_package')", False),
    ],
)
def test_in_ci_a_skip_for_something_missing_fails(tmp_path, line, is_allowed):
    source = f"import pytest\n{line}\ndef test_two(): pass\n"
    missing = str(tmp_path / "missing")
    lenient = run_pytest(tmp_path, source, KITBAKE_REAL_FILES=missing, KITBAKE_NO_SKIPS="")
    assert "1 skipped" in lenient.stdout
    strict = run_pytest(tmp_path, source, KITBAKE_REAL_FILES=missing, KITBAKE_NO_SKIPS="1")
    assert (strict.returncode == 0, "would be skipped" not in strict.stdout) == (is_allowed, is_allowed)
