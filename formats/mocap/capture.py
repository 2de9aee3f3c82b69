"""Holds captured motion, a rigid transform for each segment on each frame, and turns it into a clip file and back."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core import quaternion
from ...core.affine import determinant
from ...core.arrays import Floats
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.model import Model, Skin
from ...core.names import UniqueNames
from ...core.pose import Pose
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton
from ..index import FORMAT
from ..records import from_json, to_json

MAX_SEGMENTS = 4096
MAX_SAMPLES = 4_000_000  # Segments times frames.
MIN_FPS, MAX_FPS = 0.001, 10_000
AXES = ("X", "Y", "Z")

_SAMPLES_AT_ONCE = 50_000


@dataclass(frozen=True)
class Capture:
    """This holds what HTR says and glTF has no place for. A converted file keeps it in `asset.extras.kitbake.htr`."""

    fps: float
    first_frame: int
    length_axis: str  # Of each segment's own axes, the one along its bone.
    lengths: tuple[float, ...]  # Metres. Negative where the bone points against the axis.


@dataclass(frozen=True, eq=False)
class CapturedMotion:
    """A captured motion poses a skeleton on every frame, relative to the parents, in metres with Y up."""

    name: str
    skeleton: Skeleton
    poses: Pose  # (frames, segments). The scale is 1.
    capture: Capture

    @property
    def frame_count(self) -> int:
        """Return how many frames have a pose."""
        return len(self.poses.translation)

    @property
    def times(self) -> Floats:
        """Return each frame's time in seconds from the first, in single precision as glTF stores it."""
        return (np.arange(self.frame_count) / self.capture.fps).astype(np.float32)

    def bone_axes(self) -> Floats:
        """Return (segments, 4, 4) that turn each segment's axes so that Y runs along its bone, as Blender needs."""
        direction = np.where(np.array(self.capture.lengths) < 0, -1.0, 1.0)
        # For each length axis: the axis to turn about, and by how many quarter turns.
        axis, quarters = {"X": (2, -direction), "Y": (0, 1 - direction), "Z": (0, direction)}[self.capture.length_axis]
        turns = quaternion.from_axis_angle(np.eye(3)[axis], quarters * math.pi / 2)
        return rigid(np.zeros((len(direction), 3)), turns).matrices()


def rigid(translation: Floats, rotation: Floats) -> Pose:
    """Return a pose whose scale is 1. That scale is read-only, and takes no memory."""
    return Pose(translation, rotation, np.broadcast_to(1.0, translation.shape))


def _unscaled(matrices: Floats) -> Pose:
    """Return the places and rotations alone. A mirror is always taken out of X, so that frames agree on it."""
    proper = matrices.copy()
    proper[..., :3, 0] *= np.where(determinant(matrices) < 0, -1.0, 1.0)[..., None]
    pose = Pose.from_matrices(proper)
    return rigid(pose.translation, pose.rotation)


def in_blocks(poses_of: Callable[[slice], Pose], frames: int, nodes: int) -> Pose:
    """Return the poses of all frames, asking `poses_of` for a slice of them at a time.

    The matrices on the way take many times the memory of the result.
    """
    step = max(1, _SAMPLES_AT_ONCE // nodes)
    blocks = [poses_of(slice(first, first + step)) for first in range(0, frames, step)]
    return Pose(*(np.concatenate([getattr(block, path) for block in blocks]) for path in TRANSFORM_PATHS))


def _tracks(names: Sequence[str], times: Floats, poses: Pose) -> Iterator[Track]:
    """Yield translation and rotation tracks with a key on every frame, or one key where nothing changes.

    The first track always spans the times.
    """
    parts = (poses.translation, quaternion.continuous(poses.rotation))
    for number, name in enumerate(names):
        for path, part in zip(TRANSFORM_PATHS, parts, strict=False):
            values = part[:, number].astype(np.float32) + 0  # No minus zero.
            is_first = number == 0 and path == "translation"
            count = len(times) if is_first or (values != values[0]).any() else 1
            yield Track(name, path, times[:count], values[:count])


def clip_file_of(motion: CapturedMotion) -> Model:
    """Return a model with the motion as its clip, and the segments as the joints of a skin, under one root."""
    segments = motion.skeleton
    origin = Pose.identity(1)
    rest = Pose(*(np.concatenate([getattr(origin, path), getattr(segments.rest, path)]) for path in TRANSFORM_PATHS))
    names = (UniqueNames(segments.names, first_number=1).claim("htr_root"), *segments.names)
    skeleton = Skeleton(names, np.concatenate([[-1], segments.parents + 1]), rest)
    skin = Skin(np.arange(1, len(names)), np.linalg.inv(segments.model_matrices(segments.rest)))
    clip = Clip(motion.name, tuple(_tracks(segments.names, motion.times, motion.poses)))
    extras = {"format": FORMAT, "role": "clip", "mode": "bones", "htr": to_json(motion.capture)}
    return Model(skeleton, skins=(skin,), clips=(clip,), extras=extras)


def capture_of(model: Model) -> Capture | None:
    """Return what a file that was converted from HTR says of that, or None if it says nothing that still fits it."""
    try:
        capture = from_json(Capture, model.extras.get("htr"))
    except ValueError:
        return None
    fits = len(model.skins) == 1 and len(capture.lengths) == len(model.skeleton.names) - 1 > 0
    return capture if fits and capture.length_axis in AXES and MIN_FPS <= capture.fps <= MAX_FPS else None


def motion_of(model: Model, clip: Clip, fps: float) -> CapturedMotion:
    """Sample a clip, or raise KitbakeError if that gives too many samples.

    Each joint keeps its place in model space, whatever moves or scales it.
    """
    tree = model.skeleton
    nodes = segment_nodes(model, clip)
    steps = max(clip.duration, 0) * fps
    frames = 1 + math.ceil(steps - 1e-3 - steps * 2e-7)  # Key times have single precision.
    if len(nodes) > MAX_SEGMENTS or frames * len(nodes) > MAX_SAMPLES:
        cause = (
            f"It has {len(nodes):,} joints and {frames:,} frames. "
            f"The limits are {MAX_SEGMENTS:,} joints, and {MAX_SAMPLES:,} for joints times frames."
        )
        raise KitbakeError("htr-limit", clip.name, cause, "Lower the frame rate, or cut the clip into parts.")
    numbers = {node: number for number, node in enumerate(nodes)}
    parents = np.array([numbers.get(parent, -1) for parent in tree.parents[nodes].tolist()])

    def segment_poses(pose: Pose) -> Pose:
        placed = _unscaled(tree.model_matrices(pose)[:, nodes])
        # Scale is taken out in model space. Only then is each segment made relative to its parent.
        below = parents >= 0
        back = quaternion.conjugate(placed.rotation[:, parents[below]])
        offsets = placed.translation[:, below] - placed.translation[:, parents[below]]
        placed.translation[:, below] = quaternion.rotate(back, offsets)
        placed.rotation[:, below] = quaternion.multiply(back, placed.rotation[:, below])
        return placed

    skeleton = Skeleton(tuple(tree.names[node] for node in nodes), parents, segment_poses(tree.rest[None])[0])
    times = (np.arange(frames) / fps).astype(np.float32).astype(float)
    poses = in_blocks(lambda part: segment_poses(clip.poses(tree, times[part])), frames, len(tree.names))
    known = capture_of(model)
    if known is None or len(known.lengths) != len(nodes):
        return CapturedMotion(clip.name, skeleton, poses, Capture(fps, 1, "Y", _lengths(skeleton)))
    return CapturedMotion(clip.name, skeleton, poses, Capture(fps, known.first_frame, known.length_axis, known.lengths))


def segment_nodes(model: Model, clip: Clip) -> list[int]:
    """Return the joints, or with no skin the nodes that move, and what lies between them and their root."""
    tree = model.skeleton
    wanted = {joint for skin in model.skins for joint in skin.joints.tolist()}
    wanted = wanted or {tree.index[track.target] for track in clip.tracks if track.path in TRANSFORM_PATHS}
    for node, parent in reversed(list(enumerate(tree.parents.tolist()))):
        if node in wanted and parent >= 0 and tree.parents[parent] >= 0:
            wanted.add(parent)
    return sorted(wanted)


def _lengths(skeleton: Skeleton) -> tuple[float, ...]:
    """Return a length for each bone, since glTF has none.

    A bone reaches as far along Y as its children do, and one with none is as long as its parent.
    """
    parents = skeleton.parents
    lengths = np.zeros(len(skeleton.names))
    np.maximum.at(lengths, parents[parents >= 0], skeleton.rest.translation[parents >= 0, 1])
    for level in skeleton.levels:
        lengths[level] = np.where(lengths[level] > 1e-6, lengths[level], lengths[parents[level]])
    return tuple(lengths.tolist())
