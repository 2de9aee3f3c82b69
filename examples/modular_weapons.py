"""The weapons of modular.py. Each has its grip at the origin, and points along Z. The bow shoots along -Y."""

from bpy.types import Object

from elf import Paints, between, upright
from modelling import Move, Part, add_mesh, add_rig, add_slot, blob, key_bones, loft, turned

BRACE, DRAW = 0.13, 0.2  # From the grip to the string, and how far that is pulled.
LOOSE = 20  # The frame on which the string is let go.

_AIMING = {
    "spine": (0, 0, -13),
    "chest": (0, 0, -17),
    "head": (0, 0, 28),
    "upper_arm.L": (-92, 0, 12),
    "forearm.L": (0, 0, 0),
    "upper_arm.R": (-88, 0, 79),
    "forearm.R": (-5, 0, 0),
    "hand.R": (0, 0, 0),
}
_DRAWN = _AIMING | {"upper_arm.R": (-77, -11, 94), "forearm.R": (-32, 0, 0)}
SHOOT = {1: {}, 8: _AIMING, 16: _DRAWN, LOOSE: _DRAWN, 24: _DRAWN | {"hand.R": (-30, 0, 0)}, 32: {"head": (0, 0, 6)}}


def axe_parts(paints: Paints) -> list[Part]:
    blade = [((0, 0.06, 0.47), 0), ((0, 0.02, 0.47), (0.024, 0.04)), ((0, -0.07, 0.47), (0.016, 0.045))]
    blade += [((0, -0.16, 0.46), (0.011, 0.13)), ((0, -0.2, 0.46), (0.001, 0.07))]
    return [
        upright(paints["leather"], [(0, -0.14, 0.02, 0.02, ""), (0, 0.55, 0.016, 0.016, "")], sides=6),
        loft(paints["steel"], [(*ring, "") for ring in blade], sides=4, axis=(0, -1, 0)),
        blob(paints["gold"], (0, 0, -0.14), (0.028, 0.028, 0.022), sides=6),
    ]


def add_bow(name: str, action: str, paints: Paints) -> Object:
    """An armature with a mesh and the slot `nock`, and the action that draws it while its holder plays SHOOT."""
    bones = {
        "grip": ((0, 0, 0), (0, -0.1, 0), None),
        "upper": ((0, 0, 0.08), (0, BRACE, 0.5), "grip"),
        "lower": ((0, 0, -0.08), (0, BRACE, -0.5), "grip"),
        "string": ((0, BRACE, 0), (0, BRACE + 0.1, 0), "grip"),
    }
    rig = add_rig(name, bones)
    profile = ((0, 0.08, 0.018, 0), (0.01, 0.2, 0.019, 0.5), (0.06, 0.36, 0.014, 0.9), (BRACE, 0.5, 0.009, 1))
    parts = [upright(paints["gold"], [(0, z, 0.022, 0.022, "grip") for z in (-0.08, 0.08)], sides=6)]
    for limb, sign in (("upper", 1), ("lower", -1)):
        wood = [((0, y, sign * z), radius, between("grip", limb, share)) for y, z, radius, share in profile]
        parts.append(loft(paints["leather"], [*wood, ((0, BRACE - 0.02, sign * 0.57), 0, limb)], sides=6))
        cord = [((0, BRACE, 0), 0.004, "string"), ((0, BRACE, sign * 0.5), 0.004, limb)]
        parts.append(loft(paints["white"], cord, sides=4))
    add_mesh("bow", parts, rig)
    add_slot("nock", rig, "string", (0, BRACE, 0), (90, 0, 0))

    def drawn(share: float) -> dict[str, Move]:
        limbs = {"upper": Move((-11 * share, 0, 0)), "lower": Move((11 * share, 0, 0))}
        return limbs | {"string": Move(shift=(0, DRAW * share, 0))}

    shares = {min(SHOOT): 0, 8: 0, 16: 1, LOOSE: 1, LOOSE + 1: -0.15, LOOSE + 3: 0.07, LOOSE + 5: 0, max(SHOOT): 0}
    key_bones(action, rig, {frame: drawn(share) for frame, share in shares.items()})
    return rig


def arrow_parts(paints: Paints) -> list[Part]:
    def along(paint: str, *levels: tuple[float, float, float]) -> Part:
        return upright(paints[paint], [(0, *level, "") for level in levels], sides=4)

    return [
        along("linen", (0, 0.007, 0.007), (0.5, 0.007, 0.007)),
        along("steel", (0.48, 0, 0), (0.5, 0.008, 0.024), (0.58, 0, 0)),
        along("red", (0.02, 0.008, 0.03), (0.08, 0.008, 0.026), (0.13, 0, 0)),
    ]


def add_flail(paints: Paints) -> None:
    """The actor `flail`, with the clip `spin`."""
    pivot, ball = (0, 0, 0.34), (0, -0.26, 0.38)
    rig = add_rig("flail", {"handle": ((0, 0, 0), pivot, None), "chain": (pivot, ball, "handle")})
    links = [blob(paints["steel"], (0, -0.04 * n, 0.34 + 0.006 * n), (0.012, 0.024, 0.012), "chain") for n in range(6)]
    spike = loft(paints["gold"], [((0, -0.26, 0.43), 0.022, "chain"), ((0, -0.26, 0.49), 0, "chain")], sides=4)
    turns = [(0, 0, 0), (180, 0, 0), *((tilt, 0, turn) for tilt in (60, 120) for turn in range(tilt, tilt + 360, 120))]
    parts = [
        upright(paints["leather"], [(0, z, 0.018, 0.018, "handle") for z in (-0.1, 0.32)], sides=6),
        blob(paints["gold"], pivot, (0.028, 0.028, 0.035), "handle", sides=6),
        blob(paints["trousers"], ball, (0.065, 0.065, 0.065), "chain"),
    ]
    add_mesh("flail_mesh", [*parts, *links, *(turned(spike, turn, ball) for turn in turns)], rig)
    key_bones("flail.spin", rig, {1 + step: {"chain": Move((0, 0, 24 * step))} for step in range(16)}, loop=True)
