"""Samples takes in which only bones move, without stepping the scene: from their curves, or on a lighter rig."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np
from bpy.types import Object

from ...core.affine import compose, inverse, is_singular
from ...core.arrays import Bools, Floats
from ..animation.pose_from_curves import PoseFromCurves
from ..assets import Take
from ..blender.constraints import parent_bone_of
from ..blender.data_paths import bone_of
from ..blender.dependencies import animation_of
from ..samples import ObjectOrBone, TakeSamples
from .evaluator import Evaluator
from .light_rig import LightRig, light_rig

_RESTS = ObjectOrBone("")  # The carrier of an object that stays where it is.
_WORTH_A_COPY = 20_000  # Bones times frames. Fewer are stepped in the time that it takes to make a light rig.


class BoneMotion:
    """This records some `bones` of each armature, and the `objects` that rest or ride on one of those bones.

    `still` has them with no take playing. Whether anything else moves, such as shape keys, is for the caller to know.
    """

    def __init__(
        self, evaluator: Evaluator, objects: Sequence[str], bones: Mapping[str, list[str]], still: TakeSamples
    ) -> None:
        self._evaluator = evaluator
        self._stage = evaluator.stage
        self._still = still
        self._bones = {name: own for name, own in bones.items() if name in objects}
        self._carriers = {name: self._carrier(evaluator.objects[name]) for name in objects}
        self._posers: dict[str, PoseFromCurves] = {}
        self._light_rigs: dict[str, LightRig | None] = {}
        self._expected: Mapping[Take, Floats] | None = None

    @property
    def is_possible(self) -> bool:
        """Tell whether only bone keys can move the objects."""
        return None not in self._carriers.values() and all(self._carriers[rig] == _RESTS for rig in self._bones)

    @property
    def has_light_rigs(self) -> bool:
        """Tell whether any take may have been played on a light rig."""
        return any(self._light_rigs.values())

    def allow_light_rigs(self, takes: Mapping[Take, Floats]) -> None:
        """Let takes be played on light rigs, if that pays. `takes` are going to be asked for, on these frames."""
        self._expected = takes

    def drop_light_rigs(self) -> None:
        """Use no light rig from now on."""
        self._expected = None
        self._light_rigs.clear()

    def sample(self, take: Take, frames: Floats, *, may_step: bool) -> TakeSamples | None:
        """Return a take on these frames, or None unless that is sure to equal stepping the scene."""
        bones: dict[ObjectOrBone, Floats] = {}
        for name, own in self._bones.items():
            poses = self._from_curves(name, take, frames)
            if poses is None and may_step and (light := self._light_rig(name)):
                poses = light.pose_matrices(take, frames)
            if poses is None:
                return None
            bones |= by_bone(name, own, poses)
        objects = _held({name: self._still.objects[name] for name in self._carriers}, len(frames))
        for name, carrier in self._carriers.items():
            if carrier and carrier.bone:
                rig = self._still.objects[carrier.object]
                offset = compose(inverse(compose(rig, self._still.bones[carrier])), self._still.objects[name])
                objects[name] = compose(compose(rig, bones[carrier]), offset).astype(np.float32, order="C")
        weights = _held(self._still.shape_keys, len(frames))
        return TakeSamples(frames, np.zeros(len(frames), bool), objects, bones, weights)

    def _from_curves(self, name: str, take: Take, frames: Floats) -> Floats | None:
        if any(binding.nla_tracks for binding in take.bindings):
            return None
        rig = self._evaluator.objects[name]
        if name not in self._posers:
            self._stage.play(None)
            self._posers[name] = PoseFromCurves(rig, self._bones[name])
        curves = {b.datablock: self._stage.keyed.curves(b.action, b.action_slot) for b in take.bindings if b.action}
        return self._posers[name].pose_matrices(curves.get(rig), frames)

    def _light_rig(self, name: str) -> LightRig | None:
        stage, rig = self._stage, self._evaluator.objects[name]
        # All takes count, so that a clip that is baked alone comes out as it does among the others.
        frames = sum(take.end - take.start + 1 for take in stage.asset.takes if take.enabled)
        if self._expected is None or frames * len(rig.pose.bones) < _WORTH_A_COPY:
            return None
        if name not in self._light_rigs:
            stage.play(None)
            with closing(stage.steps([rig], [stage.asset.rest_frame], simulate=False)) as steps:
                light = light_rig(stage, rig, rig.evaluated_get(next(steps)), self._bones[name])
            if light:
                light.expect(self._expected)
            self._light_rigs[name] = light
        return self._light_rigs[name]

    def _carrier(self, ob: Object) -> ObjectOrBone | None:
        """Return the recorded bone that an object rides on, `_RESTS`, or None if more can move it."""
        evaluator, keyed = self._evaluator, self._stage.keyed
        chain = [ob]
        while above := chain[-1].parent or evaluator.instancers.get(chain[-1]):
            chain.append(above)
        for link in chain:
            is_posed = evaluator.names.get(link) in self._bones
            moving = [path for path in keyed.paths(link) if not (is_posed and _is_of_the_pose(path))]
            if moving or link.constraints or (link.parent and link.parent_type not in ("OBJECT", "BONE")):
                return None
            if is_posed and link not in keyed.by_datablock and animation_of(link):
                return None
        held = ((link.parent, parent_bone_of(link)) for link in chain if link.parent and link.parent_type == "BONE")
        bone = next((ObjectOrBone(evaluator.names.get(rig, ""), name) for rig, name in held), None)
        if bone is None:
            return _RESTS
        if bone.bone not in self._bones.get(bone.object, ()):
            return None
        return None if is_singular(compose(self._still.objects[bone.object], self._still.bones[bone])).any() else bone


def by_bone(rig: str, bones: Sequence[str], poses: Floats) -> dict[ObjectOrBone, Floats]:
    """Split an armature's (frames, bones, 4, 4) by bone, with 0 for what is not finite."""
    finite = np.nan_to_num(poses.astype(np.float32, order="F"), copy=False, posinf=0, neginf=0)
    return {ObjectOrBone(rig, bone): finite[:, number] for number, bone in enumerate(bones)}


def _is_of_the_pose(path: str) -> bool:
    """Tell whether a path on an armature leads to a bone or a custom property, which cannot move its object."""
    return bone_of(path) is not None or path.startswith("[")


def _held(values: dict[str, Floats], count: int) -> dict[str, Floats | Bools]:
    """Repeat the values of one frame `count` times, without copying them."""
    return {name: np.broadcast_to(value, (count, *value.shape[1:])) for name, value in values.items()}
