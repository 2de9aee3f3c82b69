"""Chooses the policy by whose actor the folder holds."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.problem import KitbakeError
from ...scene.assets import Asset
from ..cache.previous_export import PreviousExport
from ..cache.source_file import SourceFile
from ..multi_file.match_rig import takes_over
from ..output.actor_folder import ActorFolder
from ..settings import Settings
from .add_clips import AddClips
from .export_policy import ExportPolicy
from .own_actor import OwnActor


def choose_policy(
    asset: Asset, clips: Sequence[str], settings: Settings, folder: ActorFolder, source: SourceFile
) -> ExportPolicy:
    """Return the policy for exporting these clips. Raises KitbakeError where another file's actor would be lost."""
    owner = folder.previous.source if folder.previous else source.text
    is_foreign = not source.is_this(owner)
    previous = PreviousExport(folder, source, ignore=is_foreign and settings.replace)
    if is_foreign and settings.add:
        policy = OwnActor if takes_over(asset, previous) else AddClips
        return policy(asset, clips, settings, previous)
    if is_foreign and source.exists(owner) and not settings.replace:
        cause = f"Its folder was exported from another file, {source.path(owner)}."
        remedy = "Use --add to put these clips beside that file's, --replace to replace it, or another folder."
        raise KitbakeError("other-source", asset.name, cause, remedy)
    return OwnActor(asset, clips, replace(settings, add=False), previous)
