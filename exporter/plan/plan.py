"""How an asset is to be written: modes, item kinds and the node tree."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...core.affine import TO_GLTF, translation
from ...core.arrays import Floats
from ...core.problem import Problem
from ...formats.index import ClipMode
from ...scene.samples import RestState
from ..digest import digest_of
from ..settings import Settings
from ..skeleton.node_tree import SHAPE_KINDS, NodeTree, shape_facts
from .item_kinds import ItemPlan, likely_slots, plan_items
from .joint_reach import JointReach, measure_reach
from .motion_traits import MOTION_KINDS, MotionTraits, motion_facts
from .node_sources import NodeSources
from .sampled_asset import SampledAsset, fall_problems


@dataclass(frozen=True)
class CachedTraits:
    """What the last export measured."""

    known: Mapping[str, frozenset[str]]  # The facts of each take that has not changed.
    inherited: frozenset[str] = frozenset()  # Those of the clips that stay as they are.
    inherited_modes: tuple[ClipMode, ...] = ()
    links: str = ""  # The digest of the links that the facts speak of.


@dataclass(frozen=True, eq=False)
class Plan:
    survey: RestState
    tolerance: float  # Metres.
    origin: Floats
    mode: ClipMode
    why: str
    clip_modes: dict[str, ClipMode]
    items: dict[str, ItemPlan]
    movers: NodeSources
    loads: JointReach
    tree: NodeTree
    facts: MotionTraits
    links: str
    problems: tuple[Problem, ...]

    def framed_items(self, clip: str) -> list[ItemPlan]:
        """The items that have mesh frames in a clip."""
        kinds = ("baked", "skinned") if self.clip_modes[clip] == "frames" else ("baked",)
        return [item for item in self.items.values() if item.kind in kinds and item.is_in(clip)]

    def parts_in(self, clip: str) -> list[str]:
        return [name for name, p in self.survey.meshes.items() if not p.item or self.items[p.item].is_in(clip)]


def make_plan(footage: SampledAsset, settings: Settings, clips: Iterable[str], earlier: CachedTraits) -> Plan:
    survey, facts = footage.survey, MotionTraits(clips, earlier.known, earlier.inherited)
    slots_for = likely_slots(footage)
    facts.gather(MOTION_KINDS, lambda clip: motion_facts(footage, clip, slots_for))
    mode, why = _model_mode(footage, facts, settings)
    clip_modes: dict[str, ClipMode] = {}
    for clip in facts.of:
        chosen = footage.takes[clip].mode
        clip_modes[clip] = _measured_mode(footage, facts)[0] if chosen == "auto" else chosen or mode
    problems = [p for clip in facts.of for p in fall_problems(footage, clip, settings.pre_roll)]
    all_frames = {*clip_modes.values(), *earlier.inherited_modes} == {"frames"}
    items = plan_items(footage, facts, slots_for, all_frames, problems)
    standing = survey.standing if settings.origin == "asset" else np.zeros(3)
    movers = NodeSources(footage, facts, items, TO_GLTF @ translation(-standing))
    loads = measure_reach(survey, movers, items, footage.tolerance)
    links = [mover.link for mover in movers.all]
    digest = digest_of(links, np.round(loads.spans, 6).tolist())

    def measure(worlds: Floats) -> Iterable[str]:
        return shape_facts(links, worlds, loads.spans, footage.tolerance)

    facts.gather(SHAPE_KINDS, lambda clip: measure(movers.worlds(footage.motion(clip))), afresh=digest != earlier.links)
    facts.assume(measure(movers.rest[None]))
    tree = NodeTree(links, movers.rest, facts)
    origin = TO_GLTF[:3, :3] @ standing + 0.0
    return Plan(
        survey,
        footage.tolerance,
        origin,
        mode,
        why,
        clip_modes,
        items,
        movers,
        loads,
        tree,
        facts,
        digest,
        tuple(problems),
    )


def _model_mode(footage: SampledAsset, facts: MotionTraits, settings: Settings) -> tuple[ClipMode, str]:
    chosen = footage.asset.mode or settings.mode
    if chosen == "auto":
        return _measured_mode(footage, facts)
    return chosen, "chosen in the panel" if footage.asset.mode else "chosen for this export"


def _measured_mode(footage: SampledAsset, facts: MotionTraits) -> tuple[ClipMode, str]:
    for part in sorted(footage.survey.meshes_of(None), key=lambda part: not part.surely_deforms):
        if facts.deforms(footage, part, facts.of):
            return "frames", f"'{part.name}' is deformed by {part.extra_deformer}"
    return "bones", "only bones, shape keys and object transforms move it"
