"""Clips from markers, NLA tracks and simulations, and what the artist's choices change."""

from dataclasses import replace

import bpy
import pytest

from kitbake.scene.assets import Binding
from kitbake.scene.choices import (
    AssetRecord,
    BindingRecord,
    Choices,
    ClipRecord,
    ItemRecord,
    PlaceRecord,
    Pointer,
    SlotRecord,
)
from kitbake.scene.discovery.find_assets import find_library
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube

SLIDE = {"location": {1: (0, 0, 0), 21: (1, 0, 0)}}


@pytest.fixture
def rig(empty_scene):
    return actor("elven")


def actor(name):
    made = add_rig(name)
    add_tube(f"{name} body", made, rings=2)
    return made


def mark(**frames):
    for name, frame in frames.items():
        bpy.context.scene.timeline_markers.new(name, frame=frame)


def push(owner, action, name, start=1, **settings):
    track = owner.animation_data.nla_tracks.new()
    track.name = name
    strip = track.strips.new(action.name, start, action)
    for key, value in settings.items():
        setattr(strip, key, value)
    return track


def library(*choices):
    return find_library(Choices(choices))


def asset(*choices, name="elven"):
    return next(found for found in library(*choices).assets if found.name == name)


def ranges(*choices, name="elven"):
    return {take.name: (take.start, take.end) for take in asset(*choices, name=name).takes}


def chosen_for(top, **choices):
    return AssetRecord(Pointer(top), **choices)


def clips(top, *chosen):
    return chosen_for(top, clips=[replace(each, id=number) for number, each in enumerate(chosen)])


def clip(action=None, **choices):
    return ClipRecord(0, Pointer(action) if action else None, **choices)


def pair(datablock, action):
    return BindingRecord(Pointer(datablock), Pointer(action))


def items(*objects):
    return [ItemRecord(Pointer(ob)) for ob in objects]


def test_markers_replace_the_timeline_and_share_out_its_events(rig):
    add_bend("All", rig, frames=(0, 60), assign=True).pose_markers.new("step").frame = 40
    add_bend("Wave", rig)
    add_box("crate")
    mark(Idle_START=0, Idle_END=29, Walk_Fast_start=30, walk_fast_End=60, note=5)
    assert ranges() == {"Idle": (0, 29), "Walk_Fast": (30, 60), "Wave": (1, 11)}
    assert [take.events for take in asset().takes] == [(), (("step", 40),), ()]
    assert (ranges(name="crate"), library().problems) == ({}, ())


def test_markers_cut_the_long_action_when_a_short_one_is_assigned(rig):
    add_bend("All", rig, frames=(0, 60))
    add_bend("Wave", rig, assign=True)
    add_action("Bob", add_box("buoy"), SLIDE, assign=True)
    mark(Idle_START=0, Idle_END=29, Walk_START=30, Walk_END=60)
    assert ranges() == {"Idle": (0, 29), "Walk": (30, 60), "Wave": (1, 11)}
    assert ranges(name="buoy") == {"Bob": (1, 21)}


def test_markers_cut_a_timeline_laid_out_on_several_tracks(rig):
    push(rig, add_bend("a", rig), "NlaTrack")
    push(rig, add_bend("b", rig), "NlaTrack.001", start=30)
    mark(Idle_START=1, Idle_END=11, Walk_START=30, Walk_END=40)
    walk = next(take for take in asset().takes if take.name == "Walk")
    assert (walk.start, walk.end, walk.bindings) == (30, 40, (Binding(rig, nla_tracks=(0, 1)),))


@pytest.mark.parametrize("frames", [{"Walk_START": 3}, {"Walk_START": 9, "Walk_END": 3}])
def test_a_marker_without_its_partner_is_reported(rig, frames):
    add_bend("All", rig, assign=True)
    mark(**frames)
    assert list(ranges()) == ["All"]
    assert [(p.code, p.subject, p.frame) for p in library().problems] == [("unpaired-marker", "Walk", 3)]


@pytest.mark.parametrize(
    ("settings", "end"), [({"repeat": 3}, 31), ({"scale": 2}, 21), ({"use_reverse": True}, 11), ({"blend_in": 4}, 11)]
)
def test_a_track_that_does_more_than_play_once_is_a_clip_unless_muted(rig, settings, end):
    track = push(rig, add_bend("Step", rig), "March", **settings)
    assert ranges() == {"March": (1, end), "Step": (1, 11)}
    assert asset().takes[0].bindings == (Binding(rig, nla_tracks=(0,)),)
    track.mute = True
    assert list(ranges()) == ["Step"]


def test_the_action_keeps_its_name_and_events_repeat_with_the_strip(rig):
    action = add_bend("Step", rig)
    action.pose_markers.new("thud").frame = 6
    push(rig, action, "Step", repeat=3)
    step, track = asset().takes
    assert (step.name, step.source, track.name, asset().problems) == ("Step", action, "Step_track", ())
    assert [frame for _, frame in track.events] == [6, 16, 26]


def test_a_track_of_two_strips_is_a_clip(rig):
    push(rig, add_bend("Draw", rig), "Combo").strips.new("Hit", 15, add_bend("Hit", rig))
    assert ranges() == {"Combo": (1, 25), "Draw": (1, 11), "Hit": (1, 11)}


def test_tracks_that_each_play_a_stretch_of_one_action_are_clips(rig):
    action = add_bend("All", rig, frames=(1, 41))
    push(rig, action, "Idle", action_frame_end=21)
    assert list(ranges()) == ["All"]
    push(rig, action, "Walk", action_frame_start=31)
    assert {name: end - start for name, (start, end) in ranges().items()} == {"All": 40, "Idle": 20, "Walk": 10}


@pytest.mark.parametrize("cause", ["CLOTH", "WAVE", "driver", "SUBSURF"])
def test_motion_without_an_action_is_one_clip_over_the_scenes_range(empty_scene, cause):
    empty_scene.frame_start, empty_scene.frame_end = 5, 40
    flag = add_box("flag")
    add_box("pole")
    if cause == "driver":
        flag.driver_add("location", 0).driver.expression = "frame / 10"
    else:
        flag.modifiers.new(cause, cause)
    assert ranges(name="flag") == ({} if cause == "SUBSURF" else {"Scene": (5, 40)})
    assert ranges(name="pole") == {}


def test_a_choice_changes_the_found_clip(rig):
    action = add_bend("Walk", rig)
    choice = clip(action, name="stroll", enabled=False, frames=[9, 3], loop=True, mode="frames", root_motion=True)
    (take,) = asset(clips(rig, choice)).takes
    assert (take.name, take.start, take.end, take.choice) == ("stroll", 3, 9, 0)
    assert (take.enabled, take.loop, take.mode, take.root_motion) == (False, True, "frames", True)


def test_binding_an_action_places_it_and_ends_the_guessing(rig):
    actor("orc")
    source = add_rig("source")
    wave, slide = add_bend("Wave", source), add_action("Slide", source, SLIDE)
    bpy.data.objects.remove(source)
    assert (list(ranges(name="orc")), library().unplaced) == (["Wave"], (slide,))
    choice = clips(rig, clip(slide))
    assert [b.datablock for take in asset(choice).takes for b in take.bindings] == [rig, rig]
    assert (library(choice).unplaced, library(choice).problems) == ((), ())
    crow = actor("crow")
    crow.data.bones["upper"].name = "wing"
    assert [problem.code for problem in asset(clips(crow, clip(wave)), name="crow").problems] == ["lost-clip"]


def test_a_further_pair_joins_the_clip_and_is_no_clip_of_its_own(rig):
    foot = add_object("foot", parent=rig)
    walk, step = add_bend("Walk", rig), add_action("Step", foot, SLIDE, assign=True)
    (take,) = asset(clips(rig, clip(walk, bindings=[pair(foot, step)]))).takes
    assert ({b.datablock: b.action for b in take.bindings}, take.end) == ({rig: walk, foot: step}, 21)
    assert take.bindings[1].action_slot == ("OBfoot" if bpy.app.version >= (4, 4) else None)


def test_a_named_helper_bound_to_a_second_clip_stays_in_its_first(rig):
    foot = add_object("foot", parent=rig)
    add_bend("elven.walk", rig)
    run, step = add_bend("elven.run", rig), add_action("elven.walk.foot", foot, SLIDE)
    takes = asset(clips(rig, clip(run, bindings=[pair(foot, step)]))).takes
    assert [(take.name, take.bindings[1].action) for take in takes] == [("run", step), ("walk", step)]


def test_a_pair_that_cannot_play_is_reported(rig):
    walk = add_bend("Walk", rig)
    found = asset(clips(rig, clip(walk, bindings=[pair(rig.data, bpy.data.actions.new("Todo"))])))
    assert ([problem.code for problem in found.problems], len(found.takes[0].bindings)) == (["unfit-binding"], 1)


def test_typed_ranges_replace_the_uncut_clip(rig):
    action = add_bend("All", rig, frames=(0, 60), assign=True)
    idle = clip(action, is_cut=True, name="Idle", frames=[0, 20])
    unnamed = clip(found_as="scene", is_cut=True, frames=[30, 60])
    assert ranges(clips(rig, idle, unnamed)) == {"Idle": (0, 20), "All_30-60": (30, 60)}


def test_a_chosen_track_is_a_clip_and_a_lost_one_is_reported(rig):
    push(rig, add_bend("Step", rig), "Once", start=5).mute = True
    choice = clips(rig, clip(nla_track="Once"), clip(nla_track="Gone"), clip(found_as="markers:Old"))
    assert ranges(choice) == {"Once": (5, 15), "Step": (1, 11)}
    assert [problem.code for problem in asset(choice).problems] == ["lost-clip"] * 2


def test_a_marker_clip_can_be_renamed(rig):
    add_bend("All", rig, assign=True)
    mark(A_START=1, A_END=5, B_START=6, B_END=11)
    assert ranges(clips(rig, clip(found_as="markers:A", name="first"))) == {"first": (1, 5), "B": (6, 11)}


def test_an_asset_can_be_switched_off_and_a_skipped_object_on(rig):
    draft = add_box("draft")
    draft.hide_render = True
    found = library(chosen_for(rig, enabled=False, mode="frames"), chosen_for(draft, enabled=True)).assets
    assert [(a.name, a.enabled, a.mode, len(a.meshes)) for a in found] == [
        ("draft", True, None, 1),
        ("elven", False, "frames", 1),
    ]


def test_a_chosen_item_with_its_slot_and_clips(rig):
    torch, place = add_box("Cube", parent=rig), add_object("Empty")
    walk = clip(add_bend("Walk", rig), name="stroll")
    add_bend("Run", rig)
    hand, pet = SlotRecord(PlaceRecord(Pointer(rig), "upper"), "hand"), SlotRecord(PlaceRecord(Pointer(place)), "pet")
    item = ItemRecord(Pointer(torch), "torch", hand.place, bound=[walk.id])
    found = asset(chosen_for(rig, clips=[walk], items=[item], slots=[hand, pet]))
    assert [(i.name, i.slot, i.bound, i.meshes) for i in found.items] == [("torch", "hand", ("stroll",), (torch,))]
    assert [(slot.name, slot.object) for slot in found.slots] == [("hand", rig), ("pet", place)]
    assert torch not in found.meshes


def test_one_item_serves_several_actors(rig):
    orc, sword = actor("orc"), add_box("sword@elven")
    found = library(chosen_for(orc, items=items(sword))).assets
    assert [(a.name, [item.name for item in a.items]) for a in found] == [("elven", ["sword"]), ("orc", ["sword"])]


def test_an_actor_cannot_be_its_own_item(rig):
    found = asset(chosen_for(rig, items=items(rig, add_object("bare"))))
    assert (found.items, [problem.code for problem in found.problems]) == ((), ["unfit-item"] * 2)


def test_choices_for_what_is_no_asset_any_more_are_reported_and_lose_nothing(rig):
    rig.parent = add_object("root")
    found = library(chosen_for(rig, items=items(add_box("sword"))))
    assert [asset.name for asset in found.assets] == ["root", "sword"]
    assert [(p.code, p.object) for p in found.problems] == [("idle-choices", "elven")]


def test_what_holds_the_actor_or_only_other_items_is_no_item(rig):
    rack, cart = add_object("rack"), add_box("cart")
    add_box("sword@elven", parent=rack)
    rig.parent = cart
    choice = chosen_for(rig, enabled=True, items=items(rack, cart))
    assert [found.name for found in library(choice).assets] == ["cart", "elven"]
    assert [item.name for item in asset(choice).items] == ["sword"]
    assert sorted(problem.object for problem in asset(choice).problems) == ["cart", "rack"]
