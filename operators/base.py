"""What all of the panel's operators share."""

from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty

from ..core.problem import KitbakeError, printable
from ..scene.assets import Asset, Item, Take
from ..scene.edit.session import EditSession, pick
from . import state
from .options import choice_items

DEFAULT = "default"


def named(label: str, description: str) -> Any:
    return StringProperty(name=label, description=description, options={"SKIP_SAVE", "HIDDEN"})


def text(label: str, description: str, **more: Any) -> Any:
    return StringProperty(name=label, description=description, options={"SKIP_SAVE"}, **more)


def choice(label: str, description: str, items: Any) -> Any:
    return EnumProperty(name=label, description=description, items=items, options={"SKIP_SAVE"})


def mode_choice(inherited: str) -> Any:
    return choice("Mode", "How motion is stored", [(DEFAULT, "Default", inherited), *choice_items("mode")])


def tooltip(properties: Any, *names: str) -> str:
    """One operator serves several buttons: each is described as the property that it sets."""
    given = (name for name in names if properties.is_property_set(name))
    return next((properties.bl_rna.properties[name].description for name in given), "")


def why_not_editable(context: Any) -> str:
    if context.scene.library:
        return "The scene is linked from another file"
    if context.mode not in ("OBJECT", "POSE"):
        return "Switch to Object or Pose Mode: undo in this mode would miss the change"
    return why_no_objects(context)


def why_no_objects(context: Any) -> str:
    return "" if context.scene.objects else "The scene has no objects"


def why_no_asset() -> str:
    return "The file has no assets" if state.is_shown() and not state.now.overview.assets else ""


def why_no_clip() -> str:
    return why_no_asset() or ("The asset has no clips" if state.is_shown() and not state.active_clip() else "")


def why_no_item() -> str:
    return why_no_asset() or ("The asset has no items" if state.is_shown() and not state.active_item() else "")


class Operator(bpy.types.Operator):
    """Subclasses give `run`, which may raise KitbakeError, and `why_not`, which greys the button out."""

    @classmethod
    def why_not(cls, context: Any) -> str:
        return ""

    @classmethod
    def poll(cls, context: Any) -> bool:
        reason = cls.why_not(context)
        if reason:
            cls.poll_message_set(reason)
        return not reason

    def run(self, context: Any) -> Any:
        """May return the operator's result; None is finished."""
        raise NotImplementedError

    def execute(self, context: Any) -> Any:
        try:
            return self.run(context) or {"FINISHED"}
        except KitbakeError as error:
            self.report({"ERROR"}, printable(str(error)))
            return {"CANCELLED"}

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these properties that the caller has set."""
        values = {name: getattr(self, name) for name in names if self.properties.is_property_set(name)}
        return {name: None if name != "name" and value == DEFAULT else value for name, value in values.items()}


class Edit(Operator):
    """Changes the file, as one step of undo. Subclasses give `edit`, which changes nothing before it raises."""

    bl_options = {"UNDO"}

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context) or why_no_asset()

    def edit(self, context: Any, scan: EditSession) -> None:
        raise NotImplementedError

    def run(self, context: Any) -> None:
        self._activated: tuple[str, str, str] | None = None
        scan = EditSession()
        self.edit(context, scan)
        if scan.save() or state.is_out_of_date():
            state.refresh()
        if self._activated:
            state.activate(*self._activated)

    def activate(self, asset: str, clip: str = "", item: str = "") -> None:
        """Once the panel knows of the edit."""
        self._activated = asset, clip, item

    def ask(self, context: Any, confirm: str) -> Any:
        return context.window_manager.invoke_props_dialog(self, width=320, confirm_text=confirm)


class OnAsset:
    asset: named("Asset", "The asset's name; by default the active one")

    def asset_name(self) -> str:
        return self.asset or _active("asset", state.active_asset)

    def find_asset(self, scan: EditSession) -> Asset:
        return pick(scan.library.assets, self.asset_name(), "asset")


class OnClip(OnAsset):
    clip: named("Clip", "The clip's name; by default the active one")

    def clip_name(self) -> str:
        return self.clip or _active("clip", state.active_clip)

    def find_take(self, scan: EditSession) -> tuple[Asset, Take]:
        asset = self.find_asset(scan)
        return asset, pick(asset.takes, self.clip_name(), "clip")


class OnItem(OnAsset):
    item: named("Item", "The item's name; by default the active one")

    def find_item(self, scan: EditSession) -> tuple[Asset, Item]:
        asset = self.find_asset(scan)
        return asset, pick(asset.items, self.item or _active("item", state.active_item), "item")


def _active(kind: str, find: Any) -> str:
    if not state.is_shown():
        state.refresh()
    view = find()
    if view is None:
        raise KitbakeError("nothing-active", kind, "None is active.", "Click one in the Kitbake panel, or name one.")
    return view.name
