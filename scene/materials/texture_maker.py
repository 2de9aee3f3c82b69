"""Chooses how to make the texture for one slot of a material on one mesh, so that least is lost."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

import numpy as np
from bpy.types import Image

from ...core.arrays import Floats
from ...core.model import Texture
from ..baking.cycles_bake import Canvas, PaintedFaces, prepared_bake
from ..baking.uv_layout import UvLayout, find_layout
from ..blender.mesh_arrays import uvs_of
from ..blender.text import name_of, text_of
from ..shading.image_coordinates import ImageCoordinates, shared_coordinates
from ..shading.pbr_inputs import Inputs
from ..shading.shader_values import ONE, ZERO, ShaderValue, constant, dependencies_in, product, total
from .bake_size import enlarged_size, square_size
from .image_channels import AffineImage, affine_image
from .texture_files import mime_type_of
from .texture_slots import ALPHA, TextureSlot
from .texture_store import KeyedTexture, TextureStore

# What Cycles may be used for: all that needs it, only what loses nothing, or nothing since it has failed.
CyclesUse = Literal["all", "lossless", "nothing"]

_SMOOTH, _SHARP = {"magFilter": 9729, "minFilter": 9987}, {"magFilter": 9728, "minFilter": 9984}
_CLAMPED = {"wrapS": 33071, "wrapT": 33071}
_WRAPS = {"REPEAT": {}, "EXTEND": _CLAMPED, "CLIP": _CLAMPED, "MIRROR": {"wrapS": 33648, "wrapT": 33648}}
_CUBIC_AS_LINEAR_FROM = 256  # Pixels a side.


class Placement(NamedTuple):
    """A placement says where on a mesh a texture lies."""

    uv_map: str | None  # None for a layout of our own.
    coordinates: ImageCoordinates | None = None  # For a texture that repeats and moves as its images do.

    @property
    def at_rest(self) -> tuple[object, ...]:
        """Return what is equal for two placements that look a texture up at the same UVs."""
        return self.uv_map, self.coordinates.at_rest if self.coordinates else (1, 0, 0, 1, 0, 0)


@dataclass(frozen=True, eq=False)
class SlotTexture:
    """A slot texture is a texture together with the way that a material looks it up."""

    key: Hashable  # As the store gives it.
    texture: Texture
    gain: float  # What its pixels have been divided by.
    placement: Placement


class TextureMaker:
    """A texture maker works for one material on one mesh.

    `fits_any_mesh` says that so far nothing has depended on more of the mesh than the names of its UV maps.
    """

    def __init__(self, store: TextureStore, faces: PaintedFaces, cycles_use: CyclesUse) -> None:
        self.fits_any_mesh = True
        self.may_bake = cycles_use == "all"
        self.may_bake_on_faces = self.may_bake and bool(faces.corners.any())
        self._store = store
        self._faces = faces
        self._surface = faces.surface
        self._cycles_use = cycles_use

    @cached_property
    def layout(self) -> UvLayout:
        """Return the UVs that all bakes on the faces share."""
        options = self._store.options
        return find_layout(self._surface, self._faces.corners, lambda extent: square_size(options, (), extent)[0])

    def worked_out(self, value: ShaderValue) -> ShaderValue:
        """Return what Cycles makes of a value that depends on nothing, as a fixed one."""
        if self._cycles_use == "nothing":
            return constant(value.evaluate())
        with prepared_bake(self._faces, [value], Canvas((2, 2))) as bake:
            return constant(bake.pixels(0)[0, 0])

    def placement_of(self, patterns: Inputs) -> Placement | None:
        """Return how a texture with these inputs can do without the mesh's faces, or None if it is baked on those."""
        varying = [pattern for pattern in patterns.values() if not pattern.is_uniform]
        if coordinates := self._held_coordinates(varying):
            return Placement(coordinates.uv_map, coordinates)
        self.fits_any_mesh = False
        uv_map = self._only_uv_map(varying)
        return Placement(uv_map) if uv_map else None

    def make(
        self, slot: TextureSlot, patterns: Inputs, placement: Placement | None, *, is_normal: bool = False
    ) -> SlotTexture | None:
        """Return a texture with these inputs, or None if that needs a bake that is not allowed.

        It may hold anything for an input that is left out. With `is_normal` the one pattern is a normal itself.
        """
        images = [image for pattern in patterns.values() for image in pattern.images]
        if placement and placement.coordinates:
            return self._from_images(slot, patterns, images, placement)
        self.fits_any_mesh = False
        if not (self.may_bake if placement else self.may_bake_on_faces):
            return None
        options = self._store.options
        if placement:
            canvas = Canvas(square_size(options, images, None), placement.uv_map)
        else:
            canvas = Canvas(square_size(options, images, self.layout.extent), self.layout.uv_map, self.layout.uvs)
        made = self._baked(slot, patterns, canvas, is_normal=is_normal)
        return _slot_texture(self._name_for(slot), made, _SMOOTH | _CLAMPED, Placement(canvas.uv_map))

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
        """Return the UV map that the patterns alone depend on, if it stays in its square. Faces may overlap then."""
        found = {(kind, self._surface.uv_name(name)) for kind, name in dependencies_in(patterns)}
        names = [name for name in self._surface.uv_names if found == {("uv", name)}]
        return next((name for name in names if (np.abs(self._uvs(name) - 0.5) <= 0.5001).all()), None)

    def _uvs(self, name: str) -> Floats:
        return uvs_of(self._surface.mesh, name)[self._faces.corners]

    def _from_images(
        self, slot: TextureSlot, patterns: Inputs, images: Sequence[ShaderValue], placement: Placement
    ) -> SlotTexture | None:
        """Return a texture that repeats and moves as the images do."""
        sources = list(dict.fromkeys(image.source.node.image for image in images))
        sizes = np.array([source.size for source in sources])
        size = int(sizes[:, 0].max()), int(sizes[:, 1].max())
        filters = {image.source.node.interpolation for image in images}
        is_sharp = filters == {"Closest"} and not (size % sizes).any()
        is_linear = filters == {"Linear"} or ("Closest" not in filters and sizes.min() >= _CUBIC_AS_LINEAR_FROM)

        channels: dict[int, tuple[AffineImage, int]] = {}
        others: dict[int, float] = {}
        is_lossless = is_sharp or is_linear
        for name, pattern in patterns.items():
            if pattern.is_uniform:
                others |= dict(zip(slot.channels[name], pattern.evaluate().tolist(), strict=False))
            elif value := affine_image(pattern):
                channels |= {channel: (value, component) for component, channel in enumerate(slot.channels[name])}
            else:
                is_lossless = False
        name = "-".join(map(_stem_of, sources))
        made = self._store.convert(slot, channels, others, is_smooth=not is_sharp) if is_lossless else None
        if made is None:
            if not (self.may_bake or (is_lossless and self._cycles_use == "lossless")):
                return None
            if not (is_lossless or is_sharp):
                size = enlarged_size(self._store.options, size)
            name, made = self._name_for(slot), self._baked(slot, patterns, Canvas(size))
        sampler = (_SHARP if is_sharp else _SMOOTH) | _WRAPS[placement.coordinates.extension]
        return _slot_texture(name, made, sampler, placement)

    def _baked(self, slot: TextureSlot, patterns: Inputs, canvas: Canvas, *, is_normal: bool = False) -> KeyedTexture:
        with prepared_bake(self._faces, _passes(slot, patterns), canvas, is_normal=is_normal) as bake:
            return self._store.bake(slot, bake, name_of(self._faces.material))

    def _name_for(self, slot: TextureSlot) -> str:
        return f"{name_of(self._faces.material)}_{slot.name}"


def _slot_texture(name: str, made: KeyedTexture, sampler: dict[str, int], placement: Placement) -> SlotTexture:
    key, (data, gain) = made
    return SlotTexture(key, Texture(name, mime_type_of(data), data, sampler=sampler), gain, placement)


def _passes(slot: TextureSlot, patterns: Inputs) -> list[ShaderValue]:
    """Return one value with the texture's red, green and blue, and a second with its alpha if it needs one."""
    color, alpha, unused = ZERO, ONE, np.ones(3)
    for name, pattern in patterns.items():
        if slot.channels[name] == ALPHA:
            alpha = pattern
        else:
            mask = np.isin(range(3), slot.channels[name])
            color, unused = total(color, product(pattern, constant(mask))), unused - mask
    color = total(color, constant(unused))
    return [color] if alpha.is_always(1) else [color, alpha]


def _stem_of(image: Image) -> str:
    return PurePosixPath((text_of(image, "filepath") or name_of(image)).replace("\\", "/").lstrip("/")).stem
