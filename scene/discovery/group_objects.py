"""Sorting the file's objects into assets, items, slots and helpers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, takewhile

from bpy.types import Object, Scene

from ...core.names import unique_name
from ...core.problem import Problem
from ..blender.text import name_of
from ..choices import AssetChoice, Choices, ItemChoice, SlotChoice
from .excluded_objects import NO_GEOMETRY, NOT_RENDERED, slot_name, unfit_objects
from .object_graph import Links, ancestors_of, armatures_of, bone_carriers_of, carriers_of

CHOSEN = "chosen in the panel"


@dataclass(eq=False)
class ItemGroup:
    name: str
    choice: ItemChoice
    rule: str
    objects: list[Object] = field(default_factory=list)
    meshes: list[Object] = field(default_factory=list)


@dataclass(eq=False)
class Group:
    """An asset in the making."""

    name: str
    top: Object
    scene: Scene
    choice: AssetChoice
    objects: list[Object] = field(default_factory=list)
    meshes: list[Object] = field(default_factory=list)
    items: list[ItemGroup] = field(default_factory=list)
    slot_empties: list[Object] = field(default_factory=list)
    helpers: list[Object] = field(default_factory=list)
    neighbours: list[Object] = field(default_factory=list)  # Parts of other assets that it depends on.
    problems: list[Problem] = field(default_factory=list)

    @property
    def members(self) -> list[Object]:
        return [*self.objects, *(ob for item in self.items for ob in item.objects), *self.slot_empties]

    @cached_property
    def armature(self) -> Object | None:
        """The main one."""
        own = [ob for ob in self.objects if ob.type == "ARMATURE"]
        rigs = own or [ob for ob in self.helpers if ob.type == "ARMATURE"]
        return max(rigs, key=lambda rig: (rig == self.top, len(rig.data.bones)), default=None)


class Grouping:
    """`groups` are the assets, and `unfit` says of other objects why they are none."""

    def __init__(self, links: Links, choices: Choices, keyed_visible: set[Object], actor_names: set[str]) -> None:
        self._links = links
        self._choices = {choice.top: choice for choice in choices.assets}
        self._forced = {choice.top for choice in choices.assets if choice.enabled and choice.top in links.scene}
        self._chosen_slots = {slot.object for choice in choices.assets for slot in slots_in(choice) if not slot.bone}
        self.unfit = unfit_objects(links, self._forced, keyed_visible, actor_names)
        self._owner: dict[Object, Object] = {}
        self._owned: dict[Object, list[Object]] = {}
        self.problems: list[Problem] = []
        for ob in links.objects:
            self._find_owner(ob)
        self._attach_rigs(actor_names)
        self.groups = self._with_items([ob for ob in links.objects if ob not in self._owner and ob not in self.unfit])
        self._item_tops = {item.choice.object for group in self.groups for item in group.items}
        self._adopt_slots()
        self._fill()
        self._warn_of_near_misses()

    def _find_owner(self, ob: Object) -> None:
        if ob in self._forced:
            return
        links = self._links
        passed = list(takewhile(self.unfit.__contains__, ancestors_of(ob)))
        parent = (passed[-1] if passed else ob).parent
        deforming = sorted(armatures_of(ob), key=lambda armature: not links.is_above(armature, ob))
        # A bare empty that a constraint holds on to only serves that constraint.
        carriers = (c for c in carriers_of(ob) if c.type != "EMPTY" or self._is_in_a_family(c))
        for owner in chain(deforming, [parent] if parent else [], carriers, *map(carriers_of, passed)):
            if owner not in self.unfit and not links.is_above(ob, owner) and not self._holds(ob, owner):
                self._own(ob, owner)
                return

    def _holds(self, top: Object, ob: Object) -> bool:
        return ob == top or (top in self._owned and self._top_of(ob) == top)

    def _attach_rigs(self, actor_names: set[str]) -> None:
        """A skeleton that follows a bare control rig, or that is spoken of as an actor, stays an asset."""
        for ob in self._links.objects:
            is_free = ob not in self._owner and ob not in self._forced and name_of(ob) not in actor_names
            for carrier in bone_carriers_of(ob) if is_free else ():
                top = self._top_of(carrier)
                if top != ob and top not in self.unfit and any(map(self._links.has_geometry, self._below(top))):
                    self._own(ob, carrier)
                    break

    def _is_in_a_family(self, empty: Object) -> bool:
        return bool(empty.parent or empty in self._links.children or carriers_of(empty) or slot_name(empty))

    def _own(self, ob: Object, owner: Object) -> None:
        if ob in self._owner:
            self._owned[self._owner[ob]].remove(ob)
        self._owner[ob] = owner
        self._owned.setdefault(owner, []).append(ob)

    def _top_of(self, ob: Object) -> Object:
        while ob in self._owner:
            ob = self._owner[ob]
        return ob

    def _below(self, top: Object, stop: Collection[Object] = (), *, children: bool = False) -> list[Object]:
        found, seen = [top], {top}
        for ob in found:
            for inner in (*self._owned.get(ob, ()), *(self._links.children.get(ob, ()) if children else ())):
                if inner not in seen and inner not in stop:
                    seen.add(inner)
                    found.append(inner)
        return found

    def _with_items(self, tops: list[Object]) -> list[Group]:
        groups = self._actors(tops)
        worn: dict[Group, dict[Object, tuple[ItemChoice, str]]] = {
            group: {choice.object: (choice, CHOSEN) for choice in group.choice.items} for group in groups.values()
        }
        for ob in self._links.objects:
            if group := self._named_wearer(ob, groups):
                worn[group].setdefault(ob, (ItemChoice(ob), "named item@actor"))
        for group, items in worn.items():
            taken: set[str] = set()
            for ob, (choice, rule) in items.items():
                if self._can_be_item(ob, group):
                    own_name = next((item for item, actor in _splits(name_of(ob)) if actor in groups), name_of(ob))
                    group.items.append(ItemGroup(unique_name(choice.name or own_name, taken), choice, rule))
                    taken.add(group.items[-1].name)
        return sorted(groups.values(), key=lambda group: group.name)

    def _actors(self, tops: list[Object]) -> dict[str, Group]:
        """The top objects that are nobody's item. An actor's name is shorter than its items', so it is met first."""
        groups: dict[str, Group] = {}
        chosen = {item.object for choice in self._choices.values() for item in choice.items}
        worn: set[Object] = set()
        for top in sorted(tops, key=lambda top: (top in chosen, len(name_of(top)))):
            is_item = (top in worn and self._holds_geometry(top, groups)) or self._named_wearer(top, groups)
            scene = next((self._links.scene[ob] for ob in self._below(top) if ob in self._links.scene), None)
            if scene is not None and (top in self._forced or not is_item):
                name = unique_name(name_of(top), groups)
                groups[name] = Group(name, top, scene, self._choices.get(top) or AssetChoice(top))
                items = (item.object for item in groups[name].choice.items)
                worn.update(ob for ob in items if top not in self._below(ob, children=True))
        return groups

    def _named_wearer(self, ob: Object, groups: dict[str, Group]) -> Group | None:
        group = next((groups[actor] for _, actor in _splits(name_of(ob)) if actor in groups), None)
        if group is None or ob not in self._links.scene or ob in self._forced or self._is_slot(ob):
            return None
        return group if self._holds_geometry(ob, groups) else None

    def _is_slot(self, ob: Object) -> bool:
        return bool(slot_name(ob)) or ob in self._chosen_slots

    def _holds_geometry(self, top: Object, actors: Collection[str]) -> bool:
        """That of further items under it does not count."""
        below = self._below(top, children=True)
        others = {ob for ob in below[1:] if any(actor in actors for _, actor in _splits(name_of(ob)))}
        own = self._below(top, {ob for ob in others if self._links.has_geometry(ob)}, children=True)
        return any(map(self._links.has_geometry, own))

    def _can_be_item(self, ob: Object, group: Group) -> bool:
        if group.top not in self._below(ob, children=True) and self._holds_geometry(ob, ()):
            return True
        group.problems.append(_unfit_item(ob, group))
        return False

    def _warn_of_near_misses(self) -> None:
        names = {group.name for group in self.groups}
        meant_by = {name_of(ob).casefold(): group.name for group in self.groups for ob in group.objects}
        meant_by |= {group.name.casefold(): group.name for group in self.groups}
        for ob in self._links.objects:
            splits = _splits(name_of(ob))
            if not splits or ob in self._item_tops or ob not in self._links.scene or self._is_slot(ob):
                continue
            item, actor = splits[-1]
            typed = actor.strip().casefold()
            meant = meant_by.get(typed) or meant_by.get(re.sub(r"\.\d+$", "", typed))
            if meant and names.isdisjoint(actor for _, actor in splits) and self._holds_geometry(ob, names):
                cause = f"It is no item, because no asset is called '{actor}'."
                remedy = (
                    f"If it is equipment, end its name in '@{meant}', as in '{item}@{meant}', or bind it in the panel."
                )
                self.problems.append(Problem("unknown-actor", name_of(ob), cause, remedy, object=name_of(ob)))

    def _adopt_slots(self) -> None:
        """Slots that hang under nothing of their actor's."""
        by_name = {group.name: group for group in self.groups}
        actor_of = {slot.object: group for group in self.groups for slot in slots_in(group.choice) if not slot.bone}
        wearer = {item.choice.object.parent: group for group in self.groups for item in group.items}
        for ob in self._links.objects:
            if ob in self._links.scene and slot_name(ob) and ob not in actor_of:
                named = next((by_name[actor] for _, actor in _splits(name_of(ob)) if actor in by_name), None)
                if group := named or (wearer.get(ob) if ob not in self._owner else None):
                    actor_of[ob] = group
        for ob, group in actor_of.items():
            if self._top_of(ob) != group.top and group.top not in self._below(ob):
                self._own(ob, group.top)
        self.groups = [group for group in self.groups if group.top not in self._owner]

    def _fill(self) -> None:
        links = self._links
        stop = self._item_tops | {group.top for group in self.groups if group.items}
        for group in self.groups:
            rigs = (ob for ob in self._below(group.top, self._item_tops) if ob.type == "ARMATURE")
            main = max(rigs, key=lambda rig: (rig == group.top, len(rig.data.bones)), default=None)
            for item in group.items:
                self._fill_item(item, stop, main)
            group.problems += (_unfit_item(item.choice.object, group) for item in group.items if not item.meshes)
            group.items = [item for item in group.items if item.meshes]
        equipment = {ob for group in self.groups for item in group.items for ob in item.objects}
        targets = links.targets
        for group in self.groups:
            below = [ob for ob in self._below(group.top, equipment) if ob not in self.unfit]
            worn = [ob for item in group.items for ob in item.objects]
            slots = (ob for ob in (*below, *worn) if ob != group.top and ob not in self._item_tops)
            group.slot_empties = [ob for ob in dict.fromkeys(slots) if self._is_slot(ob)]
            group.meshes = [ob for ob in below if links.has_geometry(ob)]
            bearing = self._bearing([*group.meshes, *group.slot_empties, *worn])
            kept = (ob for ob in below if ob in bearing or (ob.type in ("EMPTY", "ARMATURE") and ob not in targets))
            group.objects = links.parents_first({group.top, *kept} - {*group.slot_empties} | {*group.meshes}, below)
        equipment -= self._forced
        self.groups = [group for group in self.groups if group.top not in equipment and self._stands_alone(group)]
        members = {ob for group in self.groups for ob in group.members}
        for group in self.groups:
            self._find_helpers(group, members)

    def _fill_item(self, item: ItemGroup, stop: set[Object], main_rig: Object | None) -> None:
        links, top = self._links, item.choice.object
        below = [ob for ob in self._below(top, stop, children=True) if ob == top or ob in links.scene]
        shaped = [ob for ob in below if links.has_geometry(ob)]
        shown = [ob for ob in shaped if ob == top or ob not in self.unfit]
        spare = [ob for ob in shaped if ob == top or self.unfit.get(ob, NOT_RENDERED) == NOT_RENDERED]
        item.meshes = (shown if top in links.rendered else spare) or spare or shaped
        above = (rig for mesh in item.meshes for rig in armatures_of(mesh) if rig != main_rig and rig not in stop)
        rigs = [rig for rig in above if self._moves_only(rig, below)]
        frames = [ob for ob in below if ob.type in ("EMPTY", "ARMATURE")]
        wanted = {top, *item.meshes, *rigs, *frames}
        item.objects = links.parents_first(wanted, [*rigs, *below])

    def _moves_only(self, rig: Object, item: list[Object]) -> bool:
        """An armature above an item is the item's own if it moves nothing else."""
        return {ob for ob in self._below(rig) if self._links.has_geometry(ob)} <= set(item)

    def _bearing(self, objects: Iterable[Object]) -> set[Object]:
        found: set[Object] = set()
        for start in objects:
            ob: Object | None = start
            while ob is not None and ob not in found:
                found.add(ob)
                ob = self._owner.get(ob)
        return found

    @cached_property
    def _control_rigs(self) -> set[Object]:
        """Armatures that the objects of another family follow."""
        links = ((user, rig) for user, rigs in self._links.served_by.items() for rig in rigs if rig.type == "ARMATURE")
        return {rig for user, rig in links if user not in self.unfit and self._top_of(user) != self._top_of(rig)}

    def _stands_alone(self, group: Group) -> bool:
        if group.meshes or group.items or group.top in self._forced:
            return True
        rigs = [ob for ob in group.objects if ob.type == "ARMATURE" and ob in self._links.rendered]
        if any(rig not in self._control_rigs for rig in rigs):
            return True  # A skeleton alone is an asset if it turns out to have clips.
        if slot_name(group.top):
            cause, remedy = (
                "This slot belongs to no asset.",
                "Parent it to one, or end its name in '@' and the actor's.",
            )
            self.problems.append(Problem("stray-slot", group.name, cause, remedy, object=group.name))
        self.unfit[group.top] = NO_GEOMETRY
        return False

    def _find_helpers(self, group: Group, members: set[Object]) -> None:
        found = list(dict.fromkeys(group.members))
        seen = set(found)
        for ob in found:
            for needed in (*self._links.needed_objects(ob), *self._links.served_by.get(ob, ())):
                if needed not in seen:
                    seen.add(needed)
                    if needed in members:
                        group.neighbours.append(needed)
                    else:
                        group.helpers.append(needed)
                        found.append(needed)


def _unfit_item(ob: Object, group: Group) -> Problem:
    cause = f"'{name_of(ob)}' cannot be its item: it has no geometry of its own, or it holds the actor itself."
    return Problem("unfit-item", group.name, cause, "Choose another object.", object=name_of(ob))


def slots_in(choice: AssetChoice) -> list[SlotChoice]:
    return [*choice.slots, *(item.slot for item in choice.items if item.slot)]


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to read a name as item@actor, the longest actor first."""
    return [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "@" and at]
