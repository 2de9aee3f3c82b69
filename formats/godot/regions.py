"""Cuts an actor's tracks into the regions that a graph's splits and masks treat alike.

Godot filters a blend by a fixed list of tracks. A bone goes with its place in the body, and a corrective with the joint
that it bends most. A shape key or an item's own bone has no place, and goes with the tree that moves it.
"""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.driving_joints import driving_weights
from ...core.model import Mesh, Model
from ...core.names import CORRECTIVE
from ..index import Index
from .imported import blend_shapes
from .parts import Parts

Node = dict[str, Any]  # Of a graph's JSON.


@dataclass(frozen=True)
class Regions:
    """These are the tracks of each region. The regions with a place in the body come first, from the root's on."""

    tracks: list[list[str]]
    placed: int  # How many have a place.
    covered: dict[int, list[int]]  # Those that a split's upper half or a mask's overlay plays, by the node's `id`.
    moved: dict[int, list[int]]  # Those without a place that a tree moves, by the `id` of its root.


def find_regions(states: Mapping[str, Node], index: Index, parts: Parts, moved: Mapping[str, Set[str]]) -> Regions:
    """Return the regions of a graph's states. `moved` has the paths of each clip's tracks."""
    skeleton, joints = parts.body.targets.model.skeleton, _joints_of_tracks(index, parts)
    paths = [*sorted(joints, key=joints.__getitem__), *sorted(set().union(*moved.values()) - joints.keys())]

    def moved_by(node: Node | None) -> set[str]:
        return set().union(*(moved[clip] for clip in _clips_in(node))) - joints.keys()

    def covered_by(cut: Node) -> set[str]:
        over = cut["inputs"][1] if "inputs" in cut else cut["upper"]
        if any(index.clips[clip].mode == "frames" for clip in _clips_in(over)):
            return set(paths)  # Mesh frames move the whole body.
        bone: str = cut["root_bone"]
        below = skeleton.below(skeleton.index[index.joints.get(bone, bone)])
        return {path for path, joint in joints.items() if below[joint]} | moved_by(over)

    nodes = [node for state in states.values() for node in _nodes_in(state)]
    covered = {id(node): covered_by(node) for node in nodes if "root_bone" in node}
    halves = [node[half] for node in nodes if node["type"] == "splitBody" for half in ("lower", "upper")]
    # Only a split lets two trees show at once.
    trees = {id(tree): moved_by(tree) for tree in (*states.values(), *halves) if tree and halves}
    alike: dict[tuple[bool, ...], list[str]] = {}
    for path in paths:
        alike.setdefault(tuple(path in each for each in (joints, *covered.values(), *trees.values())), []).append(path)
    tracks = list(alike.values())

    def as_regions(by_node: Mapping[int, Set[str]]) -> dict[int, list[int]]:
        return {node: [n for n, region in enumerate(tracks) if region[0] in own] for node, own in by_node.items()}

    return Regions(tracks, sum(region[0] in joints for region in tracks), as_regions(covered), as_regions(trees))


def _nodes_in(node: Node | None) -> Iterator[Node]:
    """Yield a node of a graph's JSON and all within it."""
    if node:
        yield node
        for inner in (node.get("lower"), node.get("upper"), *node.get("inputs", ())):
            yield from _nodes_in(inner)


def _clips_in(node: Node | None) -> set[str]:
    return {inner["clip"] for inner in _nodes_in(node) if inner["type"] == "clip"}


def _joints_of_tracks(index: Index, parts: Parts) -> dict[str, int]:
    """Return the body's node for each track that has a place in the body."""
    shared = parts.body.targets.model.skeleton.index
    joints = {path: node for node, path in parts.body.targets.bones.items()}
    worn = (part for name, part in parts.items.items() if index.items[name].kind != "rigid")
    for part in (parts.body, *worn):
        model = part.targets.model
        for mesh, path in part.targets.meshes.items():
            for shape, joint in _most_bent(model, mesh).items():
                joints[f"{path}:{shape}"] = shared_above(model, joint, shared)
    return joints


def shared_above(model: Model, node: int, shared: Mapping[str, int]) -> int:
    """Return the body's number for one of an item's nodes, or else for the nearest above it that the body has."""
    while node >= 0 and model.skeleton.names[node] not in shared:
        node = int(model.skeleton.parents[node])
    return shared[model.skeleton.names[node]] if node >= 0 else 0


def _most_bent(model: Model, mesh: Mesh) -> dict[str, int]:
    """Return for each of a mesh's correctives the joint that bends the vertices which it moves most."""
    targets = {shape: number for number, shape in enumerate(blend_shapes(mesh)) if CORRECTIVE.fullmatch(shape)}
    if not targets:
        return {}
    count = len(model.skeleton.names)
    totals = {shape: np.zeros(count) for shape in targets}
    for primitive in mesh.primitives:
        offsets, weights = primitive.target_positions, primitive.weights
        if mesh.skin is None or offsets is None or weights is None:
            return dict.fromkeys(targets, mesh.node)
        nodes = model.skins[mesh.skin].joints[primitive.joints]
        driving = driving_weights(model.skeleton, nodes, weights)
        for shape, number in targets.items():
            shares = driving * np.square(offsets[number]).sum(axis=1)[:, None]
            totals[shape] += np.bincount(nodes.ravel(), shares.ravel(), count)
    return {shape: int(total.argmax()) for shape, total in totals.items()}
