"""The numbers of a glTF material, and how each is computed from Blender's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Material

from ...formats.gltf.materials import BASE_COLOR, EMISSION_STRENGTH
from ..animation.keyed_channels import KeyedChannels
from ..shading.image_coordinates import ImageCoordinates, shared_coordinates
from ..shading.pbr_inputs import Inputs, material_inputs
from ..shading.shader_values import PropertyPath
from .split_input import split_input
from .texture_slots import CORE_SLOTS, TextureSlot, extension


def _share(numbers: Any) -> Any:
    return np.clip(numbers[0], 0, 1)


def _amount(numbers: Any) -> Any:
    return max(numbers[0], 0)


_Row = tuple[str, tuple[str, ...], Callable[..., Any]]  # A pointer, the inputs that decide it, and its formula.

# Clips can animate these. glTF splits emission into colour and strength in its own way.
_ANIMATABLE: tuple[_Row, ...] = (
    (BASE_COLOR, ("Base Color", "Alpha"), lambda rgb, alpha: np.clip([*rgb, alpha[0]], 0, 1)),
    ("/alphaCutoff", ("Cutoff",), _amount),
    ("/pbrMetallicRoughness/metallicFactor", ("Metallic",), _share),
    ("/pbrMetallicRoughness/roughnessFactor", ("Roughness",), _share),
    ("/emissiveFactor", ("Emission",), lambda rgb: np.maximum(rgb, 0) / max(1, *rgb)),
    (EMISSION_STRENGTH, ("Emission",), lambda rgb: max(1, *rgb)),
    ("/normalTexture/scale", ("Normal",), lambda strength: strength[0]),
)
_STILL: tuple[_Row, ...] = (
    # Blender's level of 0.5 is glTF's factor of 1, which is its most. What lies above goes into the colour.
    (extension("specular", "specularFactor"), ("Specular IOR Level",), lambda level: _share(2 * level)),
    (
        extension("specular", "specularColorFactor"),
        ("Specular IOR Level", "Specular Tint"),
        lambda level, tint: np.maximum(tint, 0) * max(1, 2 * level[0]),
    ),
    (extension("ior", "ior"), ("IOR",), lambda ior: max(ior[0], 1)),
    (extension("transmission", "transmissionFactor"), ("Transmission Weight",), _share),
    (extension("volume", "thicknessFactor"), ("Thickness",), _amount),
    (extension("volume", "attenuationColor"), ("Volume Color",), lambda rgb: np.clip(rgb, 0, 1)),
    (extension("volume", "attenuationDistance"), ("Volume Density",), lambda density: 1 / max(density[0], 1e-6)),
    (extension("dispersion", "dispersion"), ("Dispersion",), _amount),
    (extension("clearcoat", "clearcoatFactor"), ("Coat Weight",), _share),
    (extension("clearcoat", "clearcoatRoughnessFactor"), ("Coat Roughness",), _share),
    (extension("clearcoat", "clearcoatNormalTexture/scale"), ("Coat Normal",), lambda strength: strength[0]),
    (extension("sheen", "sheenColorFactor"), ("Sheen",), lambda rgb: np.clip(rgb, 0, 1)),
    (extension("sheen", "sheenRoughnessFactor"), ("Sheen Roughness",), _share),
    (extension("anisotropy", "anisotropyStrength"), ("Anisotropic",), _share),
    (extension("anisotropy", "anisotropyRotation"), ("Anisotropic Rotation",), lambda turns: turns[0] * math.tau),
    (extension("iridescence", "iridescenceFactor"), ("Iridescence Factor",), _share),
    (extension("iridescence", "iridescenceIor"), ("Thin Film IOR",), lambda ior: max(ior[0], 1)),
    (extension("iridescence", "iridescenceThicknessMinimum"), ("Thin Film Thickness",), lambda _: 0),
    (extension("iridescence", "iridescenceThicknessMaximum"), ("Thin Film Thickness",), _amount),
)


@dataclass(frozen=True)
class MaterialValue:
    """A material value is one number or vector of a glTF material, and the way to compute it from Blender's."""

    pointer: str  # Below the material.
    compute: Callable[[Depsgraph | None], Any]
    channels: tuple[PropertyPath, ...] = ()  # The keyed and driven properties that a track for it would follow.

    def read(self, depsgraph: Depsgraph | None) -> tuple[float, ...]:
        """Return the value as `depsgraph` has evaluated it, or with None that of the original.

        Only a material on an object that the graph evaluates is animated in it.
        """
        return tuple(np.array(self.compute(depsgraph), dtype=float, ndmin=1).tolist())


def factor_values(factors: Inputs) -> Iterator[MaterialValue]:
    """Yield each value of a glTF material that these uniform factors of its inputs decide."""
    for row in (*_ANIMATABLE, *_STILL):
        pointer, names, formula = row
        if all(name in factors for name in names):
            parts = [factors[name] for name in names]
            channels = tuple(channel for part in parts if row in _ANIMATABLE for channel in part.channels)
            yield MaterialValue(pointer, partial(_computed, formula, parts), channels)


def _computed(formula: Callable[..., Any], parts: list[Any], depsgraph: Depsgraph | None) -> Any:
    return formula(*(part.evaluate(depsgraph) for part in parts))


def transform_values(slot: TextureSlot, coordinates: ImageCoordinates) -> Iterator[MaterialValue]:
    """Yield the values of a texture's transform."""
    for key in ("offset", "rotation", "scale"):
        pointer = f"{slot.pointer}/extensions/KHR_texture_transform/{key}"
        yield MaterialValue(pointer, partial(coordinates.transform, key), coordinates.channels * (slot in CORE_SLOTS))


def carried_channels(material: Material, keyed: KeyedChannels) -> set[PropertyPath]:
    """Return the keyed and driven properties of a material that tracks can carry, as far as its nodes alone tell."""
    inputs = material_inputs(material, keyed).values
    factors = {name: value for name, value in inputs.items() if name == "Cutoff"}
    values: list[MaterialValue] = []
    for slot in CORE_SLOTS:
        splits = {
            name: split_input(name, inputs[name], may_tint=lambda _: True) for name in slot.channels & inputs.keys()
        }
        factors |= {name: split.factor for name, split in splits.items()}
        if coordinates := shared_coordinates([split.pattern for split in splits.values()]):
            values += transform_values(slot, coordinates)
    return {channel for value in (*values, *factor_values(factors)) for channel in value.channels}
