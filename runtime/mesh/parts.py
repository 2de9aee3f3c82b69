"""The body or one item: its model, and how that follows the actor's nodes and channels."""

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
    """All that poses a part without mesh frames."""

    matrices: Floats  # Of its own nodes.
    shape_keys: dict[str, Floats]


class Part:
    """The body, or one item."""

    def __init__(self, model: Model, actor: Skeleton | None, frames: Callable[[BoundClip], MeshFrames | None]) -> None:
        """`actor` is the skeleton whose nodes the model shares; None for a rigid item."""
        self.model, self.frames = model, frames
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
        """The matrices of the part's own nodes, from those of the actor's."""
        if self._at_rest is not None:
            return actor[slot] @ self._at_rest
        return actor if self._nodes is None else actor[self._nodes]

    def shape_keys(self, channels: Mapping[ChannelKey, ChannelValue]) -> dict[str, Floats]:
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            count = max((len(p.target_positions) for p in mesh.primitives if p.target_positions is not None), default=0)
            if count:
                saved = np.array(mesh.weights) if len(mesh.weights) == count else np.zeros(count)
                value = channels.get((name, "weights"))
                fits = value is not None and np.size(value.offset) == count
                result[name] = (value.offset + value.saved * saved if value and fits else saved).astype(np.float32)
        return result

    def material_values(self, channels: Mapping[ChannelKey, ChannelValue]) -> dict[str, dict[str, Floats]]:
        result = {}
        for material in self.model.materials:
            name = material.get("name", "")
            values = {pointer: material_value(material, pointer, width) for pointer, width in _FACTORS.items()}
            for (target, pointer), value in channels.items():
                if target == name and pointer != "weights":
                    values[pointer] = value.offset + value.saved * material_value(
                        material, pointer, np.size(value.offset)
                    )
            result[name] = {pointer: value.astype(np.float32) for pointer, value in values.items()}
        return result

    def posed(self, part_pose: PartPose, with_normals: bool) -> dict[str, PosedMesh]:
        skinning = [deform.skinning_matrices(skin, part_pose.matrices) for skin in self.model.skins]
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            skin = None if mesh.skin is None else skinning[mesh.skin]
            weights = part_pose.shape_keys.get(name, np.zeros(0))
            result[name] = pose_mesh(mesh, part_pose.matrices[mesh.node], skin, weights, with_normals)
        return result


@dataclass(frozen=True, eq=False)
class EquippedPart:
    part: Part
    slot: int = 0  # A rigid item's node.
    bound: tuple[str, ...] | None = None

    def shown(self, shares: list[ClipShare]) -> list[ClipShare] | None:
        """Of the clips that are playing, those that the part follows; None while it is hidden."""
        if self.bound is None or not shares:
            return shares
        shares = [share for share in shares if share.clip.name in self.bound]
        if sum(share.whole for share in shares) < 0.5:
            shares = [share._replace(whole=share.anywhere) for share in shares]
        total = sum(share.whole for share in shares)
        return [share._replace(whole=share.whole / total) for share in shares] if total >= 0.5 else None
