"""The `kitbake` command as a process of its own, and files to give it."""

import contextlib
import subprocess
import sys
import time

import bpy

from .scenes import add_bend, add_rig, add_tube, reset, save

KITBAKE = [sys.executable, "-m", "kitbake.cli"]
RIG_FILES = {"rig/rig.kit.json", "rig/rig.glb", "rig/rig.bend.glb"}

CRASH = "import os; os.abort()"


def hang(sign):
    """A script that writes Blender's process id to the file `sign` and never returns."""
    return f"import os, pathlib, time; pathlib.Path({str(sign)!r}).write_text(str(os.getpid())); time.sleep(600)"


def while_staged(folder, script):
    """A script that runs `script` once the export has begun to write into `folder`, before anything is in place."""
    return f"""
import sys
def hook(event, arguments):
    if event == "os.rename" and str(arguments[0]).startswith({str(folder)!r}):
        exec({script!r}, {{}})
sys.addaudithook(hook)
"""


def save_rig(path, *, degrees=60, script=None):
    """The asset `rig` with the clip `bend`. `script` runs as the file opens, where scripts are allowed."""
    reset()
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("bend", rig, degrees)
    if script:
        text = bpy.data.texts.new("on_load.py")
        text.write(script)
        text.use_module = True
    path.parent.mkdir(parents=True, exist_ok=True)
    return save(path)


def kitbake(*words, **options):
    return subprocess.run([*KITBAKE, *map(str, words)], capture_output=True, text=True, timeout=200, **options)


@contextlib.contextmanager
def running(*words, **options):
    with subprocess.Popen([*map(str, words)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def process_id(sign):
    return int(wait_for(lambda: sign.exists() and sign.read_text()))


def contents(folder):
    """Every file below `folder`, hidden ones too, and every empty folder."""
    paths = [path for path in folder.rglob("*") if path.is_file() or not any(path.iterdir())]
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def codes(report):
    return [problem["code"] for problem in report["problems"]]
