"""Chooses the policy by whose actor the folder holds."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ...core.problem import KitbakeError, some
from ...scene.assets import Asset
from ..cache.previous_export import PreviousExport
from ..cache.source_file import SourceFile, short_name
from ..multi_file.kept_items import drop_lost
from ..multi_file.match_rig import takes_over
from ..output.actor_folder import ActorFolder
from ..settings import Settings
from .add_clips import AddClips
from .export_policy import ExportPolicy
from .lost_clips import check_lost_index, takeover_loss
from .own_actor import OwnActor


def choose_policy(
    asset: Asset, clips: Sequence[str], settings: Settings, folder: ActorFolder, source: SourceFile
) -> ExportPolicy:
    """Return the policy for exporting these clips. Raises KitbakeError where an actor or clips would be lost."""
    warnings = check_lost_index(folder, clips, settings)
    previous = _previous_export(folder, source, settings)
    previous.problems += [*warnings, *drop_lost(previous)]
    owner = previous.index.source
    if previous.index.model and not source.is_this(owner):
        # With --add, only its name tells the actor's own file from one that brings clips.
        has_moved = not source.exists(owner) and (not settings.add or short_name(owner) == short_name(source.text))
        lost = takeover_loss(asset, previous) if has_moved else []
        if has_moved and not lost:
            previous.follow_move()
        elif settings.add and not takes_over(asset, previous):
            return AddClips(asset, clips, settings, previous)
        elif settings.add:
            actors = previous.record.stored_settings()
            is_same = actors.engine == settings.engine
            return OwnActor(asset, clips, settings if is_same else settings.for_engine_of(actors), previous)
        else:
            raise _other_source(asset, previous, lost)
    return OwnActor(asset, clips, replace(settings, add=False), previous)


def _previous_export(folder: ActorFolder, source: SourceFile, settings: Settings) -> PreviousExport:
    """Return what the folder holds. With --replace that is nothing, unless it is a sound actor of the open file."""
    if not settings.replace:
        return PreviousExport(folder, source)
    if all(source.is_this(side.source) for side in folder.sides):
        with contextlib.suppress(KitbakeError):
            return PreviousExport(folder, source)
    return PreviousExport(folder, source, ignore=True)


def _other_source(asset: Asset, previous: PreviousExport, lost: Sequence[str]) -> KitbakeError:
    """Return the error for another file's actor. `lost` has the clips at stake, if that file is not found."""
    owner = previous.index.source
    cause = f"Its folder was exported from another file, {previous.source.path(owner)}."
    remedy = "Use --add to add this file's clips and items to it, --replace to replace it, or another folder."
    if lost:
        cause = f"Its folder was exported from {short_name(owner)}, which is not found. This file would remove "
        cause += f"its clips {some(lost)}."
        files = some([previous.index.clips[clip].file for clip in lost])
        remedy += f" If this is that file, and those clips are to go, delete {files} and export again."
    return KitbakeError("other-source", asset.name, cause, remedy)
