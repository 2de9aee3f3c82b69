"""Turns a motion on another skeleton into a clip file of an exported actor. Neither needs Blender."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.affine import inverse, max_distance
from ...core.arrays import Floats
from ...core.clip import Clip, Track, is_at_rest
from ...core.loop_words import loop_word
from ...core.model import Model
from ...core.names import CORRECTIVE
from ...core.retargeting.match import BoneMatch, match_bones
from ...core.retargeting.retarget import key_times, retarget
from ...core.retargeting.rig import Rig
from ...formats.gltf.read import read_model
from ...formats.index import FORMAT, ClipEntry, RootMotion
from ..bake.loops import Looping, looping_by_ends
from ..bake.root_motion import ground_path
from ..optimize.keyframe_reduction import reduce_poses
from ..output.actor_folder import ActorFolder
from ..output.write_files import write_glb
from ..report import in_mm
from ..skeleton.node_tree import NodeTree
from .convert_files import stand_ins_of
from .convert_tracks import TargetActor

_BUDGET = 0.5  # The share of the tolerance that dropping and rounding keys may cost.


class Motion(NamedTuple):
    """A motion is one clip of a file, with its bones matched to the actor's."""

    file: Model
    clip: Clip
    match: BoneMatch


def rig_of(tree: NodeTree) -> Rig:
    """Return an actor's tree as a rig to retarget to."""
    outers = zip(tree.logical, tree.outer.tolist(), strict=True)
    return Rig(tree.skeleton, tuple(outer for node, outer in outers if node.kind == "bone"))


def stage_motion(
    folder: ActorFolder, entry: ClipEntry, motion: Motion, target: TargetActor, *, root_motion: bool, in_place: bool
) -> ClipEntry:
    """Stage the motion as the entry's file, at its frame rate, and return the entry with all else that it says."""
    tree, clip = target.tree, motion.clip
    times, before_jump = key_times(clip, motion.match, entry.fps)
    worlds = retarget(clip, motion.match, times)[:, tree.inner]
    travel = _move_root(worlds, target, clip.duration, in_place=in_place) if root_motion or in_place else None
    pose, matrices = tree.poses(worlds)
    budget = _BUDGET * target.tolerance
    moves = reduce_poses(tree.skeleton, times, pose, matrices, tree.by_node(target.radii), budget, before_jump)

    contents = stand_ins_of(_shape_keys(motion, times), {}, tree.skeleton, target.meshes, bool(tree.skins()))
    extras = {"format": FORMAT, "role": "clip", "tree": tree.digest, "mode": "bones"}
    clips = (Clip(clip.name, (*moves, *contents.tracks)),)
    write_glb(
        folder, entry.file, Model(contents.skeleton, tuple(contents.meshes), tree.skins(), clips=clips, extras=extras)
    )

    played = rig_of(tree).played(Clip("", moves), times)[:, tree.inner]
    points = target.radii[:, None, None] * np.eye(4, 3)  # One on each axis, and the origin.
    looping = _looping(clip.name, times * entry.fps, worlds, points, target.tolerance)
    moved = {tree.logical_of[tree.skeleton.index[own.target]] for own in moves if not is_at_rest(own, tree.skeleton)}
    morphed = {track.target for track in contents.tracks if len(track.times) > 1}
    nodes = zip(tree.skeleton.names, tree.logical_of, strict=True)
    frames = clip.duration * entry.fps
    frames = round(frames) if abs(frames - round(frames)) < 1e-2 else round(frames, 3)
    return replace(
        entry,
        frames=(0, frames),
        duration=frames / entry.fps,
        loop=looping.loops,
        loop_why=looping.why,
        error_mm=in_mm(round(float(max_distance(played, worlds, points).max()), 7)),
        mask=tuple(name for name, number in nodes if number in moved or name in morphed),
        root_motion=travel,
    )


def retarget_again(folder: ActorFolder, entry: ClipEntry, target: TargetActor) -> ClipEntry:
    """Stage a retargeted clip for a skeleton that has changed, from the clip's own file, or raise KitbakeError."""
    file = read_model(folder.path_of(entry.file))
    match = match_bones(Rig.of(file), rig_of(target.tree), file.clips, subject=entry.file)
    travel = entry.root_motion
    root_motion = travel is not None and not travel.in_place
    fresh = stage_motion(
        folder, entry, Motion(file, file.clips[0], match), target, root_motion=root_motion, in_place=False
    )
    if travel and travel.in_place:
        x, y, z = (round(metres * match.size_ratio, 6) for metres in travel.travel)
        fresh = replace(
            fresh, root_motion=replace(travel, travel=(x, y, z), speed=round(travel.speed * match.size_ratio, 6))
        )
    return replace(fresh, loop=entry.loop, loop_why=entry.loop_why)


def _move_root(worlds: Floats, target: TargetActor, duration: float, *, in_place: bool) -> RootMotion:
    """Put the root on the hips' path, with the nodes that the motion leaves behind. `in_place` takes that path out."""
    tree = target.tree
    path = ground_path(tree, worlds, target.radii, target.tolerance)
    is_behind = np.abs(worlds - tree.rest_worlds).max(axis=(0, 2, 3)) < 1e-5
    is_behind[0] = True
    worlds[:, is_behind] = path.matrices[:, None] @ worlds[:, is_behind]
    if in_place:
        worlds[:] = inverse(path.matrices)[:, None] @ worlds
    return path.summary(duration, in_place=in_place)


def _shape_keys(motion: Motion, times: Floats) -> Model:
    """Return the motion's file with only its shape keys' tracks. Correctives lose their names, and so stay at 0."""
    file = motion.file
    keyed = (track for track in motion.clip.tracks if track.path == "weights" and file.extras.get("mode") != "frames")
    tracks = tuple(
        Track(own.target, own.path, times, own.sample(times)) if own.interpolation == "CUBICSPLINE" else own
        for own in keyed
    )
    meshes = (
        replace(mesh, target_names=tuple("" if CORRECTIVE.fullmatch(name) else name for name in mesh.target_names))
        for mesh in file.meshes
    )
    return replace(file, meshes=tuple(meshes), clips=(Clip("", tracks),))


def _looping(clip: str, frames: Floats, worlds: Floats, points: Floats, tolerance: float) -> Looping:
    def gaps(first: int, second: int) -> Floats:
        before, after = inverse(worlds[[first, second], :1]) @ worlds[[first, second]]
        return max_distance(before, after, points).max(keepdims=True) / tolerance

    return looping_by_ends(loop_word(clip, ""), frames, gaps)
