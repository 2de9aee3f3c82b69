"""Warns of what an added clip or item cannot bring into the actor's folder."""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from ...core.problem import Problem, some
from ...formats.index import Index, needs_mesh_frames
from ...scene.assets import Asset
from ...scene.blender.text import name_of
from ...scene.samples import RestMesh, TakeSamples
from ..bake.model_builder import ModelBuilder
from ..cache.previous_export import PreviousExport
from ..cache.source_file import short_name
from ..plan.plan import Plan
from ..skeleton.logical_nodes import NodeKey
from ..skeleton.node_tree import StoredTree
from ..traits import Trait, TraitKind

_LEAST_WEIGHT = 0.01  # Less moves a vertex by about a millimetre at most.


def left_out(asset: Asset, addable: Asset, index: Index, items: Container[str]) -> Iterator[Problem]:
    """Warn of the asset's meshes that are not in its `addable` part, and of items that are not known as `items`."""
    names = [name_of(ob) for ob in asset.meshes if ob not in addable.meshes]
    names += [item.name for item in asset.items if item.name not in items]
    if names:
        cause = f"Only clips and this file's own items are added, so this is left out: {some(names)}."
        remedy = (
            f"Make equipment an item here, as in NAME@{asset.name}. Else export it from {short_name(index.source)}."
        )
        yield Problem("not-added", asset.name, cause, remedy)


def unplayed(builder: ModelBuilder, item: str, clips: Sequence[str], actors_source: str) -> Iterator[Problem]:
    """Warn that an added item has plain skinning in `clips`, which its file cannot play, if it may need more."""
    plan = builder.plan
    shown = [clip for clip in clips if plan.items[item].info.is_in(clip)]
    needs = [f"{need} on '{mesh.name}'" for mesh in plan.rest.meshes_of(item) if (need := _need(builder, mesh))]
    if shown and needs:
        cause = f"This file lacks the clips {some(shown)} as the actor has them. "
        cause += f"There it has plain skinning, without {some(needs, 3)}."
        remedy = f"Link their actions from {short_name(actors_source)}, give them a fake user, and export again."
        yield Problem("item-without-clips", f"{item}@{plan.asset.name}", cause, remedy)


def _need(builder: ModelBuilder, mesh: RestMesh) -> str | None:
    """Say what a mesh has that plain skinning does not show, if anything."""
    lost = builder.bindings[mesh.name].lost if mesh.name in builder.bindings else None
    needs = {
        str(mesh.extra_deformer): mesh.extra_deformer,
        some([*map(str, mesh.skinning_limits)]): mesh.skinning_limits,
        f"the weights past {builder.settings.weights}": lost and np.abs(lost.changes).max() > _LEAST_WEIGHT,
        "the driven shape keys": mesh.has_driven_shape_keys,
        "the stretching of bones": builder.plan.lacks_joints(mesh),
    }
    return next((need for need, applies in needs.items() if applies), None)


def of_clip(
    plan: Plan, clip: str, motion: TakeSamples, previous: PreviousExport, tree: StoredTree
) -> Iterator[Problem]:
    """Warn of what this file lacks for a clip, and of what the clip does that the actor's files cannot show."""
    index = previous.index
    source = short_name(index.source)
    effects = dict(_lacking(plan, clip, motion, previous, tree))
    for effect in dict.fromkeys(effects.values()):
        names = some([f"'{name}'" for name in effects if effects[name] == effect])
        cause = f"This file lacks {names}, so {effect}."
        yield Problem("part-not-linked", index.name, cause, f"Link the whole actor from {source}.")
    if changes := list(_unshown(plan, clip, index, tree)):
        cause = f"The actor's files cannot show that {some(changes, 3)}."
        remedy = f"Export {source} again, then this file. If this stays, link the action into that file."
        yield Problem("clip-does-not-fit", f"{index.name}.{clip}", cause, remedy)


def uncorrected(plan: Plan, clip: str, playable: Container[str], previous: PreviousExport) -> Iterator[Problem]:
    """Warn of the actor's fitted meshes that are not `playable` in this file, which lacks them or has other ones."""
    names = [f"'{name}'" for name in previous.record.fits or () if name not in playable]
    if names and plan.clip_modes[clip] == "bones":
        cause = f"This file lacks {some(names)} as the actor has it, so its clips play without correctives, unmeasured."
        remedy = f"Link the whole actor from {short_name(previous.index.source)}, and export that file first."
        yield Problem("part-not-linked", previous.index.name, cause, remedy)


def _lacking(
    plan: Plan, clip: str, motion: TakeSamples, previous: PreviousExport, tree: StoredTree
) -> Iterator[tuple[str, str]]:
    """Yield what the actor has and this file lacks, with the effect, where the joints do not tell how it moves."""
    index, record = previous.index, previous.record
    absent = set(record.meshes) - set(plan.rest.meshes)
    for error in (error for other in record.clips.values() for error in other.misses):
        if error.cause and error.mesh in absent:
            yield error.mesh, f"the error from {error.cause} is not measured"
    yield from ((name, "driven shape keys stay still") for name in record.driven if name in absent)
    if np.ptp(motion.objects[plan.rest.main_object], axis=0).max() > plan.tolerance:
        for node, radius in zip(tree.logical, tree.reach, strict=True):
            if node.parent == 0 and radius > 0 and node.key not in plan.tree.number:
                yield node.name, "that part does not follow the armature's object"
    if index.mode == "frames":
        traits = record.traits()
        deformed = (name for name in sorted(absent) if Trait(TraitKind.DEFORMS, name) in traits)
        yield from ((name, "its clips have no mesh frames") for name in deformed)
    for name, item in index.items.items():
        if needs_mesh_frames(item.kind, plan.clip_modes[clip]) and item.bound is None and name not in plan.items:
            yield name, "its clips have no mesh frames for that item"


def _unshown(plan: Plan, clip: str, index: Index, tree: StoredTree) -> Iterator[str]:
    for name, item in plan.items.items():
        exported = index.items[name]
        is_same = (item.kind, item.slot) == (exported.kind, exported.slot)
        if exported.kind == "rigid" and item.info.is_in(clip) and not is_same:
            yield f"'{name}' leaves its slot" if item.kind == "rigid" else f"'{name}' changes its shape"
        if exported.kind == item.kind == "skinned" and plan.clip_modes[clip] == "bones":
            shared = (key for mesh in item.meshes if (key := NodeKey("mesh", mesh)) in plan.tree.shared.number)
            yield from (f"'{key.subject}' leaves its bone" for key in shared if key not in tree.number)
    for name, keys in plan.sources.skinning.items():
        shared = (key for key in keys.values() if key in plan.tree.shared.number)
        needs_new_joints = any(key.kind == "own" and key not in tree.number for key in shared)
        if needs_new_joints and plan.clip_modes[clip] == "bones":
            yield f"'{name}' is hidden, or moves apart from its armature"
