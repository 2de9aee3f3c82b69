"""Fits an actor's meshes to their samples, within the memory that all of their correctives share."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ...core.arrays import Floats
from ..mesh.mesh_fit import MAX_TARGETS, TARGET_BYTES, Limit, MeshFit, Shortfall
from ..mesh.primitives import VertexLayout
from .components import Residual, largest_lengths, project
from .corrective_normals import corrective_normals
from .mesh_samples import MeshSamples
from .refit_weights import refit_weights, uncollapsed
from .regions import regions_of

# Shares of the tolerance, which leave the rest to the keys. A region that is beyond the first gets correctives until
# it is within the second. The room between the two lets later samples, and an edited clip, do without new ones.
_ALLOWED = 0.85
_GOAL = 0.65
_LATER_GOAL = 0.8  # In batches after the first, only a few samples are off.
_BATCH_BYTES = 256 << 20  # The offsets that are in memory at once.
_ROOM_TO_SPARE = 1.5  # On an estimate of how many correctives are lacking.


@dataclass(frozen=True, eq=False)
class FitTask:
    """A fit task is one mesh with its samples from all clips."""

    samples: MeshSamples
    layout: VertexLayout  # As it is with correctives.
    earlier: MeshFit | None  # What to go on from. It is only ever added to.
    may_refit: bool  # No clip but these plays the mesh, so its weights may change.


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fit result is a fitted mesh, and how it plays the task's samples."""

    fit: MeshFit
    samples: MeshSamples
    weights: Floats  # (samples, correctives)
    errors: Floats  # (samples,), metres
    gain: float  # The most that skinning lengthens an offset.
    reach: float  # The longest offset that all correctives add up to.
    shortfall: Shortfall | None


def fit_meshes(tasks: Mapping[str, FitTask], tolerance: float, memory: int, *, may_add: bool) -> dict[str, FitResult]:
    """Fit each mesh. New correctives go to whichever region is worst, while all take at most `memory` bytes.

    The samples are fitted in batches that each span all clips, so memory is bounded and time grows as they do.
    """
    fittings = [_Fitting(task, tolerance) for task in tasks.values()]
    size = sum(12 * len(task.samples) * len(task.samples.mesh.used) for task in tasks.values())
    batches = math.ceil(size / _BATCH_BYTES)
    for batch in range(batches):
        begun = [fitting for fitting in fittings if batch < len(fitting.task.samples)]
        for fitting in begun:
            fitting.begin(batch, batches)
        free = memory - sum(fitting.memory for fitting in fittings)
        if may_add and batch == 0:
            _choose_regions(begun, free)
        if may_add:
            _add_correctives(begun, free)
        for fitting in begun:
            fitting.end()
    needed = math.ceil(sum(fitting.memory + fitting.lacking * fitting.cost for fitting in fittings) / 1e6)
    return {name: fitting.result(needed) for name, fitting in zip(tasks, fittings, strict=True)}


def _choose_regions(fittings: Sequence["_Fitting"], free: int) -> None:
    """Leave the smaller meshes cut into limbs, which takes more correctives, while that needs half of what there is."""
    spare = free // 2
    for fitting in sorted(fittings, key=lambda fitting: fitting.cost):
        most = min(spare // fitting.cost, fitting.room // 2)
        if len(fitting.residuals) > 1 and (count := fitting.count_lacking(most)) <= most:
            spare -= count * fitting.cost
        else:
            fitting.join_regions()


def _add_correctives(fittings: Sequence["_Fitting"], free: int) -> None:
    waiting = [(f, region) for f in fittings for region, left in f.residuals.items() if left.error > f.allowed]
    while waiting := [(f, region) for f, region in waiting if f.residuals[region].error and f.room and f.cost <= free]:
        fitting, region = max(waiting, key=lambda pair: pair[0].residuals[pair[1]].error)
        fitting.add(region)
        free -= fitting.cost
    for fitting in fittings:
        fitting.lacking = max(fitting.lacking, math.ceil(_ROOM_TO_SPARE * fitting.count_lacking(fitting.room)))


class _Fitting:
    """This is the fit of one mesh while it grows. Between `begin` and `end` it holds a batch of samples."""

    def __init__(self, task: FitTask, tolerance: float) -> None:
        self.task = task
        self.allowed = _ALLOWED * tolerance
        self._tolerance = tolerance
        self.cost = TARGET_BYTES * len(task.layout.vertices)  # Of one corrective.
        self.lacking = 0  # About how many more correctives it needs.
        self.residuals: dict[int, Residual] = {}  # By region.
        self._mesh = mesh = task.samples.mesh
        positions, normals = (np.zeros((0, len(own), 3), np.float32) for own in (mesh.points, task.layout.vertices))
        self._earlier = task.earlier or MeshFit(mesh.binding, (), positions, normals)
        self._targets = list(self._earlier.positions)
        self._owners: list[int] = []  # The region of each new target.
        self._weights = [np.zeros(len(task.samples), np.float32) for _ in self._targets]
        self._errors = np.zeros(len(task.samples))
        self._gain = self._reach = 0.0

    @property
    def memory(self) -> int:
        return self.cost * len(self._targets)

    @property
    def room(self) -> int:
        """Return how many more morph targets the mesh can take."""
        return max(MAX_TARGETS - len(self._mesh.shape_keys) - len(self._targets), 0)

    def begin(self, batch: int, batches: int) -> None:
        """Take on a batch of the samples, and play it as well as the correctives so far can."""
        self._batch = np.arange(batch, len(self.task.samples), batches)
        samples, used = self.task.samples.at(self._batch), self._mesh.used
        goal = (_LATER_GOAL if batch else _GOAL) * self._tolerance
        if batch == 0 and self.task.may_refit and not self.task.earlier:
            binding, offsets = uncollapsed(samples, refit_weights(self.task.samples, goal), goal)
            self._earlier = replace(self._earlier, binding=binding)
        else:
            offsets = samples.offsets(self._earlier.binding, used)
        self._gains = offsets.gains
        np.maximum.at(self._errors, self._batch[offsets.lost_on], offsets.lost)
        self._gain = max(self._gain, float(offsets.gains.max()))
        self._reach = max(self._reach, float((largest_lengths(offsets.values) / offsets.gains).max()))
        if self._targets:
            targets = np.array(self._targets)[:, used] * offsets.gains[:, None]
            for weights, found in zip(self._weights, project(offsets.values, targets, self.allowed).T, strict=True):
                weights[self._batch] = found
        if batch == 0:
            self._regions = regions_of(self._mesh, self._earlier.binding)
        regions = self._regions[used]
        self.residuals = {
            region: Residual(offsets.values, np.flatnonzero(regions == region), goal)
            for region in np.unique(regions).tolist()
        }

    def join_regions(self) -> None:
        """Let each further corrective serve the whole mesh."""
        self._regions[:] = 0
        self.residuals = {0: reduce(Residual.joined, self.residuals.values())}

    def add(self, region: int) -> None:
        """Give a region one more corrective."""
        component = self.residuals[region].take_component()
        self._targets.append(np.zeros_like(self._mesh.points))
        self._targets[-1][self._mesh.used[component.vertices]] = (
            component.offsets / self._gains[component.vertices, None]
        )
        self._weights.append(np.zeros(len(self.task.samples), np.float32))
        self._weights[-1][self._batch] = component.weights
        self._owners.append(region)

    def count_lacking(self, most: int) -> int:
        """Count, from a few vertices, the correctives that the regions which are off need. It stops past `most`."""
        count = 0
        for residual in (left.of_leaders() for left in self.residuals.values() if left.error > self.allowed):
            while residual.error and count <= most:
                residual.take_component()
                count += 1
        return count

    def end(self) -> None:
        """Note what is left of the batch's errors, and let go of its offsets."""
        self._errors[self._batch] += np.max([residual.errors() for residual in self.residuals.values()], axis=0)
        self.residuals = {}

    def result(self, needed_megabytes: int) -> FitResult:
        fit = self._earlier
        weights = np.reshape(self._weights, (-1, len(self.task.samples))).T.astype(np.float32)
        if self._owners:
            owners = np.array(self._owners)
            normals = corrective_normals(self.task.samples, self.task.layout, fit, weights, self._regions, owners)
            names = (_name(number, self._targets[number]) for number in range(len(fit.names), len(self._targets)))
            fit = MeshFit(fit.binding, (*fit.names, *names), np.array(self._targets), np.vstack([fit.normals, normals]))
        shortfall = None
        if self.lacking:
            shortfall = Shortfall(Limit.TARGETS if self.lacking > self.room else Limit.MEMORY, needed_megabytes)
        return FitResult(fit, self.task.samples, weights, self._errors, self._gain, self._reach, shortfall)


def _name(number: int, offsets: Floats) -> str:
    """Name a corrective after its offsets as well. Weights bind by name, so those of another fit never play it."""
    return f"corrective_{number}_{hashlib.sha256(offsets.tobytes()).hexdigest()[:6]}"
