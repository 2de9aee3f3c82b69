"""`--add`: the actor came from another .blend, and the open file's clips are made to fit it."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.problem import Problem
from ...formats.index import Index
from ...scene.assets import Asset
from ..bake.model_builder import ModelBuilder
from ..cache.added_items import with_added_items
from ..cache.build_record import BuildRecord, ClipBuildRecord, as_texts
from ..cache.previous_export import PreviousExport
from ..cache.stored_fits import stored_fits
from ..check.magnification import Fineness
from ..digest import digest_of
from ..fit.fitter import Start
from ..mesh.mesh_fit import Limit
from ..multi_file import add_warnings, item_part, kept_clips, kept_items, match_rig
from ..multi_file.convert_files import convert_clip, convert_models, moving_meshes
from ..multi_file.convert_tracks import TargetActor
from ..multi_file.existing_actor import ExistingActor
from ..output.index_builder import with_clips_of, with_only_clips
from ..plan.motion_traits import CachedTraits
from ..plan.plan import Plan
from ..plan.sampled_asset import SampledAsset, TakeReader
from ..settings import Settings, matches
from ..skeleton.logical_nodes import NodeKey
from ..skeleton.node_tree import StoredTree
from ..traits import DEFORM_KINDS, NODE_KINDS, Trait
from .export_policy import Draft, ExportedActor, ExportPolicy


class AddClips(ExportPolicy):
    """This policy keeps the model, the items and other files' clips.

    The clips are baked on this file's own tree, and then converted. Its model is staged for the check alone, under a
    name that no index will list. With `adds_items` the file has items to add or remove as well, which is a step apart.
    """

    def __init__(self, asset: Asset, wanted: Sequence[str], settings: Settings, previous: PreviousExport) -> None:
        whole = with_added_items(previous.index, previous.added)
        addable = match_rig.addable_part(asset, whole, previous.record, previous.source)
        wanted = [take.name for take in addable.takes if take.enabled and take.name in wanted]
        self.previous, self.settings = previous, settings
        self.kept = [clip for clip in previous.index.clips if self._stays(clip, wanted)]
        self.clips = [clip for clip in wanted if clip not in self.kept]
        # A file of items alone has nothing to hash here.
        part = addable if self.clips else replace(addable, items=(), helpers=(), takes=())
        super().__init__(part, _like_the_actors(settings, previous.record.stored_settings()), previous)

        items = item_part.addable_items(asset, whole, previous.source)
        has_added = any(previous.source.is_this(item.source) for item in previous.added.values())
        self.adds_items = bool(items or has_added) and (not settings.only or matches(asset.name, settings.only))
        if not items:  # Else it needs the actor's clips, and may have copies of them.
            self.problems += kept_clips.name_clashes(previous, addable, [clip for clip in wanted if clip in self.kept])
        self.problems += add_warnings.left_out(asset, addable, previous.index, [*whole.items, *items])
        self.problems += item_part.taken_items(asset, whole, previous.record, items)
        self._existing = ExistingActor(previous)
        self._clip_warnings: dict[str, list[Problem]] = {}

    def is_up_to_date(self) -> bool:
        """Tell whether all the clips were added from the same inputs, to the actor as it is."""
        previous, index, record = self.previous, self.previous.index, self.previous.record
        digest = self._actor_digest(index, record)
        is_settled = set(index.clips) == {*self.clips, *self.kept} and previous.is_as_written()
        return is_settled and all(
            self._has_same_inputs(clip)
            and record.of(clip).plan == digest
            and record.of(clip).outdated is None
            and previous.source_of(clip) == previous.source.text
            and previous.is_whole(clip)
            and previous.is_intact([index.merged] if index.merged else [])
            for clip in self.clips
        )

    def align(self, asset: SampledAsset) -> SampledAsset:
        """Give the asset the origin and tolerance of the actor, which has to be whole."""
        self._existing.require_whole(self.kept)
        return match_rig.aligned(asset, self.previous.index, self.previous.record)

    def fineness(self) -> Fineness:
        """Return that of the actor's model and items, which stay as they are until its own file is exported again."""
        return Fineness([self.previous.record.magnified], is_fixed=True)

    def cached_traits(self) -> CachedTraits:
        """Return the traits of the whole actor."""
        return CachedTraits(kept=self.previous.record.traits(), kept_modes=self._kept_modes())

    def accept(self, plan: Plan, reader: TakeReader) -> Plan:
        """Refuse another rig, note what the clips cannot bring along, and make the keys suit the actor's meshes."""
        self._existing.refuse_other_rig(plan)
        for clip in self.clips:
            warnings = add_warnings.of_clip(plan, clip, reader.motion(clip), self.previous, self._existing.tree)
            self._clip_warnings[clip] = list(warnings)
        return self._existing.with_its_reach(plan)

    def reserved_names(self) -> list[str]:
        """Return the files of the model, the items and the clips that stay."""
        return with_only_clips(self.previous.index, self.kept).files()

    def fit_start(self, builder: ModelBuilder, planned: BuildRecord, baked: Sequence[str]) -> Start:
        """Play the actor's own weights and correctives, and note the meshes for which this file cannot."""
        earlier = stored_fits(self.previous, builder)
        for clip in self.clips:
            self._clip_warnings[clip] += add_warnings.uncorrected(builder.plan, clip, earlier, self.previous)
        return Start(earlier, may_refit=False, limit=Limit.ADD)

    def combine(self, draft: Draft) -> tuple[str, Index, BuildRecord]:
        """Give the actor's tree the leaves that all clips need, and convert every file that is not on that tree."""
        previous, old = self.previous, self._existing.tree
        records = {clip: self._added(clip, draft) for clip in self.clips}
        records |= {clip: previous.record.of(clip) for clip in self.kept}
        traits = previous.record.with_clips(records).traits()
        tree, moving = self._existing.tree_for(traits), moving_meshes(previous.index, traits)
        meshes = convert_models(previous.folder, previous.index, self._existing.model, old, tree, moving)
        target = TargetActor(tree, old.reach, draft.builder.plan.tolerance, meshes)
        kept_items.carry_over(previous, target)

        entries = {clip: previous.index.clips[clip] for clip in self.kept}
        has_changed = tree.digest != old.digest or moving != moving_meshes(previous.index, previous.record.traits())
        if has_changed:
            for clip in self.kept:
                entries[clip] = kept_clips.convert(previous, clip, old, target)
                records[clip] = replace(records[clip], inputs="")
        own_tree = StoredTree(draft.record.links, draft.index.tree)
        for clip in self.clips:
            entries[clip] = convert_clip(previous.folder, draft.index, clip, own_tree, target, follow_rest=False)
        index = with_clips_of(with_only_clips(previous.index, self.kept), draft.index, self.clips)
        index = replace(index, clips=dict(sorted(entries.items())), tree=tree.digest, added_nodes=tree.added_nodes())

        # The merged file is written anew, and so are its warnings.
        lasting = tuple(problem for problem in previous.record.problems if problem.subject != index.merged)
        record = replace(previous.record.with_clips(records), links=tree.stored(old.reach), problems=lasting)
        if has_changed:
            record = replace(record, facts=as_texts(record.traits()))
        digest = self._actor_digest(index, record)
        added = {clip: replace(record.of(clip), plan=digest) for clip in self.clips}
        return previous.folder.previous_name, index, replace(record, clips=record.clips | added)

    def result(self, index: Index, record: BuildRecord, *, baked: tuple[str, ...]) -> ExportedActor:
        """Add the warnings of the clips that git has left unfit for the actor, and those of the merged file."""
        result = super().result(index, record, baked=baked)
        misfits = [clip for clip in self.kept if clip in self.previous.misfits]
        outdated = [*kept_clips.outdated_clips(self.previous.folder, index, record, misfits)]
        outdated += () if self.adds_items else kept_items.outdated_items(self.previous, index, record)
        of_merged_file = (problem for problem in record.problems if problem.subject == index.merged)
        return replace(result, problems=(*result.problems, *outdated, *of_merged_file))

    def _stays(self, clip: str, wanted: Sequence[str]) -> bool:
        previous = self.previous
        if previous.is_from_here(clip):
            return bool(self.settings.only) and clip not in wanted
        is_the_actors = previous.source_of(clip) == previous.index.source
        return is_the_actors or not (clip in wanted and previous.gives_way(clip))

    def _added(self, clip: str, draft: Draft) -> ClipBuildRecord:
        """Return what to record of an added clip. Its warnings go with it, since the actor's are its own file's."""
        record = draft.clips[clip]
        # What it moves may be an item, which is added next.
        own = (problem for problem in record.problems if not (self.adds_items and problem.code == "still-clip"))
        problems = (*own, *self._clip_warnings[clip], *draft.driver_problems)
        traits = filter(self._concerns_the_actor, draft.builder.plan.traits.by_clip[clip])
        return replace(record, problems=problems, traits=as_texts(traits))

    def _concerns_the_actor(self, trait: Trait) -> bool:
        """Leave out mesh frames, which are the clip's own affair, and joints that only this file has."""
        if trait.kind in NODE_KINDS:
            return NodeKey.parse(trait.subject) in self._existing.tree.number
        return trait.kind not in DEFORM_KINDS

    def _actor_digest(self, index: Index, record: BuildRecord) -> str:
        """Hash all that the added clips take from the actor and from each other."""
        modes = sorted({entry.mode for entry in index.clips.values()})
        of_record = (record.fit, record.links, record.placement, record.driven, as_texts(record.traits()))
        of_fit = (index.correctives, record.fits, record.magnified)
        return digest_of(index.tree, index.origin, modes, of_record, of_fit, sorted(self.hashes.clips.items()))


def _like_the_actors(settings: Settings, actors: Settings) -> Settings:
    """Keep this export's options about motion, and take the actor's about the model."""
    return replace(
        settings.for_engine_of(actors),
        mode=actors.mode if settings.mode == "auto" else settings.mode,
        tolerance=actors.tolerance,
        origin=actors.origin,
        weights=actors.weights,
        correctives=actors.correctives,
        bake=actors.bake,
        bake_size=actors.bake_size,
        max_texture=actors.max_texture,
        attribute=actors.attribute,
        compress=actors.compress,
        shared_textures=False,
        merged=False,
    )
