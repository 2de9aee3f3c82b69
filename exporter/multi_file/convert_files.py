"""Files that were written on one node tree, put on another. Their .blend is not needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats
from ...core.clip import Clip, Track
from ...core.model import Mesh, Model, Primitive
from ...core.skeleton import Skeleton
from ...formats.gltf.read import read_model
from ...formats.gltf.write import encode_glb
from ...formats.index import ClipEntry, Index
from ..bake.frame_clip import with_pieces
from ..bake.model_builder import rest_tracks, skins_of
from ..mesh.primitives import stand_in
from ..output.actor_folder import ActorFolder
from ..report import in_mm
from ..skeleton.node_names import NodeNames
from ..skeleton.node_tree import NodeTree, StoredTree
from .convert_tracks import rekeyed


class Target(NamedTuple):
    """The actor as it is to be."""

    tree: NodeTree
    reach: Floats  # By link.
    tolerance: float  # Metres.
    meshes: Sequence[Mesh]  # Of the model and of the items that share its tree.


def conform_clip(
    folder: ActorFolder, index: Index, clip: str, old: StoredTree, target: Target, *, follow_rest: bool
) -> ClipEntry:
    """Stage the clip's files anew, and return its entry. What they lack stays at rest on its parent.

    With `follow_rest` a joint whose rest pose has changed takes its motion along; without, it stays where it was.
    """
    entry, cost = index.clips[clip], 0.0
    for name in index.files_of(clip):
        file = read_model(folder.path_of(name))
        old.require(file, name, with_clip=True)
        has_frames = file.extras.get("mode") == "frames"
        reach = _reach_with_frames(file, old, target) if has_frames else target.reach
        moves, gap = rekeyed(file, old, target.tree, reach, target.tolerance, entry.fps, follow_rest and not has_frames)
        skeleton, meshes, tracks = (_mesh_frames if has_frames else _stand_ins)(file, old, target)
        values = (track for track in file.clips[0].tracks if track.is_material)
        clips = (Clip(file.clips[0].name, (*moves, *tracks, *values)),)
        folder.stage(name, encode_glb(_on_tree(file, target.tree, skeleton, meshes, clips)))
        cost = max(cost, gap)
    mask = None if entry.mask is None else _mask(entry.mask, file.skeleton, old, target.tree)
    return replace(entry, mask=mask, error_mm=in_mm(entry.error_mm / 1000 + round(cost, 7)))


def conformed_model(model: Model, old: StoredTree, tree: NodeTree) -> Model:
    """A model or an item, on a tree with the same links."""
    nodes, meshes = old.nodes_in(tree), []
    for mesh in model.meshes:
        primitives = tuple(map(_renormalized, mesh.primitives))
        if mesh.skin is not None:
            wanted = [nodes.get(node, 0) for node in model.skins[0].joints.tolist()]
            joints = np.searchsorted(skins_of(tree)[0].joints, wanted)
            primitives = tuple(replace(primitive, joints=joints[primitive.joints]) for primitive in primitives)
        meshes.append(replace(mesh, node=nodes[mesh.node], primitives=primitives))
    values = [track for clip in model.clips for track in clip.tracks if track.is_material]
    reset = Clip("RESET", (*rest_tracks(tree.skeleton, meshes), *values))
    return _on_tree(model, tree, tree.skeleton, meshes, (reset,) if model.extras.get("role") == "model" else ())


def _on_tree(file: Model, tree: NodeTree, skeleton: Skeleton, meshes: Sequence[Mesh], clips: tuple[Clip, ...]) -> Model:
    extras = file.extras | {"tree": tree.digest}
    return replace(file, skeleton=skeleton, meshes=tuple(meshes), skins=skins_of(tree), clips=clips, extras=extras)


def _mask(mask: Sequence[str], skeleton: Skeleton, old: StoredTree, tree: NodeTree) -> tuple[str, ...]:
    labels = {old.links[link].label for link, name in zip(old.link_of, skeleton.names, strict=False) if name in mask}
    nodes = zip(tree.link_of, tree.skeleton.names, strict=True)
    return tuple(name for link, name in nodes if tree.links[link].label in labels)


def _reach_with_frames(file: Model, old: StoredTree, target: Target) -> Floats:
    reach, nodes = target.reach.copy(), old.nodes_in(target.tree)
    for mesh in file.meshes:
        node = nodes.get(mesh.node, nodes.get(int(file.skeleton.parents[mesh.node]), 0))
        link = target.tree.link_of[node]
        # Twice as far, for its targets.
        reach[link] = max(reach[link], *(2 * lengths(primitive.positions).max() for primitive in mesh.primitives))
    return reach


def _mesh_frames(file: Model, old: StoredTree, target: Target) -> tuple[Skeleton, list[Mesh], list[Track]]:
    """The meshes that the actor still has, with their pieces and the tracks that step through them."""
    shared, nodes, first_piece = target.tree.skeleton, old.nodes_in(target.tree), len(old.link_of)
    names, pieces = NodeNames(shared.names), list[tuple[str, int, float]]()
    for node in range(first_piece, len(file.skeleton.names)):
        if (parent := int(file.skeleton.parents[node])) in nodes:
            nodes[node] = len(shared.names) + len(pieces)
            scale = float(file.skeleton.rest.scale[node, 0])
            pieces.append((names.claim(file.skeleton.names[node]), nodes[parent], scale))
    skeleton = with_pieces(shared, pieces)
    meshes = [
        replace(mesh, node=nodes[mesh.node], primitives=tuple(map(_renormalized, mesh.primitives)))
        for mesh in file.meshes
        if mesh.node in nodes
    ]
    tracks = [
        replace(track, target=skeleton.names[nodes[node]])
        for node, track in _node_tracks(file)
        if node in nodes and (node >= first_piece or track.path == "weights")
    ]
    return skeleton, meshes, tracks


def _stand_ins(file: Model, old: StoredTree, target: Target) -> tuple[Skeleton, list[Mesh], list[Track]]:
    """One for each mesh that has shape keys now. Keys go by name, and those that the file lacks hold their value."""
    skeleton, nodes = target.tree.skeleton, old.nodes_in(target.tree)
    keyed = {nodes.get(node): track for node, track in _node_tracks(file) if track.path == "weights"}
    columns = {nodes.get(mesh.node): mesh.target_names for mesh in file.meshes}
    meshes, tracks = [], []
    for mesh in (mesh for mesh in target.meshes if mesh.weights and mesh.primitives):
        held = Track("", "weights", np.zeros(1, np.float32), np.zeros((1, 0)))
        track, names = (keyed[mesh.node], columns[mesh.node]) if mesh.node in keyed else (held, ())
        values = np.tile(mesh.weights, (len(track.times), 1))
        for column, name in enumerate(mesh.target_names):
            if name in names:
                values[:, column] = track.values[:, names.index(name)]
        tracks.append(replace(track, target=skeleton.names[mesh.node], values=values))
        meshes.append(replace(mesh, primitives=tuple(map(stand_in, mesh.primitives)), quantized=False))
    return skeleton, meshes, tracks


def _node_tracks(file: Model) -> Iterator[tuple[int, Track]]:
    return ((file.skeleton.index[track.target], track) for track in file.clips[0].tracks if not track.is_material)


def _renormalized(primitive: Primitive) -> Primitive:
    """Normals that were bytes are too coarse to pass as floats."""
    if primitive.normals is None or np.abs(lengths(primitive.normals) - 1).max() < 1e-5:
        return primitive
    return replace(primitive, normals=primitive.normals / lengths(primitive.normals)[:, None])
