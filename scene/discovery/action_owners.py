"""Whose action is it? Each rule lays claim to the layers of an action for some datablocks of an asset."""

import re
from collections import Counter
from dataclasses import dataclass

from bpy.types import ID, Action, Object

from ...core.problem import Problem, some
from ..animation.action_index import ActionIndex, SlotCurves
from ..assets import Binding
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from .action_targets import Parts
from .group_objects import Group
from .object_graph import Links

NAMED = "named actor.clip"
ASSIGNED = "assigned"
IN_NLA = "in the NLA"
SLOT_NAMED = "its action slot names a part"
BONES_FIT = "its bones fit"
SHAPE_KEYS_FIT = "its shape keys fit"

# Blender calls the action of Cube.001 Cube.001Action, and its FBX importer Cube.001|Walk.
_NUMBER_OF_AN_OBJECT = re.compile(r"\.\d{3,}(Action|\|)")


@dataclass(frozen=True, eq=False)
class Claim:
    layer: SlotCurves
    datablock: ID
    clip: str
    rule: str
    is_helper: bool = False  # Named actor.clip.helper.

    @property
    def binding(self) -> Binding:
        return Binding(self.datablock, self.layer.action, self.layer.action_slot)


class ActionOwners:
    def __init__(self, groups: list[Group], links: Links, actions: ActionIndex) -> None:
        self._actions = actions
        self.parts = {group: Parts(group, links, actions) for group in groups}
        self.of: dict[Group, list[Claim]] = {group: [] for group in groups}
        self.guesses: dict[Claim, Problem] = {}
        self._by_name = {group.name: group for group in groups}
        self._groups_with: dict[ID, list[Group]] = {}
        self._called: dict[str, list[ID]] = {}
        self._posable: dict[tuple[bool, str], list[ID]] = {}
        self._meant: dict[tuple[str, str, frozenset[str]], list[ID]] = {}
        self._fitting: dict[tuple[frozenset[str], bool], list[ID]] = {}
        for group, parts in self.parts.items():
            for datablock in parts.holder:
                if datablock not in self._groups_with:
                    self._index(datablock, parts)
                self._groups_with.setdefault(datablock, []).append(group)
        self._objects = {name_of(ob).casefold(): ob for ob in reversed(links.objects) if ob in links.scene}
        self._action_names = {name_of(action) for action in actions.layers}
        for action, layers in actions.layers.items():
            if layers:
                self._place(action, layers)

    def _index(self, datablock: ID, parts: Parts) -> None:
        for name in {name_of(datablock), name_of(parts.unit(datablock))}:
            self._called.setdefault(name, []).append(datablock)
        for name in self._actions.posable_names(datablock):
            self._posable.setdefault((isinstance(datablock, Object), name), []).append(datablock)

    def within(self, group: Group, action: Action, clip: str, rule: str) -> list[Claim]:
        """For an action that is known to be this asset's."""
        layers, parts = self._actions.layers.get(action, []), self.parts[group]
        spoken_for = {layer: self._spoken_for(layer) for layer in layers}
        own = {layer: [d for d in found if d in parts.holder] for layer, found in spoken_for.items()}
        claims = [Claim(layer, datablock, clip, rule) for layer in layers for datablock in own[layer]]
        is_foreign, taken = not claims, {claim.datablock for claim in claims}
        for layer in layers:
            if not own[layer] and (is_foreign or not (spoken_for[layer] or layer.users)):
                best = [datablock for datablock in parts.best_for(layer) if datablock not in taken]
                chosen = best if layer.shape_keys else best[:1]
                claims += [Claim(layer, datablock, clip, rule) for datablock in chosen]
                taken.update(chosen)
                if len(chosen) < len(best):
                    self.guesses[claims[-1]] = _guess(group, action, [name_of(parts.unit(d)) for d in best])
        return claims

    def _place(self, action: Action, layers: list[SlotCurves]) -> None:
        name = name_of(action)
        actor = self._named_actor(name, layers)
        named = self._by_its_name(actor, action, name[len(actor.name) + 1 :]) if actor else []
        if actor and named:
            self.of[actor] += named
        placed = {claim.layer for claim in named}
        spoken_for = {layer: self._spoken_for(layer) for layer in layers if layer not in placed}
        taken = {claim.datablock for claim in named} | {d for found in spoken_for.values() for d in found}
        for layer, datablocks in spoken_for.items():
            users = set(layer.users)
            for datablock in datablocks:
                is_assigned = self._actions.assigned.get(datablock) == action
                rule = SLOT_NAMED if datablock not in users else ASSIGNED if is_assigned else IN_NLA
                for group in self._groups_with[datablock]:
                    self.of[group].append(Claim(layer, datablock, clip_name(name, group), rule))
            if not datablocks:
                self._by_fit(layer, name, taken)

    def _named_actor(self, name: str, layers: list[SlotCurves]) -> Group | None:
        actor = next(
            (self._by_name[name[:at]] for at in reversed(separators(name)) if name[:at] in self._by_name), None
        )
        for user in (user for layer in layers for user in layer.users) if actor else ():
            # The dot may lie inside the name of the object that plays it: door.L and door.LAction.
            own = name_of(user)
            if len(own) > len(actor.name) and name.startswith(own):
                is_others = user in self._groups_with and actor not in self._groups_with[user]
                if is_others or name.startswith("Action", len(own)):
                    return None
        return actor

    def _spoken_for(self, layer: SlotCurves) -> list[ID]:
        if users := [user for user in layer.users if user in self._groups_with]:
            return users
        key = layer.name, layer.id_type, layer.paths
        if key not in self._meant:
            fitting = [d for d in self._called.get(layer.name, ()) if self._actions.fit(layer, d)]
            # The nodes of all materials share one name.
            self._meant[key] = [datablock for datablock in fitting if animation_of(datablock)] or fitting
        called = self._meant[key]
        if len(called) != 1:
            return []
        # A slot keeps the name of a rig long gone, and the next rig is called Armature too.
        return [] if self._actions.fit(layer, called[0]) <= 0.5 and self._best_fitting(layer) else called

    def _best_fitting(self, layer: SlotCurves) -> list[ID]:
        keyed, has_bones = key = layer.bones or layer.shape_keys, bool(layer.bones)
        if key not in self._fitting:
            counts = Counter(d for part in sorted(keyed) for d in self._posable.get((has_bones, part), ()))
            most = max(counts.values(), default=0)
            best = [datablock for datablock, count in counts.items() if count == most > len(keyed) / 2]
            # A bare skeleton, such as a metarig, gives way to a character.
            dressed = [d for d in best if any(group.meshes or group.items for group in self._groups_with[d])]
            self._fitting[key] = sorted(dressed or best, key=lambda datablock: not animation_of(datablock))
        return self._fitting[key]

    def _by_fit(self, layer: SlotCurves, name: str, taken: set[ID]) -> None:
        served: set[Group] = set()
        for datablock in self._best_fitting(layer):
            for group in self._groups_with[datablock] if datablock not in taken and layer.suits(datablock) else ():
                if not (layer.bones and group in served):
                    rule = BONES_FIT if layer.bones else SHAPE_KEYS_FIT
                    self.of[group].append(Claim(layer, datablock, clip_name(name, group), rule))
                    served.add(group)

    def _by_its_name(self, group: Group, action: Action, rest: str) -> list[Claim]:
        layers = self._actions.layers[action]
        if len(layers) == 1 and (found := self._helper(group, layers[0], rest)):
            return [Claim(layers[0], found[0], rest[: found[1]], NAMED, is_helper=True)]
        return self.within(group, action, rest, NAMED)

    def _helper(self, group: Group, layer: SlotCurves, rest: str) -> tuple[ID, int] | None:
        """The datablock that `clip.helper` picks out, and where the clip's name ends."""
        parts, dots = self.parts[group], _dots(rest)
        is_actors_own = group.top in layer.users or group.armature in layer.users
        for at in dots:
            if datablock := parts.helper_called(rest[at + 1 :], layer, whole=True):
                return datablock, at
        if not dots or is_actors_own:
            return None
        for at in dots:
            word = rest[at + 1 :]
            if datablock := self._outsider(word, group, layer) or parts.helper_called(word, layer, whole=False):
                return datablock, at
        users = [user for user in layer.users if user in parts.holder] or [
            user for user in layer.users if user in group.neighbours and not layer.bones
        ]
        if len(users) == 1 and parts.can_help(users[0], layer):
            return users[0], max(dots, key=lambda at: (f"{group.name}.{rest[:at]}" in self._action_names, at))
        return None

    def _outsider(self, word: str, group: Group, layer: SlotCurves) -> Object | None:
        """An object of that very name which is no part of the actor: a ball that its hand reaches for."""
        ob = self._objects.get(f"{word}@{group.name}".casefold()) or self._objects.get(word.casefold())
        parts = self.parts[group]
        if ob is None or layer.bones or ob in parts.holder or not parts.can_help(ob, layer):
            return None
        return ob if ob in group.neighbours or ob in layer.users or ob not in self._groups_with else None


def _guess(group: Group, action: Action, names: list[str]) -> Problem:
    cause = f"The action '{name_of(action)}' fits {some(names)} alike, and was given to '{names[0]}'."
    remedy = "End its name in a dot and the name of the one that it is for, or bind it in the panel."
    return Problem("ambiguous-action", group.name, cause, remedy)


def clip_name(name: str, group: Group) -> str:
    at = len(group.name)
    has_prefix = name.startswith(group.name) and (name[at : at + 1] == "|" or at in separators(name))
    return (name[at + 1 :] if has_prefix else "") or name


def separators(name: str) -> list[int]:
    """The dots that may end an actor's name."""
    return [at for at in _dots(name) if not _NUMBER_OF_AN_OBJECT.match(name, at)]


def _dots(name: str) -> list[int]:
    """Those with something on either side."""
    return [at for at in range(1, len(name) - 1) if name[at] == "."]
