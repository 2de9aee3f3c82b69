"""What Blender shows of an object that no file will."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...core.problem import Problem
from ..animation.keyed_channels import KeyedChannels
from ..blender.text import name_of, text_of
from .modifier_stack import may_change

_AS_NODES = "Make the instances with geometry nodes, or make them real (Object > Apply)."


def omissions(ob: Object, keyed: KeyedChannels) -> Iterator[Problem]:
    """Yield a warning for each of the object's instances, particles, moving UVs or caches that the export will lack."""
    name = name_of(ob)
    if ob.instance_type in ("VERTS", "FACES") and ob.children:
        yield Problem("left-out", name, "The instances of its children are not exported.", _AS_NODES, object=name)
    for modifier in (modifier for modifier in ob.modifiers if modifier.show_viewport):
        label = f"the modifier '{name_of(modifier)}'"
        if _shows_particles(modifier):
            yield Problem("left-out", name, f"The particles of {label} are not exported.", _AS_NODES, object=name)
        elif modifier.type == "UV_WARP" and may_change(modifier, ob, keyed):
            cause = f"UVs are exported as they are at rest, though {label} may move them."
            yield Problem("left-out", name, cause, "Animate a Mapping node in the material.", object=name)
        elif (path := _cache_path(modifier)) and not Path(path).exists():
            cause = f"The file that {label} plays is missing: {path}."
            yield Problem("missing-cache", name, cause, "Use File > External Data > Find Missing Files.", object=name)


def _shows_particles(modifier: Any) -> bool:
    settings = modifier.particle_system.settings if modifier.type == "PARTICLE_SYSTEM" else None
    if settings is None or settings.render_type not in ("OBJECT", "COLLECTION"):
        return False
    return bool(settings.instance_object if settings.render_type == "OBJECT" else settings.instance_collection)


def _cache_path(modifier: Any) -> str:
    """Return the absolute path of the one file that the modifier plays, or an empty text if there is none."""
    holder = modifier if modifier.type == "MESH_CACHE" else getattr(modifier, "cache_file", None)
    if holder is None or getattr(holder, "is_sequence", False) or not (path := text_of(holder, "filepath")):
        return ""
    return bpy.path.abspath(path, library=holder.id_data.library)
