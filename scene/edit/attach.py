"""Edits to the artist's objects that the Equipment panel offers."""

from collections.abc import Iterable

import bpy
from bpy.types import Object, ViewLayer
from mathutils import Matrix

from ...core.problem import KitbakeError
from ..assets import Asset, Item, Slot
from ..blender.constraints import PLACING_TYPES, parent_bone_of
from ..blender.text import name_of
from .carriers import Place

_EMPTY_SIZE = 0.2  # Of a slot on no bone, in the world.


def add_slot_empty(parent: Object, bone: str, name: str, offset: Matrix | None = None) -> Object:
    """Add an empty on the object or its bone's head, moved and turned by `offset` in that space, and return it.

    It is unscaled in the world, so an item fits rigs of any scale.
    """
    empty = bpy.data.objects.new(name, None)
    editable = (c for c in parent.users_collection if not c.library and not c.override_library)
    next(editable, bpy.context.scene.collection).objects.link(empty)
    _parent(empty, parent, bone)
    if offset is not None:
        empty.location, empty.rotation_euler = offset.translation, offset.decompose()[1].to_euler()
    size = parent.matrix_world.median_scale or 1.0
    empty.scale = (1 / size,) * 3
    empty.empty_display_type = "ARROWS"
    empty.show_in_front = True
    empty.empty_display_size = parent.data.bones[bone].length * size if bone else _EMPTY_SIZE
    return empty


def delete_empty(empty: Object) -> None:
    """Delete an empty. Its children stay where they are, and follow what it followed."""
    for child in empty.children:
        inverse = empty.matrix_parent_inverse if empty.parent else Matrix.Identity(4)
        inverse = inverse @ empty.matrix_basis @ child.matrix_parent_inverse
        child.parent = empty.parent
        if empty.parent:
            child.parent_type, child.parent_bone = empty.parent_type, empty.parent_bone
            child.matrix_parent_inverse = inverse
        else:
            child.matrix_basis = inverse @ child.matrix_basis
    bpy.data.objects.remove(empty)


def slot_name(asset: Asset, item: Item) -> str | None:
    """Return the slot that was chosen for the item, else the one that it is a child of, else None."""
    parent = (item.top.parent, parent_bone_of(item.top))
    return item.slot or next((slot.name for slot in asset.slots if (slot.object, slot.bone) == parent), None)


def follows_nothing(item: Item) -> bool:
    """Tell whether the item has no parent, constraint, animation or outside armature that could move it."""
    return not (item.top.parent or item.top.constraints or item.top.animation_data or is_skinned(item))


def hang_on_slot(item: Item, slot: Slot) -> None:
    """Make the item ride the slot from where it is now, or raise `KitbakeError` if it cannot."""
    _check_movable(item, slot)
    _parent(item.top, slot.object, slot.bone)
    item.top.matrix_parent_inverse = item.top.matrix_parent_inverse @ _world(slot).inverted_safe()


def snap_to_slot(item: Item, slot: Slot) -> None:
    """Put the item's origin and axes on the slot's, or raise `KitbakeError` if it cannot go there.

    It keeps its size. The constraints that held it elsewhere are switched off.
    """
    _check_movable(item, slot)
    sizes = zip(item.top.matrix_world.to_scale(), _world(slot).to_scale(), strict=True)
    scale = [own / abs(other) if other else own for own, other in sizes]
    for constraint in item.top.constraints:
        if constraint.type in PLACING_TYPES:  # At influence 0 too, since a clip may key it.
            constraint.enabled = False
    _parent(item.top, slot.object, slot.bone)
    item.top.matrix_basis = Matrix.Diagonal((*scale, 1))


def is_shown(meshes: Iterable[Object]) -> bool:
    """Tell whether any of these objects is visible in the viewport."""
    return any(mesh.visible_get() for mesh in meshes)


def show(item: Item, shown: bool, view_layer: ViewLayer) -> None:
    """Open or close the eye of each of the item's objects. Showing also enables its local meshes in viewports."""
    present = set(view_layer.objects)
    for part in item.objects:
        if part in present:
            part.hide_set(not shown)
        if shown and part in item.meshes and part.hide_viewport and not part.library:
            part.hide_viewport = False


def _world(slot: Slot) -> Matrix:
    return Place(slot.object, slot.bone).world


def _parent(child: Object, parent: Object, bone: str) -> None:
    """Make `child` a child whose own transform counts from the parent's origin, or from the bone's head."""
    child.parent = parent
    child.parent_type = "BONE" if bone else "OBJECT"
    child.parent_bone = bone
    inverse = Matrix.Identity(4)
    if bone:  # Blender hangs a child from the bone's tail, or from where the bone has moved since rest.
        rest = parent.data.bones[bone]
        inverse = rest.matrix_local if rest.use_relative_parent else Matrix.Translation((0, -rest.length, 0))
    child.matrix_parent_inverse = inverse


def is_skinned(item: Item) -> bool:
    """Tell whether an armature that is no part of the item deforms one of its meshes."""
    modifiers = (modifier for mesh in item.meshes for modifier in mesh.modifiers if modifier.type == "ARMATURE")
    return any(modifier.object and modifier.object not in item.objects for modifier in modifiers)


def is_rigged(asset: Asset, item: Item) -> bool:
    """Tell whether the item has an armature of its own that one of the asset's clips animates."""
    played = {binding.datablock for take in asset.takes for binding in take.bindings}
    return not is_skinned(item) and any(ob.type == "ARMATURE" and ob in played for ob in item.objects)


def _check_movable(item: Item, slot: Slot) -> None:
    if item.top.library:
        raise KitbakeError("cannot-attach", item.name, "It is linked from another file.", "Make a library override.")
    if is_skinned(item):
        cause = "An armature deforms it, so on a slot it would move twice."
        raise KitbakeError("cannot-attach", item.name, cause, "Remove its Armature modifier first.")
    if slot.object == item.top or slot.object in item.top.children_recursive:
        cause = f"The slot '{name_of(slot.object)}' is part of the item."
        raise KitbakeError("cannot-attach", item.name, cause, "Choose a slot of the actor.")
