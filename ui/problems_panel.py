"""The Problems panel shows each of the last export's problems in two lines, with the rest folded away."""

import re
from typing import Any

from ..core.problem import Problem, counted, printable
from ..operators import state
from ..operators.remedies import remedy_for
from ..scene.edit import preview
from . import widgets
from .widgets import Panel, button, paragraph

_MOST = 4  # Further problems are folded away, so that the panels below stay in reach.
_MISS = re.compile(r"'(?P<mesh>.+?)' is (?P<distance>\S+ mm) from Blender.*? because of (?P<why>.+?)\.( |$)")


def two_lines(problem: Problem) -> tuple[str, str]:
    """Return what the problem is about, and why it is one. Of a miss, that is its distance, place and cause."""
    subject = _short(problem.subject)
    if problem.code == "past-tolerance" and (miss := _MISS.match(problem.cause)):
        return f"{miss['distance']}: {miss['mesh']} in {subject}", widgets.sentence(miss["why"])
    return subject, problem.cause


def _short(subject: str) -> str:
    """Return a problem's subject without the asset's name in front: a row has no room for `asset.clip`."""
    names = [asset.name for asset in state.now.overview.assets] if state.now.overview else []
    owners = [name for name in names if subject.startswith(f"{name}.") and subject not in names]
    return subject[len(max(owners, key=len)) + 1 :] if owners else subject


def marks_text(shown: state.ShownProblem) -> str:
    """Say what the click on a problem has marked, or why it has marked nothing."""
    if shown.marks is None:
        return shown.why_no_marks
    count = len(shown.marks)
    vertices = "1 vertex misses" if count == 1 else f"{count:,} vertices miss"
    return f"{vertices} on frame {shown.problem.frame:g}."


class KITBAKE_PT_problems(Panel):
    """This panel shows the problems, each with a button that shows where it is."""

    bl_label = "Problems"
    bl_parent_id = "KITBAKE_PT_export"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(state.now.results.problems)

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        count = len(state.now.results.problems)
        for index in range(min(count, _MOST)):
            _draw_problem(layout, context, index)
        if state.now.refused:
            button(layout, "export_again", "Replace or Add...")
        if count > _MOST:
            header, body = layout.panel("kitbake_more_problems", default_closed=True)
            header.label(text=counted(count - _MOST, "More Problem"))
            for index in range(_MOST, count) if body else ():
                _draw_problem(body, context, index)


def _draw_problem(layout: Any, context: Any, index: int) -> None:
    problem, fold = state.now.results.problems[index], state.lists().problems[index]
    shown = state.now.shown if state.now.shown and state.now.shown.problem is problem else None
    what, why = two_lines(problem)
    box = layout.box()
    column = box.column(align=True)
    row = column.row(align=True)
    row.prop(fold, "is_open", text="", icon="DOWNARROW_HLT" if fold.is_open else "RIGHTARROW", emboss=False)
    button(row, "show_problem", printable(what), "CANCEL" if problem.severity == "error" else "ERROR", index=index)
    if fold.is_open:
        paragraph(box, context, f"{problem.subject}: {problem.cause}", in_box=True)
        remedy = "" if problem.code == "other-source" and state.now.refused else problem.remedy  # It has a button.
        paragraph(box, context, f"{remedy} [{problem.code}]", in_box=True)
    else:
        widgets.name(column, widgets.first_line(context, why))
    if shown:
        _draw_preview(box, context, shown)
    if shown or fold.is_open:
        _draw_remedy(box, context, problem, index)


def _draw_preview(box: Any, context: Any, shown: state.ShownProblem) -> None:
    if shown.preview and shown.preview != preview.previewed():  # It was undone, or another has taken its place.
        return
    if text := marks_text(shown):
        paragraph(box, context, text, in_box=True)
    if shown.preview:
        widgets.put_back_row(box, shown.preview)


def _draw_remedy(box: Any, context: Any, problem: Problem, index: int) -> None:
    remedy = remedy_for(problem)
    if remedy and remedy.is_applied(context.scene):
        button(box, "export", "Export Again", "EXPORT", scope="ALL")
    elif remedy:
        button(box, "apply_remedy", printable(remedy.label), "TOOL_SETTINGS", index=index)


CLASSES = (KITBAKE_PT_problems,)
