"""One clip's part in a fit: its recorded meshes going in, and its weights coming out."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from ...core.affine import ROUNDING, lengths
from ...core.arrays import Floats
from ...scene.samples import TakeSamples
from ..bake.bone_clip import CorrectiveWeights
from ..bake.mesh_recorder import mesh_samples
from ..bake.pose_take import pose_take
from ..mesh.mesh_fit import Shortfall
from ..plan.plan import Plan
from .fit_meshes import FitResult
from .fitted_clip import FittedClip, MeasuredMesh
from .mesh_samples import MeshSamples, SkinnedMesh
from .shape_recorder import ShapeRecorder

_FIRST_LOOK = 4  # Samples.


class RecordedClip:
    """A recorded clip has `samples` of each of some meshes by its name, but for those that it has seen `rebuilt`."""

    def __init__(
        self, plan: Plan, name: str, motion: TakeSamples, meshes: Sequence[SkinnedMesh], recorder: ShapeRecorder
    ) -> None:
        self.plan = plan
        self.name = name
        self.motion = motion
        self.samples: dict[str, MeshSamples] = {}
        self.rebuilt: list[str] = []
        self.rounding = 0.0  # The metres that single precision may cost, as far out as the joints go.
        self._own_motion = motion
        self._recorder = recorder
        self._plain_errors: dict[str, Floats] = {}
        self._record(meshes)

    def resample(self, motion: TakeSamples, meshes: Container[str]) -> None:
        """Go over to a `motion` that has further samples, and record these of the meshes on them."""
        if len(motion.frames) > len(self.motion.frames):
            self.motion = motion
            self._record([part.mesh for name, part in self.samples.items() if name in meshes])

    def misses(self, mesh: str, allowed: float) -> bool:
        """Tell whether a mesh is farther off than that with no fit. Most often a few samples show it."""
        part = self.samples[mesh]
        few = part.at(part.spread(_FIRST_LOOK)).largest_misses(part.mesh.binding, part.mesh.used)[1]
        return bool(few.max() > allowed or self._plain_errors_of(mesh).max() > allowed)

    def _plain_errors_of(self, mesh: str) -> Floats:
        """Return the metres by which a mesh misses on each of its samples, with no fit."""
        if mesh not in self._plain_errors:
            part = self.samples[mesh]
            self._plain_errors[mesh] = part.largest_misses(part.mesh.binding, part.mesh.used)[1]
        return self._plain_errors[mesh]

    def fitted(self, results: Mapping[str, FitResult], shortfalls: dict[str, Shortfall]) -> FittedClip:
        """Return the clip as it plays the results, which were fitted to its samples among others."""
        measured, correctives, left = {}, {}, 0.0
        for name, part in self.samples.items():
            mesh, frames = part.mesh.rest, np.array([frame for _, frame in part.sources])
            shapes = self._recorder.shapes(self.name, mesh)
            if result := results.get(name):
                rows = np.flatnonzero([source is shapes for source, _ in result.samples.sources])
                errors = result.errors[rows]
                correctives[name] = self._weights(result, frames, result.weights[rows])
                left = max(left, float(errors.max()))
            else:
                errors = self._plain_errors_of(name)
            samples = mesh_samples(self._own_motion, is_simulated=mesh.is_simulated)
            own = self._own_motion.frames[samples]
            measured[name] = MeasuredMesh(mesh, samples, own, errors[np.searchsorted(frames, own)], shapes)
        return FittedClip(self.motion, measured, correctives, shortfalls, left)

    def _record(self, meshes: Sequence[SkinnedMesh]) -> None:
        if not meshes:
            return
        self._recorder.complete(self.name, [mesh.rest for mesh in meshes], self.motion.frames)
        posed = pose_take(self.plan, self.motion)
        self.rounding = ROUNDING * float(np.abs(posed.matrices[..., :3, 3]).max())
        for mesh in meshes:
            name, shapes = mesh.rest.name, self._recorder.shapes(self.name, mesh.rest)
            if shapes.is_rebuilt:
                self.rebuilt.append(name)
                self.samples.pop(name, None)
            else:
                samples = mesh_samples(self.motion, is_simulated=mesh.rest.is_simulated)
                self.samples[name] = MeshSamples.of(mesh, shapes, posed).at(samples)

    def _weights(self, result: FitResult, frames: Floats, weights: Floats) -> CorrectiveWeights:
        """Return the weights on all samples. A simulation has its own only on whole frames."""
        values = np.reshape(
            [np.interp(self.motion.frames, frames, column) for column in weights.T], (-1, len(self.motion.frames))
        )
        mesh = result.samples.mesh
        radii = np.zeros(len(mesh.skeleton.names))
        radii[mesh.nodes] = result.reach * lengths(mesh.inverse_binds[:, :3, :3]).max(axis=1)
        return CorrectiveWeights(values.T, result.gain * lengths(result.fit.positions).max(axis=1, initial=0), radii)
