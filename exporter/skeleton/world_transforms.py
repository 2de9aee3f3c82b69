"""Where Blender has an object, a bone, or a mesh as one bone carries it."""

from typing import NamedTuple

import numpy as np

from ...core.affine import inverse, is_singular
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestMesh, RestState, TakeSamples


class TransformSource(NamedTuple):
    anchor: ObjectOrBone
    mesh: str = ""  # If set, that object's space as the bone deforms it.

    def matrices(self, survey: RestState, motion: TakeSamples) -> Floats:
        """(frames, 4, 4), in Blender's world."""
        owner = motion.objects[self.anchor.object].astype(float)
        if not self.anchor.bone:
            return owner
        posed = owner @ motion.bones[self.anchor]
        if not self.mesh:
            return posed
        rig = survey.rigs[self.anchor.object]
        own = motion.objects[self.mesh]
        carried = posed @ inverse(owner @ rig.rest[rig.index[self.anchor.bone]]) @ own
        # Bones cannot move an object that has scale 0: all of it stays at its origin.
        gone = is_singular(own)
        carried[gone] = own[gone] * [0, 0, 0, 1]
        return carried

    def at_rest(self, survey: RestState) -> Floats:
        owner = survey.objects[self.mesh or self.anchor.object].matrix
        if self.mesh or not self.anchor.bone:
            return owner
        rig = survey.rigs[self.anchor.object]
        return owner @ rig.rest[rig.index[self.anchor.bone]]


def sources_of(survey: RestState, part: RestMesh) -> dict[int, TransformSource]:
    """By the bone's number in its rig; -1 is the object itself."""
    itself = TransformSource(ObjectOrBone(part.name))
    if part.armature is None or part.influences is None:
        return {-1: itself}
    names = survey.rigs[part.armature].bones
    bones = (np.flatnonzero(np.bincount(part.influences.bones + 1)) - 1).tolist()
    return {
        bone: TransformSource(ObjectOrBone(part.armature, names[bone]), part.name) if bone >= 0 else itself
        for bone in bones
    }
