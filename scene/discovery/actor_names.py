"""An actor that is linked or appended gets the choices that it needs to meet what its own file has exported."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Object

from ..animation.linked_data import library_of, original_name
from ..blender.text import name_of
from ..choices import AssetRecord, Choices, Pointer
from .object_graph import shown_with_a_rig


def with_export_names(choices: Choices, actors: Mapping[str, Sequence[tuple[str, Path]]]) -> Choices:
    """Return the choices with a name for each object that has none typed, and that stands for just one of `actors`.

    Those go by the names of their top objects, each with its export name and its .blend.
    """
    records = {record.top.target: record for record in choices.assets}
    found = [ob for ob in bpy.data.objects if original_name(ob) in actors and ob.users_scene]
    copies = Counter(map(original_name, found))
    for ob in (ob for ob in found if copies[original_name(ob)] == 1 or name_of(ob) == original_name(ob)):
        library, namesakes = library_of(ob), actors[original_name(ob)]
        linked = [name for name, blend in namesakes if library and library.resolve() == blend.resolve()]
        names = linked or [name for name, _ in namesakes]
        record = records.get(ob) or AssetRecord(Pointer(ob))
        if len(names) == 1 and names[0] != name_of(ob) and not record.name:
            records[ob] = replace(record, name=names[0])
    for instancer, name in _instanced_actors(actors).items():
        record = records.get(instancer) or AssetRecord(Pointer(instancer))
        if name != name_of(instancer) and not record.name:
            records[instancer] = replace(record, name=name)
    return replace(choices, assets=tuple(records.values()))


def with_rigs_kept(choices: Choices, names: Container[str]) -> Choices:
    """Return the choices with the top-level armatures of these names as assets, even where they carry nothing."""
    records = {record.top.target: record for record in choices.assets}
    for ob in bpy.data.objects:
        if ob.type == "ARMATURE" and not ob.parent and original_name(ob) in names and ob.users_scene:
            record = records.get(ob) or AssetRecord(Pointer(ob))
            records[ob] = replace(record, enabled=record.enabled is not False)
    return replace(choices, assets=tuple(records.values()))


def _instanced_actors(actors: Mapping[str, Sequence[tuple[str, Path]]]) -> dict[Object, str]:
    """Return each empty that shows one actor from that actor's own file, and is the only one to, with its name."""
    pairs = [
        (instancer, name)
        for instancer in bpy.data.objects
        if instancer.instance_collection and instancer.users_scene
        for ob in shown_with_a_rig(instancer)
        for name, blend in actors.get(name_of(ob), ())
        if (library := library_of(ob)) and library.resolve() == blend.resolve()
    ]
    counts = Counter(each for pair in pairs for each in pair)
    return {instancer: name for instancer, name in pairs if counts[instancer] == counts[name] == 1}
