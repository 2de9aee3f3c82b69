"""Materials through Blender's own glTF add-on, on stand-in triangles."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Material

from ...core.model import Texture
from ...core.problem import KitbakeError
from ...formats.gltf.read import read_model
from ...formats.gltf.write import Json
from ..blender.text import name_of
from .image_files import has_pixels, is_plain_file, not_loaded
from .scratch_folder import ScratchFolder, scratch_folder
from .shader_graph import surface_input, surface_of
from .simplify_nodes import is_too_large, simplify

_ADDON = "io_scene_gltf2"
# What the add-on's operator raises, what reading its file back does, and a name that is not UTF-8.
_FAILURES = (RuntimeError, AttributeError, KeyError, KitbakeError, UnicodeError)
# An exception reaches us from the add-on only as text, and that of saving an image only in its log.
_OS_ERROR = re.compile(r"Error: \[(?:Errno|WinError) \d+\] ([^:\n]+)")
_NOT_SAVED = re.compile(r"could not be saved to|Could not write image|saving image: \[(?:Errno|WinError)")
_COPY_NOT_LOADED = re.compile(r"Image '(.+)\.\d+' does not have any image data")


class AddonError(Exception):
    """The add-on failed on one of the materials, through no fault of the machine. The message is its last word."""


@dataclass(frozen=True)
class MaterialUse:
    """This is a material together with the UV maps of a mesh that shows it."""

    material: Material
    uv_names: tuple[str, ...] = ()  # In TEXCOORD order. A texture that names none takes the first.


@dataclass(frozen=True)
class AddonMaterial:
    """This is what the add-on has made of a material."""

    material: Json
    textures: tuple[Texture, ...]  # Those that its indices refer to.
    simplified: tuple[str, ...]  # The names of the inputs that lost something in `simplify`.


def export_with_addon(uses: Sequence[MaterialUse]) -> list[AddonMaterial]:
    """Return each material as glTF, or raise `AddonError`.

    A failure of the machine raises KitbakeError or MemoryError, also where the add-on would go on without an image.
    """
    log = io.StringIO()
    with scratch_folder() as scratch:
        try:
            with redirect_stdout(log), redirect_stderr(log):
                exported = _export(uses, scratch)
        except _FAILURES as error:
            _raise_machine_failure(f"{log.getvalue()}\n{error}", scratch)
            lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
            raise AddonError(lines[-1][:200] if lines else "no message") from None
        _raise_machine_failure(log.getvalue(), scratch)
    return exported


def _raise_machine_failure(said: str, scratch: ScratchFolder) -> None:
    """Raise OSError, MemoryError or KitbakeError if what the add-on has said shows a failure of the machine."""
    if "MemoryError" in said:
        raise MemoryError
    if found := _OS_ERROR.search(said):
        raise OSError(None, found[1])
    if scratch.had_short_image or _NOT_SAVED.search(said):
        raise OSError(None, "Blender could not save all of an image")
    for stem in _COPY_NOT_LOADED.findall(said):  # The add-on loads an image again in order to convert it.
        for image in bpy.data.images:
            if name_of(image).startswith(stem) and image.has_data and is_plain_file(image):
                raise not_loaded(image)


def _export(uses: Sequence[MaterialUse], scratch: ScratchFolder) -> list[AddonMaterial]:
    made: list[ID] = []
    path = scratch.path / "materials.glb"
    try:
        # Not a scene of their own: the add-on switches the window to it, which resets hand-posed keyed values.
        collection = bpy.data.collections.new("Kitbake stand-ins")
        made.append(collection)
        stand_ins = [_add_stand_in(use, collection, made) for use in uses]
        bpy.context.scene.collection.children.link(collection)
        with _addon_enabled(), scratch.for_addon():
            _run_operator(collection.name, path)
    finally:
        bpy.data.batch_remove(made)
    path.open("rb").close()  # The reader would blame the file for an OSError.
    model = read_model(path)
    textures = tuple(_without_webp(texture, scratch) for texture in model.textures)
    by_name = {material["name"]: material for material in model.materials}
    return [AddonMaterial(by_name[name], textures, simplified) for name, simplified in stand_ins]


def _run_operator(collection: str, path: Path) -> None:
    window = bpy.context.window or bpy.data.window_managers[0].windows[0]
    # With no active object to see, the add-on leaves the mode alone.
    with bpy.context.temp_override(window=window, active_object=None, object=None):
        bpy.ops.export_scene.gltf(
            filepath=str(path),
            export_format="GLB",
            collection=collection,
            use_active_scene=True,
            export_current_frame=True,
            export_animations=False,
            export_skins=False,
            export_morph=False,
            export_normals=False,
            export_vertex_color="NONE",
            **_default_options(),
        )


def _default_options() -> dict[str, Any]:
    """Return the defaults of the options that matter here, whatever the user last exported with."""
    names = ["export_materials", "export_image_format", "export_image_add_webp", "export_keep_originals"]
    names += ("use_selection", "use_visible", "use_renderable", "use_active_collection", "export_texcoords")
    names += ("export_draco_mesh_compression_enable", "export_use_gltfpack", "export_extras", "will_save_settings")
    operator: Any = bpy.ops.export_scene.gltf
    properties = operator.get_rna_type().properties
    return {name: properties[name].default for name in names if name in properties}


@contextmanager
def _addon_enabled() -> Iterator[None]:
    import addon_utils  # It can be found only once bpy has been imported.

    state: Any = addon_utils.check(_ADDON)
    listed, loaded = state
    was_dirty = bpy.context.preferences.is_dirty
    if not loaded:
        addon_utils.enable(_ADDON, default_set=True)  # It cannot register without an entry in the preferences.
    try:
        yield
    finally:
        if not loaded:
            addon_utils.disable(_ADDON, default_set=False)
            if not listed:
                addon_utils.disable(_ADDON, default_set=True)
            bpy.context.preferences.is_dirty = was_dirty


def _add_stand_in(use: MaterialUse, collection: Any, made: list[ID]) -> tuple[str, tuple[str, ...]]:
    """Add a triangle with a copy of the material, and note the new datablocks in `made`.

    Return the copy's name, and those of the inputs that lost something in it.
    """
    material = use.material.copy()
    made.append(material)
    material.name = f"Kitbake stand-in {len(made)}"
    material.animation_data_clear()
    material.node_tree.animation_data_clear()
    simplified = simplify(use.material, material.node_tree) if is_too_large(material.node_tree) else ()
    _rewire(material)
    mesh = bpy.data.meshes.new(material.name)
    made.append(mesh)
    mesh.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [], [(0, 1, 2)])
    for name in use.uv_names or ("UVMap",):
        mesh.uv_layers.new(name=name)
    mesh.materials.append(material)
    made.append(bpy.data.objects.new(material.name, mesh))
    collection.objects.link(made[-1])
    return material.name, simplified


def _rewire(material: Material) -> None:
    """Turn a copy into a set-up that the add-on knows: one output, a Principled BSDF, no missing images."""
    tree = material.node_tree
    output = surface_input(material).node
    for node in list(tree.nodes):
        is_blank = node.type == "TEX_IMAGE" and (node.mute or not has_pixels(node.image))
        if is_blank or (node.type == "OUTPUT_MATERIAL" and node != output):
            tree.nodes.remove(node)
    output.target = "ALL"
    output.is_active_output = True
    surface = surface_of(material)
    shader = surface.lit or surface.emission
    if shader is None or shader.output.groups:
        return
    node = shader.output.node
    if node.type != "BSDF_PRINCIPLED":
        old = node
        node = tree.nodes.new("ShaderNodeBsdfPrincipled")
        renamed = {"Color": "Emission Color" if old.type == "EMISSION" else "Base Color"}
        for socket in old.inputs:
            if socket.is_linked and socket.name in ("Color", "Base Color", "Normal", "Roughness"):
                tree.links.new(socket.links[0].from_socket, node.inputs[renamed.get(socket.name, socket.name)])
        node.inputs["Emission Strength"].default_value = float(old.type == "EMISSION")
        for link in old.outputs[0].links:
            tree.links.new(node.outputs[0], link.to_socket)
    for share in shader.shares:
        usable = share.is_opacity and not share.inverted and not share.factor.groups
        if usable and share.factor.socket.is_linked and not node.inputs["Alpha"].is_linked:
            tree.links.new(share.factor.socket.links[0].from_socket, node.inputs["Alpha"])


def _without_webp(texture: Texture, scratch: ScratchFolder) -> Texture:
    """Return the texture as PNG if it is WebP, which would make the file require an extension."""
    if texture.mime_type != "image/webp":
        return texture
    with scratch.image_folder() as folder:
        webp, png = Path(folder, "image.webp"), Path(folder, "image.png")
        webp.write_bytes(texture.data)
        image = bpy.data.images.load(str(webp))
        try:
            image.update()
            image.file_format = "PNG"
            image.save(filepath=str(png))
        finally:
            bpy.data.images.remove(image)
        return replace(texture, mime_type="image/png", data=png.read_bytes())
