"""Tells how much more a clip makes of the rounding in a compressed model or item than its file could foresee.

A model's file knows only its rest pose. A clip may scale it up or pull its joints apart, and so may a slot.
"""

import math
from collections.abc import Iterable, Mapping

from ...formats.compression.mesh_levers import MeshLevers
from .reference_player import PlayedFile

_MOST = 2.0**40  # It stands for a mesh that has no size at rest.


def magnification(meshes: Iterable[MeshLevers], played: PlayedFile) -> float:
    """Return by how much any lever of a file's meshes grows as it is played, which is at least 1."""
    found = (zip(mesh.under(played.matrices, played.clip), mesh.at_rest, strict=True) for mesh in meshes)
    ratios = [lever / (at_rest or lever / _MOST) for pairs in found for lever, at_rest in pairs if lever > at_rest]
    return min(max(ratios, default=1.0), _MOST)


def nearest_power(factor: float) -> int:
    """Return the power of two that is nearest to a factor, since grids come in those."""
    return int(2 ** round(math.log2(factor)))


class Fineness:
    """This keeps how many times finer each item has to be compressed, and under "" the model, over all attempts.

    It starts from what some clips have needed. Where it `is_fixed`, further clips change nothing.
    """

    def __init__(self, needs: Iterable[Mapping[str, int] | None] = (), *, is_fixed: bool = False) -> None:
        self.factors = _largest(needs)
        self._is_fixed = is_fixed
        self._by_clip: dict[str, dict[str, int]] = {}

    def rises_for(self, clip: str, needed: Mapping[str, int]) -> bool:
        """Note what a clip needs, and tell whether the files have to be written again for that."""
        self._by_clip[clip] = _largest([self._by_clip.get(clip), needed])
        before = self.factors
        if not self._is_fixed:
            self.factors = _largest([before, needed])
        return self.factors != before

    def of(self, clip: str) -> dict[str, int] | None:
        """Return the most that a clip has needed in any attempt, so that the next export starts from the same."""
        return self._by_clip[clip] or None


def _largest(tables: Iterable[Mapping[str, int] | None]) -> dict[str, int]:
    return dict(sorted(pair for table in tables for pair in (table or {}).items()))
