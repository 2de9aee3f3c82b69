"""`--add`: the clips of one .blend, put beside those of an actor that came from another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.model import Mesh
from ..formats.gltf.read import read_model
from ..formats.gltf.write import encode_glb
from ..formats.index import Index
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.animation.linked_data import is_linked
from ..scene.assets import Asset
from ..scene.blender.dependencies import Dependencies
from ..scene.diagnostics import rig_warnings as health
from ..scene.staging.stage import staged
from .bake.model_builder import ModelBuilder
from .cache.build_record import BuildRecord, RecordedClip
from .cache.input_hashes import hash_inputs
from .cache.previous_export import Exported, PreviousExport
from .cache.source_file import SourceFile
from .digest import digest_of
from .export_clip import Baker
from .multi_file import add_warnings as shortfalls
from .multi_file import kept_clips as foreign
from .multi_file.convert_files import Target, conform_clip, conformed_model
from .multi_file.match_rig import ExistingActor, align, as_guest
from .output.file_names import FileNames
from .output.index_builder import draft_index, stage_models, with_clips_of, without_clips
from .plan.plan import CachedTraits, Plan, make_plan
from .plan.sampled_asset import SampledAsset
from .report import Meter
from .settings import Settings
from .skeleton.node_tree import SHAPE_KINDS, NodeTree, StoredTree, stored_nodes


class AddClips:
    def __init__(
        self,
        asset: Asset,
        clips: Sequence[str],
        settings: Settings,
        previous: PreviousExport,
        source: SourceFile,
        meter: Meter,
    ) -> None:
        self._previous, self._source, self._meter, self._host = previous, source, meter, ExistingActor(previous)
        self._settings = _like_the_actors(settings, previous.notes.stored_settings())
        self._asset = as_guest(asset, previous.index, previous.notes, source)
        self._keyed = KeyedChannels(self._asset)
        self._inputs = hash_inputs(self._asset, self._keyed, self._settings)
        wanted = [take.name for take in self._asset.takes if take.enabled and take.name in clips]
        self._kept = [clip for clip in previous.index.clips if self._stays(clip, wanted)]
        self._clips = [clip for clip in wanted if clip not in self._kept]
        self._problems = [
            *health.key_problems(self._asset, self._keyed),
            *foreign.clashes(previous, self._asset, [clip for clip in wanted if clip in self._kept]),
            *shortfalls.left_out(asset, self._asset, previous.index),
        ]

    def run(self, dependencies: Dependencies) -> Exported:
        index, notes = self._previous.index, self._previous.notes
        if self._is_up_to_date():
            return Exported(index, notes, tuple(self._clips), problems=tuple(self._problems))
        self._host.require_whole(self._kept)
        with staged(self._asset, self._keyed, dependencies, self._settings.pre_roll) as stage:
            footage = SampledAsset(stage, self._settings.tolerance, self._meter.say)
            models = self._plan(footage)
            guest, noted = self._bake(footage, models)
        index, notes = self._join(models.plan, guest, noted)
        return Exported(index, notes, tuple(self._clips), tuple(self._clips), tuple(self._problems))

    def _stays(self, clip: str, wanted: Sequence[str]) -> bool:
        previous = self._previous
        if previous.is_from_here(clip):
            return bool(self._settings.only) and clip not in wanted
        is_the_actors = previous.source_of(clip) == previous.index.source
        return is_the_actors or not (clip in wanted and previous.gives_way(clip))

    def _stamp(self, index: Index, notes: BuildRecord) -> str:
        """A hash of all that the added clips take from the actor and from each other."""
        modes = sorted({entry.mode for entry in index.clips.values()})
        actor = (index.tree, index.origin, modes, notes.fit, notes.links, notes.placement, notes.driven, notes.facts)
        return digest_of(actor, sorted(self._inputs.clips.items()))

    def _is_up_to_date(self) -> bool:
        previous, index, notes = self._previous, self._previous.index, self._previous.notes
        stamp = self._stamp(index, notes)
        return set(index.clips) == {*self._clips, *self._kept} and all(
            previous.is_unedited
            and not self._settings.force
            and notes.of(clip).inputs == self._inputs.clips[clip] != ""
            and (notes.of(clip).plan, notes.of(clip).outdated) == (stamp, None)
            and previous.source_of(clip) == self._source.text
            and previous.is_whole(clip)
            and previous.is_intact([index.merged] if index.merged else [])
            for clip in self._clips
        )

    def _plan(self, footage: SampledAsset) -> ModelBuilder:
        index, notes = self._previous.index, self._previous.notes
        align(footage, index, notes)
        modes = tuple(index.clips[clip].mode for clip in self._kept)
        plan = make_plan(footage, self._settings, self._clips, CachedTraits({}, frozenset(notes.facts), modes))
        self._host.refuse_other_rig(plan)
        has_frames = "frames" in (*plan.clip_modes.values(), *modes)
        return ModelBuilder(self._host.with_its_loads(plan), footage.still, self._settings, has_frames)

    def _bake(self, footage: SampledAsset, models: ModelBuilder) -> tuple[Index, dict[str, RecordedClip]]:
        """On this file's own tree. Its model is staged for the check alone, under a name that no index will list."""
        previous, folder, plan = self._previous, self._previous.folder, models.plan
        staying = with_clips_of(without_clips(previous.index), previous.index, self._kept)
        names = FileNames([*folder.foreign_names(), *staying.files()])
        index = draft_index(self._asset, plan, self._source.text, names)
        baker = Baker(footage, models, index, folder)
        for clip in self._clips:
            baker.refuse_too_large(clip)
        stage_models(folder, models, index, names, is_actor=True)
        entries, noted = {}, {}
        for clip in self._clips:
            self._meter.say(clip)
            found = shortfalls.of_clip(footage, plan, clip, previous, self._host.tree)
            entries[clip], notes = baker.bake(clip)
            drivers = health.driver_problems(self._asset, footage.cast.stage.needed)
            problems, linked = (*notes.problems, *found, *drivers), is_linked(footage.takes[clip]) or None
            notes = replace(notes, inputs=self._inputs.clips[clip], problems=problems, linked=linked)
            noted[clip] = RecordedClip(notes, frozenset(filter(self._concerns_the_actor, plan.facts.of[clip])))
            self._meter.advance(2)
        return replace(index, clips=entries), noted

    def _concerns_the_actor(self, fact: str) -> bool:
        """Mesh frames are the clip's own affair, and so are joints that only this file has."""
        kind, _, subject = fact.partition(":")
        return subject in self._host.tree.number if kind in SHAPE_KINDS else kind not in ("deforms", "steady")

    def _join(self, plan: Plan, guest: Index, noted: dict[str, RecordedClip]) -> tuple[Index, BuildRecord]:
        previous, old = self._previous, self._host.tree
        noted = noted | {clip: previous.noted(clip) for clip in self._kept}
        tree = self._tree(previous.notes.with_clips(noted).facts)
        target = Target(tree, old.reach, plan.tolerance, self._conform_models(tree))
        entries = {clip: previous.index.clips[clip] for clip in self._kept}
        for clip in self._kept if tree.digest != old.digest else ():
            entries[clip] = foreign.convert(previous, clip, old, target)
            noted[clip] = RecordedClip(replace(noted[clip].notes, inputs=""), noted[clip].facts)
        theirs = StoredTree(stored_nodes(plan.tree, plan.loads.reach), plan.tree.digest)
        for clip in self._clips:
            entries[clip] = conform_clip(previous.folder, guest, clip, theirs, target, follow_rest=False)
        index = with_clips_of(without_clips(previous.index), previous.index, self._kept)
        index = replace(with_clips_of(index, guest, self._clips), clips=dict(sorted(entries.items())), tree=tree.digest)
        notes = replace(previous.notes.with_clips(noted), links=stored_nodes(tree, old.reach))
        if not previous.is_unedited or _demands(index, notes) != _demands(previous.index, previous.notes):
            notes = replace(notes, inputs="")  # The actor's own file would now plan it otherwise.
        stamped = {clip: replace(notes.of(clip), plan=self._stamp(index, notes)) for clip in self._clips}
        return previous.commit(previous.folder.previous_name or "", index, replace(notes, clips=notes.clips | stamped))

    def _tree(self, facts: Sequence[str]) -> NodeTree:
        """The actor's links, with the leaves that all clips need."""
        old, skeleton = self._host.tree, self._host.model.skeleton
        tree = NodeTree(old.links, self._host.rests, set(facts))
        if np.array_equal(tree.inner, old.inner) and np.array_equal(tree.skeleton.parents, skeleton.parents):
            tree.adopt(skeleton, old.digest)
        return tree

    def _conform_models(self, tree: NodeTree) -> list[Mesh]:
        """Returns their meshes."""
        index, folder, meshes = self._previous.index, self._previous.folder, list[Mesh]()
        for name in (index.model, *(item.file for item in index.items.values() if item.kind != "rigid")):
            is_model = name == index.model
            model = self._host.model if is_model else read_model(folder.path_of(name))
            if tree.digest != index.tree or (is_model and not model.clips):
                model = conformed_model(model, self._host.tree, tree)
                folder.stage(name, encode_glb(model))
            meshes += model.meshes
        return meshes


def _like_the_actors(settings: Settings, actors: Settings) -> Settings:
    """Options about motion are this export's. Those about the model are the actor's."""
    return replace(
        settings,
        mode=actors.mode if settings.mode == "auto" else settings.mode,
        tolerance=actors.tolerance,
        origin=actors.origin,
        weights=actors.weights,
        shared_textures=False,
        merged=False,
    )


def _demands(index: Index, notes: BuildRecord) -> tuple[object, ...]:
    """What the clips ask of the actor's plan."""
    return index.tree, {entry.mode for entry in index.clips.values()}, set().union(*map(notes.facts_of, index.clips))
