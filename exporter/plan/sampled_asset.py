"""A staged asset and its takes, each sampled when first needed."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.affine import box_of, transformed
from ...core.problem import KitbakeError, Problem
from ...scene.assets import Take
from ...scene.blender.text import name_of
from ...scene.read.evaluator import Evaluator
from ...scene.read.rest_state import read_rest_state
from ...scene.read.sample_take import TakeSampler
from ...scene.samples import ObjectOrBone, RestState, TakeSamples
from ...scene.staging.simulation_caches import fixed_bakes, is_falling
from ...scene.staging.stage import Stage
from ..skeleton.select_joints import choose_joints

_LEAST_SIZE = 0.001  # Metres. Single precision cannot keep a thousandth of less.


class SampledAsset:
    def __init__(self, stage: Stage, tolerance_mm: float, tell: Callable[[str], None]) -> None:
        _refuse_replays(stage)
        self.asset, self.cast, self.tell = stage.asset, Evaluator(stage), tell
        self.survey = survey = read_rest_state(self.cast)
        self.joints = choose_joints(survey)
        self.tolerance = tolerance_mm / 1000 * min(1.0, _size(survey))
        slots = survey.slots.values()
        objects = [ObjectOrBone(name) for name, body in survey.objects.items() if body.is_exported]
        self._sampler = TakeSampler(self.cast, survey, [*objects, *self.joints, *slots])
        self.still = self._sampler.still()
        self._motions: dict[str, TakeSamples] = {}
        self.takes = {take.name: _on_whole_frames(take) if stage.simulated else take for take in stage.asset.takes}

    def motion(self, clip: str) -> TakeSamples:
        if clip not in self._motions:
            self.tell(clip)
            self._motions[clip] = self._sampler.sample(self.takes[clip])
        return self._motions[clip]

    def release(self, clip: str) -> None:
        self._motions.pop(clip, None)


def fall_problems(footage: SampledAsset, clip: str, pre_roll: int) -> list[Problem]:
    take = footage.takes[clip]
    if take.start - pre_roll < 0 and take.start <= 0 <= take.end and any(map(is_falling, footage.cast.stage.simulated)):
        cause = "Blender keeps no frame 0 of rigid bodies that start before it, so they are out of place on that frame."
        subject = f"{footage.asset.name}.{clip}"
        return [Problem("fall-through-zero", subject, cause, "Move the clip to later frames.", frame=0)]
    return []


def _refuse_replays(stage: Stage) -> None:
    """Cuts of one timeline may share a bake. Different actions may not."""
    asset = stage.asset
    if len({take.bindings for take in asset.takes if take.enabled}) > 1:
        for ob in fixed_bakes(asset.scene, stage.simulated):
            cause = f"The simulation of '{name_of(ob)}' is baked, and would replay one clip in all the others."
            where = "the scene's Rigid Body World" if ob.rigid_body else "the file that it is linked from"
            raise KitbakeError("baked-simulation", asset.name, cause, f"Delete the bake in {where}.")


def _on_whole_frames(take: Take) -> Take:
    return replace(take, start=math.floor(take.start), end=math.ceil(take.end))


def _size(survey: RestState) -> float:
    """The longest side of the box around the model, or around its bones if it has no mesh."""
    parts = [part for part in survey.meshes.values() if not part.item and len(part.geometry.positions)]
    clouds = [transformed(survey.objects[part.name].matrix, box_of(part.geometry.positions)) for part in parts]
    for name, rig in survey.rigs.items() if not parts else ():
        heads = rig.rest[:, :3, 3]
        ends = np.concatenate([heads, heads + rig.rest[:, :3, 1] * rig.lengths[:, None]])
        clouds.append(transformed(survey.objects[name].matrix, box_of(ends)))
    size = float(np.ptp(np.concatenate(clouds), axis=0).max()) if clouds else 0.0
    return max(size, _LEAST_SIZE) if size else 1.0
