"""This applies all layers of one actor."""

from collections.abc import Iterable
from numbers import Integral

from ...core.problem import KitbakeError
from ..pose.blend_expression import BlendExpression, Fixed
from ..pose.bound_clip import Event
from ..pose.root_motion import STILL
from .layers import Action, Layer
from .playhead import Playhead

MAX_LAYER = 255


class Mixer:
    """A mixer advances an actor's layers, and blends them from 0 upward over the rest pose."""

    __slots__ = ("_expression", "_layers", "_rest", "_standing", "_steady", "travel", "version")

    def __init__(self, rest: Fixed) -> None:
        self.travel = STILL  # Of the root, in the last step.
        self.version = 0  # Goes up whenever the pose may have changed.
        self._rest = rest
        self._layers: dict[int, Layer] = {}
        self._expression: BlendExpression | None = None
        self._steady = False  # The expression stays true as time passes.
        self._standing: list[Action] = []  # All actions, while it is steady and none moves the root.

    def changed(self) -> None:
        """Forget the expression, after anything but the passing of time has changed the pose."""
        self._expression = None
        self._steady = False
        self._standing = []
        self.version += 1

    def action(self, layer: int) -> Action | None:
        """Return what a layer plays or holds, or None."""
        return self._layers[layer].action if layer in self._layers else None

    def start(self, action: Action, layer: int, seconds: float) -> bool:
        """Fade a layer to `action` over `seconds`, unless that repeats the call that is playing.

        Return False while the layer plays something of a lower priority number. Raise KitbakeError for a bad layer.
        """
        if not isinstance(layer, Integral) or not 0 <= int(layer) <= MAX_LAYER:
            raise KitbakeError("bad-argument", "layer", f"It is {layer!r}.", f"Give a whole number, 0 to {MAX_LAYER}.")
        if layer not in self._layers:
            self._layers = dict(sorted({**self._layers, layer: Layer()}.items()))
        current = self._layers[layer].action
        if current is not None and not current.source.finished:
            if current.priority < action.priority:
                return False
            if current.call == action.call:
                return True
        self._change(layer, action, seconds)
        return True

    def stop(self, layer: int, seconds: float) -> None:
        """Fade a layer out over `seconds`. A fade-out that is under way goes on, unless `seconds` is 0."""
        if layer in self._layers and (self._layers[layer].action or not seconds):
            self._change(layer, None, seconds)

    def _change(self, layer: int, action: Action | None, seconds: float) -> None:
        beneath = [other for number, other in self._layers.items() if number < layer]
        self._layers[layer].change(action, seconds, self._blend(beneath), all(other.empty for other in beneath))
        self.changed()

    def advance(self, dt: float) -> list[Event]:
        """Advance all layers by `dt` seconds, set `travel`, and return the events crossed."""
        events: list[Event] = []
        if self._standing:  # Most of a crowd, most of the time.
            for action in self._standing:
                action.source.advance(dt * action.speed, events if action.weight else None)
            self.travel = STILL
            self.version += 1
            return events
        if self._steady:
            self.version += 1
        else:
            self.changed()
            for layer in self._layers.values():
                if layer.action and layer.action.follows_edits:
                    layer.action.follows_edits()
        travel = STILL
        lowest = True
        for layer in self._layers.values():
            travel = layer.advance(dt, events, travel, lowest)
            lowest = lowest and layer.action is None and layer.empty
        self.travel = travel
        return events

    def expression(self) -> BlendExpression:
        """Return what all layers show together."""
        if self._expression is None:
            self._expression = self._blend(self._layers.values())
            self._steady = all(layer.steady for layer in self._layers.values())
            actions = [layer.action for layer in self._layers.values() if layer.action] if self._steady else []
            if not any(isinstance(a.source, Playhead) and a.source.clip.root_path for a in actions):
                self._standing = actions
        return self._expression

    def _blend(self, layers: Iterable[Layer]) -> BlendExpression:
        result: BlendExpression = self._rest
        lowest = True
        for layer in layers:
            if not layer.empty:
                result = layer.expression(result, lowest)
                lowest = False
        return result
