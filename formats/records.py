"""Dataclasses are turned into JSON's dicts and lists, and back with a check against their annotations."""

import dataclasses
import math
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar

Record = TypeVar("Record")
Coercion = Callable[[Any, Any], Any]  # It turns a value into what an annotation asks for, or raises ValueError.


def to_json(value: Any) -> Any:
    """Return the value with its dataclasses as dicts and its tuples as lists, leaving out fields that are None."""
    if type(value) in (str, int, float, bool):  # Most values are, and this check is the quickest.
        return value
    if dataclasses.is_dataclass(value):
        pairs = ((name, getattr(value, name)) for name in _field_names(value.__class__))
        return {name: to_json(item) for name, item in pairs if item is not None}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    return value


def from_json(kind: type[Record], data: Any, *, coerce: Coercion | None = None) -> Record:
    """Build a `kind` from what `to_json` gives, or raise ValueError, naming the key at fault.

    Unknown keys are ignored. `coerce(annotation, value)` decides on every float, and on every value that is not of its
    annotated type. By default it accepts only numbers that lose nothing and are finite.
    """
    return typing.cast(Record, _convert(kind, data, "", coerce or _json_number))


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


@cache
def _fields(kind: Any) -> dict[str, tuple[Any, bool]]:
    """Return each field's annotation, and whether the field lacks a default."""
    hints = typing.get_type_hints(kind)
    missing = dataclasses.MISSING
    return {
        field.name: (hints[field.name], field.default is missing and field.default_factory is missing)
        for field in dataclasses.fields(kind)
    }


def _convert(kind: Any, data: Any, where: str, coerce: Coercion) -> Any:
    if kind is Any or (type(data) is kind and kind in (str, int, bool)):
        return data
    if isinstance(data, dict) and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _record(kind, data, where, coerce)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # Only `X | None` is supported.
        return None if data is None else _convert(arguments[0], data, where, coerce)
    if origin is Literal and data in arguments:
        return data
    if origin in (tuple, list) and isinstance(data, list):
        is_uniform = origin is list or arguments[-1] is ...
        kinds = [arguments[0]] * len(data) if is_uniform else arguments
        if len(kinds) == len(data):
            return origin(_convert(kinds[i], item, f"{where}[{i}]", coerce) for i, item in enumerate(data))
    if origin is dict and isinstance(data, dict):
        return {key: _convert(arguments[1], item, f"{where}.{key}", coerce) for key, item in data.items()}
    try:
        return coerce(kind, data)
    except ValueError:
        raise ValueError(f"'{where.lstrip('.') or 'the document'}' holds the wrong kind of value") from None


def _record(kind: Any, data: dict[str, Any], where: str, coerce: Coercion) -> Any:
    values = {}
    for name, (hint, is_required) in _fields(kind).items():
        if name in data:
            values[name] = _convert(hint, data[name], f"{where}.{name}", coerce)
        elif is_required:
            path = f"{where}.{name}".lstrip(".")
            raise ValueError(f"'{path}' is missing")
    return kind(**values)


def _json_number(kind: Any, data: Any) -> float:
    # The size is checked first, because a huge integer cannot be turned into a float.
    if kind is float and type(data) in (int, float) and abs(data) < 1e300 and math.isfinite(data):
        return data
    if kind is int and type(data) is float and data.is_integer():  # Some JSON writers spell 1 as 1.0.
        return int(data)
    raise ValueError
