"""Runs jobs in a Blender of their own, so that a crash or a hang costs only the file that caused it."""

import contextlib
import importlib.util
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

from ...core.problem import KitbakeError, Problem
from ...formats.records import from_json
from ..output.actor_folder import sweep
from .blender_log import BlenderLog
from .job import MARK, Job, Outcome, encode, failure

START_SECONDS = 300
_ENTRY = Path(__file__).absolute().parents[2] / "batch.py"
_WHICH_BLENDER = "Name Blender 4.2 or later with --blender PATH, or install the module: pip install bpy."


def running_blender() -> Path | None:
    """Return the executable, where this is Blender itself and not Python with the `bpy` module."""
    bpy = sys.modules.get("bpy")
    return Path(bpy.app.binary_path) if bpy and bpy.app.binary_path and not getattr(bpy.app, "module", False) else None


def install_remedy(packages: str) -> str:
    """Return the remedy for missing packages, which are given as pip's arguments."""
    if running_blender():
        return (
            "Blender has its own Python, and the add-on installs nothing there. Use the kitbake command outside "
            f"Blender; in Kitbake's source folder, run: pip install . {packages}"
        )
    return f"Run: pip install {packages}"


def _command(blender: Path | None) -> list[str]:
    if (blender := blender or running_blender()) is None:
        if "bpy" in sys.modules or importlib.util.find_spec("bpy"):
            return [sys.executable, "-P", str(_ENTRY)]
        if not shutil.which(str(blender := Path("blender"))):
            cause = "It is not on the PATH, and this Python lacks its module."
            raise KitbakeError("no-blender", "Blender", cause, _WHICH_BLENDER)
    places = (blender, blender / "blender", blender / "Contents/MacOS/Blender")
    program = next(filter(None, (shutil.which(str(path)) for path in (*places, blender.absolute()))), None)
    if program is None:
        raise KitbakeError("no-blender", str(blender), "There is no such program.", _WHICH_BLENDER)
    return [program, "--background", "--factory-startup", "--python-exit-code", "1", "--python", str(_ENTRY)]


def _environment(scratch: str) -> dict[str, str]:
    variables = {"OPENBLAS_NUM_THREADS": "1", **os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch)}
    # Blender 5 hands its own colour settings down to child processes, and an older Blender stops on them.
    if Path(variables.get("OCIO", "")).match("datafiles/colormanagement/config.ocio"):
        del variables["OCIO"]
    return variables


class _Process:
    """This is a Blender that serves jobs. `lines` gets what it prints, then None."""

    def __init__(self, blender: Path | None) -> None:
        command = _command(blender)
        self.program = command[0]
        self.lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        try:
            # Blender leaves a folder and crash logs among the temporary files.
            self._scratch = tempfile.TemporaryDirectory(prefix="kitbake-", ignore_cleanup_errors=True)
        except OSError as error:
            cause, remedy = f"No folder can be made there: {error.strerror}.", "Free some space, or set TMPDIR."
            raise KitbakeError("cannot-write", "Temporary files", cause, remedy) from None
        try:
            self._child = subprocess.Popen(
                [*command, "--", "--serve", self._scratch.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=_environment(self._scratch.name),
                start_new_session=True,  # Ctrl-C is ours to handle, and a launcher's children can be ended with it.
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self._scratch.cleanup()
            cause = f"It cannot be started: {error.strerror}."
            raise KitbakeError("no-blender", self.program, cause, _WHICH_BLENDER) from None
        self._reader = threading.Thread(target=self._read, args=(self._child.stdout,), daemon=True)
        self._reader.start()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                self.lines.put(line)
        self.lines.put(None)

    def send(self, line: str) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # It has died, which `lines` will tell.
            self._child.stdin.write(line.encode() + b"\n")
            self._child.stdin.flush()

    def ending(self) -> str:
        """Say how it ended, once its output has."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(2)
        status = self._child.returncode or 0
        with contextlib.suppress(ValueError):
            return signal.Signals(-status).name
        return f"exit status {status}"

    def kill(self) -> None:
        if self._reader.is_alive() or self._child.returncode is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._child.kill()
                else:
                    os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.close()
        self._reader.join(2)
        self._scratch.cleanup()


class Worker:
    """A worker does one job at a time, and keeps its Blender for the next.

    `timeout` is the seconds that a job may take. `start` and `poll` raise KitbakeError if Blender does not start.
    """

    def __init__(self, blender: Path | None = None, *, timeout: float | None = None, verbose: bool = False) -> None:
        self.job: Job | None = None
        self.progress = (0.0, "")
        self._blender = blender
        self._timeout = timeout
        self._verbose = verbose
        self._process: _Process | None = None
        self._log = BlenderLog()
        self._ready = False  # Blender has started.
        self._reused = False  # It has done another job before this one.
        self._deadline = 0.0

    def start(self, job: Job) -> None:
        """Begin a job, in the Blender of the last one if that still runs."""
        self._reused = self._process is not None
        self._log = BlenderLog(echo=self._verbose)
        if self._process is None:
            self._process = _Process(self._blender)
            self._ready = False
            self.job = job
            self.progress = (0.0, "starting Blender")
            self._deadline = time.monotonic() + START_SECONDS
        else:
            self.job = job
            self._begin(self._process)

    def _begin(self, process: _Process) -> None:
        self._ready = True
        self.progress = (0.0, "opening")
        self._deadline = time.monotonic() + (self._timeout or float("inf"))
        process.send(encode(self.job))

    def poll(self) -> Outcome | None:
        """Return the job's outcome once, and None before and after that. It does not wait."""
        job, process = self.job, self._process
        if job is None or process is None:
            return None
        for _ in range(process.lines.qsize()):
            line = process.lines.get()
            if line is None:
                return self._died(job, process)
            if not (line.startswith(MARK) and line.endswith(b"\n")):
                self._log.add_line(line)
            elif outcome := self._answered(process, line.removeprefix(MARK)):
                self.job = None
                if job.run_scripts:  # What they changed must not reach the next file.
                    self.stop()
                return Outcome(self._log.with_cycle_warning(outcome.report), outcome.files_used)
        return self._overdue(job, process) if time.monotonic() > self._deadline else None

    def _answered(self, process: _Process, line: bytes) -> Outcome | None:
        message = json.loads(line)
        if "ready" in message:
            self._begin(process)
        if "progress" in message:
            self.progress = tuple(message["progress"])
        return from_json(Outcome, message["outcome"]) if "outcome" in message else None

    def _died(self, job: Job, process: _Process) -> Outcome | None:
        ending = process.ending()
        self.stop()
        if not self._ready:
            lines = [line for line in self._log.last_lines if "script failed" not in line]
            said = next((line for line in reversed(lines) if "Error" in line or "Kitbake" in line), None)
            cause = f"Blender did not start: {(said or (lines[-1] if lines else ending)).strip().rstrip('.')}."
            raise KitbakeError("no-blender", process.program, cause, _WHICH_BLENDER)
        if self._reused:  # An earlier file may be to blame.
            self.start(job)
            return None
        cause = f"Blender crashed ({ending}); its last step was '{self.progress[1]}'."
        remedy = "Check that Blender opens and plays the file and has enough memory, or try another with --blender."
        return failure(job, Problem("blender-crashed", job.name, cause, remedy, "error"))

    def _overdue(self, job: Job, process: _Process) -> Outcome:
        self.stop()
        if not self._ready:
            cause = f"Blender did not start in {START_SECONDS} s."
            raise KitbakeError("no-blender", process.program, cause, _WHICH_BLENDER)
        cause = f"It was stopped after {self._timeout:g} s; its last step was '{self.progress[1]}'."
        remedy = "Raise --timeout, or export less with --only."
        return failure(job, Problem("timeout", job.name, cause, remedy, "error"))

    def stop(self) -> None:
        """End Blender now. What an unfinished export had begun is tidied away."""
        if self._process:
            self._process.kill()
        if self.job and self.job.command == "export":
            sweep(Path(self.job.directory))
        self.job = self._process = None
