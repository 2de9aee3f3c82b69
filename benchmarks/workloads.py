"""Build a scene of the benchmarks: `python benchmarks/workloads.py NAME OUT.blend`.

docs/benchmarks.md describes the scenes. NAMEx10 has ten times the actions, or for the flag ten times the vertices.
"""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Bone, Mesh, Object

from harness import EXAMPLES, run_and_exit
from kitbake.scene.blender.versions import new_fcurves

sys.path.insert(0, str(EXAMPLES))
import elf
from modelling import Point, add_object, add_rig, new_file

BoneTable = dict[str, tuple[Point, Point, str | None]]  # Head, tail and parent, by name.

BODY_VERTICES = 20_000  # At most: every bone gets the same number of whole rings.
RING_VERTICES = 16
TURN_RADIANS = 0.25
SHIFT_METRES = 0.08
SEED = 1

ARM_HEIGHT = 1.46
TRUNK: BoneTable = {
    "root": ((0, 0, 0), (0, 0.3, 0), None),
    "hips": ((0, 0, 0.95), (0, 0, 1.08), "root"),
    "spine": ((0, 0, 1.08), (0, 0, 1.22), "hips"),
    "chest": ((0, 0, 1.22), (0, 0, 1.36), "spine"),
    "upper_chest": ((0, 0, 1.36), (0, 0, 1.5), "chest"),
    "neck": ((0, 0, 1.5), (0, 0, 1.6), "upper_chest"),
    "head": ((0, 0, 1.6), (0, 0, 1.8), "neck"),
}
# The left side only: `add_rig` mirrors it.
LIMBS: BoneTable = {
    "shoulder.L": ((0.03, 0, ARM_HEIGHT), (0.18, 0, ARM_HEIGHT), "upper_chest"),
    "upper_arm.L": ((0.18, 0, ARM_HEIGHT), (0.46, 0.03, ARM_HEIGHT), "shoulder.L"),
    "forearm.L": ((0.46, 0.03, ARM_HEIGHT), (0.72, 0, ARM_HEIGHT), "upper_arm.L"),
    "hand.L": ((0.72, 0, ARM_HEIGHT), (0.8, 0, ARM_HEIGHT), "forearm.L"),
    "forearm_twist.L": ((0.59, 0.015, ARM_HEIGHT), (0.72, 0, ARM_HEIGHT), "forearm.L"),
    "thigh.L": ((0.1, 0, 0.95), (0.1, -0.04, 0.52), "hips"),
    "shin.L": ((0.1, -0.04, 0.52), (0.1, 0, 0.1), "thigh.L"),
    "foot.L": ((0.1, 0, 0.1), (0.1, -0.12, 0.02), "shin.L"),
    "toe.L": ((0.1, -0.12, 0.02), (0.1, -0.2, 0.02), "foot.L"),
}
IK_TARGETS = {"ik_foot.L": "foot.L", "ik_foot.R": "foot.R", "ik_hand.L": "hand.L", "ik_hand.R": "hand.R"}

FLAG_METRES = 1.5
FLAG_SWING = {1: 0, 30: 0.6, 60: -0.4, 90: 0.5, 120: 0}  # Metres along Y, by frame.


def build_mocap(multiple: int) -> None:
    """Add a character without constraints, whose every deforming bone has a key on every frame."""
    rig = _add_biped("dancer", {})
    _add_body(rig)
    turning = [bone.name for bone in _deforming_bones(rig)]
    _add_actions(rig, 30 * multiple, np.arange(1, 121), shifting=["hips"], turning=turning)


def build_hero(multiple: int) -> None:
    """Add a character with IK on its four limbs, twisting forearms and two rigid items."""
    left_targets = {target: (*LIMBS[end][:2], "root") for target, end in IK_TARGETS.items() if end in LIMBS}
    rig = _add_biped("hero", left_targets)
    for target, end in IK_TARGETS.items():
        _constrain(rig, rig.data.bones[end].parent.name, "IK", target).chain_count = 2
        _constrain(rig, end, "COPY_ROTATION", target)
    _constrain(rig, "forearm_twist.L", "COPY_ROTATION", "hand.L").influence = 0.5
    _constrain(rig, "forearm_twist.R", "COPY_ROTATION", "hand.R").influence = 0.5
    _add_body(rig)
    _add_item("sword", rig, "hand.R")
    _add_item("shield", rig, "forearm.L")
    turning = [name for name in TRUNK if name != "root"]
    turning += IK_TARGETS
    turning += [bone.name for bone in rig.data.bones if "finger" in bone.name]
    _add_actions(rig, 40 * multiple, _sparse_frames(), shifting=["hips", *IK_TARGETS], turning=turning)


def build_rigify(multiple: int) -> None:
    """Add Rigify's human with its bendy bones made straight, so that plain skinning can copy it."""
    rig, _ = _add_rigify_human(multiple)
    for bone in rig.data.bones:
        bone.bbone_segments = 1


def build_bendy(multiple: int) -> None:
    """Add Rigify's human with its bendy bones and with Preserve Volume, which plain skinning cannot copy."""
    _, body = _add_rigify_human(multiple)
    body.modifiers["Armature"].use_deform_preserve_volume = True
    # Without UVs no vertex is split, which keeps mesh frames to about a quarter of the size.
    body.data.uv_layers.remove(body.data.uv_layers.active)


def build_flag(multiple: int) -> None:
    """Add an upright square of cloth, which is held by one edge and swung to and fro."""
    quads_across = round(99 * multiple**0.5)
    bpy.ops.mesh.primitive_grid_add(
        size=FLAG_METRES, x_subdivisions=quads_across, y_subdivisions=quads_across, rotation=(math.tau / 4, 0, 0)
    )
    flag = bpy.context.object
    flag.name = "flag"
    flag.data.shade_smooth()

    positions = np.empty((len(flag.data.vertices), 3), np.float32)
    flag.data.vertices.foreach_get("co", positions.ravel())
    hem = flag.vertex_groups.new(name="pin")
    hem.add(np.flatnonzero(positions[:, 0] < 0.01 - FLAG_METRES / 2).tolist(), 1, "REPLACE")
    simulation = flag.modifiers.new("Cloth", "CLOTH")
    simulation.settings.vertex_group_mass = hem.name
    simulation.point_cache.frame_end = max(FLAG_SWING)

    locations = np.outer(list(FLAG_SWING.values()), (0, 1, 0))
    new_fcurve = new_fcurves(bpy.data.actions.new("flag.swing"), flag)
    _add_curves(new_fcurve, "location", "Object Transforms", np.array(list(FLAG_SWING)), locations)


BUILDERS = {"mocap": build_mocap, "hero": build_hero, "rigify": build_rigify, "bendy": build_bendy, "flag": build_flag}
NAMES = [*BUILDERS, *(f"{name}x10" for name in BUILDERS), "elven"]


def build(name: str) -> None:
    """Replace the open file with one of the scenes in `NAMES`."""
    if name == "elven":
        elf.build()
        return
    new_file(fps=30)
    kind, tenfold, _ = name.partition("x10")
    BUILDERS[kind](10 if tenfold else 1)


def _add_biped(name: str, controls: BoneTable) -> Object:
    """Add a skeleton in a T-pose. Neither its root nor the `controls` below that deform."""
    rig = add_rig(name, TRUNK | LIMBS | _left_fingers() | controls)
    for bone in rig.data.bones:
        bone.use_deform = bone.name != "root" and bone.name not in IK_TARGETS
    return rig


def _left_fingers() -> BoneTable:
    fingers: BoneTable = {}
    for finger, y in enumerate((-0.04, -0.02, 0, 0.02, 0.04)):
        parent = "hand.L"
        for joint, x in enumerate((0.8, 0.825, 0.85, 0.875)):
            name = f"finger{finger}_{joint}.L"
            fingers[name] = ((x, y, ARM_HEIGHT), (x + 0.025, y, ARM_HEIGHT), parent)
            parent = name
    return fingers


def _add_rigify_human(multiple: int) -> tuple[Object, Object]:
    """Generate the rig, skin it and key its main controls. Return the rig and its body."""
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    bpy.data.objects.remove(bpy.data.objects["metarig"])
    rig = bpy.data.objects["rig"]
    rig.name = "human"
    body = _add_body(rig)
    targets = ["hand_ik.L", "hand_ik.R", "foot_ik.L", "foot_ik.R"]
    trunk = ["torso", "chest", "hips", "head"]
    _add_actions(rig, 10 * multiple, _sparse_frames(), shifting=["torso", *targets], turning=trunk + targets)
    return rig, body


def _constrain(rig: Object, bone: str, kind: str, target_bone: str) -> bpy.types.Constraint:
    constraint = rig.pose.bones[bone].constraints.new(kind)
    constraint.target = rig
    constraint.subtarget = target_bone
    return constraint


def _add_item(name: str, rig: Object, bone: str) -> None:
    bpy.ops.mesh.primitive_cylinder_add(depth=0.8, radius=0.03)
    item = bpy.context.object
    item.name = f"{name}@{rig.name}"
    item.parent = rig
    item.parent_type = "BONE"
    item.parent_bone = bone


def _deforming_bones(rig: Object) -> list[Bone]:
    return [bone for bone in rig.data.bones if bone.use_deform]


def _add_body(rig: Object) -> Object:
    """Add a skinned mesh of open sleeves, one for each deforming bone, with one or two weights a vertex."""
    bones = _deforming_bones(rig)
    stations = np.linspace(0, 1, BODY_VERTICES // len(bones) // RING_VERTICES)  # Of the rings, from head to tail.
    positions = np.array([_sleeve(bone, stations) for bone in bones])
    vertex_numbers = np.arange(positions.size // 3).reshape(len(bones), len(stations), RING_VERTICES)

    # A quad joins a vertex and its neighbour in the ring to the same two of the next ring.
    neighbours = np.roll(vertex_numbers, -1, axis=2)
    quads = np.stack([vertex_numbers[:, :-1], vertex_numbers[:, 1:], neighbours[:, 1:], neighbours[:, :-1]], axis=-1)
    name = f"{rig.name}_body"
    body = add_object(name, _quad_mesh(name, positions.reshape(-1, 3), quads.reshape(-1, 4)), rig)
    body.modifiers.new("Armature", "ARMATURE").object = rig

    for bone in bones:
        body.vertex_groups.new(name=bone.name)
    # The parent has half of the ring at the head, and nothing from a third of the way on.
    parent_shares = np.interp(stations, (0, 1 / 3), (0.5, 0))
    for bone, rings in zip(bones, vertex_numbers.tolist(), strict=True):
        is_blended = bone.parent in bones
        for ring, share in zip(rings, parent_shares, strict=True):
            if is_blended and share > 0:
                body.vertex_groups[bone.name].add(ring, 1 - share, "REPLACE")
                body.vertex_groups[bone.parent.name].add(ring, share, "REPLACE")
            else:
                body.vertex_groups[bone.name].add(ring, 1, "REPLACE")
    return body


def _sleeve(bone: Bone, stations: np.ndarray) -> np.ndarray:
    """Return rings around the bone at rest, in the rig's space: (stations, RING_VERTICES, 3)."""
    across, along, deep, head = np.array(bone.matrix_local)[:3].T
    angles = np.linspace(0, math.tau, RING_VERTICES, endpoint=False)
    circle = np.outer(np.cos(angles), across) + np.outer(np.sin(angles), deep)
    centres = head + np.outer(stations * bone.length, along)
    radius = min(0.3 * bone.length, 0.06)
    return centres[:, None] + radius * circle


def _quad_mesh(name: str, positions: np.ndarray, quads: np.ndarray) -> Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(positions))
    mesh.vertices.foreach_set("co", positions.astype(np.float32).ravel())
    mesh.loops.add(quads.size)
    mesh.loops.foreach_set("vertex_index", quads.astype(np.int32).ravel())
    mesh.polygons.add(len(quads))
    mesh.polygons.foreach_set("loop_start", np.arange(0, quads.size, 4, dtype=np.int32))
    mesh.update(calc_edges=True)
    mesh.shade_smooth()
    # A new layer lays every face over the whole image, so an exporter has to write each corner as a vertex.
    mesh.uv_layers.new()
    return mesh


def _sparse_frames() -> np.ndarray:
    """Return where an animator might key 60 frames: on every sixth, and on the last."""
    return np.append(np.arange(1, 60, 6), 60)


def _add_actions(
    rig: Object, count: int, frames: np.ndarray, *, shifting: Sequence[str], turning: Sequence[str]
) -> None:
    """Add loops of random motion with Bézier keys on `frames`. The last one stays assigned."""
    random = np.random.default_rng(SEED)
    for bone in turning:
        rig.pose.bones[bone].rotation_mode = "QUATERNION"
    for number in range(count):
        action = bpy.data.actions.new(f"{rig.name}.clip{number:03}")
        action.use_fake_user = True
        new_fcurve = new_fcurves(action, rig)
        for bone in shifting:
            locations = SHIFT_METRES * _random_loop(random, frames)
            _add_curves(new_fcurve, f'pose.bones["{bone}"].location', bone, frames, locations)
        for bone in turning:
            rotations = _quaternions(TURN_RADIANS * _random_loop(random, frames))
            _add_curves(new_fcurve, f'pose.bones["{bone}"].rotation_quaternion', bone, frames, rotations)


def _random_loop(random: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    """Return three curves of about unit size that end as they begin: (frames, 3)."""
    cycles = np.array([[1], [2], [3]])
    phases = random.uniform(0, math.tau, (len(cycles), 3))
    progress = (frames - frames[0]) / (frames[-1] - frames[0])
    # Faster sines are weaker, as they are in a body's motion.
    sines = np.sin(math.tau * cycles * progress[:, None, None] + phases) / cycles**2
    return sines.sum(axis=1)


def _quaternions(eulers: np.ndarray) -> np.ndarray:
    """Convert rows of XYZ Euler angles to rows of Blender's quaternions, w first."""
    cx, cy, cz = np.cos(eulers / 2).T
    sx, sy, sz = np.sin(eulers / 2).T
    w = cx * cy * cz + sx * sy * sz
    x = sx * cy * cz - cx * sy * sz
    y = cx * sy * cz + sx * cy * sz
    z = cx * cy * sz - sx * sy * cz
    return np.column_stack([w, x, y, z])


def _add_curves(new_fcurve: Callable, path: str, group: str, frames: np.ndarray, values: np.ndarray) -> None:
    """Key a property with a curve for each column of `values`, whose rows belong to `frames`."""
    keys = np.empty((len(frames), 2), np.float32)
    keys[:, 0] = frames
    for index in range(values.shape[1]):
        keys[:, 1] = values[:, index]
        curve = new_fcurve(path, index, group)
        curve.keyframe_points.add(len(keys))
        curve.keyframe_points.foreach_set("co", keys.ravel())
        curve.update()


def main() -> None:
    """Build the scene that the command line names, and save it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("blend", type=Path, metavar="OUT.blend")
    arguments = parser.parse_args()
    build(arguments.name)
    arguments.blend.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(arguments.blend.resolve()), compress=True)


if __name__ == "__main__":
    run_and_exit(main)
