"""Rigs that plain skinning cannot copy."""

import numpy as np

from .rigs import channel, weigh
from .scenes import add_action, add_bend, add_box, add_rig, add_tube, turn


def preserve_volume(rig, body):
    body.modifiers["Armature"].use_deform_preserve_volume = True


def bendy(rig, body):
    for bone in rig.data.bones:
        bone.bbone_segments = 6
    rig.pose.bones["upper"].bbone_curveinx = 0.3


def envelopes(rig, body):
    body.vertex_groups.clear()
    body.modifiers[0].use_bone_envelopes = True
    for bone in rig.data.bones:
        bone.envelope_distance = 0.6


HAZARDS = {
    "bendy bones": bendy,
    "Preserve Volume": preserve_volume,
    "envelopes": envelopes,
    "'Subdivision' after the armature": lambda rig, body: body.modifiers.new("Subdivision", "SUBSURF"),
}


def six_weights():
    rig = add_rig(bones={f"b{n}": ((n, 0, 0), (n, 1, 0), None) for n in range(6)})
    body = weigh(add_box("body", (2, 2, 2), parent=rig), rig, {f"b{n}": (n + 1) / 10 for n in range(6)})
    add_action("pull", rig, {channel("b0", "location"): {1: (0, 0, 0), 6: (0.21, 0, 0), 9: (0, 0, 0)}}, assign=True)
    return body


def add_twister(**tube):
    """A tube with Preserve Volume on the default rig, and the action `twist`, which turns `upper` about itself."""
    rig = add_rig()
    body = add_tube(rig=rig, **{"rings": 17, "sides": 12} | tube)
    body.data.shade_smooth()
    preserve_volume(rig, body)
    add_bend("twist", rig, 120, axis=(0, 1, 0), assign=True)
    return rig, body


def add_tumble(name, rig, seed, bones=("lower", "upper"), frames=24):
    """An action that turns the bones every which way, and so needs many correctives."""
    random = np.random.default_rng(seed)
    keys = {
        channel(bone, "rotation_quaternion"): {
            frame: turn(random.uniform(20, 70), random.normal(size=3)) for frame in range(1, frames + 2, 6)
        }
        for bone in bones
    }
    return add_action(name, rig, keys)
