"""Rounds values to what meshopt's filters store. Values that came out of a filter go back in unchanged."""

import ctypes
import itertools
import math

import numpy as np

from ...core.affine import lengths, unit
from ...core.arrays import Floats, Ints
from ..gltf import meshopt
from .unpacked import Accessor, Filtered

_MANTISSA_BITS = 23  # And a sign.
_MOST_EXPONENT = 100
_BYTE = 127


def grid_step(error: float, width: int) -> float:
    """Return the largest power of two to which rounding moves a vector by at most `error`, or 0 if there is none."""
    step = 2 * error / math.sqrt(width)
    return 2.0 ** math.floor(math.log2(min(step, 1e30))) if step > 2.0**-_MOST_EXPONENT else 0.0


def on_grid(accessor: Accessor, step: float) -> Accessor:
    """Return floats rounded to multiples of a power of two. Integers stay as they are, and with a step of 0 all do."""
    if not (step and accessor.is_float):
        return accessor
    return Accessor((np.rint(accessor.floats() / step) * step + 0.0).astype(np.float32))


def step_of(values: Floats) -> float:
    """Return the largest power of two of which all these floats are multiples, or 1 if all are 0."""
    fractions, exponents = np.frexp(values[values != 0].astype(np.float32))
    mantissas = (fractions * 2**24).astype(np.int32)
    lowest_bits = np.ldexp((mantissas & -mantissas).astype(float), exponents - 24)
    return float(lowest_bits.min()) if len(lowest_bits) else 1.0


def exponential(values: Floats) -> Filtered | None:
    """Return floats as integers with one exponent, or None unless that holds them exactly."""
    step = step_of(values)
    exponent = round(math.log2(step))
    if abs(exponent) > _MOST_EXPONENT or not float(np.abs(values).max()) / step < 2**_MANTISSA_BITS:
        return None
    mantissas = (values.astype(float) / step).astype(np.int32)
    return Filtered("EXPONENTIAL", mantissas & 0xFFFFFF | np.int32(exponent << 24))


def octahedral(accessor: Accessor) -> Accessor:
    """Return normals, or tangents with their signs, as normalized bytes. Two bytes store each direction."""
    directions = accessor.floats()
    wanted = unit(directions[:, :3])
    x, y, z = (wanted / np.maximum(np.abs(wanted).sum(axis=1, keepdims=True), 1e-20)).T
    # The octahedron's lower half is folded out over the corners of the square.
    folded = np.column_stack([np.copysign(1 - np.abs(y), x), np.copysign(1 - np.abs(x), y)])
    places = np.where(z[:, None] < 0, folded, np.column_stack([x, y])) * _BYTE
    rows = np.zeros((len(wanted), 4), np.int8)
    rows[:, 2] = _BYTE
    if directions.shape[1] == 4:
        rows[:, 3] = np.where(directions[:, 3] < 0, -_BYTE, _BYTE)
    # The loader rounds once more, so the nearest of the four places around need not give the nearest direction.
    best, least = rows.copy(), np.full(len(rows), np.inf)
    for corner in itertools.product((0, 1), repeat=2):
        rows[:, :2] = np.clip(np.floor(places) + corner, -_BYTE, _BYTE)
        errors = lengths(unit(meshopt.unfiltered(rows, "OCTAHEDRAL")[:, :3].astype(float)) - wanted)
        is_better = errors < least
        best[is_better], least[is_better] = rows[is_better], errors[is_better]
    return _accessor("OCTAHEDRAL", best, directions.shape[1])


def quaternions(rotations: Floats, bits: int) -> Accessor:
    """Return unit quaternions as normalized shorts, of which three components are stored with this many bits.

    A quaternion may come back with the other sign.
    """
    rows, source = np.empty((len(rotations), 4), np.int16), np.ascontiguousarray(rotations, np.float32)
    meshopt.call("encodeFilterQuat", rows, len(rows), 8, ctypes.c_int(bits), source, returns=None)
    return _accessor("QUATERNION", rows, 4)


def _accessor(filter_name: str, rows: Ints, width: int) -> Accessor:
    return Accessor(meshopt.unfiltered(rows, filter_name)[:, :width], True, Filtered(filter_name, rows))
