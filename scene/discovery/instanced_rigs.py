"""An empty that instances a collection with a rig gets that collection's objects as its own, and so their clips."""

from dataclasses import replace

from bpy.types import Object

from .groups import AssetGroup
from .object_graph import shown_with_a_rig


def take_in_instanced_rigs(groups: list[AssetGroup], keyed_visible: set[Object], only_instanced: set[Object]) -> None:
    """Put in place of each such empty among a group's meshes what it shows.

    An empty stays one mesh where keys hide it, or where its asset or its container has some of those objects
    already. A rig that is `only_instanced` also brings the items that stand on it in the scene itself.
    """
    groups_with: dict[Object, list[AssetGroup]] = {}
    held: dict[object, set[Object]] = {}
    for group in groups:
        held.setdefault(group.container or group, set()).update(group.members)
        for ob in group.members:
            groups_with.setdefault(ob, []).append(group)
    begun: set[AssetGroup] = set()

    def fill(group: AssetGroup) -> None:
        if group in begun:
            return
        begun.add(group)
        own = held[group.container or group]
        for instancer in [ob for ob in group.meshes if ob not in keyed_visible]:
            shown = shown_with_a_rig(instancer)
            sources = sorted({source for ob in shown for source in groups_with.get(ob, ())}, key=lambda g: g.name)
            for source in sources:
                fill(source)
            theirs = [ob for source in sources for ob in source.members]
            chosen = {ob for source in sources for ob in _chosen_again(group, source)}
            if any(ob.type == "ARMATURE" for ob in theirs) and (own - chosen).isdisjoint(theirs):
                group.meshes.remove(instancer)
                for source in sources:
                    worn = {mesh for item in source.items for mesh in item.meshes} - only_instanced
                    _take_in(group, instancer, source, shown | worn if source.top in only_instanced else shown)
                own.update(group.members)

    for group in groups:
        fill(group)


def _chosen_again(group: AssetGroup, source: AssetGroup) -> set[Object]:
    """Return the objects of those items of `source` for which the panel has chosen something in `group`."""
    tops = {item.object.target for item in group.choice.items}
    return {ob for item in source.items if item.top in tops for ob in item.objects}


def _take_in(group: AssetGroup, instancer: Object, source: AssetGroup, shown: set[Object]) -> None:
    """Add all of `source` to the group, but for the meshes that are not among those that the instancer shows."""

    def shows(ob: Object) -> bool:
        return ob in shown or (ob in source.instancers and shows(source.instancers[ob]))

    chosen = _chosen_again(group, source)
    before = set(group.members) - chosen
    group.objects += (ob for ob in source.objects if shows(ob) or ob not in source.meshes)
    group.meshes += filter(shows, source.meshes)
    names = {item.name for item in group.items}
    for item in source.items:
        if item.name not in names and item.top not in chosen and any(map(shows, item.meshes)):
            group.items.append(replace(item, choice=replace(item.choice, bound=None)))  # Those are the source's clips.
    group.slot_empties += source.slot_empties
    group.instancers |= {ob: source.instancers.get(ob, instancer) for ob in group.members if ob not in before}
    group.instanced += (*source.names, *source.instanced)
