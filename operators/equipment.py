"""These operators are the Equipment panel's buttons."""

from typing import Any

from bpy.props import BoolProperty

from ..core.problem import KitbakeError
from ..scene.assets import Asset, Item, Slot
from ..scene.blender.text import full_name, name_of, text_of
from ..scene.edit import attach, equipment
from ..scene.edit.session import EditSession, pick
from . import state
from .base import EditOperator, OnAsset, OnItem, mode_choice, named, text, why_no_item
from .picking import active_bone, bone_in, object_in, why_no_object


class ItemEdit(OnItem, EditOperator):
    """This edits one item, and forgets its measured kind if that may change. Subclasses give `edit_item`."""

    may_change_kind = True

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_item()

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        """Change the item's record or its objects."""
        raise NotImplementedError

    def edit(self, context: Any, session: EditSession) -> None:
        asset, item = self.find_item(session)
        self.edit_item(context, session, asset, item)
        if self.may_change_kind:
            state.now.results.items.pop((asset.name, item.name), None)


class OnSlot(OnAsset):
    """This mixin gives an operator the slot that it is meant for."""

    slot: named("Slot", "The slot's name")

    def find_slot(self, session: EditSession) -> tuple[Asset, Slot]:
        """Return the asset and the named slot, or raise KitbakeError if either is missing."""
        asset = self.find_asset(session)
        return asset, pick(asset.slots, self.slot, "slot")


class KITBAKE_OT_make_item(OnAsset, EditOperator):
    """Make the selected objects equipment of the active asset: each gets a file of its own"""

    bl_idname = "kitbake.make_item"
    bl_label = "Make Selected an Item"

    object: named("Object", "The object's name; by default the selected ones")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_object(context)

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        selected = [] if self.object else list(context.view_layer.objects.selected)
        objects = selected or [object_in(context, self.object)]
        equipment.make_items(session, asset, objects)
        self.activate(asset.name, item=name_of(objects[-1]))


class KITBAKE_OT_reset_item(ItemEdit):
    """Forget what was chosen for this item. Unless its name is item@actor, it stops being one. No object is deleted"""

    bl_idname = "kitbake.reset_item"
    bl_label = "Reset Item"

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        equipment.reset_item(session, asset, item)


class KITBAKE_OT_set_item(ItemEdit):
    """Choose how the item's motion is stored. With Bones, an item with its own armature keeps its joints"""

    bl_idname = "kitbake.set_item"
    bl_label = "Change Item"

    name: text("Name", "The item's name in the exported files; empty for its object's")
    mode: mode_choice("The asset's mode")

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        equipment.change_item(session, asset, item, **self.given("name", "mode"))
        self.activate(asset.name, item=self.name.strip())


class KITBAKE_OT_bind_item(ItemEdit):
    """Choose the clips that the item is bound to. It is hidden in the others"""

    bl_idname = "kitbake.bind_item"
    bl_label = "Bind Item"
    may_change_kind = False

    clip: named("Clip", "The clip's name; by default all clips")
    bound: BoolProperty(name="Bound", description="Show the item in the clip", default=True, options={"SKIP_SAVE"})

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        take = pick(asset.takes, self.clip, "clip") if self.clip else None
        equipment.bind_item(session, asset, item, take, self.bound)


class KITBAKE_OT_hide_part(ItemEdit):
    """Choose whether the game hides this part of the body while the item is worn"""

    bl_idname = "kitbake.hide_part"
    bl_label = "Hide Part of the Body"
    may_change_kind = False

    object: named("Object", "The name of a mesh object of the body; by default the active one")
    hidden: BoolProperty(name="Hidden", description="The item hides the part", default=True, options={"SKIP_SAVE"})

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        equipment.hide_part(session, asset, item, object_in(context, self.object, first=asset.meshes), self.hidden)


class KITBAKE_OT_choose_slot(ItemEdit):
    """Export the item for this slot, from where it is now. An item that follows nothing is parented to the slot"""

    bl_idname = "kitbake.choose_slot"
    bl_label = "Choose Slot"

    slot: named("Slot", "The slot's name; by default it is found by how the item moves")

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        equipment.choose_slot(session, asset, item, pick(asset.slots, self.slot, "slot") if self.slot else None)


class KITBAKE_OT_snap_item(ItemEdit):
    """Move the item's origin and axes onto its slot, and parent it there. Add at Item moves nothing"""

    bl_idname = "kitbake.snap_item"
    bl_label = "Snap to Slot"

    slot: named("Slot", "The slot's name; by default the item's own")

    @classmethod
    def why_not(cls, context: Any) -> str:
        item = state.active_item() if state.is_shown() else None
        return super().why_not(context) or ("Choose a slot for the item first" if item and not item.slot else "")

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        name = self.slot or attach.slot_name(asset, item)
        if not name:
            raise KitbakeError("nothing-active", item.name, "It has no slot.", "Choose one first.")
        equipment.snap(session, asset, item, pick(asset.slots, name, "slot"))


class KITBAKE_OT_toggle_item(OnItem, EditOperator):
    """Show or hide the item in the viewport, to try it on. It is exported either way"""

    bl_idname = "kitbake.toggle_item"
    bl_label = "Show or Hide Item"

    def edit(self, context: Any, session: EditSession) -> None:
        _, item = self.find_item(session)
        shown = not attach.is_shown(item.meshes)
        attach.show(item, shown, context.view_layer)
        if shown and not attach.is_shown(item.meshes):
            self.report({"WARNING"}, "It stays hidden, by its collection or by the file that it is linked from")


def _bones(_operator: Any, context: Any, _typed: str = "") -> list[str]:
    own = getattr(state.active_asset(), "objects", ())
    armatures = (ob for ob in context.scene.objects if ob.type == "ARMATURE" and full_name(ob) in own)
    return [name_of(bone) for armature in armatures for bone in armature.data.bones]


class KITBAKE_OT_add_slot(OnAsset, EditOperator):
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

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        equipment.add_slot(session, asset, *bone_in(context, asset, self.bone), self.name)


class KITBAKE_OT_add_item_slot(ItemEdit):
    """Add a slot where the item is now, on the bone that carries it, and make it the item's. The item does not move"""

    bl_idname = "kitbake.add_item_slot"
    bl_label = "Add Slot at Item"

    name: text("Name", "What the game calls the slot; by default the item's name")

    def invoke(self, context: Any, event: Any) -> Any:
        return self.ask(context, "Add")

    def edit_item(self, context: Any, session: EditSession, asset: Asset, item: Item) -> None:
        equipment.add_slot_at_item(session, asset, item, self.name)


class KITBAKE_OT_mark_slot(OnAsset, EditOperator):
    """Use the active empty as a slot. It is not renamed"""

    bl_idname = "kitbake.mark_slot"
    bl_label = "Make Active Empty a Slot"

    name: text("Name", "What the game calls the slot; by default the empty's name")
    object: named("Object", "The empty's name; by default the active one")

    @classmethod
    def why_not(cls, context: Any) -> str:
        is_wrong = state.is_shown() and getattr(context.view_layer.objects.active, "type", "") != "EMPTY"
        return super().why_not(context) or ("Select an empty first" if is_wrong else "")

    def edit(self, context: Any, session: EditSession) -> None:
        equipment.mark_slot(session, self.find_asset(session), object_in(context, self.object), self.name)


class KITBAKE_OT_rename_slot(OnSlot, EditOperator):
    """Change what the game calls this slot. Nothing in Blender is renamed"""

    bl_idname = "kitbake.rename_slot"
    bl_label = "Rename Slot"

    name: text("Name", "What the game calls the slot; empty for its object's or bone's name")

    def invoke(self, context: Any, event: Any) -> Any:
        self.name = self.slot
        return self.ask(context, "Rename")

    def edit(self, context: Any, session: EditSession) -> None:
        equipment.rename_slot(session, *self.find_slot(session), self.name)


class KITBAKE_OT_remove_slot(OnSlot, EditOperator):
    """Remove this slot. An empty named slot.NAME is deleted, and what hangs on it stays in place"""

    bl_idname = "kitbake.remove_slot"
    bl_label = "Remove Slot"

    def edit(self, context: Any, session: EditSession) -> None:
        equipment.remove_slot(session, *self.find_slot(session))


CLASSES = (
    KITBAKE_OT_make_item,
    KITBAKE_OT_reset_item,
    KITBAKE_OT_set_item,
    KITBAKE_OT_bind_item,
    KITBAKE_OT_hide_part,
    KITBAKE_OT_choose_slot,
    KITBAKE_OT_snap_item,
    KITBAKE_OT_toggle_item,
    KITBAKE_OT_add_slot,
    KITBAKE_OT_add_item_slot,
    KITBAKE_OT_mark_slot,
    KITBAKE_OT_rename_slot,
    KITBAKE_OT_remove_slot,
)
