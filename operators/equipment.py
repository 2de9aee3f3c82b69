"""The Equipment panel's buttons."""

from typing import Any

from bpy.props import BoolProperty

from ..core.problem import KitbakeError
from ..scene.assets import Asset, Item, Slot
from ..scene.blender.text import name_of, text_of
from ..scene.edit import attach
from ..scene.edit import equipment as edit_equipment
from ..scene.edit.session import EditSession, pick
from ..scene.storage.records import full_name
from . import state
from .base import Edit, OnAsset, OnItem, mode_choice, named, text, why_no_item
from .picking import active_bone, bone_in, object_in, why_no_object


class ItemEdit(OnItem, Edit):
    may_change_kind = True

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_item()

    def edit_item(self, context: Any, scan: EditSession, asset: Asset, item: Item) -> None:
        raise NotImplementedError

    def edit(self, context: Any, scan: EditSession) -> None:
        asset, item = self.find_item(scan)
        self.edit_item(context, scan, asset, item)
        if self.may_change_kind:
            state.now.results.items.pop((asset.name, item.name), None)


class OnSlot(OnAsset):
    slot: named("Slot", "The slot's name")

    def find_slot(self, scan: EditSession) -> tuple[Asset, Slot]:
        asset = self.find_asset(scan)
        return asset, pick(asset.slots, self.slot, "slot")


class KITBAKE_OT_make_item(OnAsset, Edit):
    """Make the selected objects equipment of the active asset: each gets a file of its own"""

    bl_idname = "kitbake.make_item"
    bl_label = "Make Selected an Item"

    object: named("Object", "The object's name; by default the selected ones")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_object(context)

    def edit(self, context: Any, scan: EditSession) -> None:
        asset = self.find_asset(scan)
        selected = [] if self.object else list(context.view_layer.objects.selected)
        objects = selected or [object_in(context, self.object)]
        edit_equipment.make_items(scan, asset, objects)
        self.activate(asset.name, item=name_of(objects[-1]))


class KITBAKE_OT_reset_item(ItemEdit):
    """Forget what was chosen for this item. Unless its name is item@actor, it stops being one. No object is deleted"""

    bl_idname = "kitbake.reset_item"
    bl_label = "Reset Item"

    def edit_item(self, context: Any, scan: EditSession, asset: Asset, item: Item) -> None:
        edit_equipment.reset_item(scan, asset, item)


class KITBAKE_OT_set_item(ItemEdit):
    """Choose how the item's motion is stored"""

    bl_idname = "kitbake.set_item"
    bl_label = "Change Item"

    name: text("Name", "The item's name in the exported files; empty for its object's")
    mode: mode_choice("The asset's mode")

    def edit_item(self, context: Any, scan: EditSession, asset: Asset, item: Item) -> None:
        edit_equipment.change_item(scan, asset, item, **self.given("name", "mode"))
        self.activate(asset.name, item=self.name.strip())


class KITBAKE_OT_bind_item(ItemEdit):
    """Choose the clips that the item is bound to. It is hidden in the others"""

    bl_idname = "kitbake.bind_item"
    bl_label = "Bind Item"
    may_change_kind = False

    clip: named("Clip", "The clip's name; by default all clips")
    bound: BoolProperty(name="Bound", description="Show the item in the clip", default=True, options={"SKIP_SAVE"})

    def edit_item(self, context: Any, scan: EditSession, asset: Asset, item: Item) -> None:
        take = pick(asset.takes, self.clip, "clip") if self.clip else None
        edit_equipment.bind_item(scan, asset, item, take, self.bound)


class KITBAKE_OT_choose_slot(ItemEdit):
    """Export the item for this slot, from where it is now. An item that follows nothing is parented to the slot"""

    bl_idname = "kitbake.choose_slot"
    bl_label = "Choose Slot"

    slot: named("Slot", "The slot's name; by default it is found by how the item moves")

    def edit_item(self, context: Any, scan: EditSession, asset: Asset, item: Item) -> None:
        edit_equipment.choose_slot(scan, asset, item, pick(asset.slots, self.slot, "slot") if self.slot else None)


class KITBAKE_OT_snap_item(ItemEdit):
    """Move the item's origin and axes onto its slot, and parent it there"""

    bl_idname = "kitbake.snap_item"
    bl_label = "Snap to Slot"

    slot: named("Slot", "The slot's name; by default the item's own")

    @classmethod
    def why_not(cls, context: Any) -> str:
        item = state.active_item() if state.is_shown() else None
        return super().why_not(context) or ("Choose a slot for the item first" if item and not item.slot else "")

    def edit_item(self, context: Any, scan: EditSession, asset: Asset, item: Item) -> None:
        name = self.slot or attach.slot_name(asset, item)
        if not name:
            raise KitbakeError("nothing-active", item.name, "It has no slot.", "Choose one first.")
        edit_equipment.snap(scan, asset, item, pick(asset.slots, name, "slot"))


class KITBAKE_OT_toggle_item(OnItem, Edit):
    """Show or hide the item in the viewport, to try it on. It is exported either way"""

    bl_idname = "kitbake.toggle_item"
    bl_label = "Show or Hide Item"

    def edit(self, context: Any, scan: EditSession) -> None:
        _, item = self.find_item(scan)
        attach.show(item, not attach.is_shown(item.meshes), context.view_layer)


def _bones(_operator: Any, context: Any, _typed: str = "") -> list[str]:
    own = getattr(state.active_asset(), "objects", ())
    armatures = (ob for ob in context.scene.objects if ob.type == "ARMATURE" and full_name(ob) in own)
    return [name_of(bone) for armature in armatures for bone in armature.data.bones]


class KITBAKE_OT_add_slot(OnAsset, Edit):
    """Add an empty that follows a bone, for items to be attached to"""

    bl_idname = "kitbake.add_slot"
    bl_label = "Add Slot at Bone"

    name: text("Name", "What the game calls the slot; by default the bone's name")
    bone: text("Bone", "The bone that it follows; by default the active one", search=_bones, search_options=set())

    @classmethod
    def why_not(cls, context: Any) -> str:
        has_none = state.is_shown() and not getattr(state.active_asset(), "has_bones", False)
        return super().why_not(context) or ("The asset has no bones; use an empty" if has_none else "")

    def invoke(self, context: Any, event: Any) -> Any:
        active = context.view_layer.objects.active
        carrying = text_of(active, "parent_bone") if active and active.parent_type == "BONE" else ""
        self.bone = self.bone or active_bone(context) or carrying
        return self.ask(context, "Add")

    def edit(self, context: Any, scan: EditSession) -> None:
        asset = self.find_asset(scan)
        edit_equipment.add_slot(scan, asset, *bone_in(context, asset, self.bone), self.name)


class KITBAKE_OT_mark_slot(OnAsset, Edit):
    """Use the active empty as a slot. It is not renamed"""

    bl_idname = "kitbake.mark_slot"
    bl_label = "Make Active Empty a Slot"

    name: text("Name", "What the game calls the slot; by default the empty's name")
    object: named("Object", "The empty's name; by default the active one")

    @classmethod
    def why_not(cls, context: Any) -> str:
        is_wrong = state.is_shown() and getattr(context.view_layer.objects.active, "type", "") != "EMPTY"
        return super().why_not(context) or ("Select an empty first" if is_wrong else "")

    def edit(self, context: Any, scan: EditSession) -> None:
        edit_equipment.mark_slot(scan, self.find_asset(scan), object_in(context, self.object), self.name)


class KITBAKE_OT_rename_slot(OnSlot, Edit):
    """Change what the game calls this slot. Nothing in Blender is renamed"""

    bl_idname = "kitbake.rename_slot"
    bl_label = "Rename Slot"

    name: text("Name", "What the game calls the slot; empty for its object's or bone's name")

    def invoke(self, context: Any, event: Any) -> Any:
        self.name = self.slot
        return self.ask(context, "Rename")

    def edit(self, context: Any, scan: EditSession) -> None:
        edit_equipment.rename_slot(scan, *self.find_slot(scan), self.name)


class KITBAKE_OT_remove_slot(OnSlot, Edit):
    """Remove this slot. An empty named slot.NAME is deleted, and what hangs on it stays in place"""

    bl_idname = "kitbake.remove_slot"
    bl_label = "Remove Slot"

    def edit(self, context: Any, scan: EditSession) -> None:
        edit_equipment.remove_slot(scan, *self.find_slot(scan))


CLASSES = (
    KITBAKE_OT_make_item,
    KITBAKE_OT_reset_item,
    KITBAKE_OT_set_item,
    KITBAKE_OT_bind_item,
    KITBAKE_OT_choose_slot,
    KITBAKE_OT_snap_item,
    KITBAKE_OT_toggle_item,
    KITBAKE_OT_add_slot,
    KITBAKE_OT_mark_slot,
    KITBAKE_OT_rename_slot,
    KITBAKE_OT_remove_slot,
)
