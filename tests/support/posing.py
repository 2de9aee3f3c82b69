"""Blender as the truth for a blended pose: its bones are put where the runtime has its joints."""

import bpy
import numpy as np
from mathutils import Matrix

from .distance import distance_mm
from .three import read_index
from .truth import TO_GLTF, evaluated


def posed_error_mm(actor, folder, body):
    """How far the actor's skinned mesh `body` is from Blender's. Its rig loses its animation and its constraints."""
    index, rig, skeleton = read_index(folder), body.find_armature(), actor.skeleton
    rig.animation_data_clear()
    rig.data.pose_position = "POSE"
    to_model = np.eye(4)
    to_model[:3] = np.column_stack([TO_GLTF, -np.array(index["origin"])])
    to_model = to_model @ np.array(rig.matrix_world)
    moves = actor.node_matrices() @ np.linalg.inv(skeleton.model_matrices(skeleton.rest))

    def pose(bone, parent):
        for constraint in bone.constraints:
            constraint.mute = True
        rest = bone.bone.matrix_local
        above = {"parent_matrix": parent, "parent_matrix_local": bone.parent.bone.matrix_local} if bone.parent else {}
        node = skeleton.index.get(index["joints"].get(bone.name, bone.name))
        bone.matrix_basis = Matrix()
        if node is not None:
            while index["added_nodes"].get((*skeleton.names, "")[node + 1]) == "leaf":
                node += 1
            wanted = Matrix((np.linalg.inv(to_model) @ moves[node] @ to_model).tolist()) @ rest
            bone.matrix_basis = bone.bone.convert_local_to_pose(wanted, rest, invert=True, **above)
        for child in bone.children:
            pose(child, bone.bone.convert_local_to_pose(bone.matrix_basis, rest, **above))

    for root in (bone for bone in rig.pose.bones if not bone.parent):
        pose(root, None)
    bpy.context.view_layer.update()
    parts = (actor.surfaces(item, normals=False) for item in (None, *actor.equipped))
    node = f"{body.name}_2" if body.name in rig.pose.bones else body.name  # A mesh gives way to a bone of its name.
    played = np.concatenate([surface.positions for part in parts for surface in part if surface.mesh == node])
    return distance_mm(played + index["origin"], evaluated([body]))
