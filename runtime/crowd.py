"""This poses many actors of one model together."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ..core.arrays import Floats
from ..core.problem import KitbakeError
from ..formats.file_io import same_file
from .actor import MAX_STEP, Actor
from .arguments import number
from .pose import blend_expression, blending
from .pose.bound_clip import Event
from .pose.local_to_model import PoseBatch

# So many nodes at a time make numpy's loops long, and still keep the arrays in the processor's cache.
_BATCH_NODES = 35_000


class Crowd:
    """A crowd poses many actors of one model in a few numpy calls.

    Each stays an `Actor`, with its own layers, graph and equipment, and `actors` is a list to edit freely. Asking for
    matrices raises KitbakeError if it holds different models.
    """

    def __init__(self, actors: Iterable[Actor]) -> None:
        self.actors = list(actors)
        self._batch: PoseBatch | None = None

    def update(self, dt: float) -> list[list[Event]]:
        """Advance all actors by `dt` seconds, and return a list of events for each."""
        dt = number("dt", dt, 0, MAX_STEP)
        return [a._advance(dt) if a.modifiers or a._riders else a._mixer.advance(dt) for a in self.actors]

    def node_matrices(self) -> Floats:
        """Return (actors, nodes, 4, 4) float32 matrices, each in its actor's model space."""
        return self._gathered(len(self.actors[0].skeleton.names) if self.actors else 0, PoseBatch.matrices)

    def skinning_matrices(self, skin: int = 0) -> Floats:
        """Return the bodies' (actors, joints, 4, 4) float32 matrices, as `Actor.skinning_matrices` gives them."""
        skins = self.actors[0].model().skins if self.actors else ()
        if skin >= len(skins):
            return np.empty((len(self.actors), 0, 4, 4), dtype=np.float32)
        return self._gathered(len(skins[skin].joints), lambda batch: batch.skinning_matrices(skins[skin]))

    def _gathered(self, count: int, matrices_of: Callable[[PoseBatch], Floats]) -> Floats:
        result = np.empty((len(self.actors), count, 4, 4), dtype=np.float32)
        if self.actors:
            batch = self._fitting_batch()
            for first in range(0, len(self.actors), batch.size):
                actors = self.actors[first : first + batch.size]
                batch.put(_poses(actors))
                result[first : first + batch.size] = matrices_of(batch).transpose(3, 0, 1, 2)[: len(actors)]
        return result

    def _fitting_batch(self) -> PoseBatch:
        """Return a batch whose size cuts the crowd into even parts, which is the last one if that still fits."""
        files = self.actors[0]._files
        for other in {actor._files for actor in self.actors} - {files}:
            if not same_file(other.file, files.file) or other.skeleton.names != files.skeleton.names:
                cause = f"It is another model than {files.file}."
                raise KitbakeError("mixed-crowd", str(other.file), cause, "Make a crowd for each model.")
        batches = math.ceil(len(self.actors) * len(files.skeleton.names) / _BATCH_NODES)
        size = math.ceil(len(self.actors) / batches)
        if (
            self._batch is None
            or self._batch.skeleton is not files.skeleton
            or not size <= self._batch.size <= 2 * size
        ):
            self._batch = PoseBatch(files.skeleton, size)
        return self._batch


def _poses(actors: list[Actor]) -> Floats:
    """Return the actors' packed poses, after their modifiers."""
    poses = blend_expression.poses([actor._mixer.expression() for actor in actors])
    for row, actor in enumerate(actors):
        if actor.modifiers:
            poses[row] = blending.pack(actor._known_pose() or actor._finish(poses[row : row + 1]))[0]
        elif actor._in_place:
            # The root's rotation and translation are the first seven rows of node 0.
            poses[row, :7, 0] = actor._files.rest.pose[0, :7, 0]
    return poses
