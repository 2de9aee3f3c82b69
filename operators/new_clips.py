"""These operators add clips: from actions, from an NLA track or from a range of frames."""

from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty

from ..core.problem import KitbakeError
from ..scene.edit import clips, fitting_actions
from ..scene.edit.session import EditSession, pick
from . import state
from .base import EditOperator, OnAsset, text
from .clips import NAME_TIP, frame_property
from .offered_actions import action_named, offer, offered, search_offered, why_no_actions


class KITBAKE_OT_add_action_clip(OnAsset, EditOperator):
    """Make this action a clip of the active asset"""

    bl_idname = "kitbake.add_action_clip"
    bl_label = "Add Clip from Action"

    action: text("Action", "The action that the clip plays", search=search_offered, search_options=set())
    name: text("Name", f"{NAME_TIP}; by default the action's")

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_actions()

    def invoke(self, context: Any, event: Any) -> Any:
        if self.action:
            return self.execute(context)
        return self.ask(context, "Add") if offer(self, fitting_actions.for_new_clips) else {"CANCELLED"}

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        self.activate(asset.name, clip=clips.add_action(session, asset, action_named(self.action), self.name))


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
        return super().why_not(context) or why_no_actions()

    def invoke(self, context: Any, event: Any) -> Any:
        if not offer(self, fitting_actions.for_new_clips):
            return {"CANCELLED"}
        self.actions.clear()
        for name in offered:
            self.actions.add().name = name
        return self.ask(context, "Add")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "tick_all")
        self.layout.template_list("KITBAKE_UL_actions", "", self, "actions", self, "row", rows=3, maxrows=12)

    def edit(self, context: Any, session: EditSession) -> None:
        asset = self.find_asset(session)
        actions = [action_named(row.name) for row in self.actions if row.is_ticked]
        if not actions:
            raise KitbakeError("not-found", "action", "None is ticked.", "Tick those that should become clips.")
        self.activate(asset.name, clip=clips.add_actions(session, asset, actions)[0])


def _tracks(_operator: Any = None, _context: Any = None, _typed: str = "") -> tuple[str, ...]:
    return getattr(state.active_asset(), "nla_tracks", ())


class KITBAKE_OT_add_track_clip(OnAsset, EditOperator):
    """Make a clip of all the strips on an NLA track, as they play there"""

    bl_idname = "kitbake.add_track_clip"
    bl_label = "Add Clip from NLA Track"

    track: text("Track", "Tracks of this name on all parts of the asset play together", search=_tracks)
    name: text("Name", f"{NAME_TIP}; by default the track's")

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

    name: text("Name", NAME_TIP)
    start: frame_property("Start", "The clip's first frame")
    end: frame_property("End", "The clip's last frame")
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


CLASSES = (
    KITBAKE_OT_add_action_clip,
    KITBAKE_PG_action,
    KITBAKE_OT_add_action_clips,
    KITBAKE_OT_add_track_clip,
    KITBAKE_OT_add_range_clip,
)
