"""The Assets panel shows what the file holds."""

from typing import Any

from ..operators import state
from ..operators.results import correctives_text
from ..scene.edit.overview import AssetView
from . import widgets
from .widgets import AssetPanel, Panel, button, paragraph, sentence


class KITBAKE_UL_assets(widgets.ViewList):
    """This lists the assets, each with its switch and its chosen mode."""

    def views(self) -> Any:
        return state.now.overview.assets if state.now.overview else ()

    def draw_row(self, row: Any, view: AssetView, index: int) -> None:
        icon = widgets.checkbox(view.enabled)
        button(row, "set_asset", icon=icon, flat=True, asset=view.name, enabled=not view.enabled)
        label = row.row()
        label.active = view.enabled
        widgets.name(label, view.name, "ARMATURE_DATA" if view.clips else "MESH_DATA")
        if view.mode:
            widgets.note(row, view.mode.title())


class KITBAKE_PT_assets(Panel):
    """This panel shows the assets, the active one's name, mode and rule, and problems with the stored choices."""

    bl_label = "Assets"
    bl_order = 1

    def draw_header_preset(self, context: Any) -> None:
        state.check_soon()  # A closed panel still draws its header.
        button(self.layout, "refresh", icon="FILE_REFRESH", flat=True)

    def draw(self, context: Any) -> None:
        layout = self.layout
        overview = state.now.overview
        if overview is None:
            layout.label(text="Looking at the file...")
            return
        for problem in overview.problems[:3]:
            is_deleted = problem.code == "deleted-target"
            paragraph(layout, context, problem.cause + ("" if is_deleted else f" {problem.remedy}"), icon="ERROR")
        if any(problem.code == "deleted-target" for problem in overview.problems):
            button(layout, "forget_deleted", f"Forget Deleted ({len(overview.problems)})")
        asset = state.active_asset()
        if asset is None:
            paragraph(layout, context, "There is nothing to export yet.")
            return
        widgets.show_list(layout, "assets", 4)
        widgets.labelled(widgets.fields(layout, context), "Name").prop(context.scene.kitbake, "asset_name", text="")
        widgets.refusal(layout, context, "set_asset")
        row = widgets.labelled(layout, "Mode")
        widgets.dropdown(row, "set_asset", "mode", asset.mode)
        widgets.reset_button(row, "reset_asset", asset.is_changed)
        widgets.rule(layout, context, asset.rule)
        mode, why = state.now.results.modes.get(asset.name, ("", ""))
        if asset.clips and why:
            paragraph(layout, context, sentence(f"stored as {mode}: {why}"))
        exported = state.now.results.exported.get(asset.name)
        if exported and exported.correctives:
            paragraph(layout, context, f"It has {correctives_text(exported)}.")


class KITBAKE_PT_joints(AssetPanel):
    """This panel lists the bones that are marked to be kept as joints."""

    bl_label = "Extra Joints"
    bl_parent_id = "KITBAKE_PT_assets"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        column = self.layout.column(align=True)
        for bone in state.active_asset().kept_bones:
            row = column.row(align=True)
            widgets.name(row, bone, "BONE_DATA")
            button(row, "release_bone", icon="X", flat=True, bone=bone)
        button(self.layout, "keep_bone", "Keep Active Bone", "ADD")


class KITBAKE_UL_skipped(widgets.ViewList):
    """This lists the objects that are no asset, each with a button that makes it one."""

    def views(self) -> Any:
        return state.now.overview.skipped if state.now.overview else ()

    def draw_row(self, row: Any, view: tuple[str, str], index: int) -> None:
        name, _ = view
        widgets.name(row, name, "OBJECT_DATA")
        button(row, "make_asset", icon="ADD", flat=True, object=name)


class KITBAKE_PT_skipped(Panel):
    """This panel shows the objects that are left out, and why the active one is."""

    bl_label = "Left Out"
    bl_parent_id = "KITBAKE_PT_assets"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(state.now.overview and state.now.overview.skipped)

    def draw(self, context: Any) -> None:
        widgets.show_list(self.layout, "skipped", 4)
        skipped = state.now.overview.skipped
        active = state.lists().skipped_index
        if active < len(skipped):
            _, why = skipped[active]
            paragraph(self.layout, context, sentence(why))


CLASSES = (KITBAKE_UL_assets, KITBAKE_PT_assets, KITBAKE_PT_joints, KITBAKE_UL_skipped, KITBAKE_PT_skipped)
