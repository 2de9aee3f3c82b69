"""Plays written files by glTF's rules alone. It shares no code with the runtime, which keeps the check independent."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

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
        if clip is None:
            self.actor = PlayedFile(read(index.model), Clip("", ()), seconds)
        else:
            entry = index.clips[clip]
            file = read(entry.file)
            shown = file if entry.mode == "frames" else read(index.model)
            self.actor = PlayedFile(shown, _clip_in(file, entry.file), seconds)

    def vertices(self, item: str | None, node: str, sample: int) -> Floats:
        """Return the vertices in model space of a mesh's node in an item, or with None in the model."""
        if item and item not in self._items:
            self._items[item] = self._play_item(item)
        return (self._items[item] if item else self.actor).vertices(node, sample)

    def _play_item(self, item: str) -> PlayedFile:
        entry, actor = self._index.items[item], self.actor
        if name := (entry.clips or {}).get(self._clip or ""):
            file = self._read(name)
            return PlayedFile(file, _clip_in(file, name), self._seconds)
        file = self._read(entry.file)
        played = PlayedFile(file, actor.clip, self._seconds)
        slot = self._index.slots.get(entry.slot or "")
        if slot and slot.node in actor.model.skeleton.index:
            on_slot = actor.matrices[:, actor.model.skeleton.index[slot.node], None]
            played.matrices = on_slot @ file.skeleton.model_matrices(file.skeleton.rest)
        elif file.skeleton.names == actor.model.skeleton.names:
            played.matrices = actor.matrices
        return played


def _clip_in(file: Model, name: str) -> Clip:
    if not file.clips:
        raise KitbakeError("no-animation", name, "It holds no animation.", "Export the actor again.")
    return file.clips[0]
