"""A wolf with three clips, for foot placement: `python examples/wolf.py wolf.blend`."""

from bpy.types import Material, Object
from mathutils import Vector, geometry

from modelling import (
    Part,
    add_foot_target,
    add_mesh,
    add_object,
    add_rig,
    blob,
    both_sides,
    loft,
    new_file,
    paint,
    save_from_command_line,
    turned,
)
from wolf_motion import FPS, animate

Paints = dict[str, Material]

UP = (0, 0, 1)
SHOULDER, ELBOW, WRIST, FOREPAW = (0.09, -0.33, 0.61), (0.1, -0.2, 0.42), (0.09, -0.27, 0.16), (0.09, -0.3, 0.05)
HIP, KNEE, HOCK, HINDPAW = (0.08, 0.3, 0.62), (0.11, 0.2, 0.41), (0.1, 0.38, 0.22), (0.1, 0.35, 0.05)

BONES = {
    "hips": ((0, 0.32, 0.65), (0, 0.1, 0.66), None),
    "spine": ((0, 0.1, 0.66), (0, -0.1, 0.65), "hips"),
    "chest": ((0, -0.1, 0.65), (0, -0.34, 0.67), "spine"),
    "neck": ((0, -0.34, 0.67), (0, -0.53, 0.81), "chest"),
    "head": ((0, -0.53, 0.81), (0, -0.84, 0.79), "neck"),
    "jaw": ((0, -0.62, 0.775), (0, -0.81, 0.745), "head"),
    "ear.L": ((0.062, -0.55, 0.89), (0.088, -0.555, 1.02), "head"),
    "tail.1": ((0, 0.4, 0.68), (0, 0.53, 0.62), "hips"),
    "tail.2": ((0, 0.53, 0.62), (0, 0.64, 0.5), "tail.1"),
    "tail.3": ((0, 0.64, 0.5), (0, 0.76, 0.35), "tail.2"),
    "upper_arm.L": (SHOULDER, ELBOW, "chest"),
    "forearm.L": (ELBOW, WRIST, "upper_arm.L"),
    "pastern.L": (WRIST, FOREPAW, "forearm.L"),
    "forepaw.L": (FOREPAW, (0.09, -0.38, 0.02), "pastern.L"),
    "thigh.L": (HIP, KNEE, "hips"),
    "shin.L": (KNEE, HOCK, "thigh.L"),
    "hock.L": (HOCK, HINDPAW, "shin.L"),
    "hindpaw.L": (HINDPAW, (0.1, 0.27, 0.02), "hock.L"),
}

COLORS = {"saddle": "474b57", "fur": "8b8e98", "pale": "e6e0d2", "dark": "1c1a1e", "amber": "f2b02e", "pink": "b8706e"}


def build() -> Object:
    """Replace the open file with the wolf, and return its armature."""
    new_file(FPS)
    paints = {name: paint(name, color) for name, color in COLORS.items()}
    rig = add_rig("wolf", BONES)
    add_mesh("coat", [*_trunk(paints), *_head(paints), *_tail(paints), *both_sides(*_legs(paints))], rig)
    floor = add_object("floor")
    paws = [f"{paw}.{side}" for paw in ("forepaw", "hindpaw") for side in "LR"]
    animate(rig, {paw: add_foot_target(paw.replace(".", "_"), rig, paw, floor, chain=3) for paw in paws})
    return rig


def _both(first: str, second: str) -> dict[str, float]:
    return {first: 0.5, second: 0.5}


def _shaded(paints: Paints, part: Part, dark_above: float = 0.6, pale_below: float = -0.45) -> list[Part]:
    """Dark where a face looks up, and pale where it looks down."""
    groups: dict[str, list[tuple[int, ...]]] = {}
    for face in part.faces:
        up = geometry.normal([part.vertices[corner] for corner in face]).z
        groups.setdefault("saddle" if up > dark_above else "pale" if up < pale_below else "fur", []).append(face)
    parts = []
    for name, faces in groups.items():
        used = sorted({corner for face in faces for corner in face})
        renumbered = [tuple(used.index(corner) for corner in face) for face in faces]
        parts.append(Part(paints[name], [part.vertices[n] for n in used], renumbered, [part.weights[n] for n in used]))
    return parts


def _lengthwise(material: Material, sections: list[tuple], sides: int = 10) -> Part:
    """A tube on the middle line, from sections of (y, z, half width, half height, weights)."""
    return loft(material, [((0, y, z), (wide, high), bones) for y, z, wide, high, bones in sections], sides=sides)


def _tuft(material: Material, root: tuple, tip: tuple, radius: float, bone: str) -> Part:
    return loft(material, [(root, radius, bone), (tip, 0, bone)], sides=4)


def _trunk(paints: Paints) -> list[Part]:
    body = [(0.44, 0.64, 0.04, 0.05, "hips"), (0.37, 0.63, 0.1, 0.11, "hips"), (0.24, 0.635, 0.112, 0.118, "hips")]
    body += [(0.1, 0.635, 0.1, 0.113, _both("hips", "spine")), (-0.05, 0.6, 0.122, 0.16, _both("spine", "chest"))]
    body += [(-0.2, 0.59, 0.138, 0.195, "chest"), (-0.33, 0.61, 0.13, 0.18, "chest"), (-0.42, 0.62, 0.06, 0.1, "chest")]
    mane = [(-0.24, 0.63, 0.1, 0.13, "chest"), (-0.32, 0.65, 0.158, 0.195, {"chest": 0.8, "neck": 0.2})]
    mane += [(-0.43, 0.715, 0.142, 0.165, "neck"), (-0.52, 0.79, 0.108, 0.118, _both("neck", "head"))]
    mane += [(-0.56, 0.82, 0.07, 0.07, "head")]
    return [
        *_shaded(paints, _lengthwise(paints["fur"], body)),
        *_shaded(paints, _lengthwise(paints["fur"], mane), 0.55, -0.35),
        _tuft(paints["pale"], (0, -0.44, 0.59), (0, -0.39, 0.4), 0.065, "chest"),
        _tuft(paints["saddle"], (0, -0.35, 0.79), (0, -0.13, 0.82), 0.055, "chest"),
        *both_sides(
            _tuft(paints["pale"], (0.06, -0.45, 0.63), (0.095, -0.4, 0.46), 0.055, "chest"),
            _tuft(paints["fur"], (0.105, -0.4, 0.7), (0.185, -0.23, 0.62), 0.055, "chest"),
            _tuft(paints["saddle"], (0.065, -0.37, 0.78), (0.12, -0.17, 0.775), 0.052, "chest"),
        ),
    ]


def _head(paints: Paints) -> list[Part]:
    skull = [(-0.48, 0.83, 0.05, 0.05), (-0.54, 0.83, 0.105, 0.096), (-0.61, 0.828, 0.1, 0.09)]
    skull += [(-0.67, 0.818, 0.07, 0.068), (-0.705, 0.803, 0.046, 0.043), (-0.825, 0.79, 0.029, 0.027)]
    jaw = [(-0.6, 0.77, 0.055, 0.03), (-0.7, 0.757, 0.038, 0.02), (-0.808, 0.757, 0.021, 0.011)]
    eye = [
        blob(paints["dark"], (0.053, -0.672, 0.848), (0.025, 0.008, 0.013), "head"),
        blob(paints["amber"], (0.053, -0.676, 0.848), (0.015, 0.007, 0.01), "head"),
        blob(paints["dark"], (0.052, -0.681, 0.848), (0.006, 0.004, 0.008), "head"),
    ]
    ear = [((0.058, -0.555, 0.87), (0.04, 0.028)), ((0.07, -0.555, 0.935), (0.04, 0.022)), ((0.09, -0.56, 1.025), 0)]
    hollow = [((0.065, -0.57, 0.9), (0.02, 0.014)), ((0.071, -0.568, 0.935), (0.026, 0.014)), ((0.086, -0.566, 1), 0)]
    return [
        *_shaded(paints, _lengthwise(paints["fur"], [(*section, "head") for section in skull]), 0.85, -0.1),
        _lengthwise(paints["pale"], [(*section, "jaw") for section in jaw], sides=6),
        blob(paints["pink"], (0, -0.735, 0.772), (0.02, 0.06, 0.007), "jaw", sides=6),
        blob(paints["dark"], (0, -0.83, 0.801), (0.023, 0.02, 0.018), "head", sides=6),
        *both_sides(
            *(turned(part, (-18, -14, 52), (0.053, -0.672, 0.848)) for part in eye),
            loft(paints["saddle"], [(*ring, "ear.L") for ring in ear], sides=4),
            loft(paints["pale"], [(*ring, "ear.L") for ring in hollow], sides=4),
            _tuft(paints["pale"], (0.055, -0.62, 0.79), (0.16, -0.52, 0.765), 0.045, "head"),
            _tuft(paints["fur"], (0.07, -0.58, 0.83), (0.155, -0.49, 0.83), 0.04, "head"),
            _tuft(paints["pale"], (0.019, -0.785, 0.772), (0.019, -0.785, 0.748), 0.006, "head"),
        ),
    ]


def _tail(paints: Paints) -> list[Part]:
    brush = [(0.38, 0.68, 0.035, 0.035, "hips"), (0.46, 0.66, 0.042, 0.042, "tail.1")]
    brush += [
        (0.54, 0.61, 0.06, 0.065, _both("tail.1", "tail.2")),
        (0.64, 0.5, 0.068, 0.075, _both("tail.2", "tail.3")),
    ]
    brush += [(0.7, 0.42, 0.05, 0.055, "tail.3"), (0.78, 0.33, 0, 0, "tail.3")]
    tail = _lengthwise(paints["fur"], brush, sides=8)
    return _shaded(paints, tail, 0.4, -0.8)


def _legs(paints: Paints) -> list[Part]:
    def leg(joints: tuple, bones: tuple[str, ...], radii: list) -> list[Part]:
        top, middle, low, paw = map(Vector, joints)
        rings = [
            (top + Vector((-0.03, 0, 0.08)), radii[0], bones[0]),
            (top.lerp(middle, 0.25), radii[1], bones[1]),
            (middle, radii[2], _both(*bones[1:3])),
            (middle.lerp(low, 0.55), radii[3], bones[2]),
            (low, radii[4], _both(*bones[2:4])),
            (low.lerp(paw, 0.6), 0.025, bones[3]),
            (paw - Vector((0, 0, 0.01)), 0.028, bones[4]),
        ]
        foot = [(-0.022, 0, (0.039, 0.058)), (-0.022, 0.022, (0.042, 0.057)), (-0.006, 0.058, (0.026, 0.032))]
        return [
            loft(paints["fur"], rings[:5], sides=6, axis=(0, 0, -1)),
            loft(paints["pale"], rings[4:], sides=6, axis=(0, 0, -1)),
            loft(paints["pale"], [((paw.x, paw.y + y, z), radius, bones[4]) for y, z, radius in foot], axis=UP),
        ]

    fore = [(0.03, 0.05), (0.058, 0.1), (0.044, 0.062), (0.031, 0.038), (0.028, 0.032)]
    hind = [(0.04, 0.07), (0.066, 0.135), (0.05, 0.085), (0.032, 0.052), (0.027, 0.038)]
    return [
        *leg((SHOULDER, ELBOW, WRIST, FOREPAW), ("chest", "upper_arm.L", "forearm.L", "pastern.L", "forepaw.L"), fore),
        *leg((HIP, KNEE, HOCK, HINDPAW), ("hips", "thigh.L", "shin.L", "hock.L", "hindpaw.L"), hind),
    ]


if __name__ == "__main__":
    save_from_command_line(build)
