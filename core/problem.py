"""This makes problems values, so that every way in shows them alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """A problem says what is wrong with a subject, and how to mend it. As a string, it is one line."""

    code: str  # Listed in docs/troubleshooting.md.
    subject: str
    cause: str
    remedy: str
    severity: Literal["warning", "error"] = "warning"
    file: str = ""
    object: str = ""  # The Blender object to select, if there is one.
    frame: float | None = None  # Blender's frame number.
    setting: tuple[str, str] | None = None  # The option that mends it, and its value as the command line takes it.

    def __str__(self) -> str:
        place = [self.file] if self.file and self.file != self.subject else []
        text = ": ".join([*place, self.severity, self.subject, f"{self.cause} {self.remedy} [{self.code}]"])
        return printable(text)


class KitbakeError(Exception):
    """This is raised for bad input. Its `problem` has a `code` to test for, the cause and the remedy."""

    def __init__(self, code: str, subject: str, cause: str, remedy: str) -> None:
        super().__init__(code, subject, cause, remedy)
        self.problem = Problem(code, subject, cause, remedy, "error")

    @classmethod
    def of(cls, problem: Problem) -> "KitbakeError":
        """Return the error that has the code and the texts of a problem."""
        return cls(problem.code, problem.subject, problem.cause, problem.remedy)

    def __str__(self) -> str:
        return printable(f"{self.problem.subject}: {self.problem.cause} {self.problem.remedy}")


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot steer the terminal or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 clip" and "2 clips"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def file_size(size: int) -> str:
    """Return a number of bytes in kB or MB, and never less than 1 kB."""
    return f"{size / 1e6:.1f} MB" if size >= 999_500 else f"{max(size / 1e3, 1):.0f} kB"


def some(names: Sequence[str], most: int = 8) -> str:
    """Join names for a message, and only count those beyond the first `most`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
