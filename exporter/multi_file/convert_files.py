"""Puts files that were written on one node tree on another. Their .blend is not needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats
from ...core.clip import Clip, Track
from ...core.model import Mesh, Model, Primitive
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton
from ...formats.gltf.read import read_model
from ...formats.index import REST_CLIP, ClipEntry, Index
from ..bake.frame_clip import Piece, with_pieces
from ..bake.model_builder import rest_tracks
from ..mesh.primitives import stand_in
from ..output.actor_folder import ActorFolder
from ..output.write_files import write_glb
from ..report import in_mm
from ..skeleton.node_names import NodeNames
from ..skeleton.node_tree import NodeTree, StoredTree
from .convert_tracks import TargetActor, convert_tracks


class _Contents(NamedTuple):
    """This is what a clip file holds beside the transforms of the shared tree and the materials' values."""

    skeleton: Skeleton
    meshes: list[Mesh]
    tracks: list[Track]


def convert_clip(
    folder: ActorFolder, index: Index, clip: str, old: StoredTree, target: TargetActor, *, follow_rest: bool
) -> ClipEntry:
    """Stage the clip's files anew, and return its entry. What they lack stays at rest on its parent.

    With `follow_rest` a joint whose rest pose has changed takes its motion along; without, it stays where it was.
    """
    entry, cost = index.clips[clip], 0.0
    for name in index.files_of(clip):
        file = read_model(folder.path_of(name))
        old.require(file, name, with_clip=True)
        if file.extras.get("mode") == "frames":
            with_frames = target._replace(radii=_radii_with_frames(file, old, target))
            moves, distance = convert_tracks(file, old, with_frames, entry.fps, follow_rest=False)
            contents = _mesh_frames(file, old, target.tree)
        else:
            moves, distance = convert_tracks(file, old, target, entry.fps, follow_rest=follow_rest)
            contents = _stand_ins(file, old.nodes_in(target.tree), target.tree.skeleton, target.meshes)
        values = (track for track in file.clips[0].tracks if track.is_material)
        clips = (Clip(file.clips[0].name, (*moves, *contents.tracks, *values)),)
        converted = replace(file, skeleton=contents.skeleton, meshes=tuple(contents.meshes), clips=clips)
        write_glb(folder, name, _on_tree(converted, target.tree))
        cost = max(cost, distance)
    mask = None if entry.mask is None else _mask(entry.mask, file.skeleton, old, target.tree)
    return replace(entry, mask=mask, error_mm=in_mm(entry.error_mm / 1000 + round(cost, 7)))


def rebind_weights(folder: ActorFolder, name: str, meshes: Iterable[Mesh]) -> None:
    """Stage a bone clip's file with weights for the very targets of these meshes, which are on its tree.

    With a track that is shorter than that, three.js plays garbage.
    """
    file = read_model(folder.path_of(name))
    if not file.clips:
        raise KitbakeError("no-animation", name, "It holds no animation.", "Delete it, and export its clip again.")
    contents = _stand_ins(file, {node: node for node in range(len(file.skeleton.names))}, file.skeleton, meshes)
    others = (track for track in file.clips[0].tracks if track.path != "weights")
    clip = Clip(file.clips[0].name, (*others, *contents.tracks))
    write_glb(folder, name, replace(file, meshes=tuple(contents.meshes), clips=(clip,)))


def convert_models(folder: ActorFolder, index: Index, model: Model, old: StoredTree, tree: NodeTree) -> list[Mesh]:
    """Stage the `model` and the items that share its tree on one with the same logical nodes, and return their meshes.

    On the same tree, only a model that lacks its clip of the rest pose is written again.
    """
    meshes: list[Mesh] = []
    for name in (index.model, *(item.file for item in index.items.values() if item.kind != "rigid")):
        is_model = name == index.model
        file = model if is_model else read_model(folder.path_of(name))
        if tree.digest != index.tree or (is_model and not file.clips):
            file = _converted_model(file, old, tree)
            write_glb(folder, name, file)
        meshes += file.meshes
    return meshes


def _converted_model(model: Model, old: StoredTree, tree: NodeTree) -> Model:
    nodes = old.nodes_in(tree)
    meshes = []
    for mesh in model.meshes:
        primitives = tuple(map(_renormalized, mesh.primitives))
        if mesh.skin is not None:
            wanted = [nodes.get(node, 0) for node in model.skins[0].joints.tolist()]
            joints = np.searchsorted(tree.skins()[0].joints, wanted)
            primitives = tuple(replace(primitive, joints=joints[primitive.joints]) for primitive in primitives)
        meshes.append(replace(mesh, node=nodes[mesh.node], primitives=primitives))
    values = [track for clip in model.clips for track in clip.tracks if track.is_material]
    at_rest = Clip(REST_CLIP, (*rest_tracks(tree.skeleton, meshes), *values))
    clips = (at_rest,) if model.extras.get("role") == "model" else ()
    return _on_tree(replace(model, skeleton=tree.skeleton, meshes=tuple(meshes), clips=clips), tree)


def _on_tree(file: Model, tree: NodeTree) -> Model:
    return replace(file, skins=tree.skins(), extras=file.extras | {"tree": tree.digest})


def _mask(mask: Sequence[str], skeleton: Skeleton, old: StoredTree, tree: NodeTree) -> tuple[str, ...]:
    before = zip(old.logical_of, skeleton.names, strict=False)
    keys = {old.logical[number].key for number, name in before if name in mask}
    after = zip(tree.logical_of, tree.skeleton.names, strict=True)
    return tuple(name for number, name in after if tree.logical[number].key in keys)


def _radii_with_frames(file: Model, old: StoredTree, target: TargetActor) -> Floats:
    radii = target.radii.copy()
    nodes = old.nodes_in(target.tree)
    for mesh in file.meshes:
        of_parent = nodes.get(int(file.skeleton.parents[mesh.node]), 0)  # For a piece.
        number = target.tree.logical_of[nodes.get(mesh.node, of_parent)]
        # Twice as far, for its targets.
        radii[number] = max(radii[number], *(2 * lengths(primitive.positions).max() for primitive in mesh.primitives))
    return radii


def _mesh_frames(file: Model, old: StoredTree, tree: NodeTree) -> _Contents:
    """Return the meshes that the actor still has, with their pieces and the tracks that step through them."""
    shared = tree.skeleton
    nodes = old.nodes_in(tree)
    first_piece = len(old.logical_of)
    names = NodeNames(shared.names)
    pieces: list[Piece] = []
    for node in range(first_piece, len(file.skeleton.names)):
        if (parent := int(file.skeleton.parents[node])) in nodes:
            nodes[node] = len(shared.names) + len(pieces)
            scale = float(file.skeleton.rest.scale[node, 0])
            pieces.append(Piece(names.claim(file.skeleton.names[node]), nodes[parent], scale))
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
    return _Contents(skeleton, meshes, tracks)


def _stand_ins(file: Model, nodes: dict[int, int], skeleton: Skeleton, meshes: Iterable[Mesh]) -> _Contents:
    """Return a stand-in for each of the meshes that has morph targets. Those go by name, and new ones hold their value.

    `nodes` leads from the file's nodes to those of `skeleton`.
    """
    old_tracks = {nodes.get(node): track for node, track in _node_tracks(file) if track.path == "weights"}
    old_names = {nodes.get(mesh.node): mesh.target_names for mesh in file.meshes}
    morphing = [mesh for mesh in meshes if mesh.weights and mesh.primitives]
    tracks = []
    for mesh in morphing:
        track = old_tracks.get(mesh.node) or Track("", "weights", np.zeros(1, np.float32), np.zeros((1, 0)))
        names = old_names[mesh.node] if mesh.node in old_tracks else ()
        values = np.tile(mesh.weights, (len(track.times), 1))
        for column, name in enumerate(mesh.target_names):
            if name in names:
                values[:, column] = track.values[:, names.index(name)]
        tracks.append(replace(track, target=skeleton.names[mesh.node], values=values))
    return _Contents(skeleton, [*map(stand_in, morphing)], tracks)


def _node_tracks(file: Model) -> Iterator[tuple[int, Track]]:
    return ((file.skeleton.index[track.target], track) for track in file.clips[0].tracks if not track.is_material)


def _renormalized(primitive: Primitive) -> Primitive:
    """Give normals unit length again. Those that were bytes are too coarse to pass as floats."""
    if primitive.normals is None or np.abs(lengths(primitive.normals) - 1).max() < 1e-5:
        return primitive
    return replace(primitive, normals=primitive.normals / lengths(primitive.normals)[:, None])
