"""This asks the game what is under a foot, by casting rays. Everything is in the game's world, with Y up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...core.problem import KitbakeError
from .scalar_math import TINY, UP, Rotation, Vector

Hit = tuple[Sequence[float], Sequence[float]]  # A point, and the surface's outward normal there.
Raycast = Callable[[Vector, Vector, float], Hit | None]  # From an origin, along a unit direction, up to a distance.

_DOWN: Vector = (0.0, -1.0, 0.0)
_STEEPEST = math.tan(math.radians(60))  # Feet do not lie flat against walls.


@dataclass(slots=True)
class Plane:
    """A plane goes through a point, and rises so much for each metre along X and along Z."""

    x: float
    y: float
    z: float
    rise_x: float = 0.0
    rise_z: float = 0.0

    def point(self) -> Vector:
        """Return the point that the plane is given by."""
        return self.x, self.y, self.z

    def height(self, x: float, z: float) -> float:
        """Return the plane's y at a place."""
        return self.y + self.rise_x * (x - self.x) + self.rise_z * (z - self.z)

    def at(self, x: float, z: float) -> "Plane":
        """Return the same plane, given by its point at another place."""
        return Plane(x, self.height(x, z), z, self.rise_x, self.rise_z)

    def tilt(self) -> Rotation:
        """Return the shortest turn from level ground to this plane."""
        length = math.hypot(self.rise_x, 1.0, self.rise_z)
        size = math.hypot(self.rise_x, 1 + length, self.rise_z)
        return -self.rise_z / size, 0.0, self.rise_x / size, (1 + length) / size


def probe(raycast: Raycast, x: float, z: float, level: float, reach: float) -> Plane | None:
    """Return the ground within `reach` metres above or below the height `level`, or None."""
    above = _cast(raycast, (x, level, z), UP, reach)
    if above and above[1][1] > 0:
        return _plane(*above)
    # That was a ceiling, or nothing. Many engines see no surface from behind, so look down from as high as is free.
    top = above[0][1] - 1e-3 * reach if above else level + reach
    below = _cast(raycast, (x, top, z), _DOWN, top - level + reach)
    return _plane(*below) if below else None


def _cast(raycast: Raycast, origin: Vector, direction: Vector, distance: float) -> tuple[Vector, Vector] | None:
    hit = raycast(origin, direction, distance)
    if hit is None:
        return None
    try:
        (x, y, z), (i, j, k) = hit
        point, normal = (float(x), float(y), float(z)), (float(i), float(j), float(k))
    except (TypeError, ValueError):
        cause = f"It returned {hit!r}."
        raise KitbakeError("bad-argument", "raycast", cause, "Return (point, normal) or None.") from None
    # Also false for a NaN, which would stay in the smoothing for ever.
    valid = -1e-3 <= (point[1] - origin[1]) * direction[1] <= distance and math.isfinite(sum(point + normal))
    return (point, normal) if valid else None


def _plane(point: Vector, normal: Vector) -> Plane:
    (x, y, z), (i, j, k) = point, normal
    run = max(abs(j), math.hypot(i, k) / _STEEPEST, TINY)
    return Plane(x, y, z, -i / run, -k / run)


def support(heel: Plane, toe: Plane) -> Plane:
    """Return where a stiff sole rests: along a slope, across a hollow, on a crest, or level on the higher step."""
    x, z = toe.x - heel.x, toe.z - heel.z
    rise_x, rise_z = (heel.rise_x + toe.rise_x) / 2, (heel.rise_z + toe.rise_z) / 2
    squared = x * x + z * z
    if squared < TINY**2:
        return heel
    # Rises from heel to toe: along the ground at each, and in a straight line.
    behind = heel.rise_x * x + heel.rise_z * z
    ahead = toe.rise_x * x + toe.rise_z * z
    chord = toe.y - heel.y
    rise = max(min(behind, ahead), min(chord, max(behind, ahead)))
    height = max(heel.y, toe.y - rise)
    if ahead < chord < behind:
        height += (behind - chord) * (chord - ahead) / (behind - ahead)
    change = (rise - (behind + ahead) / 2) / squared
    return Plane(heel.x, height, heel.z, rise_x + change * x, rise_z + change * z)


def fit(planes: list[Plane], stance: float) -> Plane:
    """Return one plane near them all.

    In a direction where they spread much less than `stance`, their own rise counts.
    """
    count = len(planes)
    x = y = z = rise_x = rise_z = 0.0
    for plane in planes:
        x, y, z = x + plane.x, y + plane.y, z + plane.z
        rise_x, rise_z = rise_x + plane.rise_x, rise_z + plane.rise_z
    mean = Plane(x / count, y / count, z / count, rise_x / count, rise_z / count)
    # Least squares on the heights above the mean plane, with `stance` as a ridge term.
    xx = zz = stance * stance
    xz = xy = zy = 0.0
    for plane in planes:
        x, z, y = plane.x - mean.x, plane.z - mean.z, plane.y - mean.height(plane.x, plane.z)
        xx, xz, zz = xx + x * x, xz + x * z, zz + z * z
        xy, zy = xy + x * y, zy + z * y
    determinant = xx * zz - xz * xz or 1.0
    rise_x, rise_z = (xy * zz - zy * xz) / determinant, (zy * xx - xy * xz) / determinant
    return Plane(mean.x, mean.y, mean.z, mean.rise_x + rise_x, mean.rise_z + rise_z)
