"""Ways to get a list of jobs done on this machine."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from ..report import Progress
from .blender_process import Worker
from .job import Job, Outcome

POLL_SECONDS = 0.01


class Runner(Protocol):
    """A runner gets jobs done, here or elsewhere."""

    def run(self, jobs: Sequence[Job], progress: Progress) -> Iterator[tuple[Job, Outcome]]:
        """Yield each job's outcome as it comes. `progress` hears of all jobs as one piece of work."""

    def close(self) -> None:
        """Stop whatever still runs."""


class Pool:
    """A pool has up to `size` Blenders, each started when it is first needed and kept until `close`."""

    def __init__(self, size: int, blender: Path | None, *, timeout: float | None, verbose: bool = False) -> None:
        self._workers = [Worker(blender, timeout=timeout, verbose=verbose) for _ in range(size)]

    def run(self, jobs: Sequence[Job], progress: Progress) -> Iterator[tuple[Job, Outcome]]:
        """Yield each job's outcome as it comes. Jobs start in their order."""
        waiting = deque(jobs)
        done = 0
        while done < len(jobs):
            shares = []
            for worker in self._workers:
                if (job := worker.job) and (outcome := worker.poll()):
                    done += 1
                    yield job, outcome
                if worker.job is None and waiting:
                    worker.start(waiting.popleft())
                if worker.job:
                    shares.append((worker.progress[0], f"{Path(worker.job.name).name}: {worker.progress[1]}"))
            if shares:
                progress((done + sum(share for share, _ in shares)) / len(jobs), shares[0][1])
                time.sleep(POLL_SECONDS)

    def close(self) -> None:
        """End all the Blenders."""
        for worker in self._workers:
            worker.stop()
