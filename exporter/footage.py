"""A staged asset and its takes, each sampled when first needed."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.deform import transformed
from ..scene.cast import Cast
from ..scene.library import Take
from ..scene.measured import Anchor, Motion, Survey
from ..scene.sampling import Sampler
from ..scene.stage import Stage
from ..scene.survey import read_survey
from .joints import choose_joints
from .space import box_of

_LEAST_SIZE = 0.001  # Metres. Single precision cannot keep a thousandth of less.


class Footage:
    def __init__(self, stage: Stage, tolerance_mm: float, tell: Callable[[str], None]) -> None:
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
            self._motions[clip] = self._sampler.sample(self.takes[clip])
        return self._motions[clip]

    def release(self, clip: str) -> None:
        self._motions.pop(clip, None)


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
