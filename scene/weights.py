"""Vertex weights in bulk. Blender has no array access to them, but geometry nodes can copy them to attributes."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Mesh

from ..core.arrays import Floats, Ints
from .journal import Journal
from .proxies import evaluate, node_object, temporary_scene

_AT_ONCE = 8


def vertex_weights(mesh: Mesh, group_numbers: Sequence[int]) -> tuple[Ints, Ints, Floats]:
    """Every weight above 0, as three parallel arrays: vertex, position in `group_numbers`, weight."""
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    if len(group_numbers) and len(mesh.vertices):
        with Journal() as journal:
            ob, tree, output = node_object(journal, journal.temporary(mesh.copy()))
            ob.shape_key_clear()
            for group in ob.vertex_groups:
                group.name = f"kitbake group {group.index}"  # A group may share its name with an attribute.
            geometry, readers = tree.nodes.new("NodeGroupInput").outputs[0], []
            for lane in range(min(_AT_ONCE, len(group_numbers))):
                reader = tree.nodes.new("GeometryNodeInputNamedAttribute")
                store = tree.nodes.new("GeometryNodeStoreNamedAttribute")
                store.inputs["Name"].default_value = f"kitbake lane {lane}"
                tree.links.new(geometry, store.inputs["Geometry"])
                tree.links.new(reader.outputs["Attribute"], store.inputs["Value"])
                geometry = store.outputs[0]
                readers.append(reader.inputs["Name"])
            tree.links.new(geometry, output)
            scene = temporary_scene(journal)
            scene.collection.objects.link(ob)
            values = np.empty(len(mesh.vertices), np.float32)
            for first in range(0, len(group_numbers), _AT_ONCE):
                batch = group_numbers[first : first + _AT_ONCE]
                for name, number in zip(readers, batch, strict=False):
                    name.default_value = f"kitbake group {number}"
                attributes = ob.evaluated_get(evaluate(scene, 1)).data.attributes
                for lane in range(len(batch)):
                    attributes[f"kitbake lane {lane}"].data.foreach_get("value", values)
                    vertices = np.flatnonzero(values > 0)
                    found.append((vertices, np.full(len(vertices), first + lane), values[vertices]))
    vertices, groups, weights = (np.concatenate(column) for column in zip(*found, strict=True))
    return vertices, groups, weights
