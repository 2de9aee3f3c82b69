"""This lets a mask pass the correctives of the skin that it covers."""

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.driving_joints import driving_weights
from ...core.model import Mesh, Model
from ...core.names import CORRECTIVE


class Correctives:
    """These are the last morph targets of one mesh, by their `names`. They follow the joints, unlike its shape keys."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self._parts: list[tuple[Floats, Ints, Floats]] = []  # A primitive's offsets, nodes and driving weights.
        self._filters: dict[bytes, Floats] = {}

    def bind(self, model: Model, mesh: Mesh, nodes: Ints) -> None:
        """Take the mesh, once its file has been read. Until then a mask passes none of its correctives.

        `nodes` has the place in a mask of each of the model's nodes.
        """
        self._filters.clear()
        for primitive in mesh.primitives if mesh.target_names[-len(self.names) :] == self.names else ():
            # A mesh with no skin goes with what it hangs on, or with its own node.
            carriers = [mesh.node, max(model.skeleton.parents[mesh.node], 0)]
            joints, shares = np.tile(carriers, (len(primitive.positions), 1)), np.ones((1, 2))
            if mesh.skin is not None and primitive.joints is not None and primitive.weights is not None:
                joints = model.skins[mesh.skin].joints[primitive.joints]
                shares = driving_weights(model.skeleton, joints, primitive.weights)
            if primitive.target_positions is not None:
                self._parts.append((primitive.target_positions[-len(self.names) :], nodes[joints], shares))

    def masked(self, change: Floats, mask: Floats | None) -> Floats:
        """Return the change of the weights that comes closest to `change` where the mask is, and to none elsewhere.

        That is exact for a mask of whole limbs, since each corrective moves one limb alone.
        """
        if mask is None:
            return change
        if (key := mask.tobytes()) not in self._filters:
            whole, covered = np.zeros((2, len(self.names), len(self.names)))
            for offsets, nodes, shares in self._parts:
                rows = offsets.reshape(len(offsets), -1).astype(float)
                whole += rows @ rows.T
                covered += rows * (mask[nodes] * shares).sum(axis=1).clip(max=1).repeat(3) @ rows.T
            self._filters[key] = np.linalg.pinv(whole, 1e-10, hermitian=True) @ covered
        return self._filters[key] @ change


def corrective_names(model: Model) -> dict[str, tuple[str, ...]]:
    """Return what an index would say of the model's correctives."""
    nodes = model.skeleton.names
    return {nodes[mesh.node]: tuple(filter(CORRECTIVE.fullmatch, mesh.target_names)) for mesh in model.meshes}
