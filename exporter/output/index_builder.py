"""Builds the index of a planned actor before its clips are baked, and moves clips between indexes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...formats.index import ClipEntry, Index, ItemEntry, SlotEntry
from ..bake.model_builder import ModelBuilder
from ..plan.plan import Plan
from ..report import in_mm
from .file_names import FileNames


def draft_index(plan: Plan, source: str, names: FileNames) -> Index:
    """Return an index that names every .glb file. A clip's entry has only its file and its mode as yet."""
    tree, actor = plan.tree, plan.asset.name
    # The first to claim a name keeps it, so the files that games name most come first.
    model = names.claim(actor, ".glb")
    item_files = {item: names.claim(f"{item}@{actor}", ".glb") for item in plan.items}
    clips = {clip: ClipEntry(names.claim(f"{actor}.{clip}", ".glb"), mode) for clip, mode in plan.clip_modes.items()}
    items = {}
    for name, item in plan.items.items():
        framed = (clip for clip in clips if name in plan.framed_items(clip))
        items[name] = ItemEntry(
            file=item_files[name],
            kind=item.kind,
            slot=item.slot,
            clips={clip: names.claim(f"{name}@{actor}.{clip}", ".glb") for clip in framed} or None,
            bound=item.info.bound,
            why=item.why,
            extras=item.info.extras or None,
        )
    joints: dict[str, str] = {}
    for node, outer in zip(tree.logical, tree.outer.tolist(), strict=True):
        if node.kind == "bone":
            joints.setdefault(node.name, tree.skeleton.names[outer])
    x, y, z = (np.round(plan.origin, 7) + 0.0).tolist()
    return Index(
        name=actor,
        model=model,
        source=source,
        origin=(x, y, z),
        tree=tree.digest,
        mode=plan.mode,
        why=plan.why,
        tolerance_mm=in_mm(plan.tolerance),
        clips=clips,
        slots={slot: SlotEntry(node) for slot, node in tree.slots().items()},
        items=items,
        joints={bone: node for bone, node in joints.items() if bone != node},
        added_nodes=tree.added_nodes(),
        extras=plan.asset.extras or None,
    )


def with_fits(index: Index, builder: ModelBuilder) -> Index:
    """Return the index with the names of the builder's correctives, and what they cost."""
    names = {builder.node_names[mesh]: fit.names for mesh, fit in sorted(builder.fits.items()) if fit.names}
    memory = sum(fit.memory for fit in builder.fits.values())
    return replace(index, correctives=names or None, corrective_bytes=memory or None)


def with_only_clips(index: Index, clips: Sequence[str]) -> Index:
    """Return the index with these of its clips, and with nothing of the others in its items."""
    items = {
        name: replace(item, clips=None, bound=None if item.bound is None else ()) for name, item in index.items.items()
    }
    return with_clips_of(replace(index, clips={}, items=items), index, clips)


def with_clips_of(index: Index, other: Index, clips: Sequence[str]) -> Index:
    """Return the index with some clips of another export of the actor, and what its items have for them."""
    items = dict(index.items)
    for name in index.items.keys() & other.items.keys():
        item, theirs = items[name], other.items[name]
        files = {clip: file for clip, file in (theirs.clips or {}).items() if clip in clips and item.kind != "rigid"}
        shown = [clip for clip in clips if clip in (theirs.bound or ())]
        items[name] = replace(
            item,
            clips=dict(sorted(((item.clips or {}) | files).items())) or None,
            bound=None if item.bound is None else tuple(sorted({*item.bound, *shown})),
        )
    entries = index.clips | {clip: other.clips[clip] for clip in clips}
    return replace(index, clips=dict(sorted(entries.items())), items=items)
