"""The points that each link carries. They turn an error in a transform into a distance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ...core.affine import inverse, lengths, max_stretch, transformed
from ...core.arrays import Floats
from ...scene.samples import RestMesh, RestState
from .item_kinds import ItemPlan
from .node_sources import NodeSources


@dataclass(frozen=True, eq=False)
class JointReach:
    """By link, in its own space."""

    points: Floats  # (links, 7, 3): the outermost vertices
    reach: Floats  # How far its own vertices lie, shape keys included.
    spans: Floats  # The same with everything that hangs on it.
    owners: tuple[str, ...]  # The mesh that reaches farthest, or the link's name.


def measure_reach(
    survey: RestState, movers: NodeSources, items: Mapping[str, ItemPlan], tolerance: float
) -> JointReach:
    count, into = len(movers.all), inverse(movers.rest)
    clouds: list[list[Floats]] = [[] for _ in range(count)]
    reach, owners = np.zeros(count), [mover.link.name for mover in movers.all]
    for part in survey.meshes.values():
        morphing = max((float(lengths(key.positions).max(initial=0)) for key in part.shape_keys), default=0.0)
        for label, positions in _carried(part, movers, items.get(part.item or "")):
            link = movers.number[label]
            matrix = into[link] @ movers.place @ survey.objects[part.name].matrix
            clouds[link].append(_outermost(transformed(matrix, positions)))
            farthest = lengths(clouds[link][-1]).max() + (morphing and morphing * max_stretch(matrix))
            if farthest > reach[link]:
                reach[link], owners[link] = farthest, part.name
    for link, mover in enumerate(movers.all):
        if mover.link.kind == "bone" and mover.carrier and not clouds[link]:
            rig = survey.rigs[mover.carrier.anchor.object]
            reach[link] = rig.lengths[rig.index[mover.carrier.anchor.bone]] / mover.inner[1, 1]
            clouds[link].append(np.array([[0, reach[link], 0]]))
    # A game may put any item on any slot.
    slots = [link for link, mover in enumerate(movers.all) if mover.link.kind == "slot"]
    reach[slots] = reach[slots].max(initial=0)
    points = np.array([_outermost(np.concatenate(cloud or [np.zeros((1, 3))])) for cloud in clouds])
    return JointReach(points, reach, _spans(movers, reach, tolerance), tuple(owners))


def _carried(part: RestMesh, movers: NodeSources, item: ItemPlan | None) -> Iterator[tuple[str, Floats]]:
    positions = part.geometry.positions
    if not len(positions) or (item and item.kind == "baked"):
        return
    if item and item.kind == "rigid":
        yield f"slot:{item.slot}", positions
    elif part.influences is None:
        yield f"mesh:{part.name}", positions
    else:
        order = np.argsort(part.influences.bones.astype(np.int16), kind="stable")
        bones, starts = np.unique(part.influences.bones[order], return_index=True)
        for bone, vertices in zip(bones.tolist(), np.split(part.influences.vertices[order], starts[1:]), strict=True):
            yield movers.skinning[part.name][bone], positions[vertices]


def _outermost(points: Floats) -> Floats:
    return points[[*points.argmin(axis=0), *points.argmax(axis=0), lengths(points).argmax()]]


def _spans(movers: NodeSources, reach: Floats, tolerance: float) -> Floats:
    sizes = lengths(movers.rest[:, :3, :3].swapaxes(1, 2)).max(axis=1)
    places, spans = movers.rest[:, :3, 3], np.maximum(reach * sizes, 20 * tolerance)
    for link, mover in reversed(list(enumerate(movers.all))[1:]):
        parent = mover.link.parent
        spans[parent] = max(spans[parent], spans[link] + np.linalg.norm(places[link] - places[parent]))
    return spans / sizes
