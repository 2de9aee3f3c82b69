"""An action's F-curves as arrays: their values, their jumps and a digest, without stepping the scene."""

import hashlib
import marshal
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Action, FCurve

from ...core.arrays import Bools, Floats, Ints
from ..blender import versions
from ..blender.text import text_of
from . import discontinuities
from .keyframes import BEZIER, CONSTANT, LINEAR, Keyframes, read_keys

SNAP = 1e-4  # Within this many frames of a key, Blender gives the key's value.

LEAST_CHANGE = 1e-4  # Keys that differ by less hold one pose, as those of a baked action do.
TRANSFORMS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")
_ENDINGS = tuple(f".{name}" for name in (*TRANSFORMS, "value", "influence"))
_MODIFIER_UI = frozenset({"rna_type", "active", "show_expanded", "name", "is_valid"})


class Curves:
    """This holds those of some F-curves that take effect, so it is valid only until they are edited.

    `channels` has each one's data path and index.
    """

    def __init__(self, fcurves: Iterable[FCurve]) -> None:
        self.fcurves = tuple(curve for curve in fcurves if takes_effect(curve))
        self.channels = tuple((text_of(curve, "data_path"), curve.array_index) for curve in self.fcurves)

    @cached_property
    def keys(self) -> Keyframes:
        """Return the keys of all the curves."""
        return read_keys(self.fcurves)

    @cached_property
    def all_valid(self) -> bool:
        """Tell whether Blender has marked no curve as broken. Whether such a curve plays depends on the version."""
        return all(curve.is_valid for curve in self.fcurves)

    @cached_property
    def _modified(self) -> Bools:
        return np.array([len(curve.modifiers) > 0 for curve in self.fcurves], dtype=bool)

    @cached_property
    def _extrapolated(self) -> Bools:
        return np.array([curve.extrapolation != "CONSTANT" for curve in self.fcurves], dtype=bool)

    @cached_property
    def _unusual(self) -> Bools:
        """Return which curves are baked samples or may not be floats. Blender rounds those by a flag that it hides."""
        floats = [path.endswith(_ENDINGS) or path in TRANSFORMS for path, _ in self.channels]
        return ~np.array(floats, dtype=bool) | (np.diff(self.keys.starts) == 0)

    @cached_property
    def digest(self) -> bytes:
        """Return a hash of everything that affects evaluation."""
        keys = self.keys
        digest = hashlib.sha256(marshal.dumps((self.channels, self.all_valid), 2))
        for array in (*keys.arrays, self._extrapolated):
            digest.update(array.ravel().data)
        eased = keys.curves_with(keys.interpolation > BEZIER)
        for number in np.flatnonzero(eased | self._modified | self._unusual).tolist():
            curve = self.fcurves[number]
            easing = [(k.easing, k.back, k.amplitude, k.period) for k in curve.keyframe_points] if eased[number] else []
            samples = [point.co[:] for point in curve.sampled_points]
            modifiers = [_settings(modifier) for modifier in curve.modifiers]
            digest.update(repr((number, easing, samples, modifiers, self._probe(number))).encode())
        return digest.digest()

    def _key_points(self, number: int) -> Floats:
        return self.keys.points[self.keys.starts[number] : self.keys.starts[number + 1]].astype(float)

    def _probe(self, number: int) -> list[float]:
        """Return values inside the first segments that move, which show whether Blender rounds or holds the curve."""
        frames, values = self._key_points(number).T
        moving = np.flatnonzero(np.diff(values))[:3]
        between = frames[moving] + math.sqrt(0.15) * (frames[moving + 1] - frames[moving])
        return [self.fcurves[number].evaluate(frame) for frame in between.tolist()]

    def jumps(self, start: float = -math.inf, end: float = math.inf) -> Floats:
        """Return the frames in (start, end] at which a value has just jumped, sorted. An open side ends at the keys."""
        keys = self.keys
        frames, values = keys.points.T
        first = float(frames.min(initial=0)) - 1 if math.isinf(start) else start
        last = float(frames.max(initial=0)) if math.isinf(end) else end
        sudden = (keys.interpolation[:-1] == CONSTANT) | (np.diff(frames) < SNAP)
        after = np.flatnonzero(keys.begins_segment & sudden & (np.diff(values) != 0)) + 1
        # Jumps of plain curves are known by now. The others are looked at one by one.
        special = self._modified | self._unusual
        found = [frames[after[~special[keys.curve[after]]]].astype(float)]
        for number in np.flatnonzero(special).tolist():
            curve = self.fcurves[number]
            points = self._key_points(number)
            held = frames[after[keys.curve[after] == number]].astype(float)
            if self._unusual[number] and not self._modified[number]:
                held = np.concatenate([held, discontinuities.of_rounding(curve, points, first, last)])
            found.append(discontinuities.through_modifiers(curve, points, held, first, last))
        every = np.unique(np.concatenate(found))
        return every[(every > first) & (every <= last)]

    @cached_property
    def changing(self) -> Bools:
        """Return for each curve whether its keys, its handles or a modifier may give it more than one value."""
        keys = self.keys
        values = keys.points[:, 1]
        is_curved = keys.interpolation[:-1] == BEZIER
        bulges = np.maximum(np.abs(keys.right[:-1, 1] - values[:-1]), np.abs(keys.left[1:, 1] - values[1:]))
        differs = np.maximum(np.abs(np.diff(values)), bulges * is_curved) > LEAST_CHANGE
        changing = keys.curves_with(keys.begins_segment & differs) | (np.diff(keys.starts) == 0)
        for number in np.flatnonzero(self._modified).tolist():
            changing[number] |= any(m.type not in ("CYCLES", "STEPPED") for m in self.fcurves[number].modifiers)
        return changing

    def flat_values(self) -> list[float | None]:
        """Return for each curve the one value that it has on every frame, or None if it may have others."""
        keys = self.keys
        values = keys.points[:, 1]
        first = np.append(values, 0)[keys.starts[:-1]]
        is_off = (values != first[keys.curve]) | (keys.left[:, 1] != values) | (keys.right[:, 1] != values)
        eases = keys.interpolation > BEZIER  # Some of these swing out between equal keys.
        varies = keys.curves_with(is_off | eases) | self._modified | (np.diff(keys.starts) == 0)
        return [None if own else value for own, value in zip(varies.tolist(), first.tolist(), strict=True)]

    def key_frames(self, start: float, end: float) -> Floats:
        """Return the frames from `start` to `end` that have a key or repeat one. A flat curve's may be left out."""
        keys = self.keys
        frames = keys.points[:, 0]
        if (frames != np.rint(frames)).any():  # Keys between frames cost a sample each.
            frames = frames[self.changing[keys.curve]]
        found = [np.unique(frames).astype(float)]
        for number in np.flatnonzero(self._modified & (np.diff(keys.starts) > 1)).tolist():
            points = self._key_points(number)
            if (points[:, 0] % 1).any():  # Whole frames repeat on whole frames.
                cycles = (m for m in self.fcurves[number].modifiers if m.type == "CYCLES" and not m.mute)
                found += [discontinuities.repeats(modifier, points, points[:, 0], start, end) for modifier in cycles]
        every = np.unique(np.concatenate(found))
        return every[(every >= start) & (every <= end)]

    def evaluate(self, frames: Floats | Sequence[float]) -> Floats:
        """Return the values as (frames, curves), as `FCurve.evaluate` gives them."""
        at = np.asarray(frames, dtype=np.float32).astype(float)
        keys = self.keys
        values = np.zeros((len(self.fcurves), len(at)))
        # Plain curves are interpolated here in bulk. Blender is asked for the rest, and for values in doubt.
        ask_blender = np.ones(values.shape, dtype=bool)
        crowded = keys.curves_with(keys.begins_segment & ~(np.diff(keys.points[:, 0]) > 2 * SNAP))
        plain = ~(self._unusual | crowded)
        for number in np.flatnonzero(self._modified).tolist():
            plain[number] &= all(m.type == "CYCLES" or m.mute for m in self.fcurves[number].modifiers)
        if plain.any() and len(at):
            rows = np.flatnonzero(plain)
            values[rows], unsure, outside = _interpolate(keys, rows, at)
            ask_blender[rows] = unsure | (outside & (self._modified | self._extrapolated)[rows, None])
        for number in np.flatnonzero(ask_blender.any(axis=1)).tolist():
            values[number, ask_blender[number]] = list(
                map(self.fcurves[number].evaluate, at[ask_blender[number]].tolist())
            )
        return values.T


def read_curves(action: Action, action_slot: str | None) -> Curves:
    """Return the curves of one action slot, or with None of all. Keys are read when they are first needed."""
    return Curves(versions.fcurves(action, action_slot))


def takes_effect(curve: FCurve) -> bool:
    """Tell whether the curve is not empty, and neither it nor its group is muted."""
    group = curve.group
    return not (curve.mute or curve.is_empty or (group is not None and group.mute))


def _settings(struct: Any) -> list[Any]:
    found = []
    for prop in struct.bl_rna.properties:
        if prop.identifier not in _MODIFIER_UI:
            value = getattr(struct, prop.identifier)
            if prop.type == "COLLECTION":
                value = [_settings(item) for item in value]
            found.append(tuple(value) if getattr(prop, "is_array", False) else value)
    return found


def _interpolate(keys: Keyframes, rows: Ints, frames: Floats) -> tuple[Floats, Bools, Bools]:
    """Return the values, where they may be wrong, and where the frame is beyond the keys, each as (rows, frames)."""
    x, y = keys.points.T.astype(float)
    first, last = keys.starts[rows, None], keys.starts[rows + 1, None] - 1
    # With the curves laid end to end on one axis, one search serves them all.
    low, high = frames.min() - 1, frames.max() + 1
    axis = np.clip(np.nan_to_num(x), low, high) + keys.curve * (high - low + 1)
    found = np.searchsorted(axis, frames + SNAP + rows[:, None] * (high - low + 1), side="right") - 1
    before = np.clip(found, first, last)
    values = y[before]
    offset = frames - x[before]
    kind = keys.interpolation[before]
    between = (offset > SNAP) & (before < last) & (kind != CONSTANT)
    unsure = (between & (kind > BEZIER)) | (np.abs(np.abs(offset) - SNAP) < SNAP / 10)
    straight = between & (kind == LINEAR)
    key = before[straight]
    values[straight] += (y[key + 1] - y[key]) * offset[straight] / (x[key + 1] - x[key])
    curved = between & (kind == BEZIER)
    if curved.any():
        values[curved], failed = _bezier(keys, before[curved], offset[curved])
        unsure[curved] |= failed
    return values, unsure, (frames < x[first]) | (frames > x[last])


def _bezier(keys: Keyframes, key: Ints, offset: Floats) -> tuple[Floats, Bools]:
    """Return the value `offset` frames after each key, and where no trustworthy one was found."""
    points = keys.points.T.astype(float)
    x0, y0 = points.take(key, 1)
    x1, y1 = keys.right.T.take(key, 1)
    x2, y2 = keys.left.T.take(key + 1, 1)
    x3, y3 = points.take(key + 1, 1)
    span = x3 - x0
    out, back = (x1 - x0) / span, (x3 - x2) / span  # Each handle's share of the span.
    goal = offset / span
    # Blender shortens a handle that reaches past the other key.
    out_excess, back_excess = np.maximum(out, 1), np.maximum(back, 1)
    out, back = out / out_excess, back / back_excess
    y1, y2 = y0 + (y1 - y0) / out_excess, y3 + (y2 - y3) / back_excess
    # Newton's method finds the parameter t at which the segment's time, a cubic from 0 to 1, reaches the goal.
    linear, square, cube = 3 * out, 3 * (1 - back - 2 * out), 3 * (out + back) - 2
    t = goal
    for _ in range(8):
        miss = ((cube * t + square) * t + linear) * t - goal
        slope = (3 * cube * t + 2 * square) * t + linear
        if np.abs(miss).max() < 1e-9:
            break
        t = np.clip(t - miss / np.maximum(slope, 0.05), 0, 1)
    s = 1 - t
    value = s * s * (s * y0 + 3 * t * y1) + t * t * (3 * s * y2 + t * y3)
    is_sure = (np.abs(miss) < 1e-7) & (slope > 0.05) & (out >= 0) & (back >= 0)
    return value, ~is_sure
