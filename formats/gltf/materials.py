"""This reads and edits glTF materials, as JSON, together with the textures that they use."""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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

# glTF takes a missing attenuation distance as infinite, which can be neither stored in a track nor blended.
_NO_ATTENUATION = 1e6  # Metres.

# The schemas' defaults, by a pointer's last step. In each list all components are equal.
_DEFAULTS: dict[str, float | list[float]] = {
    # glTF 2.0
    "alphaCutoff": 0.5,
    "baseColorFactor": [1.0, 1.0, 1.0, 1.0],
    "emissiveFactor": [0.0, 0.0, 0.0],
    "metallicFactor": 1.0,
    "roughnessFactor": 1.0,
    "scale": 1.0,  # Of a normal texture.
    "strength": 1.0,  # Of an occlusion texture.
    "texCoord": 0,
    # KHR_texture_transform, whose scale is a pair: see `default_value`.
    "offset": [0.0, 0.0],
    "rotation": 0.0,
    # KHR_materials_*
    "anisotropyRotation": 0.0,
    "anisotropyStrength": 0.0,
    "attenuationColor": [1.0, 1.0, 1.0],
    "attenuationDistance": _NO_ATTENUATION,
    "clearcoatFactor": 0.0,
    "clearcoatRoughnessFactor": 0.0,
    "diffuseTransmissionColorFactor": [1.0, 1.0, 1.0],
    "diffuseTransmissionFactor": 0.0,
    "dispersion": 0.0,
    "emissiveStrength": 1.0,
    "ior": 1.5,
    "iridescenceFactor": 0.0,
    "iridescenceIor": 1.3,
    "iridescenceThicknessMaximum": 400.0,
    "iridescenceThicknessMinimum": 100.0,
    "sheenColorFactor": [0.0, 0.0, 0.0],
    "sheenRoughnessFactor": 0.0,
    "specularColorFactor": [1.0, 1.0, 1.0],
    "specularFactor": 1.0,
    "thicknessFactor": 0.0,
    "transmissionFactor": 0.0,
    # ADOBE_materials_clearcoat_*
    "clearcoatIor": 1.5,
    "clearcoatSpecularFactor": 1.0,
    "clearcoatTintFactor": [1.0, 1.0, 1.0],
}
_UNKNOWN_DEFAULT = 1.0  # Most values of a material are factors.


def texture_places(value: Any) -> Iterator[tuple[Json, str]]:
    """Yield each (object, key) in a material that refers to a texture.

    Extensions, too, end such keys in "Texture".
    """
    if isinstance(value, dict):
        for key, item in value.items():
            if key.endswith("Texture") and isinstance(item, dict):
                yield value, key
            elif key != "extras":
                yield from texture_places(item)


def texture_numbers(material: Json) -> tuple[int, ...]:
    """Return the numbers of a material's textures, each once, in order of first use."""
    return tuple(dict.fromkeys(owner[key]["index"] for owner, key in texture_places(material)))


def subset(
    materials: Sequence[Json], textures: Sequence[Texture], numbers: Iterable[int]
) -> tuple[tuple[Json, ...], tuple[Texture, ...]]:
    """Return copies of the materials with these numbers, in this order, and only their textures, renumbered."""
    chosen = tuple(deepcopy(materials[number]) for number in numbers)
    renumbered: dict[int, int] = {}
    for material in chosen:
        for owner, key in texture_places(material):
            owner[key] = {**owner[key], "index": renumbered.setdefault(owner[key]["index"], len(renumbered))}
    return chosen, tuple(textures[number] for number in renumbered)


def for_clip(material: Json, pointers: Iterable[str]) -> Json:
    """Return a copy of a material without extras and textures, but for those that a pointer leads into.

    These get index 0, which is meant for BLANK_TEXTURE.
    """
    steps = {step for pointer in pointers for step in pointer.split("/")}
    bare = deepcopy({key: value for key, value in material.items() if key != "extras"})
    for owner, key in list(texture_places(bare)):
        if key in steps:
            owner[key]["index"] = 0
            owner[key].pop("texCoord", None)
        else:
            del owner[key]
    return bare


def holder_of(material: Json, pointer: str) -> Json | None:
    """Return the object that holds a pointer's last step, and add it to the material if need be.

    Return None if it lies in a texture that is not there.
    """
    holder = material
    for step in pointer.split("/")[1:-1]:
        if step.endswith("Texture") and step not in holder:
            return None
        holder = holder.setdefault(step, {})
    return holder


def set_value(material: Json, pointer: str, numbers: ArrayLike) -> None:
    """Put a number or a vector at a pointer, unless that lies in a texture that is not there. A default is left out."""
    holder = holder_of(material, pointer)
    if holder is not None:
        key = pointer.rpartition("/")[2]
        rounded = np.round(np.asarray(numbers, dtype=float), 7).tolist()
        holder[key] = rounded if len(rounded) > 1 else rounded[0]
        if holder[key] == default_value(pointer):
            del holder[key]


def default_value(pointer: str) -> Any:
    """Return glTF's default for a value of a material, as a number or a new list. An unknown value gets 1."""
    if pointer.endswith("KHR_texture_transform/scale"):
        return [1.0, 1.0]
    return deepcopy(_DEFAULTS.get(pointer.rpartition("/")[2], _UNKNOWN_DEFAULT))


def value_at(material: Mapping[str, Any], pointer: str) -> Any:
    """Return the JSON that a pointer such as "/emissiveFactor" leads to, or None if the material has none there."""
    value: Any = material
    for step in pointer.split("/")[1:]:
        value = value.get(step) if isinstance(value, Mapping) else None
    return value


def material_value(material: Mapping[str, Any], pointer: str, width: int) -> Floats:
    """Return the `width` numbers at a pointer, or glTF's default if the material holds no such numbers there."""
    value = value_at(material, pointer)
    if value is not None:
        numbers = value if isinstance(value, list | tuple) else [value]
        if len(numbers) == width and all(isinstance(item, int | float) for item in numbers):
            return np.array(numbers, dtype=float)
    default = _DEFAULTS.get(pointer.rpartition("/")[2], _UNKNOWN_DEFAULT)
    return np.full(width, default[0] if isinstance(default, list) else default, dtype=float)


def prepare_for_tracks(gltf_material: Json, tracks: Mapping[str, Floats]) -> Json:
    """Return a copy of a material in which each pointer resolves and has effect.

    `tracks` maps pointers to (keys, width) values. A pointer into a texture needs that texture: see `for_clip`.
    """
    material = deepcopy(gltf_material)
    for pointer in tracks:
        if (holder := holder_of(material, pointer)) is not None:
            holder.setdefault(pointer.rpartition("/")[2], default_value(pointer))
    fades = BASE_COLOR in tracks and np.asarray(tracks[BASE_COLOR])[..., 3].min() < 1 - 1e-4
    if fades and material.get("alphaMode", "OPAQUE") == "OPAQUE":
        material["alphaMode"] = "BLEND"
    return material
