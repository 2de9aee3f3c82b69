"""The snippets of docs/threejs.md, under Node and in Chromium."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import bpy
import pytest

from support import elven, web
from support.distance import distance_mm
from support.three import NODE_MODULES
from support.truth import sample

HERE = Path(__file__).resolve().parent


def run_snippet(number, actor, steps, scratch):
    (scratch / "documented.mjs").write_text(web.snippets()[number])
    (scratch / "node_modules").symlink_to(NODE_MODULES)
    script = shutil.copy(HERE / "snippet.mjs", scratch)
    with web.serving(actor.parent) as server:
        request = json.dumps({"page": server.url, "steps": steps})
        done = subprocess.run(["node", script], input=request, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def blender_shows(clip, frame, items):
    return sample(["body", *(f"{item}@elven" for item in items)], [1, frame], elven.actions(clip))[-1]


def test_a_model_and_a_clip(elf_blend, elf_export, tmp_path):
    (shown,) = run_snippet(0, elf_export, [{"seconds": 0.3}], tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    assert distance_mm(shown["vertices"], blender_shows("walk", 10, [])) <= 1


@pytest.mark.parametrize("export", ["elf_export", "elf_frames_export"])
def test_any_actor_with_its_items(request, export, elf_blend, tmp_path):
    # Clip, items, seconds, and the frame that they reach: the run has looped, and the strike holds its end.
    cases = [
        ("walk", [*elven.ITEMS], 0.3, 10),
        ("run", ["shield", "cape"], 0.8, 7),
        ("strike", ["sword", "tunic", "cape"], 5, 25),
        ("walk", [], 0.5, 16),
    ]
    steps = [{"clip": clip, "items": items, "seconds": seconds} for clip, items, seconds, _ in cases]
    results = run_snippet(1, request.getfixturevalue(export), steps, tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    for (clip, items, _, frame), shown in zip(cases, results, strict=True):
        assert distance_mm(shown["vertices"], blender_shows(clip, frame, items)) <= 1, clip
        assert shown["textured"] == ["emblem"] * ("shield" in items)


@pytest.mark.once
@pytest.mark.skipif(not web.CHROMIUM, reason="install Chromium, or name it in KITBAKE_CHROMIUM")
def test_chromium_draws_what_blender_renders(elf_blend, elf_export):
    tool = runpy.run_path(str(HERE.parents[1] / "tools" / "render_elf.py"))
    played = tool["render_in_chromium"](elf_export, (240, 300))
    rendered = tool["render_in_blender"](elf_blend, (240, 300), samples=16)
    for pair in zip(played, rendered, strict=True):
        outline, color = tool["differences"](*pair)
        assert outline < 0.01
        assert color < 0.06
    outline, color = tool["differences"](played[0], rendered[1])
    assert outline > 0.1
    assert color > 0.1
