"""A game skeleton from a control rig."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model
from support.exports import export_scene
from support.rigify import open_rigify
from support.rigs import channel, constrain, exported, message, weigh
from support.scenes import add_action, add_bend, add_box, add_mesh, add_rig, add_tube, turn
from support.three import play, read_index, validate
from support.truth import worst_mm


def parents_in(folder):
    skeleton = read_model(folder / read_index(folder)["model"]).skeleton
    return {
        name: skeleton.names[p] if p >= 0 else None for name, p in zip(skeleton.names, skeleton.parents, strict=True)
    }


def chain(*names):
    return {name: ((0, 0, n), (0, 0, n + 1), names[n - 1] if n else None) for n, name in enumerate(names)}


def test_only_bones_that_move_something_are_joints(empty_scene, tmp_path):
    bones = chain("master", "hips", "mechanism", "chest", "socket")
    bones |= dict.fromkeys(("control", "unused"), ((1, 0, 0), (1, 1, 0), "master"))
    rig = add_rig(bones=bones)
    for name in ("master", "mechanism", "socket"):
        rig.data.bones[name].use_deform = False
    body = weigh(add_box("body", parent=rig), rig, {"hips": 0.5, "chest": 0.5, "unused": 0.0})
    hat = add_box("hat", parent=rig, bone="socket")
    constrain(rig.pose.bones["mechanism"], "COPY_ROTATION", rig, "control")
    add_bend("nod", rig, bone="control", assign=True)
    exported(tmp_path)
    expected = {"rig": None, "hips": "rig", "chest": "hips", "socket": "chest", "hat": "socket", "body": "rig"}
    assert parents_in(tmp_path / "rig") == expected
    assert worst_mm(tmp_path / "rig", "nod", [body, hat]) <= 1


def test_a_rig_with_no_mesh_keeps_its_deforming_bones(empty_scene, tmp_path):
    rig = add_rig(bones=chain("hips", "chest", "control"))
    rig.data.bones["control"].use_deform = False
    add_bend("nod", rig, 90, bone="hips")
    exported(tmp_path)
    assert parents_in(tmp_path / "rig") == {"rig": None, "hips": "rig", "chest": "hips"}
    assert play(tmp_path / "rig", "nod", [1 / 3])[0].nodes["chest"][:3, 3] == pytest.approx([0, 0, 1], abs=1e-3)


@pytest.mark.once
def test_a_chain_of_a_thousand_bones(empty_scene, tmp_path):
    rig = add_rig(
        bones={f"b{n}": ((0, 0, n / 500), (0, 0, (n + 1) / 500), f"b{n - 1}" if n else None) for n in range(1000)}
    )
    body = weigh(add_box("body", (1, 1, 2), parent=rig), rig, {"b999": 1})
    add_bend("bend", rig, bone="b500", assign=True)
    export_scene(tmp_path)
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1


@pytest.mark.parametrize(
    "names",
    [("Arm.L", "ArmL"), ("body", "rig"), ("a b", "a_b"), ("a:b", "a_b"), ('q"[0]\\', "..."), ("骨", "body_1")],
)
def test_clips_bind_whatever_bones_are_called(empty_scene, tmp_path, names):
    rig = add_rig(bones=chain(*names))
    body = add_tube(rig=rig)
    for number in range(2):
        body.data.materials.append(bpy.data.materials.new("paint"))
        body.data.polygons[number].material_index = number
    keys = {channel(bone, "rotation_quaternion"): {1: turn(0), 11: turn(30 + 20 * n)} for n, bone in enumerate(names)}
    add_action("bend", rig, keys, assign=True)
    exported(tmp_path)
    (frame,) = play(tmp_path / "rig", "bend")
    renamed = read_index(tmp_path / "rig").get("joints", {})
    assert frame.warnings == () and names[0] not in renamed
    assert [frame.nodes[renamed.get(name, name)][1, 3] for name in names] == pytest.approx([0, 1], abs=1e-4)
    assert worst_mm(tmp_path / "rig", "bend", [body]) <= 1


def test_two_armatures_with_the_same_bones_are_one_tree(empty_scene, tmp_path):
    rig = add_rig()
    second = add_rig("second", location=(1, 0, 0))
    constrain(second, "CHILD_OF", rig, "upper", set_inverse_pending=False)
    meshes = [add_tube(rig=rig), add_tube("tail", second)]
    add_bend("bend", rig, assign=True)
    add_bend("wag", second, -40, assign=True)
    exported(tmp_path)
    assert list(parents_in(tmp_path / "rig").values()).count(None) == 1
    assert worst_mm(tmp_path / "rig", "bend", meshes) <= 1


@pytest.fixture
def human(tmp_path):
    """Rigify's human with a small tetrahedron on each deforming bone, in a clip that stretches its limbs."""
    rig = open_rigify("human", tmp_path / "rigify.blend")
    bpy.data.objects.remove(bpy.data.objects["metarig"])
    deforming = [bone for bone in rig.data.bones if bone.use_deform]
    corners = np.array([(0.03, 0, 0), (0, 0.03, 0), (0, 0, 0.03), (-0.02, -0.02, -0.02)])
    vertices = np.concatenate([corners + (bone.head_local + bone.tail_local) / 2 for bone in deforming])
    faces = [
        [4 * n + corner for corner in range(4) if corner != left] for n in range(len(deforming)) for left in range(4)
    ]
    weights = {bone.name: dict.fromkeys(range(4 * n, 4 * n + 4), 1.0) for n, bone in enumerate(deforming)}
    body = weigh(add_mesh("body", vertices, faces, parent=rig), rig, weights)
    moves = {
        "torso": (0, 0.1, -0.2),
        "hand_ik.L": (0.4, 0, 0.3),
        "foot_ik.R": (0, -0.6, 0.1),
        "jaw_master": (0, 0, 0.01),
    }
    keys = {channel(bone, "location"): {1: (0, 0, 0), 8: move} for bone, move in moves.items()}
    keys |= {channel(bone, "rotation_quaternion"): {1: turn(0), 8: turn(35, (1, 0, 1))} for bone in ("chest", "head")}
    add_action("lunge", rig, keys, assign=True)
    return rig, body


@pytest.mark.once
def test_a_rigify_human_is_one_tree_of_deforming_bones_and_exact_but_for_bendy_bones(human, tmp_path):
    rig, body = human
    report = export_scene(tmp_path / "bendy", correctives=0)
    assert [asset.name for asset in report.assets] == ["rig"] and len(report.problems) == 1, report.problems
    assert "bendy bones (DEF-" in message(report, "past-tolerance")
    assert 1 < worst_mm(tmp_path / "bendy/rig", "lunge", [body]) <= report.assets[0].clips[0].error_mm * 1.001

    assert export_scene(tmp_path / "bendy").problems == ()
    assert worst_mm(tmp_path / "bendy/rig", "lunge", [body]) <= 1

    for bone in rig.data.bones:
        bone.bbone_segments = 1 if bone.use_deform else bone.bbone_segments
    assert export_scene(tmp_path).problems == ()
    validate(tmp_path / "rig")
    assert worst_mm(tmp_path / "rig", "lunge", [body]) <= 1
    assert verify(tmp_path).problems == ()
    parents = parents_in(tmp_path / "rig")
    assert [name for name, parent in parents.items() if parent == "rig"] == ["DEF-spine", "body"]
    assert {name for name in parents if name in rig.data.bones} == {group.name for group in body.vertex_groups}
    above = {"DEF-thigh.L": "DEF-spine", "DEF-upper_arm.R": "DEF-shoulder.R", "DEF-hand.L": "DEF-forearm.L.001"}
    assert {name: parents[name].removesuffix("_stretch") for name in above} == above


@pytest.mark.parametrize(("stretch", "leaves"), [(1.00008, set()), (1.01, {"lower_stretch"})])
def test_a_stretch_as_slight_as_the_ik_solvers_noise_adds_no_leaf(empty_scene, tmp_path, stretch, leaves):
    rig = add_rig(bones={"lower": ((0, 0, 0), (0, 0, 0.5), None), "upper": ((0, 0, 0.5), (0, 0, 1), "lower")})
    body = add_tube(rig=rig, height=1.0)
    rig.data.bones["upper"].inherit_scale = "NONE"
    rig.pose.bones["lower"].scale.y = stretch
    add_bend("bend", rig)
    exported(tmp_path)
    assert set(parents_in(tmp_path / "rig")) == {"rig", "body", "lower", "upper", *leaves}
    assert worst_mm(tmp_path / "rig", "bend", [body], actions={rig: "bend"}) <= 1
