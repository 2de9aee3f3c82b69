"""When files are read, what actors share, and clips from elsewhere."""

import json
import random

import numpy as np
import pytest

from kitbake.core import quaternion
from kitbake.runtime import Actor, KitbakeError
from support.puppet import build, near, skeleton, slide, track, turn, write, x

pytestmark = pytest.mark.once


@pytest.fixture
def folder(tmp_path):
    return build(tmp_path / "puppet")


def test_a_clip_loads_on_first_use_and_once_for_all_actors(folder):
    first, second = Actor.load(folder), Actor.load(str(folder / "puppet.kit.json"))
    assert first.model() is second.model()
    first.play_action("walk")
    first.preload("strike")
    for name in ("walk", "strike", "run"):
        (folder / f"{name}.glb").unlink()
    second.play_action("walk", 6)
    second.play_action("strike", layer=1)
    with pytest.raises(KitbakeError, match=r"run\.glb"):
        second.play_action("run")
    assert (x(first, "leg"), x(second, "leg"), x(second, "arm.R")) == near((0, 0.5, 10))


def test_loading_again_after_an_export_reads_the_new_files(folder):
    old = Actor.load(folder)
    old.play_action("idle")
    write(folder / "idle.glb", tracks=[slide("leg", 7, 7)])
    (folder / "puppet.kit.json").write_text((folder / "puppet.kit.json").read_text() + "\n")
    new = Actor.load(folder)
    new.play_action("idle")
    assert (x(old, "leg"), x(new, "leg")) == (-1, 7)


def test_a_clip_of_another_export_is_refused(folder):
    write(folder / "idle.glb", tracks=[slide("leg", 7, 7)], extras={"tree": "two"})
    with pytest.raises(KitbakeError, match="another export"):
        Actor.load(folder).play_action("idle")


def test_a_change_of_directory_does_not_lose_the_files(folder, monkeypatch):
    monkeypatch.chdir(folder)
    actor = Actor.load(".")
    monkeypatch.chdir(folder.parent)
    assert actor.play_action("walk")


@pytest.mark.parametrize(("path", "message"), [("absent", "does not exist"), (".", "actor folders: puppet")])
def test_a_wrong_path_is_explained(folder, path, message):
    with pytest.raises(KitbakeError, match=message):
        Actor.load(folder.parent / path)


def test_no_index_gives_more_than_a_clear_error(folder):
    def places(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    chance, text, outcomes = random.Random(3), (folder / "puppet.kit.json").read_text(), set()
    odd = [None, 0, -1, 1e300, 1e-300, "", "hand", "leg", "frames", "rigid", "baked", "sword.glb", "melt.glb", [], {}]
    for number in range(300):
        index = json.loads(text)
        index["clips"] = {name: index["clips"][name] for name in ("walk", "melt", "veer", "treadmill")}
        for holder, key in chance.sample(list(places(index)), 2):
            holder[key] = chance.choice([value for value in odd if type(value) is type(holder[key])] * 9 + odd)
        (folder / f"{number}.json").write_text(json.dumps(index))
        try:
            actor = Actor.load(folder / f"{number}.json")
            for clip in actor.clips:
                actor.play_action(clip, play_mode="loop", blendin=1)
                actor.update(0.07)
                for item in actor.items:
                    actor.equip(item)
                    assert np.isfinite(actor.vertices(item)).all()
                assert np.isfinite(actor.vertices()).all()
            outcomes.add("played")
        except KitbakeError as error:
            outcomes.add(error.problem.code)
    assert {"played", "bad-index"} < outcomes


def test_a_clip_from_elsewhere_binds_by_blenders_names(actor, tmp_path):
    tree = skeleton(["rig", "hips", "spine", "arm.R", "tail"], [-1, 0, 1, 2, 1], [0, 1, 0.5, 0.25, 1])
    tracks = [track(name, "translation", [0, 2], [[0, 0.25, 0], [4, 0.25, 0]]) for name in ("arm.R", "tail")]
    write(tmp_path / "wave.glb", tracks=tracks, tree=tree, name="Action")
    assert actor.add_clips(tmp_path / "wave.glb", "wave") == ["wave"]
    actor.play_action("walk")
    actor.play_action("wave", layer=1)
    actor.update(0.5)
    assert (x(actor, "leg"), x(actor, "arm.R"), actor.get_action_frame(1)) == near((0.5, 1, 15))


def test_a_skeleton_with_other_axes_and_twice_the_size_is_retargeted(actor, tmp_path):
    # Its bones lie along their own x, where the puppet's lie along y.
    tree = skeleton(["hips", "spine", "arm.R"], [-1, 0, 1], [2, 0, 0])
    tree.rest.rotation[0] = quaternion.from_axis_angle(np.array([0, 0, 1]), np.pi / 2)
    tree.rest.translation[1:, 0] = 1, 0.5
    tracks = [turn("spine", 0, 90, axis=1), track("hips", "translation", [0, 1], [[0, 2, 0], [6, 2, 0]])]
    write(tmp_path / "bow.glb", tracks=tracks, tree=tree, name="bow")
    actor.add_clips(tmp_path / "bow.glb")
    actor.play_action("bow")
    actor.update(1)
    assert actor.joint_matrix("arm.R")[:3, 3] == near([3, 1.5, -0.25])


def test_a_clip_that_fits_nothing_is_refused(actor, tmp_path):
    write(tmp_path / "fish.glb", tracks=[turn("fin", 0, 90)], tree=skeleton(["fin"], [-1], [0]))
    with pytest.raises(KitbakeError, match="bind by name"):
        actor.add_clips(tmp_path / "fish.glb")
