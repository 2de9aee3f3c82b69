"""What an animation graph holds, once its transition sets are expanded. See docs/graphs.md."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ...core.blend_nodes import Node

ANY_STATE = "*"
SCHEMA = Path(__file__).with_name("graph.xsd")

COMPARISONS = {
    "above": (">", operator.gt),
    "atLeast": (">=", operator.ge),
    "below": ("<", operator.lt),
    "atMost": ("<=", operator.le),
    "equals": ("=", operator.eq),
}


@dataclass(frozen=True)
class Parameter:
    default: float
    minimum: float  # The range for a slider. Values outside it are allowed.
    maximum: float


@dataclass(frozen=True)
class Condition:
    parameter: str
    comparison: str  # One of COMPARISONS.
    value: float

    def holds(self, parameters: Mapping[str, float]) -> bool:
        return bool(COMPARISONS[self.comparison][1](parameters[self.parameter], self.value))

    def __str__(self) -> str:
        return f"{self.parameter} {COMPARISONS[self.comparison][0]} {self.value:g}"


@dataclass(frozen=True)
class Transition:
    to_state: str
    blend_time: float = 0.0
    action: str | None = None  # With none, and not `default`, it is taken as soon as its conditions hold.
    conditions: tuple[Condition, ...] = ()
    default: bool = False
    after: float | None = None  # Seconds in the state; None is the clip's end.


@dataclass(frozen=True)
class Tree:
    nodes: Mapping[str, Node]
    output: str


@dataclass(frozen=True)
class Split:
    root_bone: str
    lower: "StateContent"
    upper: "StateContent"


StateContent: TypeAlias = Tree | Split | None  # None keeps the previous state.


@dataclass(frozen=True)
class Graph:
    initial_state: str
    parameters: Mapping[str, Parameter]
    states: Mapping[str, StateContent]
    transitions: Mapping[str, tuple[Transition, ...]]  # By state, or ANY_STATE; the first that applies wins.

    @property
    def actions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(t.action for leaving in self.transitions.values() for t in leaving if t.action))


def motions_in(motion: StateContent) -> Iterator[StateContent]:
    """`motion`, and all halves within it."""
    yield motion
    if isinstance(motion, Split):
        yield from motions_in(motion.lower)
        yield from motions_in(motion.upper)
