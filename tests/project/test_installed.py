"""Kitbake as users get it: built from the repository's files, and run far from the checkout."""

import shutil
import site
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from support.scenes import add_bend, add_rig, add_tube, save
from support.truth import worst_mm

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.once

INSTALL_AND_EXPORT = """
import os, sys, bpy
archive, blend, out = sys.argv[1:]
try:
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    bpy.ops.wm.open_mainfile(filepath=blend)
    bpy.ops.export_scene.kitbake(directory=out)
except Exception as error:
    print(error, flush=True)
    os._exit(1)
os._exit(0)
"""


def run(*command, cwd=None):
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh repository, so that the tests see uncommitted work and leave no build behind."""
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), (*identity, "commit", "-m", "test")):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package_and_no_other(repository, wheel):
    names = zipfile.ZipFile(wheel).namelist()
    packages = [marker.parent.name for marker in repository.glob("*/__init__.py")]
    expected = run("git", "ls-files", ":(glob)*.py", "py.typed", "blender_manifest.toml", *packages, cwd=repository)
    assert {name for name in names if ".dist-info/" not in name} == {f"kitbake/{name}" for name in expected.split()}
    assert {"LICENSE", "LICENSE-MIT"} <= {Path(name).name for name in names}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_exports(source, repository, wheel, empty_scene, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = tmp_path / "environment"
    paths = sysconfig.get_paths("venv", {"base": environment, "platbase": environment})
    python, kitbake = (Path(paths["scripts"], name) for name in ("python", "kitbake"))
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    requirement = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    # Borrow numpy and bpy. Folders added like this bring no .pth files along, so no editable Kitbake.
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    where = run(python, "-c", "import kitbake; print(kitbake.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(environment)

    rig = add_rig()
    body = add_tube(rig=rig)
    add_bend("bend", rig)
    run(kitbake, "export", save(tmp_path / "rig.blend"), "-o", "out", cwd=tmp_path)
    assert worst_mm(tmp_path / "out" / "rig", "bend", [body], range(1, 12), actions={rig: "bend"}) <= 1


def test_a_zip_of_the_repositorys_contents_is_the_add_on(repository, wheel, empty_scene, tmp_path, monkeypatch):
    """This is how the manual has an artist install it. pip has left a second manifest in `build/`."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("BLENDER_USER_RESOURCES", str(tmp_path))
    archive = shutil.make_archive(str(tmp_path / "any-name"), "zip", repository)
    rig = add_rig()
    body = add_tube(rig=rig)
    add_bend("bend", rig)
    run(sys.executable, "-c", INSTALL_AND_EXPORT, archive, save(tmp_path / "rig.blend"), tmp_path / "out", cwd=tmp_path)
    assert worst_mm(tmp_path / "out" / "rig", "bend", [body], actions={rig: "bend"}) <= 1
