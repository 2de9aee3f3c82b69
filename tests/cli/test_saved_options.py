"""The command with the options that the panel has saved."""

import json

import bpy
import pytest

from kitbake.cli import main
from support.commands import kitbake
from support.scenes import add_box, save
from support.three import read_index


def save_parts(path, **options):
    for number in range(3):
        add_box(f"part{number}", location=(0.2 * number, 0, 0))
    for name, value in options.items():
        setattr(bpy.context.scene.kitbake, name, value)
    return save(path)


def test_each_file_has_its_own_options_and_a_given_one_goes_first(addon, tmp_path):
    save_parts(tmp_path / "a.blend", assets="file", tolerance=0.1, weights="8", compact=True, origin="world", scale="2")
    bpy.ops.wm.read_homefile(use_empty=True)
    save_parts(tmp_path / "b.blend")
    out = tmp_path / "out"
    result = kitbake(
        "export", tmp_path, "-o", out, "--saved-options", "--origin", "asset", "--merged", "--strict", "-j1"
    )
    assert result.returncode == 0, result.stderr
    wanted = {"tolerance": 0.1, "weights": 8, "compact": True, "origin": "asset", "scale": "2", "merged": True}
    assert wanted.items() <= read_index(out / "a/a")["build"]["settings"].items()
    assert read_index(out / "b/part0")["build"]["settings"]["tolerance"] == 1
    (hint,) = (line for line in result.stdout.splitlines() if "--assets" in line)
    assert "b.blend: Hint" in hint


@pytest.mark.once
@pytest.mark.parametrize(("words", "count"), [(["--saved-options"], 1), ([], 3)])
def test_list_takes_them_only_when_asked(addon, tmp_path, capsys, words, count):
    blend = save_parts(tmp_path / "a.blend", assets="file")
    capsys.readouterr()
    assert main(["list", str(blend), "--json", *words]) == 0
    assert len(json.loads(capsys.readouterr().out)["files"][0]["assets"]) == count


@pytest.mark.once
def test_a_saved_value_that_is_not_allowed_is_named(addon, tmp_path, capsys):
    blend = save_parts(tmp_path / "a.blend", scale="large")
    assert main(["export", str(blend), "-o", str(tmp_path / "out"), "--saved-options"]) == 1
    assert "scale: As saved in the Kitbake panel" in capsys.readouterr().err
