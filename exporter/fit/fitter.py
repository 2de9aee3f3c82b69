"""The step that fits: it records the meshes that are in doubt, fits those that miss, and sorts the result by clip."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ...formats.compression.compress import MESH_SHARE
from ...scene.samples import RestMesh, TakeSamples
from ..bake.mesh_recorder import new_spool
from ..bake.model_builder import ModelBuilder
from ..mesh.mesh_fit import Limit, MeshFit, Shortfall
from ..plan.plan import Plan
from ..plan.sampled_asset import SampledAsset, TakeReader
from ..report import MeshError
from ..settings import Settings
from ..traits import Trait, TraitKind
from .between_frames import refined
from .fit_meshes import FitResult, FitTask, fit_meshes
from .fitted_clip import FittedClip
from .mesh_samples import MeshSamples, SkinnedMesh
from .recorded_clip import RecordedClip
from .shape_recorder import ShapeRecorder

_HOLDS = 0.95  # The share of the tolerance up to which keys can still be made exact enough.


class Start(NamedTuple):
    """This says what a fit starts from, and what it may change."""

    earlier: Mapping[str, MeshFit]  # What the folder's model has, and has to keep.
    may_refit: bool  # The weights of the other meshes.
    limit: Limit | None = None  # Why no corrective may be added.


class Miss(NamedTuple):
    """A miss is a mesh that is still off in a clip. The distance is infinite where it has other vertices there."""

    distance: float
    mesh: str
    clip: str


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit has each mesh that is not written with its plain weights alone, and the clips that are to be baked."""

    meshes: dict[str, MeshFit]
    clips: dict[str, FittedClip]
    misses: list[Miss]

    @property
    def may_improve(self) -> bool:
        """Tell whether a mesh misses that another fit might mend."""
        return any(np.isfinite(miss.distance) for miss in self.misses)


class Fitter:
    """A fitter keeps what it has recorded and learnt, until `stack` closes, over all attempts at an actor's export.

    `unfit` has the traits, by clip, for which the next plan gives a mesh frames in place of correctives.
    """

    def __init__(self, reader: TakeReader, settings: Settings, stack: ExitStack, say: Callable[[str], None]) -> None:
        self.unfit: dict[str, frozenset[Trait]] = {}
        self._reader = reader
        self._settings = settings
        self._say = say
        self._recorder = ShapeRecorder(reader, cache(lambda: stack.enter_context(new_spool())), say)
        self._suspects: set[str] = set()
        self._refined: dict[str, TakeSamples] = {}

    def sample(self, asset: SampledAsset, clip: str) -> None:
        """Sample a take. Meshes that are sure to be in doubt are recorded on the way, which saves playing it again."""
        meshes = asset.rest.meshes_of(None)
        mode = asset.takes[clip].mode or asset.mode or self._settings.mode
        is_bones = mode == "bones" or (mode == "auto" and not any(mesh.extra_deformer for mesh in meshes))
        doubtful = [mesh for mesh in meshes if mesh.skinning_limits and not mesh.is_simulated]
        if is_bones and doubtful and self._settings.correctives:
            self._recorder.play(clip, doubtful)
        else:
            self._reader.motion(clip)

    def fit(self, builder: ModelBuilder, clips: Sequence[str], start: Start) -> Fit:
        """Fit the meshes that miss in any of the clips, and those that were fitted earlier, to these clips."""
        plan = builder.plan
        limit = start.limit if self._settings.correctives else Limit.OFF
        shortfalls = dict.fromkeys(plan.rest.meshes, Shortfall(limit, round(Settings().correctives))) if limit else {}
        if limit is Limit.OFF:
            shortfalls = {} if start.limit is Limit.ADD else shortfalls  # That is for the actor's own file to change.
            return Fit({}, {clip: FittedClip(self._reader.motion(clip), shortfalls=shortfalls) for clip in clips}, [])

        recorded = self._record(builder, clips, start)
        left = plan.tolerance * (1 - MESH_SHARE if self._settings.compress else 1)
        # Correctives of what single precision makes of a far place would be noise.
        tolerance = max([left, *(own.rounding for own in recorded)])
        fitted = {*start.earlier, *(() if limit else _missing(recorded, _HOLDS * tolerance, start.earlier))}
        for own in recorded:
            self._add_samples_between(own, fitted)
        results = self._fit_meshes(builder, recorded, fitted, start, tolerance)

        shortfalls = shortfalls or {name: result.shortfall for name, result in results.items() if result.shortfall}
        found = {own.name: own.fitted(results, shortfalls) for own in recorded}
        misses = [Miss(np.inf, name, own.name) for own in recorded for name in own.rebuilt]
        misses += (Miss(m.errors.max(), name, clip) for clip in found for name, m in found[clip].measured.items())
        meshes = {**start.earlier, **{name: result.fit for name, result in results.items()}}
        return Fit(meshes, found, [miss for miss in misses if miss.distance > _HOLDS * tolerance])

    def gives_up(self, plan: Plan, fit: Fit) -> bool:
        """Mark the worst of the meshes that miss and might have frames as `unfit`, and tell whether there is one."""
        misses = [miss for miss in fit.misses if miss.mesh in plan.preferred]
        for _, name, clip in misses:
            if name == max(misses).mesh:
                self.unfit[clip] = self.unfit.get(clip, frozenset()) | {Trait(TraitKind.UNFIT, name)}
        return bool(misses)

    def samples_again(self, clip: str, errors: Iterable[MeshError]) -> bool:
        """Tell whether the check of a clip has found it off through its samples, which are then all taken anew."""
        if is_void := any(error.cause for error in errors) and self._reader.starts_over(clip):
            self._refined.clear()
        return is_void

    def takes_on(self, builder: ModelBuilder, clip: str, errors: Iterable[MeshError], start: Start) -> bool:
        """Tell whether the check of a clip has found a mesh off that was not in doubt, and doubt it from now on."""
        plan, off = builder.plan, {error.mesh for error in errors if error.cause}
        new = {m.name for m in plan.bone_clip_meshes(clip) if m.name in off and not self._doubts(plan, m, clip, start)}
        if start.limit or not self._settings.correctives or not new - self._suspects:
            return False
        # Meshes that have lost weights are likely to follow, each at the cost of another attempt.
        self._suspects |= new | {name for name, binding in builder.bindings.items() if binding.lost}
        return True

    def _record(self, builder: ModelBuilder, clips: Sequence[str], start: Start) -> list[RecordedClip]:
        plan, recorded = builder.plan, []
        skinned = cache(lambda name: SkinnedMesh(builder, name))
        for clip in clips:
            meshes = [skinned(m.name) for m in plan.bone_clip_meshes(clip) if self._doubts(plan, m, clip, start)]
            recorded.append(RecordedClip(plan, clip, self._reader.motion(clip), meshes, self._recorder))
        return recorded

    def _doubts(self, plan: Plan, mesh: RestMesh, clip: str, start: Start) -> bool:
        is_known = mesh.name in self._suspects or mesh.name in start.earlier
        may_miss = is_known or mesh.skinning_limits or plan.traits.may_deform(mesh, clip) or plan.lacks_joints(mesh)
        return bool(may_miss and len(mesh.geometry.triangles))

    def _add_samples_between(self, own: RecordedClip, fitted: set[str]) -> None:
        meshes = [part.mesh for name, part in own.samples.items() if name in fitted and not part.mesh.rest.is_simulated]
        if meshes:
            if own.name not in self._refined:
                self._refined[own.name] = refined(own.plan, own.name, own.motion, meshes, self._recorder)
            own.resample(self._refined[own.name], fitted)

    def _fit_meshes(
        self, builder: ModelBuilder, clips: Sequence[RecordedClip], fitted: set[str], start: Start, tolerance: float
    ) -> dict[str, FitResult]:
        tasks = {}
        for name in builder.plan.rest.meshes:
            if name in fitted and (parts := [own.samples[name] for own in clips if name in own.samples]):
                self._say("correctives")
                layout = builder.layout(name, has_correctives=True)
                tasks[name] = FitTask(MeshSamples.joined(parts), layout, start.earlier.get(name), start.may_refit)
        taken = sum(fit.memory for name, fit in start.earlier.items() if name not in tasks)
        return fit_meshes(tasks, tolerance, int(self._settings.correctives * 1e6) - taken, may_add=not start.limit)


def _missing(clips: Sequence[RecordedClip], allowed: float, known: Collection[str]) -> set[str]:
    """Return the meshes, other than those `known`, that plain skinning misses and that keep their vertices."""
    missing: set[str] = set()
    settled = {*known, *(name for own in clips for name in own.rebuilt)}
    for own in clips:
        missing |= {name for name in own.samples.keys() - settled - missing if own.misses(name, allowed)}
    return missing
