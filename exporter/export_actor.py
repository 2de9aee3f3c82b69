"""The steps of one asset's export, in order."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..formats.gltf import meshopt
from ..formats.index import Index
from ..scene.blender.dependencies import Dependencies
from .adapt_files import adapt_files
from .bake.model_builder import ModelBuilder, plain_builder
from .cache.added_items import with_added_items
from .cache.build_record import as_texts
from .cache.plan_hashes import plan_digest, record_plan
from .cache.stored_fits import fit_records
from .cache.stored_textures import EarlierBakes, bake_records, image_records
from .check.magnification import Fineness
from .export_clip import ClipExporter
from .fit.fitter import Fitter, Start
from .multi_file.convert_files import rebind_weights
from .output.file_names import FileNames
from .output.index_builder import draft_index, items_at_rest, with_fits, without_tracks
from .output.write_files import write_models, write_targets
from .plan.motion_traits import CachedTraits
from .plan.plan import Plan, make_plan
from .plan.sampled_asset import SampledAsset, TakeReader
from .policy.export_policy import Draft, ExportedActor, ExportPolicy
from .report import Meter
from .sample_asset import sample_asset
from .settings import Settings


def export_actor(policy: ExportPolicy, dependencies: Dependencies, meter: Meter) -> ExportedActor:
    """Export the policy's asset into its folder, which changes as a whole or not at all.

    The policy says which clips are baked, and how they go together with what the folder holds.
    """
    settings, previous, folder = policy.settings, policy.previous, policy.previous.folder

    if settings.compress:
        meshopt.require_library("--compress")

    # Compare: hashes of the inputs tell whether there is anything to do.
    if policy.is_up_to_date():
        previous.renew_engine_files()
        return policy.result(previous.index, previous.record, baked=())

    # Sample: read the asset at rest, and play the takes that have changed.
    with ExitStack() as stack:
        sampling = sample_asset(policy.asset, policy.keyed, dependencies, settings, meter.say, EarlierBakes(previous))
        asset, reader = stack.enter_context(sampling)
        asset, fitter = policy.align(asset), Fitter(reader, settings, stack, meter.say)
        changed = [clip for clip in policy.clips if not policy.is_unchanged(clip)]
        if asset.rest.meshes_of(None):  # The check needs a mesh.
            reader.expect(changed)
        for clip in policy.clips:
            if clip in changed:
                fitter.sample(asset, clip)
            meter.advance()
        fineness = policy.fineness()
        while not (draft := _draft(policy, asset, reader, fitter, fineness, meter)):
            folder.unstage()

    # Write: join the clips that stay, derive further files, and put all in place with the index last.
    index_name, index, record = policy.combine(draft)
    _rebind_staying_clips(policy, draft, index)
    adapt_files(previous, with_added_items(index, previous.added), settings)
    record = replace(record, problems=(*record.problems, *write_targets(folder, index, settings)))
    return policy.result(*previous.commit(index_name, index, record), baked=draft.baked)


def _draft(
    policy: ExportPolicy,
    asset: SampledAsset,
    reader: TakeReader,
    fitter: Fitter,
    fineness: Fineness,
    meter: Meter,
) -> Draft | None:
    """Stage the actor's files, or return None to start again with what the policy, fitter or fineness has learnt."""
    settings, previous, folder = policy.settings, policy.previous, policy.previous.folder

    # Plan, name the files, and see which clips have to be baked.
    plan = make_plan(asset, reader, settings, policy.clips, replace(policy.cached_traits(), unfit=fitter.unfit))
    builder = plain_builder(policy.accept(plan, reader), settings)
    plan, record = builder.plan, record_plan(builder, previous.source)
    record = replace(record, magnified=fineness.factors or None)
    if policy.take_on_stale_clips(record):
        return None
    names = FileNames([*folder.foreign_names(), *policy.reserved_names(), *previous.added_files()])
    index, digest = draft_index(plan, previous.source.text, names, settings.engine), plan_digest(record)
    baked = tuple(clip for clip in policy.clips if not policy.is_reusable(clip, plan, index, digest))

    # Fit the meshes that plain skinning misses. Where that falls short, a new fit or mesh frames may do better.
    if not (start := policy.fit_start(builder, record, baked)):
        return None
    fit = fitter.fit(builder, baked, start)
    if not start.limit and ((fit.may_improve and policy.fit_anew()) or fitter.gives_up(plan, fit)):
        return None
    if fit.meshes:
        builder = ModelBuilder(plan, builder.bindings, settings, fit.meshes)
        kept = {name: own for name, own in (previous.record.fits or {}).items() if name in start.earlier}
        index, record = with_fits(index, builder), replace(record, fits=fit_records(builder, kept))

    # Stage the model and the items.
    exporter = ClipExporter(builder, reader, index, folder, fineness.factors)
    for clip in baked:
        exporter.refuse_too_large(clip)
    files = {index.model: builder.model(is_actor=bool(policy.clips or policy.kept))}
    files |= {item.file: builder.item(name) for name, item in index.items.items()}
    textures = write_models(
        folder, files, index.name, names, shares_textures=settings.shared_textures, precision_of=exporter.precision_of
    )
    images = image_records(files.values(), are_shared=settings.shared_textures)
    record = replace(record, bakes=bake_records(plan.rest.baked), images=images)

    # Bake, reduce and check each clip.
    entries, records = {}, {}
    for clip in policy.clips:
        meter.say(clip)
        if clip in baked:
            entry, clip_record = exporter.export(
                clip, fit.clips.pop(clip), meter.say, may_keep=policy.may_keep_file(clip, index, record)
            )
            if fitter.samples_again(clip, clip_record.misses) or fitter.takes_on(
                builder, clip, clip_record.misses, start
            ):
                return None
            if fineness.rises_for(clip, exporter.compression.magnified):
                return None
            clip_record = replace(clip_record, magnified=fineness.of(clip))
            reader.release(clip)
            clip_record = replace(clip_record, projected=bool(start.limit and clip_record.misses[0].cause) or None)
        else:
            entry, clip_record = previous.index.clips[clip], previous.record.of(clip)
            exporter.index = without_tracks(exporter.index, clip, items_at_rest(previous.index, clip))
        entries[clip] = replace(entry, source=index.source)
        records[clip] = replace(
            clip_record,
            inputs=policy.hashes.clips[clip],
            take=policy.hashes.takes[clip],
            plan=digest,
            traits=as_texts(plan.traits.by_clip[clip]),
            linked=asset.takes[clip].is_linked or None,
            outdated=None,
        )
        meter.advance()
    index = replace(exporter.index, clips=entries, textures=textures)
    return Draft(builder, names, index, record, records, baked, tuple(reader.driver_problems()))


def plan_afresh(asset: SampledAsset, reader: TakeReader, settings: Settings, clips: Sequence[str]) -> Plan:
    """Return the plan of an export into an empty folder. Only a fit tells where preferring bones succeeds."""
    with ExitStack() as stack:
        fitter = Fitter(reader, settings, stack, lambda _: None)
        while (plan := make_plan(asset, reader, settings, clips, CachedTraits(unfit=fitter.unfit))).preferred:
            if not fitter.gives_up(plan, fitter.fit(plain_builder(plan, settings), clips, Start({}, may_refit=True))):
                break
        return plan


def _rebind_staying_clips(policy: ExportPolicy, draft: Draft, index: Index) -> None:
    """Give the files that were not baked weights for the correctives that the model and the items now have."""
    previous, builder = policy.previous, draft.builder
    staying = [clip for clip in index.clips if clip not in draft.baked and clip not in previous.misfits]
    if index.correctives != previous.index.correctives:
        for entry in (entry for clip in staying if (entry := index.clips[clip]).mode == "bones"):
            rebind_weights(previous.folder, entry.file, builder.stand_ins(None))
    for name in index.items.keys() & previous.index.items.keys():
        item = index.items[name]
        if item.tracks and item.correctives != previous.index.items[name].correctives:
            for clip in item.tracks.keys() & staying:
                rebind_weights(previous.folder, item.tracks[clip], builder.stand_ins(name))
