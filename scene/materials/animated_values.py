"""The values of a glTF material that a clip can animate, and where Blender keeps them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Material

from ...core.arrays import Floats
from ...formats.gltf.materials import BASE_COLOR, EMISSION_STRENGTH
from .pbr_inputs import MaterialInputs, material_inputs
from .shader_graph import ScopedSocket
from .shader_values import PropertyPath, ShaderValue, value_feeding


@dataclass(frozen=True)
class MaterialValue:
    """A material value is one number or vector of a glTF material, and the way to compute it from Blender's."""

    pointer: str  # Below the material.
    parts: tuple[ShaderValue, ...]
    formula: Callable[..., Any]  # From the parts' factors to glTF's value.

    @property
    def channels(self) -> tuple[PropertyPath, ...]:
        """Return each property that feeds the value. For a node, the datablock is its node tree."""
        return tuple(dict.fromkeys(channel for part in self.parts for channel in part.channels))

    def read(self, depsgraph: Depsgraph | None) -> tuple[float, ...]:
        """Return the value as `depsgraph` has evaluated it, or with None that of the original.

        Only a material on an object that the graph evaluates is animated in it.
        """
        value = self.formula(*(part.factor(depsgraph) for part in self.parts))
        return tuple(np.array(value, dtype=float, ndmin=1).tolist())


def animatable_values(material: Material) -> tuple[MaterialValue, ...]:
    """Return the material's values that some property feeds, so that keys can change them.

    Emission colour and strength share their channels: glTF splits their product in its own way.
    """
    try:
        return tuple(value for value in material_values(material_inputs(material)) if value.channels)
    except UnicodeError:  # A node's name is not UTF-8, so Python can spell no path to it.
        return ()


def material_values(inputs: MaterialInputs) -> Iterator[MaterialValue]:
    """Yield each value of the glTF material that these inputs decide, constant ones too."""
    yield MaterialValue(BASE_COLOR, (inputs.color, inputs.alpha), lambda rgb, alpha: np.clip([*rgb, alpha[0]], 0, 1))
    if inputs.cutoff:
        yield MaterialValue("/alphaCutoff", (inputs.cutoff,), lambda cutoff: max(cutoff[0], 0))
    if not inputs.is_unlit:
        for name, part in (("metallic", inputs.metallic), ("roughness", inputs.roughness)):
            yield MaterialValue(f"/pbrMetallicRoughness/{name}Factor", (part,), lambda x: np.clip(x[0], 0, 1))
        yield MaterialValue("/emissiveFactor", (inputs.emission,), lambda rgb: np.maximum(rgb, 0) / max(1, *rgb))
        yield MaterialValue(EMISSION_STRENGTH, (inputs.emission,), lambda rgb: max(1, *rgb))
    if inputs.normal_strength:
        yield MaterialValue("/normalTexture/scale", (inputs.normal_strength,), lambda strength: strength[0])
    for pointer, image in texture_images(inputs).items():
        yield from _transform_values(f"{pointer}/extensions/KHR_texture_transform", image)


def texture_images(inputs: MaterialInputs) -> dict[str, ScopedSocket]:
    """Return the output of each image node in use, by its texture's JSON pointer below the material."""
    images = {
        "/pbrMetallicRoughness/baseColorTexture": inputs.color.image or inputs.alpha.image,
        "/pbrMetallicRoughness/metallicRoughnessTexture": inputs.metallic.image or inputs.roughness.image,
        "/emissiveTexture": inputs.emission.image,
        "/normalTexture": inputs.normal_image,
    }
    return {pointer: image for pointer, image in images.items() if image}


def _transform_values(pointer: str, image: ScopedSocket) -> Iterator[MaterialValue]:
    mapping = image.input("Vector").source()
    if mapping.kind != "MAPPING" or mapping.node.vector_type != "POINT":
        return
    location, rotation, scale = (value_feeding(mapping.input(name)) for name in ("Location", "Rotation", "Scale"))
    is_plain = all(part.is_uniform and not part.skipped_node for part in (location, rotation, scale))
    if is_plain and not rotation.factor(None)[:2].any():  # glTF turns a texture only about Z.
        yield MaterialValue(f"{pointer}/offset", (location, rotation, scale), _offset)
        yield MaterialValue(f"{pointer}/rotation", (rotation,), lambda angles: angles[2])
        yield MaterialValue(f"{pointer}/scale", (scale,), lambda factors: factors[:2])


def _offset(location: Floats, angles: Floats, scale: Floats) -> tuple[float, float]:
    """Return where the mapping takes the image's top left corner, which is glTF's origin."""
    return location[0] - scale[1] * np.sin(angles[2]), 1 - location[1] - scale[1] * np.cos(angles[2])
