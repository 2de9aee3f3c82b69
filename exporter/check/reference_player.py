"""Written files, played by glTF's rules alone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...core.arrays import Floats
from ...core.clip import Clip
from ...core.deform import posed_positions
from ...core.model import Mesh, Model
from ...core.problem import KitbakeError
from ...formats.index import Index


class ReferencePlayer:
    """One clip of an actor and its items, at some times. With no clip, the files at rest."""

    def __init__(self, index: Index, read: Callable[[str], Model], clip: str | None, seconds: Floats) -> None:
        self._index, self._read, self._clip, self._seconds = index, read, clip, seconds
        self._shows: dict[str | None, _Show] = {}
        if clip is None:
            self.actor = _Show(read(index.model), Clip("", ()), seconds)
        else:
            entry = index.clips[clip]
            file = read(entry.file)
            self.actor = _Show(
                file if entry.mode == "frames" else read(index.model), _clip_in(file, entry.file), seconds
            )

    def vertices(self, item: str | None, node: str, sample: int) -> Floats:
        if item not in self._shows:
            self._shows[item] = self._show(item) if item else self.actor
        return self._shows[item].vertices(node, sample)

    def _show(self, item: str) -> "_Show":
        entry, actor = self._index.items[item], self.actor
        if name := (entry.clips or {}).get(self._clip or ""):
            file = self._read(name)
            return _Show(file, _clip_in(file, name), self._seconds)
        file = self._read(entry.file)
        show = _Show(file, actor.clip, self._seconds)
        slot = self._index.slots.get(entry.slot or "")
        if slot and slot.node in actor.model.skeleton.index:
            carrier = actor.matrices[:, actor.model.skeleton.index[slot.node], None]
            show.matrices = carrier @ file.skeleton.model_matrices(file.skeleton.rest)
        elif file.skeleton.names == actor.model.skeleton.names:
            show.matrices = actor.matrices
        return show


class _Show:
    def __init__(self, model: Model, clip: Clip, seconds: Floats) -> None:
        self.model, self.clip, self._seconds = model, clip, seconds
        self._weights = {track.target: track for track in clip.tracks if track.path == "weights"}
        self._meshes: dict[str, list[Mesh]] = {}
        names, parents = model.skeleton.names, model.skeleton.parents
        for mesh in model.meshes:
            for node in (mesh.node, parents[mesh.node]):  # The parent, for pieces.
                self._meshes.setdefault(names[node], []).append(mesh)

    @cached_property
    def matrices(self) -> Floats:
        return self.model.skeleton.model_matrices(self.clip.poses(self.model.skeleton, self._seconds))

    def vertices(self, node: str, sample: int) -> Floats:
        matrices, found = self.matrices[sample], [np.empty((0, 3))]
        for mesh in self._meshes.get(node, ()):
            name = self.model.skeleton.names[mesh.node]
            if name == node or matrices[mesh.node, :3, :3].any():
                track = self._weights.get(name)
                weights = track.sample(self._seconds[sample : sample + 1])[0] if track else np.array(mesh.weights)
                found.append(posed_positions(mesh, self.model.skins, matrices, weights))
        return np.concatenate(found)


def _clip_in(file: Model, name: str) -> Clip:
    if not file.clips:
        raise KitbakeError("no-animation", name, "It holds no animation.", "Export the actor again.")
    return file.clips[0]
