"""The package kitbake-three under Node, on files from a local server. Needs no Blender."""

import base64
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import numpy as np

from . import web
from .three import NODE_MODULES

_IMPORTS = "import { answer, errorOf, given, meshesOf, site, verticesOf } from './three_package.mjs';\n"
_PLAY = """
const actor = await Actor.load(site + given.index);
answer(given.steps.map(({ clip, items, seconds }) => {
  for (const item of actor.equipped) actor.unequip(item);
  for (const item of items) actor.equip(item);
  actor.stopAction(); // Else a step that repeats a clip would go on where the last one ended.
  actor.playAction(clip, { playMode: actor.clips[clip].loop ? 'loop' : 'play' });
  actor.update(seconds);
  const textured = meshesOf(actor.object).filter(({ material }) => material.map).map(({ material }) => material.name);
  return { vertices: verticesOf(actor.object), textured };
}));
"""


def run_module(source, folder, given=None):
    """Run a module with what three_package.mjs exports, and return its `answer`. `site` is the URL of `folder`."""
    with tempfile.TemporaryDirectory() as scratch, web.serving(folder) as server:
        modules = Path(scratch, "node_modules")
        shutil.copytree(web.PACKAGE, modules / "kitbake-three", ignore=shutil.ignore_patterns("node_modules"))
        (modules / "three").symlink_to(NODE_MODULES / "three")
        shutil.copy(Path(__file__).with_suffix(".mjs"), scratch)
        script = Path(scratch, "script.mjs")
        script.write_text(_IMPORTS + source, encoding="utf-8")
        request = json.dumps({"site": server.url, "given": given})
        done = subprocess.run(["node", script], input=request, capture_output=True, encoding="utf-8", timeout=100)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout, object_hook=_with_arrays)


def run_script(source, folder, given=None):
    """The same, with `Actor` and `THREE` imported."""
    return run_module(
        f"import * as THREE from 'three';\nimport {{ Actor }} from 'kitbake-three';\n{source}", folder, given
    )


def index_path(actor):
    """The URL of an actor's index, relative to the folder above its own."""
    (index,) = actor.glob("*.kit.json")
    return quote(f"{actor.name}/{index.name}")


def play_steps(actor, steps):
    """What shows after each step, which has a `clip`, its `items` and the `seconds` to play."""
    return run_script(_PLAY, actor.parent, {"index": index_path(actor), "steps": steps})


def _with_arrays(entry):
    if isinstance(entry.get("vertices"), str):
        return np.frombuffer(base64.b64decode(entry["vertices"])).reshape(-1, 3)
    return entry
