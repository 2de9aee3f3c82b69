"""An actor that is linked or appended takes the export name that its own file has given it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import bpy

from ..animation.linked_data import library_of
from ..blender.text import name_of
from ..choices import AssetRecord, Choices, Pointer


def with_export_names(choices: Choices, actors: Mapping[str, Sequence[tuple[str, Path]]]) -> Choices:
    """Return the choices with a name for each object that has none typed, and that stands for just one of `actors`.

    Those go by the names of their top objects, each with its export name and its .blend.
    """
    records = {record.top.target: record for record in choices.assets}
    for ob in (ob for ob in bpy.data.objects if name_of(ob) in actors and ob.users_scene):
        library, namesakes = library_of(ob), actors[name_of(ob)]
        linked = [name for name, blend in namesakes if library and library.resolve() == blend.resolve()]
        names = linked or [name for name, _ in namesakes]
        record = records.get(ob) or AssetRecord(Pointer(ob))
        if len(names) == 1 and names[0] != name_of(ob) and not record.name:
            records[ob] = replace(record, name=names[0])
    return replace(choices, assets=tuple(records.values()))
