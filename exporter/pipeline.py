"""The three things to do with the open file. Bad input comes back in the report, as problems of severity `error`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from ..core.problem import KitbakeError, Problem, some
from ..formats.index import index_paths, read_index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.assets import Asset, Library
from ..scene.blender.blend_file import open_path
from ..scene.blender.dependencies import Dependencies
from ..scene.diagnostics import rig_warnings as health
from ..scene.discovery.find_assets import find_library
from ..scene.staging.stage import object_mode, staged
from ..scene.storage.read_choices import read_choices
from . import make_report as summary
from .add_clips import AddClips
from .cache.build_record import record_of
from .cache.previous_export import PreviousExport
from .cache.source_file import SourceFile
from .export_actor import ActorExport
from .multi_file.match_rig import as_guest, has_added, takes_over
from .output.actor_folder import ActorFolder, sweep
from .output.file_names import folder_names
from .plan.plan import CachedTraits, make_plan
from .plan.sampled_asset import SampledAsset
from .report import AssetReport, Meter, Progress, Report
from .settings import Settings
from .verify_actor import verify_asset

_Outcome = tuple[AssetReport | None, Iterable[Problem]]
_Work = Callable[[Library, Asset, list[str], Dependencies, Meter], _Outcome]


def export(
    directory: Path, settings: Settings, *, source: Path | None = None, progress: Progress | None = None
) -> Report:
    """`source` is the .blend to name in the index, where the open file is a copy of it."""
    blend, directory = source or open_path(), directory.absolute()

    @cache
    def folders(library: Library) -> dict[str, str]:
        sweep(directory)
        return folder_names((asset.name for asset in library.assets), directory)

    def work(library: Library, asset: Asset, clips: list[str], dependencies: Dependencies, meter: Meter) -> _Outcome:
        path = directory / folders(library)[asset.name]
        with ActorFolder(path, waiting=lambda: meter.say("waiting for another export")) as folder:
            done = _exporter(asset, clips, settings, folder, SourceFile(blend, path), meter).run(dependencies)
        notes = {clip: done.notes.of(clip) for clip in done.clips}
        problems = [*done.problems, *(p for clip in notes.values() for p in clip.problems)]
        problems += summary.miss_problems(asset.name, {clip: found.misses for clip, found in notes.items()})
        return summary.written(asset, path, done.index, done.notes, done.clips, done.baked), problems

    return _for_each_asset(work, settings.only, blend, progress)


def describe(settings: Settings) -> Report:
    """What an export would write."""

    def work(_: Library, asset: Asset, clips: list[str], dependencies: Dependencies, meter: Meter) -> _Outcome:
        keyed = KeyedChannels(asset)
        problems = health.key_problems(asset, keyed)
        with staged(asset, keyed, dependencies, settings.pre_roll) as stage:
            plan = make_plan(SampledAsset(stage, settings.tolerance, meter.say), settings, clips, CachedTraits({}))
            problems += [*plan.survey.problems, *plan.problems, *health.driver_problems(asset, stage.needed)]
        return summary.planned(asset, plan), problems

    return _for_each_asset(work, settings.only, open_path(), None)


def verify(directory: Path, *, only: Sequence[str] = (), progress: Progress | None = None) -> Report:
    """`directory` is what was exported to, or one actor's folder in it."""
    own_index = index_paths(directory)

    def work(library: Library, asset: Asset, clips: list[str], dependencies: Dependencies, meter: Meter) -> _Outcome:
        found = own_index or index_paths(
            directory / folder_names((a.name for a in library.assets), directory)[asset.name]
        )
        if not found:
            return None, [Problem("not-exported", asset.name, f"It has no folder in {directory}.", "Export it.")]
        index = read_index(found[0])
        if index.name != asset.name:
            return None, []
        source, notes = SourceFile(open_path(), found[0].parent), record_of(index)
        is_guest = bool(notes.links) and has_added(index, source)
        if is_guest:
            asset = as_guest(asset, index, notes, source)
            clips = [take.name for take in asset.takes if take.enabled and take.name in clips]
        return verify_asset(asset, clips, found[0].parent, index, dependencies, meter, is_guest=is_guest)

    report = _for_each_asset(work, only, open_path(), progress, with_warnings=False)
    if not report.assets and not report.failed:
        problem = Problem(
            "no-index",
            str(directory),
            "It holds no export of this file.",
            "Name the folder that was exported to.",
            "error",
        )
        return replace(report, problems=(problem,))
    return report


def _exporter(
    asset: Asset, clips: list[str], settings: Settings, folder: ActorFolder, source: SourceFile, meter: Meter
) -> ActorExport | AddClips:
    """By whose actor the folder holds."""
    owner = folder.previous.source if folder.previous else source.text
    is_foreign = not source.is_this(owner)
    previous = PreviousExport(folder, source, ignore=is_foreign and settings.replace)
    if is_foreign and settings.add:
        kind = ActorExport if takes_over(asset, previous, source) else AddClips
        return kind(asset, clips, settings, previous, source, meter)
    if is_foreign and source.exists(owner) and not settings.replace:
        cause = f"Its folder was exported from another file, {source.path(owner)}."
        remedy = "Use --add to put these clips beside that file's, --replace to replace it, or another folder."
        raise KitbakeError("other-source", asset.name, cause, remedy)
    return ActorExport(asset, clips, replace(settings, add=False), previous, source, meter)


def _for_each_asset(
    work: _Work, only: Sequence[str], blend: Path | None, progress: Progress | None, *, with_warnings: bool = True
) -> Report:
    """An asset that fails costs only itself."""
    name, reports = str(blend or "The unsaved file"), []
    with object_mode():
        library = find_library(read_choices())
        problems = [*library.problems, *health.library_problems()] if with_warnings else []
        chosen = _chosen(library, only)
        problems += _unmatched(library, only, name)
        if any(problem.severity == "error" for problem in problems):
            chosen = []
        dependencies, meter = Dependencies(), Meter(progress, sum(1 + 2 * len(clips) for _, clips in chosen))
        for asset, clips in chosen:
            meter.begin(asset.name, 1 + 2 * len(clips))
            problems += [*asset.problems, *health.setup_problems(asset)] if with_warnings else []
            try:
                report, found = work(library, asset, clips, dependencies, meter)
                reports += [report] if report else []
                problems += found
            except KitbakeError as error:
                problems.append(error.problem)
    named = (replace(problem, file=str(blend or "")) for problem in problems)
    return Report(str(blend or ""), tuple(reports), library.skipped, tuple(dict.fromkeys(named)))


def _matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name, pattern)


def _chosen(library: Library, only: Sequence[str]) -> list[tuple[Asset, list[str]]]:
    chosen = []
    for asset in (asset for asset in library.assets if asset.enabled):
        is_whole = not only or any(_matches(pattern, asset.name) for pattern in only)
        clips = [take.name for take in asset.takes if take.enabled]
        clips = [clip for clip in clips if is_whole or any(_matches(p, f"{asset.name}.{clip}") for p in only)]
        if is_whole or clips:
            chosen.append((asset, clips))
    return chosen


def _unmatched(library: Library, only: Sequence[str], file: str) -> list[Problem]:
    """Of several patterns, one that matches nothing is only a warning."""
    everything = _chosen(library, ())
    if not everything:
        cause = (
            "All of its assets are switched off."
            if library.assets
            else "It holds no mesh, and no armature with an action."
        )
        remedy = (
            "Switch one on in the Kitbake panel."
            if library.assets
            else "Check that its objects are in a scene and enabled in renders."
        )
        return [Problem("nothing-to-export", file, cause, remedy, "error")]
    names = [asset.name for asset, _ in everything] + [f"{a.name}.{clip}" for a, clips in everything for clip in clips]
    idle = [pattern for pattern in only if not _chosen(library, [pattern])]
    remedy = f"Use one of its names: {some(names, 12)}."
    problems = [Problem("no-match", file, f"Nothing in it matches '{pattern}'.", remedy) for pattern in idle]
    return [replace(problem, severity="error") for problem in problems] if len(idle) == len(only) else problems
