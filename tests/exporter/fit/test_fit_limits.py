"""Where the fit falls short, the warning has the distance that is left, and a remedy that works."""

import tempfile
from pathlib import Path

import bpy
import pytest

from kitbake.exporter.fit import fit_meshes
from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from support.deforming import add_modifier
from support.hazards import add_tumble, add_twister, six_weights
from support.rigs import channel, exported, weigh
from support.scenes import add_action, add_box, add_rig, turn
from support.three import read_index
from support.truth import worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")


def miss(out, **settings):
    (problem,) = exported(out, warnings=["past-tolerance"], **settings).problems
    return problem


def follow(out, problem):
    option, value = problem.setting
    assert value in problem.remedy
    exported(out, **{option: value if option == "mode" else float(value)})


def test_at_the_memory_limit_the_best_fit_stays(tmp_path):
    rig, body = add_twister()
    add_tumble("tumble", rig, 0)
    left = []
    for count in (0, 2, 4):
        problem = miss(tmp_path, correctives=(count + 0.5) * 204 * 24 / 1e6)
        index = read_index(tmp_path / "rig")
        assert index.get("corrective_bytes", 0) == count * 204 * 24
        left.append(worst_mm(tmp_path / "rig", "tumble", [body], actions={rig: "tumble"}))
        assert index["clips"]["tumble"]["error_mm"] == pytest.approx(left[-1], rel=0.05)
    assert left == sorted(left, reverse=True)
    assert "Preserve Volume" in problem.cause and "memory" in problem.cause
    assert [found.remedy for found in verify(tmp_path).problems] == [problem.remedy]
    follow(tmp_path, problem)


def test_at_the_limit_of_targets_more_memory_is_not_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_meshes, "MAX_TARGETS", 3)
    rig, _ = add_twister()
    add_tumble("tumble", rig, 0)
    problem = miss(tmp_path)
    assert len(read_index(tmp_path / "rig")["correctives"]["body"]) == 3
    assert "--correctives" not in problem.remedy
    follow(tmp_path, problem)


def test_with_the_fit_off_the_remedy_is_to_switch_it_on(tmp_path):
    add_twister()
    problem = miss(tmp_path, correctives=0)
    assert problem.setting == ("correctives", "32")
    follow(tmp_path, problem)


def test_limiting_the_weights_is_a_true_remedy(tmp_path):
    body = six_weights()
    assert "Limit Total" in miss(tmp_path, correctives=0).remedy
    bpy.context.view_layer.objects.active = body
    body.select_set(True)
    bpy.ops.object.vertex_group_limit_total(limit=4)
    exported(tmp_path, correctives=0, warnings=["still-clip"])  # The one bone that moves has lost its weight.


def test_weights_that_a_modifier_mixes_are_not_told_to_be_limited(tmp_path):
    bones = {f"b{n}": ((0, 0, 0.2 * n), (0, 0, 0.2 * n + 0.2), f"b{n - 1}" if n else None) for n in range(8)}
    rig = add_rig(bones=bones)
    body = add_box("body", (1, 1, 1), parent=rig)
    add_modifier(body, "SUBSURF")
    add_modifier(body, "ARMATURE", object=rig)
    weigh(body, rig, {f"b{n}": {n: 0.5, n - 1 if n else 7: 0.5} for n in range(8)})
    add_action("curl", rig, {channel(bone, "rotation_quaternion"): {1: turn(0), 9: turn(12)} for bone in bones})
    problem = miss(tmp_path, correctives=0)
    assert "mixed by 'Subsurf'" in problem.cause and "limit" not in problem.remedy.lower()
    follow(tmp_path, problem)
    assert worst_mm(tmp_path / "rig", "curl", [body], actions={rig: "curl"}) <= 1


@pytest.mark.parametrize("kind", ["BUILD", "DECIMATE"])
def test_a_mesh_that_changes_its_vertices_is_not_fitted(tmp_path, kind):
    _, body = add_twister()
    add_modifier(body, kind, **({"frame_duration": 8} if kind == "BUILD" else {"ratio": 0.7}))
    problem = miss(tmp_path, mode="bones")
    assert "correctives" not in read_index(tmp_path / "rig") and "correctives" not in problem.remedy
    follow(tmp_path, problem)


def test_a_rigid_item_is_told_to_take_frames_itself(tmp_path, addon):
    rig, _ = add_twister()
    rig.data.bones["upper"].bbone_segments = 8
    add_action("draw", rig, {channel("upper", "bbone_curveoutx"): {1: 0.0, 9: 0.3}}, assign=True)
    bow = weigh(add_box("bow@rig", (0.1, 0.1, 0.3), parent=rig, location=(0.3, 0, 1.4)), rig, {"upper": 1})
    bpy.data.actions.remove(bpy.data.actions["twist"])
    assert miss(tmp_path).remedy.startswith("Set the item's mode to Frames")
    bpy.ops.kitbake.set_item(asset="rig", item="bow", mode="frames")
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "draw", [bow], item="bow") <= 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no device that is always full")
@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_a_full_temporary_folder_is_named(tmp_path, monkeypatch, mode):
    add_twister(rings=5, sides=5)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("r+b"))  # noqa: SIM115
    (problem,) = export(tmp_path / "out", Settings(mode=mode)).problems
    assert problem.code == "cannot-write" and "TMPDIR" in problem.remedy
    assert not (tmp_path / "out").exists()
