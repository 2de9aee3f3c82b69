"""Reads the node tree of a glTF file, in the file's own order."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...core import quaternion
from ...core.arrays import Floats
from ...core.names import UniqueNames
from ...core.pose import Pose
from .container import GltfFile, index_into, natural
from .write import Json

_LARGEST = float(np.finfo(np.float32).max)


def unique_names(entries: Sequence[Json], kind: str, preferred: Collection[int] = ()) -> list[str]:
    """Return a name for each entry, no two alike.

    Of entries with one name the first keeps it, or the first whose number is `preferred`. One with none is called by
    `kind` and its number.
    """
    names = [entry.get("name", "") for entry in entries]
    if any(type(name) is not str for name in names):
        raise ValueError(f"a {kind}'s name is no text")
    unclaimed = set(names) - {""}
    if len(unclaimed) < len(names):
        spare = UniqueNames(names, first_number=1)
        for number, name in sorted(enumerate(names), key=lambda pair: pair[0] not in preferred):
            if name in unclaimed:
                unclaimed.remove(name)
            else:
                names[number] = spare.claim(name or f"{kind}_{number}")
    return names


def node_names(file: GltfFile) -> list[str]:
    """Return a unique name for each node.

    Other nodes give way to joints, so that tracks find a bone that shares its name with an object.
    """
    joints = {natural(joint) for skin in file.entries("skins") for joint in skin["joints"]}
    return unique_names(file.entries("nodes"), "node", joints)


def node_parents(nodes: Sequence[Json]) -> list[int]:
    """Return each node's parent, or -1 for a root. Raise ValueError if a node has two."""
    parents = [-1] * len(nodes)
    for number, node in enumerate(nodes):
        for listed in node.get("children", ()):
            child = index_into(nodes, listed, "nodes")
            if parents[child] >= 0:
                raise ValueError(f"node {child} has two parents, or is part of a cycle")
            parents[child] = number
    return parents


def parents_first(parents: Sequence[int]) -> list[int]:
    """Return the node numbers in their own order, but for parents that have to move up. A cycle raises ValueError."""
    placed: dict[int, None] = {}
    for node in range(len(parents)):
        chain: list[int] = []
        while node >= 0 and node not in placed:
            chain.append(node)
            node = parents[node]
            if len(chain) > len(parents):
                raise ValueError(f"node {node} is its own ancestor, in a cycle")
        while chain:
            placed[chain.pop()] = None
    return list(placed)


def rest_pose(nodes: Sequence[Json]) -> Pose:
    """Return each node's transform relative to its parent, whether it is given in parts or as a matrix."""
    pose = Pose(
        number_rows([node.get("translation", (0, 0, 0)) for node in nodes], 3, "a node's translation"),
        quaternion.normalize(
            number_rows([node.get("rotation", (0, 0, 0, 1)) for node in nodes], 4, "a node's rotation")
        ),
        number_rows([node.get("scale", (1, 1, 1)) for node in nodes], 3, "a node's scale"),
    )
    if given := [number for number, node in enumerate(nodes) if "matrix" in node]:
        matrices = number_rows([nodes[number]["matrix"] for number in given], 16, "a node's matrix")
        parts = Pose.from_matrices(matrices.reshape(-1, 4, 4).transpose(0, 2, 1))
        pose.translation[given] = parts.translation
        pose.rotation[given] = parts.rotation
        pose.scale[given] = parts.scale
    return pose


def number_rows(rows: list[Any], width: int, what: str) -> Floats:
    """Return JSON lists as (rows, width) floats, or raise a ValueError about `what` unless all fit in float32."""
    flat = [value for row in rows for value in row]
    if all(len(row) == width for row in rows) and set(map(type, flat)) <= {int, float}:
        values = np.array(flat, dtype=float).reshape(len(rows), width)
        if (np.abs(values) <= _LARGEST).all():
            return values
    raise ValueError(f"{what} is not {width} finite numbers")
