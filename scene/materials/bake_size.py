"""How large a baked texture is. All sizes are pixels a side, and the options go before the rules."""

import math
from collections.abc import Sequence

import numpy as np

from ..samples import MaterialOptions
from ..shading.image_coordinates import coordinates_of
from ..shading.shader_values import ShaderValue
from .texture_files import Size, limited, scaled

_USUAL = 1024  # For a surface that is two metres a side.
_LEAST, _MOST = 256, 2048
_MOST_FOR_IMAGES = 4096
_LEAST_BETWEEN_PIXELS = 512


def square_size(options: MaterialOptions, images: Sequence[ShaderValue], extent: float | None) -> Size:
    """Return the size for a surface that is `extent` Blender units a side, or with None for any, and for its images.

    A surface four times as long gets twice the size.
    """
    doublings = 0 if extent is None else round(math.log2(max(extent * options.metres, 1e-9) / 2) / 2)
    for_surface = int(np.clip(_USUAL * 2.0**doublings, _LEAST, _MOST))
    side = options.bake_size or max(for_surface, *map(_side_for_image, images), 1)
    return limited((side, side), options.max_size)


def enlarged_size(options: MaterialOptions, size: Size) -> Size:
    """Return the size for nodes on images of this size, where what happens between the pixels has to be baked too."""
    factor = (options.bake_size or max(*size, _LEAST_BETWEEN_PIXELS)) / max(size)
    return limited(scaled(size, factor), options.max_size)


def _side_for_image(image: ShaderValue) -> int:
    source, coordinates = image.source.node.image, coordinates_of(image)
    side = max(source.size) * math.sqrt(max(len(source.tiles), 1))
    repeats = np.abs(coordinates.matrix()[:2]).max() if coordinates else 1
    return min(2 ** math.ceil(math.log2(max(side, min(side * repeats, _MOST)))), _MOST_FOR_IMAGES)
