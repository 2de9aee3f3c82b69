"""Encodes the textures of one asset, and keeps them so that none is converted or baked twice."""

from collections.abc import Callable, Hashable, Mapping

import numpy as np

from ...core.arrays import Floats
from ..baking.cycles_bake import Bake
from ..samples import EncodedTexture, MaterialOptions
from .image_channels import Channels, ImagePixels, packed, unchanged_file
from .texture_files import encoded, mime_type_of
from .texture_slots import TextureSlot

KeyedTexture = tuple[Hashable, EncodedTexture]  # The key is the same for the same pixels, baked or only stood in for.


class TextureStore:
    """A texture store has its `baked` textures by their keys for an `EarlierBake`. `say` hears of each bake."""

    def __init__(self, options: MaterialOptions, say: Callable[[str], None]) -> None:
        self.options = options
        self.baked: dict[str, EncodedTexture] = {}
        self._converted: dict[Hashable, EncodedTexture | None] = {}
        self._say = say

    def convert(
        self, slot: TextureSlot, channels: Channels, others: Mapping[int, float], *, is_smooth: bool
    ) -> KeyedTexture | None:
        """Return an image's own file, or what numpy makes of some images. None leaves them to Cycles.

        `others` are the channels that have to be one number all over.
        """
        sources = ((c, value.image, value.form[:, n].tobytes(), value.uses_alpha) for c, (value, n) in channels.items())
        key = (slot.is_srgb, slot.is_bounded, is_smooth, *sources, *others.items())
        if key not in self._converted:
            self._converted[key] = self._convert(slot, channels, others, is_smooth)
        texture = self._converted[key]
        return (key, texture) if texture else None

    def _convert(
        self, slot: TextureSlot, channels: Channels, others: Mapping[int, float], is_smooth: bool
    ) -> EncodedTexture | None:
        images = {value.image: ImagePixels(value.image) for value, _ in channels.values()}
        first, most = next(iter(images.values())), self.options.max_size
        file = unchanged_file(channels, others, slot.is_srgb, first)
        if file and not 0 < most < max(first.image.size):
            return EncodedTexture(file)
        if not all(images[value.image].can_convert(value) for value, _ in channels.values()):
            return None
        pixels = packed(channels, others, images, is_smooth=is_smooth)
        return self._encode(slot, pixels, has_alpha=3 in channels, as_jpeg=mime_type_of(file or b"") == "image/jpeg")

    def bake(self, slot: TextureSlot, bake: Bake, material: str) -> KeyedTexture:
        """Return the texture of a bake of colour and maybe alpha: from this export, from the last, or from Cycles."""
        keys = [f"{fingerprint} {slot.name} {self.options.max_size}" for fingerprint in bake.fingerprints] or [""]
        look_ups = (self.baked.get, self.options.earlier_bake)
        known = ((each, found) for look_up in look_ups for each in keys if (found := look_up(each)))
        key, texture = next(known, (keys[0], None))
        if texture is None:
            planes = []
            for number, name in enumerate((slot.name, "alpha")[: len(bake.values)]):
                self._say(f"{material}, baking {name}")
                planes.append(bake.pixels(number))
            has_alpha = len(planes) > 1
            pixels = np.dstack([planes[0], planes[1][..., 0] if has_alpha else np.ones_like(planes[0][..., 0])])
            is_one_color = np.allclose(pixels, pixels[0, 0], rtol=1e-3, atol=1e-6)
            texture = self._encode(slot, pixels[:1, :1] if is_one_color else pixels, has_alpha=has_alpha)
        if key:
            self.baked[key] = texture
        return key or object(), texture

    def _encode(self, slot: TextureSlot, pixels: Floats, *, has_alpha: bool, as_jpeg: bool = False) -> EncodedTexture:
        """Encode pixels. Those of an input that has no bounds are scaled to reach just 1."""
        gain = 1.0
        if not slot.is_bounded:
            (channels,) = slot.channels.values()
            gain = max(float(f"{pixels[..., list(channels)].max():.4g}"), 0) or 1.0
            pixels[..., :3] /= gain
        data = encoded(pixels, has_alpha=has_alpha, is_srgb=slot.is_srgb, most=self.options.max_size, as_jpeg=as_jpeg)
        return EncodedTexture(data, gain)
