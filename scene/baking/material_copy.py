"""A copy of a material whose nodes are rewired to show one value, so that Cycles bakes that."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.types import Material

from ...core.arrays import Floats
from ..blender.image_files import is_plain_file, pixels_of
from ..blender.undo_log import UndoLog
from ..shading.shader_graph import ScopedSocket, surface_input
from ..shading.shader_values import ShaderValue
from ..shading.walk_order import inputs_first
from .stand_ins import NAME


class MaterialCopy:
    """A material copy takes sockets and values of the original. It copies each group that it has to change."""

    def __init__(self, undo_log: UndoLog, original: Material) -> None:
        self.material = undo_log.temporary(original.copy())
        self.material.name = NAME
        self.material.displacement_method = "BUMP"
        self._undo_log = undo_log
        self._tree = tree = self.material.node_tree
        self._scopes = {(): dict(zip(original.node_tree.nodes, tree.nodes, strict=True))}  # Copies of the nodes.
        self._outputs: dict[ShaderValue, Any] = {}
        self._displacement = surface_input(original).input("Displacement").source()
        self._shaders: list[Any] = []
        self.material.animation_data_clear()
        if animation := tree.animation_data:  # Removing a node would take its curves out of the artist's actions.
            animation.use_tweak_mode, animation.action = False, None
            for track in list(animation.nla_tracks):
                animation.nla_tracks.remove(track)
        for node in [node for node in tree.nodes if node.type == "OUTPUT_MATERIAL"]:
            tree.nodes.remove(node)
        self._output = tree.nodes.new("ShaderNodeOutputMaterial")

    def add_shader(self, value: ShaderValue, *, is_normal: bool) -> None:
        """Add a shader that emits the value, or else has it for its normal. Add all before any output is replaced."""
        shader = self._tree.nodes.new("ShaderNodeBsdfDiffuse" if is_normal else "ShaderNodeEmission")
        self._tree.links.new(self._output_of(value), shader.inputs["Normal" if is_normal else "Color"])
        if any(step.operation == "DISPLACED" for step in value.steps):
            self._tree.links.new(self._exposed(self._displacement), self._output.inputs["Displacement"])
        # Blender multiplies an image's colour by its alpha unless that is in use, as it is in the whole material.
        images = dict.fromkeys(_alpha_of(image.source) for image in value.images)
        kept = shader.inputs["Roughness" if is_normal else "Strength"]
        for alpha in (alpha for alpha in images if alpha.socket.is_linked):
            node = self._tree.nodes.new("ShaderNodeMath")
            node.operation, node.inputs[1].default_value, node.inputs[2].default_value = "MULTIPLY_ADD", 1e-12, 1
            self._tree.links.new(self._exposed(alpha), node.inputs[0])
            self._tree.links.new(node.outputs[0], kept)
            kept = node.inputs[2]
        self._shaders.append(shader)

    def replace_outputs(self, stand_ins: Mapping[ScopedSocket, Floats | str | None]) -> None:
        """Give all that these outputs feed three numbers, or the attribute of some name, or with None no link."""
        for source, stand_in in stand_ins.items():
            output = self._copy_of(source)
            tree = output.id_data
            if isinstance(stand_in, str):
                node = tree.nodes.new("ShaderNodeAttribute")
                node.attribute_name = stand_in
                new = node.outputs[2 if source.is_scalar else int(output.type != "RGBA")]
            elif stand_in is not None:
                new = tree.nodes.new("ShaderNodeValue" if source.is_scalar else "ShaderNodeRGB").outputs[0]
                new.default_value = stand_in[0] if source.is_scalar else (*stand_in, 1)
            for link in output.links:
                if stand_in is None or link.is_muted:
                    tree.links.remove(link)
                else:
                    tree.links.new(new, link.to_socket)

    def place_image(self, image: ScopedSocket, uv_map: str) -> None:
        """Have an image node take this UV map for its coordinates."""
        node = self._copy_of(image).node
        coordinates = node.id_data.nodes.new("ShaderNodeUVMap")
        coordinates.uv_map = uv_map
        node.id_data.links.new(coordinates.outputs[0], node.inputs["Vector"])

    def use_painted_pixels(self, source: ScopedSocket) -> None:
        """Give an image node a copy of what is painted and not saved, since Cycles 4 would read the file."""
        image = source.node.image
        if image.is_dirty and is_plain_file(image):
            width, height = image.size
            copy = bpy.data.images.new(NAME, width, height, alpha=True, float_buffer=image.is_float)
            self._undo_log.temporary(copy)
            if not image.is_float or image.colorspace_settings.is_data:  # Other floats are linear in memory.
                copy.colorspace_settings.name = image.colorspace_settings.name
            copy.alpha_mode = image.alpha_mode
            copy.pixels.foreach_set(pixels_of(image).ravel())
            self._copy_of(source).node.image = copy

    def remove_unused(self) -> None:
        """Remove the nodes that the shaders do not need, so that a change in those is no reason to bake again."""
        feeding: dict[Any, list[Any]] = {self._tree: [self._output, *self._shaders]}
        for link in self._tree.links:
            feeding.setdefault(link.to_node, []).append(link.from_node)
        used = set(inputs_first(self._tree, lambda node: feeding.get(node, ())))
        for node in [node for node in self._tree.nodes if node not in used]:
            self._tree.nodes.remove(node)

    def show(self, number: int, target: Any) -> None:
        """Link the shader that was added with this number to the output, and make an image the one to bake to."""
        self._tree.links.new(self._shaders[number].outputs[0], self._output.inputs["Surface"])
        node = self._tree.nodes.active = self._tree.nodes.new("ShaderNodeTexImage")
        node.image, node.select = target, True

    def _output_of(self, value: ShaderValue) -> Any:
        """Return an output of the material's own tree that gives the value."""
        for step in inputs_first(value, lambda step: () if step.source or step in self._outputs else step.parts):
            if step not in self._outputs:
                self._outputs[step] = self._exposed(step.source) if step.source else self._built(step)
        return self._outputs[value]

    def _built(self, value: ShaderValue) -> Any:
        """Add nodes for a value that no output of the original gives, and whose parts have theirs."""
        parts = [self._outputs[part] for part in value.parts]
        if value.operation == "MESH_NORMAL":
            return self._tree.nodes.new("ShaderNodeNewGeometry").outputs["Normal"]
        if value.operation == "DISPLACED":
            return parts[0]
        if not parts:
            return self._math("ADD", value.evaluate(), (0, 0, 0))
        if value.operation == "SATURATE":
            return self._math("MINIMUM", self._math("MAXIMUM", parts[0], (0, 0, 0)), (1, 1, 1))
        output = self._math(value.operation, *parts[:2])
        for part in parts[2:]:
            output = self._math(value.operation, output, part)
        return output

    def _math(self, operation: str, *operands: Any) -> Any:
        node = self._tree.nodes.new("ShaderNodeVectorMath")
        node.operation = operation
        for operand, socket in zip(operands, node.inputs, strict=False):
            if hasattr(operand, "node"):
                self._tree.links.new(operand, socket)
            else:
                socket.default_value = operand
        return node.outputs[int(operation == "DOT_PRODUCT")]

    def _exposed(self, source: ScopedSocket) -> Any:
        """Return an output of the material's own tree that gives this one, which may lie inside groups."""
        output = self._copy_of(source)
        for depth in reversed(range(len(source.groups))):
            group = self._nodes_in(source.groups[:depth])[source.groups[depth]]
            tree = group.node_tree
            name = tree.interface.new_socket("Baked", in_out="OUTPUT", socket_type="NodeSocketVector").identifier
            way_out = next(node for node in tree.nodes if node.type == "GROUP_OUTPUT" and node.is_active_output)
            tree.links.new(output, _socket_called(name, way_out.inputs))
            output = _socket_called(name, group.outputs)
        return output

    def _copy_of(self, source: ScopedSocket) -> Any:
        return _socket_called(source.socket.identifier, self._nodes_in(source.groups)[source.node].outputs)

    def _nodes_in(self, groups: tuple[Any, ...]) -> dict[Any, Any]:
        """Return the copy of each node in the group that these lead to. No other use of that group shares them."""
        for depth, original in enumerate(groups, 1):
            if groups[:depth] not in self._scopes:
                tree = self._undo_log.temporary(original.node_tree.copy())
                tree.name = NAME
                self._scopes[groups[: depth - 1]][original].node_tree = tree
                self._scopes[groups[:depth]] = dict(zip(original.node_tree.nodes, tree.nodes, strict=True))
        return self._scopes[groups]


def _alpha_of(image: ScopedSocket) -> ScopedSocket:
    return ScopedSocket(image.node.outputs["Alpha"], image.groups)


def _socket_called(identifier: str, sockets: Any) -> Any:
    return next(socket for socket in sockets if socket.identifier == identifier)
