"""The measuring tools, tried on Blender's own glTF exporter and on worked values: they must be able to fail."""

import json
import math

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.distance import distance_mm, nearest
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube
from support.snapshot import changes, snapshot
from support.three import play_file, validate
from support.truth import evaluated, sample, worst_mm


@given(st.integers(0, 1000), st.sampled_from([0, 1e-4, 0.01, 1, 100]))
def test_nearest_agrees_with_trying_every_pair(seed, noise):
    random = np.random.default_rng(seed)
    cloud = random.normal(size=(60, 3))
    points = cloud[:40] + noise * random.normal(size=(40, 3))
    assert nearest(points, cloud) == pytest.approx(np.linalg.norm(points[:, None] - cloud, axis=2).min(axis=1))


def test_distance_counts_both_ways():
    one, two = [(0, 0, 0)], [(0, 0, 0), (0, 0.003, 0.004)]
    assert distance_mm(one, two) == distance_mm(two, one) == pytest.approx(5)
    assert distance_mm(one, []) == distance_mm(one, [(math.nan, 0, 0)]) == math.inf


def test_vertices_come_in_gltf_axes(empty_scene):
    add_box("box", location=(1, 2, 3))
    assert evaluated(["box"]).mean(axis=0) == pytest.approx((1, 3, -2))


@pytest.fixture
def stock_export(empty_scene, tmp_path):
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("bend", rig, 90, frames=(0, 10), assign=True)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "rig.glb"))
    clips = {"bend": {"file": "rig.glb", "mode": "bones", "frames": [0, 10]}}
    (tmp_path / "rig.kit.json").write_text(json.dumps({"model": "rig.glb", "origin": [0, 0, 0], "clips": clips}))
    return tmp_path


def test_the_right_action_matches_and_another_does_not(stock_export):
    add_bend("less", bpy.data.objects["rig"], 89, frames=(0, 10))
    assert worst_mm(stock_export, "bend", ["body"], actions={"rig": "bend"}) < 0.05
    assert worst_mm(stock_export, "bend", ["body"], actions={"rig": "less"}) == pytest.approx(17.6, abs=0.3)


def test_normals_and_nodes_follow_the_joints(stock_export):
    (frame,) = play_file(stock_export / "rig.glb", stock_export / "rig.glb", [1 / 3], normals=True)
    assert pytest.approx(np.array([(0, 0, 1), (0, 1, 0)]), abs=1e-5) == frame.nodes["upper"][:3, 1:4:2].T
    body = frame.meshes["body"]
    a, b, c = body.vertices[body.triangles].transpose(1, 0, 2)
    faces = np.cross(b - a, c - a)
    agreement = (faces * body.normals[body.triangles[:, 0]]).sum(axis=1) / np.linalg.norm(faces, axis=1)
    assert np.median(agreement) > 0.99


def test_a_mesh_at_scale_0_is_hidden(empty_scene, tmp_path):
    add_action("go", add_box("box"), {"scale": {0: (1, 1, 1), 3: (0, 0, 0)}}, assign=True)
    bpy.ops.export_scene.gltf(filepath=str(path := tmp_path / "box.glb"))
    assert [len(frame.vertices) for frame in play_file(path, path, [0, 0.1])] == [24, 0]


def test_the_validator_fails_a_damaged_file(stock_export):
    validate(stock_export)
    path = stock_export / "rig.glb"
    path.write_bytes(path.read_bytes().replace(b'"VEC3"', b'"VEC2"', 1))
    with pytest.raises(AssertionError, match="not valid"):
        validate(stock_export)


def test_sampling_leaves_no_trace_and_a_snapshot_would_show_one(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("bend", rig)
    add_action("slide", rig, {"location": {1: (0, 0, 0), 5: (1, 0, 0)}})
    rig.pose.bones["upper"].rotation_quaternion = (0, 1, 0, 0)
    before = snapshot()
    (slid,) = sample(["body"], [5], {rig: "slide"})
    assert slid.max(axis=0) == pytest.approx((1.2, 2, 0.2))
    assert changes(before) == {}
    rig.animation_data.use_nla = False
    assert changes(before) == {"Object rig.animation_data.use_nla": (True, False)}


def test_text_and_instances_count_as_vertices(empty_scene):
    text = add_object("text", bpy.data.curves.new("text", "FONT"))
    text.data.body = "I"
    assert len(evaluated([text])) == 4
    collection = bpy.data.collections.new("kit")
    collection.objects.link(add_box("box"))
    holder = add_object("holder", location=(0, 0, 5))
    holder.instance_type, holder.instance_collection = "COLLECTION", collection
    assert evaluated([holder]).mean(axis=0) == pytest.approx((0, 5, 0), abs=1e-6)
