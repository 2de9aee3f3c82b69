"""Object transforms, shape keys and material values, from Blender through an export into the runtime."""

import bpy
import numpy as np
import pytest

from kitbake.runtime import Actor
from support.distance import distance_mm
from support.exports import export_scene
from support.scenes import add_action, add_box, add_rig, add_tube
from support.truth import evaluated, step

COLOR = "/pbrMetallicRoughness/baseColorFactor"


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_one_call_plays_all_that_a_take_animates(empty_scene, tmp_path, mode):
    box = add_box("lamp")
    box.shape_key_add(name="Basis")
    box.shape_key_add(name="dent").data[0].co.x += 0.3
    material = bpy.data.materials.new("glass")
    if not material.node_tree:
        material.use_nodes = True
    box.data.materials.append(material)
    color = material.node_tree.nodes["Principled BSDF"].inputs["Base Color"]
    moves = {"location": {5: (0, 0, 0), 15: (1, 2, 0)}, "rotation_euler": {5: (0, 0, 0), 15: (0, 1, 2)}}
    add_action("swing", box, moves, assign=True)
    add_action("dent", box.data.shape_keys, {'key_blocks["dent"].value': {5: 0, 15: 1}}, assign=True)
    fade = {color.path_from_id("default_value"): {5: (1, 0, 0, 1), 15: (0, 0.5, 1, 1)}}
    add_action("fade", material.node_tree, fade, assign=True)
    export_scene(tmp_path, mode=mode, origin="world")
    lamp = Actor.load(tmp_path / "lamp")
    lamp.play_action("swing")
    for frame in step(range(5, 16)):
        assert lamp.get_action_frame() == pytest.approx(frame)
        assert distance_mm(lamp.vertices(), evaluated([box])) <= 1
        np.testing.assert_allclose(lamp.material_values()["glass"][COLOR], color.default_value, atol=0.01)
        lamp.update(1 / 30)


def test_a_game_that_follows_the_roots_travel_shows_what_blender_does(empty_scene, tmp_path):
    rig = add_rig()
    body = add_tube(rig=rig)
    stride = {'pose.bones["lower"].location': {1: (0, 0, 0), 16: (0, 0, 1.5)}}  # The bone's z is Blender's -Y.
    add_action("stride", rig, stride, interpolation="LINEAR", assign=True)
    export_scene(tmp_path, root_motion=True)
    actor, position = Actor.load(tmp_path / "rig"), np.zeros(3)
    actor.in_place = True
    actor.play_action("stride", play_mode="loop")
    for _ in step(range(1, 16)):
        assert distance_mm(actor.vertices() + position, evaluated([body])) <= 1
        actor.update(1 / 30)
        position += actor.root_travel
    actor.update(1.25)
    assert actor.root_travel == pytest.approx([0, 0, 3.75], abs=1e-3)
