"""A clip that holds its meshes, with a morph target for each kept frame."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from ...core import quaternion
from ...core.affine import box_of, determinant, inverse, lengths, max_distance, max_stretch, transformed, turned_normals
from ...core.arrays import Floats
from ...core.clip import Clip, Track
from ...core.model import Mesh, Model
from ...core.pose import Pose
from ...core.skeleton import Skeleton
from ..mesh.primitives import Layout
from ..optimize.frame_reduction import Frames, is_close, kept_frames, rigid_motion
from ..optimize.keyframe_reduction import reduce_poses
from ..plan.node_sources import object_space
from .bone_clip import material_tracks
from .mesh_recorder import Recording
from .model_builder import SHORT_ERROR, ModelBuilder
from .pose_take import PosedTake

MAX_TARGETS = 256  # Bevy's limit.
# Shares of the tolerance.
_FOR_TRACKS, _FOR_FRAMES, _FOR_SHORTS = 0.3, 0.55, 0.1
_MOST_GAIN = 2.5  # Beyond it, bytes are too coarse for normals.


def frame_clip(
    models: ModelBuilder, name: str, posed: PosedTake, recordings: Sequence[Recording], compact: bool
) -> Model:
    builder = _Builder(models, posed, compact)
    for recording in recordings:
        builder.add(recording)
    return builder.file(name, is_item=any(recording.part.item for recording in recordings))


def has_equal_meshes(recording: Recording, posed: PosedTake, tolerance: float) -> bool:
    """On the first frame and the last, as seen from the root."""
    if recording.frames[0].layout is not recording.frames[-1].layout:
        return False
    ends = []
    for end in (0, -1):
        matrix = inverse(posed.matrices[end, 0]) @ posed.to_model[end] @ recording.frames[end].matrix
        positions = transformed(matrix, recording.read(end % len(recording.frames))[0])
        ends.append(np.stack([positions, np.zeros_like(positions)]))
    return is_close(ends[0], ends[1], tolerance)


class _Builder:
    def __init__(self, models: ModelBuilder, posed: PosedTake, compact: bool) -> None:
        self._models, self._posed, self._compact = models, posed, compact
        self._plan, self._tree = models.plan, models.plan.tree
        self._names = copy.deepcopy(models.names)
        self._pose, self._matrices = posed.pose.copy(), posed.matrices.copy()
        self._reach = self._tree.by_node(self._plan.loads.reach)
        self._meshes: list[Mesh] = []
        self._tracks: list[Track] = []
        self._pieces: list[tuple[str, int, float]] = []  # Name, parent and scale at rest.

    def add(self, recording: Recording) -> None:
        part, frames = recording.part, recording.frames
        node = self._tree.node(f"mesh:{part.name}")
        into_node = self._place(recording, node)

        @lru_cache(maxsize=8)
        def read(number: int) -> Floats:
            values, matrix = recording.read(number), into_node[number]
            values[0], values[1] = transformed(matrix.astype(np.float32), values[0]), turned_normals(matrix, values[1])
            return values

        times = self._posed.key_times[recording.samples]
        tolerance = self._plan.tolerance / max(max_stretch(self._matrices[:, node]), 1e-9)
        runs = [[*run] for _, run in itertools.groupby(range(len(frames)), key=lambda n: frames[n].layout)]
        kept = [[0]] if len(runs) == 1 and self._moves_as_one(recording, read, node, tolerance) else None
        kept = kept or [kept_frames(read, times, run[0], run[-1], _FOR_FRAMES * tolerance) for run in runs]
        pieces = [piece for numbers in kept for piece in _cut(numbers)]
        for number, piece in enumerate(pieces):
            layout, holder, mesh_name = frames[piece[0]].layout, node, self._models.meshes[part.name].name
            if not len(layout.vertices):
                continue
            if len(pieces) > 1:
                end = times[pieces[number + 1][0]] if number + 1 < len(pieces) else None
                holder = self._add_piece(node, times[piece[0]], end)
                mesh_name = self._names.claim(f"{self._pieces[-1][0]}_mesh", len(layout.materials))
            mirrored = bool(determinant(into_node[piece[0]]) < 0)
            self._add_mesh(mesh_name, holder, layout, mirrored, read, piece, times, tolerance)
            self._reach[node] = max(self._reach[node], *(lengths(read(n)[0]).max() for n in piece))

    def file(self, name: str, is_item: bool) -> Model:
        posed, shared = self._posed, self._tree.skeleton
        pose = Pose(self._pose.translation, quaternion.continuous(self._pose.rotation), self._pose.scale)
        budget = _FOR_TRACKS * self._plan.tolerance
        moves = reduce_poses(
            shared, posed.key_times, pose, self._matrices, self._reach, budget, posed.motion.before_jump
        )
        shown = {primitive.material for mesh in self._meshes for primitive in mesh.primitives}
        values = material_tracks(self._models, posed, shown if is_item else range(len(self._models.materials)))
        clips = (Clip(name, (*moves, *self._tracks, *values)),)
        mark = self._models.mark("item-clip" if is_item else "clip", mode="frames")
        model = Model(
            with_pieces(shared, self._pieces), tuple(self._meshes), self._models.skins, clips=clips, extras=mark
        )
        at_rest = {primitive.material for mesh in self._models.meshes.values() for primitive in mesh.primitives}
        # A material that only later frames show has no other file to take its textures from.
        return self._models.file(model, textured=not shown <= at_rest | {None})

    def _place(self, recording: Recording, node: int) -> Floats:
        """Let the node move as its object does. Returns the way from the object's space to the node's, by frame."""
        name, posed, count = recording.part.name, self._posed, len(recording.frames)
        mover = self._plan.movers.all[self._tree.link_of[node]]
        if mover.carrier:
            return np.broadcast_to(inverse(mover.inner), (count, 4, 4))
        to_root = inverse(posed.matrices[:, 0]) @ posed.to_model
        inner = object_space(self._plan.survey.objects[name].matrix)
        wanted = to_root @ posed.motion.objects[name] @ inner
        pose = Pose.from_matrices(wanted)
        box = transformed(inverse(inner), box_of(recording.read(0)[0]))
        if posed.root_motion is None and max_distance(pose.matrices(), wanted, box).max() < self._plan.tolerance / 50:
            self._move(node, pose)
            into_node = np.broadcast_to(inverse(inner), (count, 4, 4))
        else:
            into_node = to_root[recording.samples] @ np.array([frame.matrix for frame in recording.frames])
        if name in posed.motion.visible:
            self._pose.scale[~posed.motion.visible[name], node] = 0
        return into_node

    def _move(self, node: int, pose: Pose) -> None:
        own = self._pose
        own.translation[:, node], own.rotation[:, node], own.scale[:, node] = (
            pose.translation,
            pose.rotation,
            pose.scale,
        )
        self._matrices[:, node] = self._matrices[:, self._tree.skeleton.parents[node]] @ pose.matrices()

    def _moves_as_one(self, recording: Recording, read: Frames, node: int, tolerance: float) -> bool:
        """If so, the node's track takes the motion over."""
        own, count = self._pose[:, node], len(recording.frames)
        if count != len(self._posed.seconds) or np.ptp(own.scale, axis=1).max() > 1e-6 or not read(0).size:
            return False
        moves = rigid_motion(read, count, _FOR_FRAMES * tolerance)
        if moves is not None:
            moved = Pose.from_matrices(Pose(own.translation, own.rotation, np.ones((count, 3))).matrices() @ moves)
            place = own.translation + (moved.translation - own.translation) * own.scale
            self._move(node, Pose(place, moved.rotation, own.scale.copy()))
        return moves is not None

    def _add_piece(self, parent: int, start: float, end: float | None) -> int:
        name = self._names.claim(f"{self._tree.skeleton.names[parent]}_piece{len(self._pieces)}")
        keys = {0.0: 0.0, start: 1.0} | ({} if end is None else {end: 0.0})
        scales = np.repeat(np.array([*keys.values()])[:, None], 3, axis=1)
        self._tracks.append(Track(name, "scale", np.array([*keys], np.float32), scales, "STEP"))
        self._pieces.append((name, parent, keys[0.0]))
        return len(self._tree.link_of) + len(self._pieces) - 1

    def _add_mesh(
        self,
        name: str,
        node: int,
        layout: Layout,
        mirrored: bool,
        read: Frames,
        kept: list[int],
        times: Floats,
        tolerance: float,
    ) -> None:
        base, quantized = read(kept[0]), self._compact
        if len(kept) == 1:
            self._meshes.append(Mesh(name, node, layout.primitives(base[0], base[1], mirrored), quantized=quantized))
            return
        targets = np.empty((2, len(kept), *base.shape[1:]), np.float32)
        for target, number in enumerate(kept):
            targets[:, target] = read(number) - base
        gain = _gain(targets, tolerance) if quantized else 1.0
        targets /= np.float32(gain)
        primitives = layout.primitives(
            base[0], base[1], mirrored, target_positions=targets[0], target_normals=targets[1]
        )
        self._meshes.append(Mesh(name, node, primitives, weights=(0.0,) * len(kept), quantized=quantized))
        names = self._tree.skeleton.names
        target_name = names[node] if node < len(names) else self._pieces[-1][0]
        self._tracks.append(Track(target_name, "weights", times[kept], gain * np.eye(len(kept), dtype=np.float32)))


def _gain(targets: Floats, tolerance: float) -> float:
    """Normalized integers end at 1, so targets are divided by this and weights multiplied.

    Targets that still pass 1 are written as floats, which keeps those that integers would make too coarse.
    """
    needed = float(max(targets.max(), -targets.min(), 1e-3)) * (1 + 1e-6)
    return min(needed, _FOR_SHORTS * tolerance / SHORT_ERROR, _MOST_GAIN)


def with_pieces(shared: Skeleton, pieces: Sequence[tuple[str, int, float]]) -> Skeleton:
    """`pieces` are further nodes: name, parent and scale."""
    if not pieces:
        return shared
    names, parents, scales = zip(*pieces, strict=True)
    added = Pose.identity(len(names))
    rest = Pose(
        np.concatenate([shared.rest.translation, added.translation]),
        np.concatenate([shared.rest.rotation, added.rotation]),
        np.concatenate([shared.rest.scale, added.scale * np.array(scales)[:, None]]),
    )
    return Skeleton((*shared.names, *names), np.concatenate([shared.parents, parents]), rest)


def _cut(kept: list[int]) -> Iterator[list[int]]:
    """Neighbouring pieces share a frame, so that the motion between frames goes on."""
    for start in range(0, max(len(kept) - 1, 1), MAX_TARGETS - 1):
        yield kept[start : start + MAX_TARGETS]
