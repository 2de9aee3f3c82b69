"""The exported elf in the runtime, against Blender and three.js."""

import bpy
import numpy as np
import pytest

from kitbake.runtime import Actor
from support import elven
from support.distance import distance_mm
from support.graphs import ROOT
from support.three import play
from support.truth import TO_GLTF, evaluated, playing, step

PARTS = [None, *elven.ITEMS]
GRAPH = ROOT / "examples" / "elven.graph.xml"


@pytest.fixture(params=["elf_export", "elf_frames_export"])
def folder(request):
    return request.getfixturevalue(request.param)


def equipped(folder):
    actor = Actor.load(folder)
    for item in elven.ITEMS:
        actor.equip(item)
    return actor


@pytest.fixture(scope="module")
def blender_shows(elf_blend):
    """Clip -> for each frame, the vertices of each part and the right hand's matrix."""
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    rig, shown = bpy.data.objects["elven"], {}
    for clip, frames in elven.FRAMES.items():
        with playing(elven.actions(clip)):
            shown[clip] = [
                (
                    [evaluated([name]) for name in elven.OBJECTS],
                    np.array(rig.matrix_world @ rig.pose.bones["hand.R"].matrix),
                )
                for _ in step(frames)
            ]
    return shown


@pytest.mark.parametrize("clip", elven.FRAMES)
def test_played_vertices_are_within_a_millimetre_of_blender(folder, blender_shows, clip):
    actor = equipped(folder)
    actor.play_action(clip)
    for parts, hand in blender_shows[clip]:
        for item, expected in zip(PARTS, parts, strict=True):
            assert distance_mm(actor.vertices(item), expected) <= 1, (item, actor.get_action_frame())
        np.testing.assert_allclose(actor.joint_matrix("hand.R")[:3, 3], TO_GLTF @ hand[:3, 3], atol=1e-3)
        np.testing.assert_allclose(actor.joint_matrix("hand.R")[:3, :3], TO_GLTF @ hand[:3, :3], atol=1e-2)
        actor.update(1 / 60)
        actor.update(1 / 60)
    assert not actor.is_playing_action()


@pytest.mark.once
@pytest.mark.parametrize("item", PARTS)
def test_between_frames_vertices_and_normals_equal_those_of_three_js(folder, item):
    actor, times = equipped(folder), np.arange(0.004, 0.6, 0.047)
    actor.play_action("run")
    for time, frame in zip(times, play(folder, "run", times, item, normals=True), strict=True):
        actor.set_action_frame(1 + 30 * time)
        (mesh,) = frame.meshes.values()
        np.testing.assert_allclose(actor.vertices(item), mesh.vertices, atol=5e-5)
        np.testing.assert_allclose(actor.normals(item), mesh.normals, atol=2e-3)


def test_a_strike_on_layer_1_leaves_the_walking_legs_alone(elf_export):
    both, walking, striking = actors = [equipped(elf_export) for _ in range(3)]
    for actor, clip, layer in ((both, "walk", 0), (both, "strike", 1), (walking, "walk", 0), (striking, "strike", 0)):
        actor.play_action(clip, layer=layer)
    for _ in range(8):
        for actor in actors:
            actor.update(0.09)
        for joint in ("hips", "foot.L", "foot.R"):
            np.testing.assert_allclose(both.joint_matrix(joint), walking.joint_matrix(joint), atol=1e-6)
        reaches = [
            np.linalg.inv(actor.joint_matrix("spine")) @ actor.slot_matrix("hand_r") for actor in (both, striking)
        ]
        np.testing.assert_allclose(*reaches, atol=1e-5)
        # The cape is cloth from the walk, but its collar stays on the chest that the strike turns.
        collar = np.argsort(walking.model("cape").meshes[0].primitives[0].positions[:, 1])[-9:]
        pinned = [
            (actor.vertices("cape")[collar] - actor.joint_matrix("chest")[:3, 3]) @ actor.joint_matrix("chest")[:3, :3]
            for actor in (both, walking)
        ]
        np.testing.assert_allclose(*pinned, atol=5e-3)


def test_the_example_graph_reaches_each_state_in_both_modes(folder, blender_shows):
    actor = equipped(folder)
    actor.use_graph(GRAPH)
    actor.trigger("strike")
    actor.update(0.4)
    assert (actor.state, len(actor.vertices("cape")) > 0) == ("standingAttack", True)
    actor.trigger("forward")
    actor.update(0.2)
    actor.trigger("strike")
    actor.update(1.1)  # The walk began 39 frames ago, and has 24.
    assert actor.state == "move"
    for item, expected in zip(PARTS, blender_shows["walk"][15][0], strict=True):
        assert distance_mm(actor.vertices(item), expected) <= 1, item


def test_the_example_graph_strikes_on_the_run_without_breaking_stride(elf_export):
    striker, runner = actors = [equipped(elf_export) for _ in range(2)]
    for actor in actors:
        actor.use_graph(GRAPH)
        actor.parameters["speed"] = 3
        actor.trigger("forward")
        actor.update(0.5)
    striker.trigger("strike")
    states, heard = [], []
    for _ in range(70):
        heard += [event.name for event in striker.update(1 / 60)]
        runner.update(1 / 60)
        states.append(striker.state)
        np.testing.assert_allclose(striker.joint_matrix("foot.L"), runner.joint_matrix("foot.L"), atol=1e-5)
    assert (states.count("attack"), states[-1], heard.count("hit")) == (47, "move", 1)
    np.testing.assert_allclose(striker.vertices("sword"), runner.vertices("sword"), atol=1e-5)
