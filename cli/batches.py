"""What `export`, `list` and `verify` have in common: files become jobs, and their reports are shown."""

import argparse
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..core.problem import KitbakeError, printable
from ..exporter.jobs.blender_log import BlenderLog, capture_output
from ..exporter.jobs.blender_process import running_blender
from ..exporter.jobs.find_blends import BlendFile
from ..exporter.jobs.job import Command, Job, Outcome, encode, failure
from ..exporter.jobs.pool import Pool, Runner
from ..exporter.report import Report
from ..formats.blend_header import check_blend
from .options import read_overrides, read_settings
from .progress import ProgressBar
from .show import is_off, problem_line
from .verdict import Verdict, is_final

REPORT_FORMAT = 1
MOST_JOBS_BY_DEFAULT = 4  # Each holds a whole scene in memory.

Summary = Callable[[Sequence[Report], float], Iterable[str]]


class Batch:
    """A batch runs one command on files. The Blenders that it starts end with it, as a context manager."""

    def __init__(self, command: Command, arguments: argparse.Namespace, summary: Summary) -> None:
        self._command = command
        self._arguments = arguments
        self._summary = summary
        self._settings = read_settings(arguments)
        self._directory: Path = getattr(arguments, "directory", Path())
        self._cleanup = contextlib.ExitStack()
        self._runner: Runner | None = None
        self.outcomes: dict[Path, Outcome] = {}  # Of the last run.
        self._latest: dict[Path, Report] = {}  # Of all runs.
        self.broken = False  # There is no Blender, or no cluster, so no file can be done.

    def __enter__(self) -> "Batch":
        self._cleanup.enter_context(_interruptible())
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, inputs: Sequence[BlendFile]) -> int:
        """Do the files, show what came of them, and return the exit status."""
        started = time.monotonic()
        bar = ProgressBar()
        jobs = {self._job(entry): entry for entry in inputs}
        self.outcomes = {}
        try:
            for job, outcome in self._outcomes(jobs, bar):
                self.outcomes[jobs[job].path] = outcome
                if len(jobs) > 1:
                    failed = ": failed" if any(map(is_final, outcome.report.problems)) else ""
                    bar.say(printable(f"[{len(self.outcomes)}/{len(jobs)}] {job.name}{failed}"))
        except KitbakeError as error:
            self.broken = True
            for job, entry in jobs.items():
                self.outcomes.setdefault(entry.path, Outcome(Report(job.name, problems=(error.problem,))))
        finally:
            bar.clear()
        self._latest |= {path: outcome.report for path, outcome in self.outcomes.items()}
        verdict = Verdict(self._latest.values())
        named = set(map(Path, self._arguments.files))
        reports = [verdict.on(self._latest[entry.path], was_named=entry.path in named) for entry in inputs]
        return self._show(reports, time.monotonic() - started)

    def _job(self, entry: BlendFile) -> Job:
        directory = self._directory / entry.folder
        # Clips and items that are added belong in the one actor's folder, whichever file holds them.
        if self._settings.add or (self._command == "verify" and not os.path.isdir(directory)):  # noqa: PTH112 (any name)
            directory = self._directory
        paths = str(entry.path.absolute()), str(directory.absolute())
        run_scripts, overrides = self._arguments.run_scripts, read_overrides(self._arguments)
        return Job(self._command, str(entry.path), *paths, self._settings, run_scripts=run_scripts, overrides=overrides)

    def _outcomes(self, jobs: dict[Job, BlendFile], bar: ProgressBar) -> Iterator[tuple[Job, Outcome]]:
        sound = []
        for job, entry in jobs.items():
            problem = entry.problem
            try:
                check_blend(entry.path)
            except KitbakeError as error:
                problem = problem or error.problem
            if problem:
                yield job, failure(job, problem)
            else:
                sound.append(job)
        if len(jobs) == len(sound) == 1 and self._can_run_here():
            yield sound[0], _run_here(sound[0], bar, self._arguments.verbose)
        elif sound:
            yield from self._started_runner().run(sound, bar)

    def _can_run_here(self) -> bool:
        """Tell whether Blender has started already, just for this command."""
        given = self._arguments
        elsewhere = given.blender or given.scheduler or given.timeout or given.watch
        return bool(running_blender() and sys.modules["bpy"].app.background and not elsewhere)

    def _started_runner(self) -> Runner:
        given = self._arguments
        if self._runner is None:
            if given.scheduler:
                from ..exporter.jobs.dask_cluster import Cluster

                self._runner = Cluster(given.scheduler, given.blender, timeout=given.timeout, verbose=given.verbose)
            else:
                size = 1 if self._settings.add else given.jobs or min(_cores(), MOST_JOBS_BY_DEFAULT)
                self._runner = Pool(size, given.blender, timeout=given.timeout, verbose=given.verbose)
            self._cleanup.callback(self._runner.close)
        return self._runner

    def _show(self, reports: list[Report], seconds: float) -> int:
        problems = dict.fromkeys(problem for report in reports for problem in report.problems)
        for problem in sorted(problems, key=lambda problem: problem.severity == "error"):
            print(problem_line(problem), file=sys.stderr, flush=True)
        failed = any(report.failed for report in reports) or bool(self._arguments.strict and problems)
        if self._command == "verify":
            failed |= any(is_off(asset, clip) for report in reports for asset in report.assets for clip in asset.clips)
        if self._arguments.json:
            document = {"format": REPORT_FORMAT, "ok": not failed, "files": reports}
            print(encode(document, indent=None if self._arguments.watch else 2))
        else:
            for line in self._summary(reports, seconds):
                print(line)
        sys.stdout.flush()
        return int(failed)


def _run_here(job: Job, bar: ProgressBar, verbose: bool) -> Outcome:
    from ..exporter.jobs.worker_main import run_job

    log = BlenderLog(echo=verbose)
    with capture_output(log) as terminal:
        bar.stream = terminal
        try:
            outcome = run_job(job, bar, reuse_open_file=not job.run_scripts)
        finally:
            bar.clear()
            bar.stream = sys.stderr
    return Outcome(log.with_cycle_warning(outcome.report))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Make `kill`, and Ctrl-C inside Blender, unwind as Ctrl-C does in Python, so that we tidy up."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.getsignal(number) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    for number in earlier:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler or signal.SIG_DFL)
