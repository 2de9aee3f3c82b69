"""Bakes a clip that holds its meshes, with a morph target for each kept frame."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core import quaternion
from ...core.affine import (
    box_of,
    determinant,
    inverse,
    lengths,
    max_distance,
    max_stretch,
    select,
    transformed,
    turned_normals,
)
from ...core.arrays import Floats
from ...core.clip import Clip, Track
from ...core.model import Mesh, Model
from ...core.pose import Pose
from ...core.skeleton import Skeleton, extended
from ..engines import engine_named
from ..mesh.mesh_fit import MAX_TARGETS
from ..optimize.frame_reduction import ReadFrame, kept_frames, rigid_motion
from ..optimize.keyframe_reduction import reduce_poses
from ..plan.node_sources import object_space
from ..skeleton.logical_nodes import NodeKey
from .bone_clip import material_tracks
from .mesh_recorder import MeshRecording
from .model_builder import SHORT_ERROR, ModelBuilder, shown_materials
from .pose_take import PosedTake

# Shares of the tolerance.
_FOR_TRACKS = 0.3
_FOR_FRAMES = 0.55
_FOR_SHORTS = 0.1
_MOST_GAIN = 2.5  # Beyond it, bytes are too coarse for normals.


class _Piece(NamedTuple):
    """A piece is a node at the end of a file, which shows a mesh for one stretch of a clip.

    A mesh is cut into pieces where its topology changes, or where it has more than `MAX_TARGETS` frames.
    """

    name: str
    parent: int
    scale: float  # At rest: 1 for the piece that shows first, else as good as 0.


def frame_clip(builder: ModelBuilder, name: str, posed: PosedTake, recordings: Sequence[MeshRecording]) -> Model:
    """Return the file of a clip's mesh frames. The recordings are all the model's, or all one item's."""
    clip = _FrameClip(builder, posed, next((recording.mesh.item for recording in recordings), None))
    for recording in recordings:
        clip.add(recording)
    return clip.file(name)


def _with_pieces(skeleton: Skeleton, pieces: Sequence[_Piece]) -> Skeleton:
    rest = Pose.identity(len(pieces))
    rest = replace(rest, scale=rest.scale * np.array([piece.scale for piece in pieces])[:, None])
    return extended(skeleton, [piece.name for piece in pieces], np.array([piece.parent for piece in pieces]), rest)


@dataclass(frozen=True, eq=False)
class _NodeFrames:
    """These are a recording's frames in the space of its mesh's node."""

    recording: MeshRecording
    into_node: Floats  # (frames, 4, 4), from the object's space
    read: ReadFrame
    times: Floats
    tolerance: float  # In the node's space.


class _FrameClip:
    def __init__(self, builder: ModelBuilder, posed: PosedTake, item: str | None) -> None:
        self._builder = builder
        self._item = item
        self._file = builder.trees[item]
        self._plan = builder.plan
        self._tree = builder.plan.tree
        self._posed = posed
        self._names = builder.names[item].copy()
        # Copies, since this file moves the meshes' nodes as suits their frames.
        self._pose = posed.pose.copy()
        self._matrices = posed.matrices.copy()
        self._radii = self._tree.by_node(self._plan.reach.radii)
        self._meshes: list[Mesh] = []
        self._tracks: list[Track] = []
        self._pieces: list[_Piece] = []

    def add(self, recording: MeshRecording) -> None:
        node = self._tree.node(NodeKey("mesh", recording.mesh.name))
        frames = self._in_node_space(recording, node)
        pieces = [piece for kept in self._kept_frames(frames, node) for piece in _cut(kept)]
        for piece, following in itertools.zip_longest(pieces, pieces[1:]):
            layout = recording.frames[piece[0]].layout
            if not len(layout.vertices):
                continue
            if len(pieces) == 1:
                self._add_mesh(self._builder.meshes[recording.mesh.name].name, self._file.number(node), frames, piece)
            else:
                end = frames.times[following[0]] if following else None
                piece_node = self._add_piece(node, frames.times[piece[0]], end)
                name = self._names.claim(f"{self._pieces[-1].name}_mesh", len(layout.materials))
                self._add_mesh(name, piece_node, frames, piece)
            self._radii[node] = max(self._radii[node], *(lengths(frames.read(n)[0]).max() for n in piece))

    def file(self, name: str) -> Model:
        builder, posed, (nodes, skeleton, skins) = self._builder, self._posed, self._file
        pose = Pose(self._pose.translation, quaternion.continuous(self._pose.rotation), self._pose.scale)[:, nodes]
        matrices, budget = select(self._matrices, nodes), _FOR_TRACKS * self._plan.tolerance
        times, before_jump, shorts = posed.key_times, posed.motion.before_jump, builder.settings.rotations == "short"
        moves = reduce_poses(skeleton, times, pose, matrices, self._radii[nodes], budget, before_jump, shorts=shorts)
        shown = shown_materials(self._meshes)
        clip = Clip(name, (*moves, *self._tracks, *material_tracks(builder, posed, shown if self._item else None)))
        extras = builder.extras("item-clip" if self._item else "clip", mode="frames") | builder.unrendered(self._item)
        model = Model(_with_pieces(skeleton, self._pieces), tuple(self._meshes), skins, clips=(clip,), extras=extras)
        # A material that only later frames show has no other file to take its textures from.
        return builder.finish(model, textured=not shown <= shown_materials(builder.meshes.values()))

    def _in_node_space(self, recording: MeshRecording, node: int) -> _NodeFrames:
        into_node = self._follow_object(recording, node)

        @lru_cache(maxsize=8)
        def read(number: int) -> Floats:
            values, matrix = recording.read(number), into_node[number]
            values[0] = transformed(matrix.astype(np.float32), values[0])
            values[1] = turned_normals(matrix, values[1])
            return values

        tolerance = self._plan.tolerance / max(max_stretch(self._matrices[:, node]), 1e-9)
        return _NodeFrames(recording, into_node, read, self._posed.key_times[recording.samples], tolerance)

    def _kept_frames(self, frames: _NodeFrames, node: int) -> list[list[int]]:
        """Return the frames to keep of each run that has one topology."""
        recorded, allowed = frames.recording.frames, _FOR_FRAMES * frames.tolerance
        runs = [[*run] for _, run in itertools.groupby(range(len(recorded)), key=lambda n: recorded[n].layout)]
        if len(runs) == 1 and self._move_rigidly(frames, node):
            return [[0]]
        return [kept_frames(frames.read, frames.times, run[0], run[-1], allowed) for run in runs]

    def _follow_object(self, recording: MeshRecording, node: int) -> Floats:
        """Let the node move as its object does if it can, and return each frame's way from the object's space to it."""
        name, posed = recording.mesh.name, self._posed
        shape = (len(recording.frames), 4, 4)
        source = self._plan.sources.all[self._tree.logical_of[node]]
        if source.transform:  # It follows the object in all clips.
            return np.broadcast_to(inverse(source.offset), shape)
        to_root = inverse(posed.matrices[:, 0]) @ posed.to_model
        offset = self._plan.sources.copy_offsets.get(name, object_space(self._plan.rest.objects[name].matrix))
        wanted = to_root @ posed.motion.objects[name] @ offset
        pose = Pose.from_matrices(wanted)
        box = transformed(inverse(offset), box_of(recording.read(0)[0]))
        is_unsheared = max_distance(pose.matrices(), wanted, box).max() < self._plan.tolerance / 50
        if posed.root_motion is None and is_unsheared:
            self._move(node, pose)
            into_node = np.broadcast_to(inverse(offset), shape)
        else:
            into_node = to_root[recording.samples] @ np.array([frame.matrix for frame in recording.frames])
        if name in posed.motion.visible:
            self._pose.scale[~posed.motion.visible[name], node] = 0
        return into_node

    def _move(self, node: int, pose: Pose) -> None:
        self._pose.translation[:, node] = pose.translation
        self._pose.rotation[:, node] = pose.rotation
        self._pose.scale[:, node] = pose.scale
        self._matrices[:, node] = self._matrices[:, self._tree.skeleton.parents[node]] @ pose.matrices()

    def _move_rigidly(self, frames: _NodeFrames, node: int) -> bool:
        """Let the node's track take the motion over if the mesh moves as one piece, and tell whether it does."""
        own, count = self._pose[:, node], len(frames.times)
        is_scaled_evenly = np.ptp(own.scale, axis=1).max() <= 1e-6
        if count != len(self._posed.seconds) or not is_scaled_evenly or not frames.read(0).size:
            return False
        moves = rigid_motion(frames.read, count, _FOR_FRAMES * frames.tolerance)
        if moves is None:
            return False
        # The scale stays out of the product, where it may be 0, and is applied to the translation alone.
        moved = Pose.from_matrices(Pose(own.translation, own.rotation, np.ones((count, 3))).matrices() @ moves)
        place = own.translation + (moved.translation - own.translation) * own.scale
        self._move(node, Pose(place, moved.rotation, own.scale.copy()))
        return True

    def _add_piece(self, parent: int, start: float, end: float | None) -> int:
        """Add a node that shows from `start` until `end`, and return its number in the file."""
        name = self._names.claim(f"{self._tree.skeleton.names[parent]}_piece{len(self._pieces)}")
        keys = {0.0: 0.0, start: 1.0}
        if end is not None:
            keys[end] = 0.0
        scales = np.repeat(np.array([*keys.values()])[:, None], 3, axis=1)
        self._tracks.append(Track(name, "scale", np.array([*keys], np.float32), scales, "STEP"))
        at_rest = keys[0.0] or engine_named(self._builder.settings.engine).hidden_scale
        self._pieces.append(_Piece(name, self._file.number(parent), at_rest))
        return len(self._file.nodes) + len(self._pieces) - 1

    def _add_mesh(self, name: str, node: int, frames: _NodeFrames, kept: list[int]) -> None:
        layout = frames.recording.frames[kept[0]].layout
        mirrored = bool(determinant(frames.into_node[kept[0]]) < 0)
        quantized = self._builder.settings.compact
        base = frames.read(kept[0])
        if len(kept) == 1:
            self._meshes.append(Mesh(name, node, layout.primitives(base[0], base[1], mirrored), quantized=quantized))
            return
        has_tangents = any(layout.tangents)
        targets = np.empty((2 + has_tangents, len(kept), *base.shape[1:]), np.float32)
        for target, number in enumerate(kept):
            targets[:2, target] = frames.read(number) - base
            if has_tangents:
                targets[2, target] = layout.tangents_on(*frames.read(number))
        if has_tangents:
            targets[2] -= targets[2, 0].copy()
        gain = _gain(targets, frames.tolerance) if quantized else 1.0
        targets /= np.float32(gain)
        offsets = dict(zip(("target_positions", "target_normals", "target_tangents"), targets, strict=False))
        primitives = layout.primitives(base[0], base[1], mirrored, **offsets)
        self._meshes.append(Mesh(name, node, primitives, weights=(0.0,) * len(kept), quantized=quantized))
        names = self._file.skeleton.names
        node_name = names[node] if node < len(names) else self._pieces[-1].name
        # Each key shows one target alone.
        self._tracks.append(Track(node_name, "weights", frames.times[kept], gain * np.eye(len(kept), dtype=np.float32)))


def _gain(targets: Floats, tolerance: float) -> float:
    """Return what to divide targets and multiply weights by, since normalized integers end at 1.

    Targets that still pass 1 are written as floats, which keeps those that integers would make too coarse.
    """
    needed = float(max(targets.max(), -targets.min(), 1e-3)) * (1 + 1e-6)
    return min(needed, _FOR_SHORTS * tolerance / SHORT_ERROR, _MOST_GAIN)


def _cut(kept: list[int]) -> Iterator[list[int]]:
    """Cut frames into pieces that fit. Neighbours share a frame, so that the motion between frames goes on."""
    for start in range(0, max(len(kept) - 1, 1), MAX_TARGETS - 1):
        yield kept[start : start + MAX_TARGETS]
