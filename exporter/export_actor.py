"""One asset's export from its own file: what to bake, what to leave alone, and the index that ties it together."""

from collections.abc import Sequence
from dataclasses import replace

from ..formats.index import SUFFIX, Index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.animation.linked_data import is_linked
from ..scene.assets import Asset
from ..scene.blender.dependencies import Dependencies
from ..scene.diagnostics import rig_warnings as health
from ..scene.staging.stage import staged
from .bake.model_builder import ModelBuilder
from .cache.build_record import BuildRecord, RecordedClip
from .cache.input_hashes import hash_inputs
from .cache.plan_hashes import actor_notes, plan_digest
from .cache.previous_export import Exported, PreviousExport
from .cache.source_file import SourceFile
from .export_clip import Baker
from .multi_file import kept_clips as foreign
from .multi_file.match_rig import ExistingActor
from .output.file_names import FileNames
from .output.index_builder import draft_index, stage_models, with_clips_of
from .plan.plan import CachedTraits, Plan, make_plan
from .plan.sampled_asset import SampledAsset
from .report import Meter
from .settings import Settings


class ActorExport:
    """With `settings.add` it takes over an actor that another file has begun, and that file's clips stay."""

    def __init__(
        self,
        asset: Asset,
        clips: Sequence[str],
        settings: Settings,
        previous: PreviousExport,
        source: SourceFile,
        meter: Meter,
    ) -> None:
        self._asset, self._settings, self._previous = asset, settings, previous
        self._source, self._meter = source, meter
        self._keyed = KeyedChannels(asset)
        self._inputs = hash_inputs(asset, self._keyed, settings)
        self._problems = health.key_problems(asset, self._keyed)
        self._foreign = [clip for clip in previous.index.clips if self._is_foreign(clip, clips)]
        self._problems += foreign.clashes(previous, asset, [clip for clip in clips if clip in self._foreign])
        self._clips = [clip for clip in clips if clip not in self._foreign]  # Those that this export answers for.
        left_alone = [clip for clip in previous.index.clips if settings.only and clip not in self._clips]
        self._kept = sorted({*self._foreign, *left_alone})
        self._renew([clip for clip in self._kept if not previous.is_whole(clip)])
        lost = [clip for clip in self._kept if not previous.is_present(clip)]
        self._problems += foreign.losses(previous, [clip for clip in lost if clip in self._foreign])
        self._kept = [clip for clip in self._kept if clip not in lost]

    def run(self, dependencies: Dependencies) -> Exported:
        index, notes, baked = self._previous.index, self._previous.notes, list[str]()
        if not self._is_up_to_date():
            with staged(self._asset, self._keyed, dependencies, self._settings.pre_roll) as stage:
                footage = SampledAsset(stage, self._settings.tolerance, self._meter.say)
                index, notes, baked = self._write(footage, *self._prepare(footage))
        others = [clip for clip in self._kept if clip in self._foreign]
        problems = (*self._problems, *notes.problems, *foreign.faults(self._previous.folder, index, notes, others))
        return Exported(index, notes, tuple(self._clips), tuple(baked), problems)

    def _is_foreign(self, clip: str, wanted: Sequence[str]) -> bool:
        previous = self._previous
        # An actor whose .blend has moved or is gone passes to this one, with the clips that came from there.
        is_inherited = previous.source_of(clip) == previous.index.source and not self._settings.add
        return not (is_inherited or previous.is_from_here(clip) or (clip in wanted and previous.gives_way(clip)))

    def _renew(self, kept: Sequence[str]) -> bool:
        """Bake these too, as far as this file has them. Says whether it has any."""
        own = {clip for clip in kept if clip in self._inputs.clips and clip not in self._foreign}
        self._clips = [take.name for take in self._asset.takes if take.name in {*self._clips, *own}]
        self._kept = [clip for clip in self._kept if clip not in own]
        return bool(own)

    def _is_unchanged(self, clip: str) -> bool:
        may_skip = self._previous.is_unedited and not self._settings.force
        return may_skip and self._previous.notes.of(clip).inputs == self._inputs.clips[clip] != ""

    def _is_up_to_date(self) -> bool:
        previous, index = self._previous, self._previous.index
        return (
            previous.is_unedited
            and not self._settings.force
            and previous.notes.inputs == self._inputs.model != ""
            and previous.folder.previous_name == FileNames().claim(self._asset.name, SUFFIX)
            and index.source == self._source.text
            and set(index.clips) == {*self._clips, *self._kept}
            and all(map(self._is_unchanged, self._clips))
            and all(previous.notes.of(clip).plan == plan_digest(previous.notes) for clip in self._clips)
            and previous.is_intact(index.files())
        )

    def _prepare(self, footage: SampledAsset) -> tuple[ModelBuilder, BuildRecord]:
        for clip in self._clips:
            if not self._is_unchanged(clip):
                footage.motion(clip)
            self._meter.advance()
        models, notes = self._plan(footage)
        fits = notes.fit == self._previous.notes.fit
        if self._renew([c for c in self._kept if not fits or foreign.shows_old_mesh(self._previous, c, notes)]):
            models, notes = self._plan(footage)
        if self._settings.add:
            host = ExistingActor(self._previous)
            host.require_whole(self._kept)
            host.refuse_other_rig(models.plan)
        return models, notes

    def _plan(self, footage: SampledAsset) -> tuple[ModelBuilder, BuildRecord]:
        notes, modes = self._previous.notes, tuple(self._previous.index.clips[clip].mode for clip in self._kept)
        known = {clip: notes.facts_of(clip) for clip in self._clips if self._is_unchanged(clip)}
        inherited = frozenset[str]().union(*map(notes.facts_of, self._kept))
        plan = make_plan(
            footage, self._settings, self._clips, CachedTraits(known, inherited, modes, notes.links_digest)
        )
        models = ModelBuilder(plan, footage.still, self._settings, "frames" in (*plan.clip_modes.values(), *modes))
        return models, actor_notes(footage, models, self._source)

    def _write(
        self, footage: SampledAsset, models: ModelBuilder, notes: BuildRecord
    ) -> tuple[Index, BuildRecord, list[str]]:
        plan, previous, folder = models.plan, self._previous, self._previous.folder
        names = FileNames([*folder.foreign_names(), *(f for c in self._kept for f in previous.index.files_of(c))])
        index_name = names.claim(self._asset.name, SUFFIX)
        index = draft_index(self._asset, plan, self._source.text, names)
        baker = Baker(footage, models, index, folder)
        baked = [clip for clip in self._clips if not self._is_reusable(clip, plan, index, notes)]
        for clip in baked:
            baker.refuse_too_large(clip)
        textures = stage_models(folder, models, index, names, is_actor=bool(self._clips or self._kept))
        kept, noted = foreign.carried_over(previous, self._kept, models, index, notes)
        entries = {}
        for clip in self._clips:
            self._meter.say(clip)
            entry, own = baker.bake(clip) if clip in baked else (previous.index.clips[clip], previous.notes.of(clip))
            entries[clip] = replace(entry, source=index.source)
            linked = is_linked(footage.takes[clip]) or None
            own = replace(own, inputs=self._inputs.clips[clip], plan=plan_digest(notes), linked=linked, outdated=None)
            noted[clip] = RecordedClip(own, frozenset(plan.facts.of[clip]))
            self._meter.advance()
        index = with_clips_of(replace(index, clips=entries, textures=textures), kept, self._kept)
        if self._settings.merged:
            index = replace(index, merged=names.claim(f"{index.name}.merged", ".glb"))
        whole = self._with_kept_items(index)
        # With an item left over, or a name that depends on the folder, the next export may come out otherwise.
        is_final = whole == index and not names.has_numbered
        drivers = health.driver_problems(self._asset, footage.cast.stage.needed)
        problems = (*plan.survey.problems, *plan.problems, *drivers)
        notes = replace(notes.with_clips(noted), inputs=self._inputs.model if is_final else "", problems=problems)
        return *previous.commit(index_name, whole, notes), baked

    def _is_reusable(self, clip: str, plan: Plan, index: Index, notes: BuildRecord) -> bool:
        previous = self._previous
        return (
            self._is_unchanged(clip)
            and previous.notes.of(clip).plan == plan_digest(notes)
            and previous.notes.facts_of(clip) == plan.facts.of[clip]
            and previous.is_whole(clip)
            and previous.index.clips[clip].mode == index.clips[clip].mode
            and previous.index.files_of(clip) == index.files_of(clip)
        )

    def _with_kept_items(self, index: Index) -> Index:
        """With --only, an item that is gone from the .blend stays for as long as it can be worn."""
        previous = self._previous.index
        if not self._settings.only or previous.tree != index.tree:
            return index
        items = dict(index.items)
        for name, item in previous.items.items():
            is_gone = name not in items and item.file not in index.files()
            if is_gone and item.kind == "rigid" and self._previous.is_intact([item.file, *(previous.textures or ())]):
                items[name] = item
        if items == index.items:
            return index
        textures = tuple(dict.fromkeys((*(index.textures or ()), *(previous.textures or ()))))
        return replace(index, items=dict(sorted(items.items())), textures=textures or None)
