"""Affine matrices in bulk: (..., 4, 4), for column vectors."""

import itertools

import numpy as np

from ..core.affine import blank
from ..core.arrays import Bools, Floats, Ints
from ..core.pose import determinant, nearest_rotation

TO_GLTF = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]], dtype=float)
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_NO_VOLUME = 1e-15


def translation(offset: Floats) -> Floats:
    matrices = np.tile(np.eye(4), (*offset.shape[:-1], 1, 1))
    matrices[..., :3, 3] = offset
    return matrices


def is_singular(matrices: Floats) -> Bools:
    lengths = np.einsum("...ij,...ij->...", matrices[..., :3, :3], matrices[..., :3, :3])
    return np.abs(determinant(matrices)) <= np.maximum(_NO_VOLUME, 1e-7 * lengths**1.5)


def inverse(matrices: Floats) -> Floats:
    """A matrix with no volume gives one that sends everything to the origin."""
    m = np.asarray(matrices, dtype=float)
    volume = determinant(m)
    factor = np.divide(1, volume, out=np.zeros_like(volume), where=np.abs(volume) > _NO_VOLUME)
    result = blank(m.shape[:-2])
    for row in range(3):
        a, b = (row + 1) % 3, (row + 2) % 3
        for column in range(3):
            c, d = (column + 1) % 3, (column + 2) % 3
            result[..., row, column] = (m[..., c, a] * m[..., d, b] - m[..., c, b] * m[..., d, a]) * factor
    result[..., :3, 3] = -np.einsum("...ij,...j->...i", result[..., :3, :3], m[..., :3, 3])
    return result


def gram(matrices: Floats) -> Floats:
    """(..., 3, 3): the dot products of the axes."""
    axes = matrices[..., :3, :3]
    return np.einsum("...ki,...kj->...ij", axes, axes)


def stretch(matrices: Floats) -> float:
    """No direction is lengthened by more than this."""
    return float(np.sqrt(np.abs(gram(matrices)).sum(axis=-1).max()))


def is_similarity(matrix: Floats) -> bool:
    """Whether it scales alike in all directions."""
    products = gram(matrix)
    return bool(np.abs(products - products[0, 0] * np.eye(3)).max() <= 2e-5 * products[0, 0])


def unscaling(matrix: Floats) -> Floats:
    """Multiply `matrix` by this to take out its scale, shear and mirror."""
    axes = matrix[:3, :3]
    result = np.eye(4)
    result[:3, :3] = np.linalg.solve(axes, nearest_rotation(axes * [np.sign(determinant(axes)), 1, 1]))
    return result


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def box_of(points: Floats) -> Floats:
    """(8, 3): the corners around the points."""
    if not len(points):
        return np.zeros((8, 3))
    columns = points.T.copy()
    return np.where(_CORNERS, columns.max(axis=1), columns.min(axis=1)).astype(float)


def gaps(a: Floats, b: Floats, points: Floats) -> Floats:
    """For each pair of matrices, the farthest apart that they put any of the points (..., count, 3)."""
    difference = a[..., :3, :] - b[..., :3, :]
    moved = np.einsum("...ik,...pk->...ip", difference[..., :3], points, order="F")
    moved += difference[..., 3:]
    return np.sqrt(np.einsum("...ip,...ip->...p", moved, moved).max(axis=-1))


def turned_normals(matrix: Floats, normals: Floats) -> Floats:
    """Of unit length, also where Blender gives a face with no area none."""
    turned = normals @ inverse(matrix)[:3, :3].astype(np.float32)
    size = lengths(turned)[..., None]
    if not (size > 1e-12).all():
        turned, size = np.where(size > 1e-12, turned, np.array([0, 1, 0], np.float32)), np.where(size > 1e-12, size, 1)
    return turned / size


def nearest_valid(valid: Bools) -> Ints:
    """For each place, the nearest one that is valid. At least one has to be."""
    found = np.flatnonzero(valid)
    return found[np.searchsorted((found[1:] + found[:-1]) / 2, np.arange(len(valid)))]
