"""Builds the index of a planned actor before its clips are baked, and moves clips between indexes."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...formats.index import ClipEntry, Index, ItemEntry, SlotEntry, needs_mesh_frames
from ..bake.model_builder import ModelBuilder
from ..engines import PLAIN
from ..plan.plan import Plan
from ..report import in_mm
from ..skeleton.logical_nodes import NodeKey
from ..skeleton.node_tree import NodeTree
from .file_names import FileNames


def draft_index(plan: Plan, source: str, names: FileNames, engine: str = PLAIN) -> Index:
    """Return an index that names every .glb file. A clip's entry has only its file and its mode as yet."""
    actor = plan.asset.name
    # The first to claim a name keeps it, so the files that games name most come first.
    model = names.claim(actor, ".glb")
    item_files = {item: names.claim(f"{item}@{actor}", ".glb") for item in plan.items}
    clips = {clip: ClipEntry(names.claim(f"{actor}.{clip}", ".glb"), mode) for clip, mode in plan.clip_modes.items()}
    items = {name: item_entry(plan, name, file, names) for name, file in item_files.items()}
    x, y, z = (np.round(plan.origin, 7) + 0.0).tolist()
    index = Index(
        name=actor,
        model=model,
        source=source,
        engine=None if engine == PLAIN else engine,
        origin=(x, y, z),
        mode=plan.mode,
        why=plan.why,
        tolerance_mm=in_mm(plan.tolerance),
        clips=clips,
        items=items,
        extras=plan.asset.extras or None,
    )
    return with_tree(index, plan.tree.shared)


def with_tree(index: Index, tree: NodeTree) -> Index:
    """Return the index with all that it says of the shared tree."""
    joints: dict[str, str] = {}
    for node, outer in zip(tree.logical, tree.outer.tolist(), strict=True):
        if node.kind == "bone":
            joints.setdefault(node.name, tree.skeleton.names[outer])
    return replace(
        index,
        tree=tree.digest,
        slots={slot: SlotEntry(node) for slot, node in tree.slots().items()},
        joints={bone: node for bone, node in joints.items() if bone != node},
        added_nodes=tree.added_nodes(),
    )


def item_entry(plan: Plan, name: str, file: str, names: FileNames) -> ItemEntry:
    """Return an item's entry. If it can have tracks, that names a file for every clip that shows it."""
    item, shared = plan.items[name], plan.tree.shared
    shown = [clip for clip in plan.clip_modes if item.info.is_in(clip)]
    has_files = (clip for clip in shown if item.has_tracks or needs_mesh_frames(item.kind, plan.clip_modes[clip]))
    files = {clip: names.claim(f"{name}@{plan.asset.name}.{clip}", ".glb") for clip in has_files} or None
    hidden = (key for mesh in item.info.hides if (key := NodeKey("mesh", mesh)) in shared.number)
    return ItemEntry(
        file=file,
        kind=item.kind,
        slot=item.slot,
        clips=None if item.has_tracks else files,
        bound=item.info.bound,
        why=item.why,
        extras=item.info.extras or None,
        tracks=files if item.has_tracks else None,
        slots={slot: SlotEntry(node) for slot, node in plan.tree.slots(name).items()} or None,
        hides=tuple(map(shared.name, hidden)) or None,
    )


def with_fits(index: Index, builder: ModelBuilder) -> Index:
    """Return the index with the names of the builder's correctives, and what they cost."""
    return replace(with_item_fits(index, builder), **_correctives(builder, None))


def with_item_fits(index: Index, builder: ModelBuilder) -> Index:
    """Return the index with the correctives that the items' own tracks play."""
    names = (name for name, item in builder.plan.items.items() if item.has_tracks)
    entries = {name: replace(index.items[name], **_correctives(builder, name)) for name in names}
    return replace(index, items=index.items | entries)


def items_at_rest(index: Index, clip: str) -> list[str]:
    """Return the items that have no tracks for a clip."""
    return [name for name, item in index.items.items() if clip not in (item.tracks or ())]


def without_tracks(index: Index, clip: str, items: Container[str]) -> Index:
    """Return the index without the tracks that these items have for a clip."""
    entries = dict(index.items)
    for name, item in index.items.items():
        if name in items and item.tracks:
            entries[name] = replace(item, tracks={c: file for c, file in item.tracks.items() if c != clip} or None)
    return replace(index, items=entries)


def with_only_clips(index: Index, clips: Sequence[str]) -> Index:
    """Return the index with these of its clips, and with nothing of the others in its items."""
    items = {
        name: replace(item, clips=None, tracks=None, bound=None if item.bound is None else ())
        for name, item in index.items.items()
    }
    return with_clips_of(replace(index, clips={}, items=items), index, clips)


def with_clips_of(index: Index, other: Index, clips: Sequence[str]) -> Index:
    """Return the index with some clips of another export of the actor, and what its items have for them."""
    items = dict(index.items)
    for name in index.items.keys() & other.items.keys():
        item, theirs = items[name], other.items[name]
        shown = [clip for clip in clips if clip in (theirs.bound or ())]
        items[name] = replace(
            item,
            clips=None if item.kind == "rigid" else _joined(item.clips, theirs.clips, clips),
            tracks=_joined(item.tracks, theirs.tracks, clips) if item.kind == theirs.kind else item.tracks,
            bound=None if item.bound is None else tuple(sorted({*item.bound, *shown})),
        )
    entries = index.clips | {clip: other.clips[clip] for clip in clips}
    return replace(index, clips=dict(sorted(entries.items())), items=items)


def _joined(ours: dict[str, str] | None, theirs: dict[str, str] | None, clips: Sequence[str]) -> dict[str, str] | None:
    files = (ours or {}) | {clip: file for clip, file in (theirs or {}).items() if clip in clips}
    return dict(sorted(files.items())) or None


def _correctives(builder: ModelBuilder, item: str | None) -> dict[str, Any]:
    fits = {mesh: builder.fits[mesh] for mesh in sorted(builder.morphing(item)) if mesh in builder.fits}
    names = {builder.node_names[mesh]: fit.names for mesh, fit in fits.items() if fit.names}
    return {"correctives": names or None, "corrective_bytes": sum(fit.memory for fit in fits.values()) or None}
