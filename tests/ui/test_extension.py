"""The zip, installed in the Blender that runs the tests."""

import os
import subprocess
import sys
import zipfile

import pytest

from support.commands import RIG_FILES, contents, save_rig
from support.window import ROOT, build_extension

INSTALL_AND_EXPORT = """
import os, sys, traceback, bpy
archive, blend, out = sys.argv[1:]
name = "bl_ext.user_default.kitbake"

def traces():
    handlers = [h for kind in bpy.app.handlers if isinstance(kind, list) for h in kind]
    menus = (bpy.types.TOPBAR_MT_file_export, bpy.types.TOPBAR_MT_file_import)
    entries = [entry for menu in menus for entry in menu._dyn_ui_initialize()]
    found = [f.__name__ for f in (*handlers, *entries) if "kitbake" in f.__module__]
    found += [kind for kind in dir(bpy.types) if "kitbake" in kind.lower()]
    return found + [owner for owner in (bpy.types.Scene, bpy.types.WindowManager) if hasattr(owner, "kitbake")]

try:
    path = list(sys.path)
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    enabled = traces()
    assert "KITBAKE_PT_clips" in enabled and "_export_entry" in enabled, enabled
    assert sys.path == path
    bpy.ops.wm.open_mainfile(filepath=blend)
    bpy.ops.kitbake.set_clip(clip="bend", loop="on")
    bpy.ops.preferences.addon_disable(module=name)
    assert traces() == [], traces()
    bpy.ops.preferences.addon_enable(module=name)
    assert traces() == enabled
    assert bpy.ops.export_scene.kitbake(directory=out) == {"FINISHED"}
    assert "kitbake" not in sys.modules
    options = bpy.context.window_manager.operator_properties_last("export_scene.kitbake")
    options.mode = "frames"
    with bpy.context.temp_override(active_operator=options):
        bpy.ops.wm.operator_preset_add(name="mine", operator="EXPORT_SCENE_OT_kitbake")
    status = 0
except Exception:
    traceback.print_exc()
    status = 1
sys.stderr.flush()
os._exit(status)
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return build_extension(tmp_path_factory.mktemp("dist"))


def test_the_zip_holds_the_whole_package_and_nothing_else(archive):
    names = {name for name in zipfile.ZipFile(archive).namelist() if not name.endswith("/")}
    packages = {marker.parent for marker in ROOT.glob("*/__init__.py")}
    inside = (path for package in packages for path in package.rglob("*") if "__pycache__" not in path.parts)
    top = {"__init__.py", "batch.py", "blender_manifest.toml", "LICENSE", "LICENSE-MIT"}
    assert names == top | {path.relative_to(ROOT).as_posix() for path in inside if path.is_file()}


def test_it_installs_leaves_nothing_when_disabled_and_exports(archive, tmp_path):
    command = [sys.executable, "-c", INSTALL_AND_EXPORT, archive, save_rig(tmp_path / "a.blend"), tmp_path / "out"]
    (tmp_path / "home").mkdir()
    environment = {**os.environ, "BLENDER_USER_RESOURCES": str(tmp_path / "home")}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(contents(tmp_path / "out")) == RIG_FILES
    preset = next((tmp_path / "home").rglob("mine.py")).read_text()
    assert ("op.mode = 'frames'" in preset, "directory" in preset) == (True, False)
