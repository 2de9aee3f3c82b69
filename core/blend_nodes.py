"""The nodes of a blend tree. Inputs are the names of other nodes; a weight is a number or a parameter's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Below:
    """As a mask: this joint and all below it."""

    joint: str


@dataclass(frozen=True)
class ClipNode:
    clip: str
    loop: bool | None = None  # None takes the index's value.
    speed: float = 1.0  # Negative plays backwards.


@dataclass(frozen=True)
class Lerp:
    """`a` at weight 0, `b` at weight 1."""

    a: str
    b: str
    weight: float | str = 0.5
    sync: bool = True


@dataclass(frozen=True)
class Additive:
    """`base`, plus how `overlay` differs from its own first frame or from that of the clip `reference`."""

    base: str
    overlay: str
    weight: float | str = 1.0
    reference: str | None = None
    sync: bool = False


@dataclass(frozen=True)
class Masked:
    """`overlay` on the joints of `mask`, `base` on the others."""

    base: str
    overlay: str
    mask: Below | Sequence[str]
    weight: float | str = 1.0
    sync: bool = False


@dataclass(frozen=True)
class Blend1D:
    """Inputs placed along a parameter."""

    parameter: str
    points: Mapping[str, float]
    sync: bool = True


@dataclass(frozen=True)
class Blend2D:
    """Inputs placed in the plane of two parameters."""

    x: str
    y: str
    points: Mapping[str, tuple[float, float]]
    sync: bool = True


Node: TypeAlias = ClipNode | Lerp | Additive | Masked | Blend1D | Blend2D


def inputs_of(node: Node) -> tuple[str, ...]:
    if isinstance(node, ClipNode):
        return ()
    if isinstance(node, Lerp):
        return node.a, node.b
    return (node.base, node.overlay) if isinstance(node, Additive | Masked) else tuple(node.points)


def parameters_of(node: Node) -> tuple[str, ...]:
    if isinstance(node, Blend1D):
        return (node.parameter,)
    if isinstance(node, Blend2D):
        return node.x, node.y
    return () if isinstance(node, ClipNode) or not isinstance(node.weight, str) else (node.weight,)
