"""Materials built node by node, and what the exporter makes of them."""

import io
import tempfile
from pathlib import Path

import bpy
import numpy as np
from PIL import Image

from kitbake.formats.gltf.read import read_model

from .deforming import add_grid
from .exports import export_scene


class Nodes:
    def __init__(self, name="paint"):
        self.material = bpy.data.materials.new(name)
        if bpy.app.version < (5, 0):
            self.material.use_nodes = True
        self.tree = self.material.node_tree
        self.bsdf, self.output = self.tree.nodes["Principled BSDF"], self.tree.nodes["Material Output"]

    def feed(self, node, inputs):
        shown = [socket for socket in node.inputs if socket.enabled]
        for key, value in inputs.items():
            socket = shown[key] if isinstance(key, int) else next(each for each in shown if each.name == key)
            if isinstance(value, bpy.types.Node):
                value = next(output for output in value.outputs if output.enabled)
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, socket)
            else:
                socket.default_value = value
        return node

    def add(self, kind, inputs=None, **properties):
        node = self.tree.nodes.new(kind if kind.startswith("Node") else f"ShaderNode{kind}")
        for name, value in properties.items():
            setattr(node, name, value)
        return self.feed(node, inputs or {})

    def image(self, rgba=(1, 0, 0, 1), name="image", *, space="sRGB", **properties):
        """An image node with one colour, or with (height, width, 4) pixels."""
        pixels = np.broadcast_to(np.float32(rgba), (2, 2, 4)) if np.ndim(rgba) == 1 else np.float32(rgba)
        image = bpy.data.images.new(name, pixels.shape[1], pixels.shape[0], alpha=True)
        image.pixels.foreach_set(pixels.ravel())
        image.pack()
        image.colorspace_settings.name = space
        return self.add("TexImage", image=image, **properties)

    def noise_image(self, seed=0, size=4, *, low=(0.1, 0.1, 0.1, 1), high=(0.9, 0.9, 0.9, 1), **properties):
        pixels = np.random.default_rng(seed).uniform(low, high, (size, size, 4))
        return self.image(pixels, f"noise{seed}", **{"interpolation": "Closest", **properties})

    def surface(self, node):
        self.feed(self.output, {0: node})

    def sheet(self, name="sheet", cuts=2, size=2.0, **placement):
        """A square in the XY plane with this material, whose UVs fill their square."""
        return self.on(add_grid(name, cuts, size, smooth=False, **placement))

    def on(self, ob):
        ob.data.materials.append(self.material)
        return ob

    def export(self, **settings):
        """The first material of the scene's one asset, its textures, and the problems. It adds a sheet if need be."""
        if not self.material.users:
            self.sheet()
        with tempfile.TemporaryDirectory() as folder:
            report = export_scene(Path(folder), **settings)
            (asset,) = report.assets
            self.model = read_model(Path(asset.folder, f"{asset.name}.glb"))
        return self.model.materials[0], self.model.textures, list(report.problems)

    def track(self, pointer, **settings):
        """The values of the one clip's track for a pointer into the first material, with a row for each key."""
        if not self.material.users:
            self.sheet()
        with tempfile.TemporaryDirectory() as folder:
            (asset,) = export_scene(Path(folder), **settings).assets
            (clip,) = read_model(Path(asset.folder, f"{asset.name}.{asset.clips[0].name}.glb")).clips
        return next(track.values for track in clip.tracks if track.path == pointer)


def key(socket, values):
    for frame, value in values.items():
        socket.default_value = value
        socket.keyframe_insert("default_value", frame=frame)


def codes(problems):
    return [problem.code for problem in problems]


def pixels(textures, reference):
    return np.array(Image.open(io.BytesIO(textures[reference["index"]].data)).convert("RGBA"))


def pixel(textures, reference):
    return tuple(pixels(textures, reference)[0, 0].tolist())


def add_uv_map(ob, name, change):
    """A further UV map, which is `change` of the first one's (corners, 2) UVs."""
    uvs = np.empty((len(ob.data.loops), 2), np.float32)
    ob.data.uv_layers[0].uv.foreach_get("vector", uvs.ravel())
    layer = ob.data.uv_layers.get(name) or ob.data.uv_layers.new(name=name)
    layer.uv.foreach_set("vector", np.float32(change(uvs)).ravel())


def paint(ob, name, domain="CORNER", kind="FLOAT_COLOR", seed=0, low=0.1, high=0.9):
    """An attribute of seeded noise. Gives its values."""
    attribute = ob.data.attributes.new(name, kind, domain)
    field, width = {"FLOAT": ("value", 1), "FLOAT_VECTOR": ("vector", 3)}.get(kind, ("color", 4))
    values = np.random.default_rng(seed).uniform(low, high, (len(attribute.data), width)).astype(np.float32)
    attribute.data.foreach_set(field, values.ravel())
    if width == 4 and ob.data.color_attributes.render_color_index < 0:
        ob.data.color_attributes.render_color_index = 0
    return values


def new_group(inputs, outputs):
    """A shader group with sockets of these types, such as "Color". Gives it as `Nodes`, with its two ends."""
    group = Nodes.__new__(Nodes)
    group.tree = bpy.data.node_groups.new("group", "ShaderNodeTree")
    for side, kinds in (("INPUT", inputs), ("OUTPUT", outputs)):
        for number, kind in enumerate(kinds):
            group.tree.interface.new_socket(f"{kind} {number}", in_out=side, socket_type=f"NodeSocket{kind}")
    return group, group.add("NodeGroupInput"), group.add("NodeGroupOutput")
