"""This makes the model of the body, or of one item, follow the actor's nodes and channels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core import deform
from ...core.arrays import Floats, Ints
from ...core.model import Model
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton
from ...formats.gltf.materials import material_value
from ..pose.blend_expression import ChannelValue, ClipShare
from ..pose.bound_clip import BoundClip, ChannelKey
from .deform import PosedMesh, pose_mesh
from .mesh_frames import MeshFrames

_FACTORS = {
    "/pbrMetallicRoughness/baseColorFactor": 4,
    "/pbrMetallicRoughness/metallicFactor": 1,
    "/pbrMetallicRoughness/roughnessFactor": 1,
    "/emissiveFactor": 3,
}


class PartPose(NamedTuple):
    """This is all that poses a part without mesh frames."""

    matrices: Floats  # Of its own nodes.
    shape_keys: dict[str, Floats]


class Part:
    """A part is the body or one item, as all actors of the same files share it."""

    def __init__(self, model: Model, actor: Skeleton | None, frames: Callable[[BoundClip], MeshFrames | None]) -> None:
        """Bind a model to the `actor` skeleton whose nodes it shares, which is None for a rigid item.

        `frames` gives the part's mesh frames for a clip, or None.
        """
        self.model = model
        self.frames = frames
        self.rigid = actor is None
        self.names = [model.skeleton.names[mesh.node] for mesh in model.meshes]
        self._at_rest = model.skeleton.model_matrices(model.skeleton.rest) if actor is None else None
        self._nodes: Ints | None = None
        if actor is not None and actor.names != model.skeleton.names:
            missing = [name for name in model.skeleton.names if name not in actor.index]
            if missing:
                cause = f"The item has this node, and the actor lacks it and {len(missing) - 1} more."
                raise KitbakeError("other-tree", missing[0], cause, "Export the actor again.")
            self._nodes = np.array([actor.index[name] for name in model.skeleton.names], dtype=int)

    def matrices(self, actor: Floats, slot: int) -> Floats:
        """Return the matrices of the part's own nodes, from those of the actor's. A rigid item sits on node `slot`."""
        if self._at_rest is not None:
            return actor[slot] @ self._at_rest
        return actor if self._nodes is None else actor[self._nodes]

    def shape_keys(self, channels: Mapping[ChannelKey, ChannelValue]) -> dict[str, Floats]:
        """Return the weights of each mesh that has shape keys: the blended ones if they fit, or else the saved ones."""
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            count = max((len(p.target_positions) for p in mesh.primitives if p.target_positions is not None), default=0)
            if count:
                weights = np.array(mesh.weights) if len(mesh.weights) == count else np.zeros(count)
                value = channels.get((name, "weights"))
                if value is not None and np.size(value.offset) == count:
                    weights = value.offset + value.saved * weights
                result[name] = weights.astype(np.float32)
        return result

    def material_values(self, channels: Mapping[ChannelKey, ChannelValue]) -> dict[str, dict[str, Floats]]:
        """Return each material's basic factors and animated values, by its name and their pointers."""
        result = {}
        for material in self.model.materials:
            name = material.get("name", "")
            values = {pointer: material_value(material, pointer, width) for pointer, width in _FACTORS.items()}
            for (target, pointer), value in channels.items():
                if target == name and pointer != "weights":
                    saved = material_value(material, pointer, np.size(value.offset))
                    values[pointer] = value.offset + value.saved * saved
            result[name] = {pointer: value.astype(np.float32) for pointer, value in values.items()}
        return result

    def posed(self, part_pose: PartPose, with_normals: bool) -> dict[str, PosedMesh]:
        """Return the skinned and morphed meshes, by their nodes' names."""
        skinning = [deform.skinning_matrices(skin, part_pose.matrices) for skin in self.model.skins]
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            skin = None if mesh.skin is None else skinning[mesh.skin]
            weights = part_pose.shape_keys.get(name, np.zeros(0))
            result[name] = pose_mesh(mesh, part_pose.matrices[mesh.node], skin, weights, with_normals)
        return result


@dataclass(frozen=True, eq=False)
class EquippedPart:
    """This is a part as one actor has it on."""

    part: Part
    slot: int = 0  # A rigid item's node.
    bound: tuple[str, ...] | None = None  # The clips in which it shows. None is all.

    def shown(self, shares: list[ClipShare]) -> list[ClipShare] | None:
        """Return the shares of those playing clips that the part follows, or None while it is hidden."""
        if self.bound is None or not shares:
            return shares
        shares = [share for share in shares if share.clip.name in self.bound]
        if sum(share.whole for share in shares) < 0.5:
            shares = [share._replace(whole=share.anywhere) for share in shares]
        total = sum(share.whole for share in shares)
        return [share._replace(whole=share.whole / total) for share in shares] if total >= 0.5 else None
