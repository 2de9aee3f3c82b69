"""The example wolf, exported and walked over uneven ground. Paws are measured at the vertices of their soles."""

import math
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import wolf
from kitbake.player.preview import Preview
from kitbake.runtime import Actor, FootPlacement
from support.exports import export_scene
from support.limbs import in_world, lengths, places, raycast_of
from support.three import validate
from support.truth import worst_mm

GRAPH = Path(wolf.__file__).with_suffix(".graph.xml")
PAWS = ("forepaw.L", "forepaw.R", "hindpaw.L", "hindpaw.R")
SPEEDS = {"walk": 1, "run": 4}
SLOPES = {
    "up 20 degrees": lambda x, z: 0.364 * z,
    "up 30 degrees": lambda x, z: 0.577 * z,
    "down 20 degrees": lambda x, z: -0.364 * z,
    "across a slope": lambda x, z: 0.3 * x,
}
UNEVEN = {
    "a ramp": lambda x, z: 0.364 * min(max(z - 0.8, 0), 1.5),
    "up steps": lambda x, z: 0.1 * max((z - 0.33) // 0.47, 0),
    "up stairs": lambda x, z: 0.17 * max((z - 0.53) // 0.29, 0),
    "down steps": lambda x, z: -0.15 * max((z - 0.53) // 0.37, 0),
}
GROUNDS = {"flat": lambda x, z: 0, **SLOPES, **UNEVEN}
WALKS = [("walk", ground, 60) for ground in GROUNDS]
WALKS += [("walk", "up steps", 24), ("walk", "down steps", 100), ("run", "a ramp", 60), ("run", "up steps", 60)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    wolf.build()
    out = tmp_path_factory.mktemp("wolf")
    assert not export_scene(out).problems
    return out / "wolf"


@cache
def walked(folder, clip, ground, rate):
    """Three seconds, with a row for each update. The game keeps the wolf's origin on the ground."""
    height, actor, animated = GROUNDS[ground], Actor.load(folder), Actor.load(folder)
    feet, rest = FootPlacement(actor, raycast_of(height)), actor.vertices()
    on_floor = np.flatnonzero(rest[:, 1] < 0.002)
    owners = np.linalg.norm(rest[on_floor, None] - places(actor, *PAWS), axis=2).argmin(axis=1)
    soles = np.array([on_floor[owners == paw] for paw in range(4)])
    actor.modifiers.append(feet)
    rows = []
    for each in (actor, animated):
        each.play_action(clip, play_mode="loop")
    for update in range(3 * rate):
        z = SPEEDS[clip] * update / rate
        feet.position = (0, height(0, z), z)
        points, body = in_world(actor.vertices()[soles], feet), in_world(places(actor, "spine"), feet)[0]
        gaps = [[y - height(x, z) for x, y, z in sole] for sole in points.tolist()]
        legs = [places(actor, *leg) for leg in feet.legs]
        lift = animated.vertices()[soles, 1]
        rows.append((points, gaps, lift, legs, body[1], body[1] - height(body[0], body[2])))
        for each in (actor, animated):
            each.update(1 / rate)
    names = ("soles", "gaps", "lift", "legs", "body", "clearance")
    walk = SimpleNamespace(**dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)))
    walk.planted = walk.lift.max(axis=2) < 0.002
    assert walk.planted.mean(axis=0).min() > 0.2
    return walk


def test_the_export_is_what_blender_shows(folder):
    validate(folder.parent)
    wolf.build()
    for clip in SPEEDS:
        targets = {name: f"wolf.{clip}.{name}" for name in (paw.replace(".", "_") for paw in PAWS)}
        assert worst_mm(folder, clip, ["coat"], actions={"wolf": f"wolf.{clip}", **targets}) <= 1


def test_its_legs_are_found(folder):
    fore, hind = ("upper_arm", "forearm", "pastern", "forepaw"), ("thigh", "shin", "hock", "hindpaw")
    legs = {tuple(f"{bone}.{side}" for bone in leg) for leg in (fore, hind) for side in "LR"}
    assert set(FootPlacement(Actor.load(folder), raycast_of(GROUNDS["flat"])).legs) == legs


@pytest.mark.once
@pytest.mark.parametrize("case", WALKS, ids=str)
def test_planted_paws_are_within_5_mm_of_the_ground_and_stay_put(folder, case):
    walk = walked(folder, *case)
    assert np.abs(walk.gaps.min(axis=2)[walk.planted]).max() <= 0.005
    slips = np.linalg.norm(np.diff(walk.soles, axis=0), axis=3)
    assert slips[walk.planted[1:] & walk.planted[:-1]].max() <= 0.003


@pytest.mark.once
@pytest.mark.parametrize("case", WALKS, ids=str)
def test_no_paw_passes_through_the_ground(folder, case):
    assert walked(folder, *case).gaps.min() >= -0.005


@pytest.mark.once
@pytest.mark.parametrize("case", WALKS, ids=str)
def test_no_leg_stretches_or_locks(folder, case):
    fore, hind = (wolf.SHOULDER, wolf.ELBOW, wolf.WRIST, wolf.FOREPAW), (wolf.HIP, wolf.KNEE, wolf.HOCK, wolf.HINDPAW)
    legs = walked(folder, *case).legs
    bones = np.linalg.norm(np.diff(legs, axis=2), axis=3)
    for leg in bones.transpose(1, 0, 2):
        assert min(np.abs(leg - lengths(modelled)).max() for modelled in (fore, hind)) < 0.001
    assert (np.linalg.norm(legs[:, :, -1] - legs[:, :, 0], axis=2) / bones.sum(axis=2)).max() < 0.991


@pytest.mark.once
@pytest.mark.parametrize("ground", SLOPES)
def test_on_an_even_slope_the_body_bobs_no_more_than_on_the_flat(folder, ground):
    flat, slope = (np.ptp(walked(folder, "walk", name, 60).clearance) for name in ("flat", ground))
    assert flat == pytest.approx(0.016, abs=0.002)
    assert slope <= flat + 1e-4


@pytest.mark.once
@pytest.mark.parametrize("ground", SLOPES)
def test_on_an_even_slope_soles_lie_flat_and_keep_their_lift(folder, ground):
    walk, height = walked(folder, "walk", ground, 60), GROUNDS[ground]
    assert walk.gaps / math.hypot(1, height(1, 0), height(0, 1)) == pytest.approx(walk.lift, abs=0.001)
    assert walk.lift.min(axis=2).max() > 0.05


@pytest.mark.once
@pytest.mark.parametrize("ground", UNEVEN)
def test_the_body_does_not_jolt(folder, ground):
    """The steps are 10 to 17 cm high, and the game moves the wolf up or down each in one update."""
    assert np.abs(np.diff(walked(folder, "walk", ground, 60).body, 2)).max() < 0.01


@pytest.mark.once
@pytest.mark.parametrize("speed", [1, 4])
def test_in_the_player_its_graph_travels_as_fast_as_its_paws_push(folder, speed):
    preview = Preview(folder, GRAPH)
    preview.toggle_slope()
    preview.advance(1)
    assert preview.walker.z == 0
    preview.set_parameter("speed", speed)
    preview.trigger("forward")
    preview.advance(1)
    start = preview.walker.z
    preview.advance(2)
    assert (preview.walker.x, preview.walker.z - start) == pytest.approx((0, 2 * speed), rel=0.01)
