"""Words reports as text for people."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.problem import Problem, counted, file_size, printable, some
from ..exporter.report import AssetReport, ClipReport, Report
from .progress import width


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """Return rows of equal length as lines whose columns line up in a terminal."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)] for row in cells)
    return [(indent + "  ".join(row)).rstrip() for row in padded]


def bone_match(matches: Iterable[tuple[Path, str, Mapping[str, str]]]) -> list[str]:
    """Return lines that give each file's method and pairs of bones. Files that were matched alike share theirs."""
    files: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
    for file, method, pairs in matches:
        files.setdefault((method, tuple(pairs.items())), []).append(file.name)
    lines = []
    for (method, rows), names in files.items():
        lines.append(printable(f"{some(names, 3)}: {counted(len(rows), 'bone')} matched, {method}"))
        lines += table([[old, "->", new] for old, new in rows])
    return lines


def _distance(error_mm: float | None) -> str:
    return "-" if error_mm is None or error_mm >= 1e30 else f"{error_mm:.2f} mm"


def _short_path(folder: str) -> str:
    """Return a path relative to the current folder if it lies in there, else as it is."""
    path = Path(folder)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def problem_line(problem: Problem) -> str:
    """Return a problem as a line, with a subject that is a path shortened where it lies in the current folder."""
    is_path = problem.subject != problem.file and Path(problem.subject).is_absolute()
    return str(replace(problem, subject=_short_path(problem.subject)) if is_path else problem)


def _with_problem_counts(sentence: str, reports: Sequence[Report]) -> str:
    severities = [problem.severity for report in reports for problem in report.problems]
    counts = [counted(severities.count(kind), kind) for kind in ("warning", "error") if kind in severities]
    return f"{sentence}; {' and '.join(counts)}." if counts else f"{sentence}."


def _failures(reports: Sequence[Report]) -> Iterator[str]:
    failed = [report.file for report in reports if report.failed]
    if failed and len(reports) > 1:
        yield printable(f"{len(failed)} of {len(reports)} files failed: {some(failed, 20)}")


def _hints(reports: Sequence[Report]) -> Iterator[str]:
    for report in reports:
        place = f"{report.file}: " if len(reports) > 1 else ""
        yield from (printable(f"{place}Hint: {hint}") for hint in report.hints)


def export_summary(reports: Sequence[Report], seconds: float) -> Iterable[str]:
    """Yield the lines that end `kitbake export`: one for each asset, the totals, hints, and the files that failed."""
    assets = [asset for report in reports for asset in report.assets]
    yield from table([_exported_row(asset) for asset in assets], indent="")
    if assets:
        clips = [clip for asset in assets for clip in asset.clips]
        unchanged = sum(not clip.baked for clip in clips)
        added = sum(item.added for asset in assets for item in asset.items)
        # Where several files add to one folder, the last has its size.
        sizes = {asset.folder or asset.name: asset.bytes for asset in assets}
        parts = [counted(len(sizes), "asset")]
        if clips or not added:
            parts.append(counted(len(clips), "clip") + (f" ({unchanged} unchanged)" if unchanged else ""))
        if added:
            parts.append(counted(added, "added item"))
        what = f"{', '.join(parts[:-1])} and {parts[-1]}"
        if len(reports) > 1:
            what += f" from {counted(sum(bool(report.assets) for report in reports), 'file')}"
        totals = f"Exported {what}, {file_size(sum(sizes.values()))}, in {seconds:.1f} s"
        yield _with_problem_counts(totals, reports)
    yield from _hints(reports)
    yield from _failures(reports)


def _exported_row(asset: AssetReport) -> list[str]:
    added = [item.name for item in asset.items if item.added]
    contents = []
    if asset.clips or not added:
        contents.append(counted(len(asset.clips), "clip") if asset.clips else "no clips")
    if asset.items:
        contents.append(counted(len(asset.items), "item") + (f" ({some(added, 3)} added)" if added else ""))
    if asset.correctives:
        contents.append(f"{counted(asset.correctives, 'corrective')} ({file_size(asset.corrective_bytes)} in memory)")
    errors = [*(clip.error_mm for clip in asset.clips), *(item.error_mm for item in asset.items)]
    worst = max((error for error in errors if error is not None), default=None)
    return [
        _short_path(asset.folder) if asset.folder else asset.name,
        ", ".join(contents),
        "+".join(sorted({clip.mode for clip in asset.clips})),
        file_size(asset.bytes),
        "" if worst is None else f"largest error {_distance(worst)}",
    ]


def listing(reports: Sequence[Report], _seconds: float) -> Iterable[str]:
    """Yield the lines of `kitbake list`: each file's assets, and what is not exported and why."""
    for report in reports:
        if report.assets or report.skipped:
            yield printable(f"{report.file}: {counted(len(report.assets), 'asset')}")
        for asset in report.assets:
            yield ""
            yield from _asset_listing(asset)
        if report.skipped:
            reasons: dict[str, list[str]] = {}
            for name, why in report.skipped:
                reasons.setdefault(why, []).append(name)
            yield "\nNot exported"
            yield from (printable(f"  {some(names, 4)}{_because(why)}") for why, names in reasons.items())
        if len(reports) > 1 and report.assets:
            yield ""
    yield from _hints(reports)
    yield from _failures(reports)


def _asset_listing(asset: AssetReport) -> Iterator[str]:
    yield printable(asset.name + _because(asset.rule))
    yield printable(f"  Mode: {asset.mode}{_because(asset.why)}")
    yield printable(f"  Meshes: {some(asset.meshes) or 'none'}")
    if asset.unrendered:
        yield printable(f"  Not rendered, but exported: {some(asset.unrendered)}")
    yield "  Clips:" if asset.clips else "  Clips: none"
    rows = [[clip.name, f"{clip.frames[0]:g}..{clip.frames[1]:g}", clip.mode, clip.rule] for clip in asset.clips]
    for clip, line in zip(asset.clips, table(rows, "    "), strict=True):
        yield line
        yield printable(f"        {'Loops' if clip.loop else 'Plays once'}{_because(clip.loop_why)}")
        yield from (printable(f"        {binding}") for binding in clip.bindings)
    if asset.items:
        yield "  Items:"
        kinds = [f"{item.kind}, on {item.slot}" if item.slot else item.kind for item in asset.items]
        rows = [[i.name, kind, i.rule + _because(i.why)] for i, kind in zip(asset.items, kinds, strict=True)]
        yield from table(rows, "    ")
    if asset.slots:
        yield printable(f"  Slots: {', '.join(asset.slots)}")


def _because(reason: str) -> str:
    return f" ({reason.rstrip('.')})" if reason else ""


def is_off(asset: AssetReport, clip: ClipReport) -> bool:
    """Tell whether a clip was measured, and is farther from Blender than its asset's tolerance."""
    return clip.error_mm is not None and clip.error_mm > asset.tolerance_mm


def verification(reports: Sequence[Report], _seconds: float) -> Iterable[str]:
    """Yield the lines of `kitbake verify`: a row for each clip, and how many are within the tolerance."""
    pairs = [(asset, clip) for report in reports for asset in report.assets for clip in asset.clips]
    rows = [["Asset", "Clip", "Mode", "Error", "Tolerance", "Worst mesh", "Frame", ""]]
    for asset, clip in pairs:
        frame = "" if clip.worst_frame is None else f"{clip.worst_frame:g}"
        verdict = "OFF" if is_off(asset, clip) else "ok"
        if clip.error_mm is None:
            verdict = "not checked"
        distances = _distance(clip.error_mm), _distance(asset.tolerance_mm)
        name = _short_path(asset.folder) if len(reports) > 1 else asset.name
        rows.append([name, clip.name, clip.mode, *distances, clip.worst_mesh, frame, verdict])
    if pairs:
        yield from table(rows, indent="")
    if any(report.assets for report in reports):
        good = sum(row[-1] == "ok" for row in rows)
        verdict = f"{good} of {counted(len(pairs), 'clip')} within the tolerance" if pairs else "No clips to check"
        yield _with_problem_counts(verdict, reports)
    yield from _failures(reports)
