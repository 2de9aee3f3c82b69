"""Pixels as the bytes of a PNG or a JPEG file."""

import tempfile
from pathlib import Path

import bpy
import numpy as np

from ...core.arrays import Floats
from ...core.problem import KitbakeError
from ..blender.image_files import is_whole_image, pixels_of
from ..blender.temporary_data import TEMPORARY
from ..blender.undo_log import UndoLog

Size = tuple[int, int]  # A width and a height in pixels.

_MIME_TYPES = {b"\x89PN": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def mime_type_of(data: bytes) -> str:
    """Return the type of an image file, or an empty text if glTF needs an extension for it."""
    return _MIME_TYPES.get(data[:3], "")


def from_srgb(values: Floats) -> Floats:
    """Return the linear values of sRGB ones."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def _to_srgb(values: Floats) -> Floats:
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * np.abs(values) ** (1 / 2.4) - 0.055)


def limited(size: Size, most: int) -> Size:
    """Return a size in the same proportion, with no side above `most` unless that is 0."""
    return scaled(size, min(1, most / max(size))) if most else size


def scaled(size: Size, factor: float) -> Size:
    """Return a size times a factor, in whole pixels and at least one."""
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def encoded(rgba: Floats, *, has_alpha: bool, is_srgb: bool, most: int = 0, as_jpeg: bool = False) -> bytes:
    """Return the file of linear (height, width, 4) pixels, whose rows run upwards. It overwrites them.

    They are clamped to 0 and 1, and scaled down to `most` pixels a side. A full temporary folder raises KitbakeError.
    """
    height, width, _ = rgba.shape
    with UndoLog() as undo_log:
        if (size := limited((width, height), most)) != (width, height):
            large = undo_log.temporary(bpy.data.images.new(TEMPORARY, width, height, float_buffer=True, is_data=True))
            large.pixels.foreach_set(np.clip(rgba, 0, 1).ravel())
            large.scale(*size)
            rgba = pixels_of(large)
        if is_srgb:
            rgba[..., :3] = _to_srgb(rgba[..., :3])
        image = undo_log.temporary(bpy.data.images.new(TEMPORARY, *size, alpha=has_alpha, is_data=True))
        image.pixels.foreach_set(rgba.ravel())  # This clamps.
        image.file_format = "JPEG" if as_jpeg else "PNG"
        return _saved(image)


def _saved(image: bpy.types.Image) -> bytes:
    """Return the image's file. Blender can save only to disk, and on a full one may cut the file short in silence."""
    reason = "Blender could not save all of one"
    try:
        with tempfile.TemporaryDirectory(prefix="kitbake-", ignore_cleanup_errors=True) as folder:
            file = Path(folder, "texture")
            image.save(filepath=str(file), quality=92 if image.file_format == "JPEG" else 0)
            if is_whole_image(data := file.read_bytes()):
                return data
    except OSError as error:
        reason = error.strerror or reason
    except RuntimeError:
        pass
    cause = f"Textures cannot pass through this temporary folder: {reason}."
    raise KitbakeError("cannot-write", tempfile.tempdir or "TMPDIR", cause, "Free some space, or set TMPDIR.")
