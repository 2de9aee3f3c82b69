"""The rules of a graph. In a second, `walk` slides the leg from 0 to 1 and the arm to 2; `idle` holds both at -1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.runtime import Actor, KitbakeError
from support.graphs import EVERYTHING, clip, default, element, graph_text, leaving, split, state, to
from support.puppet import build, names, near, x

pytestmark = pytest.mark.once

KEEP = "<keepPreviousState/>"
SPEED = '<parameter name="speed"/>'
BASICS = state("idle") + state("walk") + state("run") + state("strike") + SPEED
ATTACK = state("attack", split("spine", KEEP, clip("strike")))


@pytest.fixture
def use(actor, tmp_path):
    """Play a graph of the basic states and these parts. Called again, it reloads."""

    def use(*parts, initial="idle", basics=BASICS):
        (tmp_path / "graph.xml").write_text(graph_text(basics + "".join(parts), initial), encoding="utf-8")
        actor.use_graph(tmp_path / "graph.xml")

    return use


def limbs(actor):
    return x(actor, "leg"), x(actor, "arm.R")


def when(**comparisons):
    return element("condition", parameter="speed", **comparisons)


def test_a_transition_names_its_target_at_once_and_fades_between_moving_clips(actor, use):
    use(leaving("walk", to("run", "faster", 0.4)), initial="walk")
    actor.update(0.2)
    assert actor.trigger("faster") is True
    assert (actor.state, actor.state_time, x(actor, "leg")) == ("run", 0, near(0.2))
    actor.update(0.1)
    assert x(actor, "leg") == near(0.75 * 0.3 + 0.25 * 0.6)
    actor.update(0.3)
    assert (x(actor, "leg"), actor.state_time) == near((2.4, 0.4))


def test_an_action_that_leads_nowhere_is_false_and_a_misspelt_one_warns(actor, use):
    use(leaving("walk", to("run", "faster")))
    assert actor.trigger("faster") is False
    with pytest.warns(UserWarning, match="Did you mean 'faster'"):
        assert actor.trigger("fastr") is False
    with pytest.raises(KitbakeError, match="Did you mean 'speed'"):
        actor.parameters["sped"] = 1
    assert actor.state == "idle"


@pytest.mark.parametrize(("loop", "clip_name", "leg"), [(None, "walk", 0.25), ("false", "walk", 1)])
def test_a_clip_loops_as_the_index_says_unless_told(actor, use, loop, clip_name, leg):
    use(state("own", clip(clip_name, loop=loop)), initial="own")
    actor.update(1.25)
    assert x(actor, "leg") == near(leg)


def test_sets_nest_and_the_outermost_override_wins(actor, use):
    use(
        element("transitionSet", to("walk", "go", 9), default("run", 5, 9), name="inner"),
        element("transitionSet", element("transitionSet", ref="inner", blendTime=4, action="start"), name="outer"),
        leaving("idle", element("transitionSet", ref="outer", blendTime=1)),
        leaving("walk", element("transitionSet", ref="outer", toState="strike", after=2)),
    )
    assert actor.trigger("start")
    actor.update(0.5)
    assert x(actor, "leg") == near((-1 + 0.5) / 2)
    actor.update(2.5)  # A second into a fade of four, to the strike's end.
    assert (actor.state, x(actor, "arm.R")) == ("strike", near(0.75 * 0 + 0.25 * 20))


def test_own_transitions_win_over_sets_and_both_over_any_state(actor, use):
    use(
        leaving("*", to("strike", "go")),
        element("transitionSet", to("run", "go"), name="shared"),
        leaving("idle", element("transitionSet", ref="shared"), to("walk", "go")),
        leaving("walk", element("transitionSet", ref="shared")),
    )
    assert [actor.trigger("go") and actor.state for _ in range(4)] == ["walk", "run", "strike", False]


def test_a_transition_to_its_own_state_starts_it_again(actor, use):
    use(leaving("strike", to("strike", "again", 0.2)), initial="strike")
    actor.update(0.5)
    actor.trigger("again")
    actor.update(0.1)
    assert x(actor, "arm.R") == near((16 + 11) / 2)


@pytest.mark.parametrize(
    ("comparisons", "taken"),
    [
        ({"above": 2}, [3]),
        ({"atLeast": 2}, [2, 3]),
        ({"below": 2}, [1]),
        ({"atMost": 2}, [1, 2]),
        ({"equals": 2}, [2]),
        ({"above": 1, "below": 3}, [2]),
    ],
)
def test_conditions_guard_an_action(actor, use, comparisons, taken):
    use(leaving("idle", to("idle", "go", 0, when(**comparisons))))
    for speed in (1, 2, 3):
        actor.parameters["speed"] = speed
        assert actor.trigger("go") == (speed in taken)


def test_conditions_alone_start_a_transition_once(actor, use):
    use(leaving("*", to("walk", None, 0, when(above=1))))
    actor.update(1)
    assert actor.state == "idle"
    actor.parameters["speed"] = 2
    for _ in range(3):
        actor.update(0.1)
    assert (actor.state, x(actor, "leg")) == ("walk", near(0.3))


@pytest.mark.parametrize("steps", [1, 3, 7, 60])
def test_default_transitions_keep_the_overshoot_however_time_is_cut(actor, use, steps):
    use(leaving("idle", default("strike", 0.25)), leaving("strike", default("run")), leaving("run", default("walk")))
    events = [event for _ in range(steps) for event in actor.update(2 / steps)]
    assert (actor.state, actor.state_time, x(actor, "leg")) == ("walk", near(0.25), near(0.25))
    assert names(events) == ["hit", "done", "stomp", "left"]


def test_a_default_transition_waits_for_its_conditions(actor, use):
    use(leaving("strike", default("walk", None, 0, when(above=1))), initial="strike")
    actor.update(3)
    assert actor.state == "strike"
    actor.parameters["speed"] = 2
    actor.update(0.25)
    assert x(actor, "leg") == near(0.25)


def test_a_state_ends_with_its_clip_that_plays_once(actor, use):
    use(
        state("both", split("spine", clip("run"), clip("strike", speed=0.5))),
        leaving("both", default("idle")),
        initial="both",
    )
    actor.update(1.99)
    assert actor.state == "both"
    actor.update(0.01)
    assert actor.state == "idle"


@pytest.mark.parametrize("after", [0, 1e-3])
def test_states_that_hand_over_at_once_do_not_hang(actor, use, after):
    use(leaving("idle", default("walk", after)), leaving("walk", default("idle", after)))
    actor.update(1e6)
    assert np.isfinite(actor.vertices()).all()


def test_what_fades_out_fires_no_events(actor, use):
    use(leaving("walk", to("strike", "go", 2)), initial="walk")
    actor.trigger("go")
    assert names(actor.update(0.9)) == ["hit"]


def test_the_roots_travel_fades_with_the_states(actor, use):
    use(state("march"), leaving("idle", to("march", "go", 1)))
    actor.trigger("go")
    actor.update(1)  # From 0 to 2 m/s.
    assert actor.root_travel == near([1, 0, 0])


def test_halves_split_again(actor, use):
    use(state("all", split("spine", clip("walk"), split("arm.R", clip("strike"), clip("run")))), initial="all")
    actor.update(0.25)
    assert (x(actor, "leg"), x(actor, "spine"), x(actor, "arm.R")) == near((0.25, 5, 3))


def test_a_kept_half_runs_on_into_the_state_and_out_of_it(actor, use):
    use(ATTACK, leaving("walk", to("attack", "go", 0.2)), leaving("attack", default("walk", 0.6, 0.2)), initial="walk")
    events = actor.update(0.3)
    actor.trigger("go")
    arms = {1: (0.8 + 11) / 2, 2: 12, 6: 16, 7: (17 + 0) / 2, 8: 0.2, 9: 0.4}
    for tenth in range(1, 10):
        events += actor.update(0.1)
        assert x(actor, "leg") == near((3 + tenth) % 10 / 10)
        assert tenth not in arms or x(actor, "arm.R") == near(arms[tenth])
    assert (actor.state, names(events)) == ("walk", ["left", "right", "hit", "left"])


def test_a_kept_half_finishes_its_fade_and_follows_its_parameter(actor, use):
    move = state("move", element("blend1D", clip("walk", at=0), clip("idle", at=1), parameter="speed"))
    use(ATTACK, move, leaving("idle", to("move", "go", 1)), leaving("*", to("attack", "strike")))
    actor.trigger("go")
    actor.update(0.25)
    actor.trigger("strike")
    actor.update(0.25)
    assert limbs(actor) == near(((-1 + 0.5) / 2, 12.5))
    actor.parameters["speed"] = 1
    assert limbs(actor) == near((-1, 12.5))


def test_the_upper_half_can_be_kept_through_several_states(actor, use):
    legs = [state(f"legs{name}", split("spine", clip(name), KEEP)) for name in ("walk", "run")]
    use(*legs, leaving("strike", to("legswalk", "go")), leaving("legswalk", to("legsrun", "go")), initial="strike")
    for expected in ((0.25, 12.5), (1.5, 15)):
        actor.trigger("go")
        actor.update(0.25)
        assert limbs(actor) == near(expected)


def test_each_half_brings_the_shape_keys_that_it_animates(actor, use):
    face = state("face", split("spine", KEEP, clip("blink")))
    use(state("smile"), face, leaving("smile", to("face", "go", 0.4)), initial="smile")
    actor.trigger("go")
    actor.update(0.2)
    assert actor.shape_keys()["body"] == near([0.2, (0.25 + 1) / 2])
    actor.update(0.3)
    assert actor.shape_keys()["body"] == near([0.5, 1])


def test_layers_play_over_a_graph_and_layer_0_replaces_it(actor, use):
    use(initial="walk")
    actor.play_action("strike", layer=1)
    actor.update(0.5)
    assert limbs(actor) == near((0.5, 15))
    actor.play_action("run")
    assert actor.state is None


def test_mesh_frames_in_a_half_take_the_whole_body(actor, use):
    use(state("odd", split("spine", clip("walk"), clip("melt"))), initial="odd")
    actor.update(0.5)
    assert (limbs(actor), actor.vertices()[0]) == (near((0, 4)), near([0, 0.5, 2]))


def test_a_graph_is_found_in_the_actors_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (build(tmp_path / "out") / "own.xml").write_text(graph_text(BASICS))
    actor = Actor.load("out")
    actor.use_graph("own.xml", state="run")
    assert actor.state == "run"
    with pytest.raises(KitbakeError, match=r"^absent\.xml: .*cannot be read"):
        actor.use_graph("absent.xml")


@pytest.fixture(scope="module")
def all_to_all(tmp_path_factory):
    """From every state an action to every state, itself included."""
    states = {
        "attack": split("spine", KEEP, clip("strike")),
        "wave": split("arm.R", KEEP, clip("run")),
        "kick": split("leg", KEEP, split("hips", clip("bend"), clip("run"))),
        "hold": split("spine", clip("walk"), KEEP),
        **{name: clip(name) for name in ("idle", "walk", "twist", "smile")},
    }
    everywhere = element("transitionSet", *(to(name, name, 0.5) for name in states), name="all")
    parts = [state(name, motion) + leaving(name, '<transitionSet ref="all"/>') for name, motion in states.items()]
    path = tmp_path_factory.mktemp("graph") / "all.xml"
    path.write_text(graph_text(everywhere + "".join(parts)))
    return path


@given(st.lists(st.tuples(st.integers(0, 7), st.sampled_from([0, 0.01, 0.04, 0.3])), min_size=8, max_size=40))
def test_no_interrupted_transition_pops(puppet, all_to_all, steps):
    actor = Actor.load(puppet)
    actor.use_graph(all_to_all)
    for number, seconds in steps:
        actor.update(seconds)
        before = actor.vertices()
        assert actor.trigger(actor.graph.actions[number])
        assert actor.vertices() == pytest.approx(before, abs=1e-4)


# Reloading


def test_a_reload_keeps_state_time_and_parameters_and_takes_the_edit(actor, use):
    use(leaving("idle", to("walk", "go")))
    actor.parameters["speed"] = 3
    actor.trigger("go")
    actor.update(0.4)
    use(leaving("walk", default("run", 0.6)))
    assert (actor.state, actor.state_time, actor.parameters["speed"], x(actor, "leg")) == ("walk", 0.4, 3, near(0.4))
    assert names(actor.update(0.3)) == ["right"]
    assert (actor.state, x(actor, "leg")) == ("run", near(0.6))


@pytest.mark.parametrize(
    ("edited", "now", "later"),
    [
        (clip("walk", speed=2), (0.4, 0.8), (0.6, 1.2)),
        (clip("run"), (2.4, 4.8), (0, 0)),
        (element("lerp", clip("idle"), clip("walk")), (-0.3, -0.1), (-0.25, 0)),
        (split("spine", clip("walk"), clip("strike")), (0.4, 14), (0.5, 15)),
    ],
)
def test_a_reload_of_the_state_that_plays_goes_on_from_its_time(actor, use, edited, now, later):
    use(state("own", clip("walk")), initial="own")
    actor.update(0.4)
    use(state("own", edited), initial="own")
    assert limbs(actor) == near(now)
    assert "left" not in names(actor.update(0.1))
    assert limbs(actor) == near(later)


@given(st.lists(st.tuples(st.integers(0, 7), st.sampled_from([0, 0.1, 0.3, 1.1])), max_size=8))
def test_reloading_an_unchanged_graph_changes_nothing(puppet, all_to_all, steps):
    reloaded, untouched = actors = [Actor.load(puppet) for _ in range(2)]
    for actor in actors:
        actor.use_graph(all_to_all)
    for number, seconds in steps:
        for actor in actors:
            actor.trigger(actor.graph.actions[number])
        assert reloaded.reload_graph() == []
        assert reloaded.update(seconds) == untouched.update(seconds)
        assert reloaded.reload_graph() == []
        assert reloaded.vertices() == pytest.approx(untouched.vertices(), abs=1e-4)


def test_a_reload_without_the_state_starts_at_the_initial_one(actor, use):
    use(state("own", clip("walk")), initial="own")
    use(initial="strike")
    assert (actor.state, x(actor, "arm.R")) == ("strike", 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "graph.xml:1: error"),
        ("<animationGraph>\n<", "graph.xml:2"),
        (graph_text(state("idle", clip("wlak"))), "'walk'"),
    ],
)
def test_after_a_broken_edit_the_old_graph_runs_on(actor, use, tmp_path, text, message):
    use(leaving("walk", to("run", "go")), initial="walk")
    actor.update(0.2)
    (tmp_path / "graph.xml").write_text(text)
    assert message in str(actor.reload_graph()[0])
    with pytest.raises(KitbakeError, match=r"graph\.xml:"):
        actor.use_graph(tmp_path / "graph.xml")
    actor.update(0.2)
    assert (x(actor, "leg"), actor.trigger("go")) == (near(0.4), True)


@given(st.lists(st.tuples(st.sampled_from(["go", "strike"]), st.floats(-3, 5), st.floats(-2, 2), st.floats(0, 2))))
def test_every_element_plays_with_unit_rotations(puppet, tmp_path_factory, steps):
    path = tmp_path_factory.getbasetemp() / "everything.xml"
    path.write_text(EVERYTHING, encoding="utf-8")
    actor = Actor.load(puppet)
    actor.use_graph(path, state="élan")
    for action, speed, side, seconds in steps:
        actor.parameters.update(speed=speed, side=side)
        actor.update(seconds)
        assert np.linalg.norm(actor.pose().rotation, axis=1) == near(np.ones(10))
        actor.trigger(action)
