"""Puts one item into the merged file, with its mesh frames and its own tracks."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ...core.problem import KitbakeError, Problem, some
from ..gltf.container import blamed_on
from ..gltf.write import Json, Target
from ..index import Index
from .bind_tracks import TrackBinder
from .merged_scene import MergedAnimation, MergedScene, Scope, held
from .source_file import MergeSource

_AGAIN = "Export the actor again."


class MergedItem:
    """A merged item brings its nodes and materials when it is made, and its clips once the actor's are in."""

    def __init__(self, scene: MergedScene, index: Index, name: str, path_of: Callable[[str], Path]) -> None:
        self.name = name
        self.entry = index.items[name]
        self.files_read: list[Path] = []
        self._scene = scene
        self._path_of = path_of
        source = self._open(self.entry.file)
        is_added = self.entry.source is not None
        # Another .blend may use a name of the actor's for something else.
        self._scope = Scope({}, {} if is_added else scene.scope.materials)
        with blamed_on(source.path):
            if self.entry.kind == "rigid":
                self._switches = self._add_on_slot(source, index)
                return
            placed = scene.add_item(source, self._scope, scene.model.numbers, -1)
        self._switches = [placed[node] for node in source.mesh_nodes]
        if not is_added:  # The actor's clips have the tracks of its shape keys.
            scene.scope.nodes.update(self._scope.nodes)

    def shows_in(self, clip: str, rest: str | None) -> bool:
        """Tell whether the item is worn in an animation. `rest` names that of the rest pose."""
        return self.entry.bound is None or clip in self.entry.bound or clip == rest

    def add_clips(self, animations: Mapping[str, MergedAnimation], rest: str | None) -> Iterator[Problem]:
        """Add the item's mesh frames and tracks, hide it where its own meshes cannot show, and yield warnings."""
        shown = [clip for clip in animations if self.shows_in(clip, rest) and clip != rest]
        framed = [clip for clip in shown if clip in (self.entry.clips or {})]
        unbaked = [clip for clip in shown if clip not in framed and self.entry.kind == "baked"]
        unbound = [clip for clip in animations if not self.shows_in(clip, rest)]
        for clip in framed:
            self._add_frames(animations[clip])
        self._add_tracks(animations, shown)
        self._scene.hide(self._switches, [*unbound, *framed, *unbaked])
        if unbaked:
            file = str(self._path_of(self.entry.file))
            cause = f"The item '{self.name}' is hidden in the clips that it was not baked for: {some(unbaked)}."
            yield Problem("item-not-baked", file, cause, "Export those from the .blend that holds the item.", file=file)

    def _add_on_slot(self, source: MergeSource, index: Index) -> list[int]:
        """Add a rigid item, and return the node that switches it off if it is bound to some clips."""
        slot = index.slots.get(self.entry.slot or "")
        if slot is None or slot.node not in self._scene.model.numbers:
            raise KitbakeError("other-tree", str(source.path), f"The model lacks its slot '{self.entry.slot}'.", _AGAIN)
        node = self._scene.model.numbers[slot.node]
        switches = [] if self.entry.bound is None else [self._scene.add_node(f"{self.name}_switch", node)]
        self._scene.add_item(source, self._scope, {}, switches[0] if switches else node)
        return switches

    def _add_frames(self, animation: MergedAnimation) -> None:
        source = self._open((self.entry.clips or {})[animation.name], animated=True)
        with blamed_on(source.path):
            self._scene.add_frames(source, animation, self._scope, own_branch=True)
            binder = TrackBinder(self._scene, source, {}, Scope({}, self._scope.materials))
            animation.tracks |= binder.tracks(source.model.clips[0])

    def _add_tracks(self, animations: Mapping[str, MergedAnimation], shown: list[str]) -> None:
        """Add the item's own tracks. Other animations hold their targets at rest, so that none leaks into the next."""
        widths: dict[Target, int] = {}
        for clip, file in (self.entry.tracks or {}).items():
            if clip in shown:
                source = self._open(file, animated=True)
                with blamed_on(source.path):
                    tracks = TrackBinder(self._scene, source, {}, self._scope).tracks(source.model.clips[0])
                animations[clip].tracks |= tracks
                widths |= {target: track.values.shape[-1] for target, track in tracks.items()}
        for target, width in widths.items():
            at_rest = held(target[2], self._scene.rest_value(target, width))
            for animation in animations.values():
                animation.tracks.setdefault(target, at_rest)

    def _open(self, name: str, animated: bool = False) -> MergeSource:
        source = MergeSource(self._path_of(name))
        images = [source.file.beside(image["uri"]) for image in source.file.entries("images") if _is_linked(image)]
        self.files_read += [source.path, *images]
        if source.model.extras.get("tree") and not source.shares_tree(self._scene.model):
            raise KitbakeError("other-tree", str(source.path), "It is from another export than the model.", _AGAIN)
        if animated and not source.model.clips:
            raise KitbakeError("no-animation", str(source.path), "It has no animation.", _AGAIN)
        return source


def _is_linked(image: Json) -> bool:
    """Tell whether an image is a file of its own."""
    return not image.get("uri", "data:").startswith("data:")
