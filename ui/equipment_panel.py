"""The Equipment panel shows the active actor's items and slots."""

from typing import Any

import bpy

from ..core.problem import printable
from ..exporter.report import ItemReport
from ..operators import state
from ..scene.edit import attach
from ..scene.edit.overview import ClipView, ItemView
from . import widgets
from .widgets import AssetPanel, button, labelled, paragraph, sentence


def _measured(item: ItemView) -> ItemReport | None:
    return state.now.results.items.get((state.active_asset().name, item.name))


def _kind(item: ItemView) -> str:
    """Return the item's measured kind, or else the likely one with a question mark."""
    if measured := _measured(item):
        return measured.kind.title()
    prefers_bones = bpy.context.scene.kitbake.prefer == "bones"
    keeps_joints = item.is_rigged and (item.mode == "bones" or (prefers_bones and item.mode != "frames"))
    return "Rigid?" if keeps_joints else f"{item.likely_kind.title()}?"


class KITBAKE_UL_equipment(widgets.ViewList):
    """This lists the items, each with its kind and a button that shows or hides it."""

    def views(self) -> Any:
        return getattr(state.active_asset(), "items", ())

    def draw_row(self, row: Any, view: ItemView, index: int) -> None:
        is_shown = attach.is_shown(filter(None, map(bpy.data.objects.get, view.meshes)))
        button(row, "toggle_item", icon="HIDE_OFF" if is_shown else "HIDE_ON", flat=True, item=view.name)
        widgets.name(row, view.name)
        widgets.note(row, _kind(view))


class KITBAKE_MT_slots(bpy.types.Menu):
    """The slot that the item is attached to in the game"""

    bl_label = "Slot"

    def draw(self, context: Any) -> None:
        button(self.layout, "choose_slot", "Auto", "BLANK1")
        for slot in getattr(state.active_asset(), "slots", ()):
            button(self.layout, "choose_slot", printable(slot), "EMPTY_ARROWS", slot=slot)
        self.layout.separator()
        self.layout.operator_context = "INVOKE_DEFAULT"
        button(self.layout, "add_item_slot", "Add at Item...", "ADD")


class KITBAKE_PT_equipment(AssetPanel):
    """This panel shows the items, and the active one's name, kind, slot and mode."""

    bl_label = "Equipment"
    bl_order = 3

    def draw(self, context: Any) -> None:
        layout = self.layout
        item = state.active_item()
        if item:
            widgets.show_list(layout, "equipment", 4)
        button(layout, "make_item", "Make Selected an Item", "ADD")
        if item is None:
            return
        measured = _measured(item)
        column = widgets.fields(layout, context)
        row = column.row(align=True)
        row.prop(context.scene.kitbake, "item_name", text="", icon="OBJECT_DATA")
        widgets.reset_button(row, "reset_item", item.is_chosen, removes=not item.is_named)
        widgets.refusal(column, context, "set_item")
        kind = labelled(column, "Kind")
        kind.label(text=_kind(item))
        if not state.now.job:
            button(kind, "measure", icon="DRIVER_DISTANCE")
        slot = labelled(column, "Slot")
        slot.menu("KITBAKE_MT_slots", text=printable(item.slot or "Auto"), translate=False)
        button(slot, "snap_item", icon="SNAP_ON")
        widgets.dropdown(labelled(column, "Mode"), "set_item", "mode", item.mode)
        widgets.rule(layout, context, item.rule)
        if measured and measured.why:
            paragraph(layout, context, sentence(f"{measured.kind}: {measured.why}"))
        if item.is_rigged and _kind(item).startswith("Baked"):
            paragraph(layout, context, "With the mode Bones it keeps its own joints, in far smaller files.")


class KITBAKE_UL_bound(widgets.ViewList):
    """This lists the clips, each ticked if it shows the active item."""

    def views(self) -> Any:
        return state.active_asset().clips if state.active_item() else ()

    def draw_row(self, row: Any, view: ClipView, index: int) -> None:
        bound = state.active_item().bound
        is_bound = bound is None or view.name in bound
        button(row, "bind_item", icon=widgets.checkbox(is_bound), flat=True, clip=view.name, bound=not is_bound)
        widgets.name(row, view.name)


class KITBAKE_PT_bound(AssetPanel):
    """This panel binds the active item to some, all or none of the clips."""

    bl_label = "Clips That Show the Item"
    bl_parent_id = "KITBAKE_PT_equipment"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(state.active_item() and state.active_clip())

    def draw(self, context: Any) -> None:
        widgets.show_list(self.layout, "bound", 6, rows_of="clips")
        row = self.layout.row(align=True)
        button(row, "bind_item", "All", bound=True)
        button(row, "bind_item", "None", bound=False)


class KITBAKE_PT_hides(AssetPanel):
    """This panel lists the body's mesh objects, each ticked if the active item hides it."""

    bl_label = "Body Parts It Hides"
    bl_parent_id = "KITBAKE_PT_equipment"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return state.active_item() is not None

    def draw(self, context: Any) -> None:
        parts, hides = state.active_asset().parts, state.active_item().hides
        if not parts:
            paragraph(self.layout, context, "The body is not in this file. Link it to choose from its parts.")
        column = self.layout.column(align=True)
        for part in parts:
            row = column.row(align=True)
            is_hidden = part in hides
            button(row, "hide_part", icon=widgets.checkbox(is_hidden), flat=True, object=part, hidden=not is_hidden)
            widgets.name(row, part)


class KITBAKE_PT_slots(AssetPanel):
    """This panel lists the slots, with buttons that add, rename and remove them."""

    bl_label = "Slots"
    bl_parent_id = "KITBAKE_PT_equipment"

    def draw(self, context: Any) -> None:
        column = self.layout.column(align=True)
        for slot in state.active_asset().slots:
            row = column.row(align=True)
            widgets.name(row, slot, "EMPTY_ARROWS")
            button(row, "rename_slot", icon="GREASEPENCIL", flat=True, slot=slot)
            button(row, "remove_slot", icon="X", flat=True, slot=slot)
        column = self.layout.column(align=True)
        button(column, "add_slot", "Add at Bone...", "BONE_DATA")
        button(column, "add_item_slot", "Add at Item...", "OBJECT_DATA")
        button(column, "mark_slot", "Use Active Empty", "EMPTY_ARROWS")


CLASSES = (
    KITBAKE_UL_equipment,
    KITBAKE_MT_slots,
    KITBAKE_PT_equipment,
    KITBAKE_UL_bound,
    KITBAKE_PT_bound,
    KITBAKE_PT_hides,
    KITBAKE_PT_slots,
)
