"""Compiled graphs in Godot's AnimationTree, against the Python runtime."""

import random
from dataclasses import replace

import numpy as np
import pytest

from kitbake.cli import main
from kitbake.formats.index import RootMotion, read_index
from kitbake.runtime import Actor
from support import godot, puppet
from support.distance import distance_mm
from support.graphs import clip, default, element, graph_text, leaving, split, state, to

pytestmark = godot.needs_godot

SLIDING = ("idle", "walk", "run", "strike", "march")  # Godot mixes turns in another way, so these have none.
STATES = ("a", "b", "c", "d")
ACTIONS = ("go", "stop", "hit")
PARAMETERS = ("p", "q")
RUNS = 25

STEPS = """
    for each in given:
        var actor = spawn(each.scene)
        var tree = actor.get_node("AnimationTree")
        var events = []
        actor.clip_event.connect(func(event, clip): events.append([event, clip]))
        for item in each.items:
            actor.equip(item)
        results.append([])
        for step in each.steps:
            actor.parameters.merge(step.parameters, true)
            var taken = actor.trigger(step.action) if step.action else null
            tree.advance(step.seconds)
            var travel = tree.get_root_motion_position()
            var seen = {"taken": taken, "state": actor.state, "events": events.duplicate()}
            seen.travel = [travel.x, travel.y, travel.z]
            seen.vertices = await vertices(actor)
            results[-1].append(seen)
            events.clear()
        actor.free()
"""


def random_tree(rng, depth=2, **place):
    kind = rng.choice(["clip", "clip", "lerp", "additive", "masked", "blend1D", "blend2D"]) if depth else "clip"
    if kind == "clip":
        own = {"loop": rng.choice([None, "true", "false"]), "speed": rng.choice([1, 1, 0.5, 2, -1])}
        return clip(rng.choice(SLIDING), **own, **place)
    places, own = [{}, {}], rng.choice([{"weight": 0.7}, {"parameter": rng.choice(PARAMETERS)}])
    if kind == "blend1D":
        places, own = [{"at": at} for at in (1, 0, 0.4)], {"parameter": "p"}
    elif kind == "blend2D":
        places, own = [{"x": x, "y": y} for x, y in ((0, 0), (1, 0), (0.3, 1))], {"parameterX": "p", "parameterY": "q"}
    elif kind == "masked":
        own["rootBone"] = rng.choice(["spine", "arm.R", "leg"])
    elif kind == "additive":
        own["reference"] = rng.choice([None, "idle"])
    inputs = (random_tree(rng, 0 if kind == "additive" else depth - 1, **each) for each in places)
    return element(kind, *inputs, sync=rng.choice([None, "true", "false"]), **own, **place)


def random_graph(rng):
    def half():
        return rng.choice(["<keepPreviousState/>", random_tree(rng, 1), random_tree(rng, 1)])

    def ways_out():
        seconds = rng.choice([0, 0.15, 0.6])
        condition = element("condition", parameter="q", **{rng.choice(["above", "atMost"]): 0.5})
        yield from (to(rng.choice(STATES), action, seconds) for action in rng.sample(ACTIONS, 2))
        yield rng.choice(["", to(rng.choice(STATES), None, seconds, condition)])
        yield rng.choice(["", default(rng.choice(STATES), rng.choice([None, 0.33]), seconds)])

    body = [element("parameter", name=name, default=0.2) for name in PARAMETERS]
    body += [state(name, random_tree(rng)) for name in STATES[:2]]
    body += [state(name, split(rng.choice(["spine", "arm.R"]), half(), random_tree(rng, 1))) for name in STATES[2:]]
    body += [leaving(name, *ways_out()) for name in STATES]
    body.append(leaving("*", *(to(rng.choice(STATES), action, 0.2) for action in ACTIONS)))
    return graph_text("".join(body), initial="a")


def random_steps(rng):
    return [
        {
            "seconds": rng.choice([1 / 60, 0.071, 0.23, 1.37]),
            "action": rng.choice([None, None, *ACTIONS]),
            "parameters": {name: round(rng.uniform(-0.2, 1.2), 3) for name in PARAMETERS if rng.random() < 0.3},
        }
        for _ in range(25)
    ]


def compiled(folder, text):
    clips = read_index(folder / "puppet.kit.json").clips
    clips = {name: clips[name] for name in (*SLIDING, "smile", "blink")}
    clips["march"] = replace(clips["march"], root_motion=RootMotion((2, 0, 0), 0, 2))
    items = read_index(folder / "puppet.kit.json").items
    assert not godot.for_godot(folder, clips=clips, items={"bow": items["bow"]})
    graph = folder.parent / f"{folder.name}.xml"
    graph.write_text(text)
    assert main(["graph", "compile", str(graph), "--actor", str(folder)]) == 0
    return graph


def assert_agrees(folder, graph, items, steps, seen):
    actor = Actor.load(folder)
    actor.in_place = True
    actor.use_graph(graph)
    for item in items:
        actor.equip(item)
    for number, (step, there) in enumerate(zip(steps, seen, strict=True)):
        actor.parameters.update(step["parameters"])
        taken = actor.trigger(step["action"]) if step["action"] else None
        events = [[event.name, event.clip] for event in actor.update(step["seconds"])]
        where = f"step {number} of {graph}"
        assert (there["taken"], there["state"]) == (taken, actor.state), where
        assert sorted(there["events"]) == sorted(events), where
        expected = np.concatenate([actor.vertices(part) for part in (None, *items)])
        assert distance_mm(godot.points(there["vertices"]), expected) < 1, where
        yield there["travel"], actor.root_travel


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One import serves all graphs, since only the scene differs between them."""
    project = godot.new_project(tmp_path_factory.mktemp("graphs"))
    puppet.add_items_with_tracks(puppet.build(project / "puppet"))
    compiled(project / "puppet", graph_text(state("idle")))
    godot.import_all(project)
    return project


def played(project, runs):
    """Play each of (a graph's text, items, steps) in Godot and in Python. Returns both root travels of each step."""
    folder, asked = project / "puppet", []
    for number, (text, items, steps) in enumerate(runs):
        compiled(folder, text).rename(project / f"{number}.xml")
        (folder / f"{number}.tscn").write_text((folder / "puppet.tscn").read_text() + "; A copy.\n")
        asked.append({"scene": f"puppet/{number}.tscn", "items": items, "steps": steps})
    results = godot.run(project, STEPS, asked)
    return [
        list(assert_agrees(folder, project / f"{number}.xml", items, steps, seen))
        for number, ((_, items, steps), seen) in enumerate(zip(runs, results, strict=True))
    ]


def steps_of(*actions, seconds=0.1):
    return [{"seconds": seconds, "action": action, "parameters": {}} for action in actions]


def test_random_graphs_give_the_states_events_and_poses_of_the_runtime(project, monkeypatch):
    monkeypatch.setattr("kitbake.runtime.playback.state_machine.MAX_FADES", 15)  # Past 4, Python stills the oldest.
    generators = map(random.Random, range(RUNS))
    played(project, [(random_graph(rng), [], random_steps(rng)) for rng in generators])


def test_shape_keys_and_an_items_own_bones_go_with_the_half_that_moves_them(project):
    keep = "<keepPreviousState/>"
    body = state("smile") + state("strike", split("spine", keep, clip("strike"))) + leaving("*", to("strike", "hit"))
    face = state("walk") + state("smile", split("arm.R", keep, clip("smile"))) + leaving("*", to("smile", "hit"))
    steps = steps_of(None, None, "hit", None, None)
    played(project, [(graph_text(body, "smile"), ["bow"], steps), (graph_text(face, "walk"), ["bow"], steps)])


def test_the_tree_gives_root_motion_across_laps_and_backwards(project):
    blend = element("lerp", clip("march"), clip("idle"), weight=0.25)
    trees = [clip("march"), clip("march", speed=-1), clip("march", loop="false"), blend]
    travels = played(
        project, [(graph_text(state("idle", tree)), [], steps_of(*[None] * 4, seconds=0.7)) for tree in trees]
    )
    along_x = [[there[0] for there, _ in run] for run in travels]
    assert np.array(along_x) == pytest.approx(np.array([[1.4] * 4, [-1.4] * 4, [1.4, 0.6, 0, 0], [1.05] * 4]), abs=1e-4)
