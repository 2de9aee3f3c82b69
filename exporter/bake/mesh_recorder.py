"""Blender's meshes on every frame of a take. They wait on disk, since only some frames will be kept."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np

from ...core.affine import inverse, transformed, turned_normals
from ...core.arrays import Floats, Ints
from ...core.problem import KitbakeError
from ...scene.samples import MeshFrame, RestMesh, TakeSamples
from ..mesh.primitives import Layout, lay_out
from ..plan.sampled_asset import SampledAsset
from .model_builder import ModelBuilder


class Frame(NamedTuple):
    layout: Layout
    matrix: Floats  # The object's, in Blender's world.
    offset: int  # In the spool. Equal frames in a row share one.


class Layouts:
    """Follows one mesh's topology through a take."""

    def __init__(self, part: RestMesh, at_rest: Layout) -> None:
        self._part, self._at_rest, self._current = part, at_rest, at_rest

    def of(self, shape: MeshFrame) -> Layout:
        if shape.new_geometry is not None:
            is_rest = shape.new_geometry is self._part.geometry
            surface = shape.new_geometry
            if self._part.creases_by_angle:
                surface = replace(surface, corner_creases=np.arange(len(surface.corner_vertices)))
            self._current = self._at_rest if is_rest else lay_out(surface, deforms=True)
        return self._current


class Recording:
    def __init__(self, part: RestMesh, layout: Layout, samples: Ints, spool: IO[bytes]) -> None:
        self.part, self.samples = part, samples  # Which of the motion's samples the frames are.
        self.frames: list[Frame] = []
        self._layouts, self._spool = Layouts(part, layout), spool
        self._last = np.empty(0, np.float32)
        self._seam, self._gap = 0, self._last

    def add(self, shape: MeshFrame) -> None:
        assert shape.normals is not None
        layout = self._layouts.of(shape)
        values = np.stack([shape.positions.take(layout.vertices, axis=0), shape.normals.take(layout.corners, axis=0)])
        if self.frames and self.frames[-1].layout is layout and np.array_equal(values, self._last):
            offset = self.frames[-1].offset
        else:
            offset = self._spool.seek(0, 2)
            self._spool.write(values.tobytes())
        self._last = values
        self.frames.append(Frame(layout, shape.matrix, offset))

    def close_seam(self, frames: int, travel: Floats) -> None:
        """Lead the last frames over to the first, as `travel` carries it on in Blender's world."""
        if frames and self.part.is_simulated and all(frame.layout is self.frames[0].layout for frame in self.frames):
            self._seam = min(frames, len(self.frames) - 1)
            onward = inverse(self.frames[-1].matrix) @ travel @ self.frames[0].matrix
            positions, normals = self._stored(0)
            self._gap = np.stack([transformed(onward, positions), turned_normals(onward, normals)]) - self._stored(-1)

    def read(self, number: int) -> Floats:
        """(2, vertices, 3): positions and normals, in the object's space."""
        values, into_seam = self._stored(number), number - (len(self.frames) - 1 - self._seam)
        if into_seam > 0:
            share = into_seam / self._seam
            values += np.float32(share * share * (3 - 2 * share)) * self._gap
        return values

    def _stored(self, number: int) -> Floats:
        frame = self.frames[number]
        values = np.empty((2, len(frame.layout.vertices), 3), np.float32)
        self._spool.seek(frame.offset)
        self._spool.readinto(values.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return values


def mesh_samples(motion: TakeSamples, is_simulated: bool) -> Ints:
    """A simulation exists only on whole frames."""
    return np.flatnonzero(motion.frames % 1 == 0) if is_simulated else np.arange(len(motion.frames))


@contextmanager
def recorded(
    footage: SampledAsset, models: ModelBuilder, clip: str, names: list[str]
) -> Iterator[dict[str, Recording]]:
    if not names:
        yield {}
        return
    motion = footage.motion(clip)
    recordings: dict[str, Recording] = {}
    with _spooling():
        spool = tempfile.TemporaryFile(prefix="kitbake-")  # noqa: SIM115
    with spool:
        for is_simulated in (False, True):
            parts = [part for name in names if (part := footage.survey.meshes[name]).is_simulated == is_simulated]
            samples = mesh_samples(motion, is_simulated)
            recordings |= {part.name: Recording(part, models.layouts[part.name], samples, spool) for part in parts}
            frames = motion.frames[samples].tolist()
            with _spooling(), closing(footage.cast.shapes(footage.takes[clip], parts, frames, normals=True)) as shapes:
                for frame, found in zip(frames, shapes, strict=True) if parts else ():
                    footage.tell(f"{clip}, frame {frame:g}")
                    for name, shape in found.items():
                        recordings[name].add(shape)
                spool.flush()
        yield recordings


@contextmanager
def _spooling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Mesh frames cannot wait in this temporary folder: {error.strerror}."
        raise KitbakeError("cannot-write", tempfile.gettempdir(), cause, "Free some space, or set TMPDIR.") from None
