"""One actor as the equipment of another. A bare file of the puppet wears the puppet."""

import numpy as np
import pytest

from kitbake.runtime import Actor, Crowd, KitbakeError
from support.puppet import HEIGHTS, NAMES, TRIANGLE, body, near, skeleton, slide, track, write

pytestmark = pytest.mark.once

AT_REST = TRIANGLE + np.array([0, 0.25, 0])  # With its saved shape key.


def load(folder, tracks=(), tree=None):
    return Actor.load(folder / write(folder / "wearer.glb", [body()], tracks, tree))


@pytest.fixture
def wearer(tmp_path):
    wearer = load(tmp_path, [slide("leg", 0, 4)])
    wearer.play_action("clip")
    return wearer


def test_it_rides_on_a_joint_and_plays_its_own_clips(wearer, actor):
    wearer.equip(actor, "leg")
    actor.play_action("walk")
    events = wearer.update(0.5)
    assert [(event.item, event.name) for event in events] == [("puppet", "left"), ("puppet", "right")]
    assert wearer.equipped == ("puppet",)
    assert wearer.vertices("puppet") == near(AT_REST + np.array([2, 0.5, 0]) + np.outer([0.5, 0, 1], [1, 0, 0]))
    assert wearer.skinning_matrices("puppet")[0, :3, 3] == near([2.5, 0.5, 0])
    assert wearer.slot_matrix("hand")[:3, 3] == near([3, 2.5, 0])
    wearer.unequip(actor)
    wearer.update(0.2)
    assert (wearer.equipped, actor.get_action_frame()) == ((), 6)


def test_it_brings_what_it_wears_and_takes_the_wearers_sliders(wearer, actor):
    actor.equip("sword")
    actor.set_shape_key("smile", 3)
    wearer.equip(actor, "leg")
    wearer.set_shape_key("tall", 1)
    assert wearer.vertices("puppet") == near(
        np.concatenate([TRIANGLE + np.array([0, 1.5, 3]), TRIANGLE + np.array([0, 2.5, 0])])
    )
    assert actor.shape_keys()["body"].tolist() == [3, 0.25]


def test_a_mirrored_joint_mirrors_it(tmp_path, actor):
    wearer = load(tmp_path, [track("leg", "scale", [0], [[1, 1, -2]])])
    wearer.play_action("clip")
    wearer.equip(actor, "leg")
    (surface,) = wearer.surfaces("puppet")
    assert (surface.mirrored, surface.normals[0]) == (True, near([0, 0, -1]))


def test_one_that_several_wear_advances_once(tmp_path, actor):
    crowd = Crowd(load(tmp_path) for _ in range(3))
    for wearer in crowd.actors:
        wearer.equip(actor, "leg")
    actor.play_action("walk")
    assert [len(events) for events in crowd.update(0.1)] == [1, 1, 1]
    crowd.actors.reverse()
    crowd.update(0.1)
    crowd.actors[1].update(0.1)
    assert actor.get_action_frame() == near(4)


def test_nothing_carries_itself(wearer, actor):
    wearer.equip(actor, "leg")
    for asset in (actor, wearer):
        with pytest.raises(KitbakeError, match="this actor, or carries it"):
            actor.equip(asset, "hand")
    assert actor.equipped == ()


def test_with_no_slot_it_follows_the_joints(wearer, actor):
    wearer.equip(actor)
    wearer.update(0.5)
    assert wearer.vertices("puppet") == near(AT_REST + np.outer([2, 0, 0], [1, 0, 0]))


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (skeleton([name.replace("leg", "fin") for name in NAMES]), "lacks these bones: leg"),
        (skeleton(heights=[*HEIGHTS[:3], 0.7, *HEIGHTS[4:]]), r"elsewhere: arm\.R"),
    ],
)
def test_another_rig_is_refused(tmp_path, actor, tree, message):
    wearer = load(tmp_path, tree=tree)
    for wear in (lambda: wearer.equip(actor), lambda: wearer.equip("tunic", source=actor)):
        with pytest.raises(KitbakeError, match=message):
            wear()
    assert wearer.equipped == ()


def test_bad_input(wearer, actor, puppet):
    with pytest.raises(KitbakeError, match="Name a slot"):
        wearer.equip(Actor.load(puppet / "sword.glb"))
    with pytest.raises(KitbakeError, match="a loaded Actor"):
        wearer.equip(puppet)
    with pytest.raises(KitbakeError, match="source"):
        wearer.equip("sword", source=puppet)
