"""This finds legs and soles from a model's shape at rest, since rigs agree on no names."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.deform import posed_positions
from ...core.model import Model
from ...core.names import words_of

_TOUCHING, _ANKLE = 0.04, 0.25  # Of the model's height: how low a sole is, and how high its joint can be.
_UPRIGHT = 0.7  # How far a shin falls for each metre of its length, at least.
_NO_FOOT = {"tail", "cape", "cloak", "skirt", "dress", "robe", "sword", "staff", "shield", "weapon"}


class Leg(NamedTuple):
    """A leg lists the joints that foot placement bends."""

    nodes: list[int]  # From the hip down.
    tip: float = 0.0  # The last bone's length, where no joint marks the foot.


class Anatomy:
    """An anatomy holds a model's joints and vertices at rest in model space, and which joint owns each vertex."""

    def __init__(self, model: Model, leaves: Sequence[int]) -> None:
        self.skeleton = model.skeleton
        self.matrices = self.skeleton.model_matrices(self.skeleton.rest)
        self.joints = self.matrices[:, :3, 3]
        bones = self.matrices[:, :3, 1]
        self._bones = bones / np.maximum(np.linalg.norm(bones, axis=1, keepdims=True), 1e-12)
        points, owners = [np.empty((0, 3))], [np.empty(0, dtype=int)]
        for mesh in model.meshes:
            points.append(posed_positions(mesh, model.skins, self.matrices, np.array(mesh.weights)))
            for part in mesh.primitives:
                if mesh.skin is None or part.joints is None or part.weights is None:
                    owners.append(np.full(len(part.positions), max(self.skeleton.parents[mesh.node], 0)))
                else:
                    heaviest = part.joints[np.arange(len(part.joints)), part.weights.argmax(axis=1)]
                    owners.append(model.skins[mesh.skin].joints[heaviest])
        self.points = np.concatenate(points)
        self.owners = np.concatenate(owners)  # For each vertex, the joint that moves it most.
        for leaf in reversed(leaves):
            self.owners[self.owners == leaf] = self.skeleton.parents[leaf]

    def sole(self, leg: Leg, floor: float) -> tuple[Floats, Floats]:
        """Return the heel and the tip of the toe. A foot that has no vertices is a point at the height `floor`."""
        foot = leg.nodes[-1]
        ankle = self.joints[foot] + leg.tip * self._bones[foot]
        points = self.points[self.skeleton.below(foot)[self.owners]]
        if not len(points):
            return np.array([ankle[0], floor, ankle[2]]), np.array([ankle[0], floor, ankle[2]])
        bottom = points[:, 1].min()
        # The toe may curve up. Some ankles are on the floor, so the foot's own height counts too.
        points = points[points[:, 1] <= bottom + max(0.3 * (ankle[1] - bottom), 0.1 * np.ptp(points[:, 1]))]
        middle = (points.min(axis=0) + points.max(axis=0)) / 2 * [1, 0, 1]
        ahead = middle - ankle * [1, 0, 1]
        length = np.linalg.norm(ahead)
        # A sole that lies right under its ankle tells no direction, and is taken to face forwards.
        has_direction = length > 0.05 * np.ptp(points, axis=0).max() + 1e-9
        ahead = ahead / length if has_direction else np.array([0.0, 0.0, 1.0])
        along = (points - middle) @ ahead
        middle[1] = bottom
        return middle + ahead * along.min(), middle + ahead * along.max()

    def legs(self) -> list[Leg]:
        """Return the model's legs, or none if fewer than two are found.

        A foot is a low joint whose vertices touch the floor. Failing those, a shin that does ends the leg.
        """
        if not len(self.points):
            return []
        bottom = self.points[:, 1].min()
        height = np.ptp(self.points[:, 1])
        low = (self.joints[:, 1] < bottom + _ANKLE * height).tolist()
        touching = np.unique(self.owners[self.points[:, 1] <= bottom + _TOUCHING * height]).tolist()
        touching = [node for node in touching if node and _NO_FOOT.isdisjoint(words_of(self.skeleton.names[node]))]
        feet = sorted({self._ankle(node, touching, low) for node in touching if low[node]})
        shins = {foot: self._shin(foot, feet, height) for foot in feet}
        # A short leg's shin is low and touches the floor too.
        feet = [foot for foot in feet if foot not in shins.values()]
        legs = [Leg(nodes) for nodes in self._chains({foot: shins[foot] for foot in feet}) if len(nodes) >= 3]
        if len(legs) < 2:
            falls = -self._bones[:, 1]
            ends = {node: int(self.skeleton.parents[node]) for node in touching if falls[node] > _UPRIGHT}
            chains = (nodes for nodes in self._chains(ends) if len(nodes) >= 2)
            legs = [Leg(nodes, float((self.joints[nodes[-1], 1] - bottom) / falls[nodes[-1]])) for nodes in chains]
        return legs if len(legs) > 1 else []

    def _chains(self, joint_above: dict[int, int]) -> Iterator[list[int]]:
        """Yield for each leg's last joint the joints down to it that no other leg shares."""
        lines = {end: self._lineage(above) for end, above in joint_above.items()}
        uses = Counter(node for line in lines.values() for node in line)
        for end, line in lines.items():
            nodes = [*(node for node in reversed(line) if uses[node] == 1), end]
            while len(nodes) > 1 and not self._descends(nodes[0], nodes[1], 0.5):  # A pelvis or a collar bone.
                del nodes[0]
            yield nodes

    def _lineage(self, node: int) -> list[int]:
        """Return a node and its ancestors, upwards and without the root."""
        line = []
        while node > 0:
            line.append(node)
            node = int(self.skeleton.parents[node])
        return line

    def _descends(self, upper: int, lower: int, steepness: float) -> bool:
        """Tell whether `lower` lies below `upper` by more than `steepness` for each metre aside."""
        x, y, z = self.joints[upper] - self.joints[lower]
        return bool(y > steepness * math.hypot(x, z) + 1e-6)

    def _ankle(self, node: int, touching: list[int], low: list[bool]) -> int:
        """Return the foot that a toe leads back to, or the node itself."""
        for parent in self._lineage(node)[1:]:
            above_toes = not self._descends(parent, node, 2.0 if parent in touching else 1.0)
            if not (low[parent] and above_toes and parent in self.owners):
                break
            node = parent
        return node

    def _shin(self, foot: int, feet: list[int], height: float) -> int:
        """Return the foot's parent, if that is above it. Else the foot is an IK control: take the bone aimed at it."""
        parent = int(self.skeleton.parents[foot])
        others = [other for other in feet if other != foot]
        if parent > 0 and self._descends(parent, foot, 0.3) and not self.skeleton.below(parent)[others].any():
            return parent
        bones = self._bones
        offsets = self.joints[foot] - self.joints
        # For each bone, the foot lies so far along its line, and so far beside it.
        along = (offsets * bones).sum(axis=1)
        miss = np.linalg.norm(offsets - along[:, None] * bones, axis=1)
        possible = (along > 0) & (offsets[:, 1] < 0) & (miss < 0.08 * height) & ~self.skeleton.below(foot)
        possible &= np.isin(np.arange(len(along)), self.owners)
        return int(np.where(possible, miss + 0.5 * along, np.inf).argmin())
