"""These are the nodes of a blend tree. See docs/graphs.md.

An input is the name of another node. A weight is a number from 0 to 1, or the name of a parameter, whose value is
clamped to that range. With `sync`, a node's inputs stay in phase; without it, each keeps its own time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Below:
    """This mask covers a joint, by its name in Blender, and all below it."""

    joint: str


@dataclass(frozen=True)
class ClipNode:
    """This node plays one of the actor's clips."""

    clip: str
    loop: bool | None = None  # None takes the index's value.
    speed: float = 1.0  # Negative plays backwards.


@dataclass(frozen=True)
class Lerp:
    """This node gives the input `a` at weight 0, and `b` at weight 1.

    The weight may be a parameter's name. With `sync`, the two stay in phase.
    """

    a: str
    b: str
    weight: float | str = 0.5
    sync: bool = True


@dataclass(frozen=True)
class Additive:
    """This node gives `base`, plus how `overlay` differs from its first frame, or that of the clip `reference`.

    The weight, from 0 to 1 or a parameter's name, scales the difference. Without `sync`, the overlay keeps its own
    time.
    """

    base: str
    overlay: str
    weight: float | str = 1.0
    reference: str | None = None
    sync: bool = False


@dataclass(frozen=True)
class Masked:
    """This node gives `overlay` on the joints of `mask`, and `base` on the others.

    The weight, from 0 to 1 or a parameter's name, is the overlay's. Without `sync`, the overlay keeps its own time.
    """

    base: str
    overlay: str
    mask: Below | Sequence[str]
    weight: float | str = 1.0
    sync: bool = False


@dataclass(frozen=True)
class Blend1D:
    """This node mixes the two inputs that lie around a parameter's value. Beyond the ends, the last one holds.

    `points` maps each input's name to its place. With `sync`, the inputs stay in phase.
    """

    parameter: str
    points: Mapping[str, float]
    sync: bool = True


@dataclass(frozen=True)
class Blend2D:
    """This node mixes inputs that are placed in the plane of the parameters `x` and `y`.

    `points` maps each input's name to its place, where it plays alone. It fades out towards each of the others. With
    `sync`, the inputs stay in phase.
    """

    x: str
    y: str
    points: Mapping[str, tuple[float, float]]
    sync: bool = True


Node: TypeAlias = ClipNode | Lerp | Additive | Masked | Blend1D | Blend2D


def inputs_of(node: Node) -> tuple[str, ...]:
    """Return the names of a node's inputs, with `a` or `base` first."""
    if isinstance(node, ClipNode):
        return ()
    if isinstance(node, Lerp):
        return node.a, node.b
    if isinstance(node, Additive | Masked):
        return node.base, node.overlay
    return tuple(node.points)


def parameters_of(node: Node) -> tuple[str, ...]:
    """Return the names of the parameters that a node reads."""
    if isinstance(node, Blend1D):
        return (node.parameter,)
    if isinstance(node, Blend2D):
        return node.x, node.y
    if not isinstance(node, ClipNode) and isinstance(node.weight, str):
        return (node.weight,)
    return ()
