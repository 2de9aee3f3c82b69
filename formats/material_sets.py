"""glTF materials together with the textures that they use."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from ..core.model import Texture
from .gltf_write import Json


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


def without_textures(material: Json) -> Json:
    bare = deepcopy(material)
    for owner, key in list(texture_places(bare)):
        del owner[key]
    return bare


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
