"""This keeps one actor's time in a blend tree."""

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
    """A context holds what trees and graphs need of their actor."""

    files: ActorFiles
    clip: Callable[[str], BoundClip]
    parameters: Parameters

    def reference(self, clip: BoundClip, time: float) -> BlendExpression:
        """Return what an additive clip is measured against, which is the clip itself at `time`.

        A clip of one frame could never differ from that, so it gets the rest pose.
        """
        return Sample(clip, time) if clip.entry.duration else self.files.rest


@dataclass(eq=False)
class _Clock:
    """A clock keeps some clips in phase."""

    leaves: list["_Leaf"] = field(default_factory=list)
    phase: float = 0.0  # Cycles played.
    goal: float = 1.0  # The phase at which the state that plays it has come to its end.
    seconds: float = 0.0  # Of one cycle, at the present weights.


@dataclass(eq=False)
class _Leaf:
    """A leaf is a clip node as it plays."""

    name: str
    head: Playhead
    seconds: float  # Of one cycle at its speed; 0 if it stands still.
    clock: _Clock
    event_group: str | None  # Of the clips in one group, the heaviest fires events. None for one that only follows.
    weight: float = 0.0


class TreePlayer:
    """A tree player advances the clips of one tree, and weighs them by the actor's parameters.

    Making one raises KitbakeError if the tree is invalid, or names an unknown clip or joint.
    """

    def __init__(self, tree: BlendTree, context: PlayContext) -> None:
        self.tree = tree
        self._context = context
        self._leaves: dict[str, _Leaf] = {}
        self._elapsed = 0.0
        self._started = False
        self._build(tree, catch_up=False)

    def successor(self, tree: BlendTree) -> "TreePlayer":
        """Return a player of an edited tree, at this one's time."""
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
        """Start to play `tree`, or raise KitbakeError and change nothing.

        With `catch_up`, new clips start as if they had played all along.
        """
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
        old = self._leaves
        self.tree = tree
        self.whole_body = bool(framed)  # Mesh frames cannot be masked.
        self._version = version_of(tree)
        self._output = tree.output
        self._nodes = nodes
        self._leaves = leaves
        self._masks = masks
        self._references = references
        self._weighers = [(name, weigher(n)) for name, n in reversed(nodes.items()) if not isinstance(n, ClipNode)]
        self._clocks = list(dict.fromkeys(leaf.clock for leaf in leaves.values()))
        self._weighed_at = -1
        self._weigh()
        for clock in self._clocks:
            self._resume(clock, old, catch_up)

    def _make_leaves(self, nodes: dict[str, Node]) -> dict[str, _Leaf]:
        """Give each clip node a playhead, a clock and an event group, which are handed down from the output."""
        output = next(reversed(nodes))
        places: dict[str, tuple[_Clock, str | None]] = {output: (_Clock(), output)}
        leaves = {}
        for name, node in reversed(nodes.items()):
            clock, event_group = places[name]
            if isinstance(node, ClipNode):
                head = self._playhead(node)
                seconds = head.length / abs(node.speed) if node.speed else 0.0
                leaves[name] = _Leaf(name, head, seconds, clock, event_group)
                clock.leaves.append(leaves[name])
                continue
            for number, child in enumerate(inputs_of(node)):
                if number and isinstance(node, Additive | Masked):
                    places.setdefault(child, (clock, None) if node.sync else (_Clock(), child))
                else:
                    shared = node.sync or isinstance(node, Additive | Masked)
                    places.setdefault(child, (clock if shared else _Clock(), event_group))
        return dict(reversed(leaves.items()))

    def _playhead(self, node: ClipNode) -> Playhead:
        clip = self._context.clip(node.clip)
        loops = clip.entry.loop if node.loop is None else node.loop
        start, end = (clip.entry.duration, 0.0) if node.speed < 0 else (0.0, clip.entry.duration)
        return Playhead(clip, "loop" if loops else "play", start, end)

    def _resume(self, clock: _Clock, old: dict[str, _Leaf], catch_up: bool) -> None:
        """After an edit, take the phase of the clips that were playing already."""
        same = {leaf.name: old[leaf.name] for leaf in clock.leaves if leaf.name in old}
        kept = [leaf for name, leaf in same.items() if leaf.head.clip is self._leaves[name].head.clip]
        clips = {leaf.head.clip for leaf in clock.leaves}
        moved = [
            leaf for name, leaf in old.items() if leaf.head.clip in clips and (catch_up or name not in self._leaves)
        ]
        replaced = [] if catch_up else list(same.values())
        # Best is the same clip under the same name, then the same clip, then the same name.
        earlier = kept or moved or replaced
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
        """Return the nodes that its clips reach together. None is every node."""
        return union([leaf.head.clip.mask for leaf in self._leaves.values()])

    @property
    def finished(self) -> bool:
        """Tell whether all its clips have ended, which a loop never does."""
        return all(leaf.head.finished for leaf in self._leaves.values())

    def start_lap(self) -> None:
        """Let `seconds_to_end` count to the end of the cycles that are playing now."""
        for clock in self._clocks:
            clock.goal = math.floor(clock.phase + SLACK) + 1.0

    def seconds_to_end(self) -> tuple[bool, float]:
        """Return whether a clip plays only once, and the seconds until such clips end, or else until the cycles do."""
        self._weigh()
        ends = []
        for clock in self._clocks:
            once = any(leaf.head.mode == "play" and leaf.seconds and leaf.weight for leaf in clock.leaves)
            if any(leaf.weight for leaf in clock.leaves):
                ends.append((once, ((1.0 if once else clock.goal) - clock.phase) * clock.seconds))
        return max(ends)

    def _weigh(self) -> None:
        """Work out the clips' weights and the clocks' cycles, if the parameters have changed."""
        parameters = self._context.parameters
        if self._weighed_at == parameters.version:
            return
        self._weighed_at = parameters.version
        self._whole: BlendExpression | None = None  # It moves with the playheads, so it holds until the weights change.
        self._weights: dict[str, Weights] = {}
        totals = {self._output: 1.0}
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
                    seconds += share * leaf.seconds
                    leading += share
            clock.seconds = seconds / leading if leading else 0.0
        self._firing = self._firing_leaves()

    def advance(self, step: float, events: list[Event] | None) -> Travel:
        """Advance by `step` seconds, add the events crossed to `events` unless it is None, and return the travel."""
        self._weigh()
        self._elapsed += step
        self._started = True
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
        """Return the heaviest clip of each event group that has at least half the weight."""
        groups: dict[str, list[_Leaf]] = {}
        for leaf in self._leaves.values():
            if leaf.weight and leaf.event_group is not None:
                groups.setdefault(leaf.event_group, []).append(leaf)
        shown = (leaves for leaves in groups.values() if sum(leaf.weight for leaf in leaves) >= 0.5)
        return [max(leaves, key=lambda leaf: leaf.weight) for leaves in shown]

    def _travel(self, travels: dict[str, Travel]) -> Travel:
        """Blend the clips' travels up to the output, as the root's pose is blended."""
        for name, weights in reversed(self._weights.items()):
            if name in self._masks:
                mask = self._masks[name]
                (base, _), (overlay, weight) = weights
                weight *= 1.0 if mask is None else float(mask[0])
                weights = [(base, 1 - weight), (overlay, weight)]
            travels[name] = weighted((travels.get(child, STILL), weight) for child, weight in weights)
        return travels.get(self._output, STILL)

    def expression(self) -> BlendExpression:
        """Return what the tree blends now."""
        self._weigh()
        if self._whole is None:
            self._whole = self._expression(self._output, False, {})
        return self._whole

    def _expression(self, name: str, at_start: bool, known: dict[tuple[str, bool], BlendExpression]) -> BlendExpression:
        """Return what a node blends. With `at_start` its clips are at their starts, as an additive's reference."""
        if name in self._leaves:
            head = self._leaves[name].head
            return self._context.reference(head.clip, head.start) if at_start else head.expression()
        if (name, at_start) not in known:
            node = self._nodes[name]
            shown = [each for each in self._weights[name] if each[1] > 1e-12]
            expressions = [self._expression(child, at_start, known) for child, _ in shown]
            base, other = expressions[0], expressions[-1]
            child, weight = shown[-1]
            if len(shown) == 1:
                result = base
            elif len(shown) > 2:
                numbers = {child: number for number, child in enumerate(inputs_of(node))}
                inputs = zip(expressions, shown, strict=True)
                result = _mixed_in_pairs({numbers[child]: (each, weight) for each, (child, weight) in inputs})
            elif isinstance(node, Additive):
                result = Add(base, other, self._references.get(name) or self._expression(child, True, known), weight)
            else:
                result = mixed(base, other, weight, self._masks.get(name))
            known[name, at_start] = result
        return known[name, at_start]


def _mixed_in_pairs(inputs: dict[int, tuple[BlendExpression, float]]) -> BlendExpression:
    """Mix neighbours by their fixed numbers, so that the result is shallow and does not jump as inputs change."""
    while len(inputs) > 1:
        pairs: dict[int, tuple[BlendExpression, float]] = {}
        for number, (expression, weight) in inputs.items():
            first, so_far = pairs.get(number // 2, (expression, 0.0))
            pairs[number // 2] = mixed(first, expression, weight / (so_far + weight)), so_far + weight
        inputs = pairs
    return next(iter(inputs.values()))[0]


def _framed(nodes: dict[str, Node], leaves: dict[str, _Leaf]) -> set[str]:
    """Return the nodes that mesh frames go into. Raise KitbakeError if they are added."""
    framed = {name for name, leaf in leaves.items() if leaf.head.clip.entry.mode == "frames"}
    for name, node in nodes.items():
        if isinstance(node, Additive) and node.overlay in framed:
            raise KitbakeError("frames-limit", name, "Mesh frames cannot be added.", "Export the clip in bones mode.")
        if not framed.isdisjoint(inputs_of(node)):
            framed.add(name)
    return framed
