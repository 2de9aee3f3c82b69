"""Holds a glTF document with arrays in place of its accessors' numbers, so that each step can swap them freely."""

import hashlib
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.problem import KitbakeError
from ..gltf import meshopt
from ..gltf.container import GltfFile, check_nesting, index_into
from ..gltf.write import Json

TRIANGLES = 4
# These name no accessor and no buffer view, all of which get new numbers.
_HARMLESS_EXTENSIONS = (
    meshopt.EXTENSION,
    "EXT_lights_",
    "EXT_texture_",
    "KHR_animation_pointer",
    "KHR_lights_",
    "KHR_materials_",
    "KHR_mesh_quantization",
    "KHR_node_",
    "KHR_texture_",
    "KHR_xmp",
)


class Filtered(NamedTuple):
    """These are rows as one of meshopt's filters stores them."""

    name: str
    rows: Ints


@dataclass(frozen=True, eq=False)
class Accessor:
    """An accessor has the (count, width) values that a loader gets, in their component type.

    Primitives may share it. The steps then work on it once, and share the result.
    """

    values: Floats
    normalized: bool = False
    filtered: Filtered | None = None

    @property
    def is_float(self) -> bool:
        """Tell whether its components are floats."""
        return self.values.dtype.kind == "f"

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """Return what is equal for accessors of equal values."""
        digest = hashlib.sha256(np.ascontiguousarray(self.values).data).digest()
        return self.values.dtype, self.values.shape, self.normalized, digest

    def floats(self) -> Floats:
        """Return the numbers that the values stand for."""
        if not self.normalized:
            return self.values.astype(float)
        return np.maximum(self.values / np.iinfo(self.values.dtype).max, -1)

    def take(self, rows: Ints | slice) -> "Accessor":
        """Return the accessor with these of its rows."""
        filtered = self.filtered and self.filtered._replace(rows=self.filtered.rows[rows])
        return replace(self, values=self.values[rows], filtered=filtered)


def unpack(file: GltfFile) -> Json:
    """Return a copy of the document without buffers. An `Accessor`, or an image's bytes, stands for each reference.

    Each channel holds a sampler of its own. Raise KitbakeError for an extension that may refer to data.
    """
    for name in file.document.get("extensionsUsed", ()):
        if not name.startswith(_HARMLESS_EXTENSIONS):
            cause = f"It uses the extension {name[:80]}, whose data Kitbake cannot compress."
            raise KitbakeError("unknown-extension", str(file.path), cause, "Merge it without --compress.")

    @cache
    def accessor(number: int) -> Accessor:
        values = file.stored(number)
        return Accessor(values, values.dtype.kind != "f" and bool(file.entry("accessors", number).get("normalized")))

    def use(holder: Json, *keys: str) -> None:
        holder.update({key: accessor(holder[key]) for key in holder.keys() & keys})

    check_nesting(file.document)
    storage = ("accessors", "bufferViews", "buffers")
    document = deepcopy({key: value for key, value in file.document.items() if key not in storage})
    for primitive in primitives(document):
        use(primitive, "indices")
        for attributes in attribute_sets(primitive):
            use(attributes, *attributes)
    for skin in document.get("skins", ()):
        use(skin, "inverseBindMatrices")
    for animation in document.get("animations", ()):
        samplers = animation.pop("samplers")
        for channel in animation["channels"]:
            channel["sampler"] = dict(samplers[index_into(samplers, channel["sampler"], "animation samplers")])
            use(channel["sampler"], "input", "output")
    for image in document.get("images", ()):
        if "bufferView" in image:
            image["bufferView"] = file.view(image["bufferView"])
    return document


def primitives(document: Json) -> Iterator[Json]:
    """Yield the primitives of all meshes."""
    return (primitive for mesh in document.get("meshes", ()) for primitive in mesh["primitives"])


def attribute_sets(primitive: Json) -> list[dict[str, Any]]:
    """Return a primitive's own attributes, and then those of each morph target."""
    return [primitive["attributes"], *primitive.get("targets", ())]
