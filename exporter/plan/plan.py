"""The step that plans: what the takes do decides the modes, the items' kinds and the node tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ...core.affine import TO_GLTF, translation
from ...core.arrays import Floats
from ...core.problem import Problem
from ...formats.index import ClipMode, needs_mesh_frames
from ...scene.samples import RestMesh, RestState
from ..digest import digest_of
from ..engines import engine_named
from ..settings import Settings
from ..skeleton.node_tree import NodeTree
from ..skeleton.shear import node_traits
from ..traits import MOTION_KINDS, NODE_KINDS, Trait
from .collect_nodes import find_node_sources
from .item_kinds import ItemPlan, plan_items
from .item_slots import one_piece_slots
from .joint_reach import JointReach, measure_reach
from .mesh_copies import copy_offsets
from .motion_traits import CachedTraits, MotionTraits, TraitFinder, motion_traits
from .node_sources import NodeSources
from .sampled_asset import SampledAsset, TakeReader


@dataclass(frozen=True, eq=False)
class Plan:
    """A plan says how an asset is to be written. All of the actor's files follow one plan."""

    asset: SampledAsset
    origin: Floats  # Where the model's origin lies in the scene, in glTF's axes.
    mode: ClipMode  # The model's, which a clip may depart from.
    why: str
    clip_modes: dict[str, ClipMode]
    has_frames_clip: bool  # The clips that stay count too.
    items: dict[str, ItemPlan]
    sources: NodeSources
    reach: JointReach  # What keys are made for.
    worn_reach: JointReach  # The same with all items on.
    tree: NodeTree
    traits: MotionTraits
    preferred: frozenset[str]  # The meshes that are to have mesh frames after all, if correctives do not hold.
    nodes_digest: str  # Cached traits of nodes hold for as long as this does.
    problems: tuple[Problem, ...]

    @property
    def rest(self) -> RestState:
        """Return the asset at rest."""
        return self.asset.rest

    @property
    def tolerance(self) -> float:
        """Return how far a vertex may be from Blender's, in metres."""
        return self.asset.tolerance

    def skinned_meshes(self) -> list[RestMesh]:
        """Return the meshes that are written with a skin."""
        return [self.rest.meshes[name] for name in self.sources.skinning]

    def bone_clip_meshes(self, clip: str) -> list[RestMesh]:
        """Return the meshes that tracks can morph in a clip. Items of one piece and mesh frames are out of reach."""
        is_bones = self.clip_modes[clip] == "bones"

        def can_morph(item: ItemPlan | None) -> bool:
            return is_bones if item is None else item.has_tracks or (is_bones and item.kind == "skinned")

        return [mesh for mesh in self.meshes_in(clip) if can_morph(self.items.get(mesh.item or ""))]

    def measured_nodes(self) -> list[int]:
        """Return the shared logical nodes that the file can speak for. Added items speak for those that they use."""
        numbers = range(len(self.tree.shared.logical))
        return [n for n in numbers if not self.asset.actor_nodes or self.worn_reach.points[n].any()]

    def lacks_joints(self, mesh: RestMesh) -> bool:
        """Tell whether a fixed skeleton has denied the mesh joints that it needs."""
        evened = {self.tree.logical[number].key for number in self.tree.evened}
        has_evened = not evened.isdisjoint(self.sources.skinning.get(mesh.name, {}).values())
        return has_evened or mesh.name in self.sources.lacking_joints

    def framed_items(self, clip: str) -> dict[str, ItemPlan]:
        """Return the items that have mesh frames in a clip."""
        shown = ((name, item) for name, item in self.items.items() if item.info.is_in(clip))
        return {name: item for name, item in shown if needs_mesh_frames(item.kind, self.clip_modes[clip])}

    def meshes_in(self, clip: str) -> list[RestMesh]:
        """Return the meshes of the model, and of the items that a clip shows."""
        return [mesh for mesh in self.rest.meshes.values() if not mesh.item or self.items[mesh.item].info.is_in(clip)]


def make_plan(
    asset: SampledAsset, reader: TakeReader, settings: Settings, clips: Iterable[str], cached: CachedTraits
) -> Plan:
    """Plan the asset for these clips, and for those that stay in its folder as `cached` tells of them."""
    traits = TraitFinder(asset, reader, settings, clips, cached)
    slots_for = one_piece_slots(asset)
    traits.gather(MOTION_KINDS, lambda clip: motion_traits(asset, clip, reader.motion(clip), slots_for))

    mode, why = _model_mode(asset, traits, settings)
    clip_modes: dict[str, ClipMode] = {}
    for clip in traits.clips:
        chosen = asset.takes[clip].mode
        clip_modes[clip] = _measured_mode(asset, traits)[0] if chosen == "auto" else chosen or mode
    modes = {*clip_modes.values(), *cached.kept_modes}
    items, item_problems = plan_items(asset, traits, slots_for, settings, all_frames=modes == {"frames"})

    standing = asset.rest.standing if settings.origin == "asset" else np.zeros(3)
    to_model, is_fixed = TO_GLTF @ translation(-standing) @ asset.into_actor, settings.skeleton == "rig"
    engine = engine_named(settings.engine)
    with_anchors = bool(asset.takes) and engine.plays_only_joints
    offsets = copy_offsets(asset.rest, may_mirror=engine.mirrors_nodes)
    sources = find_node_sources(
        asset, traits.found, items, to_model, offsets, is_fixed=is_fixed, with_anchors=with_anchors
    )
    reach = measure_reach(asset, sources, items, as_worn=False)
    rows = [(str(node.key), node.name, node.parent) for node in sources.nodes]
    nodes_digest = digest_of(rows, np.round(reach.spans, 6).tolist())
    # The clips of an actor that is already exported have settled what its nodes need.
    settled = {str(node.key) for node in asset.actor_nodes.logical} if asset.actor_nodes else set()

    def traits_of(worlds: Floats) -> Iterable[Trait]:
        found = node_traits(sources.nodes, worlds, reach.spans, asset.tolerance)
        return (trait for trait in found if trait.subject not in settled)

    are_new_nodes = nodes_digest != cached.nodes_digest
    traits.gather(
        NODE_KINDS, lambda clip: traits_of(sources.worlds(asset.rest, reader.motion(clip))), afresh=are_new_nodes
    )
    traits.found.update(traits_of(sources.rest_worlds[None]))
    return Plan(
        asset=asset,
        origin=TO_GLTF[:3, :3] @ standing + 0.0,
        mode=mode,
        why=why,
        clip_modes=clip_modes,
        has_frames_clip="frames" in modes,
        items=items,
        sources=sources,
        reach=reach,
        worn_reach=measure_reach(asset, sources, items, as_worn=True) if items else reach,
        tree=NodeTree(sources.nodes, sources.rest_worlds, traits.found, is_fixed=is_fixed),
        traits=traits.result(),
        preferred=frozenset(traits.preferred),
        nodes_digest=nodes_digest,
        problems=(*_rigid_body_problems(asset, traits.clips, settings.pre_roll), *item_problems),
    )


def _model_mode(asset: SampledAsset, traits: TraitFinder, settings: Settings) -> tuple[ClipMode, str]:
    chosen = asset.mode or settings.mode
    if chosen == "auto":
        return _measured_mode(asset, traits)
    return chosen, "chosen in the panel" if asset.mode else "chosen for this export"


def _measured_mode(asset: SampledAsset, traits: TraitFinder) -> tuple[ClipMode, str]:
    # A mesh that surely deforms settles it without a take being played.
    meshes = sorted(asset.rest.meshes_of(None), key=lambda mesh: not mesh.surely_deforms)
    if why := traits.why_frames(meshes, traits.clips):
        return "frames", why
    why = traits.why_correctives(meshes, traits.clips)
    return "bones", why or "only bones, shape keys and object transforms move it"


def _rigid_body_problems(asset: SampledAsset, clips: Iterable[str], pre_roll: int) -> Iterator[Problem]:
    cause = "Blender keeps no frame 0 of rigid bodies that start before it, so they are out of place on that frame."
    for clip in clips:
        take = asset.takes[clip]
        if asset.rest.has_rigid_bodies and take.start - pre_roll < 0 and take.start <= 0 <= take.end:
            yield Problem("fall-through-zero", f"{asset.name}.{clip}", cause, "Move the clip to later frames.", frame=0)
