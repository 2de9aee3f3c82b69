"""Custom properties as plain JSON values, and their limits."""

import math
import re
from typing import Any

from bpy.types import ID

from .text import name_of

MOST_VALUES = 10_000  # In one property; a text counts one for every eight letters.
DEEPEST = 16

# Blender's and common add-ons' own records, which lie among the artist's properties.
_BOOKKEEPING = re.compile(
    r"_.*|kitbake.*|cycles(_visibility|_curves)?|rig_id|rig_ui|rigify.*|arp_.*|wiggle.*|ant_landscape|hops|MM|"
    r"fast64|vs|yp|sb_props|booleans|luxcore|octane|vray|yafaray|gltf.*|glTF2ExportSettings|blenderkit.*|mmd_.*|vrm_addon.*"
)


class _UnfitError(Exception):
    """The value has no place in JSON, or is past the limits."""


def extras_of(datablock: Any) -> dict[str, Any]:
    """Return the artist's custom properties of a datablock or a bone, as glTF extras.

    Add-ons' records are left out, as are properties that JSON cannot hold and those past the limits.
    """
    try:
        keys = sorted(datablock.keys())
    except UnicodeDecodeError:
        return {}
    extras = {}
    for key in keys:
        registered = datablock.bl_rna.properties.get(key)
        if not _BOOKKEEPING.fullmatch(key) and not (registered and registered.is_runtime):
            try:
                extras[key] = _JsonConverter().plain(datablock[key], 0)
            except (_UnfitError, UnicodeError):
                continue
    return {key: value for key, value in extras.items() if value != {}}


def limits_of(owner: Any, name: str) -> tuple[float | None, float | None] | None:
    """Return the least and the most that keys and drivers can make a custom property, or None if it has no settings."""
    try:
        settings = owner.id_properties_ui(name).as_dict()
    except (TypeError, KeyError):  # It is a group or a list of them, or belongs to an add-on.
        return None
    return settings.get("min"), settings.get("max")


class _JsonConverter:
    """This converts one property, and counts its values against the limit."""

    def __init__(self) -> None:
        self._room = MOST_VALUES

    def plain(self, value: Any, depth: int) -> Any:
        """Return the value as JSON holds it, or raise `_UnfitError`. A datablock becomes its name."""
        self._room -= 1 + (len(value) // 8 if isinstance(value, str) else 0)
        if self._room < 0 or depth > DEEPEST or isinstance(value, bytes):
            raise _UnfitError
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, str):
            return value.encode("utf-8", "replace").decode()
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, ID):
            return name_of(value)
        if hasattr(value, "keys"):
            return {key: self.plain(value[key], depth + 1) for key in sorted(value.keys())}
        return [self.plain(item, depth + 1) for item in value]
