"""What the folders that an output already has say about the open file."""

import contextlib
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..core.problem import KitbakeError, Problem, some
from ..formats.index import Index, index_paths, read_sides
from ..scene.assets import Asset, AssetRule, Library
from ..scene.discovery.containers import export_names
from ..scene.discovery.find_assets import find_library
from ..scene.storage.read_choices import read_choices
from .cache.build_record import record_of
from .cache.source_file import SourceFile


def left_behind(directory: Path, folders: Mapping[str, str], blend: Path | None) -> list[Problem]:
    """Warn of the folders that `blend` has exported for assets that it no longer has.

    `folders` has the folder of each present asset. Those are not read.
    """
    present = {*folders, *export_names(read_choices(), with_exporter=True)}
    old = [
        folder.name
        for folder, index in _actors_in(directory, set(folders.values()))
        if index.name not in present and SourceFile(blend, folder).is_this(index.source)
    ]
    if not old:
        return []
    cause = f"It still holds {some([f'{name}/' for name in old])} from this file, which has no such asset any more."
    remedy = "After a rename, point your game at the new folder. Delete what is no longer used."
    return [Problem("old-folder", str(directory), cause, remedy)]


def has_added_to(folder: Path, blend: Path | None) -> bool:
    """Tell whether the folder holds another file's actor, with clips or items that `blend` has added."""
    source = SourceFile(blend, folder)
    index = _index_in(folder)
    if index is None or source.is_this(index.source):
        return False
    sources = {entry.source for entry in index.clips.values()} | {entry.source for entry in index.items.values()}
    return any(text is not None and source.is_this(text) for text in sources)


def library_as_exported(directory: Path, blend: Path | None) -> Library:
    """Return the open file's assets, each found by the rule that its folder was exported with.

    `directory` is an output, or one actor's folder. What has no folder is found as most of the others are.
    """
    own = _index_in(directory)
    indexes = [own] if own else [index for _, index in _actors_in(directory, ())]
    kinds: dict[str, str] = {index.name: record_of(index).stored_settings().assets for index in indexes}
    choices = read_choices()
    used = sorted({"objects", *kinds.values()}, reverse=True)
    libraries = {kind: find_library(choices, AssetRule.of(kind, blend)) for kind in used}

    def exported_by(kind: str) -> list[Asset]:
        return [asset for asset in libraries[kind].assets if kinds.get(asset.name) == kind]

    found = {asset.name: asset for kind in used for asset in exported_by(kind)}
    for name, collection in export_names(choices).items():  # An inner collection can be exported by itself.
        if name not in found and kinds.get(name) == "collections":
            found |= {asset.name: asset for asset in find_library(choices, AssetRule(collection=collection)).assets}
    # A file that adds to an actor need not go by that actor's rule.
    for asset in (asset for library in libraries.values() for asset in library.assets if asset.name in kinds):
        found.setdefault(asset.name, asset)
    usual = libraries[max(used, key=lambda kind: len(exported_by(kind)))]
    covered = {ob for asset in found.values() for ob in (asset.top, *asset.further_tops)}
    found = {asset.name: asset for asset in usual.assets if asset.top not in covered} | found
    return replace(usual, assets=tuple(found[name] for name in sorted(found)))


def _actors_in(directory: Path, skipped: Container[str]) -> Iterator[tuple[Path, Index]]:
    """Yield each folder that has a readable index and is neither hidden nor skipped, with that index."""
    try:
        folders = sorted(directory.iterdir())
    except OSError:
        return
    for folder in folders:
        if folder.name not in skipped and not folder.name.startswith(".") and (index := _index_in(folder)):
            yield folder, index


def _index_in(folder: Path) -> Index | None:
    for path in index_paths(folder):
        with contextlib.suppress(KitbakeError):
            return read_sides(path)[0]
    return None
