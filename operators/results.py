"""What exports and measurements have found since the file was opened."""

from dataclasses import dataclass, field

from ..core.problem import Problem
from ..exporter.report import ClipReport, ItemReport, Report


@dataclass
class Results:
    """An export of one clip leaves what is known of the others."""

    modes: dict[str, tuple[str, str]] = field(default_factory=dict)  # By asset: the mode, and why.
    tolerances: dict[str, float] = field(default_factory=dict)  # By asset, in mm.
    clips: dict[tuple[str, str], ClipReport] = field(default_factory=dict)  # Only those that were exported.
    items: dict[tuple[str, str], ItemReport] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()  # Of the last export, errors first.
    summary: str = ""

    def note_measured(self, report: Report) -> None:
        for asset in report.assets:
            self.modes[asset.name] = asset.mode, asset.why
            self.tolerances[asset.name] = asset.tolerance_mm
            self.items.update({(asset.name, item.name): item for item in asset.items})

    def note_exported(self, report: Report) -> None:
        self.note_measured(report)
        self.clips.update({(asset.name, clip.name): clip for asset in report.assets for clip in asset.clips})
        self.problems = tuple(sorted(dict.fromkeys(report.problems), key=lambda problem: problem.severity != "error"))
        self.summary = _summary(report)


def size_text(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 999_500 else f"{max(size / 1e3, 1):.0f} kB"


def problem_text(problem: Problem) -> str:
    return f"{problem.subject}: {problem.cause} {problem.remedy}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _summary(report: Report) -> str:
    errors = sum(problem.severity == "error" for problem in report.problems)
    parts = ["Nothing exported"]
    if report.assets:
        clips = sum(len(asset.clips) for asset in report.assets)
        size = sum(asset.bytes for asset in report.assets)
        parts = [f"Exported {counted(len(report.assets), 'asset')}", counted(clips, "clip"), size_text(size)]
    counts = ((errors, "error"), (len(report.problems) - errors, "warning"))
    return ", ".join([*parts, *(counted(*count) for count in counts if count[0])])
