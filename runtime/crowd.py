"""Many actors of one model, posed together."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..core.arrays import Floats
from ..core.problem import KitbakeError
from . import blend, recipe
from .actor import MAX_STEP, Actor
from .clips import Event
from .errors import number
from .matrices import skin_many

# Actors are posed so many nodes at a time, which keeps the arrays in the processor's cache.
_BATCH_NODES = 10_000


class Crowd:
    """Each actor stays an `Actor`, with its own layers, graph and equipment. `actors` is a list to edit freely."""

    def __init__(self, actors: Iterable[Actor]) -> None:
        self.actors = list(actors)

    def update(self, dt: float) -> list[list[Event]]:
        """Advance all actors, and return the events of each."""
        dt = number("dt", dt, 0, MAX_STEP)
        return [actor._advance(dt) for actor in self.actors]

    def node_matrices(self) -> Floats:
        """(actors, nodes, 4, 4) in float32, each in its actor's model space."""
        return self._gathered(len(self.actors[0].skeleton.names) if self.actors else 0, self._batches())

    def skinning_matrices(self, skin: int = 0) -> Floats:
        """(actors, joints, 4, 4) in float32, as `Actor.skinning_matrices` gives them."""
        skins = self.actors[0].model().skins if self.actors else ()
        if skin >= len(skins):
            return self._gathered(0, ())
        return self._gathered(len(skins[skin].joints), (skin_many(skins[skin], rows) for rows in self._batches()))

    def _gathered(self, count: int, batches: Iterable[Floats]) -> Floats:
        result, first = np.empty((len(self.actors), count, 4, 4), dtype=np.float32), 0
        for rows in batches:
            whole = np.empty((count, 4, 4, rows.shape[-1]), dtype=np.float32)
            whole[:, :3], whole[:, 3, :3], whole[:, 3, 3] = rows, 0, 1
            result[first : first + rows.shape[-1]] = whole.transpose(3, 0, 1, 2)
            first += rows.shape[-1]
        return result

    def _batches(self) -> Iterator[Floats]:
        if not self.actors:
            return
        kit = self.actors[0]._kit
        for other in {actor._kit for actor in self.actors} - {kit}:
            if other.file != kit.file or other.skeleton.names != kit.skeleton.names:
                cause = f"It is another model than {kit.file}."
                raise KitbakeError("mixed-crowd", str(other.file), cause, "Make a crowd for each model.")
        size = max(1, _BATCH_NODES // len(kit.skeleton.names))
        for first in range(0, len(self.actors), size):
            actors = self.actors[first : first + size]
            poses = recipe.poses([actor._mixer.recipe() for actor in actors])
            for row, actor in enumerate(actors):
                if actor.modifiers:
                    poses[row] = blend.pack(actor._known_pose() or actor._finish(poses[row : row + 1]))[0]
                elif actor._in_place:
                    poses[row, :7, 0] = kit.rest.pose[0, :7, 0]
            yield kit.hierarchy.many(poses)
