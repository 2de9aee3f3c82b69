"""Time on one layer: ranges, play modes, priorities, events and the root's travel."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.runtime import Actor, KitbakeError
from support.puppet import names, near, x

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("span", "options", "seconds", "frame", "playing"),
    [
        ((), {}, 0.25, 3.5, True),
        ((), {}, 1.25, 11, False),
        ((), {"play_mode": "loop"}, 1.25, 3.5, True),
        ((), {"play_mode": "ping_pong"}, 1.25, 8.5, True),
        ((), {"play_mode": "ping_pong"}, 2.25, 3.5, True),
        ((), {"speed": 2}, 0.25, 6, True),
        ((), {"speed": -1}, 0.25, 8.5, True),
        ((), {"speed": 0}, 5, 1, True),
        ((3, 7), {}, 0.1, 4, True),
        ((3, 7), {"play_mode": "loop"}, 0.5, 4, True),
        ((7, 3), {}, 0.1, 6, True),
        ((7, 3), {}, 9, 3, False),
        ((7, 3), {"play_mode": "loop"}, 0.5, 6, True),
        ((7, 3), {"play_mode": "ping_pong"}, 0.5, 4, True),
        ((5, 5), {"play_mode": "loop"}, 3, 5, True),
        ((5, 5), {}, 0.01, 5, False),
    ],
)
def test_where_a_clip_is_after_a_while(actor, span, options, seconds, frame, playing):
    assert actor.play_action("walk", *span, **options) is True
    actor.update(seconds)
    assert actor.get_action_frame() == near(frame)
    assert x(actor, "leg") == near((frame - 1) / 10)
    assert actor.is_playing_action() is playing


def test_steps_that_add_up_to_the_end_reach_it(actor):
    actor.play_action("strike")
    events = [event for _ in range(10) for event in actor.update(0.1)]
    assert (names(events), actor.is_playing_action(), actor.get_action_frame()) == (["hit", "done"], False, 11)
    assert actor.update(1) == []


def test_only_a_lower_priority_number_that_still_plays_refuses(actor):
    actor.play_action("strike", priority=1)
    assert actor.play_action("walk", priority=2) is False
    assert actor.get_action_name() == "strike"
    assert actor.play_action("walk", priority=2, layer=1)
    assert actor.play_action("run", priority=1)
    assert actor.play_action("bend", priority=0)
    actor.update(1)
    assert actor.play_action("walk", priority=9)


def test_repeating_the_call_changes_nothing_until_it_has_ended(actor):
    for _ in range(4):
        assert actor.play_action("walk", blendin=2, mask=["leg"])
        actor.update(0.1)
    assert x(actor, "leg") == near(0.4)
    actor.update(1)
    actor.play_action("walk", blendin=2, mask=["leg"])
    assert actor.get_action_frame() == 1


def test_set_frame_jumps_silently_and_revives(actor):
    actor.play_action("strike")
    actor.update(2)
    actor.set_action_frame(6)
    assert (x(actor, "arm.R"), actor.is_playing_action()) == (near(15), True)
    assert actor.update(0.1) == []
    assert actor.get_action_frame() == near(7)


def test_set_frame_keeps_direction_and_reaches_a_loops_last_frame(actor):
    actor.play_action("walk", play_mode="ping_pong")
    actor.update(1.5)
    actor.set_action_frame(9)
    actor.update(0.1)
    assert actor.get_action_frame() == near(8)
    actor.play_action("walk", play_mode="loop")
    actor.set_action_frame(11)
    assert x(actor, "leg") == near(1)


def test_stop_and_adjust(actor):
    actor.play_action("walk", play_mode="loop")
    actor.update(0.2)
    actor.adjust_action(weight=0.5, speed=2)
    actor.update(0.2)
    assert x(actor, "leg") == near(0.3)
    actor.stop_action()
    assert (x(actor, "leg"), actor.is_playing_action(), actor.get_action_frame()) == (0, False, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.play_action("wlak"), "Did you mean 'walk'.*idle, walk, run"),
        (lambda a: a.play_action("walk", play_mode="pingpong"), "ping_pong"),
        (lambda a: a.play_action("walk", blend_mode="mix"), "blend, replace, add"),
        (lambda a: a.play_action("walk", weight=2), "from 0 to 1"),
        (lambda a: a.play_action("walk", blendin=-1), "0 or more"),
        (lambda a: a.play_action("walk", layer=-1), "whole number"),
        (lambda a: a.play_action("walk", "1"), "start"),
        (lambda a: a.play_action("walk", mask=["arm.r"]), "Did you mean 'arm.R'"),
        (lambda a: a.update(math.nan), "dt"),
        (lambda a: a.update(-1), "dt"),
        (lambda a: a.set_action_frame(1, layer=3), "plays no clip"),
        (lambda a: a.slot_matrix("foot"), "slots are: hand"),
        (lambda a: a.trigger("go"), "use_graph"),
    ],
)
def test_a_bad_call_says_what_is_right_and_changes_nothing(actor, call, message):
    actor.play_action("run")
    with pytest.raises(KitbakeError, match=message):
        call(actor)
    assert (actor.get_action_name(), actor.get_action_frame()) == ("run", 1)


@pytest.mark.parametrize(
    ("clip", "span", "mode", "seconds", "expected"),
    [
        ("walk", (), "loop", 2.6, "left right left right left right"),
        ("walk", (11, 1), "loop", 1.6, "right left right"),
        ("walk", (), "ping_pong", 2.6, "left right right left right"),
        ("strike", (), "ping_pong", 2, "hit done hit"),
        ("strike", (), "loop", 1.3, "hit done hit"),
        ("strike", (11, 1), "play", 5, "done hit"),
        ("strike", (4, 8), "play", 5, "hit"),
        ("strike", (5, 8), "loop", 5, ""),
        ("strike", (4, 4), "loop", 5, "hit"),
    ],
)
@given(cuts=st.lists(st.integers(0, 100), max_size=30))
def test_each_crossing_fires_once_however_time_is_cut(puppet, clip, span, mode, seconds, expected, cuts):
    actor = Actor.load(puppet)
    actor.play_action(clip, *span, play_mode=mode)
    steps = np.diff([0, *sorted(cuts), 100]) * seconds / 100
    assert names(event for step in steps for event in actor.update(step)) == expected.split()


def test_events_name_their_clip_and_a_silent_layer_fires_none(actor):
    actor.play_action("walk", weight=0)
    actor.play_action("strike", layer=1)
    (event,) = actor.update(0.6)
    assert (event.name, event.time, event.clip) == ("hit", 0.3, "strike")


def test_a_huge_step_is_bounded(actor):
    actor.play_action("walk", play_mode="loop")
    assert 20_000 <= len(actor.update(1e9)) <= 20_002


def test_the_root_travels_on_across_loops_and_backwards(actor):
    actor.play_action("march", play_mode="loop")
    actor.update(0.75)
    actor.update(2.5)
    assert actor.root_travel == near([5, 0, 0])
    assert actor.joint_matrix("root")[0, 3] == near(0.5)
    actor.in_place = True
    assert actor.joint_matrix("root") == near(np.eye(4))
    actor.play_action("march", 11, 1, play_mode="loop")
    actor.update(1.5)
    assert actor.root_travel == near([-3, 0, 0])


def test_travel_is_in_the_roots_own_axes(actor):
    actor.play_action("veer", play_mode="loop")
    actor.update(2)  # 2 m along x, a quarter turn to the left, and 2 m along what is now -z.
    assert (actor.root_travel, actor.root_turn) == (near([2, 0, -2]), near(math.pi))


def test_travel_of_a_clip_in_place_comes_from_the_index_and_layers_mask_it(actor):
    actor.play_action("treadmill", play_mode="loop")
    actor.play_action("strike", layer=1)
    actor.update(1.5)
    assert actor.root_travel == near([0, 0, 4.5])
    actor.play_action("march", layer=1, weight=0.5)
    actor.update(0.5)
    assert actor.root_travel == near([0.5, 0, 0.75])
