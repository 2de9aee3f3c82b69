"""A mesh's vertices, corners and attributes as arrays."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh

from ...core.arrays import Floats, Ints
from .temporary_data import TEMPORARY
from .text import name_of
from .undo_log import UndoLog

# For each type of attribute that holds numbers: the property of an element, its width and its type.
_ATTRIBUTE_TYPES: dict[str, tuple[str, int, Any]] = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "INT8": ("value", 1, np.int32),
    "BOOLEAN": ("value", 1, bool),
    "FLOAT2": ("vector", 2, np.float32),
    "INT32_2D": ("value", 2, np.int32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color", 4, np.float32),
    "QUATERNION": ("value", 4, np.float32),
}


def read(collection: Any, attribute: str, width: int = 1, dtype: Any = np.float32) -> Floats:
    """Return one property of every item in a Blender collection, as (items,) or (items, width)."""
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(attribute, values)
    return values.reshape(-1, width) if width > 1 else values


def positions_of(mesh: Mesh) -> Floats:
    """Return (vertices, 3) in the object's space, with 0 for what is not finite."""
    if not len(mesh.vertices):
        return np.empty((0, 3), np.float32)
    positions = read(mesh.attributes["position"].data, "vector", 3)
    positions[~np.isfinite(positions)] = 0
    return positions


def corner_vertices_of(mesh: Mesh) -> Ints:
    """Return the vertex of each face corner."""
    if not len(mesh.loops):
        return np.empty(0, np.int32)
    return read(mesh.attributes[".corner_vert"].data, "value", dtype=np.int32)


def corner_faces_of(mesh: Mesh) -> Ints:
    """Return the face of each face corner."""
    return np.repeat(np.arange(len(mesh.polygons)), read(mesh.polygons, "loop_total", dtype=np.int32))


def normals_of(mesh: Mesh, corner_vertices: Ints) -> Floats:
    """Return the normal of each face corner in the object's space, as (corners, 3)."""
    if mesh.normals_domain == "POINT" and not mesh.has_custom_normals:
        return read(mesh.vertex_normals, "vector", 3).take(corner_vertices, axis=0)
    return read(mesh.corner_normals, "vector", 3)


def built_in(mesh: Mesh, name: str, count: int, dtype: Any) -> Floats:
    """Return the values of a built-in attribute, or zeros where the mesh does not store it."""
    attribute = mesh.attributes.get(name)
    if attribute is None or len(attribute.data) != count:
        return np.zeros(count, dtype)
    return read(attribute.data, "value", dtype=dtype)


def uv_names_of(mesh: Mesh) -> tuple[str, ...]:
    """Return the names of the UV maps, with the one that renders first."""
    return tuple(name_of(layer) for layer in sorted(mesh.uv_layers, key=lambda layer: not layer.active_render))


def rendered_color_layer(mesh: Mesh) -> str:
    """Return the name of the colour attribute that renders, or an empty text if there is none."""
    layers, index = mesh.color_attributes, mesh.color_attributes.render_color_index
    return name_of(layers[index]) if 0 <= index < len(layers) else ""


def at_corners(mesh: Mesh, name: str) -> Floats | None:
    """Return an attribute of any domain as linear (corners, width) floats, or None if the mesh lacks it."""
    attribute: Any = next((each for each in mesh.attributes if name_of(each) == name), None)
    if attribute is None or attribute.data_type not in _ATTRIBUTE_TYPES:
        return None
    field, width, dtype = _ATTRIBUTE_TYPES[attribute.data_type]
    values = read(attribute.data, field, width, dtype).reshape(-1, width).astype(np.float32, copy=False)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    if attribute.domain == "CORNER":
        return values
    if attribute.domain == "FACE":
        return values[corner_faces_of(mesh)]
    if attribute.domain == "EDGE":  # As Cycles does, a vertex takes the mean of its edges.
        ends, count = read(mesh.edges, "vertices", 2, np.int32).ravel(), len(mesh.vertices)
        sums = np.stack([np.bincount(ends, column.repeat(2), count) for column in values.T], axis=1)
        values = (sums / np.maximum(np.bincount(ends, minlength=count), 1)[:, None]).astype(np.float32)
    return values[corner_vertices_of(mesh)]


def uvs_of(mesh: Mesh, name: str) -> Floats:
    """Return a UV map as (corners, 2). Like Blender, it gives zeros for one that the mesh lacks."""
    uvs = at_corners(mesh, name) if name in uv_names_of(mesh) else None
    return np.zeros((len(mesh.loops), 2), np.float32) if uvs is None else uvs


def add_attribute(mesh: Mesh, name: str, values: Floats) -> str:
    """Give the mesh (corners, 2) UVs or (corners, 3) vectors, and return the name that Blender has made of `name`."""
    attribute = mesh.attributes.new(name, "FLOAT2" if values.shape[1] == 2 else "FLOAT_VECTOR", "CORNER")
    attribute.data.foreach_set("vector", values.astype(np.float32).ravel())
    return attribute.name


def temporary_mesh(undo_log: UndoLog, positions: Floats, corner_vertices: Ints, face_sizes: Ints) -> Mesh:
    """Return a new mesh that the undo log removes. Its faces take the corners in order, as many as their sizes."""
    mesh = undo_log.temporary(bpy.data.meshes.new(TEMPORARY))
    mesh.vertices.add(len(positions))
    mesh.loops.add(len(corner_vertices))
    mesh.polygons.add(len(face_sizes))
    mesh.vertices.foreach_set("co", positions.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", corner_vertices.astype(np.int32))
    mesh.polygons.foreach_set("loop_start", (np.cumsum(face_sizes) - face_sizes).astype(np.int32))
    mesh.update(calc_edges=True)
    return mesh


def temporary_copy(undo_log: UndoLog, mesh: Mesh) -> Mesh:
    """Return a copy of an evaluated mesh, which is removed when the log is restored."""
    copy = undo_log.temporary(mesh.copy())
    if mesh.shape_keys and not copy.shape_keys:  # Blender has copied them too, and left them in the file.
        undo_log.temporary(next(keys for keys in bpy.data.shape_keys if keys.user == copy))
    return copy


def tangents_of(mesh: Mesh, uvs: Floats) -> Floats:
    """Return Blender's MikkTSpace tangents for these UVs, as (corners, 4) with the bitangent's sign last."""
    sizes = read(mesh.polygons, "loop_total", dtype=np.int32)
    corners = np.arange(len(uvs))
    with UndoLog() as undo_log:
        if sizes.max() <= 4:
            copy = temporary_copy(undo_log, mesh)
        else:  # Blender refuses larger faces, so those are cut into their triangles.
            is_large = np.repeat(sizes > 4, sizes)
            cut = read(mesh.loop_triangles, "loops", 3, np.int32)
            cut = cut[is_large[cut[:, 0]]]
            corners, vertices = np.concatenate([corners[~is_large], cut.ravel()]), corner_vertices_of(mesh)
            sizes = np.concatenate([sizes[sizes <= 4], np.full(len(cut), 3)])
            copy = temporary_mesh(undo_log, positions_of(mesh), vertices[corners], sizes)
            copy.shade_smooth()
            copy.normals_split_custom_set(normals_of(mesh, vertices)[corners])  # type: ignore[arg-type]
        copy.calc_tangents(uvmap=add_attribute(copy, "kitbake", uvs[corners]))
        tangents = np.zeros((len(uvs), 4), np.float32)
        tangents[corners] = np.column_stack([read(copy.loops, "tangent", 3), read(copy.loops, "bitangent_sign")])
    return np.nan_to_num(tangents)
