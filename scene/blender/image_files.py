"""What an image holds. If it has no pixels, this tells whether the image or the machine is at fault."""

from typing import cast

import numpy as np
from bpy.types import Image

from ...core.arrays import Floats
from ...core.problem import KitbakeError
from .external_files import file_at, is_present, reading, require_access, tile_paths
from .text import name_of


def _has_pixels(image: Image) -> bool:
    """Tell whether Blender can load the image."""
    return image.size[0] > 0


def has_alpha(image: Image) -> bool:
    """Tell whether the image's alpha may be other than 1."""
    bits = image.depth // 4 if image.is_float else image.depth
    is_opaque_file = is_plain_file(image) and not image.is_dirty and bits in (8, 24)
    return not (is_opaque_file or (image.alpha_mode == "NONE" and not image.colorspace_settings.is_data))


def is_lost(image: Image) -> bool:
    """Tell whether a file of the image is gone or holds none. Raise KitbakeError if it only cannot be had just now."""
    if image.source != "GENERATED" and not image.packed_file:
        files = [file_at(path, image) for path in tile_paths(image)]
        for file in files:
            require_access(file)
        if image.source == "TILED":
            return not (_has_pixels(image) and all(map(is_present, files)))
    if _has_pixels(image):
        return False
    data = file_bytes(image)
    if data is None:
        return True
    image.reload()  # Blender remembers that loading failed, though the cause may have passed.
    if not _has_pixels(image) and is_plain_file(image) and is_whole_image(data):
        raise not_loaded(image)
    return not _has_pixels(image)


def is_gone(image: Image) -> bool:
    """Tell whether the image is one file that is not packed, and is not there."""
    file = file_at(image.filepath_raw, image)
    with reading(file):
        return is_plain_file(image) and not image.packed_file and not is_present(file)


def file_bytes(image: Image) -> bytes | None:
    """Return the image's file, packed or not, or None if it is gone. Raise KitbakeError if it cannot be read."""
    if image.packed_file:
        return cast(bytes, image.packed_file.data)
    file = file_at(image.filepath_raw, image)
    with reading(file):
        return file.read_bytes() if is_present(file) else None


def pixels_of(image: Image) -> Floats:
    """Return the image's pixels as Blender holds them, as (height, width, channels) from the bottom row up."""
    width, height = image.size
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    return pixels


def is_plain_file(image: Image) -> bool:
    """Tell whether the image is one picture from one file, unlike a sequence, a movie, tiles, views or layers."""
    return image.source == "FILE" and image.type == "IMAGE" and not image.use_multiview


def not_loaded(image: Image) -> KitbakeError:
    """Return the error for an image that Blender should be able to load, and cannot."""
    cause = "Blender cannot load this image: memory has run out, or its file is damaged or has just been removed."
    return KitbakeError("cannot-read", name_of(image), cause, "Close other programs, or save the image again.")


def is_whole_image(data: bytes) -> bool:
    """Tell whether these bytes are a PNG, JPEG or WebP file that ends as such a file has to."""
    if data.startswith(b"\x89PNG"):
        return data.endswith(b"IEND\xaeB`\x82")
    if data.startswith(b"\xff\xd8"):
        return data.endswith(b"\xff\xd9")
    return data[8:12] == b"WEBP" and len(data) >= 8 + int.from_bytes(data[4:8], "little")
