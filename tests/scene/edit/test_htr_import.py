import bpy
import numpy as np
import pytest

from kitbake.operators.import_htr import IMPORT_ANIM_OT_kitbake_htr
from kitbake.runtime import Actor
from support.htr_files import LEG, STILL, placed, segments_in, write_htr
from support.scenes import add_bend, add_rig, add_tube
from support.truth import TO_GLTF


@pytest.fixture
def imported(empty_scene):
    def run(path, **options):
        assert bpy.ops.import_anim.kitbake_htr(filepath=str(path), **options) == {"FINISHED"}
        return bpy.context.object

    bpy.utils.register_class(IMPORT_ANIM_OT_kitbake_htr)
    yield run
    bpy.utils.unregister_class(IMPORT_ANIM_OT_kitbake_htr)


def assert_posed(rig, segments, number, frame, *, axis=1, metres=1.0):
    """Each bone's head and tail."""
    bpy.context.scene.frame_set(frame)
    for name, matrix in placed(segments, number, metres=metres).items():
        bone, length = rig.pose.bones[name], segments[name][1][6] * metres
        np.testing.assert_allclose(TO_GLTF @ np.array(bone.head), matrix[:3, 3], atol=2e-5)
        np.testing.assert_allclose(TO_GLTF @ np.array(bone.tail), matrix[:3, 3] + length * matrix[:3, axis], atol=2e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("axis", range(3))
def test_bones_follow_the_file(imported, tmp_path, axis, sign):
    segments = {name: (parent, (*base[:6], sign * base[6]), frames) for name, (parent, base, frames) in LEG.items()}
    rig = imported(write_htr(tmp_path / "kick.htr", segments, BoneLengthAxis="XYZ"[axis]), scale=2)
    scene = bpy.context.scene
    assert (rig.name, rig.animation_data.action.name, rig.data.bones["shin"].parent.name) == ("kick", "kick", "thigh")
    assert (scene.render.fps, scene.frame_start, scene.frame_end, bpy.context.mode) == (10, 1, 3, "OBJECT")
    for number in range(3):
        assert_posed(rig, segments, number, number + 1, axis=axis, metres=2)
    rig.data.pose_position = "REST"
    assert_posed(rig, segments, None, 1, axis=axis, metres=2)


def test_a_scene_with_actions_keeps_its_frame_rate(imported, tmp_path):
    add_bend("bend", add_rig())
    bpy.ops.object.mode_set(mode="EDIT")
    rig = imported(write_htr(tmp_path / "kick.htr"))
    assert (bpy.context.scene.render.fps, bpy.context.scene.frame_end) == (30, 250)
    assert_posed(rig, LEG, 2, 7)


def test_bones_of_no_length_and_awkward_names(imported, tmp_path):
    names = ['a"b\\', "x" * 80 + "1", "x" * 80 + "2"]
    rig = imported(
        write_htr(tmp_path / "a.htr", dict.fromkeys(names, ("GLOBAL", (*STILL, 0), [STILL, (1, *STILL[1:])])))
    )
    bpy.context.scene.frame_set(2)
    assert [round(bone.head.x, 5) for bone in rig.pose.bones] == [1, 1, 1]


def test_a_bad_file_changes_nothing(imported, tmp_path):
    with pytest.raises(RuntimeError, match=r"two\.htr:4: This is HTR2"):
        imported(write_htr(tmp_path / "two.htr", FileVersion=2))
    assert not [*bpy.data.objects, *bpy.data.armatures, *bpy.data.actions]


def test_the_real_file_in_blender_and_on_its_export(imported, real_files, tmp_path):
    from support.exports import export_scene

    path = real_files / "egnaro_skel_anim.htr"
    segments, rig = segments_in(path), imported(path, scale=10)
    for frame in (0, 33, 70):
        assert_posed(rig, segments, frame, frame, metres=0.01)
    rig = (bpy.ops.wm.read_homefile(use_empty=True), imported(path))[1]
    add_tube(rig=rig, radius=0.05, height=0.2)
    export_scene(tmp_path)
    actor = Actor.load(tmp_path / rig.name)
    actor.add_clips(path, "captured")
    actor.play_action("captured", 33)
    kept = [name for name in segments if name in actor.skeleton.names]
    expected = placed(segments, 33, metres=0.001)
    assert len(kept) > 10
    np.testing.assert_allclose(
        [actor.joint_matrix(n)[:3, 3] for n in kept], [expected[n][:3, 3] for n in kept], atol=1e-4
    )
