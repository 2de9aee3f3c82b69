"""Export, its options, and the last export's problems."""

from typing import Any

from ..core.problem import Problem, printable
from ..operators import state
from ..operators.options import LASTING
from . import widgets
from .widgets import Panel, button, paragraph


class KITBAKE_PT_export(Panel):
    bl_label = "Export"
    bl_order = 0

    def draw(self, context: Any) -> None:
        layout, job = self.layout, state.now.job
        layout.prop(context.scene.kitbake, "directory", text="")
        row = layout.row(align=True)
        row.scale_y = 1.4
        if job:
            # No greyed-out buttons: Blender would leave the one under the pointer grey after the export.
            share, doing = job.progress
            row.label(text=f"{'Exporting' if job.folder else 'Measuring'}. Esc cancels", icon="TIME")
            widgets.name(layout, doing)
            row = layout.row(align=True)
            row.progress(factor=share, text=f"{share:.0%}")
            button(row, "cancel_export", icon="X")
            return
        button(row, "export", "Export All", "EXPORT", scope="ALL")
        row, asset, clip = layout.row(align=True), state.active_asset(), state.active_clip()
        for scope, view, text in (
            ("ASSET", asset, "This Actor" if clip else "This Asset"),
            ("CLIP", clip, "This Clip"),
        ):
            part = row.row(align=True)
            part.enabled = view is not None
            button(part, "export", text, scope=scope)
        if not context.blend_data.filepath and context.scene.kitbake.directory.startswith("//"):
            paragraph(layout, context, "Save the file, or choose a folder.", icon="INFO")
        elif state.now.results.summary:
            paragraph(layout, context, state.now.results.summary)


class KITBAKE_PT_options(Panel):
    bl_label = "Options"
    bl_parent_id = "KITBAKE_PT_export"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        options, column = context.scene.kitbake, self.layout.column()
        for option in LASTING:
            if "choices" in option.metadata:
                widgets.labelled(column, option.metadata["label"]).prop(options, option.name, text="")
        for option in sorted(LASTING, key=lambda option: isinstance(option.default, bool)):
            if "choices" not in option.metadata:
                column.prop(options, option.name)
        column.prop(options, "export_on_save")


def _short(subject: str) -> str:
    """A row has no room for `asset.clip`."""
    names = [asset.name for asset in state.now.overview.assets] if state.now.overview else []
    owners = [name for name in names if subject.startswith(f"{name}.") and subject not in names]
    return subject[len(max(owners, key=len)) + 1 :] if owners else subject


class KITBAKE_UL_problems(widgets.List):
    def views(self) -> Any:
        return state.now.results.problems

    def draw_row(self, row: Any, view: Problem, index: int) -> None:
        icon = "CANCEL" if view.severity == "error" else "ERROR"
        button(row, "show_problem", printable(_short(view.subject)), icon, flat=True, index=index)


class KITBAKE_PT_problems(Panel):
    bl_label = "Problems"
    bl_parent_id = "KITBAKE_PT_export"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(state.now.results.problems)

    def draw(self, context: Any) -> None:
        widgets.show_list(self.layout, "problems", 4)
        if problem := state.active_problem():
            paragraph(self.layout, context, f"{problem.subject}: {problem.cause}")
            if problem.code != "other-source":  # Its remedy is the button.
                paragraph(self.layout, context, f"{problem.remedy} [{problem.code}]")
        if state.now.refused:
            button(self.layout, "export_again", "Replace or Add...")


CLASSES = (KITBAKE_PT_export, KITBAKE_PT_options, KITBAKE_UL_problems, KITBAKE_PT_problems)
