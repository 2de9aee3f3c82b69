"""Writes the `.import` file of a .glb, which Godot and the user also write to."""

import re

from ...core.model import Mesh, Model
from .imported import Imported
from .text import Properties, literal

SUFFIX = ".import"
SKIPPED = '[remap]\n\nimporter="skip"\n'
_NEW = '[remap]\n\nimporter="scene"\nimporter_version=1\ntype="PackedScene"\n\n[params]\n\n'
# Our scene has the animations, and a mesh that Godot compresses is off by a 65,000th of its size.
_FIRST = {"animation/import": False, "meshes/force_disable_compression": True}


def of_scene(imported: Imported, earlier: str) -> str:
    """Return the settings of a file that our scene holds. All of the `earlier` text stays that the scene can bear."""
    needed: dict[str, bool | int] = {}
    if imported.as_bones:
        needed = {"nodes/import_as_skeleton_bones": True, "gltf/naming_version": 2, "animation/import": False}
        needed["nodes/use_name_suffixes"] = imported.uses_suffixes
    if any(map(lacks_tangents, imported.model.meshes)):
        needed["meshes/ensure_tangents"] = False
    elif has_normal_maps(imported.model):
        needed["meshes/ensure_tangents"] = True
    if not _is_scene(earlier):
        earlier = _with(_NEW, _FIRST | {"nodes/use_name_suffixes": imported.uses_suffixes})
    elif imported.uses_suffixes:
        needed["nodes/use_name_suffixes"] = True
    return _with(earlier, needed)


def of_clip(earlier: str) -> str:
    """Return the settings of a file whose animation we convert. It is skipped, unless Godot imports it already."""
    return _with(earlier, {"meshes/ensure_tangents": False}) if "[params]" in earlier else earlier or SKIPPED


def lacks_tangents(mesh: Mesh) -> bool:
    """Tell whether Godot prints an error for each of the mesh's morph targets if it is asked to make tangents."""
    return any(primitive.target_positions is not None and not primitive.uvs for primitive in mesh.primitives)


def has_normal_maps(model: Model) -> bool:
    """Tell whether any of the model's materials needs tangents."""
    return any("normalTexture" in material for material in model.materials)


def _is_scene(text: str) -> bool:
    return "[params]" in text and bool(re.search(r'^importer\s*=\s*"scene"', text, re.MULTILINE))


def _with(text: str, settings: Properties) -> str:
    """Set values in the section `params`, which is the last, and leave every other line as it is."""
    for name, value in settings.items():
        line = f"{name}={literal(value)}"
        text, count = re.subn(rf"^{name}\s*=[^\r\n]*", line, text, flags=re.MULTILINE)
        if not count:
            text += f"{line}\n" if text.endswith("\n") else f"\n{line}\n"
    return text
