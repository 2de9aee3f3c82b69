"""Materials built node by node, and what the exporter makes of them."""

import io

import bpy
from PIL import Image

from kitbake.scene.materials.animated_values import animatable_values
from kitbake.scene.materials.export_materials import export_materials
from kitbake.scene.materials.gltf_addon import MaterialUse

from . import scenes


class Nodes:
    def __init__(self, name="paint"):
        self.material = bpy.data.materials.new(name)
        self.material.use_nodes = True
        self.tree = self.material.node_tree
        self.bsdf, self.output = self.tree.nodes["Principled BSDF"], self.tree.nodes["Material Output"]

    def feed(self, node, inputs):
        for key, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket | bpy.types.Node):
                self.tree.links.new(value.outputs[0] if isinstance(value, bpy.types.Node) else value, node.inputs[key])
            else:
                node.inputs[key].default_value = value
        return node

    def add(self, kind, inputs=None, **properties):
        node = self.tree.nodes.new(kind if kind.startswith("Node") else f"ShaderNode{kind}")
        for name, value in properties.items():
            setattr(node, name, value)
        return self.feed(node, inputs or {})

    def image(self, rgba=(1, 0, 0, 1), name="image"):
        image = bpy.data.images.new(name, 2, 2, alpha=True)
        image.pixels = list(rgba) * 4
        image.pack()
        return self.add("TexImage", image=image)

    def surface(self, node):
        self.feed(self.output, {0: node})

    def export(self, uv_names=("UVMap",)):
        exported = export_materials([MaterialUse(self.material, uv_names)])
        return exported.materials[0], exported.textures, [problem.code for problem in exported.problems]

    def read(self, frame):
        if "box" not in bpy.data.objects:
            scenes.add_box("box").data.materials.append(self.material)
        bpy.context.scene.frame_set(frame)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        return {value.pointer: value.read(depsgraph) for value in animatable_values(self.material)}


def pixel(textures, reference):
    return Image.open(io.BytesIO(textures[reference["index"]].data)).convert("RGBA").getpixel((0, 0))
