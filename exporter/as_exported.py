"""Sets an asset up as the export that wrote an index did, so that the two can be compared."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..formats.gltf.read import read_model
from ..formats.index import Index
from ..formats.records import from_json
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.assets import Asset
from ..scene.blender.dependencies import Dependencies
from .bake.model_builder import ModelBuilder, plain_builder
from .cache.added_items import split_off_items
from .cache.build_record import ClipBuildRecord, parsed_traits, record_of
from .cache.input_hashes import hash_inputs
from .cache.source_file import SourceFile
from .multi_file import item_part, kept_items
from .multi_file.match_rig import addable_part, aligned, has_added, without_items
from .plan.motion_traits import CachedTraits
from .plan.plan import Plan, make_plan
from .plan.sampled_asset import ActorNodes, SampledAsset, TakeReader
from .sample_asset import sample_asset
from .settings import Settings
from .skeleton.node_tree import StoredTree


class AsExported:
    """This is the part of an asset that has made clips. Where the open file `is_added`, it is what that may add."""

    def __init__(self, asset: Asset, index: Index, source: SourceFile) -> None:
        self.index, self.folder = index, source.folder
        self.record = record = record_of(index)
        self.is_added = bool(record.links) and has_added(index, source)
        self._added = split_off_items(index, record)[2]
        tolerance = record.settings.get("tolerance", index.tolerance_mm)
        self.asset, self.settings = self._part(asset, replace(record.stored_settings(), tolerance=tolerance), source)
        self._keyed = KeyedChannels(self.asset)
        self.hashes = hash_inputs(self.asset, self._keyed, self.settings)
        if not self.is_added:
            self.asset = kept_items.with_their_needs(self.asset, self._added)

    def recorded(self, clip: str) -> ClipBuildRecord:
        """Return what the export has noted of this part in a clip."""
        return self.record.of(clip)

    @contextmanager
    def staged(
        self, clips: Sequence[str], dependencies: Dependencies, say: Callable[[str], None]
    ) -> Iterator[tuple[ModelBuilder, TakeReader]]:
        """Give the export's model builder for these clips, and a reader that works until the block ends."""
        index = self.index
        with sample_asset(self.asset, self._keyed, dependencies, self.settings, say) as (sampled, reader):
            builder = plain_builder(self._plan(sampled, reader, clips), self.settings)
            for name, mesh in builder.plan.rest.meshes.items():
                of_item = index.items[mesh.item].correctives if mesh.item in index.items else None
                if builder.node_names[name] in (of_item or index.correctives or ()):
                    builder.layouts[name] = builder.layout(name, has_correctives=True)
            yield builder, reader

    def _part(self, asset: Asset, settings: Settings, source: SourceFile) -> tuple[Asset, Settings]:
        if self.is_added:
            return addable_part(asset, self.index, self.record, source), settings
        return without_items(asset, self._added), settings

    def _plan(self, asset: SampledAsset, reader: TakeReader, clips: Sequence[str]) -> Plan:
        """Plan with the export's own findings, which gives the same nodes and the same order of vertices."""
        index, record = self.index, self.record
        if self.is_added:
            asset = aligned(asset, index, record)
        else:
            asset = kept_items.with_their_places(asset, self.asset, self._added)
        by_clip = {clip: record.traits_of(clip) for clip in clips if clip in record.clips}
        modes = tuple(entry.mode for entry in index.clips.values())
        cached = CachedTraits(by_clip, record.traits(), modes, record.links_digest)
        return replace(make_plan(asset, reader, self.settings, clips, cached), has_frames_clip="frames" in modes)


class ItemsAsExported(AsExported):
    """This is the part of an asset that the open file has added as items, with the clips that it can play them in."""

    def recorded(self, clip: str) -> ClipBuildRecord:
        """Return the items' misses in a clip."""
        records = (self._added[item.name].record for item in self.asset.items)
        return ClipBuildRecord(misses=tuple(miss for own in records for miss in (own.misses or {}).get(clip, ())))

    def _part(self, asset: Asset, settings: Settings, source: SourceFile) -> tuple[Asset, Settings]:
        items = {name: item for name, item in self._added.items() if source.is_this(item.source)}
        given = next((item.record.settings for item in items.values()), {})
        settings = item_part.item_settings(self.record, from_json(Settings, given))
        return item_part.item_part(asset, items, self.index, self.record), settings

    def _plan(self, asset: SampledAsset, reader: TakeReader, clips: Sequence[str]) -> Plan:
        index, record = self.index, self.record
        tree, model = StoredTree(record.links, index.tree), read_model(self.folder / index.model)
        tree.require(model, index.model)
        nodes = ActorNodes(tree.logical, tree.rest_worlds(model.skeleton))
        is_keyed = item_part.moves_its_object(self.asset, self._keyed)
        unfit = parsed_traits(text for item in self.asset.items for text in self._added[item.name].record.traits)
        cached = CachedTraits(kept=item_part.tree_traits(record) | unfit)
        return make_plan(
            item_part.on_actor(asset, index, record, nodes, is_keyed=is_keyed), reader, self.settings, clips, cached
        )
