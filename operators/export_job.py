"""An export can run in another Blender while the window stays free."""

import dataclasses
import tempfile
from pathlib import Path

import bpy

from ..core.problem import KitbakeError
from ..exporter.jobs.background_export import BackgroundExport
from ..exporter.report import Report
from ..exporter.settings import Settings
from ..scene.edit import save_copy


class ExportJob:
    """A job exports a copy of the file as it is now, so the artist's scene is never staged.

    With no folder it only measures. Starting one raises KitbakeError if the copy cannot be saved.
    """

    def __init__(self, folder: Path | None, settings: Settings, *, keeps_adding: bool = False) -> None:
        self.folder = folder
        self.settings = settings
        self._scratch = tempfile.TemporaryDirectory(prefix="kitbake-", ignore_cleanup_errors=True)
        try:
            copy = save_copy.save_copy(Path(self._scratch.name))
        except KitbakeError:
            self._scratch.cleanup()
            raise
        self._left_out = save_copy.left_out()
        source = Path(bpy.data.filepath) if bpy.data.filepath else None
        trusted = save_copy.runs_scripts()
        self._export = BackgroundExport(
            copy, folder, settings, source=source, run_scripts=trusted, keeps_adding=keeps_adding
        )

    @property
    def progress(self) -> tuple[float, str]:
        """Return the share of the work that is done, from 0 to 1, and what is being done now."""
        return self._export.progress

    def poll(self) -> Report | None:
        """Return the report once the export has ended, and None until then. This does not wait."""
        report = self._export.poll()
        if report is None:
            return None
        self._scratch.cleanup()
        return dataclasses.replace(report, problems=(*report.problems, *self._left_out))

    def cancel(self) -> None:
        """Stop the export, and delete the copy."""
        self._export.cancel()
        self._scratch.cleanup()
