"""Records Blender's meshes for the fit. They wait on disk, since all clips are fitted together."""

from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...scene.samples import ReadMesh, RestMesh, TakeSamples
from ..bake.mesh_recorder import Shape, spooling
from ..plan.sampled_asset import TakeReader
from .match_vertices import as_at_rest

# Normals are slow to read, and a share of the frames tells enough of them.
_VERTICES_FOR_A_STRIDE = 3000
_LONGEST_STRIDE = 6


class _Entry(NamedTuple):
    matrix: Floats
    offset: int  # In the spool.
    has_normals: bool


class ClipShapes:
    """Clip shapes are one mesh's vertices through one take, by Blender's frame numbers.

    A mesh that `is_rebuilt` has had other vertices than the model's on some frame, and is recorded no further.
    """

    def __init__(self, mesh: RestMesh, spool: IO[bytes]) -> None:
        self.mesh = mesh
        self.is_rebuilt = False
        self._entries: dict[float, _Entry] = {}
        self._spool = spool
        self._stride = min(1 + len(mesh.geometry.positions) // _VERTICES_FOR_A_STRIDE, _LONGEST_STRIDE)

    def lacks(self, frame: float) -> bool:
        """Tell whether the frame has yet to be recorded."""
        return not self.is_rebuilt and frame not in self._entries

    def add(self, frame: float, read: ReadMesh) -> None:
        """Record the frame that Blender is on."""
        found = as_at_rest(read(self.mesh, len(self._entries) % self._stride == 0), self.mesh.geometry)
        if found is None:
            self.is_rebuilt = True
            return
        self._entries[frame] = _Entry(found.matrix, self._spool.seek(0, 2), found.normals is not None)
        self._spool.write(found.positions.astype(np.float32, copy=False).data)
        if found.normals is not None:
            self._spool.write(_as_bytes(found.normals).data)

    def shape(self, frame: float) -> Shape:
        """Return the mesh on a frame."""
        entry = self._entries[frame]
        return Shape(entry.matrix, self._read(entry.offset, self.mesh.geometry.positions.shape, np.float32))

    def has_normals(self, frame: float) -> bool:
        """Tell whether the frame was recorded with normals."""
        return self._entries[frame].has_normals

    def normals(self, frame: float) -> Floats:
        """Return the directions of the corners' normals in the object's space, as bytes."""
        geometry = self.mesh.geometry
        return self._read(self._entries[frame].offset + 4 * geometry.positions.size, geometry.normals.shape, np.int8)

    def _read(self, offset: int, shape: tuple[int, ...], dtype: Any) -> Floats:
        values = np.empty(shape, dtype)
        self._spool.seek(offset)
        self._spool.readinto(values.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return values


class ShapeRecorder:
    """A shape recorder has Blender evaluate each mesh on each frame at most once. `say` hears of every frame."""

    def __init__(self, reader: TakeReader, spool: Callable[[], IO[bytes]], say: Callable[[str], None]) -> None:
        self._reader = reader
        self._spool = spool
        self._say = say
        self._shapes: dict[tuple[str, str], ClipShapes] = {}

    def shapes(self, clip: str, mesh: RestMesh) -> ClipShapes:
        """Return what has been recorded of a mesh in a clip."""
        if (clip, mesh.name) not in self._shapes:
            self._shapes[clip, mesh.name] = ClipShapes(mesh, self._spool())
        return self._shapes[clip, mesh.name]

    def play(self, clip: str, meshes: Sequence[RestMesh], frames: Floats | None = None) -> TakeSamples:
        """Record the meshes while the reader plays the take, and return its samples."""

        def on_frame(frame: float, read: ReadMesh) -> None:
            self._say(f"{clip}, frame {frame:g}")
            for shapes in recorded:
                if shapes.lacks(frame):
                    shapes.add(frame, read)

        recorded = [self.shapes(clip, mesh) for mesh in meshes]
        with spooling():
            motion = self._reader.play(clip, meshes, on_frame, frames)
            self._spool().flush()
        return motion

    def complete(self, clip: str, meshes: Sequence[RestMesh], frames: Floats) -> None:
        """Record the meshes on those of the frames that they lack. A simulation exists only on whole ones."""
        for is_simulated, wanted in ((False, frames), (True, frames[frames % 1 == 0])):
            lacking = {
                mesh: [frame for frame in wanted.tolist() if self.shapes(clip, mesh).lacks(frame)]
                for mesh in meshes
                if mesh.is_simulated == is_simulated
            }
            if group := [mesh for mesh in lacking if lacking[mesh]]:
                self.play(clip, group, np.unique(np.concatenate([*lacking.values()])))


def _as_bytes(normals: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # Any direction will do for one that is no number.
        return np.rint(normals * 127).astype(np.int8)
