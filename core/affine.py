"""Many affine matrices at once: (..., 4, 4), for column vectors.

Results are in Fortran order. Each component then lies together in memory, and numpy works on it several times faster.
"""

import itertools

import numpy as np

from .arrays import Bools, Floats, Ints

TO_GLTF = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]], dtype=float)
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_NO_VOLUME = 1e-15


def blank(shape: tuple[int, ...]) -> Floats:
    """Matrices of which only the last row is set."""
    matrices = np.empty((*shape, 4, 4), order="F")
    matrices[..., 3, :] = (0, 0, 0, 1)
    return matrices


def compose(outer: Floats, inner: Floats) -> Floats:
    """`outer @ inner`"""
    result = blank(np.broadcast_shapes(outer.shape[:-2], inner.shape[:-2]))
    np.einsum("...ik,...kj->...ij", outer[..., :3, :3], inner[..., :3, :], out=result[..., :3, :])
    result[..., :3, 3] += outer[..., :3, 3]
    return result


def select(values: Floats, nodes: Ints) -> Floats:
    """`values[:, nodes]`"""
    return values.T.take(nodes, axis=-2).T


def determinant(m: Floats) -> Floats:
    """Of the upper 3x3 part; several times faster than LAPACK on many small matrices."""
    return (
        m[..., 0, 0] * (m[..., 1, 1] * m[..., 2, 2] - m[..., 1, 2] * m[..., 2, 1])
        - m[..., 0, 1] * (m[..., 1, 0] * m[..., 2, 2] - m[..., 1, 2] * m[..., 2, 0])
        + m[..., 0, 2] * (m[..., 1, 0] * m[..., 2, 1] - m[..., 1, 1] * m[..., 2, 0])
    )


def nearest_rotation(axes: Floats) -> Floats:
    """The rotation closest to each (..., 3, 3) matrix. Never a mirror."""
    u, _, vt = np.linalg.svd(axes)
    u[..., 2] *= np.where(determinant(u @ vt) < 0, -1.0, 1.0)[..., None]
    return u @ vt


def transformed(matrix: Floats, points: Floats) -> Floats:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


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


def max_stretch(matrices: Floats) -> float:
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


def max_distance(a: Floats, b: Floats, points: Floats) -> Floats:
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
