"""These records collect the objects of an asset or an item while it is being found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from bpy.types import Object, Scene

from ...core.problem import Problem
from ..choices import AssetRecord, ItemRecord
from .containers import Container


@dataclass(eq=False)
class ItemGroup:
    """This collects the objects of one item. An item that only its name makes one has a blank `choice`."""

    name: str
    choice: ItemRecord
    rule: str
    objects: list[Object] = field(default_factory=list)
    meshes: list[Object] = field(default_factory=list)

    @property
    def top(self) -> Object:
        """Return the object that was chosen or named as the item."""
        return self.choice.object.target


@dataclass(eq=False)
class AssetGroup:
    """This collects the objects and problems of one asset while it is being found."""

    name: str
    top: Object
    scene: Scene
    choice: AssetRecord
    objects: list[Object] = field(default_factory=list)
    meshes: list[Object] = field(default_factory=list)
    items: list[ItemGroup] = field(default_factory=list)
    slot_empties: list[Object] = field(default_factory=list)
    helpers: list[Object] = field(default_factory=list)
    neighbours: list[Object] = field(default_factory=list)  # Parts of other assets that it depends on.
    movers: list[Object] = field(default_factory=list)  # Those of them that may move it.
    instancers: dict[Object, Object] = field(default_factory=dict)  # Each object that an empty of it shows, and that.
    instanced: list[str] = field(default_factory=list)  # The names of the assets that those objects come from.
    problems: list[Problem] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)  # Further names that `actor.clip` and `item@actor` may use.
    container: Container | None = None  # What it is joined with others in.
    parts: list["AssetGroup"] = field(default_factory=list)  # Those that it is joined from, the main one first.

    @property
    def names(self) -> list[str]:
        """Return its name and its aliases."""
        return [self.name, *self.aliases]

    @property
    def members(self) -> list[Object]:
        """Return the objects that are exported with the asset: its own, its items' and its slot empties."""
        return [*self.objects, *(ob for item in self.items for ob in item.objects), *self.slot_empties]

    @cached_property
    def armature(self) -> Object | None:
        """Return the main armature: the top object, else the one with the most bones. Helpers count if it has none."""
        own = [ob for ob in self.objects if ob.type == "ARMATURE"]
        return main_armature(own or self.helpers, self.top)


def by_name(groups: list[AssetGroup]) -> dict[str, AssetGroup]:
    """Return the groups by all their names. A group's own name goes before another's alias."""
    aliased = {alias: group for group in reversed(groups) for alias in group.aliases}
    return aliased | {group.name: group for group in groups}


def main_armature(objects: Iterable[Object], top: Object) -> Object | None:
    """Return the top object if it is an armature among `objects`, else the armature with the most bones."""
    armatures = (ob for ob in objects if ob.type == "ARMATURE")
    return max(armatures, key=lambda rig: (rig == top, len(rig.data.bones)), default=None)
