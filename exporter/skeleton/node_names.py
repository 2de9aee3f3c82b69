"""Node and mesh names that stay unique after three.js or Godot has rewritten them."""

import re
from collections.abc import Iterable

from ...core.names import numbered


def _rewritten(name: str) -> set[tuple[str, str]]:
    """Return each engine with what it makes of the name."""
    in_three = re.sub(r"[\[\].:/]", "", re.sub(r"\s", "_", name))
    in_godot = re.sub(r'[.:@/"%]', "_", name)
    return {("three", in_three), ("godot", in_godot)}


class NodeNames:
    """This hands out the names of one actor's nodes and meshes. The first to ask for a name keeps it."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {("three", ""), *(key for name in taken for key in _rewritten(name))}

    def copy(self) -> "NodeNames":
        """Return names that go on from these, and leave these as they are."""
        names = NodeNames()
        names._taken |= self._taken
        return names

    def claim(self, wanted: str, primitives: int = 1) -> str:
        """Take `wanted`, or else the first free name with a number after it, for a mesh of this many primitives."""
        for name in numbered(wanted):
            # three.js numbers the primitives of a mesh.
            of_primitives = (f"{name}_{n}" for n in range(1, primitives + 1) if primitives > 1)
            keys = _rewritten(name).union(*map(_rewritten, of_primitives))
            if self._taken.isdisjoint(keys):
                break
        self._taken |= keys
        return name

    def claim_all(self, wanted: list[str]) -> list[str]:
        """Claim several names, so that no numbered one takes a name that a later one has by right."""
        kept = [self.claim(name) if self._taken.isdisjoint(_rewritten(name)) else None for name in wanted]
        return [name or self.claim(asked) for name, asked in zip(kept, wanted, strict=True)]
