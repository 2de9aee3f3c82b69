"""Keeps an export from dropping clips where the folder does not tell whose they are."""

from collections.abc import Sequence
from pathlib import Path

from ...core.problem import KitbakeError, Problem, some
from ...scene.animation.linked_data import is_linked
from ...scene.assets import Asset
from ...scene.blender.text import name_of
from ..cache.previous_export import PreviousExport
from ..cache.source_file import short_name
from ..output.actor_folder import ActorFolder
from ..settings import Settings


def check_lost_index(folder: ActorFolder, clips: Sequence[str], settings: Settings) -> list[Problem]:
    """Warn of an index that is damaged or gone, given the clips that this export writes.

    Raise KitbakeError if it is damaged, and the export would drop clips or make an added file the actor.
    """
    damage = folder.damage
    if settings.replace or (folder.sides and not damage):
        return []
    dropped = some(sorted(set(folder.unlisted_clips) - set(clips)))
    if damage is None:
        cause = f"It has no index, and the new one leaves out these of its clips: {dropped}."
        remedy = "Export their .blend files again with --add, or delete the clips' files."
        return [Problem("index-rebuilt", folder.path.name, cause, remedy)] if dropped else []
    if dropped or (settings.add and not folder.sides):
        loss = f"A new one would drop these clips: {dropped}." if dropped else "So there is no actor to add to."
        remedy = (
            "Restore it from version control, and export again. Or start anew: export the actor's .blend with "
            "--replace, and the others with --add."
        )
        raise KitbakeError("index-lost", damage.subject, f"{damage.cause} {loss}", remedy)
    cause = f"{damage.cause} It was written anew, with all the folder's clips."
    return [Problem("index-rebuilt", Path(damage.subject).name, cause, "Commit the new one.")]


def takeover_loss(asset: Asset, previous: PreviousExport) -> list[str]:
    """Return the clips that would be lost if the open file took over an actor whose .blend is not found."""
    index, record, source = previous.index, previous.record, previous.source
    takes = {take.name: take for take in asset.takes if take.enabled}
    present = [clip for clip in index.clips if previous.folder.path_of(index.clips[clip].file).is_file()]
    # Clips are often named alike. With another name and none of the meshes, this is not the actor's file.
    has_other_meshes = bool(record.meshes) and set(map(name_of, asset.meshes)).isdisjoint(record.meshes)
    if has_other_meshes and short_name(index.source) != short_name(source.text):
        return present

    def is_lost(clip: str) -> bool:
        if previous.source_of(clip) == index.source:
            return clip not in takes
        is_found = source.exists(source.beside(previous.source_of(clip), index.source))
        return clip in takes and not (is_found or is_linked(takes[clip]) or previous.is_from_here(clip))

    return list(filter(is_lost, present))
