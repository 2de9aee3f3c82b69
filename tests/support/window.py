"""Blender's real window on a display of its own, with the extension installed, to click in and take pictures of."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLENDER = Path(os.environ.get("KITBAKE_BLENDER") or ROOT.parent / "shared" / "bin" / "blender")
IS_AVAILABLE = BLENDER.exists() and all(map(shutil.which, ("Xvfb", "xdotool")))

# Runs inside Blender. A file of Python appears, and its last expression is written back.
_LISTENER = """
import ast, json, pathlib, sys, traceback, bpy
folder = pathlib.Path(sys.argv[-1])
names = {"bpy": bpy}
def listen():
    order = folder / "order.py"
    if order.exists():
        tree = ast.parse(order.read_text())
        order.unlink()
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
        window = bpy.context.window_manager.windows[0]
        area = names["area"] = next(area for area in window.screen.areas if area.type == "VIEW_3D")
        regions = {region.type: region for region in area.regions}
        names["sidebar"] = regions["UI"]
        try:
            with bpy.context.temp_override(window=window, area=area, region=regions["WINDOW"]):
                exec(compile(tree, "order", "exec"), names)
                answer = {"value": eval(ast.unparse(last), names)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        (folder / "answer.part").write_text(json.dumps(answer, default=repr))
        (folder / "answer.part").rename(folder / "answer.json")
    return 0.02
bpy.app.timers.register(listen, persistent=True)
"""
_PREFERENCES = """
import bpy
preferences = bpy.context.preferences
preferences.view.show_splash = preferences.view.use_save_prompt = False
preferences.view.smooth_view, preferences.system.viewport_aa = 0, "OFF"
bpy.ops.wm.save_userpref()
"""


def build_extension(folder):
    command = [sys.executable, ROOT / "tools" / "build_extension.py", "-o", folder]
    return Path(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip())


def install(archive, home):
    """Returns the environment of a Blender that has the extension enabled."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    environment = {**os.environ, "BLENDER_USER_RESOURCES": str(home), "TMPDIR": str(home / "tmp")}
    environment.pop("WAYLAND_DISPLAY", None)
    installing = ["-c", "extension", "install-file", "--repo", "user_default", "--enable", archive]
    for words in (["-b", "--python-expr", _PREFERENCES], installing):
        subprocess.run([BLENDER, *words], env=environment, capture_output=True, check=True, timeout=600)
    return environment


class Window:
    """Positions are pixels from the screen's top left corner."""

    def __init__(self, folder, environment, height):
        self.folder, self.environment, self.height = folder, environment, height

    def python(self, code):
        """Run it in Blender, where `area` is the 3D View, `sidebar` its region and `state` the add-on's."""
        answer = self.folder / "answer.json"
        (self.folder / "order.part").write_text(code)
        (self.folder / "order.part").rename(self.folder / "order.py")
        self.wait(answer.exists)
        result = json.loads(answer.read_text())
        answer.unlink()
        assert "error" not in result, result["error"]
        return result["value"]

    def wait(self, condition, seconds=180):
        """For a function, or an expression in Blender, to be true."""
        deadline = time.monotonic() + seconds
        while not (self.python(condition) if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"{condition} did not happen in time:\n{self.log()}"
            time.sleep(0.05)

    def settle(self):
        """Blender handles events and draws between two orders."""
        for _ in range(3):
            self.python("None")

    def xdotool(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self.environment, check=True)
        self.settle()

    def point(self, x, y):
        self.xdotool("mousemove", x + 2, y)
        self.xdotool("mousemove", x, y)

    def click(self, x, y):
        self.point(x, y)
        self.xdotool("click", 1)

    def sidebar(self):
        """Its left, top, width and height."""
        x, y, width, height = self.python("sidebar.x, sidebar.y, sidebar.width, sidebar.height")
        return x, self.height - y - height, width, height

    def show_panel(self):
        self.python("from bl_ext.user_default.kitbake.operators import state; area.spaces[0].show_region_ui = True")
        self.wait("sidebar.width > 1 and sidebar.active_panel_category not in ('', 'UNSUPPORTED')")
        self.python("sidebar.active_panel_category = 'Kitbake'; area.tag_redraw()")
        self.wait("state.now.overview is not None")
        self.settle()

    def screenshot(self, path, box=None):
        """Needs ImageMagick. `box` is left, top, width and height."""
        self.settle()
        crop = ["-crop", "{2}x{3}+{0}+{1}".format(*box), "+repage"] if box else []
        subprocess.run(["import", "-window", "root", *crop, "-strip", path], env=self.environment, check=True)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")


@contextlib.contextmanager
def _running(command, **options):
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def virtual_display(size):
    """The value of DISPLAY for a screen of this size that lasts for the block."""
    xvfb = ["Xvfb", "-noreset", "-displayfd", 1, "-nolisten", "tcp", "-screen", 0, "{}x{}x24".format(*size)]
    with _running(xvfb, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as screen:
        yield f":{int(screen.stdout.readline())}"


@contextlib.contextmanager
def open_window(blend, folder, environment, size=(1280, 1000)):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "listener.py").write_text(_LISTENER)
    with virtual_display(size) as display, (folder / "log").open("w") as log:
        environment = {**environment, "DISPLAY": display, "PYTHONUNBUFFERED": "1"}
        command = [BLENDER, "--window-geometry", 0, 0, *size, blend, "--python", folder / "listener.py", "--", folder]
        with _running(command, env=environment, stdout=log, stderr=log):
            window = Window(folder, environment, size[1])
            window.settle()
            yield window
