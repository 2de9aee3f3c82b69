"""An artist's clicks in Blender's real window, with the extension installed from its zip."""

import json
import subprocess

import pytest

from support.commands import contents
from support.window import BLENDER, IS_AVAILABLE, ROOT, build_extension, install, open_window

pytestmark = [pytest.mark.once, pytest.mark.skipif(not IS_AVAILABLE, reason="needs KITBAKE_BLENDER, Xvfb and xdotool")]

FILES = {f"rig/{name}" for name in ("rig.kit.json", "rig.glb", "rig.bend.glb", "rig.lean.glb", "torch@rig.glb")}
EXPORT_ALL = (120, 77)  # From the sidebar's top left corner.

# Saved by the executable, which may be older than the bpy module. `wag` fits nothing, which makes a warning.
BUILD = """
import sys, bpy
sys.path.append({tests!r})
from support.scenes import *
reset()
rig = add_rig()
add_tube(rig=rig), add_bend("bend", rig, assign=True), add_bend("lean", rig, bone="lower")
add_box("torch@rig", parent=add_object("slot.hand", parent=rig, bone="upper"))
snake = add_rig("snake", {{"tail": ((0, 0, 0), (0, 0, 1), None)}})
add_bend("wag", snake, bone="tail")
bpy.data.objects.remove(snake)
bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN")).use_fake_user = True
save({blend!r})
"""
UNFOLD = """
from bl_ext.user_default.kitbake.ui import assets_panel, clips_panel, equipment_panel, export_panel
drawn = set()
def noting(kind, draw):
    return lambda self, context: (draw(self, context), drawn.add(kind.__name__)) and None
modules = (assets_panel, clips_panel, equipment_panel, export_panel)
panels = [kind for module in modules for kind in module.CLASSES if issubclass(kind, bpy.types.Panel)]
for kind in panels:
    kind.draw = noting(kind, kind.draw)
    if "DEFAULT_CLOSED" in getattr(kind, "bl_options", ()):
        bpy.utils.unregister_class(kind)
        kind.bl_idname, kind.bl_options = kind.__name__ + "_open", set()
        bpy.utils.register_class(kind)
scanned = state.now.overview
area.tag_redraw()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    environment, blend = install(build_extension(folder), folder / "home"), folder / "a.blend"
    script = BUILD.format(tests=str(ROOT / "tests"), blend=str(blend))
    subprocess.run([BLENDER, "-b", "--python-exit-code", "1", "--python-expr", script], env=environment, check=True)
    return blend, environment


def test_export_is_clicked_cancelled_and_the_files_are_found(installed, tmp_path):
    blend, environment = installed
    out = blend.parent / "export"
    with open_window(blend, tmp_path, environment, (900, 700)) as window:
        window.show_panel()
        left, top, _, _ = window.sidebar()
        window.click(left + EXPORT_ALL[0], top + EXPORT_ALL[1])
        window.wait("state.now.results.summary", 120)
        earlier = contents(out)
        assert set(earlier) == FILES
        assert window.python("[problem.code for problem in state.now.results.problems]") == ["unplaced-action"]

        window.python("bpy.context.scene.kitbake.mode = 'frames'")
        window.point(left + EXPORT_ALL[0], top + EXPORT_ALL[1])
        window.xdotool("click", 1, "sleep", 0.2, "key", "Escape")
        window.wait("state.now.results.summary == 'Export cancelled'", 20)
        assert contents(out) == earlier

        window.python("bpy.context.scene.kitbake.export_on_save = True")
        window.xdotool("key", "ctrl+s")
        window.wait("state.now.results.summary.startswith('Exported')", 120)
        assert json.loads((out / "rig/rig.kit.json").read_bytes())["clips"]["bend"]["mode"] == "frames"

        window.python(UNFOLD)
        window.wait("drawn == {kind.__name__ for kind in panels}", 20)
        assert window.python("state.now.overview is scanned")
        window.python("bpy.data.actions['lean'].name = 'sway'")
        window.wait("[clip.name for clip in state.active_asset().clips] == ['bend', 'sway']", 20)
        assert "Traceback" not in window.log()


def test_the_installed_extension_is_a_command_of_blender(installed, tmp_path):
    blend, environment = installed
    command = [BLENDER, "-c", "kitbake", "export", blend, "-o", tmp_path]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, set(contents(tmp_path))) == (0, FILES), result.stderr
    assert subprocess.run([*command, "--frobnicate"], env=environment, capture_output=True).returncode == 2
