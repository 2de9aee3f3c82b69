"""These edits change what is stored about a whole asset."""

from typing import Any

from bpy.types import Object

from ...core.problem import KitbakeError
from ..assets import Asset
from ..blender.text import name_of
from ..choices import AssetRecord
from ..storage.repair import place_of
from .session import EditSession, check_name


def own_record(session: EditSession, asset: Asset) -> AssetRecord:
    """Return the record with the asset's name, switch and mode. For a collection or the file it is none of a part's."""
    return session.record_at(asset.container or asset.top)


def change(session: EditSession, asset: Asset, **values: Any) -> None:
    """Set the asset's name, switch or mode. An empty name leaves the name to the rules."""
    if "name" in values:
        others = (other.name for other in session.library.assets if other is not asset)
        values["name"] = check_name(values["name"], others, "asset")
    vars(own_record(session, asset)).update(values)


def reset(session: EditSession, asset: Asset) -> None:
    """Leave the asset's name, switch and mode to the rules. Its clips and equipment stay as they are."""
    change(session, asset, name="", enabled=None, mode=None)


def make(session: EditSession, top: Object) -> None:
    """Make an asset of an object whatever the rules say, or raise KitbakeError if it is in no scene."""
    if not top.users_scene:
        raise KitbakeError("cannot-choose", name_of(top), "It is in no scene.", "Link it to a scene first.")
    session.record_at(top).enabled = True


def keep_bone(session: EditSession, asset: Asset, armature: Object, bone: str) -> None:
    """Mark a bone to be exported as a joint even if it deforms nothing."""
    release_bone(session, asset, armature, bone)
    session.record_of(asset).kept_bones.append(place_of(armature, bone))


def release_bone(session: EditSession, asset: Asset, armature: Object, bone: str) -> None:
    """Leave it to the rules whether a bone becomes a joint."""
    record = session.record_of(asset)
    released = place_of(armature, bone)
    record.kept_bones = [place for place in record.kept_bones if place != released]
