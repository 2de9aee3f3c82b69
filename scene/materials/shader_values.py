"""What feeds a shader's input, in the one form that glTF has: factor x image x colour attribute."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import ID, Depsgraph, Image

from ...core.arrays import Floats
from ..blender.text import name_of
from .shader_graph import MAX_DEPTH, ScopedSocket

PropertyPath = tuple[ID, str]  # A datablock, and a data path on it.

_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
_MAX_NODES = 2000
_MATH: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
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
    **{name: _MATH[name] for name in ("ADD", "SUBTRACT", "MULTIPLY")},
}
# glTF takes single channels of an image by itself, and engines add their own occlusion.
_HARMLESS = ("SEPARATE_COLOR", "SEPRGB", "AMBIENT_OCCLUSION")


@dataclass(frozen=True)
class ShaderValue:
    """A shader value is a factor, times an image and a colour attribute where it has them.

    `channels` lists the properties that the factor is computed from.
    """

    factor: Callable[[Depsgraph | None], Floats]  # Three numbers; equal ones for a scalar. None reads the original.
    channels: tuple[PropertyPath, ...] = ()
    image: ScopedSocket | None = None
    attribute: str | None = None
    skipped_node: str = ""  # The name of a node that had to be left out.

    @property
    def is_uniform(self) -> bool:
        """Tell whether the value is the same all over the surface."""
        return self.image is None and self.attribute is None


def constant(value: float) -> ShaderValue:
    """Return a value that is this number in all three components."""
    return ShaderValue(lambda _: np.full(3, value, dtype=float))


def stored(datablock: ID, path: str, part: int | slice = slice(3)) -> ShaderValue:
    """Return a value that reads a property each time. `part` picks among an array's components."""

    def read(depsgraph: Depsgraph | None) -> Floats:
        owner = datablock if depsgraph is None else datablock.evaluated_get(depsgraph)
        value: Any = owner.path_resolve(path)
        return np.resize(np.array(value, dtype=float, ndmin=1)[part], 3)

    return ShaderValue(read, ((datablock, path),))


def combined(function: Callable[..., Any], *parts: ShaderValue) -> ShaderValue:
    """Return `function` of the parts' factors, with the first image and attribute among them.

    A result that is not finite becomes 0.
    """

    def factor(depsgraph: Depsgraph | None) -> Floats:
        with np.errstate(all="ignore"):
            value = np.resize(np.asarray(function(*(part.factor(depsgraph) for part in parts)), dtype=float), 3)
        return np.where(np.isfinite(value), value, 0.0)

    return ShaderValue(
        factor,
        tuple(dict.fromkeys(channel for part in parts for channel in part.channels)),
        next((part.image for part in parts if part.image), None),
        next((part.attribute for part in parts if part.attribute is not None), None),
        next((part.skipped_node for part in parts if part.skipped_node), ""),
    )


def has_pixels(image: Image | None) -> bool:
    """Tell whether there is an image and Blender can load it."""
    return image is not None and image.size[0] > 0


def value_feeding(socket: ScopedSocket) -> ShaderValue:
    """Return what feeds an input, as near as glTF can hold it."""
    return _Tracer().input(socket, 0)


class _Tracer:
    """This follows links upstream, and gives up past `MAX_DEPTH` or `_MAX_NODES`."""

    def __init__(self) -> None:
        self.visits = 0

    def input(self, fed: ScopedSocket, depth: int) -> ShaderValue:
        source = fed.source()
        self.visits += 1
        if source.kind == "TEX_IMAGE" and not has_pixels(source.node.image):
            if source.socket.name == "Alpha" or fed.socket.name == "Alpha":
                return constant(1)
            source = fed
        if source.kind in ("", "RGB", "VALUE"):
            if not hasattr(source.socket, "default_value"):
                return constant(0.8)
            value = stored(source.socket.id_data, source.socket.path_from_id("default_value"))
        elif depth < MAX_DEPTH and self.visits < _MAX_NODES:
            value = self.output(source, depth + 1)
        else:
            value = replace(constant(0.5), skipped_node=name_of(source.node))
        if fed.socket.type == "VALUE" and source.socket.type == "RGBA":
            return combined(_LUMINANCE.dot, value)
        return value

    def output(self, source: ScopedSocket, depth: int) -> ShaderValue:
        node, name = source.node, name_of(source.node)
        if source.kind == "TEX_IMAGE":
            return replace(constant(1), image=source)
        if source.kind == "VERTEX_COLOR":
            return replace(constant(1), attribute=node.layer_name)
        if source.kind == "ATTRIBUTE" and node.attribute_type == "GEOMETRY":
            return replace(constant(1), attribute=node.attribute_name)
        formula = _formula(source)
        if formula is not None:
            function, count = formula
            parts = [self.input(source.input(number), depth) for number in range(count)]
            if all(part.is_uniform for part in parts) or _is_product(node, parts):
                return combined(function, *parts)
            if source.kind not in _HARMLESS:
                return replace(combined(function, *parts), factor=constant(1).factor, channels=(), skipped_node=name)
        color = source.optional_input("Color", "Color1", "Image")
        if color is None:
            # The middle of a procedural texture's range gives about its mean colour.
            return replace(constant(0.5), skipped_node=name)
        passed = self.input(color, depth)
        return passed if source.kind in _HARMLESS else replace(passed, skipped_node=name)


def _is_product(node: Any, parts: list[ShaderValue]) -> bool:
    """Tell whether the node only multiplies its parts, with one image at most, as glTF does."""
    if len({part.image.node.image for part in parts if part.image}) > 1:
        return False
    if node.type in ("MIX", "MIX_RGB"):
        amount, _, second = parts
        is_whole = amount.factor(None)[0] >= 1
        return node.blend_type == "MULTIPLY" and amount.is_uniform and (is_whole or second.is_uniform)
    return node.type in ("MATH", "VECT_MATH") and node.operation == "MULTIPLY"


def _formula(source: ScopedSocket) -> tuple[Callable[..., Any], int] | None:
    """Return the node's output as a function of its first inputs and how many those are, or None if it is unknown."""
    node, kind = source.node, source.kind

    def clamped(value: Any) -> Any:
        return np.clip(value, 0, 1) if getattr(node, "use_clamp", 0) or getattr(node, "clamp_result", 0) else value

    if kind in ("MATH", "VECT_MATH") and node.operation in _MATH:
        operation = _MATH[node.operation]
        count = operation.nin if isinstance(operation, np.ufunc) else operation.__code__.co_argcount
        return lambda *values: clamped(operation(*values)), count
    if kind in ("MIX", "MIX_RGB"):
        blend = _BLENDS.get(node.blend_type if source.socket.type == "RGBA" else "MIX")
        limits = (0, 1) if getattr(node, "clamp_factor", True) else (-np.inf, np.inf)
        if blend is None:
            return None
        return lambda t, a, b: clamped(a + np.clip(t, *limits) * (blend(a, b) - a)), 3
    if kind == "VALTORGB":
        part = 3 if source.socket.name == "Alpha" else slice(3)
        return lambda t: node.color_ramp.evaluate(t[0])[part], 1
    if kind == "MAP_RANGE" and node.interpolation_type == "LINEAR":
        limits = (0, 1) if node.clamp else (-np.inf, np.inf)
        return lambda x, a, b, c, d: c + np.clip((x - a) / (b - a), *limits) * (d - c), 5
    mode = getattr(node, "mode", "RGB")
    if kind in ("COMBXYZ", "COMBINE_COLOR") and mode in ("RGB", "HSV"):
        return lambda x, y, z: (x[0], y[0], z[0]) if mode == "RGB" else colorsys.hsv_to_rgb(x[0] % 1, y[0], z[0]), 3
    if kind in ("SEPXYZ", "SEPARATE_COLOR") and mode == "RGB":
        component = list(node.outputs).index(source.socket)
        return lambda value: value[component], 1
    return _PLAIN_FORMULAS.get(kind)


def _shift_hue(hue: Floats, saturation: Floats, value: Floats, amount: Floats, color: Floats) -> Floats:
    h, s, v = colorsys.rgb_to_hsv(*np.maximum(color, 0))
    shifted = colorsys.hsv_to_rgb((h + hue[0] + 0.5) % 1, np.clip(s * saturation[0], 0, 1), v * value[0])
    return color + amount * (shifted - color)


_PLAIN_FORMULAS: dict[str, tuple[Callable[..., Any], int]] = {
    "INVERT": (lambda t, color: color + t * (1 - 2 * color), 2),
    "CLAMP": (np.clip, 3),
    "GAMMA": (np.power, 2),
    "RGBTOBW": (_LUMINANCE.dot, 1),
    "HUE_SAT": (_shift_hue, 5),
}
