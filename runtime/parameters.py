"""The numbers that steer blend trees and graphs."""

from collections.abc import Iterator, MutableMapping

from ..core.problem import KitbakeError
from .errors import number, unknown


class Parameters(MutableMapping[str, float]):
    """Once a graph has declared its parameters, a misspelt name is an error."""

    def __init__(self) -> None:
        self._values: dict[str, float] = {}
        self.closed = False

    def declare(self, name: str, default: float) -> None:
        self._values.setdefault(name, default)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __setitem__(self, name: str, value: float) -> None:
        if self.closed and name not in self._values:
            raise unknown("parameter", name, self._values)
        self._values[name] = number(name, value)

    def __delitem__(self, name: str) -> None:
        raise KitbakeError("bad-argument", name, "A parameter cannot be removed.", "Set it to another value.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)
