"""The records of the artist's choices are loaded from the .blend file here, and saved to it.

They are one plain custom property of the scene, not registered properties: any Blender reads those alike, with or
without the add-on. They are not on the objects, because a duplicate would copy them and a linked rig cannot hold any.
"""

import typing
from typing import Any

import bpy
from bpy.types import ID, Scene

from ...core.problem import KitbakeError
from ...formats.records import from_json, to_json
from ..blender import versions
from ..blender.text import name_of
from ..choices import AssetRecord

KEY = "kitbake_choices"
VERSION = 1


def load() -> list[AssetRecord]:
    """Return the records of all local scenes, one for each top object.

    Raises KitbakeError for those of a newer Kitbake, and for damaged ones.
    """
    records: dict[ID | str, AssetRecord] = {}
    for scene in local_scenes():
        for record in _read(scene):
            records.setdefault(record.top.target or record.top.name, record)
    return list(records.values())


def save(records: list[AssetRecord]) -> None:
    """Replace the stored records with those of `records` that are not empty.

    Each goes into every scene that shows its asset, so that removing one of the scenes loses nothing.
    """
    scenes = local_scenes()
    held: dict[Scene, list[Any]] = {scene: [] for scene in scenes}
    # Copying reads every target, so a removed one raises here, before anything is overwritten.
    for record in copy([record for record in records if not record.is_empty]):
        showing = [scene for scene in getattr(record.top.target, "users_scene", ()) if scene in held]
        for scene in showing or scenes[:1]:
            held[scene].append(to_json(record))
    for scene, assets in held.items():
        versions.remove_custom_property(scene, KEY)
        if assets:
            scene[KEY] = {"version": VERSION, "assets": assets}


def copy(records: list[AssetRecord]) -> list[AssetRecord]:
    """Return a deep copy that points at the same datablocks, under their present names."""
    return _decode(list[AssetRecord], to_json(records))


def local_scenes() -> list[Scene]:
    """Return the scenes that can be written to: those that are not linked from another file."""
    return [scene for scene in bpy.data.scenes if not scene.library]


def _read(scene: Scene) -> list[AssetRecord]:
    if KEY not in scene:
        return []
    try:
        stored = scene[KEY].to_dict()
        if stored["version"] > VERSION:
            cause = f"Its choices were stored by a newer Kitbake (version {stored['version']}; this reads {VERSION})."
            raise KitbakeError("newer-choices", name_of(scene), cause, "Update Kitbake.")
        return _decode(list[AssetRecord], stored["assets"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        remedy = f"Remove the scene's custom property '{KEY}' and choose again."
        raise KitbakeError("damaged-choices", name_of(scene), "Its stored choices cannot be read.", remedy) from error


def _decode(kind: Any, stored: Any) -> Any:
    return from_json(kind, stored, coerce=_coerce)


def _coerce(kind: Any, stored: Any) -> Any:
    """Read what a custom property holds more loosely than JSON: an integer for a boolean, an empty group for a list."""
    if kind in (bool, int, float):
        return kind(stored)
    if typing.get_origin(kind) is list:
        return _decode(kind, list(stored))
    raise ValueError
