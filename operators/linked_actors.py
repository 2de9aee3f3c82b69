"""Choices do not travel with a link, so the panel takes a linked actor's export name from the export folder."""

from pathlib import Path

import bpy

from ..exporter.cache.source_file import SourceFile
from ..exporter.earlier_folders import actors_in
from ..scene.animation.linked_data import original_name, rig_library
from ..scene.edit import assets, preview
from ..scene.edit.session import EditSession
from . import state


def take_export_names(directory: Path) -> None:
    """Give each linked asset with no typed name the one that its own file has exported it under to `directory`.

    The export then meets that actor, and asks whether to add to it.
    """
    if not bpy.data.libraries or bpy.context.scene.library:
        return
    session = EditSession()
    actors = list(actors_in(directory))
    taken = {asset.name for asset in session.library.assets}
    exported = {index.name for _, index in actors}
    renamed = {}
    for asset in session.library.assets:
        library = rig_library(asset)
        if library is None or asset.name in exported or assets.own_record(session, asset).name:
            continue
        objects = set(map(original_name, asset.objects))
        names = [
            index.name
            for folder, index in actors
            if (index.build or {}).get("top") in objects and SourceFile(library, folder).is_this(index.source)
        ]
        if len(names) == 1 and names[0] not in taken:
            assets.change(session, asset, name=names[0])
            preview.rename_asset(asset.name, names[0])
            taken.add(names[0])
            renamed[asset.name] = names[0]
    if renamed:
        active = state.active_asset()
        session.save()
        state.refresh()
        state.activate(renamed.get(active.name, "") if active else "")
