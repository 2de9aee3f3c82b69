"""The index's `build`: what the next export needs in order to leave files alone, and to take in other files' clips.

The records' field names are the keys in the index, so they are a stored format.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...core.problem import KitbakeError, Problem
from ...formats.index import Index
from ...formats.records import from_json
from ..report import MeshError
from ..settings import Settings
from ..skeleton.node_tree import StoredNode
from ..traits import Trait


@dataclass(frozen=True)
class FitRecord:
    """A fit record tells whether the weights and correctives that a file has for a mesh are still of use."""

    painted: str  # A hash of Blender's weights, and of how many a vertex may keep.
    weights: str  # A hash of the refitted ones. It is empty where they are Blender's heaviest.
    into_node: tuple[float, ...]  # The matrix from the object's space to that of the file's vertices, by rows.


@dataclass(frozen=True)
class BakeRecord:
    """A bake record leads to a texture that need not be baked again."""

    image: str  # A hash of its file.
    gain: float  # What its pixels have been divided by.


@dataclass(frozen=True)
class ImageRecord:
    """An image record tells of one image in the model and the items."""

    name: str
    bytes: int
    copies: int


@dataclass(frozen=True)
class ClipBuildRecord:
    """A clip's build record says what the clip was baked from, and what the check found."""

    inputs: str = ""  # A hash of what it was baked from. Empty where baking again might give other bytes.
    take: str = ""  # A hash of its take alone, which tells whether other files' items still suit it.
    plan: str = ""  # A hash of what it took from the actor as a whole.
    actor: str = ""  # A hash of the version of the actor that its files fit.
    traits: tuple[str, ...] = ()  # Those that it showed, as text, sorted.
    facts: str | None = None  # Older indexes have its traits here, as hexadecimal bits that pick from the actor's.
    misses: tuple[MeshError, ...] = ()  # The worst mesh, and all that are past the tolerance.
    problems: tuple[Problem, ...] = ()
    magnified: dict[str, int] | None = None  # What it needs of a `Fineness`.
    linked: bool | None = None  # Its action is a library's.
    retargeted: bool | None = None  # It was made from a motion file, and not baked.
    projected: bool | None = None  # It misses, and no corrective could be added for it.
    outdated: str | None = None  # Why it has to be added again from its own file.
    files: dict[str, str] = field(default_factory=dict)  # Where the index stores its part of the actor's `files`.
    seal: str = ""  # A hash of all that the index says of it.


@dataclass(frozen=True)
class ItemBuildRecord:
    """This says how an item from another file was made, and what the actor has to keep for it."""

    inputs: str = ""  # As a clip's.
    settings: dict[str, Any] = field(default_factory=dict)  # Those that may differ from the actor's, or come to.
    tree: str = ""  # The hash of the tree that its files fit.
    joints: tuple[str, ...] = ()  # The bones that it needs, by the subjects of their keys.
    slot: tuple[str, tuple[float, ...]] | None = None  # The bone that its slot follows, and the matrix from it by rows.
    reach: dict[str, float] | None = None  # How far it lies from nodes whose keys were too coarse, by their keys.
    takes: dict[str, str] | None = None  # Where it has files for clips: the `take` of each clip that there was.
    traits: tuple[str, ...] = ()  # Those that only a fit shows.
    bakes: dict[str, BakeRecord] | None = None  # As the actor's.
    error_mm: float | None = None  # The largest in any clip that its file could play.
    misses: dict[str, tuple[MeshError, ...]] | None = None  # Its meshes that are past the tolerance, by clip.
    problems: tuple[Problem, ...] = ()
    outdated: str | None = None  # Why it has to be added again.
    files: dict[str, str] = field(default_factory=dict)  # As a clip's.


@dataclass(frozen=True)
class BuildRecord:
    """A build record says how an actor's files were made."""

    settings: dict[str, Any] = field(default_factory=dict)
    inputs: str = ""  # As a clip's, for the model and the items.
    fit: str = ""  # A hash of what all files have to agree on to play together.
    links_digest: str = ""  # The plan's `nodes_digest`.
    links: tuple[StoredNode, ...] = ()  # The logical nodes.
    bones: tuple[str, ...] = ()  # Those that deform.
    placement: tuple[float, ...] = ()  # The armature's matrix in Blender's world, by rows.
    top: str = ""  # The name of the top object, by which a file that links it finds an actor of another name.
    rig_source: str = ""  # The .blend that the armature is linked from.
    meshes: tuple[str, ...] = ()
    driven: tuple[str, ...] = ()  # Meshes whose shape keys have drivers.
    geometry: dict[str, str] = field(default_factory=dict)  # A hash for each item, and under "" for the model.
    fits: dict[str, FitRecord] | None = None  # By mesh.
    bakes: dict[str, BakeRecord] | None = None  # By a hash of what was baked.
    images: dict[str, ImageRecord] | None = None  # By a hash of the file.
    magnified: dict[str, int] | None = None  # The `Fineness` of a compressed model and its items.
    vertices: int = 0  # Mesh frames in one clip can split vertices in all files. It is 0 where there are none.
    facts: tuple[str, ...] = ()  # The traits that its tree was made for, as text, sorted.
    demands: str = ""  # A hash of what all clips asked of the plan when the actor's own file made it.
    clips: dict[str, ClipBuildRecord] = field(default_factory=dict)
    items: dict[str, ItemBuildRecord] | None = None  # Of those from other files.
    files: dict[str, str] = field(default_factory=dict)  # Hashes of their contents.
    problems: tuple[Problem, ...] = ()
    seal: str = ""  # A hash of the index, but for what it says of clips.

    def of(self, clip: str) -> ClipBuildRecord:
        """Return a clip's record, or an empty one."""
        return self.clips.get(clip) or ClipBuildRecord()

    def traits(self) -> frozenset[Trait]:
        """Return the traits of the whole actor."""
        return parsed_traits(self.facts) | self.traits_of(*self.clips)

    def traits_of(self, *clips: str) -> frozenset[Trait]:
        """Return the traits that any of these clips showed."""
        return parsed_traits({text for clip in clips for text in self.of(clip).traits})

    def with_clips(self, clips: Mapping[str, ClipBuildRecord]) -> "BuildRecord":
        """Return the record with these clips and no others."""
        return replace(self, clips=dict(sorted(clips.items())))

    def stored_settings(self) -> Settings:
        """Return the settings that the actor was exported with."""
        return from_json(Settings, self.settings)


def lasting(settings: Settings) -> dict[str, Any]:
    """Return the settings that say what files hold, as opposed to what to do this once."""
    return {f.name: getattr(settings, f.name) for f in dataclasses.fields(settings) if not f.metadata.get("per_run")}


def record_of(index: Index) -> BuildRecord:
    """Return the index's build record, or an empty one where it has none that makes sense."""
    try:
        record = from_json(BuildRecord, index.build or {})
        record.stored_settings()
        clips = {name: _with_named_traits(clip, record.facts) for name, clip in record.clips.items()}
    except (ValueError, KitbakeError):
        return BuildRecord()
    is_tree = all(
        min(number - 1, 0) <= parent < number and 1 <= count <= 3
        for number, (_, _, parent, count, _) in enumerate(record.links)
    )
    matrices = [record.placement, *(item.slot[1] for item in (record.items or {}).values() if item.slot)]
    if not is_tree or any(len(matrix) != 16 for matrix in matrices):
        return BuildRecord()
    holders: list[ClipBuildRecord | ItemBuildRecord] = [*clips.values(), *(record.items or {}).values()]
    files = record.files | {name: digest for holder in holders for name, digest in holder.files.items()}
    return replace(record, clips=clips, files=files)


def framed_parts(index: Index, clip: str) -> list[str]:
    """Return the items that have files for a clip, and "" for the model's mesh frames, as `geometry` names them."""
    framed = [name for name, item in index.items.items() if item.files_of(clip)]
    return [*framed, ""] if index.clips[clip].mode == "frames" else framed


def as_texts(traits: Iterable[Trait]) -> tuple[str, ...]:
    """Return traits as a record stores them."""
    return tuple(sorted(map(str, traits)))


def _with_named_traits(clip: ClipBuildRecord, facts: Iterable[str]) -> ClipBuildRecord:
    if clip.facts is None:
        return clip
    bits = int(clip.facts, 16)
    return replace(clip, facts=None, traits=tuple(text for number, text in enumerate(facts) if bits >> number & 1))


def parsed_traits(texts: Iterable[str]) -> frozenset[Trait]:
    """Return the traits that a record stores as these texts."""
    return frozenset(filter(None, map(Trait.parse, texts)))
