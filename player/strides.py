"""This gives clips that walk on the spot the travel that their planted feet imply, to cross the course with."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..core.arrays import Floats
from ..runtime.actor_files import ActorFiles
from ..runtime.ik.find_legs import Anatomy
from ..runtime.pose.blending import unpack
from ..runtime.pose.bound_clip import BoundClip
from ..runtime.pose.root_motion import RootPath

_SAMPLES = 61
_PLANTED = 0.01  # Of the model's height: how far above the floor a planted sole can be.
_STANDING = 0.05  # Heights a second. Feet that are slower only shuffle.


class StridingFiles(ActorFiles):
    """These are an actor's files in which clips that walk on the spot have root motion."""

    def clip(self, name: str) -> BoundClip:
        """Return a clip, with a straight root path if it has none and its planted feet slide."""
        clip = super().clip(name)
        if name not in self._measured:
            self._measured[name] = clip
            duration = clip.entry.duration
            if clip.root_path is None and duration > 0 and (velocity := self._velocity(clip)).any():
                path = RootPath(np.array([0, duration]), np.outer([0, duration], velocity), np.zeros(2))
                # An item finds its mesh frames only for the very clip that `_clips` holds.
                self._measured[name] = self._clips[name] = replace(clip, root_path=path)
        return self._measured[name]

    @cached_property
    def _measured(self) -> dict[str, BoundClip]:
        return {}

    @cached_property
    def _soles(self) -> tuple[list[int], Floats, float, float]:
        """Return each heel's and toe's joint, its place in that joint's space, and the model's bottom and height."""
        anatomy = Anatomy(self.model, self.joints.leaves)
        legs = anatomy.legs()
        ends = [(leg.nodes[-1], np.append(end, 1)) for leg in legs for end in anatomy.sole(leg, 0.0)]
        places = np.array([np.linalg.pinv(anatomy.matrices[foot]) @ end for foot, end in ends])
        heights = anatomy.points[:, 1] if legs else np.zeros(1)
        return [foot for foot, _ in ends], places, float(heights.min()), float(np.ptp(heights))

    def _velocity(self, clip: BoundClip) -> Floats:
        """Return the metres a second at which the actor must move for its planted feet to stand still."""
        joints, places, bottom, height = self._soles
        if not joints:
            return np.zeros(3)
        times = np.linspace(0, clip.entry.duration, _SAMPLES)
        poses = (unpack(clip.sampler.pose(time)) for time in times)
        matrices = np.array([self.skeleton.single_model_matrices(pose)[joints] for pose in poses])
        points = np.einsum("tjab,jb->tja", matrices[:, :, :3], places)
        heights = np.maximum(points[:-1, :, 1], points[1:, :, 1])
        floor = max(heights.min(), bottom)  # Toes often dip through it.
        slides = np.diff(points, axis=0)[heights <= floor + _PLANTED * height]
        velocity = -np.median(slides, axis=0) * [1, 0, 1] / times[1]
        # A slight drift aside would take the actor off its line.
        least = max(_STANDING * height, 0.1 * np.abs(velocity).max())
        return np.where(np.abs(velocity) > least, velocity, 0.0)
