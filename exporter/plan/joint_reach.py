"""How far from each logical node its vertices lie. That turns an error in a transform into a distance."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.affine import inverse, lengths, max_stretch, transformed
from ...core.arrays import Floats
from ...scene.samples import RestMesh
from ..skeleton.logical_nodes import LogicalNode, NodeKey
from .item_kinds import ItemPlan
from .node_sources import NodeSources
from .sampled_asset import SampledAsset

_LEAST_SPAN = 20  # Tolerances.


@dataclass(frozen=True, eq=False)
class JointReach:
    """Joint reach has a row for each logical node, in the node's own space."""

    points: Floats  # (nodes, count, 3): its outermost vertices
    radii: Floats  # How far its own vertices lie, shape keys included.
    spans: Floats  # The same with everything that hangs on it.
    farthest_meshes: tuple[str, ...]  # The mesh that reaches farthest, or else the node's name.

    @property
    def point_radii(self) -> Floats:
        """Return how far its `points` lie. Unlike the `radii`, these have no room to spare."""
        return lengths(self.points).max(axis=1)


def measure_reach(
    asset: SampledAsset, sources: NodeSources, items: Mapping[str, ItemPlan], *, as_worn: bool
) -> JointReach:
    """Measure what each node moves at rest. A joint without vertices counts as long as its bone.

    Items count on the actor's bones and slots only `as_worn`, so that a new one need not change the clips' keys.
    """
    rest = asset.rest
    numbers = {node.key: number for number, node in enumerate(sources.nodes)}
    into_nodes = inverse(sources.rest_worlds)
    points: list[list[Floats]] = [[] for _ in numbers]
    radii = np.zeros(len(numbers))
    farthest_meshes = [node.name for node in sources.nodes]
    for mesh in rest.meshes.values():
        item = items.get(mesh.item or "")
        morphing = max((float(lengths(key.positions).max(initial=0)) for key in mesh.shape_keys), default=0.0)
        for key, positions in _vertices_by_node(mesh, sources, item):
            node = numbers[key]
            is_the_items = sources.nodes[node].item or key.kind in ("mesh", "own") or (item and item.owns_slot)
            if item and not (as_worn or is_the_items):
                continue
            matrix = into_nodes[node] @ sources.to_model @ rest.objects[mesh.name].matrix
            outermost = _outermost(transformed(matrix, positions))
            radius = lengths(outermost).max() + (morphing * max_stretch(matrix) if morphing else 0.0)
            found = [(node, outermost, radius)]
            if as_worn and sources.nodes[node].item:
                found.append(_on_shared_node(sources, node, outermost, radius))
            for number, own_points, own_radius in found:
                points[number].append(own_points)
                if own_radius > radii[number]:
                    radii[number], farthest_meshes[number] = own_radius, mesh.name
    for node, source in enumerate(sources.all):
        if source.node.kind == "bone" and source.transform and not points[node]:
            armature, bone = source.transform.target
            rig = rest.rigs[armature]
            radii[node] = rig.lengths[rig.index[bone]] / source.offset[1, 1]
            if not asset.actor_nodes:
                points[node].append(np.array([[0, radii[node], 0]]))
    for key in asset.least_radii.keys() & numbers.keys():
        radii[numbers[key]] = max(radii[numbers[key]], asset.least_radii[key])
    # A game may put any item on any slot. An export may do so later too, on one that was not made for another item.
    slots = [number for number, node in enumerate(sources.nodes) if node.kind == "slot" and not node.item]
    takes_new_items = any(sources.nodes[number].key.subject in rest.slots for number in slots)
    radii[slots] = radii[slots].max(initial=asset.size if takes_new_items else 0)
    joined = np.array([_outermost(np.concatenate(own or [np.zeros((1, 3))])) for own in points])
    return JointReach(joined, radii, spans_of(sources, radii, asset.tolerance), tuple(farthest_meshes))


def radii_on(
    keys: Container[NodeKey], nodes: Sequence[LogicalNode], rest_worlds: Floats, radii: Floats
) -> dict[NodeKey, float]:
    """Return the radii of the nodes among `keys`, once each of the others has passed its own on to its parent."""
    radii = radii.copy()
    for number, node in reversed(list(enumerate(nodes))):
        if node.key not in keys and node.parent >= 0 and radii[number]:
            local = inverse(rest_worlds[node.parent]) @ rest_worlds[number]
            radii[node.parent] = max(radii[node.parent], lengths(local[:3, 3]) + max_stretch(local) * radii[number])
    return {node.key: radius for node, radius in zip(nodes, radii.tolist(), strict=True) if node.key in keys}


def _on_shared_node(sources: NodeSources, node: int, points: Floats, radius: float) -> tuple[int, Floats, float]:
    """Return the shared node above an item's own, with these points and their radius as that sees them at rest."""
    above = node
    while sources.nodes[above].item:
        above = sources.nodes[above].parent
    local = inverse(sources.rest_worlds[above]) @ sources.rest_worlds[node]
    return above, transformed(local, points), float(lengths(local[:3, 3]) + max_stretch(local) * radius)


def _vertices_by_node(mesh: RestMesh, sources: NodeSources, item: ItemPlan | None) -> Iterator[tuple[NodeKey, Floats]]:
    """Yield each node that moves the mesh, with the positions that it moves, in the object's space."""
    positions = mesh.geometry.positions
    if not len(positions) or (item and item.kind == "baked"):
        return
    if item and item.slot and item.is_one_piece:
        yield NodeKey("slot", item.slot), positions
    elif mesh.influences is None:
        yield NodeKey("mesh", mesh.name), positions
    else:
        # One sort groups the weights by bone. On 16 bits numpy uses a radix sort.
        order = np.argsort(mesh.influences.bones.astype(np.int16), kind="stable")
        bones, starts = np.unique(mesh.influences.bones[order], return_index=True)
        for bone, vertices in zip(bones.tolist(), np.split(mesh.influences.vertices[order], starts[1:]), strict=True):
            yield sources.skinning[mesh.name][bone], positions[vertices]


def _outermost(points: Floats) -> Floats:
    """Return seven of the points: the least and the most on each axis, and the farthest from the origin."""
    return points[[*points.argmin(axis=0), *points.argmax(axis=0), lengths(points).argmax()]]


def spans_of(sources: NodeSources, radii: Floats, tolerance: float) -> Floats:
    """Return how far from each node all lies that hangs on it, given how far its own vertices do."""
    # They are summed in model space, from the leaves up, and then scaled back into each node's own.
    scales = lengths(sources.rest_worlds[:, :3, :3].swapaxes(1, 2)).max(axis=1)
    places = sources.rest_worlds[:, :3, 3]
    spans = np.maximum(radii * scales, _LEAST_SPAN * tolerance)
    for number, node in reversed(list(enumerate(sources.nodes))[1:]):
        through_child = spans[number] + np.linalg.norm(places[number] - places[node.parent])
        if node.item == sources.nodes[node.parent].item:
            spans[node.parent] = max(spans[node.parent], through_child)
    return spans / scales
