"""An asset's export name, the folder that a rename leaves behind, and adding again from the panel."""

import json

import bpy
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.operators import state
from kitbake.scene.edit import preview
from support.exports import contents, export_scene
from support.panel import asset, items, library, takes
from support.scenes import add_bend, add_box, add_object, save
from support.three import read_index
from support.truth import worst_mm

ops = bpy.ops.kitbake


def names():
    return [each.name for each in library().assets]


def old_folders(report):
    return [problem.cause for problem in report.problems if problem.code == "old-folder"]


def test_files_go_by_the_export_name_and_names_in_blender_by_either(rig, tmp_path):
    add_bend("rig.old", rig)
    add_bend("hero.new", rig, 20)
    for name in ("sword@rig", "a@hero"):
        add_box(name)
    for name in ("slot.back@rig", "slot.hip@hero"):
        add_object(name)
    ops.set_asset(asset="rig", name=" hero ")
    report = export_scene(tmp_path, only=("hero",))
    index = read_index(tmp_path / "hero")
    assert ([path.name for path in tmp_path.iterdir()], index["model"], rig.name) == (["hero"], "hero.glb", "rig")
    assert (set(index["clips"]), set(index["items"])) == ({"bend", "lean", "old", "new"}, {"sword", "a"})
    assert {"back", "hip"} <= set(index["slots"])
    assert not {problem.code for problem in report.problems} & {"unknown-actor", "stray-slot"}
    assert worst_mm(tmp_path / "hero", "new", ["body", "torch"], actions={rig: "hero.new"}) <= 1
    checked = verify(tmp_path)
    assert ([each.name for each in checked.assets], checked.problems) == (["hero"], ())


def test_the_field_renames_the_active_asset_and_an_empty_name_undoes_that(rig):
    add_box("rock", location=(5, 0, 0))
    state.refresh()
    ops.preview(asset="rig", clip="lean")
    bpy.context.scene.kitbake.asset_name = "zed"
    assert (state.active_asset().name, state.active_asset().is_changed) == ("zed", True)
    assert preview.previewed() == ("zed", "lean")
    bpy.context.scene.kitbake.asset_name = "rock"
    assert "Another asset has this name" in state.now.refusal[1]
    bpy.context.scene.kitbake.asset_name = " "
    assert names() == ["rig", "rock"]


def test_a_later_namesake_gets_a_number_and_keeps_its_own_items(rig):
    ops.set_asset(asset="rig", name="hero")
    add_box("hero", location=(5, 0, 0))
    add_box("lid@hero")
    assert (asset("hero").top, list(takes("hero")), list(items("hero_2"))) == (rig, ["bend", "lean"], ["lid"])
    assert [problem.code for problem in asset("hero_2").problems] == ["asset-name-taken"]


def test_an_odd_name_stays_inside_the_output(rig, tmp_path):
    ops.set_asset(asset="rig", name="../a/b*")
    export_scene(tmp_path / "out")
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*")] == ["out/___a_b_"]
    assert read_index(tmp_path / "out/___a_b_")["name"] == "../a/b*"


@pytest.mark.parametrize("how", ["in the panel", "the object"])
def test_a_rename_warns_of_the_old_folder_and_leaves_it(addon, tmp_path, how):
    out = tmp_path / "out"
    other = add_box("theirs")
    save(tmp_path / "other.blend")
    export_scene(out)
    other.name = "crate"
    add_box("rock")
    save(tmp_path / "a.blend")
    export_scene(out)
    ops.set_asset(asset="rock", enabled=False)
    assert old_folders(export_scene(out)) == []
    before = contents(out / "crate")
    if how == "in the panel":
        ops.set_asset(asset="crate", name="box")
    else:
        other.name = "box"
    assert old_folders(export_scene(out, only=("box",))) == []
    (cause,) = old_folders(export_scene(out))
    assert "holds crate/ from" in cause
    assert contents(out / "crate") == before


@pytest.mark.parametrize("what", ["clips", "items"])
def test_the_panel_adds_again_where_it_has_added_and_asks_of_other_actors(rig, tmp_path, what):
    add_box("rock", location=(5, 0, 0))
    add_box("sword@rig", parent=rig, bone="upper")
    save(tmp_path / "a.blend")
    ops.export()
    rig.animation_data.action = None
    bpy.data.batch_remove(list(bpy.data.actions))
    add_bend("wave", rig, 20)
    save(tmp_path / "b.blend")
    folder = tmp_path / "export/rig"
    if what == "clips":
        export_scene(folder.parent, add=True, only=("rig",))
    else:
        index = read_index(folder)
        index["items"]["sword"]["source"] = "../../b.blend"
        (folder / "rig.kit.json").write_text(json.dumps(index))
    add_bend("nod", rig, 10)
    bpy.context.scene.kitbake.export_on_save = True
    save(tmp_path / "b.blend")
    assert [problem.subject for problem in state.now.results.problems if problem.code == "other-source"] == ["rock"]
    ops.export_again(answer="replace")
    index = json.loads((folder / "rig.kit.json").read_bytes())
    assert (index["source"], set(index["clips"])) == ("../../a.blend", {"bend", "lean", "wave", "nod"})
