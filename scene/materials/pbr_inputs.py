"""A material's nodes read as the inputs of glTF's material."""

from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Material

from .shader_graph import MixShare, ScopedSocket, Shader, surface_of
from .shader_values import ShaderValue, combined, constant, stored, value_feeding

METALS = ("BSDF_METALLIC", "BSDF_GLOSSY", "BSDF_ANISOTROPIC")


@dataclass(frozen=True)
class MaterialInputs:
    """These are the inputs of glTF's metallic-roughness material, as a Blender material feeds them."""

    color: ShaderValue
    alpha: ShaderValue
    metallic: ShaderValue = field(default_factory=lambda: constant(0))
    roughness: ShaderValue = field(default_factory=lambda: constant(1))
    emission: ShaderValue = field(default_factory=lambda: constant(0))  # Colour times strength.
    cutoff: ShaderValue | None = None
    normal_image: ScopedSocket | None = None
    normal_strength: ShaderValue | None = None
    bump: str = ""  # A Bump node, for which glTF has nothing.
    is_unlit: bool = False
    from_nodes: bool = True


def material_inputs(material: Material) -> MaterialInputs:
    """Read a material's shaders, or its Viewport Display settings where it has none that glTF can show."""
    surface = surface_of(material)
    if surface.unlit:
        alpha, cutoff = _opacity(surface.unlit, None)
        return MaterialInputs(value_feeding(surface.unlit.output), alpha, cutoff=cutoff, is_unlit=True)
    if surface.lit:
        inputs = _lit_inputs(surface.lit)
    elif surface.emission:
        alpha, cutoff = _opacity(surface.emission, None)
        inputs = MaterialInputs(constant(0), alpha, cutoff=cutoff)
    else:
        return _viewport_inputs(material, surface.clear)
    return replace(inputs, emission=_emission(surface.emission, "Color", "Strength")) if surface.emission else inputs


def _viewport_inputs(material: Material, clear: bool) -> MaterialInputs:
    alpha = stored(material, "diffuse_color", 3)
    if clear:
        alpha = constant(0)
    elif material.diffuse_color[3] == 0 and not material.animation_data:
        # Blender Internal's materials set 0 to let a texture's alpha through. They were not meant to vanish.
        alpha = constant(1)
    return MaterialInputs(
        color=stored(material, "diffuse_color"),
        alpha=alpha,
        metallic=stored(material, "metallic"),
        roughness=stored(material, "roughness"),
        from_nodes=False,
    )


def _lit_inputs(shader: Shader) -> MaterialInputs:
    node = shader.output

    def value_or(default: float, *names: str) -> ShaderValue:
        socket = node.optional_input(*names)
        return value_feeding(socket) if socket else constant(default)

    alpha, cutoff = _opacity(shader, node.optional_input("Alpha"))
    is_principled = node.kind == "BSDF_PRINCIPLED"
    inputs = MaterialInputs(
        color=value_or(0.8, "Base Color", "Color"),
        alpha=alpha,
        metallic=value_or(float(node.kind in METALS), "Metallic"),
        # The Diffuse BSDF's roughness is another quantity: that shader never shines.
        roughness=constant(1) if node.kind == "BSDF_DIFFUSE" else value_or(1, "Roughness"),
        emission=_emission(shader, "Emission Color", "Emission Strength") if is_principled else constant(0),
        cutoff=cutoff,
    )
    normal = node.optional_input("Normal")
    source = normal.source() if normal else None
    if source and source.kind == "BUMP":
        inputs = replace(inputs, bump=source.node.name)
        source = source.input("Normal").source()
    if source and source.kind == "NORMAL_MAP" and (image := value_feeding(source.input("Color")).image):
        return replace(inputs, normal_image=image, normal_strength=value_feeding(source.input("Strength")))
    return inputs


def _share(share: MixShare) -> ShaderValue:
    value = value_feeding(share.factor)
    if share.inverted and not value.is_uniform:
        return replace(constant(1), skipped_node=share.factor.node.name)
    return combined(lambda t: np.clip(1 - t if share.inverted else t, 0, 1), value)


def _emission(shader: Shader, color: str, strength: str) -> ShaderValue:
    parts = [value_feeding(shader.output.input(color)), value_feeding(shader.output.input(strength))]
    shares = [_share(share) for share in shader.shares if not share.is_opacity]
    return _product(parts + [share for share in shares if share.is_uniform])


def _opacity(shader: Shader, alpha: ScopedSocket | None) -> tuple[ShaderValue, ShaderValue | None]:
    """Return alpha, and the value below which it is cut off, or None if it is not."""
    shares = [MixShare(alpha, inverted=False, is_opacity=True)] if alpha else []
    parts = []
    cutoff = None
    for share in shares + [share for share in shader.shares if share.is_opacity]:
        clip = None if share.inverted else _alpha_clip(share.factor.source())
        if clip:
            unclipped, cutoff = clip
            part = value_feeding(unclipped)
        else:
            part = _share(share)
        if part.skipped_node and part.is_uniform:  # Its factor is a guess, so the surface stays opaque.
            part = replace(constant(1), skipped_node=part.skipped_node)
        parts.append(part)
    return _product(parts), cutoff


def _alpha_clip(source: ScopedSocket) -> tuple[ScopedSocket, ShaderValue] | None:
    """Return the alpha input and the cutoff of a set-up that Blender or its glTF add-on uses for "alpha clip"."""
    if source.kind != "MATH":
        return None
    operation = source.node.operation
    if operation == "ROUND":
        return source.input(0), constant(0.5)
    alpha_first = "GREATER_THAN"
    if operation == "SUBTRACT" and value_feeding(source.input(0)).factor(None)[0] == 1:
        source = source.input(1).source()
        alpha_first = "LESS_THAN"
    if source.kind != "MATH" or source.node.operation not in ("GREATER_THAN", "LESS_THAN"):
        return None
    side = 0 if source.node.operation == alpha_first else 1
    cutoff = value_feeding(source.input(1 - side))
    return (source.input(side), cutoff) if cutoff.is_uniform else None


def _product(parts: list[ShaderValue]) -> ShaderValue:
    return combined(lambda *factors: np.prod(factors, axis=0), *parts) if parts else constant(1)
