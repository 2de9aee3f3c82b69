"""What feeds a shader's input, as an expression that numpy can compute or Cycles can bake."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from bpy.types import ID, Depsgraph

from ...core.arrays import Floats
from .node_dependencies import Dependency
from .node_formulas import MATH
from .walk_order import inputs_first

PropertyPath = tuple[ID, str]  # A datablock, and a data path on it.

_MOST_FACTORS = 16  # A product of a product with itself doubles them.


@dataclass(frozen=True, eq=False)
class ShaderValue:
    """A shader value is three numbers at each point of a surface, equal ones for a scalar.

    It is `fixed`, or a keyed property, or a leaf such as an image, or `function` of its `parts`, which values may
    share. With none of these, only Cycles can compute it.
    """

    function: Callable[..., Any] | None = None  # For a property, it takes the property's value.
    parts: tuple["ShaderValue", ...] = ()  # An image's one part is its coordinates.
    operation: str = ""  # That of a Math or a Vector Math node which gives the value from its parts.
    source: Any = None  # The `ScopedSocket` of the output that gives it, if one does.
    stored_at: PropertyPath | None = None
    fixed: Floats | None = None
    is_leaf: bool = False  # It only looks something up: an image, a UV map, an attribute or the object's colour.
    dependencies: frozenset[Dependency] = frozenset()  # With those of its parts.

    @property
    def kind(self) -> str:
        """Return the type of the node that gives the value, or an empty text."""
        return self.source.kind if self.source else ""

    @cached_property
    def steps(self) -> list["ShaderValue"]:
        """Return the value and all that it is made of, each after its parts. It stops at leaves."""
        return inputs_first(self, lambda value: () if value.is_leaf else value.parts)

    @cached_property
    def all_steps(self) -> list["ShaderValue"]:
        """Return the `steps`, and also those of the images' coordinates."""
        return inputs_first(self, lambda value: value.parts)

    @property
    def leaves(self) -> list["ShaderValue"]:
        """Return the leaves among the `steps`."""
        return [step for step in self.steps if step.is_leaf]

    @property
    def images(self) -> list["ShaderValue"]:
        """Return the outputs of image nodes among `all_steps`."""
        return [step for step in self.all_steps if step.kind == "TEX_IMAGE"]

    @property
    def is_known(self) -> bool:
        """Tell whether `evaluate` can compute the value from its leaves."""
        return all(step.function or step.is_leaf or step.fixed is not None for step in self.steps)

    @property
    def is_uniform(self) -> bool:
        """Tell whether `evaluate` can compute the value with no leaves, so that it is the same all over a surface."""
        return self.is_known and not self.leaves

    @property
    def factors(self) -> tuple["ShaderValue", ...]:
        """Return the values that this is the product of, or else itself."""
        return self.parts if self.operation == "MULTIPLY" else (self,)

    @property
    def channels(self) -> tuple[PropertyPath, ...]:
        """Return the keyed and driven properties that the value is computed from."""
        return tuple(dict.fromkeys(step.stored_at for step in self.all_steps if step.stored_at))

    def is_always(self, number: float) -> bool:
        """Tell whether the value is fixed at this number."""
        return self.fixed is not None and bool((self.fixed == number).all())

    def evaluate(
        self, depsgraph: Depsgraph | None = None, leaf: Callable[["ShaderValue"], Any] = lambda _: 0.5
    ) -> Floats:
        """Return the value as (..., 3), with keyed properties as `depsgraph` has them, or with None the originals.

        `leaf` gives each leaf's value, and that of whatever only Cycles can compute. By default that is 0.5, which is
        about the mean of a procedural texture.
        """
        results: dict[ShaderValue, Floats] = {}
        for step in self.steps:
            if step.fixed is not None:
                results[step] = step.fixed
            elif step.function is None:
                results[step] = _computed(leaf, step)
            elif step.stored_at:
                datablock, path = step.stored_at
                owner: Any = datablock if depsgraph is None else datablock.evaluated_get(depsgraph)
                results[step] = _computed(step.function, owner.path_resolve(path))
            else:
                results[step] = _computed(step.function, *(results[part] for part in step.parts))
        return results[self]


def _computed(function: Callable[..., Any], *arguments: Any) -> Floats:
    """Return a function's result as (..., 3). What is not finite becomes 0, as in Blender's own nodes."""
    with np.errstate(all="ignore"):
        result = np.asarray(function(*arguments), dtype=float) * np.ones(3)
    return np.where(np.isfinite(result), result, 0.0)


def constant(value: Any) -> ShaderValue:
    """Return the value that is fixed at this number, or at these three."""
    return ShaderValue(fixed=_computed(lambda: value))


ZERO, ONE = constant(0), constant(1)


def dependencies_in(values: Iterable[ShaderValue]) -> frozenset[Dependency]:
    """Return all that any of the values depends on."""
    return frozenset().union(*(value.dependencies for value in values))


def combined(function: Callable[..., Any] | None, *parts: ShaderValue, **more: Any) -> ShaderValue:
    """Return `function` of the parts, worked out if they are fixed. `more` are further fields."""
    if function and all(part.fixed is not None for part in parts):
        return constant(_computed(function, *(part.fixed for part in parts)))
    dependencies = dependencies_in(parts).union(more.pop("dependencies", ()))
    return ShaderValue(function, parts, dependencies=dependencies, **more)


def calculated(operation: str, *parts: ShaderValue) -> ShaderValue:
    """Return what a Vector Math node with this operation makes of the parts."""
    return combined(MATH[operation], *parts, operation=operation)


def product(*values: ShaderValue) -> ShaderValue:
    """Return the product of the values. Of its `factors` at most one is fixed, and none is 1."""
    factors = [factor for value in values for factor in value.factors]
    if len(factors) > _MOST_FACTORS:
        factors = list(values)
    fixed = constant(np.prod([factor.fixed for factor in factors if factor.fixed is not None], axis=0))
    others = [factor for factor in factors if factor.fixed is None]
    if not others or fixed.is_always(0):
        return fixed
    parts = others if fixed.is_always(1) else [*others, fixed]
    if len(parts) == 1:
        return parts[0]
    return combined(lambda *numbers: reduce(np.multiply, numbers), *parts, operation="MULTIPLY")


def total(first: ShaderValue, second: ShaderValue) -> ShaderValue:
    """Return the sum of two values."""
    if first.is_always(0) or second.is_always(0):
        return second if first.is_always(0) else first
    return calculated("ADD", first, second)


def one_minus(value: ShaderValue) -> ShaderValue:
    """Return 1 minus the value."""
    is_inverted = value.operation == "SUBTRACT" and value.parts[0].is_always(1)
    return value.parts[1] if is_inverted else calculated("SUBTRACT", ONE, value)


def mixed(share: ShaderValue, first: ShaderValue, second: ShaderValue) -> ShaderValue:
    """Return `first` where `share` is 0, and `second` where it is 1. It is a product or one side wherever it can be."""
    are_equal = first is second or (first.fixed is not None and np.array_equal(first.fixed, second.fixed))  # type: ignore[arg-type]
    if are_equal or share.is_always(0):
        return first
    if share.is_always(1):
        return second
    return total(product(one_minus(share), first), product(share, second))


def saturated(value: ShaderValue) -> ShaderValue:
    """Return the value clamped to 0 and 1."""
    if value.operation in ("SATURATE", "LESS_THAN", "GREATER_THAN"):
        return value
    return combined(lambda numbers: np.clip(numbers, 0, 1), value, operation="SATURATE")


def unsaturated(value: ShaderValue) -> ShaderValue:
    """Return the value without a last clamp to 0 and 1, for a place that clamps it anyway."""
    if value.operation != "SATURATE":
        return value
    (inner,) = value.parts
    return inner if inner.source or inner.operation == "MULTIPLY" else value  # Cycles could not be given another.


def weighted_sum(value: ShaderValue, weights: Any) -> ShaderValue:
    """Return the dot product of the value with three weights."""
    return combined(_dot, value, constant(weights), operation="DOT_PRODUCT")


def _dot(first: Floats, second: Floats) -> Floats:
    return (first * second).sum(axis=-1, keepdims=True)


def affine_form(value: ShaderValue, leaf: Callable[[ShaderValue, Floats], Any], low: Floats, high: Floats) -> Any:
    """Return a known value as an affine function of some variables between `low` and `high`, or None if it is not one.

    `leaf` gives a leaf's value from (samples, variables). The result is (variables + 1, 3): a row of coefficients for
    each variable, and the constant.
    """
    # Trying it out needs no rule for each node, and sees through clamps that never act.
    count = len(low)
    shares = np.vstack([np.eye(count), np.zeros(count), np.ones(count), np.random.default_rng(0).random((250, count))])
    samples = low + shares * (high - low)
    results = np.broadcast_to(value.evaluate(leaf=lambda step: leaf(step, samples)), (len(samples), 3))
    slopes = (results[:count] - results[count]) / (high - low)[:, None]
    offset = results[count] - np.einsum("v,vc->c", low, slopes)
    predicted = np.einsum("sv,vc->sc", samples, slopes) + offset
    return np.round(np.vstack([slopes, offset]), 9) if np.allclose(predicted, results, atol=1e-4) else None
