"""The bodies of modular.py, and its armour."""

from bpy.types import Object

import elf
from elf import Paints, between, upright
from modelling import Part, add_mesh, blob, both_sides, loft, turned

ORC_COLORS = {"skin": "7fa653", "hair": "2b1d1a", "iris": "d98a1f", "lips": "3c4f27", "linen": "7fa653"}
ORC_COLORS |= {"trousers": "8c3b2e", "leather": "45322a"}

_RAISED = {
    "chest": (-8, 0, 0),
    "head": (-14, 0, 0),
    "upper_arm.R": (-130, -10, -45),
    "forearm.R": (-25, 0, 0),
    "hand.R": (55, 0, 0),
    "upper_arm.L": (-50, -35, 30),
    "forearm.L": (-90, 0, 0),
}
CHEER = {1: {}, 8: _RAISED, 12: _RAISED | {"forearm.R": (-60, 0, 0)}, 16: _RAISED, 25: {"head": (-4, 0, 0)}}


def add_elf(rig: Object) -> None:
    paints = elf.add_paints(elf.COLORS)
    _add_body(rig, paints, elf.head_parts(paints), elf.hair_parts(paints["hair"]), elf.limb_parts(paints))


def add_orc(rig: Object) -> None:
    paints = elf.add_paints(elf.COLORS | ORC_COLORS)

    def on_head(paint: str, *rings: tuple, sides: int = 6) -> Part:
        return loft(paints[paint], [(*ring, "head") for ring in rings], sides=sides)

    jaw = blob(paints["skin"], (0, -0.045, 1.335), (0.112, 0.1, 0.058), "head", sides=10)
    mouth = on_head("dark", ((-0.06, -0.128, 1.345), 0), ((0, -0.144, 1.35), 0.007), ((0.06, -0.128, 1.345), 0))
    tusk = on_head("white", ((0.05, -0.128, 1.335), 0.015), ((0.06, -0.15, 1.365), 0.012), ((0.068, -0.15, 1.41), 0))
    brow = turned(
        blob(paints["hair"], (0.055, -0.122, 1.47), (0.05, 0.016, 0.015), "head"), (0, -20, 20), (0.055, -0.122, 1.47)
    )
    crest = [
        on_head("hair", ((0, y, z), (0.03, 0.045)), ((0, 1.7 * y + 0.03, z + rise), 0), sides=4)
        for y, z, rise in ((-0.07, 1.55, 0.13), (-0.02, 1.58, 0.14), (0.04, 1.57, 0.13), (0.09, 1.53, 0.1))
    ]
    limbs = elf.limb_parts(paints)
    limbs.append(blob(paints["skin"], (0.21, 0.005, 1.11), (0.066, 0.068, 0.115), "upper_arm.L"))
    _add_body(rig, paints, [*elf.head_parts(paints), jaw, mouth, *both_sides(tusk, brow)], crest, limbs)


def _add_body(rig: Object, paints: Paints, head: list[Part], hair: list[Part], limbs: list[Part]) -> None:
    """Each part is an object of its own, so that an outfit can hide it."""
    pelvis, shirt, neck = elf.trunk_parts(paints)
    add_mesh("head", [*head, neck], rig)
    add_mesh("hair", hair, rig)
    add_slider(add_mesh("torso", [pelvis, shirt], rig))
    add_mesh("limbs", both_sides(*limbs), rig)


def add_slider(mesh: Object) -> None:
    """The shape key `stout`, which widens all that is around the belly."""
    mesh.shape_key_add(name="Basis")
    stout = mesh.shape_key_add(name="stout")
    stout.value = 0
    for point in stout.data:
        belly = max(1 - ((point.co.z - 0.95) / 0.2) ** 2, 0)
        point.co.x *= 1 + 0.35 * belly
        point.co.y *= 1 + (0.9 if point.co.y < 0 else 0.15) * belly


def armour_parts(paints: Paints) -> list[Part]:
    """A breastplate that is slimmer than the shirt, and a helmet that is closer than the hair."""
    steel, gold, waist = paints["steel"], paints["gold"], between("hips", "spine")
    plate = [(0, 0.9, 0.112, 0.078, waist), (-0.006, 1.02, 0.128, 0.098, between("spine", "chest", 0.3))]
    plate += [(-0.012, 1.14, 0.16, 0.118, "chest"), (0, 1.22, 0.145, 0.085, "chest"), (0, 1.26, 0.058, 0.055, "chest")]
    skirt = [(0, 0.7, 0.07, 0.06, "hips"), (0, 0.75, 0.18, 0.125, "hips"), (0, 0.9, 0.115, 0.082, waist)]
    dome = [(0.002, 1.5, 0.146, 0.143), (0.002, 1.56, 0.128, 0.128), (0.002, 1.615, 0.07, 0.075), (0.002, 1.65, 0, 0)]
    band = [(0.002, 1.495, 0.152, 0.149), (0.002, 1.522, 0.149, 0.147)]
    plume = [
        ((0, 0, 1.63), 0.012),
        ((0, 0.04, 1.72), (0.022, 0.04)),
        ((0, 0.15, 1.71), (0.025, 0.045)),
        ((0, 0.24, 1.56), 0),
    ]
    shoulder = between("chest", "upper_arm.L", 0.7)
    pauldron = [((0.13, 0, 1.275), 0.03, "chest"), ((0.18, 0, 1.22), 0.088, shoulder)]
    pauldron += [((0.215, 0.005, 1.13), 0.083, "upper_arm.L")]
    trim = [pauldron[-1], ((0.222, 0.006, 1.11), 0.086, "upper_arm.L")]
    return [
        upright(steel, plate),
        upright(paints["red"], skirt),
        upright(gold, [(0, 0.875, 0.134, 0.098, waist), (0, 0.915, 0.122, 0.089, waist)]),
        blob(gold, (0, -0.124, 1.14), (0.035, 0.012, 0.045), "chest", sides=4),
        upright(steel, [(*level, "head") for level in dome], sides=12),
        upright(gold, [(*level, "head") for level in band], sides=12),
        loft(paints["red"], [(*ring, "head") for ring in plume], sides=4),
        *both_sides(loft(steel, pauldron), loft(gold, trim)),
    ]
