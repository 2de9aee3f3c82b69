"""The index's `build`: what the next export needs in order to leave files alone. Losing it only costs a fresh bake."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..core.problem import KitbakeError, Problem
from ..formats.index import Index
from ..formats.records import from_json
from .check import Miss
from .settings import Settings


@dataclass(frozen=True)
class ClipNotes:
    inputs: str = ""  # A hash of all that it was baked from; empty if that is not known.
    facts: str = "0"  # Which of the actor's facts it showed, as bits in hexadecimal.
    misses: tuple[Miss, ...] = ()  # The worst mesh, and all that are past the tolerance.
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Notes:
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: str = ""  # As a clip's, for the model and the items.
    plan: str = ""  # A hash of what every clip file has to agree on.
    links_digest: str = ""
    links: tuple[tuple[str, str, int, int, float], ...] = ()  # Label, name, parent, number of nodes, reach.
    bones: tuple[str, ...] = ()  # Those that deform.
    meshes: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    clips: dict[str, ClipNotes] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # Hashes of their contents.
    problems: tuple[Problem, ...] = ()

    def facts_of(self, clip: str) -> frozenset[str]:
        bits = int(self.clips.get(clip, ClipNotes()).facts, 16)
        return frozenset(fact for number, fact in enumerate(self.facts) if bits >> number & 1)

    def stored_settings(self) -> Settings:
        return from_json(Settings, self.settings)


def as_bits(facts: Iterable[str], table: tuple[str, ...]) -> str:
    chosen = set(facts)
    return f"{sum(1 << number for number, fact in enumerate(table) if fact in chosen):x}"


def lasting(settings: Settings) -> dict[str, Any]:
    """The settings that say what files hold."""
    return {f.name: getattr(settings, f.name) for f in dataclasses.fields(settings) if not f.metadata.get("per_run")}


def notes_of(index: Index | None) -> Notes:
    try:
        notes = from_json(Notes, index.build if index and index.build else {})
        notes.stored_settings()
        for clip in notes.clips:
            notes.facts_of(clip)
    except (ValueError, KitbakeError):
        return Notes()
    is_tree = all(min(n - 1, 0) <= link[2] < n and 1 <= link[3] <= 3 for n, link in enumerate(notes.links))
    return notes if is_tree else Notes()
