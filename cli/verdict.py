"""What is an error for one file alone, but not for one file of many."""

from collections.abc import Iterable
from dataclasses import replace

from ..core.problem import Problem
from ..exporter.report import Report


class Verdict:
    """Most files of a library hold nothing that `--only` names, and some hold only materials or lights."""

    def __init__(self, reports: Iterable[Report]) -> None:
        judged = [report for report in reports if report.assets or _idle_patterns(report)]
        self._any_assets = any(report.assets for report in judged)
        self._never_matched = set.intersection(*map(_idle_patterns, judged)) if judged else set()

    def on(self, report: Report, *, was_named: bool) -> Report:
        """`was_named`: the user typed this file's name, and not that of a folder above it."""
        if not self._any_assets:
            return report
        problems = []
        for problem in report.problems:
            if problem.code == "no-match" and problem.cause not in self._never_matched:
                continue
            is_mild = problem.code == "no-match" or (problem.code == "nothing-to-export" and not was_named)
            problems.append(replace(problem, severity="warning") if is_mild else problem)
        return replace(report, problems=tuple(problems))


def is_final(problem: Problem) -> bool:
    """It fails its file, whatever comes of the others."""
    return problem.severity == "error" and problem.code not in ("no-match", "nothing-to-export")


def _idle_patterns(report: Report) -> set[str]:
    return {problem.cause for problem in report.problems if problem.code == "no-match"}
