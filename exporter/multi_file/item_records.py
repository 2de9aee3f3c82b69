"""Makes the build record of an added item, from which the actor's own file learns what to keep for it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...core.affine import inverse
from ...formats.index import ItemEntry
from ..bake.model_builder import ModelBuilder
from ..cache.added_items import AddedItem
from ..cache.build_record import BuildRecord, ItemBuildRecord, as_texts
from ..plan.item_slots import carrier
from ..plan.plan import Plan
from ..report import MeshError
from ..skeleton.logical_nodes import NodeKey, bone_key
from ..skeleton.world_transforms import TransformSource
from ..traits import TraitKind

_OWN_SETTINGS = ("scale", "pre_roll", "blend_seam")


def far_reach(plan: Plan, numbers: Iterable[int]) -> dict[str, float]:
    """Return how far the items lie from these logical nodes, by their keys, with a little to spare."""
    radii = plan.worn_reach.point_radii
    return {str(plan.tree.logical[number].key): float(f"{1.1 * radii[number]:.3g}") for number in sorted(numbers)}


def record_item(
    builder: ModelBuilder,
    name: str,
    entry: ItemEntry,
    actor: BuildRecord,
    errors: Mapping[str, Sequence[MeshError]],
    reach: Mapping[str, float],
    earlier: AddedItem | None,
) -> ItemBuildRecord:
    """Return the item's record, as yet without inputs, problems and files. `errors` and `reach` are those of all items.

    It keeps the reach that it had `earlier`, which may be why the clips' keys are good enough now.
    """
    plan, meshes = builder.plan, builder.plan.items[name].meshes
    used = {key for mesh in meshes for key in plan.sources.skinning.get(mesh, {}).values()}
    used |= {plan.tree.logical[node.parent].key for node in plan.tree.logical if node.item == name}
    own_reach = dict(earlier.record.reach or {}) if earlier else {}
    own_reach |= {
        text: radius for text, radius in reach.items() if NodeKey.parse(text) in (*used, ("slot", entry.slot))
    }
    own_errors = {clip: [error for error in errors[clip] if error.mesh in meshes] for clip in errors}
    misses = {clip: missed for clip, own in own_errors.items() if (missed := tuple(e for e in own if e.cause))}
    return ItemBuildRecord(
        settings={option: getattr(builder.settings, option) for option in _OWN_SETTINGS},
        tree=plan.tree.shared.digest,
        joints=tuple(sorted(key.subject for key in used if key.kind == "bone" and key in plan.tree.shared.number)),
        slot=_slot_place(plan, entry.slot) if entry.slot else None,
        reach=own_reach or None,
        takes={clip: own.take for clip, own in actor.clips.items()} if entry.clips or entry.tracks else None,
        traits=as_texts(t for t in plan.traits.all if t.kind == TraitKind.UNFIT and t.subject in meshes),
        error_mm=max((error.mm for own in own_errors.values() for error in own), default=None),
        misses=misses or None,
    )


def _slot_place(plan: Plan, slot: str) -> tuple[str, tuple[float, ...]]:
    """Return the bone that a slot follows, or no name for the actor's object, and the matrix from that to the slot."""
    source = plan.sources.all[plan.tree.number[NodeKey("slot", slot)]]
    assert source.transform is not None
    bone = carrier(plan.rest, source.transform.target)
    offset = inverse(TransformSource(bone).at_rest(plan.rest)) @ source.transform.at_rest(plan.rest) @ source.offset
    return bone_key(plan.rest, bone).subject, tuple((np.round(offset, 9) + 0.0).ravel().tolist())
