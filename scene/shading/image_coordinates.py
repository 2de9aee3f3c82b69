"""Where an image node looks its image up, if glTF can say so: a UV map, a texture transform and a sampler."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Depsgraph

from ...core.arrays import Floats
from .shader_values import PropertyPath, ShaderValue, affine_form, dependencies_in

_UV_RANGE = np.full(2, 16.0)  # How far from the origin coordinates have to be an affine function of the UVs.
_UNIT = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 0]])  # Two unit steps in UV space, and its origin.


@dataclass(frozen=True)
class ImageCoordinates:
    """Image coordinates are a UV map that is scaled, turned and moved. Equal ones stay equal in every clip."""

    uv_map: str  # Empty for the one that renders.
    extension: str  # As the node has it.
    at_rest: tuple[float, ...]  # `matrix` by rows.
    channels: tuple[PropertyPath, ...]
    vector: ShaderValue = field(compare=False)

    def matrix(self, depsgraph: Depsgraph | None = None) -> Floats:
        """Return (3, 2): where a unit step along U goes, where one along V goes, and where the origin goes."""
        return _matrix(self.vector, depsgraph)

    def transform(self, key: str, depsgraph: Depsgraph | None) -> Floats:
        """Return a value of KHR_texture_transform, whose origin is the image's top left corner."""
        _, along_v, origin = matrix = self.matrix(depsgraph)
        angle = _angle(self.vector, depsgraph)
        corner = origin + along_v
        offset, scale = np.array([corner[0], 1 - corner[1]]), np.diag(_unturned(matrix, angle))
        return {"offset": offset, "rotation": np.array([angle]), "scale": scale}[key]

    def stays_inside(self, uvs: Floats) -> bool:
        """Tell whether all of these (count, 2) UVs fall on the image."""
        along_u, along_v, origin = self.matrix()
        placed = uvs[:, :1] * along_u + uvs[:, 1:] * along_v + origin
        return bool((np.abs(placed - 0.5) <= 0.501).all())


def shared_coordinates(
    values: Iterable[ShaderValue], uv_name: Callable[[str], str] = lambda name: name
) -> ImageCoordinates | None:
    """Return the coordinates of the values' images, if all have the same and the values depend on nothing else.

    `uv_name` gives the name of the UV map that a node means.
    """
    found: set[ImageCoordinates | None] = set()
    for step in (step for value in values for step in value.steps):
        if step.kind == "TEX_IMAGE" and step.dependencies:
            coordinates = coordinates_of(step)
            found.add(coordinates and replace(coordinates, uv_map=uv_name(coordinates.uv_map)))
        elif step.dependencies - dependencies_in(step.parts):
            return None
    return found.pop() if len(found) == 1 else None


def coordinates_of(image: ShaderValue) -> ImageCoordinates | None:
    """Return the coordinates of an image's output, or None if glTF has no way to say them."""
    node, (vector,) = image.source.node, image.parts
    is_plain = node.projection == "FLAT" and node.image.source != "TILED" and _is_unmapped(node.texture_mapping)
    if not (is_plain and vector.is_known and len(vector.dependencies) == 1):
        return None
    ((_, name),) = vector.dependencies
    if not all(leaf.kind in ("", "UVMAP", "TEX_COORD") or _is_vector_attribute(leaf) for leaf in vector.leaves):
        return None
    if affine_form(vector, lambda _, uvs: np.pad(uvs, ((0, 0), (0, 1))), -_UV_RANGE, _UV_RANGE) is None:
        return None
    matrix = _matrix(vector, None)
    unturned = _unturned(matrix, _angle(vector, None))
    is_sheared = not np.allclose([unturned[0, 1], unturned[1, 0]], 0, atol=1e-5 * np.abs(unturned).max())
    if is_sheared or (vector.channels and node.extension == "CLIP"):
        return None
    return ImageCoordinates(name, node.extension, tuple(np.round(matrix, 7).ravel()), vector.channels, vector)


def _is_vector_attribute(leaf: ShaderValue) -> bool:
    """Tell whether the leaf is an Attribute node's vector, which is one more way to read a UV map."""
    return leaf.kind == "ATTRIBUTE" and leaf.source.node.attribute_type == "GEOMETRY" and not leaf.source.is_scalar


def _is_unmapped(mapping: object) -> bool:
    """Tell whether the Texture Mapping in a node's own properties does nothing."""
    numbers = (*mapping.translation, *mapping.rotation, *mapping.scale)
    axes = (mapping.mapping_x, mapping.mapping_y, mapping.mapping_z)
    return numbers == (0,) * 6 + (1,) * 3 and axes == ("X", "Y", "Z") and not (mapping.use_min or mapping.use_max)


def _matrix(vector: ShaderValue, depsgraph: Depsgraph | None) -> Floats:
    points = np.broadcast_to(vector.evaluate(depsgraph, lambda _: _UNIT), (3, 3))[:, :2]
    return np.vstack([points[:2] - points[2], points[2]])


def _angle(vector: ShaderValue, depsgraph: Depsgraph | None) -> float:
    """Return how far the Mapping nodes turn the UVs. Unlike an angle taken from the matrix, this never jumps."""
    mappings = (step for step in vector.steps if step.kind == "MAPPING")
    turns = (
        step.parts[-2].evaluate(depsgraph)[2] * (-1 if step.source.node.vector_type == "TEXTURE" else 1)
        for step in mappings
    )
    return float(sum(turns))


def _unturned(matrix: Floats, angle: float) -> Floats:
    cosine, sine = np.cos(angle), np.sin(angle)
    return matrix[:2] @ np.array([[cosine, -sine], [sine, cosine]])
