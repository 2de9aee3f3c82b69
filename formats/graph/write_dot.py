"""Writes a graph in Graphviz's DOT language."""

from collections.abc import Iterator
from itertools import islice

from ...core.blend_nodes import ClipNode, parameters_of
from ...core.problem import printable
from .model import ANY_STATE, Graph, Split, StateContent, Transition

_WIDEST = 60  # Characters in a line of a label.
_TALLEST = 12


def encode_dot(graph: Graph) -> str:
    """Return a box for each state, and an arrow for each transition with what starts it and its blend time."""
    lines = [
        "digraph animationGraph {",
        "  rankdir=LR;",
        '  node [shape=box, style="rounded,filled", fillcolor="#eef3f8", fontname="Helvetica", fontsize=11];',
        '  edge [fontname="Helvetica", fontsize=10];',
    ]
    for name, content in graph.states.items():
        border = ", peripheries=2" if name == graph.initial_state else ""
        lines.append(f"  {_quoted(name)} [label={_label(name, *islice(_contents(content), _TALLEST))}{border}];")
    if graph.transitions.get(ANY_STATE):
        lines.append(f'  {_quoted(ANY_STATE)} [label="any state", shape=ellipse, style=dashed];')
    for state, leaving in graph.transitions.items():
        for transition in leaving:
            label = _label(*_causes(transition), f"blend {transition.blend_time:g} s")
            style = "" if transition.action else ", style=dashed"
            lines.append(f"  {_quoted(state)} -> {_quoted(transition.to_state)} [label={label}{style}];")
    return "\n".join([*lines, "}", ""])


def _contents(content: StateContent, place: str = "") -> Iterator[str]:
    """Yield a line of a state's label for each part of the body. `place` words the part that `content` moves."""
    if isinstance(content, Split):
        yield from _contents(content.upper, f"from {content.root_bone}: ")
        lower_place = f"rest {place}" if place.startswith("from") else place
        yield from _contents(content.lower, lower_place or "rest: ")
    elif content is None:
        yield f"({place}as before)"
    else:
        clips = ", ".join(node.clip for node in content.nodes.values() if isinstance(node, ClipNode))
        parameters = ", ".join(dict.fromkeys(name for node in content.nodes.values() for name in parameters_of(node)))
        yield f"({place}{clips}{f' by {parameters}' if parameters else ''})"


def _causes(transition: Transition) -> Iterator[str]:
    if transition.action:
        yield transition.action
    if transition.default:
        yield "at the end" if transition.after is None else f"after {transition.after:g} s"
    yield from map(str, transition.conditions[:_TALLEST])


def _label(*lines: str) -> str:
    short = (line if len(line) <= _WIDEST else f"{line[: _WIDEST - 3]}..." for line in lines)
    # Graphviz reads HTML's entities even in a plain label.
    return '"' + "\\n".join(_quoted(line.replace("&", "&amp;"))[1:-1] for line in short) + '"'


def _quoted(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
