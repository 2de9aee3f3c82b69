"""Reads motion files of any kind. FBX and BVH go through a Blender of their own, so no open file is touched."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from ...core.problem import KitbakeError
from ...formats.gltf import meshopt
from ...formats.gltf.read import read_model
from ...formats.mocap.motion_file import MotionFile, motion_file_of, read_motion_file
from ...formats.mocap.readers import needs_blender
from .blender_process import Worker
from .job import Job
from .pool import POLL_SECONDS


class MotionReader:
    """A motion reader starts Blender when a file first needs it, and ends it as its `with` block does.

    A `blender` that is named also serves for compressed files.
    """

    def __init__(self, blender: Path | None = None) -> None:
        self._worker = Worker(blender)
        if blender:
            meshopt.look_beside(blender)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop()

    def read(self, path: Path) -> MotionFile:
        """Return a file's skeleton and clips, or raise KitbakeError."""
        return next(self.read_each([path]))

    def read_each(self, paths: Sequence[Path]) -> Iterator[MotionFile]:
        """Yield what `read` gives for each file. Blender imports the next one meanwhile."""
        jobs = (Job("motion", str(path), str(path.absolute())) for path in paths if needs_blender(path))
        for path in paths:
            if not needs_blender(path):
                yield read_motion_file(path)
                continue
            if self._worker.job is None:
                self._worker.start(next(jobs))
            while not (outcome := self._worker.poll()):
                time.sleep(POLL_SECONDS)
            for problem in outcome.report.problems:
                if problem.severity == "error":
                    raise KitbakeError.of(problem)
            model = read_model(Path(outcome.files_used[0]))
            if job := next(jobs, None):
                self._worker.start(job)
            yield motion_file_of(path, model)
