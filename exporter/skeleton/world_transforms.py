"""Where Blender has an object, a bone, or a mesh as one bone moves it."""

from typing import NamedTuple

import numpy as np

from ...core.affine import inverse, is_singular
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestMesh, RestState, TakeSamples


class TransformSource(NamedTuple):
    """A transform source is an object or a bone, or with `mesh` that object's space as the bone deforms it."""

    target: ObjectOrBone
    mesh: str = ""

    def matrices(self, rest: RestState, motion: TakeSamples) -> Floats:
        """Return its matrix on each sample of a take, as (samples, 4, 4) in Blender's world."""
        owner = motion.objects[self.target.object].astype(float)
        if not self.target.bone:
            return owner
        posed = owner @ motion.bones[self.target]
        if not self.mesh:
            return posed
        own = motion.objects[self.mesh]
        deformed = posed @ inverse(owner @ self._bone_at_rest(rest)) @ own
        # Bones cannot move an object that has scale 0: all of it stays at its origin.
        gone = is_singular(own)
        deformed[gone] = own[gone] * [0, 0, 0, 1]
        return deformed

    def at_rest(self, rest: RestState) -> Floats:
        """Return its matrix at rest, in Blender's world."""
        owner = rest.objects[self.mesh or self.target.object].matrix
        if self.mesh or not self.target.bone:
            return owner
        return owner @ self._bone_at_rest(rest)

    def _bone_at_rest(self, rest: RestState) -> Floats:
        rig = rest.rigs[self.target.object]
        return rig.rest[rig.index[self.target.bone]]


def sources_of(rest: RestState, mesh: RestMesh) -> dict[int, TransformSource]:
    """Return all that moves the mesh's vertices, by the bone's number in its rig. The object itself has -1."""
    itself = TransformSource(ObjectOrBone(mesh.name))
    if mesh.armature is None or mesh.influences is None:
        return {-1: itself}
    names = rest.rigs[mesh.armature].bones
    # Counting is many times quicker than np.unique, which sorts.
    bones = (np.flatnonzero(np.bincount(mesh.influences.bones + 1)) - 1).tolist()
    return {
        bone: TransformSource(ObjectOrBone(mesh.armature, names[bone]), mesh.name) if bone >= 0 else itself
        for bone in bones
    }


def sole_source(rest: RestState, mesh: RestMesh) -> TransformSource:
    """Return the one thing that moves a mesh which is known to move as a whole."""
    (source,) = sources_of(rest, mesh).values()
    return source
