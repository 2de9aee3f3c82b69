"""One actor's way through a blend tree."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

from ...core.arrays import Floats
from ...core.blend_nodes import Additive, ClipNode, Masked, Node, inputs_of, parameters_of
from ...core.problem import KitbakeError
from ..actor_files import ActorFiles
from ..pose.blend_expression import Add, BlendExpression, Sample, mixed
from ..pose.bound_clip import BoundClip, Event
from ..pose.masks import union
from ..pose.root_motion import STILL, Travel, weighted
from .blend_tree import BlendTree, version_of, walk
from .blend_weights import Weights, weigher
from .parameters import Parameters
from .playhead import SLACK, Playhead


@dataclass(frozen=True)
class PlayContext:
    """What trees and graphs need of their actor."""

    files: ActorFiles
    clip: Callable[[str], BoundClip]
    parameters: Parameters

    def reference(self, clip: BoundClip, time: float) -> BlendExpression:
        """What an additive clip is measured against. A pose could never differ from its own first frame."""
        return Sample(clip, time) if clip.entry.duration else self.files.rest


@dataclass(eq=False)
class _Clock:
    """Clips that are kept in phase."""

    leaves: list["_Leaf"] = field(default_factory=list)
    phase: float = 0.0  # Cycles played.
    goal: float = 1.0  # The phase at which the state that plays it has come to its end.
    seconds: float = 0.0  # Of one cycle, at the present weights.


@dataclass(eq=False)
class _Leaf:
    name: str
    head: Playhead
    seconds: float  # Of one cycle at its speed; 0 if it stands still.
    clock: _Clock
    event_group: str | None  # Of the clips in one group, the heaviest fires events. None for one that only follows.
    weight: float = 0.0


class TreePlayer:
    def __init__(self, tree: BlendTree, context: PlayContext) -> None:
        self.tree, self._context = tree, context
        self._leaves: dict[str, _Leaf] = {}
        self._elapsed, self._started = 0.0, False
        self._build(tree, catch_up=False)

    def successor(self, tree: BlendTree) -> "TreePlayer":
        """A player of an edited tree, at this one's time."""
        player = copy(self)
        player._build(tree, catch_up=True)
        return player

    def follow_edits(self) -> bool:
        """Take in what has changed in the tree, and say whether anything had."""
        edited = self._version != version_of(self.tree)
        if edited:
            self._build(self.tree, catch_up=False)
        return edited

    def _build(self, tree: BlendTree, catch_up: bool) -> None:
        """Nothing changes unless all is well."""
        order, problems = walk(tree)
        if problems:
            raise KitbakeError("bad-tree", problems[0].subject, problems[0].cause, problems[0].remedy)
        nodes = {name: tree[name] for name in order}
        leaves = self._make_leaves(nodes)
        framed = _framed(nodes, leaves)
        masks: dict[str, Floats | None] = {
            name: None if node.overlay in framed else self._context.files.joints.mask(node.mask)
            for name, node in nodes.items()
            if isinstance(node, Masked)
        }
        references = {
            name: Sample(self._context.clip(node.reference), 0.0)
            for name, node in nodes.items()
            if isinstance(node, Additive) and node.reference is not None
        }
        for node in nodes.values():
            for parameter in parameters_of(node):
                self._context.parameters.declare(parameter, 0.0)
        old, self._leaves = self._leaves, leaves
        self.tree, self._version, self._nodes, self._output = tree, version_of(tree), nodes, tree.output
        self._masks, self._references, self.whole_body = masks, references, bool(framed)
        self._weighers = [(name, weigher(n)) for name, n in reversed(nodes.items()) if not isinstance(n, ClipNode)]
        self._clocks = list(dict.fromkeys(leaf.clock for leaf in leaves.values()))
        self._weighed_at = -1
        self._weigh()
        for clock in self._clocks:
            self._resume(clock, old, catch_up)

    def _make_leaves(self, nodes: dict[str, Node]) -> dict[str, _Leaf]:
        output = next(reversed(nodes))
        places: dict[str, tuple[_Clock, str | None]] = {output: (_Clock(), output)}
        leaves = {}
        for name, node in reversed(nodes.items()):
            clock, event_group = places[name]
            if isinstance(node, ClipNode):
                clip = self._context.clip(node.clip)
                ends = (0.0, clip.entry.duration)[:: -1 if node.speed < 0 else 1]
                head = Playhead(
                    clip, "loop" if (clip.entry.loop if node.loop is None else node.loop) else "play", *ends
                )
                leaves[name] = _Leaf(
                    name, head, head.length / abs(node.speed) if node.speed else 0.0, clock, event_group
                )
                clock.leaves.append(leaves[name])
                continue
            for number, child in enumerate(inputs_of(node)):
                if number and isinstance(node, Additive | Masked):
                    places.setdefault(child, (clock, None) if node.sync else (_Clock(), child))
                else:
                    shared = node.sync or isinstance(node, Additive | Masked)
                    places.setdefault(child, (clock if shared else _Clock(), event_group))
        return dict(reversed(leaves.items()))

    def _resume(self, clock: _Clock, old: dict[str, _Leaf], catch_up: bool) -> None:
        """After an edit, take the phase of the clips that were playing already."""
        same = {leaf.name: old[leaf.name] for leaf in clock.leaves if leaf.name in old}
        kept = [leaf for name, leaf in same.items() if leaf.head.clip is self._leaves[name].head.clip]
        clips = {leaf.head.clip for leaf in clock.leaves}
        moved = [
            leaf for name, leaf in old.items() if leaf.head.clip in clips and (catch_up or name not in self._leaves)
        ]
        earlier = kept or moved or ([] if catch_up else list(same.values()))
        if earlier:
            source = max(earlier, key=lambda leaf: leaf.weight).clock
            clock.phase, clock.goal = source.phase, source.goal
        elif catch_up and clock.seconds:
            clock.phase = self._elapsed / clock.seconds
        for leaf in clock.leaves:
            if self._started and (earlier or catch_up):
                leaf.head.jump(clock.phase * leaf.head.length if leaf.seconds else 0.0)

    @property
    def mask(self) -> Floats | None:
        """What its clips reach together."""
        return union([leaf.head.clip.mask for leaf in self._leaves.values()])

    @property
    def finished(self) -> bool:
        return all(leaf.head.finished for leaf in self._leaves.values())

    def start_lap(self) -> None:
        for clock in self._clocks:
            clock.goal = math.floor(clock.phase + SLACK) + 1.0

    def seconds_to_end(self) -> tuple[bool, float]:
        """Whether a clip plays only once; and the time until such clips end, or else until the cycles do."""
        self._weigh()
        ends = []
        for clock in self._clocks:
            once = any(leaf.head.mode == "play" and leaf.seconds and leaf.weight for leaf in clock.leaves)
            if any(leaf.weight for leaf in clock.leaves):
                ends.append((once, ((1.0 if once else clock.goal) - clock.phase) * clock.seconds))
        return max(ends)

    def _weigh(self) -> None:
        """Take in the parameters."""
        totals, parameters = {self._output: 1.0}, self._context.parameters
        if self._weighed_at == parameters.version:
            return
        self._weighed_at = parameters.version
        self._whole: BlendExpression | None = None  # It moves with the playheads, so it holds until the weights change.
        self._weights: dict[str, Weights] = {}
        for name, weigh in self._weighers:
            total = totals.get(name)
            if total:
                self._weights[name] = weigh(parameters)
                for child, weight in self._weights[name]:
                    totals[child] = totals.get(child, 0.0) + total * weight
        for clock in self._clocks:
            seconds = leading = 0.0
            for leaf in clock.leaves:
                leaf.weight = totals.get(leaf.name, 0.0)
                if leaf.seconds:
                    # The small share keeps a clock going while none of its clips is shown.
                    share = (leaf.weight if leaf.event_group is not None else 0.0) + 1e-15
                    seconds, leading = seconds + share * leaf.seconds, leading + share
            clock.seconds = seconds / leading if leading else 0.0
        self._firing = self._firing_leaves()

    def advance(self, step: float, events: list[Event] | None) -> Travel:
        self._weigh()
        self._elapsed, self._started = self._elapsed + step, True
        for clock in self._clocks:
            clock.phase += step / clock.seconds if clock.seconds else 0.0
        firing = self._firing if events is not None else ()
        travels = {}
        for name, leaf in self._leaves.items():
            distance = step / leaf.clock.seconds * leaf.head.length if leaf.seconds else 0.0
            travel = leaf.head.advance(distance, events if leaf in firing else None)
            if travel is not STILL:
                travels[name] = travel
        return self._travel(travels) if travels else STILL

    def _firing_leaves(self) -> list[_Leaf]:
        groups: dict[str, list[_Leaf]] = {}
        for leaf in self._leaves.values():
            if leaf.weight and leaf.event_group is not None:
                groups.setdefault(leaf.event_group, []).append(leaf)
        shown = (leaves for leaves in groups.values() if sum(leaf.weight for leaf in leaves) >= 0.5)
        return [max(leaves, key=lambda leaf: leaf.weight) for leaves in shown]

    def _travel(self, travels: dict[str, Travel]) -> Travel:
        for name, weights in reversed(self._weights.items()):
            if name in self._masks:
                mask, ((base, _), (overlay, weight)) = self._masks[name], weights
                weight *= 1.0 if mask is None else float(mask[0])
                weights = [(base, 1 - weight), (overlay, weight)]
            travels[name] = weighted((travels.get(child, STILL), weight) for child, weight in weights)
        return travels.get(self._output, STILL)

    def expression(self) -> BlendExpression:
        self._weigh()
        if self._whole is None:
            self._whole = self._expression(self._output, False, {})
        return self._whole

    def _expression(self, name: str, at_start: bool, known: dict[tuple[str, bool], BlendExpression]) -> BlendExpression:
        if name in self._leaves:
            head = self._leaves[name].head
            return self._context.reference(head.clip, head.start) if at_start else head.expression()
        if (name, at_start) not in known:
            node, shown = self._nodes[name], [each for each in self._weights[name] if each[1] > 1e-12]
            expressions = [self._expression(child, at_start, known) for child, _ in shown]
            base, other, (child, weight) = expressions[0], expressions[-1], shown[-1]
            if len(shown) == 1:
                result = base
            elif len(shown) > 2:
                numbers = {child: number for number, child in enumerate(inputs_of(node))}
                result = _mixed_in_pairs({numbers[c]: (r, w) for r, (c, w) in zip(expressions, shown, strict=True)})
            elif isinstance(node, Additive):
                result = Add(base, other, self._references.get(name) or self._expression(child, True, known), weight)
            else:
                result = mixed(base, other, weight, self._masks.get(name))
            known[name, at_start] = result
        return known[name, at_start]


def _mixed_in_pairs(inputs: dict[int, tuple[BlendExpression, float]]) -> BlendExpression:
    """Neighbours by their fixed numbers, so that the result is shallow and does not jump as inputs come and go."""
    while len(inputs) > 1:
        pairs: dict[int, tuple[BlendExpression, float]] = {}
        for number, (expression, weight) in inputs.items():
            first, so_far = pairs.get(number // 2, (expression, 0.0))
            pairs[number // 2] = mixed(first, expression, weight / (so_far + weight)), so_far + weight
        inputs = pairs
    return next(iter(inputs.values()))[0]


def _framed(nodes: dict[str, Node], leaves: dict[str, _Leaf]) -> set[str]:
    """The nodes that mesh frames go into."""
    framed = {name for name, leaf in leaves.items() if leaf.head.clip.entry.mode == "frames"}
    for name, node in nodes.items():
        if isinstance(node, Additive) and node.overlay in framed:
            raise KitbakeError("frames-limit", name, "Mesh frames cannot be added.", "Export the clip in bones mode.")
        if not framed.isdisjoint(inputs_of(node)):
            framed.add(name)
    return framed
