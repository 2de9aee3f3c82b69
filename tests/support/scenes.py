"""Small scenes for tests, built alike on every version of Blender."""

import math

import bpy
import numpy as np


def reset(fps=30):
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps, scene.render.fps_base = fps, 1
    return scene


def add_object(name, data=None, *, location=(0, 0, 0), parent=None, bone=None):
    """An object in the scene: an empty where it has no data. With `bone`, `location` counts from that bone's tail."""
    added = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(added)
    added.location, added.parent = location, parent
    if bone:
        added.parent_type, added.parent_bone = "BONE", bone
    return added


def add_mesh(name, vertices, faces, **placement):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata([tuple(vertex) for vertex in vertices], [], faces)
    return add_object(name, mesh, **placement)


def add_box(name, size=(0.2, 0.3, 0.4), **placement):
    corners = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)]) * size
    faces = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    return add_mesh(name, corners, faces, **placement)


def add_rig(name="rig", bones=None, **placement):
    """`bones` maps a name to (head, tail, parent's name or None). By default `lower`, `upper`: a metre each, up Z."""
    bones = bones or {"lower": ((0, 0, 0), (0, 0, 1), None), "upper": ((0, 0, 1), (0, 0, 2), "lower")}
    rig = add_object(name, bpy.data.armatures.new(name), **placement)
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, (head, tail, parent) in bones.items():
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail = head, tail
        bone.parent = rig.data.edit_bones[parent] if parent else None
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def add_tube(name="body", rig=None, *, radius=0.2, height=2.0, rings=9, sides=8):
    """An open tube up Z. With a rig it is its skinned child, each vertex weighted to the two nearest bones."""
    turns = [2 * math.pi * side / sides for side in range(sides)]
    vertices = [(radius * math.cos(a), radius * math.sin(a), z) for z in np.linspace(0, height, rings) for a in turns]
    edges = [
        (ring * sides + side, ring * sides + (side + 1) % sides) for ring in range(rings - 1) for side in range(sides)
    ]
    tube = add_mesh(name, vertices, [(a, b, b + sides, a + sides) for a, b in edges], parent=rig)
    if rig:
        skin(tube, rig)
    return tube


def skin(mesh_object, rig):
    bones = list(rig.data.bones)
    middles = np.array([(bone.head_local + bone.tail_local) / 2 for bone in bones])
    groups = [mesh_object.vertex_groups.new(name=bone.name) for bone in bones]
    for vertex in mesh_object.data.vertices:
        pull = np.linalg.norm(middles - np.array(vertex.co), axis=1).clip(0.01) ** -4
        nearest = np.argsort(-pull)[:2]
        for bone in nearest:
            groups[bone].add([vertex.index], pull[bone] / pull[nearest].sum(), "REPLACE")
    mesh_object.modifiers.new("Armature", "ARMATURE").object = rig


def add_action(name, owner, keys, *, interpolation="BEZIER", assign=False):
    """An action with a fake user, keyed on the datablock `owner`, whose values stay as they were.

    `keys` maps a data path to {frame: value}: {'pose.bones["upper"].location': {1: (0, 0, 0), 9: (0, 1, 0)}}.
    """
    animation = owner.animation_data or owner.animation_data_create()
    earlier = animation.action
    action = animation.action = bpy.data.actions.new(name)
    action.use_fake_user = True
    for path, values in keys.items():
        saved = np.array(owner.path_resolve(path)).tolist()
        for frame, value in values.items():
            set_path(owner, path, value)
            owner.keyframe_insert(path, frame=frame)
        set_path(owner, path, saved)
    for curve in curves_of(action):
        for point in curve.keyframe_points:
            point.interpolation = interpolation
    if not assign:
        assign_action(owner, earlier)
    return action


def turn(degrees, axis=(1, 0, 0)):
    """A rotation as Blender's quaternion, w first."""
    half = math.radians(degrees) / 2
    return (math.cos(half), *(math.sin(half) * np.array(axis) / np.linalg.norm(axis)).tolist())


def add_bend(name, rig, degrees=60, *, bone="upper", axis=(1, 0, 0), frames=(1, 11), assign=False):
    """An action that turns one bone from rest."""
    keys = {frames[0]: turn(0), frames[1]: turn(degrees, axis)}
    return add_action(name, rig, {f'pose.bones["{bone}"].rotation_quaternion': keys}, assign=assign)


def set_path(owner, path, value):
    if path.endswith('"]'):
        holder, _, name = path[:-2].rpartition('["')
        (owner.path_resolve(holder) if holder else owner)[name] = value
    else:
        holder, _, name = path.rpartition(".")
        setattr(owner.path_resolve(holder) if holder else owner, name, value)


def curves_of(action):
    if bpy.app.version < (4, 4):
        return list(action.fcurves)
    bags = [bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags]
    return [curve for bag in bags for curve in bag.fcurves]


def assign_action(owner, action, action_slot=None):
    """From 4.4 on, `action_slot` names the slot; by default the one named for `owner`, else the first that suits it."""
    animation = owner.animation_data or owner.animation_data_create()
    animation.action = action
    if action and bpy.app.version >= (4, 4):
        suitable = list(animation.action_suitable_slots)
        named = [slot for slot in suitable if slot.name_display == (action_slot or owner.name)]
        animation.action_slot = named[0] if action_slot else next(iter(named + suitable), None)


def save(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path
