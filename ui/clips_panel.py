"""The Clips panel shows the active actor's clips."""

from typing import Any

import bpy

from ..core.loop_words import loop_word
from ..core.problem import file_size, printable
from ..exporter.report import ClipReport
from ..operators import state
from ..scene.assets import CYCLIC
from ..scene.choices import CHOSEN
from ..scene.edit import preview
from ..scene.edit.overview import ClipView
from . import widgets
from .widgets import AssetPanel, button, dropdown, labelled

_ROOM_FOR_SIZES = 260  # Older files open with a narrower sidebar, where names need the room.


def _result(clip: ClipView) -> ClipReport | None:
    return state.now.results.clips.get((state.active_asset().name, clip.name))


def auto_loop_text(clip: ClipView) -> str:
    """Say what Auto comes to. Whether the ends meet is known only from the last export or measurement."""
    actor = state.active_asset().name
    word = loop_word(clip.name, actor)
    loops, why = state.now.results.loops.get((actor, clip.name), (False, ""))
    if clip.is_cyclic:
        loops, why = True, CYCLIC
    elif word and not word.loops:
        loops, why = False, str(word)
    elif why in ("", CYCLIC, CHOSEN):
        return "Auto: it loops if its ends meet. Export to find out."
    return f"Auto: it {'loops' if loops else 'plays once'}, since {why}."


def _error_text(error_mm: float) -> str:
    if error_mm < 10:
        return f"{error_mm:.1f} mm"
    return f"{error_mm:.0f} mm" if error_mm < 10_000 else "over 10 m"


class KITBAKE_UL_clips(widgets.ViewList):
    """This lists the clips, each with its switch and, once exported, its error and size."""

    def views(self) -> Any:
        return getattr(state.active_asset(), "clips", ())

    def draw_row(self, row: Any, view: ClipView, index: int) -> None:
        icon = widgets.checkbox(view.enabled)
        button(row, "set_clip", icon=icon, flat=True, clip=view.name, enabled=not view.enabled)
        label = row.row()
        label.active = view.enabled
        widgets.name(label, view.name)
        if (result := _result(view)) and result.error_mm is not None:
            figures = row.row()
            figures.alignment = "RIGHT"
            figures.alert = result.error_mm > state.now.results.tolerances[state.active_asset().name]
            size = f"  {file_size(result.bytes)}" if widgets.sidebar_width(bpy.context) >= _ROOM_FOR_SIZES else ""
            figures.label(text=_error_text(result.error_mm) + size)


class KITBAKE_UL_actions(bpy.types.UIList):
    """This lists the actions that a dialog offers, each with its tick."""

    def draw_item(self, _context, layout, _data, item, _icon, _active_data, _active_property) -> None:  # type: ignore[no-untyped-def, override]
        layout.prop(item, "is_ticked", text=printable(item.name), translate=False)


class KITBAKE_MT_add_clip(bpy.types.Menu):
    """Add a clip that the rules did not find"""

    bl_label = "Add Clip"

    def draw(self, context: Any) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        button(self.layout, "add_action_clips", "From Actions...", "ACTION")
        button(self.layout, "add_track_clip", "From an NLA Track...", "NLA")
        button(self.layout, "add_range_clip", "From a Frame Range...", "PREVIEW_RANGE")
        button(self.layout, "add_motion_clips", "From Motion Files...", "ARMATURE_DATA")


class KITBAKE_PT_clips(AssetPanel):
    """This panel shows the clips, the buttons that add and preview one, and the active one's choices."""

    bl_label = "Clips"
    bl_order = 2

    def draw(self, context: Any) -> None:
        layout = self.layout
        clip = state.active_clip()
        shown = preview.previewed()
        if clip:
            widgets.show_list(layout, "clips", 6)
        if state.active_asset().has_track_names:
            button(layout, "name_clips", "Name After Tracks", "NLA")
        row = layout.row()
        row.menu("KITBAKE_MT_add_clip", text="Add", icon="ADD")
        is_active_shown = clip and shown == (state.active_asset().name, clip.name)
        if is_active_shown:
            row.operator("kitbake.end_preview", icon="LOOP_BACK", depress=True)
        elif clip:
            button(row, "preview", "Preview", "PLAY")
        if shown and not is_active_shown:
            widgets.put_back_row(layout.box(), shown)
        if clip:
            self.draw_clip(context, clip)

    def draw_clip(self, context: Any, clip: ClipView) -> None:
        """Draw the clip's fields, its rule, and how it was last exported."""
        options = context.scene.kitbake
        column = widgets.fields(self.layout, context)
        row = column.row(align=True)
        row.prop(options, "clip_name", text="", icon="ACTION")
        widgets.reset_button(row, "reset_clip", clip.is_added or clip.is_changed, removes=clip.is_added)
        frames = labelled(column, "Frames")
        frames.prop(options, "clip_start", text="")
        frames.prop(options, "clip_end", text="")
        widgets.refusal(column, context, "set_clip")
        dropdown(labelled(column, "Loop"), "set_clip", "loop", clip.loop)
        if clip.loop is None:
            widgets.paragraph(column, context, auto_loop_text(clip))
        dropdown(labelled(column, "Mode"), "set_clip", "mode", clip.mode)
        dropdown(labelled(column, "Root Motion"), "set_clip", "root_motion", clip.root_motion)
        widgets.rule(self.layout, context, clip.rule)
        if (result := _result(clip)) and result.error_mm is not None:
            text = f"Exported as {result.mode}: {file_size(result.bytes)}, error {_error_text(result.error_mm)}."
            widgets.paragraph(self.layout, context, text)


class KITBAKE_PT_bindings(AssetPanel):
    """This panel lists the active clip's actions, and what each plays on."""

    bl_label = "What the Clip Plays"
    bl_parent_id = "KITBAKE_PT_clips"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return state.active_clip() is not None

    def draw(self, context: Any) -> None:
        for binding in state.active_clip().bindings:
            column = self.layout.column(align=True)
            row = column.row(align=True)
            widgets.name(row, binding.target, "OBJECT_DATA")
            if binding.is_chosen:
                button(row, "unbind", icon="X", flat=True, target=binding.target)
            action = column.row()
            action.separator(factor=2)
            widgets.name(action, binding.action, "ACTION")
        button(self.layout, "bind", "Bind Another Action...", "LINKED")


class KITBAKE_UL_unplaced(widgets.ViewList):
    """This lists the actions in no clip, each with buttons that bind it or make a clip of it."""

    def views(self) -> Any:
        return state.now.overview.unplaced if state.now.overview else ()

    def draw_row(self, row: Any, view: str, index: int) -> None:
        widgets.name(row, view, "ACTION")
        button(row, "bind", icon="LINKED", flat=True, action=view)
        button(row, "add_action_clip", icon="ADD", flat=True, action=view)


class KITBAKE_PT_unplaced(AssetPanel):
    """This panel appears while some actions are in no clip."""

    bl_label = "Actions in No Clip"
    bl_parent_id = "KITBAKE_PT_clips"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and bool(state.now.overview.unplaced)

    def draw(self, context: Any) -> None:
        widgets.show_list(self.layout, "unplaced", 3)


CLASSES = (
    KITBAKE_UL_clips,
    KITBAKE_UL_actions,
    KITBAKE_MT_add_clip,
    KITBAKE_PT_clips,
    KITBAKE_PT_bindings,
    KITBAKE_UL_unplaced,
    KITBAKE_PT_unplaced,
)
