"""Writes values and sections in Godot's text format, which scenes, resources and import settings share."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Floats

Properties = Mapping[str, Any]


@dataclass(frozen=True)
class Raw:
    """This is a value that is in Godot's notation already."""

    text: str


def literal(value: Any) -> str:
    """Return a value in Godot's notation, which for all but `Raw` is JSON's."""
    if isinstance(value, Raw):
        return value.text
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def made(kind: str, *arguments: Any) -> Raw:
    """Return a value of a type such as NodePath, from its arguments."""
    return Raw(f"{kind}({', '.join(map(literal, arguments))})")


def string_name(text: str) -> Raw:
    """Return the text as a StringName."""
    return Raw("&" + literal(text))


def floats(kind: str, values: Floats) -> Raw:
    """Return a value of a type such as Vector3, from its numbers in row order, with the digits that 32 bits need."""
    numbers = tuple(np.ravel(values).tolist())
    return Raw(f"{kind}({', '.join(['%.8g'] * len(numbers)) % numbers})")


def transform(matrix: Floats) -> Raw:
    """Return a (4, 4) matrix for column vectors as a Transform3D."""
    return floats("Transform3D", np.append(matrix[:3, :3], matrix[:3, 3]))


def section(tag: str, attributes: Properties, properties: Properties | None = None) -> str:
    """Return a heading with its attributes, and a line for each property."""
    heading = " ".join([tag, *(f"{name}={literal(value)}" for name, value in attributes.items())])
    lines = (f"{_property_name(name)} = {literal(value)}\n" for name, value in (properties or {}).items())
    return f"[{heading}]\n{''.join(lines)}"


def _property_name(name: str) -> str:
    return name if re.fullmatch(r"[\w/]+", name, re.ASCII) else literal(name)
