"""This holds the numbers that steer blend trees and graphs."""

from collections.abc import Callable, Iterator, MutableMapping

from ...core.problem import KitbakeError
from ..arguments import number, unknown


class Parameters(MutableMapping[str, float]):
    """This maps names to finite numbers. Once a graph has `closed` it, setting a misspelt name is an error."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.version = 0  # Goes up with each change.
        self._on_change = on_change
        self._values: dict[str, float] = {}
        self.closed = False

    def declare(self, name: str, default: float) -> None:
        """Add a parameter with its default, unless it has a value already."""
        self._values.setdefault(name, default)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __setitem__(self, name: str, value: float) -> None:
        if self.closed and name not in self._values:
            raise unknown("parameter", name, self._values)
        value = number(name, value)
        if value != self._values.get(name):
            self._values[name] = value
            self.version += 1
            self._on_change()

    def __delitem__(self, name: str) -> None:
        raise KitbakeError("bad-argument", name, "A parameter cannot be removed.", "Set it to another value.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)
