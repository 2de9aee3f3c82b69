"""Finding one's way in a material's nodes, through reroutes, muted nodes and groups."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bpy.types import Material

# Reroutes and groups count, too. Real materials stay far below.
MAX_DEPTH = 100

_LIT_SHADERS = (
    "BSDF_PRINCIPLED",
    "EEVEE_SPECULAR",
    "BSDF_DIFFUSE",
    "BSDF_TOON",
    "SUBSURFACE_SCATTERING",
    "BSDF_METALLIC",
    "BSDF_GLOSSY",
    "BSDF_ANISOTROPIC",
    "BSDF_GLASS",
    "BSDF_TRANSLUCENT",
    "BSDF_SHEEN",
)


@dataclass(frozen=True)
class Place:
    """A socket, and the group nodes that were entered to reach it."""

    socket: Any
    groups: tuple[Any, ...] = ()

    @property
    def node(self) -> Any:
        return self.socket.node

    @property
    def kind(self) -> str:
        """The type of the node whose output this is; empty for an input."""
        return self.node.type if self.socket.is_output else ""

    def input(self, key: int | str) -> "Place":
        """An input of the same node, by name or by number among those that it shows."""
        found = self.optional_input(key)
        if found is None:
            raise KeyError(key)
        return found

    def optional_input(self, *keys: int | str) -> "Place | None":
        shown = [socket for socket in self.node.inputs if socket.enabled]
        sockets = (socket for key in keys for number, socket in enumerate(shown) if key in (number, socket.name))
        return next((Place(socket, self.groups) for socket in sockets), None)

    def source(self) -> "Place":
        """The output that feeds this input, or else the unlinked input that holds its value."""
        place = self
        for _ in range(MAX_DEPTH):
            links = [link for link in place.socket.links if link.is_valid and not link.is_muted]
            if not links:
                break
            output = Place(links[0].from_socket, place.groups)
            if not output.node.mute and output.kind not in ("REROUTE", "GROUP", "GROUP_INPUT"):
                return output
            behind = _input_behind(output)
            if behind is None:
                break
            place = behind
        return place


def _input_behind(output: Place) -> Place | None:
    node, groups = output.node, output.groups
    if node.mute:
        return next((Place(k.from_socket, groups) for k in node.internal_links if k.to_socket == output.socket), None)
    if node.type == "REROUTE":
        return Place(node.inputs[0], groups)
    if node.type == "GROUP":
        inner = node.node_tree.nodes if node.node_tree else ()
        owners, groups = [n for n in inner if n.type == "GROUP_OUTPUT" and n.is_active_output], (*groups, node)
    else:
        owners, groups = list(groups[-1:]), groups[:-1]
    sockets = (socket for owner in owners for socket in owner.inputs if socket.identifier == output.socket.identifier)
    return next((Place(socket, groups) for socket in sockets), None)


def upstream(start: Place) -> Iterator[Place]:
    """Each output that feeds an input, directly or not, nearest first."""
    inputs, seen = [start], set()
    for place in inputs:
        source = place.source()
        if source.kind and (source.node, source.groups[-1:]) not in seen:
            seen.add((source.node, source.groups[-1:]))
            yield source
            inputs += [Place(socket, source.groups) for socket in source.node.inputs if socket.is_linked]


def surface_input(material: Material) -> Place | None:
    """What the viewport shades with."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        tree = material.node_tree if getattr(material, "use_nodes", True) else None
    output = tree and (tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES"))
    return Place(output.inputs[0]) if output else None


@dataclass(frozen=True)
class Share:
    """The part that a Mix Shader gives to one side."""

    factor: Place
    inverted: bool
    is_opacity: bool  # The other side is transparent.


@dataclass(frozen=True)
class Shader:
    output: Place
    shares: tuple[Share, ...]


@dataclass(frozen=True)
class Surface:
    """The shader nodes that stand for a material in glTF, which has one of each."""

    lit: Shader | None
    emission: Shader | None
    unlit: Shader | None  # Its `output` is the input that takes the colour.
    clear: bool  # Nothing but Transparent BSDFs.


def surface_of(material: Material) -> Surface:
    start = surface_input(material)
    shaders = list(_shaders(start, (), set())) if start else []

    def first(*kinds: str) -> Shader | None:
        return next((shader for kind in kinds for shader in shaders if shader.output.kind == kind), None)

    clear = bool(shaders) and all(shader.output.kind == "BSDF_TRANSPARENT" for shader in shaders)
    lit = first(*_LIT_SHADERS)
    return Surface(lit, first("EMISSION"), None if lit else first(""), clear)


def _shaders(place: Place, shares: tuple[Share, ...], seen: set[Place]) -> Iterator[Shader]:
    source = place.source()
    if not source.kind or source in seen or len(seen) > MAX_DEPTH:
        return
    seen.add(source)
    if source.socket.type != "SHADER":
        yield Shader(place, shares)
    elif source.kind == "BACKGROUND":
        yield Shader(source.input("Color"), shares)
    elif source.kind == "ADD_SHADER":
        for side in (0, 1):
            yield from _shaders(source.input(side), shares, seen)
    elif source.kind != "MIX_SHADER":
        yield Shader(source, shares)
    elif source.input(0).source().socket.name == "Is Camera Ray":
        visible = source.input(2).source()
        yield from _shaders(visible.input("Color") if visible.kind == "EMISSION" else source.input(2), shares, seen)
    else:
        for side in (1, 2):
            yield from _shaders(source.input(side), (*shares, _share_of(source, side)), seen)


def _share_of(mix: Place, side: int) -> Share:
    other = mix.input(3 - side).source()
    share = Share(mix.input(0), side == 1, other.kind == "BSDF_TRANSPARENT")
    if share.is_opacity and other.input("Color").source().kind and not share.factor.source().kind:
        share = Share(other.input("Color"), True, True)  # White lets everything through.
    behind = share.factor.source()
    if share.inverted and behind.kind == "INVERT" and behind.input(0).socket.default_value == 1:
        return Share(behind.input(1), False, share.is_opacity)
    return share
