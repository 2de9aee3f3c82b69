"""Equipment from real exports: in the runtime, in a merged file and in the three.js package, against Blender."""

import json

import bpy
import numpy as np
import pytest

from kitbake.formats import merge
from kitbake.runtime import Actor
from support.deforming import add_shape_key
from support.distance import distance_mm
from support.equipment import Outfitter, add_bow, add_cape, add_outfit, add_twisting_outfit
from support.exports import export_scene
from support.hazards import preserve_volume
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, reset
from support.teams import BONES, add_stretch, open_file
from support.three import play_file, read_index, validate
from support.three_package import play_steps
from support.truth import evaluated, playing, sample, step

pytestmark = pytest.mark.once

WORN = {"plate": "plate@rig", "cape": "cape@rig", "bow": "bow_wood"}
ACTIONS = {"bend": {"rig": "bend", "bow@rig": "rig.bend.bow"}, "sway": {"rig": "sway"}}


@pytest.fixture(scope="module")
def armed(tmp_path_factory):
    """A folder with added items, of which `plate` hides the hair, and where Blender has each on frame 7."""
    team = Outfitter(tmp_path_factory.mktemp("armed"))
    team.start(lambda hero: add_box("hair", parent=hero.rig, bone="top"))

    def build(rig):
        add_twisting_outfit("plate", rig)
        add_cape("cape", rig)
        add_bow("bow", parent=bpy.data.objects["slot.hand"])

    team.add_items("armour", build, {"prefer": "bones"}, link=False)
    index = read_index(team.folder)
    index["items"]["plate"]["hides"] = ["hair"]
    (team.folder / "rig.kit.json").write_text(json.dumps(index))
    assert all("bend" in index["items"][item]["tracks"] for item in WORN)
    shown = {}
    for clip, actions in ACTIONS.items():
        open_file(team.path / "armour.blend")
        with playing(actions):
            for _ in step([1, 7]):
                shown[clip] = {item: evaluated([name]) for item, name in (WORN | {None: "body"}).items()}
                x, y, z = bpy.data.objects["slot.nock"].matrix_world.translation
        shown[clip, "nock"] = (x, z, -y)
    return team.folder, shown


def test_the_runtime_plays_added_items(armed):
    folder, shown = armed
    actor = Actor.load(folder)
    for item in WORN:
        actor.equip(item)
    for clip in ACTIONS:
        actor.play_action(clip, 7)
        for item, expected in shown[clip].items():
            assert distance_mm(actor.vertices(item), expected) <= 1, (clip, item)
        assert actor.slot_matrix("nock")[:3, 3] == pytest.approx(shown[clip, "nock"], abs=1e-3)


def test_a_merged_file_and_the_three_package_play_them(armed, tmp_path):
    folder, shown = armed
    merged = tmp_path / "merged.glb"
    assert merge(folder, [], merged, equip=WORN).problems == ()
    validate(merged)
    steps = [{"clip": clip, "items": [*WORN], "seconds": 0.2} for clip in ACTIONS]
    *pages, bare = play_steps(folder, [*steps, steps[0] | {"items": []}])
    for clip, page in zip(ACTIONS, pages, strict=True):
        expected = np.concatenate([*shown[clip].values()])
        assert distance_mm(page["vertices"], expected) <= 1, clip
        assert distance_mm(play_file(merged, merged, [0.2], animation=clip)[0].vertices, expected) <= 1, clip
    assert distance_mm(bare["vertices"], shown["bend"][None]) > 10  # The hair is back.


def add_character(radius, keys, hand):
    """A character on the rig, whose body needs correctives. `keys` are its shape keys, with their saved values."""
    reset()
    rig = add_rig(bones=BONES)
    body = add_tube("body", rig, radius=radius)
    for name, value in keys.items():
        add_shape_key(body, name, lambda at, name=name: (0.01 * len(name) * at.z, 0, 0)).value = value
    add_object("slot.hand", parent=rig, bone="top", location=hand)
    add_bend("bend", rig)
    return rig, body


def test_characters_of_one_rig_share_outfits_and_clips(tmp_path):
    rig, body = add_character(0.4, {"grin": 0, "fat": 0.9}, (0.8, 0, 0))
    preserve_volume(rig, body)
    plate = add_twisting_outfit("plate", rig)
    add_action("rig.bend.body", body.data.shape_keys, {'key_blocks["grin"].value': {1: 0, 11: 1}})
    export_scene(tmp_path / "ogre", skeleton="rig")
    (outfit,) = sample([plate], [7], {rig: "bend"})
    rig, body = add_character(0.2, {"fat": 0.1, "tall": 0.5, "grin": 0}, (0.3, 0, 0))
    export_scene(tmp_path / "elf", skeleton="rig")
    ogre, elf = Actor.load(tmp_path / "ogre/rig"), Actor.load(tmp_path / "elf/rig")
    elf.equip("plate", source=ogre)
    elf.play_action("bend", 7)
    hand = elf.slot_matrix("hand")
    assert distance_mm(elf.vertices("plate"), outfit) <= 1

    elf.play_action(*elf.add_clips(tmp_path / "ogre/rig/rig.bend.glb", "theirs"))
    elf.set_shape_key("tall", 0.8)
    elf.update(0.2)
    keys = body.data.shape_keys
    keys.key_blocks["tall"].value = 0.8
    grin = add_action("grin", keys, {'key_blocks["grin"].value': {1: 0, 11: 1}})
    assert distance_mm(elf.vertices(), sample([body], [7], {rig: "bend", keys: grin})[0]) <= 1
    assert distance_mm(elf.vertices("plate"), outfit) <= 1
    np.testing.assert_allclose(elf.slot_matrix("hand"), hand, atol=1e-3)


@pytest.mark.parametrize(("skeleton", "add_clip"), [("used", add_stretch), ("rig", add_bend)])
def test_an_outfit_that_was_exported_by_itself_follows_the_joints(empty_scene, tmp_path, skeleton, add_clip):
    add_tube("mail", add_rig("armour", BONES, location=(3, 1, 0)), radius=0.26, rings=7)
    export_scene(tmp_path, skeleton=skeleton)
    reset()
    rig = add_rig(bones=BONES)
    rig.data.bones["top"].inherit_scale = "NONE"
    add_tube(rig=rig)
    add_clip("move", rig)
    export_scene(tmp_path, skeleton=skeleton)
    actor = Actor.load(tmp_path / "rig")
    actor.equip(Actor.load(tmp_path / "armour"))
    actor.play_action("move", 9)
    assert distance_mm(actor.vertices("armour"), sample([add_outfit("mail", rig)], [9], {rig: "move"})[0]) <= 1
