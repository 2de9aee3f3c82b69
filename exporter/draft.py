"""The index of a planned actor, before its clips are baked: every file has its name."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..core.model import Model, Texture
from ..formats.index import ClipEntry, Index, ItemEntry, SlotEntry
from ..scene.library import Asset
from .filenames import FileNames
from .plan import Plan
from .summary import in_mm

_IMAGE_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp"}


def draft_index(asset: Asset, plan: Plan, source: str, names: FileNames) -> Index:
    tree, actor = plan.tree, asset.name
    model = names.claim(actor, ".glb")
    item_files = {item: names.claim(f"{item}@{actor}", ".glb") for item in plan.items}
    clips = {clip: ClipEntry(names.claim(f"{actor}.{clip}", ".glb"), mode) for clip, mode in plan.clip_modes.items()}
    extras, items = {item.name: item.extras for item in asset.items}, {}
    for name, item in plan.items.items():
        framed = {
            clip: names.claim(f"{name}@{actor}.{clip}", ".glb") for clip in clips if item in plan.framed_items(clip)
        }
        items[name] = ItemEntry(
            item_files[name], item.kind, item.slot, framed or None, item.bound, item.why, extras[name] or None
        )
    joints: dict[str, str] = {}
    for link, node in zip(tree.links, tree.outer.tolist(), strict=True):
        if link.kind == "bone":
            joints.setdefault(link.name, tree.skeleton.names[node])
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
        slots={
            link.label.partition(":")[2]: SlotEntry(tree.name(link.label)) for link in tree.links if link.kind == "slot"
        },
        items=items,
        joints={bone: node for bone, node in joints.items() if bone != node},
        extras=asset.extras or None,
    )


def with_clips_of(index: Index, other: Index, clips: Iterable[str]) -> Index:
    """With some clips of another export of the actor, and their items' files."""
    clips = list(clips)
    items = {}
    for name, item in index.items.items():
        theirs = (other.items[name].clips or {}) if name in other.items and item.kind != "rigid" else {}
        framed = (item.clips or {}) | {clip: theirs[clip] for clip in clips if clip in theirs}
        items[name] = replace(item, clips=dict(sorted(framed.items())) or None)
    return replace(
        index, clips=dict(sorted((index.clips | {clip: other.clips[clip] for clip in clips}).items())), items=items
    )


def share_textures(
    files: Mapping[str, Model], actor: str, names: FileNames
) -> tuple[dict[str, Model], dict[str, bytes]]:
    """The files without the images that several of them hold, and those images by file name."""
    uses = Counter(data for model in files.values() for data in {texture.data for texture in model.textures})
    shared: dict[bytes, str] = {}

    def placed(texture: Texture) -> Texture:
        if uses[texture.data] < 2:
            return texture
        if texture.data not in shared:
            shared[texture.data] = names.claim(f"{actor}.{texture.name}", _IMAGE_SUFFIXES[texture.mime_type])
        return replace(texture, data=b"", uri=shared[texture.data])

    bare = {name: replace(model, textures=tuple(map(placed, model.textures))) for name, model in files.items()}
    return bare, {name: data for data, name in shared.items()}
