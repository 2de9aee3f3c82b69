"""Builds the merged file's nodes: the model's, items, mesh frames, and switches that show each in its clips.

glTF cannot hide a node, so a switch is a node whose scale is 0 in the clips that do not show it.
"""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Track
from ...core.names import UniqueNames
from ..gltf.container import natural
from ..gltf.document import Document
from ..gltf.materials import default_value, value_at
from ..gltf.nodes import parents_first, rest_pose
from ..gltf.read import channel_target, instance_nodes
from ..gltf.write import Json, Target, can_share
from .source_file import MergeSource


@dataclass
class MergedAnimation:
    """This holds the tracks of one animation of the merged file, by their targets there."""

    name: str
    file: str
    tracks: dict[Target, Track] = field(default_factory=dict)
    has_frames: bool = False
    entry: Json | None = None  # For one that the model came with: its JSON,
    original: dict[Target, Track] = field(default_factory=dict)  # and the tracks that are in there.

    @property
    def duration(self) -> float:
        """Return the time of the last key, in seconds."""
        return max((float(track.times[-1]) for track in self.tracks.values()), default=0.0)


class Scope(NamedTuple):
    """A scope has the merged file's numbers of what one file's tracks may reach, by that file's names."""

    nodes: dict[str, int]
    materials: dict[str, int]


def held(path: str, value: Any) -> Track:
    """Return a track of one key, which holds `value` throughout."""
    return Track("", path, np.zeros(1, np.float32), np.array([value], np.float32), "STEP")


class MergedScene:
    """A merged scene starts as the model's document, and takes in the nodes, meshes and materials of other files."""

    def __init__(self, model: MergeSource) -> None:
        self.model = model
        self.document = Document(model.file)
        self.nodes: list[Json] = self.document.json.setdefault("nodes", [])
        self.scope = Scope(dict(model.numbers), {name: number for number, name in enumerate(model.material_names)})
        self.has_switches = False
        self.unrendered = list(model.model.unrendered)
        self._parents = list(model.parents)
        self._names = UniqueNames(model.names, first_number=1)
        self._material_names = UniqueNames(model.material_names, first_number=1)
        self._instances = instance_nodes(model.file)
        self._only_in: dict[int, MergedAnimation] = {}
        self._hidden: dict[int, set[str]] = {}  # The clips that do not show each node.
        self._mesh_copies: dict[tuple[Path, int], int] = {}  # By a file, and the mesh's number in that.

    def add_material(self, source: MergeSource, number: int) -> int:
        """Copy a source's material unless an equal one is here, and return its number. A taken name is numbered."""
        copy = self.document.copy_material(source.file, number)
        materials = self.document.json["materials"]
        if (first := materials.index(materials[copy])) < copy:
            del materials[copy]
        elif (name := self._material_names.claim(source.material_names[number])) != source.material_names[number]:
            materials[copy]["name"] = name
        return first

    def add_node(self, name: str, parent: int, like: Json | None = None) -> int:
        """Add a node under `parent`, or as a root for -1, and return its number.

        It takes the transform and extras of `like`. Its name is numbered if it is taken.
        """
        node = {key: value for key, value in (like or {}).items() if key in (*TRANSFORM_PATHS, "matrix", "extras")}
        number = self.document.add("nodes", {"name": self._names.claim(name), **node})
        self._parents.append(parent)
        if parent >= 0:
            self.nodes[parent].setdefault("children", []).append(number)
        elif "scenes" in self.document.json:
            scene = self.document.json["scenes"][natural(self.document.json.get("scene", 0))]
            scene.setdefault("nodes", []).append(number)
        return number

    def add_item(self, source: MergeSource, scope: Scope, shared: Mapping[str, int], parent: int) -> dict[int, int]:
        """Copy an item's meshes and skin, and return the number here of each of its nodes.

        Its nodes that are not `shared` are added, the topmost under `parent`, and noted in `scope`.
        """
        placed = {-1: parent}
        for node in parents_first(source.parents):
            name = source.names[node]
            if name not in shared:
                # A skinned mesh goes by its joints alone, and three.js fails on one whose own node is at scale 0.
                is_skinned = "skin" in source.nodes[node] and node not in source.parents
                home = self._parents.index(-1) if is_skinned else placed[source.parents[node]]
                scope.nodes[name] = self.add_node(name, home, source.nodes[node])
            placed[node] = shared[name] if name in shared else scope.nodes[name]
        for old in source.mesh_nodes:
            self._copy_mesh(source, old, placed[old], scope)
            if "skin" in source.nodes[old]:
                self.nodes[placed[old]]["skin"] = self._copy_skin(source, source.nodes[old]["skin"], placed)
        return placed

    def model_meshes(self) -> dict[str, int]:
        """Return by name the model's nodes that still have a mesh, or instances in its place."""
        instances = {node for children in self._instances.values() for node in children}
        own = (node for node in self.model.mesh_nodes if "mesh" in self.nodes[node] and node not in instances)
        return {self.model.names[node]: node for node in (*own, *self._instances)}

    def remove_mesh(self, node: int) -> None:
        """Take a node's mesh or its instances off it, with the tracks of its shape keys that the model came with."""
        for instance in self._instances.pop(node, ()):
            del self.nodes[instance]["mesh"]
        for key in ("mesh", "skin", "weights"):
            self.nodes[node].pop(key, None)
        weights = ("nodes", node, "weights")
        for entry in self.document.json.get("animations", ()):
            entry["channels"] = [channel for channel in entry["channels"] if channel_target(channel) != weights]

    def add_frames(
        self,
        source: MergeSource,
        animation: MergedAnimation,
        scope: Scope,
        *,
        own_branch: bool,
        without: Container[str] = (),
    ) -> None:
        """Copy a frames file's meshes, but for the nodes named in `without`, to new nodes that only `animation` shows.

        With `own_branch` their ancestors below the root are copied too, so that the file's own tracks place them.
        """
        placed: dict[int, int] = {}
        for node in self._frame_nodes(source, without, own_branch=own_branch):
            parent = source.parents[node]
            in_model = self.model.numbers.get(source.names[parent], -1) if parent >= 0 else -1
            home = placed.get(parent, in_model)
            new = placed[node] = self.add_node(f"{source.names[node]}_{animation.name}", home, source.nodes[node])
            self._copy_mesh(source, node, new, scope)
            if parent not in placed:
                animation.tracks["nodes", new, "scale"] = held("scale", self.nodes[new].get("scale", (1, 1, 1)))
                self.nodes[new]["scale"] = [0, 0, 0]
                self._only_in[new] = animation
        for track in source.model.clips[0].tracks:
            if not track.is_material and source.numbers[track.target] in placed:
                animation.tracks["nodes", placed[source.numbers[track.target]], track.path] = track

    def hide(self, nodes: Iterable[int], clips: Collection[str]) -> None:
        """Note that these nodes do not show in these clips, for `apply_switches`."""
        for node in nodes if clips else ():
            self._hidden.setdefault(node, set()).update(clips)

    def apply_switches(self, animations: list[MergedAnimation]) -> None:
        """Add the tracks that show and hide nodes. Call it once, when all other tracks are bound.

        Every animation sets every switch, so none leaks into the next.
        """
        self.has_switches = bool(self._only_in or self._hidden)
        gone = held("scale", (0, 0, 0))
        for node, shown_in in self._only_in.items():
            for animation in animations:
                if animation is not shown_in:
                    animation.tracks["nodes", node, "scale"] = gone
        groups: dict[frozenset[str], list[int]] = {}
        for node, hidden_in in self._hidden.items():
            groups.setdefault(frozenset(hidden_in), []).append(node)
        for clips, nodes in groups.items():
            skinned = [node for node in nodes if "skin" in self.nodes[node]]
            unskinned = [node for node in nodes if node not in skinned]
            for switch in unskinned + self._twin_joints(skinned, animations):
                shown = held("scale", self.rest_value(("nodes", switch, "scale"), 3))
                for animation in animations:
                    key = ("nodes", switch, "scale")
                    animation.tracks[key] = gone if animation.name in clips else animation.tracks.get(key, shown)

    def rest_value(self, target: Target, width: int) -> Floats:
        """Return the (width,) value that a target has while no track moves it."""
        kind, number, path = target
        if kind == "materials":
            value = value_at(self.document.json["materials"][number], path)
            return np.resize(np.array(default_value(path) if value is None else value, dtype=float), width)
        node = self.nodes[number]
        if path == "weights":
            mesh = self.document.json["meshes"][natural(node["mesh"])]
            return np.resize(np.array(node.get("weights") or mesh.get("weights") or 0, dtype=float), width)
        return np.asarray(getattr(rest_pose([node]), path)[0])

    def make_animatable(self, number: int) -> None:
        """Split any matrix of a node into its parts, since glTF lets no track move a node that has a matrix."""
        node = self.nodes[number]
        if "matrix" in node:
            pose = rest_pose([node])
            del node["matrix"]
            node.update({path: getattr(pose, path)[0].tolist() for path in TRANSFORM_PATHS})

    def _frame_nodes(self, source: MergeSource, without: Container[str], *, own_branch: bool) -> list[int]:
        """Return the nodes that `add_frames` copies, parents first. One that the model lacks brings its parent."""
        wanted: set[int] = set()
        for node in source.mesh_nodes:
            is_piece = source.names[node] not in self.model.numbers
            if source.names[source.parents[node] if is_piece else node] in without:
                continue
            wanted.add(node)
            while (parent := source.parents[node]) >= 0 and source.parents[parent] >= 0 and parent not in wanted:
                is_piece = source.names[node] not in self.model.numbers
                if not (own_branch or is_piece):
                    break
                wanted.add(parent)
                node = parent
        return [node for node in parents_first(source.parents) if node in wanted]

    def _copy_mesh(self, source: MergeSource, old: int, new: int, scope: Scope) -> None:
        def material_of(number: int) -> int:
            name = source.material_names[number]
            if name not in scope.materials:
                scope.materials[name] = self.add_material(source, number)
            return scope.materials[name]

        if (mesh := source.mesh_at(old)) is not None:
            copies = self._mesh_copies if can_share(source.file.entry("meshes", mesh), source.names[old]) else {}
            if (source.path, mesh) not in copies:
                copies[source.path, mesh] = self.document.copy_mesh(source.file, mesh, material_of)
            self.nodes[new]["mesh"] = copies[source.path, mesh]
            # A piece of mesh frames is listed by its parent.
            if {source.names[old], source.names[source.parents[old]]}.intersection(source.model.unrendered):
                self.unrendered.append(self.nodes[new]["name"])

    def _copy_skin(self, source: MergeSource, number: int, placed: Mapping[int, int]) -> int:
        skin = {key: item for key, item in source.file.entry("skins", number).items() if key != "skeleton"}
        skin["joints"] = [placed[natural(joint)] for joint in skin["joints"]]
        if "inverseBindMatrices" in skin:
            skin["inverseBindMatrices"] = self.document.copy_accessor(source.file, skin["inverseBindMatrices"])
        skins = self.document.json.get("skins", [])
        return skins.index(skin) if skin in skins else self.document.add("skins", skin)

    def _twin_joints(self, mesh_nodes: list[int], animations: list[MergedAnimation]) -> list[int]:
        """Bind skinned meshes to a copy of their joints, with the same tracks, and return the top nodes of that copy.

        A node's scale does nothing to a skinned mesh. The copy can shrink to a point while the real joints go on
        carrying slots.
        """
        skins = {natural(self.nodes[node]["skin"]): -1 for node in mesh_nodes}
        wanted: set[int] = set()
        for joint in (natural(joint) for skin in skins for joint in self.document.json["skins"][skin]["joints"]):
            while joint >= 0 and joint not in wanted:
                wanted.add(joint)
                joint = self._parents[joint]
        twins: dict[int, int] = {}
        switches = []
        for node in (node for node in parents_first(self._parents) if node in wanted):
            name = f"{self.model.names[node] if node < len(self.model.names) else self.nodes[node]['name']}_skin"
            parent = self._parents[node]
            if parent < 0:
                twins[node] = self.add_node(name, node)
                switches.append(twins[node])
                continue
            twins[node] = self.add_node(name, twins[parent], self.nodes[node])
            for animation in animations:
                for path in TRANSFORM_PATHS:
                    if track := animation.tracks.get(("nodes", node, path)):
                        animation.tracks["nodes", twins[node], path] = track
        for number in skins:
            skin = {key: item for key, item in self.document.json["skins"][number].items() if key != "skeleton"}
            skins[number] = self.document.add("skins", skin | {"joints": [twins[natural(j)] for j in skin["joints"]]})
        for node in mesh_nodes:
            self.nodes[node]["skin"] = skins[natural(self.nodes[node]["skin"])]
        return switches
