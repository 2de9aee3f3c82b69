"""This gives modifiers attributes that are checked as they are set, and show in the pose at once."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ...core.problem import KitbakeError
from ..arguments import number
from .scalar_math import Vector

Value = TypeVar("Value")
Point = Iterable[float]


class CheckedAttribute(Generic[Value]):
    """This descriptor stores what `check(name, value)` returns, and refreshes its owner's `_actor`.

    Reading costs nothing: without `__get__`, Python finds the stored value.
    """

    def __init__(self, check: Callable[[str, Any], Value]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, modifier: Any, value: object) -> None:
        vars(modifier)[self._name] = self._check(self._name, value)
        modifier._actor.refresh()

    if TYPE_CHECKING:

        def __get__(self, modifier: object, owner: type) -> Value: ...


def within(lowest: float, highest: float = math.inf) -> Callable[[str, float], float]:
    """Return a check for a finite number within these bounds."""
    return lambda name, value: number(name, value, lowest, highest)


def point(name: str, value: Point) -> Vector:
    """Return three finite numbers as a tuple, or raise KitbakeError about the argument `name`."""
    try:
        x, y, z = value
    except (TypeError, ValueError):
        raise KitbakeError("bad-argument", name, f"It is {value!r}.", "Give three numbers: x, y and z.") from None
    return number(name, x), number(name, y), number(name, z)


def point_or_none(name: str, value: Point | None) -> Vector | None:
    """Check a value as `point` does, but let None pass."""
    return None if value is None else point(name, value)


def flag(name: str, value: object) -> bool:
    """Take any value as true or false."""
    return bool(value)
