"""Actors that are posed together. The truth is each one's twin, posed alone."""

import random

import numpy as np
import pytest

from kitbake.runtime import Actor, Below, Crowd, KitbakeError, LookAt
from support.graphs import EVERYTHING
from support.puppet import names, near

pytestmark = pytest.mark.once


def busy(puppet, graph, seed):
    """An actor that does something of its own."""
    chance, actor = random.Random(seed), Actor.load(puppet)
    if seed % 3 == 1:
        actor.use_graph(graph, state=chance.choice(["move", "élan"]))
        actor.parameters.update(speed=chance.uniform(0, 4), side=chance.random())
        actor.update(chance.random())
        actor.trigger("strike")
    for _ in range(seed % 4):
        actor.play_action(
            chance.choice(["walk", "strike", "bend", "twist", "veer"]),
            layer=chance.randint(seed % 3 == 1, 2),
            blendin=chance.choice([0, 9]),
            play_mode=chance.choice(["play", "loop", "ping_pong"]),
            blend_mode=chance.choice(["blend", "replace", "add"]),
            weight=chance.choice([0.4, 1]),
            mask=chance.choice([None, Below("spine")]),
        )
        actor.update(chance.random())
    actor.in_place = seed % 5 == 0
    if seed % 7 == 0:
        actor.modifiers.append(LookAt(actor, "spine", (3, 2, 1)))
    return actor


def test_each_actor_does_in_a_crowd_what_it_does_alone(puppet, tmp_path):
    (tmp_path / "graph.xml").write_text(EVERYTHING, encoding="utf-8")
    alone, together = ([busy(puppet, tmp_path / "graph.xml", seed) for seed in range(60)] for _ in range(2))
    crowd = Crowd(together)
    for seconds in (0, 0.05, 0.4, 2):
        assert crowd.update(seconds) == [actor.update(seconds) for actor in alone]
        for method in ("node_matrices", "skinning_matrices"):
            matrices = getattr(crowd, method)()
            assert matrices.dtype == np.float32
            np.testing.assert_allclose(matrices, [getattr(actor, method)() for actor in alone], atol=2e-4, rtol=1e-5)


def test_a_crowd_grows_and_shrinks_and_its_results_stay_as_they_were(puppet):
    crowd, results = Crowd([]), []
    assert crowd.node_matrices().size == crowd.skinning_matrices().size == 0
    for count in (3, 4001, 2999, 1):
        crowd.actors = [Actor.load(puppet)] * (count - 1) + [Actor.load(puppet)]
        crowd.actors[-1].play_action("walk", 6)
        results.append(crowd.node_matrices()[:, crowd.actors[0].joint_index("leg"), 0, 3])
    assert [(len(legs), legs.sum(), legs[-1]) for legs in results] == [(n, 0.5, 0.5) for n in (3, 4001, 2999, 1)]


def test_an_actor_of_a_crowd_is_still_an_actor(puppet):
    crowd = Crowd(Actor.load(puppet) for _ in range(2))
    crowd.actors[1].play_action("strike")
    assert [names(events) for events in crowd.update(0.5)] == [[], ["hit"]]
    assert crowd.actors[1].slot_matrix("hand")[0, 3] == near(20)


def test_two_models_make_no_crowd(puppet):
    with pytest.raises(KitbakeError, match="a crowd for each model"):
        Crowd([Actor.load(puppet), Actor.load(puppet / "sword.glb")]).node_matrices()
