"""Reads a graph file, and finds every problem in it."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.blend_nodes import Additive, Below, Blend1D, Blend2D, ClipNode, Lerp, Masked, Node
from ...core.problem import KitbakeError, Problem
from ..index import ClipEntry
from .grammar import CONTENT_TAGS, Findings, check_grammar
from .model import (
    ANY_STATE,
    COMPARISONS,
    Condition,
    Graph,
    Parameter,
    Split,
    StateContent,
    StateTree,
    Transition,
    contents_in,
)
from .xml_elements import MAX_DEPTH, Element, read_elements

MAX_TRANSITIONS = 100_000


@dataclass(frozen=True)
class ActorNames:
    """This holds the clips and bones of an actor, which a graph may name."""

    clips: Mapping[str, ClipEntry]
    bones: Collection[str]
    unblended: Collection[str] = ()  # The clips with mesh frames, where the actor's engine cannot blend those.


def read_graph(path: Path, actor: ActorNames | None = None) -> tuple[Graph | None, list[Problem]]:
    """Return the graph, or None if any problem is an error, and all problems in order of line.

    Clips and bones are checked when `actor` is given.
    """
    try:
        root = read_elements(path)
    except KitbakeError as error:
        return None, [replace(error.problem, file=error.problem.subject, subject="the file")]
    findings = Findings(path)
    graph = None
    if root.tag == "animationGraph":
        check_grammar(root, findings)
        graph = _GraphReader(root, findings, actor).graph()
    else:
        remedy = "A graph begins with <animationGraph>."
        findings.error(root.line, Problem("graph-element", f"<{root.tag}>", "This is no graph.", remedy))
    problems = findings.in_order()
    has_errors = any(problem.severity == "error" for problem in problems)
    return None if has_errors else graph, problems


def _number(element: Element, name: str, default: Any = None) -> Any:
    return float(element.attributes[name]) if name in element.attributes else default


def _flag(element: Element, name: str, default: Any = None) -> Any:
    return element.attributes[name].strip() in ("true", "1") if name in element.attributes else default


def _slider_value(comparison: str, value: float) -> float:
    """Return a value that a slider must reach for the condition to be tried."""
    if comparison == "equals":
        return value
    if value:
        return 2 * value
    return -1.0 if comparison == "below" else 1.0


def _effective(transitions: list[Transition]) -> tuple[Transition, ...]:
    """Return the transitions without those whose action an earlier one always takes."""
    taken = set()
    result = []
    for transition in transitions:
        if transition.action not in taken:
            result.append(transition)
            if transition.action and not transition.conditions:
                taken.add(transition.action)
    return tuple(result)


def _composed(name: str) -> str:
    """Return the name in one Unicode form, since systems store an accented letter as one character or as two."""
    return unicodedata.normalize("NFC", name)


class _GraphReader:
    """This builds a graph from elements whose grammar has been checked, and notes what else is wrong."""

    def __init__(self, root: Element, findings: Findings, actor: ActorNames | None) -> None:
        self._root = root
        self._findings = findings
        self._actor = actor
        self._states = self._declared("state")
        self._sets = self._declared("transitionSet")
        self._parameters = self._declared("parameter")
        self._known: dict[str, Collection[str]] = {
            "state": self._states,
            "set": self._sets,
            "parameter": self._parameters,
        }
        if actor:
            self._known |= {"clip": actor.clips, "bone": actor.bones}
        self._spelt = {(kind, _composed(name)): name for kind, names in self._known.items() for name in names}
        self._used_values: dict[str, list[float]] = {}
        self._expanded: dict[str, list[Transition]] = {}
        self._nesting: dict[str, int] = {}  # How many sets deep each set's references go.
        self._transitions_left = MAX_TRANSITIONS

    def graph(self) -> Graph:
        initial = self._name(self._root, "initialState", "state")
        states = {
            state.attributes.get("name", ""): self._content(state, partial=False) for state in self._root.all("state")
        }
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
        """Return the root's children of this tag by name, and report names that repeat."""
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
        """Return the name that an attribute refers to, as its owner spells it, and report one that is unknown.

        It is empty if the attribute is missing.
        """
        name = element.attributes.get(attribute, "")
        if name and kind in self._known and name not in self._known[kind]:
            if (kind, _composed(name)) in self._spelt:
                return self._spelt[kind, _composed(name)]
            owner = "actor" if kind in ("clip", "bone") else "graph"
            remedy = self._findings.nearest(name, self._known[kind], f"Add it to the {owner}.")
            problem = Problem("graph-unknown-name", name, f"The {owner} has no such {kind}.", remedy)
            self._findings.error(element.attribute_lines.get(attribute, element.line), problem)
        return name

    def _parameter_name(self, element: Element, attribute: str, values: list[float]) -> str:
        """Return the parameter that an attribute names, and note `values` for the range of its slider."""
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

    def _content(self, holder: Element, *, partial: bool) -> StateContent:
        """Return what a state plays, or with `partial` one half of a split."""
        contents: list[StateContent] = []
        for element in holder.all(*CONTENT_TAGS):
            if element.tag == "splitBody":
                halves = {half.tag: self._content(half, partial=True) for half in element.children}
                root_bone = self._name(element, "rootBone", "bone")
                contents.append(Split(root_bone, halves.get("lower"), halves.get("upper")))
            elif element.tag != "keepPreviousState":
                nodes: dict[str, Node] = {}
                contents.append(StateTree(nodes, self._add_node(element, "0", nodes, "masked" if partial else "")))
        return contents[0] if contents else None

    def _add_node(self, element: Element, name: str, nodes: dict[str, Node], within: str) -> str:
        """Add an element and its inputs to `nodes`, and return `name`.

        A node is named for its place in the tree, which most edits leave as it is. `within` is "additive" or "masked"
        where the node is laid over another in that way, and else empty.
        """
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
            first, second, *_ = [*inputs, "", ""]  # The grammar check has reported any other count.
            nodes[name] = self._pair(element, first, second)
        return name

    def _clip(self, element: Element, within: str) -> ClipNode:
        name = self._name(element, "name", "clip")
        entry = self._actor.clips.get(name) if self._actor else None
        if entry and entry.mode == "frames" and within:
            additive = within == "additive"
            cause = f"Mesh frames cannot be {'added' if additive else 'masked, so one clip moves the whole body'}."
            problem = Problem("frames-limit", name, cause, "Export the clip in bones mode.")
            report = self._findings.error if additive else self._findings.warning
            report(element.line, problem)
        if self._actor and name in self._actor.unblended:
            cause = "The engine cannot blend mesh frames. In a blend or a fade it shows those of the heaviest clip."
            remedy = "Export with --prefer bones, or with a larger --tolerance or --correctives if that is not enough."
            self._findings.warning(element.line, Problem("frames-limit", name, cause, remedy))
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
        sync = _flag(element, "sync", True)
        xs = [point[0] for point in points]
        if element.tag == "blend1D":
            parameter = self._parameter_name(element, "parameter", xs)
            return Blend1D(parameter, {name: p[0] for p, name in points.items()}, sync)
        x = self._parameter_name(element, "parameterX", xs)
        y = self._parameter_name(element, "parameterY", [point[1] for point in points])
        return Blend2D(x, y, {name: (p[0], p[1]) for p, name in points.items()}, sync)

    def _pair(self, element: Element, first: str, second: str) -> Node:
        """Return the lerp, additive or masked node of two inputs."""
        lerp = element.tag == "lerp"
        if "weight" in element.attributes and "parameter" in element.attributes:
            cause = "It has no effect beside 'parameter'."
            self._findings.warning(element.line, Problem("graph-attribute", "weight", cause, "Remove one."))
        parameter = self._parameter_name(element, "parameter", [0.0, 1.0])
        weight = parameter or _number(element, "weight", 0.5 if lerp else 1.0)
        sync = _flag(element, "sync", lerp)
        if element.tag == "additive":
            return Additive(first, second, weight, self._name(element, "reference", "clip") or None, sync)
        if lerp:
            return Lerp(first, second, weight, sync)
        return Masked(first, second, Below(self._name(element, "rootBone", "bone")), weight, sync)

    def _expand(self, name: str, path: tuple[str, ...]) -> list[Transition]:
        """Return a set's transitions. `path` names the sets whose references have led here."""
        if name not in self._expanded:
            self._expanded[name] = self._transitions([self._sets[name]], (*path, name))
        return self._expanded[name]

    def _transitions(self, blocks: list[Element], path: tuple[str, ...]) -> list[Transition]:
        """Return the blocks' transitions. Those written out come before those of sets, and so win over them."""
        elements = [element for block in blocks for element in block.all("transition", "defaultTransition")]
        own = [self._transition(element) for element in elements]
        effective = set(map(id, _effective(own)))
        for element, transition in zip(elements, own, strict=True):
            if id(transition) not in effective:
                cause = "An earlier transition always takes this action."
                remedy = "Remove one, or add a <condition>."
                self._findings.warning(element.line, Problem("graph-duplicate", transition.action or "", cause, remedy))
        references = [element for block in blocks for element in block.all("transitionSet")]
        return own + [transition for element in references for transition in self._referenced(element, path)]

    def _transition(self, element: Element) -> Transition:
        default = element.tag == "defaultTransition"
        action = element.attributes.get("action")
        if not (default or element.children or "action" in element.attribute_lines):
            remedy = "Give it an action or a <condition>, or make it a <defaultTransition>."
            self._findings.error(element.line, Problem("graph-element", "<transition>", "Nothing starts it.", remedy))
        conditions = tuple(condition for child in element.children for condition in self._conditions(child))
        target = self._name(element, "toState", "state")
        seconds = _number(element, "blendTime", 0.0)
        return Transition(target, seconds, action, conditions, default, _number(element, "after"))

    def _conditions(self, element: Element) -> list[Condition]:
        values = {name: _number(element, name) for name in COMPARISONS if name in element.attributes}
        if set(element.attribute_lines) <= {"parameter"}:
            remedy = f"Add one of: {', '.join(COMPARISONS)}."
            self._findings.error(element.line, Problem("graph-attribute", "<condition>", "It tests nothing.", remedy))
        to_reach = [_slider_value(name, value) for name, value in values.items()]
        parameter = self._parameter_name(element, "parameter", to_reach)
        return [Condition(parameter, name, value) for name, value in values.items()]

    def _referenced(self, element: Element, path: tuple[str, ...]) -> list[Transition]:
        """Return the transitions of the set that an element refers to, with the attributes that it overrides."""
        name = self._name(element, "ref", "set")
        target = self._name(element, "toState", "state")
        return [
            replace(
                transition,
                to_state=target or transition.to_state,
                blend_time=_number(element, "blendTime", transition.blend_time),
                action=transition.action and element.attributes.get("action", transition.action),
                after=_number(element, "after", transition.after) if transition.default else None,
            )
            for transition in self._expand_within_limits(name, element.line, path)
        ]

    def _expand_within_limits(self, name: str, line: int, path: tuple[str, ...]) -> list[Transition]:
        """Return a set's transitions, or none if it is unknown, in a cycle or past a limit, which is reported once."""
        if name not in self._sets or self._transitions_left < 0:
            return []
        if name in path:
            cause = f"Sets refer to each other in a cycle: {' -> '.join([*path[path.index(name) :], name])}."
            self._findings.error(line, Problem("graph-cycle", name, cause, "Remove one reference."))
            return []
        too_deep = len(path) >= MAX_DEPTH
        transitions = [] if too_deep else self._expand(name, path)
        if path:
            outer = path[-1]
            self._nesting[outer] = max(self._nesting.get(outer, 0), 1 + self._nesting.get(name, 0))
            too_deep |= self._nesting[outer] >= MAX_DEPTH
        if self._transitions_left < 0:  # A set within this one has passed a limit.
            return []
        self._transitions_left = -1 if too_deep else self._transitions_left - len(transitions)
        if self._transitions_left < 0:
            cause = f"Sets nest more than {MAX_DEPTH} deep or multiply to more than {MAX_TRANSITIONS} transitions."
            self._findings.error(line, Problem("graph-limit", name, cause, "Refer to fewer sets."))
            return []
        return transitions

    def _check_states(self, graph: Graph) -> None:
        """Warn of states that cannot be reached, and of an initial state that keeps the previous one."""
        if graph.initial_state not in self._states or self._transitions_left < 0:
            return
        reached = set()
        waiting = [graph.initial_state, ANY_STATE]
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
        if isinstance(first, Split) and None in contents_in(first):
            cause = "The initial state keeps the previous one, so that part starts in the rest pose."
            problem = Problem("graph-nothing-to-keep", graph.initial_state, cause, "Start in another state.")
            self._findings.warning(self._states[graph.initial_state].line, problem)
