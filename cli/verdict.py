"""Softens the problems that are errors for one file alone, but not for one file of many."""

from collections.abc import Iterable
from dataclasses import replace

from ..core.problem import Problem
from ..exporter.report import Report


class Verdict:
    """A verdict judges each file's report in the light of all the others.

    Most files of a library hold nothing that `--only` names, and some hold only materials or lights.
    """

    def __init__(self, reports: Iterable[Report]) -> None:
        judged = [report for report in reports if report.assets or _unmatched_patterns(report)]
        self._any_assets = any(report.assets for report in judged)
        self._never_matched = set.intersection(*map(_unmatched_patterns, judged)) if judged else set()

    def on(self, report: Report, *, was_named: bool) -> Report:
        """Return the report with those errors dropped or made warnings, provided that some file had assets.

        `was_named` says that the user typed this file's name, and not that of a folder above it.
        """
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
    """Tell whether a problem fails its file, whatever comes of the others."""
    return problem.severity == "error" and problem.code not in ("no-match", "nothing-to-export")


def _unmatched_patterns(report: Report) -> set[str]:
    """Return the cause of each `no-match` problem, which stands for its pattern."""
    return {problem.cause for problem in report.problems if problem.code == "no-match"}
