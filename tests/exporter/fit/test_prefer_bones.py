"""Cloth, and whatever else would take mesh frames, as bones and correctives."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import describe, verify
from kitbake.exporter.settings import Settings
from support.deforming import add_cloth, add_grid, add_modifier
from support.distance import distance_mm
from support.exports import export_file
from support.rigs import channel, exported, weigh
from support.scenes import add_action, add_bend, add_rig, add_tube, turn
from support.teams import baked
from support.three import play, read_index
from support.truth import worst_mm


@pytest.fixture(params=["skinned", "on a bone"])
def cape(request, empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    if request.param == "skinned":
        cape = weigh(add_grid("cape@rig", parent=rig, location=(0, 0.8, 1.8)), rig, {"upper": 1})
    else:
        cape = add_grid("cape@rig", parent=rig, bone="upper")
    add_cloth(cape)
    add_bend("bend", rig), add_bend("lean", rig, 30, axis=(0, 0, 1))
    return cape


def kind(out):
    return read_index(out / "rig")["items"]["cape"]["kind"]


def listed(**settings):
    (item,) = describe(Settings(**settings)).assets[0].items
    return item.kind, item.why


def assert_skinned_and_exact(out, cape):
    assert kind(out) == "skinned" and not list(out.glob("rig/cape@rig.*.glb"))
    for clip in ("bend", "lean"):
        assert worst_mm(out / "rig", clip, [cape], actions={"rig": clip}, item="cape") <= 1
    assert verify(out).problems == ()


def test_a_cape_is_skinned_only_where_bones_are_preferred(cape, tmp_path):
    exported(tmp_path)
    assert kind(tmp_path) == "baked"
    exported(tmp_path, prefer="bones")
    assert_skinned_and_exact(tmp_path, cape)
    assert listed(prefer="bones") == ("skinned", "correctives carry what the modifier 'Cloth' does to 'cape@rig'")


def test_a_cape_that_is_set_to_bones_keeps_its_motion(cape, tmp_path, addon):
    bpy.ops.kitbake.set_item(asset="rig", item="cape", mode="bones")
    exported(tmp_path)
    assert_skinned_and_exact(tmp_path, cape)


def test_where_the_fit_does_not_hold_it_has_frames_after_all(cape, tmp_path):
    settings = {"prefer": "bones", "correctives": 0.003}
    (item,) = exported(tmp_path, **settings).assets[0].items
    assert (item.kind, item.why) == listed(**settings)
    assert item.kind == "baked" and "correctives do not hold" in item.why
    assert verify(tmp_path).problems == ()
    add_bend("nod", bpy.data.objects["rig"], 10)
    assert baked(exported(tmp_path, **settings)) == {"nod"}


def test_a_deformed_model_stays_on_bones(empty_scene, tmp_path):
    rig = add_rig()
    body = add_tube(rig=rig)
    add_modifier(body, "CORRECTIVE_SMOOTH")
    add_bend("bend", rig, assign=True)
    assert exported(tmp_path).assets[0].mode == "frames"
    assert exported(tmp_path, prefer="bones").assets[0].mode == "bones"
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1
    add_modifier(body, "BUILD", frame_duration=8)
    assert exported(tmp_path, prefer="bones").assets[0].mode == "frames"


def test_cloth_with_no_rig_has_a_say_in_whether_its_clip_loops(empty_scene, tmp_path):
    sheet = add_grid()
    add_cloth(sheet)
    add_action("shake", sheet, {"location": {1: (0, 0, 0), 6: (0.3, 0, 0), 11: (0, 0, 0)}}, assign=True)
    for report in (exported(tmp_path, prefer="bones"), describe(Settings(prefer="bones"))):
        (clip,) = report.assets[0].clips
        assert (clip.mode, clip.loop) == ("bones", False)
    assert worst_mm(tmp_path / "sheet", "shake", [sheet]) <= 1


def test_the_seam_of_a_loop_is_blended(cape, tmp_path):
    keys = {channel("upper", "rotation_quaternion"): {1: turn(0), 8: turn(40), 16: turn(0)}}
    add_action("sway", bpy.data.objects["rig"], keys)
    exported(tmp_path, prefer="bones", blend_seam=5)
    first, last = play(tmp_path / "rig", "sway", [0, 0.5], "cape")
    assert distance_mm(first.vertices, last.vertices) <= 1
    assert worst_mm(tmp_path / "rig", "sway", [cape], np.arange(1, 12), actions={"rig": "sway"}, item="cape") <= 1
    assert verify(tmp_path).problems == ()


@pytest.mark.once
def test_the_elfs_cape_holds_in_a_fraction_of_the_bytes(elf_blend, elf_export, tmp_path):
    folder = export_file(elf_blend, tmp_path, prefer="bones") / "elven"
    assert read_index(folder)["items"]["cape"]["kind"] == "skinned"
    assert verify(tmp_path).problems == ()
    sizes = [sum(path.stat().st_size for path in own.iterdir()) for own in (folder, elf_export)]
    assert sizes[0] < 0.7 * sizes[1]
