"""This holds a blend tree as a game builds and edits it. See docs/graphs.md."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import replace

from ...core.blend_nodes import Additive, Below, Blend1D, Blend2D, ClipNode, Lerp, Masked, Node, inputs_of
from ...core.problem import KitbakeError, Problem
from ..arguments import number

MAX_DEPTH = 32


class BlendTree(MutableMapping[str, Node]):
    """A blend tree maps names to nodes, and `output` names the one that gives the pose.

    Actors that play it take in each edit at their next update. Setting a node raises KitbakeError if it is no node, has
    a number out of range, or has no inputs or two in one place.
    """

    def __init__(self, nodes: Mapping[str, Node] | None = None, output: str = "") -> None:
        self.output = output
        self._nodes: dict[str, Node] = {}
        self._edits = 0
        self.update(nodes or {})

    def __getitem__(self, name: str) -> Node:
        return self._nodes[name]

    def __setitem__(self, name: str, node: Node) -> None:
        self._nodes[name] = _checked(name, node)
        self._edits += 1

    def __delitem__(self, name: str) -> None:
        del self._nodes[name]
        self._edits += 1

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def validate(self) -> list[Problem]:
        """Return the missing inputs, cycles and nesting over 32 deep, among the nodes that the output uses."""
        return walk(self)[1]


def version_of(tree: BlendTree) -> tuple[int, str]:
    """Return a value that changes with each edit to the tree."""
    return tree._edits, tree.output


def walk(tree: BlendTree) -> tuple[list[str], list[Problem]]:
    """Return the nodes that the output uses, each after its inputs, and what is wrong with them."""
    heights: dict[str, int] = {}
    problems: list[Problem] = []

    def visit(name: str, path: tuple[str, ...]) -> int:
        if name not in tree:
            cause = f"'{path[-1]}' has this input" if path else "This is the output"
            remedy = "Add it, or name another."
            problems.append(Problem("tree-missing-input", name, f"{cause}, but the tree lacks it.", remedy, "error"))
        elif name in path:
            cause = f"Nodes feed each other in a cycle: {' -> '.join([*path[path.index(name) :], name])}."
            problems.append(Problem("tree-cycle", name, cause, "Change one of these inputs.", "error"))
        elif len(path) + heights.get(name, 1) > MAX_DEPTH:
            problems.append(
                Problem("graph-limit", name, f"Nodes nest over {MAX_DEPTH} deep.", "Flatten them.", "error")
            )
        elif name not in heights:
            heights[name] = 1 + max((visit(child, (*path, name)) for child in inputs_of(tree[name])), default=0)
        return heights.get(name, 0)

    visit(tree.output, ())
    return list(heights), list(dict.fromkeys(problems))


def _checked(name: str, node: Node) -> Node:
    """Check a node, and return it in a form that the caller's lists and dicts no longer reach."""
    if isinstance(node, ClipNode):
        number(f"{name}.speed", node.speed)
        return node
    if isinstance(node, Lerp | Additive | Masked):
        if not isinstance(node.weight, str):
            number(f"{name}.weight", node.weight, 0, 1)
        if isinstance(node, Masked) and not isinstance(node.mask, Below | str):
            return replace(node, mask=tuple(node.mask))
        return node
    if not isinstance(node, Blend1D | Blend2D):
        raise KitbakeError("bad-argument", name, f"{node!r} is no node.", "Give a node, such as ClipNode('walk').")
    subject = f"{name}.points"
    try:
        if isinstance(node, Blend1D):
            node = replace(node, points={key: number(subject, at) for key, at in node.points.items()})
        else:
            places = node.points.items()
            node = replace(node, points={key: (number(subject, x), number(subject, y)) for key, (x, y) in places})
    except (AttributeError, TypeError, ValueError):
        remedy = "Give a dict of each input's name to its place: a number, or in a plane two."
        raise KitbakeError("bad-argument", subject, f"They are {node.points!r}.", remedy) from None
    if not node.points or len(set(node.points.values())) < len(node.points):
        raise KitbakeError("bad-argument", name, "It has no inputs, or two in one place.", "Give each its own place.")
    return node
