"""Whose action is it, and what goes into its take."""

import bpy
import pytest

from kitbake.scene.choices import Choices
from kitbake.scene.discovery.find_assets import find_library
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, assign_action, curves_of, save

pytestmark = pytest.mark.usefixtures("empty_scene")
needs_slots = pytest.mark.skipif(bpy.app.version < (4, 4), reason="this Blender has no action slots")
SLIDE = {"location": {1: (0, 0, 0), 11: (1, 0, 0)}}
SMILE = {'key_blocks["smile"].value': {1: 0, 11: 1}}


def actor(name="elven", bones=None):
    chain = bones and {bone: ((0, 0, at), (0, 0, at + 1), None) for at, bone in enumerate(bones)}
    rig = add_rig(name, chain)
    return rig, add_tube(f"{name} body", rig, rings=2)


def ik_target(rig, name):
    target = add_object(name)
    rig.pose.bones["upper"].constraints.new("IK").target = target
    return target


def shape_keys(mesh):
    mesh.shape_key_add(name="Basis")
    mesh.shape_key_add(name="smile")
    return mesh.data.shape_keys


def material(mesh, name):
    made = bpy.data.materials.new(name)
    if made.node_tree is None:
        made.use_nodes = True
    mesh.data.materials.append(made)
    return made.node_tree


def glow(name, tree, **options):
    return add_action(name, tree, {'nodes["Principled BSDF"].inputs[1].default_value': {1: 0, 11: 1}}, **options)


def orphan(action):
    """Leave no trace of whom it was keyed on."""
    for action_slot in getattr(action, "slots", ()):
        action_slot.name_display = "gone"
    return action


def push(owner, action, track_name=None):
    track = (owner.animation_data or owner.animation_data_create()).nla_tracks.new()
    track.name = track_name or track.name
    return track.strips.new(action.name, 1, action)


def library():
    return find_library(Choices())


def takes(asset="elven"):
    return {take.name: take for found in library().assets if found.name == asset for take in found.takes}


def pairs(asset="elven"):
    return {name: {b.datablock: b.action for b in take.bindings} for name, take in takes(asset).items()}


def test_a_name_beats_an_assignment_and_a_second_actor_gets_only_its_own():
    (elven, _), (orc, _) = actor(), actor("orc")
    walk, roar = add_bend("elven.walk", orc, assign=True), add_bend("orc.roar", elven)
    assert pairs() == {"walk": {elven: walk}}
    assert pairs("orc") == {"roar": {orc: roar}}
    assert takes()["walk"].rule == "named actor.clip"


def test_the_longest_actor_name_wins():
    (elven, _), _ = actor(), actor("elven.old")
    add_bend("elven.old.limp", elven)
    assert (list(takes()), list(takes("elven.old"))) == ([], ["limp"])


@pytest.mark.parametrize("name", ["door.001Action", "door.001Action.002", "door.001|Swing", "door.001", "door.001_a"])
def test_the_dot_in_an_objects_own_name_is_no_separator(name):
    add_box("door")
    add_action(name, add_box("door.001"), SLIDE, assign=True)
    assert (len(takes("door")), len(takes("door.001"))) == (0, 1)


def test_an_automatic_name_of_a_part_stays_whole():
    add_action("door.LAction", add_box("door.L", parent=add_box("door")), SLIDE, assign=True)
    assert [take.rule for take in takes("door").values()] == ["assigned"]


@pytest.mark.parametrize(
    ("action", "clip"),
    [
        ("elven.attack.heavy", "attack.heavy"),
        ("elven.walk.001", "walk.001"),
        ("elven|Run", "Run"),
        ("elven_Run", "elven_Run"),
        ("elven.", "elven."),
        ("Action.003", "Action.003"),
        ("../歩く", "../歩く"),
    ],
)
def test_clip_names(action, clip):
    rig, _ = actor()
    ik_target(rig, "heavy")
    add_bend(action, rig)
    assert list(takes()) == [clip]


@pytest.mark.parametrize("name", ["leftFoot", "LEFTFOOT", "leftFoot@elven", "leftFoot_ik"])
def test_a_helper_joins_by_name_and_widens_the_range(name):
    rig, _ = actor()
    foot, other = ik_target(rig, name), ik_target(rig, "rightFoot")
    walk = add_bend("elven.walk", rig, frames=(5, 25))
    step = orphan(add_action("elven.walk.leftFoot", other, SLIDE))
    assert pairs() == {"walk": {rig: walk, foot: step}}
    assert (takes()["walk"].start, takes()["walk"].end) == (1, 25)


def test_a_whole_name_beats_a_beginning_and_two_beginnings_pick_nothing():
    rig, _ = actor()
    foot, _, _ = (ik_target(rig, name) for name in ("foot", "foot_pole", "foot_roll"))
    step, vague = (orphan(add_action(name, foot, SLIDE)) for name in ("elven.walk.foot", "elven.run.foot_"))
    assert pairs() == {"walk": {foot: step}, "run.foot_": {rig: vague}}


def test_a_helper_joins_by_using_the_action():
    rig, _ = actor()
    foot = ik_target(rig, "Empty")
    attack, step = add_bend("elven.attack.heavy", rig), add_action("elven.attack.heavy.x", foot, SLIDE, assign=True)
    assert pairs() == {"attack.heavy": {rig: attack, foot: step}}


def test_each_clip_has_its_own_target_motion_whatever_is_assigned():
    rig, _ = actor()
    foot = ik_target(rig, "foot")
    walk, run = add_bend("elven.walk", rig, assign=True), add_bend("elven.run", rig)
    slow, fast = add_action("elven.walk.foot", foot, SLIDE), add_action("elven.run.foot", foot, SLIDE, assign=True)
    assert pairs() == {"walk": {rig: walk, foot: slow}, "run": {rig: run, foot: fast}}


def test_a_helper_may_be_another_asset_that_the_actor_reaches_for():
    rig, _ = actor()
    ball = add_box("ball")
    material(ball, "leather")
    rig.pose.bones["upper"].constraints.new("IK").target = ball
    catch, fly = add_bend("elven.catch", rig), add_action("elven.catch.ball", ball, SLIDE)
    assert pairs() == {"catch": {rig: catch, ball: fly}}


def test_shape_keys_materials_and_items_join_by_name():
    rig, _ = actor()
    head, bow = add_box("head", parent=rig), add_box("bow@elven", parent=rig, bone="upper")
    face, string, _, eyes = shape_keys(head), shape_keys(bow), material(head, "skin"), material(head, "eyes")
    expected = {
        rig: add_bend("elven.shoot", rig),
        face: orphan(add_action("elven.shoot.head", face, SMILE)),
        string: orphan(add_action("elven.shoot.bow", string, SMILE)),
        eyes: orphan(glow("elven.shoot.eyes", eyes)),
    }
    assert pairs() == {"shoot": expected}


def test_an_items_own_armature_joins_by_the_items_name():
    rig, _ = actor()
    bow = add_rig("bow@elven", {"string": ((0, 0, 0), (0, 0, 1), None)}, parent=rig)
    add_tube("limbs", bow)
    shoot, draw = add_bend("elven.shoot", rig), orphan(add_bend("elven.shoot.bow", bow, bone="string"))
    assert pairs() == {"shoot": {rig: shoot, bow: draw}}


def test_a_material_action_goes_to_the_material_it_was_keyed_on_and_a_guess_is_reported():
    _, body = actor()
    skin, eyes = material(body, "a skin"), material(body, "eyes")
    action = orphan(glow("elven.glow", eyes))
    assert pairs() == {"glow": {eyes: action}}
    assert library().assets[0].problems == ()
    skin.animation_data_create()
    (problem,) = library().assets[0].problems
    assert problem.code == "ambiguous-action"
    assert "a skin, eyes" in problem.cause


def test_a_shared_material_brings_its_action_to_each_asset():
    lamp, torch = add_box("lamp"), add_box("torch")
    fire = material(lamp, "fire")
    torch.data.materials.append(lamp.data.materials[0])
    action = glow("Flicker", fire, assign=True)
    assert pairs("lamp") == pairs("torch") == {"Flicker": {fire: action}}


def test_actions_assigned_together_are_one_take_named_after_the_armatures():
    rig, body = actor()
    foot, face = ik_target(rig, "foot"), shape_keys(body)
    lattice = add_object("cage", bpy.data.lattices.new("cage"))
    body.modifiers.new("Lattice", "LATTICE").object = lattice
    expected = {
        foot: add_action("A", foot, SLIDE, assign=True),
        face: add_action("B", face, SMILE, assign=True),
        lattice: add_action("C", lattice, SLIDE, assign=True),
        rig: add_bend("Walk", rig, assign=True),
    }
    assert pairs() == {"Walk": expected}


def test_tracks_of_one_name_are_one_take_even_with_a_helpers_action_still_assigned():
    rig, _ = actor()
    foot = ik_target(rig, "foot")
    expected = {}
    for name in ("Walk", "Run"):
        expected[name] = {rig: add_bend(name, rig), foot: add_action(f"foot {name}", foot, SLIDE, assign=True)}
        for owner, action in expected[name].items():
            push(owner, action, name.lower())
    assert pairs() == expected


@pytest.mark.parametrize("track", ["NlaTrack", "NlaTrack.001", "[Action Stash]", "[Action Stash].002"])
def test_default_track_names_join_nothing(track):
    rig, _ = actor()
    foot = ik_target(rig, "foot")
    push(rig, add_bend("Walk", rig), track)
    push(foot, add_action("Step", foot, SLIDE), track)
    assert {name: take.rule for name, take in takes().items()} == {"Walk": "in the NLA", "Step": "in the NLA"}


def test_tweak_mode_changes_nothing():
    rig, body = actor()
    strip = push(rig, add_bend("Run", rig))
    add_bend("Walk", rig, assign=True)
    add_action("Smile", shape_keys(body), SMILE, assign=True)
    before = pairs()
    area = bpy.context.window_manager.windows[0].screen.areas[0]
    area.type = "NLA_EDITOR"
    rig.select_set(True)
    rig.animation_data.nla_tracks.active, strip.select = rig.animation_data.nla_tracks[0], True
    rig.animation_data.use_tweak_mode = True
    assert rig.animation_data.action.name == "Run"
    assert pairs() == before


@needs_slots
def test_every_action_slot_drives_its_own_datablock():
    (rig, body), crate = actor(), add_box("crate")
    face = shape_keys(body)
    action = add_bend("Scene one", rig, assign=True)
    for owner, path in ((face, 'key_blocks["smile"].value'), (crate, "location")):
        owner.animation_data_create().action = action
        owner.keyframe_insert(path, frame=3)
    slots = {owner: owner.animation_data.action_slot.identifier for owner in (rig, face, crate)}
    for is_assigned in (True, False):
        bindings = (*takes()["Scene one"].bindings, *takes("crate")["Scene one"].bindings)
        assert {binding.datablock: binding.action_slot for binding in bindings} == slots
        assert takes("crate")["Scene one"].rule == ("assigned" if is_assigned else "its action slot names a part")
        for owner in slots:
            owner.animation_data.action = None


@needs_slots
def test_a_stale_action_slot_name_gives_way_to_the_bones():
    _, (cat, _) = actor("Armature", ["root", "wing"]), actor("cat", ["root", "paw", "tail"])
    keys = {f'pose.bones["{bone}"].location': SLIDE["location"] for bone in ("root", "paw", "tail")}
    add_action("Prowl", cat, keys).slots[0].name_display = "Armature"
    assert (list(takes("Armature")), list(takes("cat"))) == ([], ["Prowl"])


@pytest.mark.parametrize(
    ("keyed", "owners"), [("ab", ["one", "two"]), ("abc", ["one"]), ("adx", ["two"]), ("ax", []), ("xy", [])]
)
def test_the_best_fit_of_most_bones_gets_an_action(keyed, owners):
    actor("one", "abc")
    actor("two", "abd")
    source = add_rig("source", dict.fromkeys(keyed, ((0, 0, 0), (0, 0, 1), None)))
    action = add_action("Wave", source, {f'pose.bones["{bone}"].location': SLIDE["location"] for bone in keyed})
    bpy.data.objects.remove(source)
    found = library()
    assert [asset.name for asset in found.assets if asset.takes] == owners
    assert found.unplaced == (() if owners else (action,))
    assert [(p.code, p.subject) for p in found.problems] == ([] if owners else [("unplaced-action", "Wave")])


def test_bone_names_with_quotes_and_backslashes_fit():
    rig, _ = actor(bones=['a "b"\\'])
    orphan(add_action("Wave", rig, {rig.pose.bones[0].path_from_id("location"): SLIDE["location"]}))
    assert takes()["Wave"].rule == "its bones fit"


def test_shape_keys_fit_on_every_mesh_that_has_them():
    rig, body = actor()
    face, teeth = shape_keys(body), shape_keys(add_box("teeth", parent=rig))
    action = orphan(add_action("Grin", face, SMILE))
    assert pairs() == {"Grin": {face: action, teeth: action}}


def test_a_bare_skeleton_does_not_share_a_characters_actions():
    rig, _ = actor()
    add_rig("metarig")
    orphan(add_bend("Wave", rig))
    assert [asset.name for asset in library().assets] == ["elven"]


def test_a_skeleton_alone_is_an_asset_when_it_has_clips():
    add_bend("Wave", add_rig("elven"))
    assert list(takes()) == ["Wave"]


@pytest.mark.parametrize("frames", [(5, 25), (-5, 10), (1.5, 7.25), (4, 4)])
def test_the_range_is_that_of_the_keys(frames):
    add_bend("Wave", actor()[0], frames=frames)
    assert (takes()["Wave"].start, takes()["Wave"].end) == frames


def test_a_manual_range_cyclic_flag_markers_and_properties_reach_the_take():
    action = add_bend("Wave", actor()[0])
    assert takes()["Wave"].loop is None
    action.use_frame_range, action.frame_start, action.frame_end, action.use_cyclic = True, 3, 30, True
    for name, frame in (("late", 31), ("step", 20), ("clap", 3)):
        action.pose_markers.new(name).frame = frame
    action["damage"] = 4
    take = takes()["Wave"]
    assert (take.start, take.end, take.loop, take.extras) == (3, 30, True, {"damage": 4})
    assert take.events == (("clap", 3), ("step", 20))


def test_empty_and_muted_actions_are_one_warning():
    rig, _ = actor()
    assign_action(rig, bpy.data.actions.new("elven.todo"))
    for curve in curves_of(add_bend("Muted", rig)):
        curve.mute = True
    assert takes() == {}
    assert [(p.code, p.subject) for p in library().problems] == [("empty-action", "Muted, elven.todo")]


def test_the_actions_of_cameras_are_one_warning_that_says_why():
    actor()
    for name in ("near", "far"):
        add_action(f"{name} pan", add_object(name, bpy.data.cameras.new(name)), SLIDE, assign=True)
    (problem,) = library().problems
    assert (problem.code, problem.subject) == ("unplaced-action", "far pan, near pan")
    assert "camera" in problem.cause


def test_two_actions_that_want_one_name_are_both_kept():
    rig, _ = actor()
    bare, named = add_bend("walk", rig), add_bend("elven.walk", rig)
    assert pairs() == {"walk": {rig: named}, "walk_2": {rig: bare}}
    assert [problem.code for problem in library().assets[0].problems] == ["clip-name-taken"]


@pytest.mark.parametrize("override", [False, True])
def test_a_linked_rig_plays_local_and_linked_actions(tmp_path, override):
    rig, body = actor()
    add_bend("elven.walk", rig)
    collection = bpy.data.collections.new("cast")
    for ob in (rig, body):
        collection.objects.link(ob)
    collection.use_fake_user = True
    path = save(tmp_path / "rig.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(path), link=True) as (_, wanted):
        wanted.collections, wanted.actions = ["cast"], ["elven.walk"]
    bpy.context.scene.collection.children.link(wanted.collections[0])
    if override:
        wanted.collections[0].override_hierarchy_create(bpy.context.scene, bpy.context.view_layer)
        if wanted.collections[0] in bpy.context.scene.collection.children[:]:
            bpy.context.scene.collection.children.unlink(wanted.collections[0])
    source = add_rig("source")
    add_bend("Run", source)
    bpy.data.objects.remove(source)
    found = library()
    (asset,) = found.assets
    assert (asset.name, bool(asset.top.override_library), len(asset.meshes)) == ("elven", override, 1)
    assert [take.name for take in asset.takes] == ["Run", "walk"]
    assert (asset.helpers, found.problems) == ((), ())


def test_an_action_from_a_missing_library_says_so(tmp_path):
    add_bend("Walk", actor()[0])
    path = save(tmp_path / "walk.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(path), link=True) as (_, wanted):
        wanted.actions = ["Walk"]
    assign_action(actor()[0], wanted.actions[0])
    main = save(tmp_path / "main.blend")
    path.unlink()
    bpy.ops.wm.open_mainfile(filepath=str(main))
    (problem,) = library().problems
    assert "linked from is missing" in problem.cause


def test_names_that_are_not_utf8(tmp_path):
    rig, _ = actor("elvXn", ["bXne"])
    add_bend("elvXn.wXlk", rig, bone="bXne", assign=True).pose_markers.new("stXp").frame = 2
    add_box("swXrd@elvXn", parent=rig)
    path = tmp_path / "old.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)
    data = path.read_bytes()
    for word in (b"elvXn", b"bXne", b"wXlk", b"stXp", b"swXrd"):
        data = data.replace(word, word.replace(b"X", b"\xe9"))
    path.write_bytes(data)
    bpy.ops.wm.open_mainfile(filepath=str(path))
    (asset,) = library().assets
    assert (asset.name, asset.items[0].name) == ("elvén", "swérd")
    assert [(take.name, take.events) for take in asset.takes] == [("wélk", (("stép", 2),))]
