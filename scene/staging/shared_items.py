"""An item that several actors share hangs on one of them in Blender. For an export it is lent to each of the others."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from bpy.types import Object
from mathutils import Matrix

from ..assets import Asset, Item
from ..blender.constraints import attachments
from ..blender.temporary_data import temporary_object
from ..blender.text import text_of
from ..discovery.excluded_objects import slot_name
from ..discovery.object_graph import ancestors_of, armatures_of
from .stage import Stage


class _Place(NamedTuple):
    object: Object
    bone: str = ""


def lend_items(stage: Stage) -> None:
    asset, journal = stage.asset, stage.journal
    own = {*asset.all_objects}
    for item in asset.items:
        foreign = [place for place in _holders(item) if place.object not in own]
        pairs = ((there, here) for there in foreign if (here := _counterpart(asset, item, there)))
        if pair := next(pairs, None):
            _move(stage, item.top, *pair)
            for modifier in (m for mesh in item.meshes for m in mesh.modifiers if m.type == "ARMATURE"):
                if modifier.object == pair[0].object and pair[1].object.type == "ARMATURE":
                    journal.set(modifier, "object", pair[1].object)


def _holders(item: Item) -> Iterator[_Place]:
    top = item.top
    yield from (_Place(rig) for mesh in item.meshes for rig in armatures_of(mesh))
    attached = [found for found in attachments(top.constraints) if found.target != top]
    yield from (_Place(found.target, found.subtarget) for found in attached if found.target == attached[0].target)
    if top.parent:
        yield _Place(top.parent, text_of(top, "parent_bone") if top.parent_type == "BONE" else "")


def _counterpart(asset: Asset, item: Item, there: _Place) -> _Place | None:
    """The slot chosen for the item, else the slot, bone or armature that answers to the one that holds it."""
    rigs = [ob for ob in asset.objects if ob.type == "ARMATURE"]
    if any(ob in asset.objects for ob in ancestors_of(there.object)):
        return None
    if there.object.type == "ARMATURE" and not there.bone:
        bones = set(there.object.data.bones.keys())
        return next((_Place(rig) for rig in rigs if 2 * len(bones & set(rig.data.bones.keys())) > len(bones)), None)
    wanted = item.slot or slot_name(there.object).partition("@")[0]
    slots = (_Place(slot.object, slot.bone) for slot in asset.slots if slot.name == wanted)
    return next(slots, None) or next((_Place(rig, there.bone) for rig in rigs if there.bone in rig.data.bones), None)


def _move(stage: Stage, top: Object, there: _Place, here: _Place) -> None:
    """It keeps its size, and how it sits in its holder."""
    marks = [_mark(stage, place) for place in (there, here)]
    stage.play(None)
    with closing(stage.steps([top, *marks], [stage.asset.scene.frame_start], False)) as steps:
        depsgraph = next(steps)
        held, old, new = (ob.evaluated_get(depsgraph).matrix_world.copy() for ob in (top, *marks))
    is_whole_rig = there.object.type == "ARMATURE" and not there.bone
    grip = temporary_object(stage.journal)
    grip.parent = marks[1]
    if is_whole_rig:
        grip.matrix_parent_inverse = old.inverted_safe() @ held
    else:
        grip.matrix_parent_inverse = new.inverted_safe() @ _unscaled(new) @ _unscaled(old).inverted() @ held
    constraint = top.constraints.new("COPY_TRANSFORMS")
    stage.journal.on_restore(top.constraints.remove, constraint)
    constraint.target = grip


def _mark(stage: Stage, place: _Place) -> Object:
    mark = temporary_object(stage.journal)
    constraint = mark.constraints.new("COPY_TRANSFORMS")
    constraint.target, constraint.subtarget = place.object, place.bone
    return mark


def _unscaled(matrix: Matrix) -> Matrix:
    return Matrix.LocRotScale(*matrix.decompose()[:2], None)
