"""This places the nodes that an item has for itself, and plays its tracks in step with the actor's clips."""

from collections.abc import Callable, Mapping

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats, Ints
from ...core.clip import Clip
from ...core.model import Model
from ...core.skeleton import Skeleton
from ..pose import blend_expression
from ..pose.blend_expression import Add, BlendExpression, ChannelValue, Fixed, Sample, WithChannels, mixed, thawed
from ..pose.blending import pack, unpack
from ..pose.bound_clip import BoundClip, ChannelKey, bind_channels, stays_at_rest, transform_tracks
from ..pose.correctives import Correctives
from ..pose.sampling import Sampler

TracksReader = Callable[[BoundClip], Model | None]  # Gives the file that animates an item in a clip of the actor.
_Rebound = tuple[BlendExpression, Floats]  # An expression of an item's tracks, and a mask of the nodes that they move.


class OwnNodes:
    """These are the nodes of an item that the actor lacks. Each hangs, at some depth, on one of the actor's."""

    def __init__(
        self, model: Model, follows: Ints, read: TracksReader | None, correctives: Mapping[str, tuple[str, ...]]
    ) -> None:
        """Take the actor's node that each of the model's `follows`, or -1 for an own one.

        `read` is None for an item with no tracks. `correctives` are the names of those that the tracks play.
        """
        tree = model.skeleton
        self._model = model
        self._read = read
        self._is_own = follows < 0
        self._is_rigid = bool(self._is_own.all())
        tops = np.arange(len(follows))  # The nearest node that is not an own one.
        for node in np.flatnonzero(self._is_own & (tree.parents >= 0)):
            tops[node] = tops[tree.parents[node]]
        self.anchors = np.maximum(follows[tops], 0)  # The actor's node that carries each.
        # With the actor's nodes as roots that stay put, this tree gives each node in the space of its anchor.
        rest, shared = tree.rest.copy(), ~self._is_own
        rest.translation[shared], rest.rotation[shared], rest.scale[shared] = 0, quaternion.IDENTITY, 1
        self._tree = Skeleton(tree.names, np.where(self._is_own, tree.parents, -1), rest)
        self._at_rest = self._tree.model_matrices(rest)
        self._rest = Fixed(pack(rest))
        self._clips: dict[BoundClip, BoundClip | None] = {}
        self._correctives = {}
        # No mask covers a rigid item's joints, so its correctives pass one as shape keys do.
        for mesh in () if self._is_rigid else model.meshes:
            if names := correctives.get(tree.names[mesh.node]):
                self._correctives[tree.names[mesh.node]] = bound = Correctives(names)
                bound.bind(model, mesh, tops)

    def matrices(self, actor: Floats, slot: int, playing: BlendExpression) -> Floats:
        """Return the matrices of the item's nodes, from those of the actor's. A rigid item sits on node `slot`."""
        carriers = actor[slot] if self._is_rigid else actor[self.anchors]
        own = self._expression(playing)
        if own is self._rest:
            return carriers @ self._at_rest
        return carriers @ self._tree.single_model_matrices(unpack(blend_expression.pose(own)))

    def channels(self, playing: BlendExpression) -> dict[ChannelKey, ChannelValue]:
        """Return the shape-key weights and material values that the item's tracks give."""
        return blend_expression.channels(self._expression(playing))

    def tracks(self, clip: BoundClip) -> BoundClip | None:
        """Return the item's tracks for a clip of the actor, or None, and read their file on first use."""
        if clip not in self._clips:
            file = self._read(clip) if self._read else None
            self._clips[clip] = None if file is None else self._bind(clip, file)
        return self._clips[clip]

    def _bind(self, clip: BoundClip, file: Model) -> BoundClip:
        own = {name: node for name, node in self._tree.index.items() if self._is_own[node]}
        animation = Clip(clip.name, tuple(t for t in file.clips[0].tracks if t.is_material or t.target in own))
        tracks = transform_tracks(animation, own.get)
        moved = np.zeros(len(self._is_own), np.float32)
        moved[[node for (node, _), track in tracks.items() if not stays_at_rest(track, self._tree)]] = 1
        channels = bind_channels(animation, self._model, file, self._correctives)
        return BoundClip(clip.name, clip.entry, Sampler(self._rest.pose, tracks), moved, channels, (), None)

    def _expression(self, playing: BlendExpression) -> BlendExpression:
        return self._rebound(playing, {})[0] if self._read else self._rest

    def _rebound(self, expression: BlendExpression, known: dict[BlendExpression, _Rebound]) -> _Rebound:
        """Return the same blend of the item's tracks. A mask lets in the own nodes that those move."""
        if expression not in known:
            known[expression] = self._rebind(expression, known)
        return known[expression]

    def _rebind(self, expression: BlendExpression, known: dict[BlendExpression, _Rebound]) -> _Rebound:
        if isinstance(expression, Fixed) and expression.shares:
            return self._rebound(thawed(expression, self._rest), known)
        if isinstance(expression, Sample) and (tracks := self.tracks(expression.clip)) and tracks.mask is not None:
            return Sample(tracks, expression.time), tracks.mask
        if isinstance(expression, Fixed | Sample):
            return self._rest, np.zeros(len(self._is_own), np.float32)
        base, moved_by_base = self._rebound(expression.base, known)
        other, moved_by_other = self._rebound(expression.other, known)
        moved = np.maximum(moved_by_base, moved_by_other)
        if isinstance(expression, WithChannels):
            return WithChannels(base, other), moved
        mask = expression.mask
        if mask is not None:
            mask = np.where(self._is_own, moved_by_other, mask[self.anchors])
        if isinstance(expression, Add):
            return Add(base, other, self._rebound(expression.reference, known)[0], expression.weight, mask), moved
        return mixed(base, other, expression.weight, mask), moved
