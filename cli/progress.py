"""Shows progress on stderr: one bar in a terminal, a line now and then in a log."""

import contextlib
import os
import sys
import time
import unicodedata
from typing import TextIO

from ..core.problem import printable

_BAR_CELLS = 20


def width(text: str) -> int:
    """Return how many cells of a terminal the text takes: none for a combining character, two for a wide one."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text if not unicodedata.combining(c))


class ProgressBar:
    """A progress bar writes to `stream`, at most ten times a second in a terminal and every two seconds in a log."""

    def __init__(self) -> None:
        self.stream: TextIO = sys.stderr
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._interval = 0.1 if self._live else 2.0
        self._due = time.monotonic() + self._interval
        self._shown = ""
        self._columns = 80
        self._measure()

    def __call__(self, share: float, doing: str) -> None:
        """Show the `share` that is done, from 0 to 1, and what is being done, if an update is due."""
        text = f"{share:4.0%} {printable(doing)}"
        if self._live:
            self._measure()
            text = f"[{'#' * round(share * _BAR_CELLS):<{_BAR_CELLS}}] {text}"[: self._columns]
            while width(text) >= self._columns:
                text = text[:-1]
        if time.monotonic() < self._due or text == self._shown:
            return
        self.clear()
        print(text, end="" if self._live else "\n", file=self.stream, flush=True)
        self._shown = text
        self._due = time.monotonic() + self._interval

    def _measure(self) -> None:
        """Note the terminal's width, or keep the last one. Windows tells it only for the three standard streams."""
        with contextlib.suppress(OSError, ValueError):
            self._columns = os.get_terminal_size(self.stream.fileno()).columns or self._columns

    def clear(self) -> None:
        """Erase the bar from a terminal. A log keeps its lines."""
        if self._live and self._shown:
            print("\r" + " " * width(self._shown) + "\r", end="", file=self.stream, flush=True)
            self._shown = ""

    def say(self, line: str) -> None:
        """Print a line that stays, in place of the bar."""
        self.clear()
        print(line, file=self.stream, flush=True)
