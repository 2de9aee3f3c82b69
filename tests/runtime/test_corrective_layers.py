"""Correctives go with their joints through layers and fades. The truth is Blender, posed as the joints are."""

import bpy
import numpy as np
import pytest

from kitbake.runtime import Actor, Below
from support.deforming import add_cloth, add_grid
from support.distance import distance_mm
from support.exports import export_scene
from support.graphs import clip, graph_text, split, state
from support.hazards import preserve_volume
from support.posing import posed_error_mm
from support.rigs import channel
from support.scenes import add_action, add_bend, add_mesh, add_rig, add_tube, skin, turn
from support.truth import sample

ARMS = {"left": -2, "right": 2}
BONES = {"hips": ((0, 0, -1), (0, 0, -0.9), None)}
for side, x in ARMS.items():
    BONES |= {side: ((x, 0, 0), (x, 0, 1), "hips"), f"{side}_hand": ((x, 0, 1), (x, 0, 2), side)}


def twist(rig, name, **degrees):
    keys = {
        channel(f"{side}_hand", "rotation_quaternion"): {1: turn(0), 11: turn(by, (0, 1, 0))}
        for side, by in degrees.items()
    }
    add_action(name, rig, keys)


@pytest.fixture(params=["body", "sleeves@rig"])
def arms(request, empty_scene, tmp_path):
    """Two arms in one mesh, which only ever twist together. Gives the folder and the mesh."""
    rig, tube = add_rig(bones=BONES), add_tube(radius=0.1, rings=17)
    points, faces = [v.co[:] for v in tube.data.vertices], [p.vertices[:] for p in tube.data.polygons]
    bpy.data.objects.remove(tube)
    both = np.concatenate([np.add(points, (x, 0, 0)) for x in ARMS.values()])
    body = add_mesh(request.param, both, [*faces, *np.add(faces, len(points)).tolist()], parent=rig)
    skin(body, rig)
    preserve_volume(rig, body)
    twist(rig, "both", left=100, right=100)
    twist(rig, "still", left=0.5, right=0.5)
    assert export_scene(tmp_path).problems == ()
    return tmp_path / "rig", body


def load(folder):
    actor = Actor.load(folder)
    for item in actor.items:
        actor.equip(item)
    return actor


@pytest.mark.parametrize(("below", "above"), [("still", "both"), ("both", "still")])
def test_a_mask_covers_its_own_limbs_correctives(arms, below, above):
    actor = load(arms[0])
    actor.play_action(below, 11)
    actor.play_action(above, 11, layer=1, mask=Below("left"))
    assert posed_error_mm(actor, *arms) <= 1


def test_an_additive_layer_adds_them(arms):
    actor = load(arms[0])
    actor.play_action("still", 1, 1)
    actor.play_action("both", 11, layer=1, blend_mode="add", reference="still", mask=Below("right"))
    assert posed_error_mm(actor, *arms) <= 1


def test_a_graphs_regions_keep_theirs(arms, tmp_path):
    actor = load(arms[0])
    (tmp_path / "graph.xml").write_text(graph_text(state("idle", split("left", clip("still"), clip("both")))))
    actor.use_graph(tmp_path / "graph.xml")
    actor.update(9 / 30)
    assert posed_error_mm(actor, *arms) <= 1


def test_a_fade_is_no_worse_than_without_them(arms, tmp_path):
    export_scene(tmp_path / "off", correctives=0)
    worst = []
    for folder in (arms[0], tmp_path / "off/rig"):
        actor, errors = load(folder), []
        actor.play_action("both", 11)
        actor.play_action("still", blendin=10)
        for _ in range(9):
            actor.update(1 / 30)
            errors.append(posed_error_mm(actor, folder, arms[1]))
        worst.append(max(errors))
    assert worst[0] < 0.6 * worst[1]


def test_a_clip_of_another_fit_leaves_them_at_rest(arms, tmp_path):
    twist(bpy.data.objects["rig"], "other", left=20)
    export_scene(tmp_path / "other", tolerance=0.3)
    actor = load(arms[0])
    (name,) = actor.add_clips(tmp_path / "other/rig/rig.other.glb")
    actor.play_action(name, 10)
    assert posed_error_mm(actor, *arms) < 2


def test_cloth_that_hangs_on_a_bone_goes_with_that_bones_layer(empty_scene, tmp_path):
    rig = add_rig()
    add_tube(rig=rig)
    cape = add_grid("cape@rig", parent=rig, bone="upper")
    add_cloth(cape)
    add_bend("bend", rig), add_bend("nod", rig, 1, frames=(1, 3))
    export_scene(tmp_path, prefer="bones")
    actor = load(tmp_path / "rig")
    actor.play_action("nod")
    actor.play_action("bend", 9, layer=1)
    assert distance_mm(actor.vertices("cape"), sample([cape], [1, 9], {rig: "bend"})[1]) <= 1
