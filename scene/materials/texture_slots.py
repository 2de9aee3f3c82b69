"""glTF's textures, and which of a material's inputs each one holds."""

import math
from dataclasses import dataclass

from ..shading.pbr_inputs import Inputs
from ..shading.shader_values import ONE, ZERO, calculated, constant, product, total

RED, GREEN, BLUE, ALPHA, RGB = (0,), (1,), (2,), (3,), (0, 1, 2)


@dataclass(frozen=True, eq=False)
class TextureSlot:
    """A texture slot is a place for a texture in a glTF material."""

    pointer: str  # Below the material.
    channels: dict[str, tuple[int, ...]]  # By the name of the input.
    is_srgb: bool = False  # Its alpha is linear even so.
    is_normal: bool = False
    is_bounded: bool = True  # Its inputs lie between 0 and 1. If not, it has only one.

    @property
    def name(self) -> str:
        """Return glTF's word for it, such as `baseColor`."""
        return self.pointer.rpartition("/")[2].removesuffix("Texture")


def extension(name: str, key: str) -> str:
    """Return the pointer to a value of one of the KHR_materials extensions."""
    return f"/extensions/KHR_materials_{name}/{key}"


SLOTS = (
    TextureSlot("/pbrMetallicRoughness/baseColorTexture", {"Base Color": RGB, "Alpha": ALPHA}, is_srgb=True),
    TextureSlot("/pbrMetallicRoughness/metallicRoughnessTexture", {"Roughness": GREEN, "Metallic": BLUE}),
    TextureSlot("/emissiveTexture", {"Emission": RGB}, is_srgb=True, is_bounded=False),
    TextureSlot("/normalTexture", {"Normal": RGB}, is_normal=True),
    TextureSlot("/occlusionTexture", {"Occlusion": RED}),
    TextureSlot(extension("specular", "specularTexture"), {"Specular IOR Level": ALPHA}),
    TextureSlot(extension("specular", "specularColorTexture"), {"Specular Tint": RGB}, is_srgb=True),
    TextureSlot(extension("transmission", "transmissionTexture"), {"Transmission Weight": RED}),
    TextureSlot(extension("volume", "thicknessTexture"), {"Thickness": GREEN}, is_bounded=False),
    TextureSlot(extension("clearcoat", "clearcoatTexture"), {"Coat Weight": RED}),
    TextureSlot(extension("clearcoat", "clearcoatRoughnessTexture"), {"Coat Roughness": GREEN}),
    TextureSlot(extension("clearcoat", "clearcoatNormalTexture"), {"Coat Normal": RGB}, is_normal=True),
    TextureSlot(extension("sheen", "sheenColorTexture"), {"Sheen": RGB}, is_srgb=True),
    TextureSlot(extension("sheen", "sheenRoughnessTexture"), {"Sheen Roughness": ALPHA}),
    TextureSlot(extension("anisotropy", "anisotropyTexture"), {"Anisotropic Direction": (0, 1), "Anisotropic": BLUE}),
    TextureSlot(extension("iridescence", "iridescenceTexture"), {"Iridescence Factor": RED}),
    TextureSlot(
        extension("iridescence", "iridescenceThicknessTexture"), {"Thin Film Thickness": GREEN}, is_bounded=False
    ),
)
CORE_SLOTS = SLOTS[:4]  # Clips can move their textures.
SLOT_OF = {name: slot for slot in SLOTS for name in slot.channels}

# Inputs, and those that do nothing while they are 0 or missing.
_GATES = {
    "Transmission Weight": ("Thickness",),
    "Thickness": ("Volume Color", "Volume Density", "Dispersion"),
    "Coat Weight": ("Coat Roughness", "Coat Normal"),
    "Sheen": ("Sheen Roughness",),
    "Anisotropic": ("Anisotropic Rotation", "Anisotropic Direction"),
    "Thin Film Thickness": ("Thin Film IOR", "Iridescence Factor"),
}


def gltf_inputs(values: Inputs) -> Inputs:
    """Return a material's inputs as glTF's extensions have them, without those that have no effect."""
    inputs = {"Iridescence Factor": ONE} | values
    inputs["Sheen"] = product(inputs.pop("Sheen Tint", ZERO), inputs.pop("Sheen Weight", ZERO))
    turns = inputs.get("Anisotropic Rotation", ZERO)
    inputs["Anisotropic Direction"] = constant((1, 0.5, 0))
    if not turns.is_uniform:  # A texture holds its cosine and sine.
        angles = total(product(inputs.pop("Anisotropic Rotation"), constant(math.tau)), constant((0, -math.pi / 2, 0)))
        inputs["Anisotropic Direction"] = total(product(calculated("COSINE", angles), constant(0.5)), constant(0.5))
    for gate, gated in _GATES.items():
        if inputs.get(gate, ZERO).is_always(0):
            inputs = {name: value for name, value in inputs.items() if name not in (gate, *gated)}
    # Engines take a slower shader for any extension, and older files have an IOR of 1.45 on every material.
    is_plain = inputs.get("Specular IOR Level", ZERO).is_always(0.5) and "Transmission Weight" not in inputs
    if is_plain and inputs["IOR"].is_uniform and abs(inputs["IOR"].evaluate()[0] - 1.5) < 0.1:
        del inputs["IOR"]
    return inputs
