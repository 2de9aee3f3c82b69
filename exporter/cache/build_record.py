"""The index's `build`: what the next export needs in order to leave files alone, and to take in other files' clips."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...core.problem import KitbakeError, Problem
from ...formats.index import Index
from ...formats.records import from_json
from ..report import MeshError
from ..settings import Settings
from ..skeleton.node_tree import StoredNode


@dataclass(frozen=True)
class ClipBuildRecord:
    inputs: str = ""  # A hash of what it was baked from. Empty where baking again might give other bytes.
    plan: str = ""  # A hash of what it took from the actor as a whole.
    facts: str = "0"  # Which of the actor's facts it showed, as bits in hexadecimal.
    misses: tuple[MeshError, ...] = ()  # The worst mesh, and all that are past the tolerance.
    problems: tuple[Problem, ...] = ()
    linked: bool | None = None  # Its action is a library's.
    outdated: str | None = None  # Why it has to be added again from its own file.


class RecordedClip(NamedTuple):
    notes: ClipBuildRecord
    facts: frozenset[str]


@dataclass(frozen=True)
class BuildRecord:
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: str = ""  # As a clip's, for the model and the items.
    fit: str = ""  # A hash of what all files have to agree on to play together.
    links_digest: str = ""
    links: tuple[StoredNode, ...] = ()
    bones: tuple[str, ...] = ()  # Those that deform.
    placement: tuple[float, ...] = ()  # The armature's matrix in Blender's world, by rows.
    rig_source: str = ""  # The .blend that the armature is linked from.
    meshes: tuple[str, ...] = ()
    driven: tuple[str, ...] = ()  # Meshes whose shape keys have drivers.
    geometry: dict[str, str] = field(default_factory=dict)  # A hash for each item, and under "" for the model.
    vertices: int = 0  # Mesh frames in one clip can split vertices in all files.
    facts: tuple[str, ...] = ()
    clips: dict[str, ClipBuildRecord] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # Hashes of their contents.
    problems: tuple[Problem, ...] = ()
    seal: str = ""  # A hash of the index itself.

    def of(self, clip: str) -> ClipBuildRecord:
        return self.clips.get(clip) or ClipBuildRecord()

    def facts_of(self, clip: str) -> frozenset[str]:
        bits = int(self.of(clip).facts, 16)
        return frozenset(fact for number, fact in enumerate(self.facts) if bits >> number & 1)

    def with_clips(self, clips: Mapping[str, RecordedClip]) -> "BuildRecord":
        """These clips and no others. Their facts join the actor's."""
        table = tuple(sorted(set(self.facts).union(*(clip.facts for clip in clips.values()))))
        bit = {fact: 1 << number for number, fact in enumerate(table)}
        noted = {name: replace(c.notes, facts=f"{sum(bit[f] for f in c.facts):x}") for name, c in sorted(clips.items())}
        return replace(self, facts=table, clips=noted)

    def stored_settings(self) -> Settings:
        return from_json(Settings, self.settings)


def lasting(settings: Settings) -> dict[str, Any]:
    """The settings that say what files hold."""
    return {f.name: getattr(settings, f.name) for f in dataclasses.fields(settings) if not f.metadata.get("per_run")}


def record_of(index: Index | None) -> BuildRecord:
    """Empty ones where they make no sense."""
    try:
        notes = from_json(BuildRecord, index.build if index and index.build else {})
        notes.stored_settings()
        for clip in notes.clips.values():
            int(clip.facts, 16)
    except (ValueError, KitbakeError):
        return BuildRecord()
    is_tree = all(min(n - 1, 0) <= link[2] < n and 1 <= link[3] <= 3 for n, link in enumerate(notes.links))
    return notes if is_tree and len(notes.placement) == 16 else BuildRecord()
