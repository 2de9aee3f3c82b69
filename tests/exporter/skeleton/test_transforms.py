"""Scale, mirrors, shear and parenting, against Blender's own meshes."""

import random

import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.distance import distance_mm
from support.exports import export_scene
from support.rigs import channel, constrain, exported, weigh
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, reset, turn
from support.three import play, read_index, validate
from support.truth import sample, worst_mm

PLACEMENTS = {
    "small": {"scale": (0.01, 0.01, 0.01)},
    "large": {"scale": (100, 100, 100)},
    "turned": {"rotation_euler": (1.57, 0.3, 2), "location": (4, 5, 6)},
    "mirrored": {"scale": (-1, 1, 1), "rotation_euler": (0, 0, 0.5)},
    "inside out": {"scale": (-1.37, -1.37, -1.37)},
    "uneven": {"scale": (1, -2, 0.5), "rotation_euler": (0.4, 0, 0)},
    "delta": {"delta_scale": (2, 2, 2), "delta_location": (1, 0, 0), "delta_rotation_euler": (0, 1, 0)},
}


def each_mm(folder, clip, meshes, frames, actions=None):
    """The worst distance of any mesh from its own counterpart, also where it has shrunk to a point."""
    index = read_index(folder)
    played = play(folder, clip, [(frame - index["clips"][clip]["frames"][0]) / 30 for frame in frames])
    return max(
        distance_mm(frame.meshes[mesh.name].vertices + index["origin"], expected)
        for mesh in meshes
        for frame, expected in zip(played, sample([mesh], frames, actions), strict=True)
    )


def volume(mesh):
    """Positive where the faces point outward."""
    return np.linalg.det((mesh.vertices - mesh.vertices.mean(axis=0))[mesh.triangles]).sum()


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_a_placed_armature_has_its_true_size_and_outward_faces(empty_scene, tmp_path, placement):
    rig = add_rig()
    body = weigh(add_box("body", location=(0, 0, 1), parent=rig), rig, {"lower": 0.3, "upper": 0.7})
    hat, sword = (add_box(name, location=(0.3, 0.1, 0), parent=rig, bone="upper") for name in ("hat", "sword@rig"))
    add_bend("bend", rig, axis=(1, 0.3, 0))
    for name, value in PLACEMENTS[placement].items():
        setattr(rig, name, value)
    exported(tmp_path)
    folder, tolerance = tmp_path / "rig", read_index(tmp_path / "rig")["tolerance_mm"]
    assert tolerance < 0.03 if placement == "small" else tolerance <= 1
    assert worst_mm(folder, "bend", [body, hat], actions={rig: "bend"}) <= tolerance
    assert worst_mm(folder, "bend", [sword], actions={rig: "bend"}, item="sword") <= tolerance
    for item in (None, "sword"):
        for mesh in play(folder, "bend", [0.2], item, normals=True)[0].meshes.values():
            assert volume(mesh) > 0
            assert np.einsum("vc,vc->v", mesh.normals, mesh.vertices - mesh.vertices.mean(axis=0)).mean() > 0


@pytest.mark.parametrize("scale", [(0, 0, 0), (1, 0, 1), (0, 0, 1), (-1, 1, 1)])
@pytest.mark.parametrize("inherit", ["FULL", "NONE"])
def test_a_bone_scaled_to_nothing_spoils_no_clip(empty_scene, tmp_path, scale, inherit):
    rig = add_rig()
    rig.data.bones["upper"].inherit_scale = inherit
    shown = [add_tube(rig=rig), add_box("hat", parent=rig, bone="upper")]
    keys = {channel("lower", "scale"): {1: (1, 1, 1), 5: scale, 8: scale, 11: (1, 1, 1)}}
    add_action("vanish", rig, keys | {channel("upper", "rotation_quaternion"): {1: turn(10), 11: turn(70, (1, 1, 0))}})
    add_bend("bend", rig)
    exported(tmp_path)
    assert max(each_mm(tmp_path / "rig", clip, shown, range(1, 12), {rig: clip}) for clip in ("vanish", "bend")) <= 1


@pytest.mark.parametrize("shrunk", ["rig", "body"])
def test_an_object_grows_from_nothing(empty_scene, tmp_path, shrunk):
    rig = add_rig()
    body = add_tube(rig=rig)
    keys = {channel("upper", "rotation_quaternion"): {1: turn(50), 11: turn(0)}}
    grow = {"scale": {1: (0, 0, 0), 11: (1, 1, 1)}}
    add_action("pop", rig, keys | grow if shrunk == "rig" else keys, assign=True)
    if shrunk == "body":
        add_action("grow", body, grow, assign=True)
    bpy.context.scene.frame_set(1)
    exported(tmp_path)
    assert each_mm(tmp_path / "rig", "pop", [body], range(1, 12)) <= 1
    assert np.ptp(play(tmp_path / "rig", None)[0].vertices, axis=0) == pytest.approx([0.4, 2, 0.4])


def test_a_flattened_object_is_flat_at_rest_too(empty_scene, tmp_path):
    mat = add_box("mat")
    mat.scale, mat.rotation_euler = (5, 3, 0), (0.5, 0, 1)
    exported(tmp_path)
    assert distance_mm(play(tmp_path / "mat", None)[0].vertices, sample([mat], [1])[0]) <= 1


@pytest.mark.parametrize("parent_scale", [(1, 1, 1), (1, 1.5, 1)])
def test_a_mirrored_bone_turns_smoothly_between_frames(empty_scene, tmp_path, parent_scale):
    rig = add_rig()
    arm = weigh(add_box("arm", location=(0.4, 0, 1.5), parent=rig), rig, {"upper": 1})
    rig.data.bones["upper"].inherit_scale, rig.pose.bones["upper"].rotation_mode = "FIX_SHEAR", "XYZ"
    rig.pose.bones["upper"].scale, rig.pose.bones["lower"].scale = (-1, 1, 1), parent_scale
    keys = {channel("upper", "rotation_euler"): {0: (0, 0, 0), 60: (0, 3, 6)}}
    add_action("spin", rig, keys, interpolation="LINEAR", assign=True)
    exported(tmp_path)
    assert each_mm(tmp_path / "rig", "spin", [arm], np.arange(0.5, 60)) <= 5


def test_children_of_a_stretched_bone_inherit_its_scale_each_in_their_way(empty_scene, tmp_path):
    ways = ("FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY")
    bones = {"arm": ((0, 0, 0), (0, 0, 1), None)}
    for n, way in enumerate(ways):
        bones |= {way: ((n, 0, 1), (n + 0.4, 0.2, 1.6), "arm"), f"{way} tip": ((n, 0, 2), (n, 0.5, 2), way)}
    rig = add_rig(bones=bones)
    boxes = [weigh(add_box(f"on {b}", location=bones[b][1], parent=rig), rig, {b: 1}) for b in bones]
    keys = {channel("arm", "scale"): {1: (1, 1, 1), 11: (0.7, 1.8, 0.9)}}
    for way in ways:
        rig.data.bones[way].inherit_scale = way
        keys[channel(way, "rotation_quaternion")] = {1: turn(0), 11: turn(50, (1, 0, 1))}
    add_action("stretch", rig, keys)
    exported(tmp_path)
    assert worst_mm(tmp_path / "rig", "stretch", boxes, actions={rig: "stretch"}) <= 1
    assert worst_mm(tmp_path / "rig", "stretch", boxes, np.arange(1.5, 11), actions={rig: "stretch"}) <= 20


@pytest.mark.parametrize("name", ["prop", "prop@rig"])
@pytest.mark.parametrize("way", ["bone", "relative", "child of", "pending", "copy", "armature", "vertex"])
def test_a_prop_follows_a_constrained_bone(empty_scene, tmp_path, way, name):
    rig = add_rig(location=(2, 0, 0))
    body, aim = add_tube(rig=rig), add_object("aim", location=(3, 1, 2))
    constrain(rig.pose.bones["upper"], "DAMPED_TRACK", aim)
    add_action("sway", rig, {channel("lower", "rotation_quaternion"): {1: turn(20), 11: turn(-40)}}, assign=True)
    prop = add_box(
        name, location=(0.3, 0, 0), **({"parent": rig, "bone": "upper"} if way in ("bone", "relative") else {})
    )
    rig.data.bones["upper"].use_relative_parent = way == "relative"
    if way in ("child of", "pending"):
        holder = constrain(prop, "CHILD_OF", rig, "upper", set_inverse_pending=False)
    elif way == "copy":
        constrain(prop, "COPY_TRANSFORMS", rig, "upper")
    elif way == "armature":
        target = constrain(prop, "ARMATURE").targets.new()
        target.target, target.subtarget = rig, "upper"
    elif way == "vertex":
        prop.parent, prop.parent_type, prop.parent_vertices = body, "VERTEX_3", (40, 50, 70)
    if way == "pending":
        bpy.context.scene.frame_set(7)
        holder.set_inverse_pending = True
        export_scene(tmp_path)
        assert holder.set_inverse_pending and np.array_equal(holder.inverse_matrix, np.eye(4))
        bpy.context.scene.frame_set(1)
    else:
        exported(tmp_path)
    shown = {"objects": [prop], "item": "prop"} if "@" in name else {"objects": [prop, body]}
    assert worst_mm(tmp_path / "rig", "sway", **shown) <= 1


def random_scale(chance, extremes=()):
    kind = chance.choice(["none", "none", "even", "stretch", "stretch", "mirror", *extremes])
    sizes = [chance.uniform(0.5, 1.7) for _ in range(3)]
    if kind in ("mirror", "flat"):
        sizes[chance.randrange(3)] *= -1 if kind == "mirror" else 0
    return {"none": (1, 1, 1), "even": sizes[:1] * 3, "zero": (0, 0, 0)}.get(kind, sizes)


def random_rig(seed):
    """An asset `top` with a clip `move`. Returns its meshes."""
    chance = random.Random(seed)

    def vector(reach=1.0):
        return np.array([chance.uniform(-reach, reach) for _ in range(3)])

    def place(ob):
        ob.location, ob.rotation_euler, ob.scale = vector(), vector(3), random_scale(chance)
        return ob

    # Blender's own skinning gives noise where an object is flat, so only bones are.
    def motion(path, rotation, turned, extremes=("zero",)):
        keys = {"location": lambda: vector(0.3), rotation: turned, "scale": lambda: random_scale(chance, extremes)}
        return {path(name): {f: make() for f in (1, 4, 6)} for name, make in keys.items() if chance.random() < 0.6}

    bones = {}
    for number in range(chance.randint(2, 6)):
        head = vector()
        bones[f"b{number}"] = (head, head + vector(0.3) + 0.4, chance.choice([None, *bones, *bones]))
    top = place(add_object("top")) if chance.random() < 0.5 else None
    rig = place(add_rig("rig" if top else "top", bones, parent=top))
    keys = {channel("b0", "location"): {1: (0, 0, 0), 6: (0.1, 0, 0)}}
    for bone in rig.data.bones:
        bone.inherit_scale = chance.choice(["FULL"] * 4 + ["FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY"])
        bone.use_inherit_rotation, bone.use_local_location = chance.random() < 0.8, chance.random() < 0.8
        keys |= motion(
            lambda name, bone=bone: channel(bone.name, name),
            "rotation_quaternion",
            lambda: turn(chance.uniform(-170, 170), vector()),
            ("zero", "flat"),
        )
    body = place(add_box("body", (1, 1.2, 1.4), parent=rig))
    weigh(body, rig, {b: {v: chance.random() for v in range(7) if chance.random() < 0.6} for b in [*bones][-4:]})
    prop = place(add_box("prop", parent=rig, bone=chance.choice([*bones])))
    trinket = place(add_box("trinket", parent=prop))
    keys |= motion(str, "rotation_euler", vector) if chance.random() < 0.3 else {}
    add_action("move", rig, keys, assign=True)
    for ob in filter(None, (top, body, prop)):
        if chance.random() < 0.3 and (own := motion(str, "rotation_euler", vector)):
            add_action(f"{ob.name} move", ob, own, assign=True)
    return [body, prop, trinket]


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_any_rig_is_exact(tmp_path_factory, seed):
    reset()
    meshes, out = random_rig(seed), tmp_path_factory.mktemp("random")
    assert export_scene(out).problems == ()
    validate(out)
    assert each_mm(out / "top", "move", meshes, range(1, 7)) <= 1
