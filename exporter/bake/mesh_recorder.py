"""Records Blender's meshes on every frame of a take. They wait on disk, since only some frames will be kept."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from ...core.affine import inverse, transformed, turned_normals
from ...core.arrays import Floats, Ints
from ...core.problem import KitbakeError
from ...scene.samples import MeshFrame, RestMesh, TakeSamples
from ..mesh.primitives import VertexLayout, lay_out
from ..plan.sampled_asset import TakeReader
from .model_builder import ModelBuilder


class Shape(NamedTuple):
    """A shape is a mesh on one frame."""

    matrix: Floats  # The object's, in Blender's world.
    positions: Floats  # In the object's space.
    layout: VertexLayout | None = None  # With None, the positions are those of Blender's vertices.


class Recording(Protocol):
    """A recording holds a mesh on some of a take's `samples`, for mesh frames or for correctives."""

    @property
    def mesh(self) -> RestMesh:
        """Return the mesh at rest."""

    @property
    def samples(self) -> Ints:
        """Return which of the take's samples the frames are."""

    def shape(self, number: int) -> Shape:
        """Return the frame with this number."""


class RecordedFrame(NamedTuple):
    """A recorded frame says how one frame's vertices are laid out, and where they wait."""

    layout: VertexLayout
    matrix: Floats  # The object's, in Blender's world.
    offset: int  # In the spool. Equal frames in a row share one.


class MeshRecording:
    """A mesh recording holds one mesh through one take, and follows its changes of topology."""

    def __init__(self, mesh: RestMesh, rest_layout: VertexLayout, samples: Ints, spool: IO[bytes]) -> None:
        self.mesh = mesh
        self.samples = samples  # Which of the take's samples the frames are.
        self.frames: list[RecordedFrame] = []
        self._rest_layout = rest_layout
        self._spool = spool
        self._last_values = np.empty(0, np.float32)
        self._seam_frames = 0
        self._seam_gap = np.empty(0, np.float32)

    def add(self, frame: MeshFrame) -> None:
        """Append the next frame, which must have been read with normals."""
        assert frame.normals is not None
        layout = self._layout_of(frame)
        values = np.stack([frame.positions.take(layout.vertices, axis=0), frame.normals.take(layout.corners, axis=0)])
        if self.frames and self.frames[-1].layout is layout and np.array_equal(values, self._last_values):
            offset = self.frames[-1].offset
        else:
            offset = self._spool.seek(0, 2)
            self._spool.write(values.tobytes())
        self._last_values = values
        self.frames.append(RecordedFrame(layout, frame.matrix, offset))

    @property
    def is_still(self) -> bool:
        """Tell whether the mesh is the same, and in the same place, on all its frames."""
        first = self.frames[0]
        return all(frame.offset == first.offset and np.array_equal(frame.matrix, first.matrix) for frame in self.frames)

    def close_seam(self, frames: int, travel: Floats) -> None:
        """Lead a simulation's last `frames` over to its first, as `travel` carries that on in Blender's world."""
        if frames and self.mesh.is_simulated and all(frame.layout is self.frames[0].layout for frame in self.frames):
            self._seam_frames = min(frames, len(self.frames) - 1)
            onward = inverse(self.frames[-1].matrix) @ travel @ self.frames[0].matrix
            positions, normals = self._stored(0)
            goal = np.stack([transformed(onward, positions), turned_normals(onward, normals)])
            self._seam_gap = goal - self._stored(-1)

    def shape(self, number: int) -> Shape:
        """Return a frame without its normals."""
        return Shape(self.frames[number].matrix, self.read(number)[0], self.frames[number].layout)

    def read(self, number: int) -> Floats:
        """Return a frame's positions and normals, as a new (2, vertices, 3) array in the object's space."""
        values = self._stored(number)
        into_seam = number - (len(self.frames) - 1 - self._seam_frames)
        if into_seam > 0:
            values += np.float32(ease(into_seam / self._seam_frames)) * self._seam_gap
        return values

    def _layout_of(self, frame: MeshFrame) -> VertexLayout:
        if frame.new_geometry is None:
            return self.frames[-1].layout if self.frames else self._rest_layout
        if frame.new_geometry is self.mesh.geometry:
            return self._rest_layout
        return lay_out(frame.new_geometry, deforms=True, splits_all=self.mesh.creases_by_angle)

    def _stored(self, number: int) -> Floats:
        frame = self.frames[number]
        values = np.empty((2, len(frame.layout.vertices), 3), np.float32)
        self._spool.seek(frame.offset)
        self._spool.readinto(values.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return values


def ease(share: Any) -> Any:
    """Return how much of a seam's gap is closed at this share of the way through it, from 0 to 1."""
    return share * share * (3 - 2 * share)


def mesh_samples(motion: TakeSamples, *, is_simulated: bool) -> Ints:
    """Return the samples on which a mesh can be read. A simulation exists only on whole frames."""
    return np.flatnonzero(motion.frames % 1 == 0) if is_simulated else np.arange(len(motion.frames))


@contextmanager
def record_meshes(
    builder: ModelBuilder, reader: TakeReader, clip: str, meshes: Sequence[RestMesh], say: Callable[[str], None]
) -> Iterator[dict[str, MeshRecording]]:
    """Give each mesh's recording by its name, until the end of the block. `say` hears of each frame."""
    if not meshes:
        yield {}
        return
    motion = reader.motion(clip)
    recordings: dict[str, MeshRecording] = {}
    with new_spool() as spool:
        for is_simulated in sorted({mesh.is_simulated for mesh in meshes}):
            group = [mesh for mesh in meshes if mesh.is_simulated == is_simulated]
            samples = mesh_samples(motion, is_simulated=is_simulated)
            recordings |= {mesh.name: MeshRecording(mesh, builder.layouts[mesh.name], samples, spool) for mesh in group}
            frames = motion.frames[samples].tolist()
            with spooling(), reader.mesh_frames(clip, group, frames, normals=True) as evaluated:
                for frame, found in zip(frames, evaluated, strict=True):
                    say(f"{clip}, frame {frame:g}")
                    for name, mesh_frame in found.items():
                        recordings[name].add(mesh_frame)
                spool.flush()
        yield recordings


@contextmanager
def new_spool() -> Iterator[IO[bytes]]:
    """Give a temporary file for meshes to wait in, until the end of the block."""
    with spooling():
        spool = tempfile.TemporaryFile(prefix="kitbake-")  # noqa: SIM115
    try:
        yield spool
    finally:
        with suppress(OSError):  # On a full disk it tries again to write what nobody is going to read.
            spool.close()


@contextmanager
def spooling() -> Iterator[None]:
    """Turn a failure to write a spool into a KitbakeError."""
    try:
        yield
    except OSError as error:
        cause = f"Meshes cannot wait in this temporary folder: {error.strerror}."
        raise KitbakeError("cannot-write", tempfile.gettempdir(), cause, "Free some space, or set TMPDIR.") from None
