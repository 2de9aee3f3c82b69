"""These operators change the clips that an asset has."""

from typing import Any

from bpy.props import BoolProperty, FloatProperty

from ..scene.assets import Asset, Take
from ..scene.edit import clips, preview
from ..scene.edit.session import EditSession
from . import state
from .base import DEFAULT, EditOperator, OnAsset, OnClip, choice, mode_choice, text, tooltip, why_no_clip

_LAST_FRAME = 1_048_574  # Blender's own limit, on either side of 0.
_SWITCHES = {"on": True, "off": False, None: None}
NAME_TIP = "The clip's name in the exported files"


def frame_property(label: str, description: str) -> Any:
    """Return an operator's property for a frame number."""
    limits: dict[str, Any] = {"min": -_LAST_FRAME, "max": _LAST_FRAME}
    return FloatProperty(name=label, description=description, step=100, precision=0, options={"SKIP_SAVE"}, **limits)


def _follow_preview(context: Any, session: EditSession, asset: Asset, names: dict[str, str]) -> None:
    """Have the timeline keep showing what will be exported. `names` has the changed clips' new names by their old."""
    previewed = preview.previewed()
    if previewed and previewed[0] == asset.name and previewed[1] in names:
        preview.put_back()
        now = session.find_again(asset)
        if now and (changed := next((each for each in now.takes if each.name == names[previewed[1]]), None)):
            preview.show(now, changed, context.scene)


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
    name: text("Name", f"{NAME_TIP}; empty for the one that the rules give")
    start: frame_property("Start", "The clip's first frame")
    end: frame_property("End", "The clip's last frame")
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


CLASSES = (KITBAKE_OT_set_clip, KITBAKE_OT_reset_clip, KITBAKE_OT_name_clips)
