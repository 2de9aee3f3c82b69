"""Which bones move each vertex, by the rules of Blender's Armature modifier."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ...core.arrays import Floats, Ints
from ..blender import mesh_arrays
from ..blender.temporary_data import evaluate, node_object, temporary_scene
from ..blender.text import name_of, text_of
from ..blender.undo_log import UndoLog
from ..samples import Influences, Rig
from .envelopes import Envelopes
from .modifier_stack import ModifierStack

_AT_ONCE = 8  # Vertex groups that one evaluation copies.
_LEAST_TOTAL = 0.0001  # Below this, Blender leaves a vertex where it is.


def read_rig(armature: Object) -> Rig:
    """Return the armature's bones at rest, depth first."""
    waiting = [bone for bone in armature.data.bones if bone.parent is None]
    ordered = []
    while waiting:
        bone = waiting.pop(0)
        ordered.append(bone)
        waiting[:0] = bone.children
    numbers = {bone: number for number, bone in enumerate(ordered)}
    return Rig(
        bones=tuple(map(name_of, ordered)),
        parents=tuple(numbers.get(bone.parent, -1) for bone in ordered),
        deforms=tuple(bone.use_deform for bone in ordered),
        rest=np.array([bone.matrix_local for bone in ordered], dtype=float).reshape(-1, 4, 4),
        lengths=np.array([bone.length for bone in ordered]),
    )


def pose_of(evaluated: Object) -> Floats:
    """Return an armature's pose bones in its own space, as (bones, 4, 4). Blender gives each matrix by columns."""
    return mesh_arrays.read(evaluated.pose.bones, "matrix", 16).reshape(-1, 4, 4).swapaxes(1, 2)


def read_influences(
    evaluated: Object, depsgraph: Depsgraph, stack: ModifierStack, rig: Rig, envelopes: Envelopes | None
) -> Influences:
    """Return the weights of the evaluated object's vertices, as its Armature modifier or parent applies them.

    Without `envelopes` only vertex groups count.
    """
    modifier = stack.armature_modifier
    with UndoLog() as undo_log:
        mesh = bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=depsgraph)
        holder = undo_log.temporary(bpy.data.objects.new("weights", undo_log.temporary(mesh)))
        # Files can hold two groups of one name. Both follow the bone, and a modifier that names one takes the first.
        names = list(map(name_of, holder.vertex_groups))
        deforming = [group for group, name in enumerate(names) if name in rig.index and rig.deforms[rig.index[name]]]
        if modifier is not None and not modifier.use_vertex_groups:
            deforming = []
        mask_name = text_of(modifier, "vertex_group") if modifier is not None else ""
        masking = [names.index(mask_name)] if mask_name in names else []
        vertices, columns, weights = vertex_weights(mesh, [*deforming, *masking])
        count = len(mesh.vertices)
    # The modifier's own vertex group, read as the last column, says how strongly the bones act on each vertex.
    is_mask = columns == len(deforming)
    strength = np.ones(count)
    if masking:
        strength = np.bincount(vertices[is_mask], weights[is_mask], count)
        if modifier.invert_vertex_group:
            strength = 1 - strength
    vertices, columns, weights = vertices[~is_mask], columns[~is_mask], weights[~is_mask]
    bones = np.array([rig.index[names[group]] for group in deforming], dtype=int)[columns]
    if envelopes:
        weights = weights * envelopes.factors(vertices, bones)
        if modifier is not None and modifier.use_bone_envelopes:
            ungrouped = envelopes.weights(np.flatnonzero(np.bincount(vertices, minlength=count) == 0))
            vertices, bones, weights = map(np.concatenate, zip((vertices, bones, weights), ungrouped, strict=True))
    totals = np.bincount(vertices, weights, count)
    strength = np.where(totals > _LEAST_TOTAL, strength, 0.0)
    weights = weights * strength[vertices] / np.maximum(totals, _LEAST_TOTAL)[vertices]
    if len(set(names)) < len(names):
        vertices, bones, weights = _summed(vertices, bones, weights)
    used = weights > 0
    left = np.flatnonzero(strength < 1)  # What the bones do not take of these stays with the object.
    return Influences(
        np.concatenate([vertices[used], left]),
        np.concatenate([bones[used], np.full(len(left), -1)]),
        np.concatenate([weights[used], 1 - strength[left]]),
    )


def _summed(vertices: Ints, bones: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the three parallel arrays with one weight for each pair of a vertex and a bone."""
    pairs, pair_of = np.unique(np.stack([vertices, bones]), axis=1, return_inverse=True)
    return pairs[0], pairs[1], np.bincount(pair_of.ravel(), weights)


def bendy_bones(armature: Object, rig: Rig, influences: Influences) -> list[str]:
    """Return the names of the bones that have weights and more than one B-Bone segment."""
    weighted = {rig.bones[number] for number in np.unique(influences.bones) if number >= 0}
    return [name_of(bone) for bone in armature.data.bones if bone.bbone_segments > 1 and name_of(bone) in weighted]


def vertex_weights(mesh: Mesh, group_numbers: Sequence[int]) -> tuple[Ints, Ints, Floats]:
    """Return every weight above 0 as three parallel arrays: vertex, position in `group_numbers` and weight.

    Blender has no array access to weights, but geometry nodes can copy them to attributes.
    """
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    if len(group_numbers) and len(mesh.vertices):
        with UndoLog() as undo_log:
            ob, tree, output = node_object(undo_log, undo_log.temporary(mesh.copy()))
            ob.shape_key_clear()
            for group in ob.vertex_groups:
                group.name = f"kitbake group {group.index}"  # A group may share its name with an attribute.
            name_inputs = _add_copying_nodes(tree, output, min(_AT_ONCE, len(group_numbers)))
            scene = temporary_scene(undo_log)
            scene.collection.objects.link(ob)
            values = np.empty(len(mesh.vertices), np.float32)
            for first in range(0, len(group_numbers), _AT_ONCE):
                batch = group_numbers[first : first + _AT_ONCE]
                for name, number in zip(name_inputs, batch, strict=False):
                    name.default_value = f"kitbake group {number}"
                attributes = ob.evaluated_get(evaluate(scene, 1)).data.attributes
                for lane in range(len(batch)):
                    attributes[f"kitbake lane {lane}"].data.foreach_get("value", values)
                    vertices = np.flatnonzero(values > 0)
                    found.append((vertices, np.full(len(vertices), first + lane), values[vertices]))
    vertices, groups, weights = (np.concatenate(column) for column in zip(*found, strict=True))
    return vertices, groups, weights


def _add_copying_nodes(tree: Any, output: Any, lanes: int) -> list[Any]:
    """Add nodes that copy a vertex group to each lane's attribute, and return the inputs that name those groups."""
    geometry = tree.nodes.new("NodeGroupInput").outputs[0]
    name_inputs = []
    for lane in range(lanes):
        reader = tree.nodes.new("GeometryNodeInputNamedAttribute")
        store = tree.nodes.new("GeometryNodeStoreNamedAttribute")
        store.inputs["Name"].default_value = f"kitbake lane {lane}"
        tree.links.new(geometry, store.inputs["Geometry"])
        tree.links.new(reader.outputs["Attribute"], store.inputs["Value"])
        geometry = store.outputs[0]
        name_inputs.append(reader.inputs["Name"])
    tree.links.new(geometry, output)
    return name_inputs
