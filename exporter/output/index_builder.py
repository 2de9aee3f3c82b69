"""The index of a planned actor, before its clips are baked, and the files that need no clip."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.model import Model, Texture
from ...formats.gltf.write import encode_glb
from ...formats.index import ClipEntry, Index, ItemEntry, SlotEntry
from ...scene.assets import Asset
from ..bake.model_builder import ModelBuilder
from ..plan.plan import Plan
from ..report import in_mm
from .actor_folder import ActorFolder
from .file_names import FileNames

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


def without_clips(index: Index) -> Index:
    items = {
        name: replace(item, clips=None, bound=None if item.bound is None else ()) for name, item in index.items.items()
    }
    return replace(index, clips={}, items=items)


def with_clips_of(index: Index, other: Index, clips: Sequence[str]) -> Index:
    """With some clips of another export of the actor, and what its items have for them."""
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


def stage_models(
    folder: ActorFolder, models: ModelBuilder, index: Index, names: FileNames, *, is_actor: bool
) -> tuple[str, ...] | None:
    """Stage the model and the items. Returns the names of the textures that they share."""
    files = {index.model: models.model(is_actor=is_actor)}
    files |= {index.items[name].file: models.item(item) for name, item in models.plan.items.items()}
    images: dict[str, bytes] = {}
    if models.settings.shared_textures:
        files, images = _share_textures(files, index.name, names)
    for name, data in images.items():
        folder.stage(name, [data])
    for name, model in files.items():
        folder.stage(name, encode_glb(model))
    return tuple(images) or None


def _share_textures(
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
