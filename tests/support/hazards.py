"""Rigs that plain skinning cannot copy."""

from .rigs import channel, weigh
from .scenes import add_action, add_box, add_rig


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
    "Preserve Volume": lambda rig, body: setattr(body.modifiers[0], "use_deform_preserve_volume", True),
    "envelopes": envelopes,
    "'Subdivision' after the armature": lambda rig, body: body.modifiers.new("Subdivision", "SUBSURF"),
}


def six_weights():
    rig = add_rig(bones={f"b{n}": ((n, 0, 0), (n, 1, 0), None) for n in range(6)})
    body = weigh(add_box("body", (2, 2, 2), parent=rig), rig, {f"b{n}": (n + 1) / 10 for n in range(6)})
    add_action("pull", rig, {channel("b0", "location"): {1: (0, 0, 0), 6: (0.21, 0, 0), 9: (0, 0, 0)}}, assign=True)
    return body
