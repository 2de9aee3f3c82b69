"""Files that were written on one node tree, put on another. Their .blend is not needed."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.clip import TRANSFORM_PATHS, Clip, Track
from ..core.model import Mesh, Model, Primitive
from ..core.skeleton import Skeleton
from ..formats.index import ClipEntry
from .frame_clip import with_pieces
from .models import rest_tracks, skins_of
from .node_names import NodeNames
from .notes import Notes
from .primitives import stand_in
from .reduce import reduce_poses
from .space import inverse, lengths
from .tree import Link, Tree

BUDGET = 0.1  # The share of the tolerance that keying a clip anew may cost.
_JUMP = 1e-4  # Seconds before a step.


@dataclass(frozen=True, eq=False)
class StoredTree:
    links: tuple[Link, ...]
    inner: Ints
    reach: Floats

    @staticmethod
    def of(notes: Notes) -> "StoredTree":
        links = tuple(Link(*link[:3]) for link in notes.links)
        return StoredTree(
            links, np.cumsum([link[3] for link in notes.links]) - 1, np.array([link[4] for link in notes.links])
        )

    def rest_worlds(self, skeleton: Skeleton) -> Floats:
        return skeleton.model_matrices(skeleton.rest)[self.inner]


def stored_links(tree: Tree, reach: Floats) -> tuple[tuple[str, str, int, int, float], ...]:
    counts = (tree.inner - tree.outer + 1).tolist()
    rows = zip(tree.links, counts, reach.tolist(), strict=True)
    return tuple((link.label, link.name, link.parent, count, float(f"{far:.4g}")) for link, count, far in rows)


def conformed_model(model: Model, old: StoredTree, tree: Tree) -> Model:
    """A model or an item, on a tree with the same links."""
    nodes, skins = _new_nodes(old, tree), skins_of(tree)
    meshes = []
    for mesh in model.meshes:
        primitives = tuple(map(_renormalized, mesh.primitives))
        if mesh.skin is not None:
            joints = np.searchsorted(skins[0].joints, [nodes.get(node, 0) for node in model.skins[0].joints.tolist()])
            primitives = tuple(replace(p, joints=joints[p.joints]) for p in primitives)
        meshes.append(replace(mesh, node=nodes[mesh.node], primitives=primitives))
    values = [track for clip in model.clips for track in clip.tracks if track.is_material]
    clips = (Clip("RESET", (*rest_tracks(tree.skeleton, meshes), *values)),) * (model.extras.get("role") == "model")
    extras = model.extras | {"tree": tree.digest}
    return replace(model, skeleton=tree.skeleton, meshes=tuple(meshes), skins=skins, clips=clips, extras=extras)


def conformed_clip(
    file: Model, old: StoredTree, tree: Tree, reach: Floats, tolerance: float, morphing: Sequence[Mesh]
) -> Model:
    """`morphing` are the actor's meshes that have shape keys. What the file lacks stays at rest on its parent."""
    clip, shared = file.clips[0], int(old.inner[-1]) + 1
    moves = _moves(file, old, tree, reach, tolerance)
    nodes = _new_nodes(old, tree)
    weights = {file.skeleton.index[t.target]: t for t in clip.tracks if t.path == "weights"}
    skeleton, others = tree.skeleton, [track for track in clip.tracks if track.is_material]
    if file.extras.get("mode") == "frames":
        names, pieces = NodeNames(skeleton.names), []
        for node in range(shared, len(file.skeleton.names)):
            if (parent := int(file.skeleton.parents[node])) in nodes:
                nodes[node] = len(skeleton.names) + len(pieces)
                pieces.append(
                    (names.claim(file.skeleton.names[node]), nodes[parent], float(file.skeleton.rest.scale[node, 0]))
                )
        skeleton = with_pieces(skeleton, pieces)
        kept = [mesh for mesh in file.meshes if mesh.node in nodes]
        meshes = [replace(m, node=nodes[m.node], primitives=tuple(map(_renormalized, m.primitives))) for m in kept]
        for track in (track for track in clip.tracks if not track.is_material):
            node = file.skeleton.index[track.target]
            if node in nodes and (node >= shared or track.path == "weights"):
                others.append(replace(track, target=skeleton.names[nodes[node]]))
    else:
        meshes = [replace(mesh, primitives=tuple(map(stand_in, mesh.primitives)), quantized=False) for mesh in morphing]
        keyed = {nodes.get(m.node): (m.target_names, weights[m.node]) for m in file.meshes if m.node in weights}
        others += [_shape_key_track(mesh, skeleton.names[mesh.node], keyed) for mesh in meshes]
    clips, extras = (Clip(clip.name, (*moves, *others)),), file.extras | {"tree": tree.digest}
    return replace(file, skeleton=skeleton, meshes=tuple(meshes), skins=skins_of(tree), clips=clips, extras=extras)


def conformed_entry(entry: ClipEntry, nodes: Container[str], slack_mm: float) -> ClipEntry:
    mask = None if entry.mask is None else tuple(name for name in entry.mask if name in nodes)
    return replace(entry, mask=mask, error_mm=round(entry.error_mm + slack_mm, 6))


def _new_nodes(old: StoredTree, tree: Tree) -> dict[int, int]:
    pairs = zip(old.links, old.inner.tolist(), strict=True)
    return {node: tree.node(link.label) for link, node in pairs if link.label in tree.number}


def _moves(file: Model, old: StoredTree, tree: Tree, reach: Floats, tolerance: float) -> tuple[Track, ...]:
    clip = file.clips[0]
    tracks = [t for t in clip.tracks if t.path in TRANSFORM_PATHS and file.skeleton.index[t.target] <= old.inner[-1]]
    steps = [track.times[1:] - np.float32(_JUMP) for track in tracks if track.interpolation == "STEP"]
    times = np.unique(np.concatenate([*(track.times for track in tracks), *steps]).astype(np.float32))
    before_jump = np.diff(times, append=np.inf) < 4 * _JUMP
    before_jump[:-1] &= ~before_jump[1:]
    played = file.skeleton.model_matrices(clip.poses(file.skeleton, times.astype(float)))
    known = {link.label: node for link, node in zip(old.links, old.inner.tolist(), strict=True)}
    worlds = np.empty((len(times), len(tree.links), 4, 4))
    for number, link in enumerate(tree.links):
        if link.label in known:
            worlds[:, number] = played[:, known[link.label]]
        else:
            worlds[:, number] = (
                worlds[:, link.parent] @ inverse(tree.rest_worlds[link.parent]) @ tree.rest_worlds[number]
            )
    by_node = np.zeros(len(tree.link_of))
    by_node[tree.inner] = reach
    nodes = _new_nodes(old, tree)
    for mesh in file.meshes:
        node = nodes.get(mesh.node, nodes.get(int(file.skeleton.parents[mesh.node]), 0))
        by_node[node] = max(by_node[node], *(2 * lengths(primitive.positions).max() for primitive in mesh.primitives))
    return reduce_poses(tree.skeleton, times, *tree.poses(worlds), by_node, BUDGET * tolerance, before_jump)


def _shape_key_track(mesh: Mesh, node: str, keyed: Mapping[int | None, tuple[tuple[str, ...], Track]]) -> Track:
    names, track = keyed.get(mesh.node, ((), Track(node, "weights", np.zeros(1, np.float32), np.zeros((1, 0)))))
    values = np.tile(np.array(mesh.weights), (len(track.times), 1))
    for column, name in enumerate(mesh.target_names):
        if name in names:
            values[:, column] = track.values[:, names.index(name)]
    return replace(track, target=node, values=values)


def _renormalized(primitive: Primitive) -> Primitive:
    """Normals that were bytes are too coarse to pass as floats."""
    if primitive.normals is None or np.abs(lengths(primitive.normals) - 1).max() < 1e-5:
        return primitive
    return replace(primitive, normals=primitive.normals / lengths(primitive.normals)[:, None])
