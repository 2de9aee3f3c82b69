"""The datablocks of an asset that an action can drive, and which of them a name or a set of channels means."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from bpy.types import ID, Key, Object

from ..animation.action_index import ActionIndex, SlotCurves, embedded_tree
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from .excluded_objects import slot_name
from .group_objects import Group
from .object_graph import Links

_Index = list[tuple[str, int, ID]]  # Sorted by name, in small letters.


class Parts:
    """`holder` gives each datablock's object. The armature comes first, and helpers last."""

    def __init__(self, group: Group, links: Links, actions: ActionIndex) -> None:
        self.group, self._actions = group, actions
        self.holder: dict[ID, Object] = {}
        self._material_of: dict[ID, ID] = {}
        for ob in dict.fromkeys(filter(None, (group.armature, group.top, *group.members, *group.helpers))):
            self.holder[ob] = ob
            for datablock in links.datablocks(ob):
                if hasattr(datablock, "animation_data"):
                    self.holder.setdefault(datablock, ob)
                if tree := embedded_tree(datablock):
                    self.holder.setdefault(tree, ob)
                    self._material_of[tree] = datablock
        self._best: dict[tuple[frozenset[str], str], list[ID]] = {}

    def unit(self, datablock: ID) -> ID:
        """An object and its data count as one, and so do a material and its nodes."""
        holder = self.holder[datablock]
        is_data = datablock == holder.data or isinstance(datablock, Key)
        return holder if is_data else self._material_of.get(datablock, datablock)

    def best_for(self, layer: SlotCurves) -> list[ID]:
        """Where a layer may go that nothing but its channels speaks for, the likeliest first."""
        key = layer.paths, layer.id_type
        if key not in self._best:
            candidates = self._rigs if layer.bones else self.holder
            fits = {datablock: self._actions.fit(layer, datablock) for datablock in candidates}
            most = max(fits.values(), default=0)
            best = [datablock for datablock, fit in fits.items() if fit == most and fit]
            self._best[key] = best if layer.shape_keys else self._likeliest(best, layer)
        return self._best[key]

    @cached_property
    def _rigs(self) -> list[ID]:
        return [d for d in self.holder if isinstance(d, Object) and d.type == "ARMATURE"]

    def _likeliest(self, best: list[ID], layer: SlotCurves) -> list[ID]:
        """What was keyed once keeps its animation data, which tells it from its like."""
        own: list[ID] = [ob for ob in (self.group.top, self.group.armature) if ob and ob in best and not layer.bones]
        if own and self.group.armature:
            best = own
        elif own:
            best = [datablock for datablock in best if datablock not in self.group.helpers]
        best = [datablock for datablock in best if animation_of(datablock)] or best
        return [datablock for datablock in own if datablock in best][:1] or (best[:1] if layer.bones else best)

    def can_help(self, datablock: ID, layer: SlotCurves) -> bool:
        return datablock not in (self.group.armature, self.group.top) and self._actions.fit(layer, datablock) > 0.5

    def helper_called(self, word: str, layer: SlotCurves, *, whole: bool) -> ID | None:
        word = word.casefold()
        wanted = (word, f"{word}@{self.group.name.casefold()}")
        for index in self._indexes:
            starting = index[bisect_left(index, (word,)) : bisect_left(index, (word + "\U0010ffff",))]
            found = [d for name, _, d in starting if (name in wanted or not whole) and self.can_help(d, layer)]
            if len(set(map(self.unit, found))) == 1:
                return max(found, key=lambda datablock: self._actions.fit(layer, datablock))
        return None

    @cached_property
    def _indexes(self) -> tuple[_Index, _Index]:
        """Datablocks by their own names, and by those that their object goes by."""
        items = {ob: item.name for item in self.group.items for ob in item.objects}
        own = ((d, (name_of(self.unit(d)), d not in self._material_of and name_of(d))) for d in self.holder)
        borrowed = (
            (d, (name_of(ob), ob.data and name_of(ob.data), items.get(ob), slot_name(ob)))
            for d, ob in self.holder.items()
        )
        return _index(own), _index(borrowed)


def _index(named: Iterable[tuple[ID, Iterable[object]]]) -> _Index:
    entries = (
        (name.casefold(), position, datablock)
        for position, (datablock, names) in enumerate(named)
        for name in names
        if name and isinstance(name, str)
    )
    return sorted(entries, key=lambda entry: entry[:2])
