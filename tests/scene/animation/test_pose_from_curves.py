import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitbake.scene.animation.fcurves import read_curves
from kitbake.scene.animation.pose_from_curves import PoseFromCurves
from support.random_curves import INTERPOLATIONS, MODIFIERS, add_random_action
from support.scenes import add_action, add_bend, add_object, add_rig, curves_of, reset

FRAMES = [-2, 1, 2.5, 7, 11.25, 16, 20, 23]
CHANNELS = ("location", "scale", "rotation_quaternion", "rotation_euler", "rotation_axis_angle")
BONES = st.fixed_dictionaries(
    {
        "rotation_mode": st.sampled_from(["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]),
        "inherit_scale": st.sampled_from(["FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY"]),
        "use_inherit_rotation": st.booleans(),
        "use_local_location": st.booleans(),
        "use_connect": st.booleans(),
        "mirrored": st.sampled_from([False, False, True]),
        "keyed": st.sets(st.sampled_from(CHANNELS), min_size=1),
    }
)


def stepped(rig, names, frames):
    matrices = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)
        matrices.append([np.array(rig.pose.bones[name].matrix) for name in names])
    return np.array(matrices)


def random_rig(bones, rng):
    parents = [None, *(f"b{rng.integers(max(n - 2, 0), n)}" for n in range(1, len(bones)))]
    rig = add_rig("rig", {f"b{n}": (*rng.uniform(-1, 1, (2, 3)), parent) for n, parent in enumerate(parents)})
    bpy.ops.object.mode_set(mode="EDIT")
    for number, options in enumerate(bones):
        bone = rig.data.edit_bones[f"b{number}"]
        bone.roll = rng.uniform(-3, 3)
        for name in ("inherit_scale", "use_inherit_rotation", "use_local_location", "use_connect"):
            setattr(bone, name, options[name])
    bpy.ops.object.mode_set(mode="OBJECT")
    for number, options in enumerate(bones):
        bone = rig.pose.bones[f"b{number}"]
        bone.rotation_mode = options["rotation_mode"]
        bone.location, bone.rotation_euler = rng.uniform(-1, 1, (2, 3))
        bone.scale = rng.uniform(0.8, 1.5, 3) * (-1 if options["mirrored"] else 1, 1, 1)
        bone.rotation_quaternion, bone.rotation_axis_angle = rng.uniform(0.5, 1.5, (2, 4))
    return rig


def test_it_equals_stepping():
    answered = []

    @settings(max_examples=60)
    @given(
        st.lists(BONES, min_size=3, max_size=6),
        st.integers(0, 10**6),
        st.lists(st.sampled_from(INTERPOLATIONS), min_size=1),
        st.lists(st.sampled_from(MODIFIERS), max_size=2),
    )
    def compare(bones, seed, interpolations, modifiers):
        bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
        rig = random_rig(bones, np.random.default_rng(seed))
        paths = [f'pose.bones["b{n}"].{name}' for n, options in enumerate(bones) for name in sorted(options["keyed"])]
        action = add_random_action(rig, paths, seed, interpolations, modifiers)
        names = [f"b{n}" for n in range(len(bones) - 1, 0, -1)]
        direct = PoseFromCurves(rig, names).pose_matrices(read_curves(action, None), FRAMES)
        answered.append(direct is not None)
        if direct is not None:
            truth = stepped(rig, names, FRAMES)
            np.testing.assert_allclose(direct, truth, atol=5e-5 * np.abs(truth).max())

    reset()
    compare()
    assert np.mean(answered) > 0.8


@pytest.fixture
def rig(empty_scene):
    chain = {f"b{n}": ((0, 0, n), (0, 0.1, n + 1), f"b{n - 1}" if n else None) for n in range(4)}
    return add_rig("rig", {**chain, "side": ((1, 0, 0), (1, 0, 1), None)})


def constrain(rig, bone, kind, **settings):
    constraint = rig.pose.bones[bone].constraints.new(kind)
    for name, value in {"target": add_object("target", location=(1, 1, 1)), **settings}.items():
        setattr(constraint, name, value)


def key(rig, path, value):
    rig.keyframe_insert(path, frame=1)
    curves_of(rig.animation_data.action)[-1].keyframe_points[0].co.y = value


def orphan(rig):
    key(rig, 'pose.bones["side"].scale', 2)
    curves_of(rig.animation_data.action)[-1].data_path = 'pose.bones["gone"].scale'


UNSURE = {
    "constraint": lambda rig: constrain(rig, "b1", "COPY_LOCATION"),
    "constraint above": lambda rig: constrain(rig, "b0", "COPY_LOCATION"),
    "IK from below": lambda rig: constrain(rig, "b3", "IK"),
    "IK without its tail": lambda rig: constrain(rig, "b3", "IK", chain_count=2, use_tail=False),
    "driver": lambda rig: rig.pose.bones["b0"].driver_add("location", 0),
    "driven flag": lambda rig: rig.data.bones["b1"].driver_add("use_inherit_rotation"),
    "keyed flag": lambda rig: rig.data.keyframe_insert('bones["b1"].use_inherit_rotation'),
    "keyed rotation mode": lambda rig: key(rig, 'pose.bones["b1"].rotation_mode', 1),
    "keyed object": lambda rig: key(rig, "location", 1),
    "rest position": lambda rig: setattr(rig.data, "pose_position", "REST"),
    "no quaternion": lambda rig: setattr(rig.pose.bones["b0"], "rotation_quaternion", (0, 0, 0, 0)),
}
SURE = {
    "constraint elsewhere": lambda rig: constrain(rig, "side", "COPY_LOCATION"),
    "muted constraint": lambda rig: constrain(rig, "b1", "COPY_LOCATION", mute=True),
    "short IK below": lambda rig: constrain(rig, "b3", "IK", chain_count=1),
    "driver elsewhere": lambda rig: rig.pose.bones["side"].driver_add("location", 0),
    "custom property": lambda rig: (rig.pose.bones["b1"].__setitem__("x", 0.0), key(rig, 'pose.bones["b1"]["x"]', 1)),
    "missing bone": orphan,
    "scale of 0": lambda rig: setattr(rig.pose.bones["b0"], "scale", (0, 0, 0)),
    "quotes in a name": lambda rig: setattr(rig.data.bones["b0"], "name", 'a"]\\.b'),
}


@pytest.mark.parametrize("case", [*UNSURE, *SURE])
def test_it_answers_only_where_curves_alone_move_the_bones(rig, case):
    action = add_bend("bend", rig, bone="b1", assign=True)
    (UNSURE | SURE)[case](rig)
    direct = PoseFromCurves(rig, ["b1"]).pose_matrices(read_curves(action, None), FRAMES)
    if case in UNSURE:
        assert direct is None
    else:
        np.testing.assert_allclose(direct, stepped(rig, ["b1"], FRAMES), atol=1e-5)


def test_without_curves_it_holds_the_pose(rig):
    rig.pose.bones["b0"].location = (1, 2, 3)
    direct = PoseFromCurves(rig, ["b3"]).pose_matrices(None, [1, 2])
    np.testing.assert_allclose(direct, stepped(rig, ["b3"], [1, 2]), atol=1e-5)


def test_a_long_clip(rig):
    action = add_action("long", rig, {'pose.bones["b0"].location': {1: (0, 0, 0), 700: (1, 2, 3)}}, assign=True)
    direct = PoseFromCurves(rig, ["b3"]).pose_matrices(read_curves(action, None), np.arange(700))
    np.testing.assert_allclose(direct[::99], stepped(rig, ["b3"], range(0, 700, 99)), atol=1e-5)
