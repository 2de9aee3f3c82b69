"""Says how coarsely each of an actor's files may be rounded under `--compress`, and what that costs in a clip."""

from collections.abc import Mapping

import numpy as np

from ..core.levers import node_stretches
from ..formats.compression.compress import MESH_SHARE, Precision
from ..formats.compression.mesh_levers import MeshLevers, mesh_levers, morph_reach
from ..formats.compression.quantize_keys import Reach
from .bake.model_builder import ModelBuilder
from .bake.pose_take import PosedTake
from .check.magnification import magnification, nearest_power
from .check.reference_player import PlayedFile
from .fit.fitted_clip import FittedClip
from .output.write_files import precision_for
from .plan.joint_reach import JointReach

_FOR_MESH_FRAMES = 0.1  # The share of the tolerance that dropping frames leaves to rounding them.


class ActorCompression:
    """This gives the precision of each file, which is None where the settings compress nothing.

    Items, and under "" the model, are as many times finer as `finer` says. `magnified` says the same of what the last
    clip that was measured needs.
    """

    def __init__(self, builder: ModelBuilder, finer: Mapping[str, int]) -> None:
        self.magnified: dict[str, int] = {}
        self._builder = builder
        self._settings = builder.settings
        self._tolerance = builder.plan.tolerance
        self._finer = finer
        self._levers: dict[str, dict[str, MeshLevers]] = {}

    def of_model(self, item: str | None) -> Precision | None:
        """Return the precision of an item's file, or with None the model's."""
        return precision_for(self._settings, meshes=MESH_SHARE * self._tolerance / self._finer.get(item or "", 1))

    def of_mesh_frames(self) -> Precision | None:
        """Return the precision of a file of mesh frames."""
        return precision_for(self._settings, meshes=_FOR_MESH_FRAMES * self._tolerance)

    def of_bone_clip(self, metres: float, keyed: PosedTake, fitted: FittedClip, reach: JointReach) -> Precision | None:
        """Return the precision of a clip whose rounding may cost `metres`. Its file does not tell what it moves."""
        tree = self._builder.plan.tree
        radii = tree.by_node(reach.radii)
        radii += np.max([np.zeros_like(radii), *(own.radii for own in fitted.correctives.values())], axis=0)
        at_rest = node_stretches(tree.rest_matrices[None])
        growth = float((node_stretches(keyed.matrices) / np.maximum(at_rest, 1e-9)).max())
        meshes = self._builder.stand_ins(None).items()
        offsets = {node: morph_reach(mesh) * growth * at_rest[tree.skeleton.index[node]] for node, mesh in meshes}
        moved = Reach(dict(zip(tree.skeleton.names, radii.tolist(), strict=True)), offsets)
        return precision_for(self._settings, keys=metres, reach=moved)

    def rounding_in(self, played: Mapping[str, PlayedFile]) -> float:
        """Return the most metres that rounding the model and the items costs as a clip plays them."""
        for part in played.keys() - self._levers.keys():
            self._levers[part] = mesh_levers(played[part].model)
        factors = {part: magnification(self._levers[part].values(), played[part]) for part in sorted(played)}
        self.magnified = {part: power for part, factor in factors.items() if (power := nearest_power(factor)) > 1}
        most = max((factor / self._finer.get(part, 1) for part, factor in factors.items()), default=0)
        return MESH_SHARE * self._tolerance * most
