"""Other people's files, exported as they are: their warnings are few and true, and every clip holds the tolerance."""

import bpy
import pytest

from kitbake.exporter.pipeline import describe, verify
from kitbake.exporter.settings import Settings
from support.exports import export_scene
from support.rigs import exported
from support.three import read_index
from support.truth import worst_mm

# The number of clips, and a few words of each warning.
FILES = {
    "00_drivers_multiple_actions": (3, []),
    "35_broadcast_slots": (6, []),
    "Clara": (9, []),
    "Dragon": (5, []),
    "KnightCharacter": (12, []),
    "Rifle": (3, []),
    "The_Cartoon_Knight_anim": (4, []),
    "Trebuchet": (2, []),
    "XX_blender_global_test": (4, []),
    "character": (6, ["no bone 'Cape'"]),
    "items": (3, ["no scene is not exported", "no keys", "No asset gets this animation"]),
    "robot": (14, []),
}
# Of the slowest files. benchmarks/real_files.py verifies all.
SOME_CLIPS = {
    "The_Cartoon_Knight_anim": ("*.Run", "*.pose"),
    "robot": ("*_Wave", "*_Jump"),
    "KnightCharacter": ("*.R*",),
}


def open_file(folder, name):
    bpy.ops.wm.open_mainfile(filepath=str(folder / f"{name}.blend"))


@pytest.mark.once
@pytest.mark.parametrize("name", FILES)
def test_every_clip_is_within_the_tolerance_as_bones(real_files, tmp_path, name):
    open_file(real_files, name)
    count, words = FILES[name]
    report = export_scene(tmp_path)
    assert len(report.problems) == len(words), report.problems
    assert all(word in problem.cause for word, problem in zip(words, report.problems, strict=True))
    assert sum(len(asset.clips) for asset in report.assets) == count
    verified = verify(tmp_path, only=SOME_CLIPS.get(name, ()))
    pairs = [(asset, clip) for asset in verified.assets for clip in asset.clips]
    assert pairs
    assert verified.problems == ()
    for asset, clip in pairs:
        told = read_index(asset.folder)["clips"][clip.name]["error_mm"]
        assert told == pytest.approx(clip.error_mm, rel=0.2, abs=asset.tolerance_mm / 4)
        assert clip.error_mm <= asset.tolerance_mm and clip.mode == "bones"


def test_the_rifle_is_exact_with_correctives_or_without_preserve_volume(real_files, tmp_path):
    open_file(real_files, "Rifle")
    folder, actions = tmp_path / "RifleArmature", {"RifleArmature": "FireWBullet"}
    exported(tmp_path)
    assert worst_mm(folder, "FireWBullet", ["Rifle"], actions=actions) <= 1
    exported(tmp_path, correctives=0, warnings=["past-tolerance"])
    assert worst_mm(folder, "FireWBullet", ["Rifle"], actions=actions) > 500
    bpy.data.objects["Rifle"].modifiers["Armature"].use_deform_preserve_volume = False
    exported(tmp_path, correctives=0)
    assert worst_mm(folder, "FireWBullet", ["Rifle"], actions=actions) <= 1


@pytest.mark.once
def test_only_claras_cycles_loop(real_files):
    open_file(real_files, "Clara")
    assert {clip.name for clip in describe(Settings()).assets[0].clips if clip.loop} == {"Idle", "Run", "Walk"}


@pytest.mark.skipif(bpy.app.version >= (5, 0), reason="this Blender crashes as it opens the file")
def test_the_fox_with_two_groups_called_head(real_files, tmp_path):
    open_file(real_files, "foxThief")
    codes = {problem.code for problem in export_scene(tmp_path).problems}
    assert codes == {"missing-library", "material-nodes"}  # Its materials have a Light Path node.
    assert verify(tmp_path).problems == ()


@pytest.mark.once
def test_eight_weights_are_a_true_remedy(real_files, tmp_path):
    open_file(real_files, "Dragon")
    exported(tmp_path, weights=8, correctives=0)


@pytest.mark.once
def test_the_knights_fit_outlasts_the_noise_in_its_subdivided_uvs(real_files, tmp_path):
    open_file(real_files, "The_Cartoon_Knight_anim")
    export_scene(tmp_path, only=("*.Run", "*.pose"))
    before = read_index(tmp_path / "Knight_rig")["correctives"]
    for only in (("*.pose",), ("*.Run",)):
        report = export_scene(tmp_path, only=only, force=True)
        assert report.problems == () and len(report.assets[0].clips) == 1
        assert read_index(tmp_path / "Knight_rig")["correctives"] == before
