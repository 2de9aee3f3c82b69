"""The rules here decide whose an action is: each matches the action's slots to datablocks of an asset."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum

from bpy.types import ID, Action, Object

from ...core.problem import Problem, some
from .. import choices
from ..animation.action_index import ActionIndex, SlotCurves
from ..assets import Binding
from ..blender.data_paths import resolves
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from .action_targets import ActionTargets
from .groups import AssetGroup, by_name
from .object_graph import ObjectGraph

# Blender calls the action of Cube.001 Cube.001Action, and its FBX importer Cube.001|Walk.
_NUMBER_OF_AN_OBJECT = re.compile(r"\.\d{3,}(Action|\|)")


class MatchRule(Enum):
    """These rules give an action to an asset. Each value words the rule for the artist."""

    CHOSEN = choices.CHOSEN
    NAMED = "named actor.clip"
    ASSIGNED = "assigned"
    IN_NLA = "in the NLA"
    MISPLACED = "its channels fit, though something else holds it"
    SLOT_NAMED = "its action slot names a part"
    BONES_FIT = "its bones fit"
    SHAPE_KEYS_FIT = "its shape keys fit"


@dataclass(frozen=True, eq=False)
class ActionMatch:
    """A match says that an action slot plays on a datablock, in which clip, and by which rule."""

    curves: SlotCurves
    datablock: ID
    clip: str
    rule: MatchRule
    is_helper: bool = False  # Named actor.clip.helper.

    @property
    def action(self) -> Action:
        """Return the action that the matched curves belong to."""
        return self.curves.action

    @property
    def binding(self) -> Binding:
        """Return the binding that plays the match in a take."""
        return Binding(self.datablock, self.curves.action, self.curves.action_slot)


class ActionOwners:
    """This shares out all actions of the file among its assets.

    `matches` holds the result for each asset, and `guesses` a warning for each match that could have gone elsewhere.
    `misplaced` has the actions that each datablock holds although they are not for it.
    """

    def __init__(self, groups: list[AssetGroup], graph: ObjectGraph, actions: ActionIndex) -> None:
        self.targets = {group: ActionTargets(group, graph, actions) for group in groups}
        self.matches: dict[AssetGroup, list[ActionMatch]] = {group: [] for group in groups}
        self.guesses: dict[ActionMatch, Problem] = {}
        self.misplaced: dict[ID, set[Action]] = {}
        self._graph = graph
        self._actions = actions
        self._action_names = {name_of(action) for action in actions.action_slots}
        self._group_by_name = by_name(groups)
        self._object_by_name = {name_of(ob).casefold(): ob for ob in reversed(graph.objects) if ob in graph.scene}
        self._instances_of: dict[str, list[AssetGroup]] = {}
        self._groups_with: dict[ID, list[AssetGroup]] = {}
        self._targets_called: dict[str, list[ID]] = {}
        self._targets_having: dict[tuple[bool, str], list[ID]] = {}  # By whether it is a bone's name, and the name.
        self._called_cache: dict[tuple[str, str, frozenset[str]], list[ID]] = {}
        self._fitting_cache: dict[tuple[frozenset[str], bool], list[ID]] = {}
        for group, targets in self.targets.items():
            for name in group.instanced:
                self._instances_of.setdefault(name, []).append(group)
            for datablock in targets.holder:
                if datablock not in self._groups_with:
                    self._index(datablock, targets)
                self._groups_with.setdefault(datablock, []).append(group)
        for action, action_slots in actions.action_slots.items():
            if action_slots:
                self._match_action(action, action_slots)

    def within(self, group: AssetGroup, action: Action, clip: str, rule: MatchRule) -> list[ActionMatch]:
        """Match the slots of an action that is known to be this asset's to the asset's datablocks."""
        action_slots = self._actions.action_slots.get(action, [])
        targets = self.targets[group]
        intended = {curves: self._intended_for(curves) for curves in action_slots}
        own = {curves: [d for d in found if d in targets.holder] for curves, found in intended.items()}
        matches = [ActionMatch(curves, datablock, clip, rule) for curves in action_slots for datablock in own[curves]]
        is_foreign = not matches
        taken = {match.datablock for match in matches}
        for curves in action_slots:
            if not own[curves] and (is_foreign or not (intended[curves] or curves.users)):
                best = [datablock for datablock in targets.best_for(curves) if datablock not in taken]
                chosen = best if curves.shape_keys else best[:1]
                matches += [ActionMatch(curves, datablock, clip, rule) for datablock in chosen]
                taken.update(chosen)
                if len(chosen) < len(best):
                    self.guesses[matches[-1]] = _guess(group, action, [name_of(targets.owner(d)) for d in best])
        return matches

    def replace_parts(self, joined: AssetGroup, matches: list[ActionMatch]) -> None:
        """Put a joined group with these matches in the place of its parts."""
        self.targets[joined] = ActionTargets(joined, self._graph, self._actions)
        self.matches[joined] = matches
        for part in joined.parts:
            del self.matches[part]

    def match_names_of(self, joined: list[AssetGroup]) -> None:
        """Give each of these groups the actions that are called `container.clip`.

        Where an object has the container's name, it keeps those that nothing in the group plays.
        """
        containers = {name: group for group in joined if group.container for name in group.container.names}
        self._group_by_name = containers | self._group_by_name
        named: dict[AssetGroup, list[ActionMatch]] = {}
        for action, action_slots in self._actions.action_slots.items() if joined else ():
            name = name_of(action)
            actor, rest = self._named_actor(name, action_slots)
            if actor and (group := containers.get(name.removesuffix(f".{rest}"))):
                users = (user for curves in action_slots for user in curves.users)
                if actor is group or any(user in self.targets[group].holder for user in users):
                    named.setdefault(group, []).extend(self._match_by_name(group, action, rest))
        placed = {match.curves for matches in named.values() for match in matches}
        for group, matches in self.matches.items():
            matches[:] = [*(match for match in matches if match.curves not in placed), *named.get(group, ())]

    def _index(self, datablock: ID, targets: ActionTargets) -> None:
        for name in {name_of(datablock), name_of(targets.owner(datablock))}:
            self._targets_called.setdefault(name, []).append(datablock)
        for name in self._actions.posable_names(datablock):
            self._targets_having.setdefault((isinstance(datablock, Object), name), []).append(datablock)

    def _match_action(self, action: Action, action_slots: list[SlotCurves]) -> None:
        """Try the rules in their order: the action's name, then each slot's users or name, then the channels' fit."""
        name = name_of(action)
        named = []
        actor, rest = self._named_actor(name, action_slots)
        if actor:
            named = self._match_by_name(actor, action, rest)
            self.matches[actor] += named
            for group in self._instances_of.get(actor.name, ()):
                self.matches[group] += (match for match in named if match.datablock in self.targets[group].holder)
        placed = {match.curves for match in named}
        intended = {curves: self._intended_for(curves) for curves in action_slots if curves not in placed}
        taken = {match.datablock for match in named} | {d for found in intended.values() for d in found}
        for curves, datablocks in intended.items():
            users = set(curves.users)
            for datablock in datablocks:
                if datablock not in users:
                    rule = MatchRule.SLOT_NAMED if users.isdisjoint(self._groups_with) else MatchRule.MISPLACED
                elif self._actions.assigned.get(datablock) == action:
                    rule = MatchRule.ASSIGNED
                else:
                    rule = MatchRule.IN_NLA
                for group in self._groups_with[datablock]:
                    self.matches[group].append(ActionMatch(curves, datablock, clip_name(name, group), rule))
            if not datablocks:
                self._match_by_fit(curves, name, taken)

    def _named_actor(self, name: str, action_slots: list[SlotCurves]) -> tuple[AssetGroup | None, str]:
        """Return the asset that an action called `actor.clip` names, and what follows. The longest name wins."""
        prefixes = (name[:at] for at in reversed(separators(name)))
        prefix = next((prefix for prefix in prefixes if prefix in self._group_by_name), None)
        if prefix is None:
            return None, ""
        actor = self._group_by_name[prefix]
        for user in (user for curves in action_slots for user in curves.users):
            # The dot may lie inside the name of the object that plays it: door.L and door.LAction.
            own = name_of(user)
            if len(own) > len(prefix) and name.startswith(own):
                is_others = user in self._groups_with and user not in self.targets[actor].holder
                if is_others or name.startswith("Action", len(own)):
                    return None, ""
        return actor, name[len(prefix) + 1 :]

    def _intended_for(self, curves: SlotCurves) -> list[ID]:
        """Return the datablocks that the action slot's users mean it for, else the only one that it is named for."""
        if users := [user for user in curves.users if user in self._groups_with]:
            meant = list(dict.fromkeys(datablock for user in users for datablock in self._meant_by(user, curves)))
            for user in set(users).difference(meant):
                self.misplaced.setdefault(user, set()).add(curves.action)
            return meant
        key = curves.name, curves.id_type, curves.paths
        if key not in self._called_cache:
            fitting = [d for d in self._targets_called.get(curves.name, ()) if self._actions.fit(curves, d)]
            # The nodes of all materials share one name.
            self._called_cache[key] = [datablock for datablock in fitting if animation_of(datablock)] or fitting
        called = self._called_cache[key]
        if len(called) != 1:
            return []
        # A slot keeps the name of a rig long gone, and the next rig is called Armature too.
        return [] if self._actions.fit(curves, called[0]) <= 0.5 and self._best_fitting(curves) else called

    def _meant_by(self, user: ID, curves: SlotCurves) -> list[ID]:
        """Return what an action slot is for, given one datablock that holds it."""
        fit = self._actions.fit(curves, user)
        if fit > 0.5:
            return [user]
        groups = self._groups_with[user]
        elsewhere = [d for d in self._best_fitting(curves) if set(groups).isdisjoint(self._groups_with[d])]
        if any(self._actions.fit(curves, other) > 0.5 for other in curves.users):
            elsewhere = []
        if fit:
            return [user, *elsewhere]
        near = [datablock for group in groups for datablock in self.targets[group].best_beside(user, curves)]
        if not near and not elsewhere:
            is_for_a_lost_rig = curves.bones and not self._actions.posable_names(user)
            return [] if is_for_a_lost_rig and not _keys_any(curves, user) else [user]
        # Blender shows an action that is assigned to a rig and to its mesh on both, as far as it keys the objects.
        is_on_both = all(self._actions.assigned.get(datablock) == curves.action for datablock in (user, *near))
        return [*near, user] if near and is_on_both and _keys_any(curves, user) else near or elsewhere

    def _best_fitting(self, curves: SlotCurves) -> list[ID]:
        """Return the datablocks that have the most of the keyed bones or shape keys, if that is more than half."""
        keyed = curves.bones or curves.shape_keys
        has_bones = bool(curves.bones)
        key = keyed, has_bones
        if key not in self._fitting_cache:
            counts = Counter(d for name in sorted(keyed) for d in self._targets_having.get((has_bones, name), ()))
            most = max(counts.values(), default=0)
            best = [datablock for datablock, count in counts.items() if count == most > len(keyed) / 2]
            # A bare skeleton, such as a metarig, gives way to a character.
            with_meshes = [d for d in best if any(group.meshes or group.items for group in self._groups_with[d])]
            self._fitting_cache[key] = sorted(with_meshes or best, key=lambda datablock: not animation_of(datablock))
        return self._fitting_cache[key]

    def _match_by_fit(self, curves: SlotCurves, name: str, taken: set[ID]) -> None:
        """Give bones to one armature of each asset that fits best, and shape keys to every mesh that does."""
        rule = MatchRule.BONES_FIT if curves.bones else MatchRule.SHAPE_KEYS_FIT
        served: set[AssetGroup] = set()
        for datablock in self._best_fitting(curves):
            if datablock in taken or not curves.suits(datablock):
                continue
            for group in self._groups_with[datablock]:
                if not (curves.bones and group in served):
                    self.matches[group].append(ActionMatch(curves, datablock, clip_name(name, group), rule))
                    served.add(group)

    def _match_by_name(self, group: AssetGroup, action: Action, rest: str) -> list[ActionMatch]:
        """Match an action whose name is the actor's, a dot and `rest`, which is `clip` or `clip.helper`."""
        action_slots = self._actions.action_slots[action]
        if len(action_slots) == 1 and (found := self._named_helper(group, action_slots[0], rest)):
            helper, clip_end = found
            return [ActionMatch(action_slots[0], helper, rest[:clip_end], MatchRule.NAMED, is_helper=True)]
        return self.within(group, action, rest, MatchRule.NAMED)

    def _named_helper(self, group: AssetGroup, curves: SlotCurves, rest: str) -> tuple[ID, int] | None:
        """Return the datablock that `clip.helper` picks out, and where in `rest` the clip's name ends."""
        targets = self.targets[group]
        dots = _dots(rest)
        for at in dots:
            if datablock := targets.helper_called(rest[at + 1 :], curves, whole=True):
                return datablock, at
        is_actors_own = group.top in curves.users or group.armature in curves.users
        if not dots or is_actors_own:
            return None
        for at in dots:
            word = rest[at + 1 :]
            if datablock := self._outsider(word, group, curves) or targets.helper_called(word, curves, whole=False):
                return datablock, at
        users = [user for user in curves.users if user in targets.holder]
        if not users and not curves.bones:
            users = [user for user in curves.users if user in group.neighbours]
        if len(users) == 1 and targets.can_help(users[0], curves):
            clips = [at for at in dots if any(f"{actor}.{rest[:at]}" in self._action_names for actor in group.names)]
            return users[0], max(clips or dots)
        return None

    def _outsider(self, word: str, group: AssetGroup, curves: SlotCurves) -> Object | None:
        """Return an object of that very name which is no part of the actor, such as a ball that it reaches for."""
        names = (*(f"{word}@{actor}" for actor in group.names), word)
        ob = next(filter(None, (self._object_by_name.get(name.casefold()) for name in names)), None)
        targets = self.targets[group]
        if ob is None or curves.bones or ob in targets.holder or not targets.can_help(ob, curves):
            return None
        return ob if ob in group.neighbours or ob in curves.users or ob not in self._groups_with else None


def clip_name(name: str, group: AssetGroup) -> str:
    """Return the name of an action or an NLA track without a leading `actor.` or `actor|`, if anything is left."""
    for actor in (*group.names, *group.instanced):
        at = len(actor)
        has_prefix = name.startswith(actor) and (name[at : at + 1] == "|" or at in separators(name))
        if has_prefix and name[at + 1 :]:
            return name[at + 1 :]
    return name


def separators(name: str) -> list[int]:
    """Return the positions of the dots that may end an actor's name."""
    return [at for at in _dots(name) if not _NUMBER_OF_AN_OBJECT.match(name, at)]


def _dots(name: str) -> list[int]:
    """Return the positions of the dots that have something on either side."""
    return [at for at in range(1, len(name) - 1) if name[at] == "."]


def _keys_any(curves: SlotCurves, datablock: ID) -> bool:
    return any(resolves(datablock, path) for path in curves.paths)


def _guess(group: AssetGroup, action: Action, names: list[str]) -> Problem:
    cause = f"The action '{name_of(action)}' fits {some(names)} alike, and was given to '{names[0]}'."
    remedy = "End its name in a dot and the name of the one that it is for, or bind it in the panel."
    return Problem("ambiguous-action", group.name, cause, remedy)
