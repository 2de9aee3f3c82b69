"""An item that several actors share hangs on one of them in Blender. For an export it is lent to each of the others."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from bpy.types import Object
from mathutils import Matrix

from ..assets import Asset, Item
from ..blender.constraints import attachments, parent_bone_of
from ..blender.temporary_data import temporary_object
from ..discovery.excluded_objects import slot_name
from ..discovery.object_graph import ancestors_of, armatures_of
from .stage import Stage


class _Holder(NamedTuple):
    object: Object
    bone: str = ""


def lend_items(stage: Stage) -> None:
    """Move each item that another actor holds to the matching place on this one, until the stage is taken down."""
    asset = stage.asset
    own = {*asset.all_objects}
    for item in asset.items:
        foreign = [holder for holder in _holders(item) if holder.object not in own]
        pairs = ((there, here) for there in foreign if (here := _counterpart(asset, item, there)))
        if pair := next(pairs, None):
            there, here = pair
            _move(stage, item.top, there, here)
            for modifier in (m for mesh in item.meshes for m in mesh.modifiers if m.type == "ARMATURE"):
                if modifier.object == there.object and here.object.type == "ARMATURE":
                    stage.undo_log.set(modifier, "object", here.object)


def _holders(item: Item) -> Iterator[_Holder]:
    """Yield what may hold the item: the armatures that deform it, what it is attached to, and its parent."""
    top = item.top
    yield from (_Holder(rig) for mesh in item.meshes for rig in armatures_of(mesh))
    attached = [found for found in attachments(top.constraints) if found.target != top]
    yield from (_Holder(found.target, found.subtarget) for found in attached if found.target == attached[0].target)
    if top.parent:
        yield _Holder(top.parent, parent_bone_of(top))


def _counterpart(asset: Asset, item: Item, there: _Holder) -> _Holder | None:
    """Return the slot chosen for the item, else the slot, bone or armature that answers to the one that holds it."""
    rigs = [ob for ob in asset.objects if ob.type == "ARMATURE"]
    if any(ob in asset.objects for ob in ancestors_of(there.object)):
        return None
    if there.object.type == "ARMATURE" and not there.bone:
        bones = set(there.object.data.bones.keys())
        alike = (rig for rig in rigs if 2 * len(bones & set(rig.data.bones.keys())) > len(bones))
        return next(map(_Holder, alike), None)
    wanted = item.slot or slot_name(there.object).partition("@")[0]
    slots = (_Holder(slot.object, slot.bone) for slot in asset.slots if slot.name == wanted)
    namesakes = (_Holder(rig, there.bone) for rig in rigs if there.bone in rig.data.bones)
    return next(slots, None) or next(namesakes, None)


def _move(stage: Stage, top: Object, there: _Holder, here: _Holder) -> None:
    """Attach the item to `here` in place of `there`. It keeps its size, and how it sits in its holder."""
    marks = [_mark(stage, holder) for holder in (there, here)]
    stage.play(None)
    with closing(stage.steps([top, *marks], [stage.asset.scene.frame_start], simulate=False)) as steps:
        depsgraph = next(steps)
        held, old, new = (ob.evaluated_get(depsgraph).matrix_world.copy() for ob in (top, *marks))
    is_whole_rig = there.object.type == "ARMATURE" and not there.bone
    grip = temporary_object(stage.undo_log)
    grip.parent = marks[1]
    if is_whole_rig:
        grip.matrix_parent_inverse = old.inverted_safe() @ held
    else:
        grip.matrix_parent_inverse = new.inverted_safe() @ _unscaled(new) @ _unscaled(old).inverted() @ held
    constraint = top.constraints.new("COPY_TRANSFORMS")
    stage.undo_log.on_restore(top.constraints.remove, constraint)
    constraint.target = grip


def _mark(stage: Stage, holder: _Holder) -> Object:
    """Return a temporary empty that has the holder's world matrix."""
    mark = temporary_object(stage.undo_log)
    constraint = mark.constraints.new("COPY_TRANSFORMS")
    constraint.target, constraint.subtarget = holder.object, holder.bone
    return mark


def _unscaled(matrix: Matrix) -> Matrix:
    return Matrix.LocRotScale(*matrix.decompose()[:2], None)
