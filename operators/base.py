"""What all of the panel's operators share."""

from typing import Any

import bpy
from bpy.props import StringProperty

from ..core.problem import KitbakeError, printable
from . import state


def named(label: str, description: str) -> Any:
    return StringProperty(name=label, description=description, options={"SKIP_SAVE", "HIDDEN"})


def why_not_editable(context: Any) -> str:
    if context.scene.library:
        return "The scene is linked from another file"
    if context.mode not in ("OBJECT", "POSE"):
        return "Switch to Object or Pose Mode: undo in this mode would miss the change"
    return "" if context.scene.objects else "The scene has no objects"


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


class Edit(Operator):
    """Changes the file, as one step of undo."""

    bl_options = {"UNDO"}

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context)


class OnAsset:
    asset: named("Asset", "The asset's name; by default the active one")

    def asset_name(self) -> str:
        return self.asset or _active("asset", state.active_asset)


class OnClip(OnAsset):
    clip: named("Clip", "The clip's name; by default the active one")

    def clip_name(self) -> str:
        return self.clip or _active("clip", state.active_clip)


class OnItem(OnAsset):
    item: named("Item", "The item's name; by default the active one")

    def item_name(self) -> str:
        return self.item or _active("item", state.active_item)


def _active(kind: str, find: Any) -> str:
    if state.now.overview is None or bpy.app.background:  # With no window, nothing keeps the overview fresh.
        state.refresh()
    view = find()
    if view is None:
        raise KitbakeError("nothing-active", kind, "None is active.", "Click one in the Kitbake panel, or name one.")
    return view.name
