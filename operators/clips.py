"""These operators are the Clips panel's buttons."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, IntProperty

from ..core.problem import KitbakeError, printable
from ..scene.assets import Asset, Take
from ..scene.blender import versions
from ..scene.blender.text import full_name, name_of
from ..scene.edit import binding_targets, clips, fitting_actions, preview
from ..scene.edit.session import EditSession, datablock_named, pick
from . import state
from .base import DEFAULT, EditOperator, OnAsset, OnClip, choice, mode_choice, named, text, tooltip, why_no_clip

_LAST_FRAME = 1_048_574  # Blender's own limit, on either side of 0.
_SWITCHES = {"on": True, "off": False, None: None}
_NAME = "The clip's name in the exported files"

_offered: list[str] = []  # The actions of the open dialog. Its search runs on every key, too often to find them anew.


def _frame(label: str, description: str) -> Any:
    limits: dict[str, Any] = {"min": -_LAST_FRAME, "max": _LAST_FRAME}
    return FloatProperty(name=label, description=description, step=100, precision=0, options={"SKIP_SAVE"}, **limits)


def _offer(operator: Any, fitting: Callable[[Asset], list[Any]]) -> bool:
    """Note the actions that `fitting` gives for the operator's asset, those in no clip first.

    If there are none, this reports why and returns False.
    """
    try:
        session = EditSession()
        asset = operator.find_asset(session)
    except KitbakeError as error:
        operator.report({"ERROR"}, printable(str(error)))
        return False
    unplaced = set(session.library.unplaced)
    _offered[:] = map(full_name, sorted(fitting(asset), key=lambda action: action not in unplaced))
    if not _offered:
        operator.report({"WARNING"}, printable(f"The file has no further action that fits '{asset.name}'"))
    return bool(_offered)


def _actions(_operator: Any, _context: Any, _typed: str) -> list[str]:
    return _offered


def _why_no_actions() -> str:
    return "" if bpy.data.actions else "The file has no actions"


def _follow_preview(context: Any, session: EditSession, asset: Asset, names: dict[str, str]) -> None:
    """Have the timeline keep showing what will be exported. `names` has the changed clips' new names by their old."""
    previewed = preview.previewed()
    if previewed and previewed[0] == asset.name and previewed[1] in names:
        preview.put_back()
        now = session.find_again(asset)
        if now and (changed := next((each for each in now.takes if each.name == names[previewed[1]]), None)):
            preview.show(now, changed, context.scene)


def _action(name: str) -> Any:
    return datablock_named(bpy.data.actions, name, "action")


class ClipEdit(OnClip, EditOperator):
    """This edits one clip, and keeps a preview of it up to date. Subclasses give `edit_clip`."""

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_clip()

    def edit_clip(self, context: Any, session: EditSession, asset: Asset, take: Take) -> str | None:
        """Change the clip, and return its name if that may have changed."""
        raise NotImplementedError

    def edit(self, context: Any, session: EditSession) -> None:
        asset, take = self.find_take(session)
        name = self.edit_clip(context, session, asset, take) or take.name
        if not self.clip:
            self.activate(asset.name, clip=name)
        _follow_preview(context, session, asset, {take.name: name})


class KITBAKE_OT_set_clip(ClipEdit):
    """This sets those of a clip's choices that the caller gives, and leaves the others."""

    bl_idname = "kitbake.set_clip"
    bl_label = "Change Clip"
    bl_description = "Change how the clip is exported"

    enabled: BoolProperty(name="Export", description="Export this clip", default=True, options={"SKIP_SAVE"})
    name: text("Name", f"{_NAME}; empty for the one that the rules give")
    start: _frame("Start", "The clip's first frame")
    end: _frame("End", "The clip's last frame")
    loop: choice(
        "Loop",
        "Whether the game repeats the clip",
        [
            (DEFAULT, "Auto", "By its action's Cyclic flag, else by its name and whether its ends meet"),
            ("on", "Loop", "The game repeats it"),
            ("off", "Once", "The game plays it once"),
        ],
    )
    mode: mode_choice("The asset's mode")
    root_motion: choice(
        "Root Motion",
        "Whether ground travel and turning move from the hips to the root",
        [
            (DEFAULT, "Default", "As in the export options"),
            ("on", "On", "The root carries the actor's travel and turning"),
            ("off", "Off", "The root stays still"),
        ],
    )

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return tooltip(properties, "enabled", "loop", "mode", "root_motion")

    def edit_clip(self, context: Any, session: EditSession, asset: Asset, take: Take) -> str:
        values = self.given("enabled", "name", "start", "end", "mode")
        values |= {name: _SWITCHES[value] for name, value in self.given("loop", "root_motion").items()}
        return clips.change(session, asset, take, **values)


class KITBAKE_OT_reset_clip(ClipEdit):
    """Leave the clip to the rules again, or remove one that was added here. No action is deleted"""

    bl_idname = "kitbake.reset_clip"
    bl_label = "Reset Clip"

    def edit_clip(self, context: Any, session: EditSession, asset: Asset, take: Take) -> None:
        clips.reset(session, asset, take)


class KITBAKE_OT_add_action_clip(OnAsset, EditOperator):
    """Make this action a clip of the active asset"""

    bl_idname = "kitbake.add_action_clip"
    bl_label = "Add Clip from Action"

    action: text("Action", "The action that the clip plays", search=_actions, search_options=set())
    name: text("Name", f"{_NAME}; by default the action's")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or _why_no_actions()

    def invoke(self, context: Any, event: Any) -> Any:
        if self.action:
            return self.execute(context)
        return self.ask(context, "Add") if _offer(self, fitting_actions.for_new_clips) else {"CANCELLED"}

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        self.activate(asset.name, clip=clips.add_action(session, asset, _action(self.action), self.name))


class KITBAKE_PG_action(bpy.types.PropertyGroup):
    """A row holds an action's name, and whether it is ticked."""

    is_ticked: BoolProperty(name="Add", description="Make a clip of this action")


def _tick_all(operator: Any, _context: Any) -> None:
    for row in operator.actions:
        row.is_ticked = operator.tick_all


class KITBAKE_OT_add_action_clips(OnAsset, EditOperator):
    """Make clips of several actions. Those that fit the active asset are offered"""

    bl_idname = "kitbake.add_action_clips"
    bl_label = "Add Clips from Actions"

    actions: CollectionProperty(type=KITBAKE_PG_action, options={"SKIP_SAVE", "HIDDEN"})
    row: IntProperty(name="Action", options={"SKIP_SAVE", "HIDDEN"})
    tick_all: BoolProperty(name="All", description="Tick every action", options={"SKIP_SAVE"}, update=_tick_all)

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or _why_no_actions()

    def invoke(self, context: Any, event: Any) -> Any:
        if not _offer(self, fitting_actions.for_new_clips):
            return {"CANCELLED"}
        self.actions.clear()
        for name in _offered:
            self.actions.add().name = name
        return self.ask(context, "Add")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "tick_all")
        self.layout.template_list("KITBAKE_UL_actions", "", self, "actions", self, "row", rows=3, maxrows=12)

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        actions = [_action(row.name) for row in self.actions if row.is_ticked]
        if not actions:
            raise KitbakeError("not-found", "action", "None is ticked.", "Tick those that should become clips.")
        self.activate(asset.name, clip=clips.add_actions(session, asset, actions)[0])


class KITBAKE_OT_name_clips(OnAsset, EditOperator):
    """Name clips after their NLA tracks where the actions have automatic names. The actions keep theirs"""

    bl_idname = "kitbake.name_clips"
    bl_label = "Name Clips After Tracks"

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        names = clips.name_after_tracks(session, asset)
        self.activate(asset.name, clip=names.get(getattr(state.active_clip(), "name", ""), ""))
        _follow_preview(context, session, asset, names)
        self.report({"INFO"}, f"Clips named after their tracks: {len(names)}")


def _tracks(_operator: Any = None, _context: Any = None, _typed: str = "") -> tuple[str, ...]:
    return getattr(state.active_asset(), "nla_tracks", ())


class KITBAKE_OT_add_track_clip(OnAsset, EditOperator):
    """Make a clip of all the strips on an NLA track, as they play there"""

    bl_idname = "kitbake.add_track_clip"
    bl_label = "Add Clip from NLA Track"

    track: text("Track", "Tracks of this name on all parts of the asset play together", search=_tracks)
    name: text("Name", f"{_NAME}; by default the track's")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or ("The asset has no NLA tracks" if state.is_shown() and not _tracks() else "")

    def invoke(self, context: Any, event: Any) -> Any:
        self.track = self.track or next(iter(_tracks()), "")
        return self.ask(context, "Add")

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        if not self.track:
            raise KitbakeError("not-found", "track", "None is chosen.", "Choose one from the list.")
        self.activate(asset.name, clip=clips.add_track(session, asset, self.track, self.name))


def _clips(_operator: Any, _context: Any, _typed: str) -> list[str]:
    return [clip.name for clip in getattr(state.active_asset(), "clips", ())]


class KITBAKE_OT_add_range_clip(OnAsset, EditOperator):
    """Cut a clip out of a longer one, or out of the scene's timeline"""

    bl_idname = "kitbake.add_range_clip"
    bl_label = "Add Clip from Frame Range"

    name: text("Name", _NAME)
    start: _frame("Start", "The clip's first frame")
    end: _frame("End", "The clip's last frame")
    clip: text("Cut From", "A clip, or nothing for what is on the timeline now", search=_clips, search_options=set())

    def invoke(self, context: Any, event: Any) -> Any:
        self.start, self.end = self.frames(context.scene)
        self.clip = self.clip or getattr(state.active_clip(), "name", "")
        return self.ask(context, "Add")

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        for name in ("name", "start", "end", "clip"):
            self.layout.prop(self, name)
        self.layout.label(text="Its ranges are exported in place of the uncut clip.", icon="INFO")

    def frames(self, scene: Any) -> tuple[float, float]:
        """Return the first and last frame as given, by default those that the timeline plays."""
        prefix = "frame_preview" if scene.use_preview_range else "frame"
        frames = {end: getattr(scene, f"{prefix}_{end}") for end in ("start", "end")} | self.given("start", "end")
        return float(frames["start"]), float(frames["end"])

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        whole = pick(asset.takes, self.clip, "clip") if self.clip else None
        start, end = self.frames(context.scene)
        self.activate(asset.name, clip=clips.add_range(session, asset, whole, self.name, start, end))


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

    action: text("Action", "The action to play with the clip", search=_actions, search_options=set())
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
        has_choice = _offer(self, fitting_actions.for_binding) or fitting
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
        action = _action(self.action)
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


CLASSES = (
    KITBAKE_OT_set_clip,
    KITBAKE_OT_reset_clip,
    KITBAKE_OT_add_action_clip,
    KITBAKE_PG_action,
    KITBAKE_OT_add_action_clips,
    KITBAKE_OT_name_clips,
    KITBAKE_OT_add_track_clip,
    KITBAKE_OT_add_range_clip,
    KITBAKE_OT_bind,
    KITBAKE_OT_unbind,
)
