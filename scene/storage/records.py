"""The artist's choices as they lie in the .blend file.

They are one plain custom property of the scene, not registered properties: any Blender reads those alike, with or
without the add-on. They are not on the objects, because a duplicate would copy them and a linked rig cannot hold any.
Field names and meanings are a file format: add fields with defaults, and raise VERSION for any other change.
"""

import dataclasses
import types
import typing
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import bpy
from bpy.types import ID, Key, Scene

from ...core.problem import KitbakeError
from ..assets import Mode
from ..blender import versions
from ..blender.text import name_of, text_of

KEY = "kitbake_choices"
VERSION = 1

# A material's nodes cannot be pointed at, and shape keys must not outlive their mesh: both go by their owner.
Part = Literal["", "node_tree", "shape_keys"]


@dataclass
class Pointer:
    target: ID | None = None  # Blender clears it when the datablock is removed.
    name: str = field(default="", compare=False)  # Its last known name, to report it by.


@dataclass
class Place:
    """An object, or a bone of it. Nothing can point at a bone, so a renamed one is known by where it rests."""

    object: Pointer
    bone: str = ""
    rest: list[float] = field(default_factory=list, compare=False)  # Head and tail in the armature's space.
    position: int = field(default=-1, compare=False)  # Among the armature's bones.


@dataclass
class BindingRecord:
    owner: Pointer
    action: Pointer
    part: Part = ""
    action_slot: int | None = None  # The slot's handle, which a renaming leaves alone.


@dataclass
class ClipRecord:
    id: int  # Unique in its asset.
    action: Pointer | None = None
    nla_track: str = ""
    first_strip: Pointer | None = None  # The action that `nla_track` starts with, to know a renamed track by.
    found_as: str = ""
    is_cut: bool = False
    name: str | None = None
    enabled: bool = True
    frames: list[float] | None = None
    loop: bool | None = None
    mode: Mode | None = None
    root_motion: bool | None = None
    bindings: list[BindingRecord] = field(default_factory=list)
    is_added: bool = False  # The rules did not find it.

    def unchanged(self) -> "ClipRecord":
        """The same clip, with all else left to the rules."""
        bare = ClipRecord(self.id, self.action, self.nla_track, self.first_strip, self.found_as, is_added=self.is_added)
        return dataclasses.replace(bare, is_cut=True, name=self.name, frames=self.frames) if self.is_cut else bare

    @property
    def is_changed(self) -> bool:
        return self != self.unchanged()

    def has_source_of(self, other: "ClipRecord") -> bool:
        return (self.action, self.nla_track, self.found_as) == (other.action, other.nla_track, other.found_as)


@dataclass
class SlotRecord:
    place: Place
    name: str | None = None


@dataclass
class ItemRecord:
    object: Pointer
    name: str | None = None
    slot: Place | None = None
    bound: list[int] | None = None  # Clip ids; None is all.
    mode: Mode | None = None


@dataclass
class AssetRecord:
    top: Pointer
    enabled: bool | None = None
    mode: Mode | None = None
    clips: list[ClipRecord] = field(default_factory=list)
    items: list[ItemRecord] = field(default_factory=list)
    slots: list[SlotRecord] = field(default_factory=list)
    kept_bones: list[Place] = field(default_factory=list)


def full_name(datablock: ID) -> str:
    """With its library's, if it is linked."""
    return text_of(datablock, "name_full")


def point_at(target: ID) -> Pointer:
    return Pointer(target, name_of(target))


def owner_of(datablock: ID) -> tuple[ID, Part]:
    if isinstance(datablock, Key):
        return datablock.user, "shape_keys"
    if datablock.is_embedded_data:
        owners = (*bpy.data.materials, *bpy.data.worlds, *bpy.data.lights, *bpy.data.textures)
        return next(owner for owner in owners if owner.node_tree == datablock), "node_tree"
    return datablock, ""


def part_of(owner: ID | None, part: str) -> Any:
    return getattr(owner, part, None) if part else owner


def load() -> list[AssetRecord]:
    """The records of all scenes. Raises KitbakeError for those of a newer Kitbake, and for damaged ones."""
    records: dict[ID | str, AssetRecord] = {}
    for scene in local_scenes():
        for record in _read(scene):
            records.setdefault(record.top.target or record.top.name, record)
    return list(records.values())


def save(records: list[AssetRecord]) -> None:
    """Each record goes into every scene that shows its asset, so that removing one of them loses nothing."""
    scenes = local_scenes()
    held: dict[Scene, list[Any]] = {scene: [] for scene in scenes}
    for record in records:
        if record != AssetRecord(record.top):
            showing = [scene for scene in getattr(record.top.target, "users_scene", ()) if scene in held]
            for scene in showing or scenes[:1]:
                held[scene].append(_encode(record))
    for scene, assets in held.items():
        versions.remove_custom_property(scene, KEY)
        if assets:
            scene[KEY] = {"version": VERSION, "assets": assets}


def copy(records: list[AssetRecord]) -> list[AssetRecord]:
    return typing.cast(list[AssetRecord], _decode(list[AssetRecord], _encode(records)))


def local_scenes() -> list[Scene]:
    return [scene for scene in bpy.data.scenes if not scene.library]


def _read(scene: Scene) -> list[AssetRecord]:
    if KEY not in scene:
        return []
    try:
        stored = scene[KEY].to_dict()
        if stored["version"] > VERSION:
            cause = f"Its choices were stored by a newer Kitbake (version {stored['version']}; this reads {VERSION})."
            raise KitbakeError("newer-choices", name_of(scene), cause, "Update Kitbake.")
        return typing.cast(list[AssetRecord], _decode(list[AssetRecord], stored["assets"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        remedy = f"Remove the scene's custom property '{KEY}' and choose again."
        raise KitbakeError("damaged-choices", name_of(scene), "Its stored choices cannot be read.", remedy) from error


def _encode(value: Any) -> Any:
    if isinstance(value, Pointer) and value.target:
        value = point_at(value.target)
    if dataclasses.is_dataclass(value):
        return {name: _encode(item) for name, item in vars(value).items() if item is not None}
    return [_encode(item) for item in value] if isinstance(value, list) else value


@cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, raw: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if raw is None else _decode(arguments[0], raw)
    if origin is list:
        return [_decode(arguments[0], item) for item in raw]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _decode(hint, raw[name]) for name, hint in _hints(kind).items() if name in raw})
    if kind in (bool, int, float):
        return kind(raw)
    if raw in arguments if origin is Literal else isinstance(raw, kind):
        return raw
    raise ValueError(raw)
