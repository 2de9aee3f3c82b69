import bpy
import pytest

from kitbake.operators import state
from kitbake.scene.edit import fitting_actions, preview
from kitbake.scene.storage import records
from support.panel import add_aim, asset, library, played, ranges, takes
from support.scenes import add_action, add_bend, add_box, add_rig, add_tube, assign_action
from support.snapshot import changes, snapshot

ops = bpy.ops.kitbake


def test_the_panel_starts_from_what_the_rules_found(rig):
    add_aim(rig)
    ops.refresh()
    clips = [(clip.name, clip.frames, clip.rule) for clip in state.active_asset().clips]
    assert [clip[:2] for clip in clips] == [("bend", (1, 11)), ("lean", (5, 25))]
    assert clips[0][2] == "assigned"
    assert state.now.overview.unplaced == ("reach",)
    assert records.KEY not in bpy.context.scene


def test_an_asset_is_switched_off_given_a_mode_and_reset(rig):
    ops.set_asset(asset="rig", enabled=False)
    ops.set_asset(asset="rig", mode="frames")
    assert (asset().enabled, asset().mode) == (False, "frames")
    ops.reset_asset(asset="rig")
    assert (asset().enabled, asset().mode) == (True, None)
    assert records.KEY not in bpy.context.scene


def test_an_object_that_the_rules_leave_out_is_made_an_asset(rig):
    add_box("spare").hide_render = True
    assert "spare" in dict(library().skipped)
    ops.make_asset(object="spare")
    assert state.active_asset().name == asset("spare").name


def test_a_bone_is_kept_and_released(rig):
    ops.keep_bone(bone="upper")
    assert asset().kept_bones == ((rig, "upper"),)
    ops.release_bone(bone="upper")
    assert asset().kept_bones == ()


def test_every_setting_of_a_clip_overrides_the_rules_until_it_is_reset(rig):
    ops.set_clip(clip="lean", name="sway", start=7, end=20, loop="on", mode="frames", root_motion="off")
    ops.set_clip(clip="sway", enabled=False)
    take = takes()["sway"]
    assert (take.start, take.end, take.loop, take.mode) == (7, 20, True, "frames")
    assert (take.root_motion, take.enabled, take.action) == (False, False, "lean")
    ops.set_clip(clip="sway", loop="default", mode="default")
    assert (takes()["sway"].loop, takes()["sway"].mode) == (None, None)
    ops.reset_clip(clip="sway")
    assert ranges() == {"bend": (1, 11), "lean": (5, 25)}
    assert records.KEY not in bpy.context.scene


def test_typing_in_the_fields_edits_the_active_clip(rig):
    ops.refresh()
    fields = bpy.context.scene.kitbake
    fields.clip_name = "zigzag"
    fields.clip_start = 14
    assert (fields.clip_name, fields.clip_end) == ("zigzag", 14)
    assert ranges() == {"lean": (5, 25), "zigzag": (14, 14)}
    fields.clip_name = "lean"
    assert (fields.clip_name, "Another clip" in state.now.refusal[1]) == ("zigzag", True)
    fields.clip_name = ""
    assert fields.clip_name == "bend"


def test_an_action_that_fits_two_actors_is_added_to_the_worse_fit(rig):
    add_tube("stump", add_rig("stub", {"lower": ((0, 0, 0), (0, 0, 1), None), "tip": ((0, 0, 1), (0, 0, 2), None)}))
    add_action(
        "both", rig, {f'pose.bones["{bone}"].scale': {1: (1, 1, 1), 4: (2, 2, 2)} for bone in ("lower", "upper")}
    )
    assert "both" not in takes("stub")
    ops.add_action_clip(asset="stub", action="both", name="grow")
    assert played(takes("stub")["grow"]) == {"stub": "both"}
    assert state.active_clip().name == "grow"
    ops.reset_clip()
    assert "grow" not in takes("stub")


def ticked(*names):
    return [{"name": name, "is_ticked": True} for name in names]


def add_stub(rig):
    """A second actor with one of the bones of `rig`, to which the rules give `grow` and `swell`."""
    add_tube("stump", add_rig("stub", {"lower": ((0, 0, 0), (0, 0, 1), None), "tip": ((0, 0, 1), (0, 0, 2), None)}))
    keys = {f'pose.bones["{bone}"].scale': {1: (1, 1, 1), 4: (2, 2, 2)} for bone in ("lower", "upper")}
    for name in ("grow", "swell"):
        for action_slot in getattr(add_action(name, rig, keys), "slots", ()):
            action_slot.name_display = "unnamed"


def test_several_actions_are_added_at_once_and_stay_with_their_first_actor(rig):
    add_stub(rig)
    ops.add_action_clips(asset="stub", actions=ticked("grow", "swell"))
    assert [played(takes("stub")[name]) for name in ("grow", "swell")] == [{"stub": "grow"}, {"stub": "swell"}]
    assert list(takes()) == ["bend", "grow", "lean", "swell"]
    ops.reset_clip(asset="stub", clip="grow")
    assert "grow" not in takes("stub")


def test_only_actions_that_fit_are_offered(rig):
    add_stub(rig)
    add_action("open", add_box("door"), {"location": {1: (0, 0, 0), 5: (1, 0, 0)}}, assign=True)
    add_box("gate")
    ops.add_action_clip(asset="stub", action="swell")
    offered = {each.name: {a.name for a in fitting_actions.for_new_clips(each)} for each in library().assets}
    assert (offered["stub"] - {"lean"}, offered["gate"], offered["door"]) == ({"grow"}, {"open"}, set())
    assert {action.name for action in fitting_actions.for_binding(asset("stub"))} == {"grow", "lean", "open", "swell"}


def add_track(rig, action, track):
    added = rig.animation_data.nla_tracks.new()
    added.name = track
    return added.strips.new("strip", 1, add_bend(action, rig))


def test_clips_with_automatic_names_are_named_after_their_tracks(rig):
    automatic = ["Action", "ArmatureAction.003", "Armature|mixamo.com|Layer0", "Take 001", "rig|Take 002|BaseLayer"]
    automatic += ["mixamo.com.001", "Armature|Unreal Take", "Animation", "アクション", "track9_rig"]
    for number, action in enumerate(automatic):
        add_track(rig, action, f"track{number}")
    rig.animation_data.nla_tracks["track1"].mute = True
    actions = set(bpy.data.actions.keys())
    ops.preview(clip="Action")
    assert state.active_asset().has_track_names
    ops.name_clips()
    assert preview.previewed() == ("rig", "track0")
    ops.end_preview()
    assert [takes()[f"track{number}"].action for number in range(10)] == automatic
    assert (set(bpy.data.actions.keys()), state.active_asset().has_track_names) == (actions, False)


def test_no_clip_is_named_after_a_track_that_is_no_better_or_taken(rig):
    named = {"Reaction": "a", "Take Cover": "b", "Armature|Walk": "c", "Action.001": "typed"}
    for action, track in (named | {"Action.002": "NlaTrack.001", "Action.003": "Action", "Action.004": "lean"}).items():
        add_track(rig, action, track)
    add_track(rig, "Action.005", "twice").repeat = 2
    ops.set_clip(clip="Action.001", name="mine")
    before = list(takes())
    assert not state.active_asset().has_track_names
    ops.name_clips()
    assert list(takes()) == before


def test_an_nla_track_is_added_and_followed_through_a_renaming(rig):
    track = rig.animation_data.nla_tracks.new()
    track.name = "later"
    track.strips.new("lean", 40, bpy.data.actions["lean"])
    ops.add_track_clip(track="later")
    assert ranges()["later"] == (40, 60)
    track.name = "encore"
    assert ranges()["encore"] == (40, 60)


def test_ranges_replace_the_uncut_clip_until_the_last_is_removed(rig):
    ops.add_range_clip(clip="lean", name="in", start=5, end=15)
    ops.add_range_clip(clip="in", name="out", start=15, end=25)
    assert ranges() == {"bend": (1, 11), "in": (5, 15), "out": (15, 25)}
    assert played(takes()["out"]) == {"rig": "lean"}
    ops.reset_clip(clip="in")
    ops.reset_clip(clip="out")
    assert ranges() == {"bend": (1, 11), "lean": (5, 25)}


def test_a_range_of_the_timeline_stays_with_its_action(rig):
    ops.add_range_clip(name="bend", start=2, end=6)
    rig.animation_data.action = bpy.data.actions["lean"]
    assert ranges() == {"bend": (2, 6), "lean": (5, 25)}
    assert played(takes()["bend"]) == {"rig": "bend"}


def test_a_range_joins_those_between_markers(rig):
    for name, frame in (("up_START", 1), ("up_END", 5)):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    ops.add_range_clip(clip="up", name="down", start=6, end=11)
    ops.set_clip(clip="up", end=4)
    assert ranges() == {"down": (6, 11), "lean": (5, 25), "up": (1, 4)}


def test_an_unplaced_action_is_bound_to_an_empty_and_unbound(rig):
    add_aim(rig)
    ops.bind(clip="bend", action="reach", target="aim")
    assert (played(takes()["bend"]), ranges()["bend"]) == ({"rig": "bend", "aim": "reach"}, (1, 15))
    assert state.now.overview.unplaced == ()
    ops.unbind(clip="bend", target="aim")
    assert state.now.overview.unplaced == ("reach",)


@pytest.mark.parametrize(("keep_clips", "clips"), [(True, ["bend", "grin", "lean"]), (False, ["bend", "lean"])])
def test_a_bound_action_keeps_its_own_clip_if_asked_to(rig, keep_clips, clips):
    body = bpy.data.objects["body"]
    body.shape_key_add(name="Basis"), body.shape_key_add(name="smile")
    add_action("grin", body.data.shape_keys, {'key_blocks["smile"].value': {1: 0.0, 5: 1.0}})
    ops.bind(clip="bend", action="grin", target="body", keep_clips=keep_clips)
    assert (list(takes()), "grin" in played(takes()["bend"]).values()) == (clips, True)


def test_a_bound_action_that_had_no_clip_joins_none_by_being_assigned(rig):
    aim = add_aim(rig)
    ops.bind(clip="lean", action="reach", target="aim", keep_clips=True)
    assign_action(aim, bpy.data.actions["reach"])
    assert (list(takes()), played(takes()["bend"])) == (["bend", "lean"], {"rig": "bend"})


def test_shape_keys_materials_and_items_are_bound_by_their_objects_name(rig):
    body, torch = bpy.data.objects["body"], bpy.data.objects["torch"]
    body.shape_key_add(name="Basis"), body.shape_key_add(name="smile")
    skin = bpy.data.materials.new("skin")
    if skin.node_tree is None:
        skin.use_nodes = True
    body.data.materials.append(skin)
    keys = {1: 0.0, 5: 1.0}
    add_action("grin", body.data.shape_keys, {'key_blocks["smile"].value': keys})
    add_action("shine", skin.node_tree, {'nodes["Principled BSDF"].inputs[2].default_value': keys})
    add_action("flicker", torch, {"scale": {1: (1, 1, 1), 5: (1, 1, 2)}})
    ops.make_item(object="torch")
    for action, target in (("grin", "body"), ("shine", "skin"), ("flicker", "torch")):
        ops.bind(clip="bend", action=action, target=target)
    assert set(takes()) == {"bend", "lean"}
    bound = {binding.action.name: binding.datablock for binding in takes()["bend"].bindings}
    assert bound == {"bend": rig, "grin": body.data.shape_keys, "shine": skin.node_tree, "flicker": torch}
    shown = {binding.target for binding in state.active_asset().clips[0].bindings}
    assert shown == {"rig", "body (shape keys)", "skin (nodes)", "torch"}


@pytest.mark.skipif(bpy.app.version < (4, 4), reason="this Blender has no action slots")
def test_a_chosen_action_slot_survives_its_renaming(rig):
    aim, action = add_aim(rig), bpy.data.actions["reach"]
    aim.animation_data.action = action
    second = aim.animation_data.action_slot = action.slots.new("OBJECT", "second")
    aim.keyframe_insert("location", frame=3)
    aim.animation_data.action = None
    ops.bind(clip="bend", action="reach", target="aim", action_slot="second")
    second.name_display = "renamed"
    assert [b.action_slot for b in takes()["bend"].bindings if b.datablock == aim] == ["OBrenamed"]


@pytest.mark.skipif(bpy.app.version < (4, 4), reason="this Blender has no action slots")
def test_two_clips_of_one_action_are_changed_apart(rig):
    action, animation = bpy.data.actions["bend"], rig.animation_data
    animation.nla_tracks.new().strips.new("bend", 1, action)
    animation.action_slot = action.slots.new("OBJECT", "other")
    rig.pose.bones["lower"].keyframe_insert("scale", frame=3)
    assert list(takes()) == ["bend", "bend.other", "lean"]
    ops.set_clip(clip="bend.other", enabled=False)
    assert [take.enabled for take in takes().values()] == [True, False, True]


@pytest.mark.parametrize(
    ("operator", "values", "words"),
    [
        ("set_clip", {"clip": "bend", "name": " lean "}, "Another clip has this name"),
        ("set_clip", {"clip": "bend", "start": 9, "end": 2}, "from frame 9 to 2"),
        ("set_clip", {"clip": "jump", "enabled": False}, "Use one of: bend, lean"),
        ("set_asset", {"asset": "orc", "enabled": False}, "no such asset"),
        ("add_action_clip", {"action": "bend"}, "already the clip 'bend'"),
        ("add_action_clip", {"action": "wag"}, "keys nothing that 'rig' has"),
        ("add_action_clip", {}, "no such action"),
        ("add_action_clips", {"actions": ticked("bend")}, "already the clip 'bend'"),
        ("add_action_clips", {"actions": ticked("wag")}, "keys nothing that 'rig' has"),
        ("add_action_clips", {"actions": [{"name": "wag", "is_ticked": False}]}, "None is ticked"),
        ("add_track_clip", {"track": "gone"}, "no NLA track"),
        ("add_range_clip", {"name": "lean", "start": 1, "end": 2}, "Another clip has this name"),
        ("bind", {"clip": "bend", "action": "lean", "target": "torch"}, "such as 'rig'"),
        ("bind", {"clip": "bend", "action": "lean", "target": "rig", "action_slot": "x"}, "no such slot"),
        ("unbind", {"clip": "bend", "target": "torch"}, "plays nothing on it"),
        ("keep_bone", {"bone": "tail"}, "no such bone"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(rig, operator, values, words):
    add_bend("wag", add_rig("snake", {"tail": ((0, 0, 0), (0, 0, 1), None)}), bone="tail")
    before = snapshot()
    with pytest.raises(RuntimeError, match=words):
        getattr(ops, operator)(**{"asset": "rig", **values})
    assert (changes(before), records.KEY in bpy.context.scene) == ({}, False)
