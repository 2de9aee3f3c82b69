"""These edits change an asset's items and slots. They raise KitbakeError for what cannot be chosen."""

from collections.abc import Sequence
from typing import Any

from bpy.types import Object

from ...core.names import unique_name
from ...core.problem import KitbakeError, some
from ..assets import Asset, Item, Slot, Take
from ..blender.text import full_name, name_of
from ..choices import ItemRecord, Pointer, SlotRecord
from ..discovery.excluded_objects import slot_name, slot_name_in
from ..storage.repair import place_of
from . import attach
from .carriers import carrier_of
from .session import EditSession, check_name

_GEOMETRY = {"MESH", "CURVE", "SURFACE", "FONT", "META"}
_SLOT_PREFIX = "slot."


def make_items(session: EditSession, asset: Asset, objects: Sequence[Object]) -> None:
    """Make the objects items of the asset, and drop what other assets had chosen for them.

    A child of another of `objects` comes with its parent. The asset's top object is passed over, unless it is the only
    one.
    """
    below = {child for ob in objects if ob != asset.top for child in ob.children_recursive}
    tops = [ob for ob in objects if ob not in below and (ob != asset.top or len(objects) == 1)]
    for top in tops:
        _check_item(asset, top)
    for record in session.records:
        if record.top.target != asset.top:
            record.items = [item for item in record.items if item.object.target not in tops]
    for top in tops:
        _item_record(session, asset, top)


def reset_item(session: EditSession, asset: Asset, item: Item) -> None:
    """Forget what was chosen for the item. It stays an item only if its name makes it one."""
    record = session.record_of(asset)
    record.items = [each for each in record.items if each.object.target != item.top]


def change_item(session: EditSession, asset: Asset, item: Item, **values: Any) -> None:
    """Set fields of the item's record. An empty name leaves the name to the rules."""
    if "name" in values:
        values["name"] = check_name(values["name"], (other.name for other in asset.items if other is not item), "item")
    vars(_item_record(session, asset, item.top)).update(values)


def bind_item(session: EditSession, asset: Asset, item: Item, take: Take | None, is_bound: bool) -> None:
    """Show or hide the item in the take's clip, or with None in all clips.

    An item of all clips is also one of those that come later.
    """
    everything = {each.name for each in asset.takes}
    bound = everything if item.bound is None else set(item.bound)
    changed = {take.name} if take else everything
    bound = bound | changed if is_bound else bound - changed
    takes = [each for each in asset.takes if each.name in bound]
    ids = None if bound == everything else [record.id for record in session.clip_records_for(asset, takes)]
    _item_record(session, asset, item.top).bound = ids


def hide_part(session: EditSession, asset: Asset, item: Item, part: Object, is_hidden: bool) -> None:
    """Choose whether the item hides this mesh object of the body while it is worn."""
    if is_hidden and part not in asset.meshes:
        cause = f"It is no mesh object of the body of '{asset.name}', so no item can hide it."
        parts = some([full_name(mesh) for mesh in asset.meshes])
        remedy = f"Use one of: {parts}." if parts else "Link the body into this file first."
        raise KitbakeError("cannot-choose", name_of(part), cause, remedy)
    record = _item_record(session, asset, item.top)
    record.hides = [other for other in record.hides if other.target != part]
    if is_hidden:
        record.hides.append(Pointer(part))


def choose_slot(session: EditSession, asset: Asset, item: Item, slot: Slot | None) -> None:
    """Choose the item's slot, or with None leave it to the rules. An item that follows nothing is parented to it."""
    if slot and attach.follows_nothing(item):
        attach.hang_on_slot(item, slot)
    _item_record(session, asset, item.top).slot = place_of(slot.object, slot.bone) if slot else None


def snap(session: EditSession, asset: Asset, item: Item, slot: Slot) -> None:
    """Move the item onto the slot, parent it there, and choose that slot for it."""
    attach.snap_to_slot(item, slot)
    choose_slot(session, asset, item, slot)


def add_slot(session: EditSession, asset: Asset, armature: Object, bone: str, name: str) -> None:
    """Add an empty on the bone and make it a slot, which by default takes the bone's name."""
    taken = [slot.name for slot in asset.slots]
    name = check_name(name, taken, "slot") or unique_name(bone, taken)
    _mark(session, asset, attach.add_slot_empty(armature, bone, _SLOT_PREFIX + name), name)


def add_slot_at_item(session: EditSession, asset: Asset, item: Item, name: str) -> None:
    """Add a slot where the item is, on what carries it, and choose it for the item, whose name it takes by default.

    The item's objects are left as they are, so that no frame of any clip changes.
    """
    taken = [slot.name for slot in asset.slots]
    name = check_name(name, taken, "slot") or unique_name(item.name, taken)
    carrier, offset = carrier_of(asset, item)
    empty = attach.add_slot_empty(carrier.object, carrier.bone, _SLOT_PREFIX + name, offset)
    _mark(session, asset, empty, name)
    _item_record(session, asset, item.top).slot = place_of(empty)


def mark_slot(session: EditSession, asset: Asset, empty: Object, name: str) -> None:
    """Make a slot of an existing empty, which by default takes the empty's name."""
    if empty.type != "EMPTY" or empty.instance_collection or empty == asset.top:
        cause = "Only a plain empty, other than the asset's top object, can be a slot."
        raise KitbakeError("cannot-choose", name_of(empty), cause, "Select an empty, or add a slot at a bone.")
    taken = [slot.name for slot in asset.slots if slot.object != empty]
    name = check_name(name, taken, "slot") or unique_name(slot_name(empty) or name_of(empty), taken)
    _mark(session, asset, empty, name)


def rename_slot(session: EditSession, asset: Asset, slot: Slot, name: str) -> None:
    """Set what the game calls the slot. An empty name leaves that to the rules."""
    chosen = check_name(name, (other.name for other in asset.slots if other is not slot), "slot")
    _mark(session, asset, slot.object, chosen, slot.bone)


def remove_slot(session: EditSession, asset: Asset, slot: Slot) -> None:
    """Forget the slot, and delete its empty if the empty's name would still make it a slot."""
    is_named = slot_name_in(slot.bone) if slot.bone else slot_name(slot.object)
    if is_named and (slot.bone or slot.object.library or slot.object.override_library):
        cause = "Its name makes it a slot, and it cannot be deleted from here."
        remedy = f"Give it a name that does not start with '{_SLOT_PREFIX}'."
        raise KitbakeError("cannot-choose", slot.name, cause, remedy)
    place = place_of(slot.object, slot.bone)
    for record in session.records if is_named else [session.record_of(asset)]:
        record.slots = [each for each in record.slots if each.place != place]
        for item in record.items:
            if item.slot == place:
                item.slot = None
    if is_named:
        _forget(session, slot.object)
        attach.delete_empty(slot.object)


def _forget(session: EditSession, ob: Object) -> None:
    """Drop what was chosen for an object as an asset, as an item and as the target of an action."""
    session.records = [record for record in session.records if record.top.target != ob]
    for record in session.records:
        record.items = [item for item in record.items if item.object.target != ob]
        for clip in record.clips:
            clip.bindings = [binding for binding in clip.bindings if binding.owner.target != ob]


def _mark(session: EditSession, asset: Asset, ob: Object, name: str | None, bone: str = "") -> None:
    """Store the place as a slot of this asset and of no other."""
    place = place_of(ob, bone)
    for record in session.records:
        record.slots = [slot for slot in record.slots if slot.place != place]
    session.record_of(asset).slots.append(SlotRecord(place, name))


def _item_record(session: EditSession, asset: Asset, top: Object) -> ItemRecord:
    """Return the record of the item with this top object, which is added if there is none."""
    items = session.record_of(asset).items
    if all(item.object.target != top for item in items):
        items.append(ItemRecord(Pointer(top)))
    return next(item for item in items if item.object.target == top)


def _check_item(asset: Asset, top: Object) -> None:
    family = (top, *top.children_recursive)
    if asset.top in family:
        cause = f"'{asset.name}' cannot be its own item."
        raise KitbakeError("cannot-choose", name_of(top), cause, "Click the actor in the Assets list, then try again.")
    if not any(ob.type in _GEOMETRY or ob.instance_collection for ob in family):
        cause = "Neither it nor its children have geometry."
        raise KitbakeError("cannot-choose", name_of(top), cause, "Select the equipment's mesh.")
