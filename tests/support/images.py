"""Image files, and a box that shows one."""

import bpy
import numpy as np

from .scenes import add_box


def paint(path, color=None, size=4):
    """Save an image of one colour, or else of noise, in the format that the path's ending names."""
    image = bpy.data.images.new("paint", size, size)
    noise = np.random.default_rng(0).random(size * size * 4, np.float32)
    image.pixels.foreach_set(np.resize(np.float32(color), noise.shape) if color else noise)
    image.file_format = {".png": "PNG", ".tga": "TARGA_RAW", ".webp": "WEBP"}[path.suffix]
    image.save(filepath=str(path))
    bpy.data.images.remove(image)


def add_painted_box(path, size=4):
    """The asset `box`, whose colour is a new image file of noise. Gives the image."""
    paint(path, size=size)
    box, material = add_box("box"), bpy.data.materials.new("paint")
    box.data.uv_layers.new()
    box.data.materials.append(material)
    if material.node_tree is None:
        material.use_nodes = True
    tree = material.node_tree
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(str(path))
    tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return node.image
