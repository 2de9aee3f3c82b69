"""kitbake-three on the puppet, whose poses are worked values: what actors share, and what bad input gives."""

import codecs
import json
import shutil

import numpy as np
import pytest

from support import puppet
from support.distance import distance_mm
from support.three import read_index
from support.three_package import run_script

pytestmark = pytest.mark.once

LOAD = "const load = (name = 'puppet') => Actor.load(`${site}puppet/${name}.kit.json`);\n"
# A call, and the code and some words of its error.
MISTAKES = [
    ("load('gone')", "fetch-failed", "gone.kit.json could not be fetched (HTTP 404). Check the URL"),
    ("load('lacking')", "fetch-failed", "gone.glb could not be fetched (HTTP 404)"),
    ("load('page')", "bad-file", "page.kit.json is no index of Kitbake. Give the URL"),
    ("load('damaged')", "bad-file", "page.kit.json could not be read"),
    ("load('newer')", "newer-format", "has format 2, and this package reads 1. Update"),
    ("load('stale')", "other-tree", "puppet.glb is from another export than its index"),
    ("load('wrong-graph')", "bad-file", "is no graph of Kitbake. Compile"),
    ("Actor.load(`${site}puppet/puppet.glb`)", "bad-file", "puppet.glb is no index"),
    ("new Actor()", "bad-argument", "Actor.load(url)"),
    ("actor.playAction('wlak')", "unknown-name", "no clip 'wlak'. The clips are: "),
    ("actor.playAction('constructor')", "unknown-name", "no clip 'constructor'"),
    ("actor.playAction('walk', { blendIn: 5 })", "unknown-name", "no option 'blendIn'. The options are: start"),
    ("actor.playAction('walk', { playMode: 'repeat' })", "unknown-name", "play, loop, ping_pong"),
    ("actor.playAction('walk', { mask: { below: 'arm' } })", "unknown-name", "arm.R"),
    ("actor.playAction('walk', { mask: 1 })", "bad-argument", "{ below: name }"),
    ("actor.playAction('walk', { weight: '1' })", "bad-argument", "the text '1'. Give a finite number from 0 to 1"),
    ("actor.playAction('walk', { layer: 0.5 })", "bad-argument", "whole number"),
    ("actor.playAction('walk', 1)", "bad-argument", "Give an object"),
    ("actor.playAction('melt', { blendMode: 'add' })", "frames-limit", "Export the clip in bones mode"),
    ("actor.setActionFrame(1, 3)", "empty-layer", "Call playAction first"),
    ("actor.update()", "bad-argument", "'seconds' is undefined"),
    ("actor.update(-1)", "bad-argument", "'seconds' is -1"),
    ("actor.equip('axe')", "unknown-name", "no item 'axe'. The items are: "),
    ("actor.unequip('axe')", "unknown-name", "no item 'axe'"),
    ("actor.equip('sword', 'nose')", "unknown-name", "The slots are: hand."),
    ("actor.equip('tunic', 'hand')", "item-not-rigid", "Equip it without one"),
    ("actor.getJoint('arm')", "unknown-name", "no joint 'arm'"),
    ("actor.setShapeKey('grin', 1)", "unknown-name", "The shape keys are: smile, tall."),
    ("actor.useGraph('puppet')", "no-graph", "kitbake graph compile"),
    ("actor.trigger('go')", "no-graph", "Call useGraph"),
    ("steered.useGraph()", "bad-argument", "Give one of: walking, outdated."),
    ("steered.useGraph('other')", "unknown-name", "The graphs are: walking, outdated."),
    ("steered.useGraph('walking', { state: 'fly' })", "unknown-name", "The states are: walk."),
    ("steered.useGraph('outdated')", "unknown-name", "no clip 'dropped'"),
    ("steered.parameters.sped = 1", "unknown-name", "The parameters are: speed."),
    ("steered.parameters.speed = NaN", "bad-argument", "'speed' is NaN"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder above the puppet's, in which are further indexes."""
    folder = puppet.add_items_with_tracks(puppet.build(tmp_path_factory.mktemp("site") / "puppet"))
    index = read_index(folder)
    for name, clip in (("walking", "walk"), ("outdated", "dropped")):
        states = {"walk": {"type": "clip", "clip": clip, "loop": None, "speed": 1}}
        graph = {"format": 1, "initial_state": "walk", "parameters": {"speed": 0}, "states": states, "transitions": {}}
        (folder / f"{name}.json").write_text(json.dumps(graph))
    shutil.copy(folder / "puppet.glb", folder / "é #1 100%.glb")
    changes = {
        "lacking": {"model": "gone.glb"},
        "damaged": {"model": "page.kit.json"},
        "newer": {"format": 2},
        "stale": {"tree": "two"},
        "wrong-graph": {"graphs": {"one": "puppet.kit.json"}},
        "single": {"graphs": {"for Godot": "gone.compiled.xml", "walking": "walking.json"}},
        "steered": {"graphs": {"walking": "walking.json", "outdated": "outdated.json"}},
    }
    for name, change in changes.items():
        (folder / f"{name}.kit.json").write_text(json.dumps(index | change))
    (folder / "page.kit.json").write_text("<!doctype html>")
    edited = json.dumps(index | {"model": "é #1 100%.glb"}, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    (folder / "edited.kit.json").write_bytes(codecs.BOM_UTF8 + edited.encode())
    return folder.parent


@pytest.fixture(scope="module")
def after_mistakes(site):
    calls = ", ".join(f"await errorOf(() => {call})" for call, _, _ in MISTAKES)
    script = f"""
    const [actor, steered] = [await load(), await load('steered')];
    actor.playAction('walk');
    steered.useGraph('walking');
    const errors = [{calls}];
    const legs = [actor, steered].map((each) => (each.update(0.25), each.getJoint('leg').position.x));
    answer({{ errors, legs, equipped: actor.equipped }});
    """
    return run_script(LOAD + script, site)


@pytest.mark.parametrize("number", range(len(MISTAKES)), ids=[call for call, _, _ in MISTAKES])
def test_bad_input_gets_a_code_and_a_remedy(after_mistakes, number):
    _, code, words = MISTAKES[number]
    error = after_mistakes["errors"][number]
    assert error.startswith(f"KitbakeError {code}: ")
    assert words in error


def test_a_refused_call_changes_nothing(after_mistakes):
    assert (after_mistakes["legs"], after_mistakes["equipped"]) == ([0.25, 0.25], [])


def test_a_graph_goes_by_its_name_or_its_file_or_is_the_only_one(site):
    script = """
    const names = ['walking', 'walking.graph.json', 'graphs/walking.graph.xml', undefined];
    const actors = await Promise.all(names.map(() => load('single')));
    answer(actors.map((actor, number) => (actor.useGraph(names[number]), actor.state)));
    """
    assert run_script(LOAD + script, site) == ["walk"] * 4


def test_an_index_with_a_bom_and_odd_file_names_loads_after_a_failed_try(site):
    script = """
    const { fetch } = globalThis;
    globalThis.fetch = () => Promise.reject(new TypeError('offline'));
    const error = await errorOf(() => load('edited'));
    globalThis.fetch = fetch;
    answer([error, verticesOf((await load('edited')).object)]);
    """
    error, vertices = run_script(LOAD + script, site)
    assert "could not be fetched (TypeError: offline)" in error
    assert vertices == puppet.moved(dy=0.25)


def test_actors_share_files_and_geometry_but_not_their_poses_or_animated_materials(site):
    script = """
    const { fetch } = globalThis, fetched = [];
    globalThis.fetch = (url) => (fetched.push(url), fetch(url));
    const actors = [...await Promise.all([load(), load()]), await load()];
    for (const actor of actors) {
      for (const item of ['sword', 'tunic', 'cape']) actor.equip(item);
      actor.playAction('walk');
    }
    actors[0].playAction('blink', { layer: 1 });
    actors.forEach((actor, number) => actor.update(0.25 * (number + 1)));
    const meshes = actors.map(({ object }) => meshesOf(object));
    const freed = [];
    meshes[0].forEach(({ geometry }) => geometry.addEventListener('dispose', () => freed.push('geometry')));
    meshes[0].forEach(({ material }) => material.addEventListener('dispose', () => freed.push('material')));
    const scene = new THREE.Scene().add(...actors.map(({ object }) => object));
    actors[0].dispose();
    answer({
      fetches: [fetched.length, new Set(fetched).size],
      counts: [meshes.flat().length, new Set(meshes.flat().map(({ geometry }) => geometry)).size],
      legs: actors.map((actor) => actor.getJoint('leg').position.x),
      glows: meshes.map(([{ material }]) => material.emissive.toArray()),
      left: scene.children.length,
      freed,
    });
    """
    seen = run_script(LOAD + script, site)
    assert seen["fetches"][0] == seen["fetches"][1] > len([*site.glob("puppet/*.glb")]) / 2
    assert seen["counts"] == [12, 4]
    assert seen["legs"] == [0.25, 0.5, 0.75]
    assert seen["glows"] == [[1, 0.25, 0], [0.2, 0, 0], [0.2, 0, 0]]
    assert (seen["left"], seen["freed"]) == (2, ["material"] * 4)


def test_all_that_shows_goes_where_the_game_puts_the_object(site):
    script = """
    const actor = await load();
    for (const item of ['bow', 'tunic', 'cape']) actor.equip(item);
    actor.playAction('walk');
    actor.playAction('melt', { blendin: 5 });
    actor.update(0.25);
    const before = verticesOf(actor.object);
    actor.object.position.set(5, 0, 0);
    actor.object.rotateY(Math.PI).scale.setScalar(2);
    answer([before, verticesOf(actor.object)]);
    """
    before, after = run_script(LOAD + script, site)
    assert len(before) == 12
    assert distance_mm(after, before * np.array([-2, 2, -2]) + (5, 0, 0)) <= 0.01


def test_a_game_finds_the_slots_of_the_actor_and_of_what_it_wears(site):
    script = """
    const actor = await load();
    actor.equip('bow');
    actor.playAction('walk');
    actor.update(0.5);
    const placeOf = (name) => [...actor.getSlot(name).getWorldPosition(new THREE.Vector3())];
    const places = ['hand', 'nock', 'bow/nock'].map(placeOf);
    actor.equip('sling');
    answer([actor.slots, actor.items.bow.kind, places, await errorOf(() => actor.getSlot('nock'))]);
    """
    slots, kind, places, error = run_script(LOAD + script, site)
    assert (slots, kind, places) == (["hand"], "rigid", [[1, 2, 0], [1, 5, 0.5], [1, 5, 0.5]])
    assert "Name one: bow/nock, sling/nock." in error
