"""Clips in the folder that this export cannot bake, mostly those of other files: keeping them, and their faults."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...core.affine import inverse, max_distance
from ...core.problem import KitbakeError, Problem, some
from ...formats.gltf.read import read_model
from ...formats.index import ClipEntry, Index
from ...scene.animation.linked_data import is_linked
from ...scene.assets import Asset
from ..bake.model_builder import ModelBuilder
from ..cache.build_record import BuildRecord, RecordedClip
from ..cache.previous_export import PreviousExport
from ..cache.source_file import named
from ..output.actor_folder import ActorFolder
from ..plan.plan import Plan
from ..skeleton.node_tree import ROOT, StoredTree, reach_on
from .convert_files import Target, conform_clip

_MUCH_FARTHER = 1.5
_LEAST_REACH = 50  # Tolerances.


def carried_over(
    previous: PreviousExport, clips: Sequence[str], models: ModelBuilder, index: Index, notes: BuildRecord
) -> tuple[Index, dict[str, RecordedClip]]:
    """Make the clips fit the planned actor. Returns the previous index with their new entries, and their notes."""
    plan, old = models.plan, StoredTree(previous.notes.links, previous.index.tree)
    shared = [mesh for name, mesh in models.meshes.items() if f"mesh:{name}" in plan.tree.number]
    target = Target(plan.tree, plan.loads.reach, plan.tolerance, shared)
    # Without its notes a clip cannot be converted, but on the same tree it still plays.
    fits = notes.fit == previous.notes.fit or (not old.links and index.tree == old.digest)
    entries, noted = dict(previous.index.clips), {clip: previous.noted(clip) for clip in clips}
    for clip in clips:
        own = noted[clip].notes
        change = _too_coarse(previous, clip, plan, old) if old.links else None
        if old.links and shows_old_mesh(previous, clip, notes):
            change = "its mesh frames show a mesh that has changed since"
        if not fits:
            change = _other_joints(previous, clip, plan, old) or change
            entries[clip] = convert(previous, clip, old, target)
            own = replace(own, inputs="")
        noted[clip] = RecordedClip(replace(own, outdated=own.outdated or change), noted[clip].facts)
    return replace(previous.index, clips=entries), noted


def convert(previous: PreviousExport, clip: str, old: StoredTree, target: Target) -> ClipEntry:
    try:
        return conform_clip(previous.folder, previous.index, clip, old, target, follow_rest=True)
    except KitbakeError as error:
        if error.problem.code == "cannot-write":
            raise
        files = some(previous.index.files_of(clip))
        cause = f"The actor has changed, and this clip of {named(previous.source_of(clip))} cannot be made to fit."
        remedy = f"Delete {files}, export again, then export the clip from its file."
        subject = f"{previous.index.name}.{clip}"
        raise KitbakeError("cannot-convert", subject, f"{cause} {error.problem.cause}", remedy) from None


def shows_old_mesh(previous: PreviousExport, clip: str, notes: BuildRecord) -> bool:
    index, before = previous.index, previous.notes.geometry
    framed = [name for name, item in index.items.items() if clip in (item.clips or {})]
    framed += [""] if index.clips[clip].mode == "frames" else []
    return any(name in notes.geometry and before.get(name) != notes.geometry[name] for name in framed)


def _too_coarse(previous: PreviousExport, clip: str, plan: Plan, old: StoredTree) -> str | None:
    """Keys were dropped with a view to the tolerance, and to how far the meshes lie from their joints."""
    error_mm, tolerance_mm = previous.index.clips[clip].error_mm, 1000 * plan.tolerance
    reach = reach_on(old.number, plan.tree.links, plan.tree.rest_worlds, plan.loads.reach)
    least = _LEAST_REACH * plan.tolerance
    reach[ROOT] = 0
    growth = max(far / max(old.reach[old.number.get(label, 0)], least) for label, far in reach.items())
    if growth > _MUCH_FARTHER and error_mm * growth > tolerance_mm:
        return "it was baked for a smaller mesh, or before an item was added"
    if 1.001 * tolerance_mm < error_mm <= previous.index.tolerance_mm:
        return "it was baked to a wider tolerance"
    return None


def _other_joints(previous: PreviousExport, clip: str, plan: Plan, old: StoredTree) -> str | None:
    tree = plan.tree
    try:
        file = read_model(previous.folder.path_of(previous.index.clips[clip].file))
        old.require(file, clip)
    except KitbakeError:
        return None  # Converting it will say so.
    rests, new, moved = old.rest_worlds(file.skeleton), [], []
    for number, link in enumerate(tree.links):
        was, above = old.number.get(link.label), old.number.get(tree.links[link.parent].label)
        if link.kind == "bone" and was is None:
            new.append(link.name)
        elif link.kind == "bone" and above is not None:
            local = inverse(tree.rest_worlds[link.parent]) @ tree.rest_worlds[number]
            points = plan.loads.reach[number] * np.eye(4, 3)
            if max_distance(inverse(rests[above]) @ rests[was], local, points) > plan.tolerance / 10:
                moved.append(link.name)
    if new:
        return f"it leaves the new joints at rest: {some(new, 3)}"
    return f"the rest pose has changed since, in {some(moved, 3)}" if moved else None


def faults(folder: ActorFolder, index: Index, notes: BuildRecord, clips: Sequence[str]) -> list[Problem]:
    """What is wrong with other files' clips, until they are added again. One warning for each cause."""
    by_cause: dict[str, list[str]] = {}
    for clip in clips:
        is_whole = all(notes.files.get(name) in ("", folder.digest(name)) for name in index.files_of(clip))
        lacking = lacking_frames(index, clip)
        causes = (
            None if is_whole else "its file was altered",
            notes.of(clip).outdated,
            f"it has no mesh frames for {some(lacking)}" if lacking else None,
        )
        if cause := next(filter(None, causes), None):
            by_cause.setdefault(cause, []).append(clip)
    problems = []
    for cause, found in by_cause.items():
        files = some(list(dict.fromkeys(named(index.clips[clip].source or "") for clip in found)))
        subject, remedy = some([f"{index.name}.{clip}" for clip in found]), f"Export {files} again with --add."
        problems.append(Problem("outdated-clip", subject, f"It comes from another file, and {cause}.", remedy))
    return problems


def lacking_frames(index: Index, clip: str) -> list[str]:
    """The items that need a file for the clip, and have none."""
    kinds = ("baked", "skinned") if index.clips[clip].mode == "frames" else ("baked",)
    shown = {name: item for name, item in index.items.items() if item.bound is None or clip in item.bound}
    return [name for name, item in shown.items() if item.kind in kinds and clip not in (item.clips or {})]


def clashes(previous: PreviousExport, asset: Asset, clips: Sequence[str]) -> Iterator[Problem]:
    """For clips whose name another file has taken. A linked action is most likely that very clip."""
    for take in (take for take in asset.takes if take.name in clips and not is_linked(take)):
        owner = named(previous.source_of(take.name))
        cause = f"The folder has a clip of this name from {owner}, so this one is left out."
        remedy = "Rename one of the two, or switch this one off."
        yield Problem("clip-from-other-file", f"{asset.name}.{take.name}", cause, remedy)


def losses(previous: PreviousExport, clips: Sequence[str]) -> Iterator[Problem]:
    for clip in clips:
        cause = "Its file is gone, so the index no longer lists it."
        remedy = f"If you want it, export {named(previous.source_of(clip))} again with --add."
        yield Problem("clip-file-gone", f"{previous.index.name}.{clip}", cause, remedy)
