"""Reads the [Header] section of an HTR file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import TypeVar

from ...core.problem import KitbakeError, Problem
from .capture import AXES, MAX_FPS, MAX_SAMPLES, MAX_SEGMENTS, MIN_FPS
from .htr_text import Section

Value = TypeVar("Value")

_KEYWORDS = (
    *("FileType", "DataType", "FileVersion", "NumSegments", "NumFrames", "DataFrameRate", "EulerRotationOrder"),
    *("CalibrationUnits", "RotationUnits", "GlobalAxisofGravity", "BoneLengthAxis", "ScaleFactor"),
)
_MAX_ROWS = 100
_METRES = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "inches": 0.0254, "feet": 0.3048}
_RADIANS = {"Degrees": math.pi / 180, "Radians": 1.0}
_PREFIXES = {"milli": "mm", "centi": "cm", "deci": "dm", "": "m"}
_SPELLINGS = {
    **{prefix + unit: short for prefix, short in _PREFIXES.items() for unit in ("meter", "meters", "metre", "metres")},
    "in": "inches",
    "inch": "inches",
    "ft": "feet",
    "foot": "feet",
    "deg": "degrees",
    "degree": "degrees",
    "rad": "radians",
    "radian": "radians",
    "+x": "x",
    "+y": "y",
    "+z": "z",
}


@dataclass(frozen=True)
class Header:
    """A header gives a file's counts, frame rate, units and axes. A count that it does not state is None."""

    segments: int | None
    frames: int | None
    fps: float
    order: str  # "ZYX" is Rz Ry Rx.
    metres: float  # In a unit of the file, with its ScaleFactor.
    radians: float  # In the file's unit of angle.
    up: str
    length_axis: str
    lines: Mapping[str, int]  # By keyword.


def read_header(section: Section, problems: list[Problem]) -> Header:
    """Read the header, or raise KitbakeError. Warnings of unknown keywords go to `problems`."""
    fields = _Fields(section, problems)
    kind = fields.words.get("FileType", "htr").lower()
    version = fields.number("FileVersion", 0, 1000) if "FileVersion" in fields.words else 1
    if kind == "htr2" or version >= 2:
        raise htr2_error(section, fields.lines["FileType" if kind == "htr2" else "FileVersion"])
    fields.choice("FileType", {"htr": None}, "htr")
    fields.choice("DataType", {"HTRS": None}, "HTRS")
    axes = {axis: axis for axis in AXES}
    scale = fields.number("ScaleFactor", 1e-9, 1e9) if "ScaleFactor" in fields.words else 1
    return Header(
        segments=fields.count("NumSegments", MAX_SEGMENTS),
        frames=fields.count("NumFrames", MAX_SAMPLES),
        fps=fields.number("DataFrameRate", MIN_FPS, MAX_FPS),
        order=fields.choice("EulerRotationOrder", {order: order for order in map("".join, permutations(AXES))}),
        metres=fields.choice("CalibrationUnits", _METRES) * scale,
        radians=fields.choice("RotationUnits", _RADIANS),
        up=fields.choice("GlobalAxisofGravity", axes, "Y"),
        length_axis=fields.choice("BoneLengthAxis", axes, "Y"),
        lines=fields.lines,
    )


def htr2_error(section: Section, line: int) -> KitbakeError:
    """Return the error to raise where a line shows that the file is HTR2."""
    cause = "This is HTR2, which stores its motion frame by frame and is not supported."
    return KitbakeError("htr2", f"{section.path}:{line}", cause, "Save the capture as HTR, version 1.")


class _Fields:
    """This holds the header's value and line for each keyword, and checks a value when it is asked for."""

    def __init__(self, section: Section, problems: list[Problem]) -> None:
        self.section = section
        self.words: dict[str, str] = {}
        self.lines: dict[str, int] = {}
        known = {key.lower(): key for key in _KEYWORDS}
        for count, (line, text) in enumerate(section.rows()):
            if count == _MAX_ROWS:
                raise section.past_limit(line, f"The header has more than {_MAX_ROWS} rows.")
            first, *others = text.split()
            key = known.get(first.lower())
            word = " ".join(others).strip("\"'")
            if key is None:
                cause = f"The keyword '{first[:40]}' is unknown, and is ignored."
                problems.append(Problem("htr-keyword", f"{section.path}:{line}", cause, "Check its spelling."))
            elif self.words.setdefault(key, word).lower() != word.lower():
                raise section.fault(line, f"{key} has another value on line {self.lines[key]}.", "Remove one of them.")
            else:
                self.lines.setdefault(key, line)

    def word(self, key: str) -> str:
        if key not in self.words:
            raise self.section.fault(self.section.line, f"The header lacks {key}.", "Add it.")
        return self.words[key]

    def choice(self, key: str, choices: Mapping[str, Value], default: str | None = None) -> Value:
        """Return the choice that a keyword's value names, in any usual spelling. With no `default` it must be there."""
        word = self.words.get(key, default) if default else self.word(key)
        for name, value in choices.items():
            if name.lower() == _SPELLINGS.get(word.lower(), word.lower()):
                return value
        raise self.section.fault(self.lines[key], f"{key} is '{word[:40]}'.", f"Use one of: {', '.join(choices)}.")

    def number(self, key: str, lowest: float, highest: float) -> float:
        word = self.word(key)
        number = self.section.number(self.lines[key], word)
        if not lowest <= number <= highest:
            raise self.section.fault(self.lines[key], f"{key} is {word}.", f"Give {lowest:g} to {highest:g}.")
        return number

    def count(self, key: str, limit: int) -> int | None:
        if key not in self.words:
            return None
        number = self.section.number(self.lines[key], self.words[key])
        if number > limit:
            raise self.section.past_limit(self.lines[key], f"{key} is {self.words[key]}, and the limit is {limit:,}.")
        if number < 1 or not number.is_integer():
            raise self.section.fault(self.lines[key], f"{key} is {self.words[key]}.", "Give a whole number above 0.")
        return int(number)
