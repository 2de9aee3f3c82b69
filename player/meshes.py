"""This shows the runtime's surfaces as Panda3D geometry, with their materials."""

import io
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from panda3d import core as p3d
from PIL import Image

from ..core.arrays import Floats, Ints
from ..core.model import Primitive, Texture
from ..formats.gltf.materials import BASE_COLOR, EMISSION_STRENGTH, material_value, value_at
from ..runtime import Surface

_BASE = "/pbrMetallicRoughness/"
_TRANSFORM = f"{_BASE}baseColorTexture/extensions/KHR_texture_transform/"
_NO_MATERIAL: Mapping[str, Any] = {"pbrMetallicRoughness": {"baseColorFactor": [0.6, 0.6, 0.6, 1], "metallicFactor": 0}}
_LARGEST_TEXTURE = 2048
_FORMATS = ("PNG", "JPEG", "WEBP")
_NEAREST = 9728
_WRAPS = {33071: p3d.SamplerState.WM_clamp, 33648: p3d.SamplerState.WM_mirror}


def _vertex_format() -> Any:
    layout = p3d.GeomVertexFormat()
    moving = (("vertex", 3, p3d.Geom.C_point), ("normal", 3, p3d.Geom.C_normal))
    for columns in (moving, (("texcoord", 2, p3d.Geom.C_texcoord), ("tint", 4, p3d.Geom.C_other))):
        array = p3d.GeomVertexArrayFormat()
        for name, width, meaning in columns:
            array.add_column(name, width, p3d.Geom.NT_float32, meaning)
        layout.add_array(array)
    return p3d.GeomVertexFormat.register_format(layout)


class Triangles:
    """This is one piece of geometry under `parent`, whose vertices can be moved."""

    def __init__(self, parent: Any, triangles: Ints, uvs: Floats, colors: Floats) -> None:
        vertices = p3d.GeomVertexData("", _vertex_format(), p3d.Geom.UH_dynamic)
        vertices.set_num_rows(len(uvs))
        vertices.modify_array_handle(1).copy_data_from(np.hstack([uvs, colors], dtype=np.float32).tobytes())
        corners = p3d.GeomTriangles(p3d.Geom.UH_static)
        corners.set_index_type(p3d.Geom.NT_uint32)
        corners.modify_vertices().modify_handle().copy_data_from(triangles.astype(np.uint32).tobytes())
        geometry = p3d.Geom(vertices)
        geometry.add_primitive(corners)
        geometry.set_bounds(p3d.OmniBoundingVolume())
        node = p3d.GeomNode("")
        node.add_geom(geometry)
        self.path = parent.attach_new_node(node)

    def move(self, positions: Floats, normals: Floats | None) -> None:
        """Upload new (vertices, 3) positions and normals. Missing normals go up as zeros."""
        rows = np.hstack([positions, np.zeros_like(positions) if normals is None else normals], dtype=np.float32)
        self.path.node().modify_geom(0).modify_vertex_data().modify_array_handle(0).copy_data_from(rows.tobytes())


class Meshes:
    """This keeps geometry and textures for as long as they are shown. Texture files are looked for in `folder`."""

    def __init__(self, parent: Any, folder: Path) -> None:
        self._parent = parent
        self._folder = folder
        self._shown: dict[tuple[str | None, str, Primitive], Triangles] = {}
        self._textures: dict[Texture, Any] = {}

    def show(self, surfaces: Iterable[tuple[str | None, Surface, Mapping[str, Floats]]]) -> None:
        """Show only these surfaces. Each comes with its item, or None for the body, and its material's values."""
        before = self._shown
        self._shown = {}
        used: set[Texture] = set()
        for item, surface, values in surfaces:
            key = item, surface.mesh, surface.primitive
            shown = self._shown[key] = before.pop(key) if key in before else self._add(surface)
            shown.move(surface.positions, surface.normals)
            _set_values(shown.path, surface, values)
            used.update(surface.textures)
        for gone in before.values():
            gone.path.remove_node()
        self._textures = {texture: loaded for texture, loaded in self._textures.items() if texture in used}

    def _add(self, surface: Surface) -> Triangles:
        primitive, material = surface.primitive, surface.material or {}
        count = len(primitive.positions)
        layer = int(material_value(material, f"{_BASE}baseColorTexture/texCoord", 1)[0])
        uvs = primitive.uvs[layer] if 0 <= layer < len(primitive.uvs) else np.zeros((count, 2))
        colors = primitive.colors[0] if primitive.colors else np.ones((count, 4))
        added = Triangles(self._parent, primitive.triangles, uvs, colors)
        pointers = {"base": f"{_BASE}baseColor", "finish": f"{_BASE}metallicRoughness", "glow": "/emissive"}
        for name, pointer in pointers.items():
            number = value_at(material, f"{pointer}Texture/index")
            if isinstance(number, int) and 0 <= number < len(surface.textures):
                texture = surface.textures[number]
                if texture not in self._textures:
                    self._textures[texture] = _load(texture, self._folder)
                added.path.set_shader_input(f"{name}_texture", self._textures[texture])
        if material.get("alphaMode") == "BLEND":
            added.path.set_transparency(p3d.TransparencyAttrib.M_alpha)
        return added


def set_plain_material(path: Any) -> None:
    """Set what the shader reads below a node where a surface says nothing."""
    white = _texture_of(Image.new("RGBA", (1, 1), "white"))
    path.set_shader_inputs(base_texture=white, glow_texture=white, finish_texture=white, square=0.0, aside=0.0)
    path.set_shader_inputs(glow=(0, 0, 0), finish=(0, 1, 0, 0), u_from=(1, 0, 0), v_from=(0, 1, 0))


def _set_values(path: Any, surface: Surface, animated: Mapping[str, Floats]) -> None:
    """Hand a surface's material to the shader, with the `animated` values in place of the saved ones."""
    material = surface.material or _NO_MATERIAL

    def value(pointer: str, width: int = 1) -> list[float]:
        known = animated.get(pointer)
        if known is not None and known.size == width:
            return known.tolist()
        return material_value(material, pointer, width).tolist()

    (strength,) = value(EMISSION_STRENGTH)
    (angle,) = value(f"{_TRANSFORM}rotation")
    wide, high = value(f"{_TRANSFORM}scale", 2)
    sine, cosine = math.sin(angle), math.cos(angle)
    unlit = value_at(material, "/extensions/KHR_materials_unlit") is not None
    cutoff = value("/alphaCutoff") if material.get("alphaMode") == "MASK" else [-1.0]
    offset = value(f"{_TRANSFORM}offset", 2)
    path.set_shader_inputs(
        base_color=tuple(value(BASE_COLOR, 4)),
        glow=tuple(channel * strength for channel in value("/emissiveFactor", 3)),
        finish=(*value(f"{_BASE}metallicFactor"), *value(f"{_BASE}roughnessFactor"), float(unlit), *cutoff),
        u_from=(wide * cosine, high * sine, offset[0]),
        v_from=(-wide * sine, high * cosine, offset[1]),
    )
    culling = p3d.CullFaceAttrib
    behind = culling.M_cull_counter_clockwise if surface.mirrored else culling.M_cull_clockwise
    path.set_attrib(culling.make(culling.M_cull_none if material.get("doubleSided") else behind))


def _load(texture: Texture, folder: Path) -> Any:
    try:
        source = folder / texture.uri if texture.uri else io.BytesIO(texture.data)
        picture = Image.open(source, formats=_FORMATS).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        picture = Image.new("RGBA", (1, 1), "magenta")  # As Blender shows a missing image.
    picture.thumbnail((_LARGEST_TEXTURE, _LARGEST_TEXTURE))
    loaded = _texture_of(picture)
    states = p3d.SamplerState
    loaded.wrap_u, loaded.wrap_v = (
        _WRAPS.get(texture.sampler.get(key, 0), states.WM_repeat) for key in ("wrapS", "wrapT")
    )
    loaded.magfilter = states.FT_nearest if texture.sampler.get("magFilter") == _NEAREST else states.FT_linear
    loaded.minfilter = states.FT_linear_mipmap_linear
    return loaded


def _texture_of(picture: Image.Image) -> Any:
    """Make a texture of a picture. The top row comes first, so v runs downwards as in glTF."""
    texture = p3d.Texture()
    texture.setup_2d_texture(*picture.size, p3d.Texture.T_unsigned_byte, p3d.Texture.F_rgba8)
    texture.set_ram_image(picture.tobytes("raw", "BGRA"))
    return texture
