"""Writes a graph as the JSON that the engines play, with its sets expanded. See docs/format.md."""

import json
from typing import Any

from ...core.blend_nodes import Additive, Below, Blend1D, ClipNode, Lerp, Masked, inputs_of
from .model import Graph, Split, StateContent, StateTree, Transition

FORMAT = 1


def encode_graph(graph: Graph) -> bytes:
    """Return the graph as UTF-8 JSON."""
    return json.dumps(graph_document(graph), indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def graph_document(graph: Graph) -> dict[str, Any]:
    """Return the graph as plain lists and dicts, in which a value that was not given is None."""
    return {
        "format": FORMAT,
        "initial_state": graph.initial_state,
        "parameters": {name: parameter.default for name, parameter in graph.parameters.items()},
        "states": {name: _content(content) for name, content in graph.states.items()},
        "transitions": {state: [_transition(each) for each in leaving] for state, leaving in graph.transitions.items()},
    }


def _transition(transition: Transition) -> dict[str, Any]:
    return vars(transition) | {"conditions": [vars(condition) for condition in transition.conditions]}


def _content(content: StateContent) -> dict[str, Any] | None:
    if isinstance(content, Split):
        halves = {"lower": _content(content.lower), "upper": _content(content.upper)}
        return {"type": "splitBody", "root_bone": content.root_bone, **halves}
    return _node(content, content.output) if content else None


def _node(tree: StateTree, name: str) -> dict[str, Any]:
    node = tree.nodes[name]
    if isinstance(node, ClipNode):
        return {"type": "clip", **vars(node)}
    own: dict[str, Any]
    if isinstance(node, Lerp):
        own = {"type": "lerp", "weight": node.weight}
    elif isinstance(node, Additive):
        own = {"type": "additive", "weight": node.weight, "reference": node.reference}
    elif isinstance(node, Masked):
        assert isinstance(node.mask, Below)  # XML has no other mask.
        own = {"type": "masked", "weight": node.weight, "root_bone": node.mask.joint}
    elif isinstance(node, Blend1D):
        own = {"type": "blend1D", "parameter": node.parameter, "points": list(node.points.values())}
    else:
        own = {"type": "blend2D", "x": node.x, "y": node.y, "points": [list(point) for point in node.points.values()]}
    return own | {"sync": node.sync, "inputs": [_node(tree, child) for child in inputs_of(node)]}
