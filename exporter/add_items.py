"""The steps that add the open file's items to another file's actor, whose own files stay as they are if they can."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ..core.problem import Problem
from ..formats.index import Index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.assets import Asset
from ..scene.blender.dependencies import Dependencies
from .adapt_files import adapt_files
from .bake.model_builder import ModelBuilder, plain_builder
from .bake.pose_take import pose_as_exported
from .cache.added_items import AddedItem, with_added_items
from .cache.build_record import BuildRecord
from .cache.input_hashes import hash_inputs
from .cache.previous_export import PreviousExport
from .cache.stored_textures import EarlierBakes, bake_records
from .check.magnification import Fineness
from .digest import digest_of
from .export_clip import ClipExporter
from .fit.fitter import Fitter, Start
from .make_report import tolerance_problems
from .multi_file import add_warnings, extend_actor, item_part, item_records, kept_clips, kept_items
from .multi_file.existing_actor import ExistingActor
from .output.file_names import FileNames
from .output.index_builder import item_entry, with_item_fits
from .output.write_files import write_glb, write_targets
from .plan.motion_traits import CachedTraits
from .plan.plan import Plan, make_plan
from .plan.sampled_asset import ActorNodes, SampledAsset, TakeReader
from .report import MeshError, Meter
from .sample_asset import sample_asset
from .settings import Settings


@dataclass(frozen=True, eq=False)
class _Draft:
    """A draft is the actor without its added items, and those of the open file. Their files are staged."""

    index: Index
    record: BuildRecord
    items: dict[str, AddedItem]


def add_items(
    asset: Asset, settings: Settings, previous: PreviousExport, dependencies: Dependencies, meter: Meter
) -> tuple[Index, list[Problem]]:
    """Add, update and remove the open file's items. Returns the whole index, and warnings.

    The folder changes as a whole or not at all.
    """
    index, record = previous.index, previous.record
    names = item_part.addable_items(asset, with_added_items(index, previous.added), previous.source)
    earlier = [name for name, item in previous.added.items() if name in names or previous.source.is_this(item.source)]
    part, settings = item_part.item_part(asset, names, index, record), item_part.item_settings(record, settings)
    keyed = KeyedChannels(part)
    hashes = hash_inputs(part, keyed, settings)

    def inputs(index: Index, record: BuildRecord) -> str:
        """Hash the file's part, and all that it takes from the actor."""
        clips = [(entry.file, previous.folder.digest(entry.file), entry.loop) for entry in index.clips.values()]
        return hashes.model and digest_of(hashes.model, hashes.clips, index.tree, clips, record.links, record.placement)

    if settings.force or not _are_up_to_date(previous, earlier, names, inputs(index, record)):
        draft = _Draft(index, record, {})
        if names:
            draft = _stage(part, keyed, settings, previous, earlier, dependencies, meter)
            adapt_files(previous, with_added_items(draft.index, previous.added | draft.items), settings)
        digest = inputs(draft.index, draft.record)
        previous.added = {name: item for name, item in previous.added.items() if name not in earlier}
        for name, item in draft.items.items():
            previous.added[name] = item._replace(record=replace(item.record, inputs=digest))
        if draft.index.tree != index.tree:
            write_targets(previous.folder, draft.index, settings)
        index, record = previous.commit(previous.folder.previous_name, draft.index, draft.record)
    return with_added_items(index, previous.added), list(_problems(previous, index, record, names))


def _are_up_to_date(previous: PreviousExport, earlier: Sequence[str], names: Sequence[str], inputs: str) -> bool:
    items = [previous.added[name] for name in earlier]
    return set(earlier) == set(names) and all(
        item.record.inputs == inputs != ""
        and item.record.outdated is None
        and item.source == previous.source.text
        and previous.is_intact(item.entry.files())
        for item in items
    )


def _stage(
    part: Asset,
    keyed: KeyedChannels,
    settings: Settings,
    previous: PreviousExport,
    earlier: Sequence[str],
    dependencies: Dependencies,
    meter: Meter,
) -> _Draft:
    existing = ExistingActor(previous)
    existing.require_whole(previous.index.clips, with_items=False)
    nodes = ActorNodes(existing.tree.logical, existing.rest_worlds)
    is_keyed = item_part.moves_its_object(part, keyed)
    others = {name: item for name, item in previous.added.items() if name not in earlier}
    with ExitStack() as stack:
        sampling = sample_asset(part, keyed, dependencies, settings, meter.say, EarlierBakes(previous))
        asset, reader = stack.enter_context(sampling)
        asset = item_part.on_actor(asset, previous.index, previous.record, nodes, is_keyed=is_keyed)
        clips = [take.name for take in part.takes if take.enabled and take.name not in previous.misfits]
        drafter = _Drafter(previous, existing, settings, reader, Fitter(reader, settings, stack, meter.say), clips)
        while not (draft := drafter.draft(asset, others, meter)):
            previous.folder.unstage()
    return draft


class _Drafter:
    """This keeps what one attempt at staging the items learns for the next."""

    def __init__(
        self,
        previous: PreviousExport,
        existing: ExistingActor,
        settings: Settings,
        reader: TakeReader,
        fitter: Fitter,
        clips: list[str],
    ) -> None:
        self._previous = previous
        self._existing = existing
        self._settings = settings
        self._reader = reader
        self._fitter = fitter
        self._clips = clips  # Those that the file plays as the actor does.
        self._earlier = dict(previous.added)
        self._fineness = Fineness()

    def draft(self, asset: SampledAsset, others: dict[str, AddedItem], meter: Meter) -> _Draft | None:
        """Stage the items beside the `others`, or return None to start again."""
        previous, settings, fitter, folder = self._previous, self._settings, self._fitter, self._previous.folder
        previous.added = dict(others)

        # Plan on the actor's tree, and give that the joints and slots that it lacks.
        cached = CachedTraits(kept=item_part.tree_traits(previous.record), unfit=fitter.unfit)
        plan = make_plan(asset, self._reader, settings, self._clips, cached)
        self._existing.refuse_other_rig(plan)
        self._existing.adopt(plan.tree.shared)
        builder = plain_builder(plan, settings)
        posed = {c: pose_as_exported(plan, self._reader.motion(c), previous.index.clips[c]) for c in self._clips}
        index, record = extend_actor.extend(previous, self._existing, builder, posed)

        # Leave out the clips that this file plays otherwise, and see whose keys are too coarse.
        matches = {
            c: extend_actor.match_clip(plan, self._existing, previous, index.clips[c], posed.get(c))
            for c in index.clips
        }
        if not all(matches[clip].is_same for clip in self._clips):
            self._clips = [clip for clip in self._clips if matches[clip].is_same]
            return None
        reach = item_records.far_reach(plan, {number for match in matches.values() for number in match.too_far})
        coarse = [clip for clip, match in matches.items() if match.too_far]
        record = extend_actor.with_coarse_clips(record, coarse, reach)

        # Fit, and stage each item's file.
        start = Start({}, may_refit=True)
        fit = fitter.fit(builder, self._clips, start)
        if fitter.gives_up(plan, fit):
            return None
        builder = ModelBuilder(plan, builder.bindings, settings, fit.meshes) if fit.meshes else builder
        own = with_item_fits(self._with_entries(index, plan), builder)
        exporter = ClipExporter(builder, self._reader, own, folder, self._fineness.factors)
        for name, entry in own.items.items():
            write_glb(folder, entry.file, builder.item(name), exporter.precision_of(entry.file))

        # Bake what they have for each clip, and check them on the actor's own file of it.
        by_clip: dict[str, list[MeshError]] = {}
        for clip in self._clips:
            meter.say(clip)
            exporter.refuse_too_large(clip)
            errors = exporter.export_items(clip, fit.clips.pop(clip), meter.say)
            if self._fineness.rises_for(clip, exporter.compression.magnified):
                return None
            if clip not in coarse and fitter.takes_on(builder, clip, errors, start):
                return None
            # Where the keys are to blame, the clip has the warning.
            by_clip[clip] = [MeshError(e.mesh, e.mm, e.frame) for e in errors] if clip in coarse else errors

        items = {}
        # No .blend has the action of a retargeted clip.
        unplayed = [clip for clip in index.clips if clip not in self._clips and not record.of(clip).retargeted]
        of_the_file = [*plan.rest.problems, *plan.problems, *self._reader.driver_problems()]
        for name, entry in exporter.index.items.items():
            made = item_records.record_item(builder, name, entry, record, by_clip, reach, self._earlier.get(name))
            problems = (*of_the_file, *add_warnings.unplayed(builder, name, unplayed, index.source))
            items[name] = AddedItem(entry, replace(made, problems=problems, bakes=bake_records(plan.rest.baked)))
            of_the_file = []  # The first item keeps them.
        return _Draft(index, record, items)

    def _with_entries(self, index: Index, plan: Plan) -> Index:
        """Return the index with the planned items and no others, under names that no other file has."""
        previous = self._previous
        taken = [
            *previous.folder.foreign_names(),
            previous.folder.previous_name,
            *index.files(),
            *previous.added_files(),
        ]
        names = FileNames(taken)
        files = {name: names.claim(f"{name}@{index.name}", ".glb") for name in plan.items}
        entries = {name: item_entry(plan, name, file, names) for name, file in files.items()}
        return replace(index, items={name: replace(e, source=previous.source.text) for name, e in entries.items()})


def _problems(previous: PreviousExport, index: Index, record: BuildRecord, names: Sequence[str]) -> Iterator[Problem]:
    misses: dict[str, list[MeshError]] = {}
    for item in (previous.added[name] for name in names if name in previous.added):
        yield from item.record.problems
        for clip, errors in (item.record.misses or {}).items():
            misses.setdefault(clip, []).extend(errors)
    yield from tolerance_problems(index.name, misses)
    yield from kept_clips.outdated_clips(previous.folder, index, record, list(index.clips))
    yield from kept_items.outdated_items(previous, index, record)
    yield from previous.engine_problems
