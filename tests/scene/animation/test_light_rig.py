from contextlib import closing, contextmanager
from dataclasses import replace

import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitbake.exporter.pipeline import verify
from kitbake.scene.animation.keyed_channels import KeyedChannels
from kitbake.scene.animation.rig_parts import find_parts
from kitbake.scene.blender.dependencies import Dependencies
from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.read import bone_motion, light_rig
from kitbake.scene.staging.stage import staged
from kitbake.scene.storage.read_choices import read_choices
from support.exports import contents, export_scene
from support.rigs import add_strip, channel, constrain, drive, exported, weigh
from support.scenes import add_action, add_box, add_object, add_rig, reset, save, turn
from support.teams import assert_same, baked, link_rig
from support.truth import playing, worst_mm

FRAMES = np.array([1, 3.5, 6, 9])
CONSTRAINTS = (
    *("COPY_TRANSFORMS", "COPY_TRANSFORMS", "COPY_LOCATION", "COPY_ROTATION", "COPY_SCALE", "DAMPED_TRACK"),
    *("LOCKED_TRACK", "STRETCH_TO", "LIMIT_DISTANCE", "TRACK_TO", "LIMIT_ROTATION", "CHILD_OF", "ARMATURE", "IK"),
)


@contextmanager
def lightened(rig):
    """The rig's light copy or None, and its takes by their actions."""
    (asset,) = find_library(read_choices()).assets
    with staged(asset, KeyedChannels(asset), Dependencies(), 0) as stage:
        stage.play(None)
        with closing(stage.steps([rig], [1], simulate=False)) as steps:
            wanted = [bone.name for bone in rig.data.bones if bone.use_deform]
            light = light_rig.light_rig(stage, rig, rig.evaluated_get(next(steps)), wanted)
        yield light, {take.action: take for take in asset.takes}


def stepped(rig, action):
    with playing({rig: action}):
        matrices = []
        for frame in FRAMES:
            bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
            matrices.append([np.array(bone.matrix) for bone in rig.pose.bones if bone.bone.use_deform])
    return np.array(matrices)


def read_property(driver, rig, path):
    variable = driver.variables.new()
    variable.name = "x"
    variable.targets[0].id, variable.targets[0].data_path = rig, path


def add_random_constraint(rig, bone, earlier, rng):
    kind, target = rng.choice(CONSTRAINTS), rng.choice(earlier[-4:] if rng.random() < 0.8 else earlier)
    constraint = constrain(bone, kind, influence=rng.choice([1, 1, 1, 0.4, 0]), mute=bool(rng.random() < 0.1))
    if kind == "ARMATURE":
        link = constraint.targets.new()
        link.target, link.subtarget = rig, target
    elif kind == "LIMIT_ROTATION":
        constraint.use_limit_x, constraint.max_x = True, 0.2
        constraint.owner_space = rng.choice(["LOCAL", "WORLD"])
    else:
        constraint.target, constraint.subtarget = rig, target
    if kind == "IK":
        constraint.chain_count = 1
    elif kind not in ("ARMATURE", "CHILD_OF", "LIMIT_ROTATION") and rng.random() < 0.4:
        constraint.owner_space, constraint.target_space = rng.choice(["LOCAL", "LOCAL", "LOCAL", "WORLD", "POSE"], 2)
    for name, value in {"use_y": False, "invert_x": True, "use_offset": True, "mix_mode": "AFTER"}.items():
        if kind.startswith("COPY") and hasattr(constraint, name) and rng.random() < 0.15:
            setattr(constraint, name, value)
    if rng.random() < 0.2:
        read_property(drive(constraint, "influence", "x / 2"), rig, channel(rng.choice(earlier), "location[0]"))


def add_random_rig(rng):
    """Two controls that clips key, and below them bones of which some have constraints and drivers."""
    names = [f"b{n}" for n in range(16)]
    parents = [None, None, *(names[rng.integers(max(n - 3, 0), n)] for n in range(2, len(names)))]
    rig = add_rig("rig", {name: (*rng.uniform(-1, 1, (2, 3)), up) for name, up in zip(names, parents, strict=True)})
    rig.rotation_euler, rig.scale = rng.uniform(-1, 1, 3), (1, 1, rng.choice([1, 1, 1, 1.5]))
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.roll = rng.uniform(-3, 3)
        bone.inherit_scale = rng.choice(["FULL", "FULL", "AVERAGE", "NONE"])
        bone.use_inherit_rotation, bone.use_local_location, bone.use_deform = (
            rng.random(3) < (0.95, 0.8, 0.7)
        ).tolist()
        bone.use_connect = bool(rng.random() < 0.2)
    bpy.ops.object.mode_set(mode="OBJECT")
    for number, name in enumerate(names[2:], 2):
        bone = rig.pose.bones[name]
        bone.location = rng.uniform(0, 0.5, 3)
        for _ in range(rng.choice([0, 0, 1, 2])):
            add_random_constraint(rig, bone, names[:number], rng)
        if rng.random() < 0.05:
            drive(bone, "location", "frame / 20", index=1)
        elif rng.random() < 0.05:
            drive(bone, "location", "x", index=1, rig=rig, bone=rng.choice(names[:number]))
    weigh(add_box("body", parent=rig), rig, {"b0": 1})
    for clip in ("first", "second"):
        keys = {}
        for name in ("b0", "b1", *rng.choice(names, rng.integers(2))):
            keys[channel(name, "location")] = {frame: rng.uniform(0, 0.5, 3) for frame in (1, 9)}
            keys[channel(name, "rotation_quaternion")] = {
                f: turn(rng.uniform(0, 80), rng.uniform(-1, 1, 3)) for f in (1, 9)
            }
        keys[channel(rng.choice(names), "scale")] = dict.fromkeys((1, 9), (1, rng.choice([1, 1, 1.3]), 1))
        add_action(clip, rig, keys)
    bpy.context.view_layer.update()
    return rig


def test_it_equals_the_whole_rig():
    carried = []

    @settings(max_examples=50)
    @given(st.integers(0, 10**6))
    def check(seed):
        reset()
        rig = add_random_rig(np.random.default_rng(seed))
        expected = {clip: stepped(rig, clip) for clip in ("first", "second")}
        with lightened(rig) as (light, takes):
            if light:
                light.expect(dict.fromkeys(takes.values(), FRAMES))
            for clip, take in takes.items() if light else ():
                if (found := light.pose_matrices(take, FRAMES)) is not None:
                    np.testing.assert_allclose(found, expected[clip], rtol=1e-3, atol=1e-3)
                    carried.append(len(rig.data.bones) - len(bpy.data.armatures[".kitbake"].bones))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kitbake.scene.animation.rig_parts._LEAST_PART", 1)
        check()
    assert len(carried) > 40
    assert np.mean(carried) > 2


def add_control_rig():
    """An arm that a switch gives to IK or FK, with a sword, and eight fingers that look at each other."""
    bones = {
        "upper": ((0, 0, 0), (0, 0.1, 1), None),
        "lower": ((0, 0.1, 1), (0, 0, 2), "upper"),
        "goal": ((0, 0, 1.8), (0, 1, 1.8), None),
        "fk": ((0, 0, 0), (0, 0.1, 1), None),
        "switch": ((1, 0, 0), (1, 0, 1), None),
        "arm": ((0, 0, 0), (0, 0.1, 1), None),
        "hand": ((0, 0, 2), (0, 0, 2.2), "lower"),
    }
    fingers = [f"finger{n}" for n in range(8)]
    bones |= {name: ((n / 20, 0, 2.2), (n / 20, 0, 2.4), "hand") for n, name in enumerate(fingers)}
    rig = add_rig("rig", bones)
    pose = rig.pose.bones
    for name in ("upper", "lower", "goal", "fk", "switch", "hand"):
        pose[name].bone.use_deform = False
    constrain(pose["lower"], "IK", rig, "goal", chain_count=2)
    constrain(pose["arm"], "COPY_TRANSFORMS", rig, "upper")
    pose["switch"]["fk"] = 0.0
    switched = constrain(pose["arm"], "COPY_TRANSFORMS", rig, "fk")
    read_property(drive(switched, "influence", "x"), rig, 'pose.bones["switch"]["fk"]')
    for name in fingers[1:]:
        constrain(pose[name], "DAMPED_TRACK", rig, fingers[0], influence=0.3)
    body = weigh(add_box("body", parent=rig), rig, {"arm": {0: 1, 1: 1}, "finger3": dict.fromkeys(range(2, 8), 1)})
    add_box("sword@rig", parent=rig, bone="finger7")
    for number in range(3):
        add_reach(f"reach{number}", rig, {}, end=9 - number // 2, far=number / 4)
    return rig, body


def add_reach(name, rig, more, end=9, far=0.3):
    return add_action(name, rig, {channel("goal", "location"): {1: (0, 0, 0), end: (far, 0.5, -0.4)}, **more})


def kept_bones(rig):
    with lightened(rig) as (light, _):
        return light and set(bpy.data.armatures[".kitbake"].bones.keys())


@pytest.fixture
def always_light(monkeypatch):
    """The takes that have been played on a light rig."""
    played, play = [], light_rig.LightRig.pose_matrices
    monkeypatch.setattr(bone_motion, "_WORTH_A_COPY", 0)
    monkeypatch.setattr(light_rig.LightRig, "pose_matrices", lambda *given: played.append(given[1]) or play(*given))
    return played


ARM = {"upper", "lower", "goal", "arm"}


def test_what_no_clip_moves_or_switches_on_is_left_out(empty_scene):
    rig, _ = add_control_rig()
    add_reach("keyed at rest", rig, {channel("finger2", "location"): {1: (0, 0, 0), 9: (0, 0, 0)}})
    assert kept_bones(rig) == ARM
    add_reach("switch", rig, {'pose.bones["switch"]["fk"]': {1: 1.0}})
    assert kept_bones(rig) == ARM | {"switch", "fk"}
    add_reach("point", rig, {channel("finger2", "location"): {1: (0, 0.1, 0)}})
    assert kept_bones(rig) == ARM | {"switch", "fk", "hand", "finger0", "finger2"}


def test_a_rig_that_reads_another_object_has_no_copy(empty_scene):
    rig, _ = add_control_rig()
    target = add_object("target", parent=rig)
    constrain(rig.pose.bones["fk"], "COPY_LOCATION", target)
    assert kept_bones(rig) == ARM
    constrain(rig.pose.bones["goal"], "COPY_LOCATION", target)
    assert kept_bones(rig) is None


def test_an_export_plays_as_blender_does_and_alike_for_a_clip_alone(empty_scene, always_light, tmp_path):
    rig, body = add_control_rig()
    add_reach("stretch", rig, {channel("upper", "scale"): {1: (1, 1, 1), 9: (1.5, 1, 1)}})
    exported(tmp_path)
    assert len(always_light) == 4
    for clip in ("reach1", "reach2", "stretch"):
        assert worst_mm(tmp_path / "rig", clip, [body], actions={rig: clip}) <= 1
    assert worst_mm(tmp_path / "rig", "reach2", ["sword@rig"], actions={rig: "reach2"}, item="sword") <= 1
    together = contents(tmp_path)
    (tmp_path / "rig" / "rig.reach2.glb").unlink()
    assert len(baked(export_scene(tmp_path))) == 1
    assert_same(contents(tmp_path), together)


def test_a_rig_that_is_being_posed_is_left_as_it_was(empty_scene, always_light, tmp_path):
    rig, _ = add_control_rig()
    rig.pose.bones["goal"].custom_shape = add_box("WGT-goal")
    rig.data.use_mirror_x, rig.data.bones["fk"].hide = True, True
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="POSE")
    rig.hide_select = True
    exported(tmp_path)
    assert len(always_light) == 3


def test_an_nla_track_plays_on_the_copy(empty_scene, always_light, tmp_path):
    rig, _ = add_control_rig()
    add_strip(rig, bpy.data.actions["reach1"], track="combo")
    add_strip(rig, bpy.data.actions["reach2"], start=12, track="combo", use_reverse=True)
    exported(tmp_path)
    assert any(binding.nla_tracks for take in always_light for binding in take.bindings)
    assert verify(tmp_path).problems == ()


def test_a_library_override_gets_a_copy(empty_scene, always_light, tmp_path):
    add_control_rig()
    collection = bpy.data.collections.new("hero")
    bpy.context.scene.collection.children.link(collection)
    for ob in bpy.data.objects:
        collection.objects.link(ob)
    save(tmp_path / "rig.blend")
    rig = link_rig(tmp_path / "rig.blend", tmp_path / "clips.blend")
    add_reach("own", rig, {})
    assert kept_bones(rig) == ARM
    exported(tmp_path / "out")
    assert always_light


def test_the_whole_rig_is_stepped_where_the_check_finds_the_copy_wrong(
    empty_scene, always_light, tmp_path, monkeypatch
):
    def without_ik(*arguments):
        return replace(find_parts(*arguments), kept=frozenset(ARM - {"arm"}), anchors=wrong)

    rig, body = add_control_rig()
    wrong = {"arm": "goal", **{f"finger{n}": "lower" for n in range(8)}}
    monkeypatch.setattr(light_rig, "find_parts", without_ik)
    exported(tmp_path, correctives=0)
    assert always_light
    for clip in ("reach0", "reach2"):
        assert worst_mm(tmp_path / "rig", clip, [body], actions={rig: clip}) <= 1
