"""A `frames` file, which places and deforms a model's meshes by its own tracks."""

from dataclasses import replace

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


class MeshFrames:
    def __init__(self, file: Model, model: Model) -> None:
        skeleton, clip = file.skeleton, file.clips[0]
        self._skeleton = skeleton
        self._duration = clip.duration
        self._sampler = Sampler(pack(skeleton.rest), transform_tracks(clip, skeleton.index.get))
        self._weights = {skeleton.index[track.target]: track for track in clip.tracks if track.path == "weights"}
        self._shared = {
            node: model.skeleton.index[n] for n, node in skeleton.index.items() if n in model.skeleton.index
        }
        self._anchors: dict[str, int] = {}
        self._meshes: list[tuple[str, bool, Mesh, tuple[Primitive, ...]]] = []
        # Equal topologies are one object, by which a renderer knows that it can keep its buffers.
        known = {model.skeleton.names[mesh.node]: [mesh.primitives] for mesh in model.meshes}
        for mesh in file.meshes:
            parent = skeleton.parents[mesh.node]
            piece = bool(parent >= 0) and mesh.node not in self._shared
            name = skeleton.names[parent if piece else mesh.node]
            own = tuple(_with_material_of(model, file, primitive) for primitive in mesh.primitives)
            earlier = known.setdefault(name, [])
            earlier.append(next((other for other in earlier[:1] + earlier[-1:] if same_topology(other, own)), own))
            self._meshes.append((name, piece, mesh, earlier[-1]))

    def posed(self, time: float, in_place: bool, with_normals: bool) -> dict[str, PosedMesh]:
        """By the name of each mesh's node."""
        return self._at(time, in_place, with_normals)[1]

    def _at(self, time: float, in_place: bool, with_normals: bool) -> tuple[Floats, dict[str, PosedMesh]]:
        pose = unpack(sample([self._sampler], [time]))
        if in_place:
            put_root_at_rest(pose, self._skeleton)
        matrices, moment = self._skeleton.single_model_matrices(pose), np.array([time], dtype=np.float32).astype(float)
        result = {}
        for name, piece, mesh, primitives in self._meshes:
            if not piece or pose.scale[mesh.node].any():
                track = self._weights.get(mesh.node)
                weights = track.sample(moment)[0] if track else np.array(mesh.weights)
                posed = pose_mesh(mesh, matrices[mesh.node], None, weights, with_normals)
                result[name] = replace(posed, primitives=primitives)
        return matrices, result

    def anchor(self, name: str) -> int:
        """The model's node that a mesh is pinned to, as a cape is to the chest. The root, if there is none."""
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
    """The first of (moments, nodes, 4, 4) against which some of (moments, vertices, 3) hardly move; else 0."""
    points = points[:, :: 1 + matrices.shape[1] * points.shape[1] // _ANCHOR_PAIRS]
    back = matrices[0] @ np.linalg.pinv(matrices)
    places = points[:, None] @ back[..., :3, :3].swapaxes(-1, -2) + back[..., None, :3, 3]
    drifts = np.sort(np.linalg.norm(places - points[0], axis=-1).max(axis=0), axis=1)
    pinned = drifts[:, : 1 + int(_PINNED_SHARE * points.shape[1])].mean(axis=1)
    size = np.ptp(points[0], axis=0).max()
    return int(np.argmax(pinned <= 1.5 * pinned.min() + 1e-4 * size)) if pinned.min() < _PINNED_DRIFT * size else 0


def _with_material_of(model: Model, file: Model, primitive: Primitive) -> Primitive:
    name = None if primitive.material is None else file.materials[primitive.material].get("name")
    numbers = (number for number, material in enumerate(model.materials) if material.get("name") == name)
    return replace(primitive, material=None if name is None else next(numbers, None))
