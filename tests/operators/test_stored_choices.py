"""What is chosen in the panel lasts, and what it points at may go."""

import math

import bpy
import pytest

import kitbake
from kitbake.operators import state
from kitbake.scene.storage import records
from support.panel import add_aim, asset, items, library, played, ranges, select, takes
from support.scenes import add_box, add_object, reset, save

ops = bpy.ops.kitbake


@pytest.fixture
def chosen(rig):
    add_aim(rig)
    ops.set_clip(clip="lean", name="sway", end=20)
    ops.bind(clip="sway", action="reach", target="aim")
    ops.make_item(object="torch")
    ops.set_item(item="torch", name="light")
    ops.add_slot(bone="upper", name="hand")
    ops.choose_slot(item="light", slot="hand")
    ops.bind_item(item="light", clip="bend", bound=False)
    ops.keep_bone(bone="upper")
    add_box("glove", parent=rig)
    ops.hide_part(item="light", object="glove")
    return rig


def assert_chosen(name="rig"):
    light = items(name)["light"]
    assert (ranges(name)["sway"], len(takes(name)["sway"].bindings)) == ((5, 20), 2)
    assert (light.slot, light.bound, len(asset(name).kept_bones)) == ("hand", ("sway",), 1)
    assert [part.removeprefix("new ") for part in light.hides] == ["glove"]
    assert library().problems == ()


def test_choices_survive_renaming_everything(chosen):
    for renamed in (*bpy.data.objects, *bpy.data.actions, chosen.data.bones["upper"]):
        renamed.name = f"new {renamed.name}"
    assert_chosen("new rig")
    assert played(takes("new rig")["sway"]) == {"new rig": "new lean", "new aim": "new reach"}
    assert asset("new rig").kept_bones[0][1] == "new upper"
    assert items("new rig")["light"].hides == ("new glove",)


def test_choices_are_read_from_a_saved_file_without_the_addon(chosen, tmp_path):
    bpy.data.actions["reach"].use_fake_user = False
    blend = save(tmp_path / "a.blend")
    kitbake.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    assert_chosen()
    assert bpy.context.scene[records.KEY]["version"] == 1


def test_choices_follow_an_actor_that_is_put_under_an_empty(chosen):
    holder = add_object("holder")
    add_box("base", parent=holder)
    ops.set_asset(asset="holder", mode="frames")
    chosen.parent = holder
    assert_chosen("holder")
    ops.set_clip(asset="holder", clip="bend", enabled=False)
    assert_chosen("holder")
    assert asset("holder").mode == "frames"


def test_choices_outlive_the_scene_that_they_were_made_in(chosen):
    first = bpy.context.scene
    bpy.ops.scene.new(type="LINK_COPY")
    bpy.data.scenes.remove(first)
    assert_chosen()


def test_each_edit_is_one_step_of_undo(rig):
    bpy.ops.ed.undo_push()
    ops.set_clip("EXEC_DEFAULT", True, clip="lean", name="sway")
    ops.add_slot("EXEC_DEFAULT", True, bone="upper", name="hand")
    bpy.ops.ed.undo()
    assert (list(takes()), asset().slots) == (["bend", "sway"], ())
    assert state.is_out_of_date()
    bpy.ops.ed.undo()
    assert list(takes()) == ["bend", "lean"]
    bpy.ops.ed.redo(), bpy.ops.ed.redo()
    assert (list(takes()), asset().slots[0].name) == (["bend", "sway"], "hand")


def test_a_hidden_part_and_a_slot_at_an_item_are_undone(rig):
    ops.make_item(object="torch")
    bpy.ops.ed.undo_push()
    ops.hide_part("EXEC_DEFAULT", True, item="torch", object="body")
    ops.add_item_slot("EXEC_DEFAULT", True, item="torch")
    bpy.ops.ed.undo()
    assert (items()["torch"].hides, set(bpy.data.objects.keys())) == (("body",), {"rig", "body", "torch"})
    bpy.ops.ed.undo()
    assert items()["torch"].hides == ()


def delete_in_the_viewport(name):
    select(bpy.data.objects[name])
    bpy.ops.object.delete()


@pytest.mark.parametrize(
    ("name", "delete"),
    [
        ("torch", delete_in_the_viewport),
        ("aim", delete_in_the_viewport),
        ("glove", delete_in_the_viewport),
        ("glove", lambda name: bpy.data.objects.remove(bpy.data.objects[name])),
        ("slot.hand", lambda name: bpy.data.objects.remove(bpy.data.objects[name])),
        ("reach", lambda name: bpy.data.actions.remove(bpy.data.actions[name])),
        ("lean", lambda name: bpy.data.actions.remove(bpy.data.actions[name])),
    ],
)
def test_a_deleted_target_is_reported_until_it_is_forgotten(chosen, name, delete):
    delete(name)
    ops.set_clip(clip="bend", loop="on")
    for problems in (library().problems, state.now.overview.problems):
        assert [f"'{name}'" in p.cause for p in problems if p.code == "deleted-target"] == [True]
    ops.forget_deleted()
    assert (state.now.overview.problems, name in bpy.data.objects) == ((), False)
    assert takes()["bend"].loop


@pytest.mark.parametrize(("field", "value"), [("name", "glove@rig"), ("parent", None), ("hide_render", True)])
def test_a_hidden_part_that_has_left_the_body_is_reported_until_it_is_forgotten(chosen, field, value):
    glove = bpy.data.objects["glove"]
    setattr(glove, field, value)
    ops.refresh()
    assert items()["light"].hides == ()
    assert ["no longer exported with the body" in problem.cause for problem in state.now.overview.problems] == [True]
    ops.forget_deleted()
    assert (state.now.overview.problems, asset().problems, glove.users) == ((), (), 1)


def test_a_clip_whose_markers_are_gone_can_be_forgotten(rig):
    markers = bpy.context.scene.timeline_markers
    markers.new("up_START", frame=1), markers.new("up_END", frame=5)
    ops.set_clip(clip="up", loop="on")
    markers.clear()
    ops.refresh()
    assert [problem.code for problem in state.now.overview.problems] == ["lost-clip"]
    ops.forget_deleted()
    assert records.KEY not in bpy.context.scene


def test_a_linked_rig_takes_choices(rig, tmp_path):
    source = save(tmp_path / "library.blend")
    scene = reset()
    with bpy.data.libraries.load(str(source), link=True) as (there, here):
        here.objects, here.actions = there.objects, there.actions
    for ob in here.objects:
        scene.collection.objects.link(ob)
    ops.set_clip(clip="lean", name="sway")
    ops.make_item(object="torch")
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "shot.blend")))
    assert (list(takes()), list(items())) == (["bend", "sway"], ["torch"])


def test_version_1_stays_readable(rig):
    clip = {"id": 1, "action": {"target": bpy.data.actions["lean"]}, "name": "sway", "frames": [6.0, 9.0], "loop": 1}
    item = {"object": {"target": bpy.data.objects["torch"]}, "bound": [1], "from_the_future": 3}
    stored = {"top": {"target": rig, "name": "rig"}, "mode": "frames", "clips": [clip], "items": [item]}
    bpy.context.scene["kitbake_choices"] = {"version": 1, "assets": [stored]}
    assert (asset().mode, ranges()["sway"], items()["torch"].bound) == ("frames", (6, 9), ("sway",))


def test_values_are_read_as_loosely_as_a_custom_property_holds_them(rig):
    lean = {"target": bpy.data.actions["lean"]}
    clip = {"id": 1.0, "action": lean, "enabled": 0, "frames": [6, 9], "bindings": {}}
    joint = {"object": {"target": rig}, "bone": "upper", "rest": [math.nan] * 6}
    stored = {"top": {"target": rig}, "clips": [clip], "items": [], "kept_bones": [joint]}
    bpy.context.scene[records.KEY] = {"version": 1, "assets": [stored]}
    assert (ranges()["lean"], asset().kept_bones, library().problems) == ((6, 9), ((rig, "upper"),), ())
    assert takes()["lean"].enabled is False


def test_a_deleted_target_is_reported_by_its_name_at_the_last_edit(chosen):
    bpy.data.actions["reach"].name = "stretch"
    ops.set_clip(clip="bend", loop="on")
    bpy.data.actions.remove(bpy.data.actions["stretch"])
    assert ["'stretch'" in problem.cause for problem in library().problems] == [True]


@pytest.mark.parametrize(
    ("stored", "code"),
    [
        ({"version": 2, "assets": []}, "newer-choices"),
        ({"version": 1, "assets": [{"top": 3}]}, "damaged-choices"),
        ({"version": 1, "assets": [{"top": {"target": "rig"}}]}, "damaged-choices"),
        ({"version": 1, "assets": [{"mode": "frames"}]}, "damaged-choices"),
        ({"version": 1, "assets": [{"top": {}, "mode": "fast"}]}, "damaged-choices"),
        ({"version": 1, "assets": [{"top": {}, "clips": 3}]}, "damaged-choices"),
        ({"version": 1, "assets": [{"top": {}, "clips": [{"id": 1, "name": 3}]}]}, "damaged-choices"),
        ("text", "damaged-choices"),
    ],
)
def test_unreadable_choices_are_reported_and_never_overwritten(rig, stored, code):
    bpy.context.scene[records.KEY] = stored
    assert [problem.code for problem in library().problems] == [code]
    with pytest.raises(RuntimeError, match="choices"):
        ops.set_asset(asset="rig", enabled=False)
    kept = bpy.context.scene[records.KEY]
    assert stored in (kept, getattr(kept, "to_dict", dict)())
