"""Trees built in code. `walk` slides the leg from 0 to 1 in a second, and `run` from 0 to 3 in half of one."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.runtime import Actor, Additive, Below, Blend1D, Blend2D, BlendTree, ClipNode, KitbakeError, Lerp, Masked
from support.puppet import degrees, names, near, x

pytestmark = pytest.mark.once


def tree_of(output, **nodes):
    clips = {name: ClipNode(name) for name in ("idle", "walk", "run", "strike", "bend", "march", "melt")}
    return BlendTree({**clips, **nodes, "out": output}, "out")


def limbs(actor):
    return x(actor, "leg"), x(actor, "arm.R")


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (ClipNode("walk", speed=0.5), (0.15, 0.3)),
        (ClipNode("walk", speed=-1), (0.7, 1.4)),
        (ClipNode("walk", speed=0), (0, 0)),
        (ClipNode("run", loop=False, speed=2), (3, 6)),
        (Lerp("idle", "walk", 0.25), (-0.675, -0.6)),
        (Lerp("walk", "walk", 0.25), (0.3, 0.6)),
        (Lerp("walk", "run"), ((0.4 + 1.2) / 2, (0.8 + 2.4) / 2)),  # One cycle of 0.75 s.
        (Lerp("walk", "run", sync=False), ((0.3 + 1.8) / 2, (0.6 + 3.6) / 2)),
        (Additive("walk", "strike"), (0.3, 3.6)),
        (Additive("walk", "strike", 0.5, reference="idle"), (0.8, 7.6)),
        (Masked("walk", "strike", Below("spine")), (0.3, 13)),
        (Masked("walk", "run", ["leg"], 0.5), ((0.3 + 1.8) / 2, 0.6)),
        (Masked("walk", "run", ["leg"], sync=True), (0.9, 0.6)),
    ],
)
def test_each_node_after_three_tenths_of_a_second(actor, node, expected):
    assert actor.play_tree(tree_of(node))
    actor.update(0.3)
    assert limbs(actor) == near(expected)


@pytest.mark.parametrize(("speed", "leg"), [(-5, -1), (0, -1), (0.25, -0.75), (1, 0), (2.5, 1.5), (4, 3), (9, 3)])
def test_a_line_mixes_the_two_neighbours_and_holds_at_its_ends(actor, speed, leg):
    actor.play_tree(tree_of(Blend1D("speed", {"end": 4, "idle": 0, "walk": 1}), end=ClipNode("run", speed=-1)))
    actor.parameters["speed"] = speed
    assert x(actor, "leg") == near(leg)


@pytest.mark.parametrize(
    ("place", "leg"),
    [
        ((0, 0), -1),
        ((1, 1), 3),
        ((0.5, 0), -0.5),
        ((0.5, 0.5), 0.75),
        ((0.25, 0.5), (-0.5 + 0 + 0.5 * 1 + 0.25 * 3) / 1.5),
        ((7, 9), 3),
        ((-4, 0.5), 0),
    ],
)
def test_a_plane_is_exact_on_its_points_and_mixes_between_them(actor, place, leg):
    corners = {"idle": (0, 0), "walk": (1, 0), "one": (0, 1), "three": (1, 1)}
    ends = {"one": ClipNode("walk", speed=-1), "three": ClipNode("run", speed=-1)}
    actor.play_tree(tree_of(Blend2D("x", "y", corners), **ends))
    actor.parameters.update(x=place[0], y=place[1])
    assert x(actor, "leg") == near(leg)


@given(st.sets(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1), st.floats(-5, 5), st.floats(-5, 5))
def test_any_plane_is_continuous_and_stays_between_its_inputs(puppet, points, across, along):
    actor = Actor.load(puppet)
    inputs = {f"n{number}": ClipNode("bend", speed=(-1) ** number) for number in range(len(points))}
    actor.play_tree(tree_of(Blend2D("x", "y", dict(zip(inputs, sorted(points), strict=True))), **inputs))
    actor.parameters.update(x=across, y=along)
    before = degrees(actor, "spine")
    actor.parameters.update(x=across + 1e-5, y=along - 1e-5)
    assert -0.01 <= before <= 90.01
    assert degrees(actor, "spine") == pytest.approx(before, abs=0.05)


def test_the_widest_and_deepest_tree_plays(actor):
    ring = [(math.cos(number * math.tau / 256), math.sin(number * math.tau / 256)) for number in range(256)]
    leaves = {f"n{number}": ClipNode("walk") for number in range(255)}
    levels = {f"l{n}": Blend2D("x", "y", dict(zip([f"l{n + 1}", *leaves], ring, strict=True))) for n in range(31)}
    tree = BlendTree({**leaves, **levels, "l31": ClipNode("walk")}, "l0")
    actor.play_tree(tree)
    actor.update(0.5)
    assert actor.vertices()[0] == pytest.approx([0.5, 0.5 + 0.25, 0], abs=1e-3)
    tree["l31"] = Lerp("n0", "n1")
    assert [problem.code for problem in tree.validate()] == ["graph-limit"] * 2


@given(st.lists(st.tuples(st.floats(0, 5), st.floats(0, 0.4)), max_size=30))
def test_cycles_stay_in_phase_whatever_the_parameter_does(puppet, steps):
    actor, phase = Actor.load(puppet), 0
    actor.play_tree(tree_of(Blend1D("speed", {"walk": 1, "run": 4})))
    for speed, seconds in steps:
        actor.parameters["speed"] = speed
        actor.update(seconds)
        running = min(max((speed - 1) / 3, 0), 1)
        phase += seconds / (1 - running / 2)
        if abs(phase - round(phase)) > 1e-5:
            assert x(actor, "leg") == near(phase % 1 * (1 + 2 * running))


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (Lerp("walk", "run", 0.4), "left right"),
        (Lerp("walk", "run", 0.6), "stomp"),
        (Lerp("walk", "run", 0.5), "left right"),
        (Masked("walk", "strike", Below("spine")), "hit left right"),
        (Additive("walk", "strike", 0.3), "left right"),
    ],
)
def test_only_the_heaviest_clip_fires_events(actor, node, expected):
    actor.play_tree(tree_of(node))
    assert sorted(names(actor.update(0.6))) == expected.split()


def test_the_roots_travel_is_blended(actor):
    actor.play_tree(tree_of(Masked("half", "walk", Below("spine")), half=Lerp("idle", "march", "pace")))
    actor.parameters["pace"] = 0.25
    actor.update(3)
    assert actor.root_travel == near([1.5, 0, 0])


def test_nodes_are_added_changed_and_removed_while_it_plays(actor):
    tree = tree_of(Lerp("idle", "walk", 1))
    actor.play_tree(tree)
    actor.update(0.2)
    tree["out"] = Lerp("walk", "run", 1)  # The run joins in phase.
    actor.update(0.1)
    assert x(actor, "leg") == near(0.4 * 3)
    tree["top"], tree.output = Masked("out", "strike", Below("spine")), "top"
    actor.update(0.05)
    assert limbs(actor) == near((1.5, 10.5))
    del tree["out"], tree["top"], tree["run"]
    tree.output = "walk"
    assert "left" not in names(actor.update(0.1))
    assert limbs(actor) == near((0.6, 1.2))


def test_an_upper_layers_mask_follows_the_edit(actor):
    tree = tree_of(ClipNode("strike"))
    actor.play_action("idle")
    actor.play_tree(tree, layer=1)
    assert limbs(actor) == near((-1, 10))
    tree["out"] = ClipNode("walk")
    actor.update(0.5)
    assert limbs(actor) == near((0.5, 1))


@pytest.mark.parametrize(
    ("edit", "code", "message"),
    [
        ({"out": Lerp("walk", "jog")}, "tree-missing-input", "jog: 'out' has this input"),
        ({"out": Lerp("walk", "a"), "a": Additive("b", "run"), "b": Lerp("a", "run")}, "tree-cycle", "a -> b -> a"),
        ({"out": ClipNode("wlak")}, None, "Did you mean 'walk'"),
        ({"out": Additive("walk", "melt")}, None, "cannot be added"),
    ],
)
def test_a_broken_tree_is_named_and_no_time_passes(actor, edit, code, message):
    tree = tree_of(ClipNode("strike"))
    actor.play_action("walk")
    actor.play_tree(tree, layer=1)
    actor.update(0.25)
    tree.update(edit)
    assert [problem.code for problem in tree.validate()] == ([code] if code else [])
    with pytest.raises(KitbakeError, match=message):
        actor.update(0.5)
    assert limbs(actor) == near((0.25, 12.5))
    tree["out"] = ClipNode("strike")
    assert names(actor.update(0.25)) == ["right", "hit"]


@pytest.mark.parametrize(
    "node",
    [
        Lerp("a", "b", 2),
        ClipNode("walk", speed=math.inf),
        Blend1D("p", {}),
        Blend1D("p", {"a": 1, "b": 1}),
        Blend1D("p", [("a", 1)]),
        Blend2D("p", "q", {"a": 1}),
        "walk",
    ],
)
def test_a_node_that_makes_no_sense_is_refused(node):
    with pytest.raises(KitbakeError, match=r"^bad\b"):
        BlendTree({"bad": node})


def test_actors_share_a_tree_but_not_its_time(puppet):
    tree, actors = tree_of(Lerp("idle", "walk", "pace")), [Actor.load(puppet) for _ in range(2)]
    for actor, pace, seconds in zip(actors, (1, 0.5), (0.25, 0.5), strict=True):
        actor.parameters["pace"] = pace
        for _ in range(2):
            assert actor.play_tree(tree)
            actor.update(seconds / 2)
    assert [x(actor, "leg") for actor in actors] == near([0.25, -0.25])
