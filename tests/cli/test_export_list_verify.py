import gzip
import json
import re
import shutil

import bpy

from support.commands import RIG_FILES, codes, contents, kitbake, save_rig
from support.scenes import add_box, add_object, reset, save
from support.truth import worst_mm


def test_export_and_verify_which_fails_for_a_clip_that_is_off(tmp_path):
    save_rig(tmp_path / "a.blend")
    result = kitbake("export", "a.blend", "-o", "out", "--strict", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(r"out.rig +1 clip +bones .* kB .* mm\nExported 1 asset and 1 clip, .* s\.\n", result.stdout)
    assert "Read blend" not in result.stderr
    assert set(contents(tmp_path / "out")) == RIG_FILES
    assert worst_mm(tmp_path / "out/rig", "bend", ["body"], actions={"rig": "bend"}) <= 1

    result = kitbake("verify", "a.blend", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search(r"rig +bend +bones +0\.\d\d mm +1\.00 mm .* ok\n1 of 1 clip within", result.stdout)

    save_rig(tmp_path / "a.blend", degrees=70)
    off = worst_mm(tmp_path / "out/rig", "bend", ["body"], actions={"rig": "bend"})
    result = kitbake("verify", "a.blend", "out", "--json", cwd=tmp_path)
    document = json.loads(result.stdout)
    clip = document["files"][0]["assets"][0]["clips"][0]
    assert (result.returncode, document["ok"], clip["worst_mesh"], clip["worst_frame"]) == (1, False, "body", 11)
    assert 0.9 * off < clip["error_mm"] < 1.2 * off


def test_list_shows_what_was_found_and_why_and_writes_nothing(tmp_path):
    save_rig(tmp_path / "a.blend")
    add_box("sword@rig", parent=bpy.data.objects["rig"], bone="upper")
    add_object("slot.hat", parent=bpy.data.objects["rig"], bone="upper", location=(0, 1, 0))
    add_box("spare").hide_render = True
    save(tmp_path / "b.blend")
    result = kitbake("list", "b.blend", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for line in (
        r"Mode: bones",
        r"bend +1\.\.11 +bones +\w",
        "rig: bend",
        r"Plays once \(its ends differ",
        "sword +rigid",
        "Slots:.*hat",
        r"spare \(",
    ):
        assert re.search(line, result.stdout), result.stdout
    assert set(contents(tmp_path)) == {"a.blend", "b.blend"}


def test_files_that_only_blender_can_judge(tmp_path):
    data = save_rig(tmp_path / "good.blend").read_bytes()
    (tmp_path / "cut.blend").write_bytes(data[: len(data) // 3])
    (tmp_path / "future.blend").write_bytes(b"BLENDER17-99v0900" + bytes(100))
    (tmp_path / "archive.blend").write_bytes(gzip.compress(b"something else"))
    shutil.copy(tmp_path / "good.blend", tmp_path / "blocked.blend")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "blocked").write_text("mine")
    reset()
    save(tmp_path / "void.blend")
    shutil.copy(tmp_path / "void.blend", tmp_path / "named.blend")
    result = kitbake("export", ".", "-o", "out", "named.blend", "--json", "--jobs", 1, cwd=tmp_path)
    assert result.returncode == 1
    assert {report["file"]: codes(report) for report in json.loads(result.stdout)["files"]} == {
        "archive.blend": ["bad-blend"],
        "blocked.blend": ["cannot-write"],
        "cut.blend": ["bad-blend"],
        "future.blend": ["newer-blend"],
        "good.blend": [],
        "named.blend": ["nothing-to-export"],
        "void.blend": ["nothing-to-export"],
    }
    assert "error: named.blend" in result.stderr
    assert "warning: void.blend" in result.stderr
    assert len(re.findall(r"Blender cannot open it: \w", result.stderr)) == 2
    assert "Blender 9.0" in result.stderr
    assert "Traceback" not in result.stderr
    assert set(contents(tmp_path / "out")) == {"blocked", *(f"good/{name}" for name in RIG_FILES)}


def test_a_dependency_cycle_is_one_warning_which_strict_fails_on(tmp_path):
    save_rig(tmp_path / "a.blend", script=f"open({str(tmp_path / 'ran')!r}, 'w')")
    rig = bpy.data.objects["rig"]
    constraint = rig.pose.bones["lower"].constraints.new("COPY_SCALE")
    constraint.target, constraint.subtarget = rig, "upper"
    save(tmp_path / "a.blend")
    result = kitbake("export", "a.blend", "-o", "out", "--strict", "--json", cwd=tmp_path)
    problems = json.loads(result.stdout)["files"][0]["problems"]
    (cycle,) = [problem for problem in problems if problem["code"] == "dependency-cycle"]
    assert (result.returncode, cycle["severity"], cycle["file"]) == (1, "warning", "a.blend")
    assert "lower" in cycle["subject"] + cycle["cause"]
    assert set(contents(tmp_path / "out")) == RIG_FILES
    assert not (tmp_path / "ran").exists()
