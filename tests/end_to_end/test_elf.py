"""The example elf, exported and then played in stock three.js."""

import itertools
import json
import shutil
import subprocess
import sys

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from support import elven
from support.distance import distance_mm
from support.exports import contents, export_scene
from support.scenes import add_bend, add_rig, add_tube
from support.snapshot import changes, snapshot
from support.three import play, read_index, validate
from support.truth import TO_GLTF, evaluated, playing, step, worst_mm


@pytest.fixture(params=["elf_export", "elf_frames_export"])
def either_export(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def open_elf(elf_blend, elf_export):
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))


@pytest.fixture(scope="module")
def blender_shows(elf_blend):
    """Clip -> item, or None for the body -> the vertices on each frame."""
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    shown = {}
    for clip, frames in elven.FRAMES.items():
        with playing(elven.actions(clip)):
            clouds = [[evaluated([name]) for name in elven.OBJECTS] for _ in step(frames)]
        shown[clip] = dict(zip([None, *elven.ITEMS], zip(*clouds, strict=True), strict=True))
    return shown


@pytest.mark.parametrize("clip", elven.FRAMES)
def test_body_and_items_are_within_a_millimetre_on_every_frame(either_export, blender_shows, clip):
    times = [(frame - 1) / 30 for frame in elven.FRAMES[clip]]
    for item, expected in blender_shows[clip].items():
        played = play(either_export, clip, times, item)
        assert max(distance_mm(a.vertices, b) for a, b in zip(played, expected, strict=True)) <= 1, item
        assert played[0].warnings == ()


def test_every_file_is_valid(either_export):
    validate(either_export)


def test_rigid_and_skinned_items_add_no_animation_files(elf_export):
    expected = {"elven.kit.json", "elven.glb", *(f"{item}@elven.glb" for item in elven.ITEMS)}
    expected |= {f"{owner}.{clip}.glb" for owner in ("elven", "cape@elven") for clip in elven.FRAMES}
    assert {path.name for path in elf_export.iterdir()} == expected
    assert [path.name for path in elf_export.parent.iterdir()] == ["elven"]


def test_the_index_describes_the_elf(elf_export):
    index = read_index(elf_export)
    assert {name: item["kind"] for name, item in index["items"].items()} == elven.ITEMS
    assert (index["items"]["sword"]["slot"], set(index["slots"])) == ("hand_r", {"hand_r", "hand_l", "back"})
    walk, strike = index["clips"]["walk"], index["clips"]["strike"]
    assert (walk["mode"], walk["frames"], walk["fps"], walk["loop"]) == ("bones", [1, 25], 30, True)
    assert walk["duration"] == pytest.approx(0.8)
    assert walk["events"] == [{"name": "step", "time": 0}, {"name": "step", "time": pytest.approx(0.4)}]
    assert {"hips", "thigh.L", "foot.R"} <= set(walk["mask"])
    assert "hand.R" in strike["mask"]
    assert not strike["loop"]
    assert not {"hips", "thigh.L", "foot.R"} & set(strike["mask"])


def test_in_frames_mode_only_rigid_items_go_without_clip_files(elf_frames_export):
    index = read_index(elf_frames_export)
    assert {clip["mode"] for clip in index["clips"].values()} == {"frames"}
    kinds = {name: (item["kind"], len(item.get("clips", ()))) for name, item in index["items"].items()}
    assert kinds == {"sword": ("rigid", 0), "shield": ("rigid", 0), "tunic": ("baked", 4), "cape": ("baked", 4)}


def corners(name):
    """Where Blender shows each face corner of an object now, and its normal."""
    shown = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
    mesh, matrix = shown.data, np.array(shown.matrix_world)
    points = np.array([mesh.vertices[loop.vertex_index].co for loop in mesh.loops]) @ matrix[:3, :3].T + matrix[:3, 3]
    normals = np.array([normal.vector for normal in mesh.corner_normals]) @ matrix[:3, :3].T
    return points @ TO_GLTF.T, normals @ TO_GLTF.T


def normal_errors(frame, name):
    """For every seventh vertex in three.js, the degrees to the most alike of Blender's normals in that place."""
    (mesh,), (points, normals) = frame.meshes.values(), corners(name)
    cosines = [
        (normals[np.abs(points - vertex).max(axis=1) < 0.001] @ normal).max()
        for vertex, normal in zip(mesh.vertices[::7], mesh.normals[::7], strict=True)
    ]
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def test_normals_are_blenders(elf_export, elf_frames_export, open_elf):
    objects = dict(zip([None, *elven.ITEMS], elven.OBJECTS, strict=True))
    with playing(elven.actions("run")):
        for number in step([1, 7]):
            for folder, (item, name) in itertools.product((elf_export, elf_frames_export), objects.items()):
                errors = normal_errors(play(folder, "run", [(number - 1) / 30], item, normals=True)[0], name)
                # Engines turn a skin's normals with its bones. Blender works them out again from the bent faces.
                is_skinned = folder == elf_export and item in (None, "tunic")
                assert np.median(errors) < 3 if is_skinned else errors.max() < 3, (folder, name, number)
    bpy.data.objects["elven"].data.pose_position = "REST"
    for item in (None, "tunic"):
        assert normal_errors(play(elf_export, None, [0], item, normals=True)[0], objects[item]).max() < 0.1


def test_an_export_has_no_warnings_and_leaves_the_scene_as_it_was(open_elf, tmp_path):
    bpy.data.objects["elven"].pose.bones["neck"].rotation_quaternion = (0.99, 0.1, 0, 0)
    bpy.data.objects["sword@elven"].select_set(True)
    bpy.data.objects["tunic@elven"].hide_set(True)
    bpy.context.scene.frame_set(7, subframe=0.25)
    before = snapshot()
    assert export_scene(tmp_path).problems == ()
    assert changes(before) == {}


def test_an_interrupted_export_leaves_the_scene_and_the_earlier_files(open_elf, elf_export, tmp_path):
    def interrupt(done, _):
        if done > 0.4:
            raise KeyboardInterrupt

    shutil.copytree(elf_export, tmp_path / "elven")
    before = snapshot()
    with pytest.raises(KeyboardInterrupt):
        export(tmp_path, Settings(mode="frames", replace=True), progress=interrupt)
    assert changes(before) == {}
    assert contents(tmp_path / "elven") == contents(elf_export)


@pytest.mark.once
def test_the_command_writes_the_same_bytes_in_another_process(elf_blend, elf_export):
    again = elf_blend.parent / "again"
    command = [sys.executable, "-c", "from kitbake.cli import console; console()", "export", elf_blend, "-o", again]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, timeout=200, cwd=elf_blend.parent)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)
    assert contents(again / "elven") == contents(elf_export)


def test_a_second_actor_gets_only_its_own_clips(open_elf, tmp_path):
    # Its bones are called like the elf's, so the elf's actions would fit it too.
    bones = {"hips": ((0, 0, 0), (0, 0, 1), None), "spine": ((0, 0, 1), (0, 0, 2), "hips")}
    worm = add_rig("worm", bones, location=(3, 1, 0))
    tube = add_tube("wormBody", worm)
    add_bend("worm.walk", worm, bone="spine")
    add_bend("worm.bow", worm, 80, bone="hips")
    export_scene(tmp_path)
    assert set(read_index(tmp_path / "elven")["clips"]) == set(elven.FRAMES)
    index = read_index(tmp_path / "worm")
    assert (set(index["clips"]), index["items"], index["origin"]) == ({"walk", "bow"}, {}, [3, 0, -1])
    for clip in index["clips"]:
        assert worst_mm(tmp_path / "worm", clip, [tube], range(1, 12), actions={worm: f"worm.{clip}"}) <= 1
    validate(tmp_path / "worm")
