"""What feeds a shader's input, in the one form that glTF has: factor x image x colour attribute."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import ID, Depsgraph

from ...core.arrays import Floats
from ..blender.text import name_of
from .image_files import has_pixels
from .shader_graph import MAX_VISITS, ScopedSocket
from .walk_order import inputs_first

PropertyPath = tuple[ID, str]  # A datablock, and a data path on it.

_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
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
_SEPARATING = ("SEPARATE_COLOR", "SEPRGB")  # glTF takes single channels of an image by itself.


@dataclass(frozen=True, eq=False)
class ShaderValue:
    """A shader value is a factor, times an image and a colour attribute where it has them.

    The factor is a property's value, or else `function` of the factors of `parts`, which values may share.
    """

    function: Callable[..., Any]  # For a property, it takes the property's value.
    parts: tuple["ShaderValue", ...] = ()
    stored_at: PropertyPath | None = None
    image: ScopedSocket | None = None
    image_channel: ScopedSocket | None = None  # The output of a Separate Color node that the image goes through.
    attribute: str | None = None
    skipped_node: str = ""  # The name of a node that had to be left out.

    @property
    def is_uniform(self) -> bool:
        """Tell whether the value is the same all over the surface."""
        return self.image is None and self.attribute is None

    @property
    def channels(self) -> tuple[PropertyPath, ...]:
        """Return the properties that the factor is computed from."""
        return tuple(dict.fromkeys(step.stored_at for step in self._steps if step.stored_at))

    def factor(self, depsgraph: Depsgraph | None) -> Floats:
        """Return three numbers, equal ones for a scalar, as `depsgraph` has them or with None as the original does.

        A result that is not finite becomes 0, at each step.
        """
        factors: dict[ShaderValue, Floats] = {}
        with np.errstate(all="ignore"):
            for step in self._steps:
                arguments = [factors[part] for part in step.parts]
                if step.stored_at:
                    datablock, path = step.stored_at
                    owner: Any = datablock if depsgraph is None else datablock.evaluated_get(depsgraph)
                    arguments = [owner.path_resolve(path)]
                value = np.resize(np.asarray(step.function(*arguments), dtype=float), 3)
                factors[step] = np.where(np.isfinite(value), value, 0.0)
        return factors[self]

    @cached_property
    def _steps(self) -> list["ShaderValue"]:
        return inputs_first(self, lambda value: value.parts)


def constant(value: float) -> ShaderValue:
    """Return a value that is this number in all three components."""
    return ShaderValue(lambda: value)


def stored(datablock: ID, path: str, part: int | slice = slice(3)) -> ShaderValue:
    """Return a value that reads a property each time. `part` picks among an array's components."""
    return ShaderValue(lambda value: np.array(value, dtype=float, ndmin=1)[part], stored_at=(datablock, path))


def combined(function: Callable[..., Any], *parts: ShaderValue) -> ShaderValue:
    """Return `function` of the parts' factors, with the first image and attribute among them."""
    textured = next((part for part in parts if part.image), None)
    return ShaderValue(
        function,
        parts,
        image=textured.image if textured else None,
        image_channel=textured.image_channel if textured else None,
        attribute=next((part.attribute for part in parts if part.attribute is not None), None),
        skipped_node=next((part.skipped_node for part in parts if part.skipped_node), ""),
    )


def value_feeding(socket: ScopedSocket) -> ShaderValue:
    """Return what feeds an input, as near as glTF can hold it. Nodes beyond `MAX_VISITS` inputs count as left out."""
    inputs: dict[ScopedSocket, list[ScopedSocket]] = {}

    def inputs_of(fed: ScopedSocket) -> list[ScopedSocket]:
        inputs[fed] = _inputs_that_count(fed.source()) if len(inputs) < MAX_VISITS else []
        return inputs[fed]

    values: dict[ScopedSocket, ShaderValue] = {}
    for fed in inputs_first(socket, inputs_of):
        values[fed] = _input_value(fed, [values[each] for each in inputs[fed]])
    return values[socket]


def _inputs_that_count(source: ScopedSocket) -> list[ScopedSocket]:
    """Return the inputs that a node's formula takes or, if it has none, its colour input."""
    if not source.kind:
        return []
    if formula := _formula(source):
        return source.inputs()[: formula[1]]
    color = source.optional_input("Color", "Color1", "Image")
    return [color] if color else []


def _input_value(fed: ScopedSocket, parts: list[ShaderValue]) -> ShaderValue:
    """Return an input's value, given those of the inputs that count of the node that feeds it."""
    source = fed.source()
    if source.kind == "TEX_IMAGE" and not has_pixels(source.node.image):
        if source.socket.name == "Alpha" or fed.socket.name == "Alpha":
            return constant(1)
        source = fed
    if source.kind not in ("", "RGB", "VALUE"):
        value = _output_value(source, parts)
    elif hasattr(source.socket, "default_value"):
        value = stored(source.socket.id_data, source.socket.path_from_id("default_value"))
    else:
        return constant(0.8)
    if fed.socket.type == "VALUE" and source.socket.type == "RGBA":
        return combined(_LUMINANCE.dot, value)
    return value


def _output_value(source: ScopedSocket, parts: list[ShaderValue]) -> ShaderValue:
    node, name = source.node, name_of(source.node)
    if source.kind == "TEX_IMAGE":
        return replace(constant(1), image=source)
    if source.kind == "VERTEX_COLOR":
        return replace(constant(1), attribute=node.layer_name)
    if source.kind == "ATTRIBUTE" and node.attribute_type == "GEOMETRY":
        return replace(constant(1), attribute=node.attribute_name)
    if not parts:
        # The middle of a procedural texture's range gives about its mean colour.
        return replace(constant(0.5), skipped_node=name)
    formula = _formula(source)
    if formula and (all(part.is_uniform for part in parts) or _is_product(source, parts)):
        return combined(formula[0], *parts)
    if source.kind in _SEPARATING:
        return replace(parts[0], image_channel=source)
    if formula:
        return replace(combined(lambda: 1, *parts), parts=(), skipped_node=name)
    # Engines add their own occlusion.
    return parts[0] if source.kind == "AMBIENT_OCCLUSION" else replace(parts[0], skipped_node=name)


def _is_product(source: ScopedSocket, parts: list[ShaderValue]) -> bool:
    """Tell whether the node only multiplies its parts, with one image at most, as glTF does."""
    node = source.node
    if len({part.image.node.image for part in parts if part.image}) > 1:
        return False
    if node.type in ("MIX", "MIX_RGB"):
        amount, _, second = parts
        if not amount.is_uniform:
            return False
        if node.blend_type == "MULTIPLY":
            return second.is_uniform or amount.factor(None)[0] >= 1
        return node.blend_type == "MIX" and source.input(1).source() == source.input(2).source()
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
