"""Visibility keys become steps of scale."""

import bpy
import numpy as np
import pytest

from kitbake.exporter.pipeline import verify
from support.deforming import add_cloth, add_grid, add_modifier, exported
from support.gltf_files import document_of
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube
from support.snapshot import changes, snapshot
from support.three import play
from support.truth import worst_mm

QUARTERS = np.arange(1, 9.1, 0.25)


@pytest.fixture
def rig(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("shoot", rig, frames=(1, 9), assign=True)
    return rig


def blink(owner, *paths):
    """Shown from frame 4 until frame 7."""
    add_action("blink", owner, {path: {1: True, 4: False, 7: True} for path in paths}, assign=True)
    bpy.context.scene.frame_set(1)


def shown_on(actor, item, count_without=0):
    """Between frames, the joints of a hidden skin are only nearly in one point."""
    frames = play(actor, "shoot", (QUARTERS - 1) / 30, item)
    return [
        number
        for number, frame in zip(QUARTERS, frames, strict=True)
        if sum(np.ptp(mesh.vertices, axis=0).max() > 0.005 for mesh in frame.meshes.values()) > count_without
    ]


def parented(rig, name):
    return add_box(name, parent=rig, bone="upper")


def skinned(rig, name):
    return add_tube(name, rig, radius=0.3)


def waving(rig, name):
    sheet = add_grid(name, 3, parent=rig, bone="upper")
    add_modifier(sheet, "WAVE", height=0.1)
    return sheet


@pytest.mark.parametrize("path", ["hide_render", "hide_viewport"])
@pytest.mark.parametrize("item", [None, "arrow"])
@pytest.mark.parametrize("add", [parented, skinned, waving])
def test_something_appears_and_goes(tmp_path, rig, add, item, path):
    arrow = add(rig, "arrow@rig" if item else "arrow")
    blink(arrow, path)
    before = snapshot()
    actor, _ = exported(tmp_path, "rig")
    assert changes(before) == {}
    assert shown_on(actor, item, 0 if item else 1) == list(np.arange(4, 7, 0.25))
    assert worst_mm(actor, "shoot", [arrow] if item else [arrow, "body"], [4, 5, 6], item=item) <= 1
    assert not verify(tmp_path).problems


@pytest.mark.parametrize("add", [parented, skinned])
def test_in_frames_mode(tmp_path, rig, add):
    arrow = add(rig, "arrow")
    blink(arrow, "hide_render", "hide_viewport")
    actor, _ = exported(tmp_path, "rig", mode="frames")
    assert shown_on(actor, None, 1) == list(np.arange(4, 7, 0.25))
    assert worst_mm(actor, "shoot", [arrow, "body"]) <= 1


def test_a_hidden_item_leaves_its_neighbour_on_the_slot(tmp_path, rig):
    slot = add_object("slot.hand", parent=rig, bone="upper")
    bow, arrow = add_box("bow@rig", parent=slot), add_box("arrow@rig", parent=slot)
    blink(arrow, "hide_render")
    actor, index = exported(tmp_path, "rig")
    assert (index["items"]["bow"]["slot"], index["items"]["arrow"]["slot"]) == ("hand", "arrow")
    assert worst_mm(actor, "shoot", [bow], item="bow") <= 1
    document = document_of(actor / "rig.shoot.glb")
    (animation,), node = document["animations"], [n["name"] for n in document["nodes"]].index("slot_arrow")
    (channel,) = (c for c in animation["channels"] if c["target"] == {"node": node, "path": "scale"})
    assert animation["samplers"][channel["sampler"]]["interpolation"] == "STEP"


def test_children_of_a_hidden_mesh_stay(tmp_path, rig):
    arrow = parented(rig, "arrow")
    feather = add_box("feather", parent=arrow, location=(0, 0, 0.5))
    blink(arrow, "hide_render", "hide_viewport")
    actor, _ = exported(tmp_path, "rig")
    assert worst_mm(actor, "shoot", [arrow, feather, "body"]) <= 1


def test_one_part_of_an_item(tmp_path, rig):
    gun = parented(rig, "gun@rig")
    flash = add_box("flash", parent=gun, location=(0, 0, 0.5))
    blink(flash, "hide_render")
    actor, _ = exported(tmp_path, "rig")
    assert shown_on(actor, "gun", 1) == list(np.arange(4, 7, 0.25))
    assert worst_mm(actor, "shoot", [gun, flash], item="gun") <= 1


@pytest.mark.parametrize("add", [parented, skinned])
def test_a_driver_hides_it(tmp_path, rig, add):
    arrow = add(rig, "arrow@rig")
    arrow.driver_add("hide_render").driver.expression = "frame < 4 or frame >= 7"
    actor, _ = exported(tmp_path, "rig")
    assert shown_on(actor, "arrow") == list(np.arange(4, 7, 0.25))


@pytest.mark.parametrize("path", ["hide_render", "hide_viewport"])
def test_cloth_goes_on_while_it_is_hidden(tmp_path, rig, path):
    cape = add_grid("cape@rig", 3, parent=rig, bone="upper")
    add_cloth(cape)
    exported(tmp_path / "always", "rig")
    blink(cape, path)
    actor, _ = exported(tmp_path / "keyed", "rig")
    assert shown_on(actor, "cape") == list(np.arange(4, 7, 0.25))
    always, keyed = (play(folder, "shoot", [5 / 30], "cape")[0] for folder in (tmp_path / "always" / "rig", actor))
    np.testing.assert_allclose(keyed.vertices, always.vertices, atol=1e-3)


def test_a_mesh_that_is_saved_hidden_and_shown_by_one_clip(tmp_path, empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    arrow = parented(rig, "arrow")
    arrow.hide_render = True
    add_bend("rig.shoot", rig, frames=(1, 9))
    add_action("rig.shoot.arrow", arrow, {"hide_render": {1: True, 4: False, 7: True}})
    add_action("rig.idle.arrow", arrow, {"hide_render": {1: True}})
    add_bend("rig.idle", rig, 5)
    actor, _ = exported(tmp_path, "rig")
    assert shown_on(actor, None, 1) == list(np.arange(4, 7, 0.25))
    assert all(frame.meshes["arrow"].hidden for frame in play(actor, "idle", [0, 0.2]))
