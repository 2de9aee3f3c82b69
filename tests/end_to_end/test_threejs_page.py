"""The elf's default export against Blender: in stock three.js, in kitbake-three and in the manual's Python."""

import re
import runpy
import shutil
from pathlib import Path

import bpy
import pytest

from support import elven, web
from support.distance import distance_mm
from support.exports import export_scene
from support.gltf_files import document_of
from support.scenes import add_action
from support.three_package import play_steps
from support.truth import sample

HERE = Path(__file__).resolve().parent

pytestmark = pytest.mark.once


def blender_shows(clip, frame, items):
    return sample(["body", *(f"{item}@elven" for item in items)], [1, frame], elven.actions(clip))[-1]


def test_a_model_and_a_clip(elf_blend, elf_export, tmp_path):
    (shown,) = web.run_snippet(web.snippets()[-1], elf_export, [{"seconds": 0.3}], tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    assert distance_mm(shown["vertices"], blender_shows("walk", 10, [])) <= 1


@pytest.mark.parametrize("export", ["elf_export", "elf_frames_export"])
def test_any_actor_with_its_items(request, export, elf_blend):
    # Clip, items, seconds, and the frame that they reach: the run has looped, and the strike holds its end.
    cases = [
        ("walk", [*elven.ITEMS], 0.3, 10),
        ("run", ["shield", "cape"], 0.8, 7),
        ("strike", ["sword", "tunic", "cape"], 5, 25),
        ("walk", [], 0.5, 16),
    ]
    steps = [{"clip": clip, "items": items, "seconds": seconds} for clip, items, seconds, _ in cases]
    results = play_steps(request.getfixturevalue(export), steps)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    for (clip, items, _, frame), shown in zip(cases, results, strict=True):
        assert distance_mm(shown["vertices"], blender_shows(clip, frame, items)) <= 1, clip
        assert shown["textured"] == ["emblem"] * ("shield" in items)


def test_shape_keys_of_items_material_tracks_and_compact_meshes(elf_blend, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    actions = elven.actions("walk")
    for name in ("body", "tunic@elven"):
        mesh = bpy.data.objects[name]
        mesh.shape_key_add(name="Basis")
        swell = mesh.shape_key_add(name="swell")
        swell.value = 0
        for point in swell.data:
            point.co.x *= 1.3
        keys = mesh.data.shape_keys
        actions[keys] = add_action(f"elven.walk.{name}", keys, {'key_blocks["swell"].value': {1: 0, 13: 1}})
    skin = bpy.data.materials["skin"].node_tree
    add_action("elven.walk.skin", skin, {'nodes["Principled BSDF"].inputs[2].default_value': {1: 0.2, 13: 1}})
    export_scene(tmp_path / "out", only=("elven.walk",), compact=True, shared_textures=True)
    assert "KHR_animation_pointer" in document_of(tmp_path / "out/elven/elven.walk.glb")["extensionsUsed"]
    steps = [{"clip": "walk", "items": items, "seconds": 0.3} for items in ([], ["tunic", "shield", "cape"])]
    results = play_steps(tmp_path / "out/elven", steps)
    for step, shown in zip(steps, results, strict=True):
        expected = sample(["body", *(f"{item}@elven" for item in step["items"])], [1, 10], actions)[-1]
        assert distance_mm(shown["vertices"], expected) <= 1


def test_the_python_of_getting_started(elf_blend, elf_export, tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (web.DOCS / "getting-started.md").read_text("utf-8"), re.DOTALL)
    shutil.copytree(elf_export, tmp_path / "out/elven")
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    assert distance_mm([*names["body"], *names["sword"]], blender_shows("walk", 10, ["sword"])) <= 1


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
