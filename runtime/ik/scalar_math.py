"""This works on single vectors, rotations and frames as tuples, since numpy's cost per call would dwarf the work."""

import math
from collections.abc import Sequence

Vector = tuple[float, float, float]
Rotation = tuple[float, float, float, float]  # x y z w
Frame = tuple[Vector, Vector, Vector, Vector]  # The X, Y and Z axes, and the origin.

TINY = 1e-9
ZERO: Vector = (0.0, 0.0, 0.0)
UP: Vector = (0.0, 1.0, 0.0)
FORWARD: Vector = (0.0, 0.0, 1.0)  # Blender's -Y, which characters face.
NO_TURN: Rotation = (0.0, 0.0, 0.0, 1.0)
MODEL_SPACE: Frame = ((1.0, 0.0, 0.0), UP, FORWARD, ZERO)


def add(a: Vector, b: Vector, factor: float = 1.0) -> Vector:
    """Return `a + b * factor`."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


def subtract(a: Vector, b: Vector) -> Vector:
    """Return `a - b`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scaled(a: Vector, factor: float) -> Vector:
    """Return `a * factor`."""
    return a[0] * factor, a[1] * factor, a[2] * factor


def dot(a: Vector, b: Vector) -> float:
    """Return the dot product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    """Return the right-handed cross product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def unit(a: Vector, fallback: Vector = ZERO) -> Vector:
    """Return `a` at unit length, or `fallback` if it has next to none."""
    x, y, z = a
    length = math.hypot(x, y, z)
    return (x / length, y / length, z / length) if length > TINY else fallback


def across(a: Vector, axis: Vector) -> Vector:
    """Return the part of `a` at right angles to the unit vector `axis`."""
    return add(a, axis, -dot(a, axis))


def perpendicular(axis: Vector) -> Vector:
    """Return a unit vector at right angles to the unit vector `axis`: forwards if possible, or else upwards."""
    return unit(across(FORWARD if abs(axis[2]) < 0.9 else UP, axis))


def about(axis: Vector, angle: float) -> Rotation:
    """Return the rotation about a unit axis by an angle in radians."""
    sine = math.sin(angle / 2)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, math.cos(angle / 2)


def between(a: Vector, b: Vector) -> Rotation:
    """Return the shortest turn from one direction to another, or no turn if either has no length."""
    a, b = unit(a), unit(b)
    x, y, z = cross(a, b)
    w = 1.0 + dot(a, b)
    if w < 1e-14:
        return (*perpendicular(a), 0.0)
    length = math.hypot(x, y, z, w)
    return x / length, y / length, z / length, w / length


def angle_about(axis: Vector, a: Vector, b: Vector) -> float:
    """Return the signed angle from `a` to `b` about the unit vector `axis`, in radians."""
    a, b = unit(across(a, axis)), unit(across(b, axis))
    return 0.0 if ZERO in (a, b) else math.atan2(dot(axis, cross(a, b)), dot(a, b))


def multiply(a: Rotation, b: Rotation) -> Rotation:
    """Return the rotation `b` followed by `a`."""
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def inverse(q: Rotation) -> Rotation:
    """Return the rotation that undoes `q`."""
    return -q[0], -q[1], -q[2], q[3]


def part_of(q: Rotation, share: float) -> Rotation:
    """Return `share` of the turn, along the shorter arc."""
    sine = math.copysign(math.hypot(*q[:3]), q[3])
    return about(unit(q[:3]), 2 * math.atan2(sine, abs(q[3])) * share)


def rotate(q: Rotation, v: Vector) -> Vector:
    """Return the vector `v` turned by `q`."""
    x, y, z, w = q
    a, b, c = v
    i, j, k = 2.0 * (y * c - z * b), 2.0 * (z * a - x * c), 2.0 * (x * b - y * a)
    return a + w * i + y * k - z * j, b + w * j + z * i - x * k, c + w * k + x * j - y * i


def direction_from(frame: Frame, v: Sequence[float]) -> Vector:
    """Return a direction in the frame's own space as it is seen from outside."""
    (a, b, c), (d, e, f), (g, h, i), _ = frame
    x, y, z = v
    return a * x + d * y + g * z, b * x + e * y + h * z, c * x + f * y + i * z


def point_from(frame: Frame, point: Sequence[float]) -> Vector:
    """Return a point in the frame's own space as it is seen from outside."""
    (a, b, c), (d, e, f), (g, h, i), (j, k, m) = frame
    x, y, z = point
    return a * x + d * y + g * z + j, b * x + e * y + h * z + k, c * x + f * y + i * z + m


def directions_into(frame: Frame) -> tuple[Frame, float]:
    """Return the inverse of the frame's axes times their determinant, and that determinant.

    Unlike the inverse, this exists for flat frames too.
    """
    (a, b, c), (d, e, f), (g, h, i), _ = frame
    x = e * i - f * h, h * c - i * b, b * f - c * e
    y = f * g - d * i, i * a - g * c, c * d - a * f
    z = d * h - e * g, g * b - h * a, a * e - b * d
    return (x, y, z, ZERO), a * x[0] + b * y[0] + c * z[0]


def direction_into(frame: Frame, v: Vector) -> Vector:
    """Return a direction from outside in the frame's own space, or zero if the frame is flat."""
    adjugate, determinant = directions_into(frame)
    return scaled(direction_from(adjugate, v), 1 / determinant) if determinant else ZERO


def child_frame(parent: Frame, local: Sequence[float]) -> Frame:
    """Return a child's frame from its parent's. `local` is ten numbers: a translation, a rotation and a scale."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz), (ox, oy, oz) = parent
    j, k, m, x, y, z, w, wide, high, deep = local
    wide, high, deep = 2.0 * wide, 2.0 * high, 2.0 * deep
    # The child's three axes, in its parent's space.
    a, b, c = wide * (0.5 - y * y - z * z), wide * (x * y + z * w), wide * (x * z - y * w)
    d, e, f = high * (x * y - z * w), high * (0.5 - x * x - z * z), high * (y * z + x * w)
    g, h, i = deep * (x * z + y * w), deep * (y * z - x * w), deep * (0.5 - x * x - y * y)
    return (
        (xx * a + yx * b + zx * c, xy * a + yy * b + zy * c, xz * a + yz * b + zz * c),
        (xx * d + yx * e + zx * f, xy * d + yy * e + zy * f, xz * d + yz * e + zz * f),
        (xx * g + yx * h + zx * i, xy * g + yy * h + zy * i, xz * g + yz * h + zz * i),
        (xx * j + yx * k + zx * m + ox, xy * j + yy * k + zy * m + oy, xz * j + yz * k + zz * m + oz),
    )
