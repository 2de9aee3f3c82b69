"""What the steps after sampling know of an asset: plain data, and one interface to ask Blender for more."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...core.arrays import Floats
from ...core.problem import Problem
from ...scene.samples import MeshFrame, Mode, ObjectOrBone, OnFrame, RestMesh, RestState, TakeSamples
from ..skeleton.logical_nodes import LogicalNode, NodeKey


@dataclass(frozen=True, eq=False)
class TakeInfo:
    """Take info is all of a take but its bindings. None leaves a choice to the asset or the export's settings."""

    name: str
    start: float  # Blender's frames, as is `end`.
    end: float
    action: str = ""
    loop: bool | None = None
    loop_rule: str = ""  # What has set `loop`.
    mode: Mode | None = None
    root_motion: bool | None = None
    events: tuple[tuple[str, float], ...] = ()  # Name and frame.
    extras: dict[str, Any] = field(default_factory=dict)
    is_linked: bool = False  # Its actions are a library's.


@dataclass(frozen=True, eq=False)
class ItemInfo:
    """Item info is what the artist chose for an item. None leaves a choice to how the item moves."""

    name: str
    slot: str | None = None
    bound: tuple[str, ...] | None = None  # The clips that show it; None is all.
    mode: Mode | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    hides: tuple[str, ...] = ()  # The model's meshes that it covers.

    def is_in(self, clip: str) -> bool:
        """Tell whether the clip shows the item."""
        return self.bound is None or clip in self.bound


class ActorNodes(NamedTuple):
    """These are the logical nodes of an exported actor, with their matrices at rest in model space."""

    logical: tuple[LogicalNode, ...]
    rest_worlds: Floats


@dataclass(frozen=True, eq=False)
class SampledAsset:
    """A sampled asset is an asset as it was read at rest, with nothing of Blender's in it."""

    name: str
    rest: RestState
    joints: dict[ObjectOrBone, ObjectOrBone]  # Each joint, with its parent.
    still: TakeSamples  # One sample with no take playing.
    tolerance: float  # Metres.
    takes: dict[str, TakeInfo]
    items: tuple[ItemInfo, ...] = ()
    mode: Mode | None = None  # As chosen in the panel.
    extras: dict[str, Any] = field(default_factory=dict)
    deforming_bones: dict[ObjectOrBone, ObjectOrBone] = field(default_factory=dict)  # As `joints`, for the check.
    rig_library: Path | None = None  # The .blend that its armature is linked from.
    unrendered: tuple[str, ...] = ()  # The meshes that go along though Blender does not render them.
    size: float = 1.0  # The longest side of the box around the model, in metres.

    # What the actor's folder adds to the file.
    slot_offsets: dict[str, Floats] = field(default_factory=dict)  # From what a slot follows to its node.
    shared_meshes: frozenset[str] = frozenset()  # Items' meshes whose nodes the folder has in the shared tree.
    least_radii: dict[NodeKey, float] = field(default_factory=dict)  # How far other files' items reach.
    actor_nodes: ActorNodes | None = None  # Set where the file only adds its items to an actor.
    into_actor: Floats = field(default_factory=lambda: np.eye(4))  # From the file's world to that of the actor's.


class TakeReader(Protocol):
    """A take reader plays an asset's takes on request.

    An unchanged take is never played, and the meshes of all frames would not fit in memory, so the steps ask for what
    they need.
    """

    def expect(self, clips: Sequence[str]) -> None:
        """Announce the takes to sample, and promise to check their meshes. Control rigs are then sampled faster."""

    def starts_over(self, clip: str) -> bool:
        """Tell, of a take that the check finds off, whether the faster way was wrong. All samples are void if so."""

    def motion(self, clip: str) -> TakeSamples:
        """Return the samples of a take, which are kept until `release`."""

    def play(
        self, clip: str, meshes: Sequence[RestMesh], on_frame: OnFrame, frames: Floats | None = None
    ) -> TakeSamples:
        """Sample a take on rising `frames`, and let `on_frame` read the meshes on each.

        By default the frames are the take's own, and the samples are kept as its `motion`.
        """

    def release(self, clip: str) -> None:
        """Let go of a take's samples."""

    def mesh_frames(
        self, clip: str, meshes: Sequence[RestMesh], frames: Sequence[float], *, normals: bool = False
    ) -> AbstractContextManager[Iterator[dict[str, MeshFrame]]]:
        """Give Blender's own meshes by name on each of `frames`, which are in rising order."""

    def unskinned(self, mesh: str) -> AbstractContextManager[bool]:
        """Leave a mesh's armature out of `mesh_frames` if that is possible, and give whether bones are out of it."""

    def has_dependency_cycle(self) -> bool:
        """Tell whether the asset's parents, constraints and drivers depend on each other in a ring."""

    def still_problems(self, clip: str) -> list[Problem]:
        """Return the warning for a take in which nothing has moved, if its keys say that something should."""

    def driver_problems(self) -> list[Problem]:
        """Return warnings of the drivers that have done nothing in the takes played so far."""
