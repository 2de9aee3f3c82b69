"""A plain export: the open file makes the actor, and clips that stay are made to fit it."""

from collections.abc import Sequence
from dataclasses import replace

from ...formats.index import SUFFIX, Index
from ...scene.animation.linked_data import is_linked
from ...scene.assets import Asset
from ..bake.model_builder import ModelBuilder
from ..cache.build_record import BuildRecord, as_texts
from ..cache.input_hashes import hash_inputs
from ..cache.plan_hashes import plan_digest
from ..cache.previous_export import PreviousExport
from ..cache.stored_fits import stored_fits
from ..digest import digest_of
from ..fit.fitter import Start
from ..mesh.mesh_fit import Limit
from ..multi_file import kept_clips, kept_items
from ..multi_file.existing_actor import ExistingActor
from ..multi_file.match_rig import without_items
from ..output.file_names import FileNames
from ..output.index_builder import items_at_rest, with_clips_of, without_tracks
from ..plan.motion_traits import CachedTraits
from ..plan.plan import Plan
from ..plan.sampled_asset import SampledAsset, TakeReader
from ..settings import Settings, matches
from .export_policy import Draft, ExportedActor, ExportPolicy


class OwnActor(ExportPolicy):
    """This policy keeps other files' clips and items, and with `--only` the clips that were not asked for.

    With `settings.add` it takes over an actor that another file has begun, and that file's clips stay too.
    """

    def __init__(self, asset: Asset, wanted: Sequence[str], settings: Settings, previous: PreviousExport) -> None:
        if settings.add:
            kept_items.hand_over(previous, [item.name for item in asset.items])
        taken = kept_items.taken_names(previous, asset)
        super().__init__(without_items(asset, previous.added), settings, previous)
        self._for_new_items = self._clips_before_new_items()
        # After the hashes, since a new item from another file is no reason to bake again.
        self.asset = kept_items.with_their_needs(self.asset, previous.added)
        self.problems += taken
        self._is_fitted_anew = False
        # Patterns that name clips, and not the whole actor, leave its model alone.
        self._keeps_model = bool(settings.only and previous.index.model) and not matches(asset.name, settings.only)
        self._foreign = [clip for clip in previous.index.clips if self._is_foreign(clip, wanted)]
        self.clips = [clip for clip in wanted if clip not in self._foreign]
        left_alone = [clip for clip in previous.index.clips if settings.only and clip not in self.clips]
        self.kept = sorted({*self._foreign, *left_alone})
        self._take_on([clip for clip in self.kept if not previous.is_whole(clip)])
        lost = [clip for clip in self.kept if not previous.is_present(clip)]
        self.kept = [clip for clip in self.kept if clip not in lost]
        self.problems += kept_clips.name_clashes(previous, asset, [clip for clip in wanted if clip in self._foreign])
        self.problems += kept_clips.lost_clips(previous, [clip for clip in lost if clip in self._foreign])

    def is_up_to_date(self) -> bool:
        """Tell whether the model's inputs, the clips and their files are all as the last export left them."""
        previous, index, record = self.previous, self.previous.index, self.previous.record
        digest = plan_digest(record)
        return (
            not self.settings.force
            and record.inputs == self.hashes.model != ""
            and (record.magnified or {}) == self.fineness().factors
            and record.demands == _demands(index, record)
            and previous.folder.previous_name == FileNames().claim(self.asset.name, SUFFIX)
            and index.source == previous.source.text
            and set(index.clips) == {*self.clips, *self.kept}
            and all(map(self.is_unchanged, self.clips))
            and all(record.of(clip).plan == digest for clip in self.clips)
            and previous.is_intact(index.files())
            and previous.is_as_written()
        )

    def align(self, asset: SampledAsset) -> SampledAsset:
        """Give the asset what the items of other files need."""
        return kept_items.with_their_places(asset, self.asset, self.previous.added)

    def is_unchanged(self, clip: str) -> bool:
        """Tell whether the clip was baked from the inputs that it has now, and with all that a fit can do now."""
        return self._has_same_inputs(clip) and (self._keeps_model or not self.previous.record.of(clip).projected)

    def cached_traits(self) -> CachedTraits:
        """Return the traits of the unchanged clips, and of those that stay."""
        record = self.previous.record
        by_clip = {clip: record.traits_of(clip) for clip in self.clips if self.is_unchanged(clip)}
        return CachedTraits(by_clip, record.traits_of(*self.kept), self._kept_modes(), record.links_digest)

    def accept(self, plan: Plan, reader: TakeReader) -> Plan:
        """Return the plan as it is. An actor that is taken over has to be whole, and to have the same rig."""
        if self.settings.add:
            existing = ExistingActor(self.previous)
            existing.require_whole(self.kept)
            existing.refuse_other_rig(plan)
        return plan

    def take_on_stale_clips(self, planned: BuildRecord) -> bool:
        """Bake the clips that `--only` left out if they no longer fit the actor, or show an old mesh."""
        fits = planned.fit == self.previous.record.fit
        stale = [clip for clip in self.kept if not fits or kept_clips.shows_old_mesh(self.previous, clip, planned)]
        return self._take_on(stale)

    def reserved_names(self) -> list[str]:
        """Return the files of the clips that stay."""
        return [name for clip in self.kept for name in self.previous.index.files_of(clip)]

    def is_reusable(self, clip: str, plan: Plan, index: Index, digest: str) -> bool:
        """Tell whether the clip's inputs, traits, mode and files, and the plan, are all as they were."""
        previous = self.previous
        still = items_at_rest(previous.index, clip)
        return (
            self.is_unchanged(clip)
            and not self._is_fitted_anew
            and previous.record.of(clip).plan == digest
            and previous.record.traits_of(clip) == plan.traits.by_clip[clip]
            and previous.is_whole(clip)
            and previous.index.clips[clip].mode == index.clips[clip].mode
            and previous.index.files_of(clip) == without_tracks(index, clip, still).files_of(clip)
        )

    def fit_start(self, builder: ModelBuilder, planned: BuildRecord, baked: Sequence[str]) -> Start | None:
        """Go on from the model's fit for as long as some clip stays that plays it."""
        keeps_model = self._keeps_model and planned.fit == self.previous.record.fit
        bakes_all = len(baked) == len(self.clips) and not keeps_model
        stays = self.kept or self._for_new_items.intersection(baked)
        if self._is_fitted_anew or (bakes_all and (self.settings.force or not stays)):
            self._is_fitted_anew = True
            return Start({}, may_refit=True)
        earlier = stored_fits(self.previous, builder)
        if len(earlier) < len(self.previous.record.fits or ()):  # The model changes in any case.
            self._keeps_model = False
            self.fit_anew()
            return None
        return Start(earlier, may_refit=bakes_all, limit=Limit.ONLY if keeps_model else None)

    def fit_anew(self) -> bool:
        """Take on all of this file's clips, and let none be reused."""
        was_anew, self._is_fitted_anew = self._is_fitted_anew, True
        self._take_on(self.kept)
        return not was_anew

    def may_keep_file(self, clip: str, index: Index, planned: BuildRecord) -> bool:
        """Tell whether only new items have come since the clip was baked, and have left its tree and its fit alone."""
        previous = self.previous
        return (
            clip in self._for_new_items
            and not self._is_fitted_anew
            and previous.is_whole(clip)
            and previous.index.clips[clip].file == index.clips[clip].file
            and (planned.fit, index.correctives) == (previous.record.fit, previous.index.correctives)
            and (previous.record.fits or {}).items() <= (planned.fits or {}).items()
        )

    def combine(self, draft: Draft) -> tuple[str, Index, BuildRecord]:
        """Make the draft the actor, and carry the clips that stay over to it."""
        carried, records = kept_clips.carry_over(self.previous, self.kept, draft.builder, draft.record)
        kept_items.carry_over(self.previous, kept_clips.target_of(draft.builder))
        index = with_clips_of(draft.index, carried, self.kept)
        index_name = draft.names.claim(index.name, SUFFIX)
        if self.settings.merged:
            index = replace(index, merged=draft.names.claim(f"{index.name}.merged", ".glb"))
        whole = self._with_kept_items(index)
        # With an item left over, or a name that depends on the folder, the next export may come out otherwise.
        is_final = whole == index and not draft.names.has_numbered
        plan = draft.builder.plan
        record = replace(
            draft.record.with_clips(records | draft.clips),
            inputs=self.hashes.model if is_final else "",
            problems=(*plan.rest.problems, *plan.problems, *draft.driver_problems),
        )
        return index_name, whole, replace(record, demands=_demands(whole, record))

    def result(self, index: Index, record: BuildRecord, *, baked: tuple[str, ...]) -> ExportedActor:
        """Add the warnings of the actor as a whole, and those of other files' clips and items."""
        result = super().result(index, record, baked=baked)
        foreign = [clip for clip in self.kept if clip in self._foreign]
        outdated = [*kept_clips.outdated_clips(self.previous.folder, index, record, foreign)]
        outdated += kept_items.outdated_items(self.previous, index, record)
        return replace(result, problems=(*result.problems, *record.problems, *outdated))

    def _clips_before_new_items(self) -> set[str]:
        """Return the fitted clips that are unchanged but for new items. Fitting them again would give other bytes."""
        record, earlier = (
            self.previous.record,
            [item for item in self.asset.items if item.name in self.previous.index.items],
        )
        if self.settings.force or not record.fits or len(earlier) == len(self.asset.items):
            return set()
        before = hash_inputs(replace(self.asset, items=tuple(earlier)), self.keyed, self.settings).clips
        return {
            clip for clip in before if record.of(clip).inputs == before[clip] != "" and not record.of(clip).projected
        }

    def _is_foreign(self, clip: str, wanted: Sequence[str]) -> bool:
        previous = self.previous
        if previous.is_from_here(clip) or clip not in wanted:
            return not previous.is_from_here(clip)
        # Only this file can add the correctives that a clip lacks, which is why its action was linked here.
        is_linked_here = any(take.name == clip and is_linked(take) for take in self.asset.takes)
        return not (previous.gives_way(clip) or (previous.record.of(clip).projected and is_linked_here))

    def _take_on(self, kept: Sequence[str]) -> bool:
        """Answer for these clips too, as far as this file has them, and tell whether it has any."""
        own = {clip for clip in kept if clip in self.hashes.clips and clip not in self._foreign}
        self.clips = [take.name for take in self.asset.takes if take.name in own or take.name in self.clips]
        self.kept = [clip for clip in self.kept if clip not in own]
        return bool(own)

    def _with_kept_items(self, index: Index) -> Index:
        """With `--only`, keep an item that is gone from the .blend for as long as it can be worn."""
        before = self.previous.index
        if not self.settings.only or before.tree != index.tree:
            return index
        items = dict(index.items)
        for name, item in before.items.items():
            is_gone = name not in items and item.file not in index.files()
            if is_gone and item.kind == "rigid" and self.previous.is_intact([item.file, *(before.textures or ())]):
                items[name] = item
        if items == index.items:
            return index
        textures = tuple(dict.fromkeys((*(index.textures or ()), *(before.textures or ()))))
        return replace(index, items=dict(sorted(items.items())), textures=textures or None)


def _demands(index: Index, record: BuildRecord) -> str:
    """Hash what the clips ask of the actor's plan. Where an added clip changes that, the actor is planned again."""
    modes = sorted({entry.mode for entry in index.clips.values()})
    return digest_of(index.tree, modes, as_texts(record.traits_of(*index.clips)))
