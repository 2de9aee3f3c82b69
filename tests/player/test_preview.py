"""What the player does when it is told to, and when files change. Nothing is drawn."""

import math

import numpy as np
import pytest

from kitbake.player.controls import Button, Slider, action_keys, key_commands, right_rows, timeline
from kitbake.player.course import Course
from kitbake.player.layout import WindowLayout
from kitbake.player.preview import Preview
from support.puppet import add_items_with_tracks, build, near, slide, write, x

pytestmark = pytest.mark.once

GRAPH = """<animationGraph initialState="rest">
  <parameter name="speed" default="1" min="1" max="5"/>
  <state name="rest"><clip name="idle"/></state>
  <state name="go"><clip name="walk"/></state>
  <transitions fromState="rest"><transition action="forward" toState="go"/></transitions>
  <transitions fromState="go"><transition action="freeze" toState="rest"/></transitions>
</animationGraph>"""


@pytest.fixture
def folder(tmp_path):
    return build(tmp_path / "puppet")


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "graph.xml").write_text(GRAPH)
    return tmp_path / "graph.xml"


def press(preview, *keys):
    for key in keys:
        key_commands(preview)[key]()


def poll(preview):
    """A change counts once nothing more has been written between two looks."""
    preview.reload_if_changed()
    preview.reload_if_changed()


def test_it_shows_the_slots_of_items_that_show(folder):
    preview = Preview(add_items_with_tracks(folder))
    preview.wear(["bow", "sling"])
    preview.choose("walk")
    preview.advance(0.5)
    assert preview.slots == ["hand", "bow/nock"]
    assert preview.actor.slot_matrix("bow/nock")[:3, 3] == near([1, 5, 0.5])


def test_it_starts_on_idle_and_the_arrows_go_round(folder):
    preview = Preview(folder)
    assert preview.caption == "idle"
    press(preview, "arrow_down")
    assert preview.caption == "walk"
    press(preview, "arrow_up", "arrow_up")
    assert preview.caption == "burst"


def test_stepping_and_scrubbing_reach_both_ends_and_play_goes_on_from_there(folder):
    preview = Preview(folder)
    preview.choose("walk")
    press(preview, "arrow_left", *["arrow_right"] * 3)
    preview.advance(0.5)
    assert (preview.frame, x(preview.actor, "leg")) == near((4, 0.3))
    timeline(preview).slide(1.2)
    assert (preview.frame, x(preview.actor, "leg")) == near((11, 1))
    timeline(preview).slide(0.79)
    press(preview, "space")
    preview.advance(0.5)
    assert x(preview.actor, "leg") == near(0.3)


def test_events_show_on_the_timeline_and_as_they_pass(folder):
    preview = Preview(folder)
    preview.choose("strike")
    preview.advance(0.35)
    assert (timeline(preview).marks, preview.event) == ((0.3, 1), "hit")
    preview.advance(0.35)
    assert preview.event == ""


def test_equipment_stays_on_between_the_graph_and_a_clip(folder, graph):
    preview = Preview(folder, graph)
    press(preview, "1", "3", "arrow_down")
    assert set(preview.actor.equipped) == {"tunic", "trail"}


def test_keys_trigger_actions_and_the_graph_waits_while_a_clip_is_looked_at(folder, graph):
    preview = Preview(folder, graph)
    press(preview, "r")
    assert preview.notice == "'freeze' leads nowhere from 'rest' now."
    press(preview, "f")
    preview.advance(0.25)
    press(preview, "arrow_down")
    preview.advance(0.5)
    press(preview, "tab")
    assert (preview.caption, x(preview.actor, "leg")) == ("go", near(0.25))


def test_every_action_gets_a_key_of_its_own():
    assert action_keys(["stop", "strike", "Turn", "跳"]) == {"stop": "s", "strike": "r", "Turn": "t", "跳": "a"}


def test_a_slider_spans_its_parameter(folder, graph):
    preview = Preview(folder, graph)
    next(row for row in right_rows(preview) if isinstance(row, Slider)).slide(0.25)
    assert preview.actor.parameters["speed"] == 2


def test_the_chosen_clip_is_scrolled_into_a_small_window(folder):
    preview, layout = Preview(folder), WindowLayout()
    for clip in [*preview.actor.clips, "idle"]:
        preview.choose(clip)
        boxes = layout.boxes(preview, 640, 240)
        assert any(isinstance(box.content, Button) and box.content.text == clip for box in boxes)
        assert max(box.y + box.height for box in boxes) <= 240


def test_root_motion_carries_the_actor_over_the_course(folder):
    preview = Preview(folder)
    preview.choose("treadmill")
    preview.toggle_slope()
    preview.advance(0.5)
    assert preview.walker.position == near((0, 1.5 / 4, 1.5))
    preview.walker.turn(math.pi / 2)
    preview.advance(1)
    assert preview.walker.position == near((3, 1.5 / 4, 1.5))
    assert "No legs" in preview.notice


def test_the_course_repeats_and_answers_rays_both_ways():
    course = Course(((1, 0.5), (1, 0), (0, -0.5), (1, 0)), size=2)
    assert [course.height(z) for z in (1, 3, 5, 7, -5)] == [0.5, 1, 0, 0.5, 0.5]
    point, normal = course.raycast((9, 2, 1), (0, -1, 0), 2)
    assert point == (9, 0.5, 1) and normal == near(np.array([0, 2, -1]) / math.sqrt(5))
    assert course.raycast((9, 0, 1), (0, 1, 0), 1)[0] == point
    assert course.raycast((9, 2, 1), (0, -1, 0), 1) is None


def test_an_edited_graph_keeps_its_state_and_time(folder, graph):
    preview = Preview(folder, graph)
    press(preview, "f")
    preview.advance(0.25)
    graph.write_text(GRAPH.replace("freeze", "halt"))
    poll(preview)
    assert preview.graph.actions == ("forward", "halt")
    assert (preview.caption, x(preview.actor, "leg"), preview.notice) == ("go", near(0.25), "Reloaded graph.xml.")


@pytest.mark.parametrize("text", [GRAPH.replace('toState="go"', 'toState="goo"'), GRAPH[:100], "", None])
def test_after_a_broken_edit_the_old_graph_runs_until_it_is_mended(folder, graph, text, capsys):
    preview = Preview(folder, graph)
    graph.unlink() if text is None else graph.write_text(text)
    poll(preview)
    assert "graph.xml" in preview.errors[0] and preview.errors[0] in capsys.readouterr().err
    press(preview, "f")
    assert preview.caption == "go"
    graph.write_text(GRAPH)
    poll(preview)
    assert not preview.errors


def test_a_graph_shows_its_warnings_at_the_start(folder, graph, capsys):
    graph.write_text(GRAPH.replace('toState="go"', 'toState="rest"'))
    assert not Preview(folder, graph).errors
    assert "graph.xml:4: warning: go" in capsys.readouterr().err


def test_a_new_export_shows_at_the_same_frame_with_the_same_items(folder):
    preview = Preview(folder)
    preview.choose("walk")
    preview.scrub(6)
    preview.wear(["sword"])
    write(folder / "walk.glb", tracks=[slide("leg", 0, 8)])
    preview.reload_if_changed()
    assert x(preview.actor, "leg") == near(0.5), "more files may be on their way"
    preview.reload_if_changed()
    assert (preview.frame, x(preview.actor, "leg"), preview.actor.equipped) == (6, near(4), ("sword",))


def test_a_new_export_keeps_the_state_and_the_parameters(folder, graph):
    preview = Preview(folder, graph)
    press(preview, "f")
    preview.set_parameter("speed", 3)
    preview.advance(0.25)
    write(folder / "walk.glb", tracks=[slide("leg", 0, 8)])
    poll(preview)
    assert (preview.caption, preview.parameters, x(preview.actor, "leg")) == ("go", {"speed": 3}, near(2))


@pytest.mark.parametrize("name", ["puppet.kit.json", "puppet.glb", "walk.glb", "sword.glb"])
def test_after_a_damaged_export_the_old_one_plays_until_the_next(folder, name):
    preview = Preview(folder)
    preview.choose("walk")
    (folder / name).write_bytes(b"{")
    poll(preview)
    preview.advance(0.5)
    assert name in preview.errors[0] and x(preview.actor, "leg") == near(0.5)
    build(folder)
    poll(preview)
    assert not preview.errors and x(preview.actor, "leg") == near(0.5)


def test_an_export_that_came_while_the_graph_was_broken_shows_once_that_is_mended(folder, graph):
    preview = Preview(folder, graph)
    graph.write_text("<")
    write(folder / "idle.glb", tracks=[slide("leg", 7, 7)])
    poll(preview)
    assert x(preview.actor, "leg") == near(-1)
    graph.write_text(GRAPH)
    poll(preview)
    assert x(preview.actor, "leg") == near(7)


def test_the_arrows_pass_over_a_damaged_clip(folder):
    (folder / "walk.glb").unlink()
    preview = Preview(folder)
    press(preview, "arrow_down")
    assert preview.caption == "run" and "walk.glb" in preview.errors[0]
