"""A material's nodes read as the inputs of glTF's material."""

from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Material

from .shader_graph import Place, Shader, Share, surface_of
from .shader_values import Signal, combined, constant, signal_of, stored

METALS = ("BSDF_METALLIC", "BSDF_GLOSSY", "BSDF_ANISOTROPIC")


@dataclass(frozen=True)
class MaterialInputs:
    color: Signal
    alpha: Signal
    metallic: Signal = field(default_factory=lambda: constant(0))
    roughness: Signal = field(default_factory=lambda: constant(1))
    emission: Signal = field(default_factory=lambda: constant(0))  # Colour times strength.
    cutoff: Signal | None = None
    normal_image: Place | None = None
    normal_strength: Signal | None = None
    bump: str = ""  # A Bump node, for which glTF has nothing.
    is_unlit: bool = False
    from_nodes: bool = True


def material_inputs(material: Material) -> MaterialInputs:
    surface = surface_of(material)
    if surface.unlit:
        alpha, cutoff = _opacity(surface.unlit, None)
        return MaterialInputs(signal_of(surface.unlit.output), alpha, cutoff=cutoff, is_unlit=True)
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
    values = (stored(material, "diffuse_color"), alpha, stored(material, "metallic"), stored(material, "roughness"))
    return MaterialInputs(*values, from_nodes=False)


def _lit_inputs(shader: Shader) -> MaterialInputs:
    node = shader.output

    def signal(default: float, *names: str) -> Signal:
        place = node.optional_input(*names)
        return signal_of(place) if place else constant(default)

    alpha, cutoff = _opacity(shader, node.optional_input("Alpha"))
    is_principled = node.kind == "BSDF_PRINCIPLED"
    inputs = MaterialInputs(
        signal(0.8, "Base Color", "Color"),
        alpha,
        signal(float(node.kind in METALS), "Metallic"),
        # The Diffuse BSDF's roughness is another quantity: that shader never shines.
        constant(1) if node.kind == "BSDF_DIFFUSE" else signal(1, "Roughness"),
        _emission(shader, "Emission Color", "Emission Strength") if is_principled else constant(0),
        cutoff,
    )
    normal = node.optional_input("Normal")
    source = normal.source() if normal else None
    if source and source.kind == "BUMP":
        inputs, source = replace(inputs, bump=source.node.name), source.input("Normal").source()
    if source and source.kind == "NORMAL_MAP" and (image := signal_of(source.input("Color")).image):
        return replace(inputs, normal_image=image, normal_strength=signal_of(source.input("Strength")))
    return inputs


def _share(share: Share) -> Signal:
    signal = signal_of(share.factor)
    if share.inverted and not signal.is_uniform:
        return replace(constant(1), foreign=share.factor.node.name)
    return combined(lambda t: np.clip(1 - t if share.inverted else t, 0, 1), signal)


def _emission(shader: Shader, color: str, strength: str) -> Signal:
    parts = [signal_of(shader.output.input(color)), signal_of(shader.output.input(strength))]
    shares = [_share(share) for share in shader.shares if not share.is_opacity]
    return _product(parts + [share for share in shares if share.is_uniform])


def _opacity(shader: Shader, alpha: Place | None) -> tuple[Signal, Signal | None]:
    """Alpha, and the value below which it is cut off."""
    shares = [Share(alpha, False, True)] if alpha else []
    parts, cutoff = [], None
    for share in shares + [share for share in shader.shares if share.is_opacity]:
        clip = None if share.inverted else _alpha_clip(share.factor.source())
        if clip:
            cutoff = clip[1]
        part = signal_of(clip[0]) if clip else _share(share)
        parts.append(replace(constant(1), foreign=part.foreign) if part.foreign and part.is_uniform else part)
    return _product(parts), cutoff


def _alpha_clip(source: Place) -> tuple[Place, Signal] | None:
    """The node set-ups that Blender and its glTF add-on use for "alpha clip"."""
    if source.kind != "MATH":
        return None
    operation = source.node.operation
    if operation == "ROUND":
        return source.input(0), constant(0.5)
    alpha_first = "GREATER_THAN"
    if operation == "SUBTRACT" and signal_of(source.input(0)).factor(None)[0] == 1:
        source, alpha_first = source.input(1).source(), "LESS_THAN"
    if source.kind != "MATH" or source.node.operation not in ("GREATER_THAN", "LESS_THAN"):
        return None
    side = 0 if source.node.operation == alpha_first else 1
    cutoff = signal_of(source.input(1 - side))
    return (source.input(side), cutoff) if cutoff.is_uniform else None


def _product(parts: list[Signal]) -> Signal:
    return combined(lambda *factors: np.prod(factors, axis=0), *parts) if parts else constant(1)
