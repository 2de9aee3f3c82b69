"""Changes to what is stored about a whole asset."""

from typing import Any

from bpy.types import Object

from ...core.problem import KitbakeError
from ..assets import Asset
from ..blender.text import name_of
from ..storage.repair import place_of
from .session import EditSession


def change(scan: EditSession, asset: Asset, **values: Any) -> None:
    vars(scan.record_of(asset)).update(values)


def reset(scan: EditSession, asset: Asset) -> None:
    change(scan, asset, enabled=None, mode=None)


def make(scan: EditSession, top: Object) -> None:
    if not top.users_scene:
        raise KitbakeError("cannot-choose", name_of(top), "It is in no scene.", "Link it to a scene first.")
    scan.record_at(top).enabled = True


def keep_bone(scan: EditSession, asset: Asset, armature: Object, bone: str) -> None:
    release_bone(scan, asset, armature, bone)
    scan.record_of(asset).kept_bones.append(place_of(armature, bone))


def release_bone(scan: EditSession, asset: Asset, armature: Object, bone: str) -> None:
    record = scan.record_of(asset)
    record.kept_bones = [place for place in record.kept_bones if place != place_of(armature, bone)]
