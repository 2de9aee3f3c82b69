"""Whose action is it? Each rule lays claim to the layers of an action for some datablocks of an asset."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bpy.types import ID, Action, Key, Object

from .actions import Actions, Layer, embedded_tree, posable_names
from .find_groups import Group
from .find_links import Links
from .find_roles import slot_name
from .library import Binding
from .names import name_of

CHOSEN = "chosen in the panel"
NAMED = "named actor.clip"
ASSIGNED = "assigned"
IN_NLA = "in the NLA"
SLOT_NAMED = "its action slot names a part"
BONES_FIT = "its bones fit"
SHAPE_KEYS_FIT = "its shape keys fit"


@dataclass(frozen=True, eq=False)
class Claim:
    layer: Layer
    datablock: ID
    clip: str
    rule: str
    is_helper: bool = False  # Named actor.clip.helper.

    @property
    def binding(self) -> Binding:
        return Binding(self.datablock, self.layer.action, self.layer.action_slot)


class Parts:
    """The datablocks of an asset that an action can drive: its armature first, its helpers last."""

    def __init__(self, group: Group, links: Links) -> None:
        self.group = group
        self.holder: dict[ID, Object] = {}
        self.named_like: dict[ID, ID] = {}  # A material's nodes go by the material's name.
        for ob in dict.fromkeys(filter(None, (group.armature, group.top, *group.members, *group.helpers))):
            self.holder[ob] = ob
            for datablock in links.datablocks(ob):
                if hasattr(datablock, "animation_data"):
                    self.holder.setdefault(datablock, ob)
                if tree := embedded_tree(datablock):
                    self.holder.setdefault(tree, ob)
                    self.named_like[tree] = datablock
        self._item_names = {ob: item.name for item in group.items for ob in item.objects}

    def best_for(self, layer: Layer) -> list[ID]:
        """Where a layer goes that nothing but its channels speaks for."""
        if layer.bones and (armature := self.group.armature) and layer.fit(armature) == 1:
            return [armature]
        fits = {datablock: layer.fit(datablock) for datablock in self.holder}
        most = max(fits.values())
        best = [datablock for datablock, fit in fits.items() if fit == most and fit]
        if layer.shape_keys or len(best) < 2:
            return best
        own = (self.group.top, self.group.armature) if not layer.bones else ()
        return [datablock for datablock in own if datablock in best][:1] or best[:1]

    def helper_called(self, word: str, layer: Layer, fitting: list[ID], *, whole: bool) -> ID | None:
        word = word.casefold()
        wanted = (word, f"{word}@{self.group.name.casefold()}")
        for names_of in (self._own_names, self._borrowed_names):
            names = {datablock: [name.casefold() for name in names_of(datablock)] for datablock in fitting}
            found = [d for d in fitting if any(n in wanted if whole else n.startswith(word) for n in names[d])]
            if len({self._unit(datablock) for datablock in found}) == 1:
                return max(found, key=layer.fit)
        return None

    def _unit(self, datablock: ID) -> ID:
        """An object and its data count as one, and so do a material and its nodes."""
        holder = self.holder[datablock]
        is_data = datablock == holder.data or isinstance(datablock, Key)
        return holder if is_data else self.named_like.get(datablock, datablock)

    def _own_names(self, datablock: ID) -> list[str]:
        unit = self._unit(datablock)
        return [name_of(unit)] + ([name_of(datablock)] if datablock not in self.named_like else [])

    def _borrowed_names(self, datablock: ID) -> list[str]:
        holder = self.holder[datablock]
        names = (name_of(holder), holder.data and name_of(holder.data), self._item_names.get(holder), slot_name(holder))
        return [name for name in names if name]


class Claims:
    def __init__(self, groups: list[Group], links: Links, actions: Actions) -> None:
        self._actions = actions
        self.parts = {group: Parts(group, links) for group in groups}
        self.of: dict[Group, list[Claim]] = {group: [] for group in groups}
        self._by_name = {group.name: group for group in groups}
        self._groups_with: dict[ID, list[Group]] = {}
        self._called: dict[str, list[ID]] = {}
        self._posable: dict[tuple[bool, str], list[ID]] = {}
        self._fitting: dict[tuple[frozenset[str], bool], list[ID]] = {}
        for group, parts in self.parts.items():
            for datablock in parts.holder:
                if datablock not in self._groups_with:
                    self._index(datablock, parts)
                self._groups_with.setdefault(datablock, []).append(group)
        self._action_names = {name_of(action) for action in actions.layers}
        for action, layers in actions.layers.items():
            if layers:
                self._place(action, layers)

    def _index(self, datablock: ID, parts: Parts) -> None:
        for name in {name_of(datablock), name_of(parts.named_like.get(datablock, datablock))}:
            self._called.setdefault(name, []).append(datablock)
        for name in posable_names(datablock):
            self._posable.setdefault((isinstance(datablock, Object), name), []).append(datablock)

    def within(self, group: Group, action: Action, clip: str, rule: str) -> list[Claim]:
        """For an action that is known to be this asset's."""
        layers, parts = self._actions.layers.get(action, []), self.parts[group]
        spoken_for = {layer: self._spoken_for(layer) for layer in layers}
        own = {layer: [d for d in found if d in parts.holder] for layer, found in spoken_for.items()}
        claims = [Claim(layer, datablock, clip, rule) for layer in layers for datablock in own[layer]]
        is_foreign = not claims
        for layer in layers:
            if not own[layer] and (is_foreign or not (spoken_for[layer] or layer.users)):
                taken = {claim.datablock for claim in claims}
                claims += [Claim(layer, d, clip, rule) for d in parts.best_for(layer) if d not in taken]
        return claims

    def _place(self, action: Action, layers: list[Layer]) -> None:
        name = name_of(action)
        actor = next((self._by_name[name[:at]] for at in reversed(_dots(name)) if name[:at] in self._by_name), None)
        named = self._by_its_name(actor, action, name[len(actor.name) + 1 :]) if actor else []
        if actor and named:
            self.of[actor] += named
        placed = {claim.layer for claim in named}
        spoken_for = {layer: self._spoken_for(layer) for layer in layers if layer not in placed}
        taken = {claim.datablock for claim in named} | {d for found in spoken_for.values() for d in found}
        for layer, datablocks in spoken_for.items():
            for datablock in datablocks:
                is_assigned = self._actions.assigned.get(datablock) == action
                rule = SLOT_NAMED if datablock not in layer.users else ASSIGNED if is_assigned else IN_NLA
                for group in self._groups_with[datablock]:
                    self.of[group].append(Claim(layer, datablock, clip_name(name, group), rule))
            if not datablocks:
                self._by_fit(layer, name, taken)

    def _spoken_for(self, layer: Layer) -> list[ID]:
        if users := [user for user in layer.users if user in self._groups_with]:
            return users
        called = [datablock for datablock in self._called.get(layer.name, ()) if layer.fit(datablock)]
        return called if len(called) == 1 else []

    def _by_fit(self, layer: Layer, name: str, taken: set[ID]) -> None:
        keyed, has_bones = layer.bones or layer.shape_keys, bool(layer.bones)
        if (keyed, has_bones) not in self._fitting:
            counts = Counter(d for part in sorted(keyed) for d in self._posable.get((has_bones, part), ()))
            most = max(counts.values(), default=0)
            self._fitting[keyed, has_bones] = [d for d, count in counts.items() if count == most > len(keyed) / 2]
        served: set[Group] = set()
        for datablock in self._fitting[keyed, has_bones]:
            for group in self._groups_with[datablock] if datablock not in taken and layer.suits(datablock) else ():
                if not (has_bones and group in served):
                    rule = BONES_FIT if has_bones else SHAPE_KEYS_FIT
                    self.of[group].append(Claim(layer, datablock, clip_name(name, group), rule))
                    served.add(group)

    def _by_its_name(self, group: Group, action: Action, rest: str) -> list[Claim]:
        layers = self._actions.layers[action]
        if len(layers) == 1 and (helper := self._helper(group, layers[0], rest)):
            return [helper]
        return self.within(group, action, rest, NAMED)

    def _helper(self, group: Group, layer: Layer, rest: str) -> Claim | None:
        parts, dots = self.parts[group], _dots(rest)
        if not dots:
            return None
        fitting = [d for d in parts.holder if d not in (group.armature, group.top) and layer.fit(d) > 0.5]
        for whole in (True, False):
            for at in dots:
                if datablock := parts.helper_called(rest[at + 1 :], layer, fitting, whole=whole):
                    return Claim(layer, datablock, rest[:at], NAMED, is_helper=True)
        users = [user for user in layer.users if user in parts.holder]
        if len(users) == 1 and users[0] in fitting:
            at = _last(dots, lambda at: f"{group.name}.{rest[:at]}" in self._action_names)
            return Claim(layer, users[0], rest[:at], NAMED, is_helper=True)
        return None


def clip_name(name: str, group: Group) -> str:
    has_prefix = name.startswith((f"{group.name}.", f"{group.name}|"))
    return (name[len(group.name) + 1 :] if has_prefix else "") or name


def _dots(name: str) -> list[int]:
    """Those with something on either side."""
    return [at for at in range(1, len(name) - 1) if name[at] == "."]


def _last(positions: Iterable[int], is_preferred: Callable[[int], bool]) -> int:
    return max(positions, key=lambda at: (is_preferred(at), at))
