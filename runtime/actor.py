"""This gives a playing actor its pose, its equipment and its geometry. See docs/runtime.md."""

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
from .actor_files import ActorFiles, load_actor_files
from .animator import Animator
from .arguments import number, unknown
from .mesh.parts import EquippedPart, PartPose
from .mesh.surfaces import Surface, SurfaceQuery, surfaces
from .pose import blend_expression, blending
from .pose.blend_expression import BlendExpression
from .pose.bound_clip import Event
from .pose.root_motion import put_root_at_rest
from .pose.sampling import sample

MAX_STEP = 1e9  # Seconds in one update.


class Modifier(Protocol):
    """A modifier in `actor.modifiers` changes the blended pose, as IK does.

    It calls `actor.refresh()` when its settings change.
    """

    def advance(self, dt: float) -> None:
        """Take note that `dt` seconds have passed. Each update calls this, whether or not a pose is computed."""

    def apply(self, actor: "Actor", pose: Pose) -> Pose:
        """Return a changed copy of `pose`, or `pose` itself to leave it as it is.

        `pose` is read-only. During the call, the actor's joints and matrices are those of `pose`.
        """


class Actor(Animator):
    """An actor is one playing instance of an exported asset. Make one with `Actor.load`.

    Results are in model space: Y up, metres, and matrices for column vectors. Joints go by their names in Blender. Bad
    input raises KitbakeError, which for an unknown name lists the known ones.

    Where a method takes an `item`, None means the body, and an item that is not equipped raises.
    """

    def __init__(self, kit: ActorFiles) -> None:
        """Play files that are loaded already. Games use `Actor.load`."""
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
        """Load an actor from its folder, its index, or a bare .glb or .gltf file.

        Actors of the same files share them, and a clip is read on first use. The animations of a bare file become its
        clips, counted from frame 0 at 30 frames a second. Raise KitbakeError if the index or the model is missing or
        damaged.
        """
        return cls(load_actor_files(Path(path)))

    def update(self, dt: float) -> list[Event]:
        """Advance by `dt` seconds, and return the events that were crossed, layer by layer.

        The pose is computed only when it is asked for. Raise KitbakeError, and let no time pass, if `dt` is not from 0
        to 1e9 or a playing blend tree has been edited into an invalid one.
        """
        return self._advance(number("dt", dt, 0, MAX_STEP))

    def _advance(self, dt: float) -> list[Event]:
        events = self._mixer.advance(dt)
        for modifier in self.modifiers:
            modifier.advance(dt)
        return events

    # What there is

    @property
    def skeleton(self) -> Skeleton:
        """Return the tree of nodes, in the order that `pose` and `node_matrices` use."""
        return self._files.skeleton

    @property
    def items(self) -> Mapping[str, ItemEntry]:
        """Return the index's entry for each of the actor's own items, equipped or not, by name."""
        return MappingProxyType(self._files.index.items)

    @property
    def slots(self) -> tuple[str, ...]:
        """Return the names of the places where a rigid item can go."""
        return tuple(self._files.index.slots)

    def joint_index(self, name: str) -> int:
        """Return the number in `skeleton` of the bone or object that has this name in Blender."""
        return self._files.joints.node(name)

    def model(self, item: str | None = None) -> Model:
        """Return the unposed meshes, skins, materials and textures, which are shared and read-only."""
        return self._equipped_part(item).part.model

    def preload(self, *names: str) -> None:
        """Read these clips now, or all of them, with the mesh frames of what is equipped."""
        for clip in map(self._clip, names or self.clips):
            sample([clip.sampler], [0.0])
            for equipped in self._equipped.values():
                equipped.part.frames(clip)

    # Equipment

    def equip(self, name: str, slot: str | None = None, *, source: "Actor | None" = None) -> None:
        """Put on an item, or move one that is on.

        A rigid item goes on `slot`, which may also name a joint, or by default on its own slot. It can come from the
        actor `source`. For any other item, a slot or another asset's actor raises KitbakeError.
        """
        files = (source or self)._files
        part = files.item(name)
        entry = files.index.items[name]
        if not part.rigid and (slot is not None or files is not self._files):
            cause = f"It is {entry.kind}, so it fits only its own actor and no slot."
            raise KitbakeError("item-not-rigid", name, cause, "Equip it on that actor, by name alone.")
        node = self._attachment_node(entry.slot if slot is None else slot)
        self._equipped[name] = EquippedPart(part, node, entry.bound if files is self._files else None)

    def unequip(self, name: str) -> None:
        """Take off an item. For one of the actor's own that is not on, do nothing."""
        if self._equipped.pop(name, None) is None and name not in self.items:
            raise unknown("item", name, self.items)

    @property
    def equipped(self) -> tuple[str, ...]:
        """Return the names of the items that are on, in the order in which they were put on."""
        return tuple(self._equipped)

    def is_visible(self, item: str) -> bool:
        """Tell whether an item is equipped and, if it is bound to some clips only, one of those is showing."""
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

    def _attachment_node(self, place: str | None) -> int:
        """Return the node of the slot, or else the joint, of this name. None means the root."""
        if place is None:
            return 0
        if place not in self._files.index.slots and (joint := self._files.joints.find(place)) is not None:
            return joint
        return self._slot_node(place)

    def _slot_node(self, name: str) -> int:
        if name not in self._files.index.slots:
            raise unknown("slot", name, self._files.index.slots)
        node = self._files.index.slots[name].node
        return self.skeleton.index[node] if node in self.skeleton.index else self.joint_index(node)

    # The pose

    @property
    def in_place(self) -> bool:
        """Tell whether the root is kept at rest. Set it when the game moves the actor by `root_travel`."""
        return self._in_place

    @in_place.setter
    def in_place(self, value: bool) -> None:
        self._in_place = value
        self._mixer.changed()

    def pose(self) -> Pose:
        """Return each node relative to its parent, after blending and `modifiers`. The pose is read-only."""
        return self._known_pose() or self._finish(blend_expression.pose(self._mixer.expression()))

    def refresh(self) -> None:
        """Have the pose computed again: a modifier calls this when its settings change."""
        if not self._modifying:
            self._pose = None

    def _known_pose(self) -> Pose | None:
        """Return the last pose that was computed, or None if it is out of date."""
        return self._pose if self._posed_at == self._mixer.version and self._applied == self.modifiers else None

    def _finish(self, packed: Floats) -> Pose:
        """Run the modifiers on a blended, packed pose, and keep the result as the actor's pose."""
        pose = self._unpacked(packed)
        self._posed_at = self._mixer.version
        self._applied = list(self.modifiers)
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
            self._pose = pose
            self._matrices = None

    def node_matrices(self, pose: Pose | None = None) -> Floats:
        """Return the (nodes, 4, 4) matrices of `pose` in model space, or by default the actor's own, read-only."""
        if pose is not None:
            return self._files.skeleton.single_model_matrices(pose)
        current = self.pose()
        if self._matrices is None:
            self._matrices = self._files.skeleton.single_model_matrices(current)
            self._matrices.flags.writeable = False
        return self._matrices

    def joint_matrix(self, name: str) -> Floats:
        """Return a copy of a joint's 4x4 matrix in model space."""
        return self.node_matrices()[self.joint_index(name)].copy()

    def slot_matrix(self, name: str) -> Floats:
        """Return a copy of a slot's 4x4 matrix in model space."""
        return self.node_matrices()[self._slot_node(name)].copy()

    # For a renderer

    def skinning_matrices(self, item: str | None = None, skin: int = 0) -> Floats:
        """Return the (joints, 4, 4) float32 matrices that take skinned vertices from rest to the pose.

        They are in the order of `model(item).skins[skin]`. If there is no such skin, there are none.
        """
        equipped = self._equipped_part(item)
        if skin >= len(equipped.part.model.skins):
            return np.empty((0, 4, 4), dtype=np.float32)
        matrices = equipped.part.matrices(self.node_matrices(), equipped.slot)
        chosen = equipped.part.model.skins[skin]
        return (matrices.take(chosen.joints, axis=0) @ chosen.inverse_binds).astype(np.float32)

    def shape_keys(self, item: str | None = None) -> dict[str, Floats]:
        """Return the float32 weights of each mesh's morph targets by its node's name: shape keys, then correctives."""
        return self._equipped_part(item).part.shape_keys(blend_expression.channels(self._mixer.expression()))

    def material_values(self, item: str | None = None) -> dict[str, dict[str, Floats]]:
        """Return float32 arrays by material name and glTF pointer, such as "/emissiveFactor".

        They cover base colour, metallic, roughness and emission, and all that is animated now.
        """
        return self._equipped_part(item).part.material_values(blend_expression.channels(self._mixer.expression()))

    def surfaces(self, item: str | None = None, *, normals: bool = True) -> list[Surface]:
        """Pose the meshes on the CPU, and return a surface for each material of each. A hidden item has none.

        With `normals=False` it is faster, and the surfaces' normals are None.
        """
        equipped = self._equipped_part(item)
        playing = blend_expression.shares(self._mixer.expression())
        shares = equipped.shown(playing)
        if shares is None:
            return []

        def part_pose(blended: BlendExpression | None) -> PartPose:
            pose = None if blended is None else self._unpacked(blend_expression.pose(blended))
            channels = blend_expression.channels(blended or self._mixer.expression())
            matrices = equipped.part.matrices(self.node_matrices(pose), equipped.slot)
            return PartPose(matrices, equipped.part.shape_keys(channels))

        overlaid = bool(self.modifiers) or shares != playing or any(s.anywhere > s.whole for s in playing)
        query = SurfaceQuery(shares, part_pose, self._files.rest, overlaid, self._in_place, normals)
        return surfaces(equipped.part, query)

    def vertices(self, item: str | None = None) -> Floats:
        """Return the (N, 3) float32 positions in model space, one surface after another."""
        return _joined([surface.positions for surface in self.surfaces(item, normals=False)])

    def normals(self, item: str | None = None) -> Floats:
        """Return a float32 unit normal in model space for each of `vertices`, or zero where the file has none."""
        return _joined([np.zeros_like(s.positions) if s.normals is None else s.normals for s in self.surfaces(item)])


def _joined(arrays: list[Floats]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *arrays], dtype=np.float32)
