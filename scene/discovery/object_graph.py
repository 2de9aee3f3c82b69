"""How the objects of the file hang together: what shows where, what carries what, and what only serves another."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import bpy
from bpy.types import ID, Action, Collection, Object, Scene

from ..blender.constraints import attachments
from ..blender.dependencies import animation_of, uses_by_datablock
from ..blender.effectors import is_collider, is_force_field
from ..blender.modifiers import is_simulation, metaball_family
from ..blender.text import name_of, sort_key, text_of

_MAKING_FACES = {"NODES", "SKIN", "SCREW", "MESH_SEQUENCE_CACHE", "OCEAN", "VOLUME_TO_MESH", "PARTICLE_INSTANCE"}
# What these point at is a tool, however it looks.
_TOOLS = {
    "META": "part of another metaball",
    "BOOLEAN": "a cutter",
    "MESH_DEFORM": "a deforming cage",
    "FLOOR": "the floor of a constraint",
}
# These take no more than a place or an angle from their target, which any model can lend.
_BORROWING = {"MIRROR", "COPY_ROTATION", "COPY_SCALE", "TRANSFORM"}
_SMOOTHING = ("Auto Smooth", "Smooth by Angle")


class ObjectGraph:
    """This takes one look at the whole file, which Blender's own `children` and `users_scene` search on every call."""

    def __init__(self) -> None:
        self.objects = sorted(bpy.data.objects, key=sort_key)
        self.scene: dict[Object, Scene] = {}  # The first local scene that has the object, the open one before others.
        self.rendered: set[Object] = set()
        scenes = (scene for scene in bpy.data.scenes if not scene.library)
        for scene in filter(None, dict.fromkeys((bpy.context.scene, *scenes))):
            for ob in scene.objects:
                self.scene.setdefault(ob, scene)
            self.rendered.update(_rendered(scene.collection))
        self.only_instanced: set[Object] = set()  # Rigs and their parts that are in a scene only through an instancer.
        self._place_instanced_rigs()
        self._uses = uses_by_datablock()
        self._needs: dict[Object, tuple[list[ID], list[Object]]] = {}
        self._has_geometry: dict[ID, bool] = {}
        self.widgets = {bone.custom_shape for ob in self.objects if ob.pose for bone in ob.pose.bones} - {None}
        self.children: dict[Object, list[Object]] = {}
        self.tools: dict[Object, str] = {}  # What each is, worded for a message.
        self.served_by: dict[Object, list[Object]] = {}  # Targets of constraints and modifiers, and effectors.
        self.used_by: dict[Object, list[Object]] = {}  # Those of them that may be there for nothing else.
        # A field or a bare collider is there for the simulations. Other effectors, such as a brush, may be any model.
        self._effectors = [ob for ob in self.objects if ob in self.scene and (is_force_field(ob) or is_collider(ob))]
        for ob in self.objects:
            if ob.parent:
                self.children.setdefault(ob.parent, []).append(ob)
            if ob in self.scene:
                self._read_targets(ob)
        self.targets = {target for targets in self.served_by.values() for target in targets}
        self.depth: dict[Object, int] = {}  # Parents come first.
        family = [ob for ob in self.objects if not ob.parent]
        for ob in family:
            self.depth[ob] = self.depth.get(ob.parent, -1) + 1 if ob.parent else 0
            family += self.children.get(ob, ())

    def _place_instanced_rigs(self) -> None:
        """Count an instanced collection with a rig that is in no scene, as a linked one is, to its instancer's."""
        instancers = [ob for ob in self.objects if ob in self.rendered and is_instancer(ob)]
        for instancer in instancers:
            if shown := shown_with_a_rig(instancer):
                unplaced = [ob for ob in instancer.instance_collection.all_objects if ob not in self.scene]
                self.scene |= dict.fromkeys(unplaced, self.scene[instancer])
                self.only_instanced.update(unplaced)
                self.rendered.update(shown.intersection(unplaced))
                instancers += (ob for ob in unplaced if ob in shown and is_instancer(ob))

    def _read_targets(self, ob: Object) -> None:
        """Note what the object's constraints, modifiers and curve settings point at."""
        used: list[Object] = []
        borrowed: list[Object] = []
        for kind, target in _targets(ob):
            if target != ob:
                (borrowed if kind in _BORROWING and ob.type != "ARMATURE" else used).append(target)
                if kind in _TOOLS and not _is_more_than_a_tool(target, kind, ob):
                    self.tools[target] = _TOOLS[kind]
        if ob.type == "CURVE":
            for shape in filter(None, (ob.data.bevel_object, ob.data.taper_object)):
                self.tools[shape] = "the profile of a curve"
        if any(modifier.type == "NODES" for modifier in ob.modifiers):
            used += (needed for needed in self.needed_objects(ob) if needed not in borrowed)
        if any(map(is_simulation, ob.modifiers)):
            used += (other for other in self._effectors if other != ob and self.scene[other] == self.scene[ob])
        self.served_by[ob] = [*used, *borrowed]
        self.used_by[ob] = used

    def is_above(self, upper: Object, ob: Object) -> bool:
        """Tell whether `upper` is the object's parent, or a parent of that at any remove."""
        return self.depth[upper] < self.depth[ob] and upper in ancestors_of(ob)

    def parents_first(self, wanted: set[Object], order: Iterable[Object]) -> list[Object]:
        """Return those of `order` that are wanted, each once, by depth in the hierarchy and else in that order."""
        return sorted((ob for ob in dict.fromkeys(order) if ob in wanted), key=self.depth.__getitem__)

    def datablocks(self, ob: Object) -> list[ID]:
        """Return the object's data, shape keys, materials, node trees and textures."""
        return self._needed(ob)[0]

    def needed_objects(self, ob: Object) -> list[Object]:
        """Return the object's parent, and all that its constraints, modifiers, drivers and instances point at."""
        return self._needed(ob)[1]

    def moving_objects(self, ob: Object) -> set[Object]:
        """Return those of `needed_objects` that may move the object. One that only a property points at cannot."""
        animations = filter(None, map(animation_of, (ob, *self.datablocks(ob))))
        variables = (variable for animation in animations for c in animation.drivers for variable in c.driver.variables)
        read = {target.id for variable in variables for target in variable.targets}
        shapes = (getattr(ob.data, name, None) for name in ("bevel_object", "taper_object", "follow_curve"))
        shown = ob.instance_collection.all_objects if is_instancer(ob) else ()
        moving = {ob.parent, *(target for _, target in _targets(ob)), *self.served_by.get(ob, ()), *shapes, *shown}
        return {other for other in self.needed_objects(ob) if other in moving or other in read}

    def _needed(self, ob: Object) -> tuple[list[ID], list[Object]]:
        if ob not in self._needs:
            found: list[ID] = [ob]
            seen: set[ID] = {ob}
            objects: list[Object] = []
            for user in found:
                original = user.override_library.reference if user.override_library else None
                uses = (used for used in self._uses.get(user, ()) if not isinstance(used, Scene | Action))
                for used in sorted(uses, key=sort_key):
                    if used not in seen and used != original and used not in self.widgets:
                        seen.add(used)
                        if isinstance(used, Object):
                            objects.append(used)
                        else:
                            found.append(used)
            self._needs[ob] = found[1:], objects
        return self._needs[ob]

    def has_geometry(self, ob: Object) -> bool:
        """Tell whether the object, or the collection that it instances, may show faces, as far as settings tell."""
        if ob not in self._has_geometry:
            self._has_geometry[ob] = False  # A collection may hold an instance of itself.
            if is_instancer(ob):
                self._has_geometry[ob] = any(map(self.has_geometry, ob.instance_collection.all_objects))
            else:
                self._has_geometry[ob] = _has_faces(ob)
        return self._has_geometry[ob]


def is_instancer(ob: Object) -> bool:
    """Tell whether the object is an empty that shows an instance of a collection."""
    return ob.type == "EMPTY" and ob.instance_type == "COLLECTION" and ob.instance_collection is not None


def shown_with_a_rig(ob: Object) -> set[Object]:
    """Return the objects that an instancer shows, if there is a rig among them at any depth, and else none."""
    shown = _shown_by(ob)
    at_any_depth = set(shown)
    waiting = list(shown)
    for inner in waiting:
        if inner.type == "ARMATURE" or armatures_of(inner):
            return shown
        further = _shown_by(inner) - at_any_depth
        at_any_depth |= further
        waiting += further
    return set()


def _shown_by(ob: Any) -> set[Object]:
    return (
        set(_rendered(ob.instance_collection)) if is_instancer(ob) and not ob.instance_collection.hide_render else set()
    )


def armatures_of(ob: Object) -> list[Object]:
    """Return the armatures that deform the object, as its parent or by a modifier."""
    found = [modifier.object for modifier in ob.modifiers if modifier.type == "ARMATURE" and modifier.object]
    return [ob.parent, *found] if ob.parent and ob.parent_type == "ARMATURE" else found


def attach_targets_of(ob: Object) -> list[Object]:
    """Return what the object's constraints may attach it to, the strongest first."""
    return [found.target for found in attachments(ob.constraints) if found.target != ob]


def bone_attach_targets_of(ob: Object) -> list[Object]:
    """Return what the constraints of an armature's root bones attach at least half of its bones to."""
    bones = ob.pose.bones if ob.pose else ()
    attached: Counter[Object] = Counter()
    for root in (bone for bone in bones if not bone.parent):
        held = attachments(constraint for constraint in root.constraints if constraint.influence)
        if held and held[0].target != ob:
            below = [root.bone]
            for bone in below:  # Blender's `children_recursive` takes half a second on a large rig.
                below += bone.children
            attached[held[0].target] += len(below)
    return [target for target, count in attached.items() if 2 * count >= len(bones)]


def has_material(ob: Object) -> bool:
    """Tell whether any of the object's material slots is filled."""
    return any(material_slot.material for material_slot in ob.material_slots)


def is_wire(ob: Object) -> bool:
    """Tell whether the viewport draws the object as wire or as its bounds."""
    return ob.display_type in ("WIRE", "BOUNDS")


def _is_more_than_a_tool(target: Object, kind: str, user: Object) -> bool:
    """Tell whether a target is a model too, as a body that cuts its armour to fit or a back that feet rest on."""
    if kind in ("MESH_DEFORM", "META") or is_wire(target):
        return False
    if kind == "FLOOR":
        return bool(armatures_of(target))
    return target in ancestors_of(user) or (bool(armatures_of(target)) and has_material(target))


def ancestors_of(ob: Object) -> Iterator[Object]:
    """Yield the object's parent, then that one's, and so on to the top."""
    while ob.parent:
        ob = ob.parent
        yield ob


def _rendered(top: Collection) -> Iterator[Object]:
    collections, seen = [top], {top}
    for collection in collections:
        yield from (ob for ob in collection.objects if not ob.hide_render)
        inner = [child for child in collection.children if not child.hide_render and child not in seen]
        seen.update(inner)
        collections += inner


def _has_faces(ob: Object) -> bool:
    data: Any = ob.data
    if ob.type not in ("MESH", "CURVE", "FONT", "SURFACE", "META"):
        return False
    if any(map(_makes_faces, ob.modifiers)):
        return True
    if ob.type == "CURVE":
        is_filled = data.dimensions == "2D" and data.fill_mode != "NONE" and any(s.use_cyclic_u for s in data.splines)
        return bool(data.splines) and bool(data.bevel_depth or data.extrude or data.bevel_object or is_filled)
    if ob.type == "FONT":
        return bool(text_of(data, "body").strip())
    return len(getattr(data, {"MESH": "polygons", "SURFACE": "splines", "META": "elements"}[ob.type])) > 0


def _makes_faces(modifier: Any) -> bool:
    if modifier.type == "NODES" and (not modifier.node_group or name_of(modifier.node_group).startswith(_SMOOTHING)):
        return False
    return modifier.type in _MAKING_FACES and modifier.show_viewport


def _targets(ob: Object) -> Iterator[tuple[str, Object]]:
    """Yield the type and each target of every constraint and modifier, and the metaballs that melt into `ob`."""
    owners = (ob, *(ob.pose.bones if ob.pose else ()))
    for user in (*(constraint for owner in owners for constraint in owner.constraints), *ob.modifiers):
        yield from ((user.type, target) for target in _pointed_at(user))
    if (balls := metaball_family(ob)) and balls[0] == ob:
        yield from (("META", ball) for ball in balls[1:])


def _pointed_at(user: Any) -> Iterable[Object]:
    if isinstance(user, bpy.types.ArmatureConstraint):
        return [link.target for link in user.targets if link.target]
    found: list[Object] = []
    for name in _pointers(user.__class__):
        if target := getattr(user, name):
            found += target.all_objects if isinstance(target, Collection) else [target]
    return found


@cache
def _pointers(kind: Any) -> tuple[str, ...]:
    pointers = (prop for prop in kind.bl_rna.properties if prop.type == "POINTER")
    return tuple(prop.identifier for prop in pointers if prop.fixed_type.identifier in ("Object", "Collection"))
