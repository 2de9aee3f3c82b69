"""A small node tree in place of one that is too large for the glTF add-on.

The add-on follows every path through the nodes, by recursion. Where nodes feed several others, or groups are nested,
it would not finish.
"""

from typing import Any

import bpy
import numpy as np
from bpy.types import Material

from ...core.arrays import Floats
from ..blender.text import name_of
from ..blender.undo_log import put, value_of
from .shader_graph import ScopedSocket, Shader, surface_of
from .shader_values import value_feeding
from .walk_order import inputs_first

_MAX_STEPS = 2000  # Of the add-on, through one material.
_MAX_COPIES = 30  # Of nodes, for one input.
_SETTINGS_GROUPS = ("gltf material output", "gltf settings")  # The add-on takes occlusion and thickness from these.
# The exporter reads these inputs from the material itself, and warns of what they lose.
_READ_BY_US = {
    "Base Color",
    "Color",
    "Alpha",
    "Metallic",
    "Roughness",
    "Emission Color",
    "Emission Strength",
    "Strength",
}


def is_too_large(tree: Any) -> bool:
    """Tell whether following each path through the tree and its groups may take more than `_MAX_STEPS`."""
    steps: dict[Any, int] = {}
    for each in inputs_first(tree, lambda outer: filter(None, map(_group_of, outer.nodes))):
        steps[each] = _steps_through(each, steps)
        if steps[each] > _MAX_STEPS:
            return True
    return False


def _group_of(node: Any) -> Any:
    return getattr(node, "node_tree", None)


def _steps_through(tree: Any, of_groups: dict[Any, int]) -> int:
    """Return at least the number of paths that end in the tree's nodes. A group multiplies those that it is on."""
    feeding: dict[Any, list[Any]] = {tree: list(tree.nodes)}
    for link in tree.links:
        feeding.setdefault(link.to_node, []).append(link.from_node)
    paths: dict[Any, int] = {}
    for node in inputs_first(tree, lambda node: feeding.get(node, ())):
        # An input with no count yet lies on a cycle, which the add-on would never leave.
        before = sum(paths.get(other, _MAX_STEPS) for other in feeding.get(node, ()))
        paths[node] = (1 + before) * of_groups.get(_group_of(node), 1)
    return paths[tree]


def simplify(material: Material, tree: Any) -> tuple[str, ...]:
    """Make `tree` hold only the material's shaders that glTF can show, and a few nodes for each of their inputs.

    Return the names of the inputs that lose something by it, apart from those that the exporter warns of anyway.
    """
    tree.nodes.clear()
    copier = _Copier(tree)
    surface = surface_of(material)
    target = tree.nodes.new("ShaderNodeOutputMaterial").inputs[0]
    if surface.unlit:
        copier.feed(copier.faded(target, surface.unlit), surface.unlit.output)
        return ()
    shaders = [shader for shader in (surface.lit, surface.emission) if shader]
    targets = [target]
    if len(shaders) > 1:
        both = tree.nodes.new("ShaderNodeAddShader")
        tree.links.new(both.outputs[0], target)
        targets = list(both.inputs)
    for shader, target in zip(shaders, targets, strict=False):
        node = copier.node_like(shader.output, copier.faded(target, shader))
        copier.feed_inputs(node, shader.output)
    for settings in _settings_nodes(material):
        node = tree.nodes.new("ShaderNodeGroup")
        node.node_tree = settings.node.node_tree
        copier.feed_inputs(node, settings)
    return tuple(dict.fromkeys(copier.lost))


class _Copier:
    """This copies nodes into a tree, without their groups, reroutes and muted nodes."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        self.lost: list[str] = []

    def faded(self, target: Any, shader: Shader) -> Any:
        """Mix a Transparent BSDF into an input if the shader has a linked opacity, and return the shader's input."""
        usable = (share for share in shader.shares if share.is_opacity and not share.inverted)
        opacity = next((share.factor for share in usable if share.factor.source().kind), None)
        if opacity is None:
            return target
        mix = self._tree.nodes.new("ShaderNodeMixShader")
        self.feed(mix.inputs[0], opacity)
        self._tree.links.new(self._tree.nodes.new("ShaderNodeBsdfTransparent").outputs[0], mix.inputs[1])
        self._tree.links.new(mix.outputs[0], target)
        return mix.inputs[2]

    def node_like(self, output: ScopedSocket, target: Any) -> Any:
        """Add a node with the settings of the one that has this output, link it to `target`, and return it."""
        original = output.node
        node = self._tree.nodes.new(original.bl_idname)
        for setting in original.bl_rna.properties:
            name = setting.identifier
            if not setting.is_readonly and name not in bpy.types.ShaderNode.bl_rna.properties:
                put(node, name, value_of(original, name))
        socket = _namesake(output.socket, node.outputs)
        if output.kind in ("RGB", "VALUE"):
            socket.default_value = output.socket.default_value
        self._tree.links.new(socket, target)
        return node

    def feed_inputs(self, node: Any, original: ScopedSocket) -> None:
        """Feed each input of a shader's copy, and note those that lose something."""
        for fed in original.inputs():
            if not self.feed(_namesake(fed.socket, node.inputs), fed) and fed.socket.name not in _READ_BY_US:
                self.lost.append(fed.socket.name)

    def feed(self, target: Any, fed: ScopedSocket) -> bool:
        """Feed `target` as `fed` is fed, or with its image or value alone. Tell whether that comes to the same."""
        if _has_few_nodes(fed):
            self._copy_all(target, fed)
            return True
        source = fed.source()
        if source.kind == "BUMP":
            source = source.input("Normal").source()
        if source.kind != "NORMAL_MAP":
            return self._feed_plainly(target, fed)
        normal_map = self.node_like(source, target)
        self._feed_plainly(normal_map.inputs["Strength"], source.input("Strength"))
        return self._feed_plainly(normal_map.inputs["Color"], source.input("Color"))

    def _feed_plainly(self, target: Any, fed: ScopedSocket) -> bool:
        value = value_feeding(fed)
        factor = value.factor(None)
        is_exact = not value.skipped_node and value.attribute is None
        if value.image is None:
            if target.type == "SHADER":  # It is unlit, which the add-on knows by a linked colour.
                self._tree.links.new(self._tree.nodes.new("ShaderNodeRGB").outputs[0], target)
            else:
                _set_factor(target, factor)
            return is_exact
        if value.image_channel:
            target = self.node_like(value.image_channel, target).inputs[0]
        image = self.node_like(value.image, target)
        placing = value.image.input("Vector")
        if _has_few_nodes(placing):
            self._copy_all(image.inputs["Vector"], placing)
        else:
            self.lost.append(name_of(value.image.node))
        return is_exact and bool(np.allclose(factor, 1))

    def _copy_all(self, target: Any, fed: ScopedSocket) -> None:
        source = fed.source()
        if source.kind:
            node = self.node_like(source, target)
            for each in source.inputs():
                self._copy_all(_namesake(each.socket, node.inputs), each)
        elif source.socket.type in ("VALUE", "INT", "BOOLEAN", "RGBA", "VECTOR"):
            _set_factor(target, value_feeding(fed).factor(None))


def _has_few_nodes(fed: ScopedSocket) -> bool:
    """Tell whether at most `_MAX_COPIES` nodes feed an input, counting each once for every path from it."""
    sources = [fed.source()] if fed.source().kind else []
    for source in sources:
        sources += [behind for each in source.inputs() if (behind := each.source()).kind]
        if len(sources) > _MAX_COPIES:
            return False
    return True


def _settings_nodes(material: Material) -> list[ScopedSocket]:
    """Return an input of each group node that holds settings for the add-on, outside other groups."""
    groups = (node for node in material.node_tree.nodes if _group_of(node) and node.inputs)
    return [
        ScopedSocket(node.inputs[0]) for node in groups if name_of(node.node_tree).lower().startswith(_SETTINGS_GROUPS)
    ]


def _namesake(socket: Any, among: Any) -> Any:
    return next(other for other in among if other.identifier == socket.identifier)


def _set_factor(target: Any, factor: Floats) -> None:
    """Give an input this value. Inputs of other types, such as menus, mean nothing to the add-on."""
    if target.type == "VALUE":
        target.default_value = factor[0]
    elif target.type in ("RGBA", "VECTOR"):
        target.default_value[:3] = factor
