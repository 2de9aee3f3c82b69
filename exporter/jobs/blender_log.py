"""Keeps what Blender prints from the user, and reads it for what Blender says nowhere else."""

import contextlib
import ctypes
import dataclasses
import os
import re
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from typing import TextIO

from ...core.problem import Problem, printable
from ..report import Report

_LINK = re.compile(r"OB(.+?)/(?:(.+)/)?[A-Z_]+\(.*\) (?:depends on|via )")


class BlenderLog:
    """A Blender log keeps the last lines of one job and notes dependency cycles. With `echo` it shows each line."""

    def __init__(self, *, echo: bool = False) -> None:
        self.last_lines: deque[str] = deque(maxlen=20)
        self._echo = echo
        self._cycles = 0
        self._members: dict[tuple[str, str], None] = {}  # Object and bone, of the first cycle.

    def add_line(self, raw: bytes) -> None:
        """Take one line that Blender has printed."""
        line = raw.decode(errors="replace").rstrip()
        if not line:
            return
        if self._echo:
            print(printable(line), file=sys.stderr)
        self.last_lines.append(line)
        if "Dependency cycle detected" in line:
            self._cycles += 1
        elif self._cycles == 1 and (link := _LINK.search(line)):
            self._members[link[1], link[2] or ""] = None

    def with_cycle_warning(self, report: Report) -> Report:
        """Return the report with a warning of the dependency cycle that Blender met, unless it has one."""
        if not self._cycles or any(problem.code == "dependency-cycle" for problem in report.problems):
            return report
        bones = [f"{owner}: {bone}" for owner, bone in self._members if bone]
        names = bones or [owner for owner, _ in self._members]
        problem = Problem(
            "dependency-cycle",
            ", ".join(sorted(names)[:6]) or report.file,
            "Blender found a dependency cycle here, so a pose can depend on the frame that was shown before it.",
            "Remove the constraint, driver or parent that closes the loop.",
            file=report.file,
            object=next((owner for owner, _ in self._members), ""),
        )
        return dataclasses.replace(report, problems=(*report.problems, problem))


def flush_output() -> None:
    """Flush Python's buffers, and those of Blender's C code."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)


@contextlib.contextmanager
def capture_output(log: BlenderLog) -> Iterator[TextIO]:
    """Hand all that this process prints to `log`, and give a stream that still reaches the real stderr."""
    sys.stdout.flush()
    saved = {number: os.dup(number) for number in (1, 2)}
    with (
        tempfile.TemporaryFile() as captured,
        os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace") as terminal,
    ):
        try:
            for number in saved:
                os.dup2(captured.fileno(), number)
            yield terminal
        finally:
            flush_output()
            for number, original in saved.items():
                os.dup2(original, number)
                os.close(original)
            captured.seek(0)
            for line in captured:
                log.add_line(line)
