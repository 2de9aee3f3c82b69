"""These operators are File > Export and the panel's Export buttons.

A script waits for its export; the window does not.
"""

import contextlib
import dataclasses
import glob
import textwrap
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from ..core.problem import KitbakeError, printable
from ..exporter.earlier_folders import rule_of
from ..exporter.report import Report
from ..exporter.settings import Settings
from ..scene.assets import Asset, Take
from ..scene.blender import blend_file, versions
from ..scene.blender.undo_log import put
from ..scene.edit import preview
from ..scene.edit.session import EditSession, selected_assets
from . import state
from .base import OnAsset, OnClip, Operator, choice, why_linked, why_no_asset, why_no_objects
from .export_job import ExportJob
from .linked_actors import take_export_names
from .options import BY_ENGINE, LASTING, PER_RUN, folder_of, is_given, properties_for, settings_from
from .remembered import make_relative
from .results import problem_text

_TICK = 0.1  # Seconds.


class ExportOperator(Operator):
    """This runs what `request` asks for: in another Blender if it was clicked, and else in this one."""

    in_background: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def why_not(cls, context: Any) -> str:
        return "An export is running; Esc cancels it" if state.now.job else ""

    def request(self, context: Any) -> tuple[Path | None, Settings]:
        """Return the folder and the settings to export with. With no folder, the file is only measured."""
        raise NotImplementedError

    def invoke(self, context: Any, event: Any) -> Any:
        self.in_background = not bpy.app.background
        return self.execute(context)

    def run(self, context: Any) -> Any:
        folder, settings = self.request(context)
        if self.in_background:
            state.now.job = ExportJob(folder, settings, keeps_adding=self.keeps_adding())
            bpy.ops.kitbake.follow_export("INVOKE_DEFAULT")
            return {"FINISHED"}
        return self.run_here(folder, settings)

    def keeps_adding(self) -> bool:
        """Tell whether to add unasked to the actors that this file has added to before."""
        return not getattr(self, "replace", False)

    def run_here(self, folder: Path | None, settings: Settings, collection: str = "") -> Any:
        """Export or measure in this Blender, and return the operator's result."""
        from ..exporter import pipeline  # Enabling the add-on should not wait for it.

        with blend_file.window_context(), preview.suspended():
            if folder:
                report = pipeline.export(folder, settings, keeps_adding=self.keeps_adding(), collection=collection)
            else:
                report = pipeline.describe(settings)
        state.note_finished(report, folder, settings)
        if folder or report.failed:
            _announce(self, report)
        return {"CANCELLED"} if report.failed else {"FINISHED"}


class EXPORT_SCENE_OT_kitbake(ExportOperator):
    """Export actors: a model, a file for each clip, and equipment"""

    bl_idname = "export_scene.kitbake"
    bl_label = "Export Kitbake"
    bl_options = {"PRESET"}

    __annotations__ = {
        "directory": StringProperty(
            name="Folder",
            description="Each asset gets a folder in here",
            subtype="DIR_PATH",
            options={"SKIP_PRESET", *versions.RELATIVE_PATH_OPTIONS},
        ),
        "filter_folder": BoolProperty(default=True, options={"HIDDEN"}),
        "use_selection": BoolProperty(name="Selected Only", description="Export only assets with a selected object"),
        **properties_for(LASTING + PER_RUN),
    }

    def invoke(self, context: Any, event: Any) -> Any:
        """Open the file browser with the scene's options, except for those that the caller has set."""
        remembered = context.scene.kitbake
        for option in LASTING:
            follows_engine = option in BY_ENGINE and not is_given(remembered, option)
            if not (is_given(self.properties, option) or follows_engine):
                setattr(self, option.name, getattr(remembered, option.name))
        if not self.properties.is_property_set("directory", ghost=False):
            with contextlib.suppress(KitbakeError):
                folder = folder_of(remembered.directory or "//")
                self.directory = f"{folder if folder.is_dir() else folder.parent}/"
        self.in_background = True
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def draw(self, context: Any) -> None:
        draw_options(self, ["use_selection", *(option.name for option in LASTING), "force"])

    def request(self, context: Any) -> tuple[Path, Settings]:
        folder = folder_of(self.directory)
        settings = settings_from(self)
        if self.in_background:
            take_export_names(folder)
        if self.use_selection:
            if settings.only:
                raise KitbakeError("bad-option", "only", "It contradicts use_selection.", "Use one of the two.")
            selected = selected_assets(rule_of(settings, blend_file.open_path()))
            settings = dataclasses.replace(settings, only=tuple(map(glob.escape, selected)))
        if self.in_background and not context.scene.library:  # The dialog and the panel share one set of options.
            for name in ("directory", *(option.name for option in LASTING)):
                put(context.scene.kitbake, name, getattr(self, name))
        return folder, settings


class KITBAKE_OT_export(OnClip, ExportOperator):
    """This exports everything, one asset or one clip, with the scene's options."""

    bl_idname = "kitbake.export"
    bl_label = "Export"
    bl_description = ""  # Each scope has a tooltip of its own.

    scope: EnumProperty(
        name="Scope",
        items=[
            ("ALL", "All", "Export every asset that is switched on. Unchanged clips are kept"),
            ("ASSET", "Actor", "Export the active asset with its clips and equipment"),
            ("CLIP", "Clip", "Export the active clip"),
        ],
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return properties.bl_rna.properties["scope"].enum_items[properties.scope].description

    @classmethod
    def why_not(cls, context: Any) -> str:
        try:
            folder_of(context.scene.kitbake.directory)
        except KitbakeError as error:
            return f"{error.problem.cause} {error.problem.remedy}".rstrip(".")
        return super().why_not(context)

    def request(self, context: Any) -> tuple[Path, Settings]:
        options = context.scene.kitbake
        make_relative(options)
        folder = folder_of(options.directory)
        if not self.asset:
            take_export_names(folder)
        only = () if self.scope == "ALL" else (glob.escape(self.subject()),)
        return folder, dataclasses.replace(settings_from(options), only=only)

    def subject(self) -> str:
        """Return `asset` or `asset.clip` as the scope asks, or raise KitbakeError if it is switched off."""
        session = EditSession()
        path: tuple[Asset | Take, ...]
        path = self.find_take(session) if self.scope == "CLIP" else (self.find_asset(session),)
        for each in path:
            if not each.enabled:
                raise KitbakeError("switched-off", each.name, "It is switched off.", "Tick it in the panel's list.")
        return ".".join(each.name for each in path)


class KITBAKE_OT_measure(OnAsset, ExportOperator):
    """Play the clips to find out how each item moves, and so its kind. An export does this too"""

    bl_idname = "kitbake.measure"
    bl_label = "Measure Items"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) or why_no_objects(context) or why_no_asset()

    def request(self, context: Any) -> tuple[None, Settings]:
        only = (glob.escape(self.asset_name()),)
        return None, dataclasses.replace(settings_from(context.scene.kitbake), only=only)


class KITBAKE_OT_export_again(ExportOperator):
    """Ask what to do about an actor that is another file's or has lost its index, and repeat the last export"""

    bl_idname = "kitbake.export_again"
    bl_label = "Exported from Another File"
    bl_options = {"INTERNAL"}

    answer: EnumProperty(
        name="Answer",
        items=[
            ("replace", "Replace It", "Remove the other file's model, clips and items"),
            ("add", "Add to It", "Add this file's clips and items, now and from now on; the bones must be the same"),
        ],
        default="add",  # The question can appear while the artist is typing.
        options={"SKIP_SAVE"},
    )

    @classmethod
    def why_not(cls, context: Any) -> str:
        return super().why_not(context) if state.now.refused else "No export is waiting for an answer"

    def invoke(self, context: Any, event: Any) -> Any:
        self.in_background = True
        title = self.bl_label if _met_other_file() else "The Index Is Lost"
        if not _met_other_file():
            self.answer = "replace"  # There is nothing to add to.
        return context.window_manager.invoke_props_dialog(self, width=380, title=title, confirm_text="Export")

    def draw(self, context: Any) -> None:
        column = self.layout.column(align=True)
        for problem in state.now.results.problems:
            if problem.code in state.NEED_AN_ANSWER:
                for line in textwrap.wrap(f"{problem.subject}: {problem.cause}", 60):
                    column.label(text=line, translate=False)
        if _met_other_file():
            self.layout.prop(self, "answer", expand=True)
            self.layout.label(text="For another character, cancel and type a Name under Assets.")
        else:
            self.layout.label(text="Export starts the actor anew from this file.")

    def request(self, context: Any) -> tuple[Path, Settings]:
        folder, settings = state.now.refused
        state.now.refused = None
        return folder, dataclasses.replace(settings, add=self.answer == "add", replace=self.answer == "replace")


class KITBAKE_OT_reset_option(Operator):
    """Leave this option to the engine again"""

    bl_idname = "kitbake.reset_option"
    bl_label = "Reset Option"
    bl_options = {"UNDO"}

    option: choice("Option", "The option to reset", [(each.name, each.metadata["label"], "") for each in BY_ENGINE])

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_linked(context)

    def run(self, context: Any) -> None:
        context.scene.kitbake.pop(self.option, None)
        state.redraw()


class KITBAKE_OT_follow_export(Operator):
    """Show the running export's progress until it ends, or Esc is pressed"""

    bl_idname = "kitbake.follow_export"
    bl_label = "Export"
    bl_options = {"INTERNAL"}

    @classmethod
    def why_not(cls, context: Any) -> str:
        return "" if state.now.job else "No export is running"

    def invoke(self, context: Any, event: Any) -> Any:
        self._job = state.now.job
        state.now.timer = context.window_manager.event_timer_add(_TICK, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> Any:
        job = self._job
        if job is not state.now.job:  # The Cancel button has ended it.
            return {"CANCELLED", "PASS_THROUGH"}
        if event.type == "ESC" and event.value == "PRESS":
            bpy.ops.kitbake.cancel_export()
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        report = job.poll()
        if report is None:
            share, doing = job.progress
            context.workspace.status_text_set(printable(f"Kitbake: {share:.0%}, {doing}. Esc cancels"))
            state.redraw()
            return {"PASS_THROUGH"}
        state.end_job()
        state.note_finished(report, job.folder, job.settings)
        if job.folder and _met_other_file():
            bpy.ops.kitbake.export_again("INVOKE_DEFAULT")
        elif job.folder or report.failed:
            _announce(self, report)
        return {"FINISHED", "PASS_THROUGH"}

    def cancel(self, context: Any) -> None:
        """End the export, because Blender is closing the window or opening another file."""
        if self._job is state.now.job:
            state.end_job()


class KITBAKE_OT_cancel_export(Operator):
    """Stop the export. Earlier files stay whole"""

    bl_idname = "kitbake.cancel_export"
    bl_label = "Cancel Export"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return KITBAKE_OT_follow_export.why_not(context)

    def run(self, context: Any) -> None:
        state.end_job()
        state.now.results.summary = "Export cancelled"


def draw_options(operator: Any, names: list[str]) -> None:
    """Draw these properties of an operator, each in a row."""
    operator.layout.use_property_decorate = False
    for name in names:
        # A number has its label inside, since beside it there is no room for the unit.
        row = operator.layout.row()
        row.use_property_split = type(getattr(operator, name)) not in (int, float)
        row.prop(operator, name)


def _met_other_file() -> bool:
    return any(problem.code == "other-source" for problem in state.now.results.problems)


def _announce(operator: Operator, report: Report) -> None:
    """Report the last export's problems, the worst last, its hints, and its summary unless it failed."""
    results = state.now.results
    for problem in reversed(results.problems):
        operator.report({problem.severity.upper()}, printable(problem_text(problem)))  # type: ignore[arg-type]
    for hint in results.hints:
        operator.report({"INFO"}, hint)
    if not report.failed:
        operator.report({"WARNING" if results.problems else "INFO"}, results.summary)


CLASSES = (
    EXPORT_SCENE_OT_kitbake,
    KITBAKE_OT_export,
    KITBAKE_OT_measure,
    KITBAKE_OT_export_again,
    KITBAKE_OT_reset_option,
    KITBAKE_OT_follow_export,
    KITBAKE_OT_cancel_export,
)
