"""The node tree that all files of an actor share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .affine import compose, select
from .arrays import Bools, Floats, Ints
from .pose import Pose


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Joints, slots and mesh nodes alike. Names are unique, and a parent comes before its children."""

    names: tuple[str, ...]
    parents: Ints  # -1 for a root
    rest: Pose

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def levels(self) -> tuple[Ints, ...]:
        """The nodes at each depth below the roots."""
        depths: list[int] = []
        levels: dict[int, list[int]] = {}
        for node, parent in enumerate(self.parents.tolist()):
            depths.append(0 if parent < 0 else depths[parent] + 1)
            levels.setdefault(depths[-1], []).append(node)
        return tuple(np.array(levels[depth]) for depth in range(1, len(levels)))

    def model_matrices(self, pose: Pose) -> Floats:
        """(..., nodes, 4, 4) in model space."""
        matrices = pose.matrices()
        if matrices.ndim == 4 and len(matrices) > 16:
            for level in self.levels:
                matrices[:, level] = compose(select(matrices, self.parents[level]), select(matrices, level))
            return matrices
        matrices = np.ascontiguousarray(matrices)
        for level in self.levels:
            matrices[..., level, :, :] = matrices[..., self.parents[level], :, :] @ matrices[..., level, :, :]
        return matrices

    def below(self, node: int) -> Bools:
        """`node` and all its descendants."""
        inside = np.zeros(len(self.names), dtype=bool)
        inside[node] = True
        for level in self.levels:
            inside[level] |= inside[self.parents[level]]
        return inside
