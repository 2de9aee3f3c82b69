"""Rounds the attributes of meshes. Positions stay floats, on a grid, so that no node needs another transform."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ..gltf.write import Json
from .filters import grid_step, octahedral, on_grid
from .mesh_levers import Levers, largest
from .unpacked import Accessor

_DIRECTIONS = ("NORMAL", "TANGENT")
_UV_STEP = 2.0**-16
_DIRECTION_STEP = 2.0**-8  # Of a morph target's normals and tangents.
_LEAST_STEPS = 1024  # Across a mesh, so that a small one keeps its shape.
_FOR_WEIGHTS = 0.5  # The most of the allowance that they may take.
_UNIT_SUM = 1e-6
_EXACT = 2e-7  # What single precision does to weights that were integers.


class _Grid(NamedTuple):
    holders: list[dict[str, Accessor]]  # The attributes of primitives, or morph targets.
    step: float


def quantize_meshes(document: Json, by_node: Sequence[Levers | None], allowed: float) -> None:
    """Round the meshes so that no vertex moves more than `allowed` metres, given the levers of each node's mesh.

    Directions and UVs are always rounded.
    """
    unknown = Levers(np.inf, np.inf, np.inf)
    by_mesh: dict[int, Levers] = {}
    for node, levers in zip(document.get("nodes", ()), by_node, strict=True):
        if "mesh" in node:
            by_mesh[node["mesh"]] = largest(by_mesh.get(node["mesh"], Levers(0, 0, 0)), levers or unknown)
    rounder = _Rounder()
    grids: list[_Grid] = []
    for number, mesh in enumerate(document.get("meshes", ())):
        levers, primitives = by_mesh.get(number, unknown), mesh["primitives"]
        costs = [rounder.weights(own["attributes"], levers.weights, _FOR_WEIGHTS * allowed) for own in primitives]
        grids += _grids(primitives, levers, allowed - max(costs, default=0))
        for primitive in primitives:
            rounder.shading(primitive)
    rounder.positions(grids)


def _grids(primitives: list[Json], levers: Levers, allowed: float) -> Iterator[_Grid]:
    """Yield one grid for all of a mesh's primitives, so that no crack opens between them, and one for its targets."""
    bases = [own["attributes"] for own in primitives if "POSITION" in own["attributes"]]
    targets = [target for own in primitives for target in own.get("targets", ()) if "POSITION" in target]
    size = max((float(np.ptp(base["POSITION"].floats(), axis=0).max()) for base in bases), default=0)
    coarsest = grid_step(size / _LEAST_STEPS / 2, width=1)
    share = allowed / 2 if targets else allowed
    for holders, lever in ((bases, levers.positions), (targets, max(levers.offsets, levers.positions))):
        yield _Grid(holders, min(grid_step(share / max(lever, 1e-30), width=3), coarsest))


class _Rounder:
    """A rounder swaps a primitive's accessors for rounded ones, and rounds those that are shared only once."""

    def __init__(self) -> None:
        self._on_grid = cache(on_grid)
        self._octahedral = cache(octahedral)
        self._as_integers = cache(_as_integers)

    def weights(self, attributes: dict[str, Accessor], lever: float, allowed: float) -> float:
        """Store a primitive's weights in the smallest type that is `allowed`, and return the metres that this costs."""
        weights = sorted(name for name in attributes if name.startswith("WEIGHTS_"))
        names = [*weights, *(name.replace("WEIGHTS", "JOINTS") for name in weights)]
        for dtype in (np.uint8, np.uint16) if weights else ():
            rounded, passed_on, is_exact = self._as_integers(tuple(attributes[name] for name in names), dtype)
            cost = passed_on and passed_on * lever
            if cost <= allowed or is_exact:
                attributes.update(zip(names, rounded, strict=True))
                return cost if cost <= allowed else 0.0
        return 0.0

    def positions(self, grids: list[_Grid]) -> None:
        """Put positions on their grids. Meshes that share some take the finer grid, and so go on sharing them."""
        finest: dict[Accessor, float] = {}
        for holders, step in grids:
            finest |= {own["POSITION"]: min(step, finest.get(own["POSITION"], step)) for own in holders}
        for holders, _ in grids:
            step = min((finest[own["POSITION"]] for own in holders), default=0)
            for holder in holders:
                holder["POSITION"] = self._on_grid(holder["POSITION"], step)

    def shading(self, primitive: Json) -> None:
        attributes = primitive["attributes"]
        for name, accessor in attributes.items():
            if name in _DIRECTIONS:
                attributes[name] = self._octahedral(accessor)
            elif name.startswith("TEXCOORD_"):
                attributes[name] = self._on_grid(accessor, _UV_STEP)
        for target in primitive.get("targets", ()):
            target.update({name: self._on_grid(target[name], _DIRECTION_STEP) for name in target.keys() & _DIRECTIONS})


def _as_integers(
    sets: tuple[Accessor, ...], dtype: type[np.uint8 | np.uint16]
) -> tuple[Sequence[Accessor], float, bool]:
    """Round the sets of weights, which their joints follow.

    Also return the most weight that this may pass to other joints, and whether it has in fact changed none. That is the
    worst case, so that weights which are rounded already leave the positions the same grid.
    """
    count, total = len(sets) // 2, np.iinfo(dtype).max
    weights = np.hstack([own.floats() for own in sets[:count]])
    if weights.min() < 0 or np.abs(weights.sum(axis=1) - 1).max() > _UNIT_SUM:  # Loaders differ on those.
        return sets, 0.0, True
    rounded = _summing_to(weights, total)
    parts = np.hsplit(rounded, count)
    accessors = [Accessor(part.astype(dtype), normalized=True) for part in parts]
    accessors += (Accessor(joints.values * (part > 0)) for joints, part in zip(sets[count:], parts, strict=True))
    most = int(np.count_nonzero(weights, axis=1).max())
    return accessors, most**2 // 4 / most / total, bool(np.abs(rounded / total - weights).max() < _EXACT)


def _summing_to(weights: Floats, total: int) -> Ints:
    """Return weights as integers. Those that rounding down has cost most are rounded up, until a row has the total."""
    scaled = weights * total
    whole = np.floor(scaled)
    ranks = np.argsort(np.argsort(whole - scaled, axis=1, kind="stable"), axis=1)
    return (whole + (ranks < total - whole.sum(axis=1, keepdims=True))).astype(int)
