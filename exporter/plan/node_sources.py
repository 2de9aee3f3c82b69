"""Says for each logical node where Blender has it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.affine import FROM_GLTF, blank, compose, is_similarity, select, unscaling
from ...core.arrays import Floats
from ...scene.samples import RestState, TakeSamples
from ..skeleton.logical_nodes import LogicalNode, NodeKey
from ..skeleton.world_transforms import TransformSource


@dataclass(frozen=True, eq=False)
class NodeSource:
    """A node source says where a logical node is: in model space it has the matrix `to_model @ transform @ offset`."""

    node: LogicalNode
    transform: TransformSource | None  # With None, the node stays with the root.
    offset: Floats
    hides_with: str = ""  # The mesh whose visibility keys shrink it.

    def at_rest(self, rest: RestState, to_model: Floats) -> Floats:
        """Return the node's matrix at rest, in model space."""
        return to_model @ self.transform.at_rest(rest) @ self.offset if self.transform else self.offset


@dataclass(frozen=True, eq=False)
class NodeSources:
    """Node sources are those of all logical nodes, in the tree's order."""

    all: tuple[NodeSource, ...]
    to_model: Floats  # From Blender's world.
    rest_worlds: Floats  # (nodes, 4, 4), in model space
    skinning: dict[str, dict[int, NodeKey]]  # For each skinned mesh, the node of each of its bones.
    lacking_joints: frozenset[str]  # The meshes that a fixed skeleton denies joints of their own.
    copy_offsets: Mapping[str, Floats]  # What takes the place of `object_space` for the meshes that have copies.

    @cached_property
    def nodes(self) -> tuple[LogicalNode, ...]:
        """Return the logical nodes alone."""
        return tuple(source.node for source in self.all)

    @cached_property
    def _offsets(self) -> Floats:
        return np.array([source.offset for source in self.all])

    def worlds(self, rest: RestState, motion: TakeSamples) -> Floats:
        """Return the nodes' matrices in a take, as (samples, nodes, 4, 4) in model space."""
        worlds = blank((len(motion.frames), len(self.all)))
        joints: dict[str, list[int]] = {}  # By armature, so that one product places all of its joints.
        for number, source in enumerate(self.all):
            transform = source.transform
            if transform is None:
                worlds[:, number] = np.eye(4)
            elif transform.target.bone and not transform.mesh:
                worlds[:, number] = motion.bones[transform.target]
                joints.setdefault(transform.target.object, []).append(number)
            else:
                worlds[:, number] = self.to_model @ transform.matrices(rest, motion)
        for armature, numbers in joints.items():
            placed = np.asfortranarray(self.to_model @ motion.objects[armature])
            worlds[:, numbers] = compose(placed[:, None], select(worlds, np.array(numbers)))
        with_offset = np.flatnonzero(np.abs(self._offsets - np.eye(4)).max(axis=(1, 2)) > 0)
        worlds[:, with_offset] = compose(select(worlds, with_offset), self._offsets[with_offset])
        return worlds


def object_space(matrix: Floats) -> Floats:
    """Return the offset of a node that follows an object with this rest matrix.

    An even scale goes into the vertices. An uneven one stays on the node, where turning it shears nothing.
    """
    return unscaling(matrix) @ FROM_GLTF if is_similarity(matrix) else FROM_GLTF
