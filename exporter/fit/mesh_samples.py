"""Compares a mesh's plain skinning with Blender's vertices, on many samples at once.

The arrays of a `Block` have their samples and vertices last, so that numpy's inner loops are long.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.affine import inverse, transformed
from ...core.arrays import Floats, Ints
from ..bake.model_builder import ModelBuilder
from ..bake.pose_take import PosedTake
from ..mesh.skin_weights import SkinBinding, unskinned_binding
from ..skeleton.logical_nodes import NodeKey
from .shape_recorder import ClipShapes

# A block of this size stays in the processor's cache.
_BLOCK_VERTICES = 1024
_BLOCK_SIZE = 32 * _BLOCK_VERTICES
_MOST_GROWTH = 8  # An offset may be this many times the miss that it mends.


class SkinnedMesh:
    """A skinned mesh is a mesh at rest in the space of its node. One with no skin has that node for its only joint.

    `nodes` are the glTF nodes that move it. `columns` has a place among those for each bone of its `binding`.
    """

    def __init__(self, builder: ModelBuilder, name: str) -> None:
        plan, tree = builder.plan, builder.plan.tree
        self.rest = plan.rest.meshes[name]
        self.skeleton = tree.skeleton
        self.into_node = builder.into_node(name)
        self.points = transformed(self.into_node, self.rest.geometry.positions).astype(np.float32)
        offsets = np.reshape([key.positions for key in self.rest.shape_keys], (-1, *self.points.shape))
        self.shape_keys = (offsets @ self.into_node[:3, :3].T).astype(np.float32)
        self.used = np.flatnonzero(np.bincount(builder.layouts[name].vertices))  # The others are in no face.

        self.lacks_joints = name in plan.sources.lacking_joints
        keys = plan.sources.skinning.get(name, {-1: NodeKey("mesh", name)})
        self.nodes = np.array([*map(tree.node, keys.values())])
        self.columns = np.zeros(max(keys) + 2, int)  # The last is bone -1's.
        self.columns[list(keys)] = np.arange(len(keys))
        if name in builder.bindings:
            self.binding = builder.bindings[name]
            own_node = tree.node(NodeKey("mesh", name))
            self.inverse_binds = inverse(tree.rest_matrices[self.nodes]) @ tree.rest_matrices[own_node]
        else:
            self.binding = unskinned_binding(len(self.points))
            self.inverse_binds = np.eye(4)[None]

    def skinning(self, node_matrices: Floats) -> Floats:
        """Return the (samples, joints, 3, 4) matrices that pose the points."""
        return (node_matrices[:, self.nodes, :3] @ self.inverse_binds).astype(np.float32)


class Block(NamedTuple):
    """A block holds some vertices on some samples."""

    samples: slice
    vertices: slice  # Among those that were asked for.
    axes: Floats  # (3, 3, samples, vertices): how skinning turns and scales each
    stretch: Floats  # (samples, vertices): about the most that its joints lengthen anything
    misses: Floats  # (3, samples, vertices): from where skinning puts each to where Blender has it, in model space


class Offsets(NamedTuple):
    """Offsets are what has to be added to vertices at rest, for skinning to put them where Blender has them."""

    values: Floats  # (vertices, 3, samples), each times its vertex's gain, so that it measures a distance at the skin
    gains: Floats  # (vertices,)
    largest_misses: Floats  # (vertices,)
    lost: Floats  # (vertices,): the most that no sound offset makes up for, since the skinning has collapsed
    lost_on: Ints  # (vertices,): the sample on which that is so


@dataclass(frozen=True, eq=False)
class MeshSamples:
    """Mesh samples are moments of one mesh, from any clips.

    Where it is hidden, all of its matrices are 0. With no joints to hide it, it has to shrink into its first joint.
    """

    mesh: SkinnedMesh
    sources: Sequence[tuple[ClipShapes, float]]  # What holds each sample, and under which frame.
    skinning: Floats  # (samples, joints, 3, 4)
    to_model: Floats  # (samples, 3, 4), from Blender's world
    key_weights: Floats  # (samples, shape keys)

    @staticmethod
    def of(mesh: SkinnedMesh, shapes: ClipShapes, posed: PosedTake) -> "MeshSamples":
        """Return all samples of a posed take, on each of which the mesh has been recorded."""
        motion, name = posed.motion, mesh.rest.name
        skinning, to_model = mesh.skinning(posed.matrices), posed.to_model[:, :3].copy()
        hidden = ~motion.visible.get(name, np.ones(len(skinning), bool))
        if mesh.lacks_joints:
            to_model[hidden] = posed.matrices[hidden, mesh.nodes[0], :3] * [0, 0, 0, 1]
        else:
            skinning[hidden] = to_model[hidden] = 0
        key_weights = motion.shape_keys.get(name, np.zeros((len(skinning), 0), np.float32))
        return MeshSamples(mesh, [(shapes, frame) for frame in motion.frames.tolist()], skinning, to_model, key_weights)

    @staticmethod
    def joined(parts: Sequence["MeshSamples"]) -> "MeshSamples":
        """Return the samples of all parts, one after the other."""
        arrays = zip(*((part.skinning, part.to_model, part.key_weights) for part in parts), strict=True)
        sources = [source for part in parts for source in part.sources]
        return MeshSamples(parts[0].mesh, sources, *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.sources)

    def at(self, samples: Ints) -> "MeshSamples":
        """Return the samples with these numbers."""
        arrays = {name: getattr(self, name)[samples] for name in ("skinning", "to_model", "key_weights")}
        return replace(self, sources=[self.sources[number] for number in samples], **arrays)

    def spread(self, most: int) -> Ints:
        """Return the numbers of at most so many samples, evenly spread."""
        return np.unique(np.linspace(0, len(self) - 1, most).round().astype(int))

    def points(self, samples: slice, vertices: Ints) -> Floats:
        """Return (3, samples or 1, vertices) places at rest, with the shape keys added."""
        points = self.mesh.points[vertices].T[:, None]
        if len(self.mesh.shape_keys):
            points = points + self.key_weights[samples] @ self.mesh.shape_keys[:, vertices].transpose(2, 0, 1)
        return points

    def truth(self, samples: slice, vertices: Ints) -> Floats:
        """Return where Blender has these vertices, as (3, samples, vertices) in model space."""
        found = np.empty((3, len(self.sources[samples]), len(vertices)), np.float32)
        for number, (source, to_model) in enumerate(zip(self.sources[samples], self.to_model[samples], strict=True)):
            shape = source[0].shape(source[1])
            matrix = (to_model @ shape.matrix).astype(np.float32)
            found[:, number] = matrix[:, :3] @ shape.positions.take(vertices, axis=0).T + matrix[:, 3:]
        return found

    def blocks(self, binding: SkinBinding, vertices: Ints) -> Iterator[Block]:
        """Yield these vertices on all samples, block by block, as `binding` skins them."""
        spans = [slice(start, start + _BLOCK_VERTICES) for start in range(0, len(vertices), _BLOCK_VERTICES)]
        tables = [self._weight_table(binding.of(vertices[span])) for span in spans]
        step = _BLOCK_SIZE // max(min(len(vertices), _BLOCK_VERTICES), 1)
        for samples in (slice(start, start + step) for start in range(0, len(self), step)):
            by_joint, truth = _entries(self.skinning[samples]), self.truth(samples, vertices)
            for span, (joints, weights) in zip(spans, tables, strict=True):
                mixed = (by_joint[..., joints].reshape(-1, len(joints)) @ weights).reshape(*by_joint.shape[:2], -1)
                matrices = mixed[:12].reshape(3, 4, *mixed.shape[1:])
                misses = truth[..., span] - matrices[:, 3]
                for axis, coordinates in enumerate(self.points(samples, vertices[span])):
                    misses -= matrices[:, axis] * coordinates
                yield Block(samples, span, matrices[:, :3], mixed[12], misses)

    def largest_misses(self, binding: SkinBinding, vertices: Ints) -> tuple[Floats, Floats]:
        """Return the most metres by which skinning misses, for each of these vertices and for each sample."""
        by_vertex, by_sample = np.zeros(len(vertices)), np.zeros(len(self))
        for block in self.blocks(binding, vertices):
            misses = _lengths(block.misses)
            by_vertex[block.vertices] = np.maximum(by_vertex[block.vertices], misses.max(axis=0))
            by_sample[block.samples] = np.maximum(by_sample[block.samples], misses.max(axis=1))
        return by_vertex, by_sample

    def offsets(self, binding: SkinBinding, vertices: Ints) -> Offsets:
        """Carry what skinning misses of these vertices back to the rest pose."""
        values = np.empty((len(vertices), 3, len(self)), np.float32)
        gains, largest, lost = np.zeros((3, len(vertices)), np.float32)
        lost_on = np.zeros(len(vertices), int)
        for block in self.blocks(binding, vertices):
            misses = _lengths(block.misses)
            directions, volumes = unskinned(block.axes, block.misses)
            # An offset is its direction over the volume. It is cut short where that volume is next to none.
            least_volumes = _lengths(directions) * block.stretch / (_MOST_GROWTH * misses + 1e-30)
            divisors = np.maximum(np.maximum(volumes, least_volumes), 1e-15)
            values[block.vertices, :, block.samples] = (directions / divisors).transpose(2, 0, 1)
            if (divisors > volumes).any():
                left = misses * (1 - volumes / divisors)
                is_worse = left.max(axis=0) > lost[block.vertices]
                lost[block.vertices][is_worse] = left.max(axis=0)[is_worse]
                lost_on[block.vertices][is_worse] = block.samples.start + left.argmax(axis=0)[is_worse]
            gains[block.vertices] = np.maximum(gains[block.vertices], block.stretch.max(axis=0))
            largest[block.vertices] = np.maximum(largest[block.vertices], misses.max(axis=0))
        gains = np.maximum(gains, 1e-6)
        values *= gains[:, None, None]
        return Offsets(values, gains, largest, lost, lost_on)

    def _weight_table(self, binding: SkinBinding) -> tuple[Ints, Floats]:
        """Return the few joints that some vertices have, and their (joints, vertices) weights."""
        joints, rows = np.unique(self.mesh.columns[binding.bones], return_inverse=True)
        table = np.zeros((len(joints), len(binding.bones)), np.float32)
        np.add.at(table, (rows.reshape(binding.bones.shape), np.arange(len(binding.bones))[:, None]), binding.weights)
        return joints, table


def unskinned(axes: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Return the directions that (3, 3, ...) `axes` turn into (3, ...) `vectors`, and the volumes of the axes.

    The directions over the volumes are the exact solutions, by Cramer's rule.
    """
    cofactors = [_cross(axes[:, (axis + 1) % 3], axes[:, (axis + 2) % 3]) for axis in range(3)]
    volumes = _dot(cofactors[0], axes[:, 0])
    return np.array([_dot(row, vectors) for row in cofactors]) * np.sign(volumes), np.abs(volumes)


def _entries(skinning: Floats) -> Floats:
    """Return (13, samples, joints): each matrix by rows, and a factor by more than which it lengthens nothing."""
    matrices = np.ascontiguousarray(skinning.transpose(2, 3, 0, 1))
    stretch = np.sqrt(np.abs(np.einsum("kisj,klsj->ilsj", matrices[:, :3], matrices[:, :3])).sum(axis=0).max(axis=0))
    return np.concatenate([matrices.reshape(12, *stretch.shape), stretch[None]])


def _cross(a: Floats, b: Floats) -> list[Floats]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def _dot(a: Sequence[Floats] | Floats, b: Floats) -> Floats:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(_dot(vectors, vectors))
