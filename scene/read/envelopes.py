"""Turns bone envelopes into weights, by the rules of Blender's Armature modifier."""

import numpy as np
from bpy.types import Object

from ...core.affine import lengths
from ...core.arrays import Floats, Ints
from ..blender.text import name_of
from ..samples import Rig


class Envelopes:
    """These are the envelopes of an armature's deforming bones, around a mesh's `points` in the armature's space."""

    def __init__(self, armature: Object, rig: Rig, points: Floats) -> None:
        self._bones = {rig.index[name_of(bone)]: bone for bone in armature.data.bones if bone.use_deform}
        self._points = points

    def weights(self, vertices: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the weights above 0 of vertices that are in no group, as parallel arrays: vertex, bone and weight."""
        found = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
        for number, bone in self._bones.items():
            weights = bone.envelope_weight * self._falloff(number, vertices)
            inside = weights > 0
            found.append((vertices[inside], np.full(inside.sum(), number), weights[inside]))
        vertices, bones, weights = (np.concatenate(column) for column in zip(*found, strict=True))
        return vertices, bones, weights

    def factors(self, vertices: Ints, bones: Ints) -> Floats:
        """Return what each weight of a vertex group is multiplied by, which is 1 unless its bone asks for more."""
        factors = np.ones(len(vertices), np.float32)
        for number, bone in self._bones.items():
            if bone.use_envelope_multiply:
                factors[bones == number] = self._falloff(number, vertices[bones == number])
        return factors

    def _falloff(self, number: int, vertices: Ints) -> Floats:
        """Return 1 within the bone's radius, and less by the square of the way from there to its envelope's end."""
        bone = self._bones[number]
        from_head = self._points[vertices] - np.array(bone.head_local)
        axis = np.array(bone.tail_local - bone.head_local)
        along = np.clip(from_head @ axis / max(axis @ axis, 1e-30), 0, 1)
        radius = bone.head_radius + along * (bone.tail_radius - bone.head_radius)
        beyond = np.maximum(lengths(from_head - along[:, None] * axis) - radius, 0)
        return np.maximum(1 - (beyond / max(bone.envelope_distance, 1e-30)) ** 2, 0)
