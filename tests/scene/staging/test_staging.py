"""A clip is its take and nothing else, whatever state the scene is in; and that state comes back."""

import ctypes

import bpy
import pytest

from kitbake.exporter.export_clip import ClipExporter
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.scene.read.sample_take import TakeSampler
from support.distance import distance_mm
from support.rigs import add_strip, channel, constrain, drive, exported, message
from support.scenes import (
    add_action,
    add_bend,
    add_box,
    add_object,
    add_rig,
    add_tube,
    assign_action,
    reset,
    save,
    turn,
)
from support.snapshot import changes, snapshot
from support.three import play, read_index
from support.truth import sample, worst_mm

FRAMES = range(1, 12)
HAS_SLOTS = bpy.app.version >= (4, 4)


@pytest.fixture(params=["keys", "constraint"])
def rig(request, empty_scene):
    """Plain keys are computed from the curves, and a rig with a constraint is played."""
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("bend", rig)
    if request.param == "constraint":
        constrain(rig.pose.bones["upper"], "LIMIT_ROTATION", use_limit_x=True, max_x=0.8, owner_space="LOCAL")
    return rig


@pytest.fixture
def plain(empty_scene):
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("bend", rig)
    return rig


def bend_of(rig):
    """Taken before a test disturbs the scene."""
    return sample(["body"], FRAMES, {rig: "bend"})


def off_mm(folder, expected, clip="bend"):
    played = play(folder, clip, [(frame - 1) / 30 for frame in FRAMES])
    return max(distance_mm(a.vertices, b) for a, b in zip(played, expected, strict=True))


@pytest.mark.parametrize("other", ["a_both", "z_both"])
def test_a_clip_takes_nothing_from_the_one_before_it(rig, tmp_path, other):
    expected = bend_of(rig)
    keys = {channel(bone, "rotation_quaternion"): {1: turn(20), 11: turn(40, (0, 0, 1))} for bone in ("lower", "upper")}
    add_action(other, rig, keys, assign=True)
    bpy.context.scene.frame_set(7)
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1
    assert worst_mm(tmp_path / "rig", other, ["body"], actions={rig: other}) <= 1


@pytest.mark.skipif(not HAS_SLOTS, reason="this Blender has no action slots")
def test_an_action_slot_may_have_any_name(rig, tmp_path):
    expected = bend_of(rig)
    bpy.data.actions["bend"].slots[0].name_display = "somebody else"
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1


def test_an_action_that_only_a_fake_user_keeps_is_exported(plain, tmp_path):
    expected = bend_of(plain)
    plain.animation_data_clear()
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "kept.blend")))
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1


@pytest.mark.parametrize("state", ["live", "solo", "additive", "influence"])
def test_the_nla_has_no_say_in_an_actions_clip(rig, tmp_path, state):
    expected = bend_of(rig)
    sway = add_bend("sway", rig, 40, bone="lower")
    track = add_strip(rig, sway, blend_type="ADD" if state == "additive" else "REPLACE")
    assign_action(rig, bpy.data.actions["bend"])
    track.is_solo = state == "solo"
    if state == "influence":
        rig.animation_data.action_influence, rig.animation_data.action_blend_type = 0.5, "COMBINE"
    bpy.context.scene.frame_set(6)
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1


def tweak(rig):
    track = add_strip(rig, bpy.data.actions["bend"], start=20)
    rig.animation_data.nla_tracks.active, track.strips[0].select = track, True
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    area.type = "NLA_EDITOR"
    rig.select_set(True)
    with bpy.context.temp_override(window=window, area=area, region=area.regions[-1]):
        bpy.ops.nla.select_all(action="SELECT")
        bpy.ops.nla.tweakmode_enter()
    assert rig.animation_data.use_tweak_mode


def enter(name, mode):
    bpy.context.view_layer.objects.active = bpy.data.objects[name]
    bpy.ops.object.mode_set(mode=mode)


def put_in_collection(name, **flags):
    collection = bpy.data.collections.new("apart")
    bpy.context.scene.collection.children.link(collection)
    bpy.context.scene.collection.objects.unlink(bpy.data.objects[name])
    collection.objects.link(bpy.data.objects[name])
    layer = bpy.context.view_layer.layer_collection.children["apart"]
    collection.hide_viewport, layer.exclude = flags.get("disabled", False), flags.get("excluded", False)


def remap_time(_):
    bpy.context.scene.render.frame_map_new = 250


STATES = {
    "rig in Edit mode": lambda _: enter("rig", "EDIT"),
    "Pose mode": lambda _: enter("rig", "POSE"),
    "mesh in Edit mode": lambda _: enter("body", "EDIT"),
    "Weight Paint mode": lambda _: enter("body", "WEIGHT_PAINT"),
    "Rest Position": lambda rig: setattr(rig.data, "pose_position", "REST"),
    "disabled rig": lambda rig: setattr(rig, "hide_viewport", True),
    "disabled mesh": lambda _: setattr(bpy.data.objects["body"], "hide_viewport", True),
    "hidden rig": lambda rig: rig.hide_set(True),
    "disabled collection": lambda _: put_in_collection("body", disabled=True),
    "excluded collection": lambda _: put_in_collection("rig", excluded=True),
    "time remapping": remap_time,
}


@pytest.mark.parametrize("state", STATES)
def test_the_state_of_the_scene_changes_nothing_and_comes_back(rig, tmp_path, state):
    expected = bend_of(rig)
    STATES[state](rig)
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1


def test_tweak_mode_changes_nothing_and_comes_back(rig, tmp_path):
    expected = bend_of(rig)
    add_bend("sway", rig, 40, bone="lower", assign=True)
    tweak(rig)
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1
    rig.animation_data.use_tweak_mode = False
    assert rig.animation_data.action.name == "sway"


@pytest.mark.parametrize("reads_scene", [False, True])
def test_simplify_and_remapping_change_nothing(plain, tmp_path, reads_scene):
    scene = bpy.context.scene
    bpy.data.objects["body"].modifiers.new("Subdivision", "SUBSURF")
    bpy.data.objects["body"].modifiers.move(1, 0)
    if reads_scene:
        scene["lift"] = 0.25
        variable = drive(plain.pose.bones["lower"], "location", "lift", index=1).variables.new()
        variable.name, variable.targets[0].id_type = "lift", "SCENE"
        variable.targets[0].id, variable.targets[0].data_path = scene, '["lift"]'
    expected = bend_of(plain)
    scene.render.use_simplify, scene.render.simplify_subdivision, scene.render.frame_map_new = True, 0, 200
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1


def disturb(rig):
    add_bend("sway", rig, 20, assign=True)
    add_strip(rig, bpy.data.actions["bend"]).is_solo = True
    bpy.context.scene.frame_set(4, subframe=0.25)
    rig.pose.bones["lower"].rotation_quaternion = turn(25, (0, 0, 1))
    rig.pose.bones["upper"].rotation_quaternion = turn(-35, (0, 1, 1))  # Keyed, so the next frame would undo it.
    bpy.data.objects["body"].select_set(True)
    enter("rig", "POSE")


def test_a_hand_pose_a_subframe_and_a_selection_stay(rig, tmp_path):
    disturb(rig)
    exported(tmp_path)
    assert tuple(rig.pose.bones["upper"].rotation_quaternion) == pytest.approx(turn(-35, (0, 1, 1)))
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={rig: "bend"}) <= 1


@pytest.mark.parametrize(("owner", "step"), [(TakeSampler, "sample"), (ClipExporter, "_size_problems")])
@pytest.mark.parametrize("failure", [MemoryError, RuntimeError, KeyboardInterrupt])
def test_the_scene_is_the_same_after_a_failed_export(plain, tmp_path, monkeypatch, owner, step, failure):
    disturb(plain)
    plain.data.pose_position = "REST"
    real = getattr(owner, step)

    def failing(*arguments):
        real(*arguments)
        raise failure

    monkeypatch.setattr(owner, step, failing)
    before = snapshot()
    if failure is MemoryError:
        assert [problem.code for problem in export(tmp_path, Settings()).problems] == ["out-of-memory"]
    else:
        with pytest.raises(failure):
            export(tmp_path, Settings())
    assert changes(before) == {}
    assert not list(tmp_path.rglob("*.glb"))


@pytest.mark.parametrize("kind", ["linked", "override", "system override"])
def test_a_rig_from_another_file_is_exported(rig, tmp_path, kind):
    expected = bend_of(rig)
    kit = bpy.data.collections.new("kit")
    for ob in bpy.data.objects:
        kit.objects.link(ob)
    kit.use_fake_user, rig.data.pose_position = True, "REST"
    library = save(tmp_path / "library.blend")
    scene = reset()
    with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
        wanted.collections, wanted.actions = ["kit"], ["bend"]
    if kind == "linked":
        scene.collection.children.link(wanted.collections[0])
    else:
        wanted.collections[0].override_hierarchy_create(
            scene, bpy.context.view_layer, do_fully_editable=kind == "override"
        )
    exported(tmp_path)
    assert off_mm(tmp_path / "rig", expected) <= 1


def test_a_driver_that_needs_scripts_is_named(plain, tmp_path):
    drive(plain.pose.bones["lower"], "location", "__import__('math').sin(frame)", index=0)
    drive(plain.pose.bones["lower"], "location", "hypot(frame, 2) / 50", index=1)
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "driven.blend")), use_scripts=False)
    text = message(exported(tmp_path, warnings=["driver-needs-scripts"]), "driver-needs-scripts")
    assert text.count('pose.bones["lower"].location') == 1
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={"rig": "bend"}) <= 1


def test_a_broken_driver_is_named(plain, tmp_path):
    drive(plain.pose.bones["lower"], "location", "x", index=0, rig=plain, bone="upper").variables[0].targets[
        0
    ].id = None
    assert "lower" in message(exported(tmp_path, warnings=["driver-broken"]), "driver-broken")


def test_keys_of_the_wrong_rotation_mode_are_named(plain, tmp_path):
    add_action("nod", plain, {channel("lower", "rotation_euler"): {1: (0, 0, 0), 5: (1, 0, 0)}})
    text = message(exported(tmp_path, warnings=["rotation-mode"]), "rotation-mode")
    assert all(word in text for word in ("nod", "lower", "Euler", "Quaternion"))


def test_idle_keys_beside_working_ones_are_no_fault(plain, tmp_path):
    keys = {"rotation_euler": {1: (0, 0, 0), 5: (1, 0, 0)}, "rotation_quaternion": {1: turn(0), 5: turn(57)}}
    add_action("nod", plain, {channel("lower", name): values for name, values in keys.items()})
    exported(tmp_path)


def test_keys_for_a_bone_that_is_gone_are_named(empty_scene, tmp_path):
    rig = add_rig(bones={name: ((n, 0, 0), (n, 0, 1), None) for n, name in enumerate(("a", "b", "tail"))})
    add_tube(rig=rig)
    add_action("wag", rig, {channel(bone, "location"): {1: (0, 0, 0), 5: (0, 1, 0)} for bone in ("a", "b", "tail")})
    enter("rig", "EDIT")
    rig.data.edit_bones.remove(rig.data.edit_bones["tail"])
    enter("rig", "OBJECT")
    text = message(exported(tmp_path, warnings=["missing-bones"]), "missing-bones")
    assert "tail" in text and "wag" in text
    assert worst_mm(tmp_path / "rig", "wag", ["body"], actions={rig: "wag"}) <= 1


@pytest.mark.parametrize("fault", [{"show_viewport": False}, {"object": None}])
def test_an_armature_modifier_that_does_nothing_is_named(plain, tmp_path, fault):
    for name, value in fault.items():
        setattr(bpy.data.objects["body"].modifiers[0], name, value)
    assert "body" in message(exported(tmp_path, warnings=["armature-off"]), "armature-off")
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={plain: "bend"}) <= 1


def ik_rig(pole_parent=None, goal_parent=None):
    bones = {
        "lower": ((0, 0, 0), (0, 0.1, 1), None),
        "upper": ((0, 0.1, 1), (0, 0, 2), "lower"),
        "goal": ((0, 0, 1.8), (0, 1, 1.8), goal_parent),
        "pole": ((0, 2, 1), (0, 3, 1), pole_parent),
    }
    rig = add_rig(bones=bones)
    add_tube(rig=rig)
    add_action("reach", rig, {channel("goal", "location"): {1: (0, 0, 0), 5: (0, 0.5, -0.5)}})
    constrain(rig.pose.bones["upper"], "IK", rig, "goal", chain_count=2, pole_target=rig, pole_subtarget="pole")
    return rig


def prop_that_steers_its_bone():
    rig = ik_rig()
    constrain(rig.pose.bones["goal"], "DAMPED_TRACK", add_object("aim", parent=rig, bone="upper"))


CYCLES = {
    "bones copy each other": lambda: [
        constrain(rig.pose.bones[a], "COPY_LOCATION", rig, b)
        for rig in [ik_rig()]
        for a, b in (("goal", "pole"), ("pole", "goal"))
    ],
    "pole on the chain": lambda: ik_rig(pole_parent="lower"),
    "through a driver": lambda: drive((r := ik_rig()).pose.bones["goal"], "scale", "x", index=0, rig=r, bone="upper"),
    "through an object": prop_that_steers_its_bone,
}
NO_CYCLES = {
    "driven by itself": lambda: drive((r := ik_rig()).pose.bones["goal"], "scale", "x", index=0, rig=r, bone="goal"),
    "goal on the chain": lambda: ik_rig(goal_parent="lower"),
    "goal kept in reach": lambda: constrain((rig := ik_rig()).pose.bones["goal"], "LIMIT_DISTANCE", rig, "upper"),
}


@pytest.mark.parametrize("name", CYCLES | NO_CYCLES)
def test_a_cycle_is_named_where_blender_sees_one(empty_scene, tmp_path, capfd, name):
    (CYCLES | NO_CYCLES)[name]()
    report = export(tmp_path, Settings())
    assert ("dependency-cycle" in [problem.code for problem in report.problems]) == (name in CYCLES)
    if name in CYCLES:
        assert ("pole" if "pole" in name else "goal") in message(report, "dependency-cycle")
    ctypes.CDLL(None).fflush(None)
    assert ("Dependency cycle" in "".join(capfd.readouterr())) == (name in CYCLES)


@pytest.mark.parametrize("way", ["names", "tracks"])
def test_each_clip_has_the_motion_of_its_own_ik_target(empty_scene, tmp_path, way):
    rig = add_rig(bones={"lower": ((0, 0, 0), (0, 0.1, 1), None), "upper": ((0, 0.1, 1), (0, 0, 2), "lower")})
    body, goal = add_tube(rig=rig), add_object("goal", location=(0, 0, 1.9))
    constrain(rig.pose.bones["upper"], "IK", goal, chain_count=2)
    for clip, place in (("reach", (1, 0, 1)), ("duck", (0, -0.5, 0.7))):
        own = add_action(f"rig.{clip}", rig, {channel("lower", "location"): {1: (0, 0, 0), 11: (0.1, 0, 0)}})
        name = f"rig.{clip}.goal" if way == "names" else f"{clip} target"
        helper = add_action(name, goal, {"location": {1: (0, 0, 1.9), 11: place}})
        for owner, action in ((rig, own), (goal, helper)) if way == "tracks" else ():
            add_strip(owner, action, track=clip)
    exported(tmp_path)
    assert set(read_index(tmp_path / "rig")["clips"]) == {"reach", "duck"}
    for clip in ("reach", "duck"):
        actions = {rig: f"rig.{clip}", goal: f"rig.{clip}.goal" if way == "names" else f"{clip} target"}
        assert worst_mm(tmp_path / "rig", clip, [body], actions=actions) <= 1


def test_a_property_that_another_clip_keys_stays_as_saved_with_a_warning(plain, tmp_path):
    aim = add_object("aim", location=(2, 0, 2))
    constrain(plain.pose.bones["upper"], "DAMPED_TRACK", aim, influence=0.25, name="look")
    expected = bend_of(plain)
    add_action("a_look", plain, {channel("upper", 'constraints["look"].influence'): {1: 0.0, 11: 1.0}})
    text = message(exported(tmp_path, warnings=["unkeyed-property"]), "unkeyed-property")
    assert "look" in text and "bend" in text
    assert off_mm(tmp_path / "rig", expected) <= 1
    assert worst_mm(tmp_path / "rig", "a_look", ["body"], actions={plain: "a_look"}) <= 1


def test_what_is_missing_is_named_and_the_rest_exported(plain, tmp_path):
    spare = add_box("spare")
    library = tmp_path / "library.blend"
    bpy.data.libraries.write(str(library), {spare.data})
    bpy.data.batch_remove([spare, spare.data])
    with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
        wanted.meshes = ["spare"]
    add_object("hat", wanted.meshes[0], parent=plain, bone="upper")
    painted, bare = bpy.data.materials.new("painted"), bpy.data.materials.new("bare")
    if bpy.app.version < (5, 0):
        painted.use_nodes = True
    texture = painted.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.new("skin", 1, 1)
    texture.image.source, texture.image.filepath = "FILE", "//gone.png"
    painted.node_tree.links.new(texture.outputs[0], painted.node_tree.nodes["Principled BSDF"].inputs[0])
    for material in (painted, bare):
        bpy.data.objects["body"].data.materials.append(material)
    bpy.data.objects["body"].data.polygons[0].material_index = 1
    blend = save(tmp_path / "actor.blend")
    library.unlink()
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    report = exported(tmp_path, warnings=["missing-image", "missing-library"])
    assert "gone.png" in message(report, "missing-image")
    assert "library.blend" in message(report, "missing-library") and "spare" in message(report, "missing-library")
    assert set(play(tmp_path / "rig", "bend")[0].meshes["body"].materials) == {"painted", "bare"}
    assert worst_mm(tmp_path / "rig", "bend", ["body"], actions={"rig": "bend"}) <= 1
