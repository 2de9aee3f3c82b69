"""Runs jobs on a Dask cluster, whose machines see the files under the same paths as this one."""

import json
import logging
import queue
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.problem import KitbakeError, Problem
from ...formats.records import from_json
from ..report import Progress, Report
from .blender_process import Worker, install_remedy, running_blender
from .job import Job, Outcome, encode, failure
from .pool import POLL_SECONDS

CONNECT_SECONDS = 20

_kept = threading.local()  # Each thread of a Dask worker keeps a Blender between jobs.


class Cluster:
    """A cluster is the `Runner` for a Dask scheduler. It raises KitbakeError if that cannot be reached."""

    def __init__(self, address: str, blender: Path | None, *, timeout: float | None, verbose: bool = False) -> None:
        _require_online_access()
        try:
            import distributed
        except ImportError:
            remedy = install_remedy('"dask[distributed]"')
            raise KitbakeError("no-cluster", "--scheduler", "This Python lacks Dask.", remedy) from None
        if not verbose:
            logging.disable()  # Dask, Tornado and asyncio each log a lost connection with a traceback.
        self._address = address
        # The workers start in other folders. A bare name is looked up on their PATH.
        program = blender.absolute() if blender and len(blender.parts) > 1 else blender
        self._options = (str(program) if program else None, timeout)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = f"No Dask scheduler answers there: {str(error).rstrip('.')}."
            raise KitbakeError("no-cluster", address, cause, "Use the address that `dask scheduler` printed.") from None

    def run(self, jobs: Sequence[Job], progress: Progress) -> Iterator[tuple[Job, Outcome]]:
        """Yield each job's outcome as it comes. Raises KitbakeError if the scheduler goes away."""
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        waiting = deque(jobs)
        pending: dict[str, tuple[Job, Any]] = {}
        while waiting or pending:
            # With --add the first file becomes the actor, and the first clip of a name stays, so files take turns.
            while waiting and not (pending and waiting[0].settings.add):
                job = waiting.popleft()
                future = self._client.submit(export_remotely, encode(job), *self._options, pure=False)
                pending[future.key] = job, future
                future.add_done_callback(finished.put)
            try:
                job, future = pending.pop(finished.get(timeout=0.5).key)
                if future.status == "cancelled":
                    raise self._gone()
                yield job, _outcome(job, future)
            except queue.Empty:
                left = len(waiting) + len(pending)
                doing = f"{left} left on the cluster" if self._has_workers() else "waiting for a Dask worker"
                progress(1 - left / len(jobs), doing)

    def _has_workers(self) -> bool:
        try:
            if self._client.status == "running":
                return bool(self._client.nthreads())
        except (OSError, CancelledError):
            pass
        raise self._gone()

    def _gone(self) -> KitbakeError:
        remedy = "Start it and export again; finished files are not baked twice."
        return KitbakeError("no-cluster", self._address, "The scheduler has gone, or was restarted.", remedy)

    def close(self) -> None:
        """Disconnect, which cancels the jobs that have not begun."""
        self._client.close()
        logging.disable(logging.NOTSET)


def _require_online_access() -> None:
    """Raise KitbakeError inside a Blender that is set to stay offline.

    The `bpy` module is not asked: it is offline by default, and has no preferences in which to change that.
    """
    if not running_blender() or (app := sys.modules["bpy"].app).online_access:
        return
    if app.online_access_override:
        remedy = "Start Blender with --online-mode in place of --offline-mode."
    else:
        remedy = "Start Blender with --online-mode, or tick Allow Online Access in Preferences > System > Network."
    raise KitbakeError("offline", "--scheduler", "It needs the network, and Blender is set to stay offline.", remedy)


def _outcome(job: Job, future: Any) -> Outcome:
    try:
        return from_json(Outcome, json.loads(future.result()))
    except (Exception, CancelledError) as error:  # Dask passes on whatever went wrong over there.
        cause = f"The cluster could not run it: {type(error).__name__}: {str(error).rstrip('.')}."
        remedy = "Check that the workers are running, and have this version of Kitbake."
        return failure(job, Problem("cluster-failed", job.name, cause, remedy, "error"))


def export_remotely(order: str, blender: str | None, timeout: float | None) -> str:
    """Do an encoded job on a Dask worker, and return its encoded outcome.

    Blender is a child of the worker, so a file that crashes Blender leaves the worker alive.
    """
    job = from_json(Job, json.loads(order))
    if getattr(_kept, "options", None) != (blender, timeout):
        if hasattr(_kept, "worker"):
            _kept.worker.stop()
        _kept.worker = Worker(Path(blender) if blender else None, timeout=timeout)
        _kept.options = (blender, timeout)
    try:
        _kept.worker.start(job)
        while (outcome := _kept.worker.poll()) is None:
            time.sleep(POLL_SECONDS)
    except KitbakeError as error:
        problem = replace(error.problem, subject=f"{error.problem.subject} on {socket.gethostname()}")
        outcome = Outcome(Report(job.name, problems=(problem,)))
    return encode(outcome)
