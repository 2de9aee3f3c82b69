"""All of the panel's operators share these base classes and properties.

Blender shows an operator's docstring as its tooltip, unless it has a `bl_description`. Each `why_` function returns the
reason to grey a button out, or an empty string.
"""

from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty

from ..core.problem import KitbakeError, Problem, printable
from ..scene.assets import Asset, Item, Take
from ..scene.edit.session import EditSession, pick
from . import state
from .options import choice_items

DEFAULT = "default"  # The entry of a drop-down that leaves the matter to the rules.


def named(label: str, description: str) -> Any:
    """Return a hidden property by which a button or a script names what the operator is meant for."""
    return StringProperty(name=label, description=description, options={"SKIP_SAVE", "HIDDEN"})


def text(label: str, description: str, **more: Any) -> Any:
    """Return a text property that dialogs show, and that is not kept from one call to the next."""
    return StringProperty(name=label, description=description, options={"SKIP_SAVE"}, **more)


def choice(label: str, description: str, items: Any) -> Any:
    """Return an enum property that is not kept from one call to the next."""
    return EnumProperty(name=label, description=description, items=items, options={"SKIP_SAVE"})


def mode_choice(inherited: str) -> Any:
    """Return the Mode drop-down. `inherited` describes what its Default entry stands for."""
    return choice("Mode", "How motion is stored", [(DEFAULT, "Default", inherited), *choice_items("mode")])


def tooltip(properties: Any, *names: str) -> str:
    """Return the description of the first of these properties that is set.

    One operator serves several buttons, and each is described as the property that it sets.
    """
    given = (name for name in names if properties.is_property_set(name))
    return next((properties.bl_rna.properties[name].description for name in given), "")


def why_not_editable(context: Any) -> str:
    """Give a reason if the scene is linked or empty, or in a mode whose undo would miss an edit."""
    if reason := why_linked(context):
        return reason
    if context.mode not in ("OBJECT", "POSE"):
        return "Switch to Object or Pose Mode: undo in this mode would miss the change"
    return why_no_objects(context)


def why_linked(context: Any) -> str:
    """Give a reason if the scene is linked."""
    return "The scene is linked from another file" if context.scene.library else ""


def why_no_objects(context: Any) -> str:
    """Give a reason if the scene is empty."""
    return "" if context.scene.objects else "The scene has no objects"


def why_no_asset() -> str:
    """Give a reason if the panel is shown and lists no asset."""
    return "The file has no assets" if state.is_shown() and not state.now.overview.assets else ""


def why_no_clip() -> str:
    """Give a reason if the panel is shown and has no active clip."""
    return why_no_asset() or ("The asset has no clips" if state.is_shown() and not state.active_clip() else "")


def why_no_item() -> str:
    """Give a reason if the panel is shown and has no active item."""
    return why_no_asset() or ("The asset has no items" if state.is_shown() and not state.active_item() else "")


def why_no_problems() -> str:
    """Give a reason if the last export had no problems."""
    return "" if state.now.results.problems else "The last export had no problems"


class Operator(bpy.types.Operator):
    """Subclasses give `run`, which may raise KitbakeError, and `why_not`, which greys the button out."""

    @classmethod
    def why_not(cls, context: Any) -> str:
        """Return why the operator cannot run now, or an empty string if it can."""
        return ""

    @classmethod
    def poll(cls, context: Any) -> bool:
        reason = cls.why_not(context)
        if reason:
            cls.poll_message_set(reason)
        return not reason

    def run(self, context: Any) -> Any:
        """Do the work, and return the operator's result, or None for finished."""
        raise NotImplementedError

    def execute(self, context: Any) -> Any:
        """Call `run`, and report a KitbakeError as the operator's error."""
        try:
            return self.run(context) or {"FINISHED"}
        except KitbakeError as error:
            self.report({"ERROR"}, printable(str(error)))
            return {"CANCELLED"}

    def given(self, *names: str) -> dict[str, Any]:
        """Return those of these properties that the caller has set, with None for a drop-down's Default."""
        values = {name: getattr(self, name) for name in names if self.properties.is_property_set(name)}
        # A typed name may well be the word "default".
        return {name: None if name != "name" and value == DEFAULT else value for name, value in values.items()}


class EditOperator(Operator):
    """This changes the file as one step of undo. Subclasses give `edit`, which changes nothing before it raises."""

    bl_options = {"UNDO"}

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_not_editable(context) or why_no_asset()

    def edit(self, context: Any, session: EditSession) -> None:
        """Change the session's records or the scene. The records are saved afterwards."""
        raise NotImplementedError

    def run(self, context: Any) -> None:
        self._activated: tuple[str, str, str] | None = None
        session = EditSession()
        self.edit(context, session)
        if session.save() or state.is_out_of_date():
            state.refresh()
        if self._activated:
            state.activate(*self._activated)

    def activate(self, asset: str, clip: str = "", item: str = "") -> None:
        """Make these rows the active ones, once the panel knows of the edit."""
        self._activated = asset, clip, item

    def ask(self, context: Any, confirm: str) -> Any:
        """Open the operator's dialog, with `confirm` on its button."""
        return context.window_manager.invoke_props_dialog(self, width=320, confirm_text=confirm)


class OnAsset:
    """This mixin gives an operator the asset that it is meant for."""

    asset: named("Asset", "The asset's name; by default the active one")

    def asset_name(self) -> str:
        """Return the name that was given, else that of the panel's active asset."""
        return self.asset or _active("asset", state.active_asset)

    def find_asset(self, session: EditSession) -> Asset:
        """Return the asset, or raise KitbakeError if there is no such one."""
        return pick(session.library.assets, self.asset_name(), "asset")


class OnClip(OnAsset):
    """This mixin gives an operator the clip that it is meant for."""

    clip: named("Clip", "The clip's name; by default the active one")

    def clip_name(self) -> str:
        """Return the name that was given, else that of the panel's active clip."""
        return self.clip or _active("clip", state.active_clip)

    def find_take(self, session: EditSession) -> tuple[Asset, Take]:
        """Return the asset and the clip's take, or raise KitbakeError if either is missing."""
        asset = self.find_asset(session)
        return asset, pick(asset.takes, self.clip_name(), "clip")


class OnItem(OnAsset):
    """This mixin gives an operator the item that it is meant for."""

    item: named("Item", "The item's name; by default the active one")

    def find_item(self, session: EditSession) -> tuple[Asset, Item]:
        """Return the asset and the named or active item, or raise KitbakeError if either is missing."""
        asset = self.find_asset(session)
        return asset, pick(asset.items, self.item or _active("item", state.active_item), "item")


class OnProblem:
    """This mixin gives an operator the problem of the last export that it is meant for."""

    index: IntProperty(name="Problem", description="Its position in the list", min=0, options={"SKIP_SAVE"})

    def find_problem(self) -> Problem:
        """Return the problem, or raise KitbakeError if there is no such one."""
        problems = state.now.results.problems
        if self.index >= len(problems):
            raise KitbakeError("not-found", f"problem {self.index}", "The list is shorter.", "Click one in the list.")
        return problems[self.index]


def _active(kind: str, find: Any) -> str:
    """Return the name of the view that `find` gives. For a script, the overview is made afresh first."""
    if not state.is_shown():
        state.refresh()
    view = find()
    if view is None:
        raise KitbakeError("nothing-active", kind, "None is active.", "Click one in the Kitbake panel, or name one.")
    return view.name
