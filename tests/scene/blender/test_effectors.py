"""What acts on a simulation in Blender acts in the export, and counts in its fingerprint."""

import bpy
import pytest

from kitbake.scene.blender.effectors import acts_on
from kitbake.scene.choices import Choices
from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.fingerprint.fingerprint import asset_fingerprint
from support.deforming import add_cloth, add_grid, add_modifier, exported
from support.distance import distance_mm
from support.scenes import add_action, add_box, add_object, reset
from support.three import play
from support.truth import sample

FRAMES = range(1, 9)


@pytest.fixture(autouse=True)
def short_scene(empty_scene):
    empty_scene.frame_end = FRAMES[-1]


def assets():
    return {asset.name: asset for asset in find_library(Choices()).assets}


def fingerprint(name):
    found = asset_fingerprint(assets()[name])
    assert found is not None
    return found


def add_flag():
    flag = add_grid("flag")
    add_cloth(flag)
    return flag


def add_crate():
    crate = bpy.context.view_layer.objects.active = add_box("crate")
    bpy.ops.rigidbody.object_add()
    return crate


def add_paint(owner, role):
    modifier = add_modifier(owner, "DYNAMIC_PAINT", ui_type=role)
    with bpy.context.temp_override(object=owner):
        bpy.ops.dpaint.type_toggle(type=role)
    return modifier


def add_pond():
    pond = add_grid("pond", 8)
    add_paint(pond, "CANVAS").canvas_settings.canvas_surfaces[0].surface_type = "WAVE"
    return pond


def add_brush():
    stone = add_box("stone")
    add_paint(stone, "BRUSH")
    return stone


def add_wind():
    bpy.ops.object.effector_add(type="WIND", rotation=(0, 1, 0))
    bpy.context.object.field.strength = 300
    return bpy.context.object


def add_table():
    table = add_box("table", (0.5, 0.5, 0.1), location=(0, 0.4, -0.12))
    add_modifier(table, "COLLISION")
    return table


def add_emitter(field="force_field_1"):
    emitter = add_box("emitter", location=(0.3, 0, -0.6))
    settings = add_modifier(emitter, "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_start, settings.frame_end, settings.physics_type = 4, -1, 0, "NO"
    getattr(settings, field).type = "FORCE"
    getattr(settings, field).strength = 100
    return emitter


PAIRS = {
    "wind on cloth": (add_flag, add_wind),
    "collider on cloth": (add_flag, add_table),
    "particles on cloth": (add_flag, add_emitter),
    "second field of particles on cloth": (add_flag, lambda: add_emitter("force_field_2")),
    "wind on a rigid body": (add_crate, add_wind),
    "brush on a canvas": (add_pond, add_brush),
}


def assert_exported_as_shown(folder, simulated, warnings=()):
    expected = sample([simulated], FRAMES)
    bpy.context.scene.frame_set(1)
    actor, _ = exported(folder, simulated.name, warnings, origin="world")
    played = play(actor, "Scene", [(frame - 1) / 30 for frame in FRAMES])
    assert max(distance_mm(frame.vertices, cloud) for frame, cloud in zip(played, expected, strict=True)) <= 1
    return expected


@pytest.mark.parametrize("renders", [False, True])
@pytest.mark.parametrize("pair", PAIRS)
def test_an_effector_acts_in_the_export(tmp_path, pair, renders):
    alone = sample([PAIRS[pair][0]()], FRAMES)
    reset().frame_end = FRAMES[-1]
    simulated, effector = (add() for add in PAIRS[pair])
    effector.hide_render = not renders
    assert distance_mm(assert_exported_as_shown(tmp_path, simulated)[-1], alone[-1]) > 20


@pytest.mark.parametrize("pair", PAIRS)
def test_a_disabled_effector_does_not(tmp_path, pair):
    simulated, effector = (add() for add in PAIRS[pair])
    effector.hide_render = effector.hide_viewport = True
    assert_exported_as_shown(tmp_path, simulated)


@pytest.mark.parametrize("pair", ["wind on cloth", "collider on cloth"])
def test_a_field_or_collider_that_does_not_render_is_a_helper(pair):
    simulated, effector = (add() for add in PAIRS[pair])
    effector.hide_render = True
    assert assets()[simulated.name].helpers == (effector,)


@pytest.mark.parametrize("pair", PAIRS)
def test_moving_or_excluding_an_effector_changes_the_fingerprint(empty_scene, pair):
    simulated, effector = (add() for add in PAIRS[pair])
    shelf = bpy.data.collections.new("shelf")
    empty_scene.collection.children.link(shelf)
    empty_scene.collection.objects.unlink(effector)
    shelf.objects.link(effector)
    bpy.context.view_layer.update()
    effector.hide_set(True)  # It is out of sight, and still acts.
    first = fingerprint(simulated.name)
    effector.location.x += 0.05
    moved = fingerprint(simulated.name)
    bpy.context.view_layer.layer_collection.children["shelf"].exclude = True
    assert len({first, moved, fingerprint(simulated.name)}) == 3


@pytest.mark.parametrize("pair", ["particles on cloth", "brush on a canvas"])
def test_a_plain_model_that_is_an_effector_stays_an_asset(pair):
    simulated, effector = (add() for add in PAIRS[pair])
    assert set(assets()) == {simulated.name, effector.name}


@pytest.mark.parametrize("is_carried", [False, True])
@pytest.mark.parametrize("pair", ["wind on a rigid body", "brush on a canvas", "particles on cloth"])
def test_an_animated_effector_plays_in_the_scenes_clip(tmp_path, pair, is_carried):
    simulated, effector = (add() for add in PAIRS[pair])
    effector.hide_render = True
    if is_carried:
        effector.parent = add_object("arm")
    add_action("pass", effector.parent or effector, {"location": {1: (0, 0, 0), 4: (0.3, 0, 0)}}, assign=True)
    assert [take.name for take in assets()[simulated.name].takes] == ["Scene"]
    assert_exported_as_shown(tmp_path, simulated, ["unplaced-action"])


def test_a_fluids_source_and_obstacle_act_on_its_domain_alone():
    flag, parts = add_flag(), {role: add_box(role) for role in ("DOMAIN", "FLOW", "EFFECTOR")}
    for role, part in parts.items():
        add_modifier(part, "FLUID", fluid_type=role)
        part.hide_render = role != "DOMAIN"
    for effector in (parts["FLOW"], parts["EFFECTOR"]):
        assert (acts_on(effector, parts["DOMAIN"]), acts_on(effector, flag)) == (True, False)
    assert fingerprint(flag.name)


def test_a_brush_is_nothing_to_cloth():
    flag = add_flag()
    alone, before = sample([flag], FRAMES), fingerprint("flag")
    stone = add_brush()
    stone.hide_render = True
    add_action("drop", stone, {"location": {1: (0, 0, 1), 8: (0, 0, -1)}}, assign=True)
    assert distance_mm(sample([flag], FRAMES)[-1], alone[-1]) < 0.01
    assert [take.name for take in assets()["flag"].takes] == ["Scene"]
    assert fingerprint("flag") == before
