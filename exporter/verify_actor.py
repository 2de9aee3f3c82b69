"""Compares an exported actor with Blender, on every frame."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..core.affine import transformed
from ..core.model import Model
from ..core.problem import KitbakeError, Problem, some
from ..formats.gltf.read import read_model
from ..formats.index import Index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.assets import Asset
from ..scene.blender.dependencies import Dependencies
from ..scene.samples import RestMesh
from .bake.model_builder import ModelBuilder, plain_builder
from .bake.pose_take import PosedTake, pose_take
from .cache.build_record import BuildRecord, ClipBuildRecord, record_of
from .cache.input_hashes import hash_inputs
from .cache.source_file import SourceFile
from .check.diagnose import Diagnosis
from .check.measure_error import ClipCheck, mesh_distance
from .check.reference_player import ReferencePlayer
from .make_report import tolerance_problems, with_error, written_report
from .multi_file.match_rig import addable_part, aligned, has_added
from .output.actor_folder import file_digest
from .plan.motion_traits import CachedTraits
from .plan.plan import Plan, make_plan
from .plan.sampled_asset import SampledAsset, TakeReader
from .report import AssetReport, MeshError, Meter, in_mm
from .sample_asset import sample_asset
from .settings import Settings

_AGAIN = "Export it again."
_ALTERED = Diagnosis("a change to the files or to the .blend since the export", _AGAIN)


class AsExported:
    """This sets an asset up as the export that wrote `index` did, so that the two can be compared.

    Where the open file has only added clips to the actor, `asset` is the part that it may add.
    """

    def __init__(self, asset: Asset, index: Index, source: SourceFile) -> None:
        self.index = index
        self.record = record = record_of(index)
        self.is_added = bool(record.links) and has_added(index, source)
        self.asset = addable_part(asset, index, record, source) if self.is_added else asset
        tolerance = record.settings.get("tolerance", index.tolerance_mm)
        self.settings = replace(record.stored_settings(), tolerance=tolerance)
        self._keyed = KeyedChannels(self.asset)
        self.hashes = hash_inputs(self.asset, self._keyed, self.settings)

    @contextmanager
    def staged(
        self, clips: Sequence[str], dependencies: Dependencies, say: Callable[[str], None]
    ) -> Iterator[tuple[ModelBuilder, TakeReader]]:
        """Give the export's model builder for these clips, and a reader that works until the block ends."""
        index, record, settings = self.index, self.record, self.settings
        with sample_asset(self.asset, self._keyed, dependencies, settings, say) as (sampled, reader):
            placed = aligned(sampled, index, record) if self.is_added else sampled
            plan = _plan_as_exported(placed, reader, settings, clips, index, record)
            builder = plain_builder(plan, settings)
            for name, mesh in plan.rest.meshes.items():
                of_item = index.items[mesh.item].correctives if mesh.item in index.items else None
                if builder.node_names[name] in (of_item or index.correctives or ()):
                    builder.layouts[name] = builder.layout(name, has_correctives=True)
            yield builder, reader


def pose_as_exported(plan: Plan, reader: TakeReader, clip: str, index: Index) -> PosedTake:
    """Pose a clip's take with the root motion that the index tells of."""
    travel = index.clips[clip].root_motion
    return pose_take(plan, reader.motion(clip), root_motion=bool(travel), in_place=bool(travel and travel.in_place))


def verify_actor(
    asset: Asset, clips: Sequence[str], index: Index, source: SourceFile, dependencies: Dependencies, meter: Meter
) -> tuple[AssetReport, list[Problem]]:
    """Measure the asset's clips in the folder that `source` is seen from. All that is found is an error."""
    exported = AsExported(asset, index, source)
    asset, folder, record = exported.asset, source.folder, exported.record
    if exported.is_added:
        clips = [take.name for take in asset.takes if take.enabled and take.name in clips]
    problems = list(_not_exported(asset, clips, index))
    clips = [clip for clip in clips if clip in index.clips]

    read = lru_cache(maxsize=2 * len(index.items) + 2)(lambda name: read_model(folder / name))
    model_files = (index.model, *(item.file for item in index.items.values()))
    for name in model_files:
        read(name)  # One that cannot be read fails the asset, and not each clip.
    altered = {name for name in index.files() if file_digest(folder / name) != record.files.get(name, "")}

    errors: dict[str, list[MeshError]] = {}
    with exported.staged(clips, dependencies, meter.say) as (builder, reader):
        for clip in clips:
            is_as_exported = record.of(clip).inputs == exported.hashes.clips[clip] != ""
            is_as_exported &= altered.isdisjoint((*model_files, *index.files_of(clip)))
            problems += _wrong_length(builder.plan, clip, index)
            try:
                found = _measure(builder, reader, clip, index, read)
                errors[clip] = [_explained(e, record.of(clip), is_as_exported, index.tolerance_mm) for e in found]
            except KitbakeError as error:
                problems.append(error.problem)
            reader.release(clip)
            meter.advance()
    if not exported.is_added and not any(e.cause == _ALTERED.cause for found in errors.values() for e in found):
        problems += _off_at_rest(builder, index, read)

    report = written_report(asset, folder, index, record, clips, baked=())
    report = replace(report, clips=tuple(with_error(clip, errors.get(clip.name, ())) for clip in report.clips))
    problems += tolerance_problems(asset.name, errors)
    return report, [replace(problem, severity="error") for problem in problems]


def _plan_as_exported(
    asset: SampledAsset, reader: TakeReader, settings: Settings, clips: Sequence[str], index: Index, record: BuildRecord
) -> Plan:
    """Plan with the export's own findings, which gives the same nodes and the same order of vertices."""
    by_clip = {clip: record.traits_of(clip) for clip in clips if clip in record.clips}
    modes = tuple(entry.mode for entry in index.clips.values())
    plan = make_plan(asset, reader, settings, clips, CachedTraits(by_clip, record.traits(), modes, record.links_digest))
    return replace(plan, has_frames_clip="frames" in modes)


def _not_exported(asset: Asset, clips: Sequence[str], index: Index) -> Iterator[Problem]:
    items = [item.name for item in asset.items]
    for kind, wanted, present in (("clips", clips, index.clips), ("items", items, index.items)):
        if names := [name for name in wanted if name not in present]:
            yield Problem("not-exported", asset.name, f"The folder lacks the {kind} {some(names)}.", _AGAIN)


def _wrong_length(plan: Plan, clip: str, index: Index) -> Iterator[Problem]:
    """Compare the durations, since comparing frames would not show that a clip runs on past Blender's last."""
    take, fps = plan.asset.takes[clip], plan.rest.fps
    in_blender, in_folder = (take.end - take.start) / fps, index.clips[clip].duration
    if abs(in_folder - in_blender) > 0.01 / fps:
        cause = f"It lasts {in_blender:.4g} s in Blender and {in_folder:.4g} s in the folder."
        yield Problem("not-exported", f"{plan.asset.name}.{clip}", cause, _AGAIN)


def _measure(
    builder: ModelBuilder, reader: TakeReader, clip: str, index: Index, read: Callable[[str], Model]
) -> list[MeshError]:
    entry, posed = index.clips[clip], pose_as_exported(builder.plan, reader, clip, index)
    check = ClipCheck(builder, reader, clip, posed, ReferencePlayer(index, read, clip, posed.seconds))
    check.joints(with_mesh_nodes=False)
    meshes = [mesh for mesh in builder.plan.meshes_in(clip) if is_exported(mesh, index)]
    check.every_frame(meshes, builder.settings.blend_seam if entry.loop else 0)
    framed: set[str | None] = {name for name, item in index.items.items() if clip in (item.clips or ())}
    if entry.mode == "frames":
        framed.add(None)
    return check.errors({mesh.name for mesh in meshes if mesh.item in framed}, {})


def _off_at_rest(builder: ModelBuilder, index: Index, read: Callable[[str], Model]) -> Iterator[Problem]:
    """Compare the model itself. A static asset has no clip that would show it, and mesh frames play without it."""
    plan = builder.plan
    player = ReferencePlayer(index, read, None, np.zeros(1))
    for name, mesh in plan.rest.meshes.items():
        if not is_exported(mesh, index):
            continue
        positions = sum((key.value * key.positions for key in mesh.shape_keys), mesh.geometry.positions)
        to_model = plan.sources.to_model @ plan.rest.objects[name].matrix
        expected = transformed(to_model, positions[builder.layouts[name].vertices])
        distance = mesh_distance(player.vertices(mesh.item, builder.node_names[name], 0), expected, in_order=True)
        if not distance <= plan.tolerance:
            cause = f"At rest '{name}' is {in_mm(distance):g} mm from Blender."
            yield Problem("past-tolerance", plan.asset.name, cause, _AGAIN, object=name)


def is_exported(mesh: RestMesh, index: Index) -> bool:
    """Tell whether the mesh is the model's, or that of an item which the index has."""
    return mesh.item is None or mesh.item in index.items


def _explained(error: MeshError, recorded: ClipBuildRecord, is_as_exported: bool, tolerance_mm: float) -> MeshError:
    """Return the error with its true cause. Once something has changed, only one like the export's keeps its own."""
    if error.mm <= tolerance_mm:
        return MeshError(error.mesh, error.mm, error.frame)
    for earlier in recorded.misses:
        if earlier.mesh == error.mesh and earlier.cause and (is_as_exported or error.mm < 3 * earlier.mm):
            return replace(earlier, mm=error.mm, frame=error.frame)
    return error if is_as_exported and error.cause else replace(error, **_ALTERED._asdict())
