"""glTF materials together with the textures that they use."""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.model import Texture
from .write import Json

BASE_COLOR = "/pbrMetallicRoughness/baseColorFactor"
EMISSION_STRENGTH = "/extensions/KHR_materials_emissive_strength/emissiveStrength"
# One white pixel.
BLANK_TEXTURE = Texture(
    "blank",
    "image/png",
    b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC"),
)

_DEFAULTS = {
    "baseColorFactor": [1.0, 1.0, 1.0, 1.0],
    "emissiveFactor": [0.0, 0.0, 0.0],
    "alphaCutoff": 0.5,
    "offset": [0.0, 0.0],
    "ior": 1.5,
    **dict.fromkeys(("rotation", "transmissionFactor", "thicknessFactor", "iridescenceFactor"), 0.0),
    **dict.fromkeys(("clearcoatFactor", "clearcoatRoughnessFactor", "sheenRoughnessFactor"), 0.0),
    **dict.fromkeys(("anisotropyStrength", "anisotropyRotation"), 0.0),
    "sheenColorFactor": [0.0, 0.0, 0.0],
}


def texture_places(value: Any) -> Iterator[tuple[Json, str]]:
    """Each (object, key) in a material that refers to a texture. Extensions, too, end such keys in "Texture"."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key.endswith("Texture") and isinstance(item, dict):
                yield value, key
            elif key != "extras":
                yield from texture_places(item)


def texture_numbers(material: Json) -> tuple[int, ...]:
    """In order of first use, each once."""
    return tuple(dict.fromkeys(owner[key]["index"] for owner, key in texture_places(material)))


def subset(
    materials: Sequence[Json], textures: Sequence[Texture], numbers: Iterable[int]
) -> tuple[tuple[Json, ...], tuple[Texture, ...]]:
    """Copies of the materials with these numbers, in this order, and only their textures."""
    chosen = tuple(deepcopy(materials[number]) for number in numbers)
    renumbered: dict[int, int] = {}
    for material in chosen:
        for owner, key in texture_places(material):
            owner[key] = {**owner[key], "index": renumbered.setdefault(owner[key]["index"], len(renumbered))}
    return chosen, tuple(textures[number] for number in renumbered)


def for_clip(material: Json, pointers: Iterable[str]) -> Json:
    """Without textures, but for those that a pointer leads into. These get index 0, meant for BLANK_TEXTURE."""
    steps = {step for pointer in pointers for step in pointer.split("/")}
    bare = deepcopy(material)
    for owner, key in list(texture_places(bare)):
        if key in steps:
            owner[key]["index"] = 0
            owner[key].pop("texCoord", None)
        else:
            del owner[key]
    return bare


def holder_of(material: Json, pointer: str) -> Json | None:
    """The object that holds a pointer's last step, made if need be. None if it lies in a texture that is not there."""
    holder = material
    for step in pointer.split("/")[1:-1]:
        if step.endswith("Texture") and step not in holder:
            return None
        holder = holder.setdefault(step, {})
    return holder


def default_value(pointer: str) -> Any:
    """glTF's default for a value of a material."""
    if pointer.endswith("KHR_texture_transform/scale"):
        return [1.0, 1.0]
    return deepcopy(_DEFAULTS.get(pointer.rpartition("/")[2], 1.0))


def prepare_for_tracks(gltf_material: Json, tracks: Mapping[str, Floats]) -> Json:
    """A copy in which each pointer resolves and has effect. `tracks` maps pointers to (keys, width) values.

    A pointer into a texture needs that texture: see `for_clip`.
    """
    material = deepcopy(gltf_material)
    for pointer in tracks:
        if (holder := holder_of(material, pointer)) is not None:
            holder.setdefault(pointer.rpartition("/")[2], default_value(pointer))
    fades = BASE_COLOR in tracks and np.asarray(tracks[BASE_COLOR])[..., 3].min() < 1 - 1e-4
    if fades and material.get("alphaMode", "OPAQUE") == "OPAQUE":
        material["alphaMode"] = "BLEND"
    return material
