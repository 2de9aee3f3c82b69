"""The steps from a finished glTF file to a compressed one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...core.deform import size_at_rest
from ...core.levers import node_stretches
from ...core.model import Model
from ..gltf import meshopt
from ..gltf.container import GltfFile, blamed_on
from ..gltf.nodes import node_names
from ..gltf.read import decode_model
from ..gltf.write import Chunk
from .encode import encode
from .mesh_levers import Levers, levers_by_node, morph_reach, node_radii
from .prune import prune_tracks
from .quantize_keys import Reach, quantize_keys
from .quantize_meshes import quantize_meshes
from .reorder import reorder
from .unpacked import unpack

MESH_SHARE = 0.15  # Of the tolerance, which rounding a mesh may cost.


@dataclass(frozen=True, kw_only=True)
class Precision:
    """A precision says how many metres compression may move a vertex. By default it moves none."""

    meshes: float = 0.0  # By rounding positions, morph targets and skin weights.
    keys: float = 0.0  # By rounding keys, on top of that.
    reach: Reach | None = None  # For a file whose meshes are elsewhere.
    shorts: bool = True  # Whether rotations may be stored as those.


def compress(chunks: Iterable[Chunk], path: Path, precision: Precision, *, stands_alone: bool = False) -> list[Chunk]:
    """Return a .glb file compressed, both in pieces. Raise a KitbakeError about `path` if it cannot be.

    Nodes, meshes, materials and animations keep their numbers and names. Only a file that `stands_alone` gets its
    vertices in another order, and loses the tracks that none of its animations needs.
    """
    meshopt.require_library(str(path))
    data = b"".join(chunks)
    file = GltfFile(path, data=data)
    with blamed_on(path):
        document, model = unpack(file), _as_any_loader_reads(GltfFile(path, data=data))  # Each has a whole allowance.
        levers = levers_by_node(model) if precision.meshes else {}
        quantize_meshes(document, [levers.get(name) for name in node_names(file)], precision.meshes)
        reach = precision.reach or (_own_reach(model, levers) if precision.keys else Reach({}, {}))
        for animation, clip in zip(document.get("animations", ()), model.clips, strict=True):
            quantize_keys(animation, clip, model.skeleton, reach, precision.keys, shorts=precision.shorts)
        if stands_alone:
            prune_tracks(document, model)
            reorder(document)
        return encode(document)


def _as_any_loader_reads(file: GltfFile) -> Model:
    file.document["asset"].pop("extras", None)
    return decode_model(file)


def _own_reach(model: Model, levers: Mapping[str, Levers]) -> Reach:
    """Return the reach of a file's own meshes. A leaf that is no joint and has no mesh may be a slot for any item."""
    skeleton, radii = model.skeleton, node_radii(model)
    stretch = node_stretches(skeleton.model_matrices(skeleton.rest)[None])
    joints = {joint for skin in model.skins for joint in skin.joints.tolist()}
    taken = {*skeleton.parents.tolist(), *joints, *(mesh.node for mesh in model.meshes)}
    slots = [node for node in range(len(radii)) if node not in taken and stretch[node]]
    radii[slots] = size_at_rest(model) / stretch[slots]
    meshes = {skeleton.names[mesh.node]: mesh for mesh in model.meshes}
    offsets = {name: morph_reach(meshes[name]) * own.positions for name, own in levers.items()}
    return Reach(dict(zip(skeleton.names, radii.tolist(), strict=True)), offsets)
