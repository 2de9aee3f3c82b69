"""One asset's export: what to bake, what to leave alone, and the index that ties it together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core.problem import KitbakeError, Problem
from ..formats.gltf_read import read_model
from ..formats.gltf_write import encode_glb
from ..formats.index import SUFFIX, Index
from ..formats.merging import merged_actor
from ..formats.records import to_json
from ..scene import health
from ..scene.channels import Keyed
from ..scene.dependencies import Dependencies
from ..scene.library import Asset
from ..scene.stage import staged
from .bake import Baker
from .changes import read_inputs
from .conform import BUDGET, StoredTree, conformed_clip, conformed_entry, stored_links
from .draft import draft_index, share_textures, with_clips_of
from .filenames import FileNames
from .folder import ActorFolder
from .footage import Footage
from .meter import Meter
from .models import Models
from .notes import ClipNotes, Notes, as_bits, lasting, notes_of
from .plan import Earlier, Plan, digest_of, make_plan
from .settings import Settings
from .sources import Source
from .summary import files_of


@dataclass(frozen=True)
class Exported:
    index: Index
    notes: Notes
    clips: tuple[str, ...]  # Those that this export answers for.
    baked: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()  # Those that the notes do not hold.


class ActorExport:
    def __init__(
        self, asset: Asset, clips: Sequence[str], settings: Settings, folder: ActorFolder, source: Source, meter: Meter
    ) -> None:
        self._asset, self._settings, self._folder, self._source, self._meter = asset, settings, folder, source, meter
        self._previous = (None if settings.replace else folder.previous) or Index(name=asset.name, model="")
        self._notes = notes_of(self._previous)
        self._keyed = Keyed(asset)
        self._inputs = read_inputs(asset, self._keyed, settings)
        self._problems = health.key_problems(asset, self._keyed)
        # An actor whose .blend has moved or is gone passes to this one, with the clips that came from there.
        entries, owners = self._previous.clips, (None, self._previous.source)
        self._foreign = [c for c, e in entries.items() if e.source not in owners and not source.is_this(e.source or "")]
        self._problems += [clash(asset.name, clip, entries[clip].source) for clip in clips if clip in self._foreign]
        self._clips = [clip for clip in clips if clip not in self._foreign]
        kept = [clip for clip in entries if clip in self._foreign or (settings.only and clip not in clips)]
        self._kept = [clip for clip in kept if all(folder.path_of(f).is_file() for f in files_of(self._previous, clip))]

    def run(self, dependencies: Dependencies) -> Exported:
        if self._is_up_to_date():
            return Exported(self._previous, self._notes, tuple(self._clips), problems=tuple(self._problems))
        with staged(self._asset, self._keyed, dependencies, self._settings.pre_roll) as stage:
            footage = Footage(stage, self._settings.tolerance, self._meter.say)
            for clip in self._clips:
                if not self._is_unchanged(clip):
                    footage.motion(clip)
                self._meter.advance()
            models = self._plan(footage)
            stale = [c for c in self._kept if c not in self._foreign and c in self._inputs.clips]
            if stale and _agreement(models) != self._notes.plan:
                self._clips = [take.name for take in self._asset.takes if take.name in (*self._clips, *stale)]
                self._kept = [clip for clip in self._kept if clip not in stale]
                models = self._plan(footage)
            return self._write(footage, models)

    def _is_unchanged(self, clip: str) -> bool:
        inputs = self._inputs.clips[clip]
        return not self._settings.force and bool(inputs) and inputs == self._notes.clips.get(clip, ClipNotes()).inputs

    def _is_intact(self, files: Sequence[str]) -> bool:
        return all(self._notes.files.get(name, "") == self._folder.digest(name) for name in files)

    def _is_up_to_date(self) -> bool:
        previous = self._previous
        return (
            not self._settings.force
            and self._inputs.model != ""
            and self._inputs.model == self._notes.inputs
            and (previous.name, previous.source) == (self._asset.name, self._source.text)
            and set(previous.clips) == {*self._clips, *self._kept}
            and all(map(self._is_unchanged, self._clips))
            and self._is_intact(previous.files())
            and self._notes.files.get("") == _seal(previous)
        )

    def _plan(self, footage: Footage) -> Models:
        notes, modes = self._notes, tuple(self._previous.clips[clip].mode for clip in self._kept)
        known = {clip: notes.facts_of(clip) for clip in self._clips if self._is_unchanged(clip)}
        inherited = frozenset().union(*map(notes.facts_of, self._kept))
        plan = make_plan(footage, self._settings, self._clips, Earlier(known, inherited, modes, notes.links_digest))
        return Models(plan, footage.still, self._settings, "frames" in (*plan.clip_modes.values(), *modes))

    def _write(self, footage: Footage, models: Models) -> Exported:
        plan, previous, folder = models.plan, self._previous, self._folder
        names = FileNames([*folder.foreign_names(), *(f for clip in self._kept for f in files_of(previous, clip))])
        index_name = names.claim(self._asset.name, SUFFIX)
        index = draft_index(self._asset, plan, self._source.text, names)
        baker = Baker(footage, models, index, folder)
        may_reuse = _agreement(models) == self._notes.plan and self._notes.files.get("") == _seal(previous)
        baked = [clip for clip in self._clips if not (may_reuse and self._is_reusable(clip, index))]
        for clip in baked:
            baker.refuse_too_large(clip)
        index = replace(index, textures=self._write_models(models, index, names))
        entries, clip_notes = {}, {}
        for clip in self._clips:
            self._meter.say(clip)
            if clip in baked:
                entries[clip], clip_notes[clip] = baker.bake(clip)
            else:
                entries[clip], clip_notes[clip] = (
                    replace(previous.clips[clip], source=index.source),
                    self._notes.clips[clip],
                )
            self._meter.advance()
        if self._kept and _agreement(models) != self._notes.plan:
            previous = self._conform_kept(models, index)
        index = self._with_kept_items(with_clips_of(replace(index, clips=entries), previous, self._kept))
        if self._settings.merged:
            index = replace(index, merged=names.claim(f"{index.name}.merged", ".glb"))
        problems = (
            *plan.survey.problems,
            *plan.problems,
            *health.driver_problems(self._asset, footage.cast.stage.needed),
        )
        notes = replace(self._new_notes(models, clip_notes), problems=problems)
        return Exported(
            *commit(folder, index_name, index, notes), tuple(self._clips), tuple(baked), tuple(self._problems)
        )

    def _is_reusable(self, clip: str, index: Index) -> bool:
        previous = self._previous
        if (
            not self._is_unchanged(clip)
            or clip not in previous.clips
            or previous.clips[clip].mode != index.clips[clip].mode
        ):
            return False
        return sorted(files_of(previous, clip)) == sorted(files_of(index, clip)) and self._is_intact(
            files_of(index, clip)
        )

    def _write_models(self, models: Models, index: Index, names: FileNames) -> tuple[str, ...] | None:
        """Returns the shared textures."""
        files = {index.model: models.model(is_actor=bool(self._clips or self._kept))}
        files |= {index.items[name].file: models.item(item) for name, item in models.plan.items.items()}
        images: dict[str, bytes] = {}
        if self._settings.shared_textures:
            files, images = share_textures(files, index.name, names)
        for name, data in images.items():
            self._folder.stage(name, [data])
        for name, model in files.items():
            self._folder.stage(name, encode_glb(model))
        return tuple(images) or None

    def _conform_kept(self, models: Models, index: Index) -> Index:
        """Put the clips that cannot be baked here on the new tree. Returns the previous index, with their errors."""
        plan, previous, folder = models.plan, self._previous, self._folder
        if not self._notes.links:
            cause = f"The index has lost its notes, so these clips cannot be put on the new skeleton: {health.listed(self._kept)}."
            raise KitbakeError("cannot-convert", index.name, cause, "Export with --replace, then add them again.")
        old, entries = StoredTree.of(self._notes), dict(previous.clips)
        morphing = [
            m for name, m in models.meshes.items() if m.weights and m.primitives and f"mesh:{name}" in plan.tree.number
        ]
        for clip in self._kept:
            for name in files_of(previous, clip):
                file = conformed_clip(
                    read_model(folder.path_of(name)), old, plan.tree, plan.loads.reach, plan.tolerance, morphing
                )
                folder.stage(name, encode_glb(file))
            entries[clip] = conformed_entry(entries[clip], plan.tree.skeleton.index, BUDGET * index.tolerance_mm)
        self._problems += _outdated(plan, old, index.name, self._kept)
        return replace(previous, clips=entries)

    def _with_kept_items(self, index: Index) -> Index:
        """With --only nothing is removed, as long as it still fits."""
        previous = self._previous
        if not self._settings.only or previous.tree != index.tree:
            return index
        listed = set(index.files())
        gone = {
            name: item for name, item in previous.items.items() if name not in index.items and item.file not in listed
        }
        whole = {
            n: i
            for n, i in gone.items()
            if self._is_intact([i.file, *(i.clips or {}).values()]) and not previous.textures
        }
        return replace(index, items=index.items | whole)

    def _new_notes(self, models: Models, own: dict[str, ClipNotes]) -> Notes:
        plan = models.plan
        facts = {clip: self._notes.facts_of(clip) for clip in self._kept} | plan.facts.of
        table = tuple(sorted(plan.facts))
        clips = {clip: self._notes.clips.get(clip, ClipNotes()) for clip in self._kept}
        clips |= {clip: replace(notes, inputs=self._inputs.clips[clip]) for clip, notes in own.items()}
        rigs = plan.survey.rigs.values()
        return Notes(
            settings=lasting(self._settings),
            inputs=self._inputs.model,
            plan=_agreement(models),
            links_digest=plan.links,
            links=stored_links(plan.tree, plan.loads.reach),
            bones=tuple(
                sorted({bone for rig in rigs for bone, deforms in zip(rig.bones, rig.deforms, strict=True) if deforms})
            ),
            meshes=tuple(plan.survey.parts),
            facts=table,
            clips={clip: replace(clips[clip], facts=as_bits(facts[clip], table)) for clip in sorted(clips)},
        )


def commit(folder: ActorFolder, index_name: str, index: Index, notes: Notes) -> tuple[Index, Notes]:
    if index.merged:
        folder.stage(index.merged, merged_actor(index, folder.path_of))
    notes = replace(
        notes, files={"": _seal(index), **{name: folder.digest(name) or "" for name in sorted(index.files())}}
    )
    index = replace(index, build=to_json(notes))
    folder.commit(index_name, index)
    return index, notes


def _seal(index: Index) -> str:
    """Shows whether the index was edited."""
    return digest_of(to_json(replace(index, build=None)))


def _agreement(models: Models) -> str:
    """A hash of what a clip file takes from the plan as a whole."""
    plan = models.plan
    meshes = [(m.name, m.target_names, [len(p.positions) for p in m.primitives]) for m in models.meshes.values()]
    items = [(item.name, item.kind, item.slot) for item in plan.items.values()]
    fading = sorted(fact for fact in plan.facts if fact.startswith("fades:"))
    return digest_of(plan.tree.digest, plan.links, plan.tolerance, plan.origin.tolist(), meshes, items, fading)


def clash(actor: str, clip: str, source: str | None) -> Problem:
    cause = f"The folder has a clip of this name from {source or 'an unsaved file'}, so this one was left out."
    return Problem("clip-from-other-file", f"{actor}.{clip}", cause, "Rename one of the two, or switch this one off.")


def _outdated(plan: Plan, old: StoredTree, actor: str, clips: list[str]) -> list[Problem]:
    known = {link.label for link in old.links}
    new = [link.name for link in plan.tree.links if link.label not in known and link.kind in ("bone", "object")]
    if not new:
        return []
    cause = f"{health.listed(clips)} came from other exports, and leave the new joints at rest: {health.listed(new)}."
    return [Problem("clips-lack-joints", actor, cause, "Export those clips again from their files.")]
