"""Shape keys that the game holds. The puppet's `smile` moves it along z, and `tall` along y."""

import pytest

from kitbake.runtime import Actor, KitbakeError
from support.puppet import mesh, moved, near, track, write

pytestmark = pytest.mark.once


def keys(actor):
    return actor.shape_keys()["body"].tolist()


def test_it_holds_on_the_body_and_on_items_that_come_later(archer, archery):
    archer.set_shape_key("tall", 0.8)
    assert archer.vertices() == moved(0, 0.8, 0)
    archer.play_action("smile")
    archer.update(0.5)
    archer.equip("robe")
    assert (keys(archer), archer.vertices("robe")) == (near([0.5, 0.8]), moved(0, 0.8, 0))
    assert keys(Actor.load(archery)) == [0, 0.25]


def test_a_clip_that_animates_it_wins_by_its_weight(actor):
    actor.set_shape_key("smile", 0.4)
    actor.play_action("blink")
    assert keys(actor) == near([0.4, 1])
    actor.play_action("smile", 11, blendin=4)
    actor.update(0.1)
    assert keys(actor)[0] == near(0.75 * 0.4 + 0.25)
    actor.play_action("walk")
    actor.play_action("smile", 11, layer=1, weight=0.5, mask=["leg"])
    assert keys(actor)[0] == near(0.7)
    actor.play_action("smile", layer=1, blend_mode="add")
    actor.update(0.5)
    assert keys(actor)[0] == near(0.9)


def test_it_holds_where_a_clip_has_put_the_key_to_0(actor, tmp_path):
    write(tmp_path / "flat.glb", actor.model().meshes, [track("body", "weights", [0], [[0, 0]])])
    actor.play_action(*actor.add_clips(tmp_path / "flat.glb"))
    assert keys(actor) == [0, 0]
    actor.set_shape_key("tall", 2)
    assert keys(actor) == [0, 2]


def test_it_is_added_to_mesh_frames(actor):
    actor.set_shape_key("tall", 1.25)
    actor.play_action("melt")
    actor.update(0.5)
    assert actor.vertices() == moved(0, 1, 2)


def test_another_characters_clip_moves_only_the_keys_of_the_same_name(actor, tmp_path):
    theirs = mesh("body", targets=[(1, 0, 0)] * 3, weights=(0.9, 0, 0), keys=("tall", "frown", "smile"))
    grin = track("body", "weights", [0, 1], [[0.9, 0, 0], [0.9, 1, 0.5]])
    write(tmp_path / "grin.glb", [theirs], [grin], extras={"role": "clip"})
    actor.play_action(*actor.add_clips(tmp_path / "grin.glb"))
    actor.update(1)
    assert keys(actor) == near([0.5, 0.25])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("tal", 1, "Did you mean 'tall'"), ("tall", float("nan"), "finite"), ("tall", "1", "finite"), ([], 1, "no such")],
)
def test_bad_input(actor, name, value, message):
    with pytest.raises(KitbakeError, match=message):
        actor.set_shape_key(name, value)
    assert keys(actor) == [0, 0.25]
