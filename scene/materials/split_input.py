"""Splits an input into what glTF multiplies: a factor, a texture and vertex colours."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..blender.text import text_of
from ..shading.pbr_inputs import MESH_NORMAL
from ..shading.shader_values import ONE, ShaderValue, constant, mixed, product, total, unsaturated
from .image_channels import affine_image
from .texture_slots import SLOT_OF

_FLAT = (0.5, 0.5, 1)
_WITHOUT_FACTOR = ("Occlusion", "Anisotropic Direction")


@dataclass(frozen=True)
class SplitInput:
    """A split input is the product of its three values. For a normal the factor is the map's strength."""

    factor: ShaderValue = ONE  # It is uniform.
    pattern: ShaderValue = ONE  # For a texture.
    tint: ShaderValue = ONE  # For vertex colours.
    tangent_uv: str | None = None  # The UV map of a normal map's tangents. With None, `pattern` is a normal itself.


def split_input(
    name: str,
    value: ShaderValue,
    work_out: Callable[[ShaderValue], ShaderValue] = lambda value: value,
    may_tint: Callable[[ShaderValue], bool] = lambda value: False,
) -> SplitInput:
    """Split an input that glTF has a texture for. Whatever is keyed stays in the factor if it can.

    `work_out` makes a fixed value of one that depends on nothing but needs Cycles. `may_tint` tells whether vertex
    colours can hold a value.
    """
    slot = SLOT_OF[name]
    if slot.is_normal:
        return _split_normal(value)
    if name in _WITHOUT_FACTOR:
        return SplitInput(pattern=value)
    value = unsaturated(value) if slot.is_bounded else value
    factors = [part if part.dependencies or part.is_uniform else work_out(part) for part in value.factors]
    keyed = product(*(part for part in factors if part.is_uniform and part.fixed is None))
    fixed = product(*(part for part in factors if part.fixed is not None))
    varying = [part for part in factors if not part.is_uniform]
    if not varying:
        return SplitInput(product(keyed, fixed))

    # glTF clamps each of the three by itself, so what may leave 0 to 1 has to stay together.
    numbers = fixed.evaluate()
    fits = numbers.min() >= 0 and (numbers.max() <= 1 or not slot.is_bounded)
    outer, inner = (product(keyed, fixed), ONE) if fits else (keyed, fixed)
    from_images = product(*(part for part in varying if part.images))
    others = product(inner, *(part for part in varying if not part.images))
    if name in ("Base Color", "Alpha") and others.fixed is None and _is_within_unit(from_images) and may_tint(others):
        return SplitInput(outer, from_images, others)
    pattern = product(from_images, others)
    if not slot.is_bounded or _is_within_unit(pattern):
        return SplitInput(outer, pattern)
    return SplitInput(keyed, product(fixed, *varying))


def _is_within_unit(value: ShaderValue) -> bool:
    """Tell whether the value is sure to stay between 0 and 1."""
    return value.is_always(1) or ((found := affine_image(value)) is not None and found.is_within_unit)


def _split_normal(normal: ShaderValue) -> SplitInput:
    if normal is MESH_NORMAL or normal.is_always(0):
        return SplitInput()
    if not normal.dependencies:  # Even one direction for all differs from face to face in tangent space.
        return SplitInput(pattern=mixed(constant(1e-6), normal, MESH_NORMAL))
    if normal.kind != "NORMAL_MAP" or normal.source.node.space != "TANGENT":
        return SplitInput(pattern=normal)
    node, (strength, color) = normal.source.node, normal.parts
    if strength.is_always(0) or (color.fixed is not None and np.allclose(color.fixed, _FLAT, atol=0.005)):
        return SplitInput()
    if not strength.is_uniform or not color.dependencies:
        return SplitInput(pattern=normal)
    if getattr(node, "convention", "OPENGL") == "DIRECTX":
        color = total(product(color, constant((1, -1, 1))), constant((0, 1, 0)))
    return SplitInput(strength, color, tangent_uv=text_of(node, "uv_map"))
