"""Programs that were written against a release still find all that they use."""

import json

import bpy
import pytest
from released_surface import breaks, read_surface

from support import elven, web
from support.distance import distance_mm
from support.truth import sample

PLAY = {"positional": ["name", "start"], "keywords": ["layer"], "required": ["name"], "defaults": {"start": "None"}}
RECORDED = {"play()": PLAY, "--mode": {"nargs": "1", "choices": ["a", "b"]}, "Scene.mode": {"items": {"a": 0, "b": 1}}}


def test_all_that_was_released_is_still_there(stored):
    recorded = json.loads((stored / "surface.json").read_bytes())
    assert breaks(recorded, read_surface(stored)) == []


@pytest.mark.parametrize(
    ("name", "change", "is_break"),
    [
        ("play()", None, True),
        ("play()", {"positional": ["start", "name"]}, True),
        ("play()", {"positional": ["name"], "keywords": ["start", "layer"]}, True),
        ("play()", {"keywords": ["level"]}, True),
        ("play()", {"defaults": {"start": "0"}}, True),
        ("play()", {"keywords": ["layer", "speed"], "required": ["name", "speed"]}, True),
        ("play()", {"positional": ["name", "start", "end"], "defaults": {"start": "None", "end": "None"}}, False),
        ("play()", {"required": []}, False),
        ("--mode", {"nargs": "+"}, True),
        ("--mode", {"choices": ["a"]}, True),
        ("--mode", {"choices": ["c", "a", "b"]}, False),
        ("Scene.mode", {"items": {"a": 0, "c": 1, "b": 2}}, True),
        ("Scene.mode", {"items": {"a": 0, "b": 1, "c": 2}}, False),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(name, change, is_break):
    today = {other: facts for other, facts in RECORDED.items() if other != name} | {"new()": {}}
    if change:
        today[name] = RECORDED[name] | change
    assert bool(breaks(RECORDED, today)) == is_break


@pytest.mark.once
def test_the_released_threejs_module_plays_todays_export(release, elf_blend, elf_export, tmp_path):
    # Clip, items, seconds, and the frame that they reach: the run has looped, and the strike holds its end.
    cases = [("walk", [*elven.ITEMS], 0.3, 10), ("run", ["cape"], 0.8, 7), ("strike", ["sword", "tunic"], 5, 25)]
    steps = [{"clip": clip, "items": items, "seconds": seconds} for clip, items, seconds, _ in cases]
    results = web.run_snippet((release / "threejs.mjs").read_text(encoding="utf-8"), elf_export, steps, tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    for (clip, items, _, frame), shown in zip(cases, results, strict=True):
        expected = sample(["body", *(f"{item}@elven" for item in items)], [1, frame], elven.actions(clip))[-1]
        assert distance_mm(shown["vertices"], expected) <= 1, clip
        assert shown["textured"] == ["emblem"] * ("shield" in items)
