"""These operators bind further actions to a clip, and take them out again."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from ..core.problem import KitbakeError, printable
from ..scene.assets import Asset, Take
from ..scene.blender import versions
from ..scene.blender.text import full_name, name_of
from ..scene.edit import binding_targets, clips, fitting_actions
from ..scene.edit.session import EditSession
from . import state
from .base import named, text
from .clips import ClipEdit
from .offered_actions import action_named, offer, search_offered


def _chosen_action(operator: Any) -> Any:
    return next((action for action in bpy.data.actions if full_name(action) == operator.action), None)


def _playing() -> dict[str, str]:
    """Return the name of the active clip's action on each target, by the target's label."""
    return {binding.target: binding.action for binding in getattr(state.active_clip(), "bindings", ())}


def _targets(operator: Any, context: Any, _typed: str = "") -> list[str]:
    """Return the labels of what the chosen action fits.

    The likeliest come first: free in this clip, selected, moved by other clips, part of the asset.
    """
    action = _chosen_action(operator)
    asset = state.active_asset()
    if not (action and asset):
        return []
    targets = binding_targets.targets(action, context.scene.objects)
    holders = {binding_targets.label(target): ob for target, ob in targets.items()}
    taken = _playing()
    selected = set(context.view_layer.objects.selected)
    usual = {binding.target for clip in asset.clips for binding in clip.bindings}

    def unlikeliness(label: str) -> tuple[bool, ...]:
        ob = holders[label]
        return label in taken, ob not in selected, label not in usual, full_name(ob) not in asset.objects

    return sorted(holders, key=unlikeliness)


def _action_slots(operator: Any, _context: Any = None, _typed: str = "") -> list[str]:
    action = _chosen_action(operator)
    return [slot.name_display for slot in versions.action_slots(action)] if action else []


def _is_in_another_clip(operator: Any) -> bool:
    """Tell whether the rules gave the chosen action to a clip other than the active one."""
    action, active = _chosen_action(operator), state.active_clip()
    assets = getattr(state.now.overview, "assets", ())
    others = (clip for asset in assets for clip in asset.clips if clip is not active)
    found = {binding.action for clip in others for binding in clip.bindings if not binding.is_chosen}
    return bool(action) and name_of(action) in found


class KITBAKE_OT_bind(ClipEdit):
    """Play an action as a part of the active clip: on an IK empty, shape keys, a material or an item"""

    bl_idname = "kitbake.bind"
    bl_label = "Bind Action to Clip"

    action: text("Action", "The action to play with the clip", search=search_offered, search_options=set())
    target: text("Plays On", "Only what the action fits is listed", search=_targets, search_options=set())
    action_slot: text("Action Slot", "By default, the one that fits", search=_action_slots, search_options=set())
    keep_clips: BoolProperty(
        name="Keep Its Other Clips",
        description="The action's own clip stays, as do others that play it. Else it becomes only a part of this one",
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Any, event: Any) -> Any:
        """Bind at once if the action fits just one target and that is free, and else ask."""
        # Scripts rely on the property's default, while a click must not take a clip away.
        self.keep_clips = self.given("keep_clips").get("keep_clips", True)
        fitting = _targets(self, context)
        self.target = self.target or next(iter(fitting), "")
        is_clear = len(fitting) == 1 and self.target not in _playing()
        if is_clear:
            return self.execute(context)
        has_choice = offer(self, fitting_actions.for_binding) or fitting
        return self.ask(context, "Bind") if has_choice else {"CANCELLED"}

    def check(self, context: Any) -> bool:
        """Keep the dialog's target one that the chosen action fits."""
        fitting = _targets(self, context)
        if self.target not in fitting:
            self.target = next(iter(fitting), "")
        return True

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "action")
        self.layout.prop(self, "target")
        if len(_action_slots(self)) > 1:
            self.layout.prop(self, "action_slot")
        if _is_in_another_clip(self):
            self.layout.prop(self, "keep_clips")
        if earlier := _playing().get(self.target):
            self.layout.label(text=printable(f"In place of '{earlier}'"), icon="INFO", translate=False)
        elif self.action and not self.target:
            self.layout.label(text="Nothing in the scene has what it keys", icon="ERROR")

    def edit_clip(self, context: Any, session: EditSession, asset: Asset, take: Take) -> None:
        action = action_named(self.action)
        datablock = binding_targets.target_named(self.target, action, (*asset.all_objects, *asset.scene.objects))
        clips.bind(session, asset, take, datablock, action, self.action_slot, keep_clips=self.keep_clips)
        self.report({"INFO"}, f"'{take.name}' plays '{name_of(action)}' on {binding_targets.label(datablock)}")


class KITBAKE_OT_unbind(ClipEdit):
    """Take this action out of the clip. It is not deleted"""

    bl_idname = "kitbake.unbind"
    bl_label = "Unbind Action"

    target: named("Target", "What the action plays on, as the panel lists it")

    def edit_clip(self, context: Any, session: EditSession, asset: Asset, take: Take) -> None:
        bound = {binding_targets.label(binding.datablock): binding.datablock for binding in take.bindings}
        if self.target not in bound:
            raise KitbakeError("not-found", self.target, "The clip plays nothing on it.", "Check the name.")
        clips.unbind(session, asset, take, bound[self.target])


CLASSES = (KITBAKE_OT_bind, KITBAKE_OT_unbind)
