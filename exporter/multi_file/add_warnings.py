"""What an added clip cannot bring into the actor's folder, as warnings."""

from collections.abc import Iterator

import numpy as np

from ...core.problem import Problem, some
from ...formats.index import Index
from ...scene.assets import Asset
from ...scene.blender.text import name_of
from ..cache.previous_export import PreviousExport
from ..cache.source_file import named
from ..plan.plan import Plan
from ..plan.sampled_asset import SampledAsset
from ..skeleton.node_tree import StoredTree


def left_out(asset: Asset, guest: Asset, index: Index) -> Iterator[Problem]:
    names = [name_of(ob) for ob in asset.meshes if ob not in guest.meshes]
    names += [item.name for item in asset.items if item not in guest.items]
    if names:
        cause = f"Only clips are added, so what the actor does not have is left out: {some(names)}."
        yield Problem("not-added", asset.name, cause, f"If you want it, put it in {named(index.source)}.")


def of_clip(
    footage: SampledAsset, plan: Plan, clip: str, previous: PreviousExport, tree: StoredTree
) -> Iterator[Problem]:
    index = previous.index
    reasons = dict(_needed(footage, plan, clip, previous, tree))
    for reason in dict.fromkeys(reasons.values()):
        names = some([f"'{name}'" for name in reasons if reasons[name] == reason])
        remedy = f"Link the whole actor from {named(index.source)}."
        yield Problem("part-not-linked", index.name, f"This file lacks {names}, so {reason}.", remedy)
    if changes := list(_misfits(plan, clip, previous, tree)):
        cause = f"The actor's files cannot show that {some(changes, 3)}."
        remedy = f"Export {named(index.source)} again, then this file. If this stays, link the action into that file."
        yield Problem("clip-does-not-fit", f"{index.name}.{clip}", cause, remedy)


def _needed(
    footage: SampledAsset, plan: Plan, clip: str, previous: PreviousExport, tree: StoredTree
) -> Iterator[tuple[str, str]]:
    """What the actor has and this file lacks, where the joints' motion does not tell how it moves."""
    index, notes = previous.index, previous.notes
    absent = set(notes.meshes) - set(plan.survey.meshes)
    for miss in (miss for other in notes.clips.values() for miss in other.misses):
        if miss.cause and miss.mesh in absent:
            yield miss.mesh, f"the error from {miss.cause} is not measured"
    yield from ((name, "driven shape keys stay still") for name in notes.driven if name in absent)
    rig = footage.motion(clip).objects[plan.survey.main_object]
    for link, reach in zip(tree.links, tree.reach, strict=True):
        is_left_behind = link.parent == 0 and reach > 0 and link.label not in plan.tree.number
        if is_left_behind and np.ptp(rig, axis=0).max() > plan.tolerance:
            yield link.name, "that part does not follow the armature's object"
    if index.mode == "frames":
        deformed = (name for name in sorted(absent) if f"deforms:{name}" in notes.facts)
        yield from ((name, "its clips have no mesh frames") for name in deformed)
    kinds = ("baked", "skinned") if plan.clip_modes[clip] == "frames" else ("baked",)
    for name, item in index.items.items():
        if item.kind in kinds and item.bound is None and name not in plan.items:
            yield name, "its clips have no mesh frames for that item"


def _misfits(plan: Plan, clip: str, previous: PreviousExport, tree: StoredTree) -> Iterator[str]:
    index = previous.index
    for name, item in plan.items.items():
        worn = index.items[name]
        if worn.kind == "rigid" and item.is_in(clip) and (item.kind, item.slot) != (worn.kind, worn.slot):
            yield f"'{name}' leaves its slot" if item.kind == "rigid" else f"'{name}' changes its shape"
    for name, labels in plan.movers.skinning.items():
        is_new = any(label.startswith("own:") and label not in tree.number for label in labels.values())
        if is_new and plan.clip_modes[clip] == "bones":
            yield f"'{name}' is hidden, or moves apart from its armature"
