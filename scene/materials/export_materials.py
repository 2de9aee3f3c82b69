"""Collects the glTF materials of an asset's meshes. A material becomes several where it differs between them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from bpy.types import Material

from ...core.arrays import Bools, Floats
from ...core.model import Texture
from ...core.problem import Problem
from ...formats.gltf.materials import holder_of, set_value
from ...formats.gltf.nodes import unique_names
from ...formats.gltf.write import Json
from ..animation.keyed_channels import KeyedChannels
from ..baking.cycles_bake import BakeError, PaintedFaces
from ..baking.mesh_surface import MeshSurface
from ..blender.custom_properties import extras_of
from ..blender.text import name_of
from ..samples import EncodedTexture, MaterialOptions
from ..shading.node_dependencies import OBJECT
from ..shading.pbr_inputs import MaterialInputs, material_inputs
from ..shading.shader_values import dependencies_in
from .convert_material import ConvertedMaterial, convert_material
from .material_problems import conversion_problems, input_problems
from .material_values import MaterialValue
from .texture_maker import CyclesUse
from .texture_store import TextureStore
from .vertex_colors import Tint

MAX_UV_MAPS = 4  # The most that three.js reads.


@dataclass(frozen=True, eq=False)
class MaterialUse:
    """A material use says what one material needs of one mesh's corners."""

    number: int
    uv_maps: tuple[str | None, ...]  # In TEXCOORD order. None is `layout`.
    layout: Floats | None = None  # UVs of our own, for the mesh as it is at rest.
    tint: Tint | None = None
    tangents: tuple[str | None, ...] = ()  # The UV map that they follow, if it needs any.


@dataclass(eq=False)
class _Variant:
    """A variant is one glTF material."""

    material: Material
    converted: ConvertedMaterial
    texcoords: tuple[int, ...]  # For each UV map that its textures use, in the order of their first use.
    number: int
    is_shown: bool = False


class MaterialExporter:
    """A material exporter converts each material for each mesh that it is given, and bakes what needs that.

    A material that fails gives a warning. A failure of the machine, such as a full disk, raises KitbakeError.
    """

    def __init__(self, keyed: KeyedChannels, options: MaterialOptions, say: Callable[[str], None]) -> None:
        self.problems: list[Problem] = []
        self._keyed = keyed
        self._store = TextureStore(options, say)
        self._inputs: dict[Material, MaterialInputs] = {}
        self._for_any_mesh: dict[tuple[Material, tuple[str, ...]], ConvertedMaterial] = {}
        self._variants: dict[Hashable, _Variant] = {}

    @property
    def baked(self) -> dict[str, EncodedTexture]:
        """Return the baked textures, by keys for `MaterialOptions.earlier_bake`."""
        return self._store.baked

    def use(self, material: Material, surface: MeshSurface, corners: Bools, *, may_show: bool) -> MaterialUse:
        """Convert a material for the faces whose corners are marked. `may_show` is for one that may get some later."""
        is_shown = may_show or bool(corners.any())
        converted = self._for_any_mesh.get((material, surface.uv_names))
        converted = converted or self._convert(material, surface, corners, is_shown)
        needed = converted.uv_maps
        textures = [
            (slot, t.key, needed.index(t.placement.uv_map), *t.texture.sampler.items())
            for slot, t in converted.textures.items()
        ]
        values = [(value.pointer, value.read(None)) for value in converted.values]
        key = (material, converted.alpha_mode, converted.object_values, *textures, *values)
        if key not in self._variants:
            texcoords = _texcoords(needed, surface.uv_names)
            self._variants[key] = _Variant(material, converted, texcoords, len(self._variants))
        variant = self._variants[key]
        variant.is_shown |= is_shown
        uv_maps = _arranged(surface.uv_names, dict(zip(variant.texcoords, needed, strict=True)))
        return MaterialUse(variant.number, uv_maps, converted.layout, converted.tint, converted.tangents)

    def animated_values(self) -> dict[tuple[int, str], MaterialValue]:
        """Return the values that keys or drivers may change, by their material's number and their pointer."""
        variants = self._variants.values()
        return {(v.number, value.pointer): value for v in variants for value in v.converted.values if value.channels}

    def materials(self) -> list[Material]:
        """Return Blender's materials that have been converted."""
        return list(self._inputs)

    def finish(self) -> tuple[tuple[Json, ...], tuple[Texture, ...]]:
        """Return the glTF materials, which have unique names, and the textures that their indices refer to."""
        variants = self._variants.values()
        shown = {variant.number for variant in variants if variant.is_shown}
        names = unique_names([{"name": name_of(variant.material)} for variant in variants], "material", shown)
        textures: dict[Hashable, tuple[int, Texture]] = {}

        def number_of(texture: Texture) -> int:
            return textures.setdefault((texture.data, *texture.sampler.items()), (len(textures), texture))[0]

        materials = tuple(_as_json(variant, name, number_of) for variant, name in zip(variants, names, strict=True))
        return materials, tuple(texture for _, texture in textures.values())

    def _convert(self, material: Material, surface: MeshSurface, corners: Bools, is_shown: bool) -> ConvertedMaterial:
        if material not in self._inputs:
            self._inputs[material] = material_inputs(material, self._keyed)
            self.problems += input_problems(material, self._inputs[material])
        inputs = self._inputs[material]
        if reads_object := OBJECT in dependencies_in(inputs.values.values()):
            inputs = material_inputs(material, self._keyed, surface.object_value)
        faces = PaintedFaces(material, inputs, surface, corners)
        cycles_use: CyclesUse = "all" if self._store.options.bakes and is_shown else "lossless"
        try:
            converted = convert_material(faces, self._store, cycles_use)
        except BakeError:
            cycles_use = "nothing"
            converted = convert_material(faces, self._store, cycles_use)
        if is_shown:
            self.problems += conversion_problems(faces, converted, cycles_use, self._keyed)
            if converted.fits_any_mesh and not reads_object:
                self._for_any_mesh[material, surface.uv_names] = converted
        return converted


def _texcoords(needed: Sequence[str | None], uv_names: Sequence[str]) -> tuple[int, ...]:
    """Number the UV maps that a material needs, so that the mesh's first maps stay where they are if they can."""
    if needed == [None]:
        return (0,)  # Some engines read no other.
    own = list(uv_names[:MAX_UV_MAPS])
    free = [*range(len(own), MAX_UV_MAPS), *(n for n in reversed(range(len(own))) if own[n] not in needed)]
    free += range(MAX_UV_MAPS, len(needed))
    return tuple(own.index(name) if name in own else free.pop(0) for name in needed)


def _arranged(uv_names: Sequence[str], placed: dict[int, str | None]) -> tuple[str | None, ...]:
    """Return the UV maps to export: those that are `placed` at their numbers, and the mesh's others around them."""
    others = [name for name in uv_names if name not in placed.values()]
    count = max(min(len(placed) + len(others), MAX_UV_MAPS), max(placed, default=-1) + 1)
    return tuple(placed[n] if n in placed else others.pop(0) if others else "" for n in range(count))


def _as_json(variant: _Variant, name: str, number_of: Callable[[Texture], int]) -> Json:
    converted = variant.converted
    material: Json = {"name": name, "pbrMetallicRoughness": {}}
    needed = converted.uv_maps
    for slot, texture in converted.textures.items():
        reference = {"index": number_of(texture.texture)}
        if texcoord := variant.texcoords[needed.index(texture.placement.uv_map)]:
            reference["texCoord"] = texcoord
        holder_of(material, slot.pointer)[f"{slot.name}Texture"] = reference  # type: ignore[index]
    for value in converted.values:
        set_value(material, value.pointer, value.read(None))
    _drop_empty(material)
    if converted.is_unlit:
        material["extensions"] = {"KHR_materials_unlit": {}}
        # For a loader that lacks the extension.
        material["pbrMetallicRoughness"].update(metallicFactor=0, roughnessFactor=0.9)
    if converted.alpha_mode != "OPAQUE":
        material["alphaMode"] = converted.alpha_mode
    if not variant.material.use_backface_culling:
        material["doubleSided"] = True
    if extras := extras_of(variant.material):
        material["extras"] = extras
    return material


def _drop_empty(holder: Json) -> None:
    for key, item in list(holder.items()):
        if isinstance(item, dict):
            _drop_empty(item)
            if not item and key != "pbrMetallicRoughness":
                del holder[key]
