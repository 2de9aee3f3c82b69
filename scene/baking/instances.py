"""What each instance has of its own, which a mesh loses when its instances are made real."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ...core.affine import inverse, transformed
from ...core.arrays import Floats, Ints
from ..blender.mesh_arrays import positions_of
from ..blender.text import name_of

_WORD = 2**32 - 1


@dataclass(frozen=True)
class Instance:
    """An instance is one showing of an object's mesh, as the Object Info and Texture Coordinate nodes see it."""

    object: Object  # Evaluated.
    matrix: Floats  # In Blender's world.
    random: float
    positions: Floats  # (vertices, 3), in its own space
    generated: Floats  # The same, in its texture space.


def own_instance(evaluated: Object, mesh: Mesh | None, matrix: Floats) -> Instance:
    """Return the object itself as an instance, with this mesh or none."""
    positions = positions_of(mesh) if mesh else np.empty((0, 3), np.float32)
    generated = in_texture_space(positions, mesh) if mesh else positions
    return Instance(evaluated, matrix, _random_of(name_of(evaluated)), positions, generated)


def instances_of(ob: Object, depsgraph: Depsgraph) -> list[Instance]:
    """Return the meshes that an object shows as instances, in the order in which they are made real."""
    found = []
    shapes: dict[int, tuple[Floats, Floats]] = {}
    for shown in depsgraph.object_instances:
        if shown.is_instance and shown.parent.original == ob and shown.object.type == "MESH":
            mesh: Any = shown.object.data
            if mesh.as_pointer() not in shapes:
                positions = positions_of(mesh)
                shapes[mesh.as_pointer()] = positions, in_texture_space(positions, mesh)
            owner = shown.object.original.evaluated_get(depsgraph)  # `shown` is valid only in this step.
            found.append(
                Instance(
                    owner, np.array(shown.matrix_world), (shown.random_id & _WORD) / _WORD, *shapes[mesh.as_pointer()]
                )
            )
    return found


def instance_numbers(instances: list[Instance], positions: Floats, matrix: Floats) -> Ints | None:
    """Return the instance of each vertex of a mesh with this matrix, or None if the mesh is not they in order."""
    into_mesh = inverse(matrix)
    placed = np.concatenate([transformed(into_mesh @ each.matrix, each.positions) for each in instances])
    if placed.shape != positions.shape or not np.allclose(placed, positions, atol=1e-4 * np.abs(positions).max()):
        return None
    return np.repeat(np.arange(len(instances)), [len(each.positions) for each in instances])


def in_texture_space(positions: Floats, mesh: Mesh) -> Floats:
    """Return positions as Generated coordinates, which run from 0 to 1 across the mesh's texture space."""
    size = np.array(mesh.texspace_size)
    return (positions - np.array(mesh.texspace_location)) / np.where(size, 2 * size, np.inf) + 0.5


def _random_of(name: str) -> float:
    """Return the Random output of an object that is no instance: Jenkins's lookup3 hash of a hash of its name."""
    number = 0
    for letter in np.frombuffer(name.encode(), np.uint8).tolist():
        number = (number * 37 + letter) & _WORD
    start = 0xDEADBEEF + 21
    changed, other, waiting = start, start, (start + number) & _WORD
    for bits in (14, 11, 25, 16, 4, 14, 24):
        turned = (other << bits | other >> 32 - bits) & _WORD
        changed, other, waiting = waiting, ((changed ^ other) - turned) & _WORD, other
    return other / _WORD
