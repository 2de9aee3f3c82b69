"""Finding one's way in a material's nodes, through reroutes, muted nodes and groups."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

from bpy.types import Material

from ..blender import versions

_SCALARS = ("VALUE", "INT", "BOOLEAN")


class _Wiring:
    """This keeps what has been found out about a material's links, so that nothing is looked up twice."""

    def __init__(self) -> None:
        self.sources: dict[ScopedSocket, ScopedSocket] = {}
        self.types: dict[ScopedSocket, tuple[str, ...]] = {}  # What arrives at an input, as `_converted` has it.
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

    @property
    def is_scalar(self) -> bool:
        """Tell whether the socket carries one number."""
        return self.socket.type in _SCALARS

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
        way: dict[ScopedSocket, Any] = {}  # Each input, and the output that is linked to it.
        entered: list[tuple[Any, str]] = []  # The groups that the way is inside, each with the output it came in by.
        current = self
        while current not in known and current not in way:
            linked = way[current] = self.wiring.output_linked_to(current.socket)
            if linked is None:
                break
            output = replace(current, socket=linked)
            is_group = hasattr(output.node, "node_tree")  # Add-ons' own groups have other types.
            if not (output.node.mute or is_group or output.kind in ("REROUTE", "GROUP_INPUT")):
                current = output
                break
            current = _input_behind(output, entered) or current
        found = known.get(current, current)
        types = self.wiring.types.get(current, (found.socket.type,))
        for fed, linked in reversed(way.items()):
            if found.node.mute or found.node.type == "REROUTE":  # A link that begins there counts as none.
                found, types = fed, (fed.socket.type,)
            elif linked:
                types = _converted(types, linked.type)
            if not fed.node.mute:
                types = _converted(types, fed.socket.type)
            known[fed], self.wiring.types[fed] = found, types
        return known[self]

    def narrowed_from(self, *, is_constant: bool) -> str:
        """Return the type, such as RGBA, that is turned into one number on the way to this input, or an empty text."""
        types: tuple[str, ...] = (self.source().socket.type,)
        if is_constant or versions.CONVERTS_ALONG_LINKS:
            types = self.wiring.types[self]
        return "".join(_converted(types, self.socket.type)[1:])

    def inputs(self) -> list["ScopedSocket"]:
        """Return all inputs of the same node that it shows."""
        return [replace(self, socket=socket) for socket in self.node.inputs if socket.enabled]


def _converted(types: tuple[str, ...], socket_type: str) -> tuple[str, ...]:
    """Return a value's type after a socket, followed by the type that it had when it first became one number."""
    if len(types) > 1 or types[0] in _SCALARS:
        return types
    return (socket_type, types[0]) if socket_type in _SCALARS else (socket_type,)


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


def surface_input(material: Material) -> ScopedSocket | None:
    """Return the Surface input that the viewport shades with, or None if the material has no nodes or no output."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        tree = material.node_tree if getattr(material, "use_nodes", True) else None
    output = tree and (tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES"))
    return ScopedSocket(output.inputs[0]) if output else None
