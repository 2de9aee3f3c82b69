"""A material's shaders, read as the inputs of one Principled BSDF."""

from dataclasses import dataclass, field
from typing import NamedTuple

from bpy.types import Image, Material

from ...core.arrays import Floats
from ..animation.keyed_channels import KeyedChannels
from ..blender.text import name_of
from .node_dependencies import NORMAL
from .node_formulas import LUMINANCE
from .shader_graph import ScopedSocket, surface_input
from .shader_values import (
    ONE,
    ZERO,
    ShaderValue,
    calculated,
    combined,
    constant,
    dependencies_in,
    mixed,
    one_minus,
    product,
    saturated,
    total,
    unsaturated,
    weighted_sum,
)
from .value_reader import MAX_VISITS, ObjectLookup, TooManyNodesError, ValueReader
from .walk_order import inputs_first

Inputs = dict[str, ShaderValue]

MESH_NORMAL = ShaderValue(operation="MESH_NORMAL", dependencies=frozenset({NORMAL}))

# The Principled BSDF's inputs that glTF has a place for, and their values on a shader that lacks them.
_LIT: Inputs = {
    "Base Color": constant(0.8),
    "Metallic": ZERO,
    "Roughness": ONE,
    "Normal": MESH_NORMAL,
    "Emission": ZERO,  # Its colour times its strength.
    "IOR": constant(1.5),
    "Specular IOR Level": constant(0.5),
    "Specular Tint": ONE,
    "Transmission Weight": ZERO,
    "Anisotropic": ZERO,
    "Anisotropic Rotation": ZERO,
    "Coat Weight": ZERO,
    "Coat Roughness": constant(0.03),
    "Coat Normal": MESH_NORMAL,
    "Sheen Weight": ZERO,
    "Sheen Tint": ONE,
    "Sheen Roughness": constant(0.5),
    "Thin Film Thickness": ZERO,
    "Thin Film IOR": constant(1.33),
}
# What sets the other lit shaders apart that glTF can show. The Diffuse BSDF's roughness is another quantity.
_SHADERS: dict[str, Inputs] = {
    "BSDF_PRINCIPLED": {},
    "EEVEE_SPECULAR": {},
    "BSDF_DIFFUSE": {"Roughness": ONE},
    **{kind: {"Metallic": ONE} for kind in ("BSDF_METALLIC", "BSDF_GLOSSY", "BSDF_ANISOTROPIC")},
    **{kind: {"Transmission Weight": ONE} for kind in ("BSDF_GLASS", "BSDF_REFRACTION")},
}
_SETTINGS_GROUPS = ("gltf material output", "gltf settings")  # Blender's glTF add-on makes these.
_SETTINGS = ("Occlusion", "Thickness", "Dispersion", "Iridescence Factor")


@dataclass(frozen=True)
class MaterialInputs:
    """These are a material's inputs, by the names of the Principled BSDF's. Some are there only where they matter.

    `Emission` is colour times strength. `Cutoff` is the value below which `Alpha` hides the surface. `Volume Color` and
    `Volume Density` are of the volume, and the rest of the glTF add-on's settings node.
    """

    values: Inputs
    is_unlit: bool = False
    stand_ins: dict[ScopedSocket, Floats | None] = field(default_factory=dict)  # As a `ValueReader` has them.
    images: dict[Image, bool] = field(default_factory=dict)  # With whether each is lost.
    view_dependent: tuple[str, ...] = ()  # The names of such nodes.
    lost: tuple[str, ...] = ()  # Whatever else glTF has no place for, in words.
    why_unread: str = ""  # Why the values are those of its Viewport Display, though it has shaders.


class _Layer(NamedTuple):
    """A layer is what a shader output shows. It has no values where it is wholly transparent."""

    alpha: ShaderValue
    values: Inputs
    is_unlit: bool = True


def material_inputs(material: Material, keyed: KeyedChannels, look_up: ObjectLookup = lambda _: None) -> MaterialInputs:
    """Read a material's shaders, or its Viewport Display settings where it has none."""
    surface, reader = surface_input(material), ValueReader(keyed, look_up)
    if surface is None or not surface.source().kind:
        return MaterialInputs(_viewport_inputs(material, reader))
    try:
        return _ShaderReader(material, reader).inputs(surface)
    except TooManyNodesError:
        reason = f"it uses over {MAX_VISITS:,} nodes, counting a group's once for each use"
    except UnicodeError:
        reason = "the name of one of its sockets is not UTF-8"
    return MaterialInputs(_viewport_inputs(material, reader), why_unread=reason)


def _viewport_inputs(material: Material, reader: ValueReader) -> Inputs:
    alpha = reader.stored(material, "diffuse_color", 3)
    return _LIT | {
        "Base Color": reader.stored(material, "diffuse_color"),
        # Blender Internal's materials set 0 to let a texture's alpha through. They were not meant to vanish.
        "Alpha": ONE if alpha.is_always(0) else alpha,
        "Metallic": reader.stored(material, "metallic"),
        "Roughness": reader.stored(material, "roughness"),
    }


class _ShaderReader:
    """This mixes the inputs of shaders as Blender mixes the shaders themselves."""

    def __init__(self, material: Material, reader: ValueReader) -> None:
        self._material = material
        self._reader = reader
        self._layers: dict[ScopedSocket, _Layer] = {}
        self._lost: list[str] = []

    def inputs(self, surface: ScopedSocket) -> MaterialInputs:
        for fed in inputs_first(surface, self._shaders_feeding):
            self._layers[fed] = self._layer(fed)
        alpha, values, is_unlit = self._layers[surface]
        is_unlit = is_unlit and bool(values)
        if is_unlit:
            values = {"Base Color": values["Emission"]}
        else:
            values = _LIT | values | self._settings() | self._volume(surface)
            values["Normal"] = self._displaced(values["Normal"], surface.input("Displacement"))
        reader = self._reader
        return MaterialInputs(
            values | _with_cutoff(unsaturated(alpha)),
            is_unlit,
            stand_ins=reader.stand_ins,
            images=reader.images,
            view_dependent=tuple(reader.view_dependent),
            lost=tuple(dict.fromkeys(self._lost)),
        )

    def _shaders_feeding(self, fed: ScopedSocket) -> list[ScopedSocket]:
        """Return the inputs whose shaders show in what feeds this one."""
        self._reader.visit()
        source = fed.source()
        if source.kind == "ADD_SHADER":
            return source.inputs()
        if source.kind != "MIX_SHADER":
            return []
        if _is_for_camera(source):
            return [source.input(2)]
        share = saturated(self._reader.read(source.input(0)))
        return [source.input(side) for side, unseen_at in ((1, 1), (2, 0)) if not share.is_always(unseen_at)]

    def _layer(self, fed: ScopedSocket) -> _Layer:
        source, read = fed.source(), self._reader.read
        sides = [self._layers.get(side, _Layer(ZERO, {})) for side in self._shaders_feeding(fed)]
        if not source.kind:
            return _glowing(ZERO, is_unlit=False)
        if source.socket.type != "SHADER":
            return _glowing(read(fed), is_unlit=True)
        if source.kind == "ADD_SHADER":
            return self._added(source, *sides)
        if source.kind == "MIX_SHADER" and len(sides) == 1:
            # An Emission that only the camera sees lights nothing, which is how Blender spells unlit.
            is_unlit = _is_for_camera(source) and source.input(2).source().kind == "EMISSION"
            return sides[0]._replace(is_unlit=True) if is_unlit else sides[0]
        if source.kind == "MIX_SHADER":
            return _mixed_layers(saturated(read(source.input(0))), *sides)
        if source.kind == "BSDF_TRANSPARENT":
            return _Layer(one_minus(saturated(weighted_sum(read(source.input("Color")), LUMINANCE))), {})
        if source.kind in ("EMISSION", "BACKGROUND"):
            light = product(read(source.input("Color")), read(source.input("Strength")))
            return _glowing(light, is_unlit=source.kind == "BACKGROUND")
        return self._lit(source)

    def _lit(self, shader: ScopedSocket) -> _Layer:
        read = self._reader.read
        values = dict(_LIT)
        for fed in shader.inputs():
            name = "Base Color" if fed.socket.name == "Color" else fed.socket.name
            if name in _LIT and (_LIT[name] is not MESH_NORMAL or fed.source().kind):
                values[name] = read(fed)
        if shader.kind not in _SHADERS:
            self._lost.append(f"the shader '{name_of(shader.node)}'")
        values |= _SHADERS.get(shader.kind, {"Roughness": ONE})
        if shader.kind != "BSDF_PRINCIPLED":
            return _Layer(ONE, values, is_unlit=False)
        values["Emission"] = product(read(shader.input("Emission Color")), read(shader.input("Emission Strength")))
        if not read(shader.input("Subsurface Weight")).is_always(0):
            self._lost.append(f"the subsurface scattering of '{name_of(shader.node)}'")
        return _Layer(saturated(read(shader.input("Alpha"))), values, is_unlit=False)

    def _added(self, node: ScopedSocket, first: _Layer, second: _Layer) -> _Layer:
        """Add the layers' emission. Of two that reflect light, the first stands for both."""
        if first.values.get("Base Color", ZERO).is_always(0):
            first, second = second, first
        if not (first.values and second.values and second.values["Base Color"].is_always(0)):
            self._lost.append(f"all that '{name_of(node.node)}' adds")
        if not (first.values and second.values):
            return first if first.values else second
        emission = total(first.values["Emission"], second.values["Emission"])
        return _Layer(first.alpha, first.values | {"Emission": emission}, first.is_unlit and second.is_unlit)

    def _settings(self) -> Inputs:
        groups = (node for node in self._material.node_tree.nodes if getattr(node, "node_tree", None))
        found = (node for node in groups if name_of(node.node_tree).lower().startswith(_SETTINGS_GROUPS))
        sockets = (socket for node in found for socket in node.inputs if name_of(socket) in _SETTINGS)
        return {socket.name: self._reader.read(ScopedSocket(socket)) for socket in sockets}

    def _volume(self, surface: ScopedSocket) -> Inputs:
        volume = surface.input("Volume").source()
        if volume.kind != "VOLUME_ABSORPTION":
            self._lost += [f"the volume '{name_of(volume.node)}'"] if volume.kind else []
            return {}
        return {f"Volume {name}": self._reader.read(volume.input(name)) for name in ("Color", "Density")}

    def _displaced(self, normal: ShaderValue, displacement: ScopedSocket) -> ShaderValue:
        """Return the normal with the bumps that a displacement gives."""
        offset = self._reader.read(displacement)
        if not dependencies_in(offset.parts):
            return normal
        if self._material.displacement_method != "BUMP":
            self._lost.append(f"more than the bumps of '{name_of(displacement.source().node)}'")
        return combined(None, normal, offset, operation="DISPLACED")


def _is_for_camera(mix: ScopedSocket) -> bool:
    factor = mix.input(0).source()
    return factor.kind == "LIGHT_PATH" and factor.socket.name == "Is Camera Ray"


def _glowing(light: ShaderValue, *, is_unlit: bool) -> _Layer:
    return _Layer(ONE, {"Base Color": ZERO, "Emission": light}, is_unlit)


def _mixed_layers(share: ShaderValue, first: _Layer, second: _Layer) -> _Layer:
    alpha = mixed(share, first.alpha, second.alpha)
    if not (first.values and second.values):
        return (first if first.values else second)._replace(alpha=alpha)
    if first.alpha is not alpha:  # Each shows as far as it is opaque.
        share = calculated("DIVIDE", product(share, second.alpha), alpha)
    both = [name for name in first.values if name in second.values]
    values = {name: mixed(share, first.values[name], second.values[name]) for name in both}
    return _Layer(alpha, first.values | second.values | values, first.is_unlit and second.is_unlit)


def _with_cutoff(alpha: ShaderValue) -> Inputs:
    """Return alpha, and where it is set up as Blender and its glTF add-on do for "alpha clip", its cutoff apart."""
    step, larger_shows = alpha, "GREATER_THAN"
    if alpha.operation == "SUBTRACT" and alpha.parts[0].is_always(1):
        step, larger_shows = alpha.parts[1], "LESS_THAN"
    if alpha.operation == "ROUND":
        unclipped, cutoff = alpha.parts[0], constant(0.5)
    elif step.operation in ("GREATER_THAN", "LESS_THAN"):
        unclipped, cutoff = step.parts if step.operation == larger_shows else reversed(step.parts)
    else:
        return {"Alpha": alpha}
    # A texture holds nothing beyond 0 and 1, so nor can it be cut there.
    is_held = cutoff.is_uniform and (cutoff.fixed is None or 0 < cutoff.fixed[0] < 1)
    return {"Alpha": unclipped, "Cutoff": cutoff} if is_held else {"Alpha": alpha}
