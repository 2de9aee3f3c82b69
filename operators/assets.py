"""These operators are the Assets panel's buttons."""

from typing import Any

from bpy.props import BoolProperty

from ..scene.assets import Asset
from ..scene.edit import assets, preview
from ..scene.edit.session import EditSession
from . import state
from .base import EditOperator, OnAsset, Operator, mode_choice, named, text, tooltip, why_not_editable
from .picking import bone_in, object_in, why_no_bone


class KITBAKE_OT_refresh(Operator):
    """Look at the file again"""

    bl_idname = "kitbake.refresh"
    bl_label = "Refresh"

    def run(self, context: Any) -> None:
        state.refresh()


class KITBAKE_OT_set_asset(OnAsset, EditOperator):
    """Choose whether the asset is exported, under which name, or how its motion is stored"""

    bl_idname = "kitbake.set_asset"
    bl_label = "Change Asset"

    name: text("Name", "The name of the asset's folder and files. Nothing in Blender is renamed")
    enabled: BoolProperty(name="Export", description="Export this asset", default=True, options={"SKIP_SAVE"})
    mode: mode_choice("The mode in the export options")

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return tooltip(properties, "enabled", "mode")

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        assets.change(session, asset, **self.given("name", "enabled", "mode"))
        if self.given("name"):
            _follow_name(self, session, asset)


class KITBAKE_OT_reset_asset(OnAsset, EditOperator):
    """Leave the asset's name, switch and mode to the rules again. Its clips and equipment stay as they are"""

    bl_idname = "kitbake.reset_asset"
    bl_label = "Reset Asset"

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        assets.reset(session, asset)
        _follow_name(self, session, asset)


class KITBAKE_OT_make_asset(EditOperator):
    """Export this object as an asset, although the rules leave it out"""

    bl_idname = "kitbake.make_asset"
    bl_label = "Make Asset"

    object: named("Object", "The object's name; by default the active one")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context)

    def edit(self, context: Any, session: EditSession) -> None:
        top = object_in(context, self.object)
        assets.make(session, top)
        self.activate(top.name)


class KITBAKE_OT_keep_bone(OnAsset, EditOperator):
    """This marks a bone of the asset to be exported as a joint."""

    bl_idname = "kitbake.keep_bone"
    bl_label = "Keep Active Bone"
    bl_description = "Export the active bone as a joint although it deforms nothing, so that the game can read it"

    bone: named("Bone", "The bone's name; by default the active one")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_bone(context)

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        assets.keep_bone(session, asset, *bone_in(context, asset, self.bone))


class KITBAKE_OT_release_bone(OnAsset, EditOperator):
    """Leave it to the rules whether this bone becomes a joint"""

    bl_idname = "kitbake.release_bone"
    bl_label = "Stop Keeping Bone"

    bone: named("Bone", "The bone's name; by default the active one")

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        assets.release_bone(session, asset, *bone_in(context, asset, self.bone))


class KITBAKE_OT_forget_deleted(EditOperator):
    """Drop the choices that point at deleted objects, actions and bones"""

    bl_idname = "kitbake.forget_deleted"
    bl_label = "Forget Deleted"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context)

    def edit(self, context: Any, session: EditSession) -> None:
        session.forget_deleted()


def _follow_name(operator: Any, session: EditSession, asset: Asset) -> None:
    """Keep an asset active and previewed under the name that it has now."""
    if now := session.find_again(asset):
        preview.rename_asset(asset.name, now.name)
        if not operator.asset:
            operator.activate(now.name)


CLASSES = (
    KITBAKE_OT_refresh,
    KITBAKE_OT_set_asset,
    KITBAKE_OT_reset_asset,
    KITBAKE_OT_make_asset,
    KITBAKE_OT_keep_bone,
    KITBAKE_OT_release_bone,
    KITBAKE_OT_forget_deleted,
)
