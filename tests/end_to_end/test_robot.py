"""Another artist's robot, with IK and no naming convention, exported as it is."""

import bpy
import pytest

from support.exports import export_file
from support.three import read_index, validate
from support.truth import worst_mm


@pytest.mark.parametrize("mode", ["bones", pytest.param("frames", marks=pytest.mark.once)])
def test_all_clips_are_valid_and_within_a_millimetre(real_files, tmp_path, mode):
    (folder,) = export_file(real_files / "robot.blend", tmp_path, mode=mode).iterdir()
    validate(folder)
    bpy.ops.wm.open_mainfile(filepath=str(real_files / "robot.blend"))
    (rig,) = (found for found in bpy.data.objects if found.type == "ARMATURE")
    meshes = [found for found in bpy.data.objects if found.type == "MESH"]
    clips = read_index(folder)["clips"]
    assert (len(clips), len(meshes)) == (14, 14)
    errors = {}
    for clip in clips:
        first, last = map(int, bpy.data.actions[clip].frame_range)
        errors[clip] = worst_mm(folder, clip, meshes, range(first, last + 1), start=first, actions={rig: clip})
    assert {clip: error for clip, error in errors.items() if error > 1} == {}
