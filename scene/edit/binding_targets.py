"""This finds the datablocks that an action can be bound to, and says what the panel calls them."""

from collections.abc import Iterable, Iterator

from bpy.types import ID, Action, Key, Object

from ...core.problem import KitbakeError
from ..animation.keyed_channels import resolve
from ..blender import versions
from ..blender.text import full_name, name_of, text_of
from ..choices import owner_of


def label(datablock: ID) -> str:
    """Return what the panel calls a datablock: an object's name, or else a name and a kind, as in `Skin (nodes)`."""
    if isinstance(datablock, Object):
        return full_name(datablock)
    owner, part = owner_of(datablock)
    kind = {"shape_keys": "shape keys", "node_tree": "nodes"}.get(part) or owner.id_type.lower()
    return f"{full_name(owner)} ({kind})"


def targets(action: Action, objects: Iterable[Object]) -> dict[ID, Object]:
    """Return what the action can drive of these objects, each with its object.

    The best fit comes first. Those that fit alike keep the order of `objects`.
    """
    action_slots = [
        (kind, {text_of(curve, "data_path") for curve in versions.fcurves(action, action_slot)})
        for action_slot, _, kind in versions.slots_of(action)
    ]

    def fit(datablock: ID) -> float:
        suited = (paths for kind, paths in action_slots if paths and kind in ("", datablock.id_type))
        return max((sum(bool(resolve(datablock, path)) for path in paths) / len(paths) for paths in suited), default=0)

    holders: dict[ID, Object] = {}
    for ob in objects:
        for datablock in animatable(ob):
            holders.setdefault(datablock, ob)
    fits = {datablock: fit(datablock) for datablock in holders}
    return {datablock: holders[datablock] for datablock in sorted(fits, key=lambda d: -fits[d]) if fits[datablock]}


def target_named(name: str, action: Action, objects: Iterable[Object]) -> ID:
    """Return the action's target with this label, else with this name of its object or material.

    Raises KitbakeError if the action fits nothing of that name among `objects`.
    """
    found = targets(action, objects)
    for naming in (label, lambda d: name_of(found[d]), lambda d: name_of(owner_of(d)[0])):
        for datablock in found:
            if naming(datablock) == name:
                return datablock
    cause = f"Nothing of this name has what '{name_of(action)}' keys."
    remedy = f"Choose one that does, such as '{label(next(iter(found)))}'." if found else "Choose another action."
    raise KitbakeError("cannot-choose", name or "target", cause, remedy)


def animatable(ob: Object) -> Iterator[ID]:
    """Yield the object and what it has that can be animated: shape keys, data, materials and node trees."""
    materials = [material_slot.material for material_slot in ob.material_slots if material_slot.material]
    shape_keys: Key | None = getattr(ob.data, "shape_keys", None)
    groups = (modifier.node_group for modifier in ob.modifiers if modifier.type == "NODES")
    for datablock in (ob, shape_keys, ob.data, *(m.node_tree for m in materials), *materials, *groups):
        if datablock is not None and hasattr(datablock, "animation_data"):
            yield datablock
