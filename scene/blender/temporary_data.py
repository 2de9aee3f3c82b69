"""Temporary objects that let Blender do bulk work, and the scenes that hold them."""

from typing import Any, cast

import bpy
from bpy.types import Depsgraph, Material, Mesh, Object, Scene

from .undo_log import UndoLog

TEMPORARY = ".kitbake"


def temporary_scene(journal: UndoLog, like: Scene | None = None) -> Scene:
    scene = journal.temporary(bpy.data.scenes.new(TEMPORARY))
    if like is not None:
        scene.render.fps, scene.render.fps_base = like.render.fps, like.render.fps_base
        scene.use_gravity, scene.gravity = like.use_gravity, like.gravity
        scene.frame_start, scene.frame_end = like.frame_start, like.frame_end
        scene.camera = like.camera
    return scene


def temporary_object(journal: UndoLog, data: Any = None) -> Object:
    return journal.temporary(bpy.data.objects.new(TEMPORARY, data))


def evaluate(scene: Scene, frame: float) -> Depsgraph:
    """Unlike `ViewLayer.update`, this does not make the graph active, so it writes nothing to the originals."""
    whole = int(frame // 1)
    scene.frame_set(whole, subframe=frame - whole)
    return cast(Depsgraph, scene.view_layers[0].depsgraph)


def node_object(journal: UndoLog, mesh: Mesh) -> tuple[Object, Any, Any]:
    """An object with an empty geometry-nodes tree: the object, the tree, and the tree's output socket."""
    tree: Any = journal.temporary(bpy.data.node_groups.new(TEMPORARY, cast(Any, "GeometryNodeTree")))
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    ob = temporary_object(journal, mesh)
    ob.modifiers.new(TEMPORARY, "NODES").node_group = tree
    return ob, tree, tree.nodes.new("NodeGroupOutput").inputs[0]


def realized_copy(journal: UndoLog, source: Object) -> Object:
    """Shows `source` in its own space with its instances made real, and keeps it evaluated while it is hidden."""
    ob, tree, output = node_object(journal, journal.temporary(bpy.data.meshes.new(TEMPORARY)))
    info, realize = tree.nodes.new("GeometryNodeObjectInfo"), tree.nodes.new("GeometryNodeRealizeInstances")
    info.inputs["Object"].default_value = source
    shown = info.outputs["Geometry"]
    for number, material_slot in enumerate(source.material_slots):
        if material_slot.link == "OBJECT":  # The geometry knows only the materials of its data.
            shown = _with_material(tree, shown, number, material_slot.material)
    tree.links.new(shown, realize.inputs[0])
    tree.links.new(realize.outputs[0], output)
    return ob


def _with_material(tree: Any, geometry: Any, number: int, material: Material | None) -> Any:
    kinds = ("GeometryNodeInputMaterialIndex", "ShaderNodeMath", "GeometryNodeSetMaterial")
    index, is_it, setter = map(tree.nodes.new, kinds)
    is_it.operation, is_it.inputs[1].default_value, setter.inputs["Material"].default_value = (
        "COMPARE",
        number,
        material,
    )
    tree.links.new(index.outputs[0], is_it.inputs[0])
    tree.links.new(is_it.outputs[0], setter.inputs["Selection"])
    tree.links.new(geometry, setter.inputs[0])
    return setter.outputs[0]


def transform_watcher(journal: UndoLog, objects: list[Object]) -> Object:
    """An empty that makes Blender evaluate where `objects` are, but not their geometry."""
    watcher = temporary_object(journal)
    for ob in objects:
        watcher.constraints.new("COPY_LOCATION").target = ob
    return watcher
