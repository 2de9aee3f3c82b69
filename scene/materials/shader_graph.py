"""Finding one's way in a material's nodes, through reroutes, muted nodes and groups."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bpy.types import Material

# Where a walk gives up. It visits a node once for each use of its group, and nested groups multiply those.
MAX_VISITS = 10_000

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


class _Wiring:
    """This keeps what has been found out about a material's links, so that nothing is looked up twice."""

    def __init__(self) -> None:
        self.sources: dict[ScopedSocket, ScopedSocket] = {}
        self.passed_on: dict[tuple[Any, str], str] = {}  # The input that a group passes to an output, by identifiers.
        self._links: dict[Any, dict[Any, Any]] = {}

    def output_linked_to(self, socket: Any) -> Any:
        """Return the output with a working link to an input, or None. `socket.links` would search the whole tree."""
        tree = socket.id_data
        if tree not in self._links:
            working = (link for link in tree.links if link.is_valid and not link.is_muted)
            self._links[tree] = {link.to_socket: link.from_socket for link in working}
        return self._links[tree].get(socket)


@dataclass(frozen=True)
class ScopedSocket:
    """This is a socket together with the group nodes that were entered to reach it."""

    socket: Any
    groups: tuple[Any, ...] = ()
    wiring: _Wiring = field(default_factory=_Wiring, compare=False)  # It holds only while the nodes stay as they are.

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
        return next((replace(self, socket=socket) for socket in sockets), None)

    def source(self) -> "ScopedSocket":
        """Return the output that feeds this input, or else the unlinked input that holds its value."""
        known = self.wiring.sources
        way: dict[ScopedSocket, None] = {}
        entered: list[tuple[Any, str]] = []  # The groups that the way is inside, each with the output it came in by.
        current = self
        while current not in known and current not in way:
            way[current] = None
            linked = self.wiring.output_linked_to(current.socket)
            if linked is None:
                break
            output = replace(current, socket=linked)
            if not output.node.mute and output.kind not in ("REROUTE", "GROUP", "GROUP_INPUT"):
                current = output
                break
            current = _input_behind(output, entered) or current
        found = known.get(current, current)
        known.update(dict.fromkeys(way, found))
        return found

    def inputs(self) -> list["ScopedSocket"]:
        """Return all inputs of the same node that it shows."""
        return [replace(self, socket=socket) for socket in self.node.inputs if socket.enabled]


def _input_behind(output: ScopedSocket, entered: list[tuple[Any, str]]) -> ScopedSocket | None:
    """Return the input that a muted node, a reroute, a group or a group's input node passes on to this output."""
    node, groups, identifier = output.node, output.groups, output.socket.identifier
    passed_on = output.wiring.passed_on
    if node.mute:
        passed = (link.from_socket for link in node.internal_links if link.to_socket == output.socket)
        return next((replace(output, socket=socket) for socket in passed), None)
    if node.type == "REROUTE":
        return replace(output, socket=node.inputs[0])
    if node.type == "GROUP_INPUT":
        if entered:
            passed_on[entered.pop()] = identifier
        owners = list(groups[-1:])
        groups = groups[:-1]
    elif (node.node_tree, identifier) in passed_on:
        owners = [node]
        identifier = passed_on[node.node_tree, identifier]
    else:
        entered.append((node.node_tree, identifier))
        inner = node.node_tree.nodes if node.node_tree else ()
        owners = [n for n in inner if n.type == "GROUP_OUTPUT" and n.is_active_output]
        groups = (*groups, node)
    sockets = (socket for owner in owners for socket in owner.inputs if socket.identifier == identifier)
    return next((replace(output, socket=socket, groups=groups) for socket in sockets), None)


def upstream(start: ScopedSocket) -> Iterator[ScopedSocket]:
    """Yield an output of each node that feeds an input, directly or not, nearest first."""
    inputs = [start]
    seen = set()
    for current in inputs:
        source = current.source()
        if source.kind and (source.node, source.groups[-1:]) not in seen:
            seen.add((source.node, source.groups[-1:]))
            yield source
            inputs += [fed for fed in source.inputs() if fed.socket.is_linked]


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
    shaders = list(_shaders(start)) if start else []

    def first(*kinds: str) -> Shader | None:
        return next((shader for kind in kinds for shader in shaders if shader.output.kind == kind), None)

    clear = bool(shaders) and all(shader.output.kind == "BSDF_TRANSPARENT" for shader in shaders)
    lit = first(*_LIT_SHADERS)
    return SurfaceShaders(lit=lit, emission=first("EMISSION"), unlit=None if lit else first(""), clear=clear)


def _shaders(surface: ScopedSocket) -> Iterator[Shader]:
    """Yield the shaders that are mixed or added into an input. A plain colour counts as an unlit one."""
    pending: list[tuple[ScopedSocket, tuple[MixShare, ...]]] = [(surface, ())]
    seen = set()
    while pending:
        fed, shares = pending.pop()
        source = fed.source()
        if not source.kind or source in seen:
            continue
        seen.add(source)
        if source.socket.type != "SHADER" or len(seen) > MAX_VISITS:  # As a colour, a shader gives a warning.
            yield Shader(fed, shares)
        elif source.kind == "BACKGROUND":
            yield Shader(source.input("Color"), shares)
        elif source.kind == "ADD_SHADER":
            pending += [(source.input(side), shares) for side in (1, 0)]
        elif source.kind != "MIX_SHADER":
            yield Shader(source, shares)
        elif source.input(0).source().socket.name == "Is Camera Ray":
            visible = source.input(2).source()
            shown = visible.input("Color") if visible.kind == "EMISSION" else source.input(2)  # So it counts as unlit.
            pending.append((shown, shares))
        elif source.input(1).source() == source.input(2).source():
            pending.append((source.input(1), shares))
        else:
            pending += [(source.input(side), (*shares, _share_of(source, side))) for side in (2, 1)]


def _share_of(mix: ScopedSocket, side: int) -> MixShare:
    other = mix.input(3 - side).source()
    share = MixShare(mix.input(0), inverted=side == 1, is_opacity=other.kind == "BSDF_TRANSPARENT")
    if share.is_opacity and other.input("Color").source().kind and not share.factor.source().kind:
        share = MixShare(other.input("Color"), inverted=True, is_opacity=True)  # White lets everything through.
    behind = share.factor.source()
    if share.inverted and behind.kind == "INVERT" and behind.input(0).socket.default_value == 1:
        return MixShare(behind.input(1), inverted=False, is_opacity=share.is_opacity)
    return share
