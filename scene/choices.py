"""What the artist chose in the panel, as plain values. None leaves a matter to the rules."""

from dataclasses import dataclass

from bpy.types import Action, Object

from ..core.problem import Problem
from .assets import Binding, Mode


@dataclass(frozen=True, eq=False)
class ClipChoice:
    """Changes the clip that the rules found with the same source, or adds one if they found none."""

    action: Action | None = None  # The source is this action...
    nla_track: str = ""  # ...or the NLA tracks of this name...
    found_as: str = ""  # ...or the clip that the rules call this (a marker pair, the scene's simulation).
    is_cut: bool = False  # A typed range of its source: always a further clip, and it replaces the uncut one.
    name: str | None = None
    enabled: bool = True
    frames: tuple[float, float] | None = None
    loop: bool | None = None
    mode: Mode | None = None
    root_motion: bool | None = None
    bindings: tuple[Binding, ...] = ()  # Further pairs. Each replaces what the rules bound to its datablock.


@dataclass(frozen=True, eq=False)
class ItemChoice:
    object: Object
    name: str | None = None
    slot: "SlotChoice | None" = None
    bound: tuple[ClipChoice, ...] | None = None  # Among the asset's `clips`; None is all.
    mode: Mode | None = None


@dataclass(frozen=True)
class SlotChoice:
    object: Object  # An empty, or the armature of `bone`.
    bone: str = ""
    name: str | None = None


@dataclass(frozen=True, eq=False)
class AssetChoice:
    top: Object
    enabled: bool | None = None  # True also makes an asset of an object that the rules skip.
    mode: Mode | None = None
    clips: tuple[ClipChoice, ...] = ()
    items: tuple[ItemChoice, ...] = ()
    slots: tuple[SlotChoice, ...] = ()
    kept_bones: tuple[tuple[Object, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Choices:
    assets: tuple[AssetChoice, ...] = ()
    problems: tuple[Problem, ...] = ()  # Such as a binding whose target was deleted.
