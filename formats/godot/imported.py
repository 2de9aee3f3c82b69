"""Foretells the scene that Godot's importer makes of a .glb file, so that our scene can name its bones and meshes.

With `nodes/import_as_skeleton_bones`, a skinned mesh is a child of the one Skeleton3D, and every other node is a bone
of that. An unskinned mesh is the child of a BoneAttachment3D.
"""

import re
from pathlib import PurePath

from ...core.model import Mesh, Model
from ...core.names import UniqueNames
from ..gltf.name_suffixes import KEEPS_MESH, MOVES_NODE, TAKES_MESH

SKELETON = "Skeleton3D"

_BY_CHANCE = re.compile(r"_(col|occ|rigid|wheel|vehicle)[\d_ ]*$", re.IGNORECASE)  # As in `front_wheel`.


def node_name(text: str) -> str:
    """Return the text without the characters that a node's name cannot hold."""
    return re.sub(r'[.:@/"%]', "_", text)


def animation_name(text: str) -> str:
    """Return the text without the characters that an animation's name cannot hold."""
    return re.sub(r"[/:,\[]", "_", text)


def blend_shapes(mesh: Mesh) -> list[str]:
    """Return the names of a mesh's morph targets in Godot."""
    offsets = mesh.primitives[0].target_positions
    numbered = [f"morph_{number}" for number in range(0 if offsets is None else len(offsets))]
    return [name.replace(":", "_") for name in mesh.target_names] or numbered


class Imported:
    """This holds the names in the scene of one file.

    They hold with `as_bones`, which a file needs once our scene names anything in it. With `may_use_suffixes`, Godot
    makes colliders and the like of the meshes that are named for them.
    """

    def __init__(self, file: str, model: Model, *, as_bones: bool, may_use_suffixes: bool = True) -> None:
        self.file = file
        self.model = model
        self.as_bones = as_bones
        of_nodes = model.skeleton.names
        skinned = {mesh.node: node_name(of_nodes[mesh.node]) for mesh in model.meshes if mesh.skin is not None}
        # Godot numbers a bone that has the name of a node, or of a mesh's resource.
        resources = (node_name(f"{PurePath(file).stem}_{mesh.name}") for mesh in model.meshes)
        unique = UniqueNames([SKELETON, *skinned.values(), *resources])
        order = (node for node in _depth_first(model) if node not in skinned)
        self.bones = {node: unique.claim(re.sub("[:/]", "_", of_nodes[node])) for node in order}  # In Godot's order.
        self.mesh_names = {mesh: skinned.get(mesh.node) or node_name(self.bones[mesh.node]) for mesh in model.meshes}
        names = self.mesh_names.values()
        wants_suffixes = may_use_suffixes and any(map(_asks_for_suffix, names))
        # Godot would take such a mesh for a part of a vehicle, and move it away from its bone.
        self.vehicle_part = next(filter(MOVES_NODE.search, names), None) if as_bones and wants_suffixes else None
        self.uses_suffixes = wants_suffixes and not self.vehicle_part

    def bone_nodes(self) -> dict[str, int]:
        """Return the nodes that are bones, by their names in the file."""
        return {self.model.skeleton.names[node]: node for node in self.bones}

    def attachment_path(self, mesh: Mesh) -> str:
        """Return the path from the scene's root to the attachment that carries an unskinned mesh."""
        return f"{SKELETON}/{self.mesh_names[mesh]}"

    def mesh_paths(self) -> dict[Mesh, str]:
        """Return the path from the scene's root to each mesh that stays a mesh. Only `as_bones` gives any."""
        if not self.as_bones:
            return {}
        siblings, paths = set(self.mesh_names.values()), {}
        for mesh, name in self.mesh_names.items():
            if self.uses_suffixes:
                if TAKES_MESH.search(name):
                    continue
                bare = KEEPS_MESH.sub(r"\g<number>", name)
                name = bare if bare and (mesh.skin is None or bare not in siblings) else name
            paths[mesh] = f"{self.attachment_path(mesh) if mesh.skin is None else SKELETON}/{name}"
        return paths


def _asks_for_suffix(name: str) -> bool:
    has_suffix = any(pattern.search(name) for pattern in (KEEPS_MESH, TAKES_MESH, MOVES_NODE))
    return has_suffix and not _BY_CHANCE.search(name)


def _depth_first(model: Model) -> list[int]:
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(model.skeleton.parents.tolist()):
        children.setdefault(parent, []).append(node)
    order, waiting = [], children[-1][::-1]
    while waiting:
        order.append(waiting.pop())
        waiting += children.get(order[-1], [])[::-1]
    return order
