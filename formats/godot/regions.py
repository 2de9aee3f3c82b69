"""Cuts an actor's tracks into the regions that a graph's splits and masks treat alike.

Godot filters a blend by a fixed list of tracks. A bone goes with its place in the body, and a corrective with the joint
that it bends most. A shape key or an item's own bone goes with the half whose clips move it.
"""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Bools
from ...core.driving_joints import driving_weights
from ...core.model import Mesh, Model
from ...core.names import CORRECTIVE
from ..index import Index
from .imported import blend_shapes
from .parts import Parts

Node = dict[str, Any]  # Of a graph's JSON.


@dataclass(frozen=True)
class Regions:
    """These are the tracks of each region, and the regions that each split or mask covers. The root is in the first."""

    tracks: list[list[str]]
    covered: dict[int, list[int]]  # By the `id` of the node.


def find_regions(states: Mapping[str, Node], index: Index, parts: Parts, moved: Mapping[str, Set[str]]) -> Regions:
    """Return the regions of a graph's states. `moved` has the paths of each clip's tracks."""
    skeleton, joints = parts.body.targets.model.skeleton, _joints_of_tracks(index, parts)
    cuts = [node for state in states.values() for node in nodes_in(state) if "root_bone" in node]
    tests = []
    for cut in cuts:
        below = skeleton.below(skeleton.index[index.joints.get(cut["root_bone"], cut["root_bone"])])
        tests.append(_coverage(cut, below, joints, index, moved))
    root = parts.body.targets.bones[0]
    alike: dict[tuple[bool, ...], list[str]] = {}
    for path in dict.fromkeys([root, *sorted(set().union(*moved.values()))]):
        alike.setdefault(tuple(covers(path) for covers in tests), []).append(path)
    covered = {id(cut): [region for region, key in enumerate(alike) if key[n]] for n, cut in enumerate(cuts)}
    return Regions(list(alike.values()), covered)


def nodes_in(node: Node | None) -> Iterator[Node]:
    """Yield a node of a graph's JSON and all within it."""
    if node:
        yield node
        for inner in (node.get("lower"), node.get("upper"), *node.get("inputs", ())):
            yield from nodes_in(inner)


def _coverage(
    cut: Node, below: Bools, joints: Mapping[str, int], index: Index, moved: Mapping[str, Set[str]]
) -> Callable[[str], bool]:
    """Return a test of whether the upper half of a split, or the overlay of a mask, plays a track."""
    halves = cut["inputs"] if "inputs" in cut else (cut["lower"], cut["upper"])
    under, over = ({node["clip"] for node in nodes_in(half) if node["type"] == "clip"} for half in halves)
    by_under, by_over = (set().union(*(moved[clip] for clip in clips)) for clips in (under, over))
    if any(index.clips[clip].mode == "frames" for clip in over):
        return lambda _: True  # Mesh frames move the whole body.
    if over:
        return lambda path: bool(below[joints[path]]) if path in joints else path in by_over
    return lambda path: bool(below[joints[path]]) if path in joints else path not in by_under


def _joints_of_tracks(index: Index, parts: Parts) -> dict[str, int]:
    """Return the body's node for each track that has a place in the body."""
    shared = parts.body.targets.model.skeleton.index
    joints = {path: node for node, path in parts.body.targets.bones.items()}
    worn = (part for name, part in parts.items.items() if index.items[name].kind != "rigid")
    for part in (parts.body, *worn):
        model = part.targets.model
        for mesh, path in part.targets.meshes.items():
            for number, shape in enumerate(blend_shapes(mesh)):
                if CORRECTIVE.fullmatch(shape):
                    joints[f"{path}:{shape}"] = shared_above(model, _most_bent(model, mesh, number), shared)
    return joints


def shared_above(model: Model, node: int, shared: Mapping[str, int]) -> int:
    """Return the body's number for one of an item's nodes, or else for the nearest above it that the body has."""
    while node >= 0 and model.skeleton.names[node] not in shared:
        node = int(model.skeleton.parents[node])
    return shared[model.skeleton.names[node]] if node >= 0 else 0


def _most_bent(model: Model, mesh: Mesh, target: int) -> int:
    """Return the joint that bends the vertices which a morph target moves most."""
    totals = np.zeros(len(model.skeleton.names))
    for primitive in mesh.primitives:
        offsets, weights = primitive.target_positions, primitive.weights
        if mesh.skin is None or offsets is None or weights is None:
            return mesh.node
        nodes = model.skins[mesh.skin].joints[primitive.joints]
        shares = driving_weights(model.skeleton, nodes, weights) * np.square(offsets[target]).sum(axis=1)[:, None]
        totals += np.bincount(nodes.ravel(), shares.ravel(), len(totals))
    return int(totals.argmax())
