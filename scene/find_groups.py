"""Sorting the file's objects into assets, items, slots and helpers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from bpy.types import Object, Scene

from ..core.problem import Problem
from .choices import AssetChoice, Choices, ItemChoice
from .find_links import Links, ancestors_of, armatures_of, carriers_of
from .find_roles import NO_GEOMETRY, NOT_RENDERED, slot_name, unfit_objects
from .names import name_of, unique_name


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

    @property
    def armature(self) -> Object | None:
        return next((ob for ob in (*self.objects, *self.helpers) if ob.type == "ARMATURE"), None)


class Grouping:
    """`groups` are the assets, and `unfit` says of other objects why they are none."""

    def __init__(self, links: Links, choices: Choices, keyed_visible: set[Object], actor_names: set[str]) -> None:
        self._links = links
        self._choices = {choice.top: choice for choice in choices.assets}
        self._forced = {choice.top for choice in choices.assets if choice.enabled and choice.top in links.scene}
        self._chosen_slots = {slot.object for choice in choices.assets for slot in choice.slots if not slot.bone}
        self.unfit = unfit_objects(links, self._forced, keyed_visible, actor_names)
        self._owner: dict[Object, Object] = {}
        self._owned: dict[Object, list[Object]] = {}
        self.problems: list[Problem] = []
        for ob in links.objects:
            self._find_owner(ob)
        tops = [ob for ob in links.objects if ob not in self._owner and ob not in self.unfit]
        self.groups = self._with_items(tops, choices)
        self._item_tops = {item.choice.object for group in self.groups for item in group.items}
        self._adopt_slots()
        self._fill()

    def _find_owner(self, ob: Object) -> None:
        if ob in self._forced:
            return
        ancestors = list(ancestors_of(ob))
        deforming = sorted(armatures_of(ob), key=lambda armature: armature not in ancestors)
        # A bare empty that a constraint holds on to only serves that constraint.
        carriers = [c for c in carriers_of(ob) if c.type != "EMPTY" or self._is_in_a_family(c)]
        inherited = [parent for parent in ancestors if parent not in self.unfit]
        through_unfit = (c for parent in ancestors if parent in self.unfit for c in carriers_of(parent))
        for owner in (*deforming, *inherited[:1], *carriers, *through_unfit):
            if owner not in self.unfit and self._top_of(owner) != ob:
                self._own(ob, owner)
                return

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

    def _with_items(self, tops: list[Object], choices: Choices) -> list[Group]:
        links, groups = self._links, {}
        chosen = {item.object for choice in choices.assets for item in choice.items if item.object != choice.top}
        names = {name_of(top) for top in tops}
        for top in tops:
            is_item = top in chosen or any(actor in names for _, actor in _splits(name_of(top)))
            if top in self._forced or not (is_item and self._holds_geometry(top)):
                scene = next((links.scene[ob] for ob in self._below(top) if ob in links.scene), None)
                if scene is not None:
                    name = unique_name(name_of(top), groups)
                    groups[name] = Group(name, top, scene, self._choices.get(top) or AssetChoice(top))
        for group in groups.values():
            for choice in group.choice.items:
                self._add_item(group, choice, "chosen in the panel")
        for ob in links.objects:
            if ob in links.scene and ob not in chosen and ob not in self._forced and "@" in name_of(ob):
                group = next((groups[actor] for _, actor in _splits(name_of(ob)) if actor in groups), None)
                if group is not None and self._holds_geometry(ob):
                    self._add_item(group, ItemChoice(ob), "named item@actor")
        self._warn_of_near_misses(groups, chosen)
        return list(groups.values())

    def _holds_geometry(self, top: Object) -> bool:
        return any(map(self._links.has_geometry, self._below(top, children=True)))

    def _add_item(self, group: Group, choice: ItemChoice, rule: str) -> None:
        ob, name = choice.object, name_of(choice.object)
        if group.top in self._below(ob, children=True) or not self._holds_geometry(ob):
            cause = f"'{name}' cannot be its item: it has no geometry, or it holds the actor itself."
            group.problems.append(Problem("unfit-item", group.name, cause, "Choose another object.", object=name))
            return
        own_name = name.removesuffix(f"@{group.name}") or name
        if own_name == name:  # The item of another actor, bound to this one too.
            own_name = next((item for item, actor in _splits(name) if actor == name_of(self._top_of(ob))), name)
        taken = {item.name for item in group.items}
        group.items.append(ItemGroup(unique_name(choice.name or own_name, taken), choice, rule))

    def _warn_of_near_misses(self, groups: dict[str, Group], chosen: set[Object]) -> None:
        folded = {name.casefold(): name for name in groups}
        for ob in self._links.objects:
            splits = _splits(name_of(ob))
            if not splits or ob in chosen or ob in self.unfit or any(actor in groups for _, actor in splits):
                continue
            item, actor = splits[-1]
            meant = folded.get(re.sub(r"\.\d+$", "", actor).strip().casefold())
            if meant and self._holds_geometry(ob):
                cause = f"It is no item, because no asset is called '{actor}'."
                remedy = (
                    f"If it is equipment, end its name in '@{meant}', as in '{item}@{meant}', or bind it in the panel."
                )
                self.problems.append(Problem("unknown-actor", name_of(ob), cause, remedy, object=name_of(ob)))

    def _adopt_slots(self) -> None:
        """Slots that hang under nothing of their actor's."""
        by_name = {group.name: group for group in self.groups}
        actor_of = {slot.object: group for group in self.groups for slot in group.choice.slots if not slot.bone}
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
            for item in group.items:
                self._fill_item(item, group, stop)
        equipment = {ob for group in self.groups for item in group.items for ob in item.objects}
        targets = {target for targets in links.served_by.values() for target in targets}
        for group in self.groups:
            below = [ob for ob in self._below(group.top, equipment) if ob not in self.unfit]
            worn = [ob for item in group.items for ob in item.objects]
            slots = (ob for ob in (*below, *worn) if ob != group.top and ob not in self._item_tops)
            group.slot_empties = [ob for ob in slots if slot_name(ob) or ob in self._chosen_slots]
            group.meshes = [ob for ob in below if links.has_geometry(ob)]
            bearing = self._bearing([*group.meshes, *group.slot_empties, *worn])
            kept = (ob for ob in below if ob in bearing or (ob.type in ("EMPTY", "ARMATURE") and ob not in targets))
            group.objects = parents_first({group.top, *kept} - {*group.slot_empties} | {*group.meshes}, below)
        self.groups = [
            group
            for group in self.groups
            if group.top not in equipment - self._forced and self._stands_alone(group, targets)
        ]
        members = {ob for group in self.groups for ob in group.members}
        for group in self.groups:
            self._find_helpers(group, members)

    def _fill_item(self, item: ItemGroup, group: Group, stop: set[Object]) -> None:
        links, top = self._links, item.choice.object
        below = [ob for ob in self._below(top, stop, children=True) if ob == top or ob in links.scene]
        shaped = [ob for ob in below if links.has_geometry(ob)]
        shown = [ob for ob in shaped if ob == top or ob not in self.unfit]
        spare = [ob for ob in shaped if ob == top or self.unfit.get(ob, NOT_RENDERED) == NOT_RENDERED]
        item.meshes = (shown if top in links.rendered else spare) or spare or shaped
        rigs = [rig for mesh in item.meshes for rig in armatures_of(mesh) if self._is_rig_of(rig, below, group)]
        frames = [ob for ob in below if ob.type in ("EMPTY", "ARMATURE")]
        wanted = {top, *item.meshes, *rigs, *frames}
        item.objects = parents_first(wanted, [*rigs, *below])

    def _is_rig_of(self, rig: Object, item: list[Object], group: Group) -> bool:
        """An armature above an item is the item's own if it moves nothing else, and the actor does not need it."""
        first = next((ob for ob in self._below(group.top) if ob.type == "ARMATURE"), None)
        moved = (ob for ob in self._below(rig) if self._links.has_geometry(ob))
        return rig != first and set(moved) <= set(item)

    def _bearing(self, objects: Iterable[Object]) -> set[Object]:
        found: set[Object] = set()
        for start in objects:
            ob: Object | None = start
            while ob is not None and ob not in found:
                found.add(ob)
                ob = self._owner.get(ob)
        return found

    def _stands_alone(self, group: Group, targets: set[Object]) -> bool:
        if group.meshes or group.items or group.top in self._forced:
            return True
        rigs = [ob for ob in group.objects if ob.type == "ARMATURE" and ob in self._links.rendered]
        if any(rig not in targets for rig in rigs):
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


def parents_first(wanted: set[Object], order: Iterable[Object]) -> list[Object]:
    chosen = [ob for ob in dict.fromkeys(order) if ob in wanted]
    return sorted(chosen, key=lambda ob: sum(parent in wanted for parent in ancestors_of(ob)))


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to read a name as item@actor, the longest actor first."""
    return [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "@" and at]
