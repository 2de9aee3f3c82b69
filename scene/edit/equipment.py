"""Changes to an asset's items and slots."""

from collections.abc import Sequence
from typing import Any

from bpy.types import Object

from ...core.problem import KitbakeError
from ..assets import Asset, Item, Slot, Take
from ..blender.text import name_of
from ..storage.records import ItemRecord, SlotRecord, point_at
from ..storage.repair import place_of
from . import attach
from .session import EditSession, check_name

_GEOMETRY = {"MESH", "CURVE", "SURFACE", "FONT", "META"}
_SLOT = "slot."


def make_items(scan: EditSession, asset: Asset, objects: Sequence[Object]) -> None:
    """A child of another of `objects` comes with its parent."""
    below = {child for ob in objects if ob != asset.top for child in ob.children_recursive}
    tops = [ob for ob in objects if ob not in below and (ob != asset.top or len(objects) == 1)]
    for top in tops:
        _check_item(asset, top)
    for record in scan.records:
        if record.top.target != asset.top:
            record.items = [item for item in record.items if item.object.target not in tops]
    for top in tops:
        _item_record(scan, asset, top)


def reset_item(scan: EditSession, asset: Asset, item: Item) -> None:
    record = scan.record_of(asset)
    record.items = [each for each in record.items if each.object.target != item.top]


def change_item(scan: EditSession, asset: Asset, item: Item, **values: Any) -> None:
    if "name" in values:
        values["name"] = check_name(values["name"], (other.name for other in asset.items if other is not item), "item")
    vars(_item_record(scan, asset, item.top)).update(values)


def bind_item(scan: EditSession, asset: Asset, item: Item, take: Take | None, is_bound: bool) -> None:
    """With no take, to all clips or to none. An item of all clips is also one of those that come later."""
    everything = {each.name for each in asset.takes}
    bound, changed = everything if item.bound is None else set(item.bound), {take.name} if take else everything
    bound = bound | changed if is_bound else bound - changed
    takes = [each for each in asset.takes if each.name in bound]
    ids = None if bound == everything else [record.id for record in scan.clip_records_for(asset, takes)]
    _item_record(scan, asset, item.top).bound = ids


def choose_slot(scan: EditSession, asset: Asset, item: Item, slot: Slot | None) -> None:
    if slot and attach.follows_nothing(item):
        attach.hang_on_slot(item, slot)
    _item_record(scan, asset, item.top).slot = place_of(slot.object, slot.bone) if slot else None


def snap(scan: EditSession, asset: Asset, item: Item, slot: Slot) -> None:
    attach.snap_to_slot(item, slot)
    choose_slot(scan, asset, item, slot)


def add_slot(scan: EditSession, asset: Asset, armature: Object, bone: str, name: str) -> None:
    taken = [slot.name for slot in asset.slots]
    name = check_name(name, taken, "slot") or _free(bone, taken)
    _mark(scan, asset, attach.add_slot_empty(armature, bone, _SLOT + name), name)


def mark_slot(scan: EditSession, asset: Asset, empty: Object, name: str) -> None:
    if empty.type != "EMPTY" or empty.instance_collection or empty == asset.top:
        cause = "Only a plain empty, other than the asset's top object, can be a slot."
        raise KitbakeError("cannot-choose", name_of(empty), cause, "Select an empty, or add a slot at a bone.")
    taken = [slot.name for slot in asset.slots if slot.object != empty]
    _mark(scan, asset, empty, check_name(name, taken, "slot") or _free(name_of(empty).removeprefix(_SLOT), taken))


def rename_slot(scan: EditSession, asset: Asset, slot: Slot, name: str) -> None:
    chosen = check_name(name, (other.name for other in asset.slots if other is not slot), "slot")
    _mark(scan, asset, slot.object, chosen, slot.bone)


def remove_slot(scan: EditSession, asset: Asset, slot: Slot) -> None:
    """An empty that its name would still make a slot is deleted."""
    is_named = (slot.bone or name_of(slot.object)).startswith(_SLOT)
    if is_named and (slot.bone or slot.object.library or slot.object.override_library):
        cause = "Its name makes it a slot, and it cannot be deleted from here."
        raise KitbakeError("cannot-choose", slot.name, cause, f"Give it a name that does not start with '{_SLOT}'.")
    record, place = scan.record_of(asset), place_of(slot.object, slot.bone)
    record.slots = [each for each in record.slots if each.place != place]
    for item in record.items:
        item.slot = None if item.slot == place else item.slot
    if is_named:
        attach.delete_empty(slot.object)


def _mark(scan: EditSession, asset: Asset, ob: Object, name: str | None, bone: str = "") -> None:
    place = place_of(ob, bone)
    for record in scan.records:
        record.slots = [slot for slot in record.slots if slot.place != place]
    scan.record_of(asset).slots.append(SlotRecord(place, name))


def _free(name: str, taken: list[str]) -> str:
    return next(free for free in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if free not in taken)


def _item_record(scan: EditSession, asset: Asset, top: Object) -> ItemRecord:
    items = scan.record_of(asset).items
    if all(item.object.target != top for item in items):
        items.append(ItemRecord(point_at(top)))
    return next(item for item in items if item.object.target == top)


def _check_item(asset: Asset, top: Object) -> None:
    family = (top, *top.children_recursive)
    if asset.top in family:
        cause = f"'{asset.name}' cannot be its own item."
        raise KitbakeError("cannot-choose", name_of(top), cause, "Click the actor in the Assets list, then try again.")
    if not any(ob.type in _GEOMETRY or ob.instance_collection for ob in family):
        cause = "Neither it nor its children have geometry."
        raise KitbakeError("cannot-choose", name_of(top), cause, "Select the equipment's mesh.")
