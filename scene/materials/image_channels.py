"""Textures that come from images pixel by pixel: as the file is, or converted and packed without loss."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Image

from ...core.arrays import Floats
from ..blender.image_files import file_bytes, has_alpha, is_plain_file, pixels_of
from ..shading.shader_values import ShaderValue, affine_form
from .texture_files import from_srgb, mime_type_of

_LINEAR_SPACES = ("Linear Rec.709", "scene_linear")


@dataclass(frozen=True, eq=False)
class AffineImage:
    """An affine image is a value that is an affine function of one image's four channels."""

    image: Image
    form: Floats  # (5, 3): what red, green, blue and alpha each add to the value, and what is added to that
    uses_alpha: bool  # The material uses the alpha of the node that gives the colour.

    @property
    def is_within_unit(self) -> bool:
        """Tell whether the value stays between 0 and 1."""
        if self.image.is_float and self.image.file_format != "PNG":
            return False
        slopes, offset = self.form[:4], self.form[4]
        least, most = offset + np.minimum(slopes, 0).sum(axis=0), offset + np.maximum(slopes, 0).sum(axis=0)
        return bool(least.min() >= -1e-6 and most.max() <= 1 + 1e-6)


def affine_image(value: ShaderValue) -> AffineImage | None:
    """Return the value as an affine image, or None if it is not one."""
    leaves = value.leaves
    images: set[Any] = {
        leaf.source.node.image if leaf.kind == "TEX_IMAGE" and leaf.dependencies else None for leaf in leaves
    }
    if len(images) != 1 or None in images or not value.is_known:
        return None
    form = affine_form(value, _output_of, np.zeros(4), np.ones(4))
    uses_alpha = all(leaf.source.node.outputs["Alpha"].is_linked for leaf in leaves)
    return None if form is None else AffineImage(images.pop(), form, uses_alpha)


def _output_of(image: ShaderValue, rgba: Floats) -> Floats:
    return rgba[:, 3:] if image.source.is_scalar else rgba[:, :3]


class ImagePixels:
    """This tells what an image holds, and reads its pixels only when it has to."""

    def __init__(self, image: Image) -> None:
        self.image = image
        space = image.colorspace_settings
        self.is_srgb = space.name == "sRGB"
        self.is_linear = space.is_data or space.name in _LINEAR_SPACES
        self.has_independent_alpha = space.is_data or image.alpha_mode in ("CHANNEL_PACKED", "NONE")

    @cached_property
    def stored(self) -> Floats:
        """Return (height, width, 4) as Blender has them: bytes as in the file, floats linear."""
        pixels = pixels_of(self.image)
        plane = pixels.shape[:2]
        if pixels.shape[2] < 4:
            pixels = np.dstack([np.broadcast_to(pixels, (*plane, 3)), np.ones(plane, np.float32)])
        return pixels

    @cached_property
    def is_opaque(self) -> bool:
        """Tell whether alpha is 1 everywhere."""
        return not has_alpha(self.image) or bool(self.stored[..., 3].min() >= 1)

    @cached_property
    def is_grey(self) -> bool:
        """Tell whether red, green and blue are the same everywhere."""
        red, green, blue, _ = np.moveaxis(self.stored, -1, 0)
        return np.array_equal(red, green) and np.array_equal(green, blue)

    @cached_property
    def linear(self) -> Floats:
        """Return (height, width, 4) as a node gives them. An alpha that Blender ignores is as in the file."""
        if self.image.is_float or not self.is_srgb:
            return self.stored
        table = from_srgb(np.linspace(0, 1, 256, dtype=np.float32))
        return np.dstack([table[np.rint(self.stored[..., :3] * 255).astype(np.uint8)], self.stored[..., 3]])

    def shows_file_colors(self, value: AffineImage) -> bool:
        """Tell whether the node gives the colours of the file. Blender darkens them by an alpha that is not in use."""
        is_straight = value.uses_alpha and self.image.alpha_mode == "STRAIGHT"
        return self.has_independent_alpha or is_straight or self.is_opaque

    def can_convert(self, value: AffineImage) -> bool:
        """Tell whether `linear` is what the node does."""
        if self.image.source not in ("FILE", "GENERATED") or self.image.type == "MULTILAYER":
            return False
        if self.image.is_float:  # Blender has them premultiplied.
            return self.has_independent_alpha or self.is_opaque
        return (self.is_srgb or self.is_linear) and self.shows_file_colors(value)


Channels = Mapping[int, tuple[AffineImage, int]]  # For channels of a texture: a value, and which of its components.


def unchanged_file(channels: Channels, others: Mapping[int, float], is_srgb: bool, pixels: ImagePixels) -> bytes | None:
    """Return the image's own file if that is a PNG or a JPEG that holds all of the channels as they are, else None.

    `others` are the channels that have to be one number all over.
    """
    image = pixels.image
    if not is_plain_file(image) or image.is_dirty or any(value.image != image for value, _ in channels.values()):
        return None
    for channel, (value, component) in channels.items():
        form = value.form[:, component]
        is_itself = np.allclose(form, np.eye(5)[channel], atol=1e-6)
        if channel == 3:
            fits = is_itself and has_alpha(image)
        else:
            is_mean = np.allclose([form[:3].sum(), *form[3:]], [1, 0, 0], atol=1e-6)
            fits = (pixels.is_srgb if is_srgb else pixels.is_linear) and (is_itself or (is_mean and pixels.is_grey))
            fits = fits and pixels.shows_file_colors(value)
        if not fits:
            return None
    if others and not (others == {3: 1} and pixels.is_opaque and image.alpha_mode != "NONE"):
        return None
    data = file_bytes(image)
    return data if data and mime_type_of(data) else None


def packed(
    channels: Channels, others: Mapping[int, float], images: Mapping[Image, ImagePixels], *, is_smooth: bool
) -> Floats:
    """Return linear (height, width, 4) pixels with these channels, at the size of the largest image."""
    width, height = np.max([value.image.size for value, _ in channels.values()], axis=0)
    result = np.empty((height, width, 4), np.float32)
    for channel in set(range(4)).difference(channels):
        result[..., channel] = others.get(channel, 1)
    for channel, (value, component) in channels.items():
        *slopes, offset = value.form[:, component].tolist()
        plane = np.einsum("hwc,c->hw", images[value.image].linear, np.array(slopes, np.float32))
        plane = _enlarged(_enlarged(plane, height, is_smooth).T, width, is_smooth).T
        np.add(plane, offset, out=result[..., channel])
    return result


def _enlarged(plane: Floats, rows: int, is_smooth: bool) -> Floats:
    """Return the pixels with this many rows, as a sampler would look them up."""
    if len(plane) == rows:
        return plane
    places = np.clip((np.arange(rows) + 0.5) * len(plane) / rows - 0.5, 0, len(plane) - 1)
    places = places if is_smooth else np.rint(places)
    below, above = plane[np.floor(places).astype(int)], plane[np.ceil(places).astype(int)]
    return below + (places % 1).astype(np.float32)[:, None] * (above - below)
