import json
import shutil
import tempfile

import bpy
import pytest
from PIL import Image

from kitbake.exporter.report import AssetReport, Report
from kitbake.exporter.settings import Settings
from kitbake.operators import state
from kitbake.operators.export_job import ExportJob
from kitbake.operators.options import settings_from
from kitbake.scene.edit import save_copy
from kitbake.ui.clips_panel import auto_loop_text
from support.commands import contents, kitbake, wait_for
from support.panel import add_aim, select
from support.scenes import add_action, add_bend, add_box, add_tube, save
from support.snapshot import changes, snapshot
from support.truth import worst_mm

ops = bpy.ops.kitbake


def index(folder, name="rig"):
    return json.loads((folder / name / f"{name}.kit.json").read_bytes())


def add_texture(ob, path):
    """From a file that is named relative to the .blend."""
    Image.new("RGB", (4, 4), "red").save(path)
    material = bpy.data.materials.new("skin")
    if material.node_tree is None:
        material.use_nodes = True
    tree = material.node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(path))
    texture.image.filepath = f"//{path.name}"
    tree.links.new(texture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    ob.data.materials.append(material)
    ob.data.uv_layers.new()


def exported(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_script_exports_with_every_option_and_finds_the_scene_as_it_was(rig, tmp_path):
    before = snapshot()
    assert bpy.ops.export_scene.kitbake(directory=str(tmp_path), mode="frames", tolerance=0.3) == {"FINISHED"}
    assert changes(before) == {}
    assert (index(tmp_path)["clips"]["bend"]["mode"], index(tmp_path)["tolerance_mm"]) == ("frames", 0.3)
    assert worst_mm(tmp_path / "rig", "lean", ["body", "torch"], actions={"rig": "lean"}) <= 0.3
    bpy.ops.export_scene.kitbake(directory=str(tmp_path))
    assert index(tmp_path)["clips"]["bend"]["mode"] == "bones"


def test_the_operator_and_the_panel_offer_the_commands_options(rig):
    properties = bpy.ops.export_scene.kitbake.get_rna_type().properties
    assert set(vars(Settings())) <= set(properties.keys())
    assert settings_from(bpy.context.scene.kitbake) == Settings()
    assert "PRESET" in bpy.ops.export_scene.kitbake.bl_options
    in_presets = {each.identifier for each in properties if not each.is_skip_preset} - {"rna_type"}
    assert in_presets == {*vars(Settings()), "use_selection"} - {"only", "force", "add", "replace"}


def test_the_summary_says_what_correctives_cost(addon):
    plain = AssetReport("rock", "bones", bytes=2000)
    state.note_exported(Report("", (plain,)))
    assert state.now.results.summary == "Exported 1 asset, 0 clips, 2 kB"
    state.note_exported(Report("", (plain, AssetReport("rig", "bones", correctives=12, corrective_bytes=1_440_000))))
    assert state.now.results.summary == "Exported 2 assets, 0 clips, 2 kB, 12 correctives (1.4 MB in an engine)"


def test_selected_only_exports_whole_assets(rig, tmp_path):
    add_box("rock")
    select(add_box("crate [1]"), bpy.data.objects["torch"])
    bpy.ops.export_scene.kitbake(directory=str(tmp_path), use_selection=True)
    assert (exported(tmp_path), list(index(tmp_path)["clips"])) == (["crate [1]", "rig"], ["bend", "lean"])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"directory": ""}, "No folder is chosen"),
        ({"directory": "//out"}, "has not been saved"),
        ({"use_selection": True}, "No object of an asset is selected"),
        ({"only": "orc"}, "orc"),
        ({"add": True, "replace": True}, "contradicts"),
    ],
)
def test_a_bad_export_says_why_and_writes_nothing(rig, tmp_path, values, words):
    with pytest.raises(RuntimeError, match=words):
        bpy.ops.export_scene.kitbake(**{"directory": str(tmp_path), **values})
    assert exported(tmp_path) == []


def test_the_panel_exports_a_clip_an_actor_or_all_beside_the_file(rig, tmp_path):
    add_box("rock")
    with pytest.raises(RuntimeError, match="Save the file, or choose a folder"):
        ops.export()
    save(tmp_path / "a.blend")
    out = tmp_path / "game"
    bpy.context.scene.kitbake.directory = str(out)
    assert bpy.context.scene.kitbake.directory == "//game"
    ops.export(scope="CLIP", asset="rig", clip="lean")
    assert list(index(out)["clips"]) == ["lean"]
    ops.export(scope="ASSET", asset="rig")
    assert (exported(out), sorted(index(out)["clips"])) == (["rig"], ["bend", "lean"])
    ops.export()
    assert exported(out) == ["rig", "rock"]
    shown = state.now.results.clips["rig", "lean"]
    assert shown.bytes == (out / "rig" / "rig.lean.glb").stat().st_size
    assert shown.error_mm == pytest.approx(index(out)["clips"]["lean"]["error_mm"], abs=1e-3)


def test_what_is_switched_off_is_not_exported_by_its_own_button(rig, tmp_path):
    bpy.context.scene.kitbake.directory = str(tmp_path)
    ops.set_clip(clip="lean", enabled=False)
    with pytest.raises(RuntimeError, match="switched off"):
        ops.export(scope="CLIP", clip="lean")


def test_a_reopened_file_shows_what_its_folder_holds(rig, tmp_path):
    add_tube("tunic@rig", rig)
    blend = save(tmp_path / "a.blend")
    ops.export()
    earlier = state.now.results.clips["rig", "bend"]
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    ops.refresh()
    shown = state.now.results.clips["rig", "bend"]
    assert (shown.bytes, shown.error_mm) == (earlier.bytes, pytest.approx(earlier.error_mm, abs=1e-3))
    assert state.now.results.items["rig", "tunic"].kind == "skinned"


def test_measuring_tells_a_kind_that_the_modifiers_do_not(rig):
    ring = add_box("ring@rig", parent=rig)
    ring.vertex_groups.new(name="upper").add(range(8), 1, "REPLACE")
    ring.modifiers.new("Armature", "ARMATURE").object = rig
    ops.measure()
    assert state.now.results.items["rig", "ring"].kind == "rigid"


def test_export_on_save_is_off_until_it_is_asked_for(rig, tmp_path):
    save(tmp_path / "a.blend")
    assert not (tmp_path / "export").exists()
    bpy.context.scene.kitbake.export_on_save = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "copy.blend"), copy=True)
    assert not (tmp_path / "export").exists()
    bpy.ops.wm.save_mainfile()
    assert list(index(tmp_path / "export")["clips"]) == ["bend", "lean"]


def test_a_preview_does_not_change_the_files(rig, tmp_path):
    bpy.ops.export_scene.kitbake(directory=str(tmp_path / "plain"))
    ops.preview(clip="lean")
    bpy.ops.export_scene.kitbake(directory=str(tmp_path / "previewed"))
    assert contents(tmp_path / "plain") == contents(tmp_path / "previewed")
    assert rig.animation_data.action.name == "lean"


def test_the_windows_export_takes_unsaved_work_and_never_touches_the_scene(rig, tmp_path, monkeypatch):
    blend, temporary = save(tmp_path / "a.blend"), tmp_path / "tmp"
    saved = blend.read_bytes()
    add_texture(bpy.data.objects["body"], tmp_path / "skin.png")
    add_bend("unsaved", rig).use_fake_user = False
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    before = snapshot()
    job = ExportJob(tmp_path / "out", Settings())
    assert changes(before) == {}
    assert wait_for(job.poll).problems == ()
    written = index(tmp_path / "out")
    assert (written["source"], list(written["clips"])) == ("../../a.blend", ["bend", "lean", "unsaved"])
    assert (blend.read_bytes(), exported(temporary)) == (saved, [])
    from_the_copy = contents(tmp_path / "out")
    assert b"PNG" in from_the_copy["rig/rig.glb"]
    bpy.ops.export_scene.kitbake(directory="//out")
    assert contents(tmp_path / "out") == from_the_copy
    assert not any(clip.baked for clip in state.now.results.clips.values())


def test_a_copy_is_made_although_a_missing_image_cannot_be_packed(rig, tmp_path):
    image = bpy.data.images.new("gone", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", str(tmp_path / "gone.png"), True
    bpy.data.use_autopack = True
    try:
        assert save_copy.save_copy(tmp_path).is_file()
        assert bpy.data.use_autopack
    finally:
        bpy.data.use_autopack = False


@pytest.mark.parametrize("is_trusted", [False, True])
def test_the_copy_runs_python_drivers_only_where_the_window_does(rig, tmp_path, is_trusted):
    assert not save_copy.runs_scripts()
    bpy.data.objects["torch"].driver_add("location", 0).driver.expression = "len(str(frame).split())"
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "a.blend")), use_scripts=is_trusted)
    assert save_copy.runs_scripts() == is_trusted
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"), use_scripts=False)


def test_another_files_actor_is_replaced_only_after_a_question(rig, tmp_path):
    save(tmp_path / "a.blend")
    ops.export()
    earlier = contents(tmp_path / "export")
    bpy.ops.wm.open_mainfile(filepath=shutil.copy(tmp_path / "a.blend", str(tmp_path / "b.blend")))
    with pytest.raises(RuntimeError, match=r"a\.blend"):
        ops.export()
    assert contents(tmp_path / "export") == earlier
    ops.export_again(answer="replace")
    assert index(tmp_path / "export")["source"] == "../../b.blend"


@pytest.mark.once
@pytest.mark.parametrize("trouble", ["its file is gone", "its index is empty"])
def test_the_panel_can_replace_an_actor_whose_clips_would_be_lost(rig, tmp_path, trouble):
    blend = save(tmp_path / "a.blend")
    ops.export()
    bpy.data.actions.remove(bpy.data.actions["lean"])
    if trouble == "its file is gone":
        save(tmp_path / "b.blend")
        blend.unlink()
    else:
        (tmp_path / "export/rig/rig.kit.json").write_bytes(b"")
    with pytest.raises(RuntimeError, match="lean"):
        ops.export()
    ops.export_again(answer="replace")
    assert list(index(tmp_path / "export")["clips"]) == ["bend"]


def test_the_command_obeys_the_panel_without_the_addon(rig, tmp_path):
    add_aim(rig)
    ops.bind(clip="bend", action="reach", target="aim")
    ops.set_clip(clip="bend", name="point", loop="on")
    ops.make_item(object="torch")
    ops.add_slot(bone="upper", name="hand")
    ops.choose_slot(item="torch", slot="hand")
    ops.bind_item(item="torch", clip="lean", bound=False)
    add_box("rock")
    ops.set_asset(asset="rock", enabled=False)
    out = tmp_path / "out"
    result = kitbake("export", save(tmp_path / "a.blend"), "-o", out)
    assert result.returncode == 0, result.stderr
    torch = index(out)["items"]["torch"]
    assert (exported(out), torch["kind"], torch["slot"], torch["bound"]) == (["rig"], "rigid", "hand", ["point"])
    assert index(out)["clips"]["point"]["loop"]
    for shown, item in (("body", None), ("torch", "torch")):
        assert worst_mm(out / "rig", "point", [shown], item=item, actions={"rig": "bend", "aim": "reach"}) <= 1


def test_the_panel_says_what_auto_came_to_for_a_loop(rig, tmp_path):
    def said():
        state.refresh()
        return {clip.name: auto_loop_text(clip) for clip in state.active_asset().clips}

    add_bend("Punch", rig)
    add_action("Idle", rig, {'pose.bones["upper"].location': {1: (0, 0, 0), 5: (0, 1, 0), 9: (0, 0, 0)}})
    lean = bpy.data.actions["lean"]
    lean.use_frame_range, lean.frame_start, lean.frame_end, lean.use_cyclic = True, 5, 25, True
    before = said()
    assert before["Punch"] == "Auto: it plays once, since its name says 'punch'."
    assert before["lean"] == "Auto: it loops, since its action is cyclic."
    assert "Export to find out" in before["Idle"]
    bpy.context.scene.kitbake.directory = str(tmp_path)
    bpy.ops.kitbake.export()
    assert said() == before | {
        "Idle": "Auto: it loops, since its name says 'idle', and its ends meet.",
        "bend": "Auto: it plays once, since its ends differ.",
    }


def test_the_operator_takes_a_scale(rig, tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.5
    rig.location.x = 4
    bpy.ops.export_scene.kitbake(directory=str(tmp_path), scale="scene")
    assert index(tmp_path)["origin"] == [2, 0, 0]
    with pytest.raises(RuntimeError, match="no scale"):
        bpy.ops.export_scene.kitbake(directory=str(tmp_path), scale="big")
