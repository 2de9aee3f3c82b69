"""The file's objects are sorted into assets, items, slots and helpers here."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain, takewhile

from bpy.types import Object

from ...core.names import unique_name
from ...core.problem import Problem
from ..animation.linked_data import original_name
from ..blender.text import name_of
from ..choices import CHOSEN, AssetRecord, Choices, ItemRecord, Pointer
from .containers import Container
from .excluded_objects import NO_GEOMETRY, NOT_RENDERED, NOT_RENDERED_COLLECTION, SERVING, excluded_objects, slot_name
from .groups import AssetGroup, ItemGroup, by_name, main_armature
from .instanced_rigs import take_in_instanced_rigs
from .object_graph import (
    ObjectGraph,
    ancestors_of,
    armatures_of,
    attach_targets_of,
    bone_attach_targets_of,
    shown_with_a_rig,
)
from .proxies import is_proxy, named_models


class ObjectGrouping:
    """This sorts all objects. `groups` are the assets, and `excluded` says of other objects why they are none."""

    def __init__(
        self,
        graph: ObjectGraph,
        choices: Choices,
        keyed_visible: set[Object],
        actor_names: set[str],
        containers: dict[Object, Container],
        *,
        takes_proxies: bool,
    ) -> None:
        self._graph = graph
        self._containers = containers
        self._keyed_visible = keyed_visible
        self._choices: dict[Object, AssetRecord] = {choice.top.target: choice for choice in choices.assets}
        self._forced = {top for top, choice in self._choices.items() if choice.enabled and top in graph.scene}
        self._chosen_slots = {empty for choice in choices.assets for empty in _slot_empties_in(choice)}
        self.excluded = excluded_objects(graph, self._forced, keyed_visible, actor_names)
        self._owner: dict[Object, Object] = {}  # What deforms, parents or carries each object that is no top object.
        self._owned: dict[Object, list[Object]] = {}
        self.problems: list[Problem] = []
        for ob in graph.objects:
            self._find_owner(ob)
        self._attach_rigs(actor_names)
        self._named_models = named_models(graph, self.excluded) if takes_proxies else {}
        if takes_proxies:
            self._attach_proxies()
        tops = [ob for ob in graph.objects if ob not in self._owner and ob not in self.excluded]
        self.groups = self._with_items(tops)
        self._item_tops = {item.top for group in self.groups for item in group.items}
        self._adopt_slots()
        self._fill_groups()
        self._warn_of_near_misses()

    def _find_owner(self, ob: Object) -> None:
        """Put the object under its armature, else its parent, else what carries it, passing over excluded objects."""
        if ob in self._forced:
            return
        graph = self._graph
        passed = list(takewhile(self.excluded.__contains__, ancestors_of(ob)))
        parent = (passed[-1] if passed else ob).parent
        deforming = sorted(armatures_of(ob), key=lambda armature: not graph.is_above(armature, ob))
        # A bare empty that a constraint holds on to only serves that constraint.
        attach_targets = (c for c in attach_targets_of(ob) if c.type != "EMPTY" or self._is_in_a_family(c))
        for owner in chain(deforming, [parent] if parent else [], attach_targets, *map(attach_targets_of, passed)):
            if owner not in self.excluded and not graph.is_above(ob, owner) and not self._holds(ob, owner):
                self._own(ob, owner)
                return

    def _holds(self, top: Object, ob: Object) -> bool:
        return ob == top or (top in self._owned and self._top_of(ob) == top)

    def _attach_rigs(self, actor_names: set[str]) -> None:
        """Put each free armature under the model that carries its bones.

        A skeleton that follows a bare control rig, or that is spoken of as an actor, stays an asset.
        """
        for ob in self._graph.objects:
            if ob in self._owner or ob in self._forced or name_of(ob) in actor_names:
                continue
            for target in bone_attach_targets_of(ob):
                top = self._top_of(target)
                if top != ob and top not in self.excluded and any(map(self._graph.has_geometry, self._below(top))):
                    self._own(ob, target)
                    break

    def _attach_proxies(self) -> None:
        """Let each collider and level of detail go along with a model, even if it is hidden.

        That is the model that it hangs under, else the one that it is named after, else one in its container.
        """
        graph = self._graph
        shown = (ob for ob in graph.objects if ob not in self.excluded and graph.has_geometry(ob))
        tops = dict.fromkeys(self._top_of(ob) for ob in shown if ob not in self._named_models)
        in_container = {self._containers[top]: top for top in reversed(tops) if top in self._containers}
        for ob in filter(self._may_go_along, graph.objects):
            model = self._named_models.get(ob)
            if model is None and ob in self.excluded and ob in self._containers:
                model = in_container.get(self._containers[ob])
            if self._top_of(ob) not in tops and model and self._top_of(model) in tops and not armatures_of(ob):
                self._own(ob, model)
            if self._top_of(ob) in tops:
                self.excluded.pop(ob, None)

    def _may_go_along(self, ob: Object) -> bool:
        """Tell whether the object is a proxy, and neither a tool, nor a chosen asset, nor a left-out mesh's child."""
        if not is_proxy(ob) or ob in self._forced or not self._graph.has_geometry(ob):
            return False
        if ob.parent in self.excluded and self._graph.has_geometry(ob.parent) and not is_proxy(ob.parent):
            return False
        reason = self.excluded.get(ob)
        return reason is None or reason.startswith((NOT_RENDERED, NOT_RENDERED_COLLECTION, SERVING))

    def _is_in_a_family(self, empty: Object) -> bool:
        return bool(empty.parent or empty in self._graph.children or attach_targets_of(empty) or slot_name(empty))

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
        """Return `top` and all that it owns, short of `stop`. With `children`, Blender's children are followed too."""
        found, seen = [top], {top}
        for ob in found:
            for inner in (*self._owned.get(ob, ()), *(self._graph.children.get(ob, ()) if children else ())):
                if inner not in seen and inner not in stop:
                    seen.add(inner)
                    found.append(inner)
        return found

    def _with_items(self, tops: list[Object]) -> list[AssetGroup]:
        """Return a group for each asset in the order of their names, with the items that are chosen or named for it."""
        actors = self._actors(tops)
        groups = self._by_name(actors)
        worn: dict[AssetGroup, dict[Object, tuple[ItemRecord, str]]] = {
            group: {choice.object.target: (choice, CHOSEN) for choice in group.choice.items} for group in actors
        }
        only_instanced = self._graph.only_instanced
        instanced = {name_of(group.top): group for group in actors if group.top in only_instanced}
        for ob in self._graph.objects:
            if group := self._named_wearer(ob, groups):
                if self._top_of(ob) in only_instanced:  # The empty that shows a linked rig often has that rig's name.
                    group = instanced.get(name_of(group.top), group)
                worn[group].setdefault(ob, (ItemRecord(Pointer(ob)), "named item@actor"))
        for group, items in worn.items():
            taken: set[str] = set()
            for ob, (choice, rule) in items.items():
                if self._can_be_item(ob, group):
                    own_name = next((item for item, actor in _name_splits(name_of(ob)) if actor in groups), name_of(ob))
                    name = unique_name(choice.name or own_name, taken)
                    taken.add(name)
                    group.items.append(ItemGroup(name, choice, rule))
        return sorted(actors, key=lambda group: group.name)

    def _actors(self, tops: list[Object]) -> list[AssetGroup]:
        """Return a group with a unique name for each top object that is nobody's item."""
        groups: dict[str, AssetGroup] = {}
        named: dict[str, AssetGroup] = {}  # By any name.
        chosen = {item.object.target for choice in self._choices.values() for item in choice.items}
        worn: set[Object] = set()
        # An actor's name has fewer @ signs than those of its items, so it is met first.
        for top in sorted(tops, key=lambda top: (top in chosen, name_of(top).count("@", 1), len(name_of(top)))):
            is_item = (top in worn and self._holds_geometry(top, named)) or self._named_wearer(top, named)
            placed = next((ob for ob in self._below(top) if ob in self._graph.scene), None)
            if placed is not None and (top in self._forced or not is_item):
                name = unique_name(name_of(top), groups)
                choice = self._choices.get(top) or AssetRecord(Pointer(top))
                container = None if choice.enabled is False else self._containers.get(placed)
                group = groups[name] = AssetGroup(name, top, self._graph.scene[placed], choice, container=container)
                group.aliases += (choice.name, original_name(top)) if choice.name else ()
                named |= dict.fromkeys((*group.names, *(container.names if container else ())), group)
                items = (item.object.target for item in choice.items)
                worn.update(ob for ob in items if top not in self._below(ob, children=True))
        return list(groups.values())

    def _by_name(self, groups: list[AssetGroup]) -> dict[str, AssetGroup]:
        """Return the groups by every name that may follow an @. A container's names mean its likeliest actor."""

        def rank(group: AssetGroup) -> tuple[bool, bool]:
            below = self._below(group.top)
            return any(map(self._graph.has_geometry, below)), any(ob.type == "ARMATURE" for ob in below)

        parts = sorted((group for group in groups if group.container), key=rank)
        return {name: part for part in parts if part.container for name in part.container.names} | by_name(groups)

    def _named_wearer(self, ob: Object, groups: dict[str, AssetGroup]) -> AssetGroup | None:
        """Return the asset whose item the object is by its name, `item@actor`."""
        group = next((groups[actor] for _, actor in _name_splits(name_of(ob)) if actor in groups), None)
        if group is None or ob not in self._graph.scene or ob in self._forced or self._is_slot(ob):
            return None
        if ob in self._named_models:  # Such as UCX_sword@elven.
            return None
        return group if self._holds_geometry(ob, groups) else None

    def _is_slot(self, ob: Object) -> bool:
        return bool(slot_name(ob)) or ob in self._chosen_slots

    def _holds_geometry(self, top: Object, actors: Collection[str]) -> bool:
        """Tell whether `top` or anything under it has geometry. That of further items of `actors` does not count."""
        below = self._below(top, children=True)
        others = {ob for ob in below[1:] if any(actor in actors for _, actor in _name_splits(name_of(ob)))}
        own = self._below(top, {ob for ob in others if self._graph.has_geometry(ob)}, children=True)
        return any(map(self._graph.has_geometry, own))

    def _can_be_item(self, ob: Object, group: AssetGroup) -> bool:
        if group.top not in self._below(ob, children=True) and self._holds_geometry(ob, ()):
            return True
        group.problems.append(_unfit_item(ob, group))
        return False

    def _warn_of_near_misses(self) -> None:
        """Report each `item@actor` whose actor is misspelt, or is only a part of an asset."""
        named = self._by_name(self.groups)
        names = set(named)
        meant_by = {name_of(ob).casefold(): group.name for group in self.groups for ob in group.objects}
        meant_by |= {name.casefold(): name for name in named}
        for ob in self._graph.objects:
            splits = _name_splits(name_of(ob))
            if not splits or ob in self._item_tops or ob not in self._graph.scene or self._is_slot(ob):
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
        """Put the slot empties that hang under nothing of their actor's under its top object."""
        actors = self._by_name(self.groups)
        actor_of = {empty: group for group in self.groups for empty in _slot_empties_in(group.choice)}
        wearer = {item.top.parent: group for group in self.groups for item in group.items}
        for ob in self._graph.objects:
            if ob in self._graph.scene and slot_name(ob) and ob not in actor_of:
                named = next((actors[actor] for _, actor in _name_splits(name_of(ob)) if actor in actors), None)
                if group := named or (wearer.get(ob) if ob not in self._owner else None):
                    actor_of[ob] = group
        for ob, group in actor_of.items():
            is_instanced = any(ob in shown_with_a_rig(instancer) for instancer in self._below(group.top))
            if self._top_of(ob) != group.top and group.top not in self._below(ob) and not is_instanced:
                self._own(ob, group.top)
        self.groups = [group for group in self.groups if group.top not in self._owner]

    def _fill_groups(self) -> None:
        """Give each item and asset its objects and helpers, and drop those that turn out to be none."""
        stop = self._item_tops | {group.top for group in self.groups if group.items}
        for group in self.groups:
            main_rig = main_armature(self._below(group.top, self._item_tops), group.top)
            for item in group.items:
                self._fill_item(item, stop, main_rig)
            group.problems += (_unfit_item(item.top, group) for item in group.items if not item.meshes)
            group.items = [item for item in group.items if item.meshes]
        equipment = {ob for group in self.groups for item in group.items for ob in item.objects}
        for group in self.groups:
            self._fill_group(group, equipment)
        equipment -= self._forced
        self.groups = [group for group in self.groups if group.top not in equipment and self._stands_alone(group)]
        take_in_instanced_rigs(self.groups, self._keyed_visible, self._graph.only_instanced)
        members = {ob for group in self.groups for ob in group.members}
        for group in self.groups:
            self._find_helpers(group, members)

    def _fill_group(self, group: AssetGroup, equipment: set[Object]) -> None:
        """Find the asset's own objects, meshes and slot empties. `equipment` holds the objects of all items."""
        graph = self._graph
        below = [ob for ob in self._below(group.top, equipment) if ob not in self.excluded]
        worn = [ob for item in group.items for ob in item.objects]
        slots = (ob for ob in (*below, *worn) if ob != group.top and ob not in self._item_tops)
        group.slot_empties = [ob for ob in dict.fromkeys(slots) if self._is_slot(ob)]
        group.meshes = [ob for ob in below if graph.has_geometry(ob)]
        needed = self._with_owners([*group.meshes, *group.slot_empties, *worn])
        # An empty or an armature that holds nothing, and is the target of a constraint or modifier, is a helper.
        kept = (ob for ob in below if ob in needed or (ob.type in ("EMPTY", "ARMATURE") and ob not in graph.targets))
        wanted = ({group.top, *kept} - set(group.slot_empties)) | set(group.meshes)
        group.objects = graph.parents_first(wanted, below)

    def _fill_item(self, item: ItemGroup, stop: set[Object], main_rig: Object | None) -> None:
        """Find the item's objects and meshes. Hidden meshes count if its top is hidden too, or if it has no others."""
        graph = self._graph
        top = item.top
        below = [ob for ob in self._below(top, stop, children=True) if ob == top or ob in graph.scene]
        meshes = [ob for ob in below if graph.has_geometry(ob)]
        shown = [ob for ob in meshes if ob == top or ob not in self.excluded]
        hidden = (None, NOT_RENDERED, NOT_RENDERED_COLLECTION)
        shown_or_hidden = [ob for ob in meshes if ob == top or self.excluded.get(ob) in hidden]
        item.meshes = shown if shown and top in graph.rendered else shown_or_hidden or meshes
        above = (rig for mesh in item.meshes for rig in armatures_of(mesh) if rig != main_rig and rig not in stop)
        rigs = [rig for rig in above if self._moves_only(rig, below)]
        holders = [ob for ob in below if ob.type in ("EMPTY", "ARMATURE")]
        wanted = {top, *item.meshes, *rigs, *holders}
        item.objects = graph.parents_first(wanted, [*rigs, *below])

    def _moves_only(self, rig: Object, item: list[Object]) -> bool:
        """Tell whether the armature moves no geometry but the item's, which makes it the item's own."""
        return {ob for ob in self._below(rig) if self._graph.has_geometry(ob)} <= set(item)

    def _with_owners(self, objects: Iterable[Object]) -> set[Object]:
        found: set[Object] = set()
        for start in objects:
            ob: Object | None = start
            while ob is not None and ob not in found:
                found.add(ob)
                ob = self._owner.get(ob)
        return found

    @cached_property
    def _control_rigs(self) -> set[Object]:
        """Return the armatures that objects under another top object follow."""
        pairs = ((user, rig) for user, rigs in self._graph.served_by.items() for rig in rigs if rig.type == "ARMATURE")
        return {rig for user, rig in pairs if user not in self.excluded and self._top_of(user) != self._top_of(rig)}

    def _stands_alone(self, group: AssetGroup) -> bool:
        """Tell whether the group may be an asset. If not, its top object is excluded."""
        if group.meshes or group.items or group.top in self._forced:
            return True
        rigs = [ob for ob in group.objects if ob.type == "ARMATURE" and ob in self._graph.rendered]
        if any(rig not in self._control_rigs for rig in rigs):
            return True  # A skeleton alone is an asset if it turns out to have clips.
        if slot_name(group.top):
            cause = "This slot belongs to no asset."
            remedy = "Parent it to one, or end its name in '@' and the actor's."
            self.problems.append(Problem("stray-slot", group.name, cause, remedy, object=group.name))
        self.excluded[group.top] = NO_GEOMETRY
        return False

    def _find_helpers(self, group: AssetGroup, members: set[Object]) -> None:
        """Follow all that the asset depends on. `members` of any asset are its neighbours, and the rest its helpers."""
        found = list(dict.fromkeys(group.members))
        seen = set(found)
        for ob in found:
            for needed in (*self._graph.needed_objects(ob), *self._graph.served_by.get(ob, ())):
                if needed not in seen:
                    seen.add(needed)
                    if needed in members:
                        group.neighbours.append(needed)
                    else:
                        group.helpers.append(needed)
                        found.append(needed)
        if group.neighbours:
            moving = {mover for ob in found for mover in self._graph.moving_objects(ob)}
            group.movers = [ob for ob in group.neighbours if ob in moving]


def _unfit_item(ob: Object, group: AssetGroup) -> Problem:
    cause = f"'{name_of(ob)}' cannot be its item: it has no geometry of its own, or it holds the actor itself."
    return Problem("unfit-item", group.name, cause, "Choose another object.", object=name_of(ob))


def _slot_empties_in(choice: AssetRecord) -> list[Object]:
    return [place.object.target for place in choice.slot_places if not place.bone]


def _name_splits(name: str) -> list[tuple[str, str]]:
    """Return each way to read a name as item@actor, the longest actor first."""
    return [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "@" and at]
