"""This poses one mesh on the CPU, and sums such poses.

It works in float32 and skins through a palette, for speed. core/deform.py has the skinning that errors are measured
with, whose rounding must not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...core import affine
from ...core.affine import determinant, unit
from ...core.arrays import Floats, Ints
from ...core.model import Mesh, Primitive

_IDENTITY = np.eye(4)[:3]


class _Palette(NamedTuple):
    """A palette lists each distinct binding to joints once, since many vertices share theirs."""

    joints: Ints  # (bindings, influences)
    weights: Floats  # (bindings, 1, influences), float32
    entries: Ints  # (vertices,): the binding of each.


_palettes: "WeakKeyDictionary[Primitive, _Palette]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class PosedMesh:
    """A posed mesh has its vertices in model space, with an array for each primitive."""

    primitives: Sequence[Primitive]
    positions: list[Floats]
    normals: list[Floats | None]  # Of any length.
    mirrored: bool


def same_topology(a: Sequence[Primitive], b: Sequence[Primitive]) -> bool:
    """Tell whether two meshes agree in vertex counts, materials and triangles, so that they can be mixed."""
    return a is b or (
        len(a) == len(b)
        and all(
            len(p.positions) == len(q.positions)
            and p.material == q.material
            and np.array_equal(p.triangles, q.triangles)
            for p, q in zip(a, b, strict=True)
        )
    )


def pose_mesh(mesh: Mesh, matrix: Floats, skinning: Floats | None, weights: Floats, with_normals: bool) -> PosedMesh:
    """Morph a mesh by `weights`, and move it by its `skinning` matrices or, if unskinned, by its node's `matrix`."""
    weights = weights.astype(np.float32)
    positions: list[Floats] = []
    normals: list[Floats | None] = []
    for primitive in mesh.primitives:
        matrices = matrix if skinning is None or primitive.joints is None else skinning
        points = _morphed(primitive.positions, primitive.target_positions, weights)
        positions.append(_moved(primitive, matrices, points))
        if with_normals and primitive.normals is not None:
            directions = _morphed(primitive.normals, primitive.target_normals, weights)
            normals.append(_moved(primitive, _for_normals(matrices), directions))
        else:
            normals.append(None)
    mirrored = np.sign(determinant(matrix if skinning is None else skinning)).sum() < 0
    return PosedMesh(mesh.primitives, positions, normals, bool(mirrored))


def _morphed(base: Floats, targets: Floats | None, weights: Floats) -> Floats:
    """Return a new array with the targets added. Mesh frames use two of hundreds, so each is added by itself."""
    result = base.astype(np.float32)
    if targets is not None:
        for number in np.flatnonzero(weights[: len(targets)]):
            result += weights[number] * targets[number]
    return result


def _moved(primitive: Primitive, matrices: Floats, points: Floats) -> Floats:
    """Return the points moved by a single matrix, or skinned by (joints, 4, 4) of them."""
    if matrices.ndim == 2:
        still = np.array_equal(matrices[:3], _IDENTITY)
        return points if still else affine.transformed(matrices.astype(np.float32), points)
    palette = _palette(primitive)
    rows = np.ascontiguousarray(matrices[:, :3], dtype=np.float32).reshape(-1, 12)
    of_bindings = (palette.weights @ rows.take(palette.joints, axis=0)).reshape(-1, 3, 4)
    mixed = of_bindings.take(palette.entries, axis=0)
    result = np.einsum("vij,vj->vi", mixed[:, :, :3], points)
    result += mixed[:, :, 3]
    return result


def _palette(primitive: Primitive) -> _Palette:
    if primitive not in _palettes:
        assert primitive.joints is not None and primitive.weights is not None
        rows = np.concatenate([primitive.joints, primitive.weights], axis=1, dtype=np.float32)
        # Seen as one run of bytes each, rows are compared much faster than along an axis.
        _, first, entries = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        weights = primitive.weights[first, None].astype(np.float32)
        _palettes[primitive] = _Palette(primitive.joints[first], weights, entries)
    return _palettes[primitive]


def _for_normals(matrices: Floats) -> Floats:
    """Return the inverse transpose up to a positive factor, which stays finite at scale 0."""
    rows = matrices[..., :3, :3]
    cofactors = np.cross(rows[..., [1, 2, 0], :], rows[..., [2, 0, 1], :])
    size = np.sqrt(np.square(cofactors).sum(axis=(-1, -2)) / 3).clip(1e-30)
    result = np.zeros_like(matrices)
    result[..., :3, :3] = cofactors / np.copysign(size, determinant(rows))[..., None, None]
    return result


def carried(posed: PosedMesh, matrix: Floats) -> PosedMesh:
    """Return a posed mesh moved in one piece by a matrix."""
    points, directions = matrix.astype(np.float32), _for_normals(matrix).astype(np.float32)
    return replace(
        posed,
        positions=[affine.transformed(points, positions) for positions in posed.positions],
        normals=[None if normals is None else affine.transformed(directions, normals) for normals in posed.normals],
    )


def summed(terms: Sequence[tuple[float, PosedMesh]]) -> PosedMesh:
    """Return the weighted sum of poses of one topology. What is no number comes from the first."""
    first = terms[0][1]
    positions: list[Floats] = []
    normals: list[Floats | None] = []
    for number in range(len(first.primitives)):
        positions.append(np.sum([weight * posed.positions[number] for weight, posed in terms], axis=0))
        known = [weight * unit(own) for weight, posed in terms if (own := posed.normals[number]) is not None]
        normals.append(np.sum(known, axis=0) if len(known) == len(terms) else first.normals[number])
    return replace(first, positions=positions, normals=normals)
