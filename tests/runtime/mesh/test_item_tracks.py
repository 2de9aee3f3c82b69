"""Items with nodes and tracks of their own, what sits on them, and what they hide."""

import numpy as np
import pytest

from kitbake.runtime import Actor, Blend1D, BlendTree, ClipNode, KitbakeError
from support.graphs import clip, graph_text, split, state
from support.puppet import TRIANGLE, add_items_with_tracks, build, moved, near

pytestmark = pytest.mark.once


def pulled(actor, item="bow"):
    """How far the item's `cord` has slid."""
    return float(actor.vertices(item)[1, 2])


def test_tracks_play_in_step_and_reach_no_other_item(archer):
    archer.play_action("walk", play_mode="loop")
    archer.update(1.25)
    archer.equip("bow")
    archer.equip("robe")
    hand, flex = np.array([0.5, 2, 0]), np.array([0.25, 0, 0])
    assert archer.vertices("bow") == near(TRIANGLE + hand + flex + np.outer([0, 0.25, 0.25], [0, 0, 1]))
    assert archer.vertices("robe") == near(TRIANGLE + np.array([[0.25, 0, 0], [0, 0, 0.5], [0.5, 0, 0]]))
    assert archer.skinning_matrices("bow")[1, :3, 3] == near([0.5, 2, 0.25])
    archer.play_action("idle")
    assert (pulled(archer), pulled(archer, "robe"), archer.shape_keys("bow")["limb"]) == (0, 0, [0])


def test_an_added_item_follows_the_joints_in_mesh_frames(archer):
    archer.equip("robe")
    archer.play_action("melt")
    archer.update(0.5)
    assert archer.vertices("robe") == near(TRIANGLE + np.array([[0, 0, 0], [0, 0, 1], [4, 0, 0]]))


@pytest.mark.parametrize(("target", "expected"), [("strike", 0.75 * 0.5 + 0.25 * 11), ("idle", 0.75 * 0.5)])
def test_they_cross_fade(archer, target, expected):
    archer.equip("bow")
    archer.play_action("walk")
    archer.update(0.5)
    archer.play_action(target, blendin=4)
    archer.update(0.1)
    assert (pulled(archer), archer.shape_keys("bow")["limb"][0]) == (near(expected), near(0.75 * 0.5))


def test_they_go_on_through_more_fades_than_are_kept(archer):
    archer.equip("bow")
    archer.play_action("strike")
    expected = 10
    for number in range(7):
        archer.play_action(("idle", "run")[number % 2], blendin=10)
        archer.update(0.1)
        expected *= 0.9
    assert pulled(archer) == near(expected)


@pytest.mark.parametrize(
    ("above", "options", "expected"),
    [
        ("strike", {}, 15),
        ("strike", {"weight": 0.5, "mask": ["leg"]}, 7.75),
        ("strike", {"blend_mode": "add"}, 5.5),
        ("bend", {}, 0.5),
        ("bend", {"blend_mode": "replace"}, 0),
    ],
)
def test_a_layer_passes_on_the_tracks_that_it_has(archer, above, options, expected):
    archer.equip("bow")
    archer.play_action("walk")
    archer.play_action(above, layer=1, **options)
    archer.update(0.5)
    assert pulled(archer) == near(expected)


def test_they_play_in_blend_trees_and_graphs(archer, tmp_path):
    archer.equip("bow")
    nodes = {"a": ClipNode("walk"), "b": ClipNode("strike"), "mix": Blend1D("speed", {"a": 0, "b": 1})}
    archer.parameters["speed"] = 0.5
    archer.play_tree(BlendTree(nodes, output="mix"))
    archer.update(0.5)
    assert pulled(archer) == pytest.approx(7.75, abs=1e-3)
    (tmp_path / "graph.xml").write_text(graph_text(state("idle", split("spine", clip("strike"), clip("idle")))))
    archer.use_graph(tmp_path / "graph.xml")
    archer.update(0.2)
    assert pulled(archer) == near(12)


def test_another_actor_plays_them_in_its_clip_of_that_name(archer, tmp_path):
    other = Actor.load(build(tmp_path))
    other.equip("bow", source=archer)
    other.equip("robe", source=archer)
    other.play_action("walk")
    other.update(0.5)
    assert (pulled(other), pulled(other, "robe"), other.hidden_parts) == (near(0.5), near(1), ("body",))
    with pytest.raises(KitbakeError, match="fits no slot"):
        other.equip("robe", "hand", source=archer)


def test_things_sit_on_an_items_slots_and_go_with_it(archer):
    with pytest.raises(KitbakeError, match="no such slot"):
        archer.equip("sword", "nock")
    archer.equip("bow")
    archer.equip("sword", "nock")
    archer.play_action("walk")
    archer.update(0.5)
    assert archer.vertices("sword") == moved(1, 5, 0.5)
    assert archer.slot_matrix("cord")[:3, 3] == near([1, 2, 0.5])
    archer.equip("bow", "leg")
    assert archer.vertices("sword") == moved(0.5, 3.5, 0.5)
    for place in ("nock", "sword/sword"):
        with pytest.raises(KitbakeError, match="no such slot"):
            archer.equip("bow", place)
    archer.unequip("bow")
    assert archer.equipped == ()


def test_two_items_slots_are_told_apart_and_hide_with_them(archer):
    archer.equip("bow")
    archer.equip("sling", "leg")
    with pytest.raises(KitbakeError, match="bow/nock, sling/nock"):
        archer.slot_matrix("nock")
    archer.equip("sword", "sling/nock")
    archer.play_action("walk")
    assert (archer.is_visible("sword"), len(archer.vertices("sword"))) == (False, 0)
    archer.play_action("run")
    assert archer.vertices("sword") == moved(0, 3.5, 0)


@pytest.mark.parametrize(
    ("item", "clip", "hidden"),
    [("robe", "melt", True), ("robe", "burst", True), ("sling", "run", True), ("sling", "walk", False)],
)
def test_parts_are_hidden_while_the_item_shows(archer, item, clip, hidden):
    archer.play_action(clip)
    archer.equip(item)
    assert archer.hidden_parts == ("body",) * hidden
    assert [len(archer.surfaces()), len(archer.vertices()), len(archer.normals())] == ([0] * 3 if hidden else [1, 3, 3])
    archer.unequip(item)
    assert len(archer.vertices()) == 3


def test_a_missing_file_of_tracks_is_named(tmp_path):
    actor = Actor.load(add_items_with_tracks(build(tmp_path)))
    (tmp_path / "bow.strike.glb").unlink()
    actor.equip("bow")
    actor.preload("walk")
    with pytest.raises(KitbakeError, match=r"bow\.strike\.glb"):
        actor.preload("strike")
