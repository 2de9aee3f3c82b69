"""This keeps one actor's state and time in an animation graph.

The root bones of all splits cut the body into regions. Each region has its own stack of trees that fade into one
another, so keeping the previous state is leaving a stack alone. Shape keys and material values belong to no region, so
they have one more stack, in which each entry is all the trees that a state shows.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...core.arrays import Floats
from ...core.blend_nodes import Additive, Below, ClipNode
from ...formats.graph.model import ANY_STATE, Graph, Split, StateContent, StateTree, Transition, contents_in
from ..pose.blend_expression import BlendExpression, Fixed, WithChannels, freeze, mixed
from ..pose.bound_clip import Event
from ..pose.root_motion import STILL, Travel, follow, weighted
from .blend_tree import BlendTree
from .blend_tree_player import PlayContext, TreePlayer
from .layers import MAX_FADES
from .playhead import MAX_LAPS, SLACK

WHOLE_BODY = -1
# Where a tree stands in the graph: its state, then "lower" or "upper" for each split.
Address = tuple[str, ...]


@dataclass(frozen=True)
class _Entry:
    """An entry of a stack fades in over those before it, from `start` on and for `seconds`."""

    player: TreePlayer | Fixed | tuple[TreePlayer | Fixed, ...]
    address: Address = ()
    start: float = 0.0  # On the graph's clock.
    seconds: float = 0.0

    def fade(self, now: float) -> float:
        return 1.0 if now - self.start >= self.seconds - 1e-9 else (now - self.start) / self.seconds


@dataclass(eq=False)
class _Region:
    root: int  # A node, or WHOLE_BODY.
    mask: Floats | None
    parent: "_Region | None"
    stack: list[_Entry]


class GraphPlayer:
    """A graph player takes the transitions of one graph, and plays the trees of its states."""

    finished = False

    def __init__(self, graph: Graph, context: PlayContext, state: str) -> None:
        self.state = ""
        self.time = 0.0  # Seconds in the state.
        self._context = context
        self._now = 0.0  # Seconds in the graph.
        self._regions = [_Region(WHOLE_BODY, None, None, [_Entry(context.files.rest)])]
        self._channels = [_Entry(context.files.rest)]
        self._nowhere = context.files.joints.mask(())  # It lets only animated channels through.
        self._adopt(graph)
        self._enter(state, 0.0)

    def _adopt(self, graph: Graph) -> None:
        """Cut the body into the graph's regions. Its clips load now, so that a bad file shows at once."""
        contents = [content for state in graph.states.values() for content in contents_in(state)]
        for node in (node for content in contents if isinstance(content, StateTree) for node in content.nodes.values()):
            if isinstance(node, ClipNode):
                self._context.clip(node.clip)
            elif isinstance(node, Additive) and node.reference is not None:
                self._context.clip(node.reference)
        joints = self._context.files.joints
        bones = {
            joints.node(content.root_bone): content.root_bone for content in contents if isinstance(content, Split)
        }
        regions = [_Region(WHOLE_BODY, None, None, list(self._regions[0].stack))]
        for root in sorted(bones):
            stack = list(_innermost(self._regions, root).stack)
            regions.append(_Region(root, joints.mask(Below(bones[root])), _innermost(regions, root), stack))
        self.graph = graph
        self._regions = regions
        self.actions = dict.fromkeys(graph.actions)
        self._travelling = _innermost(regions, 0)
        for name, parameter in graph.parameters.items():
            self._context.parameters.declare(name, parameter.default)

    def reload(self, graph: Graph) -> None:
        """Go on in the same state at the same time; in the initial state if that one is gone."""
        self._adopt(graph)
        players = {player: player for player in self._players()}
        for region in self._regions:
            for number, entry in enumerate(region.stack):
                tree = _at(graph, entry.address)
                if isinstance(entry.player, TreePlayer) and tree is not None:
                    if players[entry.player] is entry.player:
                        players[entry.player] = entry.player.successor(BlendTree(tree.nodes, tree.output))
                    region.stack[number] = replace(entry, player=players[entry.player])
        for number, entry in enumerate(self._channels):
            if isinstance(entry.player, tuple):
                successors = (players.get(p, p) if isinstance(p, TreePlayer) else p for p in entry.player)
                self._channels[number] = replace(entry, player=tuple(successors))
        if self.state in graph.states:
            self._show(self.state, 0.0, restart=False, catch_up=self.time)
            self._list_transitions()
        else:
            self._enter(graph.initial_state, 0.0)

    def trigger(self, action: str) -> bool:
        """Take the first transition for `action` whose conditions hold, and tell whether there was one."""
        transition = next((t for t in self._leaving if t.action == action and self._allows(t)), None)
        if transition:
            self._enter(transition.to_state, transition.blend_time)
        return transition is not None

    def _allows(self, transition: Transition) -> bool:
        return all(condition.holds(self._context.parameters) for condition in transition.conditions)

    def _enter(self, state: str, seconds: float) -> None:
        self._show(state, seconds, restart=state == self.state)
        self.state = state
        self.time = 0.0
        for player in self._own:
            player.start_lap()
        self._list_transitions()

    def _list_transitions(self) -> None:
        own, shared = (self.graph.transitions.get(state, ()) for state in (self.state, ANY_STATE))
        # A held key or a condition that stays true must not start the state over and over.
        self._leaving = [*own, *(t for t in shared if t.to_state != self.state)]
        self._automatic = [t for t in self._leaving if not (t.action or t.default) and t.to_state != self.state]
        self._defaults = [t for t in self._leaving if t.default]

    def _show(self, state: str, seconds: float, restart: bool, catch_up: float = 0.0) -> None:
        """Fade each region to the state's tree for it. A tree that another state has kept running goes on."""
        running = {} if restart else {region.stack[-1].address: region.stack[-1].player for region in self._regions}
        own: dict[TreePlayer, None] = {}
        for region in self._regions:
            address, tree = self._tree_for(state, region)
            if tree is None:
                continue
            player = running.get(address)
            if not isinstance(player, TreePlayer):
                player = running[address] = TreePlayer(BlendTree(tree.nodes, tree.output), self._context)
                if catch_up:
                    player.advance(catch_up, None)
            own[player] = None
            if region.stack[-1].player is not player:
                region.stack.append(_Entry(player, address, self._now, seconds))
        self._own = list(own)
        tops = (region.stack[-1].player for region in self._regions)
        shown = tuple(dict.fromkeys(player for player in tops if not isinstance(player, tuple)))
        if shown != self._channels[-1].player:
            self._channels.append(_Entry(shown, (), self._now, seconds))
        self._trim()

    def _tree_for(self, state: str, region: _Region) -> tuple[Address, StateTree | None]:
        """Return where a state has its tree for a region, and the tree, which is None to keep the previous state."""
        address = [state]
        content = self.graph.states[state]
        while isinstance(content, Split):
            upper = region.root != WHOLE_BODY and self._context.files.joints.mask(Below(content.root_bone))[region.root]
            address.append("upper" if upper else "lower")
            content = content.upper if upper else content.lower
        return tuple(address), content

    def _trim(self) -> None:
        """Drop the entries that a finished fade covers, and freeze the oldest where too many fades overlap."""
        frozen: dict[tuple[_Entry, ...], _Entry] = {}  # Stacks that are equal stay so.
        for stack in (*(region.stack for region in self._regions), self._channels):
            if len(stack) > 1:
                del stack[: max(n for n, entry in enumerate(stack) if not n or entry.fade(self._now) == 1)]
                if stack[0].seconds:
                    stack[0] = _Entry(stack[0].player, stack[0].address)
            if len(stack) > MAX_FADES + 1:
                oldest = tuple(stack[:2])
                frozen[oldest] = frozen.get(oldest) or _Entry(freeze(self._blend(oldest)))
                stack[:2] = [frozen[oldest]]

    def _players(self) -> Iterable[TreePlayer]:
        return {e.player: None for region in self._regions for e in region.stack if isinstance(e.player, TreePlayer)}

    def advance(self, step: float, events: list[Event] | None) -> Travel:
        """Advance by `step` seconds, add the events crossed to `events` unless it is None, and return the travel.

        A transition on conditions is taken at the start, and default ones at their moments within the step.
        """
        automatic = next((transition for transition in self._automatic if self._allows(transition)), None)
        if automatic:
            self._enter(automatic.to_state, automatic.blend_time)
        travel = STILL
        passed_through: set[str] = set()  # States left in no time, which could go round for ever.
        for _ in range(MAX_LAPS):
            wait, transition = self._next_default()
            if transition is None or wait > step + SLACK or self.state in passed_through:
                break
            passed_through = set() if wait > SLACK else passed_through | {self.state}
            wait = min(max(wait, 0.0), step)
            travel = follow(travel, self._run(wait, events))
            step -= wait
            self._enter(transition.to_state, transition.blend_time)
        last = self._run(step, events)
        return last if travel is STILL else follow(travel, last)

    def _next_default(self) -> tuple[float, Transition | None]:
        """Return in how many seconds the first default transition is due, and that transition or None."""
        soonest, found = math.inf, None
        for transition in self._defaults:
            if self._allows(transition):
                wait = max(self._seconds_to_end() if transition.after is None else transition.after - self.time, 0.0)
                if wait < soonest:
                    soonest, found = wait, transition
        return soonest, found

    def _seconds_to_end(self) -> float:
        return max((player.seconds_to_end() for player in self._own), default=(False, 0.0))[1]

    def _run(self, step: float, events: list[Event] | None) -> Travel:
        """Advance all trees within the present state."""
        self._now += step
        self.time += step
        # What is fading out fires no events.
        firing = [region.stack[-1].player for region in self._regions]
        travels: dict[object, Travel] = {p: p.advance(step, events if p in firing else None) for p in self._players()}
        travel = STILL
        for entry in self._travelling.stack:
            fade = entry.fade(self._now - step / 2)
            own = travels.get(entry.player, STILL)
            travel = own if fade == 1 else weighted([(travel, 1 - fade), (own, fade)])
        self._trim()
        return travel

    def expression(self) -> BlendExpression:
        """Return what the regions show together."""
        result = self._blend(self._regions[0].stack)
        for region in self._regions[1:]:
            if region.parent and region.stack != region.parent.stack:
                framed = any(isinstance(e.player, TreePlayer) and e.player.whole_body for e in region.stack)
                result = mixed(result, self._blend(region.stack), 1.0, None if framed else region.mask)
        return WithChannels(result, self._blend(self._channels)) if len(self._regions) > 1 else result

    def _blend(self, stack: Iterable[_Entry]) -> BlendExpression:
        result: BlendExpression = self._context.files.rest
        for entry in stack:
            if isinstance(entry.player, tuple):
                shown = _expression_of(entry.player[0])
                for other in entry.player[1:]:
                    shown = mixed(shown, _expression_of(other), 1.0, self._nowhere)
            else:
                shown = _expression_of(entry.player)
            result = mixed(result, shown, entry.fade(self._now))
        return result


def _expression_of(player: TreePlayer | Fixed) -> BlendExpression:
    return player if isinstance(player, Fixed) else player.expression()


def _innermost(regions: list[_Region], node: int) -> _Region:
    return next(region for region in reversed(regions) if region.mask is None or region.mask[node])


def _at(graph: Graph, address: Address) -> StateTree | None:
    """Return the tree at an address, or None if the graph has none there."""
    content: StateContent = graph.states.get(address[0]) if address else None
    for half in address[1:]:
        content = getattr(content, half) if isinstance(content, Split) else None
    return content if isinstance(content, StateTree) else None
