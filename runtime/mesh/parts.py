"""This makes the model of the body, or of one item, follow the actor's nodes and channels."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...core import deform
from ...core.arrays import Floats
from ...core.model import Model
from ...core.names import CORRECTIVE
from ...formats.gltf.materials import material_value
from ...formats.index import SlotEntry
from ..pose import blend_expression
from ..pose.blend_expression import UNTOUCHED, BlendExpression, ChannelValue
from ..pose.bound_clip import BoundClip, ChannelKey
from .deform import PosedMesh, pose_mesh
from .mesh_frames import MeshFrames
from .own_nodes import OwnNodes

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

    def __init__(
        self,
        model: Model,
        frames: Callable[[BoundClip], MeshFrames | None],
        slots: Mapping[str, SlotEntry],
        joints: Mapping[str, int],
        own: OwnNodes | None = None,
        *,
        in_clips: bool = True,
    ) -> None:
        """Take a model whose nodes are the actor's, or else placed by `own`.

        `frames` gives the part's mesh frames for a clip, or None. Things can sit on its `slots`, and on the nodes in
        `joints`. `in_clips` says that the actor's clips hold the tracks of its shape keys.
        """
        nodes = model.skeleton.index
        self.model = model
        self.frames = frames
        self.own = own
        self.names = [model.skeleton.names[mesh.node] for mesh in model.meshes]
        self.slots = {name: nodes[slot.node] for name, slot in slots.items() if slot.node in nodes}
        self.places = {**joints, **self.slots}
        targets = (name for mesh in model.meshes for name in mesh.target_names)
        self.shape_key_names = dict.fromkeys(name for name in targets if not CORRECTIVE.fullmatch(name))
        self._in_clips = in_clips

    def matrices(self, actor: Floats, slot: int, playing: BlendExpression) -> Floats:
        """Return the matrices of the part's nodes, from those of the actor's. A rigid item sits on node `slot`."""
        return actor if self.own is None else self.own.matrices(actor, slot, playing)

    def channels(self, playing: BlendExpression) -> dict[ChannelKey, ChannelValue]:
        """Return the blended shape-key weights and material values that reach the part."""
        values = blend_expression.channels(playing)
        if not self._in_clips:  # A mesh of the same name in the actor's clips is another.
            values = {key: value for key, value in values.items() if key[1] != "weights"}
        return values if self.own is None else values | self.own.channels(playing)

    def shape_keys(
        self, channels: Mapping[ChannelKey, ChannelValue], sliders: Mapping[str, float]
    ) -> dict[str, Floats]:
        """Return the weights of each mesh that has shape keys: the blended ones if they fit, or else the saved ones.

        `sliders` take the place of the saved ones, and of all that no clip animates.
        """
        result = {}
        for name, mesh in zip(self.names, self.model.meshes, strict=True):
            count = max((len(p.target_positions) for p in mesh.primitives if p.target_positions is not None), default=0)
            if count:
                weights = np.array(mesh.weights, float) if len(mesh.weights) == count else np.zeros(count)
                value = channels.get((name, "weights"))
                if value is None or np.size(value.offset) != count:
                    value = UNTOUCHED
                weights *= value.saved
                for target, key in enumerate(mesh.target_names[:count] if sliders else ()):
                    if key in sliders:
                        weights[target] = sliders[key] * np.broadcast_to(value.free, count)[target]
                result[name] = (value.offset + weights).astype(np.float32)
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
