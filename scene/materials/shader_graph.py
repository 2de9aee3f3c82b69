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
class ScopedSocket:
    """This is a socket together with the group nodes that were entered to reach it."""

    socket: Any
    groups: tuple[Any, ...] = ()

    @property
    def node(self) -> Any:
        """Return the node that has the socket."""
        return self.socket.node

    @property
    def kind(self) -> str:
        """Return the type of the node whose output this is, or an empty text for an input."""
        return self.node.type if self.socket.is_output else ""

    def input(self, key: int | str) -> "ScopedSocket":
        """Return an input of the same node, by name or by number among those that it shows, or raise `KeyError`."""
        found = self.optional_input(key)
        if found is None:
            raise KeyError(key)
        return found

    def optional_input(self, *keys: int | str) -> "ScopedSocket | None":
        """Return the node's input for the first of these names or numbers that it has, or None."""
        shown = [socket for socket in self.node.inputs if socket.enabled]
        sockets = (socket for key in keys for number, socket in enumerate(shown) if key in (number, socket.name))
        return next((ScopedSocket(socket, self.groups) for socket in sockets), None)

    def source(self) -> "ScopedSocket":
        """Return the output that feeds this input, or else the unlinked input that holds its value."""
        current = self
        for _ in range(MAX_DEPTH):
            links = [link for link in current.socket.links if link.is_valid and not link.is_muted]
            if not links:
                break
            output = ScopedSocket(links[0].from_socket, current.groups)
            if not output.node.mute and output.kind not in ("REROUTE", "GROUP", "GROUP_INPUT"):
                return output
            behind = _input_behind(output)
            if behind is None:
                break
            current = behind
        return current


def _input_behind(output: ScopedSocket) -> ScopedSocket | None:
    """Return the input that a muted node, a reroute, a group or a group's input node passes on to this output."""
    node, groups = output.node, output.groups
    if node.mute:
        passed = (link.from_socket for link in node.internal_links if link.to_socket == output.socket)
        return next((ScopedSocket(socket, groups) for socket in passed), None)
    if node.type == "REROUTE":
        return ScopedSocket(node.inputs[0], groups)
    if node.type == "GROUP":
        inner = node.node_tree.nodes if node.node_tree else ()
        owners = [n for n in inner if n.type == "GROUP_OUTPUT" and n.is_active_output]
        groups = (*groups, node)
    else:
        owners = list(groups[-1:])
        groups = groups[:-1]
    sockets = (socket for owner in owners for socket in owner.inputs if socket.identifier == output.socket.identifier)
    return next((ScopedSocket(socket, groups) for socket in sockets), None)


def upstream(start: ScopedSocket) -> Iterator[ScopedSocket]:
    """Yield an output of each node that feeds an input, directly or not, nearest first."""
    inputs = [start]
    seen = set()
    for current in inputs:
        source = current.source()
        if source.kind and (source.node, source.groups[-1:]) not in seen:
            seen.add((source.node, source.groups[-1:]))
            yield source
            inputs += [ScopedSocket(socket, source.groups) for socket in source.node.inputs if socket.is_linked]


def surface_input(material: Material) -> ScopedSocket | None:
    """Return the Surface input that the viewport shades with, or None if the material has no nodes or no output."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        tree = material.node_tree if getattr(material, "use_nodes", True) else None
    output = tree and (tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES"))
    return ScopedSocket(output.inputs[0]) if output else None


@dataclass(frozen=True)
class MixShare:
    """This is the part that a Mix Shader gives to one side: its factor, or 1 minus that where it is `inverted`."""

    factor: ScopedSocket
    inverted: bool
    is_opacity: bool  # The other side is transparent.


@dataclass(frozen=True)
class Shader:
    """This is a shader node's output, with its share in each Mix Shader on the way to the surface."""

    output: ScopedSocket
    shares: tuple[MixShare, ...]


@dataclass(frozen=True)
class SurfaceShaders:
    """These are the shader nodes that stand for a material in glTF, which has one of each."""

    lit: Shader | None
    emission: Shader | None
    unlit: Shader | None  # Its `output` is the input that takes the colour.
    clear: bool  # Nothing but Transparent BSDFs.


def surface_of(material: Material) -> SurfaceShaders:
    """Return the shaders that glTF can show of a material. Of several lit ones, the first in `_LIT_SHADERS` wins."""
    start = surface_input(material)
    shaders = list(_shaders(start, (), set())) if start else []

    def first(*kinds: str) -> Shader | None:
        return next((shader for kind in kinds for shader in shaders if shader.output.kind == kind), None)

    clear = bool(shaders) and all(shader.output.kind == "BSDF_TRANSPARENT" for shader in shaders)
    lit = first(*_LIT_SHADERS)
    return SurfaceShaders(lit=lit, emission=first("EMISSION"), unlit=None if lit else first(""), clear=clear)


def _shaders(start: ScopedSocket, shares: tuple[MixShare, ...], seen: set[ScopedSocket]) -> Iterator[Shader]:
    """Yield the shaders that are mixed or added into an input. A plain colour counts as an unlit one."""
    source = start.source()
    if not source.kind or source in seen or len(seen) > MAX_DEPTH:
        return
    seen.add(source)
    if source.socket.type != "SHADER":
        yield Shader(start, shares)
    elif source.kind == "BACKGROUND":
        yield Shader(source.input("Color"), shares)
    elif source.kind == "ADD_SHADER":
        for side in (0, 1):
            yield from _shaders(source.input(side), shares, seen)
    elif source.kind != "MIX_SHADER":
        yield Shader(source, shares)
    elif source.input(0).source().socket.name == "Is Camera Ray":
        visible = source.input(2).source()
        shown = visible.input("Color") if visible.kind == "EMISSION" else source.input(2)  # So it counts as unlit.
        yield from _shaders(shown, shares, seen)
    else:
        for side in (1, 2):
            yield from _shaders(source.input(side), (*shares, _share_of(source, side)), seen)


def _share_of(mix: ScopedSocket, side: int) -> MixShare:
    other = mix.input(3 - side).source()
    share = MixShare(mix.input(0), inverted=side == 1, is_opacity=other.kind == "BSDF_TRANSPARENT")
    if share.is_opacity and other.input("Color").source().kind and not share.factor.source().kind:
        share = MixShare(other.input("Color"), inverted=True, is_opacity=True)  # White lets everything through.
    behind = share.factor.source()
    if share.inverted and behind.kind == "INVERT" and behind.input(0).socket.default_value == 1:
        return MixShare(behind.input(1), inverted=False, is_opacity=share.is_opacity)
    return share
