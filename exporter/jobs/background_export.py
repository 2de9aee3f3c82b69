"""Runs one export while the caller goes on."""

from pathlib import Path

from ...core.problem import KitbakeError, Problem
from ..report import Report
from ..settings import Settings
from .blender_process import Worker
from .job import Job, Outcome, failure


class BackgroundExport:
    """A background export starts at once, in a Blender of its own: `blender`, or with None that of this process.

    With no `directory` it only measures, as `kitbake list` does. `source` is the real file, where `blend` is a copy.
    """

    def __init__(
        self,
        blend: Path,
        directory: Path | None,
        settings: Settings,
        *,
        source: Path | None = None,
        blender: Path | None = None,
        run_scripts: bool = False,
        keeps_adding: bool = False,
    ) -> None:
        self._job = Job(
            command="export" if directory else "list",
            name=str(source or blend),
            blend=str(blend.absolute()),
            directory=str(directory.absolute()) if directory else "",
            settings=settings,
            source=str(source.absolute()) if source else None,
            run_scripts=run_scripts,
            keeps_adding=keeps_adding,
        )
        self._worker = Worker(blender)
        self._outcome: Outcome | None = None
        try:
            self._worker.start(self._job)
        except KitbakeError as error:
            self._outcome = failure(self._job, error.problem)

    @property
    def progress(self) -> tuple[float, str]:
        """Return the share that is done, and what comes next."""
        return (1.0, "") if self._outcome else self._worker.progress

    def poll(self) -> Report | None:
        """Return the report once the export has ended, and until then None. Every failure is a problem in it."""
        try:
            self._outcome = self._outcome or self._worker.poll()
        except KitbakeError as error:
            self._outcome = failure(self._job, error.problem)
        if self._outcome is None:
            return None
        self._worker.stop()
        return self._outcome.report

    def cancel(self) -> None:
        """Stop the export. Each actor's folder is left as it was, or wholly exported."""
        self._worker.stop()
        problem = Problem("cancelled", self._job.name, "The export was cancelled.", "Export again.", "error")
        self._outcome = self._outcome or failure(self._job, problem)
