"""A container is a collection, or a scene that stands for the file, whose top-level objects make one asset together."""

from dataclasses import dataclass

import bpy
from bpy.types import Collection, Object, Scene

from ..assets import AssetRule
from ..blender.text import name_of
from ..choices import AssetRecord, Choices, Pointer
from .object_graph import ObjectGraph


@dataclass(frozen=True, eq=False)
class Container:
    """A container's `choice` has the name, the switch and the mode that the panel has chosen for its asset."""

    name: str
    choice: AssetRecord
    rule: str
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)  # In Blender's world.

    @property
    def datablock(self) -> Collection | Scene:
        """Return the collection or the scene."""
        return self.choice.top.target

    @property
    def names(self) -> list[str]:
        """Return its own name, and the chosen one if there is one."""
        return [*filter(None, (self.name, self.choice.name))]


def containers_by_object(rule: AssetRule, graph: ObjectGraph, choices: Choices) -> dict[Object, Container]:
    """Return the container of each object that the rule puts in one. Of several collections, the first has it."""
    records = {record.top.target: record for record in choices.assets}
    if rule.kind == "file" and not rule.collection:
        chosen = (record for target, record in records.items() if isinstance(target, Scene))
        choice = next(chosen, AssetRecord(Pointer(bpy.context.scene)))
        found = dict.fromkeys(graph.scene, Container(rule.file_name, choice, "the whole file"))
    else:
        found = {}
        for collection in reversed(_collections(rule, graph)):
            choice = records.get(collection) or AssetRecord(Pointer(collection))
            container = Container(name_of(collection), choice, "a collection", collection.instance_offset[:])
            found |= dict.fromkeys(collection.all_objects, container)
    return {ob: container for ob, container in found.items() if ob not in graph.only_instanced}


def export_names(choices: Choices, *, with_exporter: bool = False) -> dict[str, str]:
    """Return the collections' names by those that they are exported under, if asked only of those with an exporter."""
    chosen = {record.top.target: record.name for record in choices.assets}
    collections = (each for each in bpy.data.collections if not with_exporter or each.exporters)
    return {chosen.get(each) or name_of(each): name_of(each) for each in collections}


def _collections(rule: AssetRule, graph: ObjectGraph) -> list[Collection]:
    if rule.collection:
        namesakes = (each for each in bpy.data.collections if name_of(each) == rule.collection)
        return sorted(namesakes, key=lambda each: bool(each.library))[:1]
    scenes = dict.fromkeys(graph.scene.values()) if rule.kind == "collections" else ()
    return list(dict.fromkeys(child for scene in scenes for child in scene.collection.children))
