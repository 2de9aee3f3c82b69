"""Puts files that were written on one node tree on another. Their .blend is not needed."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats, Ints
from ...core.clip import Clip, Track
from ...core.instances import changed
from ...core.model import Mesh, Model, Primitive
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton, extended
from ...formats.gltf.read import read_model
from ...formats.index import REST_CLIP, ClipEntry, Index
from ..bake.bone_clip import with_stand_ins
from ..bake.model_builder import rest_tracks
from ..output.actor_folder import ActorFolder
from ..output.write_files import write_glb
from ..report import in_mm
from ..skeleton.node_names import NodeNames
from ..skeleton.node_tree import NodeTree, StoredTree, skins_for
from ..traits import Trait, TraitKind
from .convert_tracks import TargetActor, convert_tracks


class ClipContents(NamedTuple):
    """This is what a clip file holds beside the transforms of the shared tree and the materials' values."""

    skeleton: Skeleton
    meshes: list[Mesh]
    tracks: list[Track]


def convert_clip(
    folder: ActorFolder,
    index: Index,
    clip: str,
    old: StoredTree,
    target: TargetActor,
    *,
    follow_rest: bool,
    donor: Clip | None = None,
) -> ClipEntry:
    """Stage the clip's files anew, and return its entry. What they lack stays at rest, unless the `donor` moves it.

    With `follow_rest` a joint whose rest pose has changed takes its motion along; without, it stays where it was.
    """
    entry = index.clips[clip]
    of_items = (item.clips[clip] for item in index.items.values() if item.clips and clip in item.clips)
    costs = [convert_frames(folder, name, old, target, entry.fps) for name in of_items]
    file = read_model(folder.path_of(entry.file))
    old.require(file, entry.file, with_clip=True)
    if entry.mode == "frames":
        costs.append(convert_frames(folder, entry.file, old, target, entry.fps, donor))
    else:
        moves, cost = convert_tracks(file, old, target, entry.fps, follow_rest=follow_rest, donor=donor)
        names = target.tree.skeleton.names
        renamed = {file.skeleton.names[was]: names[node] for was, node in old.nodes_in(target.tree).items()}
        contents = stand_ins_of(file, renamed, target.tree.skeleton, target.meshes, bool(target.tree.skins()))
        _write_clip(folder, entry.file, file, moves, contents, target.tree)
        costs.append(cost)
    mask = None if entry.mask is None else _mask(entry.mask, file.skeleton, old, target.tree)
    return replace(entry, mask=mask, error_mm=in_mm(entry.error_mm / 1000 + round(max(costs), 7)))


def convert_frames(
    folder: ActorFolder, name: str, old: StoredTree, target: TargetActor, fps: float, donor: Clip | None = None
) -> float:
    """Stage a file of mesh frames anew, and return the distance in metres that this has cost."""
    file = read_model(folder.path_of(name))
    old.require(file, name, with_clip=True)
    with_frames = target._replace(radii=_radii_with_frames(file, old, target))
    moves, cost = convert_tracks(file, old, with_frames, fps, follow_rest=False, donor=donor)
    skeleton, nodes = _with_own_nodes(file, old, target.tree)
    tracks = [
        replace(track, target=skeleton.names[nodes[node]])
        for node, track in _node_tracks(file)
        if node in nodes and (nodes[node] >= len(target.tree.logical_of) or track.path == "weights")
    ]
    _write_clip(folder, name, file, moves, ClipContents(skeleton, _moved_meshes(file, nodes), tracks), target.tree)
    return cost


def rebind_weights(folder: ActorFolder, name: str, meshes: Mapping[str, Mesh]) -> None:
    """Stage a file of tracks with weights for the very targets of these meshes, which go by their nodes' names.

    With a track that is shorter than that, three.js plays garbage.
    """
    file = read_model(folder.path_of(name))
    if not file.clips:
        raise KitbakeError("no-animation", name, "It holds no animation.", "Delete it, and export its clip again.")
    contents = stand_ins_of(file, {}, file.skeleton, meshes, bool(file.skins))
    others = (track for track in file.clips[0].tracks if track.path != "weights")
    clip = Clip(file.clips[0].name, (*others, *contents.tracks))
    write_glb(folder, name, replace(file, skeleton=contents.skeleton, meshes=tuple(contents.meshes), clips=(clip,)))


def moving_meshes(index: Index, traits: Iterable[Trait]) -> set[str]:
    """Return the meshes that have correctives, and those of items whose shape keys some clip moves."""
    return {trait.subject for trait in traits if trait.kind == TraitKind.MORPHS}.union(index.correctives or ())


def convert_models(
    folder: ActorFolder, index: Index, model: Model, old: StoredTree, tree: NodeTree, moving: Container[str]
) -> dict[str, Mesh]:
    """Stage the `model` and the items that share its tree on another, and return the meshes for `TargetActor`.

    `moving` names the items' own mesh nodes whose weights the clips play. On the same tree, only a model that lacks
    its clip of the rest pose is written again.
    """
    meshes = {}
    baked = {item.file for item in index.items.values() if item.kind == "baked"}
    for name in (index.model, *(item.file for item in index.items.values() if item.kind != "rigid")):
        is_model = name == index.model
        file = model if is_model else read_model(folder.path_of(name))
        if tree.digest != index.tree or (is_model and not file.clips):
            file = converted_model(file, old, tree)
            write_glb(folder, name, file)
        for mesh in (mesh for mesh in file.meshes if mesh.weights and mesh.primitives):
            node = file.skeleton.names[mesh.node]
            if node in tree.skeleton.index or (node in moving and name not in baked):
                meshes[node] = mesh
    return meshes


def converted_model(model: Model, old: StoredTree, tree: NodeTree) -> Model:
    """Return a model or an item on another tree. Its vertices stay bound to its joints as they were."""
    skeleton, nodes = _with_own_nodes(model, old, tree)
    meshes, skins = _moved_meshes(model, nodes), tree.skins()
    if model.skins:
        before = model.skins[0]
        joints = np.array([nodes.get(node, 0) for node in before.joints.tolist()])
        is_joint = np.pad(tree.is_joint, (0, len(skeleton.names) - len(tree.is_joint)))
        is_joint[joints] = True
        skins = skins_for(is_joint, skeleton.parents, skeleton.model_matrices(skeleton.rest))
        places = np.searchsorted(skins[0].joints, joints)
        is_kept = np.isin(before.joints, list(nodes))
        skins[0].inverse_binds[places[is_kept]] = before.inverse_binds[is_kept]
        meshes = [mesh if mesh.skin is None else with_joints(mesh, places) for mesh in meshes]
    values = [track for clip in model.clips for track in clip.tracks if track.is_material]
    at_rest = Clip(REST_CLIP, (*rest_tracks(tree.skeleton, meshes), *values)) if _role(model) == "model" else None
    converted = replace(model, skeleton=skeleton, meshes=tuple(meshes), clips=(at_rest,) if at_rest else ())
    return replace(converted, skins=skins, extras=model.extras | {"tree": tree.digest})


def _role(file: Model) -> str:
    return str(file.extras.get("role"))


def with_joints(mesh: Mesh, places: Ints) -> Mesh:
    """Return a skinned mesh for another skin, given the place in that of each joint of its present one."""
    return replace(mesh, primitives=tuple(replace(own, joints=places[own.joints]) for own in mesh.primitives))


def _write_clip(
    folder: ActorFolder, name: str, file: Model, moves: Iterable[Track], contents: ClipContents, tree: NodeTree
) -> None:
    values = (track for track in file.clips[0].tracks if track.is_material)
    clip = Clip(file.clips[0].name, (*moves, *contents.tracks, *values))
    converted = replace(file, skeleton=contents.skeleton, meshes=tuple(contents.meshes), clips=(clip,))
    write_glb(folder, name, replace(converted, skins=tree.skins(), extras=file.extras | {"tree": tree.digest}))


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


def _with_own_nodes(file: Model, old: StoredTree, tree: NodeTree) -> tuple[Skeleton, dict[int, int]]:
    """Return the new tree with the file's further nodes after it, and where each of the file's nodes has gone.

    An item keeps its meshes, also those that the old tree had nodes for. The model keeps those that it still has.
    """
    nodes, skeleton = old.nodes_in(tree), file.skeleton
    is_item = _role(file).startswith("item")
    with_meshes = {node for mesh in file.meshes for node in (mesh.node, skeleton.parents[mesh.node])}
    own: list[int] = []
    for node, parent in enumerate(skeleton.parents.tolist()):
        is_further = node >= len(old.logical_of)
        is_left_over = not is_further and is_item and node in with_meshes and node not in nodes
        if is_left_over or (is_further and (is_item or parent in nodes)):
            nodes[node] = len(tree.logical_of) + len(own)
            own.append(node)
    names = NodeNames(tree.skeleton.names).claim_all([skeleton.names[node] for node in own])
    parents = np.array([nodes.get(parent, 0) for parent in skeleton.parents[own].tolist()], int)
    return extended(tree.skeleton, names, parents, skeleton.rest[own]), nodes


def _moved_meshes(file: Model, nodes: Mapping[int, int]) -> list[Mesh]:
    kept = (mesh for mesh in file.meshes if mesh.node in nodes)
    return [replace(changed(mesh, _renormalized), node=nodes[mesh.node]) for mesh in kept]


def stand_ins_of(
    file: Model, renamed: Mapping[str, str], skeleton: Skeleton, meshes: Mapping[str, Mesh], is_skinned: bool
) -> ClipContents:
    """Return a stand-in and a track for each of the meshes. Morph targets go by name, and new ones hold their value.

    `renamed` leads from the names of the file's nodes to those of `skeleton`.
    """
    names = [renamed.get(name, name) for name in file.skeleton.names]
    old_tracks = {names[node]: track for node, track in _node_tracks(file) if track.path == "weights"}
    old_targets = {names[mesh.node]: mesh.target_names for mesh in file.meshes}
    tracks = []
    for node, mesh in meshes.items():
        track = old_tracks.get(node) or Track("", "weights", np.zeros(1, np.float32), np.zeros((1, 0)))
        targets = old_targets.get(node, ()) if node in old_tracks else ()
        values = np.tile(mesh.weights, (len(track.times), 1))
        for column, name in enumerate(mesh.target_names):
            if name in targets:
                values[:, column] = track.values[:, targets.index(name)]
        tracks.append(replace(track, target=node, values=values))
    skeleton, stand_ins = with_stand_ins(skeleton, meshes, is_skinned=is_skinned)
    return ClipContents(skeleton, list(stand_ins), tracks)


def _node_tracks(file: Model) -> Iterator[tuple[int, Track]]:
    return ((file.skeleton.index[track.target], track) for track in file.clips[0].tracks if not track.is_material)


def _renormalized(primitive: Primitive) -> Primitive:
    """Give normals unit length again. Those that were bytes are too coarse to pass as floats."""
    if primitive.normals is None or np.abs(lengths(primitive.normals) - 1).max() < 1e-5:
        return primitive
    return replace(primitive, normals=primitive.normals / lengths(primitive.normals)[:, None])
