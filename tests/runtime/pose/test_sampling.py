"""Tracks of every kind, played by the runtime and by three.js."""

import numpy as np
import pytest

from kitbake.runtime import Actor
from kitbake.runtime.pose import sampling
from support.puppet import NAMES, body, near, slide, track, write, x
from support.three import play_file

pytestmark = pytest.mark.once


def random_tracks(random, interpolation):
    """Each has key times of its own, which need not start at 0. Rotations jump between hemispheres."""
    paths = [
        (name, path, 3 + (path == "rotation")) for name in NAMES[:6] for path in ("translation", "rotation", "scale")
    ]
    for name, path, width in [*paths, ("body", "weights", 2)]:
        times = np.sort(random.choice(np.arange(59) / 30, random.integers(2, 7), replace=False))
        values = (
            random.uniform(0.7, 1.3, (len(times), width))
            if path == "scale"
            else random.normal(size=(len(times), width))
        )
        if path == "rotation":
            values /= np.linalg.norm(values, axis=1, keepdims=True)
        if interpolation == "CUBICSPLINE":
            values = np.stack(
                [0.2 * random.normal(size=values.shape), values, 0.2 * random.normal(size=values.shape)], 1
            )
        yield track(name, path, times, values, interpolation)
    yield slide("cape", 0, 1, 2)


@pytest.mark.parametrize("small_pages", [False, True])
@pytest.mark.parametrize("kinds", [["LINEAR"], ["STEP"], ["CUBICSPLINE"], ["LINEAR", "STEP", "CUBICSPLINE"]])
def test_sampling_equals_three_js(tmp_path, monkeypatch, kinds, small_pages):
    if small_pages:
        monkeypatch.setattr(sampling, "PAGE_BYTES", 2500)
    random = np.random.default_rng(len(kinds[0]) + len(kinds))
    choices = zip(*(random_tracks(random, kind) for kind in kinds), strict=True)
    write(tmp_path / "any.glb", [body()], [choice[number % len(kinds)] for number, choice in enumerate(choices)])
    times = random.permutation([*(np.arange(60) / 30), *random.uniform(0, 2, 60)])
    actor = Actor.load(tmp_path / "any.glb")
    actor.play_action("clip")
    for time, frame in zip(times, play_file(tmp_path / "any.glb", tmp_path / "any.glb", times), strict=True):
        actor.set_action_frame(time * 30)
        np.testing.assert_allclose(actor.node_matrices(), [frame.nodes[name] for name in NAMES], atol=1e-4)
        np.testing.assert_allclose(actor.vertices(), frame.vertices, atol=2e-4)


def test_a_step_comes_on_its_frame_when_reached_by_small_steps(tmp_path):
    steps = track("leg", "translation", np.arange(301) / 30, np.outer(np.arange(301), [1, 0, 0]), "STEP")
    write(tmp_path / "steps.glb", tracks=[steps])
    actor = Actor.load(tmp_path / "steps.glb")
    actor.play_action("clip")
    for tick in range(1, 601):
        actor.update(1 / 60)
        assert x(actor, "leg") == tick // 2


def test_two_keys_at_one_time_are_a_jump(tmp_path):
    jump = track("leg", "translation", [0, 0.5, 0.5, 1], np.outer([0, 1, 5, 6], [1, 0, 0]))
    write(tmp_path / "jump.glb", tracks=[jump])
    actor = Actor.load(tmp_path / "jump.glb")
    actor.play_action("clip")
    assert [(actor.update(0.25), x(actor, "leg"))[1] for _ in range(4)] == near([0.5, 5, 5.5, 6])
