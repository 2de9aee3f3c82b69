"""Plays written files by glTF's rules alone. It shares no code with the runtime, which keeps the check independent."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...core.affine import select
from ...core.arrays import Floats
from ...core.clip import Clip
from ...core.deform import posed_positions
from ...core.model import Mesh, Model
from ...core.problem import KitbakeError
from ...formats.index import Index


class PlayedFile:
    """A played file is one file's meshes under one clip, at some times in seconds."""

    def __init__(self, model: Model, clip: Clip, seconds: Floats) -> None:
        self.model = model
        self.clip = clip
        self._seconds = seconds
        self._weights = {track.target: track for track in clip.tracks if track.path == "weights"}
        self._meshes: dict[str, list[Mesh]] = {}
        names, parents = model.skeleton.names, model.skeleton.parents
        for mesh in model.meshes:
            for node in (mesh.node, parents[mesh.node]):  # The parent, for pieces.
                self._meshes.setdefault(names[node], []).append(mesh)

    @cached_property
    def matrices(self) -> Floats:
        """Return the nodes' matrices, as (samples, nodes, 4, 4) in model space."""
        return self.model.skeleton.model_matrices(self.clip.poses(self.model.skeleton, self._seconds))

    def vertices(self, node: str, sample: int) -> Floats:
        """Return the vertices in model space of a node's mesh, or of those of its pieces that show."""
        matrices = self.matrices[sample]
        found = [np.empty((0, 3))]
        for mesh in self._meshes.get(node, ()):
            name = self.model.skeleton.names[mesh.node]
            if name == node or matrices[mesh.node, :3, :3].any():
                track = self._weights.get(name)
                weights = track.sample(self._seconds[sample : sample + 1])[0] if track else np.array(mesh.weights)
                found.append(posed_positions(mesh, self.model.skins, matrices, weights))
        return np.concatenate(found)


class ReferencePlayer:
    """A reference player plays one clip of an actor and its items at some times, or with no clip their rest pose.

    `read` gives the file of a name in the index.
    """

    def __init__(self, index: Index, read: Callable[[str], Model], clip: str | None, seconds: Floats) -> None:
        self._index = index
        self._read = read
        self._clip = clip
        self._seconds = seconds
        self._items: dict[str, PlayedFile] = {}
        self.items_with_tracks = {name for name, item in index.items.items() if clip in (item.tracks or ())}
        if clip is None:
            self.actor = PlayedFile(read(index.model), Clip("", ()), seconds)
        else:
            entry = index.clips[clip]
            file = read(entry.file)
            shown = file if entry.mode == "frames" else read(index.model)
            self.actor = PlayedFile(shown, _clip_in(file, entry.file), seconds)

    def vertices(self, item: str | None, node: str, sample: int) -> Floats:
        """Return the vertices in model space of a mesh's node in an item, or with None in the model."""
        return self.played(item).vertices(node, sample)

    def played(self, item: str | None) -> PlayedFile:
        """Return the file that shows an item, or with None the model."""
        if item and item not in self._items:
            self._items[item] = self._play_item(item)
        return self._items[item] if item else self.actor

    def _play_item(self, item: str) -> PlayedFile:
        entry, actor = self._index.items[item], self.actor
        if name := (entry.clips or {}).get(self._clip or ""):
            file = self._read(name)
            return PlayedFile(file, _clip_in(file, name), self._seconds)
        file = self._read(entry.file)
        name = (entry.tracks or {}).get(self._clip or "")
        own = _clip_in(self._read(name), name) if name else Clip("", ())
        follows_clip = entry.kind != "rigid" and not entry.tracks
        played = PlayedFile(file, actor.clip if follows_clip else own, self._seconds)
        slot = self._index.slots.get(entry.slot or "")
        nodes = actor.model.skeleton.index
        if slot and slot.node in nodes:
            played.matrices = actor.matrices[:, nodes[slot.node], None] @ _matrices(file, own, self._seconds)
        else:
            played.matrices = _on_actor(file, own, self._seconds, actor)
        return played


def _matrices(file: Model, clip: Clip, seconds: Floats) -> Floats:
    skeleton = file.skeleton
    return skeleton.model_matrices(clip.poses(skeleton, seconds) if clip.tracks else skeleton.rest)


def _on_actor(file: Model, own: Clip, seconds: Floats, actor: PlayedFile) -> Floats:
    """Return the matrices of an item's nodes: the actor's where it has them, and else as the `own` tracks put them."""
    names, nodes = file.skeleton.names, actor.model.skeleton.index
    matrices = select(actor.matrices, np.array([nodes.get(name, 0) for name in names]))
    pose = own.poses(file.skeleton, seconds if own.tracks else seconds[:1])
    for node in (node for node, name in enumerate(names) if name not in nodes):
        matrices[:, node] = matrices[:, file.skeleton.parents[node]] @ pose[:, node].matrices()
    return matrices


def _clip_in(file: Model, name: str) -> Clip:
    if not file.clips:
        raise KitbakeError("no-animation", name, "It holds no animation.", "Export the actor again.")
    return file.clips[0]
