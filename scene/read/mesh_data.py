"""Evaluated meshes as plain data."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ...core.arrays import Ints
from ..baking.mesh_surface import MeshSurface
from ..blender import mesh_arrays
from ..blender.mesh_arrays import built_in, read
from ..materials.export_materials import MAX_UV_MAPS, MaterialUse
from ..samples import MeshData
from .kept_attributes import KeptAttributes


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


def topology_of(mesh: Mesh, corner_vertices: Ints) -> bytes:
    """Return a hash of the vertex count, the corners and each face's material, since a primitive has only one."""
    materials = [material.original.session_uid if material else 0 for material in mesh.materials]
    digest = hashlib.sha256(ascii((len(mesh.vertices), materials)).encode() + corner_vertices.tobytes())
    digest.update(built_in(mesh, "material_index", len(mesh.polygons), np.int32).tobytes())
    return digest.digest()


def materials_of(evaluated: Object, mesh: Mesh) -> tuple[list[Material | None], Ints]:
    """Return the mesh's original materials, each once and with None for an empty slot, and which one each face has.

    A slot may be linked to the mesh or to the object.
    """
    in_slots = list(mesh.materials) or [None]
    for number, material_slot in enumerate(evaluated.material_slots):
        if material_slot.link == "OBJECT" and number < len(mesh.materials):
            in_slots[number] = material_slot.material
    originals = [material.original if material else None for material in in_slots]
    materials = list(dict.fromkeys(originals))
    slots = np.clip(built_in(mesh, "material_index", len(mesh.polygons), np.int32), 0, len(originals) - 1)
    return materials, np.array([materials.index(material) for material in originals])[slots]


def read_mesh_data(surface: MeshSurface, uses: Mapping[Any, MaterialUse], kept: KeptAttributes) -> MeshData:
    """Read an evaluated mesh whole. Faces whose material is not among the `uses` get the material -1."""
    mesh = surface.mesh
    corner_vertices = mesh_arrays.corner_vertices_of(mesh)
    materials, face_materials = materials_of(surface.evaluated, mesh)
    numbers = np.array([uses[material].number if material in uses else -1 for material in materials])
    shown = {int(numbers[n]): uses.get(materials[n]) for n in np.flatnonzero(np.bincount(face_materials))}
    usual = surface.uv_names[:MAX_UV_MAPS]
    further_colors, attributes = kept.read(surface)
    uv_map = cache(lambda name: mesh_arrays.uvs_of(mesh, name))
    tangents_for = cache(lambda name: mesh_arrays.tangents_of(mesh, uv_map(name)))

    material_uvs, colors, tangents, has_lost_layout = {}, {}, {}, False
    for number, use in shown.items():
        if use is None:
            tint = mesh_arrays.at_corners(mesh, mesh_arrays.rendered_color_layer(mesh))
        else:
            tint = use.tint.at_corners(surface) if use.tint else None
            fits = use.layout is not None and len(use.layout) == len(corner_vertices)
            layout: Any = use.layout if fits else uv_map("")
            has_lost_layout |= use.layout is not None and not fits
            if use.uv_maps != usual:
                material_uvs[number] = tuple(layout if name is None else uv_map(name) for name in use.uv_maps)
            for name in use.tangents:
                tangents[number] = mesh_arrays.tangents_of(mesh, layout) if name is None else tangents_for(name)
        if tint is not None or further_colors:
            colors[number] = (np.ones_like(further_colors[0]) if tint is None else tint, *further_colors)
    return MeshData(
        positions=mesh_arrays.positions_of(mesh),
        normals=mesh_arrays.normals_of(mesh, corner_vertices),
        corner_vertices=corner_vertices,
        corner_creases=_creases(mesh, corner_vertices),
        triangles=read(mesh.loop_triangles, "loops", 3, np.int32),
        triangle_materials=numbers[face_materials[read(mesh.loop_triangle_polygons, "value", dtype=np.int32)]],
        uvs=tuple(map(uv_map, usual)),
        colors=colors,
        topology=topology_of(mesh, corner_vertices),
        material_uvs=material_uvs,
        tangents=tangents,
        attributes=attributes,
        has_lost_layout=has_lost_layout,
    )


def _creases(mesh: Mesh, corner_vertices: Ints) -> Ints:
    """Return each corner's face where its vertex is on a sharp edge or a flat face, and else -1."""
    if mesh.normals_domain == "POINT" or not len(corner_vertices):
        return np.full(len(corner_vertices), -1)
    faces = mesh_arrays.corner_faces_of(mesh)
    on_sharp_edge = np.zeros(len(mesh.vertices), dtype=bool)
    sharp_edges = built_in(mesh, "sharp_edge", len(mesh.edges), bool)
    if sharp_edges.any():
        on_sharp_edge[read(mesh.edges, "vertices", 2, np.int32)[sharp_edges]] = True
    in_flat_face = built_in(mesh, "sharp_face", len(mesh.polygons), bool)[faces]
    on_sharp_edge[corner_vertices[in_flat_face]] = True
    return np.where(on_sharp_edge[corner_vertices], faces, -1)
