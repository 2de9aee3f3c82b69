"""The Export panel shows the export's buttons and its options."""

from dataclasses import Field
from typing import Any

from ..exporter.engines import engine_named
from ..operators import state
from ..operators.attributes import kept_names
from ..operators.options import BY_ENGINE, LASTING
from ..scene.edit import preview
from . import widgets
from .widgets import Panel, button, paragraph


def _export_button(row: Any, text: str, scope: str, *, enabled: bool) -> None:
    part = row.row(align=True)
    part.enabled = enabled
    button(part, "export", text, scope=scope)


class KITBAKE_PT_export(Panel):
    """This panel shows the folder, and the Export buttons or the running export's progress."""

    bl_label = "Export"
    bl_order = 0

    def draw_header_preset(self, context: Any) -> None:
        """Announce a preview in the topmost header, which shows however the panels are folded."""
        if preview.previewed():
            row = self.layout.row()
            row.emboss = "NORMAL"
            row.operator("kitbake.end_preview", text="Previewing: Put Back", depress=True)
            row.separator()

    def draw(self, context: Any) -> None:
        layout = self.layout
        layout.prop(context.scene.kitbake, "directory", text="")
        row = layout.row(align=True)
        row.scale_y = 1.4
        if job := state.now.job:
            # No greyed-out buttons: Blender would leave the one under the pointer grey after the export.
            share, doing = job.progress
            row.label(text=f"{'Exporting' if job.folder else 'Measuring'}. Esc cancels", icon="TIME")
            widgets.name(layout, doing)
            row = layout.row(align=True)
            row.progress(factor=share, text=f"{share:.0%}")
            button(row, "cancel_export", icon="X")
            return
        button(row, "export", "Export All", "EXPORT", scope="ALL")
        has_asset = state.active_asset() is not None
        has_clip = state.active_clip() is not None
        row = layout.row(align=True)
        _export_button(row, "This Actor" if has_clip else "This Asset", "ASSET", enabled=has_asset)
        _export_button(row, "This Clip", "CLIP", enabled=has_clip)
        if not context.blend_data.filepath and context.scene.kitbake.directory.startswith("//"):
            paragraph(layout, context, "Save the file, or choose a folder.", icon="INFO")
        elif state.now.results.summary:
            paragraph(layout, context, state.now.results.summary)
            for hint in state.now.results.hints:
                paragraph(layout, context, hint, icon="INFO")


class KITBAKE_PT_options(Panel):
    """This panel shows the options that the file remembers: drop-downs and text first, and checkboxes last."""

    bl_label = "Options"
    bl_parent_id = "KITBAKE_PT_export"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        options = context.scene.kitbake
        defaults = engine_named(options.engine).defaults
        column = self.layout.column()
        for option in LASTING:
            if _has_label_beside(option):
                placeholder = option.metadata.get("placeholder", "")
                row = widgets.labelled(column, option.metadata["label"])
                row.prop(options, option.name, text="", placeholder=placeholder)
                if option in BY_ENGINE and getattr(options, option.name) != defaults[option.name]:
                    button(row, "reset_option", icon="LOOP_BACK", option=option.name)
        for option in sorted(LASTING, key=lambda option: isinstance(option.default, bool)):
            if not (_has_label_beside(option) or option.name == "attribute"):
                column.prop(options, option.name)
        column.prop(options, "export_on_save")
        button(widgets.labelled(column, "Attributes"), "keep_attribute", "Keep", "ADD")
        for name in kept_names(context):
            row = column.row(align=True)
            widgets.name(row, name)
            button(row, "drop_attribute", icon="X", name=name)


def _has_label_beside(option: Field[Any]) -> bool:
    return "choices" in option.metadata or isinstance(option.default, str)


CLASSES = (KITBAKE_PT_export, KITBAKE_PT_options)
