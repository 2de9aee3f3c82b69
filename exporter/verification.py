"""An exported actor against Blender, on every frame."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ..core.problem import KitbakeError, Problem, some
from ..formats.gltf_read import read_model
from ..formats.index import Index
from ..scene.channels import Keyed
from ..scene.dependencies import Dependencies
from ..scene.library import Asset
from ..scene.stage import staged
from .check import Check, Miss
from .footage import Footage
from .meter import Meter
from .models import Models
from .notes import ClipNotes, Notes, notes_of
from .plan import Earlier, make_plan
from .played import Played
from .posed import pose_take
from .report import AssetReport
from .summary import measured, miss_problems, written

_ALTERED = "a change to the files or to the .blend since the export"


def verify_asset(
    asset: Asset, clips: Sequence[str], folder: Path, index: Index, dependencies: Dependencies, meter: Meter
) -> tuple[AssetReport, list[Problem]]:
    notes, problems = notes_of(index), []
    settings = replace(notes.stored_settings(), tolerance=notes.settings.get("tolerance", index.tolerance_mm))
    if lacking := [clip for clip in clips if clip not in index.clips]:
        cause = f"The folder lacks the clips {some(lacking)}."
        problems.append(Problem("not-exported", asset.name, cause, "Export it again."))
    clips = [clip for clip in clips if clip in index.clips]
    read = lru_cache(maxsize=2 * len(index.items) + 2)(lambda name: read_model(folder / name))
    for name in (index.model, *(item.file for item in index.items.values())):
        read(name)
    misses: dict[str, list[Miss]] = {}
    with staged(asset, Keyed(asset), dependencies, settings.pre_roll) as stage:
        footage = Footage(stage, settings.tolerance, meter.say)
        # The export's own findings give the same nodes and the same order of vertices.
        inherited = frozenset(notes.facts)
        known = {clip: notes.facts_of(clip) for clip in clips if clip in notes.clips}
        modes = tuple(entry.mode for entry in index.clips.values())
        plan = make_plan(footage, settings, clips, Earlier(known, inherited, modes, notes.links_digest))
        models = Models(plan, footage.still, settings, "frames" in modes)
        for clip in clips:
            try:
                take, entry = footage.takes[clip], index.clips[clip]
                motion = footage.motion(clip)
                in_place = entry.root_motion is not None and entry.root_motion.in_place
                posed = pose_take(
                    plan,
                    replace(take, root_motion=entry.root_motion is not None),
                    motion,
                    replace(settings, in_place=in_place),
                )
                check = Check(footage, models, take, posed, Played(index, read, clip, posed.seconds))
                check.joints(with_meshes=False)
                parts = [name for name in plan.parts_in(clip) if _is_exported(plan.survey.parts[name].item, index)]
                check.every_frame(parts, settings.blend_seam if entry.loop else 0)
                misses[clip] = [_explained(miss, notes, clip, index) for miss in check.misses([])]
            except KitbakeError as error:
                problems.append(error.problem)
            footage.release(clip)
            meter.advance()
    report = written(asset, folder, index, notes, clips, ())
    report = replace(report, clips=tuple(measured(clip, misses.get(clip.name, ())) for clip in report.clips))
    return report, problems + [replace(problem, severity="error") for problem in miss_problems(asset.name, misses)]


def _is_exported(item: str | None, index: Index) -> bool:
    return item is None or item in index.items


def _explained(miss: Miss, notes: Notes, clip: str, index: Index) -> Miss:
    """A miss that the export knew nothing of, and that the mesh gives no reason for, has come about since."""
    if miss.mm <= index.tolerance_mm:
        return replace(miss, cause="", remedy="")
    told = [m for m in notes.clips.get(clip, ClipNotes()).misses if m.mesh == miss.mesh and m.cause]
    if told and miss.mm < 3 * told[0].mm:
        return replace(miss, cause=told[0].cause, remedy=told[0].remedy)
    return replace(miss, cause=_ALTERED, remedy="Export it again.")
