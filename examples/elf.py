"""An elf with four clips and four items: `python examples/elf.py elf.blend`."""

import math

import bpy
import numpy as np
from bpy.types import Material, Object
from mathutils import Vector

from elf_motion import animate
from modelling import (
    Part,
    add_foot_target,
    add_mesh,
    add_object,
    add_rig,
    add_slot,
    blob,
    both_sides,
    loft,
    new_file,
    opened,
    paint,
    save_from_command_line,
    turned,
)

Paints = dict[str, Material]

UP = (0, 0, 1)
HIP, KNEE, ANKLE = (0.085, 0, 0.78), (0.105, -0.05, 0.44), (0.125, 0, 0.09)
SHOULDER, ELBOW, WRIST, FIST = (0.175, 0, 1.18), (0.255, 0.02, 0.97), (0.31, 0, 0.78), (0.325, -0.005, 0.725)

BONES = {
    "hips": ((0, 0, 0.8), (0, 0, 0.9), None),
    "spine": ((0, 0, 0.9), (0, 0, 1.05), "hips"),
    "chest": ((0, 0, 1.05), (0, 0, 1.23), "spine"),
    "neck": ((0, 0, 1.23), (0, 0, 1.31), "chest"),
    "head": ((0, 0, 1.31), (0, 0, 1.6), "neck"),
    "cape.upper": ((0, 0.1, 1.22), (0, 0.19, 0.85), "chest"),
    "cape.lower": ((0, 0.19, 0.85), (0, 0.26, 0.48), "cape.upper"),
    "upper_arm.L": (SHOULDER, ELBOW, "chest"),
    "forearm.L": (ELBOW, WRIST, "upper_arm.L"),
    "hand.L": (WRIST, (0.335, -0.01, 0.68), "forearm.L"),
    "thigh.L": (HIP, KNEE, "hips"),
    "shin.L": (KNEE, ANKLE, "thigh.L"),
    "foot.L": (ANKLE, (0.125, -0.15, 0.02), "shin.L"),
}

COLORS = {
    "skin": "e0a87e",
    "hair": "d9dcec",
    "white": "f7f4ea",
    "iris": "1f8a70",
    "dark": "2b1d1a",
    "lips": "b8584f",
    "linen": "e3d9bd",
    "trousers": "46405a",
    "leather": "7a4a2b",
    "teal": "23869a",
    "red": "b3303c",
}


def build() -> Object:
    """Replace the open file with the elf, and return its armature."""
    new_file()
    paints = add_paints(COLORS)
    rig = add_rig("elven", BONES)
    limbs = both_sides(*limb_parts(paints))
    add_mesh("body", [*head_parts(paints), *hair_parts(paints["hair"]), *trunk_parts(paints), *limbs], rig)
    add_mesh("tunic@elven", tunic_parts(paints), rig)
    add_cape(paints["red"], rig)
    add_mesh("sword@elven", sword_parts(paints)).parent = add_slot(
        "hand_r", rig, "hand.R", (-FIST[0], *FIST[1:]), (90, 0, 0)
    )
    _add_shield(paints).parent = add_slot("hand_l", rig, "hand.L", (0.365, 0, 0.8), (0, -12, 75))
    add_slot("back", rig, "chest", (0, 0.2, 1.1), (0, 150, 0))
    animate(rig, *add_feet(rig))
    return rig


def add_paints(colors: dict[str, str]) -> Paints:
    paints = {name: paint(name, color) for name, color in colors.items()}
    paints["gold"] = paint("gold", "e0a82e", roughness=0.45, metallic=0.3)
    paints["steel"] = paint("steel", "cfd9e3", roughness=0.35, metallic=0.4)
    return paints


def add_feet(rig: Object) -> list[Object]:
    """The IK targets, left and right, and the floor that they stay above."""
    floor = add_object("floor")
    floor.empty_display_type = "ARROWS"
    return [add_foot_target(name, rig, f"foot.{side}", floor) for name, side in (("leftFoot", "L"), ("rightFoot", "R"))]


def between(first: str, second: str, share: float = 0.5) -> dict[str, float]:
    return {first: 1 - share, second: share}


def upright(material: Material, levels: list, sides: int = 10) -> Part:
    """A tube on the middle line, from levels of (y, z, half width, half depth, weights)."""
    return loft(
        material, [((0, y, z), (wide, deep), bones) for y, z, wide, deep, bones in levels], sides=sides, axis=UP
    )


def head_parts(paints: Paints) -> list[Part]:
    skull = [(-0.06, 1.285, 0.03, 0.03), (-0.025, 1.325, 0.088, 0.088), (-0.005, 1.39, 0.128, 0.125)]
    skull += [(0, 1.49, 0.135, 0.13), (0, 1.56, 0.11, 0.11), (0, 1.6, 0, 0)]
    eye = [
        blob(paints["dark"], (0.056, -0.113, 1.439), (0.036, 0.009, 0.029), "head"),
        blob(paints["white"], (0.056, -0.116, 1.434), (0.033, 0.01, 0.026), "head"),
        blob(paints["iris"], (0.052, -0.123, 1.435), (0.018, 0.007, 0.022), "head"),
        blob(paints["dark"], (0.052, -0.128, 1.435), (0.009, 0.004, 0.013), "head"),
        blob(paints["leather"], (0.058, -0.117, 1.482), (0.035, 0.007, 0.006), "head"),
    ]
    ear = [((0.115, 0, 1.42), (0.025, 0.014)), ((0.17, 0.02, 1.445), (0.042, 0.014)), ((0.29, 0.065, 1.53), 0)]
    nose = [(-0.122, 1.372, 0, 0), (-0.127, 1.384, 0.016, 0.024), (-0.122, 1.435, 0, 0)]
    smile = [((-0.03, -0.11, 1.357), 0), ((-0.012, -0.117, 1.348), 0.005), ((0.012, -0.117, 1.348), 0.005)]
    smile += [((0.03, -0.11, 1.357), 0)]
    return [
        upright(paints["skin"], [(*level, "head") for level in skull], sides=12),
        upright(paints["skin"], [(*level, "head") for level in nose], sides=4),
        loft(paints["lips"], [(*ring, "head") for ring in smile], sides=4),
        *both_sides(
            loft(paints["skin"], [(*ring, "head") for ring in ear], sides=4),
            *(turned(part, (0, -8, 22), (0.056, -0.116, 1.435)) for part in eye),
        ),
    ]


def hair_parts(hair: Material) -> list[Part]:
    def lock(*rings: tuple) -> Part:
        return loft(hair, [(*ring, "head") for ring in rings], sides=4)

    cap = [(0.075, 1.31, 0.07, 0.04), (0.06, 1.38, 0.125, 0.095), (0.035, 1.48, 0.148, 0.125)]
    cap += [(0.002, 1.53, 0.15, 0.148), (0.005, 1.59, 0.118, 0.125), (0.01, 1.63, 0.05, 0.06)]
    return [
        upright(hair, [(*level, "head") for level in cap], sides=12),
        lock(((-0.03, -0.08, 1.61), 0.03), ((0.025, -0.135, 1.56), (0.06, 0.03)), ((0.085, -0.13, 1.485), 0)),
        lock(((-0.03, -0.08, 1.61), 0.03), ((-0.07, -0.122, 1.555), (0.045, 0.028)), ((-0.112, -0.1, 1.47), 0)),
        lock(((0, 0.11, 1.56), 0.03), ((0, 0.2, 1.55), 0.055), ((0, 0.235, 1.44), 0.05), ((0, 0.22, 1.29), 0)),
        *both_sides(
            lock(((0.1, -0.04, 1.56), 0.015), ((0.132, -0.055, 1.46), (0.018, 0.032)), ((0.115, -0.06, 1.31), 0))
        ),
    ]


def trunk_parts(paints: Paints) -> list[Part]:
    pelvis = [
        (0, 0.71, 0.06, 0.05, "hips"),
        (0, 0.79, 0.145, 0.09, "hips"),
        (0, 0.9, 0.115, 0.08, between("hips", "spine")),
    ]
    shirt = [pelvis[-1], (0, 1.02, 0.12, 0.085, between("spine", "chest", 0.3)), (0, 1.14, 0.15, 0.095, "chest")]
    shirt += [(0, 1.21, 0.14, 0.075, "chest"), (0, 1.24, 0.05, 0.045, "chest")]
    neck = [(0, 1.22, 0.043, 0.043, "chest"), (0, 1.27, 0.04, 0.04, "neck"), (0, 1.34, 0.042, 0.042, "head")]
    return [upright(paints["trousers"], pelvis), upright(paints["linen"], shirt), upright(paints["skin"], neck)]


def limb_parts(paints: Paints) -> list[Part]:
    def along(start: tuple, end: tuple, share: float) -> Vector:
        return Vector(start).lerp(end, share)

    sleeve = [((0.15, 0, 1.215), 0.03, "chest"), (SHOULDER, 0.052, between("chest", "upper_arm.L", 0.8))]
    sleeve += [(along(SHOULDER, ELBOW, 0.7), 0.046, "upper_arm.L"), (ELBOW, 0.04, between("upper_arm.L", "forearm.L"))]
    sleeve += [(along(ELBOW, WRIST, 0.4), 0.036, "forearm.L")]
    bracer = [(along(ELBOW, WRIST, 0.3), 0.047, "forearm.L"), (WRIST, 0.033, "forearm.L")]
    leg = [((0.07, 0, 0.82), 0.06, "hips"), (along(HIP, KNEE, 0.2), 0.07, "thigh.L")]
    leg += [(along(HIP, KNEE, 0.8), 0.056, "thigh.L"), (KNEE, 0.052, between("thigh.L", "shin.L"))]
    leg += [(along(KNEE, ANKLE, 0.3), 0.046, "shin.L")]
    boot = [(along(KNEE, ANKLE, at), radius, "shin.L") for at, radius in ((0.15, 0.072), (0.35, 0.064), (0.36, 0.055))]
    boot += [(along(KNEE, ANKLE, 0.85), 0.041, "shin.L"), ((0.125, 0.003, 0.06), 0.045, "foot.L")]
    shoe = [(0.06, 0.04, (0.03, 0.036)), (0.015, 0.055, (0.05, 0.055)), (-0.1, 0.034, (0.052, 0.034))]
    shoe += [(-0.16, 0.032, (0.026, 0.02)), (-0.205, 0.07, 0)]
    return [
        loft(paints["linen"], sleeve),
        loft(paints["leather"], bracer),
        blob(paints["skin"], FIST, (0.04, 0.048, 0.06), "hand.L", sides=6),
        blob(paints["skin"], (0.302, -0.042, 0.738), (0.018, 0.02, 0.03), "hand.L", sides=4),
        loft(paints["trousers"], leg),
        loft(paints["leather"], boot),
        loft(paints["leather"], [((0.125, y, z), radius, "foot.L") for y, z, radius in shoe], axis=(0, -1, 0)),
    ]


def tunic_parts(paints: Paints) -> list[Part]:
    waist = between("hips", "spine")
    cloth = [(-0.012, 0.67, 0.19, 0.14, "hips"), (-0.005, 0.79, 0.168, 0.118, "hips"), (0, 0.9, 0.128, 0.093, waist)]
    cloth += [(0, 1.02, 0.134, 0.098, between("spine", "chest", 0.3)), (0, 1.14, 0.163, 0.108, "chest")]
    cloth += [(0, 1.22, 0.15, 0.087, "chest"), (0, 1.25, 0.06, 0.055, "chest")]
    hem = [(-0.014, 0.645, 0.196, 0.145, "hips"), cloth[0]]
    skirts = [opened(upright(paints["teal"], cloth)), opened(upright(paints["gold"], hem))]
    for skirt in skirts:
        for number, (x, _, z) in enumerate(skirt.vertices):
            if z < 0.8:  # The hem goes with the nearer thigh.
                pull, left = 0.9 if z < 0.7 else 0.35, min(max(0.5 + x / 0.12, 0), 1)
                skirt.weights[number] = {"hips": 1 - pull, "thigh.L": pull * left, "thigh.R": pull * (1 - left)}
    pad = [((0.13, 0, 1.245), 0.035, "chest"), ((0.175, 0, 1.2), 0.07, between("chest", "upper_arm.L", 0.7))]
    pad += [((0.21, 0.005, 1.11), 0.066, "upper_arm.L")]
    return [
        *skirts,
        upright(paints["leather"], [(0, 0.87, 0.146, 0.106, waist), (0, 0.925, 0.138, 0.103, waist)]),
        blob(paints["gold"], (0, -0.102, 0.897), (0.036, 0.014, 0.036), waist),
        *both_sides(loft(paints["teal"], pad)),
    ]


def add_cape(red: Material, rig: Object) -> None:
    columns, rows = 9, 10
    vertices, weights = [], []
    for down in np.linspace(0, 1, rows):
        spread = min(down * (rows - 1), 1)  # The first row is gathered at the neck.
        for column, across in enumerate(np.linspace(-1, 1, columns)):
            fold = 0.03 * down * (-1) ** column
            x, y = across * (0.08 + 0.09 * spread + 0.13 * down), 0.07 + 0.055 * spread + 0.16 * down + fold
            vertices.append(Vector((x, y - 0.055 * across**2, 1.27 - 0.76 * down)))
            upper, lower = min(4 * down, 1), min(max(2.5 * down - 0.9, 0), 1)
            # The lower the vertex, the looser the cloth is tied to where the bones put it.
            pin = 1 if down < 0.2 else 0.75 - 0.35 * down
            weights.append({"chest": 1 - upper, "cape.upper": upper - lower, "cape.lower": lower, "pin": pin})
    corners = (row * columns + column for row in range(rows - 1) for column in range(columns - 1))
    faces = [(first, first + 1, first + columns + 1, first + columns) for first in corners]
    cape = add_mesh("cape@elven", [Part(red, vertices, faces, weights)], rig)
    cloth = cape.modifiers.new("Cloth", "CLOTH")
    cloth.settings.vertex_group_mass, cloth.settings.mass, cloth.settings.pin_stiffness = "pin", 0.05, 5
    cloth.collision_settings.use_collision = False


def sword_parts(paints: Paints) -> list[Part]:
    blade = [(0, 0.08, 0.012, 0.026), (0, 0.25, 0.011, 0.024), (0, 0.5, 0.012, 0.042), (0, 0.7, 0, 0)]
    guard = [((0, -0.11, 0.105), 0), ((0, -0.05, 0.072), 0.017), ((0, 0.05, 0.072), 0.017), ((0, 0.11, 0.105), 0)]
    return [
        upright(paints["steel"], [(*level, "") for level in blade], sides=4),
        loft(paints["gold"], [(*ring, "") for ring in guard], sides=6),
        upright(paints["leather"], [(0, -0.07, 0.015, 0.015, ""), (0, 0.07, 0.015, 0.015, "")], sides=6),
        blob(paints["gold"], (0, 0, -0.085), (0.025, 0.025, 0.025), sides=6),
    ]


def _add_shield(paints: Paints) -> Object:
    radius = 0.2
    face = paint("emblem", "296b3d")
    texture = face.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = _emblem()
    face.node_tree.links.new(texture.outputs["Color"], face.node_tree.nodes["Principled BSDF"].inputs["Base Color"])

    def disc(material: Material, *levels: tuple[float, float]) -> Part:
        return loft(material, [((0, y, 0), radius * size, "") for y, size in levels], sides=12, axis=(0, -1, 0))

    parts = [
        disc(paints["gold"], (0, 1.1), (-0.02, 1.1), (-0.026, 1)),
        disc(face, (-0.027, 1), (-0.05, 0.6), (-0.06, 0)),
    ]
    shield = add_mesh("shield@elven", [*parts, disc(paints["leather"], (0.006, 1), (0.001, 1))])
    mesh = shield.data
    flat = np.array([mesh.vertices[loop.vertex_index].co.xz for loop in mesh.loops]) / (2.2 * radius) + 0.5
    mesh.uv_layers.new().data.foreach_set("uv", flat.ravel())
    return shield


def _emblem(size: int = 128) -> bpy.types.Image:
    """A pale leaf on green."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    leaf = np.abs(x) < 0.36 * np.sin(math.pi * np.clip((y + 0.5) / 1.22, 0, 1) ** 0.75)
    stalk = (np.abs(x) < 0.025) & (y > -0.72) & (y < 0.5)
    veins = leaf & ((y - np.abs(x) + 0.05) % 0.24 < 0.04)
    pixels = np.where(((leaf & ~veins) ^ (stalk & ~veins))[..., None], (0.93, 0.95, 0.85, 1), (0.16, 0.42, 0.24, 1))
    image = bpy.data.images.new("emblem", size, size)
    image.pixels.foreach_set(pixels.astype(np.float32).ravel())
    image.pack()
    return image


if __name__ == "__main__":
    save_from_command_line(build)
