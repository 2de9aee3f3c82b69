"""This keeps what an actor wears and where, and the values of its shape keys. It poses nothing."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from types import MappingProxyType
from typing import Generic, NamedTuple, Self, TypeVar

from ..core.problem import KitbakeError
from ..formats.index import ItemEntry
from .actor_files import ActorFiles
from .animator import Animator
from .arguments import number, unknown
from .lending import lent
from .mesh.parts import Part
from .pose import blend_expression
from .pose.blend_expression import ClipShare
from .pose.bound_clip import Event

_Asset = TypeVar("_Asset", bound="Wearer")


class Place(NamedTuple):
    """A place is a node of the actor, or of the worn item `holder`."""

    node: int
    holder: str | None = None


_ROOT = Place(0)


@dataclass(eq=False)
class Worn(Generic[_Asset]):
    """This is the body, an item or another asset, as one actor has it on."""

    part: Part
    place: Place = _ROOT
    bound: tuple[str, ...] | None = None  # The clips in which it shows. None is all.
    hides: tuple[str, ...] = ()
    asset: _Asset | None = None  # The actor whose body it is.
    rides: bool = False  # That actor sits on `place`, and plays its own clips.
    steps_seen: int = 0  # Of a rider, when this wearer was last updated.

    @property
    def rider(self) -> _Asset | None:
        """Return the actor whose body it is, if that plays its own clips."""
        return self.asset if self.rides else None

    def sliders(self, of_wearer: Mapping[str, float]) -> Mapping[str, float]:
        """Return the shape keys that are held on the part: the wearer's, over those of the actor whose body it is."""
        return {**self.asset._sliders, **of_wearer} if self.asset else of_wearer

    def shown(self, shares: list[ClipShare]) -> list[ClipShare] | None:
        """Return the shares of those playing clips that the part follows, or None while `bound` hides it."""
        if self.bound is None or not shares:
            return shares
        shares = [share for share in shares if share.clip.name in self.bound]
        if sum(share.whole for share in shares) < 0.5:
            shares = [share._replace(whole=share.anywhere) for share in shares]
        total = sum(share.whole for share in shares)
        return [share._replace(whole=share.whole / total) for share in shares] if total >= 0.5 else None


class Wearer(Animator):
    """This is the part of `Actor` that keeps its equipment."""

    _equipped: dict[str, Worn[Self]]

    def __init__(self, files: ActorFiles) -> None:
        super().__init__(files)
        self._body: Worn[Self] = Worn(files.body)
        self._equipped = {}
        self._riders: list[str] = []
        self._sliders: dict[str, float] = {}
        self._steps = 0  # How often a wearer has advanced it,
        self._step_events: list[Event] = []  # and what it crossed the last time.

    def _advance(self, dt: float) -> list[Event]:
        events = self._mixer.advance(dt)
        for name in self._riders:
            worn = self._equipped[name]
            rider = worn.rider
            assert rider is not None
            if rider._steps == worn.steps_seen:  # Or else another wearer has taken this step.
                rider._step_events = rider._advance(dt)
                rider._steps += 1
            worn.steps_seen = rider._steps
            events += [replace(event, item=name) for event in rider._step_events]
        return events

    # What there is

    @property
    def items(self) -> Mapping[str, ItemEntry]:
        """Return the index's entry for each of the actor's own items, equipped or not, by name."""
        return MappingProxyType(self._files.index.items)

    @property
    def slots(self) -> tuple[str, ...]:
        """Return the names of the actor's own places for a rigid item."""
        return tuple(self._files.index.slots)

    @property
    def equipped(self) -> tuple[str, ...]:
        """Return the names of the items that are on, in the order in which they were put on."""
        return tuple(self._equipped)

    def is_visible(self, item: str) -> bool:
        """Tell whether an item is equipped and shows.

        One that is bound to some clips shows in those, and one that sits on another item shows with that.
        """
        worn = self._equipped.get(item)
        if worn is None or (worn.place.holder is not None and not self.is_visible(worn.place.holder)):
            return False
        return worn.bound is None or worn.shown(blend_expression.shares(self._mixer.expression())) is not None

    @property
    def hidden_parts(self) -> tuple[str, ...]:
        """Return the nodes' names of the body's meshes that are not to be drawn now, in the model's order.

        They are those that a visible item hides, and the colliders and levels of detail that Blender does not render.
        """
        covering = (worn for name, worn in self._equipped.items() if worn.hides and self.is_visible(name))
        hidden = {mesh for worn in covering for mesh in worn.hides}.union(self._body.part.model.unrendered)
        return tuple(mesh for mesh in self._body.part.names if mesh in hidden)

    def _worn(self, item: str | None) -> Worn[Self]:
        if item is None:
            return self._body
        if item in self._equipped:
            return self._equipped[item]
        if item not in self.items:
            raise unknown("item", item, [*self.items, *self._equipped])
        raise KitbakeError("not-equipped", item, "It is not equipped.", "Call equip first.")

    # Putting on and taking off

    def equip(self, name: str | Self, slot: str | None = None, *, source: Self | None = None) -> None:
        """Put on an item or another actor, or move one that is on. It takes the place of anything of its name.

        `slot` names a slot or joint of this actor, or else a slot or empty of something that is worn: "muzzle", or
        "rifle/muzzle" where two have one. A rigid item goes there, or by default on its own slot. An actor sits there
        and plays its own clips. With no slot, its meshes follow this actor's joints, as a skinned item's do.

        A rigid or skinned item can come from the actor `source`. Raise KitbakeError for a slot that the item cannot
        take, for a skin of another rig, and for anything that would carry itself.
        """
        if source is not None and not (isinstance(source, Wearer) and isinstance(name, str)):
            remedy = "Give an item's name, and the loaded Actor that has it."
            raise KitbakeError("bad-argument", "source", "It does not go with this name.", remedy)
        if isinstance(name, str):
            self._put_on(name, self._item(name, slot, (source or self)._files))
        elif isinstance(name, Wearer):
            self._put_on(name.name, self._asset(name, slot))
        else:
            raise KitbakeError("bad-argument", "name", f"It is {name!r}.", "Give an item's name, or a loaded Actor.")

    def unequip(self, name: str | Self) -> None:
        """Take off an item or an actor, with all that sits on it. For an own item that is not on, do nothing."""
        name = name.name if isinstance(name, Wearer) else name
        if name in self._equipped:
            self._take_off(self._with_attached(name))
        elif name not in self.items:
            raise unknown("item", name, [*self.items, *self._equipped])

    def _item(self, name: str, slot: str | None, files: ActorFiles) -> Worn[Self]:
        entry = files.item_entry(name)
        is_own = files is self._files
        if entry.kind != "rigid" and slot is not None:
            cause = f"It is {entry.kind}, so it fits no slot."
            raise KitbakeError("item-not-rigid", name, cause, "Equip it without one.")
        if entry.kind == "baked" and not is_own:
            cause = "It is baked, so it fits only its own actor."
            raise KitbakeError("item-not-rigid", name, cause, "Equip it on that actor, or export it as skinned.")
        part = files.item(name) if is_own else lent(files, name, self._files)
        place = self._place(entry.slot if slot is None else slot, name)
        return Worn(part, place, entry.bound if is_own else None, entry.hides or ())

    def _asset(self, asset: Self, slot: str | None) -> Worn[Self]:
        if self in asset._with_riders():
            cause = "It is this actor, or carries it."
            raise KitbakeError("bad-argument", asset.name, cause, "Load it again, and equip that instance.")
        if slot is not None:
            place = self._place(slot, asset.name)
            return Worn(asset._files.body, place, asset=asset, rides=True, steps_seen=asset._steps)
        if not (asset._files.model.skins and asset._files.model.meshes):
            remedy = "Name a slot for it, or take one of its items with equip(name, source=...)."
            raise KitbakeError("bad-argument", asset.name, "It has no mesh that could follow the joints.", remedy)
        return Worn(lent(asset._files, None, self._files), asset=asset)

    def _put_on(self, name: str, worn: Worn[Self]) -> None:
        if name in self._equipped and self._equipped[name].part is not worn.part:
            self._take_off(self._with_attached(name) - {name})
        self._equipped[name] = worn
        self._list_riders()

    def _take_off(self, names: set[str]) -> None:
        self._equipped = {name: worn for name, worn in self._equipped.items() if name not in names}
        self._list_riders()

    def _list_riders(self) -> None:
        self._riders = [name for name, worn in self._equipped.items() if worn.rides]

    def _with_attached(self, name: str) -> set[str]:
        """Return an item's name, and those of all that sit on it at any depth."""
        attached = (other for other, worn in self._equipped.items() if worn.place.holder == name)
        return {name}.union(*map(self._with_attached, attached))

    def _with_riders(self) -> Iterator[Self]:
        yield self
        for worn in self._equipped.values():
            if worn.rider:
                yield from worn.rider._with_riders()

    # Places

    def _place(self, name: str | None, item: str) -> Place:
        """Return the slot, or else the joint, of this name for an item to sit on. None means the root."""
        if name is None:
            return _ROOT
        if name not in self._files.index.slots and (joint := self._files.joints.find(name)) is not None:
            return Place(joint)
        return self._slot(name, without=self._with_attached(item))

    def _slot(self, name: str, without: Container[str] = ()) -> Place:
        """Return the actor's slot of this name, or else the place on an item other than those in `without`."""
        if name in self._files.index.slots:
            return Place(self._slot_node(name))
        holders = {holder: worn.part for holder, worn in self._equipped.items() if holder not in without}
        found = {}
        for holder, part in holders.items():
            own = name if name in part.places else str(name).removeprefix(f"{holder}/")
            if own in part.places:
                found[f"{holder}/{own}"] = Place(part.places[own], holder)
        if len(found) > 1:
            raise KitbakeError("bad-argument", name, "Several worn items have it.", f"Name one: {', '.join(found)}.")
        if not found:
            worn_slots = (f"{holder}/{slot}" for holder, part in holders.items() for slot in part.slots)
            raise unknown("slot", name, [*self.slots, *worn_slots])
        return found.popitem()[1]

    def _slot_node(self, name: str) -> int:
        node, nodes = self._files.index.slots[name].node, self._files.skeleton.index
        return nodes[node] if node in nodes else self._files.joints.node(node)

    # Shape keys

    def set_shape_key(self, name: str, value: float) -> None:
        """Hold a shape key at `value`, on the body and on all that is worn, now or later.

        A clip that animates the key wins, by its weight. Raise KitbakeError if `value` is not finite, or if neither the
        body, nor an item of the actor, nor anything that it wears has the key.
        """
        value = number("value", value)
        if name not in self._shape_key_names():
            raise unknown("shape key", name, dict.fromkeys(self._shape_key_names()))
        self._sliders[name] = value

    def _shape_key_names(self) -> Iterator[str]:
        """Yield the shape keys of what is worn, and then of the other items, whose files are read only if need be."""
        worn = (each.part for actor in self._with_riders() for each in (actor._body, *actor._equipped.values()))
        for part in chain(worn, map(self._files.item, self.items)):
            yield from part.shape_key_names
