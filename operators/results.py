"""This keeps what exports and measurements have found, for the panel to show."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.problem import Problem, counted, file_size
from ..exporter.cache.source_file import SourceFile
from ..exporter.earlier_folders import actors_in
from ..exporter.report import AssetReport, ClipReport, ItemReport, Report, with_correctives
from ..formats.index import Index


@dataclass
class ExportResults:
    """Results add up from export to export, so that an export of one clip leaves what is known of the others."""

    modes: dict[str, tuple[str, str]] = field(default_factory=dict)  # By asset: the mode, and why.
    tolerances: dict[str, float] = field(default_factory=dict)  # By asset, in mm.
    clips: dict[tuple[str, str], ClipReport] = field(default_factory=dict)  # Only those that were exported.
    loops: dict[tuple[str, str], tuple[bool, str]] = field(default_factory=dict)  # Whether each loops, and why.
    items: dict[tuple[str, str], ItemReport] = field(default_factory=dict)  # By asset and name, as the last two are.
    exported: dict[str, AssetReport] = field(default_factory=dict)  # By asset.
    problems: tuple[Problem, ...] = ()  # Of the last export, errors first and then misses.
    summary: str = ""
    hints: tuple[str, ...] = ()

    def recall(self, folder: Path, blend: Path) -> None:
        """Add the results that earlier exports of `blend` left in the folder, unless newer are known."""
        for place, index in actors_in(folder):
            with contextlib.suppress(OSError, ValueError):
                for name in SourceFile(blend, place).added_items(index):
                    self.items.setdefault((index.name, name), _item_as_reported(index, name))
                if index.name not in self.modes and (place / index.source).samefile(blend):
                    self._note_files(Report("", (_as_reported(index, place),)))

    def note_measured(self, report: Report) -> None:
        """Take each asset's mode, tolerance, loops and item kinds from the report."""
        for asset in report.assets:
            self.modes[asset.name] = asset.mode, asset.why
            self.tolerances[asset.name] = asset.tolerance_mm
            self.loops.update({(asset.name, clip.name): (clip.loop, clip.loop_why) for clip in asset.clips})
            self.items.update({(asset.name, item.name): item for item in asset.items})

    def note_exported(self, report: Report) -> None:
        """Take all results from the report. Its problems, summary and hints replace those of the last export."""
        self._note_files(report)
        self.problems = tuple(sorted(dict.fromkeys(report.problems), key=_rank))
        self.summary = _summary(report)
        self.hints = report.hints

    def _note_files(self, report: Report) -> None:
        self.note_measured(report)
        self.clips.update({(asset.name, clip.name): clip for asset in report.assets for clip in asset.clips})
        self.exported.update({asset.name: asset for asset in report.assets})


def correctives_text(*assets: AssetReport) -> str:
    """Say what the assets' correctives cost, or return an empty string if they have none."""
    count, size = sum(asset.correctives for asset in assets), sum(asset.corrective_bytes for asset in assets)
    return f"{counted(count, 'corrective')} ({file_size(size)} in an engine)" if count else ""


def problem_text(problem: Problem) -> str:
    """Return the problem's subject, cause and remedy as one line."""
    return f"{problem.subject}: {problem.cause} {problem.remedy}"


def _as_reported(index: Index, folder: Path) -> AssetReport:
    """Return what the export that wrote this index reported, as far as the index and its files tell."""
    clips = []
    for name, clip in index.clips.items():
        size = sum((folder / file).stat().st_size for file in index.files_of(name))
        report = ClipReport(name, clip.mode, clip.frames, bytes=size, error_mm=clip.error_mm)
        clips.append(replace(report, loop=clip.loop, loop_why=clip.loop_why or ""))
    items = tuple(_item_as_reported(index, name) for name in index.items)
    asset = AssetReport(index.name, index.mode, index.why or "", clips=tuple(clips), items=items, folder=str(folder))
    return with_correctives(replace(asset, tolerance_mm=index.tolerance_mm), index)


def _item_as_reported(index: Index, name: str) -> ItemReport:
    item = index.items[name]
    return ItemReport(name, item.kind, item.why or "", slot=item.slot)


def _rank(problem: Problem) -> tuple[bool, bool]:
    return problem.severity != "error", problem.code != "past-tolerance"


def _summary(report: Report) -> str:
    errors = sum(problem.severity == "error" for problem in report.problems)
    parts = ["Nothing exported"]
    if report.assets:
        clips = sum(len(asset.clips) for asset in report.assets)
        size = sum(asset.bytes for asset in report.assets)
        added = sum(item.added for asset in report.assets for item in asset.items)
        parts = [f"Exported {counted(len(report.assets), 'asset')}"]
        parts += [counted(clips, "clip")] if clips or not added else []
        parts += [counted(added, "added item")] if added else []
        parts.append(file_size(size))
        parts += filter(None, [correctives_text(*report.assets)])
    warnings = len(report.problems) - errors
    parts += [counted(number, noun) for number, noun in ((errors, "error"), (warnings, "warning")) if number]
    return ", ".join(parts)
