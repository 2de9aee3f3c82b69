"""The three things to do with the open file. Bad input comes back in the report, as problems of severity `error`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from ..core.problem import KitbakeError, Problem, some
from ..formats.index import index_paths, read_index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.assets import Asset, Library
from ..scene.blender.blend_file import open_path
from ..scene.blender.dependencies import Dependencies
from ..scene.blender.text import name_of
from ..scene.diagnostics.key_warnings import key_problems
from ..scene.diagnostics.rig_warnings import library_problems, setup_problems
from ..scene.diagnostics.split_assets import split_hints
from ..scene.discovery.find_assets import find_library
from ..scene.staging.stage import object_mode, shared_cleanup
from ..scene.storage.read_choices import read_choices
from .add_items import add_items
from .cache.build_record import ImageRecord, record_of
from .cache.previous_export import PreviousExport
from .cache.source_file import SourceFile
from .earlier_folders import has_added_to, left_behind, library_as_exported, library_for_adding, rule_of
from .engine_warnings import godot_project_hints, option_hints, unplayable_problems
from .export_actor import export_actor, plan_afresh
from .export_clip import planned_loopings
from .make_report import planned_report, repeated_image_hints, tolerance_problems, written_report
from .output.actor_folder import ActorFolder, sweep
from .output.file_names import folder_names
from .policy.add_clips import AddClips
from .policy.choose_policy import choose_policy
from .report import AssetReport, Meter, Progress, Report
from .sample_asset import sample_asset
from .settings import Settings, matches
from .verify_actor import verify_actor


@dataclass(frozen=True)
class _Task:
    """A task is one asset with the clips that were asked for, and what all assets of the file share."""

    asset: Asset
    clips: list[str]
    library: Library
    dependencies: Dependencies
    meter: Meter


_Outcome = tuple[AssetReport | None, Iterable[Problem]]


def export(
    directory: Path,
    settings: Settings,
    *,
    source: Path | None = None,
    progress: Progress | None = None,
    keeps_adding: bool = False,
    collection: str = "",
) -> Report:
    """Export each asset of the open file into a folder of its own in `directory`.

    `source` is the .blend to name in the index, where the open file is a copy of it. With `keeps_adding`, an actor that
    the file has added to before is added to again, whatever the settings say. With `collection`, the collection of that
    name is the only asset.
    """
    blend = source or open_path()
    directory = directory.absolute()
    if collection:
        settings = replace(settings, assets="collections")  # The index tells `verify` by this how to find the asset.
    hints: list[str] = []
    images: dict[str, dict[str, ImageRecord]] = {}

    @cache
    def folders(library: Library) -> dict[str, str]:
        sweep(directory)
        return folder_names((asset.name for asset in library.assets), directory)

    def work(task: _Task, settings: Settings) -> _Outcome:
        asset = task.asset
        path = directory / folders(task.library)[asset.name]
        this_file = SourceFile(blend, path)
        opened = partial(ActorFolder, path, waiting=lambda: task.meter.say("waiting for another export"))
        with opened() as folder:
            policy = choose_policy(asset, task.clips, _with_scale_as_number(settings, asset), folder, this_file)
            done = export_actor(policy, task.dependencies, task.meter)
        keyed = policy.keyed
        if isinstance(policy, AddClips) and policy.adds_items:
            with opened() as folder:
                previous = PreviousExport(folder, policy.previous.source)
                index, of_items = add_items(asset, settings, previous, task.dependencies, task.meter)
            done = replace(done, index=index, record=record_of(index), problems=(*done.problems, *of_items))
            keyed = KeyedChannels(asset)
        hints.extend(
            [*godot_project_hints(directory, policy.settings), *option_hints(keyed, settings, policy.settings)]
        )
        images[asset.name] = done.record.images or {}
        records = {clip: done.record.of(clip) for clip in done.clips}
        problems = [*done.problems, *(problem for record in records.values() for problem in record.problems)]
        problems += _unit_scale_problems(asset, policy.settings)
        problems += tolerance_problems(asset.name, {clip: record.misses for clip, record in records.items()})
        problems += unplayable_problems(path, done.index, done.record)
        added = this_file.added_items(done.index)
        return written_report(asset, path, done.index, done.record, done.clips, baked=done.baked, added=added), problems

    def add_or_export(task: _Task) -> _Outcome:
        adds = keeps_adding and has_added_to(directory / folders(task.library)[task.asset.name], blend)
        return work(task, replace(settings, add=True, replace=False) if adds else settings)

    with object_mode(), shared_cleanup():
        rule = rule_of(settings, blend, collection)
        if settings.add or keeps_adding:
            library = library_for_adding(directory, blend, rule, only_again=not settings.add)
        else:
            library = find_library(read_choices(), rule)
        library = _with_collection_problem(library, collection)
        hints += _hints(library, settings)
        report = _for_each_asset(add_or_export, library, settings.only, blend, progress)
    hints += repeated_image_hints(images)
    is_whole = report.assets and not (settings.only or collection)
    old = left_behind(directory, folders(library), blend) if is_whole else []
    problems = (*report.problems, *(replace(problem, file=report.file) for problem in old))
    return replace(report, problems=problems, hints=tuple(dict.fromkeys(hints)))


def describe(settings: Settings) -> Report:
    """Sample and plan each asset of the open file, and report what an export would write."""
    hints: list[str] = []

    def work(task: _Task) -> _Outcome:
        keyed = KeyedChannels(task.asset)
        problems = [*key_problems(task.asset, keyed), *_unit_scale_problems(task.asset, settings)]
        hints.extend(option_hints(keyed, settings, settings))
        with sample_asset(task.asset, keyed, task.dependencies, settings, task.meter.say) as (sampled, reader):
            plan = plan_afresh(sampled, reader, settings, task.clips)
            problems += [*plan.rest.problems, *plan.problems, *reader.driver_problems()]
            loopings = planned_loopings(plan, reader, settings, task.clips)
        return planned_report(task.asset, plan, loopings), problems

    with object_mode(), shared_cleanup():
        library = find_library(read_choices(), rule_of(settings, open_path()))
        hints += _hints(library, settings)
        report = _for_each_asset(work, library, settings.only, open_path(), None)
    return replace(report, hints=tuple(dict.fromkeys(hints)))


def verify(directory: Path, *, only: Sequence[str] = (), progress: Progress | None = None) -> Report:
    """Compare the open file with what was exported to `directory`, or with the one actor whose folder that is."""
    own_index = index_paths(directory)

    def work(task: _Task) -> _Outcome:
        name, found = task.asset.name, own_index
        if not found:
            folders = folder_names((asset.name for asset in task.library.assets), directory)
            found = index_paths(directory / folders[name])
        if not found:
            return None, [Problem("not-exported", name, f"It has no folder in {directory}.", "Export it.")]
        index = read_index(found[0])
        if index.name != name:
            return None, []
        source = SourceFile(open_path(), found[0].parent)
        return verify_actor(task.asset, task.clips, index, source, task.dependencies, task.meter)

    with object_mode(), shared_cleanup():
        library = library_as_exported(directory, open_path())
        report = _for_each_asset(work, library, only, open_path(), progress, with_warnings=False)
    if not report.assets and not report.failed:
        cause, remedy = "It holds no export of this file.", "Name the folder that was exported to."
        return replace(report, problems=(Problem("no-index", str(directory), cause, remedy, "error"),))
    return report


def _with_collection_problem(library: Library, collection: str) -> Library:
    """Put an error among the problems if a collection was asked for, and gives no asset."""
    if library.assets or not collection:
        return library
    cause = "No collection of this name holds a top-level object that is exported."
    remedy = "Put the armature or the topmost parent in it, enable that in renders, and tick it in the panel."
    return replace(library, problems=(Problem("nothing-to-export", collection, cause, remedy, "error"),))


def _hints(library: Library, settings: Settings) -> tuple[str, ...]:
    return split_hints(library.assets) if settings.assets == "objects" and not settings.only else ()


def _for_each_asset(
    work: Callable[[_Task], _Outcome],
    library: Library,
    only: Sequence[str],
    blend: Path | None,
    progress: Progress | None,
    *,
    with_warnings: bool = True,
) -> Report:
    """Do the work for each asset that matches `only`. An asset that fails costs only itself."""
    reports = []
    problems = [*library.problems, *library_problems()] if with_warnings else []
    if all(problem.code != "nothing-to-export" for problem in problems):
        problems += _unmatched(library, only, str(blend or "The unsaved file"))
    has_failed = any(problem.severity == "error" for problem in problems)
    chosen = [] if has_failed else _chosen(library, only)
    dependencies = Dependencies()
    meter = Meter(progress, sum(_steps(clips) for _, clips in chosen))
    for asset, clips in chosen:
        meter.begin(asset.name, _steps(clips))
        if with_warnings:
            problems += [*asset.problems, *setup_problems(asset)]
        try:
            report, found = work(_Task(asset, clips, library, dependencies, meter))
        except KitbakeError as error:
            report, found = None, [error.problem]
        except MemoryError:
            remedy = "Close other programs, or export fewer files at once."
            report, found = None, [Problem("out-of-memory", asset.name, "Memory has run out.", remedy, "error")]
        if report:
            reports.append(report)
        problems += found
    file = str(blend or "")
    named = (replace(problem, file=file) for problem in problems)
    return Report(file, tuple(reports), library.skipped, tuple(dict.fromkeys(named)))


def _with_scale_as_number(settings: Settings, asset: Asset) -> Settings:
    """Work `scene` out, so that the index keeps a factor that other files' clips can be added with."""
    return replace(settings, scale=f"{settings.scale_factor(asset.unit_scale):.12g}") if settings.scale else settings


def _unit_scale_problems(asset: Asset, settings: Settings) -> list[Problem]:
    """Warn of a Unit Scale that is being ignored unasked. Added clips have to take the scale of their actor."""
    if asset.unit_scale == 1 or settings.scale or settings.add:
        return []
    cause = f"Its Unit Scale is {asset.unit_scale:g}, but each unit is exported as a metre."
    cause += f" So all is {1 / asset.unit_scale:.4g} times the size that Blender's rulers show."
    remedy = "Export with --scale scene to apply it, or with --scale 1 if that size is meant."
    return [Problem("unit-scale", name_of(asset.scene), cause, remedy, setting=("scale", "scene"))]


def _steps(clips: Sequence[str]) -> int:
    """Count one step of progress for the asset, and for each clip one to sample it and one to bake it."""
    return 1 + 2 * len(clips)


def _chosen(library: Library, only: Sequence[str]) -> list[tuple[Asset, list[str]]]:
    chosen = []
    for asset in (asset for asset in library.assets if asset.enabled):
        is_whole = not only or matches(asset.name, only)
        clips = [take.name for take in asset.takes if take.enabled]
        clips = [clip for clip in clips if is_whole or matches(f"{asset.name}.{clip}", only)]
        if is_whole or clips:
            chosen.append((asset, clips))
    return chosen


def _left_out(library: Library) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in library.skipped:
        by_reason.setdefault(reason, []).append(f"'{name}'")
    return some([f"{some(names, 3)} ({reason})" for reason, names in by_reason.items()])


def _unmatched(library: Library, only: Sequence[str], file: str) -> list[Problem]:
    """Say why there is nothing to do. Of several patterns, one that matches nothing is only a warning."""
    everything = _chosen(library, ())
    if not everything:
        if library.assets:
            cause = "All of its assets are switched off."
            remedy = "Switch one on in the Kitbake panel."
        elif library.skipped:
            cause = f"Nothing in it is an asset: {_left_out(library)}."
            remedy = "Put a mesh in a scene and enable it in renders, or make one an asset in the Kitbake panel."
        else:
            cause = "It holds no mesh, and no armature with an action."
            remedy = "Check that its objects are in a scene and enabled in renders."
        return [Problem("nothing-to-export", file, cause, remedy, "error")]
    names = [asset.name for asset, _ in everything]
    names += [f"{asset.name}.{clip}" for asset, clips in everything for clip in clips]
    idle = [pattern for pattern in only if not _chosen(library, [pattern])]
    remedy = f"Use one of its names: {some(names, 12)}."
    problems = [Problem("no-match", file, f"Nothing in it matches '{pattern}'.", remedy) for pattern in idle]
    return [replace(problem, severity="error") for problem in problems] if len(idle) == len(only) else problems
