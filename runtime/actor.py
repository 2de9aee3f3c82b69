"""One playing instance of an exported asset: its pose, its equipment and its geometry. See docs/runtime.md."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Protocol

import numpy as np

from ..core.arrays import Floats
from ..core.model import Model
from ..core.pose import Pose
from ..core.problem import KitbakeError
from ..core.skeleton import Skeleton
from ..formats.index import ItemEntry
from .actor_files import ActorFiles, load_kit
from .animator import Animator
from .arguments import number, unknown
from .mesh.parts import EquippedPart, PartPose
from .mesh.surfaces import Surface, SurfaceQuery, surfaces
from .pose import blend_expression, blending
from .pose.blend_expression import BlendExpression
from .pose.bound_clip import Event
from .pose.root_motion import put_root_at_rest
from .pose.sampling import sample

MAX_STEP = 1e9


class Modifier(Protocol):
    """Changes the blended pose, as IK does."""

    def advance(self, dt: float) -> None: ...

    def apply(self, actor: "Actor", pose: Pose) -> Pose:
        """Meanwhile the actor's joints and matrices are those of `pose`, which is read-only."""


class Actor(Animator):
    def __init__(self, kit: ActorFiles) -> None:
        """Use `Actor.load`."""
        super().__init__(kit)
        self.modifiers: list[Modifier] = []
        self._body = EquippedPart(kit.body)
        self._equipped: dict[str, EquippedPart] = {}
        self._in_place = False
        self._pose: Pose | None = None
        self._matrices: Floats | None = None
        self._posed_at = -1  # The mixer's version.
        self._applied: list[Modifier] = []
        self._modifying = False

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Actor":
        """From an actor's folder, its index, or a bare .glb or .gltf. Actors of the same files share them."""
        return cls(load_kit(Path(path)))

    def update(self, dt: float) -> list[Event]:
        """Advance by `dt` seconds and return the events crossed. The pose is computed when it is asked for."""
        return self._advance(number("dt", dt, 0, MAX_STEP))

    def _advance(self, dt: float) -> list[Event]:
        events = self._mixer.advance(dt)
        for modifier in self.modifiers:
            modifier.advance(dt)
        return events

    # What there is

    @property
    def skeleton(self) -> Skeleton:
        return self._files.skeleton

    @property
    def items(self) -> Mapping[str, ItemEntry]:
        return MappingProxyType(self._files.index.items)

    @property
    def slots(self) -> tuple[str, ...]:
        return tuple(self._files.index.slots)

    def joint_index(self, name: str) -> int:
        """The number in `skeleton` of the bone or object that has this name in Blender."""
        return self._files.joints.node(name)

    def model(self, item: str | None = None) -> Model:
        """The unposed meshes, skins, materials and textures of the body or of an equipped item."""
        return self._equipped_part(item).part.model

    def preload(self, *names: str) -> None:
        """Read these clips now, or all of them, with the mesh frames of what is equipped."""
        for clip in map(self._clip, names or self.clips):
            sample([clip.sampler], [0.0])
            for equipped in self._equipped.values():
                equipped.part.frames(clip)

    # Equipment

    def equip(self, name: str, slot: str | None = None, *, source: "Actor | None" = None) -> None:
        """Put on an item. A rigid one can go on any slot or joint, and can come from the actor `source`."""
        files = (source or self)._files
        part, entry = files.item(name), files.index.items[name]
        if not part.rigid and (slot is not None or files is not self._files):
            cause = f"It is {entry.kind}, so it fits only its own actor and no slot."
            raise KitbakeError("item-not-rigid", name, cause, "Equip it on that actor, by name alone.")
        place = entry.slot if slot is None else slot
        node = None if place is None or place in self._files.index.slots else self._files.joints.find(place)
        if node is None:
            node = 0 if place is None else self._slot_node(place)
        self._equipped[name] = EquippedPart(part, node, entry.bound if files is self._files else None)

    def unequip(self, name: str) -> None:
        if self._equipped.pop(name, None) is None and name not in self.items:
            raise unknown("item", name, self.items)

    @property
    def equipped(self) -> tuple[str, ...]:
        return tuple(self._equipped)

    def is_visible(self, item: str) -> bool:
        """Whether an item is equipped and, if it is bound to some clips only, one of those is showing."""
        equipped = self._equipped.get(item)
        return equipped is not None and equipped.shown(blend_expression.shares(self._mixer.expression())) is not None

    def _equipped_part(self, item: str | None) -> EquippedPart:
        if item is None:
            return self._body
        if item in self._equipped:
            return self._equipped[item]
        if item not in self.items:
            raise unknown("item", item, [*self.items, *self._equipped])
        raise KitbakeError("not-equipped", item, "It is not equipped.", "Call equip first.")

    def _slot_node(self, name: str) -> int:
        if name not in self._files.index.slots:
            raise unknown("slot", name, self._files.index.slots)
        node = self._files.index.slots[name].node
        return self.skeleton.index[node] if node in self.skeleton.index else self.joint_index(node)

    # The pose

    @property
    def in_place(self) -> bool:
        """Set it to keep the root at rest, when the game moves the actor by `root_travel`."""
        return self._in_place

    @in_place.setter
    def in_place(self, value: bool) -> None:
        self._in_place = value
        self._mixer.changed()

    def pose(self) -> Pose:
        """Each node relative to its parent, after blending and `modifiers`. Read-only."""
        return self._known_pose() or self._finish(blend_expression.pose(self._mixer.expression()))

    def refresh(self) -> None:
        """Have the pose computed again: a modifier calls this when its settings change."""
        if not self._modifying:
            self._pose = None

    def _known_pose(self) -> Pose | None:
        return self._pose if self._posed_at == self._mixer.version and self._applied == self.modifiers else None

    def _finish(self, packed: Floats) -> Pose:
        pose = self._unpacked(packed)
        self._posed_at, self._applied = self._mixer.version, list(self.modifiers)
        self._show(pose)
        self._modifying = True
        try:
            for modifier in self._applied:
                pose = modifier.apply(self, pose)
                self._show(pose)
        except BaseException:
            self._pose = None
            raise
        finally:
            self._modifying = False
        return pose

    def _unpacked(self, packed: Floats) -> Pose:
        pose = blending.unpack(packed)
        if self._in_place:
            put_root_at_rest(pose, self._files.skeleton)
        return pose

    def _show(self, pose: Pose) -> None:
        if pose is not self._pose:
            self._pose, self._matrices = pose, None

    def node_matrices(self, pose: Pose | None = None) -> Floats:
        """(nodes, 4, 4) in model space, for column vectors: of `pose`, or else the actor's own, read-only."""
        if pose is not None:
            return self._files.skeleton.single_model_matrices(pose)
        current = self.pose()
        if self._matrices is None:
            self._matrices = self._files.skeleton.single_model_matrices(current)
            self._matrices.flags.writeable = False
        return self._matrices

    def joint_matrix(self, name: str) -> Floats:
        return self.node_matrices()[self.joint_index(name)].copy()

    def slot_matrix(self, name: str) -> Floats:
        return self.node_matrices()[self._slot_node(name)].copy()

    # For a renderer

    def skinning_matrices(self, item: str | None = None, skin: int = 0) -> Floats:
        """(joints, 4, 4) in float32, in the order of `model(item).skins[skin]`; none if there is no such skin."""
        equipped = self._equipped_part(item)
        if skin >= len(equipped.part.model.skins):
            return np.empty((0, 4, 4), dtype=np.float32)
        matrices = equipped.part.matrices(self.node_matrices(), equipped.slot)
        chosen = equipped.part.model.skins[skin]
        return (matrices.take(chosen.joints, axis=0) @ chosen.inverse_binds).astype(np.float32)

    def shape_keys(self, item: str | None = None) -> dict[str, Floats]:
        """The weights of each mesh that has shape keys, by its node's name."""
        return self._equipped_part(item).part.shape_keys(blend_expression.channels(self._mixer.expression()))

    def material_values(self, item: str | None = None) -> dict[str, dict[str, Floats]]:
        """By material and glTF pointer, such as "/emissiveFactor": the basic factors and all that is animated."""
        return self._equipped_part(item).part.material_values(blend_expression.channels(self._mixer.expression()))

    def surfaces(self, item: str | None = None, *, normals: bool = True) -> list[Surface]:
        """The body or an item, posed; nothing for an item that is hidden."""
        equipped, playing = self._equipped_part(item), blend_expression.shares(self._mixer.expression())
        shares = equipped.shown(playing)
        if shares is None:
            return []

        def part_pose(blended: BlendExpression | None) -> PartPose:
            pose = None if blended is None else self._unpacked(blend_expression.pose(blended))
            channels = blend_expression.channels(blended or self._mixer.expression())
            return PartPose(
                equipped.part.matrices(self.node_matrices(pose), equipped.slot), equipped.part.shape_keys(channels)
            )

        overlaid = bool(self.modifiers) or shares != playing or any(s.anywhere > s.whole for s in playing)
        query = SurfaceQuery(shares, part_pose, self._files.rest, overlaid, self._in_place, normals)
        return surfaces(equipped.part, query)

    def vertices(self, item: str | None = None) -> Floats:
        """(N, 3) in model space, one surface after another."""
        return _joined([surface.positions for surface in self.surfaces(item, normals=False)])

    def normals(self, item: str | None = None) -> Floats:
        """One for each of `vertices`; zero where the file has none."""
        return _joined([np.zeros_like(s.positions) if s.normals is None else s.normals for s in self.surfaces(item)])


def _joined(arrays: list[Floats]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *arrays], dtype=np.float32)
