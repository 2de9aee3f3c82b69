"""This moves an actor over a course, as a game would move it."""

import contextlib
import math

import numpy as np

from ..core.problem import KitbakeError
from ..runtime import Actor, Event, FootPlacement
from .course import HILLS, LEVEL, Course


class Walker:
    """A walker holds an actor, its measures at rest, its place on a course and, with legs, its foot placement."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        points = actor.vertices()
        self.has_mesh = bool(len(points))
        points = points if self.has_mesh else actor.node_matrices()[:, :3, 3]
        low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
        self.middle = (low + high) / 2
        self.radius = float(np.linalg.norm(points - self.middle, axis=1).max()) or 1.0
        self.size = max(float(high[1] - low[1]), self.radius / 2)
        # Most models stand on 0. The others are put on the ground.
        self.floor = 0.0 if -0.02 * self.size <= low[1] <= self.size else float(low[1])
        self._level, self._hills = Course(LEVEL, self.size), Course(HILLS, self.size)
        self.course = self._level
        self.x = self.z = self.heading = 0.0
        self.feet: FootPlacement | None = None
        with contextlib.suppress(KitbakeError):  # It has no legs.
            self.feet = FootPlacement(actor, self._hills.raycast, floor=self.floor)

    @property
    def position(self) -> tuple[float, float, float]:
        """Return where the actor's origin is in the world, with its floor on the ground."""
        return self.x, self.course.height(self.z) - self.floor, self.z

    def set_ground(self, *, slope: bool, travelling: bool) -> None:
        """Choose the hills or level ground. An actor that is not travelling plays its clip as the file has it."""
        self.course = self._hills if slope else self._level
        self.actor.in_place = travelling
        self.actor.modifiers = [self.feet] if slope and self.feet else []
        self.settle()

    def settle(self) -> None:
        """Put the feet on the ground at once, after a jump in time or place."""
        if self.feet:
            self.feet.reset()
        self._place_feet()

    def turn(self, angle: float) -> None:
        """Turn the actor about Y by an angle in radians."""
        self.heading += angle
        self.settle()

    def update(self, dt: float) -> list[Event]:
        """Advance by `dt` seconds, follow the root's travel if the actor is travelling, and return the events."""
        events = self.actor.update(dt)
        if self.actor.in_place:
            aside, _, ahead = self.actor.root_travel.tolist()
            sine, cosine = math.sin(self.heading), math.cos(self.heading)
            self.x += cosine * aside + sine * ahead
            self.z += cosine * ahead - sine * aside
            self.heading += self.actor.root_turn
            self._place_feet()
        self.actor.pose()  # Foot placement eases from one pose to the next, drawn or not.
        return events

    def _place_feet(self) -> None:
        if self.feet:
            self.feet.position, self.feet.heading = self.position, self.heading
