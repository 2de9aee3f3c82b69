"""Temporary objects that let Blender do bulk work, and the scenes that hold them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import bpy
from bpy.types import Depsgraph, Material, Mesh, Object, Scene

from .undo_log import UndoLog

TEMPORARY = ".kitbake"


def temporary_scene(undo_log: UndoLog, like: Scene | None = None) -> Scene:
    """Return an empty scene that the undo log removes. From `like` it takes frame rate, range, gravity and camera."""
    scene = undo_log.temporary(bpy.data.scenes.new(TEMPORARY))
    if like is not None:
        scene.render.fps, scene.render.fps_base = like.render.fps, like.render.fps_base
        scene.use_gravity = like.use_gravity
        scene.gravity = like.gravity
        scene.frame_start, scene.frame_end = like.frame_start, like.frame_end
        scene.camera = like.camera
    return scene


def temporary_object(undo_log: UndoLog, data: Any = None) -> Object:
    """Return an object that is in no scene and that the undo log removes. Without data it is an empty."""
    return undo_log.temporary(bpy.data.objects.new(TEMPORARY, data))


@contextmanager
def working_on(ob: Object, scene: Scene) -> Iterator[None]:
    """Have operators in the block see a temporary scene, in which this object is the active and only selected one."""
    layer = scene.view_layers[0]
    if not ob.users_collection:
        scene.collection.objects.link(ob)
    layer.objects.active = ob
    ob.select_set(True, view_layer=layer)
    selection: Any = {"active_object": ob, "object": ob, "selected_objects": [ob], "selected_editable_objects": [ob]}
    with bpy.context.temp_override(scene=scene, view_layer=layer, **selection):
        yield


def evaluate(scene: Scene, frame: float) -> Depsgraph:
    """Go to a frame, which may be fractional, and return the evaluated graph of the scene's first view layer.

    Unlike `ViewLayer.update`, this does not make the graph active, so it writes nothing to the originals.
    """
    whole = int(frame // 1)
    scene.frame_set(whole, subframe=frame - whole)
    return cast(Depsgraph, scene.view_layers[0].depsgraph)


def node_object(undo_log: UndoLog, mesh: Mesh) -> tuple[Object, Any, Any]:
    """Return a temporary object with an empty geometry-nodes tree, that tree, and the tree's output socket."""
    tree: Any = undo_log.temporary(bpy.data.node_groups.new(TEMPORARY, cast(Any, "GeometryNodeTree")))
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    ob = temporary_object(undo_log, mesh)
    ob.modifiers.new(TEMPORARY, "NODES").node_group = tree
    return ob, tree, tree.nodes.new("NodeGroupOutput").inputs[0]


def realized_copy(undo_log: UndoLog, source: Object) -> Object:
    """Return a temporary object that shows `source` in its own space, with its instances made real.

    It also keeps `source` evaluated while that is hidden.
    """
    ob, tree, output = node_object(undo_log, undo_log.temporary(bpy.data.meshes.new(TEMPORARY)))
    info = tree.nodes.new("GeometryNodeObjectInfo")
    realize = tree.nodes.new("GeometryNodeRealizeInstances")
    info.inputs["Object"].default_value = source
    shown = info.outputs["Geometry"]
    for number, material_slot in enumerate(source.material_slots):
        if material_slot.link == "OBJECT":  # The geometry knows only the materials of its data.
            shown = _with_material(tree, shown, number, material_slot.material)
    tree.links.new(shown, realize.inputs[0])
    tree.links.new(realize.outputs[0], output)
    return ob


def _with_material(tree: Any, geometry: Any, number: int, material: Material | None) -> Any:
    """Add nodes that give the faces of one material slot this material, and return their output socket."""
    index = tree.nodes.new("GeometryNodeInputMaterialIndex")
    is_it = tree.nodes.new("ShaderNodeMath")
    is_it.operation = "COMPARE"
    is_it.inputs[1].default_value = number
    setter = tree.nodes.new("GeometryNodeSetMaterial")
    setter.inputs["Material"].default_value = material
    tree.links.new(index.outputs[0], is_it.inputs[0])
    tree.links.new(is_it.outputs[0], setter.inputs["Selection"])
    tree.links.new(geometry, setter.inputs[0])
    return setter.outputs[0]


def transform_watcher(undo_log: UndoLog, objects: list[Object]) -> Object:
    """Return a temporary empty that makes Blender evaluate where `objects` are, but not their geometry."""
    watcher = temporary_object(undo_log)
    for ob in objects:
        watcher.constraints.new("COPY_LOCATION").target = ob
    return watcher
