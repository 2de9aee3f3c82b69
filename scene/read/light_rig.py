"""A lighter copy of a control rig, which Blender steps through several takes at once."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.affine import compose, determinant, gram, inverse, select
from ...core.arrays import Floats
from ..animation.keyed_channels import resolve
from ..animation.rig_parts import ARMATURE, RigParts, find_parts
from ..assets import Take
from ..blender.data_paths import bone_of
from ..blender.temporary_data import TEMPORARY, temporary_scene, working_on
from ..blender.undo_log import UndoLog
from ..staging.stage import Stage
from .skin import pose_of

_ROUNDING = 1e-4  # What it may cost a matrix at the end of a long chain of bones.
_AT_ONCE = 8  # Takes. One rig alone is mostly a chain of steps, which keeps only one core busy.
_LOOK_AHEAD = 32  # Takes.
_LEAST_USE = 0.75  # The share of the stepped frames that a take has to need, to be played beside another.


class LightRig:
    """A light rig has only the bones, constraints and drivers that move some wanted bones in an asset's takes."""

    def __init__(self, stage: Stage, rig: Object, evaluated: Object, wanted: Sequence[str], parts: RigParts) -> None:
        self._stage = stage
        self._rig = rig
        self._world = np.array(evaluated.matrix_world)
        stills = dict(zip(evaluated.pose.bones.keys(), pose_of(evaluated), strict=True)) | {ARMATURE: np.eye(4)}
        self._copies = [_lightened(stage.undo_log, rig, evaluated, parts)]
        names = [*self._copies[0].pose.bones.keys(), ARMATURE]
        rows = {name: row for row, name in enumerate(names)}
        self._still = np.array([stills[name] for name in wanted])
        self._rows = np.array([rows[parts.anchors.get(name, name)] for name in wanted], dtype=int)
        self._carried = np.flatnonzero([name in parts.anchors for name in wanted])
        self._anchors = np.unique(self._rows[self._carried])
        # A carried bone starts as its anchor's row, and is then moved by the offset that it has with no take playing.
        self._from_still = inverse(np.array([stills[name] for name in names]))
        self._offsets = compose(self._from_still[self._rows[self._carried]], self._still[self._carried])
        self._waiting: dict[Take, Floats] = {}
        self._stepped: dict[Take, Floats] = {}

    def expect(self, takes: Mapping[Take, Floats]) -> None:
        """Say which takes are going to be asked for, and on which frames, so that several can be played at once."""
        self._waiting = dict(takes)

    def pose_matrices(self, take: Take, frames: Floats) -> Floats | None:
        """Return each wanted `PoseBone.matrix` as (frames, bones, 4, 4), or None where only the whole rig can tell."""
        self._waiting.pop(take, None)
        if take not in self._stepped:
            others = self._companions(frames)
            self._stepped[take], *poses = self._step([take, *others], frames)
            for other, pose in zip(others, poses, strict=True):
                self._stepped[other] = pose[np.searchsorted(frames, self._waiting.pop(other))]
        return self._with_carried(self._stepped.pop(take))

    def rests_alike(self) -> bool:
        """Tell whether, with no take playing, the wanted bones are where the whole rig has them."""
        (pose,) = self._step([None], np.array([self._stage.asset.rest_frame], float))
        found = self._with_carried(pose)
        return found is not None and is_same_pose(found[0], self._still)

    def _companions(self, frames: Floats) -> list[Take]:
        """Return some of the expected takes that need most of these frames, and no others."""
        coming = islice(self._waiting.items(), _LOOK_AHEAD)
        alike = (take for take, own in coming if _LEAST_USE * len(frames) <= len(own) and np.isin(own, frames).all())
        return list(islice(alike, _AT_ONCE - 1))

    def _step(self, takes: Sequence[Take | None], frames: Floats) -> Floats:
        """Play each take on a copy of its own, and return (takes, frames, kept bones and the armature, 4, 4)."""
        while len(self._copies) < len(takes):
            self._copies.append(self._stage.undo_log.temporary(self._copies[0].copy()))
        copies = self._copies[: len(takes)]
        for copy, take in zip(copies, takes, strict=True):
            self._stage.play_on(copy, self._rig, take)
        poses = np.empty((len(takes), len(frames), len(self._from_still), 4, 4), np.float32)
        poses[:, :, -1] = np.eye(4)
        with closing(self._stage.steps(copies, frames.tolist(), simulate=False)) as steps:
            for number, depsgraph in enumerate(steps):
                for copy, pose in zip(copies, poses, strict=True):
                    pose[number, :-1] = pose_of(copy.evaluated_get(depsgraph))
        return poses

    def _with_carried(self, pose: Floats) -> Floats | None:
        """Turn the kept bones' matrices into the wanted ones', or return None if an anchor changes its scale."""
        pose = np.asfortranarray(pose)
        moves = compose(select(pose, self._anchors), self._from_still[self._anchors])
        in_the_world = compose(compose(self._world, moves), inverse(self._world))
        if not (_is_rigid(moves) and _is_rigid(in_the_world)):
            return None
        matrices = select(pose, self._rows)
        matrices[:, self._carried] = compose(select(matrices, self._carried), self._offsets)
        return matrices


def light_rig(stage: Stage, rig: Object, evaluated: Object, wanted: Sequence[str]) -> LightRig | None:
    """Return a light rig that lasts as long as the stage, or None if no copy can stand for this rig.

    No take may be playing, and `evaluated` is the rig in that state. The rig's object must stay where it is.
    """
    try:
        parts = find_parts(rig, evaluated, wanted, stage.keyed)
        light = parts and LightRig(stage, rig, evaluated, wanted, parts)
    except UnicodeError:
        return None
    return light if light and light.rests_alike() else None


def is_same_pose(first: Floats, second: Floats) -> bool:
    """Tell whether two arrays of bones' matrices differ only by rounding."""
    return np.allclose(first, second, rtol=_ROUNDING, atol=_ROUNDING)


def _lightened(undo_log: UndoLog, rig: Object, evaluated: Object, parts: RigParts) -> Object:
    """Return a temporary copy of the rig with only these parts. Blender points its constraints and drivers at it."""
    armature = _local_copy(undo_log, rig.data)
    copy = _local_copy(undo_log, rig)
    copy.data = armature
    armature.animation_data_clear()
    drivers = copy.animation_data_create().drivers
    for number, curve in reversed(list(enumerate(drivers))):
        path = curve.data_path
        is_kept = bone_of(path) in parts.kept or bone_of(path) is None
        if number in parts.constant_drivers or not is_kept:
            drivers.remove(curve)
            if is_kept and (driven := resolve(evaluated, path)):
                resolve(copy, path).put(driven.get())
    for name in sorted(parts.kept & parts.idle_constraints.keys()):
        constraints = copy.pose.bones[name].constraints
        for number in reversed(parts.idle_constraints[name]):
            constraints.remove(constraints[number])
    if len(parts.kept) < len(armature.bones):
        _keep_bones(copy, parts.kept)
    return copy


def _keep_bones(rig: Object, kept: frozenset[str]) -> None:
    with UndoLog() as undo_log, working_on(rig, temporary_scene(undo_log)):
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            bones = rig.data.edit_bones
            for bone in [bone for bone in bones if bone.name not in kept]:
                bones.remove(bone)
        finally:
            bpy.ops.object.mode_set(mode="OBJECT")


def _local_copy(undo_log: UndoLog, datablock: Any) -> Any:
    """Return a temporary copy that can be edited, which that of a library override cannot be as it comes."""
    copy = undo_log.temporary(datablock.copy())
    if copy.override_library:
        copy.make_local(clear_liboverride=True)
    copy.name = TEMPORARY
    return copy


def _is_rigid(matrices: Floats) -> bool:
    return bool((np.abs(gram(matrices) - np.eye(3)) < _ROUNDING).all() and (determinant(matrices) > 0).all())
