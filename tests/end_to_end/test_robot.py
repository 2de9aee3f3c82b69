"""Another artist's robot, with IK and no naming convention, exported as it is."""

import bpy
import numpy as np
import pytest

from support.distance import distance_mm
from support.exports import export_scene
from support.gltf_files import parts_of
from support.three import play, read_index, validate
from support.truth import evaluated, playing, step

pytestmark = pytest.mark.once

HANDS = {"Hand.L", "Hand.R"}  # They have vertices with more than four weights.
WIDTHS = {"VEC3": 3, "VEC4": 4, "MAT4": 16}
TYPES = {5121: "u1", 5123: "<u2", 5126: "<f4"}


@pytest.fixture(scope="module")
def blender_shows(real_files):
    """Clip -> times, and for each time the vertices of the hands and of all else."""
    bpy.ops.wm.open_mainfile(filepath=str(real_files / "robot.blend"))
    (rig,) = (found for found in bpy.data.objects if found.type == "ARMATURE")
    others = {found.name for found in bpy.data.objects if found.type == "MESH"} - HANDS
    shown = {}
    for action in bpy.data.actions:
        first, last = map(int, action.frame_range)
        frames = range(first, last + 1)
        times = [(frame - first) / bpy.context.scene.render.fps for frame in frames]
        with playing({rig: action}):
            clouds = [(evaluated(HANDS), evaluated(others)) for _ in step(frames)]
        shown[action.name] = times, *zip(*clouds, strict=True)
    assert (len(shown), len(others)) == (14, 12)
    return shown


def export_robot(real_files, directory, **settings):
    bpy.ops.wm.open_mainfile(filepath=str(real_files / "robot.blend"))
    report = export_scene(directory, origin="world", **settings)
    (folder,) = directory.iterdir()
    validate(folder)
    return folder, report


def vertices(frame, *, hands):
    return np.concatenate([m.vertices for name, m in frame.meshes.items() if name.startswith("Hand") == hands])


def test_with_no_options_it_is_within_a_millimetre(real_files, blender_shows, tmp_path):
    folder, report = export_robot(real_files, tmp_path)
    assert report.problems == () and set(read_index(folder)["correctives"]) <= {*HANDS, *(f"{h}_2" for h in HANDS)}
    for clip, (times, hands, others) in blender_shows.items():
        for played, *expected in zip(play(folder, clip, times), hands, others, strict=True):
            assert distance_mm(played.vertices, np.concatenate(expected)) <= 1


def test_without_the_fit_only_the_hands_are_off_and_the_export_says_by_how_much(real_files, blender_shows, tmp_path):
    folder, report = export_robot(real_files, tmp_path, correctives=0)
    for clip, (times, hands, others) in blender_shows.items():
        played = play(folder, clip, times)
        assert max(distance_mm(vertices(a, hands=False), b) for a, b in zip(played, others, strict=True)) <= 1
        off = max(distance_mm(vertices(a, hands=True), b) for a, b in zip(played, hands, strict=True))
        assert read_index(folder)["clips"][clip]["error_mm"] == pytest.approx(off, abs=0.2)
        assert off < 3.5
        assert off <= 1 or any(clip in problem.subject + problem.cause for problem in report.problems)
    assert {(problem.code, problem.object) for problem in report.problems} <= {("past-tolerance", h) for h in HANDS}
    assert all(any(hand in problem.cause for problem in report.problems) for hand in HANDS)
    assert all("8 weights" in problem.remedy for problem in report.problems)


def skinned(model, frames):
    """glTF's skinning with every set of weights, of which three.js reads one. The joints are where it puts them."""
    document, binary = parts_of(model)

    def read(number):
        accessor = document["accessors"][number]
        view, kind = document["bufferViews"][accessor["bufferView"]], np.dtype(TYPES[accessor["componentType"]])
        shape = accessor["count"], WIDTHS[accessor["type"]]
        strides = view.get("byteStride", shape[1] * kind.itemsize), kind.itemsize
        values = np.ndarray(shape, kind, binary, view.get("byteOffset", 0) + accessor.get("byteOffset", 0), strides)
        return values / np.iinfo(kind).max if accessor.get("normalized") else values

    clouds = []
    for node in (node for node in document["nodes"] if node["name"].startswith("Hand") and "mesh" in node):
        skin = document["skins"][node["skin"]]
        joints = np.array([[frame.nodes[document["nodes"][n]["name"]] for n in skin["joints"]] for frame in frames])
        matrices = joints @ read(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
        for primitive in document["meshes"][node["mesh"]]["primitives"]:
            given = primitive["attributes"]
            bones, weights = (np.hstack([read(given[f"{kind}_{n}"]) for n in "01"]) for kind in ("JOINTS", "WEIGHTS"))
            points = np.pad(read(given["POSITION"]), ((0, 0), (0, 1)), constant_values=1)
            blended = np.einsum("vw,fvwij->fvij", weights, matrices[:, bones])
            clouds.append(np.einsum("fvij,vj->fvi", blended, points)[..., :3])
    return np.concatenate(clouds, axis=1)


def test_with_eight_weights_the_hands_are_within_a_millimetre(real_files, blender_shows, tmp_path):
    folder, report = export_robot(real_files, tmp_path, weights=8)
    assert report.problems == ()
    for clip, (times, hands, _) in blender_shows.items():
        played = skinned(folder / read_index(folder)["model"], play(folder, clip, times))
        assert max(map(distance_mm, played, hands)) <= 1, clip


def test_as_mesh_frames_all_of_it_is_within_a_millimetre(real_files, blender_shows, tmp_path):
    clips = ("Robot_Running", "Robot_ThumbsUp")
    folder, report = export_robot(real_files, tmp_path, mode="frames", only=tuple(f"*.{clip}" for clip in clips))
    assert report.problems == ()
    for clip in clips:
        times, *parts = blender_shows[clip]
        for frame, *clouds in zip(play(folder, clip, times), *parts, strict=True):
            assert distance_mm(frame.vertices, np.concatenate(clouds)) <= 1, clip
