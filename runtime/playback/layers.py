"""This keeps what plays on a layer, how that joins the layers below, and what it is fading from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from ...core.arrays import Floats
from ..pose.blend_expression import Add, BlendExpression, freeze, mixed
from ..pose.bound_clip import Event
from ..pose.masks import union
from ..pose.root_motion import STILL, Travel, weighted
from .playhead import Playhead

BlendMode = Literal["blend", "replace", "add"]

# Fades that are interrupted more deeply than this are frozen into one pose.
MAX_FADES = 4


class Playable(Protocol):
    """A layer plays one of these: a playhead, a blend tree's player or a graph's."""

    @property
    def finished(self) -> bool:
        """Tell whether it has come to its end, and only holds its last pose."""

    def advance(self, step: float, events: list[Event] | None) -> Travel:
        """Advance by `step` seconds, add the events crossed to `events` unless it is None, and return the travel."""

    def expression(self) -> BlendExpression:
        """Return what it shows now."""


@dataclass(slots=True, eq=False)
class Action:
    """An action records one call to play something."""

    source: Playable
    call: tuple[object, ...]  # Equal for a call that repeats this one.
    priority: float = 0
    weight: float = 1.0
    speed: float = 1.0
    mask: Floats | None = None
    reference: BlendExpression | None = None  # Set for `add`.
    follows_edits: Callable[[], None] | None = None  # Called before time passes; it may raise.


@dataclass(frozen=True, slots=True, eq=False)
class _Held:
    """This is what the layer showed when it was interrupted. With no expression, it let the layers below through."""

    expression: BlendExpression | None
    fade: float
    weight: float = 1.0
    mask: Floats | None = None
    reference: BlendExpression | None = None


class Layer:
    """A layer plays one action, and fades to it from those that it interrupted.

    Its methods are told whether it is the `lowest` one that plays, since that one ignores its mask.
    """

    __slots__ = ("_fade_length", "_fade_time", "_held", "action")

    def __init__(self) -> None:
        self.action: Action | None = None
        self._held: list[_Held] = []
        self._fade_time = self._fade_length = 0.0

    @property
    def empty(self) -> bool:
        """Tell whether the layer neither has an action nor is fading one out."""
        return self.action is None and not self._fade_length

    @property
    def steady(self) -> bool:
        """Tell whether time changes nothing in its expression but the moment of one clip."""
        return not self._fade_length and (self.action is None or isinstance(self.action.source, Playhead))

    @property
    def _fade(self) -> float:
        return self._fade_time / self._fade_length if self._fade_length else 1.0

    def change(self, action: Action | None, seconds: float, below: BlendExpression, lowest: bool) -> None:
        """Fade to `action`, or to nothing, from the layer's pose at this moment."""
        old = self.action
        if not seconds:
            self._held = []
        elif old is None:
            self._held.append(_Held(None, self._fade))
        else:
            self._held.append(_Held(old.source.expression(), self._fade, old.weight, old.mask, old.reference))
        if len(self._held) > MAX_FADES:
            oldest = self._held[:2]
            masks = [held.mask for held in oldest if held.expression is not None]
            frozen = freeze(_faded(oldest, below, lowest), below) if masks else None
            self._held[:2] = [_Held(frozen, 1.0, mask=union(masks) if masks else None)]
        self.action = action
        self._fade_time = 0.0
        self._fade_length = seconds

    def advance(self, dt: float, events: list[Event], below: Travel, lowest: bool) -> Travel:
        """Advance by `dt` seconds, collect events, and return the root's travel, given that of the layers below."""
        if self._fade_length:
            self._fade_time += dt
            if self._fade_time >= self._fade_length - 1e-9:
                self._held = []
                self._fade_length = 0.0
        action = self.action
        if action is None:
            return below
        travel = action.source.advance(dt * action.speed, events if action.weight else None)
        if travel is STILL and below is STILL:
            return STILL
        on_root = 1.0 if lowest or action.mask is None else float(action.mask[0])
        share = action.weight * self._fade * on_root
        return weighted([(below, 1 - share if action.reference is None else 1.0), (travel, share)])

    def expression(self, below: BlendExpression, lowest: bool) -> BlendExpression:
        """Return what the layer shows, laid over the layers below."""
        action = self.action
        result = below if action is None else _over(below, action.source.expression(), action, lowest)
        return mixed(_faded(self._held, below, lowest), result, self._fade) if self._fade_length else result


def _over(below: BlendExpression, expression: BlendExpression, how: Action | _Held, lowest: bool) -> BlendExpression:
    mask = None if lowest else how.mask
    if how.reference is not None:
        return Add(below, expression, how.reference, how.weight, mask)
    return mixed(below, expression, how.weight, mask)


def _faded(history: list[_Held], below: BlendExpression, lowest: bool) -> BlendExpression:
    result = below
    for held in history:
        shown = below if held.expression is None else _over(below, held.expression, held, lowest)
        result = mixed(result, shown, held.fade)
    return result
