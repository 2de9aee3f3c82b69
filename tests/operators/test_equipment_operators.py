import bpy
import numpy as np
import pytest
from mathutils import Matrix

from kitbake.operators import state
from kitbake.ui import equipment_panel
from support.exports import export_scene
from support.panel import asset, items, library, select, takes
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, reset, save
from support.three import read_index

ops = bpy.ops.kitbake


def world(ob, frame):
    bpy.context.scene.frame_set(frame)
    return ob.matrix_world.copy()


def same(a, b):
    return np.allclose(a, b, atol=1e-5)


def test_selected_objects_become_items_and_stop_being_them(rig):
    hat = add_box("hat")
    select(rig, add_box("feather", parent=hat), hat, bpy.data.objects["torch"])
    ops.make_item(asset="rig")
    assert {name: [ob.name for ob in item.meshes] for name, item in items().items()} == {
        "hat": ["hat", "feather"],
        "torch": ["torch"],
    }
    assert [mesh.name for mesh in asset().meshes] == ["body"]
    ops.set_item(item="hat", name="helmet", mode="frames")
    assert (items()["helmet"].top, items()["helmet"].mode) == (hat, "frames")
    ops.reset_item(item="helmet")
    assert [each.name for each in library().assets] == ["hat", "rig"]


def test_the_likely_kind_is_shown_before_any_export(rig):
    add_tube("tunic@rig", rig)
    add_tube("cape@rig", rig).modifiers.new("Wave", "WAVE")
    ops.make_item(object="torch")
    kinds = {item.name: item.likely_kind for item in state.active_asset().items}
    assert kinds == {"cape": "baked", "torch": "rigid", "tunic": "skinned"}


def test_a_rigged_item_is_likely_rigid_only_with_bones(rig):
    def kind():
        return equipment_panel._kind(state.active_item())

    bow = add_rig("bow@rig", {"limb": ((0, 0, 0), (0, 0, 1), None), "tip": ((0, 0, 1), (0, 0, 2), "limb")}, parent=rig)
    add_tube("wood", bow)
    ops.refresh()
    assert kind() == "Rigid?"
    add_bend("draw", bow, bone="tip", assign=True)
    ops.refresh()
    assert kind() == "Baked?"
    ops.set_item(mode="bones")
    assert kind() == "Rigid?"
    bpy.context.scene.kitbake.prefer = "bones"
    ops.set_item(mode="default")
    assert kind() == "Rigid?"
    ops.set_item(mode="frames")
    assert kind() == "Baked?"


def test_a_named_item_hides_ticked_parts_until_it_is_reset(rig):
    add_tube("tunic@rig", rig)
    for _ in range(2):
        ops.hide_part(asset="rig", item="tunic", object="torch")
    select(bpy.data.objects["body"])
    ops.hide_part()
    assert items()["tunic"].hides == ("body", "torch")
    ops.hide_part(object="torch", hidden=False)
    assert (set(state.active_asset().parts), state.active_item().hides) == ({"body", "torch"}, {"body"})
    ops.reset_item()
    assert items()["tunic"].hides == ()


@pytest.mark.parametrize("is_overridden", [False, True])
def test_a_linked_part_is_hidden_and_not_its_local_namesake(rig, tmp_path, is_overridden):
    source = save(tmp_path / "library.blend")
    scene = reset()
    with bpy.data.libraries.load(str(source), link=True) as (there, here):
        here.objects = there.objects
    for ob in here.objects:
        scene.collection.objects.link(ob)
    if is_overridden:
        for ob in [ob.override_create(remap_local_usages=True) for ob in here.objects]:
            ob.parent = ob.parent and bpy.data.objects[ob.parent.name, None]
            for modifier in ob.modifiers:
                modifier.object = ob.parent
    else:
        add_box("body")
    add_box("hat@rig")
    ops.hide_part(asset="rig", item="hat", object="body")
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "hat.blend")))
    assert (items()["hat"].hides, asset().problems) == (("body",), ())


def test_an_item_is_bound_to_ticked_clips_whatever_they_are_called_later(rig):
    ops.make_item(object="torch")
    ops.bind_item(item="torch", clip="bend", bound=False)
    ops.set_clip(clip="lean", name="sway")
    assert items()["torch"].bound == ("sway",)
    ops.reset_clip(clip="sway")
    assert items()["torch"].bound == ("lean",)
    ops.bind_item(item="torch", bound=False)
    assert items()["torch"].bound == ()
    ops.bind_item(item="torch", bound=True)
    add_bend("later", rig)
    assert items()["torch"].bound is None


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_slot_sits_unscaled_on_the_active_bones_head(rig, is_relative):
    rig.scale = (0.01,) * 3
    rig.data.bones.active = rig.data.bones["upper"]
    rig.data.bones["upper"].use_relative_parent = is_relative
    bpy.context.scene.frame_set(6)
    ops.add_slot(name="hand")
    (slot,) = asset().slots
    placed = world(slot.object, 11)
    assert slot.name == "hand"
    assert same(placed, rig.matrix_world @ rig.pose.bones["upper"].matrix @ Matrix.Scale(100, 4))


def test_snapping_puts_the_item_on_its_slot_at_its_own_size(rig):
    rig.scale = (0.5,) * 3
    sword = add_box("sword", location=(4, 5, 6))
    sword.scale = (2, 2, 3)
    bpy.context.view_layer.update()
    ops.make_item(asset="rig", object="sword")
    ops.add_slot(bone="upper")
    ops.snap_item(item="sword", slot="upper")
    assert items()["sword"].slot == "upper"
    assert same(world(sword, 9), world(asset().slots[0].object, 9) @ Matrix.Diagonal((2, 2, 3, 1)))


def test_a_loose_item_rides_the_chosen_slot_from_where_it_is(rig):
    sword = add_box("sword", location=(0.5, 0, 2))
    ops.make_item(asset="rig", object="sword")
    ops.add_slot(bone="upper", name="hand")
    slot, before = asset().slots[0].object, world(sword, 4)
    ops.choose_slot(item="sword", slot="hand")
    assert same(world(sword, 4), before)
    assert same(world(sword, 11), world(slot, 11) @ world(slot, 4).inverted() @ before)
    riding = world(sword, 11)
    ops.remove_slot(slot="hand")
    assert (asset().slots, items()["sword"].slot, asset().problems) == ((), None, ())
    assert same(world(sword, 11), riding)


def on_the_bone(sword, rig):
    sword.parent, sword.parent_type, sword.parent_bone = rig, "BONE", "upper"


def on_a_relative_bone(sword, rig):
    rig.data.bones["upper"].use_relative_parent = True
    on_the_bone(sword, rig)


def under_an_empty(sword, rig):
    sword.parent = add_object("grip", location=(0, 1, 0), parent=rig, bone="upper")


def by_a_constraint(sword, rig, kind="CHILD_OF"):
    constraint = sword.constraints.new(kind)
    constraint.target, constraint.subtarget = rig, "upper"


def by_its_weights(sword, rig):
    sword.vertex_groups.new(name="lower")
    sword.vertex_groups.new(name="upper").add(range(8), 1, "REPLACE")
    sword.modifiers.new("Armature", "ARMATURE").object = rig


@pytest.mark.parametrize("hold", [on_the_bone, on_a_relative_bone, under_an_empty, by_a_constraint, by_its_weights])
def test_a_slot_is_made_where_the_item_is_and_the_export_uses_it(rig, hold, tmp_path):
    def corners():
        for frame in (1, 4, 11):
            placed, mesh = world(sword, frame), sword.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
            yield [placed @ vertex.co for vertex in mesh.vertices]

    rig.scale, rig.location = (0.5,) * 3, (1, 2, 0)
    sword = add_box("sword@rig", location=(0.3, -0.2, 0.1))
    sword.rotation_euler, sword.scale = (0.4, 1.1, -0.7), (2, 2, 3)
    hold(sword, rig)
    before = list(corners())
    bpy.context.scene.frame_set(6)
    ops.add_item_slot(asset="rig", item="sword", name="hand")
    slot = asset().slots[0].object
    assert (slot.parent, slot.parent_bone, items()["sword"].slot) == (rig, "upper", "hand")
    assert same(list(corners()), before)
    export_scene(tmp_path)
    index = read_index(tmp_path / "rig")
    assert (list(index["slots"]), index["items"]["sword"]["slot"]) == (["hand"], "hand")


def test_a_slot_has_the_origin_and_axes_of_an_item_that_is_disabled_in_viewports(rig):
    torch = bpy.data.objects["torch"]
    ops.make_item(object="torch")
    torch.hide_viewport, torch.rotation_euler = True, (0.4, 1.1, -0.7)
    bpy.context.scene.frame_set(6)
    ops.add_item_slot()
    torch.hide_viewport = False
    (slot,) = asset().slots
    assert slot.name == "torch" and same(world(slot.object, 11), world(torch, 11))


def test_a_slot_is_made_at_the_root_bone_by_which_a_rigged_item_is_held(rig):
    bow = add_rig("bow@rig", {"grip": ((1, 0, 0), (1, 0, 1), None), "tip": ((1, 0, 1), (1, 0, 2), "grip")})
    add_tube("wood", bow)
    by_a_constraint(bow.pose.bones["grip"], rig)
    ops.add_item_slot(asset="rig", item="bow")
    slot = asset().slots[0].object
    assert slot.parent_bone == "upper" and same(world(slot, 9), bow.matrix_world @ bow.pose.bones["grip"].matrix)


def test_a_slot_at_an_item_follows_the_animated_empty_that_carries_it(rig):
    grip = add_object("grip", parent=rig, bone="upper")
    add_action("twirl", grip, {"location": {1: (0, 0, 0), 11: (1, 0, 0)}}, assign=True)
    sword = add_box("sword@rig", location=(0, 1, 0), parent=grip)
    ops.add_item_slot(asset="rig", item="sword")
    assert same(world(asset().slots[0].object, 9), world(sword, 9))


def test_an_empty_is_marked_as_a_slot_and_keeps_its_name(rig):
    muzzle = add_object("Empty.003", parent=rig, bone="upper")
    select(muzzle)
    ops.mark_slot(name="muzzle")
    ops.rename_slot(slot="muzzle", name="tip")
    assert [(slot.name, slot.object.name) for slot in asset().slots] == [("tip", "Empty.003")]
    ops.remove_slot(slot="tip")
    assert (asset().slots, muzzle.users) == ((), 1)


@pytest.mark.parametrize("name", ["Slot.hand", "SLOT.hand@rig"])
def test_a_slot_is_removed_in_any_spelling(rig, name):
    add_object(name, parent=rig, bone="upper")
    assert ops.remove_slot(slot="hand") == {"FINISHED"}
    assert asset().slots == () and name not in bpy.data.objects


def test_a_bone_that_is_a_slot_by_its_name_is_not_removed(rig):
    rig.data.bones["upper"].name = "Slot.hand"
    with pytest.raises(RuntimeError, match="Its name makes it a slot"):
        ops.remove_slot(slot="hand")


def test_a_marked_empty_stays_if_its_name_only_looks_like_a_slots(rig):
    select(add_object("slot.", parent=rig))
    ops.mark_slot(name="hand")
    ops.remove_slot(slot="hand")
    assert asset().slots == () and "slot." in bpy.data.objects


@pytest.mark.parametrize("is_previewed", [False, True])
def test_a_slot_is_removed_with_the_action_that_is_bound_to_it(rig, is_previewed):
    empty = add_object("slot.hand", parent=rig, bone="upper")
    add_action("slide", empty, {"location": {1: (0, 0, 0), 11: (1, 0, 0)}})
    ops.bind(clip="lean", action="slide", target="slot.hand")
    assert empty in [binding.datablock for binding in takes()["lean"].bindings]
    if is_previewed:
        ops.preview(clip="lean")
    ops.remove_slot(slot="hand")
    assert (asset().slots, [problem.code for problem in library().problems]) == ((), ["unplaced-action"])
    assert [binding.datablock for binding in takes()["lean"].bindings] == [rig]


def test_no_slot_is_made_at_an_item_that_nothing_carries(rig):
    add_box("hat@rig")
    with pytest.raises(RuntimeError, match="No bone or object of 'rig' carries it"):
        ops.add_item_slot(asset="rig", item="hat")
    assert asset().slots == ()


def test_an_item_in_a_hidden_collection_is_said_to_stay_hidden(rig, capfd):
    hat, shelf = add_box("hat@rig"), bpy.data.collections.new("shelf")
    bpy.context.scene.collection.children.link(shelf)
    bpy.context.scene.collection.objects.unlink(hat)
    shelf.objects.link(hat)
    shelf.hide_viewport = hat.hide_viewport = True
    ops.toggle_item(item="hat")
    assert "It stays hidden" in capfd.readouterr().out
    shelf.hide_viewport = False
    ops.toggle_item(item="hat")
    ops.toggle_item(item="hat")
    assert hat.visible_get() and "It stays hidden" not in capfd.readouterr().out


def test_an_item_is_hidden_and_shown_to_try_it_on(rig):
    torch = bpy.data.objects["torch"]
    ops.make_item(object="torch")
    ops.toggle_item(item="torch")
    assert (torch.visible_get(), items()["torch"].meshes) == (False, (torch,))
    torch.hide_viewport = True
    ops.toggle_item(item="torch")
    assert torch.visible_get()


@pytest.mark.parametrize(
    ("operator", "values", "words"),
    [
        ("make_item", {"object": "rig"}, "cannot be its own item"),
        ("make_item", {"object": "slot.hand"}, "Neither it nor its children have geometry"),
        ("snap_item", {"item": "tunic", "slot": "hand"}, "would move twice"),
        ("snap_item", {"item": "tunic"}, "has no slot"),
        ("add_slot", {"bone": "lower", "name": "hand"}, "Another slot has this name"),
        ("mark_slot", {"object": "torch"}, "Only a plain empty"),
        ("add_item_slot", {"item": "tunic"}, "Several bones deform it"),
        ("add_item_slot", {"item": "tunic", "name": "hand"}, "Another slot has this name"),
        ("hide_part", {"item": "tunic", "object": "tunic@rig"}, "no mesh object of the body.*body, torch"),
        ("hide_part", {"item": "tunic", "object": "arm"}, "no such object"),
    ],
)
def test_what_cannot_be_equipment_is_refused(rig, operator, values, words):
    add_tube("tunic@rig", rig)
    ops.add_slot(bone="upper", name="hand")
    with pytest.raises(RuntimeError, match=words):
        getattr(ops, operator)(**values)
    assert (list(items()), [slot.name for slot in asset().slots]) == (["tunic"], ["hand"])
