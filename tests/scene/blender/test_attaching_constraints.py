"""An object hangs under what it moves with in Blender, so it keeps to that in a pose that no clip has."""

import bpy
import numpy as np
import pytest

import kitbake
from kitbake.runtime import Actor
from kitbake.scene.choices import Choices
from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.edit.attach import snap_to_slot
from support.deforming import exported
from support.distance import distance_mm
from support.panel import select
from support.rigs import channel, constrain
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, turn
from support.truth import sample, worst_mm

BONES = {
    "lower": ((0, 0, 0), (0, 0, 1), None),
    "upper": ((0, 0, 1), (0, 0, 2), "lower"),
    "hand": ((0, 0, 2), (0.5, 0, 2), "upper"),
}


@pytest.fixture
def rig(empty_scene):
    rig = add_rig(bones=BONES)
    add_tube(rig=rig)
    add_bend("rig.bow", rig, 60, bone="lower")
    add_bend("rig.wave", rig, 70, bone="upper", axis=(0, 0, 1))
    return rig


def copy_both(prop, target, bone=None, **settings):
    constrain(prop, "COPY_LOCATION", target, bone, **settings)
    constrain(prop, "COPY_ROTATION", target, bone, **settings)


def on_back(prop, rig):
    prop.parent, prop.parent_type, prop.parent_bone = rig, "BONE", "lower"
    return prop


def in_custom_space(prop, rig):
    constrain(prop, "COPY_TRANSFORMS", rig, "hand", target_space="CUSTOM", owner_space="CUSTOM", space_object=rig)


WAYS = {
    "location and rotation": lambda prop, rig: copy_both(prop, rig, "hand"),
    "location and rotation of an empty": lambda prop, rig: copy_both(
        on_back(prop, rig), add_object("grip", parent=rig, bone="hand")
    ),
    "location and rotation over a parent": lambda prop, rig: copy_both(on_back(prop, rig), rig, "hand"),
    "custom space": in_custom_space,
    "muted": lambda prop, rig: constrain(on_back(prop, rig), "COPY_TRANSFORMS", rig, "hand", mute=True),
    "no influence": lambda prop, rig: constrain(on_back(prop, rig), "COPY_TRANSFORMS", rig, "hand", influence=0),
    "location with no influence": lambda prop, rig: copy_both(on_back(prop, rig), rig, "hand", influence=0),
    "local space": lambda prop, rig: constrain(
        on_back(prop, rig), "COPY_TRANSFORMS", rig, "hand", target_space="LOCAL", owner_space="LOCAL"
    ),
    "overruled location": lambda prop, rig: (
        constrain(prop, "COPY_LOCATION", rig, "lower"),
        constrain(prop, "COPY_TRANSFORMS", rig, "hand"),
    ),
}


def layered(folder, rig, objects, item=None):
    """What the runtime shows of a wave on top of a bow, and what Blender shows of one action with both."""
    actor = Actor.load(folder)
    if item:
        actor.equip(item)
    actor.play_action("bow")
    actor.play_action("wave", layer=1, mask=["upper"])
    actor.update(1)
    turns = {"lower": turn(60), "upper": turn(70, (0, 0, 1))}
    both = add_action("both", rig, {channel(bone, "rotation_quaternion"): {1: turns[bone]} for bone in turns})
    return actor.vertices(item), sample(objects, [1], {rig: both})[0]


@pytest.mark.parametrize("name", ["prop", "prop@rig"])
@pytest.mark.parametrize("way", WAYS)
def test_a_prop_keeps_to_its_bone_in_a_layer(rig, tmp_path, way, name):
    prop = add_box(name)
    WAYS[way](prop, rig)
    folder, _ = exported(tmp_path, "rig", origin="world")
    objects, item = ([prop], "prop") if "@" in name else ([prop, "body"], None)
    assert distance_mm(*layered(folder, rig, objects, item)) <= 1


def test_copy_location_alone_keeps_the_origin_on_the_bone_in_a_layer(rig, tmp_path):
    lantern = add_box("lantern@rig")
    constrain(lantern, "COPY_LOCATION", rig, "hand")
    add_action("rig.swell", rig, {channel("hand", "scale"): {1: (1, 1, 1), 11: (1, 2, 0.5)}})
    folder, _ = exported(tmp_path, "rig", origin="world")
    for clip in ("bow", "wave", "swell"):
        assert worst_mm(folder, clip, [lantern], actions={rig: f"rig.{clip}"}, item="lantern") <= 1
    played, shown = layered(folder, rig, [lantern], "lantern")
    assert np.allclose(played.mean(axis=0), shown.mean(axis=0), atol=0.001)


def test_a_shadow_that_copies_two_axes_stays_level_in_a_layer(rig, tmp_path):
    shadow = add_box("shadow@rig", (1, 1, 0.01))
    constrain(shadow, "COPY_LOCATION", rig, "hand", use_z=False)
    folder, _ = exported(tmp_path, "rig", origin="world")
    played, shown = layered(folder, rig, [shadow], "shadow")
    assert np.allclose(np.sort(played[:, 1])[[0, -1]], np.sort(shown[:, 1])[[0, -1]], atol=0.001)


def test_an_influence_that_a_clip_raises_from_0_attaches(rig, tmp_path):
    prop = add_box("prop")
    constrain(prop, "COPY_TRANSFORMS", rig, "hand", name="grab", influence=0)
    for clip in ("bow", "wave"):
        add_action(f"rig.{clip}.prop", prop, {'constraints["grab"].influence': {1: 1, 11: 1}})
    folder, _ = exported(tmp_path, "rig", origin="world")
    prop.constraints["grab"].influence = 1
    assert distance_mm(*layered(folder, rig, [prop, "body"])) <= 1


def by_armature_constraint(prop, rig):
    link = constrain(prop, "ARMATURE").targets.new()
    link.target, link.subtarget = rig, "hand"


def after_a_muted_one(prop, rig):
    constrain(prop, "COPY_TRANSFORMS", rig, "lower", mute=True)
    constrain(prop, "COPY_TRANSFORMS", rig, "hand")


@pytest.mark.parametrize("hold", [by_armature_constraint, after_a_muted_one, in_custom_space])
def test_a_shared_item_goes_to_the_same_bone_of_another_actor(rig, tmp_path, hold):
    twin, prop = add_rig("twin", BONES), add_box("prop@rig")
    add_tube("skin", twin)
    add_bend("twin.nod", twin, 80)
    hold(prop, rig)
    kitbake.register()
    try:
        select(prop)
        bpy.ops.kitbake.make_item(asset="twin")
        folder, index = exported(tmp_path, "twin", origin="world")
    finally:
        kitbake.unregister()
    own = add_box("own")
    hold(own, twin)
    (item,) = index["items"]
    assert worst_mm(folder, "nod", [own], actions={twin: "twin.nod"}, item=item) <= 1


def test_a_custom_space_object_carries_nothing(rig):
    prop, space = add_box("prop"), add_box("space")
    space.data.materials.append(bpy.data.materials.new("paint"))
    constrain(prop, "COPY_TRANSFORMS", rig, "hand", target_space="CUSTOM", owner_space="CUSTOM", space_object=space)
    meshes = {asset.name: {mesh.name for mesh in asset.meshes} for asset in find_library(Choices()).assets}
    assert meshes == {"rig": {"body", "prop"}, "space": {"space"}}


@pytest.mark.parametrize("way", WAYS)
def test_snapping_frees_an_item_from_whatever_held_it(rig, way):
    prop, belt = add_box("prop@rig"), add_object("slot.belt", parent=rig, bone="lower", location=(0.3, 0, 0))
    WAYS[way](prop, rig)
    (asset,) = find_library(Choices()).assets
    bpy.context.view_layer.update()
    snap_to_slot(asset.items[0], asset.slots[0])
    rig.pose.bones["upper"].rotation_quaternion = turn(50)
    bpy.context.view_layer.update()
    assert np.allclose(prop.matrix_world, belt.matrix_world, atol=1e-5)
