"""What the fit makes of a mesh, and what may have kept it from the tolerance."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ...core.arrays import Floats
from .skin_weights import SkinBinding

MAX_TARGETS = 256  # On one mesh. It is Bevy's limit.
TARGET_BYTES = 24  # For each vertex, in an engine: a position and a normal, however sparse the file is.


@dataclass(frozen=True, eq=False)
class MeshFit:
    """A mesh fit has the weights and the correctives of one mesh. The offsets are in the space of the mesh's node."""

    binding: SkinBinding  # A mesh with no skin has bone -1 alone, which stands for its node.
    names: tuple[str, ...]
    positions: Floats  # (correctives, Blender's vertices, 3)
    normals: Floats  # (correctives, vertices as they are laid out, 3)

    @property
    def memory(self) -> int:
        """Return the bytes that the correctives take in an engine."""
        return TARGET_BYTES * self.normals.shape[0] * self.normals.shape[1]


class Limit(Enum):
    """These keep a fit from going on."""

    OFF = auto()  # The settings allow no correctives.
    MEMORY = auto()
    TARGETS = auto()  # More memory would not help, since a mesh has only so many.
    ONLY = auto()  # The model stays as it is, for `--only`.
    ADD = auto()  # The same for `--add`.


class Shortfall(NamedTuple):
    """A shortfall says which limit the fit of a mesh has met."""

    limit: Limit
    megabytes: int = 0  # What would lift `Limit.OFF` or `Limit.MEMORY`.
