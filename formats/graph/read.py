"""Reads a graph file, and finds every problem in it."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.blend_nodes import Additive, Below, Blend1D, Blend2D, ClipNode, Lerp, Masked, Node
from ...core.problem import KitbakeError, Problem
from ..index import ClipEntry
from .grammar import MOTION_TAGS, Findings, check_grammar
from .model import (
    ANY_STATE,
    COMPARISONS,
    Condition,
    Graph,
    Parameter,
    Split,
    StateContent,
    Transition,
    Tree,
    motions_in,
)
from .xml_elements import MAX_DEPTH, Element, read_elements

MAX_TRANSITIONS = 100_000


@dataclass(frozen=True)
class ActorNames:
    clips: Mapping[str, ClipEntry]
    bones: Collection[str]


def read_graph(path: Path, actor: ActorNames | None = None) -> tuple[Graph | None, list[Problem]]:
    """The graph, or None if any problem is an error. Clips and bones are checked when `actor` is given."""
    try:
        root = read_elements(path)
    except KitbakeError as error:
        return None, [replace(error.problem, file=error.problem.subject, subject="the file")]
    findings, graph = Findings(path), None
    if root.tag == "animationGraph":
        check_grammar(root, findings)
        graph = _Reader(root, findings, actor).graph()
    else:
        remedy = "A graph begins with <animationGraph>."
        findings.error(root.line, Problem("graph-element", f"<{root.tag}>", "This is no graph.", remedy))
    problems = findings.in_order()
    return None if any(problem.severity == "error" for problem in problems) else graph, problems


def _number(element: Element, name: str, default: Any = None) -> Any:
    return float(element.attributes[name]) if name in element.attributes else default


def _flag(element: Element, name: str, default: Any = None) -> Any:
    return element.attributes[name].strip() in ("true", "1") if name in element.attributes else default


def _past(comparison: str, value: float) -> float:
    """A value that a slider must reach for the condition to be tried."""
    return value if comparison == "equals" else 2 * value or (-1.0 if comparison == "below" else 1.0)


def _effective(transitions: list[Transition]) -> tuple[Transition, ...]:
    """Without those whose action an earlier one always takes."""
    taken, result = set(), []
    for transition in transitions:
        if transition.action not in taken:
            result.append(transition)
            if transition.action and not transition.conditions:
                taken.add(transition.action)
    return tuple(result)


def _composed(name: str) -> str:
    """Systems store an accented letter as one character or as two."""
    return unicodedata.normalize("NFC", name)


class _Reader:
    def __init__(self, root: Element, findings: Findings, actor: ActorNames | None) -> None:
        self._root, self._findings, self._actor = root, findings, actor
        self._states, self._sets = self._declared("state"), self._declared("transitionSet")
        self._parameters = self._declared("parameter")
        self._known: dict[str, Collection[str]] = {"state": self._states, "set": self._sets}
        self._known |= {"parameter": self._parameters} | ({"clip": actor.clips, "bone": actor.bones} if actor else {})
        self._spelt = {(kind, _composed(name)): name for kind, names in self._known.items() for name in names}
        self._used_values: dict[str, list[float]] = {}
        self._expanded: dict[str, list[Transition]] = {}
        self._nesting: dict[str, int] = {}  # How many sets deep each set's references go.
        self._transitions_left = MAX_TRANSITIONS

    def graph(self) -> Graph:
        initial = self._name(self._root, "initialState", "state")
        states = {e.attributes.get("name", ""): self._motion(e, False) for e in self._root.all("state")}
        for name in self._sets:
            self._expand(name, ())
        blocks: dict[str, list[Element]] = {}
        for block in self._root.all("transitions"):
            anywhere = block.attributes.get("fromState") == ANY_STATE
            blocks.setdefault(ANY_STATE if anywhere else self._name(block, "fromState", "state"), []).append(block)
        transitions = {state: _effective(self._transitions(elements, ())) for state, elements in blocks.items()}
        graph = Graph(initial, {name: self._parameter(name) for name in self._parameters}, states, transitions)
        self._check_states(graph)
        return graph

    def _declared(self, tag: str) -> dict[str, Element]:
        found: dict[str, Element] = {}
        for element in self._root.all(tag):
            name = element.attributes.get("name")
            if name in found:
                cause = f"Line {found[name].line} has a <{tag}> of this name already."
                self._findings.error(element.line, Problem("graph-duplicate", name, cause, "Rename one."))
            elif tag == "state" and name == ANY_STATE:
                cause = "This name stands for any state."
                self._findings.error(element.line, Problem("graph-attribute", name, cause, "Choose another."))
            elif name is not None:
                found[name] = element
        return found

    def _name(self, element: Element, attribute: str, kind: str) -> str:
        """An attribute that refers to something."""
        name = element.attributes.get(attribute, "")
        if name and kind in self._known and name not in self._known[kind]:
            if (kind, _composed(name)) in self._spelt:
                return self._spelt[kind, _composed(name)]
            owner = "actor" if kind in ("clip", "bone") else "graph"
            remedy = self._findings.nearest(name, self._known[kind], f"Add it to the {owner}.")
            problem = Problem("graph-unknown-name", name, f"The {owner} has no such {kind}.", remedy)
            self._findings.error(element.attribute_lines.get(attribute, element.line), problem)
        return name

    def _use(self, element: Element, attribute: str, values: list[float]) -> str:
        name = self._name(element, attribute, "parameter")
        self._used_values.setdefault(name, []).extend(values)
        return name

    def _parameter(self, name: str) -> Parameter:
        element = self._parameters[name]
        default = _number(element, "default", 0.0)
        values = [default, *self._used_values.get(name, [0.0, 1.0])]
        lowest = _number(element, "min", min(values))
        highest = _number(element, "max", max(values) if max(values) > lowest else lowest + 1)
        if highest < lowest:
            problem = Problem("graph-attribute", name, "Its max is below its min.", "Swap them.")
            self._findings.warning(element.line, problem)
        return Parameter(default, *sorted((lowest, highest)))

    def _motion(self, holder: Element, partial: bool) -> StateContent:
        motions: list[StateContent] = []
        for element in holder.all(*MOTION_TAGS):
            if element.tag == "splitBody":
                halves = {half.tag: self._motion(half, True) for half in element.children}
                motions.append(Split(self._name(element, "rootBone", "bone"), halves.get("lower"), halves.get("upper")))
            elif element.tag != "keepPreviousState":
                nodes: dict[str, Node] = {}
                motions.append(Tree(nodes, self._add_node(element, "0", nodes, "masked" if partial else "")))
        return motions[0] if motions else None

    def _add_node(self, element: Element, name: str, nodes: dict[str, Node], within: str) -> str:
        """A node is named for its place in the tree, which most edits leave as it is."""
        overlay = element.tag if element.tag in ("additive", "masked") and within != "additive" else within
        inputs = [
            self._add_node(child, f"{name}.{number}", nodes, overlay if number else within)
            for number, child in enumerate(element.children)
        ]
        if element.tag == "clip":
            nodes[name] = self._clip(element, within)
        elif element.tag in ("blend1D", "blend2D"):
            nodes[name] = self._blend_space(element, inputs)
        else:
            nodes[name] = self._pair(element, *[*inputs, "", ""][:2])
        return name

    def _clip(self, element: Element, within: str) -> ClipNode:
        name = self._name(element, "name", "clip")
        entry = self._actor.clips.get(name) if self._actor else None
        if entry and entry.mode == "frames" and within:
            additive = within == "additive"
            cause = f"Mesh frames cannot be {'added' if additive else 'masked, so one clip moves the whole body'}."
            problem = Problem("frames-limit", name, cause, "Export the clip in bones mode.")
            (self._findings.error if additive else self._findings.warning)(element.line, problem)
        return ClipNode(name, _flag(element, "loop"), _number(element, "speed", 1.0))

    def _blend_space(self, element: Element, inputs: list[str]) -> Node:
        axes = ("at",) if element.tag == "blend1D" else ("x", "y")
        points: dict[tuple[float, ...], str] = {}
        for name, child in zip(inputs, element.children, strict=True):
            point = tuple(_number(child, axis) for axis in axes)
            if point in points:
                cause = "An earlier input has the same place."
                self._findings.error(child.line, Problem("graph-duplicate", f"<{child.tag}>", cause, "Move one."))
            elif None not in point:
                points[point] = name
        sync, xs = _flag(element, "sync", True), [point[0] for point in points]
        if element.tag == "blend1D":
            return Blend1D(self._use(element, "parameter", xs), {name: p[0] for p, name in points.items()}, sync)
        x, y = self._use(element, "parameterX", xs), self._use(element, "parameterY", [point[1] for point in points])
        return Blend2D(x, y, {name: (p[0], p[1]) for p, name in points.items()}, sync)

    def _pair(self, element: Element, first: str, second: str) -> Node:
        lerp = element.tag == "lerp"
        if "weight" in element.attributes and "parameter" in element.attributes:
            cause = "It has no effect beside 'parameter'."
            self._findings.warning(element.line, Problem("graph-attribute", "weight", cause, "Remove one."))
        weight = self._use(element, "parameter", [0.0, 1.0]) or _number(element, "weight", 0.5 if lerp else 1.0)
        sync = _flag(element, "sync", lerp)
        if element.tag == "additive":
            return Additive(first, second, weight, self._name(element, "reference", "clip") or None, sync)
        if lerp:
            return Lerp(first, second, weight, sync)
        return Masked(first, second, Below(self._name(element, "rootBone", "bone")), weight, sync)

    def _expand(self, name: str, path: tuple[str, ...]) -> list[Transition]:
        if name not in self._expanded:
            self._expanded[name] = self._transitions([self._sets[name]], (*path, name))
        return self._expanded[name]

    def _transitions(self, blocks: list[Element], path: tuple[str, ...]) -> list[Transition]:
        """Those written out come before those of sets, and so win over them."""
        elements = [element for block in blocks for element in block.all("transition", "defaultTransition")]
        own = [self._transition(element) for element in elements]
        effective = set(map(id, _effective(own)))
        for element, transition in zip(elements, own, strict=True):
            if id(transition) not in effective:
                cause, remedy = "An earlier transition always takes this action.", "Remove one, or add a <condition>."
                self._findings.warning(element.line, Problem("graph-duplicate", transition.action or "", cause, remedy))
        return own + [t for block in blocks for e in block.all("transitionSet") for t in self._referenced(e, path)]

    def _transition(self, element: Element) -> Transition:
        default, action = element.tag == "defaultTransition", element.attributes.get("action")
        if not (default or element.children or "action" in element.attribute_lines):
            remedy = "Give it an action or a <condition>, or make it a <defaultTransition>."
            self._findings.error(element.line, Problem("graph-element", "<transition>", "Nothing starts it.", remedy))
        conditions = tuple(condition for child in element.children for condition in self._conditions(child))
        target, seconds = self._name(element, "toState", "state"), _number(element, "blendTime", 0.0)
        return Transition(target, seconds, action, conditions, default, _number(element, "after"))

    def _conditions(self, element: Element) -> list[Condition]:
        values = {name: _number(element, name) for name in COMPARISONS if name in element.attributes}
        if set(element.attribute_lines) <= {"parameter"}:
            remedy = f"Add one of: {', '.join(COMPARISONS)}."
            self._findings.error(element.line, Problem("graph-attribute", "<condition>", "It tests nothing.", remedy))
        parameter = self._use(element, "parameter", [_past(name, value) for name, value in values.items()])
        return [Condition(parameter, name, value) for name, value in values.items()]

    def _referenced(self, element: Element, path: tuple[str, ...]) -> list[Transition]:
        name, target = self._name(element, "ref", "set"), self._name(element, "toState", "state")
        if name not in self._sets or self._transitions_left < 0:
            return []
        if name in path:
            cause = f"Sets refer to each other in a cycle: {' -> '.join([*path[path.index(name) :], name])}."
            self._findings.error(element.line, Problem("graph-cycle", name, cause, "Remove one reference."))
            return []
        transitions = self._expand(name, path) if len(path) < MAX_DEPTH else None
        if path:
            self._nesting[path[-1]] = max(self._nesting.get(path[-1], 0), 1 + self._nesting.get(name, 0))
            transitions = transitions if self._nesting[path[-1]] < MAX_DEPTH else None
        if self._transitions_left >= 0:
            self._transitions_left -= MAX_TRANSITIONS + 1 if transitions is None else len(transitions)
            if self._transitions_left < 0:
                cause = f"Sets nest more than {MAX_DEPTH} deep or multiply to more than {MAX_TRANSITIONS} transitions."
                self._findings.error(element.line, Problem("graph-limit", name, cause, "Refer to fewer sets."))
        if transitions is None or self._transitions_left < 0:
            return []
        return [
            replace(
                t,
                to_state=target or t.to_state,
                blend_time=_number(element, "blendTime", t.blend_time),
                action=t.action and element.attributes.get("action", t.action),
                after=_number(element, "after", t.after) if t.default else None,
            )
            for t in transitions
        ]

    def _check_states(self, graph: Graph) -> None:
        if graph.initial_state not in self._states or self._transitions_left < 0:
            return
        reached, waiting = set(), [graph.initial_state, ANY_STATE]
        while waiting:
            state = waiting.pop()
            if state not in reached:
                reached.add(state)
                waiting += [transition.to_state for transition in graph.transitions.get(state, ())]
        for name, element in self._states.items():
            if name not in reached:
                cause = f"No transitions lead to this state from '{graph.initial_state}'."
                self._findings.warning(
                    element.line, Problem("graph-unreachable", name, cause, "Add one, or remove it.")
                )
        first = graph.states[graph.initial_state]
        if isinstance(first, Split) and None in motions_in(first):
            cause = "The initial state keeps the previous one, so that part starts in the rest pose."
            problem = Problem("graph-nothing-to-keep", graph.initial_state, cause, "Start in another state.")
            self._findings.warning(self._states[graph.initial_state].line, problem)
