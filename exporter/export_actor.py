"""The steps of one asset's export, in order."""

from dataclasses import replace

from ..scene.blender.dependencies import Dependencies
from .bake.model_builder import ModelBuilder
from .cache.build_record import as_texts
from .cache.plan_hashes import plan_digest, record_plan
from .export_clip import ClipExporter
from .mesh.skin_weights import bind_skins
from .output.file_names import FileNames
from .output.index_builder import draft_index
from .output.write_files import write_models, write_targets
from .plan.plan import make_plan
from .policy.export_policy import Draft, ExportedActor, ExportPolicy
from .report import Meter
from .sample_asset import sample_asset


def export_actor(policy: ExportPolicy, dependencies: Dependencies, meter: Meter) -> ExportedActor:
    """Export the policy's asset into its folder, which changes as a whole or not at all.

    The policy says which clips are baked, and how they go together with what the folder holds.
    """
    settings, previous, folder = policy.settings, policy.previous, policy.previous.folder

    # Compare: hashes of the inputs tell whether there is anything to do.
    if policy.is_up_to_date():
        return policy.result(previous.index, previous.record, baked=())

    # Sample: read the asset at rest, and play the takes that have changed.
    with sample_asset(policy.asset, policy.keyed, dependencies, settings, meter.say) as (asset, reader):
        asset = policy.align(asset)
        for clip in policy.clips:
            if not policy.is_unchanged(clip):
                reader.motion(clip)
            meter.advance()

        # Plan, fit the skins and build the model. That is done again if it turns out to need more clips baked.
        while True:
            plan = make_plan(asset, reader, settings, policy.clips, policy.cached_traits())
            plan = policy.accept(plan, reader)
            builder = ModelBuilder(plan, bind_skins(plan.skinned_meshes(), settings.weights), settings)
            record = record_plan(builder, previous.source)
            if not policy.take_on_stale_clips(record):
                break

        # Name the files, and stage the model and the items.
        names = FileNames([*folder.foreign_names(), *policy.reserved_names()])
        index = draft_index(plan, previous.source.text, names)
        exporter = ClipExporter(builder, reader, index, folder)
        digest = plan_digest(record)
        baked = tuple(clip for clip in policy.clips if not policy.is_reusable(clip, plan, index, digest))
        for clip in baked:
            exporter.refuse_too_large(clip)
        textures = write_models(folder, builder, index, names, is_actor=bool(policy.clips or policy.kept))

        # Bake, reduce and check each clip.
        entries, records = {}, {}
        for clip in policy.clips:
            meter.say(clip)
            if clip in baked:
                entry, clip_record = exporter.export(clip, meter.say)
            else:
                entry, clip_record = previous.index.clips[clip], previous.record.of(clip)
            entries[clip] = replace(entry, source=index.source)
            records[clip] = replace(
                clip_record,
                inputs=policy.hashes.clips[clip],
                plan=digest,
                traits=as_texts(plan.traits.by_clip[clip]),
                linked=asset.takes[clip].is_linked or None,
                outdated=None,
            )
            meter.advance()
        index = replace(index, clips=entries, textures=textures)
        draft = Draft(builder, names, index, record, records, tuple(reader.driver_problems()))

    # Write: join the clips that stay, derive further files, and put all in place with the index last.
    index_name, index, record = policy.combine(draft)
    record = replace(record, problems=(*record.problems, *write_targets(folder, index)))
    return policy.result(*previous.commit(index_name, index, record), baked=baked)
