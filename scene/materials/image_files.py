"""Whether an image has pixels, and if not, whether the image or the machine is at fault."""

from typing import cast

from bpy.types import Image

from ...core.problem import KitbakeError
from ..blender.external_files import file_at, is_present, reading, require_access
from ..blender.text import name_of


def has_pixels(image: Image | None) -> bool:
    """Tell whether there is an image and Blender can load it."""
    return image is not None and image.size[0] > 0


def is_lost(image: Image) -> bool:
    """Tell whether the image's file is gone or holds no image. Raise KitbakeError if it only cannot be had just now."""
    file = file_at(image.filepath_raw, image)
    if image.source != "GENERATED" and not image.packed_file:
        require_access(file)
    if has_pixels(image):
        return False
    with reading(file):
        if image.packed_file:
            data = cast(bytes, image.packed_file.data)
        elif is_present(file):
            data = file.read_bytes()
        else:
            return True
    image.reload()  # Blender remembers that loading failed, though the cause may have passed.
    if not has_pixels(image) and is_plain_file(image) and is_whole_image(data):
        raise not_loaded(image)
    return not has_pixels(image)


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
