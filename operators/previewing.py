"""These operators show a take or a problem in the artist's own scene."""

from typing import Any

from bpy.props import IntProperty

from ..core.problem import KitbakeError
from ..scene.edit import preview, show_problem
from ..scene.edit.session import EditSession
from . import state
from .base import EditOperator, OnClip, Operator, why_no_clip


class KITBAKE_OT_preview(OnClip, EditOperator):
    """Put the clip's actions and its range on the timeline"""

    bl_idname = "kitbake.preview"
    bl_label = "Preview Clip"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_clip()

    def edit(self, context: Any, session: EditSession) -> None:
        asset, take = self.find_take(session)
        preview.show(asset, take, context.scene)
        self.activate(asset.name, clip=take.name)


class KITBAKE_OT_end_preview(Operator):
    """Put the actions, the pose and the timeline back as they were before the preview"""

    bl_idname = "kitbake.end_preview"
    bl_label = "Put Back"
    bl_options = {"UNDO"}

    @classmethod
    def why_not(cls, context: Any) -> str:
        return EditOperator.why_not(context) if preview.previewed() else "No clip is being previewed"

    def run(self, context: Any) -> None:
        preview.put_back()
        state.redraw()


class KITBAKE_OT_show_problem(EditOperator):
    """Select the object, and jump to the frame of the clip where it happens"""

    bl_idname = "kitbake.show_problem"
    bl_label = "Show Problem"

    index: IntProperty(name="Problem", description="Its position in the list", min=0, options={"SKIP_SAVE"})

    @classmethod
    def why_not(cls, context: Any) -> str:
        return "" if state.now.results.problems else "The last export had no problems"

    def edit(self, context: Any, session: EditSession) -> None:
        problems = state.now.results.problems
        if self.index >= len(problems):
            raise KitbakeError("not-found", f"problem {self.index}", "The list is shorter.", "Click one in the list.")
        problem = problems[self.index]
        state.lists().problems_index = self.index
        if reason := EditOperator.why_not(context):  # Its text can be read in any mode.
            self.report({"INFO"}, reason)
            return
        asset, take = show_problem.subject_of(problem, session.library)
        if asset:
            self.activate(asset.name, clip=take.name if take else "")
        if not show_problem.show(problem, asset, take, context):
            self.report({"WARNING"}, "Its object is gone, or cannot be selected in this view layer")


CLASSES = (KITBAKE_OT_preview, KITBAKE_OT_end_preview, KITBAKE_OT_show_problem)
