"""What a .blend file holds, as the rules and the artist's choices see it. Valid until the next undo or file load."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bpy.types import ID, Action, Object, Scene

from ..core.problem import Problem

Mode = Literal["auto", "bones", "frames"]


@dataclass(frozen=True)
class Binding:
    """One datablock's part in a take: an action, or NLA tracks."""

    datablock: ID  # What holds the animation data: an object, its data, shape keys, a material's node tree...
    action: Action | None = None
    action_slot: str | None = None  # The slot's identifier; None before Blender 4.4.
    nla_tracks: tuple[int, ...] = ()  # Positions in the datablock's NLA stack; only these play.


@dataclass(frozen=True, eq=False)
class Take:
    name: str  # The clip's name, unique in its asset.
    start: float
    end: float
    bindings: tuple[Binding, ...]  # None at all where only a simulation or drivers move the asset.
    rule: str  # Why it belongs to the asset, for people.
    action: str = ""  # The name of the action that it is named after.
    enabled: bool = True
    loop: bool | None = None  # None: it loops if its ends are equal.
    mode: Mode | None = None
    root_motion: bool | None = None
    events: tuple[tuple[str, float], ...] = ()  # Name and frame.
    extras: dict[str, Any] = field(default_factory=dict)
    # How a ClipChoice names it: by one of these three.
    source: Action | None = None
    nla_track: str = ""
    found_as: str = ""
    choice: int | None = None  # The position, among its asset's chosen clips, of the one that made or changed it.


@dataclass(frozen=True, eq=False)
class Slot:
    name: str
    object: Object  # An empty, or the armature of `bone`.
    bone: str = ""
    rule: str = ""


@dataclass(frozen=True, eq=False)
class Item:
    name: str
    top: Object
    objects: tuple[Object, ...]  # `top` and all that belongs to it, parents first.
    meshes: tuple[Object, ...]  # Those with geometry to export.
    rule: str = ""
    slot: str | None = None  # Chosen in the panel; else it is found by how the item moves.
    bound: tuple[str, ...] | None = None  # Clip names; None is all.
    mode: Mode | None = None
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Asset:
    name: str  # Unique in the library.
    top: Object
    scene: Scene
    objects: tuple[Object, ...]  # Meshes, armatures and plain empties, parents first. No items, slots or helpers.
    meshes: tuple[Object, ...]  # Those with geometry: meshes, curves, text, surfaces, collection instances.
    helpers: tuple[Object, ...] = ()  # They move the asset and are not exported: IK targets, lattices, cutters.
    items: tuple[Item, ...] = ()
    slots: tuple[Slot, ...] = ()
    takes: tuple[Take, ...] = ()  # Switched-off ones too: what they key still goes to rest in the others.
    kept_bones: tuple[tuple[Object, str], ...] = ()  # Marked in the panel to be joints.
    rule: str = ""
    enabled: bool = True
    mode: Mode | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()

    @property
    def all_objects(self) -> tuple[Object, ...]:
        equipment = (ob for item in self.items for ob in item.objects)
        return tuple(dict.fromkeys((*self.objects, *equipment, *(s.object for s in self.slots), *self.helpers)))


@dataclass(frozen=True, eq=False)
class Library:
    assets: tuple[Asset, ...]
    unplaced: tuple[Action, ...] = ()  # Actions that ended up nowhere.
    skipped: tuple[tuple[str, str], ...] = ()  # Objects that are no asset, and why.
    problems: tuple[Problem, ...] = ()
