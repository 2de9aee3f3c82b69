"""The questions on which a plain export and `--add` differ. `export_actor` asks them in this order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.problem import Problem
from ...formats.index import ClipMode, Index
from ...scene.animation.keyed_channels import KeyedChannels
from ...scene.assets import Asset
from ...scene.diagnostics.key_warnings import key_problems
from ..bake.model_builder import ModelBuilder
from ..cache.added_items import with_added_items
from ..cache.build_record import BuildRecord, ClipBuildRecord
from ..cache.input_hashes import hash_inputs
from ..cache.previous_export import PreviousExport
from ..check.magnification import Fineness
from ..fit.fitter import Start
from ..output.file_names import FileNames
from ..plan.motion_traits import CachedTraits
from ..plan.plan import Plan
from ..plan.sampled_asset import SampledAsset, TakeReader
from ..settings import Settings


@dataclass(frozen=True, eq=False)
class Draft:
    """A draft is the actor as the open file alone makes it. Its files are staged."""

    builder: ModelBuilder
    names: FileNames
    index: Index
    record: BuildRecord  # Without the clips.
    clips: dict[str, ClipBuildRecord]
    baked: tuple[str, ...]
    driver_problems: tuple[Problem, ...]


@dataclass(frozen=True)
class ExportedActor:
    """An exported actor is what a folder holds after an export."""

    index: Index  # With the items of other files.
    record: BuildRecord
    clips: tuple[str, ...]  # Those that this export answers for.
    baked: tuple[str, ...]  # Those of them that were baked again.
    problems: tuple[Problem, ...]  # Apart from those in the clips' records.


class ExportPolicy(ABC):
    """An export policy sorts clips into those that this export answers for, and those that stay in the folder.

    Make it before the asset is staged. What it does not override suits clips that are always baked afresh.
    """

    clips: list[str]
    kept: list[str]

    def __init__(self, asset: Asset, settings: Settings, previous: PreviousExport) -> None:
        self.asset = asset
        self.settings = settings
        self.previous = previous
        self.keyed = KeyedChannels(asset)
        self.hashes = hash_inputs(asset, self.keyed, settings)
        self.problems = [*previous.problems, *key_problems(asset, self.keyed)]

    @abstractmethod
    def is_up_to_date(self) -> bool:
        """Tell whether an export would leave the folder as it is."""

    def align(self, asset: SampledAsset) -> SampledAsset:
        """Return the asset as it has to be placed and measured for the folder."""
        return asset

    def is_unchanged(self, clip: str) -> bool:
        """Tell whether what was measured of a clip still holds, so that its take need not be played."""
        return False

    def fineness(self) -> Fineness:
        """Return how much finer the unchanged clips, and those that stay, need the model and the items compressed."""
        clips = (*filter(self.is_unchanged, self.clips), *self.kept) if self.settings.compress else ()
        return Fineness(self.previous.record.of(clip).magnified for clip in clips)

    @abstractmethod
    def cached_traits(self) -> CachedTraits:
        """Return what the plan has to know of the last export."""

    @abstractmethod
    def accept(self, plan: Plan, reader: TakeReader) -> Plan:
        """Return the plan as the folder needs it. Raises KitbakeError where the two cannot go together."""

    def take_on_stale_clips(self, planned: BuildRecord) -> bool:
        """Move to `clips` those of `kept` that the plan outdates and this file can bake, and tell whether any did."""
        return False

    @abstractmethod
    def reserved_names(self) -> list[str]:
        """Return the names of our files in the folder that this export must not overwrite."""

    def is_reusable(self, clip: str, plan: Plan, index: Index, digest: str) -> bool:
        """Tell whether baking a clip would give the files that the folder has. `digest` is `plan_digest`'s."""
        return False

    @abstractmethod
    def fit_start(self, builder: ModelBuilder, planned: BuildRecord, baked: Sequence[str]) -> Start | None:
        """Return what the fit of the `baked` clips starts from, or None if it has taken on further clips for that."""

    def fit_anew(self) -> bool:
        """Have all clips that this file can bake fitted from nothing, and tell whether that is a change."""
        return False

    def may_keep_file(self, clip: str, index: Index, planned: BuildRecord) -> bool:
        """Tell whether a bone clip is baked for new items alone, so that its own file stays if they pass the check."""
        return False

    @abstractmethod
    def combine(self, draft: Draft) -> tuple[str, Index, BuildRecord]:
        """Join the draft with what stays, converting files as needed. Returns the index's name, it and its record."""

    def result(self, index: Index, record: BuildRecord, *, baked: tuple[str, ...]) -> ExportedActor:
        """Return what came of the export, given the index that the folder has in the end."""
        problems = (*self.problems, *self.previous.engine_problems)
        return ExportedActor(with_added_items(index, self.previous.added), record, tuple(self.clips), baked, problems)

    def _has_same_inputs(self, clip: str) -> bool:
        return not self.settings.force and self.previous.record.of(clip).inputs == self.hashes.clips[clip] != ""

    def _kept_modes(self) -> tuple[ClipMode, ...]:
        return tuple(self.previous.index.clips[clip].mode for clip in self.kept)
