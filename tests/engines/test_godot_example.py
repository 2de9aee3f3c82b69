"""The playable example for Godot, driven by its keys, and the scripts of the guide."""

import shutil

import pytest

from kitbake.cli import main
from support import godot
from support.exports import export_file
from support.graphs import ROOT, code_blocks

pytestmark = godot.needs_godot

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def project(elf_blend, tmp_path_factory):
    project = shutil.copytree(EXAMPLES / "godot", tmp_path_factory.mktemp("example") / "game")
    export_file(elf_blend, godot.new_project(project), engine="godot")
    assert main(["graph", "compile", str(EXAMPLES / "elven.graph.xml"), "--actor", str(project / "elven")]) == 0
    godot.import_all(project)
    return project


def test_the_guides_scripts_run(project):
    scripts = code_blocks("godot.md", "gdscript")
    (project / "guide.gd").write_text("\n".join(["extends Node3D", *scripts]))
    body = """
        var level = load("res://guide.gd").new()
        var elven = load("res://elven/elven.tscn").instantiate()
        elven.name = "Elven"
        level.add_child(elven)
        root.add_child(level)
        level._on_charge()
        for _frame in 5:
            await process_frame
        results.append_array([elven.equipped, elven.state, elven.parameters])
    """
    assert godot.run(project, body) == [["sword"], "move", {"speed": 4}]


def test_the_elf_runs_strikes_and_changes_weapons(project):
    body = """
        var level = spawn("level.tscn")
        for step in [["D", true, 60], ["Space", true, 10], ["Space", false, 50], ["E", true, 1], ["D", false, 9]]:
            var key = InputEventKey.new()
            key.physical_keycode = OS.find_keycode_from_string(step[0])
            key.pressed = step[1]
            Input.parse_input_event(key)
            for _frame in step[2] + 1:
                await process_frame
            results.append([level.get_node("Status").text, level.elven.position.x, Array(level.elven.equipped)])
    """
    texts, places, worn = zip(*godot.run(project, body), strict=True)
    assert texts == (
        "move · sword and shield · hits: 0",
        "attack · sword and shield · hits: 0",
        "move · sword and shield · hits: 1",
        "move · sword · hits: 1",
        "idle · sword · hits: 1",
    )
    assert abs(places[2] - places[1] - 4 * 51 / 60) < 0.01  # It runs on while it strikes.
    assert (worn[0], worn[-1]) == (["tunic", "cape", "sword", "shield"], ["tunic", "cape", "sword"])
