"""Evaluated meshes as arrays."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ...core.arrays import Floats, Ints
from ..blender.text import name_of
from ..samples import MeshData

MAX_UV_MAPS = 4  # The most that three.js reads.

# For each material: its number, and the colour attribute that it shows ("" for the default one).
MaterialTable = Mapping[Material, tuple[int, str | None]]


def read(collection: Any, attribute: str, width: int = 1, dtype: Any = np.float32) -> Floats:
    """Return one property of every item in a Blender collection, as (items,) or (items, width)."""
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(attribute, values)
    return values.reshape(-1, width) if width > 1 else values


@contextmanager
def mesh_of(evaluated: Any) -> Iterator[Mesh]:
    """Yield an evaluated object's geometry as a mesh, which is empty if it has none, and valid only in the block."""
    if evaluated.type == "MESH":
        yield evaluated.data
        return
    mesh: Any = evaluated.to_mesh()
    empty: Any = bpy.data.meshes.new("empty") if mesh is None else None
    try:
        yield mesh or empty
    finally:
        evaluated.to_mesh_clear()
        if empty is not None:
            bpy.data.meshes.remove(empty)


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


def normals_of(mesh: Mesh, corner_vertices: Ints) -> Floats:
    """Return the normal of each face corner in the object's space, as (corners, 3)."""
    if mesh.normals_domain == "POINT" and not mesh.has_custom_normals:
        return read(mesh.vertex_normals, "vector", 3).take(corner_vertices, axis=0)
    return read(mesh.corner_normals, "vector", 3)


def topology_of(mesh: Mesh, corner_vertices: Ints) -> bytes:
    """Return a hash of the vertex count, the corners and each face's material, since a primitive has only one."""
    materials = [material.original.session_uid if material else 0 for material in mesh.materials]
    digest = hashlib.sha256(ascii((len(mesh.vertices), materials)).encode() + corner_vertices.tobytes())
    digest.update(_attribute(mesh, "material_index", len(mesh.polygons), np.int32).tobytes())
    return digest.digest()


def uv_layers_of(mesh: Mesh) -> list[Any]:
    """Return the UV maps to export, with the one that renders first."""
    return sorted(mesh.uv_layers, key=lambda layer: not layer.active_render)[:MAX_UV_MAPS]


def materials_of(evaluated: Object, mesh: Mesh) -> list[Material | None]:
    """Return the original material of each slot, be it linked to the mesh or the object. An empty slot gives None."""
    found = list(mesh.materials)
    for number, material_slot in enumerate(evaluated.material_slots):
        if material_slot.link == "OBJECT" and number < len(found):
            found[number] = material_slot.material
    return [material.original if material else None for material in found]


def read_mesh_data(evaluated: Object, mesh: Mesh, table: MaterialTable) -> MeshData:
    """Read an evaluated mesh whole. Faces whose material is not in `table` get the material -1."""
    corner_vertices = corner_vertices_of(mesh)
    materials = materials_of(evaluated, mesh) or [None]
    shown = [table[material] if material and material in table else (-1, "") for material in materials]
    faces = read(mesh.loop_triangle_polygons, "value", dtype=np.int32)
    material_slots = np.clip(_attribute(mesh, "material_index", len(mesh.polygons), np.int32), 0, len(shown) - 1)
    colors = {number: _colors(mesh, name, corner_vertices) for number, name in shown if name is not None}
    return MeshData(
        positions=positions_of(mesh),
        normals=normals_of(mesh, corner_vertices),
        corner_vertices=corner_vertices,
        corner_creases=_creases(mesh, corner_vertices),
        triangles=read(mesh.loop_triangles, "loops", 3, np.int32),
        triangle_materials=np.array([number for number, _ in shown])[material_slots[faces]],
        uvs=tuple(np.nan_to_num(read(layer.uv, "vector", 2), posinf=0, neginf=0) for layer in uv_layers_of(mesh)),
        colors={number: values for number, values in colors.items() if values is not None},
        topology=topology_of(mesh, corner_vertices),
    )


def _attribute(mesh: Mesh, name: str, count: int, dtype: Any) -> Floats:
    """Return the values of a built-in attribute, or zeros where the mesh does not store it."""
    attribute = mesh.attributes.get(name)
    if attribute is None or len(attribute.data) != count:
        return np.zeros(count, dtype)
    return read(attribute.data, "value", dtype=dtype)


def _creases(mesh: Mesh, corner_vertices: Ints) -> Ints:
    """Return each corner's face where its vertex is on a sharp edge or a flat face, and else -1."""
    if mesh.normals_domain == "POINT" or not len(corner_vertices):
        return np.full(len(corner_vertices), -1)
    faces = np.repeat(np.arange(len(mesh.polygons)), read(mesh.polygons, "loop_total", dtype=np.int32))
    on_sharp_edge = np.zeros(len(mesh.vertices), dtype=bool)
    sharp_edges = _attribute(mesh, "sharp_edge", len(mesh.edges), bool)
    if sharp_edges.any():
        on_sharp_edge[read(mesh.edges, "vertices", 2, np.int32)[sharp_edges]] = True
    in_flat_face = _attribute(mesh, "sharp_face", len(mesh.polygons), bool)[faces]
    on_sharp_edge[corner_vertices[in_flat_face]] = True
    return np.where(on_sharp_edge[corner_vertices], faces, -1)


def _colors(mesh: Mesh, name: str, corner_vertices: Ints) -> Floats | None:
    """Return a colour attribute as (corners, 4), or None if it is missing. An empty name means the one that renders."""
    layers = list(mesh.color_attributes)
    if name:
        layers = [layer for layer in layers if name_of(layer) == name]
    elif 0 <= mesh.color_attributes.render_color_index < len(layers):
        layers = [layers[mesh.color_attributes.render_color_index]]
    if not layers:
        return None
    colors = np.nan_to_num(read(layers[0].data, "color", 4))
    return colors[corner_vertices] if layers[0].domain == "POINT" else colors
