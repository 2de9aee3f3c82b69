"""Low-poly modelling, rigging and keying, for the examples. Creatures face -Y, with their left (`.L`) at +X."""

import itertools
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import bpy
import numpy as np
from bpy.types import Action, Material, Object
from mathutils import Euler, Matrix, Vector

Point = Sequence[float]
Weights = str | Mapping[str, float]  # One bone, or a share for each of several.
Ring = tuple[Point, float | tuple[float, float], Weights]  # Centre, radius (or across and deep), weights.


@dataclass(frozen=True)
class Part:
    material: Material
    vertices: list[Vector]
    faces: list[tuple[int, ...]]
    weights: list[Weights]  # For each vertex.


@dataclass(frozen=True)
class Move:
    """Away from rest, along the creature's axes: degrees about X, Y and Z, and metres."""

    turn: Point = (0, 0, 0)
    shift: Point = (0, 0, 0)


def new_file(fps: int = 30) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = fps


def save_from_command_line(build: Callable[[], object]) -> NoReturn:
    """The whole of `python SCRIPT OUT.blend`."""
    status = 2
    if len(sys.argv) == 2 and sys.argv[1].endswith(".blend"):
        path = Path(sys.argv[1]).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        build()
        bpy.ops.wm.save_as_mainfile(filepath=str(path))
        status = 0
    else:
        print(f"usage: python {sys.argv[0]} OUT.blend", file=sys.stderr)
    sys.stdout.flush()
    os._exit(status)  # Some versions of bpy crash or hang in a normal exit.


def paint(name: str, color: str, *, roughness: float = 0.8, metallic: float = 0.0) -> Material:
    """A material of one colour, given as sRGB in hex."""
    srgb = np.array(list(bytes.fromhex(color))) / 255
    linear = (*np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4), 1)
    material = bpy.data.materials.new(name)
    if not material.node_tree:
        material.use_nodes = True
    material.diffuse_color = linear
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    for socket, value in (("Base Color", linear), ("Roughness", roughness), ("Metallic", metallic)):
        inputs[socket].default_value = value
    return material


def loft(material: Material, rings: Sequence[Ring], *, sides: int = 8, axis: Point | None = None) -> Part:
    """A closed tube through the rings, which lie square to `axis`, or else to the path. A radius of 0 makes a point."""
    centres = [Vector(ring[0]) for ring in rings]
    vertices: list[Vector] = []
    weights: list[Weights] = []
    loops = []
    for number, (_, radius, weight) in enumerate(rings):
        along = Vector(axis or centres[min(number + 1, len(rings) - 1)] - centres[max(number - 1, 0)]).normalized()
        sideways = Vector((0, 0, 1) if abs((centres[-1] - centres[0]).normalized().x) > 0.7 else (1, 0, 0))
        deep = along.cross(sideways).normalized()
        wide, thick = radius if isinstance(radius, tuple) else (radius, radius)
        angles = [math.tau * side / sides for side in range(sides if wide else 1)]
        loops.append([len(vertices) + side % len(angles) for side in range(sides)])
        vertices += [
            centres[number] + deep.cross(along) * wide * math.cos(a) + deep * thick * math.sin(a) for a in angles
        ]
        weights += [weight] * len(angles)
    faces = [loops[0][::-1], loops[-1]]
    for low, high in itertools.pairwise(loops):
        faces += [[low[side - 1], low[side], high[side], high[side - 1]] for side in range(sides)]
    corners = [tuple(dict.fromkeys(face)) for face in faces]
    return Part(material, vertices, [face for face in corners if len(face) > 2], weights)


def opened(part: Part) -> Part:
    """A tube of more than four sides, without its lids."""
    return replace(part, faces=[face for face in part.faces if len(face) <= 4])


def blob(material: Material, centre: Point, radii: Point, weights: Weights = "", *, sides: int = 8) -> Part:
    """An ellipsoid."""
    x, y, z = centre
    levels = ((-1, 0), (-0.7, 0.71), (0, 1), (0.7, 0.71), (1, 0))
    rings = [((x, y, z + radii[2] * up), (radii[0] * out, radii[1] * out), weights) for up, out in levels]
    return loft(material, rings, sides=sides)


def turned(part: Part, degrees: Point, pivot: Point) -> Part:
    rotation = _rotation(degrees)
    return replace(part, vertices=[rotation @ (vertex - Vector(pivot)) + Vector(pivot) for vertex in part.vertices])


def both_sides(*parts: Part) -> list[Part]:
    """Parts of the left side, and their mirror images on the `.R` bones."""
    mirrored = [
        Part(
            part.material,
            [Vector((-x, y, z)) for x, y, z in part.vertices],
            [face[::-1] for face in part.faces],
            [{_right(bone): share for bone, share in _shares(weights).items()} for weights in part.weights],
        )
        for part in parts
    ]
    return [*parts, *mirrored]


def add_object(name: str, data: Any = None, parent: Object | None = None) -> Object:
    added = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(added)
    added.parent = parent
    return added


def add_mesh(name: str, parts: Iterable[Part], rig: Object | None = None) -> Object:
    """The parts as one flat-shaded object, skinned to `rig` if there is one."""
    mesh = bpy.data.meshes.new(name)
    vertices: list[Vector] = []
    faces, material_slots, weights = [], [], []
    for part in parts:
        if part.material.name not in mesh.materials:
            mesh.materials.append(part.material)
        faces += [[len(vertices) + corner for corner in face] for face in part.faces]
        material_slots += [mesh.materials.find(part.material.name)] * len(part.faces)
        vertices += part.vertices
        weights += part.weights
    mesh.from_pydata(vertices, [], faces)
    mesh.polygons.foreach_set("material_index", material_slots)
    added = add_object(name, mesh, rig)
    if rig:
        added.modifiers.new("Armature", "ARMATURE").object = rig
        for vertex, weight in enumerate(weights):
            for bone, share in _shares(weight).items():
                group = added.vertex_groups.get(bone) or added.vertex_groups.new(name=bone)
                group.add([vertex], share, "REPLACE")
    return added


def add_rig(name: str, bones: Mapping[str, tuple[Point, Point, str | None]]) -> Object:
    """`bones` maps a name to head, tail and parent. Each `.L` bone gets its `.R` twin."""
    rig = add_object(name, bpy.data.armatures.new(name))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    twins = {
        _right(bone): ((-head[0], *head[1:]), (-tail[0], *tail[1:]), parent and _right(parent))
        for bone, (head, tail, parent) in bones.items()
        if bone.endswith(".L")
    }
    for bone_name, (head, tail, parent) in {**bones, **twins}.items():
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail = head, tail
        bone.parent = rig.data.edit_bones[parent] if parent else None
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def add_slot(name: str, rig: Object, bone: str, place: Point, degrees: Point = (0, 0, 0)) -> Object:
    """An empty `slot.NAME` that rides a bone, placed in the rig's space at rest."""
    slot = add_object(f"slot.{name}", parent=rig)
    slot.parent_type, slot.parent_bone = "BONE", bone
    slot.empty_display_type, slot.empty_display_size = "ARROWS", 0.08
    rest = rig.data.bones[bone]
    tail = rest.matrix_local @ Matrix.Translation((0, rest.length, 0))
    slot.matrix_basis = tail.inverted() @ Matrix.LocRotScale(place, _rotation(degrees), None)
    return slot


def add_foot_target(name: str, rig: Object, foot: str, floor: Object, *, chain: int = 2) -> Object:
    """An empty that the `chain` bones above `foot` reach for. It turns the foot, and stays above `floor`."""
    bone = rig.pose.bones[foot]
    target = add_object(name, parent=rig)
    target.empty_display_type, target.empty_display_size, target.rotation_mode = "CUBE", 0.05, "QUATERNION"
    target.matrix_basis = bone.bone.matrix_local
    stop = target.constraints.new("FLOOR")
    stop.target, stop.offset = floor, target.location.z
    reach = bone.parent.constraints.new("IK")
    reach.target, reach.chain_count, reach.use_stretch = target, chain, False
    bone.constraints.new("COPY_ROTATION").target = target
    return target


def key_bones(name: str, rig: Object, poses: Mapping[int, Mapping[str, Move]], *, loop: bool = False) -> Action:
    """An action from a pose for each frame. The rig is left at rest, with no action."""
    action = _begin(name, rig, poses, loop)
    shifting = {bone for pose in poses.values() for bone, move in pose.items() if any(move.shift)}
    for frame, pose in poses.items():
        for bone_name, move in pose.items():
            bone = rig.pose.bones[bone_name]
            rest = bone.bone.matrix_local.to_quaternion()
            bone.rotation_quaternion = rest.inverted() @ _rotation(move.turn) @ rest
            bone.location = rest.inverted() @ Vector(move.shift)
            bone.keyframe_insert("rotation_quaternion", frame=frame, group=bone_name)
            if bone_name in shifting:
                bone.keyframe_insert("location", frame=frame, group=bone_name)
            bone.matrix_basis = Matrix()
    rig.animation_data.action = None
    return action


def key_object(name: str, target: Object, moves: Mapping[int, Move], *, loop: bool = False) -> Action:
    """An action that moves an object, which turns by quaternions, from where it is and is left."""
    action = _begin(name, target, moves, loop)
    location, rotation = target.location.copy(), target.rotation_quaternion.copy()
    for frame, move in moves.items():
        target.location, target.rotation_quaternion = location + Vector(move.shift), _rotation(move.turn) @ rotation
        target.keyframe_insert("location", frame=frame)
        target.keyframe_insert("rotation_quaternion", frame=frame)
    target.animation_data.action = None
    target.location, target.rotation_quaternion = location, rotation
    return action


def assign(owner: Object, action: Action) -> None:
    owner.animation_data.action = action
    if hasattr(action, "slots"):
        owner.animation_data.action_slot = action.slots[0]


def wave(phase: float, lag: float = 0.0) -> float:
    """A cosine of one cycle in a phase from 0 to 1, with its crest at `lag`."""
    return math.cos(math.tau * (phase - lag))


def stride(phase: float, stance: float, length: float, lift: float) -> Vector:
    """A foot in a gait on the spot: it lands at phase 0, slides back by `length` until `stance`, and swings."""
    phase %= 1
    if phase < stance:
        return Vector((0, length * (phase / stance - 0.5), 0))
    swing = (phase - stance) / (1 - stance)
    # It leaves and lands moving backwards, as the ground does.
    carried = min(1, (1 - stance) / stance) * swing * (1 - swing) * (1 - 2 * swing)
    return Vector((0, length * (0.5 - swing**2 * (3 - 2 * swing) + carried), lift * math.sin(math.pi * swing**0.8)))


def _begin(name: str, owner: Object, frames: Iterable[int], loop: bool) -> Action:
    action = bpy.data.actions.new(name)
    action.use_fake_user = action.use_frame_range = True
    action.frame_range, action.use_cyclic = (min(frames), max(frames)), loop
    owner.animation_data_create().action = action
    return action


def _rotation(degrees: Point) -> Any:
    return Euler([math.radians(angle) for angle in degrees]).to_quaternion()


def _shares(weights: Weights) -> Mapping[str, float]:
    return {weights: 1.0} if isinstance(weights, str) else weights


def _right(bone: str) -> str:
    return bone.removesuffix(".L") + ".R" if bone.endswith(".L") else bone
