"""An evaluated mesh, as the nodes of its materials see it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ...core.affine import lengths
from ...core.arrays import Bools, Floats, Ints
from ..blender import mesh_arrays
from ..blender.temporary_data import evaluate, temporary_scene
from ..blender.text import text_of
from ..blender.undo_log import UndoLog
from ..shading.shader_graph import ScopedSocket
from .instances import Instance, in_texture_space, instance_numbers, instances_of, own_instance

# These only move vertices, so Generated coordinates are taken without them.
_DEFORMERS = {
    *("ARMATURE", "CAST", "CLOTH", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM"),
    *("LAPLACIANSMOOTH", "LATTICE", "MESH_CACHE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM", "SMOOTH", "SOFT_BODY"),
    *("SURFACE_DEFORM", "WARP", "WAVE"),
}


@dataclass(eq=False)
class MeshSurface:
    """A mesh surface is valid as long as its `mesh`, which is that of `evaluated` with any instances made real.

    Where `may_instance` is set, `evaluated` is a stand-in for the artist's `object`.
    """

    object: Any
    evaluated: Object
    mesh: Mesh
    matrix: Floats  # In Blender's world.
    depsgraph: Depsgraph
    may_instance: bool = False

    @cached_property
    def uv_names(self) -> tuple[str, ...]:
        """Return the names of the UV maps, with the one that renders first."""
        return mesh_arrays.uv_names_of(self.mesh)

    @property
    def scale(self) -> list[float]:
        """Return the object's scale in the world, rounded so that turning the object does not change it."""
        return [float(f"{size:.4g}") for size in lengths(self.matrix[:3, :3].T)]

    def uv_name(self, name: str) -> str:
        """Return the name of the UV map that a node means, which with an empty one is that which renders."""
        return name or next(iter(self.uv_names), "")

    def triangles_at(self, corners: Bools) -> Ints:
        """Return the (triangles, 3) corners of the faces whose corners are marked."""
        triangles = mesh_arrays.read(self.mesh.loop_triangles, "loops", 3, np.int32)
        return triangles[corners[triangles[:, 0]]]

    def object_value(self, source: ScopedSocket) -> Floats | None:
        """Return the three numbers of an output that depends on the object, or None if they vary over the mesh."""
        if source.kind == "TEX_COORD":
            return None
        values = self.at_corners(source)
        return values[0] if values is not None and len(values) and (values == values[0]).all() else None

    def at_corners(self, source: ScopedSocket) -> Floats | None:
        """Return what an attribute's or an object's output is on each corner as (corners, 3), or (1, 3) if on all.

        None means that only Cycles knows.
        """
        if (attribute := attribute_read_by(source, self.mesh)) is not None:
            return _output_of(attribute, source)
        if source.kind == "VERTEX_COLOR":  # A missing layer is black.
            return np.zeros((len(self.mesh.loops), 3), np.float32)
        if source.kind == "ATTRIBUTE" and source.node.attribute_type == "GEOMETRY":
            return None
        instances, numbers = self._instances
        if source.kind == "TEX_COORD":
            return np.concatenate([each.positions for each in instances])[self._corner_vertices]
        owner = self.object.evaluated_get(self.depsgraph)
        values = np.array([_object_output(source, each, owner) for each in instances])
        return values if numbers is None else values[numbers[self._corner_vertices]]

    @cached_property
    def generated(self) -> Floats:
        """Return each vertex's Generated coordinates, as (vertices, 3)."""
        own, *others = (each.generated for each in self._instances[0])
        undeformed = self._undeformed() if self.object.type == "MESH" else None
        if undeformed is not None and undeformed.shape == own.shape:
            own = in_texture_space(undeformed, self.object.data)
        return np.concatenate([own, *others])

    @property
    def has_lost_instances(self) -> bool:
        """Tell whether the mesh holds instances that cannot be told apart."""
        return bool(self._shown_instances) and self._instances[1] is None

    @cached_property
    def _corner_vertices(self) -> Ints:
        return mesh_arrays.corner_vertices_of(self.mesh)

    @cached_property
    def _shown_instances(self) -> list[Instance]:
        return instances_of(self.object, self.depsgraph) if self.may_instance else []

    @cached_property
    def _instances(self) -> tuple[list[Instance], Ints | None]:
        """Return the object and its instances, and which of them each vertex belongs to if there are several."""
        owner = self.object.evaluated_get(self.depsgraph)
        if self._shown_instances:
            own = own_instance(owner, owner.data if owner.type == "MESH" else None, self.matrix)
            instances = [own, *self._shown_instances]
            numbers = instance_numbers(instances, mesh_arrays.positions_of(self.mesh), self.matrix)
            if numbers is not None:
                return instances, numbers
        return [own_instance(owner, self.mesh, self.matrix)], None

    def _undeformed(self) -> Floats | None:
        """Return the vertices without shape keys and deforming modifiers, or None if it has none."""
        if not (self.object.data.shape_keys or any(m.type in _DEFORMERS for m in self.object.modifiers)):
            return None
        with UndoLog() as undo_log:
            copy = undo_log.temporary(self.object.copy())
            for modifier in copy.modifiers:
                modifier.show_viewport &= modifier.type not in _DEFORMERS
            copy.show_only_shape_key, copy.active_shape_key_index, copy.hide_viewport = True, 0, False
            scene = temporary_scene(undo_log)
            scene.collection.objects.link(copy)
            depsgraph = evaluate(scene, self.depsgraph.scene.frame_current)
            return mesh_arrays.positions_of(copy.evaluated_get(depsgraph).data)


def attribute_read_by(source: ScopedSocket, mesh: Mesh) -> Floats | None:
    """Return what a Color Attribute or an Attribute node reads, as (corners, width), or None if the mesh lacks it."""
    if source.kind == "VERTEX_COLOR":
        name = text_of(source.node, "layer_name") or mesh_arrays.rendered_color_layer(mesh)
        return mesh_arrays.at_corners(mesh, name)
    if source.kind == "ATTRIBUTE" and source.node.attribute_type != "OBJECT":  # Instances hand theirs to the mesh.
        return mesh_arrays.at_corners(mesh, text_of(source.node, "attribute_name"))
    return None


def _output_of(values: Floats, source: ScopedSocket) -> Floats:
    """Return what one output of an attribute's node makes of (count, width) values, as (count, 3)."""
    width = values.shape[1]
    if source.socket.name == "Alpha":
        values = values[:, 3:] if width == 4 else np.ones((len(values), 1), np.float32)
    elif source.is_scalar:
        values = values[:, :1] if width == 2 else values[:, :3].mean(axis=1, keepdims=True)
    elif width == 2:
        values = np.pad(values, ((0, 0), (0, 1)))
    return np.broadcast_to(values[:, :3], (len(values), 3))


def _object_output(source: ScopedSocket, instance: Instance, instancer: Object) -> Floats:
    ob = instance.object
    if source.kind == "OBJECT_INFO":
        outputs = {"Color": instancer.color[:3], "Alpha": instancer.color[3], "Object Index": instancer.pass_index}
        outputs |= {"Location": instance.matrix[:3, 3], "Random": instance.random}
        return np.ones(3) * outputs[source.socket.name]
    name = text_of(source.node, "attribute_name")
    owners = [instancer, ob, ob.data] if source.node.attribute_type == "INSTANCER" else [ob, ob.data]
    found = (numbers for owner in owners if (numbers := _numbers_at(owner, name)) is not None)
    return _output_of(next(found, np.zeros((1, 4))), source)[0]


def _numbers_at(owner: Any, name: str) -> Floats | None:
    """Return a custom property or else a property of Blender's as (1, width), or None if there is none of numbers."""
    with suppress(ValueError, TypeError, AttributeError):
        numbers = np.array(owner[name] if name in owner else owner.path_resolve(name), float).reshape(1, -1)
        return numbers if 0 < numbers.size <= 4 else None
    return None
