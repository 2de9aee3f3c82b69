"""Scenes for mesh frames, and a comparison that takes in normals, faces and materials."""

import bpy
import numpy as np

from .distance import distance_mm
from .exports import export_scene
from .gltf_files import parts_of
from .scenes import add_mesh
from .three import play, read_index, validate
from .truth import TO_GLTF, playing, step, worst_mm


def add_grid(name="sheet", cuts=6, size=1.2, *, smooth=True, **placement):
    """Level, with UVs."""
    line = np.linspace(-size / 2, size / 2, cuts + 1)
    starts = [row * (cuts + 1) + column for row in range(cuts) for column in range(cuts)]
    faces = [(n, n + 1, n + cuts + 2, n + cuts + 1) for n in starts]
    grid = add_mesh(name, [(x, y, 0) for y in line for x in line], faces, **placement)
    grid.data.polygons.foreach_set("use_smooth", [smooth] * len(faces))
    for loop, uv in zip(grid.data.loops, grid.data.uv_layers.new().uv, strict=True):
        uv.vector = np.array(grid.data.vertices[loop.vertex_index].co[:2]) / size + 0.5
    return grid


def add_modifier(owner, kind, **settings):
    modifier = owner.modifiers.new(kind.title(), kind)
    for name, value in settings.items():
        setattr(modifier, name, value)
    return modifier


def add_cloth(grid):
    """Pinned along its first row."""
    edge = [vertex.index for vertex in grid.data.vertices if vertex.co.y == grid.data.vertices[0].co.y]
    grid.vertex_groups.new(name="pin").add(edge, 1, "REPLACE")
    cloth = add_modifier(grid, "CLOTH")
    cloth.settings.vertex_group_mass = "pin"
    return cloth


def add_material(name, *owners):
    """Gives the material and its Principled node."""
    material = bpy.data.materials.new(name)
    if not material.node_tree:
        material.use_nodes = True
    for owner in owners:
        owner.data.materials.append(material)
    return material, material.node_tree.nodes["Principled BSDF"]


def add_shape_key(owner, name, offset):
    """`offset` is a function of a vertex's place."""
    if not owner.data.shape_keys:
        owner.shape_key_add(name="Basis")
    key = owner.shape_key_add(name=name, from_mix=False)
    key.value = 0
    for point in key.data:
        point.co = np.add(point.co, offset(point.co))
    return key


class Nodes:
    """A geometry-nodes modifier in the making."""

    def __init__(self, owner, name="Nodes"):
        self.tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
        for side in ("INPUT", "OUTPUT"):
            self.tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
        self.inputs = self.tree.nodes.new("NodeGroupInput").outputs
        self._output = self.tree.nodes.new("NodeGroupOutput")
        self.modifier = owner.modifiers.new(name, "NODES")
        self.modifier.node_group = self.tree

    def add(self, kind, *first, **named):
        """Inputs are sockets or values, by position or by name."""
        node = self.tree.nodes.new(kind)
        for key, value in (*enumerate(first), *named.items()):
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[key])
            else:
                node.inputs[key].default_value = value
        return node

    def seconds(self):
        return self.add("GeometryNodeInputSceneTime").outputs["Seconds"]

    def finish(self, node):
        self.tree.links.new(node.outputs[0], self._output.inputs[0])
        return self.modifier


def exported(folder, asset, expected=(), **settings):
    """Export with none but the `expected` warnings, validate, and give the asset's folder and index."""
    report = export_scene(folder, **settings)
    assert all(problem.code in expected for problem in report.problems), "\n".join(map(str, report.problems))
    validate(folder)
    return folder / asset, read_index(folder / asset)


def shown_corners(objects):
    """Of each triangle that Blender shows now: its corners' places and normals (N, 3), in glTF's axes."""
    places, normals = [np.empty((0, 3))], [np.empty((0, 3))]
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        owner = instance.parent if instance.is_instance else instance.object
        if owner.original in objects and instance.object.type == "MESH" and instance.object.data.loops:
            mesh, matrix = instance.object.data, np.array(instance.matrix_world)
            points = np.array([mesh.vertices[loop.vertex_index].co for loop in mesh.loops])
            places.append(points @ matrix[:3, :3].T + matrix[:3, 3])
            normals.append(np.array([normal.vector for normal in mesh.corner_normals]) @ np.linalg.inv(matrix[:3, :3]))
    normals = np.concatenate(normals) @ TO_GLTF.T
    return np.concatenate(places) @ TO_GLTF.T, normals / np.linalg.norm(normals, axis=1, keepdims=True)


def worst_degrees(folder, clip, objects, frames=None, *, actions=None, item=None):
    """The most that a corner's normal in Blender differs from the best of those that three.js has at its place."""
    index, worst = read_index(folder), 0.0
    first, last = index["clips"][clip]["frames"]
    frames = list(range(first, last + 1) if frames is None else frames)
    played = play(folder, clip, [(frame - first) / 30 for frame in frames], item, normals=True)
    with playing(actions or {}):
        expected = [shown_corners(objects) for _ in step(frames)]
    for frame, (places, normals) in zip(played, expected, strict=True):
        if len(places):
            own = np.concatenate([mesh.normals for mesh in frame.meshes.values() if not mesh.hidden])
            near = np.linalg.norm(places[:, None] - frame.vertices - index["origin"], axis=2) < 0.0015
            worst = max(worst, np.arccos(np.where(near, normals @ own.T, -1).max(axis=1).min().clip(-1, 1)))
    return np.degrees(worst)


def assert_plays(folder, clip, objects, frames=None, **options):
    """Vertices within a millimetre and normals within three degrees, on every frame."""
    assert (mm := worst_mm(folder, clip, objects, frames, **options)) <= 1, f"{mm} mm"
    assert (degrees := worst_degrees(folder, clip, objects, frames, **options)) <= 3, f"{degrees} degrees"


def travel_mm(folder, clip):
    """How far the played mesh gets from where it starts."""
    frames = play(folder, clip, np.linspace(0, read_index(folder)["clips"][clip]["duration"], 5))
    return max(distance_mm(frames[0].vertices, frame.vertices) for frame in frames)


def accessor_of(file, number):
    """(count, width), by the glTF specification. Normalized integers become fractions."""
    document, binary = parts_of(file)
    accessor = document["accessors"][number]
    view = document["bufferViews"][accessor["bufferView"]]
    kind = np.dtype({5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}[accessor["componentType"]])
    width = 1 if accessor["type"] == "SCALAR" else int(accessor["type"][-1])
    strides = (view.get("byteStride", width * kind.itemsize), kind.itemsize)
    start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
    values = np.ndarray((accessor["count"], width), kind, binary, start, strides)
    return values / np.iinfo(kind).max if accessor.get("normalized") else values
