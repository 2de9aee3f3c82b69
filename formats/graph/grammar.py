"""Checks which elements and attributes a graph has. graph.xsd gives editors the same rules."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from ...core.problem import Problem
from .model import COMPARISONS
from .xml_elements import Element

MAX_BLEND_INPUTS = 256
MAX_CONDITIONS = 32
TREE_TAGS = ("clip", "lerp", "additive", "masked", "blend1D", "blend2D")
CONTENT_TAGS = (*TREE_TAGS, "splitBody", "keepPreviousState")

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_RANGES = {"number": (-1e9, 1e9), "seconds": (0, 1e9), "weight": (0, 1)}
_WANTED = {
    "name": "a name",
    "flag": "true or false",
    "number": "a number such as -1.5, within a billion",
    "seconds": "seconds, such as 0.2",
    "weight": "a number from 0 to 1, such as 0.5",
}
# Looking for the nearest name is slow, so a hopeless file stops getting suggestions.
_SUGGESTIONS_BUDGET = 50_000


@dataclass(frozen=True)
class Rule:
    """A rule says which attributes and children an element may have."""

    required: Mapping[str, str] = field(default_factory=dict)  # Each attribute's kind, one of _WANTED.
    optional: Mapping[str, str] = field(default_factory=dict)
    children: tuple[str, ...] = ()
    count: tuple[int, float] = (0, math.inf)  # The fewest and the most children.


_BLEND = {"sync": "flag"}
_WEIGHTED = {**_BLEND, "weight": "weight", "parameter": "name"}
_LEAVING = ("transition", "defaultTransition", "transitionSet")
_CONDITIONS = ("condition",), (0, MAX_CONDITIONS)
_HALF = Rule(children=CONTENT_TAGS, count=(1, 1))

RULES = {
    "animationGraph": Rule({"initialState": "name"}, {}, ("parameter", "state", "transitionSet", "transitions")),
    "parameter": Rule({"name": "name"}, {"default": "number", "min": "number", "max": "number"}),
    "state": Rule({"name": "name"}, {}, (*TREE_TAGS, "splitBody"), (1, 1)),
    "clip": Rule({"name": "name"}, {"loop": "flag", "speed": "number"}),
    "lerp": Rule({}, _WEIGHTED, TREE_TAGS, (2, 2)),
    "additive": Rule({}, {**_WEIGHTED, "reference": "name"}, TREE_TAGS, (2, 2)),
    "masked": Rule({"rootBone": "name"}, _WEIGHTED, TREE_TAGS, (2, 2)),
    "blend1D": Rule({"parameter": "name"}, _BLEND, TREE_TAGS, (1, MAX_BLEND_INPUTS)),
    "blend2D": Rule({"parameterX": "name", "parameterY": "name"}, _BLEND, TREE_TAGS, (1, MAX_BLEND_INPUTS)),
    "splitBody": Rule({"rootBone": "name"}, {}, ("lower", "upper")),
    "lower": _HALF,
    "upper": _HALF,
    "keepPreviousState": Rule(),
    "transitionSet": Rule({"name": "name"}, {}, _LEAVING),
    "transitions": Rule({"fromState": "name"}, {}, _LEAVING),
    "transition": Rule({"toState": "name"}, {"action": "name", "blendTime": "seconds"}, *_CONDITIONS),
    "defaultTransition": Rule({"toState": "name"}, {"after": "seconds", "blendTime": "seconds"}, *_CONDITIONS),
    "condition": Rule({"parameter": "name"}, dict.fromkeys(COMPARISONS, "number")),
}
_REFERENCE = Rule({"ref": "name"}, {"action": "name", "toState": "name", "blendTime": "seconds", "after": "seconds"})
_COORDINATES = {"blend1D": ("at",), "blend2D": ("x", "y")}  # What each input of a blend space must have.


class Findings:
    """This collects the problems of one file, each with its line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: dict[Problem, int] = {}
        self._budget = _SUGGESTIONS_BUDGET

    def error(self, line: int, problem: Problem) -> None:
        """Note a problem at a line, as an error."""
        self.warning(line, replace(problem, severity="error"))

    def warning(self, line: int, problem: Problem) -> None:
        """Note a problem at a line, with the severity that it has, which by default is a warning."""
        self._found[replace(problem, file=f"{self._path}:{line}")] = line

    def in_order(self) -> list[Problem]:
        """Return the problems by line, each once."""
        return sorted(self._found, key=self._found.__getitem__)

    def nearest(self, name: str, known: Iterable[str], otherwise: str) -> str:
        """Return a remedy that offers the nearest of the known names, else some of them, else `otherwise`."""
        if self._budget < 0:
            return otherwise
        names = {candidate.casefold()[:100]: candidate for candidate in known}
        self._budget -= len(names)
        for match in get_close_matches(name.casefold()[:100], names, 1):
            return f"Did you mean '{names[match]}'?"
        listed = ", ".join(list(names.values())[:12]) + (", ..." if len(names) > 12 else "")
        return f"Use one of: {listed}." if names else otherwise


def check_grammar(element: Element, findings: Findings, parent: str = "") -> None:
    """Report what does not belong and take it out, so that later checks can trust what is left."""
    rule = _REFERENCE if element.tag == "transitionSet" and parent != "animationGraph" else RULES[element.tag]
    subject = f"<{element.tag}>"
    _check_attributes(element, rule, parent, findings)
    if element.text_line:
        remedy = "Remove it, or put it in <!-- -->."
        findings.error(element.text_line, Problem("graph-element", subject, "It holds text.", remedy))
    for child in element.children:
        if child.tag not in rule.children:
            remedy = findings.nearest(child.tag, rule.children, "Remove it.")
            findings.error(child.line, Problem("graph-element", f"<{child.tag}>", f"{subject} cannot hold it.", remedy))
    count = len(element.children)
    fewest, most = rule.count
    if not fewest <= count <= most:
        remedy = f"Give it {fewest if fewest == most else f'{fewest} to {most}'} of: {', '.join(rule.children)}."
        findings.error(element.line, Problem("graph-element", subject, f"It holds {count} elements.", remedy))
    element.children = element.all(*rule.children)
    if element.tag == "splitBody" and sorted(child.tag for child in element.children) != ["lower", "upper"]:
        cause = "It does not hold one <lower> and one <upper>."
        findings.error(element.line, Problem("graph-element", subject, cause, "Give it one of each."))
    for child in element.children:
        check_grammar(child, findings, element.tag)


def _check_attributes(element: Element, rule: Rule, parent: str, findings: Findings) -> None:
    coordinates = _COORDINATES.get(parent, ())
    kinds = {**rule.required, **rule.optional, **dict.fromkeys(coordinates, "number")}
    for name in (*rule.required, *coordinates):
        if name not in element.attributes:
            problem = Problem("graph-attribute", f"<{element.tag}>", f"It has no '{name}'.", f'Add {name}="...".')
            findings.error(element.line, problem)
    for name, value in list(element.attributes.items()):
        line = element.attribute_lines.get(name, element.line)
        if name.startswith("xmlns:") or name.endswith((":noNamespaceSchemaLocation", ":schemaLocation")):
            continue
        if name not in kinds:
            remedy = findings.nearest(name, kinds, "Remove it.")
            findings.error(line, Problem("graph-attribute", name, f"<{element.tag}> has no such attribute.", remedy))
        elif not _fits(value, kinds[name]):
            findings.error(
                line, Problem("graph-attribute", name, f"It is '{value}'.", f"Write {_WANTED[kinds[name]]}.")
            )
        else:
            continue
        del element.attributes[name]


def _fits(value: str, kind: str) -> bool:
    """Tell whether an attribute's value is of a kind in `_WANTED`."""
    if kind == "name":
        return bool(value)
    value = value.strip(" \t\r\n")
    if kind == "flag":
        return value in ("true", "false", "1", "0")
    return bool(_NUMBER.fullmatch(value)) and _RANGES[kind][0] <= float(value) <= _RANGES[kind][1]
