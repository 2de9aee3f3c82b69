"""These types say what a .blend file holds, as the rules and the artist's choices see it.

They point at Blender's data, so they are valid only until the next undo or file load.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bpy.types import ID, Action, Object, Scene

from ..core.problem import Problem
from .blender.text import name_of
from .samples import Mode

# A take's `found_as` is empty or one of these. Clip records store it, so they are a part of the file format.
FOUND_AS_SCENE = "scene"  # The scene's timeline as a whole.
FOUND_AS_MARKERS = "markers:"  # The name of a pair of markers follows.
FOUND_AS_ACTION_SLOT = "slot:"  # The name of a further action slot for the same datablock follows.

CYCLIC = "its action is cyclic"  # A take's `loop_rule`, unless the panel has decided.


@dataclass(frozen=True)
class AssetRule:
    """An asset rule says what makes one asset: each top-level object, each top-level collection, or the file."""

    kind: str = "objects"  # Or "collections" or "file".
    file_name: str = ""  # The name of the file's asset.
    collection: str = ""  # With this, the only asset is the collection of this name, at any depth.
    takes_proxies: bool = False  # Colliders and levels of detail go along with their models.

    @classmethod
    def of(cls, kind: str, blend: Path | None, collection: str = "", *, takes_proxies: bool = False) -> "AssetRule":
        """Return the rule for a .blend, which is None if it was never saved."""
        file_name = os.fsencode(blend.stem).decode(errors="replace") if blend else "untitled"
        return cls(kind, file_name, collection, takes_proxies)


@dataclass(frozen=True)
class Binding:
    """A binding says what one datablock plays in a take: an action, or NLA tracks."""

    datablock: ID  # What holds the animation data: an object, its data, shape keys, a material's node tree...
    action: Action | None = None
    action_slot: str | None = None  # The slot's identifier; None before Blender 4.4.
    nla_tracks: tuple[int, ...] = ()  # Positions in the datablock's NLA stack; only these play.


@dataclass(frozen=True, eq=False)
class Take:
    """A take says what Blender has to play, and over which frames, to show one clip."""

    name: str  # The clip's name, unique in its asset.
    start: float  # In frames, as `end` is.
    end: float
    bindings: tuple[Binding, ...]  # None at all where only a simulation or drivers move the asset.
    rule: str  # Why it belongs to the asset, for people.
    action: str = ""  # The name of the action that it is named after.
    enabled: bool = True
    loop: bool | None = None  # None leaves it to the clip's name and its motion.
    loop_rule: str = ""  # What has set `loop`, for people.
    mode: Mode | None = None
    root_motion: bool | None = None
    events: tuple[tuple[str, float], ...] = ()  # Name and frame.
    extras: dict[str, Any] = field(default_factory=dict)
    # A ClipRecord names its take by these three.
    source: Action | None = None
    nla_track: str = ""
    found_as: str = ""
    choice: int | None = None  # The position, among its asset's chosen clips, of the one that made or changed it.

    @property
    def is_between_markers(self) -> bool:
        """Tell whether a pair of the scene's markers cut the take from the timeline."""
        return self.found_as.startswith(FOUND_AS_MARKERS)


@dataclass(frozen=True, eq=False)
class Slot:
    """A slot is an empty or a bone that items attach to in the game."""

    name: str
    object: Object  # An empty, or the armature of `bone`.
    bone: str = ""
    rule: str = ""


@dataclass(frozen=True, eq=False)
class Item:
    """An item is a piece of equipment, which is exported apart from its actor."""

    name: str
    top: Object
    objects: tuple[Object, ...]  # `top` and all that belongs to it, parents first.
    meshes: tuple[Object, ...]  # Those with geometry to export.
    rule: str = ""
    slot: str | None = None  # Chosen in the panel; else it is found by how the item moves.
    bound: tuple[str, ...] | None = None  # Clip names; None is all.
    mode: Mode | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    hides: tuple[str, ...] = ()  # The names of the body's mesh objects that it covers.


@dataclass(frozen=True, eq=False)
class Asset:
    """An asset is a top-level object with all that belongs to it, or several joined. One with takes is an actor."""

    name: str  # Unique in the library.
    top: Object  # Of several, that of the main part.
    scene: Scene
    objects: tuple[Object, ...]  # Meshes, armatures and plain empties, parents first. No items, slots or helpers.
    meshes: tuple[Object, ...]  # Those with geometry: meshes, curves, text, surfaces, collection instances.
    helpers: tuple[Object, ...] = ()  # They move the asset and are not exported: IK targets, lattices, cutters.
    items: tuple[Item, ...] = ()
    slots: tuple[Slot, ...] = ()
    takes: tuple[Take, ...] = ()  # Switched-off ones too: what they key still goes to rest in the others.
    kept_bones: tuple[tuple[Object, str], ...] = ()  # Marked in the panel to be joints.
    instancers: tuple[tuple[Object, Object], ...] = ()  # Objects that show where an empty instances them, with that.
    silenced: tuple[ID, ...] = ()  # They hold an action that is another's, and must not play it as well.
    unrendered: tuple[str, ...] = ()  # The names of its colliders and levels of detail that Blender does not render.
    rule: str = ""
    enabled: bool = True
    mode: Mode | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    aliases: tuple[str, ...] = ()  # The names that `item@actor` may call it by.
    # Only an asset that is a collection or the whole file has these three.
    container: ID | None = None  # The collection, or a scene for the file.
    further_tops: tuple[Object, ...] = ()
    origin: tuple[float, ...] | None = None  # In Blender's world.

    @property
    def all_objects(self) -> tuple[Object, ...]:
        """Return the asset's own objects, then those of its items, its slots and its helpers, each once."""
        equipment = (ob for item in self.items for ob in item.objects)
        slots = (slot.object for slot in self.slots)
        return tuple(dict.fromkeys((*self.objects, *equipment, *slots, *self.helpers)))

    def bones_called(self, names: Iterable[str]) -> dict[str, tuple[Object, str]]:
        """Return those of the named bones that it has. A bone that is not the first armature's is `armature:bone`."""
        rigs = [ob for ob in self.objects if ob.type == "ARMATURE"]
        bones = ((rig, name_of(bone)) for rig in rigs for bone in rig.data.bones)
        known = {bone if rig is rigs[0] else f"{name_of(rig)}:{bone}": (rig, bone) for rig, bone in bones}
        return {name: known[name] for name in names if name in known}

    @property
    def unit_scale(self) -> float:
        """Return its scene's Unit Scale as it was typed, or 1 where the scene has no units."""
        units = self.scene.unit_settings
        return 1.0 if units.system == "NONE" else float(f"{units.scale_length:.6g}")

    @property
    def rest_frame(self) -> float:
        """Return the frame on which it is read at rest. An actor's does not depend on which clips it has."""
        return 1 if self.takes else self.scene.frame_current

    @property
    def exported_objects(self) -> set[Object]:
        """Return all of its objects but the helpers."""
        return set(self.all_objects) - set(self.helpers)


@dataclass(frozen=True, eq=False)
class Library:
    """A library holds the assets of one file, and says what was left out."""

    assets: tuple[Asset, ...]
    unplaced: tuple[Action, ...] = ()  # Actions that ended up nowhere.
    skipped: tuple[tuple[str, str], ...] = ()  # Objects that are no asset, and why.
    problems: tuple[Problem, ...] = ()
