"""These types hold an animation graph, once its transition sets are expanded. See docs/graphs.md."""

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
    """A parameter is a number that the game sets, and that blends and conditions read."""

    default: float
    minimum: float  # The range for a slider. Values outside it are allowed.
    maximum: float


@dataclass(frozen=True)
class Condition:
    """A condition compares a parameter with a fixed value."""

    parameter: str
    comparison: str  # One of COMPARISONS.
    value: float

    def holds(self, parameters: Mapping[str, float]) -> bool:
        """Tell whether the comparison is true for these values of the graph's parameters."""
        return bool(COMPARISONS[self.comparison][1](parameters[self.parameter], self.value))

    def __str__(self) -> str:
        return f"{self.parameter} {COMPARISONS[self.comparison][0]} {self.value:g}"


@dataclass(frozen=True)
class Transition:
    """A transition leads to a state, blending for `blend_time` seconds."""

    to_state: str
    blend_time: float = 0.0
    action: str | None = None  # With none, and not `default`, it is taken as soon as its conditions hold.
    conditions: tuple[Condition, ...] = ()
    default: bool = False
    after: float | None = None  # Seconds in the state; None is the clip's end.


@dataclass(frozen=True)
class StateTree:
    """This holds a blend tree's nodes by name, and names the one that gives the pose."""

    nodes: Mapping[str, Node]
    output: str


@dataclass(frozen=True)
class Split:
    """A split plays `upper` from `root_bone` on, and `lower` on the rest of the body."""

    root_bone: str
    lower: "StateContent"
    upper: "StateContent"


StateContent: TypeAlias = StateTree | Split | None  # None keeps the previous state.


@dataclass(frozen=True)
class Graph:
    """A graph holds states, what each plays, and the transitions between them."""

    initial_state: str
    parameters: Mapping[str, Parameter]
    states: Mapping[str, StateContent]
    transitions: Mapping[str, tuple[Transition, ...]]  # By state, or ANY_STATE; the first that applies wins.

    @property
    def actions(self) -> tuple[str, ...]:
        """Return the name of every action that starts a transition, each once."""
        return tuple(dict.fromkeys(t.action for leaving in self.transitions.values() for t in leaving if t.action))


def contents_in(content: StateContent) -> Iterator[StateContent]:
    """Yield a state's content, and then that of all halves within it."""
    yield content
    if isinstance(content, Split):
        yield from contents_in(content.lower)
        yield from contents_in(content.upper)
