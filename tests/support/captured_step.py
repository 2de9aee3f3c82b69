"""A captured motion with Mixamo's names, rigs to put it on, and Blender's word on how well those follow it."""

from types import SimpleNamespace

import bpy
import numpy as np

from .distance import unit
from .scenes import add_rig, add_tube, reset
from .truth import playing, step

FPS, FRAMES = 30, 25  # 0.8 seconds.
LEG = 45  # Centimetres, of the thigh and of the shin.
LIMBS = {"upper_arm": "Arm", "forearm": "ForeArm", "thigh": "UpLeg", "shin": "Leg"}
SIDES = {"L": "Left", "R": "Right"}


def _limbs(side, x):
    arm = (f"{side}Arm", (12 * x, 0, 0), (f"{side}ForeArm", (28 * x, 0, 0), (f"{side}Hand", (26 * x, 0, 0))))
    foot = (f"{side}Foot", (0, -LEG, 0), (f"{side}ToeBase", (0, -8, 13)))
    return (f"{side}Shoulder", (5 * x, 18, 0), arm), (
        f"{side}UpLeg",
        (10 * x, -5, 0),
        (f"{side}Leg", (0, -LEG, 0), foot),
    )


def _joint(name, offset, *children):
    """The lines of a joint and of those below it. Each turns about Z, X and Y."""
    channels = "6 Xposition Yposition Zposition" if name == "Hips" else "3"
    yield from (f"{'ROOT' if name == 'Hips' else 'JOINT'} {name}", "{", "OFFSET {} {} {}".format(*offset))
    yield f"CHANNELS {channels} Zrotation Xrotation Yrotation"
    for child in children:
        yield from _joint(*child)
    if not children:
        yield from ("End Site", "{", "OFFSET {} {} {}".format(*np.divide(offset, 2)), "}")
    yield "}"


def _pose(share):
    """The hips' place and the joints' turns. It sinks over its planted left foot, and swings the other limbs."""
    thigh, shin = -10 - 50 * share, 10 + 15 * share
    angles = np.radians([thigh, shin])
    hips = (0, 13 + LEG * np.cos(angles).sum(), LEG * np.sin(angles).sum())
    return hips, {
        "Spine": (0, 20 * share, 15 * share),
        "Spine1": (10 * share, 0, 15 * share),
        "Neck": (0, -15 * share, 0),
        "Head": (0, 0, -40 * share),
        "LeftArm": (-70 + 130 * share, 0, -20),
        "LeftForeArm": (0, 0, -15 - 80 * share),
        "RightArm": (60, -50 * share, 170 * share - 30),
        "RightForeArm": (25 * share, 0, 60),
        "LeftUpLeg": (0, thigh, 0),
        "LeftLeg": (0, shin - thigh, 0),
        "LeftFoot": (0, -shin, 0),
        "RightUpLeg": (-25 * share, -40 - 30 * share, -30 * share),
        "RightLeg": (0, 90 + 20 * share, 0),
    }


def write_bvh(path):
    (left_arm, left_leg), (right_arm, right_leg) = _limbs("Left", 1), _limbs("Right", -1)
    chest = ("Spine1", (0, 18, 0), ("Neck", (0, 22, 0), ("Head", (0, 10, 0))), left_arm, right_arm)
    lines = list(_joint("Hips", (0, 13 + 2 * LEG, 0), ("Spine", (0, 10, 0), chest), left_leg, right_leg))
    joints = [line.split()[1] for line in lines if line.startswith(("ROOT", "JOINT"))]
    lines += ["MOTION", f"Frames: {FRAMES}", f"Frame Time: {1 / FPS:.8f}"]
    for hips, turns in map(_pose, np.linspace(0, 1, FRAMES)):
        values = [*hips, *(angle for joint in joints for angle in turns.get(joint, (0, 0, 0)))]
        lines.append(" ".join(f"{value:.4f}" for value in values))
    path.write_text("\n".join(["HIERARCHY", *lines, ""]))
    return path


def write_files(folder):
    """The motion as `bvh`, as a `glb` that needs no second Blender, and its limbs' `directions` in Blender."""
    scene = reset(FPS)
    bvh, glb = write_bvh(folder / "capture.bvh"), folder / "step.glb"
    bpy.ops.import_anim.bvh(filepath=str(bvh), global_scale=0.01)
    rig = bpy.context.object
    scene.frame_end = FRAMES
    bpy.ops.export_scene.gltf(filepath=str(glb))
    bones = [f"{side}{limb}" for limb in LIMBS.values() for side in SIDES.values()]
    directions = unit(bone_matrices(rig, bones, range(1, FRAMES + 1))[..., :3, 1])
    return SimpleNamespace(bvh=bvh, glb=glb, directions=directions)


def add_human(name="human", more=None):
    """An FK rig in an A-pose with a skinned `body`. `more` has further bones, or other places for these."""
    bones = {
        "root": ((0, 0, 0), (0, 0, 0.9), None),
        "hips": ((0, 0, 0.9), (0, 0, 1.05), "root"),
        "spine": ((0, 0, 1.05), (0, 0, 1.2), "hips"),
        "chest": ((0, 0, 1.2), (0, 0, 1.4), "spine"),
        "neck": ((0, 0, 1.4), (0, 0, 1.5), "chest"),
        "head": ((0, 0, 1.5), (0, 0, 1.7), "neck"),
    }
    for side, x in (("L", 1), ("R", -1)):
        arm = [(0.18 * x, 0, 1.38), (0.38 * x, 0.02, 1.2), (0.56 * x, 0, 1.02), (0.63 * x, 0, 0.95)]
        leg = [(0.1 * x, 0, 0.88), (0.1 * x, -0.01, 0.48), (0.1 * x, 0, 0.08), (0.1 * x, -0.15, 0)]
        for names, points, parent in (("upper_arm forearm hand", arm, "chest"), ("thigh shin foot", leg, "hips")):
            for limb, head, tail in zip(names.split(), points, points[1:], strict=False):
                bones[f"{limb}.{side}"] = head, tail, parent
                parent = f"{limb}.{side}"
    rig = add_rig(name, bones | (more or {}))
    add_tube(rig=rig, height=1.7)
    return rig


def bone_matrices(rig, bones, frames, actions=None):
    """(frames, bones, 4, 4) in the world, with `actions` playing."""
    with playing(actions or {}):
        return np.array([[rig.matrix_world @ rig.pose.bones[bone].matrix for bone in bones] for _ in step(frames)])


def misses(motion, rig, actions, name="{limb}.{side}", words=None):
    """By how many degrees the rig's limbs miss the motion's at most, and how far its left ankle slides in leg lengths.

    `name` spells a bone, with `words` in place of those of `LIMBS`. Directions count as the armature is turned.
    """
    bones = [name.format(limb=limb, side=side) for limb in words or [*LIMBS, "foot"] for side in SIDES]
    render = bpy.context.scene.render
    frames = 1 + np.arange(FRAMES) / FPS * render.fps / render.fps_base
    matrices = bone_matrices(rig, bones, frames, actions)
    directions = unit(matrices[:, :8, :3, 1]) @ np.array(rig.matrix_world.to_quaternion().to_matrix())
    cosines = (directions * motion.directions).sum(axis=-1)
    hip, knee, ankle = (matrices[:, bone, :3, 3] for bone in (4, 6, 8))
    leg = np.linalg.norm(hip[0] - knee[0]) + np.linalg.norm(knee[0] - ankle[0])
    return np.degrees(np.arccos(cosines.min().clip(-1, 1))), np.linalg.norm(ankle - ankle[0], axis=1).max() / leg
