"""The Assets panel's buttons."""

from typing import Any

from bpy.props import BoolProperty

from ..scene.edit import assets as edit_assets
from ..scene.edit.session import EditSession
from . import state
from .base import Edit, OnAsset, Operator, mode_choice, named, tooltip, why_not_editable
from .picking import bone_in, object_in, why_no_bone


class KITBAKE_OT_refresh(Operator):
    """Look at the file again"""

    bl_idname = "kitbake.refresh"
    bl_label = "Refresh"

    def run(self, context: Any) -> None:
        state.refresh()


class KITBAKE_OT_set_asset(OnAsset, Edit):
    """Choose whether the asset is exported, or how its motion is stored"""

    bl_idname = "kitbake.set_asset"
    bl_label = "Change Asset"

    enabled: BoolProperty(name="Export", description="Export this asset", default=True, options={"SKIP_SAVE"})
    mode: mode_choice("The mode in the export options")

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return tooltip(properties, "enabled", "mode")

    def edit(self, context: Any, scan: EditSession) -> None:
        edit_assets.change(scan, self.find_asset(scan), **self.given("enabled", "mode"))


class KITBAKE_OT_reset_asset(OnAsset, Edit):
    """Leave the asset's switch and mode to the rules again. Its clips and equipment stay as they are"""

    bl_idname = "kitbake.reset_asset"
    bl_label = "Reset Asset"

    def edit(self, context: Any, scan: EditSession) -> None:
        edit_assets.reset(scan, self.find_asset(scan))


class KITBAKE_OT_make_asset(Edit):
    """Export this object as an asset, although the rules leave it out"""

    bl_idname = "kitbake.make_asset"
    bl_label = "Make Asset"

    object: named("Object", "The object's name; by default the active one")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context)

    def edit(self, context: Any, scan: EditSession) -> None:
        top = object_in(context, self.object)
        edit_assets.make(scan, top)
        self.activate(top.name)


class KITBAKE_OT_keep_bone(OnAsset, Edit):
    bl_idname = "kitbake.keep_bone"
    bl_label = "Keep Active Bone"
    bl_description = "Export the active bone as a joint although it deforms nothing, so that the game can read it"

    bone: named("Bone", "The bone's name; by default the active one")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_bone(context)

    def edit(self, context: Any, scan: EditSession) -> None:
        asset = self.find_asset(scan)
        edit_assets.keep_bone(scan, asset, *bone_in(context, asset, self.bone))


class KITBAKE_OT_release_bone(OnAsset, Edit):
    """Leave it to the rules whether this bone becomes a joint"""

    bl_idname = "kitbake.release_bone"
    bl_label = "Stop Keeping Bone"

    bone: named("Bone", "The bone's name; by default the active one")

    def edit(self, context: Any, scan: EditSession) -> None:
        asset = self.find_asset(scan)
        edit_assets.release_bone(scan, asset, *bone_in(context, asset, self.bone))


class KITBAKE_OT_forget_deleted(Edit):
    """Drop the choices that point at deleted objects, actions and bones"""

    bl_idname = "kitbake.forget_deleted"
    bl_label = "Forget Deleted"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context)

    def edit(self, context: Any, scan: EditSession) -> None:
        scan.forget_deleted()


CLASSES = (
    KITBAKE_OT_refresh,
    KITBAKE_OT_set_asset,
    KITBAKE_OT_reset_asset,
    KITBAKE_OT_make_asset,
    KITBAKE_OT_keep_bone,
    KITBAKE_OT_release_bone,
    KITBAKE_OT_forget_deleted,
)
