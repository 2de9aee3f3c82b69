"""These operators show a take or a problem in the artist's own scene."""

from pathlib import Path
from typing import Any

from ..core.arrays import Floats
from ..core.problem import KitbakeError, Problem, printable
from ..scene.assets import Asset, Take
from ..scene.blender import blend_file
from ..scene.edit import preview, show_problem
from ..scene.edit.session import EditSession
from . import state
from .base import EditOperator, OnClip, OnProblem, Operator, why_no_clip, why_no_problems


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
        state.show(None)


class KITBAKE_OT_show_problem(OnProblem, EditOperator):
    """Select the object, jump to the frame of the clip where it happens, and mark the vertices that miss"""

    bl_idname = "kitbake.show_problem"
    bl_label = "Show Problem"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_no_problems()

    def edit(self, context: Any, session: EditSession) -> None:
        problem = self.find_problem()
        if reason := EditOperator.why_not(context):
            self.report({"INFO"}, reason)
            return
        asset, take = show_problem.subject_of(problem, session.library)
        if asset:
            self.activate(asset.name, clip=take.name if take else "")
        shown = state.ShownProblem(problem)
        try:
            shown.marks = _marks(problem, asset, take)
        except KitbakeError as error:
            shown.why_no_marks = f"No marks. {error.problem.cause} {error.problem.remedy}"
        is_selected = show_problem.show(problem, asset, take, context)
        if asset and take and problem.frame is not None:
            shown.preview = asset.name, take.name
            self.report({"INFO"}, printable(f"Previewing {take.name}. Put Back ends that"))
        state.show(shown)
        if not is_selected:
            self.report({"WARNING"}, "Its object is gone, or cannot be selected in this view layer")


def _marks(problem: Problem, asset: Asset | None, take: Take | None) -> Floats | None:
    """Return the vertices that miss, or None for another kind of problem. Raises KitbakeError if none can be found."""
    if problem.code != "past-tolerance" or problem.frame is None:
        return None
    if not (asset and take and asset.name in state.now.results.exported):
        raise KitbakeError("no-marks", problem.subject, "The clip is renamed or gone.", "Export it again.")
    from ..exporter.missed_vertices import missed_vertices  # Enabling the add-on should not wait for it.

    folder = Path(state.now.results.exported[asset.name].folder)
    with blend_file.window_context(), preview.suspended():
        return missed_vertices(asset, take.name, problem.object, problem.frame, folder)


CLASSES = (KITBAKE_OT_preview, KITBAKE_OT_end_preview, KITBAKE_OT_show_problem)
