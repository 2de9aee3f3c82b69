"""Reads what feeds the inputs of one material's nodes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import ID, Image

from ...core.arrays import Floats
from ..animation.keyed_channels import KeyedChannels
from ..blender.image_files import has_alpha, is_lost
from ..blender.text import name_of
from .node_dependencies import OBJECT, Dependency, dependencies_of, stand_in_for
from .node_formulas import LUMINANCE, blend_type, clamps, formula_of
from .shader_graph import ScopedSocket
from .shader_values import ONE, ShaderValue, combined, constant, mixed, product, saturated, weighted_sum
from .walk_order import inputs_first

# Where a walk gives up. It visits a node once for each use of its group, and nested groups multiply those.
MAX_VISITS = 10_000

_LEAVES = ("TEX_IMAGE", "UVMAP", "VERTEX_COLOR", "ATTRIBUTE", "OBJECT_INFO")
_RENDERED_UV = ShaderValue(is_leaf=True, dependencies=frozenset({Dependency("uv")}))

# It gives the three numbers of an output that depends on the object, or None if they are not the same all over it.
ObjectLookup = Callable[[ScopedSocket], Floats | None]


class TooManyNodesError(Exception):
    """A material has more than `MAX_VISITS` outputs in use, counting a group's once for each use."""


class ValueReader:
    """A value reader gives one value for each output, however many inputs that feeds.

    Only what `keyed` says may change stays a property. `stand_ins` has the outputs that count as plain numbers: those
    that `look_up` knows, those of the `view_dependent` nodes, and those of images without pixels, which with None count
    as not linked.
    """

    def __init__(self, keyed: KeyedChannels, look_up: ObjectLookup) -> None:
        self.stand_ins: dict[ScopedSocket, Floats | None] = {}
        self.view_dependent: dict[str, None] = {}  # The nodes' names, in order.
        self.images: dict[Image, bool] = {}  # All that were met, and whether each is lost.
        self._keyed = keyed
        self._look_up = look_up
        self._values: dict[ScopedSocket, ShaderValue] = {}
        self._visits = 0

    def read(self, fed: ScopedSocket) -> ShaderValue:
        """Return the value of an input. It raises `TooManyNodesError`, and KitbakeError for an image as `is_lost`."""
        if (last := self._output_feeding(fed)) and last not in self._values:
            for source in inputs_first(last, self._unread_outputs_feeding):
                self._values[source] = self._output_value(source)
        return self._input_value(fed)

    def stored(self, datablock: ID, path: str, part: int | slice = slice(3)) -> ShaderValue:
        """Return the value of a property. `part` picks among an array's components."""
        value = ShaderValue(lambda numbers: np.array(numbers, float, ndmin=1)[part], stored_at=(datablock, path))
        return value if path in self._keyed.paths(datablock) else constant(value.evaluate())

    def visit(self) -> None:
        """Count one more output against the limit, or raise `TooManyNodesError`."""
        self._visits += 1
        if self._visits > MAX_VISITS:
            raise TooManyNodesError

    def _output_feeding(self, fed: ScopedSocket) -> ScopedSocket | None:
        source = fed.source()
        if source.kind in ("TEX_IMAGE", "TEX_ENVIRONMENT") and self._is_blank(source.node.image):
            is_alpha = "Alpha" in (source.socket.name, fed.socket.name)
            self.stand_ins[source] = ONE.fixed if source.socket.name == "Alpha" else None
            self._values[source] = ONE
            return source if is_alpha else None
        return source if source.kind and source.socket.type != "SHADER" else None

    def _unread_outputs_feeding(self, source: ScopedSocket) -> list[ScopedSocket]:
        self.visit()
        found = map(self._output_feeding, _inputs_that_count(source))
        return [output for output in found if output and output not in self._values]

    def _input_value(self, fed: ScopedSocket) -> ShaderValue:
        if output := self._output_feeding(fed):
            value = self._values.get(output, ONE)  # It is missing on a cycle through a group.
        else:
            output = fed if fed.source().kind else fed.source()
            value = self._socket_value(output.socket)
        kind = fed.narrowed_from(is_constant=not value.dependencies and output.kind != "RGB")
        if output.is_scalar or not kind:
            return value
        return weighted_sum(value, LUMINANCE if kind == "RGBA" else 1 / 3)

    def _socket_value(self, socket: Any) -> ShaderValue:
        if socket.type not in ("VALUE", "INT", "BOOLEAN", "RGBA", "VECTOR"):
            return constant(0)
        tree = socket.id_data
        numbers = np.array(socket.default_value, float, ndmin=1)
        if self._keyed.paths(tree) and len(numbers) != 2:
            with suppress(UnicodeError):  # Python can spell no path through a name that is not UTF-8.
                return self.stored(tree, socket.path_from_id("default_value"))
        return constant([*numbers, 0] if len(numbers) == 2 else numbers[:3])

    def _output_value(self, source: ScopedSocket) -> ShaderValue:
        if source.kind in ("RGB", "VALUE"):
            return self._socket_value(source.socket)
        dependencies = dependencies_of(source)
        numbers: Any = stand_in_for(source)
        if numbers is not None or (source.kind == "AMBIENT_OCCLUSION" and not source.node.only_local):
            self.view_dependent[name_of(source.node)] = None
        elif OBJECT in dependencies:
            numbers = self._look_up(source)
        if numbers is not None:
            self.stand_ins[source] = constant(numbers).fixed
            return constant(numbers)
        parts = [self._input_value(fed) for fed in _inputs_that_count(source)]
        if source.kind == "TEX_IMAGE":
            if source.socket.name == "Alpha" and source.node.extension != "CLIP" and not has_alpha(source.node.image):
                return ONE
            parts = parts if source.input("Vector").source().kind else [_RENDERED_UV]
        if formula := formula_of(source):
            value = _simplified(source, parts)
            if value is None:
                operation = getattr(source.node, "operation", "")
                value = combined(formula[0], *parts, operation=operation)
            value = saturated(value) if clamps(source) else value
            # One that is a part's own value has a source already, or needs none.
            return value if value.source or value.fixed is not None else replace(value, source=source)
        is_leaf = source.kind in _LEAVES or (source.kind, source.socket.name) == ("TEX_COORD", "UV")
        value = combined(None, *parts, source=source, is_leaf=is_leaf, dependencies=dependencies)
        return saturated(value) if clamps(source) else value

    def _is_blank(self, image: Image | None) -> bool:
        if image and image not in self.images:
            self.images[image] = is_lost(image)
        return not image or self.images[image]


def _inputs_that_count(source: ScopedSocket) -> list[ScopedSocket]:
    if stand_in_for(source) is not None:
        return []
    formula = formula_of(source)
    return source.inputs()[: formula[1] if formula else None]


def _simplified(source: ScopedSocket, parts: list[ShaderValue]) -> ShaderValue | None:
    """Return what a node that multiplies or mixes gives, in a form that shows its factors. Else return None."""
    if source.kind in ("MATH", "VECT_MATH") and source.node.operation in ("MULTIPLY", "SCALE"):
        return product(*parts)
    if not (blend := blend_type(source)):
        return None
    share, first, second = parts
    share = saturated(share) if getattr(source.node, "clamp_factor", True) else share
    if blend == "MULTIPLY":
        return product(first, mixed(share, ONE, second))
    return mixed(share, first, second) if blend == "MIX" or share.is_always(0) else None
