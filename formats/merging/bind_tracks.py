"""Binds a clip file's tracks to the merged file by name, and says what does not fit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from ...core import quaternion
from ...core.affine import lengths
from ...core.clip import Clip, Track
from ...core.problem import Problem, some
from ...core.retargeting.equal import length_ratio
from ..gltf.container import natural
from ..gltf.materials import holder_of
from ..gltf.write import Json, Target
from .merged_scene import MergedScene, Scope
from .source_file import MergeSource

_REST_TOLERANCE = 2e-4
_BY_NAME = "Tracks bind by name: compare the names."


class TrackBinder:
    """A binder finds the targets of one source's tracks in the merged scene, and notes what the model lacks."""

    def __init__(
        self,
        scene: MergedScene,
        source: MergeSource,
        aliases: Mapping[str, str],
        scope: Scope,
        *,
        is_retargeted: bool = False,
    ) -> None:
        """Prepare to bind `source` within `scope`. `aliases` maps Blender's names, as other tools write, to ours.

        Where the source `is_retargeted`, its clips come with transform tracks of the model's own nodes.
        """
        self.scene = scene
        self.source = source
        self.scope = scope
        self.model = scene.model
        # What a file of the same export misses in the model belongs to items that are not equipped, or to pieces.
        self.is_sibling = source.shares_tree(self.model)
        self.is_retargeted = is_retargeted
        self.aliases = {} if is_retargeted or source.model.extras.get("tree") else aliases
        self.lacking: dict[str, dict[str, None]] = {"joints": {}, "materials": {}, "shape keys": {}}

    def tracks(self, clip: Clip) -> dict[Target, Track]:
        """Return the tracks that have a target in the scene, and make those targets ready to be animated."""
        pairs = (self._material(track) if track.is_material else self._node(track) for track in clip.tracks)
        return dict(pair for pair in pairs if pair)

    def problems(self) -> Iterator[Problem]:
        """Yield warnings of what did not fit. Ask once all of the source's clips are bound."""
        if self.is_sibling:
            return
        file = str(self.source.path)
        if not self.is_retargeted:
            yield from self._skeleton_problems(file)
        for kind, names in self.lacking.items():
            if names:
                what = "joints or nodes" if kind == "joints" else kind
                cause = f"The model lacks these {what}, so their tracks are left out: {some(list(names))}."
                remedy = _BY_NAME + " For another skeleton, pass --retarget." * (kind == "joints")
                yield Problem("not-in-model", file, cause, remedy, file=file)
        if not self.is_retargeted and (difference := self._other_rest()):
            cause = f"Its rest pose differs from the model's {difference}, so the clip may look wrong."
            remedy = "Pass --retarget, or export both from the same armature."
            yield Problem("other-rest-pose", file, cause, remedy, file=file)

    def _skeleton_problems(self, file: str) -> Iterator[Problem]:
        if not self.source.joints and self.model.joints:
            cause = "It has no skeleton, so only tracks of nodes that the model has by name are merged."
            yield Problem("no-skeleton", file, cause, "Export the clip with its armature and skin.", file=file)
        self.lacking["joints"].update((name, None) for name in self.source.joints if self._number(name) is None)

    def _number(self, name: str) -> int | None:
        return self.scope.nodes.get(self.aliases.get(name, name))

    def _node(self, track: Track) -> tuple[Target, Track] | None:
        number = self._number(track.target)
        is_frames = self.source.model.extras.get("mode") == "frames"
        if number is None:
            if not is_frames or self.source.numbers[track.target] not in self.source.mesh_nodes:
                self.lacking["joints"][track.target] = None
            return None
        if is_frames and self.is_sibling and "skin" in self.scene.nodes[number]:
            return None  # Its frames have a node of their own, and no other clip would put this one back.
        if track.path != "weights":
            self.scene.make_animatable(number)
            return ("nodes", number, track.path), track
        fitted = None if is_frames else self._fitted_weights(track, number)
        return (("nodes", number, "weights"), fitted) if fitted else None

    def _fitted_weights(self, track: Track, number: int) -> Track | None:
        """Return a track of morph weights for the mesh of node `number`, or None if no shape key matches.

        Shape keys bind by name where both meshes name them, else by order.
        """
        wanted = _target_names(self.scene.document.json, self.scene.nodes[number])
        given = _target_names(self.source.file.document, self.source.nodes[self.source.numbers[track.target]])
        if wanted == given or (len(wanted) == track.values.shape[-1] and not (any(wanted) and any(given))):
            return track if wanted else None
        self.lacking["shape keys"].update(
            (name or track.target, None) for name in given if name not in wanted or not name
        )
        columns = {column: given.index(name) for column, name in enumerate(wanted) if name and name in given}
        if not columns:
            return None
        # Shape keys that the clip lacks stay at rest, with tangents of 0 if the track is cubic.
        values = np.zeros((*track.values.shape[:-1], len(wanted)), np.float32)
        keys = values[:, 1] if values.ndim == 3 else values
        keys[:] = self.scene.rest_value(("nodes", number, "weights"), len(wanted))
        values[..., list(columns)] = track.values[..., list(columns.values())]
        return replace(track, values=values)

    def _material(self, track: Track) -> tuple[Target, Track] | None:
        number = self.scope.materials.get(track.target)
        if number is None or holder_of(self.scene.document.json["materials"][number], track.path) is None:
            self.lacking["materials"][track.target if number is None else f"{track.target}{track.path}"] = None
            return None
        steps = track.path.split("/")
        for before, step in pairwise(steps):
            if before == "extensions":
                self.scene.document.declare(step)
        return ("materials", number, track.path), track

    def _other_rest(self) -> str | None:
        """Say which joints rest elsewhere in the source than in the model, and by how much.

        Other nodes do not count: they rest wherever they stood when the file was written.
        """
        ours = self.model.model.skeleton
        theirs = self.source.model.skeleton
        joints = set(self.model.joints)
        names = [name for name in theirs.names if self.aliases.get(name, name) in joints]
        our_pose = ours.rest[[ours.index[self.aliases.get(name, name)] for name in names]]
        their_pose = theirs.rest[[theirs.index[name] for name in names]]
        our_rest, their_rest = our_pose.matrices(), their_pose.matrices()
        # Column by column, so that a rig in centimetres gets as much room as one in metres.
        room = _REST_TOLERANCE * np.maximum(np.linalg.norm(our_rest, axis=1, keepdims=True), 1)
        differing = (np.abs(our_rest - their_rest) > room).any(axis=(1, 2))
        if not differing.any():
            return None
        cosine = np.abs(quaternion.dot(our_pose.rotation, their_pose.rotation)).min()
        amounts = [f"{np.degrees(2 * np.arccos(min(cosine, 1))):.0f} degrees"]
        amounts.append(f"{1000 * lengths(our_pose.translation - their_pose.translation).max():,.0f} mm")
        ratio = length_ratio(their_pose.translation, our_pose.translation)
        size = f", and its bones are {ratio:.3g} times as long" if abs(ratio - 1) > 0.05 else ""
        return f"at {some(list(compress(names, differing)))}, by up to {' and '.join(amounts)}{size}"


def _target_names(document: Json, node: Json) -> list[str]:
    """Return a name for each morph target of a node's mesh. They are empty where the mesh does not name them."""
    if "mesh" not in node:
        return []
    mesh = document["meshes"][natural(node["mesh"])]
    count = max((len(primitive.get("targets", ())) for primitive in mesh["primitives"]), default=0)
    names = mesh["extras"].get("targetNames") if isinstance(mesh.get("extras"), dict) else None
    return [str(name) for name in names] if isinstance(names, list) and len(names) == count else [""] * count
