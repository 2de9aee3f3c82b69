"""This lists the datablocks of an asset that actions can drive, and finds the one that a name or channels mean."""

from bisect import bisect_left
from functools import cached_property

from bpy.types import ID, Key, Object

from ..animation.action_index import ActionIndex, SlotCurves, embedded_tree
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from .excluded_objects import slot_name
from .groups import AssetGroup
from .object_graph import ObjectGraph

_NameIndex = list[tuple[str, int, ID]]  # A name in small letters, the datablock's position, and the datablock; sorted.


class ActionTargets:
    """These are the datablocks of one asset that an action can drive.

    `holder` gives each datablock's object. The armature comes first, and helpers last.
    """

    def __init__(self, group: AssetGroup, graph: ObjectGraph, actions: ActionIndex) -> None:
        self.group = group
        self._actions = actions
        self.holder: dict[ID, Object] = {}
        self._material_of: dict[ID, ID] = {}
        for ob in dict.fromkeys(filter(None, (group.armature, group.top, *group.members, *group.helpers))):
            self.holder[ob] = ob
            for datablock in graph.datablocks(ob):
                if hasattr(datablock, "animation_data"):
                    self.holder.setdefault(datablock, ob)
                if tree := embedded_tree(datablock):
                    self.holder.setdefault(tree, ob)
                    self._material_of[tree] = datablock
        self._best: dict[tuple[frozenset[str], str], list[ID]] = {}

    def owner(self, datablock: ID) -> ID:
        """Return the object of data or shape keys, the material of a node tree, and any other datablock itself.

        Datablocks with one owner count as one where a name picks them out.
        """
        holder = self.holder[datablock]
        is_data = datablock == holder.data or isinstance(datablock, Key)
        return holder if is_data else self._material_of.get(datablock, datablock)

    def best_for(self, curves: SlotCurves) -> list[ID]:
        """Return where an action slot may go that nothing but its channels speaks for, the likeliest first."""
        key = curves.paths, curves.id_type
        if key not in self._best:
            candidates = self._rigs if curves.bones else self.holder
            fits = {datablock: self._actions.fit(curves, datablock) for datablock in candidates}
            most = max(fits.values(), default=0)
            best = [datablock for datablock, fit in fits.items() if fit == most and fit]
            self._best[key] = best if curves.shape_keys else self._likeliest(best, curves)
        return self._best[key]

    def best_beside(self, user: ID, curves: SlotCurves) -> list[ID]:
        """Return where an action slot goes that `user` holds and has nothing of. Its own object's parts come first."""
        beside = (datablock for datablock, ob in self.holder.items() if ob == self.holder[user])
        fitting = [datablock for datablock in beside if self._actions.fit(curves, datablock) > 0.5]
        best = fitting or self.best_for(curves)
        return best if curves.shape_keys else best[:1]

    @cached_property
    def _rigs(self) -> list[ID]:
        return [d for d in self.holder if isinstance(d, Object) and d.type == "ARMATURE"]

    def _likeliest(self, best: list[ID], curves: SlotCurves) -> list[ID]:
        """Narrow down datablocks that fit alike, in favour of the top object, the armature and what is animated."""
        own: list[ID] = [ob for ob in (self.group.top, self.group.armature) if ob and ob in best and not curves.bones]
        if own and self.group.armature:
            best = own
        elif own:
            best = [datablock for datablock in best if datablock not in self.group.helpers]
        # What was keyed once keeps its animation data, which tells it from its like.
        best = [datablock for datablock in best if animation_of(datablock)] or best
        if curves.bones:
            return best[:1]
        return [datablock for datablock in own if datablock in best][:1] or best

    def can_help(self, datablock: ID, curves: SlotCurves) -> bool:
        """Tell whether the datablock has most of what the curves key, and is neither main armature nor top object."""
        return datablock not in (self.group.armature, self.group.top) and self._actions.fit(curves, datablock) > 0.5

    def helper_called(self, word: str, curves: SlotCurves, *, whole: bool) -> ID | None:
        """Return the one helper that is called `word` or `word@actor`, or None if there is none or there are several.

        Without `whole`, a name only has to start with the word. Letter case is ignored.
        """
        word = word.casefold()
        wanted = {word, *(f"{word}@{name.casefold()}" for name in self.group.names)}
        for index in self._name_indexes:
            # The names that start with the word lie together, before the word followed by the last code point.
            starting = index[bisect_left(index, (word,)) : bisect_left(index, (word + "\U0010ffff",))]
            found = [d for name, _, d in starting if (name in wanted or not whole) and self.can_help(d, curves)]
            if len(set(map(self.owner, found))) == 1:
                return max(found, key=lambda datablock: self._actions.fit(curves, datablock))
        return None

    @cached_property
    def _name_indexes(self) -> tuple[_NameIndex, _NameIndex]:
        """Index the datablocks by their own names, and by those that their object goes by."""
        items = {ob: item.name for item in self.group.items for ob in item.objects}
        own: dict[ID, tuple[str, ...]] = {}
        borrowed: dict[ID, tuple[str, ...]] = {}
        for datablock, ob in self.holder.items():
            own_name = "" if datablock in self._material_of else name_of(datablock)
            own[datablock] = name_of(self.owner(datablock)), own_name
            borrowed[datablock] = name_of(ob), name_of(ob.data) if ob.data else "", items.get(ob, ""), slot_name(ob)
        return _name_index(own), _name_index(borrowed)


def _name_index(names_of: dict[ID, tuple[str, ...]]) -> _NameIndex:
    entries = (
        (name.casefold(), position, datablock)
        for position, (datablock, names) in enumerate(names_of.items())
        for name in names
        if name
    )
    return sorted(entries, key=lambda entry: entry[:2])
