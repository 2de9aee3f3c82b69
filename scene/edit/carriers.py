"""This finds the bone or object that carries an item, and where the item lies on it."""

from typing import NamedTuple, cast

import bpy
import numpy as np
from bpy.types import Mesh, Object
from mathutils import Matrix

from ...core.problem import KitbakeError
from ..assets import Asset, Item
from ..blender.constraints import attachments, followed, parent_bone_of
from ..blender.temporary_data import transform_watcher
from ..blender.text import name_of
from ..blender.undo_log import UndoLog
from ..discovery.object_graph import armatures_of
from ..read.skin import vertex_weights


class Place(NamedTuple):
    """A place is an object, or a bone of it."""

    object: Object
    bone: str = ""

    @property
    def world(self) -> Matrix:
        """Return where it is on this frame, in Blender's world. For a bone that is its head."""
        world = self.object.matrix_world
        return world @ self.object.pose.bones[self.bone].matrix if self.bone else world


def carrier_of(asset: Asset, item: Item) -> tuple[Place, Matrix]:
    """Return what carries the item on this frame, and the item's origin and axes in that place's space.

    Raises KitbakeError if no one bone or object of the asset carries it.
    """
    if carrier := _weighted_bone(item):
        _evaluate(item.top, carrier.object)
        rest = carrier.object.matrix_world @ carrier.object.data.bones[carrier.bone].matrix_local
        return carrier, rest.inverted_safe() @ item.top.matrix_world
    for held in _places_of(item):
        if carrier := _carrier_above(asset, held):
            _evaluate(held.object, carrier.object)
            return carrier, carrier.world.inverted_safe() @ held.world
    cause = f"No bone or object of '{asset.name}' carries it."
    remedy = "Parent it to a bone first, or add a slot at a bone and choose that for it."
    raise KitbakeError("cannot-attach", item.name, cause, remedy)


def _evaluate(*objects: Object) -> None:
    """Bring the objects' matrices up to date, which Blender leaves undone while they are disabled in viewports."""
    with UndoLog() as undo_log:
        bpy.context.scene.collection.objects.link(transform_watcher(undo_log, list(objects)))
        bpy.context.view_layer.update()


def _weighted_bone(item: Item) -> Place | None:
    """Return the one bone outside the item that has its weights, or None if none has. Several raise KitbakeError."""
    bones: set[Place] = set()
    for mesh in (ob for ob in item.meshes if ob.type == "MESH"):
        for rig in (rig for rig in armatures_of(mesh) if rig not in item.objects):
            deforming = {name_of(bone) for bone in rig.data.bones if bone.use_deform}
            groups = [group for group in mesh.vertex_groups if name_of(group) in deforming]
            _, weighted, _ = vertex_weights(cast(Mesh, mesh.data), [group.index for group in groups])
            bones.update(Place(rig, name_of(groups[position])) for position in np.unique(weighted))
    if len(bones) > 1:
        cause = "Several bones deform it, so no one slot can carry it."
        raise KitbakeError("cannot-attach", item.name, cause, "Leave its slot on Auto: a skinned item needs none.")
    return next(iter(bones), None)


def _places_of(item: Item) -> list[Place]:
    """Return all by which the item may be held: root bones that a constraint attaches, its top, its armatures."""
    rigs = [ob for ob in item.objects if ob.type == "ARMATURE"]
    roots = [Place(rig, name_of(bone)) for rig in rigs for bone in rig.data.bones if not bone.parent]
    held_roots = [root for root in roots if _holder(root) not in (None, Place(root.object))]
    return [*held_roots, Place(item.top), *map(Place, rigs)]


def _carrier_above(asset: Asset, held: Place) -> Place | None:
    """Return the asset's nearest bone or moving object above the place. Equipment is passed over."""
    equipment = {ob for item in asset.items for ob in item.objects}
    own = set(asset.all_objects) - equipment
    played = {binding.datablock for take in asset.takes for binding in take.bindings}
    seen = {held}
    place = _holder(held)
    while place and place not in seen:
        ob = place.object
        if ob in own and (place.bone or ob in played or ob.animation_data or ob.constraints or not _holder(place)):
            return place
        seen.add(place)
        place = _holder(place)
    return None


def _holder(place: Place) -> Place | None:
    """Return what a place moves with: a constraint's target, else its parent. Vertices give None."""
    ob = place.object
    if place.bone:
        held = [each for each in attachments(ob.pose.bones[place.bone].constraints) if each.constraint.influence]
        parent: Place | None = Place(ob)
    else:
        held = followed(ob, lambda _constraint, _property: False)
        is_on_vertices = ob.parent_type.startswith("VERTEX")
        parent = _existing(ob.parent, parent_bone_of(ob)) if ob.parent and not is_on_vertices else None
    return _existing(held[0].target, held[0].subtarget) if held else parent


def _existing(ob: Object, bone: str) -> Place | None:
    """Return the place, or None if `bone` names a vertex group or a bone that is gone."""
    return Place(ob, bone) if not bone or (ob.pose and bone in ob.pose.bones) else None
