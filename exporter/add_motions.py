"""Adds the clips of motion files to an exported actor, whose folder changes as a whole or not at all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.clip import Clip
from ..core.problem import KitbakeError, Problem, some
from ..core.retargeting.match import BoneMatch
from ..formats.index import REST_CLIP, ClipEntry, Index, find_index, read_sides
from ..formats.mocap.bone_map import BoneMatcher
from ..formats.mocap.motion_file import MotionFile
from .adapt_files import adapt_files
from .cache.added_items import with_added_items
from .cache.build_record import ClipBuildRecord
from .cache.previous_export import PreviousExport
from .cache.source_file import SourceFile, short_name
from .multi_file.convert_files import convert_models, moving_meshes
from .multi_file.convert_tracks import TargetActor
from .multi_file.existing_actor import ExistingActor
from .multi_file.retargeted_clips import Motion, rig_of, stage_motion
from .output.actor_folder import ActorFolder
from .output.file_names import FileNames
from .output.write_files import write_targets
from .settings import matches


@dataclass(frozen=True)
class MotionOptions:
    """These say which clips of the motion files are added, and how."""

    clips: Sequence[str] = ()  # Patterns of their names. With none, all are.
    bone_map: Mapping[str, str | None] = field(default_factory=dict)
    root_motion: bool = False
    in_place: bool = False


@dataclass(frozen=True)
class AddedMotion:
    """This says how one file's bones were matched, and which clips it gave."""

    file: Path
    method: str
    pairs: dict[str, str]
    clips: dict[str, ClipEntry]


def add_motions(
    actor: Path, files: Iterable[MotionFile], options: MotionOptions
) -> tuple[list[AddedMotion], list[Problem]]:
    """Retarget the files, one at a time, into an actor's folder. Return what each gave, and warnings.

    Raise KitbakeError, and change nothing, if a file cannot be read or matched, or if no clip is left to add.
    """
    index_path = find_index(actor)
    read_sides(index_path)  # A folder with no sound index is not locked, nor made.
    with ActorFolder(index_path.parent) as folder:
        folder.require_index(index_path)
        adder = _Adder(PreviousExport(folder, SourceFile(None, folder.path)), options)
        added = [motion for file in files if (motion := adder.add(file))]
        return added, adder.commit()


class _Adder:
    """An adder stages one clip after another, and keeps only their entries."""

    def __init__(self, previous: PreviousExport, options: MotionOptions) -> None:
        self._previous, self._options = previous, options
        index, record = previous.index, previous.record
        existing = ExistingActor(previous)
        existing.require_whole(index.clips)
        tree = existing.tree_for(record.traits())
        moving = moving_meshes(index, record.traits())
        meshes = convert_models(previous.folder, index, existing.model, existing.tree, tree, moving)
        self._target = TargetActor(tree, existing.tree.reach, index.tolerance_mm / 1000, meshes)
        self._rig = rig_of(tree)
        self._matcher = BoneMatcher(options.bone_map)
        self._names = FileNames([*previous.folder.foreign_names(), *index.all_files(), *previous.added_files()])
        self._entries: dict[str, ClipEntry] = {}
        self._offered: list[str] = []  # The names of all clips that the files have.
        self._problems = list(previous.problems)

    def add(self, file: MotionFile) -> AddedMotion | None:
        """Stage those of a file's clips that are wanted, and say what it gave, if anything."""
        self._problems += file.problems
        self._offered += (clip.name for clip in file.clips)
        if not file.clips:
            remedy = "Export or download it with its animation."
            self._problems.append(Problem("no-animation", str(file.path), "It has no animation.", remedy))
        source, patterns = self._previous.source.text_for(file.path), self._options.clips
        wanted = [clip for clip in file.clips if not patterns or matches(clip.name, patterns)]
        wanted = [clip for clip in wanted if self._is_free(clip.name, file, source)]
        if not wanted:
            return None
        match = self._matcher.match(file.rig, self._rig, file.clips, self._previous.index.joints, file.path)
        entries = {clip.name: self._stage(clip, file, match, source) for clip in wanted}
        self._entries |= entries
        return AddedMotion(file.path, match.method, match.pairs, entries)

    def _is_free(self, clip: str, file: MotionFile, source: str) -> bool:
        """Tell whether a clip may have this name, and else warn. It may take the place of its own earlier result."""
        previous = self._previous
        if clip in self._entries:
            owner = short_name(self._entries[clip].source or "")
        elif clip in previous.index.clips:
            earlier = previous.source_of(clip)
            is_same = previous.source.are_one(earlier, source) or not previous.source.exists(earlier)
            if is_same and previous.record.of(clip).retargeted:
                return True
            owner = short_name(earlier)
        elif clip == REST_CLIP:
            owner = "its rest pose"
        else:
            return True
        cause = f"The actor has a clip '{clip}' from {owner}, so this one is left out."
        remedy = "Rename one of the two. A file's only clip is named after the file."
        self._problems.append(Problem("clip-exists", str(file.path), cause, remedy))
        return False

    def _stage(self, clip: Clip, file: MotionFile, match: BoneMatch, source: str) -> ClipEntry:
        index, options = self._previous.index, self._options
        earlier = index.clips.get(clip.name)
        name = earlier.file if earlier else self._names.claim(f"{index.name}.{clip.name}", ".glb")
        entry = stage_motion(
            self._previous.folder,
            ClipEntry(name, action=clip.name, fps=file.fps, source=source),
            Motion(file.model, clip, match),
            self._target,
            root_motion=options.root_motion,
            in_place=options.in_place,
        )
        if entry.error_mm > index.tolerance_mm:
            cause = f"'{clip.name}' stretches bones as the actor's nodes cannot, and is off by {entry.error_mm:.1f} mm."
            remedy = "Add it in Blender, with Add > From Motion Files, and export."
            self._problems.append(Problem("stretched-motion", str(file.path), cause, remedy))
        return entry

    def commit(self) -> list[Problem]:
        """Put the clips in place, with the index and the files that are derived from them. Return all warnings."""
        previous = self._previous
        self._require_clips()
        self._problems += self._matcher.problems()
        index = replace(previous.index, clips=dict(sorted((previous.index.clips | self._entries).items())))
        record = previous.record
        record = record.with_clips(record.clips | dict.fromkeys(self._entries, ClipBuildRecord(retargeted=True)))
        previous.misfits -= self._entries.keys()
        whole = with_added_items(index, previous.added)
        adapt_files(previous, whole, record.stored_settings())
        lasting = (problem for problem in record.problems if problem.subject != index.merged)
        record = replace(record, problems=(*lasting, *write_targets(previous.folder, index, record.stored_settings())))
        previous.commit(previous.folder.previous_name, index, record)
        return [*self._problems, *_without_frames(whole), *previous.engine_problems]

    def _require_clips(self) -> None:
        if unknown := [own for own in self._options.clips if not any(matches(name, [own]) for name in self._offered)]:
            remedy = f"The clips are {some(self._offered, 40)}." if self._offered else "The files have no clips."
            raise KitbakeError("unknown-clip", some(unknown), "No motion file has such a clip.", remedy)
        if not self._entries:
            why = self._problems[-1]
            raise KitbakeError("nothing-added", why.subject, f"No clip is left to add. {why.cause}", why.remedy)


def _without_frames(index: Index) -> Iterator[Problem]:
    """Warn of what needs mesh frames, which only an export can make."""
    remedy = "Export with --prefer bones, or add the motion in Blender, with Add > From Motion Files."
    if baked := [name for name, item in index.items.items() if item.kind == "baked" and item.bound is None]:
        cause = f"These items play as mesh frames, and retargeted clips have none for them: {some(baked)}."
        yield Problem("item-not-baked", index.name, cause, remedy)
    if index.mode == "frames":
        cause = "It plays as mesh frames. Retargeted clips move its bones, and leave out all else that deforms it."
        yield Problem("bones-only", index.name, cause, remedy)
