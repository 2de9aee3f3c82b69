"""What the fit has found for one clip, as baking and checking take it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core.arrays import Floats, Ints
from ...scene.samples import RestMesh, TakeSamples
from ..bake.bone_clip import CorrectiveWeights
from ..bake.mesh_recorder import Shape, ease
from ..mesh.mesh_fit import Shortfall
from .shape_recorder import ClipShapes


@dataclass(frozen=True, eq=False)
class MeasuredMesh:
    """A measured mesh is a `Recording` on the take's own samples, with how far exact keys would play it from that."""

    mesh: RestMesh
    samples: Ints
    frames: Floats
    errors: Floats  # Metres.
    shapes: ClipShapes

    def shape(self, number: int) -> Shape:
        """Return the mesh as Blender has it on one of the samples."""
        return self.shapes.shape(float(self.frames[number]))


@dataclass(frozen=True, eq=False)
class FittedClip:
    """A fitted clip has tables by the meshes' names. All are empty where plain skinning was never in doubt."""

    motion: TakeSamples  # The take, with any samples that were added between its own.
    measured: dict[str, MeasuredMesh] = field(default_factory=dict)
    correctives: dict[str, CorrectiveWeights] = field(default_factory=dict)  # Of each fitted mesh, on all of `motion`.
    shortfalls: dict[str, Shortfall] = field(default_factory=dict)  # Of any mesh that more correctives could mend.
    error: float = 0.0  # The most metres that are left of a fitted mesh's miss.

    def with_closed_seam(self, frames: int) -> "FittedClip":
        """Return the clip with the last `frames` of each simulation led over to its first, and no longer measured."""
        measured, correctives = dict(self.measured), dict(self.correctives)
        for name, own in self.measured.items():
            if own.mesh.is_simulated and name in correctives and (length := min(frames, len(own.samples) - 1)):
                values = correctives[name].values
                shares = np.clip(1 - (self.motion.frames[-1] - self.motion.frames) / length, 0, 1)
                values = values + ease(shares)[:, None] * (values[0] - values[-1])
                correctives[name] = correctives[name]._replace(values=values)
                measured[name] = replace(own, samples=own.samples[:-length], errors=own.errors[:-length])
        return replace(self, measured=measured, correctives=correctives)
