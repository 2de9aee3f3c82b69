"""Seeded random calls on an actor, made in the Python runtime and in kitbake-three. Needs no Blender."""

import json
import random
import shutil
import warnings

import numpy as np

from kitbake.formats.graph.read import read_graph
from kitbake.formats.graph.write_json import encode_graph
from kitbake.runtime import Actor, Below, KitbakeError

from . import graphs
from .distance import distance_mm
from .three import read_index
from .three_package import index_path, run_script

STATES = ("a", "b", "c", "d")
ACTIONS = ("one", "two", "three")
PARAMETERS = ("p", "q")
LAYERS = (0, 1, 2)
FACTORS = ("/emissiveFactor", "/pbrMetallicRoughness/baseColorFactor", "/pbrMetallicRoughness/roughnessFactor")

_REPLAY = """
console.warn = () => {}; // A random graph may lack an action.
const answers = [];
for (const calls of given.runs) {
  const actor = await Actor.load(site + given.index);
  const extra = {
    set_parameter: (name, value) => { actor.parameters[name] = value; },
    set_in_place: (value) => { actor.inPlace = value; },
    look: (withMeshes) => ({
      facts: [actor.state, actor.equipped, given.layers.map((n) => [actor.getActionName(n), actor.isPlayingAction(n)])],
      numbers: [...actor.rootTravel, actor.rootTurn, ...given.layers.map((n) => actor.getActionFrame(n) ?? 0)],
      joints: given.joints.map((name) => [...actor.getJoint(name).matrixWorld.elements]),
      vertices: withMeshes ? verticesOf(actor.object) : null,
      factors: withMeshes && meshesOf(actor.object).map(({ material }) => {
        const { name, emissive, color, opacity, roughness } = material;
        return [name, [...emissive, ...color, opacity, roughness]];
      }),
    }),
  };
  const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  answers.push(calls.map(([name, values, keywords]) => {
    const options = Object.fromEntries(Object.entries(keywords).map(([key, value]) => [camelCase(key), value]));
    if (name === 'look') actor.object.updateMatrixWorld();
    try {
      return (extra[name] ?? actor[camelCase(name)].bind(actor))(...values, options) ?? null;
    } catch (error) {
      if (error.name !== 'KitbakeError') throw error;
      return error.code;
    }
  }));
}
answer(answers);
"""


class Chooser(random.Random):
    """This makes up graphs and calls for an actor. Some of the calls are wrong, and have to fail alike."""

    def __init__(self, seed, actor, bones, folder):
        super().__init__(seed)
        self.actor, self.bones, self.graph_file = actor, bones, folder / f"{seed}.graph.xml"
        self.clips = [*actor.clips]

    def number(self, low, high):
        """Round numbers meet the ties and the ends, and the others all that lies between."""
        return self.choice([self.uniform(low, high), self.uniform(low, high), round(self.uniform(low, high) * 2) / 2])

    def some(self, chance, **values):
        return {name: value for name, value in values.items() if self.random() < chance}

    def node(self, depth, clips, **place):
        kind = self.choice(["clip", "lerp", "additive", "masked", "blend1D", "blend2D"]) if depth else "clip"
        if kind == "clip":
            given = self.some(0.3, loop=self.choice(["true", "false"]), speed=self.number(-2, 2))
            return graphs.clip(self.choice(clips), **given, **place)
        given = self.some(0.4, sync=self.choice(["true", "false"]))
        if kind == "blend1D":
            given["parameter"] = self.choice(PARAMETERS)
            inputs = [self.node(depth - 1, clips, at=at) for at in self.sample([-1, 0, 0.5, 2], self.randint(1, 3))]
        elif kind == "blend2D":
            given |= {"parameterX": "p", "parameterY": "q"}
            places = self.sample([(0, 0), (1, 0), (0, 1), (-1, 0.5), (1, 1.5), (0.5, -1)], self.randint(2, 5))
            inputs = [self.node(depth - 1, clips, x=x, y=y) for x, y in places]
        else:
            given |= self.choice([{}, {"weight": self.number(0, 1)}, {"parameter": self.choice(PARAMETERS)}])
            bones = [clip for clip in clips if self.actor.clips[clip].mode == "bones"]
            if kind == "additive" and not bones:
                return self.node(depth, clips, **place)
            if kind == "additive":
                given |= self.some(0.4, reference=self.choice(bones))
            if kind == "masked":
                given["rootBone"] = self.choice(self.bones)
            inputs = [self.node(depth - 1, clips), self.node(depth - 1, bones if kind == "additive" else clips)]
        return graphs.element(kind, *inputs, **given, **place)

    def content(self, splits):
        if not splits or self.random() < 0.5:
            return self.node(self.randint(0, 2), self.clips)
        halves = [self.content(splits - 1), self.choice([self.content(splits - 1), "<keepPreviousState/>"])]
        return graphs.split(self.choice(self.bones), *self.sample(halves, 2))

    def transition(self):
        comparison = {self.choice(["above", "atLeast", "below", "atMost", "equals"]): self.number(-1, 2)}
        condition = graphs.element("condition", parameter=self.choice(PARAMETERS), **comparison)
        conditions = [condition] * (self.random() < 0.25)
        target, seconds, kind = self.choice(STATES), self.choice([0, 0.2, self.uniform(0, 1), 2]), self.random()
        if kind < 0.1:
            return graphs.to(target, None, seconds, condition)
        if kind < 0.35:
            return graphs.default(target, self.choice([None, None, self.number(0.5, 1.5)]), seconds, *conditions)
        return graphs.to(target, self.choice(ACTIONS), seconds, *conditions)

    def graph(self):
        """Write a graph into the actor's folder, as XML and compiled, and return its name."""
        body = [graphs.element("parameter", name=name, default=self.number(0, 1)) for name in PARAMETERS]
        body += [graphs.state(name, self.content(2 * (name != "a"))) for name in STATES]
        body += [graphs.leaving(name, *(self.transition() for _ in range(3))) for name in (*STATES, "*")]
        self.graph_file.write_text(graphs.graph_text("".join(body), "a"), encoding="utf-8")
        graph, problems = read_graph(self.graph_file)
        assert graph, problems
        self.graph_file.with_suffix(".json").write_bytes(encode_graph(graph))
        return self.graph_file.name.removesuffix(".graph.xml")

    def play(self, layers):
        clip = self.choice(self.clips)
        first, last = self.actor.clips[clip].frames
        mask = self.choice([{"below": self.choice(self.bones)}, self.sample(self.bones, 2)])
        options = self.some(0.15, start=self.number(first, last), end=self.number(first, last), priority=1, mask=mask)
        options |= self.some(0.3, weight=self.number(0, 1), speed=self.number(-2, 3), reference=self.choice(self.clips))
        options |= self.some(0.4, blend_mode=self.choice(["blend", "replace", "add"]))
        options |= self.some(0.7, play_mode=self.choice(["play", "loop", "ping_pong"]), blendin=self.number(0, 30))
        return "play_action", [clip], options | {"layer": self.choice(layers)}

    def change(self, has_graph, places, shape_keys):
        layers = LAYERS[has_graph:]
        layer, item = self.choice(layers), self.choice([*self.actor.items])
        calls = [
            self.play(layers),
            ("stop_action", [layer], self.some(0.7, blendout=self.number(0, 20))),
            ("adjust_action", [self.choice(LAYERS)], self.some(0.6, weight=self.number(0, 1), speed=self.number(0, 2))),
            ("set_action_frame", [self.number(0, 20), layer], {}),
            ("equip", [item, self.choice([None, None, self.choice(places)])], {}),
            ("unequip", [item], {}),
            ("set_shape_key", [self.choice(shape_keys), self.number(0, 1)], {}),
            ("set_in_place", [self.random() < 0.5], {}),
            ("trigger", [self.choice(ACTIONS)], {}),
            ("set_parameter", [self.choice(PARAMETERS), self.number(-1, 2)], {}),
        ]
        return self.choices(calls, [3 if has_graph else 12, 2, 1, 1, 4, 1, 0.3, 0.5, 12 * has_graph, 4 * has_graph])[0]

    def run(self, steps, meshes_every, places, shape_keys):
        has_graph = self.random() < 0.6
        calls = [("use_graph", [self.graph()], self.some(0.3, state=self.choice(STATES)))] if has_graph else []
        for step in range(steps):
            calls += [self.change(has_graph, places, shape_keys) for _ in range(self.randint(0, 2))]
            calls.append(
                ("update", [self.choice([0, 1 / 60, 1 / 30, 0.1, self.uniform(0, 0.1), self.uniform(0, 1)])], {})
            )
            calls.append(("look", [step % meshes_every == meshes_every - 1], {}))
        return calls


def compare_runs(folder, seeds, scratch, *, bones, places, shape_keys=("none",), steps=60, meshes_every=1):
    """Fail unless both agree after every call. Return the number of events, and the largest distance in mm."""
    folder = shutil.copytree(folder, scratch / folder.name)
    actor = Actor.load(folder)
    runs = [Chooser(seed, actor, bones, folder).run(steps, meshes_every, places, shape_keys) for seed in seeds]
    compiled = {path.name.removesuffix(".graph.json"): path.name for path in folder.glob("*.graph.json")}
    next(folder.glob("*.kit.json")).write_text(json.dumps(read_index(folder) | {"graphs": compiled}))
    joints = actor.skeleton.names
    given = {"index": index_path(folder), "runs": runs, "joints": joints, "layers": LAYERS}
    events, worst = 0, 0.0
    for seed, calls, answers in zip(seeds, runs, run_script(_REPLAY, folder.parent, given), strict=True):
        actor = Actor.load(folder)
        for number, (call, answer) in enumerate(zip(calls, answers, strict=True)):
            where = f"seed {seed}, call {number}"
            if call[0] == "look":
                worst = max(worst, _compare_poses(actor, answer, where))
            else:
                assert answer == _call(actor, *call), f"{where}: {call}"
                events += len(answer) if call[0] == "update" else 0
    return events, worst


def _call(actor, name, values, keywords):
    if isinstance(keywords.get("mask"), dict):
        keywords = keywords | {"mask": Below(keywords["mask"]["below"])}
    extra = {
        "set_parameter": actor.parameters.__setitem__,
        "set_in_place": lambda value: setattr(actor, "in_place", value),
        "use_graph": lambda graph, **options: actor.use_graph(f"{graph}.graph.xml", **options),
        "update": lambda seconds: [{"name": e.name, "time": e.time, "clip": e.clip} for e in actor.update(seconds)],
    }
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return (extra.get(name) or getattr(actor, name))(*values, **keywords)
    except KitbakeError as error:
        return error.problem.code


def _compare_poses(actor, seen, where):
    layers = [[actor.get_action_name(layer), actor.is_playing_action(layer)] for layer in LAYERS]
    assert seen["facts"] == [actor.state, [*actor.equipped], layers], where
    numbers = [*actor.root_travel, actor.root_turn, *(actor.get_action_frame(layer) or 0 for layer in LAYERS)]
    np.testing.assert_allclose(seen["numbers"], numbers, atol=1e-5, err_msg=where)
    matrices = actor.node_matrices()
    # The runtime blends in single precision, so a pose that reaches farther than a character's is scaled down.
    size = max(np.abs(matrices).max() / 3, 1)
    distance = 1000 * np.abs(np.reshape(seen["joints"], (-1, 4, 4)).swapaxes(1, 2) - matrices).max() / size
    assert distance <= 0.1, where
    if seen["vertices"] is not None:
        surfaces = [(part, each) for part in (None, *actor.equipped) for each in actor.surfaces(part, normals=False)]
        vertices = np.concatenate([np.empty((0, 3)), *(surface.positions for _, surface in surfaces)])
        assert len(seen["vertices"]) == len(vertices), where
        distance = max(distance, distance_mm(seen["vertices"], vertices) / size)
        assert distance <= 0.1, where
        _compare_materials(actor, surfaces, seen["factors"], where)
    return distance


def _compare_materials(actor, surfaces, seen, where):
    """Meshes come in any order, so each of the package's has to match one of the runtime's that is still left."""
    values = {part: actor.material_values(part) for part in (None, *actor.equipped)}
    named = [(part, surface.material["name"]) for part, surface in surfaces if surface.material]
    left = [(name, np.hstack([values[part][name][factor] for factor in FACTORS])) for part, name in named]
    for name, factors in (each for each in seen if each[0]):
        alike = [n for n, (other, own) in enumerate(left) if other == name and np.abs(own - factors).max() <= 1e-4]
        assert alike, f"{where}: {name}"
        del left[alike[0]]
    assert not left, where
