"""Makes the text of all of an actor's files for Godot, from its index and its .glb files."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import numpy as np

from ...core.instances import with_instance_nodes
from ...core.model import Model
from ...core.names import UniqueNames
from ..graph.model import Graph
from ..index import REST_CLIP, Index
from .animation import Channel, animation, channels, clock_track, event_track, keyed
from .animation_tree import SCRIPTS, add_tree
from .imported import animation_name, node_name
from .parts import Instance, Part, Parts, is_unrendered
from .regions import shared_above
from .scene_file import SceneFile
from .text import Properties, made, section, string_name

AnchorFinder = Callable[[Model, Model], int]  # From mesh frames and their model, the model's node that they hang on.


def scene_name(index: Index) -> str:
    """Return the file name of an actor's scene."""
    return f"{PurePath(index.model).stem}.tscn"


class ActorScene:
    """Making an actor's scene fills `texts`, by file name. `read_file` gives one of the index's files."""

    def __init__(
        self, index: Index, read_file: Callable[[str], Model], anchor_of: AnchorFinder, graph: Graph | None
    ) -> None:
        self.texts: dict[str, str] = {}
        self._index = index
        self._read = read = cache(lambda file: with_instance_nodes(read_file(file)))
        self._anchor_of = anchor_of
        self._scene = SceneFile(node_name(index.name))
        self.parts = Parts(self._scene, index, read)
        names = UniqueNames([REST_CLIP])
        by_right = sorted(index.clips, key=lambda clip: clip != animation_name(clip))
        self._animations = {clip: names.claim(animation_name(clip)) for clip in by_right}
        self._moved: dict[str, set[str]] = {}
        if index.clips or index.items:
            self._add_script(UniqueNames(SCRIPTS, key=str.casefold).claim(PurePath(index.model).stem, ".gd"))
        if index.clips:
            self._add_player()
        if graph:
            self.texts |= {name: _shipped(name) for name in SCRIPTS}
            add_tree(self._scene, graph, index, self.parts, self._animations, self._moved, self._mixing())
        self.texts[scene_name(index)] = self._scene.text()

    def _add_script(self, name: str) -> None:
        self.texts[name] = _shipped("actor.gd")
        items = {}
        for item, entry in self._index.items.items():
            bound = entry.bound and [self._animations[clip] for clip in entry.bound if clip in self._animations]
            own = {"slot": entry.slot, "bound": bound, "hides": self._covered(entry.hides or ())}
            items[item] = self._described(self.parts.items[item]) | own
        body: dict[str, Any] = {**self._described(self.parts.body), "bound": None, "hides": []}
        script = self._scene.file("Script", name)
        self._scene.set(".", {"script": script, "_body": body, "_items": items, "_slots": self.parts.slots})

    def _described(self, part: Part) -> dict[str, Any]:
        """Return what the script needs to know of a part, and give its mesh frames their players."""
        frames = {self._animations[clip]: self._add_frames(part, clip) for clip in part.frames}
        return {"node": part.instance.reference, "nodes": part.nodes, "frames": frames}

    def _covered(self, names: Iterable[str]) -> list[str]:
        """Return references to the body's meshes of these nodes, in the model and in all mesh frames."""
        body = self.parts.body
        model = body.targets.model.skeleton
        holders = [model.index[name] for name in names if name in body.targets.model.extras.get("instances", ())]
        names = {*names, *(model.names[node] for node in np.flatnonzero(np.isin(model.parents, holders)))}
        return [
            path
            for instance in (body.instance, *body.frames.values())
            for mesh, path in instance.meshes().items()
            if model.names[shared_above(instance.imported.model, mesh.node, model.index)] in names
            and not is_unrendered(instance.imported.model, mesh)
        ]

    def _add_frames(self, part: Part, clip: str) -> dict[str, str]:
        instance, body = part.frames[clip], self.parts.body.instance.imported
        imported, model = instance.imported, part.targets.model
        targets = Instance(imported, instance.path, ".").own_targets()
        tracks = map(keyed, channels(imported.model.clips[0], targets))
        resource = self._add_animation(imported.file, animation(clip, self._index.clips[clip].duration, tracks))
        properties = {"callback_mode_process": 2, "libraries": self._libraries({"frames": resource})}  # By hand.
        self._scene.add(f"{instance.path}/Frames", properties, type="AnimationPlayer")
        anchor = 0 if part is self.parts.body else self._anchor_of(imported.model, model)
        follows = shared_above(model, anchor, body.bone_nodes())
        recorded = imported.model.skeleton.index.get(body.model.skeleton.names[follows], 0)
        return {"node": instance.reference, "anchor": imported.bones[recorded], "follows": body.bones[follows]}

    def _add_player(self) -> None:
        index = self._index
        has_clocks = any(item.bound is not None or item.clips for item in index.items.values())
        has_clocks |= bool(self.parts.body.frames)
        resources: dict[str, Any] = {}
        rests: dict[tuple[str, str], Channel] = {}
        for clip, entry in index.clips.items():
            name, moving = self._animations[clip], self._channels(clip)
            self._moved[clip] = {channel.path for channel in moving}
            rests |= {(channel.path, channel.track.path): channel.at_rest() for channel in moving}
            tracks = [*map(keyed, moving), *([event_track(clip, entry)] if entry.events else [])]
            tracks += [clock_track(name, entry.duration)] if has_clocks else []
            file = entry.file if entry.mode == "bones" else f"{PurePath(entry.file).stem}.bones.glb"
            resources[name] = self._add_animation(file, animation(name, entry.duration, tracks, loops=entry.loop))
        tracks = [keyed(rests[key]) for key in sorted(rests)]
        tracks += [clock_track(name, 0, 0) for name in resources if has_clocks]
        resources[REST_CLIP] = self._scene.resource("Animation", animation(REST_CLIP, 0, tracks))
        properties = {**self._mixing(), "libraries": self._libraries(resources)}
        self._scene.add("AnimationPlayer", properties, type="AnimationPlayer")

    def _channels(self, clip: str) -> list[Channel]:
        """Return all that a clip moves in the body and the items."""
        entry = self._index.clips[clip]
        tracks = self._read(entry.file).clips[0]
        found = list(channels(tracks, self.parts.body.targets))
        for name, item in self._index.items.items():
            targets = self.parts.items[name].targets
            if item.tracks and clip in item.tracks:
                found += channels(self._read(item.tracks[clip]).clips[0], targets)
            elif item.kind == "skinned" and item.source is None:
                found += channels(tracks, targets)
        # The weights of mesh frames are not those of the model's meshes.
        return [each for each in found if entry.mode == "bones" or each.track.path != "weights"]

    def _mixing(self) -> Properties:
        """Return the settings of the player and the tree. The script queues events, so they may come at once."""
        properties: dict[str, Any] = {"deterministic": True, "callback_mode_method": 1}
        if any(clip.root_motion and not clip.root_motion.in_place for clip in self._index.clips.values()):
            root = made("NodePath", self.parts.body.targets.bones[0])
            properties |= {"root_motion_track": root, "root_motion_local": True}
        return properties

    def _add_animation(self, glb: str, properties: Properties) -> Any:
        name = f"{PurePath(glb).stem}.tres"
        head = section("gd_resource", {"type": "Animation", "format": 3})
        self.texts[name] = f"{head}\n{section('resource', {}, properties)}"
        return self._scene.file("Animation", name)

    def _libraries(self, animations: Mapping[str, Any]) -> Any:
        data = {string_name(name): resource for name, resource in sorted(animations.items())}
        return {string_name(""): self._scene.resource("AnimationLibrary", {"_data": data})}


def _shipped(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
