"""Node and mesh names that stay unique after three.js or Godot has rewritten them."""

import itertools
import re
from collections.abc import Iterable


def _rewritten(name: str) -> set[tuple[str, str]]:
    return {("three", re.sub(r"[\[\].:/]", "", re.sub(r"\s", "_", name))), ("godot", re.sub(r'[.:@/"%]', "_", name))}


class NodeNames:
    """The first to ask keeps its name."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {("three", ""), *(key for name in taken for key in _rewritten(name))}

    def claim(self, wanted: str, primitives: int = 1) -> str:
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{wanted}_{number}"
            # three.js numbers the primitives of a mesh.
            names = [name, *(f"{name}_{n}" for n in range(1, primitives + 1) if primitives > 1)]
            keys = set().union(*map(_rewritten, names))
            if self._taken.isdisjoint(keys):
                break
        self._taken |= keys
        return name

    def claim_all(self, wanted: list[str]) -> list[str]:
        """No suffix takes the name that a later one of them has by right."""
        kept = [self._taken.isdisjoint(_rewritten(name)) and self.claim(name) for name in wanted]
        return [name or self.claim(asked) for name, asked in zip(kept, wanted, strict=True)]
