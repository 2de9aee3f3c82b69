"""The attributes that only a game's own shader reads, which `--attribute` names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.arrays import Floats
from ...core.names import unique_name
from ...core.problem import Problem, some
from ..baking.mesh_surface import MeshSurface
from ..blender import mesh_arrays
from ..blender.text import name_of
from .skin import vertex_weights


class KeptAttributes(NamedTuple):
    """These are the names to keep, sorted by what the meshes of one asset have under them."""

    colors: tuple[str, ...] = ()  # From COLOR_1 on.
    others: tuple[tuple[str, str], ...] = ()  # Each with its name in glTF.

    def read(self, surface: MeshSurface) -> tuple[tuple[Floats, ...], dict[str, Floats]]:
        """Return a mesh's colour layers, and its other attributes by their names in glTF, all by corner.

        A layer that it lacks is white, so that the next keeps its number.
        """
        colors = [_at_corners(surface, name) for name in self.colors]
        while colors and colors[-1] is None:
            colors.pop()
        white = np.ones((len(surface.mesh.loops), 4), np.float32) if colors else np.empty(0)
        others = {
            in_gltf: values for name, in_gltf in self.others if (values := _at_corners(surface, name)) is not None
        }
        return tuple(white if layer is None or layer.shape[1] < 4 else layer for layer in colors), others


def kept_attributes(names: Sequence[str], surfaces: Iterable[MeshSurface]) -> tuple[KeptAttributes, list[Problem]]:
    """Sort the names by what these meshes have, and warn of those that nothing in the file has."""
    if not names:
        return KeptAttributes(), []
    layers: list[str] = []
    known = set(attribute_names())
    for surface in surfaces:
        layers += map(name_of, surface.mesh.color_attributes)
        known.update(_names_on(surface.evaluated, surface.mesh))
    colors = tuple(name for name in dict.fromkeys(names) if _spelling(name, layers))
    others: dict[str, str] = {}
    for name in (name for name in dict.fromkeys(names) if name not in colors):
        others[name] = unique_name("_" + re.sub(r"\W", "_", name.upper()).lstrip("_"), others.values())
    remedy = f"Use one of these: {some(sorted(known), 12)}." if known else "Leave it out of --attribute."
    unknown = (name for name in others if not _spelling(name, known))
    problems = [
        Problem("no-attribute", name, "No mesh has an attribute or a vertex group of this name.", remedy)
        for name in unknown
    ]
    return KeptAttributes(colors, tuple(others.items())), problems


def attribute_names() -> list[str]:
    """Return the names of the attributes and vertex groups that artists have given the file's meshes."""
    meshes = (ob for ob in bpy.data.objects if ob.type == "MESH")
    return sorted({name for ob in meshes for name in _names_on(ob, ob.data)})


def _names_on(ob: Any, mesh: Any) -> Iterator[str]:
    yield from (
        name_of(attribute) for attribute in mesh.attributes if not (attribute.is_internal or attribute.is_required)
    )
    yield from map(name_of, ob.vertex_groups)


def _spelling(name: str, among: Iterable[str]) -> str:
    """Return the name as it is among these, if need be in another letter case, or else an empty text."""
    alike = sorted(other for other in among if other.casefold() == name.casefold())
    return name if name in alike else next(iter(alike), "")


def _at_corners(surface: MeshSurface, name: str) -> Floats | None:
    mesh, groups = surface.mesh, [name_of(group) for group in surface.evaluated.vertex_groups]
    name = _spelling(name, [*map(name_of, mesh.attributes), *groups])
    values = mesh_arrays.at_corners(mesh, name)
    if values is not None or name not in groups:
        return values
    vertices, _, weights = vertex_weights(mesh, [groups.index(name)])
    return np.bincount(vertices, weights, len(mesh.vertices)).astype(np.float32)[
        mesh_arrays.corner_vertices_of(mesh), None
    ]
