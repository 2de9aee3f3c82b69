"""This gives a playing actor its pose, its equipment and its geometry. See docs/runtime.md."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np

from ..core.arrays import Floats
from ..core.model import Model
from ..core.pose import Pose
from ..core.skeleton import Skeleton
from .actor_files import ActorFiles, load_actor_files
from .arguments import number
from .equipment import Wearer, Worn
from .mesh.parts import PartPose
from .mesh.surfaces import Surface, SurfaceQuery, placed, surfaces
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


class Actor(Wearer):
    """An actor is one playing instance of an exported asset. Make one with `Actor.load`.

    Results are in model space: Y up, metres, and matrices for column vectors. Joints go by their names in Blender. Bad
    input raises KitbakeError, which for an unknown name lists the known ones.

    Where a method takes an `item`, None means the body, and an item that is not equipped raises.
    """

    def __init__(self, kit: ActorFiles) -> None:
        """Play files that are loaded already. Games use `Actor.load`."""
        super().__init__(kit)
        self.modifiers: list[Modifier] = []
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

        Actors that sit on its slots advance too, and their events come last. The pose is computed only when it is asked
        for. Raise KitbakeError, and let no time pass, if `dt` is not from 0 to 1e9 or a playing blend tree has been
        edited into an invalid one.
        """
        return self._advance(number("dt", dt, 0, MAX_STEP))

    def _advance(self, dt: float) -> list[Event]:
        events = super()._advance(dt) if self._riders else self._mixer.advance(dt)
        for modifier in self.modifiers:
            modifier.advance(dt)
        return events

    # What there is

    @property
    def skeleton(self) -> Skeleton:
        """Return the tree of nodes, in the order that `pose` and `node_matrices` use."""
        return self._files.skeleton

    def joint_index(self, name: str) -> int:
        """Return the number in `skeleton` of the bone or object that has this name in Blender."""
        return self._files.joints.node(name)

    def model(self, item: str | None = None) -> Model:
        """Return the unposed meshes, skins, materials and textures, which are shared and read-only."""
        return self._worn(item).part.model

    def preload(self, *names: str) -> None:
        """Read these clips now, or all of them, with the mesh frames and tracks of what is equipped."""
        for clip in map(self._clip, names or self.clips):
            sample([clip.sampler], [0.0])
            for worn in self._equipped.values():
                if worn.part.own:
                    worn.part.frames(clip)
                    worn.part.own.tracks(clip)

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
        """Return a copy of the 4x4 matrix in model space of a slot, or else of a worn item's slot or empty.

        Where two items have one of that name, ask for "item/name".
        """
        node, holder = self._slot(name)
        return self._matrices_of(self._worn(holder))[node].copy()

    def _matrices_of(self, worn: Worn["Actor"], blended: BlendExpression | None = None) -> Floats:
        """Return the matrices of a part's nodes in model space, for an expression or by default the actor's pose."""
        if worn is self._body:
            return self.node_matrices(None if blended is None else self._unpacked(blend_expression.pose(blended)))
        carriers = self._matrices_of(self._worn(worn.place.holder), blended)
        if worn.rider:
            return carriers[worn.place.node] @ worn.rider.node_matrices()
        return worn.part.matrices(carriers, worn.place.node, blended or self._mixer.expression())

    # For a renderer

    def skinning_matrices(self, item: str | None = None, skin: int = 0) -> Floats:
        """Return the (joints, 4, 4) float32 matrices that take skinned vertices from rest to the pose.

        They are in the order of `model(item).skins[skin]`. If there is no such skin, there are none.
        """
        worn = self._worn(item)
        if skin >= len(worn.part.model.skins):
            return np.empty((0, 4, 4), dtype=np.float32)
        chosen = worn.part.model.skins[skin]
        return (self._matrices_of(worn).take(chosen.joints, axis=0) @ chosen.inverse_binds).astype(np.float32)

    def shape_keys(self, item: str | None = None) -> dict[str, Floats]:
        """Return the float32 weights of each mesh's morph targets by its node's name: shape keys, then correctives."""
        worn = self._worn(item)
        channels = worn.part.channels((worn.rider or self)._mixer.expression())
        return worn.part.shape_keys(channels, worn.sliders(self._sliders))

    def material_values(self, item: str | None = None) -> dict[str, dict[str, Floats]]:
        """Return float32 arrays by material name and glTF pointer, such as "/emissiveFactor".

        They cover base colour, metallic, roughness and emission, and all that is animated now.
        """
        worn = self._worn(item)
        if rider := worn.rider:
            parts = (*rider.equipped, None)
            return {name: values for part in parts for name, values in rider.material_values(part).items()}
        return worn.part.material_values(worn.part.channels(self._mixer.expression()))

    def surfaces(self, item: str | None = None, *, normals: bool = True) -> list[Surface]:
        """Pose the meshes on the CPU, and return a surface for each material of each. What is hidden has none.

        An actor on a slot comes with all that it wears. With `normals=False` it is faster, and the surfaces' normals
        are None.
        """
        return self._surfaces(item, normals, self._sliders)

    def _surfaces(self, item: str | None, normals: bool, held: Mapping[str, float]) -> list[Surface]:
        worn = self._worn(item)
        playing = blend_expression.shares(self._mixer.expression())
        shares = worn.shown(playing)
        if shares is None or (worn.place.holder is not None and not self.is_visible(worn.place.holder)):
            return []
        sliders = worn.sliders(held)
        if rider := worn.rider:
            matrix = self._matrices_of(self._worn(worn.place.holder))[worn.place.node]
            parts = (rider._surfaces(part, normals, sliders) for part in (None, *rider.equipped))
            return [placed(surface, matrix) for part in parts for surface in part]

        def part_pose(blended: BlendExpression | None) -> PartPose:
            channels = worn.part.channels(blended or self._mixer.expression())
            # Mesh frames were baked without the sliders.
            weights = worn.part.shape_keys(channels, {} if blended else sliders)
            return PartPose(self._matrices_of(worn, blended), weights)

        overlaid = bool(self.modifiers) or shares != playing or any(s.anywhere > s.whole for s in playing)
        overlaid = overlaid or any(key in worn.part.shape_key_names for key in sliders)
        query = SurfaceQuery(shares, part_pose, self._files.rest, overlaid, self._in_place, normals)
        hidden = self.hidden_parts if item is None and self._equipped else worn.part.model.unrendered
        return [surface for surface in surfaces(worn.part, query) if surface.mesh not in hidden]

    def vertices(self, item: str | None = None) -> Floats:
        """Return the (N, 3) float32 positions in model space, one surface after another."""
        return _joined([surface.positions for surface in self.surfaces(item, normals=False)])

    def normals(self, item: str | None = None) -> Floats:
        """Return a float32 unit normal in model space for each of `vertices`, or zero where the file has none."""
        return _joined([np.zeros_like(s.positions) if s.normals is None else s.normals for s in self.surfaces(item)])


def _joined(arrays: list[Floats]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *arrays], dtype=np.float32)
