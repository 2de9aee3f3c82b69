"""A take on the node tree."""

from dataclasses import dataclass

import numpy as np

from ...core.affine import inverse, lengths, max_distance
from ...core.arrays import Floats
from ...core.pose import Pose
from ...formats.index import RootMotion
from ...scene.assets import Take
from ...scene.samples import ObjectOrBone, TakeSamples
from ..plan.plan import Plan
from ..settings import Settings
from .root_motion import ground_path


@dataclass(frozen=True, eq=False)
class PosedTake:
    motion: TakeSamples
    seconds: Floats  # Of each sample.
    pose: Pose
    matrices: Floats  # (samples, nodes, 4, 4): where the nodes should be, in model space
    to_model: Floats  # (samples, 4, 4): from Blender's world
    root_motion: RootMotion | None

    @property
    def key_times(self) -> Floats:
        """In single precision. When a player asks for a frame, a jump up to it is over and a later one not begun."""
        times = self.seconds.astype(np.float32)
        early = np.where(times > self.seconds - 1e-9, np.nextafter(times, np.float32(-1)), times)
        late = np.where(times < self.seconds + 1e-9, np.nextafter(times, np.float32(np.inf)), times)
        times = np.where(self.motion.before_jump, late, early)
        times[0] = 0
        before = np.flatnonzero(self.motion.before_jump)
        times[before] = np.minimum(times[before], np.nextafter(times[before + 1], np.float32(-1)))
        return times


def pose_take(plan: Plan, take: Take, motion: TakeSamples, settings: Settings) -> PosedTake:
    wanted = (settings.root_motion or settings.in_place) if take.root_motion is None else take.root_motion
    return _posed(plan, motion, wanted, settings.in_place)


def _posed(plan: Plan, motion: TakeSamples, with_root_motion: bool, in_place: bool) -> PosedTake:
    movers, tree = plan.movers, plan.tree
    seconds = (motion.frames - motion.frames[0]) / plan.survey.fps
    worlds, root_motion = movers.worlds(motion), None
    to_model = np.broadcast_to(movers.place, (len(seconds), 4, 4))
    if with_root_motion:
        duration = float(seconds[-1])
        path, root_motion, keeping_up = ground_path(tree.links, plan.loads, worlds, duration, plan.tolerance, in_place)
        skinning = {label for labels in movers.skinning.values() for label in labels.values()}
        for link, change in keeping_up.items():
            # A root bone left behind would leave the travel in the hips' own track.
            label = tree.links[link].label
            if tree.links[link].kind != "mesh" and label not in skinning and f"scaled:{label}" not in plan.facts:
                worlds[:, link] = change @ worlds[:, link]
        worlds[:, [link for link, mover in enumerate(movers.all) if mover.carrier is None]] = path[:, None]
        if in_place:
            worlds, to_model = inverse(path)[:, None] @ worlds, inverse(path) @ to_model
    posed = PosedTake(motion, seconds, *tree.poses(worlds), to_model, root_motion)
    _hide(plan, posed)
    return posed


def _hide(plan: Plan, posed: PosedTake) -> None:
    """Joints shrink into one point, or the faces between them would stay."""
    tree, motion = plan.tree, posed.motion
    for link, mover in enumerate(plan.movers.all):
        if not mover.hides_with or motion.visible[mover.hides_with].all():
            continue
        hidden, outer, inner = ~motion.visible[mover.hides_with], tree.outer[link], tree.inner[link]
        posed.pose.scale[hidden, inner] = 0
        posed.matrices[hidden, inner, :3, :3] = 0
        if mover.link.kind == "own":
            point = (posed.to_model @ motion.objects[mover.hides_with])[hidden, :, 3:]
            above = inverse(posed.matrices[hidden, tree.skeleton.parents[outer]])
            posed.pose.translation[hidden, outer] = (above @ point)[:, :3, 0]
            posed.matrices[hidden, outer : inner + 1, :3, 3] = point[:, None, :3, 0]


def still_pose(plan: Plan, still: TakeSamples) -> PosedTake:
    return _posed(plan, still, False, False)


def mask_of(plan: Plan, posed: PosedTake, unposed: PosedTake) -> tuple[str, ...]:
    """The nodes that the take keys, or changes from how they are with no take."""
    tree, pose, still, keyed = plan.tree, posed.pose, unposed.pose, set(posed.motion.keyed)
    for name, weights in posed.motion.shape_keys.items():
        if np.abs(weights - unposed.motion.shape_keys[name]).max(initial=0) > 1e-3:
            keyed.add(ObjectOrBone(name))
    named = []
    for mover in plan.movers.all:
        anchor = mover.carrier.anchor if mover.carrier else ObjectOrBone(mover.link.name)
        named.append(mover.link.kind in ("bone", "object", "mesh") and anchor in keyed)
    chosen = np.array(named)[tree.link_of]
    rest = np.flatnonzero(~chosen)
    sizes = lengths(tree.rest_matrices[:, :3, 0])
    spans = (plan.loads.spans[tree.link_of] * sizes)[rest]
    cosines = np.abs(np.einsum("fnc,nc->fn", pose.rotation[:, rest], still.rotation[0, rest]))
    turned = 2 * np.sqrt(np.maximum(1 - cosines**2, 0))
    grown = np.abs((pose.scale[:, rest] - still.scale[0, rest]) / tree.skeleton.rest.scale[rest]).max(axis=-1)
    moved = (
        lengths(pose.translation[:, rest] - still.translation[0, rest])
        * sizes[np.maximum(tree.skeleton.parents, 0)][rest]
    )
    chosen[rest] = (moved + (turned + grown) * spans).max(axis=0) > plan.tolerance
    # The nodes of one link only make sense together.
    chosen = np.bincount(tree.link_of, chosen)[tree.link_of] > 0
    return tuple(name for name, is_in in zip(tree.skeleton.names, chosen.tolist(), strict=True) if is_in)


def has_equal_ends(plan: Plan, posed: PosedTake) -> bool:
    if len(posed.seconds) < 2:
        return False
    ends = posed.matrices[[0, -1]]
    first, last = (inverse(ends[:, :1]) @ ends)[:, plan.tree.inner]
    points = np.concatenate([plan.loads.points, plan.loads.reach[:, None, None] * np.eye(3)], axis=1)
    values = (*posed.motion.shape_keys.values(), *posed.motion.materials.values())
    return max_distance(first, last, points).max() <= plan.tolerance and all(
        np.allclose(v[0], v[-1], atol=2e-3) for v in values
    )
