"""This plays a `frames` file, which places and deforms a model's meshes by its own tracks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.model import Mesh, Model, Primitive
from ..pose.blending import pack, unpack
from ..pose.bound_clip import transform_tracks
from ..pose.root_motion import put_root_at_rest
from ..pose.sampling import Sampler, sample
from .deform import PosedMesh, pose_mesh, same_topology

_ANCHOR_MOMENTS = 7
_ANCHOR_PAIRS = 100_000  # Of a node and a vertex.
_PINNED_SHARE = 0.05  # Of the vertices.
_PINNED_DRIFT = 0.02  # Of the mesh's size.


class _RecordedMesh(NamedTuple):
    name: str  # Of the model's mesh node that it stands for.
    is_piece: bool  # One of several that take turns, hidden by a scale of 0.
    mesh: Mesh
    primitives: Sequence[Primitive]  # With the model's materials.


class MeshFrames:
    """This holds the recorded shapes that one clip gives to the meshes of `model`."""

    def __init__(self, file: Model, model: Model) -> None:
        skeleton, clip = file.skeleton, file.clips[0]
        self._skeleton = skeleton
        self._duration = clip.duration
        self._sampler = Sampler(pack(skeleton.rest), transform_tracks(clip, skeleton.index.get))
        self._weights = {skeleton.index[track.target]: track for track in clip.tracks if track.path == "weights"}
        # The model's node for each of the file's that it has too.
        self._shared = {
            node: model.skeleton.index[n] for n, node in skeleton.index.items() if n in model.skeleton.index
        }
        self._anchors: dict[str, int] = {}
        self._meshes: list[_RecordedMesh] = []
        # Equal topologies are one object, by which a renderer knows that it can keep its buffers.
        known = {model.skeleton.names[mesh.node]: [mesh.primitives] for mesh in model.meshes}
        for mesh in file.meshes:
            parent = skeleton.parents[mesh.node]
            is_piece = bool(parent >= 0) and mesh.node not in self._shared
            name = skeleton.names[parent if is_piece else mesh.node]
            own = tuple(_with_material_of(model, file, primitive) for primitive in mesh.primitives)
            earlier = known.setdefault(name, [])
            first_and_last = earlier[:1] + earlier[-1:]
            primitives = next((other for other in first_and_last if same_topology(other, own)), own)
            earlier.append(primitives)
            self._meshes.append(_RecordedMesh(name, is_piece, mesh, primitives))

    def posed(self, time: float, in_place: bool, with_normals: bool) -> dict[str, PosedMesh]:
        """Return the meshes at a time in seconds, by their nodes' names. `in_place` keeps the root at rest."""
        return self._at(time, in_place, with_normals)[1]

    def _at(self, time: float, in_place: bool, with_normals: bool) -> tuple[Floats, dict[str, PosedMesh]]:
        """Return the matrices of the file's own nodes, and what `posed` does."""
        pose = unpack(sample([self._sampler], [time]))
        if in_place:
            put_root_at_rest(pose, self._skeleton)
        matrices = self._skeleton.single_model_matrices(pose)
        # Key times are float32, and a time that rounds to a key counts as that key.
        moment = np.array([time], dtype=np.float32).astype(float)
        result = {}
        for name, is_piece, mesh, primitives in self._meshes:
            if not is_piece or pose.scale[mesh.node].any():
                track = self._weights.get(mesh.node)
                weights = track.sample(moment)[0] if track else np.array(mesh.weights)
                posed = pose_mesh(mesh, matrices[mesh.node], None, weights, with_normals)
                result[name] = replace(posed, primitives=primitives)
        return matrices, result

    def anchor(self, name: str) -> int:
        """Return the model's node that a mesh is pinned to, as a cape is to the chest, or else the root."""
        if name not in self._anchors:
            moments = [self._at(time, False, False) for time in np.linspace(0, self._duration, _ANCHOR_MOMENTS)]
            shapes = [meshes[name] for _, meshes in moments if name in meshes and meshes[name].positions]
            self._anchors[name] = 0
            if self._shared and len(shapes) == len(moments) and len({id(shape.primitives) for shape in shapes}) == 1:
                matrices = np.array([matrices[list(self._shared)] for matrices, _ in moments])
                node = _stillest(matrices, np.array([np.concatenate(shape.positions) for shape in shapes]))
                self._anchors[name] = list(self._shared.values())[node]
        return self._anchors[name]


def _stillest(matrices: Floats, points: Floats) -> int:
    """Return the first node against which some of the vertices hardly move, or else 0.

    `matrices` are (moments, nodes, 4, 4), and `points` are (moments, vertices, 3).
    """
    points = points[:, :: 1 + matrices.shape[1] * points.shape[1] // _ANCHOR_PAIRS]
    # Take each moment's vertices back to the first moment, as if they hung on each node in turn.
    back = matrices[0] @ np.linalg.pinv(matrices)
    places = points[:, None] @ back[..., :3, :3].swapaxes(-1, -2) + back[..., None, :3, 3]
    drifts = np.sort(np.linalg.norm(places - points[0], axis=-1).max(axis=0), axis=1)
    pinned = drifts[:, : 1 + int(_PINNED_SHARE * points.shape[1])].mean(axis=1)
    size = np.ptp(points[0], axis=0).max()
    if pinned.min() < _PINNED_DRIFT * size:
        return int(np.argmax(pinned <= 1.5 * pinned.min() + 1e-4 * size))
    return 0


def _with_material_of(model: Model, file: Model, primitive: Primitive) -> Primitive:
    """Return a primitive of `file` with the number that its material has in `model`."""
    name = None if primitive.material is None else file.materials[primitive.material].get("name")
    numbers = (number for number, material in enumerate(model.materials) if material.get("name") == name)
    return replace(primitive, material=None if name is None else next(numbers, None))
