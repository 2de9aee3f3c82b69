"""Converts one material as it shows on one mesh."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.arrays import Floats
from ...core.problem import some
from ..baking.cycles_bake import PaintedFaces
from ..blender.text import name_of
from ..shading.image_coordinates import coordinates_of
from ..shading.pbr_inputs import Inputs
from ..shading.shader_values import ONE, PropertyPath, ShaderValue, constant, product
from .material_values import MaterialValue, factor_values, transform_values
from .split_input import SplitInput, split_input
from .texture_maker import CyclesUse, Placement, SlotTexture, TextureMaker
from .texture_slots import CORE_SLOTS, SLOT_OF, SLOTS, TextureSlot, gltf_inputs
from .texture_store import TextureStore
from .vertex_colors import Tint, fits_vertex_colors


@dataclass
class ConvertedMaterial:
    """A converted material is all that a glTF material and the primitives that show it need."""

    is_unlit: bool
    alpha_mode: str = "OPAQUE"
    values: list[MaterialValue] = field(default_factory=list)
    textures: dict[TextureSlot, SlotTexture] = field(default_factory=dict)
    tint: Tint | None = None
    layout: Floats | None = None  # The UVs of our own, as (corners, 2).
    tangents: tuple[str | None, ...] = ()  # The UV map that they follow, if it needs any. None is `layout`.
    fits_any_mesh: bool = True  # Any that has UV maps of the same names.
    # What it reads from its object, if it is animated. A factor that is 0 at rest would not show that.
    object_values: tuple[bytes, ...] = ()
    unbaked: list[str] = field(default_factory=list)  # What it would have taken a bake to hold, in words.
    lost: list[str] = field(default_factory=list)  # What glTF has no place for.
    frozen: list[PropertyPath] = field(default_factory=list)  # Keyed and driven properties that no track follows.

    @property
    def uv_maps(self) -> list[str | None]:
        """Return the UV maps of its textures, in the order of their first use. None is `layout`."""
        return list(dict.fromkeys(texture.placement.uv_map for texture in self.textures.values()))


def convert_material(faces: PaintedFaces, store: TextureStore, cycles_use: CyclesUse) -> ConvertedMaterial:
    """Convert the material of these faces. Raise `BakeError` if Cycles fails."""
    return _Converter(faces, store, cycles_use).convert()


class _Converter:
    def __init__(self, faces: PaintedFaces, store: TextureStore, cycles_use: CyclesUse) -> None:
        self._inputs = gltf_inputs(faces.inputs.values)
        self._maker = TextureMaker(store, faces, cycles_use)
        self._has_one_uv_set = store.options.has_one_uv_set
        self._stand_ins = faces.inputs.stand_ins
        self._surface = faces.surface
        self._corners = faces.corners
        self._result = ConvertedMaterial(faces.inputs.is_unlit, lost=list(faces.inputs.lost))
        self._splits: dict[str, SplitInput] = {}

    def convert(self) -> ConvertedMaterial:
        result, splits = self._result, self._splits
        for name, value in self._inputs.items():
            if name in SLOT_OF:
                splits[name] = split_input(name, value, self._maker.worked_out, self._may_tint)
            elif value.dependencies:
                result.lost.append(f"{_nodes_of(value)} in its {name}")
            else:
                splits[name] = SplitInput(value if value.is_uniform else self._maker.worked_out(value))
        for slot, placement in self._placements().items():
            self._add_texture(slot, placement)
        result.values += factor_values({name: split.factor for name, split in splits.items()})

        color, alpha = splits["Base Color"], splits["Alpha"]
        if "Cutoff" in splits:
            result.alpha_mode = "MASK"
        elif round(alpha.factor.evaluate()[0], 7) < 1 or not product(alpha.pattern, alpha.tint).is_uniform:
            result.alpha_mode = "BLEND"
        if not (color.tint.is_always(1) and alpha.tint.is_always(1)):
            result.tint = Tint(color.tint, None if self._is_opaque() else alpha.tint)
        if None in result.uv_maps:
            result.layout = self._maker.layout.uvs
        if "Anisotropic" in splits and not result.tangents:
            result.tangents = (self._surface.uv_name(""),)
        carried = {channel for value in result.values for channel in value.channels}
        if carried:
            result.object_values = tuple(np.array(numbers, float).tobytes() for numbers in self._stand_ins.values())
        varying = (value for split in splits.values() for value in (split.pattern, split.tint))
        result.frozen = [channel for value in varying for channel in value.channels if channel not in carried]
        result.fits_any_mesh &= self._maker.fits_any_mesh
        return result

    def _may_tint(self, value: ShaderValue) -> bool:
        self._result.fits_any_mesh = False
        return fits_vertex_colors(value, self._surface, self._corners)

    def _is_opaque(self) -> bool:
        return self._inputs["Alpha"].is_always(1) and "Cutoff" not in self._inputs

    def _lacks_tangents(self, split: SplitInput) -> bool:
        """Tell whether it is a normal map for a UV map that the mesh lacks, which Blender does not show either."""
        return split.tangent_uv is not None and self._surface.uv_name(split.tangent_uv) not in self._surface.uv_names

    def _patterns(self, slot: TextureSlot) -> Inputs:
        """Return the patterns that a slot's texture has to hold. None are left if it needs no texture."""
        splits = {name: self._splits[name] for name in slot.channels if name in self._splits}
        idle = [
            name
            for name, split in splits.items()
            if split.factor.is_always(0) or self._lacks_tangents(split) or (name == "Alpha" and self._is_opaque())
        ]
        patterns = {name: split.pattern for name, split in splits.items() if name not in idle}
        return {} if all(pattern.is_uniform for pattern in patterns.values()) else patterns

    def _placements(self) -> dict[TextureSlot, Placement | None]:
        """Return the slots that need a texture, each with its placement or with None for a bake on the faces."""
        maker = self._maker
        placements = {
            slot: None if self._is_normal_itself(slot) else maker.placement_of(patterns)
            for slot in SLOTS
            if (patterns := self._patterns(slot))
        }
        core = {slot: placements[slot] for slot in CORE_SLOTS if slot in placements}
        if self._has_one_uv_set and len({placement and placement.at_rest for placement in core.values()}) > 1:
            if maker.may_bake_on_faces:
                on_faces = Placement(maker.layout.uv_map).at_rest
                placements |= {slot: None for slot, own in core.items() if own and own.at_rest != on_faces}
            else:
                self._result.unbaked.append("textures on different UVs, for this engine")
        return placements

    def _is_normal_itself(self, slot: TextureSlot) -> bool:
        """Tell whether the slot's pattern is a normal, and not the colour of a normal map."""
        return slot.is_normal and all(self._splits[name].tangent_uv is None for name in slot.channels)

    def _add_texture(self, slot: TextureSlot, placement: Placement | None) -> None:
        name = next(iter(slot.channels))
        is_map = slot.is_normal and not self._is_normal_itself(slot)
        if is_map and not placement and self._maker.may_bake_on_faces and not self._splits[name].factor.channels:
            # A loader that makes its own tangents takes them from the texture's UVs, and not from the node's.
            self._splits[name] = SplitInput(pattern=self._inputs[name])
        patterns = self._patterns(slot)
        texture = self._maker.make(slot, patterns, placement, is_normal=self._is_normal_itself(slot))
        if texture is None:
            self._result.unbaked += [f"{_nodes_of(p)} in its {n}" for n, p in patterns.items() if not p.is_uniform]
            texture = self._approximate(slot, patterns)
        if texture is None:
            return
        split, (uv_map, coordinates) = self._splits[name], texture.placement
        self._splits[name] = replace(split, factor=product(split.factor, constant(texture.gain)))
        self._result.textures[slot] = texture
        if coordinates:
            self._result.values += transform_values(slot, coordinates)
        if slot.is_normal and not self._result.tangents:
            self._result.tangents = (uv_map if split.tangent_uv is None else self._surface.uv_name(split.tangent_uv),)

    def _approximate(self, slot: TextureSlot, patterns: Inputs) -> SlotTexture | None:
        """Put one image in the place of the patterns, or else their mean values, and return its texture."""
        found = ((name, split) for name in patterns for split in _plain_images(name, self._splits[name]))
        name, split = next(found, ("", SplitInput()))
        for other, pattern in patterns.items():
            own = self._splits[other]
            # A guess at alpha could hide the surface.
            mean = ONE if other == "Alpha" or slot.is_normal else constant(pattern.evaluate())
            self._splits[other] = (
                split if other == name else replace(own, factor=product(own.factor, mean), pattern=ONE)
            )
        patterns = self._patterns(slot)
        return self._maker.make(slot, patterns, self._maker.placement_of(patterns)) if patterns else None


def _plain_images(name: str, split: SplitInput) -> Iterator[SplitInput]:
    """Yield the input with each image that it is made of in the place of its pattern."""
    if SLOT_OF[name].is_normal and split.tangent_uv is None:
        maps = (step for step in split.pattern.steps if step.kind == "NORMAL_MAP")
        splits = [found for step in maps if (found := split_input(name, step)).tangent_uv is not None]
    else:
        splits = [split]
    for each in splits:
        images = (leaf for leaf in each.pattern.leaves if leaf.kind == "TEX_IMAGE" and coordinates_of(leaf))
        yield from (replace(each, pattern=image) for image in images)


def _nodes_of(value: ShaderValue) -> str:
    """Name the nodes that only Cycles can compute or, if there are none, the last one."""
    steps = [step for step in value.all_steps if step.source]
    culprits = [step for step in steps if not (step.function or step.is_leaf)] or steps[-1:]
    names = list(dict.fromkeys(f"'{name_of(step.source.node)}'" for step in culprits))
    return f"the node{'s' * (len(names) > 1)} {some(names, 3)}" if names else "the vector"
