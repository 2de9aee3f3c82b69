"""Which .blend file the parts of an asset are linked from."""

from pathlib import Path
from typing import Any

from bpy.types import Key, Object

from ..assets import Asset, Take
from ..blender.external_files import file_at
from ..blender.text import name_of, text_of
from .keyed_channels import actions_of


def rig_library(asset: Asset) -> Path | None:
    """Return the file that the asset's first armature, or else its top object, is linked from. None means local."""
    ob = next((ob for ob in asset.objects if ob.type == "ARMATURE"), asset.top)
    return library_of(ob) or library_of(ob.data)


def library_of(datablock: Any) -> Path | None:
    """Return the file that a datablock, or the original of a library override, is linked from. None means local."""
    if datablock is not None and datablock.override_library:
        datablock = datablock.override_library.reference
    if datablock is None or datablock.library is None:
        return None
    return file_at(text_of(datablock.library, "filepath"), datablock.library)


def original_name(ob: Object) -> str:
    """Return the object's name in the file that it is linked from. Blender often gives its override a number."""
    return name_of(ob.override_library.reference or ob) if ob.override_library else name_of(ob)


def is_linked(take: Take) -> bool:
    """Tell whether the take has actions, and none of them was made in this file."""
    actions = [action for binding in take.bindings for action, _ in actions_of(binding)]
    return bool(actions) and all(action.library for action in actions)


def shape_keys_of(ob: Object) -> Key | None:
    """Return the shape keys of the object's data, or None if it has none."""
    return getattr(ob.data, "shape_keys", None)
