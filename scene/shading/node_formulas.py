"""Blender's commonest nodes as numpy functions of (..., 3) arrays. Cycles computes all others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import Floats
from .shader_graph import ScopedSocket

Formula = tuple[Callable[..., Any], int]  # A function, and how many of the node's inputs it takes.

LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
MATH: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "SCALE": np.multiply,
    "DIVIDE": np.divide,
    "POWER": np.power,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "MODULO": np.fmod,
    "FLOORED_MODULO": np.mod,
    "LESS_THAN": np.less,
    "GREATER_THAN": np.greater,
    "ABSOLUTE": np.abs,
    "SQRT": np.sqrt,
    "SINE": np.sin,
    "COSINE": np.cos,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "RADIANS": np.radians,
    "ROUND": lambda a: np.floor(a + 0.5),
    "FRACT": lambda a: a % 1,
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
}
_BLENDS: dict[str, Callable[..., Any]] = {
    "MIX": lambda a, b: b,
    "SCREEN": lambda a, b: a + b - a * b,
    "DARKEN": np.minimum,
    "LIGHTEN": np.maximum,
    **{name: MATH[name] for name in ("ADD", "SUBTRACT", "MULTIPLY")},
}
_CHANNEL_HUES = np.array([0, 2, 4])  # In sixths of a turn.
_RAMP_STEPS = np.linspace(0, 1, 257)  # Cycles, too, looks a ramp up in a table.


def formula_of(source: ScopedSocket) -> Formula | None:
    """Return how a node computes this output, or None if that is left to Cycles. See `clamps` for its last step."""
    node, kind = source.node, source.kind
    mode = getattr(node, "mode", "RGB")
    if kind in ("MATH", "VECT_MATH") and node.operation in MATH:
        operation = MATH[node.operation]
        return operation, operation.nin if isinstance(operation, np.ufunc) else operation.__code__.co_argcount
    if blend := _BLENDS.get(blend_type(source)):
        limits = (0, 1) if getattr(node, "clamp_factor", True) else (-np.inf, np.inf)
        return lambda t, a, b: a + np.clip(t, *limits) * (blend(a, b) - a), 3
    if kind == "VALTORGB":
        return _ramp(source), 1
    if kind == "MAP_RANGE" and node.interpolation_type == "LINEAR":
        limits = (0, 1) if node.clamp else (-np.inf, np.inf)
        return lambda x, a, b, c, d: c + np.clip((x - a) / (b - a), *limits) * (d - c), 5
    if kind in ("COMBXYZ", "COMBINE_COLOR") and mode in ("RGB", "HSV"):
        return _joined if mode == "RGB" else _from_hsv, 3
    if kind in ("SEPXYZ", "SEPARATE_COLOR") and mode == "RGB":
        component = list(node.outputs).index(source.socket)
        return lambda value: value[..., component, None], 1
    if kind == "MAPPING" and node.vector_type in _MAPPINGS:
        return _MAPPINGS[node.vector_type]
    if kind == "CLAMP" and node.clamp_type == "MINMAX":
        return np.clip, 3
    return _PLAIN_FORMULAS.get(kind)


def blend_type(source: ScopedSocket) -> str:
    """Return how a Mix node blends, or an empty text for any other node."""
    if source.kind not in ("MIX", "MIX_RGB"):
        return ""
    return source.node.blend_type if source.socket.type == "RGBA" else "MIX"


def clamps(source: ScopedSocket) -> bool:
    """Tell whether the node clamps this output to 0 and 1."""
    if source.kind == "MIX":
        return source.socket.type == "RGBA" and source.node.clamp_result
    return source.kind in ("MATH", "MIX_RGB") and source.node.use_clamp


def _ramp(source: ScopedSocket) -> Callable[[Floats], Floats]:
    ramp = source.node.color_ramp

    def look_up(position: Floats) -> Floats:
        table = np.array([ramp.evaluate(step) for step in _RAMP_STEPS])
        columns = table.T[3:] if source.socket.name == "Alpha" else table.T[:3]
        if ramp.interpolation == "CONSTANT":
            position = np.floor(position * (len(table) - 1)) / (len(table) - 1)
        return np.stack([np.interp(position[..., 0], _RAMP_STEPS, column) for column in columns], axis=-1)

    return look_up


def _joined(*scalars: Floats) -> Floats:
    return np.stack([scalar[..., 0] for scalar in np.broadcast_arrays(*scalars)], axis=-1)


def _from_hsv(hue: Floats, saturation: Floats, value: Floats) -> Floats:
    pure = np.clip(np.abs((hue * 6 - _CHANNEL_HUES) % 6 - 3) - 1, 0, 1)
    return value * (1 + saturation * (pure - 1))


def _shift_hue(hue: Floats, saturation: Floats, value: Floats, amount: Floats, color: Floats) -> Floats:
    most, spread = color.max(axis=-1, keepdims=True), np.ptp(color, axis=-1, keepdims=True)
    # Each channel's candidate for the hue. That of the largest channel counts.
    sixths = np.nan_to_num((np.roll(color, -1, axis=-1) - np.roll(color, 1, axis=-1)) / spread) + _CHANNEL_HUES
    own_hue = np.take_along_axis(sixths, color.argmax(axis=-1, keepdims=True), axis=-1) / 6
    own_saturation = np.where(most != 0, spread / most, 0)
    shifted = _from_hsv(own_hue + hue + 0.5, np.clip(own_saturation * saturation, 0, 1), most * value)
    return np.maximum(color + amount * (shifted - color), 0)


def _turned(vector: Floats, angles: Floats, axes: tuple[int, ...] = (0, 1, 2)) -> Floats:
    """Return the vector turned about these axes in order, each by its component of `angles`."""
    parts = list(np.moveaxis(vector, -1, 0))
    for axis in axes:
        cosine, sine, a, b = np.cos(angles[..., axis]), np.sin(angles[..., axis]), (axis + 1) % 3, (axis + 2) % 3
        parts[a], parts[b] = cosine * parts[a] - sine * parts[b], sine * parts[a] + cosine * parts[b]
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


_MAPPINGS: dict[str, Formula] = {
    "POINT": (lambda vector, location, angles, scale: _turned(vector * scale, angles) + location, 4),
    "VECTOR": (lambda vector, angles, scale: _turned(vector * scale, angles), 3),
    "TEXTURE": (lambda vector, location, angles, scale: _turned(vector - location, -angles, (2, 1, 0)) / scale, 4),
}
_PLAIN_FORMULAS: dict[str, Formula] = {
    "INVERT": (lambda t, color: color + t * (1 - 2 * color), 2),
    "GAMMA": (lambda color, gamma: np.where(color > 0, color**gamma, color), 2),
    "RGBTOBW": (lambda color: (color * LUMINANCE).sum(axis=-1, keepdims=True), 1),
    "HUE_SAT": (_shift_hue, 5),
}
