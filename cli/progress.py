"""Progress on stderr: one bar in a terminal, a line now and then in a log."""

import os
import sys
import time
import unicodedata
from typing import TextIO

from ..core.problem import printable

_BAR_CELLS = 20


def width(text: str) -> int:
    """Terminal cells."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class ProgressBar:
    def __init__(self) -> None:
        self.stream: TextIO = sys.stderr
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._interval = 0.1 if self._live else 2.0
        self._due = time.monotonic() + self._interval
        self._shown = ""

    def __call__(self, share: float, doing: str) -> None:
        text = f"{share:4.0%} {printable(doing)}"
        if self._live:
            text = f"[{'#' * round(share * _BAR_CELLS):<{_BAR_CELLS}}] {text}"[: self._columns()]
            while width(text) >= self._columns():
                text = text[:-1]
        if time.monotonic() < self._due or text == self._shown:
            return
        self.clear()
        print(text, end="" if self._live else "\n", file=self.stream, flush=True)
        self._shown, self._due = text, time.monotonic() + self._interval

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self.stream.fileno()).columns or 80
        except OSError:
            return 80

    def clear(self) -> None:
        if self._live and self._shown:
            print("\r" + " " * width(self._shown) + "\r", end="", file=self.stream, flush=True)
            self._shown = ""

    def say(self, line: str) -> None:
        """A line that stays."""
        self.clear()
        print(line, file=self.stream, flush=True)
