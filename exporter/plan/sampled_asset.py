"""A staged asset and its takes, each sampled when first needed."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.affine import box_of, transformed
from ...core.problem import KitbakeError, Problem
from ...scene.assets import Take
from ...scene.blender.text import name_of
from ...scene.read.evaluator import Cast
from ...scene.read.rest_state import read_survey
from ...scene.read.sample_take import Sampler
from ...scene.samples import Anchor, Motion, Survey
from ...scene.staging.simulation_caches import fixed_bakes, is_falling
from ...scene.staging.stage import Stage
from ..skeleton.select_joints import choose_joints

_LEAST_SIZE = 0.001  # Metres. Single precision cannot keep a thousandth of less.
_INSTANT = 2.0**-12  # Of a frame.


class Footage:
    def __init__(self, stage: Stage, tolerance_mm: float, tell: Callable[[str], None]) -> None:
        _refuse_replays(stage)
        self.asset, self.cast, self.tell = stage.asset, Cast(stage), tell
        self.survey = survey = read_survey(self.cast)
        self.joints = choose_joints(survey)
        self.tolerance = tolerance_mm / 1000 * min(1.0, _size(survey))
        slots = survey.slots.values()
        objects = [Anchor(name) for name, body in survey.bodies.items() if body.is_exported]
        self._sampler = Sampler(self.cast, survey, [*objects, *self.joints, *slots])
        self.still = self._sampler.still()
        self._motions: dict[str, Motion] = {}
        self.takes = {take.name: _on_whole_frames(take) if stage.simulated else take for take in stage.asset.takes}

    def motion(self, clip: str) -> Motion:
        if clip not in self._motions:
            self.tell(clip)
            self._motions[clip] = _with_sudden_hiding(self._sampler.sample(self.takes[clip]))
        return self._motions[clip]

    def release(self, clip: str) -> None:
        self._motions.pop(clip, None)


def fall_problems(footage: Footage, clip: str, pre_roll: int) -> list[Problem]:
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


def _with_sudden_hiding(motion: Motion) -> Motion:
    """Where a driver shows or hides a mesh no key marks the jump, and the mesh would grow over a whole frame."""
    flips = np.zeros(len(motion.frames) - 1, bool)
    for shown in motion.visible.values():
        flips |= shown[1:] != shown[:-1]
    after = np.flatnonzero(flips & ~motion.before_jump[:-1]) + 1
    if not len(after):
        return motion
    samples = np.arange(len(motion.frames))
    later, earlier = np.insert(samples, after, after), np.insert(samples, after, after - 1)
    return replace(
        motion,
        frames=np.insert(motion.frames, after, motion.frames[after] - _INSTANT),
        before_jump=np.insert(motion.before_jump, after, True),
        objects={name: values[later] for name, values in motion.objects.items()},
        bones={bone: values[later] for bone, values in motion.bones.items()},
        shape_keys={name: values[later] for name, values in motion.shape_keys.items()},
        materials={key: values[later] for key, values in motion.materials.items()},
        visible={name: values[earlier] for name, values in motion.visible.items()},
    )


def _on_whole_frames(take: Take) -> Take:
    return replace(take, start=math.floor(take.start), end=math.ceil(take.end))


def _size(survey: Survey) -> float:
    """The longest side of the box around the model, or around its bones if it has no mesh."""
    parts = [part for part in survey.parts.values() if not part.item and len(part.surface.positions)]
    clouds = [transformed(survey.bodies[part.name].rest, box_of(part.surface.positions)) for part in parts]
    for name, rig in survey.rigs.items() if not parts else ():
        heads = rig.rest[:, :3, 3]
        ends = np.concatenate([heads, heads + rig.rest[:, :3, 1] * rig.lengths[:, None]])
        clouds.append(transformed(survey.bodies[name].rest, box_of(ends)))
    size = float(np.ptp(np.concatenate(clouds), axis=0).max()) if clouds else 0.0
    return max(size, _LEAST_SIZE) if size else 1.0
