"""An exported actor against Blender, on every frame."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.affine import transformed
from ..core.model import Model
from ..core.problem import KitbakeError, Problem, some
from ..formats.gltf.read import read_model
from ..formats.index import Index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.assets import Asset, Take
from ..scene.blender.dependencies import Dependencies
from ..scene.samples import RestMesh
from ..scene.staging.stage import staged
from .bake.model_builder import ModelBuilder
from .bake.pose_take import pose_take
from .cache.build_record import ClipBuildRecord, record_of
from .cache.input_hashes import hash_inputs
from .check.measure_error import Check, mesh_gap
from .check.reference_player import ReferencePlayer
from .make_report import measured, miss_problems, written
from .multi_file.match_rig import align
from .output.actor_folder import file_digest
from .plan.plan import CachedTraits, make_plan
from .plan.sampled_asset import SampledAsset
from .report import AssetReport, MeshError, Meter, in_mm

_ALTERED = "a change to the files or to the .blend since the export"
_AGAIN = "Export it again."


def verify_asset(
    asset: Asset,
    clips: Sequence[str],
    folder: Path,
    index: Index,
    dependencies: Dependencies,
    meter: Meter,
    *,
    is_guest: bool = False,
) -> tuple[AssetReport, list[Problem]]:
    notes, keyed = record_of(index), KeyedChannels(asset)
    settings = replace(notes.stored_settings(), tolerance=notes.settings.get("tolerance", index.tolerance_mm))
    problems = list(_lacking(asset, clips, index))
    clips = [clip for clip in clips if clip in index.clips]
    inputs = hash_inputs(asset, keyed, settings)
    read = lru_cache(maxsize=2 * len(index.items) + 2)(lambda name: read_model(folder / name))
    models_files = (index.model, *(item.file for item in index.items.values()))
    for name in models_files:
        read(name)
    altered = {name for name in index.files() if file_digest(folder / name) != notes.files.get(name, "")}
    misses: dict[str, list[MeshError]] = {}
    with staged(asset, keyed, dependencies, settings.pre_roll) as stage:
        footage = SampledAsset(stage, settings.tolerance, meter.say)
        if is_guest:
            align(footage, index, notes)
        # The export's own findings give the same nodes and the same order of vertices.
        known = {clip: notes.facts_of(clip) for clip in clips if clip in notes.clips}
        modes = tuple(entry.mode for entry in index.clips.values())
        plan = make_plan(
            footage, settings, clips, CachedTraits(known, frozenset(notes.facts), modes, notes.links_digest)
        )
        models = ModelBuilder(plan, footage.still, settings, "frames" in modes)
        for clip in clips:
            told = notes.clips.get(clip, ClipBuildRecord())
            is_as_exported = told.inputs == inputs.clips[clip] != ""
            is_as_exported &= altered.isdisjoint((*models_files, *index.files_of(clip)))
            try:
                problems += _wrong_length(asset.name, footage.takes[clip], index, plan.survey.fps)
                found = _misses(footage, models, clip, index, read)
                misses[clip] = [_explained(miss, told, is_as_exported, index.tolerance_mm) for miss in found]
            except KitbakeError as error:
                problems.append(error.problem)
            footage.release(clip)
            meter.advance()
    if not is_guest and not any(miss.cause == _ALTERED for found in misses.values() for miss in found):
        problems += _at_rest(asset.name, models, index, read)
    report = written(asset, folder, index, notes, clips, ())
    report = replace(report, clips=tuple(measured(clip, misses.get(clip.name, ())) for clip in report.clips))
    return report, [replace(p, severity="error") for p in (*problems, *miss_problems(asset.name, misses))]


def _lacking(asset: Asset, clips: Sequence[str], index: Index) -> Iterator[Problem]:
    items = [item.name for item in asset.items]
    for kind, wanted, present in (("clips", clips, index.clips), ("items", items, index.items)):
        if names := [name for name in wanted if name not in present]:
            yield Problem("not-exported", asset.name, f"The folder lacks the {kind} {some(names)}.", _AGAIN)


def _wrong_length(asset: str, take: Take, index: Index, fps: float) -> Iterator[Problem]:
    """Comparing frames would not show that a clip runs on past Blender's last."""
    written_for, lasts = index.clips[take.name].duration, (take.end - take.start) / fps
    if abs(written_for - lasts) > 0.01 / fps:
        cause = f"It lasts {lasts:.4g} s in Blender and {written_for:.4g} s in the folder."
        yield Problem("not-exported", f"{asset}.{take.name}", cause, _AGAIN)


def _misses(
    footage: SampledAsset, models: ModelBuilder, clip: str, index: Index, read: Callable[[str], Model]
) -> list[MeshError]:
    plan, entry = models.plan, index.clips[clip]
    take = replace(footage.takes[clip], root_motion=entry.root_motion is not None)
    settings = replace(models.settings, in_place=entry.root_motion is not None and entry.root_motion.in_place)
    posed = pose_take(plan, take, footage.motion(clip), settings)
    check = Check(footage, models, footage.takes[clip], posed, ReferencePlayer(index, read, clip, posed.seconds))
    check.joints(with_meshes=False)
    parts = [plan.survey.meshes[name] for name in plan.parts_in(clip) if _is_exported(plan.survey.meshes[name], index)]
    check.every_frame([part.name for part in parts], settings.blend_seam if entry.loop else 0)
    in_frames = {name for name, item in index.items.items() if clip in (item.clips or ())}
    return check.misses([p.name for p in parts if (p.item in in_frames if p.item else entry.mode == "frames")])


def _at_rest(asset: str, models: ModelBuilder, index: Index, read: Callable[[str], Model]) -> Iterator[Problem]:
    """A static asset has no clip that would show its model, and mesh frames play without it."""
    plan, played, distances = models.plan, ReferencePlayer(index, read, None, np.zeros(1)), {}
    for part in (part for part in plan.survey.meshes.values() if _is_exported(part, index)):
        positions = sum((key.value * key.positions for key in part.shape_keys), part.geometry.positions)
        matrix = plan.movers.place @ plan.survey.objects[part.name].matrix
        expected = transformed(matrix, positions[models.layouts[part.name].vertices])
        distances[part.name] = mesh_gap(played.vertices(part.item, models.nodes[part.name], 0), expected, True)
    for name, distance in distances.items():
        if not distance <= plan.tolerance:
            cause = f"At rest '{name}' is {in_mm(distance):g} mm from Blender."
            yield Problem("past-tolerance", asset, cause, _AGAIN, object=name)


def _is_exported(part: RestMesh, index: Index) -> bool:
    return part.item is None or part.item in index.items


def _explained(miss: MeshError, told: ClipBuildRecord, is_as_exported: bool, tolerance_mm: float) -> MeshError:
    """Once something has changed, only a miss like one that the export found keeps its cause."""
    if miss.mm <= tolerance_mm:
        return replace(miss, cause="", remedy="")
    if is_as_exported and miss.cause:
        return miss
    for earlier in told.misses:
        if earlier.mesh == miss.mesh and earlier.cause and miss.mm < 3 * earlier.mm:
            return replace(miss, cause=earlier.cause, remedy=earlier.remedy)
    return replace(miss, cause=_ALTERED, remedy=_AGAIN)
