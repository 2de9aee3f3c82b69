"""The export options that the panel has saved are read here. That needs no add-on to be enabled."""

from typing import Any

import bpy


def stored_options() -> dict[str, Any]:
    """Return what the open scene holds of `Scene.kitbake`: the options that were ever set, an enum as its position."""
    scene: Any = bpy.context.scene
    # Blender 5 keeps registered properties apart. An older file's stay among the custom ones too, and go out of date.
    holder = scene.bl_system_properties_get() if bpy.app.version >= (5, 0) else scene
    stored = None if holder is None else holder.get("kitbake")
    return stored.to_dict() if hasattr(stored, "to_dict") else {}  # type: ignore[union-attr]
