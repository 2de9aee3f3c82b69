"""Makes the texture for one slot of a material on one mesh, in the way that loses least."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

import numpy as np
from bpy.types import Image, Material

from ...core.arrays import Bools, Floats
from ...core.model import Texture
from ..baking.cycles_bake import Bake, Canvas, prepared_bake
from ..baking.mesh_surface import MeshSurface
from ..baking.uv_layout import UvLayout, find_layout
from ..blender.mesh_arrays import uvs_of
from ..blender.text import name_of, text_of
from ..samples import EncodedTexture, MaterialOptions
from ..shading.image_coordinates import ImageCoordinates, coordinates_of, shared_coordinates
from ..shading.pbr_inputs import Inputs, MaterialInputs
from ..shading.shader_values import ONE, ShaderValue, constant, product, total
from .image_channels import AffineImage, ImagePixels, affine_image, packed, unchanged_file
from .texture_files import encoded, limited, mime_type_of
from .texture_slots import TextureSlot

_SMOOTH, _SHARP = {"magFilter": 9729, "minFilter": 9987}, {"magFilter": 9728, "minFilter": 9984}
_CLAMPED = {"wrapS": 33071, "wrapT": 33071}
_WRAPS = {"REPEAT": {}, "EXTEND": _CLAMPED, "CLIP": _CLAMPED, "MIRROR": {"wrapS": 33648, "wrapT": 33648}}
_USUAL_SIDE = 1024  # Pixels, for a surface that is two metres a side.
_LEAST_SIDE, _MOST_SIDE = 256, 2048  # Of a bake, but for its images.
_MOST_SIDE_FOR_IMAGES = 4096


@dataclass(frozen=True, eq=False)
class SlotTexture:
    """A slot texture is a texture together with the way that a material looks it up."""

    key: Hashable  # The same for the same pixels, whether or not they were really baked.
    texture: Texture
    gain: float  # What its pixels have been divided by.
    uv_map: str | None  # None for a layout of our own.
    coordinates: ImageCoordinates | None = None


@dataclass
class TextureStore:
    """A texture store keeps what has been made for one asset. `say` hears of each bake."""

    options: MaterialOptions
    say: Callable[[str], None]
    converted: dict[Hashable, EncodedTexture] = field(default_factory=dict)
    baked: dict[str, EncodedTexture] = field(default_factory=dict)  # By the fingerprints of their bakes.


class TextureMaker:
    """A texture maker works for one material on those faces of a mesh whose `corners` are marked.

    Unless it `may_bake`, it makes only what comes from images without loss. `fits_any_mesh` says that so far nothing has
    depended on more of the mesh than the names of its UV maps.
    """

    def __init__(
        self,
        store: TextureStore,
        material: Material,
        inputs: MaterialInputs,
        surface: MeshSurface,
        corners: Bools,
        *,
        may_bake: bool,
        has_cycles: bool = True,
    ) -> None:
        self.fits_any_mesh = True
        self._store = store
        self._options = store.options
        self._material = material
        self._inputs = inputs
        self._surface = surface
        self._corners = corners
        self._may_bake = may_bake
        self._has_cycles = has_cycles
        self._images: dict[Image, ImagePixels] = {}

    @cached_property
    def layout(self) -> UvLayout:
        """Return the UVs that all bakes on the mesh's faces share."""
        return find_layout(self._surface, self._corners, self._side_for)

    def worked_out(self, value: ShaderValue) -> ShaderValue:
        """Return what Cycles makes of a value that depends on nothing, as a fixed one."""
        if not self._has_cycles:
            return constant(value.evaluate())
        with prepared_bake(self._material, self._inputs, [value], self._surface, Canvas((2, 2))) as bake:
            return constant(bake.pixels(0)[0, 0])

    def make(self, slot: TextureSlot, patterns: Inputs, *, is_normal: bool = False) -> SlotTexture | None:
        """Return a texture with these inputs, or None if that needs a bake that is not allowed.

        It may hold anything for an input that is left out. With `is_normal` the one pattern is a normal itself.
        """
        varying = [pattern for pattern in patterns.values() if not pattern.is_uniform]
        images = [step for pattern in varying for step in pattern.all_steps if step.kind == "TEX_IMAGE"]
        coordinates = None if is_normal else self._held_coordinates(varying)
        if coordinates:
            return self._from_images(slot, patterns, images, coordinates)
        self.fits_any_mesh = False
        if not self._may_bake:
            return None
        least = _detail_of(images)
        if (uv_map := self._only_uv_map(varying)) is not None:
            canvas = Canvas(self._square(max(_USUAL_SIDE, least)), uv_map)
        elif self._corners.any():
            size = self._square(max(self._side_for(self.layout.extent), least))
            canvas, uv_map = Canvas(size, uvs=self.layout.uvs, corners=self._corners), self.layout.uv_map
        else:
            return None
        key, made = self._baked(slot, patterns, canvas, is_normal)
        return SlotTexture(key, self._texture(self._name_for(slot), made, _SMOOTH | _CLAMPED), made.gain, uv_map)

    def needs_layout(self, pattern: ShaderValue) -> bool:
        """Tell whether a pattern would be baked on the mesh's faces."""
        return self._may_bake and not self._held_coordinates([pattern]) and self._only_uv_map([pattern]) is None

    def _held_coordinates(self, patterns: Sequence[ShaderValue]) -> ImageCoordinates | None:
        """Return the coordinates of all images, if the patterns depend on nothing else and glTF can say them."""
        coordinates = shared_coordinates(patterns, self._surface.uv_name)
        if coordinates is None:
            return None
        is_attribute = any(kind == "attribute" for kind, _ in coordinates.vector.dependencies)
        if is_attribute and coordinates.uv_map not in self._surface.uv_names:
            return None
        if coordinates.extension == "CLIP":  # It makes no difference as long as no face leaves the image.
            self.fits_any_mesh = False
            return coordinates if coordinates.stays_inside(self._uvs(coordinates.uv_map)) else None
        return coordinates

    def _only_uv_map(self, patterns: Sequence[ShaderValue]) -> str | None:
        """Return the UV map that the patterns alone depend on, if it lies in its unit square. Faces may overlap then."""
        found = {(kind, self._surface.uv_name(name)) for pattern in patterns for kind, name in pattern.dependencies}
        kind, name = min(found)
        is_inside = len(found) == 1 and kind == "uv" and bool((np.abs(self._uvs(name) - 0.5) <= 0.5001).all())
        return name if is_inside and name in self._surface.uv_names else None

    def _uvs(self, name: str) -> Floats:
        return uvs_of(self._surface.mesh, name)[self._corners]

    def _from_images(
        self, slot: TextureSlot, patterns: Inputs, images: Sequence[ShaderValue], coordinates: ImageCoordinates
    ) -> SlotTexture | None:
        """Return a texture that repeats and moves as the images do."""
        sources = list(dict.fromkeys(image.source.node.image for image in images))
        filters = {image.source.node.interpolation for image in images}
        sizes = {source.size[:] for source in sources}
        width, height = np.max([*sizes], axis=0).tolist()
        forms = {name: affine_image(pattern) for name, pattern in patterns.items() if not pattern.is_uniform}
        is_sharp = filters == {"Closest"} and all(width % w == 0 and height % h == 0 for w, h in sizes)
        # Cubic is as good as linear on all but small images.
        is_lossless = None not in forms.values() and (
            is_sharp or filters == {"Linear"} or ("Closest" not in filters and min(min(sizes)) >= _LEAST_SIDE)
        )
        name = "-".join(map(_stem_of, sources))
        found = self._converted(slot, patterns, forms, is_smooth=not is_sharp) if is_lossless else None
        if found is None:
            if not ((is_lossless and self._has_cycles) or self._may_bake):
                return None
            if not (is_lossless or is_sharp):  # What happens between the pixels has to be baked too.
                side = self._options.bake_size or max(width, height, _USUAL_SIDE // 2)
                width, height = (max(1, round(each * side / max(width, height))) for each in (width, height))
            name, found = self._name_for(slot), self._baked(slot, patterns, Canvas((width, height)), is_normal=False)
        key, made = found
        sampler = (_SHARP if is_sharp else _SMOOTH) | _WRAPS[coordinates.extension]
        return SlotTexture(key, self._texture(name, made, sampler), made.gain, coordinates.uv_map, coordinates)

    def _converted(
        self, slot: TextureSlot, patterns: Inputs, forms: dict[str, AffineImage], *, is_smooth: bool
    ) -> tuple[Hashable, EncodedTexture] | None:
        """Return the file of an image, or pixels that numpy has made of some. None leaves them to Cycles."""
        channels = {c: (form, n) for name, form in forms.items() for n, c in enumerate(slot.channels[name])}
        others = {
            channel: float(number)
            for name in patterns.keys() - forms.keys()
            for channel, number in zip(slot.channels[name], patterns[name].evaluate(), strict=False)
        }
        of_channels = (
            (c, value.image, value.form[:, n].tobytes(), value.uses_alpha) for c, (value, n) in channels.items()
        )
        key = (slot.is_srgb, slot.is_bounded, is_smooth, *of_channels, *sorted(others.items()))
        if key in self._store.converted:
            return key, self._store.converted[key]
        for form in forms.values():
            first = self._images.setdefault(form.image, ImagePixels(form.image))
        most = self._options.max_size
        file = unchanged_file(channels, others, slot.is_srgb, first)
        if file and limited(first.image.size[:], most) == first.image.size[:]:
            made = EncodedTexture(file)
        elif all(self._images[form.image].can_convert(form) for form in forms.values()):
            pixels = packed(channels, others, self._images, is_smooth=is_smooth)
            made = _finished(slot, pixels, most, as_jpeg=mime_type_of(file or b"") == "image/jpeg")
        else:
            return None
        self._store.converted[key] = made
        return key, made

    def _baked(
        self, slot: TextureSlot, patterns: Inputs, canvas: Canvas, is_normal: bool
    ) -> tuple[Hashable, EncodedTexture]:
        """Return a texture that Cycles has baked: in this export, in the last one, or now."""
        store, values = self._store, _passes(slot, patterns)
        with prepared_bake(self._material, self._inputs, values, self._surface, canvas, is_normal=is_normal) as bake:
            key = f"{bake.fingerprint} {slot.name} {self._options.max_size}" if bake.fingerprint else ""
            made = store.baked.get(key) or self._options.earlier_bake(key) or self._run(slot, bake, len(values))
        if key:
            store.baked[key] = made
        return key or object(), made

    def _run(self, slot: TextureSlot, bake: Bake, passes: int) -> EncodedTexture:
        planes = []
        for number in range(passes):
            self._store.say(f"{name_of(self._material)}, baking {'alpha' if number else slot.name}")
            planes.append(bake.pixels(number))
        pixels = np.dstack(planes)[..., :4]
        is_one_color = np.ptp(pixels, axis=0).max() < 1e-3 and np.ptp(pixels[0], axis=0).max() < 1e-3
        return _finished(slot, pixels[:1, :1] if is_one_color else pixels, self._options.max_size)

    def _side_for(self, extent: float) -> int:
        """Return the pixels a side for a surface this many units a side. Four times as many units double them."""
        doublings = round(math.log2(max(extent * self._options.metres, 1e-9) / 2) / 2)
        return self._options.bake_size or int(np.clip(_USUAL_SIDE * 2.0**doublings, _LEAST_SIDE, _MOST_SIDE))

    def _square(self, side: int) -> tuple[int, int]:
        side = self._options.bake_size or side
        return limited((side, side), self._options.max_size)

    def _name_for(self, slot: TextureSlot) -> str:
        return f"{name_of(self._material)}_{slot.name}"

    @staticmethod
    def _texture(name: str, made: EncodedTexture, sampler: dict[str, int]) -> Texture:
        return Texture(name, mime_type_of(made.data), made.data, sampler=sampler)


def _passes(slot: TextureSlot, patterns: Inputs) -> list[ShaderValue]:
    """Return one value with the texture's red, green and blue, and a second with its alpha if it needs one."""
    color, alpha, unused = constant(0), ONE, np.ones(3)
    for name, pattern in patterns.items():
        if slot.channels[name] == (3,):
            alpha = pattern
        else:
            mask = np.isin(range(3), slot.channels[name])
            color, unused = total(color, product(pattern, constant(mask))), unused - mask
    color = total(color, constant(unused))
    return [color] if alpha.is_always(1) else [color, alpha]


def _finished(slot: TextureSlot, pixels: Floats, most: int, *, as_jpeg: bool = False) -> EncodedTexture:
    """Encode pixels. Those of an input that has no bounds are scaled to reach just 1."""
    gain = 1.0
    if not slot.is_bounded:
        (channels,) = slot.channels.values()
        gain = float(f"{max(pixels[..., channel].max() for channel in channels):.4g}")
        gain = gain if gain > 0 else 1.0
    return EncodedTexture(encoded(pixels / np.float32(gain), is_srgb=slot.is_srgb, most=most, as_jpeg=as_jpeg), gain)


def _detail_of(images: Sequence[ShaderValue]) -> int:
    """Return the pixels a side that keep the detail of these images, as far as a bake may go for that."""
    sides = [1.0]
    for image in images:
        source, coordinates = image.source.node.image, coordinates_of(image)
        side = max(source.size) * math.sqrt(max(len(source.tiles), 1))
        repeats = np.abs(coordinates.matrix()[:2]).max() if coordinates else 1
        sides += [side, min(side * repeats, _MOST_SIDE)]
    return min(2 ** math.ceil(math.log2(max(sides))), _MOST_SIDE_FOR_IMAGES)


def _stem_of(image: Image) -> str:
    return PurePath((text_of(image, "filepath") or name_of(image)).replace("\\", "/").rpartition("/")[2]).stem
