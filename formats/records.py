"""Dataclasses to and from JSON, checked against their annotations."""

import dataclasses
import math
import types
import typing
from functools import cache
from typing import Any, Literal, TypeVar

Record = TypeVar("Record")


def to_json(value: Any) -> Any:
    """Fields that are None are left out."""
    if dataclasses.is_dataclass(value):
        pairs = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {name: to_json(item) for name, item in pairs if item is not None}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    return value


def from_json(kind: type[Record], data: Any) -> Record:
    """Raises ValueError, naming the key at fault. Unknown keys are ignored."""
    return typing.cast(Record, _convert(kind, data, ""))


@cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _convert(kind: Any, data: Any, where: str) -> Any:
    if kind is Any or (type(data) is kind and kind in (str, int, bool)):
        return data
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if data is None else _convert(arguments[0], data, where)
    if origin is Literal and data in arguments:
        return data
    if origin is tuple and isinstance(data, list):
        kinds = [arguments[0]] * len(data) if arguments[-1] is ... else arguments
        if len(kinds) == len(data):
            return tuple(_convert(kinds[i], item, f"{where}[{i}]") for i, item in enumerate(data))
    if origin is dict and isinstance(data, dict):
        return {key: _convert(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        return _record(kind, data, where)
    if kind is float and type(data) in (int, float) and abs(data) < 1e300 and math.isfinite(data):
        return data
    if kind is int and type(data) is float and data.is_integer():  # Some JSON writers spell 1 as 1.0.
        return int(data)
    raise ValueError(f"'{where.lstrip('.') or 'the document'}' holds the wrong kind of value")


def _record(kind: Any, data: dict[str, Any], where: str) -> Any:
    values = {}
    for field in dataclasses.fields(kind):
        if field.name in data:
            values[field.name] = _convert(_hints(kind)[field.name], data[field.name], f"{where}.{field.name}")
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"'{f'{where}.{field.name}'.lstrip('.')}' is missing")
    return kind(**values)
