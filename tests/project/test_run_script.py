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
    (tmp_path / "conftest.py").write_bytes((ROOT / "tests" / "conftest.py").read_bytes())
    (tmp_path / "test_one.py").write_text(f"import bpy\ndef test_one(): assert {check}\n")
    command = [sys.executable, "-m", "pytest", "-q", "-n", workers]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, summary in done.stdout) == (status, True)
