"""Compares materials with Cycles: a render of each input of the scene, and of the export as Blender imports it."""

import contextlib
import io
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from .exports import export_scene

SIDE = 48
TOLERANCE = 0.05
# What one render shows in red, green and blue.
VIEWS = {
    "colour": "Base Color",
    "metallic, roughness and alpha": ("Metallic", "Roughness", "One"),
    "emission": "Emission",
    "normal": "Normal",
}


class Shading:
    """Puts an Emission in the place of a shader. It shows one of the shader's inputs, times its alpha."""

    def __init__(self, node):
        self.node, self.tree = node, node.id_data
        self.emission = self.tree.nodes.new("ShaderNodeEmission")
        for link in node.outputs[0].links:
            self.tree.links.new(self.emission.outputs[0], link.to_socket)
        self.feed(self.emission.inputs["Strength"], self.input("Alpha") if node.type != "BSDF_TRANSPARENT" else 0)

    def feed(self, socket, value):
        for link in socket.links:
            self.tree.links.remove(link)
        if isinstance(value, bpy.types.NodeSocket):
            self.tree.links.new(value, socket)
        else:
            socket.default_value = value if socket.type == "VALUE" else np.resize(value, len(socket.default_value))

    def new(self, kind, *values, **properties):
        node = self.tree.nodes.new(f"ShaderNode{kind}")
        for name, value in properties.items():
            setattr(node, name, value)
        for socket, value in zip((socket for socket in node.inputs if socket.enabled), values, strict=False):
            self.feed(socket, value)
        return node.outputs[0]

    def raw(self, *names):
        socket = next((socket for socket in self.node.inputs if socket.name in names), None)
        if socket is None:
            return None
        is_linked = socket.is_linked and not socket.links[0].is_muted
        value = socket.links[0].from_socket if is_linked else np.array(socket.default_value, ndmin=1)[:3].squeeze()
        if socket.type == "RGBA" and is_linked:  # So that a number or a vector is converted as the shader would.
            return self.new("Invert", 0, value)
        return self.new("Math", value, 0) if socket.type == "VALUE" else value

    def input(self, name):
        kind = self.node.type
        if name == "Emission":
            color = self.raw("Color" if kind == "EMISSION" else "Emission Color")
            strength = self.raw("Strength", "Emission Strength")
            return 0 if strength is None else self.new("VectorMath", color, strength, operation="MULTIPLY")
        if name == "Normal":
            is_linked = "Normal" in self.node.inputs and self.node.inputs["Normal"].is_linked
            normal = self.raw("Normal") if is_linked else self.new("NewGeometry").node.outputs["Normal"]
            normal = self.new("VectorMath", normal, operation="NORMALIZE")
            return self.new("VectorMath", normal, 0.5, 0.5, operation="MULTIPLY_ADD")
        value = self.raw(name, "Color" if name == "Base Color" and kind != "EMISSION" else name)
        if value is None or (name, kind) == ("Roughness", "BSDF_DIFFUSE"):
            return float(name in ("Alpha", "One", "Roughness") or (name, kind) == ("Metallic", "BSDF_GLOSSY"))
        return self.new("VectorMath", value, 1, operation="MINIMUM")

    def show(self, view):
        value = self.input(view) if isinstance(view, str) else self.new("CombineXYZ", *map(self.input, view))
        self.feed(self.emission.inputs["Color"], self.new("VectorMath", value, 0, operation="MAXIMUM"))
        strength = self.emission.inputs["Strength"]
        if strength.is_linked and strength.links[0].from_node.operation != "MAXIMUM":
            self.feed(strength, self.new("VectorMath", strength.links[0].from_socket, 0, operation="MAXIMUM"))


def shadings():
    trees = [material.node_tree for material in bpy.data.materials if material.node_tree] + list(bpy.data.node_groups)
    for tree in trees:
        for link in list(tree.links):
            if link.to_socket.type == "SHADER" and link.from_socket.type != "SHADER":
                emission = tree.nodes.new("ShaderNodeEmission")
                tree.links.new(link.from_socket, emission.inputs[0])
                tree.links.new(emission.outputs[0], link.to_socket)
    nodes = [node for tree in trees for node in tree.nodes if node.type.startswith("BSDF") or node.type == "EMISSION"]
    return [Shading(node) for node in nodes]


def box_of_scene():
    depsgraph = bpy.context.evaluated_depsgraph_get()
    corners = [
        shown.matrix_world @ vertex.co
        for shown in depsgraph.object_instances
        if shown.object.type == "MESH"
        for vertex in shown.object.data.vertices
    ]
    return np.min(corners, axis=0), np.max(corners, axis=0)


def render_inputs(box, scratch, views, side=SIDE):
    """Each view of the open scene from one side, as (side, side, 4). It spoils the materials."""
    scene, (low, high) = bpy.context.scene, box
    camera = scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.collection.objects.link(camera)
    size, towards = np.linalg.norm(high - low), Vector((0.37, -0.58, 0.72))
    camera.data.type, camera.data.ortho_scale, camera.data.clip_end = "ORTHO", size * 0.8, size * 4
    camera.data.clip_start = size / 100
    camera.location = Vector((low + high) / 2) + towards * size
    camera.rotation_euler = towards.to_track_quat("Z", "Y").to_euler()
    scene.render.engine, scene.render.film_transparent = "CYCLES", True
    scene.render.resolution_x = scene.render.resolution_y = side
    scene.render.image_settings.file_format, scene.render.image_settings.color_mode = "OPEN_EXR", "RGBA"
    scene.render.filepath = str(scratch / "render.exr")
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.filter_width = 1, False, 0.01
    replaced, renders = shadings(), {}
    for name, view in views.items():
        for shading in replaced:
            shading.show(view)
        bpy.ops.render.render(write_still=True)
        image = bpy.data.images.load(scene.render.filepath)
        renders[name] = np.array(image.pixels[:]).reshape(side, side, 4)
        bpy.data.images.remove(image)
    return renders


def import_models(folder):
    bpy.ops.wm.read_homefile(use_empty=True)
    for index in sorted(Path(folder).glob("*/*.kit.json")):
        with contextlib.redirect_stdout(io.StringIO()):
            bpy.ops.import_scene.gltf(filepath=str(index).replace(".kit.json", ".glb"), bone_heuristic="TEMPERANCE")


def matching_shares(folder, *views, side=SIDE, **settings):
    """Export the open scene, which is then lost. Gives the report, and the share of pixels that match in each view.

    A view is a key of `VIEWS`, or the name of another input of the Principled BSDF.
    """
    report = export_scene(folder / "out", origin="world", **settings)
    chosen, box = {view: VIEWS.get(view, view) for view in views or VIEWS}, box_of_scene()
    wanted = render_inputs(box, folder, chosen, side)
    import_models(folder / "out")
    shares = {}
    for name, found in render_inputs(box, folder, chosen, side).items():
        covered = wanted[name][..., 3] > 0.5
        assert covered.sum() > 100
        scale = np.maximum(wanted[name][covered].max(axis=1), 1)
        # The normals are halved in the render.
        misses = np.abs(found - wanted[name])[covered].max(axis=1) / scale * (2 if name == "normal" else 1)
        shares[name] = float((misses <= TOLERANCE).mean())
    return report, shares


def assert_looks_alike(folder, *views, **settings):
    """Asserts that nine pixels in ten match, with no warning. The scene is lost."""
    report, shares = matching_shares(folder, *views, **settings)
    assert report.problems == ()
    assert min(shares.values()) >= 0.9, shares
